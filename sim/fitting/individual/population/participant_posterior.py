"""A participant's posterior under a population, and the approximation of their likelihood over its bulk."""

import numpy as np

from sim.core.arrays import FloatArray
from sim.fitting.individual.population.approximation import (
    TRANSFORM_GRID,
    LikelihoodApproximation,
    interpolate_tables,
)
from sim.fitting.individual.population.sampler import PopulationDraws
from sim.fitting.individual.search.optimizer import LikelihoodObjective, NormalPrior, maximize_likelihood

MIN_VARIANCE = 1e-6  # keeps a population's covariance invertible
MIN_TRANSFORM_SLOPE = 0.05  # limits the extrapolation from where a transform has saturated


def build_median_population(draws: PopulationDraws) -> NormalPrior:
    """Return the distribution of a participant's point at the posterior medians of the means and SDs."""
    sds = np.median(draws.sds, axis=0)
    covariance = draws.correlation * np.outer(sds, sds) + MIN_VARIANCE * np.eye(len(sds))
    return NormalPrior(np.median(draws.means, axis=0), np.asarray(np.linalg.inv(covariance), float))


def find_posterior(
    objective: LikelihoodObjective, population: NormalPrior, start_point: FloatArray
) -> NormalPrior:
    """Return Laplace's approximation of the posterior, given the likelihood `objective` and `population`."""
    mode = maximize_likelihood(objective._replace(prior=population), start_point, max_steps=4, tolerance=0.1)
    _gradient, information = objective.compute_gradient_and_information(mode)
    return NormalPrior(mode.point, population.precision + information)


def sample_antithetic_points(distribution: NormalPrior, pair_count: int, seed: int) -> FloatArray:
    """Return draws [2 × `pair_count`, parameter] from `distribution`, in pairs mirrored about its mean."""
    normal_samples = np.random.default_rng(seed).standard_normal((pair_count, len(distribution.mean)))
    offsets = normal_samples @ np.linalg.cholesky(np.linalg.inv(distribution.precision)).T
    return np.asarray(distribution.mean + np.vstack([offsets, -offsets]))


def build_mean_approximation(
    objective: LikelihoodObjective, mode: FloatArray, points: FloatArray, transforms: FloatArray
) -> LikelihoodApproximation:
    """Return an approximation about `mode` with the mean gradient and information at `points`.

    `points` [point, parameter] are posterior draws. An expansion at the mode alone has fitted the noise of a
    few trials, and its errors add up over participants. `transforms` [parameter, node of TRANSFORM_GRID] are
    the monotonic transforms in which the likelihood is quadratic.
    """
    transforms = transforms - interpolate_tables(transforms, mode)[:, None]
    slope_tables = np.gradient(transforms, TRANSFORM_GRID[1], axis=1).clip(min=MIN_TRANSFORM_SLOPE)
    slopes = np.array([interpolate_tables(slope_tables, point) for point in points])
    expansions = [
        objective.compute_gradient_and_information(objective.evaluate_point(point)) for point in points
    ]
    gradients, information_matrices = zip(*expansions, strict=True)

    # The slopes convert derivatives by the coordinates to derivatives by the displacements.
    mean_gradient = np.mean(gradients, axis=0) / slopes.mean(axis=0)
    rms_slopes = np.sqrt(np.mean(slopes**2, axis=0))
    information = np.mean(information_matrices, axis=0) / np.outer(rms_slopes, rms_slopes)
    displacements = [interpolate_tables(transforms, point) for point in points]
    gradient_at_mode = mean_gradient + information @ np.mean(displacements, axis=0)
    return LikelihoodApproximation(mode, gradient_at_mode, information, transforms)
