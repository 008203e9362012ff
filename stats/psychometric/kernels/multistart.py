"""The search for the global maximum: isolated errors can be explained by a shallow curve or by lapses."""

from math import nan

import numpy as np

from sim.core.arrays import FloatArray
from sim.core.jit import jit_internal
from sim.stats.psychometric.curves import TWO_AFC
from sim.stats.psychometric.kernels.likelihood import (
    CENTRE,
    EVALUATION_COLUMN_COUNT,
    LAPSE,
    LOG_SD,
    evaluate_loglik,
)
from sim.stats.psychometric.kernels.newton import maximize_likelihood
from sim.stats.psychometric.kernels.start_points import MAX_LOGLIK_DEFICIT, StepStart, list_step_starts

MAX_UNSCREENED_CURVES = 4
"""More curves constrain their lapse rate enough to screen a step-like start on its own curve first."""


@jit_internal
def run_multistart(
    task: int, counts: FloatArray, parameters: FloatArray, lower: FloatArray, upper: FloatArray
) -> tuple[float, bool]:
    """Move `parameters` to the best of several local maxima. Return its log likelihood and convergence.

    The first restart trades slope for lapses in all curves. Each later one makes one curve nearly a step.
    `counts` [curve, row, 3] has each row's level, hits and misses. `parameters` and its bounds `lower` and
    `upper` have a row (log SD, centre) for each curve, and a last row (lapse rate, unused).
    """
    curve_count = len(counts)
    evaluations = np.full((curve_count, EVALUATION_COLUMN_COUNT), nan)
    best_loglik, has_converged = maximize_likelihood(
        task, counts, parameters, lower, upper, evaluations, parameters[:0]
    )
    # With the lapse rate fixed at 0, only 2AFC is restarted.
    if upper[-1, LAPSE] == 0 and task != TWO_AFC:
        return best_loglik, has_converged
    step_starts = list_step_starts(task, counts, evaluations, lower[-1, LAPSE], upper[-1, LAPSE])
    candidate = np.empty_like(parameters)
    for restart in range(1 + len(step_starts)):
        for row in range(curve_count + 1):
            for column in range(2):
                candidate[row, column] = parameters[row, column]
        if restart == 0:
            # From a low lapse rate, try steeper curves with more lapses; from a high one, the reverse.
            has_few_lapses = parameters[-1, LAPSE] < 0.08
            for curve in range(curve_count):
                candidate[curve, LOG_SD] += -0.5 if has_few_lapses else 0.5
            candidate[-1, LAPSE] = 0.15 if has_few_lapses else 0.01
        else:  # one curve starts nearly as a step
            step_start = step_starts[restart - 1]
            needs_screening = curve_count > MAX_UNSCREENED_CURVES
            if needs_screening and not _has_competing_maximum(
                task, counts, step_start, parameters, lower, upper
            ):
                continue
            step_curve, log_sd, centre, lapse = step_start
            candidate[step_curve, LOG_SD] = log_sd
            candidate[step_curve, CENTRE] = centre
            candidate[-1, LAPSE] = lapse
        for row in range(curve_count + 1):
            for column in range(2):
                candidate[row, column] = min(
                    max(candidate[row, column], lower[row, column]), upper[row, column]
                )
        loglik, has_restart_converged = maximize_likelihood(
            task, counts, candidate, lower, upper, evaluations, parameters
        )
        if loglik > best_loglik + 1e-7:  # a smaller gain counts as a tie
            best_loglik = loglik
            has_converged = has_restart_converged
            for row in range(curve_count + 1):
                for column in range(2):
                    parameters[row, column] = candidate[row, column]
    return best_loglik, has_converged


@jit_internal
def _has_competing_maximum(
    task: int,
    counts: FloatArray,
    step_start: StepStart,
    parameters: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
) -> bool:
    """Return whether the curve of `step_start`, fitted alone from there, has another maximum nearly as high.

    The lapse rate is fixed, and moved towards that of `step_start` by the curve's fraction of the trials.
    `step_start` is a start point at which one curve is nearly a step. `counts` [curve, row, 3] has each row's
    level, hits and misses. `parameters` and its bounds `lower` and `upper` have a row (log SD, centre) for
    each curve, and a last row (lapse rate, unused). `parameters` is the best fit so far.
    """
    curve, log_sd, centre, step_lapse = step_start
    curve_counts = counts[curve : curve + 1]
    evaluations = np.full((1, EVALUATION_COLUMN_COUNT), nan)
    # Four parameter arrays for this curve alone.
    workspace = np.zeros((4, 2, 2))
    start, optimum, curve_lower, curve_upper = workspace[0], workspace[1], workspace[2], workspace[3]
    for column, value in enumerate((log_sd, centre)):
        optimum[0, column] = parameters[curve, column]
        curve_lower[0, column] = lower[curve, column]
        curve_upper[0, column] = upper[curve, column]
        start[0, column] = min(max(value, lower[curve, column]), upper[curve, column])
    current_lapse = parameters[-1, LAPSE]
    optimum[-1, LAPSE] = current_lapse
    current_loglik = evaluate_loglik(task, curve_counts, optimum, evaluations)
    lapse = current_lapse + (step_lapse - current_lapse) / len(counts)
    start[-1, LAPSE] = optimum[-1, LAPSE] = curve_lower[-1, LAPSE] = curve_upper[-1, LAPSE] = lapse
    loglik, _ = maximize_likelihood(task, curve_counts, start, curve_lower, curve_upper, evaluations, optimum)
    return loglik > current_loglik - MAX_LOGLIK_DEFICIT
