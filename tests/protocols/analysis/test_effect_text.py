"""The analysis and its effects in words, against means that pandas computes from the result's tables."""

import math
import re

import numpy as np
import pytest

import sim
from sim.core.formatting import format_number
from sim.introspection import dry_run
from sim.introspection.analysis_context import build_analysis_context, get_measure_unit
from sim.results.analysis_methods import describe_analysis
from sim.results.effect_text import format_effect, format_test, format_tests

CLEAR, NOISY = {"condition": "clear"}, {"condition": "noisy"}
CHOICE_MODEL = "I(response == comparison_interval) ~ I(level - 50) * condition + (1 | participant)"
LOSS = {"derive": "loss", "formula": "log(threshold(condition=noisy) / threshold(condition=clear))"}
THRESHOLD = {"measure": "threshold"}
LOG_THRESHOLD = {"measure": "threshold", "log": True}
STEPS = [
    LOSS,
    {"name": "paired", **THRESHOLD, "first": CLEAR, "second": NOISY},
    {"name": "unpaired", **LOG_THRESHOLD, "first": {"group": "young"}, "second": {"group": "old"}},
    {"name": "each", **THRESHOLD, "first": NOISY, "second": CLEAR, "each_group": True},
    {"name": "constant", **THRESHOLD, "where": CLEAR, "second": 9},
    {"name": "geometric", **LOG_THRESHOLD, "where": CLEAR},
    {"name": "equal", "test": "equivalence", "measure": "loss", "bound": 0.2},
    {"name": "raw", "test": "anova", **THRESHOLD, "between": "group", "within": "condition"},
    {
        "name": "reversed", "test": "anova", **LOG_THRESHOLD, "between": "group", "within": "condition",
        "where": {"group": ["old", "young"], "condition": ["noisy", "clear"]},
    },
    {"name": "model", "test": "glmm", "link": "probit", "formula": CHOICE_MODEL},
]  # fmt: skip


def load_scenario(analysis, protocol=frozendict(), **keys):
    noise = {"dist": "lognormal", "median": 2, "log_sd": 0.2}
    return sim.load({
        "cohort": {"n": 4},
        "participant": {
            "cues": {"size": {"noise": noise}},
            "groups": {"old": {"cues": {"size": {"noise": {"median": 3.5}}}}},
        },
        "protocol": {
            "kind": "discrimination", "task": "2ifc", "cues": {"size": {"modality": "visual", "unit": "mm"}},
            "standard": 50, "levels": [38, 44, 48, 52, 56, 62], "repetitions": 30,
            "conditions": {"clear": {}, "noisy": {"noise": {"size": 4}}},
            "groups": {"young": {}, "old": {}},
            **protocol,
        },
        "analysis": analysis,
        **keys,
    })  # fmt: skip


@pytest.fixture(scope="module")
def result():
    return sim.run(load_scenario(STEPS), workers=1)


@pytest.fixture(scope="module")
def thresholds(result):
    """Each participant's thresholds, indexed by group and participant, with a column per condition."""
    rows = result.measures.query("measure == 'threshold'")
    return rows.pivot_table(index=["group", "participant"], columns="condition", values="value")


def format_result_effect(result, test_name):
    return format_effect(result.scenario, test_name, result.tests.set_index("test").loc[test_name])


def format_ratio(log_ratio, reference):
    ratio = math.exp(log_ratio)
    percentage = f" ({abs(ratio - 1):.0%} {'higher' if ratio > 1 else 'lower'})" if ratio < 2 else ""
    return f"{format_number(ratio)} times {reference}{percentage}"


def test_contrast_effects_match_means(result, thresholds):
    costs = thresholds["noisy"] - thresholds["clear"]
    assert format_result_effect(result, "paired") == (
        f"the threshold was {format_number(costs.mean())} mm lower in the clear condition "
        "than in the noisy condition"
    )
    assert format_result_effect(result, "each:old") == (
        f"the threshold in the old group was {format_number(costs['old'].mean())} mm higher "
        "in the noisy condition than in the clear condition"
    )
    assert format_result_effect(result, "constant") == (
        f"the threshold in the clear condition was {format_number(9 - thresholds['clear'].mean())} mm "
        "below 9 mm"
    )


