"""Jittered and unplanned stimuli are analysed, and do not affect other participants."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import sim
from sim.protocols.questions.nominal_levels import round_to_planned_levels

POSITIONS = [-8, 0, 8]
SCENARIO = {
    "cohort": {"n": 5},
    "participant": {"observer": "causal_inference", "cues": {"tone": {"noise": 5}, "flash": {"noise": 2}}},
    "protocol": {
        "kind": "questions",
        "cues": {"tone": {"values": POSITIONS}, "flash": {"values": POSITIONS}},
        "trial_types": {
            "alone": {"cues": "tone", "ask": "localise"},
            "both": {"ask": ["localise tone", "unity", "left_right tone"]},
        },
        "scale": {"low": -50, "high": 50},
        "repetitions": 12,
    },
}


@cache
def run_study():
    return sim.run(SCENARIO, workers=1)


def select_other_participants(results):
    measures = results.measures.query("participant != 'P02'").reset_index(drop=True)
    return measures[run_study().measures.columns]


@pytest.mark.parametrize("decimals", [1, 9])
def test_jittered_stimuli_count_at_their_planned_levels(decimals):
    expected = run_study()
    trials = expected.trials.copy()
    trials[["tone", "flash"]] += np.random.default_rng(1).uniform(-1, 1, (len(trials), 2)).round(decimals)
    results = sim.analyze(SCENARIO, trials, reps=0)
    key_columns = expected.measures.columns.drop("value")
    pd.testing.assert_frame_equal(results.measures[key_columns], expected.measures[key_columns])
    assert (results.tests["n"] == 5).all()
    for measure, tolerance in (("same", 1e-12), ("bias", 0.07), ("sd", 0.3)):
        is_selected = results.measures["measure"] == measure
        difference = results.measures["value"] - expected.measures["value"]
        assert difference[is_selected].abs().max() < tolerance


@pytest.mark.parametrize(("row_count", "flash"), [(1, 0.1), (1, 35), (40, 3), (40, 35), (9, np.nan)])
def test_unplanned_stimuli_do_not_affect_other_participants(row_count, flash):
    expected = run_study()
    trials = expected.trials.copy()
    rows = trials.query("participant == 'P02' and flash == 0").index[:row_count]
    trials.loc[rows, "flash"] = flash
    results = sim.analyze(SCENARIO, trials, reps=0)
    assert (results.participants.query("participant != 'P02'")["reason"] == "").all()
    assert (results.tests["n"] >= 4).all()
    pd.testing.assert_frame_equal(select_other_participants(results), select_other_participants(expected))


def test_missing_disparity_omits_a_participant_from_its_tests_only():
    trials = run_study().trials.query("not (participant == 'P02' and question == 'unity' and tone == flash)")
    counts = sim.analyze(SCENARIO, trials, reps=0).tests.set_index("test")["n"]
    assert (counts["same:disparity"], counts["bias:disparity"]) == (4, 5)


@pytest.mark.parametrize("values", [[0, 6, 12], [0, 2.5, 5, 7.5, 10], [0, 5, 10, 30]])
def test_different_grid_is_not_rounded_to_the_planned_levels(values):
    levels = round_to_planned_levels(
        np.array(values, float), np.full(len(values), 20.0), np.array([0.0, 5, 10])
    )
    assert levels.tolist() == values
