"""Aggregation of trials into the counts that psychometric functions are fitted to."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.core.arrays import FloatArray
lazy from sim.stats.psychometric.kernels.binary_search import find_sorted_indices  # numba is slow to load


class PsychometricCounts(NamedTuple):
    """Arrays [..., curve, level], with the levels ascending. A total of 0 pads a shorter curve."""

    levels: FloatArray
    hits: FloatArray
    totals: FloatArray


def aggregate_counts(
    shape: tuple[int, ...],
    curve_indices: NDArray[Any],
    levels: NDArray[Any],
    hits: NDArray[Any],
    totals: NDArray[Any] | None = None,
) -> PsychometricCounts:
    """Sum `hits` and `totals` [row] by curve and level. Without `totals`, each row is one trial.

    `curve_indices` has each row's flat index into `shape`, the leading axes of the result.
    """
    distinct_levels = np.unique(levels) + 0.0  # -0.0 becomes 0.0
    level_count = len(distinct_levels)
    curve_count = int(np.prod(shape))
    level_indices = find_sorted_indices(distinct_levels, np.array(levels, float, copy=None, order="C"))
    row_bins = curve_indices * level_count + level_indices  # a bin is a combination of curve and level
    if curve_count * level_count > len(row_bins):  # sparse: most curves have few of the levels
        flat_bin_indices, row_bins = np.unique(row_bins, return_inverse=True)
    else:
        flat_bin_indices = np.arange(curve_count * level_count)
    hit_sums = np.bincount(row_bins, hits, len(flat_bin_indices))
    total_sums = np.bincount(row_bins, totals, len(flat_bin_indices))

    nonempty_bins = np.flatnonzero(total_sums)
    bin_curves, bin_levels = np.divmod(flat_bin_indices[nonempty_bins], max(level_count, 1))
    indices_in_curve = np.arange(len(nonempty_bins)) - bin_curves.searchsorted(bin_curves)
    # [levels, hits or totals; curve; level], padded with zeros to the longest curve.
    table = np.zeros((3, curve_count, indices_in_curve.max(initial=0) + 1))
    table[:, bin_curves, indices_in_curve] = (
        distinct_levels[bin_levels],
        hit_sums[nonempty_bins],
        total_sums[nonempty_bins],
    )
    return PsychometricCounts(*table.reshape(3, *shape, -1))