def test_log_effects_are_ratios_of_geometric_means(result, thresholds):
    logs = np.log(thresholds)
    group_difference = (logs.loc["young"].mean() - logs.loc["old"].mean()).mean()
    assert format_result_effect(result, "unpaired") == (
        "the geometric mean threshold in the young group was "
        + format_ratio(group_difference, "that in the old group")
    )
    assert format_result_effect(result, "geometric").endswith(
        f"in the clear condition was {format_number(math.exp(logs['clear'].mean()))} mm"
    )
    loss = (logs["noisy"] - logs["clear"]).mean()
    assert format_result_effect(result, "equal") == (
        f"the loss was {format_number(loss)}, meaning that the threshold for noisy was "
        + format_ratio(loss, "the threshold for clear")
    )


def test_anova_effects_follow_order_of_levels(result, thresholds):
    means = thresholds.groupby("group").mean()
    assert format_result_effect(result, "raw:group") == (
        f"the threshold was {format_number((means.loc['old'] - means.loc['young']).mean())} mm lower "
        "in the young group than in the old group"
    )
    age_costs = means.loc["young"] - means.loc["old"]
    interaction = age_costs["clear"] - age_costs["noisy"]
    assert format_result_effect(result, "raw:group:condition") == (
        "the difference (the young group minus the old group) in the threshold was "
        f"{format_number(abs(interaction))} mm {'higher' if interaction > 0 else 'lower'} "
        "in the clear condition than in the noisy condition"
    )
    log_means = np.log(thresholds).groupby("group").mean()
    assert format_result_effect(result, "reversed:condition") == (
        "the geometric mean threshold in the noisy condition was "
        + format_ratio((log_means["noisy"] - log_means["clear"]).mean(), "that in the clear condition")
    )
    log_ratios = log_means.loc["old"] - log_means.loc["young"]
    assert format_result_effect(result, "reversed:group:condition") == (
        "the ratio (the old group to the young group) of the geometric mean threshold in the noisy condition "
        f"was {format_ratio(log_ratios['noisy'] - log_ratios['clear'], 'that in the clear condition')}"
    )


def test_glmm_coefficients_name_reference_level(result, thresholds):
    slopes = 1 / thresholds.mean()  # in probits per mm, since a threshold is the SD of the curve
    pattern = r"the coefficient of .* was (\S+) probits per mm for (.*)"
    slope, scope = re.fullmatch(pattern, format_result_effect(result, "model:I(level - 50)")).groups()
    assert scope == "the clear condition (the reference level)"
    assert float(slope) == pytest.approx(slopes["clear"], rel=0.25)
    interaction_text = format_result_effect(result, "model:I(level - 50):condition")
    change, scope = re.fullmatch(pattern, interaction_text).groups()
    assert scope == "the noisy condition relative to the clear condition"
    assert float(change.replace("−", "-")) == pytest.approx(slopes["noisy"] - slopes["clear"], rel=0.4)
    assert format_result_effect(result, "model:condition").endswith("where level − 50 was 0")


def test_race_model_effect_is_violation_at_largest_t():
    result = sim.run("redundant_signals", set={"cohort.n": 4}, workers=1)
    violations = result.measures.query("measure == 'violation'").groupby("quantile")["value"]
    violation = violations.mean()[(violations.mean() / violations.std()).idxmax()]
    assert violation > 0
    assert f"was {format_number(violation)} above Miller's bound" in format_result_effect(
        result, "race_model"
    )


def test_three_levels_give_eta_squared_and_a_contrast():
    conditions = {"clear": {}, "noisy": {"noise": {"size": 4}}, "dim": {"noise": {"size": 2}}}
    steps = [
        {"name": "all", "test": "anova", **LOG_THRESHOLD, "within": "condition"},
        {"name": "model", "test": "glmm", "formula": "correct ~ condition + (1 | participant)"},
    ]
    scenario = load_scenario(steps, {"conditions": conditions})
    row = {"effect": 0.31, "contrast": -0.3, "contrast_levels": "level 1 minus 3", "ratio": 0.74}
    assert format_effect(scenario, "all:condition", row) == (
        "the partial η² was 0.31, and the geometric mean threshold in the clear condition "
        "was 0.74 times that in the dim condition (26% lower)"
    )
    assert format_effect(scenario, "model:condition", {"effect": math.nan}) == ""


