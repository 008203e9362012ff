"""Compiled scheduling: which stimuli each trial presents, and in which intervals."""

import numpy as np
from numpy.typing import NDArray

from sim.core.arrays import FloatArray, IntArray
from sim.core.jit import jit, jit_no_alloc

Int16Array = NDArray[np.int16]

TRIAL_KINDS = ("test", "catch", "training")
TEST, CATCH, TRAINING = range(3)
TRAINING_LEVEL_COUNT = 65  # evenly spaced over the span, far more finely than anyone discriminates
_KIND, _CURVE, _STANDARD, _COMPARISON = range(4)  # the columns of a table of unshuffled trials


@jit_no_alloc
def _sample_index(count: int, uniform_sample: float) -> tuple[int, float]:
    """Return an index below `count`, and the remaining fraction, which is a new uniform sample."""
    index = int(uniform_sample * count)
    return index, uniform_sample * count - index


@jit_no_alloc
def _sample_index_pair(count: int, uniform_sample: float) -> tuple[int, int]:
    """Return two different random indices below `count`, from one `uniform_sample` in [0, 1)."""
    first_index, remainder = _sample_index(count, uniform_sample)
    second_index = int(remainder * (count - 1))
    # The second index skips over the first.
    return first_index, second_index + (second_index >= first_index)


@jit_no_alloc
def _set_trial(table: Int16Array, row: int, kind: int, curve: int, standard: int, comparison: int) -> None:
    """Write one `row` of a `table` [trial, field] of unshuffled trials.

    `kind` is `TEST`, `CATCH` or `TRAINING`, and `curve` the index of the psychometric curve. `standard` and
    `comparison` are indices among that curve's stimuli.
    """
    table[row, _KIND] = kind
    table[row, _CURVE] = curve
    table[row, _STANDARD] = standard
    table[row, _COMPARISON] = comparison


@jit
def shuffle_trials(
    level_counts: IntArray,
    repetitions: int,
    catch_count: int,
    training_count: int,
    training_curve: int,
    stimuli_per_curve: int,
    uniform_samples: FloatArray,
) -> tuple[Int16Array, IntArray, FloatArray]:
    """Return each participant's test, catch and training trials in random order, concatenated.

    A curve's stimuli are the standard, then its `level_counts[curve]` levels, and last the training levels.
    `uniform_samples` [participant, sample] has one sample per trial, and from its end one more for each
    catch and training trial.

    The results are the kind and the curve [2, trial]; the flat indices of the standard and the comparison
    [2, trial] in an array [participant, curve, stimulus]; and an unused uniform sample [trial].
    """
    participant_count = len(uniform_samples)
    trial_count = uniform_samples.shape[1] - catch_count - training_count
    kinds_and_curves = np.empty((2, participant_count * trial_count), np.int16)
    stimulus_indices = np.empty((2, participant_count * trial_count), np.int64)
    unused_samples = np.empty(participant_count * trial_count)
    table = np.empty((trial_count, 4), np.int16)  # unshuffled: kind, curve, standard and comparison
    order = np.empty(trial_count, np.uint32)

    # The test trials are the same for all participants. Stimulus 0 is the standard.
    test_count = 0
    for curve in range(len(level_counts)):
        for level in range(level_counts[curve]):
            for trial in range(test_count, test_count + repetitions):
                _set_trial(table, trial, TEST, curve, 0, 1 + level)
            test_count += repetitions

    last_stimulus = stimuli_per_curve - 1
    for participant in range(participant_count):
        # The negative index `test_count - trial - 1` takes the extra samples, from the end of the row.
        for trial in range(test_count, test_count + catch_count):  # on the curve of a random test trial
            sample = uniform_samples[participant, test_count - trial - 1]
            test_trial, remainder = _sample_index(test_count, sample)
            catch_curve = table[test_trial, _CURVE]
            first_level, second_level = _sample_index_pair(level_counts[catch_curve], remainder)
            _set_trial(table, trial, CATCH, catch_curve, 1 + first_level, 1 + second_level)
        for trial in range(test_count + catch_count, trial_count):
            sample = uniform_samples[participant, test_count - trial - 1]
            first_level, second_level = _sample_index_pair(TRAINING_LEVEL_COUNT, sample)
            _set_trial(
                table,
                trial,
                TRAINING,
                training_curve,
                last_stimulus - first_level,
                last_stimulus - second_level,
            )

        for trial in range(trial_count):
            order[trial] = trial
        # Fisher-Yates shuffle. With unsigned indices, numba omits its test for negative ones.
        for trial in range(trial_count):
            swap_offset, remainder = _sample_index(trial_count - trial, uniform_samples[participant, trial])
            swap_index = np.uint64(trial + swap_offset)
            output_index = np.uint64(participant * trial_count + trial)
            table_row = order[swap_index]
            order[swap_index] = order[trial]
            unused_samples[output_index] = remainder
            curve_start = (participant * len(level_counts) + table[table_row, _CURVE]) * stimuli_per_curve
            kinds_and_curves[0, output_index] = table[table_row, _KIND]
            kinds_and_curves[1, output_index] = table[table_row, _CURVE]
            stimulus_indices[0, output_index] = curve_start + table[table_row, _STANDARD]
            stimulus_indices[1, output_index] = curve_start + table[table_row, _COMPARISON]
    return kinds_and_curves, stimulus_indices, unused_samples


@jit
def assign_intervals(
    stimuli: FloatArray,
    levels: FloatArray,
    standard_indices: IntArray,
    comparison_indices: IntArray,
    uniform_samples: FloatArray,
    interval_count: int,
    standard_first: bool,
) -> tuple[FloatArray, Int16Array, Int16Array]:
    """Return the values [trial, interval, cue], and each trial's target interval and correct response.

    The target is the odd stimulus in oddity, and the comparison in 2IFC. `standard_indices` and
    `comparison_indices` [trial] index `stimuli` [stimulus, cue] and `levels` [stimulus].
    """
    trial_count = len(uniform_samples)
    cue_count = stimuli.shape[1]
    values = np.empty((trial_count, interval_count, cue_count))
    target_intervals = np.empty(trial_count, np.int16)
    correct_responses = np.empty(trial_count, np.int16)
    for trial in range(trial_count):
        # One sample gives both a random interval and an independent random bit.
        random_integer = int(uniform_samples[trial] * 2 * interval_count)
        target_interval = random_integer >> 1
        random_bit = random_integer & 1
        standard = np.uint64(standard_indices[trial])
        comparison = np.uint64(comparison_indices[trial])
        if interval_count == 3:  # oddity, in which either stimulus may be the odd one
            target, distractor = (comparison, standard) if random_bit else (standard, comparison)
            correct_responses[trial] = target_interval
        else:  # 2IFC, in which the interval with the greater level is correct
            target, distractor = comparison, standard
            target_interval = 1 if standard_first else target_interval
            is_tie = levels[comparison] == levels[standard]
            is_comparison_greater = random_bit if is_tie else levels[comparison] > levels[standard]
            # XOR with 1 selects the other of the intervals 0 and 1.
            correct_responses[trial] = target_interval ^ (1 - is_comparison_greater)
        target_intervals[trial] = target_interval
        # Fill all two or three intervals with the distractor, and then overwrite the target's.
        for cue in range(cue_count):
            distractor_value = stimuli[distractor, cue]
            values[trial, 0, cue] = distractor_value
            values[trial, 1, cue] = distractor_value
            values[trial, interval_count - 1, cue] = distractor_value
            values[trial, np.uint64(target_interval), cue] = stimuli[target, cue]
    return values, target_intervals, correct_responses
