"""False-positive rates of a scenario that already is its null."""

import pytest

import sim

NOISE_KEY = "protocol.conditions.noisy.noise.size"
CONDITIONS = {"first": {"condition": "noisy"}, "second": {"condition": "clear"}}


def build_scenario(noise):
    return {
        "cohort": {"n": 6},
        "participant": {"cues": {"size": {"noise": 2}}},
        "protocol": {
            "kind": "discrimination",
            "task": "2ifc",
            "cues": {"size": {}},
            "levels": [-4, -2, -1, 1, 2, 4],
            "repetitions": 10,
            "conditions": {"clear": {}, "noisy": {"noise": {"size": noise}}},
        },
        "analysis": [
            {"name": "noise", "measure": "accuracy"} | CONDITIONS,
            {"name": "above_chance", "measure": "accuracy", "second": 0.5},
        ],
        "null_hypothesis": {NOISE_KEY: 0},
    }


@pytest.mark.parametrize(
    ("noise", "options"),
    [
        (2, {"vary": {NOISE_KEY: [0, 2]}}),
        (2, {"vary": {NOISE_KEY: [2, 0]}, "looks": [4, 8]}),
        (2, {"set": {NOISE_KEY: 0}}),
        (0, {}),
    ],
)
def test_effect_retained_by_null_has_no_rate(noise, options):
    result = sim.power(build_scenario(noise), null=True, reps=20, workers=1, **options)
    rates = result.table.set_index("test")["false_positives"]
    assert rates[["above_chance"]].isna().all()
    assert (rates[["noise"]] <= 0.25).all()
    assert "Do not plan" not in repr(result)


def test_non_numeric_null_gives_no_rate_for_remaining_effect():
    scenario = build_scenario(0) | {"null_hypothesis": {"participant.observer": "full_fusion"}}
    scenario["participant"]["observer"] = "full_fusion"
    table = sim.power(scenario, null=True, reps=20, workers=1).table.set_index("test")
    assert "already is its null" in table["null_leaves"]["above_chance"]
    assert table["false_positives"]["noise"] <= 0.25


def test_incomplete_null_has_same_rate_at_each_varied_value(toy):
    overrides = {"null_hypothesis": {"protocol.effect": 1}}
    result = sim.power(toy, null=True, reps=20, set=overrides, vary={"protocol.effect": [1, 5]}, workers=1)
    first_rate, second_rate = result.table["false_positives"]
    assert first_rate == second_rate > 0.5


def test_fitted_null_removes_reversed_effect_of_any_size():
    conditions = {"clear": {"noise": {"size": 3}}, "noisy": {"noise": {"size": 0}}}
    trials = sim.run("staircase", set={"protocol.conditions": conditions, "cohort.n": 4}, workers=1).trials
    fitted_scenario = sim.fit(trials, scenario="staircase", workers=1).scenario
    changed_scenario = sim.load(fitted_scenario, set={"protocol.conditions.clear.noise.size": 1})
    null_conditions = sim.load(changed_scenario, set=changed_scenario.null_hypothesis).protocol.conditions
    assert null_conditions["clear"].noise == null_conditions["noisy"].noise
