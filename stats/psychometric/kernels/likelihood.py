"""The log likelihood of psychometric curves, and its derivatives."""

from math import erfc, exp, expm1, log, pi, sqrt

import numpy as np
from scipy.special import erfcx

from sim.core.arrays import FloatArray
from sim.core.jit import jit_inline, jit_no_alloc
from sim.stats.psychometric.curves import ODDITY, SIMULTANEITY, TWO_AFC
from sim.stats.psychometric.layout import EPSILON, HITS, LEVEL, MISSES

# The columns of `parameters`: two in a curve's row, and one in the last row.
LOG_SD, CENTRE = range(2)
LAPSE = 0

# The columns of `evaluations`. The suffixes name parameters: S is the log SD, M the centre (in SDs, so that
# it has no unit) and L the lapse rate. The observed information is the sum of an OUTER product of gradients,
# which is never indefinite, and a CURVATURE term. The last columns hold the parameters of the evaluation.
GRADIENT_S, GRADIENT_M, GRADIENT_L = range(3)
OUTER_SS, OUTER_SM, OUTER_MM, OUTER_SL, OUTER_ML, OUTER_LL = range(3, 9)
CURVATURE_SS, CURVATURE_SM, CURVATURE_MM, CURVATURE_SL, CURVATURE_ML = range(9, 14)
LOGLIK = 14
EVALUATED_LOG_SD, EVALUATED_CENTRE, EVALUATED_LAPSE = range(15, 18)
EVALUATION_COLUMN_COUNT = 18

KNOTS_PER_SD = 64
MAX_TABULATED_Z = 8


def _tabulate_mills_ratio() -> FloatArray:
    """Return Taylor coefficients [knot, power] of R(z) = Φ(-z) exp(z² / 2), using R' = z R - 1 / √(2π).

    The knots are the midpoints of intervals of z, KNOTS_PER_SD per unit. The powers are 0 to 5.
    """
    z = (np.arange(KNOTS_PER_SD * MAX_TABULATED_Z) + 0.5) / KNOTS_PER_SD
    ratio = erfcx(z / sqrt(2)) / 2
    coefficients = [ratio, z * ratio - 1 / sqrt(2 * pi)]
    for power in range(2, 6):
        coefficients.append((z * coefficients[-1] + coefficients[-2]) / power)
    return np.column_stack(coefficients)


MILLS_COEFFICIENTS = _tabulate_mills_ratio()


@jit_no_alloc
def _compute_normal_tail(z: float, gaussian: float) -> float:
    """Return Φ(-z) for z ≥ 0 to 14 digits, given `gaussian` = exp(-z² / 2). erfc doubles a fit's time."""
    if not z < MAX_TABULATED_Z:
        return 0.5 * erfc(z / sqrt(2.0))
    # Evaluate the Taylor polynomial of Φ(-z) / `gaussian` around the midpoint of z's interval in the table.
    knot = int(z * KNOTS_PER_SD)
    coefficients = MILLS_COEFFICIENTS[np.uint64(knot)]
    offset = z - (knot + 0.5) / KNOTS_PER_SD
    ratio = coefficients[3] + offset * (coefficients[4] + offset * coefficients[5])
    ratio = coefficients[0] + offset * (coefficients[1] + offset * (coefficients[2] + offset * ratio))
    return float(gaussian * ratio)


@jit_inline
def evaluate_curve(task: int, z: float, lapse: float) -> tuple[float, float, float, float, float]:
    """Return P(hit), P(miss), F'(z), F''(z) and ∂P(hit) / ∂lapse, where F is the curve without lapses.

    `z` is the level's distance from the centre, in SDs. `task` is a task code, and `lapse` the lapse rate
    (for simultaneity, 1 minus the peak). A guess is wrong with probability 2/3 in oddity, and ½ in 2AFC and
    2IFC.
    """
    gaussian = exp(-0.5 * z * z)
    if task == ODDITY:
        error_rate = 2 / 3 * gaussian
        miss_rate = 2 / 3 * lapse + (1 - lapse) * error_rate
        return 1 - miss_rate, miss_rate, z * error_rate, (1 - z * z) * error_rate, error_rate - 2 / 3
    if task == SIMULTANEITY:
        miss_rate = lapse - (1 - lapse) * expm1(-0.5 * z * z)
        return (1 - lapse) * gaussian, miss_rate, -z * gaussian, (z * z - 1) * gaussian, -gaussian
    density = gaussian / sqrt(2 * pi)
    if task == TWO_AFC:
        error_rate = 0.25 * erfc(z / sqrt(2.0))
        miss_rate = 0.5 * lapse + (1 - lapse) * error_rate
        return 1 - miss_rate, miss_rate, density / 2, -z * density / 2, error_rate - 0.5
    # The remaining task is 2IFC.
    tail = _compute_normal_tail(abs(z), gaussian)
    smaller_rate = 0.5 * lapse + (1 - lapse) * tail
    if z > 0:
        return 1 - smaller_rate, smaller_rate, density, -z * density, tail - 0.5
    return smaller_rate, 1 - smaller_rate, density, -z * density, 0.5 - tail


