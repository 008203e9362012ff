"""The two JSON files hold the levels that PsychoPy 2026.2.5 (StairHandler) and questplus 2023.1
chose for our random rules and responses."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import norm

import sim
from sim.core.errors import InputError
from sim.protocols.scheduling.adaptive import MAX_TRACK_TRIALS
from sim.protocols.scheduling.quest import Quest, QuestTracks
from sim.protocols.scheduling.staircase import Staircase, StaircaseTracks


def load_recordings(file_name):
    return json.loads(Path(__file__).with_name(file_name).read_text("utf-8"))


def create_track(**settings):
    rule = Staircase(**settings)
    return StaircaseTracks(rule, np.array(rule.start))


def estimate_track(levels, is_correct, **settings):
    rule = Staircase(**{"start": 4, "steps": 1, "down": 1, "trials": 7, "discard": 2} | settings)
    return rule.estimate_thresholds(
        np.zeros(len(levels), int), np.array(levels, float), np.array(is_correct, bool), 1
    )


def apply_responses(track, responses):
    levels = []
    for response in responses:
        assert not track.is_finished
        levels.append(track.levels[0])
        track.record_responses(np.array([0]), *np.full((2, 1), response == "1"))
    assert track.is_finished
    return levels


@pytest.mark.parametrize("recording", load_recordings("psychopy_tracks.json"))
def test_staircase_levels_and_length_match_psychopy(recording):
    track = create_track(**recording["rule"], discard=0)
    assert apply_responses(track, recording["responses"]) == pytest.approx(recording["levels"], abs=1e-6)
    assert track.reversal_counts[0] == recording["reversals"]


@pytest.mark.parametrize("recording", load_recordings("questplus_tracks.json"))
def test_quest_levels_and_estimates_match_questplus(recording):
    rule = Quest(trials=60, threshold=(0.5, 10), pse_within=3)
    levels = apply_responses(
        QuestTracks(rule, "2ifc", [tuple(np.arange(-8, 8.5, 0.5))], 1), recording["responses"]
    )
    assert levels == recording["levels"]
    hits = np.array(list(recording["responses"]), float)
    estimates = rule.estimate_parameters("2ifc", np.array(levels), hits, np.ones(60))
    assert estimates == pytest.approx((recording["threshold"], recording["pse"]))


@pytest.mark.parametrize("grid", [15, 101])
@pytest.mark.parametrize(
    ("threshold", "pse", "is_measured"), [(2, 0, True), (9, 0, False), (0.3, 0, False), (2, 3, False)]
)
def test_quest_estimate_is_nan_outside_its_ranges(grid, threshold, pse, is_measured):
    rule = Quest(trials=60, threshold=(1, 4), pse_within=1, grid=grid)
    levels = np.array([-4, -2, -1, 1, 2, 4.0])
    hits = 10 * (0.01 + 0.98 * norm.cdf(levels, pse, threshold))
    assert np.isfinite(rule.estimate_parameters("2ifc", levels, hits, np.full(6, 10.0))[0]) == is_measured


IS_CORRECT = [1, 0, 1, 1, 0, 0, 0, 1, 0]


def test_threshold_is_the_mean_of_an_even_number_of_late_reversals():
    levels = np.array([4, 3, 4, 3, 2, 3, 4, 5, 4])  # reversals: 3 4 2 5 4
    estimates = estimate_track(levels, IS_CORRECT)
    assert (estimates.thresholds, estimates.correct_counts, estimates.trial_counts) == (4.5, 2, 6)
    geometric_estimates = estimate_track(2.0**levels, IS_CORRECT, step_type="log", steps=np.log10(2))
    assert geometric_estimates.thresholds == pytest.approx(2**4.5)
    assert np.isnan(estimate_track(levels[:5], IS_CORRECT[:5]).thresholds)


def test_rounded_levels_are_accepted_and_other_rules_are_rejected():
    exact_levels = 4 * 10 ** (np.array([0, -1, 0, -1, -2, -1, 0, 1, 0]) * 3 / 20)
    for levels in (
        exact_levels.round(1),
        exact_levels.round(0),
        np.array([float(f"{level:.3g}") for level in exact_levels]) * 1e-9,
    ):
        assert estimate_track(levels, IS_CORRECT, step_type="db", steps=3).thresholds > 0
    with pytest.raises(InputError, match=r"trial 2 is 2\.832 above the standard, where .* gives 4"):
        estimate_track(exact_levels, IS_CORRECT, step_type="db", steps=3, down=2, initial_rule=False)
    with pytest.raises(InputError, match="log units"):
        estimate_track(np.log10(exact_levels / 10), IS_CORRECT, step_type="db", steps=3)


@pytest.mark.parametrize(
    "corrupt_trials",
    [
        lambda trials: trials.sort_values("level").drop(columns=["trial", "onset_s"]),
        lambda trials: trials.assign(track=1),
    ],
)
def test_analyze_rejects_sorted_or_merged_tracks(corrupt_trials):
    trials = sim.run("staircase", set={"cohort.n": 2}).trials
    with pytest.raises(InputError, match=r"P01.*protocol\.staircase gives"):
        sim.analyze("staircase", corrupt_trials(trials), reps=0)


def test_track_stuck_at_a_limit_excludes_its_participant():
    participants = sim.run("staircase", set={"participant.cues.size.noise": 60}).participants
    assert participants["reason"].str.contains("stuck").sum() >= 11


def test_unequal_steps_converge_to_the_accuracy_of_their_ratio():
    rule = {"start": 2, "steps": 0.3, "down": 1, "down_step": 1 / 3, "trials": 400, "discard": 10}
    measures = sim.run("staircase", set={"protocol.staircase": rule}).measures
    assert measures.query("measure == 'accuracy'")["value"].mean() == pytest.approx(0.75, abs=0.01)


def test_track_without_reversals_stops_at_the_trial_limit():
    track = create_track(start=1, steps=1, reversals=6)
    assert len(apply_responses(track, "1" * MAX_TRACK_TRIALS)) == MAX_TRACK_TRIALS
