"""The entry point of a batch of fits: it sorts the counts, maximizes the likelihood and flags the curves."""

from math import exp, inf, isfinite, nan

import numpy as np

from sim.core.arrays import FloatArray
from sim.core.jit import jit, jit_no_alloc
from sim.stats.psychometric.curves import ODDITY
from sim.stats.psychometric.kernels.likelihood import CENTRE, LAPSE, LOG_SD, evaluate_curve
from sim.stats.psychometric.kernels.multistart import run_multistart
from sim.stats.psychometric.kernels.start_points import initialize_parameters
from sim.stats.psychometric.layout import (
    EPSILON,
    FLAG_AT_BOUND,
    FLAG_FAILED,
    FLAG_OK,
    FLAG_POORLY_CONSTRAINED,
    HITS,
    LEVEL,
    MISSES,
    RESULT_CENTRE,
    RESULT_FLAG,
    RESULT_LAPSE,
    RESULT_LOGLIK,
    RESULT_SD,
)


@jit
def fit_batch(
    task: int, inputs: FloatArray, fixed_lapse: float, counts: FloatArray, results: FloatArray
) -> bool:
    """Fill `counts` [fits, curves, levels, 3] and `results` [5, fits, curves]; return False for bad input.

    `inputs` [3, fits, curves, levels] holds the levels, hits and totals. `counts` gets the sorted levels,
    hits and misses, and `results` the maximum-likelihood SD, centre, lapse rate, log likelihood and flag.
    `task` is a task code, and `fixed_lapse` is NaN if the lapse rate is fitted.
    """
    curve_count = inputs.shape[2]
    # Each array has a row (log SD, centre) per curve, then the lapse rate's row. Equal bounds fix a value.
    workspace = np.empty((3, curve_count + 1, 2))
    parameters, lower, upper = workspace[0], workspace[1], workspace[2]
    for fit in range(inputs.shape[1]):
        if not _sort_counts(task, inputs[0, fit], inputs[1, fit], inputs[2, fit], counts[fit]):
            return False
        initialize_parameters(task, counts[fit], fixed_lapse, parameters, lower, upper)
        has_fitted_curve = False
        for curve in range(curve_count):
            if lower[curve, LOG_SD] < upper[curve, LOG_SD]:
                has_fitted_curve = True
            else:  # it has too few levels, and must not affect the lapse rate
                for row in range(counts.shape[2]):
                    counts[fit, curve, row, HITS] = counts[fit, curve, row, MISSES] = 0.0
        loglik, has_converged = run_multistart(task, counts[fit], parameters, lower, upper)
        is_fit_valid = has_converged and has_fitted_curve
        for curve in range(curve_count):
            results[RESULT_LAPSE, fit, curve] = parameters[-1, LAPSE] if is_fit_valid else nan
            results[RESULT_LOGLIK, fit, curve] = loglik if is_fit_valid else nan
            if has_converged and lower[curve, LOG_SD] < upper[curve, LOG_SD]:
                results[RESULT_SD, fit, curve] = exp(parameters[curve, LOG_SD])
                results[RESULT_CENTRE, fit, curve] = parameters[curve, CENTRE]
                results[RESULT_FLAG, fit, curve] = _classify_curve(
                    task, counts[fit], curve, parameters, lower, upper
                )
            else:
                results[RESULT_SD, fit, curve] = results[RESULT_CENTRE, fit, curve] = nan
                results[RESULT_FLAG, fit, curve] = FLAG_FAILED
    return True


@jit_no_alloc
def _sort_counts(
    task: int, levels: FloatArray, hits: FloatArray, totals: FloatArray, counts: FloatArray
) -> bool:
    """Fill `counts` from one fit's arrays [curves, levels]; return False if a level or count is invalid.

    It uses insertion sort, since the levels are few or already sorted. `counts` [curves, levels, 3] gets each
    row's level, hits and misses, by ascending level (magnitude for oddity).
    """
    for curve in range(len(hits)):
        for row in range(hits.shape[1]):
            level = levels[curve, row]
            hit_count = hits[curve, row]
            trial_count = totals[curve, row]
            if trial_count == 0:  # padding repeats the highest level so far
                level = counts[curve, row - 1, LEVEL] if row else 0.0
                hit_count = 0.0
            if not (0 <= hit_count <= trial_count < inf and isfinite(level)):
                return False
            if task == ODDITY:
                level = abs(level)
            target_row = row
            while target_row > 0 and counts[curve, target_row - 1, LEVEL] > level:
                for column in range(3):
                    counts[curve, target_row, column] = counts[curve, target_row - 1, column]
                target_row -= 1
            counts[curve, target_row, LEVEL] = level
            counts[curve, target_row, HITS] = hit_count
            counts[curve, target_row, MISSES] = trial_count - hit_count
    return True


@jit_no_alloc
def _classify_curve(
    task: int, counts: FloatArray, curve: int, parameters: FloatArray, lower: FloatArray, upper: FloatArray
) -> int:
    """Return the flag of a converged `curve`.

    It is at a bound if its SD or centre is, or if a fitted lapse rate is at its upper bound. It is poorly
    constrained if, by Fisher's information, its log SD has a standard error above 1. `counts` [curve, row, 3]
    has each row's level, hits and misses. `parameters` and its bounds `lower` and `upper` have a row (log SD,
    centre) for each curve, and a last row (lapse rate, unused).
    """
    lapse = parameters[-1, LAPSE]
    if lower[-1, LAPSE] < upper[-1, LAPSE] <= lapse:
        return FLAG_AT_BOUND
    for column in range(1 if task == ODDITY else 2):  # an oddity curve's centre is fixed
        if not lower[curve, column] < parameters[curve, column] < upper[curve, column]:
            return FLAG_AT_BOUND
    sd_information = cross_information = centre_information = 0.0
    inverse_sd = exp(-parameters[curve, LOG_SD])
    for row in range(counts.shape[1]):
        z = (counts[curve, row, LEVEL] - parameters[curve, CENTRE]) * inverse_sd
        hit_rate, miss_rate, curve_slope, _, _ = evaluate_curve(task, z, lapse)
        trial_count = counts[curve, row, HITS] + counts[curve, row, MISSES]
        weight = trial_count * ((1 - lapse) * curve_slope) ** 2 / max(hit_rate * miss_rate, EPSILON)
        sd_information += weight * z * z
        cross_information += weight * z
        centre_information += weight
    if task != ODDITY:  # the centre is estimated too
        sd_information -= cross_information * cross_information / centre_information
    return FLAG_OK if sd_information > 1 else FLAG_POORLY_CONSTRAINED
