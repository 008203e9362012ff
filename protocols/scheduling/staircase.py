"""n-down m-up staircases, by the rules of PsychoPy's StairHandler."""

import math
from typing import Annotated, Literal, NamedTuple, Self, override

import numpy as np
from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from sim.core.arrays import BoolArray, FloatArray, IntArray
from sim.core.errors import InputError
from sim.core.jit import jit
from sim.core.settings import Settings
from sim.protocols.analysis.selection import ensure_list
from sim.protocols.scheduling.adaptive import MAX_TRACK_TRIALS, AdaptiveTracks

RELATIVE_ROUNDING_ERROR = 0.005  # of a level that was saved with three significant digits
MAX_DECIMALS = 30


class TrackEstimates(NamedTuple):
    """The results of staircase tracks. Each array is [track]."""

    thresholds: FloatArray  # NaN if the track has too few reversals, or is stuck
    is_stuck: BoolArray  # `min` or `max` blocked its steps
    correct_counts: FloatArray  # after the discarded reversals
    trial_counts: FloatArray  # after the discarded reversals


class Staircase(Settings):
    """Levels are distances above the standard. A track ends once it has both its trials and its reversals."""

    start: Annotated[list[float], BeforeValidator(ensure_list)] = Field(
        min_length=1, max_length=100, description="A first level for each interleaved track."
    )
    steps: Annotated[list[PositiveFloat], BeforeValidator(ensure_list)] = Field(
        min_length=1, description="The next step size takes over at each reversal; the last one stays."
    )
    step_type: Literal["lin", "db", "log"] = Field(
        "lin", description="Added, or a factor in dB or log10 units."
    )
    down: int = Field(2, ge=1, description="Right answers in a row that lower the level.")
    up: int = Field(1, ge=1, description="Wrong answers in a row that raise it.")
    trials: int = Field(0, ge=0, le=MAX_TRACK_TRIALS, description="At least this many per track.")
    reversals: int = Field(0, ge=0, le=1000, description="At least this many, and one for each step size.")
    initial_rule: bool = Field(True, description="1-down 1-up until the first reversal.")
    min: float = Field(0.0, ge=0, description="Levels are clipped to `min` and `max`.")
    max: float | None = None
    discard: int = Field(2, ge=0, description="Early reversals left out of the threshold.")
    down_step: float = Field(
        1.0, gt=0, description="A step down over a step up. With 1-down 1-up, 1/3 aims at 75% correct."
    )

    @model_validator(mode="after")
    def _validate_rule(self) -> Self:
        """Require a stopping rule, valid start levels, and two reversals for the threshold."""
        if not (self.trials or self.reversals):
            raise InputError("set `trials`, `reversals` or both, so that a track ends")
        for level in self.start:
            if level < self.min or (self.max is not None and level > self.max):
                raise InputError(f"start {level:g} is outside `min` and `max`")
            if level == 0 and self.step_type != "lin":
                raise InputError(
                    f"start cannot be 0 with step_type {self.step_type}, whose steps are factors"
                )
        if not self.trials and self.min_reversal_count < self.discard + 2:
            raise InputError(
                f"`discard` ({self.discard}) leaves fewer than two of the {self.min_reversal_count} reversals"
            )
        return self

    @property
    def min_reversal_count(self) -> int:
        """The number of reversals that a track needs before it ends."""
        return max(self.reversals, len(self.steps))

    def estimate_thresholds(
        self, track_indices: IntArray, levels: FloatArray, is_correct: BoolArray, track_count: int
    ) -> TrackEstimates:
        """Replay logged trials, which are in order of presentation, and average each track's reversals.

        The arrays are [trial], and `levels` are distances above the standard. A reversal is a trial at which
        the track changes direction. A track is stuck, and has no threshold, if `max` blocked a step up or
        `min` blocked several steps down.
        """

        def sum_by_track(values: FloatArray | BoolArray, rows: IntArray | slice = slice(None)) -> FloatArray:
            """Return the sum [track] of `values` [trial] over these `rows`."""
            return np.bincount(track_indices[rows], values[rows], track_count).astype(float)

        start_levels = np.zeros(track_count)
        start_levels[track_indices[::-1]] = levels[::-1]  # the last assignment is a track's first trial
        tracks = StaircaseTracks(self, start_levels.clip(self.min, self.max))
        expected_levels, earlier_reversal_counts, is_reversal, blocked_directions = tracks.apply_trials(
            track_indices, is_correct
        )
        _validate_levels(levels, expected_levels)

        # An even number of reversals is averaged, so that peaks and troughs have equal weight.
        extra_discards = (tracks.reversal_counts - self.discard) % 2
        first_averaged_reversal = self.discard + extra_discards[track_indices]
        averaged_rows = np.flatnonzero(is_reversal & (earlier_reversal_counts >= first_averaged_reversal))
        is_geometric = self.step_type != "lin"
        with np.errstate(invalid="ignore", divide="ignore"):
            level_sums = sum_by_track(np.log(levels) if is_geometric else levels, averaged_rows)
            mean_levels = level_sums / sum_by_track(is_reversal, averaged_rows)

        is_after_discard = earlier_reversal_counts >= self.discard
        # In a track with too few reversals for a mean, every trial is checked.
        is_checked_for_limits = is_after_discard | np.isnan(mean_levels)[track_indices]
        # `blocked_directions` is +1 where `max` blocked a step up, and -1 where `min` blocked a step down.
        is_stuck = sum_by_track((blocked_directions > 0) & is_checked_for_limits) > 0
        if self.min > 0:  # performance at a level of 0 is at chance, so that limit biases no track
            is_stuck |= sum_by_track((blocked_directions < 0) & is_checked_for_limits) > 1
        return TrackEstimates(
            thresholds=np.where(is_stuck, np.nan, np.exp(mean_levels) if is_geometric else mean_levels),
            is_stuck=is_stuck,
            correct_counts=sum_by_track(is_correct & is_after_discard),
            trial_counts=sum_by_track(is_after_discard),
        )


