"""The posterior of a multivariate normal population, given a pilot sample with known measurement error."""

import math

import numpy as np

from sim.core.arrays import FloatArray

MIN_EIGENVALUE_RATIO = 1e-4  # of a covariance matrix's smallest eigenvalue to its largest


def draw_posterior_moments(
    covariance: FloatArray, standard_errors: FloatArray, participant_count: int, rng: np.random.Generator
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Draw the shifts of the means [parameter], the SDs and the correlation matrix of the population.

    This is one posterior draw, given a pilot study of `participant_count` participants. `covariance`
    [parameter, parameter] is its estimate of the population's, and `standard_errors` [parameter] are the
    measurement errors of one participant's values. A shift is relative to the pilot's mean; that of every
    linear combination has a t distribution with `participant_count` - 1 degrees of freedom.
    """
    parameter_count = len(standard_errors)
    error_covariance = np.diag(standard_errors**2)
    observed_sds, observed_correlations = find_nearest_covariance(covariance + error_covariance)
    # A root is a matrix R for which R @ R.T is the covariance.
    observed_root = observed_sds[:, None] * np.linalg.cholesky(observed_correlations)
    # Bartlett's factor of a Wishart matrix, whose inverse is the covariance of what the pilot observed.
    bartlett_factor = np.tril(rng.standard_normal((parameter_count, parameter_count)), -1)
    # The Wishart matrix has participant_count + parameter_count - 2 degrees of freedom; each later diagonal
    # entry of its factor has one fewer.
    degrees_of_freedom = participant_count + parameter_count - 2 - np.arange(parameter_count)
    np.fill_diagonal(bartlett_factor, np.sqrt(rng.chisquare(degrees_of_freedom)))
    drawn_root = observed_root @ np.linalg.inv(bartlett_factor).T * math.sqrt(participant_count - 1)
    mean_shifts = drawn_root @ rng.standard_normal(parameter_count) / math.sqrt(participant_count)
    sds, correlations = find_nearest_covariance(drawn_root @ drawn_root.T - error_covariance)
    return mean_shifts, sds, correlations


def find_nearest_covariance(matrix: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the SDs and the correlation matrix of the positive definite matrix nearest to `matrix`.

    Eigenvalues are raised to `MIN_EIGENVALUE_RATIO` times the largest, so that no correlation is 1.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    # The last eigenvalue is the largest. 1e-200 keeps the minimum positive if none is above 0.
    min_eigenvalue = max(eigenvalues[-1], 1e-200) * MIN_EIGENVALUE_RATIO
    covariance = (eigenvectors * np.maximum(eigenvalues, min_eigenvalue)) @ eigenvectors.T
    sds = np.sqrt(np.diag(covariance))
    return sds, covariance / np.outer(sds, sds)
