"""One block of a phase: its trials, shuffled for each participant, and their columns in the log."""

from collections.abc import Mapping, Sequence
from itertools import chain
from math import nan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.core.arrays import Categorical
from sim.participants.interface import Cue
from sim.participants.tasks.questions import Question
from sim.protocols.lab import Lab, ProtocolProcess
from sim.protocols.log import Label
from sim.protocols.questions.stimuli import CueStimulus, QuestionItem, StimulusArrays
from sim.protocols.scheduling.design import combine_modalities
from sim.protocols.scheduling.factors import build_factor_columns


class PlannedStimulus(NamedTuple):
    """A stimulus, the questions about it, and its number of trials in a block."""

    stimulus: CueStimulus
    questions: tuple[Question, ...]
    trial_count: int


class TrialBlock:
    """The trials of one block. `items` has each stimulus with each of its questions."""

    def __init__(
        self,
        entries: Sequence[PlannedStimulus],
        cues: tuple[Cue, ...],
        quality_factors: Mapping[str, str | None],
    ) -> None:
        """Build the arrays of a block from `entries`: stimuli, each with its questions and trial count.

        An item is one question about one stimulus. `quality_factors` maps each cue's name to the factor whose
        levels are its display qualities, or to None.
        """
        self.questions = tuple(dict.fromkeys(chain.from_iterable(entry.questions for entry in entries)))
        self.items: list[QuestionItem] = []
        is_asked_rows = []
        for entry in entries:
            is_asked_rows.append([question in entry.questions for question in self.questions])
            self.items += [
                QuestionItem(question, entry.stimulus)
                for question in self.questions
                if question in entry.questions
            ]
        self._is_asked = np.array(is_asked_rows)  # [stimulus, question]
        # [stimulus, question]: the index in `items`, which is valid only where `_is_asked` is true.
        self._item_indices = self._is_asked.cumsum().reshape(self._is_asked.shape) - 1
        self._trial_counts = [entry.trial_count for entry in entries]
        self.trial_count = sum(self._trial_counts)
        self.correct_responses = build_correct_responses(self.items)
        self._stimuli = StimulusArrays([entry.stimulus for entry in entries], cues, quality_factors)
        self._item_labels = build_item_labels(self.items, cues)

    def present_trials(self, lab: Lab, **present_options: Any) -> ProtocolProcess:
        """Present the block in a random order per participant, passing `present_options` to `Lab.present`."""
        unshuffled_order = np.repeat(np.arange(len(self._trial_counts)), self._trial_counts)
        orders = np.tile(unshuffled_order, (len(lab.people), 1))
        for order, participant_index in zip(orders, lab.people.tolist(), strict=True):
            lab.everyone[participant_index]["schedule"].shuffle(order)
        stimulus_indices = orders.ravel()
        trials = self._stimuli.build_trials(stimulus_indices, self.questions)
        trials.person = lab.people.repeat(self.trial_count)
        # The item (pair of question and stimulus) of each response. With one question, it is the stimulus.
        item_indices = stimulus_indices
        if len(self.questions) > 1:
            trials.asked = self._is_asked.take(stimulus_indices, 0)
            item_indices = self._item_indices.take(stimulus_indices, 0).take(trials.response_indices)
        columns: dict[str, Any] = {
            name: Categorical(item_indices, labels) for name, labels in self._item_labels.items()
        }
        correct_responses = (
            None if self.correct_responses is None else self.correct_responses.take(item_indices)
        )
        yield from lab.present(trials, key=correct_responses, **present_options, **columns)


def build_correct_responses(items: Sequence[QuestionItem]) -> NDArray[Any] | None:
    """Return the correct responses [item], or None if no item has one.

    They are integers if every item has one, and otherwise floats with NaN for the other items.
    """
    responses = np.concatenate(
        [item.question.compute_correct_responses(np.array([item.value])) for item in items]
    )
    is_undefined = np.isnan(responses)
    if is_undefined.all():
        return None
    return responses if is_undefined.any() else responses.astype(np.int64)


def build_item_labels(items: Sequence[QuestionItem], cues: tuple[Cue, ...]) -> dict[str, list[Label]]:
    """Return each item's label in each column of the log, with "" or NaN where it does not apply."""
    columns: dict[str, list[Label]] = {
        "modality": [_get_modality(item, cues) for item in items],
        "question": [item.question.name for item in items],
    }
    if len(cues) > 1:
        columns["cue"] = [item.question.cue or "" for item in items]
    for cue in cues:
        columns[cue.name] = [item.stimulus.values.get(cue.name, nan) for item in items]
    return columns | build_factor_columns([item.stimulus.levels for item in items])


def _get_modality(item: QuestionItem, cues: tuple[Cue, ...]) -> str:
    """Return the label of `item` in the column `modality`."""
    if item.question.name == "react":
        return item.signal_label
    return combine_modalities(cue.modality for cue in cues if cue.name in item.stimulus.values)
