"""First-passage times of a Wiener process of unit variance per second, from 0 to +bound or -bound.

Which bound it reaches is independent of when. The distribution of the scaled time t = seconds / bound²
depends only on the scaled drift z = |drift| × bound. It has one series for small t and one for large t
(Navarro & Fuss 2009), both summed here to 1e-13. Times are sampled by inversion, without time steps.
"""

import math

import numpy as np

from sim.core.arrays import FloatArray
from sim.core.jit import jit

_MAX_SMALL_TIME = 0.125  # before this the opposite bound is negligible, and one term of the series suffices
_LARGE_TIME_TERM_COUNT = 7
_MAX_NEWTON_STEPS = 50


def compute_upper_probability(drift: FloatArray, bound: FloatArray) -> FloatArray:
    """Return the probability [trial] of absorption at the upper bound.

    The process is a Wiener process of unit variance per second, from 0 to ±`bound`.
    """
    return 0.5 + 0.5 * np.tanh(drift * bound)


def compute_passage_quantiles(drift: FloatArray, bound: FloatArray, probabilities: FloatArray) -> FloatArray:
    """Return the passage time to either bound, in seconds, at each of the cumulative `probabilities`."""
    scaled_drifts, probabilities = np.broadcast_arrays(np.abs(drift * bound), probabilities)
    scaled_times = _compute_scaled_quantiles(scaled_drifts.flatten(), probabilities.flatten())
    return bound**2 * scaled_times.reshape(scaled_drifts.shape)


def compute_density_and_survival(
    time_s: FloatArray, drift: FloatArray, bound: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the density per second of absorption at either bound, and the probability of none so far."""
    scaled_times, scaled_drifts = np.broadcast_arrays(time_s / bound**2, np.abs(drift * bound))
    flat_results = _compute_scaled_density_and_survival(scaled_times.flatten(), scaled_drifts.flatten())
    scaled_density, survival = flat_results.reshape(2, *scaled_times.shape)
    return scaled_density / bound**2, survival


@jit
def _compute_scaled_density_and_survival(scaled_times: FloatArray, scaled_drifts: FloatArray) -> FloatArray:
    """Return [2, trial]: the density per unit of scaled time, and the survival function.

    Both are of the first passage of a diffusion to either of two bounds. `scaled_times` are seconds / bound²,
    and `scaled_drifts` are |drift| × bound.
    """
    results = np.empty((2, len(scaled_times)))
    for trial in range(len(scaled_times)):
        scaled_time = scaled_times[trial]
        scaled_drift = scaled_drifts[trial]
        # Consecutive trials of one condition have equal arguments when `time_s` is the deadline.
        if trial > 0 and scaled_time == scaled_times[trial - 1] and scaled_drift == scaled_drifts[trial - 1]:
            results[0, trial], results[1, trial] = results[0, trial - 1], results[1, trial - 1]
        else:
            normalizer = 1 + math.exp(-2 * scaled_drift)  # 1 / P(absorption at the more probable bound)
            results[0, trial], _, results[1, trial] = _evaluate_series(scaled_time, scaled_drift, normalizer)
    return results


@jit
def _evaluate_series(t: float, z: float, normalizer: float) -> tuple[float, float, float]:
    """Return the density, the CDF and the survival function at the scaled time `t` and scaled drift `z`.

    `normalizer` is 1 / P(absorption at the more probable bound). The distribution is that of a diffusion's
    first passage to either of two bounds (Navarro & Fuss 2009), with `t` = seconds / bound² and `z` = |drift|
    × bound.
    """
    if t <= 0:
        return 0.0, 0.0, 1.0
    if t < _MAX_SMALL_TIME:  # an inverse Gaussian
        scale = math.sqrt(2 * t)
        direct_score = (1 - z * t) / scale
        mirror_score = (1 + z * t) / scale
        gaussian = math.exp(-direct_score * direct_score) / math.sqrt(math.pi)
        if mirror_score < 25:  # erfc underflows a little above this
            mirror_term = math.exp(2 * z) * math.erfc(mirror_score)
        else:  # erfc's continued fraction, which avoids overflow
            mirror_term = gaussian / (
                mirror_score + 0.5 / (mirror_score + 1 / (mirror_score + 1.5 / mirror_score))
            )
        cdf = normalizer * (math.erfc(direct_score) + mirror_term) / 2
        return normalizer * gaussian / (scale * t), cdf, 1 - cdf
    # The large-time series alternates in sign, and its term k is proportional to decay^(k(k + 1) / 2).
    decay = math.exp(-(math.pi**2) * t)
    term = normalizer * math.pi / 2 * math.exp(z - (z * z / 2 + math.pi**2 / 8) * t)
    term_ratio = -decay
    density = survival = 0.0
    for k in range(_LARGE_TIME_TERM_COUNT):
        density += term * (k + 0.5)
        survival += term * (2 * k + 1) / (z * z + (math.pi * (k + 0.5)) ** 2)
        term *= term_ratio
        term_ratio *= decay
    return density, 1 - survival, survival


@jit
def _compute_scaled_quantiles(scaled_drifts: FloatArray, probabilities: FloatArray) -> FloatArray:
    """Return the scaled time [trial] at each of the cumulative `probabilities`.

    That is a two-bound diffusion's passage time in seconds / bound². `scaled_drifts` are |drift| × bound.
    """
    scaled_times = np.empty(len(scaled_drifts))
    for trial in range(len(scaled_drifts)):
        probability = min(max(probabilities[trial], 1e-12), 1 - 1e-12)  # strictly between 0 and 1
        scaled_times[trial] = _invert_cdf(scaled_drifts[trial], probability)
    return scaled_times


@jit
def _invert_cdf(z: float, probability: float) -> float:
    """Return the scaled time at which the CDF equals `probability`, for the scaled drift `z`.

    Newton's method is applied to the log of the smaller tail. That is concave, so it converges monotonically.
    The CDF is that of a two-bound diffusion's passage time `t`, in seconds / bound², and `z` is |drift| ×
    bound.
    """
    normalizer = 1 + math.exp(-2 * z)  # 1 / P(absorption at the more probable bound)
    uses_lower_tail = probability < 0.5
    target_log_tail = math.log(probability if uses_lower_tail else 1 - probability)
    # The initial value treats the tail as a normal one, whose quantile is Pólya's approximation.
    normal_tail = probability / normalizer
    score_magnitude = math.sqrt(-math.pi / 2 * math.log(4 * normal_tail * (1 - normal_tail)))
    score = math.copysign(score_magnitude, 0.5 - normal_tail)
    # Solve score = (1 - (z + 0.5) t) / √t for t.
    t = 1 / (z + 0.5 + score * (score / 2 + math.sqrt(z + 0.5 + score * score / 4)))
    for _ in range(_MAX_NEWTON_STEPS):
        density, cdf, survival = _evaluate_series(t, z, normalizer)
        signed_tail = cdf if uses_lower_tail else -survival
        step = (target_log_tail - math.log(abs(signed_tail))) * signed_tail / density
        t = max(t + step, t / 2)  # keeps t positive
        if abs(step) < 1e-6 * t:  # the remaining error is about the square of the step
            break
    return t