@pytest.mark.parametrize(
    ("formula", "text", "unit", "is_logarithm"),
    [
        ("abs(pse - 50)", "|PSE − 50|", "mm", False),
        ("(pse ** -2 + threshold ** -2) ** -0.5", "1 / √(PSE⁻² + threshold⁻²)", "mm", False),
        ("sqrt(pse**2 + threshold**2) / 2", "√(PSE² + threshold²) / 2", "mm", False),
        ("pse * threshold", "PSE × threshold", "mm²", False),
        ("pse / (threshold * 2)", "PSE / (threshold × 2)", "", False),
        ("1000 * pse", "1000 × PSE", "", False),
        ("pse - (threshold - accuracy)", "PSE − (threshold − accuracy)", "", False),
        ("(-pse) ** 2 / -threshold", "(−PSE)² / (−threshold)", "mm", False),
        ("max(pse, 0) ** 1.5", "max(PSE, 0)^1.5", "", False),
        ("(log(pse) + log(threshold)) / 2", "(ln(PSE) + ln(threshold)) / 2", "", True),
        ("mean(loss, -loss) - loss", "mean(loss, −loss) − loss", "", True),
        ("20 * log(pse)", "20 × ln(PSE)", "", False),
        ("log(pse) - threshold", "ln(PSE) − threshold", "", False),
    ],
)
def test_formula_text_unit_and_scale(formula, text, unit, is_logarithm):
    scenario = load_scenario(
        [LOSS, {"derive": "score", "formula": formula}, {"name": "t", "measure": "score"}]
    )
    assert re.search(
        f"we defined the score as {re.escape(text)}(, after|\\. We)", describe_analysis(scenario)
    )
    assert get_measure_unit(scenario, "score") == unit
    assert scenario.get_test_step("t").has_log_scale(build_analysis_context(scenario)) == is_logarithm


def test_methods_state_design_sides_and_bounds(result):
    methods = describe_analysis(result.scenario)
    for expected in (
        "(with the groups pooled) in the clear condition against that in the noisy condition "
        "by a two-sided paired t test",
        "log threshold (averaged over condition) in the young group against that in the old group "
        "by a two-sided Welch t test",
        "In each group, we tested the threshold in the noisy condition against",
        "against 9 mm by a two-sided one-sample t test",
        "bounds of ±0.2 (ratios of 0.819 and 1.22)",
        "We modelled whether the comparison was chosen",
        CHOICE_MODEL,
    ):
        assert expected in methods


def test_conditions_of_between_design_are_unpaired():
    steps = [
        {"exclude": "outside", **THRESHOLD, "high": 20},
        {"name": "t", **THRESHOLD, "first": NOISY, "second": CLEAR, "alternative": "greater"},
    ]
    assert describe_analysis(
        sim.load("staircase", set={"protocol.design": "between", "analysis": steps})
    ) == (
        "Participants were excluded if their threshold was above 20 mm, or could not be estimated. "
        "We tested whether the threshold in the noisy condition was greater than that in the clear condition "
        "by a one-sided Welch t test."
    )


def test_labels_stay_verbatim_and_do_not_affect_merging():
    steps = [
        {"derive": "unused", "formula": "abs(pse)"},
        {"name": "first", "measure": "doubled"},
        {"name": "second", "measure": "doubled", "test": "sign"},
        LOSS,
        {"derive": "doubled", "formula": "loss + loss"},
    ]
    labels = {"doubled": "unused_cost by {eye}", "noisy": "A + V", "first": "H1_a"}
    scenario = load_scenario(steps, labels=labels)
    assert describe_analysis(scenario, ["first", "second"]) == (
        "For each participant, we defined the loss as ln(threshold for “A + V” / threshold for clear). "
        "For each participant, we defined the unused_cost by {eye} as loss + loss. "
        "We tested the unused_cost by {eye} (with the groups pooled) against 0 "
        "by a two-sided one-sample t test (H1_a) and by a two-sided sign test."
    )
    assert format_test(scenario, "first") == "H1_a"
    assert format_test(scenario, "second") == "the sign test of the unused_cost by {eye}"


def test_tests_have_distinct_phrases():
    steps = [*STEPS, STEPS[1] | {"name": "copy"}, STEPS[-1] | {"name": "other_model"}]
    scenario = load_scenario(steps, labels={"clear": "same", "noisy": "same", "old": "X", "young": "X"})
    assert len(set(format_tests(scenario).values())) == len(scenario.tests)


def test_text_without_completed_dry_run(monkeypatch):
    monkeypatch.setattr(dry_run, "get_completed_cohort", lambda scenario, simulations: None)
    scenario = load_scenario(STEPS)
    assert "Welch t test" in describe_analysis(scenario)
    effects = {name: format_effect(scenario, name, {"effect": 0.5}) for name in scenario.tests}
    assert effects["raw:condition"].endswith("higher at the first level of condition than at its last level")
    assert effects["model:condition"] == "the coefficient of condition was 0.5 probits"


def test_dry_run_is_not_repeated(result, monkeypatch):
    monkeypatch.setattr(dry_run, "simulate_participant", None)
    assert describe_analysis(result.scenario)
