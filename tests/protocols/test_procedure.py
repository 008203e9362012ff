"""The sentences on the procedure, and the measures' units, against the trials of simulated participants."""

import re

import numpy as np
import pytest

import sim
from sim.introspection.dry_run import simulate_dry_run
from sim.protocols.procedure_text import format_values
from sim.protocols.trials_table import build_trials_table
from sim.results.procedure import describe_procedure
from sim.scenario.discovery import BUILTIN_SCENARIOS
from tests.validation.generators import list_cases

WEIGHTS = {
    "kind": "discrimination",
    "task": "2ifc",
    "cues": {"seen_size": {"unit": "cm"}, "heft": {"modality": "haptic", "unit": "cm"}},
    "standard": 1,
    "levels": [-1, 0, 2, 3],
    "spread": 1.5,
    "repetitions": 3,
    "catch": 0.15,
    "trial_s": 2.5,
    "conditions": {"touch": {"cues": "heft"}, "sight": {"cues": "seen_size"}, "pair": {}, "unused": {}},
    "factors": {"fog": {"thin": {}, "thick": {"noise": {"seen_size": 0.7}}}, "conflict": [-1, 0, 1]},
    "phases": [
        {"name": "before", "conditions": ["touch", "sight", "pair"], "blocks": 2},
        {"name": "drill", "conditions": [], "training": {"condition": "touch", "trials": 9, "span": 2}},
        {"name": "after", "conditions": ["touch", "sight", "pair"], "blocks": 2, "new_day": True},
    ],
}
POINTING = {
    "kind": "questions",
    "cues": {"tone": {"modality": "auditory", "unit": "deg", "values": [-6, 0, 6]}, "dot": {"unit": "deg"}},
    "trial_types": {
        "alone": {"cues": "tone", "ask": "localise", "times": 2},
        "pair": {"disparity": [-4, 8], "ask": ["localise tone", "unity"]},
    },
    "factors": {"asynchrony_s": [0, 0.2]},
    "scale": {"low": -30, "high": 30},
    "repetitions": 2,
}


def load_protocol(protocol):
    cues = {name: {"noise": 1} for name in protocol["cues"]}
    return sim.load({"protocol": protocol, "participant": {"cues": cues}})


def format_procedure(protocol, **sections):
    return " ".join(describe_procedure(sim.load({"protocol": protocol, **sections})))


def simulate_trials(scenario):
    """Return the trials of one participant of each group, with one row per trial, by group."""
    logs = {
        scenario.groups[participant_id.group_index]: simulation.log
        for participant_id, simulation in simulate_dry_run(scenario).items()
    }
    return {
        group: build_trials_table([("", group, log)]).drop_duplicates("onset_s")
        for group, log in logs.items()
    }


def parse_count(text):
    return int(text.replace(",", ""))


def parse_values(text):
    """Return the numbers of a list, or of a range with a step."""
    values = [float(value.replace("−", "-")) for value in re.findall(r"−?\d+(?:\.\d+)?", text)]
    if " in steps of " in text:
        low, high, step = values
        return np.linspace(low, high, round((high - low) / step) + 1)
    return values


def assert_numbers_match_trials(scenario):
    for group, trials in simulate_trials(scenario).items():
        for task_name, task in scenario.protocol.group_protocols[group].get_subprotocols().items():
            text = " ".join(task.describe_procedure(scenario.display_labels))
            assert_task_matches_trials(
                text, trials[trials["task"] == task_name] if task_name else trials, task
            )


