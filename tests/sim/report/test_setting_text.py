"""Scenario keys and their values in words."""

import re

import pytest

import sim
from sim.core.key_paths import iterate_leaves
from sim.results.setting_text import format_key, format_setting, get_key_unit

SCENARIO = {
    "labels": {"tone": "pure_tone", "old": "over 65"},
    "participant": {"cues": {"tone": {"noise": 3}}, "position": {"sd": 9}},
    "protocol": {
        "kind": "questions",
        "groups": {"young": {}, "old": {}},
        "cues": {"tone": {"modality": "auditory", "unit": "deg", "values": [-4, 4]}},
        "trial_types": {"heard": {"ask": "left_right"}},
        "phases": [{"name": "warm_up"}],
    },
}


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("participant.cues.tone.offset", -0.5, "the offset of the pure_tone cue was −0.5 deg"),
        (
            "participant.groups.old.lapse.median",
            1e-5,
            "the median lapse rate in the group over 65 was 0.00001",
        ),
        ("participant.position.sd.log_sd", 0.2, "log SD of the width (SD) of the position prior was 0.2"),
        (
            "participant.position.mean",
            {"dist": "normal", "mean": 1, "sd": 2},
            "normal (mean 1 deg, SD 2 deg)",
        ),
        ("protocol.cues.tone.values", [1, 1, 2], "the values of the pure_tone cue were 1, 1 and 2 deg"),
        ("protocol.phases.0", {"blocks": 2}, "the number of blocks in the phase warm up was 2"),
        ("protocol.stimulus_duration_s", 2, "the stimulus duration was 2 s"),
        ("participant.cues.tone.noise_at.0.5", 2, "the pure_tone cue's noise at the level 0.5 was 2"),
        ("cohort.n.old", 12, "the number of participants in the group over 65 was 12"),
    ],
)
def test_setting_has_noun_labels_and_unit(key, value, expected):
    assert format_setting(sim.load(SCENARIO), key, value).endswith(expected)


@pytest.mark.parametrize("name", ["battery", "cue_conflict", "drugowitsch_2014"])
def test_no_key_of_builtin_scenario_shows_syntax(name):
    scenario = sim.load(name, set={"labels": {}})
    for key, _value in iterate_leaves(scenario.to_dict()["protocol"], "protocol"):
        assert not re.search(r"[_{}.]", format_key(scenario, key) + get_key_unit(scenario, key)), key
    for key in scenario.participant.declared_parameters:
        assert not re.search(r"[_{}.]", format_key(scenario, f"participant.{key}.median")), key