def _validate_levels(levels: FloatArray, expected_levels: FloatArray) -> None:
    """Require `levels` to equal `expected_levels`, up to rounding to fixed decimals or to three digits."""
    excess_errors = abs(levels - expected_levels) - RELATIVE_ROUNDING_ERROR * expected_levels
    if not (excess_errors > 0).any():
        return
    # Rounding changes a level by at most half a step; the extra 0.0001 allows for floating-point error.
    mismatched_trials = np.flatnonzero(excess_errors > 0.5001 * _find_rounding_step(levels))
    if len(mismatched_trials):
        index = mismatched_trials[0]
        raise InputError(
            f"staircase trial {index + 1} is {levels[index]:.4g} above the standard, where "
            f"protocol.staircase gives {expected_levels[index]:.4g}. Were the trials generated by another "
            "rule, are they in another order or in log units, or do two tracks have the same label?"
        )


def _find_rounding_step(levels: FloatArray) -> float:
    """Return the largest power of ten, up to 1, of which all `levels` are multiples, or 0."""
    for decimals in range(MAX_DECIMALS):
        if np.allclose(levels.round(decimals), levels, rtol=1e-9, atol=0):
            return 10.0**-decimals
    return 0


class StaircaseTracks(AdaptiveTracks):
    """Staircases that follow `rule` from `start_levels` [track], which they modify in place."""

    def __init__(self, rule: Staircase, start_levels: FloatArray) -> None:
        """Start one track at each of `start_levels`, and tabulate the step sizes of `rule`."""
        self.rule = rule
        self.levels = start_levels
        self.min_trial_count = max(rule.trials, 1)
        # The rows are each track's trial count, reversal count, streak of responses and last direction.
        self._state = np.zeros((4, len(start_levels)), np.int64)
        self._trial_counts, self.reversal_counts = self._state[:2]
        self._steps = np.multiply.outer([-rule.down_step, 1], rule.steps)  # [down or up, reversals so far]
        if rule.step_type != "lin":
            # Convert decibels (20 per factor of ten) or log10 units to factors.
            self._steps = 10 ** (self._steps / (20 if rule.step_type == "db" else 1))

    @property
    @override
    def is_finished(self) -> BoolArray:
        has_min_trials = self._trial_counts >= self.rule.trials
        has_min_reversals = self.reversal_counts >= self.rule.min_reversal_count
        has_max_trials = self._trial_counts >= MAX_TRACK_TRIALS  # a track stuck at a limit never reverses
        return np.asarray((has_min_trials & has_min_reversals) | has_max_trials)

    @override
    def record_responses(self, track_indices: IntArray, is_correct: BoolArray, is_hit: BoolArray) -> None:
        self.apply_trials(track_indices, is_correct)

    def apply_trials(
        self, track_indices: IntArray, is_correct: BoolArray
    ) -> tuple[FloatArray, IntArray, BoolArray, IntArray]:
        """Advance the tracks by these trials, in order.

        Return, for each trial, its level, the number of earlier reversals, whether it is a reversal, and the
        direction (±1) of its step if a limit blocked that step, or else 0.
        """
        rule = self.rule
        return _apply_trials(
            self.levels,
            self._state,
            track_indices,
            is_correct,
            rule.down,
            rule.up,
            rule.initial_rule,
            self._steps,
            rule.step_type == "lin",
            rule.min,
            math.inf if rule.max is None else rule.max,
        )


