"""The search for each trial's level among the distinct levels."""

import numpy as np

from sim.core.arrays import FloatArray, IntArray
from sim.core.jit import jit


@jit
def find_sorted_indices(sorted_values: FloatArray, query_values: FloatArray) -> IntArray:
    """Return the index in `sorted_values` of each of `query_values`.

    A binary search without branches is five times as fast as `np.searchsorted`.
    """
    indices = np.zeros(len(query_values), np.int64)
    range_length = len(sorted_values)
    while range_length > 1:
        half_length = range_length // 2
        for query in range(len(query_values)):
            middle_value = sorted_values[np.uint64(indices[query] + half_length)]
            indices[query] += half_length * (middle_value <= query_values[query])
        range_length -= half_length
    return indices
