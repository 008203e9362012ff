"""The method of constant stimuli, with catch and training trials mixed in."""

from typing import Any, NamedTuple

import numpy as np

from sim.core.arrays import Categorical, FloatArray, IntArray
from sim.protocols.lab import Lab
from sim.protocols.scheduling.curves import ComparisonProcess, CurveSet, StimulusPairs, present_pairs
from sim.protocols.scheduling.kernels import TRAINING_LEVEL_COUNT, TRIAL_KINDS, shuffle_trials


class TrainingTrials(NamedTuple):
    """Trials whose two stimuli are both drawn from one curve, within `span` levels of the standard."""

    trial_count: int = 0
    curve_index: int = 0
    span: float | FloatArray = 0.0  # a scalar, or [participant]


NO_TRAINING = TrainingTrials()


def count_catch_trials(test_count: int, catch_fraction: float) -> int:
    """Return the number of catch trials that are `catch_fraction` of themselves and `test_count` trials."""
    return round(test_count * catch_fraction / (1 - catch_fraction))


def present_constant_stimuli(
    lab: Lab,
    participant_indices: IntArray,
    curves: CurveSet,
    levels: FloatArray,
    repetitions: int,
    *,
    catch_fraction: float = 0.0,
    training: TrainingTrials = NO_TRAINING,
    **present_options: Any,
) -> ComparisonProcess:
    """Present each of `levels` [curve, level] `repetitions` times, in random order. NaN pads a shorter row.

    Catch trials compare two of the levels, with no standard, and are `catch_fraction` of the test and catch
    trials. `present_options` go to `Lab.present`; a `Categorical` among them has one code per participant.
    """
    level_counts = np.count_nonzero(~np.isnan(levels), axis=1)
    test_count = int(level_counts.sum()) * repetitions
    catch_count = count_catch_trials(test_count, catch_fraction)
    trial_count = test_count + catch_count + training.trial_count
    stimulus_levels = _build_stimulus_levels(len(participant_indices), curves.standard, levels, training)

    # One sample per trial shuffles the order, and one more per catch or training trial picks its levels.
    uniform_samples = np.empty((len(participant_indices), trial_count + catch_count + training.trial_count))
    for samples, participant_index in zip(uniform_samples, participant_indices.tolist(), strict=True):
        lab.everyone[participant_index]["schedule"].random(out=samples)
    (kind_codes, curve_indices), (standard_indices, comparison_indices), unused_samples = shuffle_trials(
        level_counts,
        repetitions,
        catch_count,
        training.trial_count,
        training.curve_index,
        stimulus_levels.shape[2],
        uniform_samples,
    )

    for name, column in present_options.items():
        if isinstance(column, Categorical):
            trial_codes = column.codes[participant_indices].repeat(trial_count)
            present_options[name] = Categorical(trial_codes, column.labels)
    pairs = StimulusPairs(
        stimuli=curves.compute_stimuli(stimulus_levels),
        levels=stimulus_levels.ravel(),
        participant_indices=participant_indices.repeat(trial_count),
        curve_indices=curve_indices,
        standard_indices=standard_indices,
        comparison_indices=comparison_indices,
        uniform_samples=unused_samples,
    )
    return present_pairs(lab, curves, pairs, **present_options, kind=Categorical(kind_codes, TRIAL_KINDS))


def _build_stimulus_levels(
    participant_count: int, standard: float, test_levels: FloatArray, training: TrainingTrials
) -> FloatArray:
    """Return the levels [participant, curve, stimulus] of the standard, the tests and the training.

    Along the last axis, index 0 is `standard`, then come `test_levels` [curve, level], and last, if there is
    training, `TRAINING_LEVEL_COUNT` levels within `training.span` of the standard.
    """
    curve_count, test_level_count = test_levels.shape
    training_steps = np.arange(TRAINING_LEVEL_COUNT if training.trial_count else 0)
    training_start = 1 + test_level_count
    levels = np.full((participant_count, curve_count, training_start + len(training_steps)), standard)
    levels[..., 1:training_start] = test_levels
    spans = np.reshape(training.span, (-1, 1, 1))
    # The factor of `spans` runs evenly from -1 to 1.
    levels[..., training_start:] += spans * (2 * training_steps / (TRAINING_LEVEL_COUNT - 1) - 1)
    return levels
