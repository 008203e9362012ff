"""A fit corrects its population where the pilot's means come from another model, and only there."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import sim
from sim.fitting.discrepancy.gaussian_process import RELATIVE_SDS, NormalObservations, fit_process

LEVELS = np.array([-8, -6, -4, -2, -1, 1, 2, 4, 6, 8.0])
THRESHOLD_LOG_SD = 0.15
TABLE_OPTIONS = {"task": "2ifc", "level": "level", "response": "hits", "total": "total", "subject": "id"}


def compute_rates(levels, thresholds, exponent):
    """Return the rates [participant, level] of observers whose sensitivity is a power of the level."""
    return ndtr(np.sign(levels) * (abs(levels) / thresholds[:, None]) ** exponent)


def fit_counts(exponent, levels=LEVELS, seed=0, **options):
    rng = np.random.default_rng(seed)
    thresholds = 4 * np.exp(THRESHOLD_LOG_SD * rng.standard_normal(10))
    hits = rng.binomial(100, compute_rates(levels, thresholds, exponent))
    table = pd.DataFrame({"id": np.arange(10).repeat(len(levels)), "level": np.tile(levels, 10)})
    result = sim.fit(table.assign(hits=hits.ravel(), total=100), standard=0, **TABLE_OPTIONS, **options)
    return result, compute_rates(LEVELS, thresholds, exponent).mean(axis=0)


def simulate_rates(scenario, **overrides):
    overrides |= {"cohort.n": 300, "protocol.levels": LEVELS.tolist(), "protocol.repetitions": 30}
    trials = sim.run(sim.load(scenario, set=overrides), workers=1).trials
    return (trials["response"] == 2).groupby(trials["level"]).mean().to_numpy()


def test_normal_process_equals_the_closed_form():
    rng = np.random.default_rng(0)
    coordinates = np.linspace(0, 1, 9)
    kernel = np.exp(-abs(coordinates[:, None] - coordinates) / 0.3)
    residuals, trial_counts = np.sin(5 * coordinates) + rng.normal(0, 0.3, 9), rng.integers(20, 60, 9)
    process = fit_process(kernel, NormalObservations(residuals, trial_counts, np.full(9, 4.0)))

    def compute_log_density(covariance):
        return -(residuals @ np.linalg.solve(covariance, residuals) + np.linalg.slogdet(covariance)[1]) / 2

    noise = np.diag(4 / trial_counts)
    prior = max(
        (kernel * (2 * sd) ** 2 for sd in RELATIVE_SDS), key=lambda prior: compute_log_density(prior + noise)
    )
    np.testing.assert_allclose(kernel @ process.weights, prior @ np.linalg.solve(prior + noise, residuals))
    assert process.log_bayes_factor == pytest.approx(
        compute_log_density(prior + noise) - compute_log_density(noise)
    )


@pytest.mark.slow
def test_corrected_table_fit_has_the_true_rates_and_reopens(tmp_path):
    result, true_rates = fit_counts(exponent=2.5, out=tmp_path / "fit")
    scenario = sim.load(tmp_path / "fit/scenario.yaml")
    assert scenario.discrepancy == result.scenario.discrepancy
    assert scenario.checks.mean_squared_z > 5
    assert scenario.pilot_checks.mean_squared_z < 1
    assert abs(simulate_rates(scenario, discrepancy=None) - true_rates).max() > 0.08
    np.testing.assert_allclose(simulate_rates(scenario), true_rates, atol=0.04)
    cells = pd.read_csv(tmp_path / "fit/discrepancy.csv")
    np.testing.assert_allclose(
        cells["observed"], result.fitted.groupby("level")["observed"].mean(), atol=1e-5
    )


@pytest.mark.slow
def test_level_that_the_pilot_lacked_is_predicted_better():
    is_omitted = abs(LEVELS) == 2
    result, true_rates = fit_counts(exponent=2.5, levels=LEVELS[~is_omitted])
    model_errors = abs(simulate_rates(result.scenario, discrepancy=None) - true_rates)[is_omitted]
    assert (abs(simulate_rates(result.scenario) - true_rates)[is_omitted] < model_errors).all()


@pytest.mark.slow
def test_true_model_is_not_corrected():
    results = [fit_counts(exponent=1, seed=seed)[0] for seed in range(4)]
    assert [result.scenario.discrepancy for result in results] == [None] * 4
    assert 0.4 < np.mean([result.scenario.checks.mean_squared_z for result in results]) < 1.5


@pytest.mark.slow
def test_recovery_ignores_the_correction():
    scenario = fit_counts(exponent=2.5)[0].scenario
    estimates = [
        sim.recover(scenario, reps=2, set={"cohort.n": 3} | overrides, workers=1).estimates
        for overrides in ({}, {"discrepancy": None})
    ]
    pd.testing.assert_frame_equal(*estimates)


@pytest.mark.slow
def test_observer_fit_corrects_a_local_error_of_localisation():
    rng = np.random.default_rng(1)
    positions = [-15, -10, -5, 0, 5, 10, 15]
    true_errors = np.array([0, 0, -2, 0, 2, 0, 0])
    scenario = {
        "participant": {"observer": "independent", "cues": {"sound": {"noise": 2}}},
        "protocol": {
            "kind": "questions",
            "cues": {"sound": {"unit": "deg", "values": positions}},
            "scale": {"low": -40, "high": 40},
            "trial_types": {"alone": {"ask": "localise"}},
        },
    }
    index = pd.MultiIndex.from_product(
        [range(6), range(40), positions], names=["participant", "block", "sound"]
    )
    trials = index.to_frame(index=False).drop(columns="block").assign(question="localise", cue="sound")
    trials["response"] = trials["sound"] + np.tile(true_errors, 240) + rng.normal(0, 2, len(trials))
    fitted_scenario = sim.fit(trials, scenario=scenario, workers=1).scenario
    simulated = sim.run(fitted_scenario, set={"cohort.n": 300}, workers=1).trials
    errors = (simulated["response"] - simulated["sound"]).groupby(simulated["sound"]).mean()
    np.testing.assert_allclose(errors, true_errors, atol=0.4)
