"""Applies discrepancy curves to the responses of any observer."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from sim.core.arrays import FloatArray, IntArray
from sim.participants.discrepancy.curve import MAX_FACTOR_SCORE, DiscrepancyCurve, Outcome
from sim.participants.discrepancy.kernels import (
    NO_DISPLAY,
    CurveTable,
    ResponseStimuli,
    compute_changes,
    hash_displays,
)
from sim.participants.interface import Cue, CueTrials, Responses, find_participant_offsets
from sim.participants.streams import Streams
from sim.participants.tasks import Task
from sim.participants.tasks.intervals import Oddity
from sim.participants.tasks.questions import Localise, Question
from sim.participants.tasks.timed import MIN_RT_S

FADE_FRACTION = 0.2  # of an axis's range: the distance beyond its ends at which the correction reaches 0
MIN_FADE_DISTANCE = 1e-6  # for an axis with one node

type _TableKey = tuple[tuple[Cue, ...], tuple[Task, ...], Outcome]


class ResponseCorrection:
    """Changes responses at random, so that one group's mean responses follow its corrected curves.

    A change depends on the stimulus, the task and a random score, and not on the participant's traits.
    """

    def __init__(self, curves: Sequence[DiscrepancyCurve]) -> None:
        self._curves = curves
        self._has_spread = any(curve.spread for curve in curves)
        self._tables: dict[_TableKey, CurveTable | None] = {}

    def correct_responses(self, trials: CueTrials, responses: Responses, streams: Sequence[Streams]) -> None:
        """Overwrite `responses` to `trials` with the corrected ones. `streams` has each participant's."""
        task_indices = trials.response_task_indices
        trial_indices = trials.expand_to_responses(np.arange(len(trials)))
        stimuli = ResponseStimuli(
            trials.values, get_quality_indices(trials), trials.person, trial_indices, task_indices
        )
        if table := self._get_table(trials, "response"):
            changes, target_responses = compute_changes(
                table, stimuli, self._draw_scores(trials, streams, "response")
            )
            uniform_samples = _draw_uniform_samples(trials, streams)
            for task_index, task in enumerate(trials.tasks):
                if isinstance(task, Localise):
                    rows = np.flatnonzero(task_indices == task_index)
                    shifted_positions = responses.response[rows] + changes[rows]
                    responses.response[rows] = _fit_to_scale(task, shifted_positions, uniform_samples[rows])
                    changes[rows] = 0
            _flip_choices(responses, changes, target_responses, uniform_samples, trials.values.shape[1])
        if responses.rt_s is not None and (table := self._get_table(trials, "rt_s")):
            changes, _target_responses = compute_changes(
                table, stimuli, self._draw_scores(trials, streams, "rt_s")
            )
            deadline_s = max(task.get_deadline_s() for task in trials.tasks)
            responses.rt_s[:] = (responses.rt_s + changes).clip(MIN_RT_S, deadline_s)

    def _draw_scores(self, trials: CueTrials, streams: Sequence[Streams], outcome: Outcome) -> FloatArray:
        """Return each participant's factor score [task, participant], which is the same in every run."""
        if not self._has_spread:
            return np.zeros((len(trials.tasks), len(streams)))
        deviates = [
            [
                participant_streams.draw_deviate(f"discrepancy {task.name} {outcome}")
                for participant_streams in streams
            ]
            for task in trials.tasks
        ]
        return np.asarray(MAX_FACTOR_SCORE * (2 * ndtr(deviates) - 1))

    def _get_table(self, trials: CueTrials, outcome: Outcome) -> CurveTable | None:
        """Return the curves of `outcome` for the cues and tasks of `trials`, or None if there are none."""
        key = (trials.cues, trials.tasks, outcome)
        if key not in self._tables:
            curves = [
                curve for curve in self._curves if curve.outcome == outcome and _has_display(trials, curve)
            ]
            self._tables[key] = _build_table(curves, trials) if curves else None
        return self._tables[key]


def get_quality_indices(trials: CueTrials) -> IntArray:
    """Return `trials.quality` [trial, cue] as the kernels take it: empty if no cue has qualities."""
    return np.empty((0, 0), np.int64) if trials.quality is None else trials.quality


def get_asked_cue(task: Task, cue_names: Sequence[str]) -> str:
    """Return which of the presented `cue_names` `task` asks about, or "" if it has no choice among them."""
    if len(cue_names) > 1 and isinstance(task, Question) and task.is_about_cue:
        return task.cue or cue_names[0]
    return ""


def _has_display(trials: CueTrials, curve: DiscrepancyCurve) -> bool:
    """Return whether the design of `trials` has the cues and the qualities of `curve`."""
    qualities_by_cue = {cue.name: ("", *cue.qualities) for cue in trials.cues}
    return all(quality in qualities_by_cue.get(name, ()) for name, quality in curve.shown.items())


