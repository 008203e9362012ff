"""The responses in a log, simulated or human, indexed by the question and the stimulus of each."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any, Literal

import numpy as np

from sim.core.arrays import FloatArray, IntArray
from sim.participants.tasks.timed import React
from sim.protocols.log import Log
from sim.protocols.questions.stimuli import QuestionItem

type StimulusAttribute = Literal["value", "disparity", "value_range"]


class ResponseTable:
    """The rows of `log`, each with its index in `items`. Counts and sums are [participant, item]."""

    def __init__(self, log: Log, items: Sequence[QuestionItem], item_indices: IntArray) -> None:
        """Index `log` by `item_indices` [row] into `items`, the pairs of question and stimulus."""
        self.log = log
        self.items = items
        self.item_indices = item_indices
        self.participant_indices = log.participant_indices
        self.participant_count = log.participant_count
        self._responses = log.get_numbers("response")
        self._flat_indices = self.participant_indices * len(items) + item_indices  # into [participant, item]

    @cached_property
    def rt_s(self) -> FloatArray:
        """The reaction time [row], which is NaN for a missed trial, whatever the log has.

        A missed trial has the response 0 in a simple reaction, and NaN in any other question.
        """
        is_reaction_item = np.array([isinstance(item.question, React) for item in self.items], bool)
        is_missed = np.where(
            is_reaction_item[self.item_indices], self._responses == 0, np.isnan(self._responses)
        )
        return np.where(is_missed, np.nan, self.log.get_numbers("rt_s"))

    def sum_by_item(self, values: FloatArray | None = None) -> FloatArray:
        """Return the sums [participant, item] of `values` [row], or by default the numbers of rows."""
        sums = np.bincount(self._flat_indices, values, self.participant_count * len(self.items))
        return sums.reshape(self.participant_count, len(self.items)).astype(float, copy=False)

    @cached_property
    def counts(self) -> FloatArray:
        """The numbers [participant, item] of rows that have a response."""
        is_missed = np.isnan(self._responses)
        return self.sum_by_item(1.0 - is_missed if is_missed.any() else None)

    @cached_property
    def sums(self) -> FloatArray:
        """The sums [participant, item] of the responses."""
        return self.sum_by_item(self._zero_filled_responses)

    @cached_property
    def square_sums(self) -> FloatArray:
        """The sums [participant, item] of the squared responses."""
        return self.sum_by_item(self._zero_filled_responses**2)

    @cached_property
    def _zero_filled_responses(self) -> FloatArray:
        """The responses [row], with 0 where there was none."""
        return np.where(np.isnan(self._responses), 0, self._responses)

    def compute_mean(self, indices: list[int]) -> FloatArray:
        """Return the mean response [participant] to the items at `indices`."""
        return sum_items(self.sums, indices) / sum_items(self.counts, indices)

    def split_items[Key: Hashable](
        self, indices: Iterable[int], get_key: Callable[[QuestionItem], Key | None]
    ) -> dict[Key, list[int]]:
        """Group `indices` by the key of their items, omitting those whose key is None."""
        indices_by_key: dict[Key, list[int]] = {}
        for index in indices:
            key = get_key(self.items[index])
            if key is not None:
                indices_by_key.setdefault(key, []).append(index)
        return indices_by_key

    def get_item_values(self, indices: Sequence[int], attribute: StimulusAttribute) -> FloatArray:
        """Return `attribute` of each of the items at `indices`."""
        get_value = attrgetter(attribute)
        return np.array([get_value(self.items[index]) for index in indices], float)


def sum_items(table: FloatArray, indices: list[int], weights: Any = None) -> FloatArray:
    """Return the weighted sum [participant] of the columns of `table` [participant, item] at `indices`.

    `weights` is [index] or [participant, index]. None gives the unweighted sum.
    """
    columns = table.take(indices, 1)
    return np.asarray((columns if weights is None else columns * weights).sum(axis=1))
