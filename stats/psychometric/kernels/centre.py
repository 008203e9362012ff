"""A test of whether the trials determine the centre of a flagged curve."""

from math import inf, log, nan

import numpy as np

from sim.core.arrays import BoolArray, FloatArray
from sim.core.jit import jit, jit_internal, jit_no_alloc
from sim.stats.psychometric.curves import TWO_IFC
from sim.stats.psychometric.kernels.likelihood import (
    CENTRE,
    EVALUATION_COLUMN_COUNT,
    LAPSE,
    LOG_SD,
    compute_binomial_loglik,
    evaluate_loglik,
)
from sim.stats.psychometric.kernels.multistart import run_multistart
from sim.stats.psychometric.kernels.start_points import initialize_parameters
from sim.stats.psychometric.layout import (
    FLAG_FAILED,
    FLAG_OK,
    HITS,
    LEVEL,
    MISSES,
    RESULT_CENTRE,
    RESULT_FLAG,
    RESULT_LAPSE,
    RESULT_SD,
)

CRITICAL_DEVIANCE = 3.841458820694124  # χ² with one degree of freedom, at p = 0.05
RANGE_MARGIN = 0.1
"""The largest distance of a determined centre beyond the levels, as a fraction of their span."""
MAX_SD = 1e4
"""In spans of the levels: large enough for a flat curve to be among the alternatives."""


@jit
def mark_determined_centres(
    task: int, counts: FloatArray, fixed_lapse: float, results: FloatArray, is_determined: BoolArray
) -> None:
    """Fill `is_determined` [fits, curves] for the `counts` and `results` of `fit_batch`.

    Each curve is tested alone, so a lapse rate that several curves share is fixed at its estimate. A centre
    is determined if its curve's flag is OK, or if the fit did not fail and likelihood-ratio tests place the
    centre in or near the range of levels. `fixed_lapse` is NaN if the lapse rate is fitted.
    """
    curve_count = counts.shape[1]
    for fit in range(len(counts)):
        lapse = fixed_lapse if curve_count == 1 else results[RESULT_LAPSE, fit, 0]
        for curve in range(curve_count):
            flag = results[RESULT_FLAG, fit, curve]
            if flag in (FLAG_OK, FLAG_FAILED):
                is_determined[fit, curve] = flag == FLAG_OK
            else:
                curve_counts = counts[fit, curve : curve + 1]
                is_determined[fit, curve] = _is_centre_bracketed(
                    task, curve_counts, lapse, results[:, fit, curve]
                )


@jit_internal
def _is_centre_bracketed(task: int, counts: FloatArray, fixed_lapse: float, estimates: FloatArray) -> bool:
    """Return whether likelihood-ratio tests reject a centre below, and one above, the range of levels.

    `counts` [1, row, 3] has one curve's levels, hits and misses. `estimates` has its fitted values, indexed
    by the RESULT_ constants. `fixed_lapse` is NaN if the lapse rate is fitted.
    """
    min_level, max_level = inf, -inf
    for row in range(counts.shape[1]):
        if counts[0, row, HITS] + counts[0, row, MISSES] > 0:
            min_level = min(min_level, counts[0, row, LEVEL])
            max_level = max(max_level, counts[0, row, LEVEL])
    span = max_level - min_level
    centre_limits = (min_level - RANGE_MARGIN * span, max_level + RANGE_MARGIN * span)
    if not centre_limits[0] < estimates[RESULT_CENTRE] < centre_limits[1]:
        return False
    # Each array has the rows (log SD, centre) and (lapse rate, unused). Equal bounds fix a value.
    workspace = np.empty((3, 2, 2))
    parameters, lower, upper = workspace[0], workspace[1], workspace[2]
    initialize_parameters(task, counts, fixed_lapse, parameters, lower, upper)
    parameters[0, LOG_SD] = log(estimates[RESULT_SD])
    parameters[0, CENTRE] = estimates[RESULT_CENTRE]
    parameters[-1, LAPSE] = estimates[RESULT_LAPSE]
    max_loglik = evaluate_loglik(task, counts, parameters, np.full((1, EVALUATION_COLUMN_COUNT), nan))
    critical_loglik = max_loglik - CRITICAL_DEVIANCE / 2
    upper[0, LOG_SD] = log(MAX_SD * span)
    for centre in centre_limits:
        if task == TWO_IFC and _compute_loglik_bound(counts[0], centre < min_level) < critical_loglik:
            continue  # rejected without a refit
        parameters[0, LOG_SD] = log(span)
        parameters[0, CENTRE] = lower[0, CENTRE] = upper[0, CENTRE] = centre
        loglik, _ = run_multistart(task, counts, parameters, lower, upper)
        if not loglik < critical_loglik:
            return False
    return True


@jit_no_alloc
def _compute_loglik_bound(curve_counts: FloatArray, is_centre_below: bool) -> float:
    """Return an upper bound on the log likelihood of a 2IFC curve that stays on one side of ½.

    `curve_counts` [row, 3] has the levels, hits and misses. If `is_centre_below` all levels, every hit rate
    is at least ½; otherwise the centre is above them, and every hit rate is at most ½.
    """
    bound = 0.0
    for row in range(len(curve_counts)):
        hits, misses = curve_counts[row, HITS], curve_counts[row, MISSES]
        if hits + misses > 0:
            observed_rate = hits / (hits + misses)
            best_rate = max(observed_rate, 0.5) if is_centre_below else min(observed_rate, 0.5)
            bound += compute_binomial_loglik(hits, misses, best_rate)
    return bound
