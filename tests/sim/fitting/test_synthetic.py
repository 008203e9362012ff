"""The synthetic likelihood, and the fit to trials by simulation."""

import numpy as np
import pytest
from scipy.stats import truncnorm

import sim
from sim.fitting.synthetic.sequential_monte_carlo import sample_posterior
from sim.fitting.synthetic.surrogate import QuadraticSurrogate, generate_antithetic_points

RATE_KEY = "participant.coupling.learning_rate.median"
LACK_OF_FIT_WARNING = "No values of these keys"


def test_ernst_fit_recovers_learning_rate_and_warns_of_lack_of_fit(caplog):
    trials = sim.run("ernst_2007", seed=1, set={RATE_KEY: 0.005}).trials
    result = sim.fit(trials, scenario="ernst_2007", reps=100, workers=1)
    rate_row = result.parameters.iloc[0]
    assert 0.002 < rate_row["low"] < 0.005 < rate_row["high"] < 4 * rate_row["low"]
    assert len(result.participants) == 12
    assert RATE_KEY not in result.scenario.calibrate
    assert LACK_OF_FIT_WARNING not in caplog.text
    wrong_noise = {"participant.cues.stiffness.noise": 0.05}
    misspecified_result = sim.fit(
        trials, scenario="ernst_2007", free=RATE_KEY, reps=60, workers=1, set=wrong_noise
    )
    assert LACK_OF_FIT_WARNING in misspecified_result._repr_html_()


def test_surrogate_matches_linear_model_interval_and_ignores_undefined_summaries():
    centre = half_widths = np.full(2, 0.5)
    points = np.concatenate(generate_antithetic_points(1000, centre, half_widths, 0))
    linear_summaries = points @ [[10, 10], [0, 20]] + np.random.default_rng(0).standard_normal((2000, 2))
    summaries = np.column_stack([linear_summaries, np.full(2000, np.nan), np.zeros(2000)])
    surrogate = QuadraticSurrogate.from_simulations(points, summaries, np.arange(2000), centre, half_widths)
    estimate = surrogate.build_likelihood(np.array([4, 16, 1, 1.0])).estimate_keys(centre)
    assert estimate.point == pytest.approx([0.4, 0.6], abs=0.015)
    assert estimate.high - estimate.low == pytest.approx(3.92 * np.array([0.1, 0.005**0.5]), rel=0.1)


def test_posterior_sampler_matches_a_truncated_normal_in_eight_dimensions():
    draws = sample_posterior(
        lambda points: -0.5 * ((points / 0.05) ** 2).sum(axis=1), np.zeros(8), np.ones(8)
    )
    expected = truncnorm(0, 20, scale=0.05).ppf([0.5, 0.975])
    assert np.quantile(draws, [0.5, 0.975]) == pytest.approx(expected, rel=0.1)
