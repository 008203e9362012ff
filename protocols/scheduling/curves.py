"""Psychometric curves as lines through cue space, and the presentation of pairs of stimuli from them."""

from collections.abc import Generator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import simpy

from sim.core.arrays import BoolArray, Categorical, FloatArray, IntArray
from sim.participants.interface import Cue, CueTrials
from sim.participants.tasks.intervals import COMPARISONS, Comparison
from sim.protocols.lab import Lab
from sim.protocols.log import Label
from sim.protocols.scheduling.kernels import Int16Array, assign_intervals

TARGET_INTERVAL_COLUMNS = {"oddity": "odd_interval", "2ifc": "comparison_interval"}

ComparisonProcess = Generator[simpy.Event, None, tuple[BoolArray, BoolArray]]
"""Returns, for each trial, whether the response was correct and whether it chose the target interval."""


class CurveSet(NamedTuple):
    """The conditions of a session. Each is a line through cue space along which the comparison moves."""

    task: Comparison
    cues: tuple[Cue, ...]
    modalities: Sequence[str]  # [curve]
    directions: FloatArray  # [curve, cue] or [participant, curve, cue]: the step per level; NaN if absent
    conflict: FloatArray  # [curve, cue]: the values of the standard
    noise: FloatArray  # [curve, cue] or [participant, curve, cue]: the SD of the display noise
    asynchrony_s: FloatArray  # [curve]
    trial_s: float
    columns: Mapping[str, Sequence[Label]]  # of the log, with one label per curve
    standard: float = 0.0  # the level at which the comparison equals the standard
    standard_first: bool = False
    # If not 0, the first cue is the logarithm of a display's integer grey level over this one.
    standard_grey_level: float = 0.0

    def compute_stimuli(self, levels: FloatArray, curve_indices: IntArray | None = None) -> FloatArray:
        """Return the cues' values [stimulus, cue] at `levels` [..., curve, stimulus], flattened.

        Each curve's first stimulus is the standard. If given, `curve_indices` name the curve of each row.
        """
        directions = self.directions
        conflict = self.conflict
        if curve_indices is not None:
            directions = directions.take(curve_indices, 0)
            conflict = conflict.take(curve_indices, 0)
        stimuli = (levels - self.standard)[..., None] * directions[..., None, :]
        # Only the standard has a conflict, which is an offset of each cue.
        stimuli[..., 0, :] += conflict
        # The first cue is then a log ratio of luminances, which is rounded to the display's grey levels.
        if self.standard_grey_level:
            with np.errstate(divide="ignore"):
                grey_levels = np.rint(np.exp(stimuli[..., 0]) * self.standard_grey_level)
                stimuli[..., 0] = np.log(grey_levels / self.standard_grey_level)
        return stimuli.reshape(-1, len(self.cues))


class StimulusPairs(NamedTuple):
    """A run of trials, each of which compares two rows of `stimuli`."""

    stimuli: FloatArray  # [stimulus, cue]
    levels: FloatArray  # [stimulus]
    participant_indices: IntArray  # [trial], as are all that follow
    curve_indices: Int16Array | IntArray
    standard_indices: IntArray
    comparison_indices: IntArray
    uniform_samples: FloatArray  # determine the order of the intervals


def present_pairs(
    lab: Lab, curves: CurveSet, pairs: StimulusPairs, /, **present_options: Any
) -> ComparisonProcess:
    """Assign `pairs` to intervals and present them, passing `present_options` to `Lab.present`.

    Return `is_correct` and `is_hit`, both [trial]. A hit is a response that chose the target interval: the
    comparison in 2IFC, or the odd stimulus in oddity.
    """
    task = COMPARISONS[curves.task]
    curve_indices = pairs.curve_indices
    values, target_intervals, correct_intervals = assign_intervals(
        pairs.stimuli,
        pairs.levels,
        pairs.standard_indices,
        pairs.comparison_indices,
        pairs.uniform_samples,
        task.intervals,
        curves.standard_first,
    )
    if curves.noise.ndim == 2:  # [curve, cue]
        noise = curves.noise.take(curve_indices, 0)
    else:  # [participant, curve, cue]
        noise = curves.noise[pairs.participant_indices, curve_indices]
    trials = CueTrials(
        choices=task.choices,
        tasks=(task,),
        cues=curves.cues,
        person=pairs.participant_indices,
        values=values,
        noise=noise,
        asynchrony_s=curves.asynchrony_s.take(curve_indices),
    )
    for name, labels in curves.columns.items():
        present_options[name] = Categorical(curve_indices, labels)
    present_options["level"] = pairs.levels.take(pairs.comparison_indices)
    # The log numbers the intervals from 1.
    present_options[TARGET_INTERVAL_COLUMNS[curves.task]] = Categorical(target_intervals, (1, 2, 3))
    modality = Categorical(curve_indices, curves.modalities)
    is_correct = yield from lab.present(
        trials, key=correct_intervals, trial_s=curves.trial_s, modality=modality, **present_options
    )
    # An incorrect 2IFC response chose the target if the other interval was the correct one.
    is_hit = is_correct == (target_intervals == correct_intervals)
    return is_correct, is_hit


def present_recorded_levels(
    lab: Lab,
    curves: CurveSet,
    curve_indices: IntArray,
    levels: FloatArray,
    participant_indices: IntArray,
    /,
    **present_options: Any,
) -> ComparisonProcess:
    """Compare each of `levels` with the standard, passing `present_options` to `Lab.present`.

    The three arrays are [trial]. The order of the intervals is drawn anew.
    """
    level_pairs = np.column_stack([np.full(len(levels), curves.standard), levels])  # [trial, stimulus]
    standard_indices = 2 * np.arange(len(levels))
    trial_counts = np.bincount(participant_indices, minlength=len(lab.everyone))
    uniform_samples = [
        streams["schedule"].random(count) for streams, count in zip(lab.everyone, trial_counts, strict=True)
    ]
    pairs = StimulusPairs(
        stimuli=curves.compute_stimuli(level_pairs, curve_indices),
        levels=level_pairs.ravel(),
        participant_indices=participant_indices,
        curve_indices=curve_indices,
        standard_indices=standard_indices,
        comparison_indices=standard_indices + 1,
        uniform_samples=np.concatenate(uniform_samples),
    )
    return present_pairs(lab, curves, pairs, **present_options)
