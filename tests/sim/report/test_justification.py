"""The justification and the advice say what the power table shows, on designs with a known truth."""

import math
import re

import pytest

import sim

MEAN_TEST = {"name": "mean", "measure": "score"}
ABSOLUTE_ANALYSIS = [{"derive": "size", "formula": "abs(score)"}, {"name": "biased", "measure": "size"}]


def make_scenario(noises, analysis):
    """Return a 2IFC scenario whose thresholds are proportional to the hypotenuse of 2 and each noise."""
    return {
        "labels": {"c0": "clear glass", "c1": "<b>frosted_glass</b>"},
        "participant": {"cues": {"width": {"noise": 2}}},
        "protocol": {
            "kind": "discrimination",
            "task": "2ifc",
            "cues": {"width": {"modality": "visual", "unit": "cm"}},
            "standard": 40,
            "levels": [32, 36, 39, 41, 44, 48],
            "repetitions": 40,
            "conditions": {f"c{index}": {"noise": {"width": noise}} for index, noise in enumerate(noises)},
        },
        "analysis": analysis,
    }


def test_one_size_is_recommended_for_all_tests(toy):
    analysis = [MEAN_TEST, {"name": "large", "measure": "score", "second": 1, "alternative": "greater"}]
    result = sim.power(toy, [6, 24], reps=60, set={"analysis": analysis, "protocol.effect": 1.7}, workers=1)
    text = result.justification()
    assert re.findall(r"We will recruit (\d+)", text) == ["24"] and "\n" not in text
    joint_advice, single_advice = result.conclusions()
    assert "the smallest that reaches a power of 0.8 is n = 24" in joint_advice
    assert "mean at n = 6; large at n = 24" in single_advice


def test_no_size_is_recommended_if_one_test_has_no_power(toy):
    analysis = [MEAN_TEST, {"name": "exact", "measure": "score", "second": 2}]
    result = sim.power(toy, [6, 9], reps=30, set={"analysis": analysis, "protocol.effect": 2}, workers=1)
    assert result.justification().startswith("We recommend no sample size, because none of the simulated")
    assert "We will recruit" not in result.justification()
    assert "exact in no design" in result.conclusions()[1]


def test_measure_that_is_significant_under_the_null_gets_no_size(toy):
    overrides = {"analysis": ABSOLUTE_ANALYSIS}
    power_result = sim.power(toy, 10, reps=40, null=True, set=overrides, workers=1)
    design_result = sim.design(toy, (3, 12), studies=400, set=overrides, workers=1)
    for result, rows in ((power_result, power_result.table), (design_result, design_result.tests)):
        text = result.justification()
        assert rows["null_significant"][0] > 0.6
        assert text.startswith("We recommend no sample size") and "nominal" not in text
        assert "the effect was 0." in text
        assert f"significant with probability {rows['null_significant'][0]:.3f}" in text
        assert "no sample size is recommended" in result.conclusions()[0].lower()


def test_declared_remaining_effect_keeps_its_recommendation(toy):
    overrides = {"analysis": ABSOLUTE_ANALYSIS, "null_leaves": {"biased": "it is a manipulation check"}}
    text = sim.power(toy, 10, reps=30, null=True, set=overrides, workers=1).justification()
    assert text.startswith("We will recruit 10") and "no evidence against this null" in text


def test_null_that_reverses_a_one_sided_effect_is_said_to_do_so(toy):
    for null_effect, is_reversed in ((-1, True), (0, False)):
        overrides = {"analysis.0.alternative": "greater", "null_hypothesis": {"protocol.effect": null_effect}}
        text = sim.power(toy, 6, reps=10, null=True, set=overrides, workers=1).justification()
        assert ("the null reversed its effect" in text) == is_reversed


def test_unsimulated_false_positive_rate_is_not_claimed(toy):
    text = sim.power(toy, 10, reps=5, set={"analysis": ABSOLUTE_ANALYSIS}, workers=1).justification()
    assert "We did not simulate the false-positive rate." in text and "nominal" not in text


