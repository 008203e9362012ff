"""The outputs show a fitted scenario's checks and discrepancy, and withhold a size if a check fails."""

import math

import pandas as pd
import pytest

import sim
from sim.report.canvas import draw_figure
from sim.report.discrepancy_charts import build_discrepancy_charts
from sim.results.pilot_check_text import describe_pilot_checks
from sim.results.pilot_tables import select_largest_changes
from sim.scenario.checks import compute_test_digest
from tests.validation.justification import OPTIONS, find_unfounded_numbers

TOY_ANALYSIS = [{"name": name, "measure": "score"} for name in ("good", "bad")]
TOY_EFFECTS = {"good": 1.9, "bad": 3.7}  # in the pilot; each is predicted to lie from 1.25 to 2.75
CURVE = {
    "group": "all",
    "task": "2ifc",
    "shown": {"width": ""},
    "levels": [-4, 0, 4],
    "model": [[0.2, 0.5, 0.8]],
    "corrected": [[0.15, 0.5, 0.9]],
}
LOG_TEST = {"measure": "threshold", "log": True}
WIDTH_SCENARIO = {
    "cohort": {"n": 4},
    "participant": {"cues": {"width": {"noise": 2}}},
    "protocol": {
        "kind": "discrimination",
        "task": "2ifc",
        "cues": {"width": {"modality": "visual", "unit": "cm"}},
        "standard": 40,
        "levels": [32, 36, 39, 41, 44, 48],
        "repetitions": 20,
        "conditions": {"clear": {}, "frosted": {"noise": {"width": 4}}},
    },
    "analysis": [
        {"name": "glass", "first": {"condition": "frosted"}, "second": {"condition": "clear"}} | LOG_TEST
    ],
    "null_hypothesis": {"protocol.conditions.frosted.noise.width": 0},
    "origins": [{"origin": "fitted", "values": {"participant.cues.width.noise": 2}}],
}


def build_checks(scenario, observed_effects, limits, mean_squared_z):
    """Return a `checks` section with the `observed_effects` by test, and a prediction midway in `limits`."""
    low, high = limits
    tests = {
        name: {"observed": effect, "predicted": (low + high) / 2, "low": low, "high": high}
        | {"digest": compute_test_digest(scenario.get_test_step(name))}
        for name, effect in observed_effects.items()
    }
    return {"tests": tests, "mean_squared_z": mean_squared_z, "contrasts": 6}


@pytest.fixture
def checked_toy(toy):
    """Return a scenario with a large effect, in which the check of `good` passes and that of `bad` fails."""
    scenario = sim.load(toy, set={"analysis": TOY_ANALYSIS, "protocol.effect": 2})
    return sim.load(
        scenario, set={"origins": [], "checks": build_checks(scenario, TOY_EFFECTS, (1.25, 2.75), 4.6)}
    )


@pytest.fixture(scope="module")
def corrected_scenario():
    """Return a 2IFC scenario whose check fails for the model alone, and passes after the correction."""
    scenario = sim.load(WIDTH_SCENARIO)
    observed_effects = {"glass": math.log(3)}
    discrepancy = {
        "observer": scenario.participant.observer,
        "checks": build_checks(scenario, observed_effects, (math.log(2), math.log(8)), 0.7),
        "curves": [CURVE],
    }
    checks = build_checks(scenario, observed_effects, (0.1, 0.3), 6.1)
    return sim.load(scenario, set={"checks": checks, "discrepancy": discrepancy})


def test_failed_check_withholds_the_size_of_that_test_only(checked_toy):
    result = sim.power(checked_toy, [3, 9], **OPTIONS, workers=1)
    assert result.table["power"].max() == 1
    assert result.table["pilot_consistent"].tolist() == [1, 1, 0, 0]
    assert not result.recommendations[0].is_recommended
    joint_advice, single_advice, _, failed_check, _ = result.conclusions()
    assert "no sample size is recommended" in joint_advice and "`set={'checks': None}`" in joint_advice
    assert "good at n = " in single_advice and "bad" not in single_advice
    assert failed_check == (
        "The pilot check of bad failed: the mean was 3.7 in the pilot, against a predicted 2 "
        "(95% interval 1.25 to 2.75)."
    )
    assert result.justification().startswith("We recommend no sample size, because the fitted model did not")
    assert not list(find_unfounded_numbers(result))

    text = sim.power(checked_toy, [3, 9], test="good", reps=20, workers=1).justification()
    assert text.startswith("We will recruit 9") and "1.9 in the pilot" in text and "after the fit" not in text


@pytest.mark.slow
def test_removed_checks_restore_the_table_and_the_recommendation(checked_toy, toy):
    options = {"test": "bad", "reps": 20, "workers": 1}
    result = sim.power(checked_toy, 9, **options, set={"checks": None})
    overrides = {"analysis": TOY_ANALYSIS, "protocol.effect": 2, "checks": None, "discrepancy": None}
    pd.testing.assert_frame_equal(result.table, sim.power(toy, 9, **options, set=overrides).table)
    assert result.recommendations[0].is_recommended and not result.table.filter(like="pilot").size


