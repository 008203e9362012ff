"""The predictive check of a fit: the pilot's own effects, in studies of the pilot's size."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import sim
from sim.commands.fit import _load_initial_scenario
from sim.fitting.predictive.check import compare_effects
from sim.fitting.predictive.comparison import compute_eta_squared_interval, compute_prediction_interval
from sim.fitting.predictive.studies import PredictiveStudies
from sim.fitting.study_data import simulate_study_logs
from sim.simulation.batch import simulate_batch
from sim.tables.adapters.trial_logs import read_trial_logs

LEVELS = [-6, -3, -1, 1, 3, 6]
PSE_TEST = {"name": "pse", "test": "anova", "measure": "pse", "within": "condition"}
ACCURACY_TEST = {"name": "a", "test": "anova", "measure": "accuracy", "within": "condition"}
TABLE_COLUMNS = {"task": "2ifc", "level": "level", "response": "hit", "subject": "participant"}


def build_scenario(overrides=None, noise_sds=(0, 3)):
    """Return a 2IFC scenario with a condition for each of the display `noise_sds`."""
    data = {
        "cohort": {"n": 5},
        "participant": {"lapse": 0, "vision": {"acuity": 1}, "cues": {"x": {"noise": 2}}},
        "protocol": {
            "kind": "discrimination",
            "task": "2ifc",
            "cues": {"x": {}},
            "levels": LEVELS,
            "repetitions": 20,
            "conditions": {f"c{index}": {"noise": {"x": sd}} for index, sd in enumerate(noise_sds)},
        },
        "analysis": [ACCURACY_TEST],
    }
    return sim.load(data, set=overrides)


def build_studies(scenario, true_scenario=None):
    """Return the predictive studies of `scenario`, for a pilot of `true_scenario` (by default the same)."""
    return PredictiveStudies(scenario, simulate_study_logs(true_scenario or scenario, 0))


def predict_effects(studies):
    """Return the prediction of each test, by name."""
    return compare_effects(studies, z_scores=np.empty(0)).tests


def simulate_trials(pse_by_condition):
    """Return the 2IFC trials of five participants with a threshold of 3, without using the package."""
    rng = np.random.default_rng(1)
    index = pd.MultiIndex.from_product(
        [range(5), pse_by_condition, np.repeat(LEVELS, 15)], names=["participant", "condition", "level"]
    )
    trials = index.to_frame(index=False)
    hit_rates = ndtr((trials["level"] - trials["condition"].map(pse_by_condition)) / 3)
    hits = (rng.random(len(trials)) < hit_rates).astype(int)
    return trials.assign(hit=hits, response=1 + hits, comparison_interval=2)


@pytest.fixture(scope="module")
def table_fit():
    """A table's fit with the user's own analysis, and a population that the user changes afterwards."""
    undefined_test = {"name": "absent", "test": "t", "measure": "pse", "where": {"phase": "later"}}
    overrides = {
        "analysis": [PSE_TEST, ACCURACY_TEST, undefined_test],
        "participant.cues.c1.bias.mean": -5,
        "protocol.repetitions": 500,
    }
    trials = simulate_trials({"c0": 0, "c1": 2})
    return trials, sim.fit(trials, condition="condition", lapse=0, set=overrides, **TABLE_COLUMNS)


def test_observed_effects_of_a_table_are_those_of_analyze(table_fit):
    trials, fit = table_fit
    assert list(fit.checks) == ["test", "observed", "predicted", "low", "high", "consistent"]
    tests = sim.analyze(fit.scenario, trials, reps=0, set={"analysis": [PSE_TEST, ACCURACY_TEST]}).tests
    assert fit.checks["test"].tolist() == tests["test"].tolist()
    assert fit.checks["observed"].to_numpy() == pytest.approx(tests["effect"].to_numpy())


def test_changes_after_a_table_fit_are_not_checked(table_fit):
    _trials, fit = table_fit
    prediction = fit.scenario.get_effect_prediction("pse:condition")
    assert prediction.is_consistent
    assert prediction.predicted == pytest.approx(-2, abs=0.7)
    assert prediction.high - prediction.low > 0.8


def test_unchecked_test_is_named(table_fit):
    _trials, fit = table_fit
    assert any("Not checked" in warning and "'absent'" in warning for warning in fit.warnings)


def test_refit_starts_without_checks(table_fit):
    _trials, fit = table_fit
    overrides = {"null_hypothesis": {"participant.lapse": 1, "discrepancy": None}}
    scenario = _load_initial_scenario(sim.load(fit.scenario, set=overrides), None, None, None)
    assert scenario.checks is None
    assert scenario.null_hypothesis == {"participant.lapse": 1}


def test_unmodelled_pse_shift_is_inconsistent():
    scenario = build_scenario({"analysis": [PSE_TEST], "protocol.order": "standard_first"}, noise_sds=(0, 0))
    logs = read_trial_logs(scenario, simulate_trials({"c0": 0, "c1": 2})).groups
    assert not predict_effects(PredictiveStudies(scenario, logs))["pse:condition"].is_consistent


def test_reversed_unsigned_effect_is_inconsistent():
    studies = build_studies(build_scenario(noise_sds=(0, 3, 6)), build_scenario(noise_sds=(6, 3, 0)))
    prediction = predict_effects(studies)["a:condition"]
    assert prediction.low < prediction.observed < prediction.high
    assert (prediction.mismatch, prediction.is_consistent) == ("direction", False)


def test_assured_effect_that_varies_far_more_in_the_pilot_is_inconsistent():
    studies = build_studies(build_scenario({"protocol.repetitions": 200}))
    pilot = studies.pilot.tests["a:condition"]
    studies.pilot.tests.computed_results["a:condition"] = pilot._replace(p=np.array([0.6]))
    assert predict_effects(studies)["a:condition"].mismatch == "spread"


def test_equivalence_test_has_a_signed_interval():
    test = {"name": "same", "test": "equivalence", "measure": "pse", "bound": 1}
    prediction = predict_effects(build_studies(build_scenario({"analysis": [test]})))["same"]
    assert prediction.low < 0 < prediction.high


@pytest.mark.parametrize(
    ("name", "pilot_overrides", "test_name"),
    [
        ("metamers", {"protocol.repetitions": 4, "protocol.spread": 2}, "accuracy:condition"),
        ("detection", {"protocol.repetitions": 15}, "d_prime:condition"),
        ("recalibration", {"protocol.repetitions": 2}, "aftereffect"),
    ],
)
def test_studies_have_the_trials_of_the_pilot(name, pilot_overrides, test_name):
    """The reference is the pilot's own design, simulated as `power` does."""
    pilot_scenario = sim.load(name, set=pilot_overrides | {"cohort.n": 4})
    effects = build_studies(sim.load(name), pilot_scenario).results[test_name].predicted.effect
    expected = simulate_batch(pilot_scenario, range(60)).analyze_studies().tests[test_name].effect
    assert np.nanmean(effects) == pytest.approx(np.nanmean(expected), abs=0.6 * np.nanstd(expected))
    assert np.nanstd(effects) == pytest.approx(np.nanstd(expected), rel=0.35)


