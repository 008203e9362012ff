"""One order of levels in `run` and `stats`, and one-sided boundaries for a one-sided mixed model."""

from itertools import permutations

import pytest
from scipy.stats import norm

import sim
from sim.stats.levels import sort_levels

FORMULA = "correct ~ condition + (1 | participant)"


def build_scenario(easy_label, hard_label, **step):
    return {
        "cohort": {"n": 5},
        "participant": {"cues": {"size": {"noise": 1}}},
        "protocol": {
            "kind": "discrimination",
            "task": "2ifc",
            "cues": {"size": {"modality": "visual"}},
            "standard": 0,
            "levels": [-2, -1, 1, 2],
            "repetitions": 10,
            "conditions": {easy_label: {}, hard_label: {"noise": {"size": 3}}},
        },
        "analysis": [{"name": "model", "test": "glmm", "formula": FORMULA} | step],
    }


@pytest.mark.parametrize(
    "expected",
    [["av", "aV", "Av", "AV"], ["-1", "1.0", "9", "1e1"], ["a", "B", "c"], ["альфа", "Бета"], ["ß", "ẞ"]],
)
def test_level_order_is_total(expected):
    assert all(sort_levels(labels) == expected for labels in permutations(expected))


@pytest.mark.parametrize("labels", [("clear", "Noisy"), ("Clear", "noisy"), ("альфа", "Бета")])
def test_run_and_stats_use_same_reference_level(labels):
    results = sim.run(build_scenario(*labels), workers=1)
    coefficient = sim.glmm(results.trials, formula=FORMULA, family="binomial").iloc[1]
    assert coefficient["term"] == f"condition{labels[1]}"
    assert results.tests["effect"][0] == pytest.approx(coefficient["estimate"], rel=1e-3)
    assert coefficient["estimate"] < 0


def test_where_orders_the_levels_of_a_numeric_factor():
    formula = "I(response == comparison_interval) ~ factor(level) + (1 | participant)"
    effects = [
        sim.run(build_scenario("a", "b", formula=formula, where={"level": levels}), workers=1).tests["effect"]
        for levels in (["-2", "2"], ["2", "-2"])
    ]
    assert effects[0][0] > 0
    assert effects[1][0] == pytest.approx(-effects[0][0], rel=1e-3)


def test_one_sided_mixed_model_has_one_sided_boundaries():
    scenario = build_scenario("clear", "noisy", alternative="less")
    first_look = sim.power(scenario, looks=[4, 8], reps=2, workers=1).looks.iloc[0]
    spent_alpha = 2 * norm.sf(norm.isf(0.05 / 2) / 0.5**0.5)
    assert first_look["p_below"] == pytest.approx(spent_alpha)
    assert first_look["z"] == pytest.approx(norm.isf(spent_alpha))
