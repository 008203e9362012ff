"""Corrections for multiple comparisons."""

import numpy as np
from numpy.typing import ArrayLike

from sim.core.arrays import FloatArray


def holm(p: ArrayLike) -> FloatArray:
    """Adjust p values by Holm's step-down procedure.

    Parameters
    ----------
    p : array_like
        The p values, with each family along the last axis. As in R, NaN does not count as a test.

    Returns
    -------
    numpy.ndarray
        The adjusted p values, in the shape and order of `p`.

    Examples
    --------
    >>> from sim import stats
    >>> stats.holm([0.01, 0.04, 0.03]).round(2).tolist()
    [0.03, 0.06, 0.06]
    """
    p_values = np.asarray(p, dtype=float)
    order = p_values.argsort(-1)
    test_counts = np.count_nonzero(~np.isnan(p_values), axis=-1, keepdims=True)
    multipliers = test_counts - np.arange(p_values.shape[-1])
    sorted_adjusted_p = np.maximum.accumulate(np.take_along_axis(p_values, order, -1) * multipliers, -1)
    adjusted_p = np.empty_like(p_values)
    np.put_along_axis(adjusted_p, order, np.minimum(sorted_adjusted_p, 1), -1)
    return adjusted_p
