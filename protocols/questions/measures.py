"""The standard measures of each question. Every array has participants on its first axis."""

from collections.abc import Callable
from copy import copy
from functools import partial

import numpy as np
from scipy.special import ndtri

from sim import stats
from sim.core.arrays import FloatArray
from sim.participants.tasks.timed import TimedQuestion
from sim.protocols.log import Label, LabelPairs
from sim.protocols.psychometric_counts import replace_flagged_with_nan, select_pses
from sim.protocols.questions.cells import (
    LevelGetter,
    MeasureRows,
    PhaseDesign,
    build_cell_getter,
    build_cell_key,
)
from sim.protocols.questions.localisation import measure_localisation
from sim.protocols.questions.naming_factors import remove_factors
from sim.protocols.questions.reaction_times import measure_choice_times, measure_reactions
from sim.protocols.questions.response_table import ResponseTable, sum_items
from sim.protocols.questions.stimuli import QuestionItem

MIN_CURVE_LEVELS = 3
MEASURES_IN_CUE_UNITS = {
    "left_right": ("threshold", "pse", "aftereffect"),
    "localise": ("error", "sd", "aftereffect"),
    "order": ("jnd", "order_pss", "order_aftereffect"),
    "simultaneity": ("window", "pss", "aftereffect"),
}
"""By question."""
MEASURE_TEXTS = {
    "accuracy": "proportion correct",
    "bias": "bias (proportion of the disparity)",
    "confidence": "confidence rating",
    "error": "localisation error",
    "sd": "SD of the responses",
    "violation": "violation of Miller's bound",
    "window": "SD of the simultaneity window",
}
"""The default display text of the measures whose names are not self-explanatory."""
MEASURES_IN_SECONDS = ("rt_s", "rt_quantile_s", "bound_quantile_s", "redundancy_gain_s")


def measure_phase(responses: ResponseTable, design: PhaseDesign) -> MeasureRows:
    """Yield the measures pooled over the naming factors, and then at each level of those.

    The levels of a naming factor, such as `side`, only label stimuli. Each result is (measure name, the
    cell's factors with their levels, values [participant]).
    """
    if not design.naming_factors:
        yield from _measure_questions(responses, design)
        return
    pooled_responses = copy(responses)
    pooled_responses.items = remove_factors(responses.items, design.naming_factors)
    yield from _measure_questions(pooled_responses, design)
    for measure_name, cell_key, values in _measure_questions(responses, design):
        if any(factor in design.naming_factors for factor, _ in cell_key):
            yield measure_name, cell_key, values


def _measure_questions(responses: ResponseTable, design: PhaseDesign) -> MeasureRows:
    """Yield the measures of each question in `responses`, followed by its confidence if that is rated.

    Each result is (measure name, the cell's factors with their levels, values [participant]).
    """
    indices_by_question = responses.split_items(range(len(responses.items)), lambda item: item.question.name)
    for question_name, item_indices in indices_by_question.items():
        measure_question = MEASURE_FUNCTIONS.get(question_name, _measure_mean_response)
        yield from measure_question(responses, item_indices, design)
        if responses.items[item_indices[0]].question.ratings:
            yield from _measure_confidence(responses, item_indices, design)


def _measure_mean_response(
    responses: ResponseTable, item_indices: list[int], design: PhaseDesign
) -> MeasureRows:
    """Yield `response`, the mean in each cell.

    `item_indices` index `responses.items`, the distinct pairs of question and stimulus. Each result is
    (measure name, the cell's factors with their levels, values [participant]).
    """
    cells = responses.split_items(
        item_indices, lambda item: build_cell_key(item, question=item.question.name)
    )
    for cell_key, cell_indices in cells.items():
        yield "response", cell_key, responses.compute_mean(cell_indices)


def _measure_unity(responses: ResponseTable, item_indices: list[int], design: PhaseDesign) -> MeasureRows:
    """Yield `same`, the proportion of common-cause responses, overall and at each disparity.

    `item_indices` index `responses.items`, the distinct pairs of question and stimulus. Each result is
    (measure name, the cell's factors with their levels, values [participant]).
    """
    get_cell_key = build_cell_getter(design.collect_items(responses, item_indices), "shown")
    get_value_range = design.build_level_getter(responses, item_indices, "value_range")
    for cell_key, cell_indices in responses.split_items(item_indices, get_cell_key).items():
        yield "same", cell_key, responses.compute_mean(cell_indices)
        for disparity, disparity_indices in sorted(
            responses.split_items(cell_indices, get_value_range).items()
        ):
            yield "same", (*cell_key, ("disparity", disparity)), responses.compute_mean(disparity_indices)


