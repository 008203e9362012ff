"""Local maximization of the likelihood, by Newton's method within bounds."""

from math import exp, inf, isfinite, sqrt

import numpy as np

from sim.core.arrays import FloatArray
from sim.core.jit import jit_internal, jit_no_alloc
from sim.stats.psychometric.kernels.likelihood import (
    CENTRE,
    CURVATURE_ML,
    CURVATURE_MM,
    CURVATURE_SL,
    CURVATURE_SM,
    CURVATURE_SS,
    GRADIENT_L,
    GRADIENT_M,
    GRADIENT_S,
    LAPSE,
    LOG_SD,
    OUTER_LL,
    OUTER_ML,
    OUTER_MM,
    OUTER_SL,
    OUTER_SM,
    OUTER_SS,
    evaluate_loglik,
)
from sim.stats.psychometric.layout import EPSILON

MAX_ITERATIONS = 300
LOGLIK_TOLERANCE = 1e-10
"""The iteration stops when Newton's step predicts a smaller gain in log likelihood."""
FIT_TOLERANCE = 2 * sqrt(2 * LOGLIK_TOLERANCE)
"""The largest distance between two converged fits of the same data, in standard errors."""
MIN_DECREMENT = 1e-14
"""A curve or lapse rate with a smaller Newton decrement is not moved.

It then needs no evaluation while another, step-like curve converges slowly.
"""

# The array `step` [curves + 1, 6] starts with the step, laid out like `parameters`. Then come the decrease
# of a curve's step per unit step of the lapse rate, and the parameters at the start of the line search.
COUPLING_S, COUPLING_M = 2, 3
ORIGIN = 4
STEP_COLUMN_COUNT = 6


@jit_internal
def maximize_likelihood(
    task: int,
    counts: FloatArray,
    parameters: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
    evaluations: FloatArray,
    known_optimum: FloatArray,
) -> tuple[float, bool]:
    """Move `parameters` to the nearest maximum. Return its log likelihood, and whether it converged.

    If the iteration approaches the parameters `known_optimum` (which may be empty), stop and return -inf.
    `counts` [curve, row, 3] has each row's level, hits and misses. `parameters` and its bounds `lower` and
    `upper` have a row (log SD, centre) for each curve, and a last row (lapse rate, unused). `evaluations`
    caches each curve's log likelihood and derivatives.
    """
    # The first two columns are Newton's step; the two from ORIGIN are the line search's start point.
    step = np.empty((len(parameters), STEP_COLUMN_COUNT))
    loglik = evaluate_loglik(task, counts, parameters, evaluations)
    for _ in range(MAX_ITERATIONS):
        decrement = -1.0  # twice the predicted gain in log likelihood; negative while there is no step
        for curvature_weight in (1.0, 0.0):  # the observed information, or its outer part if it is indefinite
            if decrement < 0:
                decrement = _compute_newton_step(
                    parameters, lower, upper, evaluations, curvature_weight, step
                )
        if not decrement > 2 * LOGLIK_TOLERANCE:
            return loglik, isfinite(loglik)
        if len(known_optimum) and _is_step_near(parameters, step, known_optimum):
            return -inf, False
        step_size = 1.0
        for curve in range(len(counts)):  # at most a factor of 2 in the SD, and 2 SDs in the centre
            sd = exp(parameters[curve, LOG_SD])
            step_size = min(step_size, 0.7 / abs(step[curve, LOG_SD]), 2 * sd / abs(step[curve, CENTRE]))
        for row in range(len(parameters)):
            for column in range(2):
                step[row, ORIGIN + column] = parameters[row, column]
        while True:  # backtracking line search
            for row in range(len(parameters)):
                for column in range(2):
                    value = step[row, ORIGIN + column] + step_size * step[row, column]
                    parameters[row, column] = min(max(value, lower[row, column]), upper[row, column])
            new_loglik = evaluate_loglik(task, counts, parameters, evaluations)
            if new_loglik > loglik:
                break
            step_size *= 0.3
            if not step_size * decrement > LOGLIK_TOLERANCE * 1e-3:  # no gain is left: undo the step
                for row in range(len(parameters)):
                    for column in range(2):
                        parameters[row, column] = step[row, ORIGIN + column]
                return loglik, isfinite(loglik)
        loglik = new_loglik
    # Slow progress along the ridge of a step-like curve counts as convergence; that curve gets a flag.
    return loglik, decrement < 1e-3


