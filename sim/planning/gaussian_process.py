"""A Gaussian process on a grid of cohort sizes and varied keys (Rasmussen and Williams 2006, chapter 2)."""

from collections.abc import Callable, Sequence
from functools import cached_property
from math import prod

import numpy as np
from scipy.linalg import cho_solve

from sim.core.arrays import FloatArray, IntArray

KernelTerm = list[FloatArray]
"""A covariance matrix for each axis. The term's covariance on the grid is their Kronecker product."""

# The log-normal hyperprior. The SDs are those of four terms: smooth in the keys, smooth in the keys and the
# size, independent across sizes, and independent across the keys' values.
PRIOR_MEDIAN_SDS = (0.15, 0.04, 0.003, 0.003)
PRIOR_MEDIAN_LENGTH_SCALE = 0.8  # as a fraction of a key's range
PRIOR_SD_OF_LOG_SD = 1.3
PRIOR_SD_OF_LOG_LENGTH_SCALE = 0.6

SIZE_LENGTH_SCALE = 1.5  # in log size
SIZE_CURVATURE_SD = 0.1

# Variances added to the diagonal of a covariance matrix, so that it has a Cholesky factor.
OBSERVATION_JITTER = 1e-9
NOISE_JITTER = 1e-12
MIN_EIGENVALUE_RATIO = 1e-12  # to the largest eigenvalue; smaller ones are treated as 0


