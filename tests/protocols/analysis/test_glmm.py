import json

import pytest

import sim
from sim.core.errors import InputError

FORMULA = "I(response == comparison_interval) ~ level * condition + (1 + level | participant)"


def build_scenario(levels=(-1.5, -0.5, 0.5, 1.5), repetitions=15, **step):
    return {
        "format": 2,
        "cohort": {"n": 8},
        "participant": {"cues": {"size": {"noise": {"dist": "lognormal", "median": 0.7, "log_sd": 0.25}}}},
        "protocol": {
            "kind": "discrimination",
            "task": "2ifc",
            "cues": {"size": {"modality": "visual"}},
            "standard": 0,
            "levels": list(levels),
            "repetitions": repetitions,
            "conditions": {"clear": {}, "noisy": {"noise": {"size": 1.2}}},
        },
        "analysis": [{"name": "model", "test": "glmm", "link": "probit", "formula": FORMULA} | step],
    }


def test_step_matches_stats_command_on_same_trials(cli, tmp_path):
    result = sim.run(build_scenario(), workers=1)
    result.trials.to_csv(tmp_path / "trials.csv", index=False)
    options = "--formula", FORMULA, "--family", "binomial", "--link", "probit"
    rows = json.loads(cli("stats", "glmm", "trials.csv", *options, "--json").stdout)[1:]
    assert list(result.tests["test"]) == ["model:level", "model:condition", "model:level:condition"]
    assert list(result.tests["p"]) == pytest.approx([row["p_adjusted"] for row in rows], rel=1e-3)
    assert ("singular" in result.tests["apa"][0]) == rows[0]["singular"]
    assert "level:conditionnoisy: b = -" in cli("stats", "glmm", "trials.csv", *options).stdout
    z_tests = sim.run(build_scenario(wald="z"), workers=1).tests
    assert list(z_tests["p"]) == pytest.approx([row["p"] for row in rows], rel=1e-3)
    reversed_tests = sim.run(build_scenario(where={"condition": ["noisy", "clear"]}), workers=1).tests
    assert reversed_tests["effect"][2] == pytest.approx(-rows[2]["estimate"], rel=1e-3)


def test_one_sided_p_is_half_or_its_complement():
    two_sided, less, greater = (
        sim.run(build_scenario(alternative=side), workers=1).tests.iloc[2]
        for side in ("two-sided", "less", "greater")
    )
    assert (less["p"], greater["p"]) == pytest.approx((two_sided["p"] / 2, 1 - two_sided["p"] / 2))
    assert "one-sided (less)" in less["apa"] and "[-∞, " in less["apa"]


def test_power_recovers_slopes_and_counts_singular_fits():
    result = sim.power(build_scenario(), reps=30, workers=1)
    table = result.table.set_index("test")
    clear_slope = (2 * 0.7**2) ** -0.5
    noisy_slope = (2 * (0.7**2 + 1.2**2)) ** -0.5
    assert table["effect"].tolist() == pytest.approx([clear_slope, 0, noisy_slope - clear_slope], abs=0.07)
    assert 15 < table["singular"].iloc[0] <= 30  # no participant has a bias, so intercepts do not vary
    assert "of the fits were singular" in result.conclusions()[0]


def test_failed_fits_are_counted_and_not_significant(caplog):
    table = sim.power(build_scenario(levels=(-5, 5), repetitions=3), reps=10, workers=1).table
    assert table["failed"][0] >= 5 and not table["power"][0] > 1 - table["failed"][0] / 10
    assert "could not be fitted" in caplog.text


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"formula": "correct ~ levle + (1 | participant)"}, "no column 'levle'"),
        ({"formula": "response ~ level + (1 | participant)"}, "is 0 or 1"),
        ({"formula": "correct ~ 1 + (1 | participant)"}, "no fixed term"),
        (
            {"formula": "correct ~ factor(level) + (1 | participant)", "alternative": "less"},
            "no `alternative`",
        ),
        ({"family": "gaussian"}, "link of a gaussian model"),
    ],
)
def test_invalid_model_is_rejected_before_simulation(step, message):
    with pytest.raises(InputError, match=message):
        sim.power(build_scenario(**step), workers=1)


@pytest.mark.parametrize(
    ("where", "kinds"), [({}, ["test"]), ({"kind": ["test", "catch"]}, ["test", "catch"])]
)
def test_catch_trials_are_modelled_only_on_request(where, kinds):
    formula = "correct ~ condition + (1 | participant)"
    results = sim.run(build_scenario(formula=formula, where=where), set={"protocol.catch": 0.3}, workers=1)
    trials = results.trials[results.trials["kind"].isin(kinds)]
    expected = sim.glmm(trials, formula=formula, family="binomial", link="probit")["estimate"][1]
    assert results.tests["effect"][0] == pytest.approx(expected, rel=1e-3)
