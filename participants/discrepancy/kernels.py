"""Kernels that locate each trial on a discrepancy curve, and interpolate the curve there."""

from typing import NamedTuple

import numpy as np

from sim.core.arrays import BoolArray, FloatArray, IntArray
from sim.core.jit import jit, jit_inline, jit_internal

DISPLAY_HASH_RADIX = 1_000_003  # odd, so that its powers stay distinct when they overflow
CACHE_BITS = 12
FIBONACCI_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio, for hashing
NO_DISPLAY = -1  # the hash in `CurveTable.display_hashes` of a curve that belongs to another task


class CurveTable(NamedTuple):
    """Discrepancy curves as arrays. The axes are padded with infinity."""

    display_hashes: IntArray  # [task, curve]
    first_cue_indices: IntArray  # [curve]: the cue from which a disparity is measured
    is_proportion: BoolArray  # [curve]
    levels: FloatArray  # [curve, node]
    disparities: FloatArray  # [curve, node]
    nodes: FloatArray  # [curve, disparity, level, 3]: the model's mean, the corrected minus that, the spread


class ResponseStimuli(NamedTuple):
    """The stimuli of a run's responses."""

    values: FloatArray  # [trial, interval, cue]
    quality_indices: IntArray  # [trial, cue], or empty if no cue has qualities
    participant_indices: IntArray  # [trial]
    trial_indices: IntArray  # [response]
    task_indices: IntArray  # [response]


@jit_inline
def _hash_display(values: FloatArray, quality_indices: IntArray, trial: int) -> int:
    """Return a hash of the cues that `trial` presents and of their qualities.

    `values` is [trial, interval, cue]. `quality_indices` is [trial, cue], or empty if no cue has qualities.
    """
    display_hash = 0
    for cue in range(values.shape[2]):
        quality_index = quality_indices[trial, cue] if len(quality_indices) else -1
        is_presented = not np.isnan(values[trial, 0, cue])
        display_hash = display_hash * DISPLAY_HASH_RADIX + is_presented * (quality_index + 2)
    return display_hash


@jit_inline
def _locate_stimulus(values: FloatArray, trial: int, first_cue: int) -> tuple[float, float, int]:
    """Return the level and the disparity of `trial`, and the response whose proportion a curve gives.

    `values` is [trial, interval, cue]. With several intervals, only `first_cue` counts.
    """
    first_value = values[trial, 0, first_cue]
    if values.shape[1] == 2:
        return values[trial, 1, first_cue] - first_value, 0.0, 1
    if values.shape[1] == 3:
        second_value, third_value = values[trial, 1, first_cue], values[trial, 2, first_cue]
        # The standard is 0, and either it or the comparison is presented twice.
        level = min(first_value, second_value, third_value) + max(first_value, second_value, third_value)
        return level, 0.0, (first_value == third_value) + 2 * (first_value == second_value != third_value)
    total = 0.0
    cue_count = 0
    for cue in range(values.shape[2]):
        value = values[trial, 0, cue]
        total += 0.0 if np.isnan(value) else value
        cue_count += not np.isnan(value)
    return total / cue_count, (total - cue_count * first_value) / max(cue_count - 1, 1), 1


@jit_inline
def _locate_node(axes: FloatArray, curve: int, coordinate: float) -> tuple[int, float]:
    """Return the index of the node at or below `coordinate`, and the fraction of the way to the next.

    `axes` is [curve, node]. A coordinate beyond the axis is moved to its end.
    """
    index = 0
    for node in range(1, axes.shape[1] - 1):  # counting has no unpredictable branch, unlike bisection
        index += axes[curve, node] <= coordinate
    fraction = (coordinate - axes[curve, index]) / (axes[curve, index + 1] - axes[curve, index])
    return index, min(max(fraction, 0.0), 1.0)


@jit
def hash_displays(values: FloatArray, quality_indices: IntArray) -> IntArray:
    """Return a hash [trial] of the presented cues and their qualities, as `_hash_display` does."""
    display_hashes = np.empty(len(values), np.int64)
    for trial in range(len(values)):
        display_hashes[trial] = _hash_display(values, quality_indices, trial)
    return display_hashes


@jit
def locate_stimuli(values: FloatArray, first_cue: int) -> FloatArray:
    """Return the coordinates [level or disparity, trial] of `values` [trial, interval, cue]."""
    coordinates = np.empty((2, len(values)))
    for trial in range(len(values)):
        coordinates[0, trial], coordinates[1, trial], _ = _locate_stimulus(values, trial, first_cue)
    return coordinates


@jit_internal
def _interpolate_nodes(
    table: CurveTable, curve: int, level: float, disparity: float, out: FloatArray
) -> None:
    """Write the three values of `table.nodes`, interpolated bilinearly at one stimulus, to `out`."""
    column, level_fraction = _locate_node(table.levels, curve, level)
    row, disparity_fraction = _locate_node(table.disparities, curve, disparity)
    for index in range(len(out)):
        nodes = table.nodes[curve, row : row + 2, column : column + 2, index]
        lower_value = nodes[0, 0] + level_fraction * (nodes[0, 1] - nodes[0, 0])
        upper_value = nodes[1, 0] + level_fraction * (nodes[1, 1] - nodes[1, 0])
        out[index] = lower_value + disparity_fraction * (upper_value - lower_value)


@jit
def compute_changes(
    table: CurveTable, stimuli: ResponseStimuli, factor_scores: FloatArray
) -> tuple[FloatArray, IntArray]:
    """Return each response's change, which is 0 without a curve, and the response whose proportion changes.

    For a proportion, the change is the probability that another response becomes that one, or minus the
    probability of a change away from it. A position or a time has it added.
    `factor_scores` is [task, participant].
    """
    display_hashes, first_cue_indices, is_proportion = table[:3]
    values, quality_indices, participant_indices, trial_indices, task_indices = stimuli
    changes = np.zeros(len(trial_indices))
    target_responses = np.ones(len(trial_indices), np.int64)
    min_proportion = 1 / 3 if values.shape[1] == 3 else 0.0  # oddity is lowered by guesses
    # Most designs repeat few stimuli. A slot has a curve, a level, a disparity and the three values there.
    cache = np.full((1 << CACHE_BITS, 6), -1.0)
    for response in range(len(trial_indices)):
        trial, task = trial_indices[response], task_indices[response]
        display_hash = _hash_display(values, quality_indices, trial)
        curve = -1
        for candidate in range(display_hashes.shape[1]):
            curve = candidate if display_hashes[task, candidate] == display_hash else curve
        if curve < 0:
            continue
        level, disparity, target_responses[response] = _locate_stimulus(
            values, trial, first_cue_indices[curve]
        )
        stimulus_bits = np.float64(level + np.pi * disparity + np.e * curve).view(np.uint64)
        slot = (stimulus_bits * FIBONACCI_MULTIPLIER) >> np.uint64(64 - CACHE_BITS)
        if cache[slot, 0] != curve or cache[slot, 1] != level or cache[slot, 2] != disparity:
            cache[slot, 0], cache[slot, 1], cache[slot, 2] = curve, level, disparity
            _interpolate_nodes(table, curve, level, disparity, cache[slot, 3:])
        model_mean = cache[slot, 3]
        change = cache[slot, 4] + factor_scores[task, participant_indices[trial]] * cache[slot, 5]
        if is_proportion[curve]:
            max_decrease = max(model_mean - min_proportion, 1e-12)
            change /= max_decrease + (change > 0) * (1 - model_mean - max_decrease)  # avoids a branch
        changes[response] = change
    return changes, target_responses