class GaussianProcess:
    """The posterior of a function on the grid, given noisy `observed_values` at some of its points.

    `axes` are the coordinates [value, coordinate] of each axis: first the log size, then the varied
    scenario keys, which each span about 1. `observed_indices` is [axis, observation].
    """

    def __init__(
        self,
        axes: Sequence[FloatArray],
        observed_indices: IntArray,
        observed_values: FloatArray,
        noise_covariance: FloatArray,
    ) -> None:
        """Estimate the kernel's hyperparameters from `observed_values`, and factorize their covariance.

        `axes` has the coordinates [value, coordinate] of each grid axis. `observed_indices`
        [axis, observation] locates `observed_values` on the grid, and `noise_covariance` is that of their
        errors.
        """
        self._centered_axes = [axis - axis.mean(axis=0) for axis in axes]
        self._distances = [np.linalg.norm(axis[:, None] - axis, axis=2) for axis in axes]
        self._shape = tuple(map(len, axes))
        self._observed_indices = observed_indices
        self._noise_covariance = noise_covariance
        self._prior_mean = float(np.median(observed_values))
        self._centered_values = observed_values - self._prior_mean

        fixed_terms = self._build_fixed_terms()
        trend_covariance = _evaluate_kernel(fixed_terms, observed_indices, observed_indices)
        self._fixed_covariance = (
            trend_covariance + noise_covariance + OBSERVATION_JITTER * np.eye(len(observed_values))
        )
        fitted_terms = self._build_fitted_terms(self._estimate_log_hyperparameters())
        self._terms = fixed_terms + fitted_terms
        self._cholesky_factor = self._factorize_covariance(fitted_terms)

    @cached_property
    def mean(self) -> FloatArray:
        """The posterior mean on the grid: an axis for the cohort size, then one per varied scenario key."""
        return self._prior_mean + self._interpolate_residuals(self._centered_values)

    def compute_sd(self, grid_indices: IntArray) -> FloatArray:
        """Return the posterior SD at each of `grid_indices` [axis, point]."""
        cross_covariance = _evaluate_kernel(self._terms, self._observed_indices, grid_indices)
        weights = cho_solve((self._cholesky_factor, True), cross_covariance)
        explained_variances = (cross_covariance * weights).sum(axis=0)
        prior_variances = _evaluate_kernel(self._terms, grid_indices, grid_indices).diagonal()
        return np.asarray(np.sqrt(np.maximum(prior_variances - explained_variances, 0)))

    def draw_sample(self, rng: np.random.Generator) -> FloatArray:
        """Draw a function's values on the whole grid from the posterior, by Matheron's rule.

        That is a draw from the prior, plus the interpolated difference between the observations and a noisy
        observation of that draw. `axis_roots` are the square roots of one kernel term's covariance on each
        axis.
        """
        prior_sample = np.zeros(self._shape)
        for axis_roots in self._term_roots:
            ranks = [root.shape[1] for root in axis_roots]
            prior_sample += _apply_along_axes(axis_roots, rng.standard_normal(ranks))
        noise_sample = self._noise_root @ rng.standard_normal(len(self._centered_values))
        residuals = self._centered_values - prior_sample[tuple(self._observed_indices)] - noise_sample
        return self._prior_mean + prior_sample + self._interpolate_residuals(residuals)

    def _interpolate_residuals(self, residuals: FloatArray) -> FloatArray:
        """Return the posterior mean on the grid of a zero-mean process that is observed as `residuals`.

        `residuals` has a value per observation. Each kernel term's covariance is applied to the weights as R
        Rᵀ, where R is the Kronecker product of `axis_roots`.
        """
        grid_weights = np.zeros(self._shape)
        observation_weights = cho_solve((self._cholesky_factor, True), residuals)
        np.add.at(grid_weights, tuple(self._observed_indices), observation_weights)
        prediction = np.zeros(self._shape)
        for axis_roots in self._term_roots:
            projected_weights = _apply_along_axes([root.T for root in axis_roots], grid_weights)
            prediction += _apply_along_axes(axis_roots, projected_weights)
        return prediction

    @cached_property
    def _term_roots(self) -> list[list[FloatArray]]:
        """For each term and axis, a square root [value, rank] of the covariance matrix."""
        return [list(map(_compute_matrix_root, term)) for term in self._terms]

    @cached_property
    def _noise_root(self) -> FloatArray:
        """The Cholesky factor of the noise's covariance."""
        jitter = NOISE_JITTER * np.eye(len(self._noise_covariance))
        return np.asarray(np.linalg.cholesky(self._noise_covariance + jitter), float)

    def _build_fixed_terms(self) -> list[KernelTerm]:
        """Return the kernel terms that are not fitted: a constant, a slope per axis, and curvature in size.

        A term is a list with a covariance matrix for each grid axis, of which the first is the cohort size.
        """
        constant = [np.ones((length, length)) for length in self._shape]
        slope_terms = [
            [*constant[:axis_index], axis @ axis.T, *constant[axis_index + 1 :]]
            for axis_index, axis in enumerate(self._centered_axes)
        ]
        size_curvature = SIZE_CURVATURE_SD**2 * _evaluate_matern(self._distances[0] / SIZE_LENGTH_SCALE)
        return [constant, *slope_terms, [size_curvature, *constant[1:]]]

    def _build_fitted_terms(self, log_hyperparameters: FloatArray) -> list[KernelTerm]:
        """Return the four kernel terms whose variances are estimated.

        A term is a list with a covariance matrix for each grid axis: the cohort size, then the varied
        scenario keys. `log_hyperparameters` has the terms' log SDs, followed by each key's log length scale.
        The term that is independent across sizes serves exact tests, whose power is a sawtooth.
        """
        term_count = len(PRIOR_MEDIAN_SDS)
        variances = np.exp(2 * log_hyperparameters[:term_count])
        length_scales = [SIZE_LENGTH_SCALE, *np.exp(log_hyperparameters[term_count:])]
        constant = [np.ones((length, length)) for length in self._shape]
        independent = [np.eye(length) for length in self._shape]
        smooth = [
            _evaluate_matern(distances / length_scale)
            for distances, length_scale in zip(self._distances, length_scales, strict=True)
        ]
        return [
            [variances[0] * constant[0], *smooth[1:]],  # smooth in the keys
            [variances[1] * smooth[0], *smooth[1:]],  # smooth in the size and the keys
            [variances[2] * independent[0], *constant[1:]],  # independent across sizes
            [variances[3] * constant[0], *independent[1:]],  # independent across the keys' values
        ]

    def _factorize_covariance(self, fitted_terms: list[KernelTerm]) -> FloatArray:
        """Return the lower Cholesky factor of the observations' covariance."""
        fitted_covariance = _evaluate_kernel(fitted_terms, self._observed_indices, self._observed_indices)
        return np.asarray(np.linalg.cholesky(self._fixed_covariance + fitted_covariance), float)

    def _estimate_log_hyperparameters(self) -> FloatArray:
        """Return the most probable log hyperparameters of the kernel.

        They are the log SD of each fitted term, then the log length scale of each varied scenario key. The
        optimiser works on their z scores under the normal hyperprior.
        """
        key_count = len(self._shape) - 1  # every axis but the cohort size is a varied scenario key
        prior_means = np.log([*PRIOR_MEDIAN_SDS, *[PRIOR_MEDIAN_LENGTH_SCALE] * key_count])
        prior_sds = np.repeat(
            [PRIOR_SD_OF_LOG_SD, PRIOR_SD_OF_LOG_LENGTH_SCALE], [len(PRIOR_MEDIAN_SDS), key_count]
        )

        def compute_deviance(z_scores: FloatArray) -> float:
            """Return -2 times the log posterior, up to a constant, of the log hyperparameters.

            `z_scores` are their distances from `prior_means`, in units of `prior_sds`.
            """
            cholesky_factor = self._factorize_covariance(
                self._build_fitted_terms(prior_means + z_scores * prior_sds)
            )
            weights = cho_solve((cholesky_factor, True), self._centered_values, check_finite=False)
            log_determinant = 2 * np.log(cholesky_factor.diagonal()).sum()
            return float(self._centered_values @ weights + log_determinant + z_scores @ z_scores)

        optimal_z_scores = _minimize_by_coordinates(compute_deviance, len(prior_means))
        return np.asarray(prior_means + optimal_z_scores * prior_sds)


