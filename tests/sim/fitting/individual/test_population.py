"""The sampler of an observer's population, and the likelihood approximation that it uses."""

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm
from scipy.stats import t as student_t

from sim.fitting.individual.population.approximation import (
    TRANSFORM_GRID,
    LikelihoodApproximation,
    approximate_likelihood,
)
from sim.fitting.individual.population.sampler import SD_PRIOR_DF, PopulationPrior, sample_population
from sim.fitting.individual.search.optimizer import LikelihoodObjective

QUANTILE_LEVELS = [0.025, 0.5, 0.975]


def compute_quantiles(values, log_weights):
    """Return the quantiles of a distribution on the grid `values`."""
    weights = np.exp(log_weights - log_weights.max())
    return np.interp(QUANTILE_LEVELS, (weights.cumsum() - weights / 2) / weights.sum(), values)


def test_sampler_matches_numerical_integration():
    """The parameters are independent: one is measured with error, and nothing measures the other."""
    estimates, error_sd = np.array([0.35, 0.42, 0.5, 0.38, 0.55, 0.44]), 0.04
    approximations = [
        LikelihoodApproximation.from_quadratic(
            np.array([estimate, 0.5]), np.zeros(2), np.diag([error_sd**-2, 0])
        )
        for estimate in estimates
    ]
    draws = sample_population(
        approximations, PopulationPrior(np.array([0.3, 0.5]), 100.0, np.full(2, 0.07)), 4000
    )

    means, sds = np.linspace(0, 1, 501), np.linspace(0.0005, 0.5, 500)
    log_posterior = norm.logpdf(estimates, means[:, None, None], np.hypot(sds, error_sd)[:, None]).sum(axis=2)
    log_posterior += norm.logpdf(means, 0.3, 0.1)[:, None] + student_t.logpdf(sds / 0.07, SD_PRIOR_DF)
    expected_means = compute_quantiles(means, logsumexp(log_posterior, axis=1))
    expected_sds = compute_quantiles(sds, logsumexp(log_posterior, axis=0))
    assert np.quantile(draws.means[:, 0], QUANTILE_LEVELS) == pytest.approx(expected_means, abs=0.008)
    assert np.quantile(draws.sds[:, 0], QUANTILE_LEVELS) == pytest.approx(expected_sds, abs=0.012)
    assert np.quantile(draws.means[:, 1], QUANTILE_LEVELS) == pytest.approx(
        norm.ppf(QUANTILE_LEVELS, 0.5, 0.1), abs=0.02
    )
    assert np.median(draws.sds[:, 1]) == pytest.approx(0.07 * student_t.ppf(0.75, SD_PRIOR_DF), rel=0.12)


def test_population_sd_and_correlation_exclude_measurement_error():
    rng = np.random.default_rng(0)
    true_values = rng.multivariate_normal([0.4, 0.6], 0.06**2 * np.array([[1, 0.8], [0.8, 1]]), 2000)
    approximations = [
        LikelihoodApproximation.from_quadratic(rng.normal(values, 0.08), np.zeros(2), np.eye(2) / 0.08**2)
        for values in true_values
    ]
    draws = sample_population(approximations, PopulationPrior(np.full(2, 0.2), 12.0, np.full(2, 0.07)), 200)
    assert np.median(draws.means, axis=0) == pytest.approx([0.4, 0.6], abs=0.015)
    assert np.median(draws.sds, axis=0) == pytest.approx([0.06, 0.06], rel=0.15)  # 0.1 with the error
    assert draws.correlation[0, 1] > 0.55  # 0.29 with the error


def test_approximation_is_flat_for_negligible_rate():
    def compute_log_likelihoods(point):
        return np.log1p(-(10 ** (4 * point - 5)))

    objective = LikelihoodObjective(compute_log_likelihoods, np.array([500.0]))
    expansion = objective.evaluate_point(np.array([0.5]))
    _, gradient, information, (transform,) = approximate_likelihood(objective, expansion, np.ones(1))
    actual = gradient[0] * transform - information[0, 0] * transform**2 / 2
    expected = 500 * compute_log_likelihoods(TRANSFORM_GRID) - expansion.value
    assert actual[TRANSFORM_GRID < 0.75] == pytest.approx(expected[TRANSFORM_GRID < 0.75], abs=0.2)
