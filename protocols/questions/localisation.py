"""The measures of `localise`. Every array has participants on its first axis."""

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple, cast

import numpy as np

from sim.core.arrays import FloatArray
from sim.participants.tasks.questions import Localise
from sim.protocols.log import LabelPairs
from sim.protocols.questions.cells import (
    LevelGetter,
    MeasureRows,
    PhaseDesign,
    build_cell_getter,
    build_cell_key,
)
from sim.protocols.questions.response_table import ResponseTable, sum_items
from sim.protocols.questions.stimuli import QuestionItem


class BaselineLine(NamedTuple):
    """The expected response without a conflict, as a function of the position of the target cue."""

    intercept: FloatArray
    slope: FloatArray


def measure_localisation(
    responses: ResponseTable, item_indices: list[int], design: PhaseDesign
) -> MeasureRows:
    """Yield `error` and `sd` for single cues, and `bias` for conflicting cues.

    `error` is the mean response minus the mean position. `item_indices` index `responses.items`, the distinct
    pairs of question and stimulus. Each result is (measure name, the cell's factors with their levels, values
    [participant]).
    """
    get_position = design.build_level_getter(responses, item_indices, "value")
    single_cue_indices = [index for index in item_indices if not responses.items[index].is_multi_cue]
    cells = responses.split_items(single_cue_indices, lambda item: build_cell_key(item, cue=item.cue))
    for cell_key, cell_indices in cells.items():
        position_sum = sum_items(
            responses.counts, cell_indices, responses.get_item_values(cell_indices, "value")
        )
        mean_position = position_sum / sum_items(responses.counts, cell_indices)
        yield "error", cell_key, responses.compute_mean(cell_indices) - mean_position
        yield "sd", cell_key, _compute_pooled_sd(responses, cell_indices, get_position)
    yield from _measure_bias(responses, item_indices, design, get_position)


def _compute_pooled_sd(
    responses: ResponseTable, item_indices: list[int], get_position: LevelGetter
) -> FloatArray:
    """Return the SD [participant] of the responses, pooled within the planned positions.

    `item_indices` index `responses.items`, the distinct pairs of question and stimulus. `get_position` gives
    an item's planned position. Its jitter, the actual position minus the planned one, is subtracted from each
    response.
    """
    squared_deviations, degrees_of_freedom = np.zeros((2, responses.participant_count))
    for position, position_indices in responses.split_items(item_indices, get_position).items():
        trial_count = sum_items(responses.counts, position_indices)
        response_sum = sum_items(responses.sums, position_indices)
        square_sum = sum_items(responses.square_sums, position_indices)
        jitter = responses.get_item_values(position_indices, "value") - position
        # Convert the sums of r and r² to those of (r - jitter) and (r - jitter)², for responses r.
        if jitter.any():
            response_sum -= sum_items(responses.counts, position_indices, jitter)
            cross_term = 2 * sum_items(responses.sums, position_indices, jitter)
            square_sum += sum_items(responses.counts, position_indices, jitter**2) - cross_term
        squared_deviations += (square_sum - response_sum**2 / np.maximum(trial_count, 1)).clip(0)
        degrees_of_freedom += (trial_count - 1).clip(0)
    return np.asarray(np.sqrt(squared_deviations / degrees_of_freedom))


def _measure_bias(
    responses: ResponseTable, item_indices: list[int], design: PhaseDesign, get_position: LevelGetter
) -> MeasureRows:
    """Yield the fraction of the disparity by which the responses move from the baseline.

    The baseline is the line of response on position without a conflict. `item_indices` index
    `responses.items`, the distinct pairs of question and stimulus. `get_position` gives an item's planned
    position. Congruent items have all cues at one position. A display is the target cue with its noise and
    quality. Cells that differ only in factors that label stimuli are pooled for one baseline.
    """
    multi_cue_indices = [index for index in item_indices if responses.items[index].is_multi_cue]
    get_disparity = design.build_level_getter(responses, multi_cue_indices, "disparity")
    get_value_range = design.build_level_getter(responses, multi_cue_indices, "value_range")
    multi_cue_items = [item for item in design.collect_items(responses, item_indices) if item.is_multi_cue]
    get_cell_key = build_cell_getter(multi_cue_items, "shown")

    def get_display(item: QuestionItem) -> tuple[object, ...]:
        """Return the target cue's name, display noise SD and quality level.

        A baseline must match these, since a prior attracts noisy cues more.
        """
        quality = item.stimulus.levels.get(design.quality_factors[item.cue] or "")
        return item.cue, item.stimulus.noise.get(item.cue, 0), quality

    def get_pooled_cell_key(item: QuestionItem) -> LabelPairs:
        """Return the (factor, level) pairs of the cell of `item`, without factors that only label stimuli."""
        cell_key = get_cell_key(item, cue=item.cue)
        return tuple((factor, level) for factor, level in cell_key if factor not in design.naming_factors)

    congruent_indices = [index for index in multi_cue_indices if not get_value_range(responses.items[index])]
    congruent_by_display = responses.split_items(congruent_indices, get_display)
    single_cue_indices = [index for index in item_indices if not responses.items[index].is_multi_cue]
    single_cue_by_display = responses.split_items(single_cue_indices, get_display)
    for pooled_indices in responses.split_items(multi_cue_indices, get_pooled_cell_key).values():
        first_item = responses.items[pooled_indices[0]]
        display = get_display(first_item)
        baseline_indices = design.find_baseline(responses, first_item, congruent_by_display.get(display, []))
        # In order of preference: the baseline trials, the trials at each disparity, and the cue alone.
        slope_sources = (
            [baseline_indices],
            responses.split_items(pooled_indices, get_disparity).values(),
            [single_cue_by_display.get(display, [])],
        )
        slope = _estimate_slope(responses, slope_sources, get_position)
        line = _fit_baseline(responses, first_item, baseline_indices, slope)
        cells = responses.split_items(pooled_indices, lambda item: get_cell_key(item, cue=item.cue))
        for cell_key, cell_indices in cells.items():
            # The key None omits the items without a disparity.
            indices_by_disparity = responses.split_items(
                cell_indices, lambda item: abs(get_disparity(item)) or None
            )
            yield from _measure_cell_bias(responses, cell_key, indices_by_disparity, line)