def _select_curves(
    responses: ResponseTable, cells: dict[LabelPairs, list[int]], get_level: LevelGetter
) -> dict[LabelPairs, list[int]]:
    """Return the `cells` that have enough distinct stimulus levels to fit a psychometric curve.

    `cells` maps each cell's (factor, level) pairs to indices into `responses.items`. `get_level` gives an
    item's planned stimulus level.
    """
    curves = {}
    for cell_key, item_indices in cells.items():
        levels = {get_level(responses.items[index]) for index in item_indices}
        if len(levels) >= MIN_CURVE_LEVELS:
            curves[cell_key] = item_indices
    return curves


def _fit_curves(
    responses: ResponseTable,
    design: PhaseDesign,
    task: str,
    curves: dict[LabelPairs, list[int]],
    sd_name: str,
    centre_name: str,
) -> MeasureRows:
    """Yield the SD and the centre of each of `curves`, as the measures `sd_name` and `centre_name`.

    `curves` maps each cell's (factor, level) pairs to indices into `responses.items`. If `task` is `2ifc`,
    the curves are cumulative Gaussians with one lapse rate per participant. If it is `simultaneity`, each
    curve is fitted separately.
    """
    if not curves:
        return
    max_level_count = max(map(len, curves.values()))
    # [level, hit count or trial count; participant; curve; level index]. Zeros pad the shorter curves.
    curve_table = np.zeros((3, responses.participant_count, len(curves), max_level_count))
    for curve_index, item_indices in enumerate(curves.values()):
        sorted_indices = sorted(item_indices, key=lambda index: responses.items[index].value)
        curve_levels, curve_hits, curve_totals = curve_table[:, :, curve_index, : len(item_indices)]
        curve_levels[:] = responses.get_item_values(sorted_indices, "value")
        curve_hits[:] = responses.sums[:, sorted_indices]
        curve_totals[:] = responses.counts[:, sorted_indices]
    levels, hits, totals = curve_table if task == "2ifc" else curve_table.reshape(3, -1, 1, max_level_count)
    fit = stats.fit_psychometric(task, levels, hits, totals)
    values_by_measure = {
        sd_name: replace_flagged_with_nan(fit.threshold, fit),
        centre_name: select_pses(fit, design.flagged_pse),
    }
    for measure_name, values in values_by_measure.items():
        for cell_key, curve_values in zip(curves, values.reshape(-1, len(curves)).T, strict=True):
            yield measure_name, cell_key, curve_values


def _measure_left_right(
    responses: ResponseTable, item_indices: list[int], design: PhaseDesign
) -> MeasureRows:
    """Yield `threshold`, `pse` and `accuracy`, and for a timed question its reaction times.

    `item_indices` index `responses.items`, the distinct pairs of question and stimulus. Each result is
    (measure name, the cell's factors with their levels, values [participant]).
    """
    single_cue_indices = [index for index in item_indices if not responses.items[index].is_multi_cue]
    multi_cue_indices = [index for index in item_indices if responses.items[index].is_multi_cue]
    get_disparity = design.build_level_getter(responses, multi_cue_indices, "disparity")
    has_planned_conflicts = any(item.disparity for item in design.select_items("left_right"))
    has_conflicts = has_planned_conflicts or any(
        get_disparity(responses.items[index]) for index in multi_cue_indices
    )

    def get_cell_key(item: QuestionItem) -> LabelPairs:
        """Return the (factor, level) pairs that identify the psychometric curve of `item`."""
        extra_levels: dict[str, Label] = {"shown": item.cues_label, "cue": item.cue}
        if has_conflicts and item.is_multi_cue:
            extra_levels["disparity"] = get_disparity(item)
        return build_cell_key(item, **extra_levels)

    multi_cue_indices.sort(key=lambda index: get_disparity(responses.items[index]))
    cells = responses.split_items(single_cue_indices + multi_cue_indices, get_cell_key)
    curves = _select_curves(responses, cells, design.build_level_getter(responses, item_indices, "value"))
    yield from _fit_curves(responses, design, "2ifc", curves, "threshold", "pse")
    for cell_key, cell_indices in cells.items():
        yield "accuracy", cell_key, _compute_side_accuracy(responses, cell_indices)
    if isinstance(responses.items[item_indices[0]].question, TimedQuestion):
        yield from measure_choice_times(responses, cells)


def _compute_side_accuracy(responses: ResponseTable, item_indices: list[int]) -> FloatArray:
    """Return the proportion of responses (0: left, 1: right) on the side of the stimulus, if it has one.

    The result is [participant]. A negative stimulus value is on the left. `item_indices` index
    `responses.items`, the distinct pairs of question and stimulus.
    """
    signs = np.sign(responses.get_item_values(item_indices, "value"))
    # A response scores its value on a stimulus to the right, and 1 minus its value on one to the left.
    signed_response_sum = sum_items(responses.sums, item_indices, signs)
    left_trial_count = sum_items(responses.counts, item_indices, signs < 0)
    correct_count = signed_response_sum + left_trial_count
    return correct_count / sum_items(responses.counts, item_indices, signs != 0)