def _build_table(curves: Sequence[DiscrepancyCurve], trials: CueTrials) -> CurveTable:
    """Return `curves` as arrays, indexed by the cues and tasks of `trials`."""
    cue_names = [cue.name for cue in trials.cues]
    display_hashes = np.full((len(trials.tasks), len(curves)), NO_DISPLAY)
    # Each axis gains a node at either end, where the change is 0, and one at infinity.
    levels = np.full((len(curves), 3 + max(len(curve.levels) for curve in curves)), np.inf)
    disparities = np.full((len(curves), 3 + max(len(curve.disparities) for curve in curves)), np.inf)
    nodes = np.zeros((len(curves), disparities.shape[1], levels.shape[1], 3))
    for index, curve in enumerate(curves):
        presented_names = [name for name in cue_names if name in curve.shown]
        for task_index, task in enumerate(trials.tasks):
            if (task.name, get_asked_cue(task, presented_names)) == (curve.task, curve.cue):
                display_hashes[task_index, index] = _hash_curve_display(curve, trials.cues)
        levels[index, : len(curve.levels) + 2] = _add_fade_nodes(
            curve.levels, is_oddity=curve.task == Oddity.name
        )
        disparities[index, : len(curve.disparities) + 2] = _add_fade_nodes(curve.disparities)
        nodes[index] = _tabulate_nodes(curve, *nodes.shape[1:3])
    first_cue_indices = np.array([cue_names.index(next(iter(curve.shown))) for curve in curves])
    is_proportion = np.array([curve.is_proportion for curve in curves])
    return CurveTable(display_hashes, first_cue_indices, is_proportion, levels, disparities, nodes)


def _tabulate_nodes(curve: DiscrepancyCurve, row_count: int, column_count: int) -> FloatArray:
    """Return the entry of `CurveTable.nodes` for `curve`. Outside its grid, nothing is corrected."""
    model_means = np.array(curve.model)
    padding = ((1, row_count - 1 - len(curve.disparities)), (1, column_count - 1 - len(curve.levels)))
    differences = np.pad(np.array(curve.corrected) - model_means, padding)
    spreads = np.pad(curve.spread or 0 * model_means, padding)
    return np.dstack([np.pad(model_means, padding, mode="edge"), differences, spreads])


def _hash_curve_display(curve: DiscrepancyCurve, cues: Sequence[Cue]) -> int:
    """Return the hash of a trial that presents the display of `curve`, in a design with `cues`."""
    values = np.array([[[0.0 if cue.name in curve.shown else np.nan for cue in cues]]])
    quality_indices = [("", *cue.qualities).index(curve.shown.get(cue.name, "")) - 1 for cue in cues]
    return int(hash_displays(values, np.array([quality_indices]))[0])


def _add_fade_nodes(axis: list[float], *, is_oddity: bool = False) -> list[float]:
    """Return `axis` with the two outer nodes at which the correction has faded to 0.

    In oddity, it has faded by the level 0, where no interval is odd.
    """
    distance = max(FADE_FRACTION * (axis[-1] - axis[0]), MIN_FADE_DISTANCE * (1 + abs(axis[0])))
    lower_distance = min(distance, axis[0]) if is_oddity and axis[0] > 0 else distance
    upper_distance = min(distance, -axis[-1]) if is_oddity and axis[-1] < 0 else distance
    return [axis[0] - lower_distance, *axis, axis[-1] + upper_distance]


def _draw_uniform_samples(trials: CueTrials, streams: Sequence[Streams]) -> FloatArray:
    """Return a uniform sample for each response to `trials`, from its participant's entry of `streams`."""
    offsets = find_participant_offsets(trials.expand_to_responses(trials.person), len(streams)).tolist()
    samples = np.empty(offsets[-1])
    for index, participant_streams in enumerate(streams):
        participant_streams["discrepancy"].random(out=samples[offsets[index] : offsets[index + 1]])
    return samples


def _fit_to_scale(task: Localise, positions: FloatArray, uniform_samples: FloatArray) -> FloatArray:
    """Return `positions` on the response scale of `task`. Rounding is random, so that it keeps the mean."""
    if not task.positions:
        return positions.clip(task.low, task.high)
    fractional_indices = np.interp(positions, task.positions, np.arange(len(task.positions)))
    return np.take(task.positions, (fractional_indices + uniform_samples).astype(np.int64), mode="clip")


def _flip_choices(
    responses: Responses,
    changes: FloatArray,
    target_responses: IntArray,
    uniform_samples: FloatArray,
    interval_count: int,
) -> None:
    """Set each choice to its target response with the probability `changes`. All arrays are [response].

    A negative change is the probability of the other response or, in oddity, of a guess: so no correction
    takes accuracy below chance. A missed response stays missed.
    """
    rows = np.flatnonzero((uniform_samples < abs(changes)) & np.isfinite(responses.response))
    targets, row_changes = target_responses[rows], changes[rows]
    other_choices = 1 - targets
    if interval_count == Oddity.intervals:
        # On these rows, the sample over the probability is uniform.
        other_choices = Oddity().guess_responses(uniform_samples[rows] / np.minimum(abs(row_changes), 1))
    responses.response[rows] = np.where(row_changes > 0, targets, other_choices)
