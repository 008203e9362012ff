"""The maximum of a marginal likelihood, and its uncertainty."""

from itertools import combinations

import numpy as np
from scipy.optimize import minimize
from scipy.special import stdtrit
from scipy.stats import qmc

from sim.core.arrays import BoolArray, FloatArray
from sim.fitting.estimate import NormalizedEstimate
from sim.fitting.marginal.likelihood import MarginalLikelihood
from sim.fitting.marginal.profile_likelihood import draw_from_profiles
from sim.fitting.parameter_space import UNIFORM_PRIOR_PRECISION
from sim.fitting.ranges import is_population_sd

# All three are fractions of a coordinate's range.
MIN_STEP = 0.002  # of a finite difference
MAX_STEP = 0.05
MIN_POPULATION_SD = 0.01  # during the search: the likelihood's gradient vanishes at an SD of 0


def estimate_keys(likelihood: MarginalLikelihood) -> NormalizedEstimate:
    """Return the maximum-likelihood point in the unit cube, with draws from the profile likelihoods.

    Each coordinate is a free parameter, scaled to 0 to 1. One that is a trait's SD between participants
    (`is_trait_sd`) is estimated by the median of its draws instead, since its maximum-likelihood value is too
    low, and often 0, in a small study.
    """
    is_trait_sd = np.array(
        [
            is_population_sd(likelihood.scenario, scenario_key)
            for scenario_key in likelihood.space.coordinates.keys
        ]
    )
    optimum = _maximize_likelihood(likelihood, is_trait_sd)
    scores, hessian = _compute_derivatives(likelihood, optimum)
    eigenvalues, eigenvectors = np.linalg.eigh(hessian)
    # The inverse of the Hessian, with no direction less precise than a uniform prior.
    covariance = eigenvectors / np.maximum(eigenvalues, UNIFORM_PRIOR_PRECISION) @ eigenvectors.T
    width_inflation = _compute_inflation(likelihood, scores, covariance, is_trait_sd)
    draws = draw_from_profiles(
        likelihood.compute_negative_log_likelihood, optimum, covariance, width_inflation, is_trait_sd
    )
    low, median, high = np.quantile(draws, [0.025, 0.5, 0.975], axis=0)
    return NormalizedEstimate(np.where(is_trait_sd, median, optimum), low, high, covariance, draws)


def _compute_inflation(
    likelihood: MarginalLikelihood, scores: FloatArray, covariance: FloatArray, is_trait_sd: BoolArray
) -> FloatArray:
    """Return the factor, at least 1, by which the sandwich estimator widens each coordinate's interval.

    The factor exceeds 1 if `scores` [participant, coordinate], the gradients of the participants' log
    likelihoods, vary more than the estimates' `covariance` predicts. `is_trait_sd` marks the coordinates that
    are SDs between participants, and `coordinates.keys` has each coordinate's dotted path in the scenario.
    """
    participant_count = len(scores)
    group_count = len(likelihood.curves_by_group)
    degrees_of_freedom = participant_count - group_count
    if degrees_of_freedom <= 0:
        return np.ones(len(covariance))
    sandwich_variances = participant_count * np.var(scores @ covariance, axis=0, ddof=group_count)
    sd_ratios = np.where(is_trait_sd, 1, np.sqrt(sandwich_variances / np.diag(covariance)))
    if is_trait_sd.any():  # the centres of the traits then have a t distribution
        is_centre = np.char.startswith(likelihood.space.coordinates.keys, "participant.") & ~is_trait_sd
        min_ratios = np.where(is_centre, np.sqrt(participant_count / degrees_of_freedom), 0)
        sd_ratios = np.maximum(sd_ratios, min_ratios)
    # Widen a normal 95% interval (1.96 SDs) to that of Student's t.
    return np.asarray(np.maximum(1, sd_ratios * stdtrit(degrees_of_freedom, 0.975) / 1.96))


def _maximize_likelihood(likelihood: MarginalLikelihood, is_trait_sd: BoolArray) -> FloatArray:
    """Return the point of the unit cube at which `likelihood` is greatest.

    `is_trait_sd` marks the coordinates that are SDs between participants, which are kept above 0. The
    optimizer works in units of each coordinate's standard error given the others (`scales`).
    """
    space = likelihood.space
    objective = likelihood.compute_negative_log_likelihood
    lower_bounds = np.where(is_trait_sd & (space.coordinates.low == 0), MIN_POPULATION_SD, 0)
    # Start from the best of the scenario's values and 4 Sobol points, each moved well above the lower bounds.
    candidate_points = np.vstack([space.start_point, qmc.Sobol(len(lower_bounds), seed=0).random_base2(2)])
    start_point = min(np.maximum(candidate_points, 5 * lower_bounds), key=objective)
    scales = _estimate_conditional_sds(likelihood, start_point)
    result = minimize(
        lambda scaled_point: objective(scaled_point * scales),
        start_point / scales,
        bounds=list(zip(lower_bounds / scales, 1 / scales, strict=True)),
        options={"gtol": 1e-3, "ftol": 1e-9, "eps": 1e-6},
    )
    return np.asarray((result.x * scales).clip(0, 1))


def _estimate_conditional_sds(likelihood: MarginalLikelihood, point: FloatArray) -> FloatArray:
    """Return each coordinate's standard error given the others, from the likelihood's second derivatives.

    They are central differences at `point`, in the unit cube. The result is clipped to the range from
    `MIN_STEP` to `MAX_STEP`.
    """
    objective = likelihood.compute_negative_log_likelihood
    step = 5 * MIN_STEP
    point = point.clip(step, 1 - step)
    offsets = step * np.eye(len(point))
    neighbour_sums = np.array([objective(point + offset) + objective(point - offset) for offset in offsets])
    second_derivatives = np.abs(neighbour_sums - 2 * objective(point)) / step**2
    return np.asarray(second_derivatives.clip(MAX_STEP**-2, MIN_STEP**-2) ** -0.5)


def _compute_derivatives(likelihood: MarginalLikelihood, point: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the scores [participant, coordinate] and the Hessian of the negative log likelihood at `point`.

    The central differences are about one SD long, so that they span the kink where an effect changes sign.

    A score is the gradient of one participant's log likelihood. `point` is in the unit cube.
    """
    objective = likelihood.compute_negative_log_likelihood
    steps = _estimate_conditional_sds(likelihood, point)
    point = point.clip(steps, 1 - steps)
    offsets = np.diag(steps)
    forward_log_likelihoods = np.array(
        [likelihood.compute_log_likelihoods(point + offset) for offset in offsets]
    )
    backward_log_likelihoods = np.array(
        [likelihood.compute_log_likelihoods(point - offset) for offset in offsets]
    )
    centre_objective = objective(point)
    second_differences = np.diag(
        -(forward_log_likelihoods + backward_log_likelihoods).sum(axis=1) - 2 * centre_objective
    )
    for row, column in combinations(range(len(point)), 2):
        offset = offsets[row] + offsets[column]
        joint_difference = objective(point + offset) + objective(point - offset) - 2 * centre_objective
        mixed_difference = (
            joint_difference - second_differences[row, row] - second_differences[column, column]
        ) / 2
        second_differences[row, column] = second_differences[column, row] = mixed_difference
    scores = (forward_log_likelihoods - backward_log_likelihoods).T / (2 * steps)
    return scores, second_differences / np.outer(steps, steps)