def assert_task_matches_trials(text, trials, task):
    assert "_" not in text and not re.search(r"[ (“]-\d", text)
    if "depended on the responses" not in text:
        is_minimum, count = re.search(r"had (at least )?([\d,]+) trials in all", text).groups()
        assert len(trials) >= parse_count(count) if is_minimum else len(trials) == parse_count(count)
    if duration := re.search(r"in all, of ([\d.]+) s each\.", text):
        assert trials["onset_s"].diff().min() == pytest.approx(float(duration[1]))
    cells = re.search(r"The design had ([\d,]+) cell", text)
    if cells and task.kind == "discrimination":
        assert len(trials.drop_duplicates(["condition", *task.factors])) == parse_count(cells[1])
    if levels := re.search(r"and the comparison had (\d+) levels: (.*?)\. [A-Z]", text):
        presented_levels = sorted(set(trials.loc[trials["kind"] == "test", "level"]))
        stated_levels = parse_values(levels[2])
        assert len(stated_levels) == int(levels[1])
        if "QUEST+" in text:
            assert np.isclose(np.c_[presented_levels], stated_levels).any(axis=1).all()
        else:
            assert presented_levels == pytest.approx(stated_levels)


def test_discrimination_states_its_trials():
    scenario = load_protocol(WEIGHTS)
    assert_numbers_match_trials(scenario)
    text = " ".join(describe_procedure(scenario))
    trials = simulate_trials(scenario)["all"]
    block = trials.query("phase == 'after' and block == 2")
    test_counts = block.query("kind == 'test'").groupby(
        ["condition", "fog", "conflict", "level"], dropna=False
    )
    assert set(test_counts.size()) == {3}
    catch_count = (block["kind"] == "catch").sum()
    for expected in (
        "the seen size cue (visual, in cm) and the heft cue (haptic, in cm)",
        "The standard was 1 cm, and the comparison had 4 levels: −2, −0.5, 2.5 and 4 cm.",
        "“thick” (noise of SD 0.7 cm added to the seen size cue); it was crossed with every condition except "
        "“touch”.",
        "−1, 0 and 1 cm; it was crossed only with “pair”.",
        "9 cells (1 for “touch”, 2 for “sight” and 6 for “pair”)",
        "A conflict put the seen size cue of the standard half that amount above",
        "In each of the phases “before” and “after”, participants completed 2 blocks, 60 s apart, each with "
        f"3 trials per level in each cell, plus {catch_count} catch trials",
        "9 training trials of “touch” within 2 cm of the standard",
        "The phase “after” began on a new day.",
    ):
        assert expected in text
    assert "unused" not in text


def test_questions_state_their_trials():
    scenario = load_protocol(POINTING)
    assert_numbers_match_trials(scenario)
    text = " ".join(describe_procedure(scenario))
    pairs = simulate_trials(scenario)["all"].dropna(subset="dot")
    assert set(pairs["dot"] - pairs["tone"]) == {-4, 8}
    assert set((pairs["dot"] + pairs["tone"]) / 2) == {-6, 0, 6}
    assert len(pairs.drop_duplicates(["tone", "dot", "asynchrony_s"])) == 12
    for expected in (
        "the tone cue took the values −6, 0 and 6 deg.",
        "the position of the tone cue and whether the cues had one cause; disparities of −4 and 8 deg",
        "put that cue half the disparity below the value, and the dot cue half the disparity above",
        "15 stimuli (3 for “alone” and 12 for “pair”)",
        "each stimulus 2 times per repetition",
        "scale from −30 to 30 deg",
    ):
        assert expected in text
    assert "dot cue took" not in text


def test_setting_that_every_level_replaces_is_not_stated():
    factors = {"sense": {"eye": {"cues": "seen_size"}, "hand": {"cues": "heft"}}}
    text = format_procedure(
        WEIGHTS | {"factors": factors, "conditions": {"main": {}}, "phases": [{"name": "a"}]}
    )
    assert "“hand” (the heft cue alone)" in text and "both cues" not in text


def test_label_text_is_unchanged():
    labels = {"thick": "{x}_1 <b>", "heft": "the Weight cue", "before": 1, "threshold": "σ_hat"}
    text = format_procedure(WEIGHTS, labels=labels)
    for expected in ("“{x}_1 <b>”", "(the Weight cue alone)", "“1”, “drill”", "The σ_hat was"):
        assert expected in text