def test_each_variant_decides_and_a_changed_test_is_unchecked(checked_toy):
    result = sim.power(checked_toy, 9, vary={"analysis.1.second": [0, 0.5]}, test="bad", reps=20, workers=1)
    assert result.table["pilot_consistent"].isna().tolist() == [False, True]
    assert result.recommendations[0].selected_design.varied_values == {"analysis.1.second": 0.5}
    assert "Designs that did not reproduce the pilot's effect were not considered." in result.conclusions()[0]
    assert "Not checked against the pilot: bad." in result.conclusions()
    assert "We did not check the test" in result.justification()


@pytest.mark.slow
def test_design_writes_no_scenario_for_a_failed_check(checked_toy, tmp_path):
    options = {"test": "bad", "studies": 300, "workers": 1, "out": tmp_path / "plan"}
    unchecked_result = sim.design(checked_toy, (3, 8), **options, set={"checks": None})
    assert (tmp_path / "plan" / "scenario.yaml").exists() and unchecked_result.scenario.sizes != (10,)

    result = sim.design(checked_toy, (3, 8), **options)
    assert not result.is_recommended and result.scenario.sizes == (10,)
    assert not (tmp_path / "plan" / "scenario.yaml").exists()
    assert result.table["pilot_consistent"][0] == 0 and result.tests["pilot_effect"].tolist() == [3.7]
    assert result.conclusions()[0].startswith("No sample size is recommended.")
    report = (tmp_path / "plan" / "report.html").read_text(encoding="utf-8")
    assert "recommended design" not in report and "was the cheapest" not in report


@pytest.mark.slow
def test_corrected_check_is_stated_as_a_ratio(corrected_scenario):
    vary = {"participant.cues.width.noise": [2, 2.5]}
    result = sim.power(corrected_scenario, 6, vary=vary, null=True, reps=10, workers=1)
    fitted_text, changed_text = result.justification().split("\n\n")
    assert "the ratio was 3 in the pilot, against a predicted 4 (95% interval 2 to 8)" in fitted_text
    assert "0.7 with the correction and 6.1 without it" in fitted_text
    assert "2001); the correction is absent under the null hypothesis" in fitted_text
    assert "after the fit" in changed_text and "after the fit" not in fitted_text
    assert "discrepancy_2ifc_with_width" in result.figures()
    assert not list(find_unfounded_numbers(sim.power(corrected_scenario, 6, **OPTIONS, workers=1)))

    result = sim.power(corrected_scenario, 6, reps=10, set={"discrepancy": None}, workers=1)
    assert result.table["pilot_consistent"].tolist() == [0]
    assert "No correction for model discrepancy is in force." in result.conclusions()[-1]
    assert "Kennedy" in sim.run(corrected_scenario, workers=1)._repr_html_()


def test_reversed_levels_fail_within_the_interval(checked_toy):
    scenario = sim.load(checked_toy, set={"checks.tests.good.mismatch": "direction"})
    line = describe_pilot_checks(scenario, ["good"])[0]
    assert "good failed" in line and "1.25 to 2.75), but two levels differed in the opposite" in line


def test_describe_has_the_checks_and_the_curves(corrected_scenario):
    result = sim.describe(corrected_scenario)
    (check,) = result.checks.to_dict("records")
    assert (check["effect"], check["observed"], check["consistent"]) == ("ratio", pytest.approx(3), True)
    assert result.discrepancy["corrected"].tolist() == [0.15, 0.5, 0.9]
    (largest_change,) = select_largest_changes(result.discrepancy).to_dict("records")
    assert (largest_change["level"], largest_change["change"]) == (4, pytest.approx(0.1))
    assert "discrepancy" in result.parameters["key"].tolist()


def test_chart_averages_uneven_levels_over_their_range(corrected_scenario):
    means = [[0.1, 0.2, 0.3, 0.9]] * 4  # linear in the level, so their mean over its range is 0.5
    curve = CURVE | {
        "shown": {"width": "", "depth": ""},
        "levels": [-4, -3, -2, 4],
        "disparities": [0, 1, 2, 3],
    }
    overrides = {"discrepancy.curves": [curve | {"model": means, "corrected": means}]}
    scenario = sim.load(corrected_scenario, set={"participant.cues.depth": {"noise": 1}} | overrides)
    (chart,) = build_discrepancy_charts(scenario)
    axes = draw_figure(chart.draw, chart.size_inches).axes[0]
    assert list(axes.lines[0].get_ydata()) == pytest.approx([0.5] * 4)


def test_chart_weights_the_pilots_cells_by_their_trials(corrected_scenario):
    cells = pd.DataFrame({"level": [-4, 4, 4], "trials": [5, 30, 10], "observed": [0.1, 1, 0.6]})
    cells = cells.assign(group="all", task="2ifc", cue="", shown="width", outcome="response", disparity=0)
    (chart,) = build_discrepancy_charts(corrected_scenario, cells.assign(model=0.4, corrected=0.7))
    axes = draw_figure(chart.draw, chart.size_inches).axes[0]
    plotted_means = [mean for line in axes.lines for mean in line.get_ydata()]
    assert plotted_means == pytest.approx([0.4, 0.4, 0.7, 0.7, 0.1, 0.9])
    assert axes.get_xlabel() == "Difference from the standard (cm)"