def test_equivalence_test_has_its_size_at_the_bound(toy):
    overrides = {
        "analysis": [MEAN_TEST | {"test": "equivalence", "bound": 1}],
        "protocol.effect": 0,
        "null_hypothesis": {"protocol.effect": 5},
    }
    result = sim.power(toy, 16, reps=150, alpha=0.2, null=True, set=overrides, workers=1)
    (row,) = result.table.to_dict("records")
    assert row["null_significant"] == 0 and row["false_positives"] == pytest.approx(0.2, abs=0.07)
    assert f"at the equivalence bound, was {row['false_positives']:.3f}" in result.justification()


def test_identical_conditions_have_no_effect():
    analysis = [
        {"name": "glass", "test": "anova", "measure": "threshold", "log": True, "within": "condition"}
    ]
    result = sim.power(make_scenario([1, 1, 1], analysis), [4, 12], reps=200, workers=1)
    assert result.table["effect"].max() < 0.05
    assert "could not tell the effect from zero" in result.justification()


def test_effect_of_five_levels_is_named_by_the_largest_contrast():
    analysis = [
        {"name": "glass", "test": "anova", "measure": "threshold", "log": True, "within": "condition"}
    ]
    result = sim.power(make_scenario([0.5, 2, 0.8, 0, 1], analysis), 8, reps=50, workers=1)
    ratio = result.table["ratio"][0]
    assert (
        ratio == pytest.approx(math.sqrt(2), rel=0.04)
        and result.table["contrast_levels"][0] == "level 2 minus 4"
    )
    assert re.search(rf"frosted_glass</b>[ \w]* was {ratio:.3g} times that in the c3", result.justification())


def test_log_effect_is_a_ratio_between_labelled_conditions():
    contrast = {"first": {"condition": "c1"}, "second": {"condition": "c0"}}
    analysis = [{"name": "glass", "measure": "threshold", "log": True, **contrast}]
    result = sim.power(make_scenario([0, 2], analysis), 8, reps=100, evidence=6, workers=1)
    (row,) = result.table.to_dict("records")
    assert row["ratio"] == pytest.approx(math.sqrt(2), rel=0.03)
    text = result.justification()
    for fact in (
        f"{row['ratio']:.3g} times",
        "<b>frosted_glass</b>",
        "clear glass",
        "40 cm",
        "a Bayes factor of at least 6",
        f"{row['evidence_for']:.2f} for an effect",
    ):
        assert fact in text


def test_sequential_study_has_expected_and_maximum_hours(toy):
    result = sim.power(toy, looks=[10, 20, 30], reps=40, set={"protocol.effect": 1}, workers=1)
    expected_hours = result.table["mean_n"][0] / 2
    assert expected_hours < 12
    assert result.justification().startswith(
        f"We will recruit at most 30 participants, for an expected {expected_hours:.3g} hours in the lab in "
        "all, or 15 if the study runs to its last look."
    )


def test_varied_effect_is_an_assumption_and_not_a_choice(toy):
    result = sim.power(toy, [5, 25], vary={"protocol.effect": [0.8, 3]}, reps=30, workers=1)
    small_effect_text, large_effect_text = result.justification().split("\n\n")
    assert (
        small_effect_text.startswith("We will recruit 25")
        and "assumes that the effect was 0.8" in small_effect_text
    )
    assert large_effect_text.startswith("We will recruit 5")


@pytest.mark.parametrize(("effect", "is_undecided"), [(1, True), (0, False)])
def test_few_studies_are_called_undecided_only_near_the_target(toy, effect, is_undecided):
    result = sim.power(toy, 10, reps=20, set={"protocol.effect": effect}, workers=1)
    assert ("too few to decide" in result.conclusions()[0]) == is_undecided
    assert ("too few to be sure" in result.justification()) == is_undecided


def test_singular_fits_are_counted():
    formula = "correct ~ condition + (condition | participant)"
    result = sim.power(
        make_scenario([0, 4], [{"name": "model", "test": "glmm", "formula": formula}]), 4, reps=4
    )
    singular_count = result.table["singular"][0]
    assert (
        singular_count > 0 and f"a singular fit in {singular_count} of the studies" in result.justification()
    )