def test_replayed_questions_of_one_trial_have_common_noise():
    """Under full fusion and without motor noise, both cues of a trial are reported at one position."""
    test = {"name": "m", "test": "glmm", "formula": "response ~ sound + (1 | participant)"}
    protocol = {
        "kind": "questions",
        "cues": {name: {"unit": "deg", "values": [-5, 5]} for name in ("sound", "light")},
        "trial_types": {"both": {"ask": "localise"}},
        "scale": {"low": -90, "high": 90},
        "repetitions": 3,
    }
    participant = {"observer": "full_fusion", "lapse": 0, "answering": {"motor_noise": 0}}
    participant["cues"] = {"sound": {"noise": 4}, "light": {"noise": 2}}
    scenario = sim.load(
        {"cohort": {"n": 2}, "participant": participant, "protocol": protocol, "analysis": [test]}
    )
    responses = build_studies(scenario).simulated.cohort.participants[0][0][0].log["response"].reshape(-1, 2)
    assert responses[:, 0] == pytest.approx(responses[:, 1])
    assert len(np.unique(responses[:, 0])) == 12


@pytest.mark.parametrize(("df1", "noncentrality"), [(2, 0), (2, 20), (6, 5), (3, 300)])
def test_eta_squared_interval_has_its_coverage(df1, noncentrality):
    df2 = 4 * df1  # five participants
    f_values = np.random.default_rng(0).noncentral_f(df1, df2, noncentrality, (1500, 21))
    is_outside = []
    for observed, *simulated in f_values * df1 / (f_values * df1 + df2):
        low, high = compute_eta_squared_interval(np.array(simulated))
        assert 0 <= low < high <= 1
        is_outside.append(not low <= observed <= high)
    assert 0.025 < np.mean(is_outside) < 0.065