@jit_no_alloc
def evaluate_loglik(task: int, counts: FloatArray, parameters: FloatArray, evaluations: FloatArray) -> float:
    """Return the log likelihood without binomial coefficients, and update `evaluations`.

    `counts` [curve, row, 3] has each row's level, hits and misses. `parameters` has a row (log SD, centre)
    for each curve, and a last row with the lapse rate. `evaluations` [curve, column] caches each curve's
    gradient, information and log likelihood, with the parameters at which they were computed; a curve whose
    parameters are unchanged is not evaluated again. The suffixes s, m and l mark derivatives by the log SD,
    the centre (in SDs) and the lapse rate. The observed information is the sum of the `outer` and `curvature`
    terms.
    """
    lapse = parameters[-1, LAPSE]
    total_loglik = 0.0
    for curve in range(len(counts)):
        log_sd = parameters[curve, LOG_SD]
        centre = parameters[curve, CENTRE]
        is_current = (
            (evaluations[curve, EVALUATED_LOG_SD] == log_sd)
            & (evaluations[curve, EVALUATED_CENTRE] == centre)
            & (evaluations[curve, EVALUATED_LAPSE] == lapse)
        )
        if is_current:
            total_loglik += evaluations[curve, LOGLIK]
            continue
        evaluations[curve, EVALUATED_LOG_SD] = log_sd
        evaluations[curve, EVALUATED_CENTRE] = centre
        evaluations[curve, EVALUATED_LAPSE] = lapse
        inverse_sd = exp(-log_sd)
        # Sums in local variables stay in registers, which is twice as fast as summing in the array.
        loglik = gradient_s = gradient_m = gradient_l = 0.0
        outer_ss = outer_sm = outer_mm = outer_sl = outer_ml = outer_ll = 0.0
        curvature_ss = curvature_sm = curvature_mm = curvature_sl = curvature_ml = 0.0
        for row in range(counts.shape[1]):
            hits, misses = counts[curve, row, HITS], counts[curve, row, MISSES]
            if hits + misses == 0:
                continue
            z = (counts[curve, row, LEVEL] - centre) * inverse_sd
            hit_rate, miss_rate, curve_slope, curve_curvature, dp_dl = evaluate_curve(task, z, lapse)
            hit_rate = max(hit_rate, EPSILON)
            miss_rate = max(miss_rate, EPSILON)
            loglik += (hits * log(hit_rate) if hits else 0.0) + (misses * log(miss_rate) if misses else 0.0)
            # With p = P(hit), `score` is ∂loglik / ∂p and `weight` is -∂²loglik / ∂p².
            inverse_hit_rate = 1 / hit_rate
            inverse_miss_rate = 1 / miss_rate
            score = hits * inverse_hit_rate - misses * inverse_miss_rate
            weight = (
                hits * inverse_hit_rate * inverse_hit_rate + misses * inverse_miss_rate * inverse_miss_rate
            )
            dp_dz = (1 - lapse) * curve_slope
            d2p_dz2 = (1 - lapse) * curve_curvature
            dp_ds = -z * dp_dz
            dp_dm = -dp_dz
            gradient_s += score * dp_ds
            gradient_l += score * dp_dl
            outer_ss += weight * dp_ds * dp_ds
            outer_sl += weight * dp_ds * dp_dl
            outer_ll += weight * dp_dl * dp_dl
            curvature_ss -= score * z * (dp_dz + z * d2p_dz2)
            curvature_sl -= score * z * curve_slope
            if task != ODDITY:
                gradient_m += score * dp_dm
                outer_sm += weight * dp_ds * dp_dm
                outer_mm += weight * dp_dm * dp_dm
                outer_ml += weight * dp_dm * dp_dl
                curvature_sm -= score * (dp_dz + z * d2p_dz2)
                curvature_mm -= score * d2p_dz2
                curvature_ml -= score * curve_slope
        # In the order of the columns of `evaluations`, up to LOGLIK.
        sums = (
            gradient_s, gradient_m, gradient_l,
            outer_ss, outer_sm, outer_mm, outer_sl, outer_ml, outer_ll,
            curvature_ss, curvature_sm, curvature_mm, curvature_sl, curvature_ml,
            loglik,
        )  # fmt: skip
        for column in range(LOGLIK + 1):
            evaluations[curve, column] = sums[column]
        total_loglik += loglik
    return total_loglik


@jit_no_alloc
def compute_binomial_loglik(hits: float, misses: float, hit_rate: float) -> float:
    """Return the log likelihood of `hits` and `misses` at `hit_rate`, without the binomial coefficient."""
    hit_term = hits * log(max(hit_rate, EPSILON)) if hits else 0.0
    miss_term = misses * log(max(1 - hit_rate, EPSILON)) if misses else 0.0
    return hit_term + miss_term
