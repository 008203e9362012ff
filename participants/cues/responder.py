"""Responses to `CueTrials` by several participants at once."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from sim.core.arrays import FloatArray, IntArray
from sim.core.errors import InputError
from sim.participants.cues.inference import select_hypothesis
from sim.participants.cues.noise import draw_standard_normals
from sim.participants.cues.recalibration import Recalibrator
from sim.participants.cues.senses import (
    Display,
    Senses,
    Signal,
    add_measurement_noise,
    compute_hours_since_rest,
    find_displays,
)
from sim.participants.cues.trait_arrays import TraitsByParticipant, TraitsByTrial, expand_to_trials
from sim.participants.interface import (
    CueTrials,
    Outcome,
    Responses,
    Trials,
    find_participant_offsets,
    get_sensed_unit,
)
from sim.participants.observers import Percept, Sensed
from sim.participants.tasks import Task, TimedTask, UntimedTask
lazy from sim.participants.discrepancy.correction import ResponseCorrection
lazy from sim.participants.population import Population, Traits
lazy from sim.participants.streams import Streams

# Freeing one large block raises glibc's thresholds for mmap and for trimming the heap, so that temporary
# arrays reuse memory. Without it, `power` on ernst_2007 has 40 times as many page faults and is slower.
np.empty(32_000_000, np.uint8)


class CueResponder:
    """Simulates several participants of one population. No participant's responses depend on the others."""

    def __init__(
        self,
        population: Population,
        traits: Sequence[Traits],
        streams: Sequence[Streams],
        correction: ResponseCorrection | None = None,
    ) -> None:
        """Create the senses and the observer for several participants of `population`.

        `traits` and `streams` have one entry per participant: their parameter values by key, and their random
        generators by purpose. `correction` is the model discrepancy of a fitted population.
        """
        participant_count = len(traits)
        self._population = population
        self._correction = correction
        self.participant_traits = TraitsByParticipant(traits)
        self.streams = streams
        self.senses = Senses(self.participant_traits)
        self.observer = population.observer_class(population, participant_count)
        self._recalibrator = Recalibrator(self.observer, self.participant_traits)
        # For fatigue, by participant: the time of the last trial, and of the first one after the last rest.
        self._last_onset_s = np.full(participant_count, -np.inf)
        self._rest_end_s = np.zeros(participant_count)

    def respond(self, trials: Trials) -> Responses:
        """Measure the cues of `trials`, run the observer on them, and answer each task.

        The trials are processed by display, which is a group of trials that present the same cues.
        `trials.asked` [trial, task] is whether each trial asks each task, or None if there is one task.
        `sensed` has a display's sampled measurements, and `percept` the observer's estimates.
        """
        trials = _prepare_trials(trials)
        if self._population.units:
            self._select_unit(get_sensed_unit(trials.cues))
        displays = find_displays(trials)
        deviates, task_columns = self._draw_deviates(trials, displays)
        fatigue_factors = self._compute_fatigue_factors(trials)
        signals = [self.senses.compute_signal(trials, display, fatigue_factors) for display in displays]
        perceptions = self._perceive_signals(trials, displays, signals, deviates)

        response_buffer = _ResponseBuffer(trials)
        for display, signal, (sensed, percept) in zip(displays, signals, perceptions, strict=True):
            trial_indices = display.trial_indices
            display_deviates = deviates if len(displays) == 1 else deviates.take(trial_indices, 0)
            for task_index, (task, first_column) in enumerate(zip(trials.tasks, task_columns, strict=True)):
                if trials.asked is not None and not trials.asked[:, task_index].take(trial_indices).any():
                    continue
                # A task has one column for the lapse, followed by `deviate_count` for the response.
                task_deviates = display_deviates[:, first_column : first_column + 1 + task.deviate_count].T
                responses = self._answer_task(task, signal, sensed, percept, task_deviates)
                response_buffer.store_responses(trial_indices, task_index, responses)
        responses = response_buffer.to_responses()
        if self._correction:
            self._correction.correct_responses(trials, responses, self.streams)
        return responses

    def feedback(self, outcome: Outcome) -> None:
        """Ignore `outcome`. Learning depends only on whether there is feedback, which `trials` tells."""

    def needs_feedback(self, trials: Trials) -> bool:
        """Return False, since no response depends on an outcome."""
        return False

    def _select_unit(self, unit: str) -> None:
        """Make the observer and the tasks read the criterion and the priors that are given for `unit`."""
        self.participant_traits.set_aliases(self._population.get_unit_aliases(unit))
        self.observer.population = self._population.select_unit(unit)

    def _perceive_signals(
        self, trials: CueTrials, displays: list[Display], signals: list[Signal], deviates: FloatArray
    ) -> list[tuple[Sensed, Percept]]:
        """Return each display's sampled measurements, and its percept under one hypothesis per trial.

        A display is the group of trials that present the same cues. Its entry in `signals` is the
        distribution of its measurements, which are sampled with the standard normal `deviates` [trial,
        column]. `observer.samples` is whether the hypothesis is sampled; otherwise the most probable is
        selected. `trials.person` [trial] is the index of each trial's participant.
        """
        sensed_by_display = []
        for display, signal in zip(displays, signals, strict=True):
            measurements = add_measurement_noise(
                signal.noiseless.measurements, signal.sds, deviates, display.trial_indices
            )
            sensed_by_display.append(signal.to_sensed(measurements))
        perceptions = self._recalibrator.perceive_run(trials, displays, sensed_by_display)
        if not self.observer.samples:
            return [(sensed, select_hypothesis(percept, None)) for sensed, percept in perceptions]
        uniform_samples = ndtr(self._draw_normals("hypothesis", trials.person, 1)[:, 0])
        return [
            (sensed, select_hypothesis(percept, uniform_samples[display.trial_indices]))
            for display, (sensed, percept) in zip(displays, perceptions, strict=True)
        ]

    def _answer_task(
        self, task: Task, signal: Signal, sensed: Sensed, percept: Percept, deviates: FloatArray
    ) -> Responses:
        """Return the responses to `task` on trials that present the same cues.

        A timed task uses `signal`, the distribution of the measurements. An untimed task uses the sampled
        measurements `sensed` and their `percept`. `deviates` [1 + task.deviate_count, trial] are standard
        normal, and their first row decides the lapses. `percept.one_cause` is the log odds of a common cause,
        or None. `sensed.person` [trial] is the index of each trial's participant.
        """
        traits = TraitsByTrial(self.participant_traits, sensed.person)
        if not isinstance(task, UntimedTask):
            assert isinstance(task, TimedTask)
            return task.simulate_responses(self.observer, signal, traits, deviates)
        if task.is_about_causes and percept.one_cause is None and not self.observer.judges_by_criterion:
            raise InputError(
                f"the observer {type(self.observer).__name__} cannot answer {task.name}: give its Percept a "
                "`one_cause`, or set `judges_by_criterion = True` in the class"
            )
        responses = task.decide_responses(percept, sensed, traits, deviates[1:])
        self._apply_lapses(responses, task, sensed.person, deviates[0])
        return responses

    def _apply_lapses(
        self, responses: Responses, task: UntimedTask, participant_indices: IntArray, deviates: FloatArray
    ) -> None:
        """Overwrite `responses` with guesses where the CDF of `deviates` [trial] is below the lapse rate.

        On those trials, the CDF divided by the lapse rate is uniform, and so also selects the guess.
        """
        lapse_rates = self.participant_traits["lapse"]
        thresholds = ndtri(lapse_rates)
        # Filtering by the largest threshold first leaves few trials that need their participant's.
        candidate_trials = np.flatnonzero(deviates < np.max(thresholds))
        candidate_thresholds = expand_to_trials(thresholds, participant_indices[candidate_trials])
        lapse_trials = candidate_trials[deviates[candidate_trials] < candidate_thresholds]
        if not len(lapse_trials):
            return
        trial_lapse_rates = expand_to_trials(lapse_rates, participant_indices[lapse_trials])
        uniform_samples = ndtr(deviates[lapse_trials]) / trial_lapse_rates
        responses.response[lapse_trials] = task.guess_responses(uniform_samples)
        if responses.confidence is not None:
            responses.confidence[lapse_trials] = 1  # the lowest rating

    def _draw_deviates(self, trials: CueTrials, displays: list[Display]) -> tuple[FloatArray, list[int]]:
        """Return standard normal deviates [trial, column], and the first column of each task.

        The sensory noise uses one column per cue and interval, from column 1 on. With one interval, each task
        then has a column for its lapse and those for its response. With several, the only task has its lapse
        in column 0. Cues after the second use a separate stream. Stored runs depend on this layout.
        `trials.person` [trial] is the index of each trial's participant.
        """
        interval_count, cue_count = trials.values.shape[1:]
        sensory_column_end = 1 + interval_count * min(cue_count, 2)
        task_column_counts = [] if interval_count > 1 else [1 + task.deviate_count for task in trials.tasks]
        deviates = self._draw_normals(
            "cue noise", trials.person, sensory_column_end + sum(task_column_counts)
        )

        # Insert the columns of the further cues, on the trials that present more than two.
        trial_index_groups = [display.trial_indices for display in displays if len(display.cue_indices) > 2]
        if trial_index_groups:
            trial_indices = np.sort(np.concatenate(trial_index_groups))
            extra_column_count = interval_count * (cue_count - 2)
            samples = self._draw_normals(
                "further cue noise", trials.person[trial_indices], extra_column_count
            )
            extra_deviates = np.zeros((len(deviates), extra_column_count))
            extra_deviates[trial_indices] = samples[:, :extra_column_count]
            deviates = np.hstack(
                [deviates[:, :sensory_column_end], extra_deviates, deviates[:, sensory_column_end:]]
            )
            sensory_column_end += extra_column_count

        if interval_count > 1:
            return deviates, [0]
        return deviates, list(accumulate(task_column_counts[:-1], initial=sensory_column_end))

    def _draw_normals(
        self, stream_name: str, participant_indices: IntArray, min_column_count: int
    ) -> FloatArray:
        """Return deviates [trial, column], each trial's from its participant's stream `stream_name`.

        They are standard normal, in `min_column_count` columns rounded up to an even number.
        `participant_indices` [trial] must be sorted. Each entry of `self.streams` has one participant's
        random generators, by purpose.
        """
        trial_counts = np.diff(find_participant_offsets(participant_indices, len(self.streams))).tolist()
        generators = [participant_streams[stream_name] for participant_streams in self.streams]
        return draw_standard_normals(generators, trial_counts, min_column_count)

    def _compute_fatigue_factors(self, trials: CueTrials) -> FloatArray | None:
        """Return the factor [trial] by which fatigue multiplies the noise, or None without fatigue.

        `trials.person` [trial] is the index of each trial's participant.
        """
        fatigue_per_hour = self.participant_traits["fatigue_per_hour"]
        if not np.any(fatigue_per_hour):
            return None
        hours = compute_hours_since_rest(trials.onset_s, trials.person, self._last_onset_s, self._rest_end_s)
        return np.asarray(1 + expand_to_trials(fatigue_per_hour, trials.person) * hours)


