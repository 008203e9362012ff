"""Posterior draws by sequential Monte Carlo with adaptive tempering."""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax
from scipy.stats import qmc

from sim.core.arrays import FloatArray

LOG2_PARTICLE_COUNT = 10
MIN_EFFECTIVE_FRACTION = 0.5  # of the particles, after each step of tempering
METROPOLIS_STEPS = 6  # after each step of tempering, and one more for each coordinate
TARGET_ACCEPTANCE = 0.3
MAX_TEMPERING_STEPS = 60


def sample_posterior(
    log_likelihood: Callable[[FloatArray], FloatArray], low: FloatArray, high: FloatArray
) -> FloatArray:
    """Return draws [draw, coordinate] under a uniform prior from `low` to `high`.

    `log_likelihood` takes points [point, coordinate]. Its exponent rises from 0 to 1, and each increase is
    followed by systematic resampling and Metropolis steps.
    """
    rng = np.random.default_rng(0)
    dimension = len(low)
    particles = low + qmc.Sobol(dimension, seed=0).random_base2(LOG2_PARTICLE_COUNT) * (high - low)
    particle_count = len(particles)
    log_likelihoods = log_likelihood(particles)
    resampling_quantiles = (np.arange(particle_count) + 0.5) / particle_count
    exponent = 0.0
    step_size = 2 / np.sqrt(dimension)  # initial, in SDs of the particles; adapted to TARGET_ACCEPTANCE
    for _ in range(MAX_TEMPERING_STEPS):
        increment, weights = _choose_increment(log_likelihoods, 1 - exponent)
        exponent += increment
        resampled_indices = rng.permutation(np.searchsorted(weights.cumsum(), resampling_quantiles))
        particles = particles[resampled_indices]
        log_likelihoods = log_likelihoods[resampled_indices]

        # The small diagonal term keeps the matrix positive definite if the particles coincide.
        covariance = np.atleast_2d(np.cov(particles.T)) + np.diag((1e-6 * (high - low)) ** 2)
        covariance_root = np.linalg.cholesky(covariance)
        for _ in range(METROPOLIS_STEPS + dimension):
            proposals = particles + step_size * rng.standard_normal(particles.shape) @ covariance_root.T
            proposal_log_likelihoods = log_likelihood(proposals)
            tempered_losses = exponent * (log_likelihoods - proposal_log_likelihoods)
            # The Metropolis rule: minus the logarithm of a uniform sample is exponential.
            is_accepted = tempered_losses < rng.exponential(size=particle_count)
            is_accepted &= ((low <= proposals) & (proposals <= high)).all(axis=1)
            particles[is_accepted] = proposals[is_accepted]
            log_likelihoods[is_accepted] = proposal_log_likelihoods[is_accepted]
            step_size *= np.exp(is_accepted.mean() - TARGET_ACCEPTANCE)
        if exponent > 1 - 1e-9:  # 1, but for rounding error
            break
    return np.asarray(particles)


def _choose_increment(log_likelihoods: FloatArray, max_increment: float) -> tuple[float, FloatArray]:
    """Return the next increase of the likelihood's exponent, and the particles' resulting weights.

    Starting at `max_increment`, it is divided by 1.5 until the effective sample size, 1 / sum(weights²), is
    at least `MIN_EFFECTIVE_FRACTION` of the particles. `log_likelihoods` has one value for each particle.
    """
    increment = max_increment
    weights = softmax(increment * log_likelihoods)
    while 1 / (weights @ weights) < MIN_EFFECTIVE_FRACTION * len(weights):
        increment /= 1.5
        weights = softmax(increment * log_likelihoods)
    return increment, weights
