"""A key without effect is rejected with the key that masks it, and no other key is rejected."""

import pytest

import sim
from sim.core.errors import InputError
from sim.introspection.override_validation import load_with_validated_overrides, validate_key_has_effect

NOISE_DISTRIBUTION = {"dist": "lognormal", "median": 2, "log_sd": 0.2}
TWO_CONDITIONS = {
    "participant": {"cues": {"dim": {"noise": NOISE_DISTRIBUTION}, "bright": {"noise": NOISE_DISTRIBUTION}}},
    "protocol": {
        "kind": "discrimination",
        "task": "2ifc",
        "levels": [-6, -2, 2, 6],
        "repetitions": 10,
        "cues": {"dim": {}, "bright": {}},
        "conditions": {"dim": {"cues": "dim"}, "bright": {"cues": "bright"}},
    },
    "uncertainty": {"samples": [{"people": 8, "errors": {"cues.dim.noise": 0.1, "cues.bright.noise": 0.1}}]},
}
CONDITION_LEVELS = {f"protocol.conditions.{name}.levels": [-4, -1, 1, 4] for name in ("dim", "bright")}
STAIRCASE = {"protocol.staircase": {"start": [4], "steps": [2], "trials": 12, "discard": 0}}
GROUPS = {"protocol.groups": {"young": {"repetitions": 6}, "old": {}}}
FUSED = {"protocol.conditions.bright.cues": ["dim", "bright"]}
HIGH_LAPSE = {"lapse": 0.1}
HIGH_LAPSE_IN_ALL_GROUPS = GROUPS | {"participant.groups": {"young": HIGH_LAPSE, "old": HIGH_LAPSE}}


def run_power_varying(overrides, key, values):
    return sim.power(sim.load(TWO_CONDITIONS, set=overrides), 2, vary={key: values}, reps=1, workers=1)


@pytest.mark.parametrize(
    ("overrides", "key", "values", "masking_key"),
    [
        (STAIRCASE, "protocol.repetitions", [3, 30], "protocol.staircase"),
        (CONDITION_LEVELS, "protocol.levels", [[1, 2], [1, 3]], "protocol.conditions.dim.levels"),
        ({"protocol.phases.0.repetitions": 8}, "protocol.repetitions", [3, 30], "phases.0.repetitions"),
        (GROUPS | {"protocol.groups.old.repetitions": 7}, "protocol.repetitions", [3, 4], "groups.young.rep"),
        (HIGH_LAPSE_IN_ALL_GROUPS, "participant.lapse", [0.2, 0.3], "old"),
        ({"uncertainty.smallest_effect": 1.2}, "participant.cues.dim.noise.median", [1, 3], "smallest_"),
        ({}, "participant.observer", ["independent", "full_fusion"], "protocol.conditions"),
        ({}, "participant.touch.acuity", [2, 3], "protocol.cues"),
        ({"protocol.task": "oddity"}, "protocol.order", ["standard_first", "random"], "protocol"),
        (FUSED, "participant.causal.common", [0.1, 0.9], "participant.observer"),
        (FUSED, "participant.coupling.rate_without_feedback", [0.3, 1], "coupling.learning_rate"),
    ],
)  # fmt: skip
def test_key_without_effect_is_rejected(overrides, key, values, masking_key):
    with pytest.raises(InputError, match=f"`vary` {key} has no effect.*{masking_key}"):
        run_power_varying(overrides, key, values)
    with pytest.raises(InputError, match=f"`set` {key} has no effect.*{masking_key}"):
        sim.run(sim.load(TWO_CONDITIONS, set=overrides), set={key: values[0]})


@pytest.mark.parametrize(
    ("overrides", "key", "values"),
    [
        ({}, "participant.lapse", [1e-9, 2e-9]),
        ({}, "participant.cues.dim.noise.log_sd", [0.1, 0.2]),
        ({}, "protocol.trial_s", [2, 3]),
        ({}, "protocol.design", ["within", "between"]),
        ({}, "protocol.lapse", [0.01, 0.02]),
        (STAIRCASE, "protocol.staircase.max", [1e5, 1e6]),
        (GROUPS | {"participant.groups": {"young": HIGH_LAPSE}}, "participant.groups.young.lapse", [0, 1e-9]),
    ],
)
def test_key_with_rare_or_indirect_effect_is_accepted(overrides, key, values):
    assert run_power_varying(overrides, key, values).table[key].nunique() == 2


def test_key_with_effect_in_one_case_or_under_null_is_accepted():
    scenario = sim.load(TWO_CONDITIONS, set=FUSED)
    common_key = "participant.causal.common"
    observers = {"participant.observer": ["independent", "causal_inference"]}
    assert len(sim.power(scenario, 2, vary=observers | {common_key: [0.1, 0.9]}, reps=1).table) == 4
    assert len(sim.power(scenario, 2, vary=observers, set={common_key: 0.1}, reps=1).table) == 2
    null_override = {"null_hypothesis": {"participant.observer": "causal_inference"}}
    assert (
        len(sim.power(scenario, 2, vary={common_key: [0.1, 0.9]}, set=null_override, null=True, reps=1).table)
        == 2
    )


def test_key_used_in_rare_plugin_branch_is_accepted(toy):
    plugin_path = toy.with_suffix(".py")
    rare_branch = "if crash_sample < 1e-9:\n            score += self.sleep_s"
    source = plugin_path.read_text().replace("time.sleep(self.sleep_s)", rare_branch)
    plugin_path.write_text(
        source.replace("    sleep_s: float", "    unused_key: float = 0\n    sleep_s: float")
    )
    assert load_with_validated_overrides(toy, set={"protocol.sleep_s": 1}).protocol.sleep_s == 1
    with pytest.raises(InputError, match="has no effect"):
        load_with_validated_overrides(toy, set={"protocol.unused_key": 1})


def test_overriding_groups_are_named_in_warning():
    (warning,) = run_power_varying(GROUPS, "protocol.repetitions", [5, 9]).warnings
    assert "young" in warning and "old" not in warning


def test_describe_and_free_agree_with_validation():
    scenario = sim.load(TWO_CONDITIONS, set=STAIRCASE)
    keys = set(sim.describe(scenario).parameters["key"])
    assert {"participant.lapse", "participant.cues.dim.noise", "protocol.staircase.trials"} <= keys
    assert keys.isdisjoint({"protocol.repetitions", "participant.observer", "participant.coupling.variance"})
    validate_key_has_effect(scenario, "participant.cues.dim.noise.median", "`free`")
    with pytest.raises(InputError, match=r"`free` participant\.coupling\.variance has no effect"):
        validate_key_has_effect(scenario, "participant.coupling.variance", "`free`")


def test_run_lists_only_accessed_parameters():
    result = sim.run(TWO_CONDITIONS, set={"cohort.n": 2})
    assert "cues.dim.noise" in result.participants
    assert not result.participants.columns.str.match("shapes|causal|coupling|touch").any()
    assert "coupling prior observer" not in result._repr_html_()


def test_key_set_by_null_has_no_effect():
    median_key = "participant.cues.dim.noise.median"
    overrides = {"null_hypothesis": {median_key: 2, "uncertainty": None}, "uncertainty.smallest_effect": 1.2}
    with pytest.raises(InputError, match="smallest_effect"):
        sim.power(TWO_CONDITIONS, set=overrides | {median_key: 3}, null=True, reps=1)
