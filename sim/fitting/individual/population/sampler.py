"""Draws from the posterior of a multivariate normal population in the unit cube, by Markov chain Monte Carlo.

A participant's parameters are mean + scale × z. The covariance of z is inverse Wishart and each scale is
half-normal, so each SD has a half-t prior (O'Malley & Zaslavsky 2008). The updates are in sampler_kernels.py.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sim.core.arrays import FloatArray
from sim.fitting.individual.population.approximation import LikelihoodApproximation
from sim.fitting.individual.population.sampler_kernels import POPULATION_UPDATE_COUNT, run_sweeps

SD_PRIOR_DF = 3
SWEEPS_PER_DRAW = 4
WARMUP_FRACTION = 0.25
COMPENSATION_PRECISION = 100.0  # limits how far the other means move to compensate for one


class PopulationPrior(NamedTuple):
    """The prior on the population's means and SDs."""

    centre: FloatArray  # of the normal prior on each mean
    precision: float  # of that prior
    sd_scale: FloatArray  # of each half-t prior; all 0 for a population without variation


class PopulationDraws(NamedTuple):
    """Posterior draws of the population and its participants, in the unit cube."""

    means: FloatArray  # [draw, parameter]
    sds: FloatArray  # [draw, parameter]
    correlation: FloatArray  # [parameter, parameter]: the posterior mean
    participants: FloatArray  # [draw, participant, parameter]


def sample_population(
    approximations: Sequence[LikelihoodApproximation], prior: PopulationPrior, draw_count: int, seed: int = 0
) -> PopulationDraws:
    """Return `draw_count` MCMC draws of a normal population, given each participant's likelihood.

    A participant's point [parameter] is means + scales × z, where z is normal with precision `z_precision`.
    Each likelihood is quadratic in `displacements`, the tabulated `transforms` of the point. The draws depend
    only on the arguments.
    """
    expansion_points, gradients, information, transforms = map(np.array, zip(*approximations, strict=True))
    participant_count, parameter_count = expansion_points.shape
    rng = np.random.default_rng(seed)
    means = expansion_points.mean(axis=0)
    # Start at the SD of the expansion points, but at no less than a quarter of the prior's scale.
    scales = np.where(prior.sd_scale > 0, np.maximum(expansion_points.std(axis=0), prior.sd_scale / 4), 0)
    points = expansion_points.copy() if scales.any() else np.tile(means, (participant_count, 1))
    displacements = np.zeros_like(points)  # each transform is 0 at its expansion point
    mean_covariance = np.linalg.inv(
        information.sum(axis=0) + COMPENSATION_PRECISION * np.eye(parameter_count)
    )
    # [parameter, parameter]: row i is the regression of every mean on mean i.
    compensation = mean_covariance / np.diag(mean_covariance)[:, None]

    mean_draws = np.empty((draw_count, parameter_count))
    scale_draws = np.empty((draw_count, parameter_count))
    point_draws = np.empty((draw_count, participant_count, parameter_count))
    precision_draws = np.empty((draw_count, parameter_count, parameter_count))
    # Each update takes one normal number, and two uniform ones for its acceptance and step size.
    update_shape = SWEEPS_PER_DRAW, parameter_count, participant_count + POPULATION_UPDATE_COUNT
    warmup_count = round(WARMUP_FRACTION * draw_count)
    for draw_index in range(-warmup_count, draw_count):
        z_precision = _sample_precision((points - means) / np.where(scales > 0, scales, 1), rng)
        run_sweeps(
            means, scales, points, displacements, gradients, information, transforms, z_precision,
            compensation, prior.centre, prior.precision, prior.sd_scale,
            rng.standard_normal(update_shape), rng.random((*update_shape, 2)),
        )  # fmt: skip
        if draw_index >= 0:
            mean_draws[draw_index] = means
            scale_draws[draw_index] = scales
            point_draws[draw_index] = points
            precision_draws[draw_index] = z_precision

    z_covariances = np.linalg.inv(precision_draws)
    z_sds = np.sqrt(np.diagonal(z_covariances, axis1=1, axis2=2))
    correlation = (z_covariances / z_sds[:, :, None] / z_sds[:, None]).mean(axis=0)
    return PopulationDraws(mean_draws, scale_draws * z_sds, correlation, point_draws)


def _sample_precision(z_values: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Return a draw from the Wishart posterior of the precision of `z_values` [participant, parameter]."""
    participant_count, parameter_count = z_values.shape
    cholesky_factor = np.linalg.cholesky(SD_PRIOR_DF * np.eye(parameter_count) + z_values.T @ z_values)
    degrees_of_freedom = participant_count + parameter_count + SD_PRIOR_DF - 1
    samples = np.linalg.solve(cholesky_factor.T, rng.standard_normal((parameter_count, degrees_of_freedom)))
    return np.asarray(samples @ samples.T)