@jit_no_alloc
def _compute_newton_step(
    parameters: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
    evaluations: FloatArray,
    curvature_weight: float,
    step: FloatArray,
) -> float:
    """Fill `step`. Return the Newton decrement (twice the predicted gain), or -1 for indefinite information.

    `parameters` and its bounds `lower` and `upper` have a row (log SD, centre) for each curve, and a last row
    (lapse rate, unused). The first two columns of `step` have the same layout. `evaluations` has each curve's
    gradient and information; the suffixes s, m and l are the log SD, the centre (in SDs) and the lapse rate.
    `curvature_weight` is 1 for the observed information, or 0 for only its outer-product part. Curves are
    coupled only by the lapse rate, so each is a 2 × 2 system, and the lapse rate's equation is their Schur
    complement. A coupling is the decrease of a curve's step per unit step of the lapse rate.
    """
    decrement = lapse_gradient = schur_gradient = schur_information = 0.0
    for curve in range(len(evaluations)):
        sums = evaluations[curve]
        gradient_s = sums[GRADIENT_S]
        gradient_m = sums[GRADIENT_M]
        information_ss = sums[OUTER_SS] + curvature_weight * sums[CURVATURE_SS]
        information_sm = sums[OUTER_SM] + curvature_weight * sums[CURVATURE_SM]
        information_mm = sums[OUTER_MM] + curvature_weight * sums[CURVATURE_MM]
        information_sl = sums[OUTER_SL] + curvature_weight * sums[CURVATURE_SL]
        information_ml = sums[OUTER_ML] + curvature_weight * sums[CURVATURE_ML]
        is_sd_free = _can_move(
            parameters[curve, LOG_SD], gradient_s, lower[curve, LOG_SD], upper[curve, LOG_SD]
        )
        if not (is_sd_free and sums[OUTER_SS] > EPSILON):
            gradient_s = information_sl = information_sm = 0.0
            information_ss = 1.0
        is_centre_free = _can_move(
            parameters[curve, CENTRE], gradient_m, lower[curve, CENTRE], upper[curve, CENTRE]
        )
        if not (is_centre_free and sums[OUTER_MM] > EPSILON):
            gradient_m = information_ml = information_sm = 0.0
            information_mm = 1.0
        # Damp a nearly singular system, whose long step would shorten the steps of the other curves.
        if information_ss * information_mm - information_sm * information_sm < 0.1 * (
            information_ss + information_mm
        ):
            information_ss += 1e-3
            information_mm += 1e-3
        # The factor 1 + 1e-9 keeps an exactly singular system invertible.
        determinant = information_ss * information_mm * (1 + 1e-9) - information_sm * information_sm
        if not (information_ss > 0 and determinant > 0):
            return -1.0
        inverse_ss = information_mm * (1 + 1e-9) / determinant
        inverse_mm = information_ss * (1 + 1e-9) / determinant
        negated_inverse_sm = information_sm / determinant
        step_s = inverse_ss * gradient_s - negated_inverse_sm * gradient_m
        step_m = inverse_mm * gradient_m - negated_inverse_sm * gradient_s
        coupling_s = inverse_ss * information_sl - negated_inverse_sm * information_ml
        coupling_m = inverse_mm * information_ml - negated_inverse_sm * information_sl
        curve_decrement = gradient_s * step_s + gradient_m * step_m
        decrement += curve_decrement
        lapse_gradient += sums[GRADIENT_L]
        schur_gradient += sums[GRADIENT_L] - information_sl * step_s - information_ml * step_m
        schur_information += sums[OUTER_LL] - information_sl * coupling_s - information_ml * coupling_m
        if curve_decrement < MIN_DECREMENT:
            step_s = step_m = 0.0
        step[curve, LOG_SD], step[curve, CENTRE] = step_s, step_m
        step[curve, COUPLING_S], step[curve, COUPLING_M] = coupling_s, coupling_m

    lapse = parameters[-1, LAPSE]
    lapse_step = 0.0
    if _can_move(lapse, lapse_gradient, lower[-1, LAPSE], upper[-1, LAPSE]):
        if curvature_weight and schur_information <= 0:
            return -1.0
        lapse_step = schur_gradient / max(schur_information, 1e-9)
        lapse_step = min(max(lapse_step, lower[-1, LAPSE] - lapse), upper[-1, LAPSE] - lapse)
        if schur_gradient * lapse_step < MIN_DECREMENT:
            lapse_step = 0.0
    step[-1, LAPSE] = lapse_step
    step[-1, 1] = 0.0  # unused
    for curve in range(len(evaluations)):
        sd = exp(parameters[curve, LOG_SD])
        step[curve, LOG_SD] -= step[curve, COUPLING_S] * lapse_step
        step[curve, CENTRE] = (step[curve, CENTRE] - step[curve, COUPLING_M] * lapse_step) * sd
    return decrement + schur_gradient * lapse_step


@jit_no_alloc
def _can_move(value: float, gradient: float, lower_bound: float, upper_bound: float) -> bool:
    """Return whether the bounds let `value` move in the direction of a nonzero `gradient`."""
    return (gradient > 0 and value < upper_bound) or (gradient < 0 and value > lower_bound)


@jit_no_alloc
def _is_step_near(parameters: FloatArray, step: FloatArray, target: FloatArray) -> bool:
    """Return whether `parameters` + `step` is near `target` in every parameter.

    Each array has a row (log SD, centre) per curve, and a last row with the lapse rate. Near is within 0.01
    in the lapse rate, 0.06 in the log SD, and 0.06 SDs in the centre.
    """
    if not abs(parameters[-1, LAPSE] + step[-1, LAPSE] - target[-1, LAPSE]) < 0.01:
        return False
    for curve in range(len(parameters) - 1):
        log_sd_distance = abs(parameters[curve, LOG_SD] + step[curve, LOG_SD] - target[curve, LOG_SD])
        centre_distance = abs(parameters[curve, CENTRE] + step[curve, CENTRE] - target[curve, CENTRE])
        if not (log_sd_distance < 0.06 and centre_distance < 0.06 * exp(target[curve, LOG_SD])):
            return False
    return True
