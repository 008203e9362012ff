"""Timeouts, go/no-go responses, swapped keys and groups in other units, through `analyze` and `fit`."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import sim
from sim.commands.psychometric import psychometric
from sim.core.errors import InputError
from sim.tables import read_counts, read_table
from sim.tables.adapters.trial_logs import read_trial_logs

FEW_REPETITIONS = {"protocol.repetitions": 8}
SCENARIOS = {
    "detect": ("detection", FEW_REPETITIONS),
    "simultaneity": ("binding_window", {}),
    "order": (
        "binding_window",
        {
            "protocol.trial_types.pair.ask": "order",
            "analysis": [{"name": "jnd", "test": "anova", "measure": "jnd", "between": "group"}],
            "expect": [],
        },
    ),
    "localise": ("ventriloquism", {"protocol.repetitions": 1}),
    "unity": ("ventriloquism", {"protocol.repetitions": 1}),
    "left_right": ("drugowitsch_2014", FEW_REPETITIONS),
    "react": ("redundant_signals", FEW_REPETITIONS),
    "2ifc": ("cue_conflict", FEW_REPETITIONS),
    "staircase": ("staircase", {"protocol.groups": {"younger": {}, "older": {}}}),
}


@cache
def simulate_study(name):
    scenario, overrides = SCENARIOS[name]
    return sim.run(scenario, set=overrides | {"cohort.n": 3}, workers=1)


def get_measure(results, name):
    return results.measures.loc[results.measures["measure"] == name, "value"].to_numpy()


def build_reactions():
    """Return trials in which every tenth is a timeout, and the mask of those."""
    index = pd.MultiIndex.from_product([list("abc"), ["auditory", "both", "visual"], range(20)])
    trials = index.to_frame(index=False, name=["participant", "modality", "repetition"])
    trials["rt_s"] = np.random.default_rng(3).uniform(0.2, 0.5, len(trials))
    return trials, trials["repetition"] % 10 == 0


@pytest.mark.parametrize(
    ("key", "timeout_code", "timeout_s"),
    [
        ("space", "None", 2.003),
        ("b", "", 1.5),
        (1, "", 9999),
        ("space", "timeout", 1.999),
        (32, 99, 2),
        (1, 0, 0),
        (None, None, 2),
    ],
)
def test_timeout_counts_as_missed(key, timeout_code, timeout_s):
    trials, is_timeout = build_reactions()
    expected_means = trials[~is_timeout].groupby(["participant", "modality"])["rt_s"].mean()
    trials.loc[is_timeout, "rt_s"] = timeout_s
    if key is not None:
        trials["response"] = np.where(is_timeout, str(timeout_code), str(key))
    steps = [{"trim": "rt_s", "above": 1.2}, {"name": "race", "test": "race_model"}]
    overrides = {"analysis": steps, "null_leaves": {}, "expect": []}
    results = sim.analyze("redundant_signals", trials, reps=0, set=overrides)
    assert sorted(get_measure(results, "rt_s")) == pytest.approx(sorted(expected_means))
    assert get_measure(results, "missed") == pytest.approx([0.1] * 9)


def test_key_press_after_deadline_is_a_reaction():
    trials, is_late = build_reactions()
    trials.loc[is_late, "rt_s"] = 2.4
    results = sim.analyze("redundant_signals", trials.assign(response="space"), reps=0)
    assert get_measure(results, "rt_s").mean() == pytest.approx(trials["rt_s"].mean())


def test_go_no_go_responses_need_a_code_for_no_go():
    run = simulate_study("detect")
    trials = run.trials.assign(response=run.trials["response"].map({1: "space"}))
    with pytest.raises(InputError, match=r"go/no-go.*recode='response=space:1,:0'"):
        sim.analyze(run.scenario, trials, recode="response=space:1", reps=0)
    results = sim.analyze(run.scenario, trials, recode="response=space:1,:0", reps=0)
    counts = run.trials.groupby(["participant", "condition", "present"])["response"].agg(["sum", "size"])
    z_scores = ((counts["sum"] + 0.5) / (counts["size"] + 1)).map(norm.ppf).unstack()
    assert get_measure(results, "d_prime") == pytest.approx((z_scores[1] - z_scores[0]).to_numpy())


def test_one_participant_with_go_no_go_responses_is_excluded():
    run = simulate_study("detect")
    is_blank = (run.trials["participant"] == "P03") & (run.trials["response"] == 0)
    results = sim.analyze(
        run.scenario, run.trials.assign(response=run.trials["response"].mask(is_blank)), reps=0
    )
    assert results.participants["reason"].str.contains("go/no-go").tolist() == [False, False, True]


def test_go_no_go_responses_are_rejected_without_a_scenario():
    trials = pd.DataFrame(
        {"level": range(8), "key": [None, None, None, 1] + [1] * 4, "target": [None, 1] * 4}
    )
    with pytest.raises(InputError, match="go/no-go"):
        read_counts(trials, task="2ifc", level="level", response="key")
    with pytest.raises(InputError, match="go/no-go"):
        read_table(trials, score="key=target")


def build_reversed_trials(trials, question, participants):
    is_reversed = trials["participant"].isin(participants)
    if question in ("localise", "unity"):
        is_reversed &= trials["question"] == question
    response_sum = {"localise": 0, "2ifc": 3}.get(question, 1)
    responses = trials["response"].mask(is_reversed, response_sum - trials["response"])
    return trials.assign(response=responses).drop(columns="correct", errors="ignore")


@pytest.mark.parametrize("question", [name for name in SCENARIOS if name != "staircase"])
def test_reversed_responses_are_detected_for_every_question(question, caplog):
    run = simulate_study(question)
    participants = run.participants["participant"].tolist()
    read_trial_logs(run.scenario, run.trials)
    assert "below chance" not in caplog.text
    trials = build_reversed_trials(run.trials, question, participants[1:2])
    sim.analyze(run.scenario, trials, reps=0)
    assert f"to {question} with the stimuli is far below chance for {participants[1]}, so" in caplog.text


def test_inverted_oddity_scores_are_detected_above_guess_rate(caplog):
    run = sim.run("metamers", set={"cohort.n": 3}, workers=1)
    correct = run.trials["correct"].mask(run.trials["participant"] == "P02", 1 - run.trials["correct"])
    read_trial_logs(run.scenario, run.trials.assign(correct=correct))
    assert "far below chance for P02, so" in caplog.text


def test_group_with_responses_in_radians_is_rejected():
    run = simulate_study("localise")
    is_position = run.trials["question"] == "localise"
    radians = run.trials["response"].mask(is_position, np.radians(run.trials["response"]))
    trials = pd.concat([run.trials.assign(group="a"), run.trials.assign(group="b", response=radians)])
    with pytest.raises(InputError, match=r"response in test \(group b\).* deg"):
        read_trial_logs(sim.load(run.scenario, set={"protocol.groups": {"a": {}, "b": {}}}), trials)


def test_fit_excludes_reversed_minority_and_rejects_majority():
    run = simulate_study("detect")
    study = read_trial_logs(run.scenario, build_reversed_trials(run.trials, "detect", ["P02"]))
    assert [participant.name for participant in study.groups[0]] == ["P01", "P03"]
    with pytest.raises(InputError, match="far below chance for P01, P02"):
        sim.fit(build_reversed_trials(run.trials, "detect", ["P01", "P02"]), scenario=run.scenario)


def test_following_a_conflicting_cue_is_not_a_reversal(caplog):
    """Every participant points at the light, which is always on the side opposite to the sound."""
    run = simulate_study("localise")
    trials = run.trials.query("question == 'localise' and cue == 'auditory' and auditory == -visual")
    trials = pd.concat([trials.assign(response=trials["visual"])] * 3).drop(columns=["trial", "onset_s"])
    read_trial_logs(run.scenario, trials)
    assert "below chance" not in caplog.text


@pytest.mark.parametrize(
    ("name", "column", "group", "factor", "message"),
    [
        (
            "simultaneity",
            "soa_ms",
            "adults",
            1e-3,
            r"group adults\) seems to be in seconds, not the scenario's ms",
        ),
        ("order", "soa_ms", "children", 10, r"group children\) seems to be in another unit"),
        ("staircase", "level", "older", 0.1, r"group older\) seems to be in centimetres"),
        ("staircase", "level", "younger", 1 / 2.54, r"group younger\) seems to be in another unit"),
    ],
)
def test_group_in_another_unit_is_rejected(name, column, group, factor, message):
    run = simulate_study(name)
    factors = np.where(run.trials["group"] == group, factor, 1)
    with pytest.raises(InputError, match=message):
        sim.analyze(run.scenario, run.trials.assign(**{column: run.trials[column] * factors}), reps=0)


def test_group_with_times_in_milliseconds_is_rejected():
    trials, _ = build_reactions()
    slow_trials = trials.query("participant != 'c'").assign(
        group="older", rt_s=lambda rows: rows["rt_s"] * 1000
    )
    trials = pd.concat([trials.assign(group="younger"), slow_trials])
    with pytest.raises(InputError, match=r"group older.*milliseconds"):
        sim.analyze(
            "redundant_signals", trials, reps=0, set={"protocol.groups": {"younger": {}, "older": {}}}
        )


def test_groups_with_very_different_thresholds_pass_unit_check():
    scenario = simulate_study("staircase").scenario
    noises = {"younger": 0.1, "older": 60}
    groups = {group: {"cues": {"size": {"noise": noise}}} for group, noise in noises.items()}
    limits = {"protocol.staircase.min": 0.001, "protocol.staircase.max": 2000}
    run = sim.run(scenario, set={"participant.groups": groups} | limits, workers=1)
    study = read_trial_logs(sim.load(scenario, set=limits), run.trials)
    assert [len(group) for group in study.groups] == [3, 3]


def test_psychometric_warns_of_reversed_participant(caplog):
    yes_counts = {"a": [2, 8, 22, 28], "b": [28, 22, 8, 2], "c": [1, 9, 20, 29]}
    counts = pd.DataFrame(yes_counts).assign(level=[-3, -1, 1, 3]).melt("level").assign(total=30)
    psychometric(counts, task="2ifc", level="level", response="value", total="total", subject="variable")
    assert "far below chance for b, so" in caplog.text