def test_groups_are_named_only_where_they_differ():
    groups = {"young": {}, "old": {"repetitions": 5}, "middle_aged": {}}
    text = format_procedure(POINTING | {"groups": groups})
    assert "In the groups “young” and “middle aged”, participants completed 2 repetitions" in text
    assert "In the group “old”, each participant had 90 trials" in text
    assert text.count("On each trial") == 1 and "same procedure" not in text


def test_battery_describes_identical_tasks_once():
    tasks = {"first": POINTING, "second": WEIGHTS, "third": POINTING}
    text = format_procedure(
        {"kind": "battery", "tasks": tasks, "groups": {"a": {}, "b": {"tasks": {"second": {}}}}}
    )
    assert "In the group “b”, participants completed the task “second”." in text
    assert "The tasks “first” and “third” were each as follows." in text and text.count("On each trial") == 2


def test_large_design_is_summarised():
    conditions = {f"c{index}": {"noise": {"heft": (index + 1) / 10}} for index in range(100)}
    phases = [{"name": f"p{index}", "repetitions": index % 35 + 1, "new_day": True} for index in range(70)]
    protocol = WEIGHTS | {"conditions": conditions, "phases": phases, "factors": {}}
    text = format_procedure(protocol)
    assert "noise of SD 0.1 to 10 cm in steps of 0.1 cm" in text and len(text) < 3500
    assert len(format_procedure(protocol | {"design": "between", "phases": phases[:1]})) < 4000


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([2, -0.0, 2, -1e-5], "−0.00001, 0, 2 and 2 mm"),
        (np.linspace(-1, 1, 21), "−1 to 1 mm in steps of 0.1 mm"),
        (np.arange(30) ** 2, "0 to 841 mm (30 values, in uneven steps of 1 to 57 mm)"),
    ],
)
def test_values_are_listed_or_summarised(values, expected):
    assert format_values(values, "mm") == expected


def test_units_follow_the_selected_cells():
    cues = {"length": {"unit": "mm"}, "slant": {"unit": "deg"}}
    conditions = {
        "a": {"cues": "length"},
        "b": {"cues": "slant"},
        "c": {"cues": "slant", "direction": {"slant": 2}},
    }
    sizes = {
        "kind": "discrimination",
        "task": "2ifc",
        "levels": [-1, 1],
        "cues": cues,
        "conditions": conditions,
    }
    tasks = {"sizes": sizes, "pointing": POINTING, "ernst": {"kind": "ernst"}}
    protocol = sim.load({"protocol": {"kind": "battery", "tasks": tasks}}).protocol
    for measure, levels, expected in (
        ("threshold", {}, ""),
        ("threshold", {"task": ["sizes"], "condition": ["a"]}, "mm"),
        ("pse", {"condition": ["b"]}, "deg"),
        ("pse", {"condition": ["a", "b"]}, ""),
        ("pse", {"condition": ["c"]}, ""),
        ("error", {}, "deg"),
        ("bias", {}, ""),
        ("threshold", {"task": ["ernst"], "direction": []}, "JND"),
        ("threshold", {"task": ["ernst"], "phase": ["control"]}, "natural log units"),
    ):
        assert protocol.get_measure_unit(measure, levels) == expected
    assert sim.load("redundant_signals").protocol.get_measure_unit("redundancy_gain_s", {}) == "s"


@pytest.mark.slow
@pytest.mark.parametrize("name", BUILTIN_SCENARIOS)
def test_builtin_scenario_states_its_trials(name):
    assert_numbers_match_trials(sim.load(name))


@pytest.mark.slow
@pytest.mark.parametrize("case", list_cases(range(3)), ids=str)
def test_generated_scenario_states_its_trials(case):
    assert_numbers_match_trials(sim.load(case.generate().scenario))
