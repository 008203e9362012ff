"""The measures of timed responses. Every array has participants on its first axis.

A table of times is [participant, trial], in seconds and ascending. A missed trial is infinite, and NaN pads
a shorter row.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from sim.core.arrays import BoolArray, FloatArray
from sim.core.errors import format_option
from sim.participants.diffusion.parameters import MULTIPLE_CUES_KEY
from sim.protocols.log import LabelPairs
from sim.protocols.questions.cells import MeasureRows, PhaseDesign
from sim.protocols.questions.response_table import ResponseTable
from sim.protocols.questions.stimuli import CATCH_LABEL
from sim.stats.hypothesis_tests.race_model import QUANTILES, compute_violations

REPORTED_QUANTILES = tuple(round(0.05 + 0.1 * step, 2) for step in range(10))
# A lab's deadline may be longer than the scenario's, but not by minutes.
MAX_DEADLINE_MULTIPLE = 20
MAX_RT_S = 100


def find_invalid_times(rt_s: FloatArray, deadline_s: float) -> Iterator[tuple[BoolArray, str]]:
    """Yield the masks of `rt_s` [trial] that are implausibly long or not positive, each with its reason."""
    max_rt_s = min(MAX_DEADLINE_MULTIPLE * deadline_s, MAX_RT_S)
    yield (
        rt_s > max_rt_s,
        f"rt_s is over {max_rt_s:g}, so it seems to be in milliseconds; divide it by 1000 to give seconds",
    )
    missing_option = format_option("missing", "rt_s=0")
    yield (
        rt_s <= 0,
        f"rt_s is not above 0; leave it empty where there was no response, as {missing_option} does",
    )


def measure_choice_times(responses: ResponseTable, cells: dict[LabelPairs, list[int]]) -> MeasureRows:
    """Yield the mean `rt_s` and the proportion `missed` of each of `cells`, which hold item indices."""
    trial_counts = responses.sum_by_item()
    for cell_key, item_indices in cells.items():
        yield "rt_s", cell_key, _compute_mean_time(_build_time_table(responses, item_indices))
        response_rate = responses.counts[:, item_indices].sum(axis=1) / trial_counts[:, item_indices].sum(
            axis=1
        )
        yield "missed", cell_key, 1 - response_rate


def measure_reactions(responses: ResponseTable, item_indices: list[int], design: PhaseDesign) -> MeasureRows:
    """Yield the measures of `react`: those of each signal, and then those of redundant signals.

    `react` asks for a simple reaction to any signal, so a response in a catch trial is a false alarm.
    `item_indices` index `responses.items`, the distinct pairs of question and stimulus. Each result is
    (measure name, the cell's factors with their levels, values [participant]).
    """
    cells = responses.split_items(
        item_indices, lambda item: (tuple(item.stimulus.levels.items()), item.signal_label)
    )
    for (levels, signal_label), cell_indices in cells.items():
        times = _build_time_table(responses, cell_indices)
        if signal_label == CATCH_LABEL:
            yield "false_alarms", levels, 1 - _compute_miss_rate(times)
            continue
        cell_key = (*levels, ("modality", signal_label))
        yield "rt_s", cell_key, _compute_mean_time(times)
        yield "missed", cell_key, _compute_miss_rate(times)
        yield from _split_by_quantile(
            "rt_quantile_s", cell_key, REPORTED_QUANTILES, _compute_quantiles(times)
        )
    yield from _measure_redundant_signals(responses, item_indices)


def _measure_redundant_signals(responses: ResponseTable, item_indices: list[int]) -> MeasureRows:
    """Compare each cell of trials with two signals to the trials with either signal alone.

    `item_indices` index `responses.items`, the distinct pairs of question and stimulus. Each result is
    (measure name, the cell's factors with their levels, values [participant]).
    """
    redundant_indices = [
        index for index in item_indices if responses.items[index].signal_label == MULTIPLE_CUES_KEY
    ]
    cells = responses.split_items(redundant_indices, lambda item: tuple(item.stimulus.levels.items()))
    for cell_key, cell_indices in cells.items():
        stimulus = responses.items[cell_indices[0]].stimulus
        # The items whose factor levels are a subset of this cell's.
        comparable_indices = [
            index
            for index in item_indices
            if responses.items[index].stimulus.levels.items() <= stimulus.levels.items()
        ]
        indices_by_signal = responses.split_items(comparable_indices, lambda item: item.signal_label)
        if not stimulus.values.keys() <= indices_by_signal.keys():
            continue  # one of the signals was never presented alone
        # Times to a single signal count from when the earlier of the two signals would have started.
        first_cue, second_cue = stimulus.values
        first_onset_s = max(stimulus.asynchrony_s, 0)
        second_onset_s = max(-stimulus.asynchrony_s, 0)
        first_times = _build_time_table(responses, indices_by_signal[first_cue]) + first_onset_s
        second_times = _build_time_table(responses, indices_by_signal[second_cue]) + second_onset_s
        redundant_times = _build_time_table(responses, cell_indices)
        yield from _compare_to_race(cell_key, first_times, second_times, redundant_times)


def _compare_to_race(
    cell_key: LabelPairs, first_times: FloatArray, second_times: FloatArray, redundant_times: FloatArray
) -> MeasureRows:
    """Yield the redundancy gain, Miller's bound and its violations, for the cell `cell_key`.

    The arrays are the reaction times [participant, trial] to the first signal, the second and both, in
    seconds, with infinity for a missed trial and NaN as padding. Miller's bound, the sum of the single
    signals' cumulative distributions, is the fastest that a race between them can be.
    """
    faster_mean_s = np.minimum(_compute_mean_time(first_times), _compute_mean_time(second_times))
    yield "redundancy_gain_s", cell_key, faster_mean_s - _compute_mean_time(redundant_times)
    bound_quantiles = _compute_bound_quantiles(first_times, second_times)
    yield from _split_by_quantile("bound_quantile_s", cell_key, REPORTED_QUANTILES, bound_quantiles)
    violations = []
    for participant_rows in zip(first_times, second_times, redundant_times, strict=True):
        unpadded_rows = [row[~np.isnan(row)] for row in participant_rows]
        violations.append(compute_violations(*unpadded_rows))
    yield from _split_by_quantile("violation", cell_key, QUANTILES, np.array(violations))


def _split_by_quantile(
    measure_name: str, cell_key: LabelPairs, probabilities: Sequence[float], values: FloatArray
) -> MeasureRows:
    """Yield each column of `values` [participant, probability] at its level of the factor `quantile`."""
    for probability, column in zip(probabilities, values.T, strict=True):
        yield measure_name, (*cell_key, ("quantile", probability)), column


def _build_time_table(responses: ResponseTable, item_indices: Sequence[int]) -> FloatArray:
    """Return the reaction times [participant, trial] to the items at `item_indices`, ascending in each row.

    The times are in seconds, with infinity for a missed trial and NaN as padding.
    """
    is_selected_item = np.isin(np.arange(len(responses.items)), item_indices)
    rows = np.flatnonzero(is_selected_item.take(responses.item_indices))
    participant_indices = responses.participant_indices[rows]
    rt_s = responses.rt_s[rows]
    trial_counts = np.bincount(participant_indices, minlength=responses.participant_count)
    times = np.full((len(trial_counts), max(int(trial_counts.max()), 1)), np.nan)
    has_trial = np.arange(times.shape[1]) < trial_counts[:, None]
    # The mask is filled row by row, so the times are first sorted by participant.
    times[has_trial] = np.where(np.isnan(rt_s), np.inf, rt_s)[participant_indices.argsort(kind="stable")]
    return np.sort(times, axis=1)


def _compute_mean_time(times: FloatArray) -> FloatArray:
    """Return the mean [participant] of the finite reaction `times` [participant, trial]."""
    is_answered = np.isfinite(times)
    # Unlike the pairwise `sum`, `cumsum` rounds in a way that does not depend on the padding.
    sums = np.where(is_answered, times, 0).cumsum(axis=1)[:, -1]
    return np.asarray(sums / is_answered.sum(axis=1))


def _compute_miss_rate(times: FloatArray) -> FloatArray:
    """Return the proportion of each row's trials that were missed.

    `times` are reaction times [participant, trial] in seconds, with infinity for a missed trial and NaN as
    padding.
    """
    return np.asarray(np.isinf(times).sum(axis=1) / (~np.isnan(times)).sum(axis=1))


def _compute_quantiles(times: FloatArray) -> FloatArray:
    """Return the `REPORTED_QUANTILES` of each row's finite `times`, where the i-th of n is at (i − ½) / n.

    `times` [participant, trial] is ascending in each row, with infinity and NaN last. The result is
    [participant, quantile], interpolated linearly.
    """
    response_counts = np.isfinite(times).sum(axis=1, keepdims=True)
    max_indices = np.maximum(response_counts - 1, 0)
    fractional_indices = np.clip(response_counts * np.array(REPORTED_QUANTILES) - 0.5, 0, max_indices)
    lower_times = np.take_along_axis(times, np.floor(fractional_indices).astype(int), 1)
    upper_times = np.take_along_axis(times, np.ceil(fractional_indices).astype(int), 1)
    return np.asarray(lower_times + fractional_indices % 1 * (upper_times - lower_times))


def _compute_bound_quantiles(first_times: FloatArray, second_times: FloatArray) -> FloatArray:
    """Return when the sum of the two distributions of finite times reaches each of `REPORTED_QUANTILES`.

    That sum is Miller's bound. The arguments are the reaction times [participant, trial] to each signal
    alone, in seconds, with infinity for a missed trial and NaN as padding. The result is [participant,
    quantile].
    """
    all_times = np.hstack([first_times, second_times])
    # Each of a signal's n finite times has a probability mass of 1 / n, and the other entries have 0.
    all_masses = np.hstack(
        [
            np.isfinite(times) / np.isfinite(times).sum(axis=1, keepdims=True)
            for times in (first_times, second_times)
        ]
    )
    quantiles = np.full((len(all_times), len(REPORTED_QUANTILES)), np.nan)
    for participant_index, (times, masses) in enumerate(zip(all_times, all_masses, strict=True)):
        if np.isfinite(masses).all():  # both signals have a response
            # The finite times sort first, and only they have a mass.
            order = times.argsort()[: np.count_nonzero(masses)]
            midpoint_probabilities = masses[order].cumsum() - masses[order] / 2
            quantiles[participant_index] = np.interp(REPORTED_QUANTILES, midpoint_probabilities, times[order])
    return quantiles
