"""Assurance, the advice that is based on it, and the report of a power analysis."""

import html
import re

import numpy as np
import pytest
from scipy.stats import nct, norm, t

import sim

LEARNING_RATE_KEY = "participant.coupling.learning_rate.median"


def build_uncertainty(effect, standard_error):
    bounds = {
        "low": effect - 1.96 * standard_error,
        "high": effect + 1.96 * standard_error,
        "within": [-99, 99],
    }
    return {"estimates": {"protocol.effect": {"value": effect, **bounds}}}


def load_uncertain_scenario(toy, effect, standard_error):
    return sim.load(
        toy, set={"protocol.effect": effect, "uncertainty": build_uncertainty(effect, standard_error)}
    )


def extract_report_text(result):
    return html.unescape(re.sub(r"<[^>]+>", " ", result._repr_html_()))


@pytest.mark.parametrize("effect", [-0.5, 0.0])
def test_assurance_counts_only_direction_of_scenario_effect(toy, effect):
    effects = norm.ppf(np.linspace(0.001, 0.999, 500), abs(effect), 4)
    expected = np.mean(nct.sf(t.isf(0.025, 2), 2, effects * 3**0.5))  # either direction: over 0.55
    table = sim.power(load_uncertain_scenario(toy, effect, 4), 3, reps=250, workers=1).table
    assurance = table["assurance"][0]
    assert assurance == pytest.approx(expected, abs=0.08) and assurance < 0.43


def test_advice_uses_assurance_unless_uncertainty_is_removed(toy):
    scenario = load_uncertain_scenario(toy, 1.5, 3)
    result = sim.power(scenario, [8, 10], reps=40, target=0.85, workers=1)
    assert result.table["power"][0] > 0.85 > result.table["assurance"][0]
    assert "no design on the grid reaches an assurance of 0.85" in result.conclusions()[0]
    certain_result = sim.power(scenario, [8, 10], reps=40, target=0.85, set={"uncertainty": None}, workers=1)
    assert "assurance" not in certain_result.table
    assert "a power of 0.85 is n = 8" in certain_result.conclusions()[0]
    assert "Fewer participants may do" in certain_result.conclusions()[0]


def test_varied_key_is_fixed_even_at_fitted_value(toy):
    table = sim.power(load_uncertain_scenario(toy, 2, 3), 8, vary={"protocol.effect": [2, 3]}, reps=20).table
    assert list(table["assurance"]) == list(table["power"]) == [1, 1]


def test_ernst_learning_rate_has_uncertainty():
    scenario = sim.load("ernst_2007")
    assert (
        scenario.uncertainty.estimates[LEARNING_RATE_KEY].value
        == scenario.participant.coupling.learning_rate.median
    )
    assert scenario.calibrate.keys() == scenario.uncertainty.estimates.keys()


def test_single_design_is_not_called_smallest_or_cheapest(toy):
    (advice,) = sim.power(toy, 9, reps=10, set={"protocol.effect": 3}).conclusions()
    assert "No other design was tried" in advice and "smallest" not in advice and "cheapest" not in advice


def test_advice_never_selects_participant_parameter():
    vary = {"participant.observer": ["independent", "full_fusion"]}
    unfused_advice, fused_advice = sim.power(
        "metamers", [3, 4], vary=vary, test="metamers", reps=8
    ).conclusions()
    assert unfused_advice.startswith("metamers, if participant.observer = independent: no design")
    assert fused_advice.startswith(
        "metamers, if participant.observer = full_fusion: of the sizes tried (3 and 4)"
    )
    assert "cheapest" not in unfused_advice + fused_advice


def test_advice_selects_no_value_among_identical_rows(toy):
    result = sim.power(toy, [4, 5], vary={"protocol.crashes": [1e-9, 2e-9]}, reps=5)
    advice, note = result.conclusions()
    assert "crashes" not in advice and "protocol.crashes made no difference" in note


def test_analysed_count_is_reported_when_replacements_run_out(toy):
    steps = [{"exclude": "outside", "measure": "score", "low": 1}, {"name": "mean", "measure": "score"}]
    result = sim.power(toy, 10, reps=40, set={"cohort.replace": True, "analysis": steps})
    analysed_count = result.table["analysed"][0]
    assert analysed_count == pytest.approx(20 * norm.sf(0.5), abs=1)
    assert f"{analysed_count:.1f} participants analysed" in result.conclusions()[0]
    assert f"a test had {analysed_count:.1f} participants" in extract_report_text(result)


def test_groups_keep_unequal_sizes(toy):
    overrides = {"protocol.groups": {"a": {}, "b": {}}, "cohort.n": {"a": 3, "b": 5}}
    result = sim.power(sim.load(toy, set=overrides), reps=3)
    assert (result.table["n"][0], result.table["analysed"][0]) == ("3 + 5", 8)
    assert "n = 3 + 5" in extract_report_text(result)


def test_report_describes_simulated_designs_and_test():
    result = sim.power("metamers", 3, vary={"protocol.repetitions": [7, 9]}, test="metamers", reps=2)
    text = extract_report_text(result)
    assert "7 trials per level" in text and "9 trials per level" in text
    assert "25 trials" not in text and "ANOVA" not in text


def test_resumed_job_repeats_warnings_in_report(toy, tmp_path):
    for _ in range(2):
        sim.power(toy, 5, reps=20, set={"protocol.crashes": 0.1}, out=tmp_path / "job")
        assert "simulated crash" in (tmp_path / "job" / "report.html").read_text("utf-8")