def _measure_lags(
    responses: ResponseTable,
    item_indices: list[int],
    design: PhaseDesign,
    task: str,
    sd_name: str,
    centre_name: str,
) -> MeasureRows:
    """Yield the parameters of each curve over the lags, or with too few lags the mean response at each.

    A lag is the time between two signals. `task` selects the psychometric function, whose SD and centre
    become the measures `sd_name` and `centre_name`. `item_indices` index `responses.items`, the distinct
    pairs of question and stimulus.
    """
    get_cell_key = build_cell_getter(design.collect_items(responses, item_indices), "shown")
    get_lag = design.build_level_getter(responses, item_indices, "value")
    cells = responses.split_items(item_indices, get_cell_key)
    curves = _select_curves(responses, cells, get_lag)
    yield from _fit_curves(responses, design, task, curves, sd_name, centre_name)
    for cell_key, cell_indices in cells.items():
        if cell_key in curves:
            continue
        for lag, lag_indices in sorted(responses.split_items(cell_indices, get_lag).items()):
            item = responses.items[lag_indices[0]]
            lag_key = (*get_cell_key(item, question=item.question.name), ("lag", lag))
            yield "response", lag_key, responses.compute_mean(lag_indices)


def _measure_detection(responses: ResponseTable, item_indices: list[int], design: PhaseDesign) -> MeasureRows:
    """Yield `d_prime` and `criterion` for each cell of signal trials that has catch trials.

    Catch trials have a stimulus value of 0, and give the false-alarm rate. `item_indices` index
    `responses.items`, the distinct pairs of question and stimulus. Each result is (measure name, the cell's
    factors with their levels, values [participant]).
    """
    get_cell_key = build_cell_getter(design.collect_items(responses, item_indices), "shown", "cue")
    signal_indices = [index for index in item_indices if responses.items[index].value]
    catch_indices = [index for index in item_indices if not responses.items[index].value]
    for cell_key, cell_indices in responses.split_items(signal_indices, get_cell_key).items():
        baseline_indices = design.find_baseline(responses, responses.items[cell_indices[0]], catch_indices)
        if baseline_indices:
            hit_z = ndtri(_compute_yes_rate(responses, cell_indices))
            false_alarm_z = ndtri(_compute_yes_rate(responses, baseline_indices))
            yield "d_prime", cell_key, hit_z - false_alarm_z
            yield "criterion", cell_key, -(hit_z + false_alarm_z) / 2


def _compute_yes_rate(responses: ResponseTable, item_indices: list[int]) -> FloatArray:
    """Return the rate of "yes", with half a count added to both responses so that d′ is always finite.

    The result is [participant], with NaN for a participant without trials. `item_indices` index
    `responses.items`, the distinct pairs of question and stimulus.
    """
    trial_count = sum_items(responses.counts, item_indices)
    return np.where(
        trial_count > 0, (sum_items(responses.sums, item_indices) + 0.5) / (trial_count + 1), np.nan
    )


def _measure_confidence(
    responses: ResponseTable, item_indices: list[int], design: PhaseDesign
) -> MeasureRows:
    """Yield `confidence`, the mean rating in each cell, if the log has ratings.

    `item_indices` index `responses.items`, the distinct pairs of question and stimulus. Each result is
    (measure name, the cell's factors with their levels, values [participant]).
    """
    ratings = responses.log.get_numbers("confidence")
    if np.isnan(ratings).all():
        return
    rating_counts = responses.sum_by_item(1.0 - np.isnan(ratings))
    rating_sums = responses.sum_by_item(np.nan_to_num(ratings))
    items = design.collect_items(responses, item_indices)
    if items[0].question.is_about_cue:
        get_cell_key = build_cell_getter(items, "shown", "cue")
    else:
        get_cell_key = build_cell_getter(items, "shown")
    cells = responses.split_items(item_indices, lambda item: get_cell_key(item, question=item.question.name))
    for cell_key, cell_indices in cells.items():
        yield (
            "confidence",
            cell_key,
            sum_items(rating_sums, cell_indices) / sum_items(rating_counts, cell_indices),
        )


MEASURE_FUNCTIONS: dict[str, Callable[[ResponseTable, list[int], PhaseDesign], MeasureRows]] = {
    "left_right": _measure_left_right,
    "localise": measure_localisation,
    "unity": _measure_unity,
    "order": partial(_measure_lags, task="2ifc", sd_name="jnd", centre_name="order_pss"),
    "simultaneity": partial(_measure_lags, task="simultaneity", sd_name="window", centre_name="pss"),
    "detect": _measure_detection,
    "react": measure_reactions,
}
"""By question. Any other question is measured by its mean response."""
