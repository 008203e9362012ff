"""One participant's trials and responses, with one question in each row."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sim.core.arrays import FloatArray
from sim.participants.interface import CueTrials, Responses
from sim.participants.tasks import Task


class AnsweredTrials(NamedTuple):
    """A participant's trials, with one question and its response in each."""

    trials: CueTrials
    responses: Responses

    @classmethod
    def from_questions(cls, questions: Iterable[tuple[Task, CueTrials, Responses]]) -> AnsweredTrials:
        """Concatenate the trials of each question. A trial that asked several occurs once for each."""
        tasks, trials_by_task, responses_by_task = zip(*questions, strict=True)
        trial_fields = {}
        for name, field_value in vars(trials_by_task[0]).items():
            if isinstance(field_value, np.ndarray):
                trial_fields[name] = np.concatenate([getattr(trials, name) for trials in trials_by_task])
        trial_counts = [len(trials) for trials in trials_by_task]
        # [trial, task]: each row asks only the task that it came from.
        distinct_tasks = tuple(dict.fromkeys(tasks))
        task_indices = np.repeat([distinct_tasks.index(task) for task in tasks], trial_counts)
        trial_fields["asked"] = np.eye(len(distinct_tasks), dtype=bool)[task_indices]

        # [field of `Responses`, trial]. A field that is NaN in every trial becomes None.
        response_columns = np.hstack([_fill_missing_columns(responses) for responses in responses_by_task])
        responses = Responses._make(None if np.isnan(column).all() else column for column in response_columns)
        return cls(replace(trials_by_task[0], tasks=distinct_tasks, **trial_fields), responses)

    @classmethod
    def concatenate(cls, all_answers: Sequence[AnsweredTrials]) -> AnsweredTrials:
        """Return the trials and responses of several participants of one group as those of one."""
        questions = []
        for answers in all_answers:
            for task_index, task in enumerate(answers.trials.tasks):
                trials, responses = answers.select_rows(answers.trials.response_task_indices == task_index)
                questions.append((task, trials, responses))
        return cls.from_questions(questions)

    def select_rows(self, rows: Any) -> AnsweredTrials:
        """Return the trials and responses at `rows`, an array of indices or a Boolean mask."""
        responses = Responses._make(None if column is None else column[rows] for column in self.responses)
        return AnsweredTrials(self.trials[rows], responses)


def _fill_missing_columns(responses: Responses) -> list[FloatArray]:
    """Return the columns of `responses`, with NaN for a column that is None."""
    return [np.full(len(responses.response), np.nan) if column is None else column for column in responses]


def collect_asked_tasks(all_answers: Sequence[AnsweredTrials]) -> set[Task]:
    """Return the tasks that at least one trial asked."""
    tasks: set[Task] = set()
    for trials, _responses in all_answers:
        tasks.update(trials.tasks[index] for index in np.unique(trials.response_task_indices))
    return tasks


def concatenate_stimuli(all_answers: Sequence[AnsweredTrials]) -> FloatArray:
    """Return the value of every presented cue in every trial, as a flat array."""
    cue_values = np.concatenate([answers.trials.values.ravel() for answers in all_answers])
    return np.asarray(cue_values[np.isfinite(cue_values)])
