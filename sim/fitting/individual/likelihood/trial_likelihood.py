"""The likelihood of each of a participant's responses, from the observer's and the tasks' own methods."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from sim.core.arrays import FloatArray, IntArray
from sim.core.errors import InputError
from sim.fitting.individual.likelihood.answered_trials import AnsweredTrials
from sim.fitting.individual.likelihood.display_conditions import decode_conditions
from sim.fitting.individual.likelihood.grid_likelihood import MIN_PROBABILITY, GridLikelihood
from sim.participants.cues.senses import Senses, find_displays
from sim.participants.interface import CueTrials
from sim.participants.observers import Observer
from sim.participants.population import Population, Traits
from sim.participants.recorded_traits import RecordedTraits
from sim.participants.tasks import SupportsExactLikelihood

MAX_PARTITION_COUNT = 200


class TrialLikelihood:
    """The log likelihood of one participant's responses, as a function of their traits.

    Equal responses to equal trials form one row, and `row_counts` [row] has their number.
    """

    def __init__(self, population: Population, answers: AnsweredTrials) -> None:
        """Merge identical rows of `answers`, and partition them into sets that are evaluated together.

        Each partition is a pair of its row indices and their likelihood under the population's observer.
        """
        observer = population.observer_class(population)
        distinct_answers, self.row_counts = _count_distinct_answers(answers)
        self._partitions = [
            (row_indices, likelihood_class(observer, distinct_answers.select_rows(row_indices)))
            for row_indices, likelihood_class in _split_trials(distinct_answers.trials)
        ]
        if len(self._partitions) > MAX_PARTITION_COUNT:
            raise InputError(
                f"{len(self._partitions):,} distinct displays exceed the limit of {MAX_PARTITION_COUNT} for "
                "a fit; round the display's noise and asynchrony"
            )

    def __call__(self, traits: Traits, nodes_per_sd: float) -> FloatArray:
        """Return the log probability or density [row] of each distinct response, given `traits`.

        `nodes_per_sd` is the resolution of the integration grids, in nodes per SD of the sensory noise.
        """
        log_likelihoods = np.empty(len(self.row_counts))
        for row_indices, likelihood in self._partitions:
            log_likelihoods[row_indices] = likelihood(traits, nodes_per_sd)
        return log_likelihoods

    def find_used_traits(self, traits: Traits) -> set[str]:
        """Return the names of the `traits` that an evaluation reads."""
        recorded_traits = RecordedTraits(traits)
        self(recorded_traits, nodes_per_sd=2)  # on a coarse grid, only to record the reads
        used_traits = recorded_traits.accessed_keys
        for _row_indices, likelihood in self._partitions:
            if isinstance(likelihood, GridLikelihood):  # its stages read their own copies of `traits`
                used_traits.update(likelihood.list_stage_traits())
        return used_traits


class _ClosedFormLikelihood:
    """The responses to one task that computes its own likelihood, in trials that present the same cues."""

    def __init__(self, observer: Observer, answers: AnsweredTrials) -> None:
        """Take `answers` whose trials all ask one task and present the same cues."""
        self._observer = observer
        self._trials, self._responses = answers
        task = self._trials.tasks[self._trials.response_task_indices[0]]
        assert isinstance(task, SupportsExactLikelihood)
        self._task = task
        (self._display,) = find_displays(self._trials)

    def __call__(self, traits: Traits, nodes_per_sd: float) -> FloatArray:
        """Return log probabilities or densities [row]. There is no grid, so `nodes_per_sd` is unused."""
        signal = Senses(traits).compute_signal(decode_conditions(self._trials, traits), self._display)
        rt_s: Any = self._responses.rt_s  # None only if the task is not timed
        log_likelihoods = self._task.compute_log_likelihood(
            self._observer, signal, traits, self._responses.response, rt_s
        )
        return np.asarray(np.maximum(log_likelihoods, math.log(MIN_PROBABILITY)))


def _count_distinct_answers(answers: AnsweredTrials) -> tuple[AnsweredTrials, FloatArray]:
    """Return the distinct combinations of a trial and its response, and the frequency of each."""
    trials, responses = answers
    # [trial, cue]. NaN, here an absent cue, is replaced because it would make equal rows distinct.
    cue_values = np.nan_to_num(trials.values[:, 0], nan=np.inf)
    columns = [trials.response_task_indices, *cue_values.T, *_collect_display_settings(trials).T]
    columns += [
        np.nan_to_num(column) for column in (responses.response, responses.rt_s) if column is not None
    ]
    _distinct_rows, first_indices, counts = np.unique(
        np.array(columns).T, axis=0, return_index=True, return_counts=True
    )
    return answers.select_rows(first_indices), counts.astype(float)


def _collect_display_settings(trials: CueTrials) -> FloatArray:
    """Return [trial, setting]: all that the observer knows of a trial besides the measurements."""
    columns: list[Any] = [trials.noise, trials.asynchrony_s]
    if trials.quality is not None:
        columns.append(trials.quality)
    return np.column_stack(columns)


def _split_trials(
    trials: CueTrials,
) -> Iterator[tuple[IntArray, type[_ClosedFormLikelihood | GridLikelihood]]]:
    """Yield the indices of each set of trials that is evaluated together, and the class that evaluates it.

    Trials are first split by the cues that they present. Those of a task with a closed-form likelihood are
    then split by task, and the others by their settings: display noise, asynchrony and quality.
    """
    task_indices = trials.response_task_indices
    has_closed_form = np.array([isinstance(task, SupportsExactLikelihood) for task in trials.tasks])
    _distinct_settings, setting_indices = np.unique(
        _collect_display_settings(trials), axis=0, return_inverse=True
    )
    for display in find_displays(trials):
        is_closed_form = has_closed_form[task_indices[display.trial_indices]]
        closed_form_rows = display.trial_indices[is_closed_form]
        for task_index in np.unique(task_indices[closed_form_rows]):
            yield closed_form_rows[task_indices[closed_form_rows] == task_index], _ClosedFormLikelihood
        grid_rows = display.trial_indices[~is_closed_form]
        for setting_index in np.unique(setting_indices[grid_rows]):
            yield grid_rows[setting_indices[grid_rows] == setting_index], GridLikelihood
