"""Draws from profile likelihoods, in the unit cube of a parameter space."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import qmc

from sim.core.arrays import BoolArray, FloatArray

LOG2_DRAW_COUNT = 10
PROFILE_DEVIATES = (1.0, 2.0, 3.3)  # at which a profile is evaluated, on either side of the optimum


def draw_from_profiles(
    negative_log_likelihood: Callable[[FloatArray], float],
    optimum: FloatArray,
    covariance: FloatArray,
    inflation: FloatArray,
    is_truncated: BoolArray,
) -> FloatArray:
    """Return draws [draw, coordinate] in the unit cube whose central intervals are likelihood-ratio ones.

    Each coordinate's profile is evaluated along the line through `optimum` on which `covariance` predicts the
    others. A deviate is the signed root of the likelihood ratio statistic, divided by `inflation`
    [coordinate], and is treated as standard normal. The probability beyond a bound is placed on that bound,
    or discarded where `is_truncated` [coordinate]. A Gaussian copula joins the coordinates.
    """
    sds = np.sqrt(np.diag(covariance))
    uniform_samples = qmc.Sobol(len(optimum), seed=0).random_base2(LOG2_DRAW_COUNT)
    correlation_root = np.linalg.cholesky(covariance / np.outer(sds, sds))
    copula_samples = ndtr(ndtri(uniform_samples) @ correlation_root.T)
    minimum = negative_log_likelihood(optimum)

    def compute_deviate(index: int, sign: int, distance: float) -> float:
        """Return the root of the likelihood ratio statistic at `sign * distance` along coordinate `index`.

        The other coordinates follow their regression on that one. The root is divided by its `inflation`.
        """
        point = optimum + sign * distance * covariance[index] / covariance[index, index]
        log_likelihood_ratio = negative_log_likelihood(point.clip(0, 1)) - minimum
        return float(np.sqrt(2 * max(log_likelihood_ratio, 0)) / inflation[index])

    draws = np.empty(copula_samples.shape)
    for index, centre in enumerate(optimum):
        sd = sds[index] * inflation[index]
        lower_deviates, lower_distances = _evaluate_profile(partial(compute_deviate, index, -1), sd, centre)
        upper_deviates, upper_distances = _evaluate_profile(
            partial(compute_deviate, index, 1), sd, 1 - centre
        )
        # Join the two sides in ascending order; `[:0:-1]` reverses the lower one and drops its copy of the
        # optimum.
        deviates = np.concatenate([-lower_deviates[:0:-1], upper_deviates])
        coordinates = centre + np.concatenate([-lower_distances[:0:-1], upper_distances])
        min_probability, max_probability = ndtr(deviates[[0, -1]]) if is_truncated[index] else (0, 1)
        probabilities = min_probability + copula_samples[:, index] * (max_probability - min_probability)
        draws[:, index] = np.interp(ndtri(probabilities), deviates, coordinates)
    return draws.clip(0, 1)


def _evaluate_profile(
    compute_deviate: Callable[[float], float], sd: float, max_distance: float
) -> tuple[FloatArray, FloatArray]:
    """Step along one side of a profile likelihood, and return the deviates and distances of the steps.

    `compute_deviate` maps a distance from the optimum to the root of the likelihood ratio statistic. The
    steps aim at each of `PROFILE_DEVIATES` in turn, and stop at `max_distance`. `sd` is the first guess of
    the distance per unit of deviate. Both results increase from 0.
    """
    deviates = [0.0]
    distances = [0.0]
    distance_per_deviate = sd
    for target_deviate in PROFILE_DEVIATES:
        # A target counts as reached at 85% of its value.
        while deviates[-1] < 0.85 * target_deviate and distances[-1] < max_distance:
            distance = min(
                distances[-1] + distance_per_deviate * (target_deviate - deviates[-1]), max_distance
            )
            deviate = max(compute_deviate(distance), deviates[-1] + 1e-6)  # strictly increasing
            secant = (distance - distances[-1]) / (deviate - deviates[-1])
            distance_per_deviate = min(secant, 3 * distance_per_deviate)  # at most tripled in one step
            deviates.append(deviate)
            distances.append(distance)
    return np.array(deviates), np.array(distances)
