"""Confidence limits of psychometric fits, by profile likelihood."""

from math import exp, inf, isfinite, log, nan, sqrt

import numpy as np

from sim.core.arrays import FloatArray
from sim.core.jit import jit, jit_internal
from sim.stats.psychometric.curves import ODDITY
from sim.stats.psychometric.kernels.likelihood import CENTRE, LAPSE, LOG_SD
from sim.stats.psychometric.kernels.multistart import run_multistart
from sim.stats.psychometric.kernels.start_points import initialize_parameters
from sim.stats.psychometric.layout import (
    FLAG_FAILED,
    RESULT_CENTRE,
    RESULT_FLAG,
    RESULT_LAPSE,
    RESULT_LOGLIK,
    RESULT_SD,
)

MAX_SEARCH_ITERATIONS = 100
Z_TOLERANCE = 1e-5


@jit
def compute_profile_limits(
    task: int,
    counts: FloatArray,
    fixed_lapse: float,
    results: FloatArray,
    critical_z: float,
    limits: FloatArray,
) -> None:
    """Fill `limits` [SD, centre or lapse; lower or upper; fit; curve] for the output of `fit_batch`.

    `counts` and `results` are the fitted data and the estimates; `fixed_lapse` is NaN if the lapse rate was
    fitted. A confidence limit is where the root of the profile deviance is `critical_z`. The search for it
    starts with a step of 0.05 in the lapse rate, 0.3 in the log SD, or 0.3 SDs in the centre.
    """
    curve_count = counts.shape[1]
    lapse_row = curve_count
    # Each array has a row (log SD, centre) per curve, then the lapse rate's row.
    workspace = np.empty((3, curve_count + 1, 2))
    estimate, lower, upper = workspace[0], workspace[1], workspace[2]
    for fit in range(len(counts)):
        max_loglik = results[RESULT_LOGLIK, fit, 0]
        if not isfinite(max_loglik):
            continue
        fit_counts = counts[fit]
        initialize_parameters(task, fit_counts, fixed_lapse, estimate, lower, upper)
        estimate[lapse_row, LAPSE] = results[RESULT_LAPSE, fit, 0]
        for curve in range(curve_count):
            if results[RESULT_FLAG, fit, curve] != FLAG_FAILED:
                log_sd = log(results[RESULT_SD, fit, curve])
                estimate[curve, LOG_SD] = min(max(log_sd, lower[curve, LOG_SD]), upper[curve, LOG_SD])
                estimate[curve, CENTRE] = results[RESULT_CENTRE, fit, curve]
        for side in range(2):
            sign = 2.0 * side - 1  # -1 for the lower limit, and 1 for the upper
            lapse_limit = fixed_lapse
            if not isfinite(fixed_lapse):
                lapse_limit = _find_profile_limit(
                    task, fit_counts, workspace, lapse_row, LAPSE, max_loglik, critical_z, sign * 0.05
                )
                lapse_limit = min(max(lapse_limit, 0), upper[lapse_row, LAPSE])
            for curve in range(curve_count):
                if results[RESULT_FLAG, fit, curve] == FLAG_FAILED:
                    continue
                log_sd_limit = _find_profile_limit(
                    task, fit_counts, workspace, curve, LOG_SD, max_loglik, critical_z, sign * 0.3
                )
                centre_limit = 0.0
                if task != ODDITY:
                    centre_step = sign * 0.3 * results[RESULT_SD, fit, curve]
                    centre_limit = _find_profile_limit(
                        task, fit_counts, workspace, curve, CENTRE, max_loglik, critical_z, centre_step
                    )
                limits[0, side, fit, curve] = exp(log_sd_limit)
                limits[1, side, fit, curve] = centre_limit
                limits[2, side, fit, curve] = lapse_limit


@jit_internal
def _find_profile_limit(
    task: int,
    counts: FloatArray,
    estimate_and_bounds: FloatArray,
    row: int,
    column: int,
    max_loglik: float,
    critical_z: float,
    step: float,
) -> float:
    """Return the value of parameter [`row`, `column`] at which √(profile deviance) is `critical_z`.

    `step` doubles until the limit is bracketed; if a bound is reached first, the limit is infinite.
    `estimate_and_bounds` stacks the fitted parameters and their lower and upper bounds. The sign of `step` is
    the direction of the search. The profile deviance is twice the drop from `max_loglik` when the other
    parameters are refitted to `counts`. Inside and outside refer to the confidence interval.
    """
    estimate = estimate_and_bounds[0]
    parameters = estimate.copy()
    lower = estimate_and_bounds[1].copy()
    upper = estimate_and_bounds[2].copy()
    start = estimate[row, column]
    bound = upper[row, column] if step > 0 else lower[row, column]
    inside_value, inside_residual = start, -critical_z
    outside_value, outside_residual = nan, nan
    for _ in range(MAX_SEARCH_ITERATIONS):
        if isfinite(outside_value):  # regula falsi, since the root of the deviance is nearly linear
            fraction = inside_residual / (inside_residual - outside_residual)
            # The clipping shrinks the bracket by at least 5% in each iteration.
            value = inside_value + (outside_value - inside_value) * min(max(fraction, 0.05), 0.95)
        elif inside_value == bound:
            return step * inf
        else:
            value = min(start + step, bound) if step > 0 else max(start + step, bound)
            step *= 2
        for index in range(len(parameters)):
            parameters[index, 0], parameters[index, 1] = estimate[index, 0], estimate[index, 1]
        parameters[row, column] = lower[row, column] = upper[row, column] = value
        profile_loglik, _ = run_multistart(task, counts, parameters, lower, upper)
        residual = sqrt(2 * max(max_loglik - profile_loglik, 0)) - critical_z
        if abs(residual) < Z_TOLERANCE:
            break
        if residual < 0:
            inside_value, inside_residual = value, residual
        else:
            outside_value, outside_residual = value, residual
    return float(value)
