"""The presentation of recorded trials to simulated participants."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from sim.core.arrays import BoolArray, Categorical, IntArray
from sim.participants.tasks.questions import Question
from sim.protocols.lab import Lab, ProtocolProcess
from sim.protocols.questions.block import build_correct_responses, build_item_labels
from sim.protocols.questions.plan import TrialPlan
from sim.protocols.questions.stimuli import QuestionItem, StimulusArrays


def present_recorded_items(
    lab: Lab,
    plan: TrialPlan,
    items: Sequence[QuestionItem],
    item_indices: IntArray,
    participant_indices: IntArray,
    /,
    **present_options: Any,
) -> ProtocolProcess:
    """Present the rows of a log, passing `present_options` to `Lab.present`.

    `item_indices` into `items` and `participant_indices` are [row]. Consecutive rows of one stimulus form one
    trial, and so share its sensory noise, if `plan` asks their questions together and in that order.
    """
    questions = tuple(dict.fromkeys(item.question for item in items))
    question_indices = np.array([questions.index(item.question) for item in items]).take(item_indices)
    is_continuation = (
        _find_joint_questions(plan, questions)[question_indices[:-1], question_indices[1:]]
        & (np.diff(_compute_stimulus_ids(items).take(item_indices)) == 0)
        & (np.diff(participant_indices) == 0)
    )
    is_trial_start = np.append(True, ~is_continuation)
    stimuli = StimulusArrays([item.stimulus for item in items], plan.cues, plan.quality_factors)
    trials = stimuli.build_trials(item_indices[is_trial_start], questions)
    trials.person = participant_indices[is_trial_start]
    if len(questions) > 1:
        trials.asked = np.zeros((len(trials.person), len(questions)), bool)
        trials.asked[is_trial_start.cumsum() - 1, question_indices] = True
    columns: dict[str, Any] = {
        name: Categorical(item_indices, labels)
        for name, labels in build_item_labels(items, plan.cues).items()
    }
    correct_responses = build_correct_responses(items)
    key = None if correct_responses is None else correct_responses.take(item_indices)
    yield from lab.present(trials, key=key, **present_options, **columns)


def _find_joint_questions(plan: TrialPlan, questions: tuple[Question, ...]) -> BoolArray:
    """Return whether some planned trial asks each pair [earlier, later] of `questions`."""
    is_joint = np.zeros((len(questions), len(questions)), bool)
    for variant in plan.variants:
        asked_questions = plan.parse_questions(variant.trial_type.ask, variant.presented_cues)
        asked_indices = [index for index, question in enumerate(questions) if question in asked_questions]
        for index_pair in combinations(asked_indices, 2):
            is_joint[index_pair] = True
    return is_joint


def _compute_stimulus_ids(items: Sequence[QuestionItem]) -> IntArray:
    """Return an id [item] that is equal for the items of one stimulus."""
    numbers: dict[object, int] = {}
    keys = [(*item.stimulus.values.items(), *item.stimulus.levels.items()) for item in items]
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])
