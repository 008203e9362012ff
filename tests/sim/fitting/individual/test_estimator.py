"""`fit` with named observers, and `recover` of the scenario that it writes."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import sim
from sim.core.errors import InputError
from sim.report.registry import build_page
from tests.sim.fitting.reference_observer import (
    PUBLISHED_UNITY_OPTIONS,
    ReferenceObserver,
    build_trial_design,
    simulate_trial_table,
)

BASIC_KEYS = [f"participant.{key}" for key in ("cues.auditory.noise", "cues.visual.noise", "position.sd")]
HIGH_RELIABILITY_DESIGN = build_trial_design(4, reliabilities=["high"])
BASE_OBSERVER = ReferenceObserver(visual_sds=(2.5, 3, 6))
PLUGIN_SOURCE = """
from sim.participants import Observer, Percept


class Shrinker(Observer):
    free = {"parameters.shrinkage": (0.05, 0.95)}

    def perceive(self, sensed, traits):
        mean = sensed.measurements.mean(axis=0)
        return Percept(sensed.measurements + traits["parameters.shrinkage"] * (mean - sensed.measurements))
"""


def fit_observer(trials, observer="causal_inference", scenario="ventriloquism", **options):
    """Fit `observer` in this process."""
    return sim.fit(trials, scenario=scenario, observer=observer, workers=1, **options)


@pytest.mark.slow
def test_default_parameters_recover_atypical_participant():
    true_observer = ReferenceObserver(
        auditory_sd=3,
        visual_sds=(1.5, 3, 7),
        prior_sd=20,
        common_cause_prior=0.7,
        lapse=0.03,
        gain=1.3,
        motor_sd=1,
    )
    fit = fit_observer(simulate_trial_table([true_observer], build_trial_design(10)))
    estimates = fit.individuals.iloc[0]
    keys = ["cues.auditory.noise", "cues.auditory.gain", "causal.common", "lapse"]
    assert estimates[keys].tolist() == pytest.approx([3, 1.3, 0.7, 0.03], rel=0.25)
    assert estimates["cues.visual.noise"] * estimates["cues.visual.noise_at.low"] == pytest.approx(
        7, rel=0.25
    )
    gain_row = fit.parameters.set_index("parameter").loc["participant.cues.auditory.gain"]
    assert fit.scenario.participant.cues["auditory"].gain == gain_row["estimate"]
    assert gain_row["low"] < estimates["cues.auditory.gain"] < gain_row["high"]
    assert fit.models["explained"][0] > 0.95
    assert any("Only one participant was fitted" in warning for warning in fit.warnings)


def test_fit_selects_true_observer_and_estimates_population(cli, tmp_path):
    auditory_sds = (2.5, 3.5, 5, 7)
    observers = [replace(BASE_OBSERVER, auditory_sd=sd) for sd in auditory_sds]
    observers += [BASE_OBSERVER, replace(BASE_OBSERVER, lapse=1)]
    trials = simulate_trial_table(observers, HIGH_RELIABILITY_DESIGN)
    trials = trials.query("participant != 'p5' or index % 30 == 0")
    trials.to_csv(tmp_path / "trials.csv", index=False)
    arguments = ["--scenario", "ventriloquism", "--observer", "independent,causal_inference", "--workers", 1]
    for key in (*BASIC_KEYS, "participant.lapse"):
        arguments += ["--free", key]
    cli_result = cli("fit", "trials.csv", *arguments, "--out", "out", "--json")

    models = pd.DataFrame(json.loads(cli_result.stdout)).set_index("observer")
    assert models[["parameters", "best", "tied"]].to_numpy().tolist() == [[4, 0, 0], [4, 1, 1]]
    individuals = pd.read_csv(tmp_path / "out/individuals.csv")
    assert individuals.groupby("observer")["log_likelihood"].sum().to_dict() == pytest.approx(
        models["log_likelihood"].to_dict()
    )
    flags = pd.read_csv(tmp_path / "out/participants.csv", index_col="participant")["flag"]
    assert flags["p5"] == "left out: too few trials"
    assert "left out of the population: guesses" in flags["p6"]
    assert "too few trials" in (tmp_path / "out/report.html").read_text("utf-8")

    scenario = sim.load(tmp_path / "out/scenario.yaml")
    noise = scenario.participant.cues["auditory"].noise
    log_sds = np.log(auditory_sds)
    assert (np.log(noise.median), noise.log_sd) == pytest.approx(
        (log_sds.mean(), log_sds.std(ddof=1)), abs=0.1
    )
    assert scenario.participant.cues["visual"].noise.log_sd < 0.15  # it is equal in all participants
    assert sim.power(scenario, 4, test="ventriloquism", reps=5, workers=1).table["assurance"].notna().all()


def test_equivalent_observers_are_tied_and_unused_keys_stay_fixed():
    design = build_trial_design(8, ["unity"], ["high"], (-10, 0, 10))
    trials = simulate_trial_table([replace(BASE_OBSERVER, rule="criterion")] * 2, design)
    fixed_parameters = {f"participant.cues.{cue}.noise_growth": 0 for cue in ("auditory", "visual")}
    fit = fit_observer(trials, ["fixed_criterion", "full_fusion"], set=fixed_parameters)
    assert fit.models[["best", "tied", "best_for"]].to_numpy().tolist() == [[1, 1, 2], [0, 1, 0]]
    expected_keys = ["cues.auditory.noise", "lapse", "causal.criterion", "cues.auditory.offset"]
    assert fit.individuals.columns[4:-1].tolist() == expected_keys


def test_poor_fit_of_best_observer_is_flagged():
    trials = simulate_trial_table([BASE_OBSERVER], HIGH_RELIABILITY_DESIGN)
    fit = fit_observer(trials, "full_fusion", free=BASIC_KEYS)
    assert fit.models["flag"][0] == "fits poorly"
    assert "fitted poorly" in fit.participants["flag"][0]
    assert any("fits poorly" in warning for warning in fit.warnings)


def test_plugin_observer_is_fitted_with_declared_parameter(tmp_path):
    (tmp_path / "plugin.py").write_text(PLUGIN_SOURCE)
    plugin_name = f"{tmp_path / 'plugin.py'}:Shrinker"
    scenario = sim.load("ventriloquism", set={"protocol.trial_types.both.ask": "localise", "analysis": []})
    overrides = {
        "participant.observer": plugin_name,
        "participant.parameters": {"shrinkage": 0.3},
        "cohort.n": 1,
    }
    trials = sim.run(sim.load(scenario, set=overrides), workers=1).trials
    free_keys = [*BASIC_KEYS, "participant.parameters.shrinkage"]
    fit = fit_observer(trials, [plugin_name, "independent"], scenario, free=free_keys)
    assert fit.models["best"].tolist() == [1, 0]
    assert build_page(fit).answer[0].startswith("The custom model Shrinker fits best")
    assert fit.scenario.participant.parameters["shrinkage"] == pytest.approx(0.3, abs=0.04)


@pytest.mark.slow
def test_groups_get_separate_populations_that_are_recovered():
    free_keys = [
        "participant.causal.criterion",
        "participant.cues.soa_ms.noise",
        "participant.cues.soa_ms.offset",
    ]
    study = sim.run("binding_window", set={"cohort.n": 4}, workers=1)
    fit = fit_observer(study.trials, "fixed_criterion", "binding_window", free=free_keys)
    log_criteria = np.log(study.participants["causal.criterion"])
    true_medians = np.exp(log_criteria.groupby(study.participants["group"]).mean())
    fitted_medians = [population.causal.criterion.median for population in fit.scenario.populations]
    assert fitted_medians == pytest.approx(true_medians[fit.scenario.groups].tolist(), rel=0.06)
    recovery = sim.recover(
        fit.scenario, observer="independent", free=free_keys, reps=10, set={"cohort.n": 4}, workers=1
    )
    assert recovery.table["coverage"].mean() > 0.85
    assert recovery.confusion["share"].tolist() == [0.5] * 4  # both judge a lag by the criterion


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"observer": "causal"}, "did you mean|choose from"),
        ({"observer": "independent,independent"}, "each named once"),
        ({"observer": "causal_inference:guessing"}, "averaging"),
        ({"scenario": "cue_conflict"}, "not 2ifc trials"),
        ({"scenario": "recalibration"}, "recalibration.rate makes each trial depend"),
        ({"free": "participant.causal.criterion"}, "no effect on these trials under causal_inference"),
        (
            {"free": "participant.cues.auditory.noise.log_sd"},
            "estimates their variation between participants",
        ),
        ({"free": {"participant.lapse": (0, 2)}}, "outside"),
        ({"reps": 100}, "`reps` is for fits by simulation"),
        ({}, "p1: too few trials"),
    ],
)
def test_invalid_fit_request_raises_input_error(options, message):
    with pytest.raises(InputError, match=message):
        fit_observer(simulate_trial_table([BASE_OBSERVER], HIGH_RELIABILITY_DESIGN.iloc[:80:4]), **options)


@pytest.mark.slow
def test_log_likelihoods_match_acerbi_2018(reference):
    options = PUBLISHED_UNITY_OPTIONS | {"where": {"question": "unity", "participant": ["1", "2", "3"]}}
    fit = fit_observer(reference / "people/acerbi2018_all/trials.csv", scenario="acerbi_2018", **options)
    assert fit.individuals["log_likelihood"].tolist() == pytest.approx(
        [-483.5133, -429.7752, -583.7577], abs=0.01
    )