def _prepare_trials(trials: Trials) -> CueTrials:
    """Validate the array shapes, which kernels do not check, and default `person` to participant 0.

    `trials.person` [trial] is the index of each trial's participant.
    """
    if not isinstance(trials, CueTrials):
        raise InputError(f"participants in lock-step answer CueTrials, not {type(trials).__name__}")
    trial_count, _, cue_count = trials.values.shape
    has_consistent_shapes = (
        len(trials.onset_s) == trial_count
        and len(trials.asynchrony_s) == trial_count
        and trials.noise.shape == (trial_count, cue_count)
        and len(trials.cues) == cue_count
    )
    if not has_consistent_shapes:
        raise InputError(
            "the trials' arrays differ in size from each other or from the key; see CueTrials.of"
        )
    if not len(trials.person):
        trials = trials[:]  # a copy, so that the caller's trials are unchanged
        trials.person = np.zeros(trial_count, np.int64)
    return trials


class _ResponseBuffer:
    """Collects the responses to each display and task, and returns them in the order of the run."""

    def __init__(self, trials: CueTrials) -> None:
        """Create an empty buffer. A task's `choices` is its number of alternatives, or 0 if continuous."""
        self._trials = trials
        self._has_only_choices = all(task.choices for task in trials.tasks)
        self._tables: dict[str, Any] = {}  # by field of `Responses`: [trial, task]

    def store_responses(self, trial_indices: IntArray, task_index: int, responses: Responses) -> None:
        """Store the `responses` to one task on the trials at `trial_indices`."""
        trial_count = len(self._trials)
        row_selector = trial_indices if len(trial_indices) < trial_count else slice(None)
        for field_name, values in responses._asdict().items():
            if values is None:
                continue
            if field_name not in self._tables:
                is_integer = field_name == "response" and self._has_only_choices and values.dtype.kind == "i"
                table_shape = (trial_count, len(self._trials.tasks))
                self._tables[field_name] = np.full(table_shape, 0 if is_integer else np.nan)
            self._tables[field_name][:, task_index][row_selector] = values

    def to_responses(self) -> Responses:
        """Return the stored responses to the questions that each trial asks.

        `asked` [trial, task] is whether each trial asks each task, or None if there is one task.
        """
        # Each table is [trial, task], and `response_indices` are the flat indices of the asked entries.
        selector = slice(None) if self._trials.asked is None else self._trials.response_indices
        return Responses(**{name: table.ravel()[selector] for name, table in self._tables.items()})