def _measure_cell_bias(
    responses: ResponseTable,
    cell_key: LabelPairs,
    indices_by_disparity: dict[float, list[int]],
    line: BaselineLine,
) -> MeasureRows:
    """Yield the bias of one cell over all absolute disparities, and then at each.

    The bias [participant] is the fraction of the disparity by which the responses deviate from `line`, the
    expected response without a conflict. `cell_key` holds the cell's (factor, level) pairs, and
    `indices_by_disparity` its indices into `responses.items`.
    """
    if not indices_by_disparity:
        return
    all_indices = list(chain.from_iterable(indices_by_disparity.values()))
    yield "bias", cell_key, _compute_bias(responses, all_indices, line)
    for disparity, item_indices in sorted(indices_by_disparity.items()):
        yield "bias", (*cell_key, ("disparity", disparity)), _compute_bias(responses, item_indices, line)


def _compute_bias(responses: ResponseTable, item_indices: list[int], line: BaselineLine) -> FloatArray:
    """Return the slope, through the origin, of the responses' deviations from `line` on the disparity.

    The result is [participant]. `line` gives the expected response at a position without a conflict.
    `item_indices` index `responses.items`, the distinct pairs of question and stimulus.
    """
    disparities = responses.get_item_values(item_indices, "disparity")
    positions = responses.get_item_values(item_indices, "value")
    expected_responses = line.intercept[:, None] + line.slope[:, None] * positions
    # Least squares: Σ disparity × (response - expected) / Σ disparity², over the trials.
    observed_sum = sum_items(responses.sums, item_indices, disparities)
    expected_sum = sum_items(responses.counts, item_indices, expected_responses * disparities)
    return (observed_sum - expected_sum) / sum_items(responses.counts, item_indices, disparities**2)


def _estimate_slope(
    responses: ResponseTable, sources: Iterable[Iterable[list[int]]], get_position: LevelGetter
) -> FloatArray:
    """Return the least-squares slope [participant] of the response on the target cue's position.

    Each of `sources` is a collection of groups of indices into `responses.items`, and the slope is pooled
    within its groups. A participant gets the slope of the first source in which the planned position
    (`get_position`) varies, or 1 if there is none.
    """
    slope = np.full(responses.participant_count, np.nan)
    for index_groups in sources:
        covariance, variance = np.zeros((2, responses.participant_count))
        for item_indices in index_groups:
            if len({get_position(responses.items[index]) for index in item_indices}) > 1:
                mean_position = _compute_mean_position(responses, item_indices)
                deviations = responses.get_item_values(item_indices, "value") - mean_position[:, None]
                covariance += sum_items(responses.sums, item_indices, deviations)
                variance += sum_items(responses.counts, item_indices, deviations**2)
        slope = np.where(np.isnan(slope) & (variance > 0), covariance / variance, slope)
        if not np.isnan(slope).any():
            break
    return np.where(np.isnan(slope), 1, slope)


def _fit_baseline(
    responses: ResponseTable, item: QuestionItem, baseline_indices: list[int], slope: FloatArray
) -> BaselineLine:
    """Return the line with `slope` [participant] that gives the expected response without a conflict.

    It passes through the mean position and response of the items at `baseline_indices`. If there are none, it
    is unbiased at the middle of the response scale of `item`.
    """
    if not baseline_indices:
        question = cast(Localise, item.question)
        return BaselineLine((1 - slope) * (question.low + question.high) / 2, slope)
    mean_response = responses.compute_mean(baseline_indices)
    return BaselineLine(mean_response - slope * _compute_mean_position(responses, baseline_indices), slope)


def _compute_mean_position(responses: ResponseTable, item_indices: list[int]) -> FloatArray:
    """Return the mean position of the target cue over the trials with a response, or 0 without any."""
    position_sum = sum_items(responses.counts, item_indices, responses.get_item_values(item_indices, "value"))
    return np.asarray(position_sum / sum_items(responses.counts, item_indices).clip(1))