def _evaluate_matern(distances: FloatArray) -> FloatArray:
    """Return the Matérn 5/2 correlation at `distances`, which are in units of the length scale."""
    scaled_distances = 5**0.5 * distances
    return np.asarray((1 + scaled_distances + scaled_distances**2 / 3) * np.exp(-scaled_distances))


def _evaluate_kernel(terms: list[KernelTerm], row_indices: IntArray, column_indices: IntArray) -> FloatArray:
    """Return the covariance matrix between two sets of grid indices, each of which is [axis, point].

    It is the sum over `terms`, each of which is the product of one covariance matrix per grid axis.
    """
    covariance = np.zeros((row_indices.shape[1], column_indices.shape[1]))
    for term in terms:
        covariance += prod(
            axis_covariance[rows].take(columns, axis=1)
            for axis_covariance, rows, columns in zip(term, row_indices, column_indices, strict=True)
        )
    return covariance


def _compute_matrix_root(covariance: FloatArray) -> FloatArray:
    """Return a matrix [value, rank] whose product with its transpose is `covariance`."""
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    is_retained = eigenvalues >= MIN_EIGENVALUE_RATIO * eigenvalues[-1]
    return np.asarray(eigenvectors[:, is_retained] * np.sqrt(eigenvalues[is_retained]))


def _apply_along_axes(matrices: Sequence[FloatArray], tensor: FloatArray) -> FloatArray:
    """Multiply `tensor` along each of its axes by the corresponding one of `matrices`."""
    for matrix in matrices:
        tensor = np.tensordot(tensor, matrix, (0, 1))  # moves the first axis to the end
    return tensor


def _minimize_by_coordinates(objective: Callable[[FloatArray], float], dimension_count: int) -> FloatArray:
    """Descend from the origin along each coordinate in turn, in steps of 1 and then of 0.5.

    The hyperparameters are needed only to within a factor of two, and rounding errors do not move a point on
    this lattice. The finite differences of scipy's SLSQP amplify them: its optimum moved by up to 0.3 with
    the number of BLAS threads or the processor, so that one seed gave different tables.
    """
    best_point = np.zeros(dimension_count)
    best_value = objective(best_point)
    for step_length in (1.0, 0.5):
        for step in step_length * np.eye(dimension_count):
            for sign in (1, -1):
                initial_value = best_value
                while (value := objective(best_point + sign * step)) < best_value:
                    best_point = best_point + sign * step
                    best_value = value
                if best_value < initial_value:
                    break
    return best_point
