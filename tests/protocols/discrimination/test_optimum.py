"""The measures `optimal_threshold` and `optimal_weight`, against their closed forms."""

import numpy as np
import pytest

import sim

PARTICIPANT = {"observer": "full_fusion", "lapse": 0, "cues": {"felt": {"noise": 3}, "seen": {"noise": 2}}}
PROTOCOL = {
    "kind": "discrimination",
    "task": "2ifc",
    "cues": {"felt": {"modality": "haptic", "unit": "mm"}, "seen": {"modality": "visual", "unit": "mm"}},
    "levels": [-9, -5, -2, 2, 5, 9],
    "repetitions": 30,
    "factors": {"fog": {"none": {}, "dense": {"noise": {"seen": 4}}}, "conflict": [-4, 0, 4]},
    "conditions": {"touch": {"cues": "felt"}, "sight": {"cues": "seen"}, "both": {}},
}


def build_scenario(analysis=(), **protocol):
    return {
        "cohort": {"n": 3},
        "participant": PARTICIPANT,
        "protocol": PROTOCOL | protocol,
        "analysis": list(analysis),
    }


def select_values(measures, query):
    return measures.query(query)["value"].to_numpy()


def test_optimum_equals_the_closed_form_of_each_participants_thresholds():
    measures = sim.run(build_scenario()).measures
    felt = select_values(measures, "measure == 'threshold' and condition == 'touch'")
    for fog in ("none", "dense"):
        seen = select_values(measures, f"measure == 'threshold' and condition == 'sight' and fog == '{fog}'")
        cell = f"fog == '{fog}' and conflict == 4"
        thresholds = select_values(measures, f"measure == 'optimal_threshold' and {cell}")
        weights = select_values(measures, f"measure == 'optimal_weight' and {cell}")
        assert thresholds == pytest.approx(felt * seen / np.hypot(felt, seen))
        assert weights == pytest.approx(seen**2 / (felt**2 + seen**2))
    assert set(measures.query("measure == 'optimal_weight'")["conflict"]) == {-4, 4}


def test_full_fusion_meets_the_optimum():
    measures = sim.run(build_scenario(repetitions=1500)).measures.query("condition == 'both'")
    means = measures.groupby(["measure", "fog"])["value"].mean()
    assert means["optimal_threshold"].to_numpy() == pytest.approx(means["threshold"].to_numpy(), rel=0.03)
    assert means["optimal_weight"].to_numpy() == pytest.approx(means["weight"].to_numpy(), abs=0.02)
    assert means["optimal_weight", "dense"] == pytest.approx(20 / 29, abs=0.02)


def test_single_cues_are_matched_by_factor_level_and_then_by_phase():
    phases = [
        {"name": "before"},
        {"name": "after", "conditions": ["sight", "both"]},
    ]
    scenario = build_scenario(factors={"hand": {"left": {}, "right": {}}}, phases=phases)
    measures = sim.run(scenario).measures.query("hand == 'right'")
    felt = select_values(measures, "measure == 'threshold' and condition == 'touch'")
    seen = select_values(measures, "measure == 'threshold' and condition == 'sight' and phase == 'after'")
    weights = select_values(measures, "measure == 'optimal_weight' and phase == 'after'")
    assert weights == pytest.approx(seen**2 / (felt**2 + seen**2))


@pytest.mark.parametrize(
    "conditions",
    [
        {"touch": {"cues": "felt"}, "both": {}},
        {"touch": {"cues": "felt"}, "sight": {"cues": "seen"}, "both": {"noise": {"seen": 1}}},
        {"touch": {"cues": "felt"}, "sight": {"cues": "seen"}, "both": {"direction": {"seen": -1}}},
    ],
)
def test_optimum_is_absent_without_matching_single_cues(conditions):
    measures = sim.run(build_scenario(factors={}, conditions=conditions)).measures
    assert set(measures["measure"]) == {"threshold", "accuracy", "pse"}


def test_derive_replaces_the_builtin_measure_of_its_name():
    steps = [{"derive": "optimal_threshold", "formula": "2 * optimal_weight"}]
    means = sim.run(build_scenario(steps)).measures.groupby("measure")["value"].agg(["mean", "size"])
    assert means.loc["optimal_threshold"].tolist() == pytest.approx([2 * means["mean"]["optimal_weight"], 3])


def test_power_tests_the_optimum_in_a_battery():
    scenario = build_scenario(
        [{"name": "fog", "test": "anova", "measure": "optimal_weight", "within": "fog"}]
    )
    scenario["protocol"] = {"kind": "battery", "tasks": {"size": scenario["protocol"]}}
    assert sim.power(scenario, [8], reps=4, workers=1).table["power"].tolist() == [1]
