"""`recover`: parameter recovery and model recovery."""

import json

import pandas as pd
import pytest

import sim
from sim.fitting.recovery import list_alternative_models
from tests.sim.fitting.two_cue_scenario import NOISE_KEY, build_two_cue_scenario


def test_alternative_models_are_those_that_could_respond_differently():
    assert not list_alternative_models(sim.load("staircase"))
    assert list(list_alternative_models(sim.load("v_h"))) == ["mvh", "exemplar"]
    assert len(list_alternative_models(sim.load("ernst_2007"))) == 7


def test_model_recovery_distinguishes_full_fusion_but_not_equivalent_models():
    """At a long asynchrony no cues are coupled, so a coupling prior is an independent observer."""
    combined_condition = {"asynchrony_s": 100, "direction": {"y": -0.25}}
    scenario = build_two_cue_scenario(
        "oddity", "independent", **{"protocol.conditions.both": combined_condition}
    )
    result = sim.recover(scenario, observer="full_fusion,coupling_prior", free=NOISE_KEY, reps=40, workers=1)
    noise_row = result.table.iloc[0]
    selection_rates = result.confusion.set_index(["simulated", "chosen"])["share"]
    assert "by simulation" in result.method
    assert abs(noise_row["bias"]) < noise_row["rmse"] / 2 < 0.15
    assert noise_row["coverage"] > 0.85
    assert selection_rates.groupby("simulated").sum().tolist() == pytest.approx([1] * 3)
    assert selection_rates["independent", "full_fusion"] < 0.1
    assert selection_rates["independent", "independent"] < 0.8


def test_equivalent_observers_are_selected_equally_often():
    # In 2IFC a coupling prior without a correlation only shrinks the first cue's estimate.
    observers = ["independent", "coupling_prior"]
    scenario = build_two_cue_scenario(observer="independent", **{"participant.coupling.correlation": 0})
    confusion = sim.recover(scenario, observer=observers, free=NOISE_KEY, reps=10, workers=1).confusion
    confusion_matrix = confusion.pivot(index="simulated", columns="chosen", values="share")
    selection_rates = confusion_matrix.loc[observers, observers].to_numpy()
    assert selection_rates[:, 0] == pytest.approx(selection_rates[:, 1])
    assert selection_rates.min() > 0.2


@pytest.mark.slow
def test_recovery_error_decreases_with_repetitions(cli, tmp_path):
    scenario = build_two_cue_scenario(**{"protocol.conditions": {"x": {"cues": "x"}}})
    (tmp_path / "s.yaml").write_text(json.dumps(scenario.to_dict()))

    def recover_noise(repetitions):
        command = ("recover", "s.yaml", "--free", NOISE_KEY, "--reps", 30, "--workers", 1, "--json")
        process = cli(*command, "--out", repetitions, "--set", f"protocol.repetitions={repetitions}")
        return json.loads(process.stdout)[0]

    short_study, long_study = recover_noise(10), recover_noise(160)
    assert short_study["width"] / long_study["width"] == pytest.approx(4, rel=0.25)
    assert long_study["rmse"] < short_study["rmse"] / 2
    assert min(short_study["coverage"], long_study["coverage"]) > 0.85
    assert len(pd.read_csv(tmp_path / "10/estimates.csv")) == 30


def test_one_cue_per_condition_is_recovered_by_the_hierarchical_model():
    cue = {
        "noise": {"dist": "lognormal", "median": 2, "log_sd": 0.3},
        "bias": {"dist": "normal", "mean": 1, "sd": 1},
    }
    overrides = {
        "cohort.n": 10,
        "participant.touch.acuity": 1,
        "participant.cues": {"x": cue, "y": cue},
        "protocol.conditions": {name: {"cues": name} for name in "xy"},
    }
    result = sim.recover(build_two_cue_scenario(**overrides), reps=20, workers=1)
    table = result.table.set_index(["parameter", "condition"])
    assert table["true"]["threshold median", "x"] == pytest.approx(2 * 2**0.5)
    assert table["true"]["pse mean", "y"] == 11
    assert table["coverage"].mean() > 0.88
    assert abs(table["bias"]["threshold ratio", "y / x"]) < 0.1
