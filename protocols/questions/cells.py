"""How a phase's items are divided into the cells of a measure, and which items are a cell's baseline."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Literal

import numpy as np

from sim.core.arrays import FloatArray
from sim.protocols.log import Label, LabelPairs
from sim.protocols.psychometric_counts import FlaggedPse
from sim.protocols.questions.nominal_levels import round_to_planned_levels
from sim.protocols.questions.response_table import ResponseTable, StimulusAttribute
from sim.protocols.questions.stimuli import QuestionItem

type MeasureRows = Iterator[tuple[str, LabelPairs, FloatArray]]
"""For each cell: the measure's name, the factors with their levels, and the values [participant]."""

type LevelGetter = Callable[[QuestionItem], float]

CUE_FACTOR_GETTERS = {"shown": attrgetter("cues_label"), "cue": attrgetter("cue")}


@dataclass(frozen=True)
class PhaseDesign:
    """The parts of the design that the measures of one phase use, which are the same for all participants."""

    items: Sequence[QuestionItem]
    naming_factors: Collection[str]
    value_factors: Collection[str]  # set the cues' values, whether or not their levels overlap
    quality_factors: Mapping[str, str | None]  # by cue
    flagged_pse: FlaggedPse
    _planned_levels: dict[tuple[str, str], set[float]] = field(default_factory=dict)

    def select_items(self, question_name: str) -> list[QuestionItem]:
        """Return the planned items of one question."""
        return [item for item in self.items if item.question.name == question_name]

    def collect_items(self, responses: ResponseTable, item_indices: Sequence[int]) -> list[QuestionItem]:
        """Return the items (question and stimulus) at `item_indices`, and all planned for that question.

        With both, a participant who is missing a trial type has the same factors in a cell as the others.
        """
        items = [responses.items[index] for index in item_indices]
        return items + self.select_items(items[0].question.name)

    def build_level_getter(
        self, responses: ResponseTable, item_indices: Sequence[int], attribute: StimulusAttribute
    ) -> LevelGetter:
        """Return a function that maps an item's `attribute` to the level that the design plans for it.

        `item_indices` index `responses.items`, the distinct pairs of question and stimulus. They belong to
        one question. A human's log may have jittered values, which are rounded to the planned levels; other
        values are returned unchanged.
        """
        get_value = attrgetter(attribute)
        if not item_indices:
            return get_value
        planned_levels = self._get_planned_levels(responses.items[item_indices[0]].question.name, attribute)
        if not planned_levels or all(
            get_value(responses.items[index]) in planned_levels for index in item_indices
        ):
            return get_value
        values, value_indices = np.unique(
            responses.get_item_values(item_indices, attribute), return_inverse=True
        )
        trial_counts_by_item = responses.sum_by_item().sum(axis=0).take(item_indices)
        # The number of trials, of all participants, at each distinct value.
        trial_counts = np.bincount(value_indices, trial_counts_by_item).astype(float)
        nominal_levels = round_to_planned_levels(values, trial_counts, np.array(sorted(planned_levels)))
        level_by_value = dict(zip(values.tolist(), nominal_levels.tolist(), strict=True))
        return lambda item: level_by_value[get_value(item)]

    def _get_planned_levels(self, question_name: str, attribute: StimulusAttribute) -> set[float]:
        """Return the planned values of `attribute`. Disparities get both signs, which labs counterbalance."""
        cache_key = question_name, attribute
        if cache_key not in self._planned_levels:
            levels = set(map(attrgetter(attribute), self.select_items(question_name)))
            if attribute != "value":  # `disparity` or `value_range`, which are differences between cues
                levels = {0.0, *levels, *(-level for level in levels)} if any(levels) else set()
            self._planned_levels[cache_key] = levels
        return self._planned_levels[cache_key]

    def find_baseline(
        self, responses: ResponseTable, item: QuestionItem, candidate_indices: Sequence[int]
    ) -> list[int]:
        """Return those of `candidate_indices` whose trials are the baseline that `item` is compared with.

        The candidates index `responses.items`, and are catch trials or trials without a conflict. A baseline
        has the same cues as `item`, and the same factor levels or else a subset of them. Factors that only
        label stimuli (`naming_factors`) are ignored; if nothing matches, so are those that only set the cues'
        values (`value_factors`).
        """
        same_cue_items = {}
        for index in candidate_indices:
            candidate = responses.items[index]
            if candidate.cues_label == item.cues_label and candidate.cue == item.cue:
                same_cue_items[index] = candidate
        for ignored_factors in (self.naming_factors, {*self.naming_factors, *self.value_factors}):
            cell_levels = _get_levels(item, ignored_factors)
            levels_by_index = {
                index: _get_levels(candidate, ignored_factors) for index, candidate in same_cue_items.items()
            }
            exact_matches = [index for index, levels in levels_by_index.items() if levels == cell_levels]
            subset_matches = [index for index, levels in levels_by_index.items() if levels < cell_levels]
            if exact_matches or subset_matches:
                return exact_matches or subset_matches
        return []


def _get_levels(item: QuestionItem, ignored_factors: Collection[str]) -> set[tuple[str, Label]]:
    """Return the pairs of factor and level of `item`, without `ignored_factors`."""
    return {
        (factor, level) for factor, level in item.stimulus.levels.items() if factor not in ignored_factors
    }


def build_cell_key(item: QuestionItem, **extra_levels: Label) -> LabelPairs:
    """Return the (factor, level) pairs that identify the design cell of `item`.

    `extra_levels` come first, and then the levels of the item's stimulus. An extra level `disparity` is moved
    to the end, so that it becomes a chart's x axis.
    """
    disparity = extra_levels.pop("disparity", None)
    levels = extra_levels | item.stimulus.levels
    if disparity is not None:
        levels["disparity"] = disparity
    return tuple(levels.items())


def build_cell_getter(
    items: Sequence[QuestionItem], *cue_factors: Literal["shown", "cue"]
) -> Callable[..., LabelPairs]:
    """Return a function that gives the (factor, level) pairs of an item's design cell.

    The pairs start with those `cue_factors` in which `items` differ: `shown` is the presented cues, and `cue`
    the one that is asked about.
    """
    varying_factors = [
        factor for factor in cue_factors if len(set(map(CUE_FACTOR_GETTERS[factor], items))) > 1
    ]

    def get_cell_key(item: QuestionItem, **extra_levels: Label) -> LabelPairs:
        """Return the (factor, level) pairs of the design cell of `item`, including `extra_levels`."""
        cue_levels: dict[str, Label] = {
            factor: CUE_FACTOR_GETTERS[factor](item) for factor in varying_factors
        }
        return build_cell_key(item, **cue_levels, **extra_levels)

    return get_cell_key
