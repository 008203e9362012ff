"""Recovers the questions and stimuli from a log, which may be a human's and have any values of the cues."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from sim.core.arrays import BoolArray, FloatArray
from sim.core.errors import InputError, suggest_name
from sim.participants.diffusion.parameters import MULTIPLE_CUES_KEY
from sim.participants.interface import CueTrials, Responses
from sim.participants.tasks.questions import Question
from sim.protocols.log import Label, LabelPairs, Log
from sim.protocols.questions.plan import TrialPlan
from sim.protocols.questions.response_table import ResponseTable
from sim.protocols.questions.stimuli import CATCH_LABEL, CueStimulus, QuestionItem, StimulusArrays


class QuestionTrials(NamedTuple):
    """One participant's trials of one question, as a model would get them, and the responses."""

    question: Question
    trials: CueTrials
    responses: Responses


class LogParser:
    """Maps the labels in each row of a log to an item, taking what the log does not hold from `plan`."""

    def __init__(self, plan: TrialPlan) -> None:
        """Index the planned items (pairs of question and stimulus) of `plan`, for matching a log's rows.

        An item's type is all that identifies it except the cues' values, and its rank is the type's index in
        the design.
        """
        self._plan = plan
        self._cue_names = [cue.name for cue in plan.cues]
        stimulus_columns = ["modality"] if plan.is_simple_reaction else ["cue", *self._cue_names]
        self._column_names = ["question", *stimulus_columns, *plan.factors]
        item_types = dict.fromkeys(map(self._get_item_type, plan.items))
        self._rank_by_item_type = {item_type: rank for rank, item_type in enumerate(item_types)}
        # Every chunk of a simulation has the planned items. Human data may have any number of others.
        self._item_cache: dict[LabelPairs, tuple[int, QuestionItem]] = {}
        self._max_cache_size = len(plan.items)
        # By the presented cues and then by the factors' levels: a stimulus with that noise and asynchrony.
        self._planned_stimuli: dict[tuple[str, ...], dict[frozenset[tuple[str, Label]], CueStimulus]] = {}
        for item in plan.items:
            if not (plan.is_simple_reaction and item.signal_label == CATCH_LABEL):
                stimulus_by_levels = self._planned_stimuli.setdefault(tuple(item.stimulus.values), {})
                stimulus_by_levels[frozenset(item.stimulus.levels.items())] = item.stimulus

    def parse_responses(self, log: Log) -> ResponseTable:
        """Return the responses in `log`, indexed by item: a distinct pair of question and stimulus.

        The items are sorted in the design's order, which determines the sign of an effect.
        """
        combination_indices, combinations = log.factorize_columns(self._column_names)
        ranked_items = [self._get_ranked_item(labels) for labels in combinations]
        order = np.argsort([rank for rank, _ in ranked_items], kind="stable")
        unsorted_items = [item for _, item in ranked_items]
        items = [unsorted_items[index] for index in order.tolist()]
        # `order.argsort()` is the inverse permutation: the index in `items` of each combination of labels.
        return ResponseTable(log, items, order.argsort().take(combination_indices))

    def extract_question_trials(self, log: Log) -> Iterator[QuestionTrials]:
        """Yield one participant's trials and responses, for each distinct question."""
        table = self.parse_responses(log)
        stimuli = StimulusArrays(
            [item.stimulus for item in table.items], self._plan.cues, self._plan.quality_factors
        )
        responses = log.get_numbers("response")
        rt_s = log.get_numbers("rt_s")
        confidence = log.get_numbers("confidence")
        indices_by_question = table.split_items(range(len(table.items)), lambda item: item.question)
        for question, item_indices in indices_by_question.items():
            rows = np.flatnonzero(np.isin(table.item_indices, item_indices))
            trials = stimuli.build_trials(table.item_indices[rows], (question,))
            trials.person = np.zeros(len(rows), np.int64)
            trials.onset_s = np.zeros(len(rows))
            question_responses = Responses(
                responses[rows], _drop_if_all_nan(rt_s[rows]), _drop_if_all_nan(confidence[rows])
            )
            yield QuestionTrials(question, trials, question_responses)

    def find_invalid_trials(self, log: Log) -> Iterator[tuple[BoolArray, str]]:
        """Yield masks of the rows with invalid labels or responses, each with its reason."""
        combination_indices, combinations = log.factorize_columns(self._column_names)
        combinations_by_question: dict[Question, list[int]] = {}
        for index, labels in enumerate(combinations):
            try:
                item = self._parse_item(labels)
                self.validate_levels(item.stimulus)
            except InputError as error:
                yield combination_indices == index, str(error)
            else:
                combinations_by_question.setdefault(item.question, []).append(index)
        responses = log.get_numbers("response")
        for question, indices in combinations_by_question.items():
            is_outside_scale = ~question.allows_responses(responses) & ~np.isnan(responses)
            reason = f"answers to {question.name} are {question.scale_description}"
            yield np.isin(combination_indices, indices) & is_outside_scale, reason

    def validate_levels(self, stimulus: CueStimulus) -> None:
        """Require a level of each factor that the design always crosses with the cues of `stimulus`."""
        planned_stimuli = self._planned_stimuli.get(tuple(stimulus.values), {}).values()
        if not planned_stimuli:
            return
        for factor in self._plan.factors:
            if factor not in stimulus.levels and all(factor in planned.levels for planned in planned_stimuli):
                raise InputError(f"a trial with {' and '.join(stimulus.values)} needs its {factor}")

    def build_stimulus(self, values: dict[str, float], labels: dict[str, Label]) -> CueStimulus:
        """Return the stimulus with the cues' `values`, the levels in `labels`, and the planned noise.

        Labs also write the level of a factor that does not apply to the presented cues, which is ignored.
        """
        cue_names = tuple(values)
        levels = {factor: labels[factor] for factor in self._plan.factors if factor in labels}
        stimulus_by_levels = self._planned_stimuli.get(cue_names, {})
        if frozenset(levels.items()) not in stimulus_by_levels:
            levels = {
                factor: level
                for factor, level in levels.items()
                if self._plan.is_factor_applicable(factor, cue_names)
            }
        planned_stimulus = stimulus_by_levels.get(frozenset(levels.items()))
        if planned_stimulus is None:
            return CueStimulus(values, levels, noise={}, asynchrony_s=0.0)
        return CueStimulus(values, levels, planned_stimulus.noise, planned_stimulus.asynchrony_s)

    def _get_ranked_item(self, labels: dict[str, Label]) -> tuple[int, QuestionItem]:
        """Return the sort rank and the item (question and stimulus) of a row with `labels`, by column.

        The rank is the index of the item's type in the design. Types that the design does not plan rank last.
        """
        cache_key = tuple(labels.items())
        if cache_key in self._item_cache:
            return self._item_cache[cache_key]
        item = self._parse_item(labels)
        rank = self._rank_by_item_type.get(self._get_item_type(item), len(self._rank_by_item_type))
        if len(self._item_cache) < self._max_cache_size:
            self._item_cache[cache_key] = rank, item
        return rank, item

    def _parse_item(self, labels: dict[str, Label]) -> QuestionItem:
        """Return the question and the stimulus of a row of the log, whose `labels` are by column name."""
        values = self._parse_signals(labels) if self._plan.is_simple_reaction else self._parse_values(labels)
        question_names = self._plan.question_names
        if "question" not in labels and len(question_names) > 1:
            raise InputError("the trial has no value in the column `question`")
        name = str(labels.get("question", question_names[0]))
        questions = self._plan.build_questions(name, str(labels.get("cue", "")), list(values))
        if len(questions) > 1:
            raise InputError(f"`cue` must name which of {', '.join(values)} the response to {name} is about")
        return QuestionItem(questions[0], self.build_stimulus(values, labels))

    def _parse_values(self, labels: dict[str, Label]) -> dict[str, float]:
        """Return the value of each cue that has one in `labels`."""
        values = {}
        for name in self._cue_names:
            if name in labels:
                try:
                    values[name] = float(labels[name])
                except ValueError:
                    raise InputError(f"{name} is {labels[name]!r}, which is not a number") from None
        return values

    def _parse_signals(self, labels: dict[str, Label]) -> dict[str, float]:
        """Return the cues of a simple reaction from its `modality`, with 1 for a signal and 0 for none."""
        values_by_modality = {name: {name: 1.0} for name in self._cue_names}
        values_by_modality[MULTIPLE_CUES_KEY] = dict.fromkeys(self._cue_names, 1.0)
        values_by_modality[CATCH_LABEL] = dict.fromkeys(self._cue_names, 0.0)
        modality = str(labels.get("modality", ""))
        if modality not in values_by_modality:
            raise InputError(f"modality is {modality!r}; {suggest_name(modality, values_by_modality)}")
        return values_by_modality[modality]

    def _get_item_type(self, item: QuestionItem) -> Hashable:
        """Return a key with everything that identifies `item` except the cues' values."""
        cues = item.signal_label if self._plan.is_simple_reaction else (item.cue, *item.stimulus.values)
        return item.question.name, cues, *item.stimulus.levels.items()


def _drop_if_all_nan(values: FloatArray) -> FloatArray | None:
    """Return `values`, or None if all are NaN."""
    return None if np.isnan(values).all() else values
