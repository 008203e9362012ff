"""A false-positive rate is shown only where the test's own null holds."""

import numpy as np
import pytest
from scipy.stats import binom

import sim

CUE_SCENARIOS = ["ernst_2007", "metamers", "staircase", "cue_conflict", "ventriloquism", "binding_window"]
CUE_SCENARIOS += ["recalibration", "detection"]
MEAN_TEST = {"name": "mean", "test": "t", "measure": "score"}
CUES = {"a": {"noise": 1, "bias": 0.8}, "b": {"noise": 2, "bias": 0.8}}


def simulate_null_table(scenario, reps=60, **overrides):
    return sim.power(scenario, 10, reps=reps, null=True, set=overrides, workers=1).table.set_index("test")


def test_declared_remaining_effect_has_reason_and_no_rate(toy):
    toy.write_text(toy.read_text() + "null_leaves: {mean: scores are never zero}\n")
    result = sim.power(toy, 5, reps=5, null=True)
    assert result.table[["false_positives", "false_positives_low"]].isna().all(axis=None)
    assert "scores are never zero" in result.conclusions()[0]


def test_null_leaves_is_not_inherited_by_another_null():
    other_null = {"participant.lapse": 1}
    assert sim.load({"extends": "metamers"}).null_leaves
    assert not sim.load({"extends": "metamers", "null_hypothesis": other_null}).null_leaves
    assert not sim.load("metamers", set={"null_hypothesis": other_null}).null_leaves


def test_null_leaves_is_not_inherited_by_redefined_test():
    unchanged_step = {"name": "accuracy", "test": "anova", "measure": "accuracy", "within": "condition"}
    analysis = [unchanged_step, {"name": "threshold", "test": "t", "measure": "threshold"}]
    assert list(sim.load({"extends": "metamers", "analysis": analysis}).null_leaves) == ["accuracy"]


def test_effect_unchanged_by_null_has_no_rate():
    scenario = {
        "participant": {"cues": CUES},
        "protocol": {
            "kind": "discrimination", "task": "2ifc", "order": "standard_first", "levels": [-5, -2, 0, 2, 5],
            "cues": {"a": {}, "b": {}}, "conditions": {"a": {"cues": "a"}, "b": {"cues": "b"}},
        },
        "analysis": [
            {"name": "noise", "test": "anova", "measure": "threshold", "log": True, "within": "condition"},
            {"name": "bias", "test": "t", "measure": "pse"},
            {"name": "opposite_tail", "test": "t", "measure": "pse", "alternative": "less"},
            {"name": "same", "measure": "pse", "first": {"condition": "a"}, "second": {"condition": "b"}},
        ],
        "null_hypothesis": {"participant.cues.b.noise": 1},
    }  # fmt: skip
    rates = simulate_null_table(scenario, reps=20)["false_positives"]
    assert np.isnan(rates["bias"]) and (rates.drop("bias") <= 0.2).all()


def test_undeclared_remaining_effect_is_inferred():
    """Unfused cues lose their metamers, but still beat one cue: also in an ANOVA of three levels."""
    rates = simulate_null_table("metamers", reps=15, null_leaves={})["false_positives"]
    assert list(rates.dropna().index) == ["metamers"]


def test_three_equalized_levels_have_rate():
    conditions = {name: {"noise": {"size": noise}} for name, noise in {"a": 0, "b": 2, "c": 4}.items()}
    null_overrides = {f"protocol.conditions.{name}.noise.size": 0 for name in "bc"}
    overrides = {"protocol.conditions": conditions, "null_hypothesis": null_overrides, "expect": []}
    assert simulate_null_table("staircase", reps=15, **overrides)["false_positives"].iloc[0] <= 0.3


@pytest.mark.parametrize("effect", [2, 0.6])
def test_invalid_test_still_reports_rate(toy, effect):
    """The null is about this effect, and fails to remove it: even where it is the scenario itself."""
    table = simulate_null_table(toy, null_hypothesis={"protocol.effect": 0.6}, **{"protocol.effect": effect})
    assert table["false_positives"]["mean"] > 0.2


def test_equivalence_test_has_rate_only_at_or_beyond_bound(toy):
    analysis = [MEAN_TEST | {"test": "equivalence", "bound": 1}]
    assert np.isnan(simulate_null_table(toy, analysis=analysis)["false_positives"]["mean"])
    table_at_bound = simulate_null_table(toy, analysis=analysis, null_hypothesis={"protocol.effect": -1})
    assert table_at_bound["false_positives"]["mean"] < 0.15


@pytest.mark.parametrize("name", CUE_SCENARIOS)
def test_builtin_null_keeps_rates_at_alpha(name):
    table = sim.power(name, 6, reps=40, null=True, set={"uncertainty": None}, workers=1).table
    rates = table["false_positives"].dropna()
    assert len(rates) and rates.max() <= binom.isf(0.001, 40, 0.05) / 40
