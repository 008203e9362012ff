import numpy as np
import pytest
from scipy import stats

from sim.stats.psychometric.hierarchical import compute_r_hat, sample_hierarchical_posterior
from sim.stats.psychometric.hierarchical_sampler import HALF_T_DF, HYPERPRIORS

LEVELS = np.linspace(-0.5, 0.5, 5)  # a span of 1 about 0, so that the priors apply without rescaling


def evaluate_probit(distance, lapse):
    return lapse / 2 + (1 - lapse) * stats.norm._cdf(distance)


def test_posterior_without_data_equals_prior():
    totals = np.full((1, 3, 2, 5), 1e-9)
    posterior = sample_hierarchical_posterior(
        "2ifc", evaluate_probit, totals * 0 + LEVELS, totals / 2, totals, chain_count=64, draw_count=400
    )
    for name, draws in posterior.items():
        prior = HYPERPRIORS[name]
        condition_count = draws.mean.shape[-1]
        assert draws.mean.mean() == pytest.approx(prior.mean, abs=0.1 * prior.sd)
        assert draws.mean.std() == pytest.approx(prior.sd, rel=0.08)
        quartiles = stats.t.ppf([0.625, 0.75, 0.875], HALF_T_DF)
        participant_sds = np.sqrt(draws.covariance.sum(axis=(-1, -2))) / condition_count
        assert np.quantile(participant_sds, [0.25, 0.5, 0.75]) == pytest.approx(
            prior.participant_scale * quartiles, rel=0.1
        )
        if condition_count == 2:
            deviation_sds = np.sqrt(draws.covariance @ [1, -1] @ [1, -1] / 2)
            assert np.median(deviation_sds) == pytest.approx(prior.deviation_scale * quartiles[1], rel=0.1)


def test_posterior_equals_grid_integral():
    def evaluate_oddity_curve(distance, lapse):
        return 1 - 2 / 3 * np.exp(-(distance**2) / 2)

    levels = np.array([0.25, 0.5, 1])
    hits = np.array([[9, 15, 20], [7, 11, 17], [13, 19, 20], [6, 9, 15.0]])
    log_thresholds = np.linspace(-4, 2, 601)
    means = np.linspace(-3, 1, 161)
    sds = np.linspace(0.02, 3, 150)
    participant_likelihoods = stats.binom.pmf(
        hits[:, None], 20, evaluate_oddity_curve(levels / np.exp(log_thresholds)[:, None], 0)
    ).prod(axis=2)
    prior = HYPERPRIORS["threshold"]
    density = (
        stats.norm.pdf(log_thresholds, means[:, None, None], sds[:, None]) @ participant_likelihoods.T
    ).prod(axis=2)
    density *= np.outer(
        stats.norm.pdf(means, prior.mean, prior.sd), stats.t.pdf(sds / prior.participant_scale, HALF_T_DF)
    )
    density /= density.sum()

    counts = hits[None, :, None]
    posterior = sample_hierarchical_posterior(
        "oddity", evaluate_oddity_curve, counts * 0 + levels, counts, counts * 0 + 20, 0, chain_count=32
    )
    draws = posterior["threshold"]
    mean = density.sum(axis=1) @ means
    assert list(posterior) == ["threshold"]
    assert draws.mean.mean() == pytest.approx(mean, abs=0.015)
    assert draws.mean.std() == pytest.approx(np.sqrt(density.sum(axis=1) @ (means - mean) ** 2), rel=0.06)
    assert np.sqrt(draws.covariance).mean() == pytest.approx(density.sum(axis=0) @ sds, rel=0.05)


def test_r_hat_detects_unmixed_chains():
    draws = np.random.default_rng(0).standard_normal((500, 4))
    assert compute_r_hat(draws) < 1.01 < 1.2 < compute_r_hat(draws + np.arange(4))
