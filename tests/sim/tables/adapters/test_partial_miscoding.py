"""Faults that affect only some rows: stray keys, one reversed cell, clustered timeouts and caps lock."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import sim
from sim.core.errors import InputError
from sim.tables import read_counts, read_table
from sim.tables.adapters.trial_logs import read_trial_logs


@cache
def simulate_study(scenario, repetitions):
    return sim.run(scenario, set={"cohort.n": 3, "protocol.repetitions": repetitions}, workers=1)


def simulate_detection():
    run = simulate_study("detection", 8)
    return run.scenario, run.trials[["participant", "condition", "present", "response"]].copy()


@pytest.mark.parametrize("stray_count", [1, 4])
def test_stray_keys_do_not_hide_go_no_go_responses(stray_count):
    scenario, trials = simulate_detection()
    stray_rows = trials.query("response == 0").groupby("participant").head(stray_count).index
    trials["response"] = trials["response"].where((trials["response"] == 1) | trials.index.isin(stray_rows))
    with pytest.raises(InputError, match="go/no-go"):
        read_trial_logs(scenario, trials)
    with pytest.raises(InputError, match="go/no-go"):
        read_counts(trials, task="2ifc", level="present", response="response")


def test_conservative_observers_with_timeouts_and_instruction_rows_are_read():
    scenario, trials = simulate_detection()
    yes_rows = trials.query("present == 1").groupby("participant").head(2).index
    trials["response"] = np.where(trials.index % 10 == 9, np.nan, trials.index.isin(yes_rows))
    study = read_trial_logs(scenario, pd.concat([trials, trials[["participant"]]]))
    assert len(study.groups[0]) == 3


def test_press_only_log_is_rejected_or_excluded():
    scenario, trials = simulate_detection()
    is_press = trials["response"] == 1
    with pytest.raises(InputError, match="key presses only"):
        read_trial_logs(scenario, trials[is_press])
    study = read_trial_logs(scenario, trials[is_press | (trials["participant"] != "P02")])
    assert [participant.name for participant in study.groups[0]] == ["P01", "P03"]


@pytest.mark.parametrize(
    ("scenario", "repetitions", "query", "response_sum", "cell"),
    [
        ("ventriloquism", 1, "question == 'localise' and cue == 'auditory'", 0, "cue = auditory"),
        (
            "ventriloquism",
            1,
            "cue == 'visual' and reliability == 'high'",
            0,
            "cue = visual and reliability = high",
        ),
        ("detection", 12, "condition == 'with_sound'", 1, "condition = with_sound"),
    ],
)
def test_reversal_in_one_cell_is_detected(scenario, repetitions, query, response_sum, cell, caplog):
    run = simulate_study(scenario, repetitions)
    read_trial_logs(run.scenario, run.trials)
    assert "below chance" not in caplog.text
    trials = run.trials.drop(columns="correct", errors="ignore")
    rows = trials.query(f"participant == 'P02' and {query}").index
    trials.loc[rows, "response"] = response_sum - trials.loc[rows, "response"]
    study = read_trial_logs(run.scenario, trials)
    assert [participant.name for participant in study.groups[0]] == ["P01", "P03"]
    assert f"at {cell}, the agreement" in caplog.text


@pytest.mark.parametrize(
    ("timeout_s", "jitter_s", "codes"),
    [
        (1.9995, 0, None),
        (1.0, 0.016, None),
        (2.0, 0.01, None),
        ([0.8, 1.0, 1.5], 0, None),
        (1.5, 0, (32, 99)),
    ],
)
def test_times_that_cluster_at_the_maximum_are_timeouts(timeout_s, jitter_s, codes):
    rng = np.random.default_rng(3)
    index = pd.MultiIndex.from_product([range(3), ["auditory", "both", "visual", "catch"], range(10)])
    trials = index.to_frame(index=False, name=["participant", "modality", "repetition"])
    trials["rt_s"] = rng.uniform(0.2, 0.5, len(trials))
    is_timeout = (trials["modality"] == "catch") | (trials["repetition"] == 0)
    expected_times = trials["rt_s"].mask(is_timeout)
    timeouts_s = np.resize(timeout_s, 3)[trials["participant"]] + jitter_s * rng.uniform(
        -0.5, 0.5, len(trials)
    )
    trials["rt_s"] = expected_times.fillna(pd.Series(timeouts_s))
    if codes:
        trials["response"] = np.where(is_timeout, codes[1], codes[0])
    study = read_trial_logs(sim.load("redundant_signals"), trials)
    times = np.concatenate([participant.log["rt_s"] for participant in study.groups[0]])
    np.testing.assert_allclose(times, expected_times)


@pytest.mark.parametrize("resolution_s", [0.001, 1 / 60, 0.05])
def test_rounded_times_are_not_timeouts(resolution_s):
    index = pd.MultiIndex.from_product([range(5), ["auditory", "both", "visual"], range(50)])
    trials = index.to_frame(index=False, name=["participant", "modality", "repetition"])
    times = np.random.default_rng(4).lognormal(-1.1, 0.2, len(trials))
    trials["rt_s"] = resolution_s * np.round(times / resolution_s)
    study = read_trial_logs(sim.load("redundant_signals"), trials)
    assert all(np.isfinite(participant.log["rt_s"]).all() for participant in study.groups[0])


@pytest.mark.parametrize("participant_count", [1, 3])
def test_partial_caps_lock_is_merged_with_a_warning(participant_count, caplog):
    keys = list("fjFJ" + "fjfj" * (participant_count - 1))
    trials = pd.DataFrame({"id": np.arange(len(keys)) // 4, "key": keys, "target": "f"})
    table = read_table(trials, participant_columns=["id"], recode="key=f:0,j:1")
    assert table.columns.parse_numbers("key").tolist() == [0, 1] * 2 * participant_count
    assert "takes F as f" in caplog.text
    table = read_table(trials, participant_columns=["id"], score="key=target")
    assert table.columns.parse_numbers("correct").tolist() == [1, 0] * 2 * participant_count
    assert "F is taken as f" in caplog.text


@pytest.mark.parametrize(
    ("labels", "ids"),
    [(["a", "A"], [1, 1, 2, 2]), (["AV", "av"], [1, 1, 2, 2]), (["Av", "aV"], [1, 2, 3, 4])],
)
def test_numeric_recoding_retains_distinct_conditions(labels, ids):
    trials = pd.DataFrame({"id": ids, "condition": labels * 2})
    table = read_table(trials, participant_columns=["id"], recode=f"condition={labels[0]}:1,b:2")
    assert list(table.columns.parse_labels("condition")) == ["1", labels[1]] * 2


def test_exclusion_reason_names_missing_cells():
    run = simulate_study("ventriloquism", 1)
    trials = run.trials.assign(visual=run.trials["visual"] + 1.5 * (run.trials["participant"] == "P01"))
    reasons = sim.analyze(run.scenario, trials, reps=0).participants["reason"]
    assert reasons.str.contains("cells of bias are missing").tolist() == [True, False, False]