@jit
def _apply_trials(
    levels: FloatArray,
    state: IntArray,
    track_indices: IntArray,
    is_correct: BoolArray,
    down_count: int,
    up_count: int,
    uses_initial_rule: bool,
    steps: FloatArray,
    is_linear: bool,
    min_level: float,
    max_level: float,
) -> tuple[FloatArray, IntArray, BoolArray, IntArray]:
    """Advance staircases by the trials `track_indices` and `is_correct`, updating `levels` and `state`.

    `levels` is [track] and `state` [4, track]. A track steps down after `down_count` correct responses in a
    row, and up after `up_count` incorrect ones; with `uses_initial_rule`, after every response until its
    first reversal. `steps` [down or up, reversals so far] are added if `is_linear`, and otherwise are
    factors.

    Return, for each trial, its level, the number of earlier reversals, whether it is a reversal, and the
    direction (±1) of its step if `min_level` or `max_level` blocked that step, or else 0.
    """
    trial_counts = state[0]
    reversal_counts = state[1]
    streaks = state[2]  # consecutive correct responses, or minus the consecutive incorrect ones
    last_directions = state[3]  # -1 for down, +1 for up, and 0 before the first step
    trial_levels = np.empty(len(track_indices))
    earlier_reversal_counts = np.empty(len(track_indices), np.int64)
    is_reversal = np.zeros(len(track_indices), np.bool_)
    blocked_directions = np.zeros(len(track_indices), np.int64)
    for trial, track in enumerate(track_indices):
        trial_levels[trial] = levels[track]
        earlier_reversal_counts[trial] = reversal_counts[track]
        trial_counts[track] += 1
        streaks[track] = max(streaks[track], 0) + 1 if is_correct[trial] else min(streaks[track], 0) - 1
        if -up_count < streaks[track] < down_count and (reversal_counts[track] or not uses_initial_rule):
            continue  # the streak is too short for a step
        direction = -1 if is_correct[trial] else 1
        is_reversal[trial] = direction == -last_directions[track]
        reversal_counts[track] += is_reversal[trial]
        last_directions[track] = direction
        streaks[track] = 0
        step = steps[int(direction > 0), min(reversal_counts[track], steps.shape[1] - 1)]
        unclipped_level = levels[track] + step if is_linear else levels[track] * step
        levels[track] = max(min_level, min(unclipped_level, max_level))
        blocked_directions[trial] = direction * (levels[track] == trial_levels[trial])
    return trial_levels, earlier_reversal_counts, is_reversal, blocked_directions