def test_prediction_interval_allows_for_few_studies():
    values = np.random.default_rng(0).normal(size=(2000, 6))
    intervals = np.array([compute_prediction_interval(row[1:]) for row in values])
    assert np.mean((values[:, 0] < intervals[:, 0]) | (values[:, 0] > intervals[:, 1])) == pytest.approx(
        0.05, abs=0.015
    )


def test_mixed_model_is_checked():
    test = {"name": "model", "test": "glmm", "formula": "correct ~ condition + (1 | participant)"}
    scenario = build_scenario({"analysis": [test]})
    assert predict_effects(build_studies(scenario))["model:condition"].is_consistent
    reversed_pilot = build_scenario(noise_sds=(3, 0))
    assert not predict_effects(build_studies(scenario, reversed_pilot))["model:condition"].is_consistent


@pytest.mark.slow
@pytest.mark.parametrize("name", ["detection", "metamers", "recalibration"])
def test_true_scenario_is_rarely_inconsistent(name):
    is_consistent = []
    for seed in range(100):
        predictions = predict_effects(build_studies(sim.load(name, seed=seed, set={"cohort.n": 4})))
        is_consistent += [prediction.is_consistent for prediction in predictions.values()]
    assert np.mean(is_consistent) > 0.91


@pytest.mark.slow
def test_criterion_shift_that_no_key_expresses_is_inconsistent():
    overrides = {"cohort.n": 8, "protocol.factors.condition.alone.noise.present": 0}
    parts = []
    for condition, criterion in (("alone", 1.3), ("with_sound", 0.5)):
        shift = {"participant.answering.detection_criterion.mean": criterion}
        trials = sim.run("detection", set=overrides | shift, workers=1).trials
        parts.append(trials[trials["condition"] == condition])
    fit = sim.fit(pd.concat(parts), scenario="detection", workers=1)
    assert not fit.scenario.checks.tests["criterion:condition"].is_consistent


@pytest.mark.slow
def test_practice_in_a_scenario_without_learning_is_inconsistent():
    test = {"name": "practice", "test": "anova", "measure": "threshold", "log": True, "within": "phase"}
    overrides = {"analysis": [test], "protocol.phases": [{"name": "early"}, {"name": "late"}]}
    overrides["protocol.lapse"] = 0  # these levels cannot tell a high threshold from lapses
    parts = []
    for phase, noise in (("early", 3.5), ("late", 2)):
        true_scenario = build_scenario(overrides | {"participant.cues.x.noise": noise}, noise_sds=[0])
        trials = sim.run(true_scenario, workers=1).trials
        parts.append(trials[trials["phase"] == phase])
    fit = sim.fit(pd.concat(parts), scenario=build_scenario(overrides, noise_sds=[0]), workers=1)
    assert fit.checks["consistent"].tolist() == [0]
    assert any("'practice:phase'" in warning for warning in fit.warnings)
