"""Perception of a run in which each trial can affect the next: recalibration, and observers that learn."""

from collections.abc import Sequence

import numpy as np

from sim.core.arrays import FloatArray, IntArray
from sim.participants.cues.inference import compute_hypothesis_weights, compute_weighted_estimates
from sim.participants.cues.senses import Display
from sim.participants.cues.trait_arrays import TraitsByTrial, expand_to_trials
from sim.participants.interface import CueTrials
from sim.participants.observers import Observer, Percept, Sensed, TrialTraits

type Perception = tuple[Sensed, Percept]
"""The recalibrated measurements of some trials, and the observer's percept of them."""


class Recalibrator:
    """Runs an observer, and shifts cues that were presented together towards its estimates of them.

    The rule is that of Ernst & Di Luca (2011). The less reliable cue shifts more.
    """

    def __init__(self, observer: Observer, participant_traits: TrialTraits) -> None:
        """Start without shifts. `participant_traits` maps each key to an array [participant] or a scalar."""
        self._observer = observer
        self._participant_traits = participant_traits
        self.shifts: dict[str, FloatArray] = {}  # by cue name: [participant], in the sensed unit

    def perceive_run(
        self, trials: CueTrials, displays: Sequence[Display], sensed_by_display: list[Sensed]
    ) -> list[Perception]:
        """Return the perception of each of `displays`, trial by trial only if the state can change.

        A display is the group of trials that present the same cues. Its perception is its recalibrated
        measurements and the observer's percept of them. The state is the cues' shifts and whatever the
        observer learns.
        """
        recalibrates = any(map(_can_recalibrate, sensed_by_display)) and bool(
            np.any(self._participant_traits["recalibration.rate"])
        )
        if recalibrates or self._observer.learns:
            return self._perceive_sequentially(trials, displays, sensed_by_display, recalibrates)
        return [self._perceive_trials(sensed) for sensed in sensed_by_display]

    def _perceive_sequentially(
        self,
        trials: CueTrials,
        displays: Sequence[Display],
        sensed_by_display: list[Sensed],
        recalibrates: bool,
    ) -> list[Perception]:
        """Perceive the run in steps: every participant's first trial, then their second, and so on.

        Return the measurements and the percept of each of `displays`, the groups of trials that present the
        same cues. If `recalibrates`, the cues' shifts are updated after each step. `trials.person` [trial] is
        the index of each trial's participant.
        """
        # Each trial's index among its participant's trials; `trials.person` is sorted.
        trial_steps = np.arange(len(trials)) - trials.person.searchsorted(trials.person)
        step_count = trial_steps.max() + 1
        trial_orders = []  # for each display, its trials sorted by step
        step_offsets = []  # for each display, where each step starts in that order
        for display in displays:
            display_steps = trial_steps[display.trial_indices]
            trial_order = np.argsort(display_steps, kind="stable")
            trial_orders.append(trial_order)
            step_offsets.append(display_steps[trial_order].searchsorted(np.arange(step_count + 1)))

        step_perceptions: list[list[Perception]] = [[] for _ in displays]
        for step in range(step_count):
            for display_index, sensed in enumerate(sensed_by_display):
                start, stop = step_offsets[display_index][step], step_offsets[display_index][step + 1]
                if start == stop:
                    continue
                step_sensed = sensed.select_trials(trial_orders[display_index][start:stop])
                perception = self._perceive_trials(step_sensed)
                step_perceptions[display_index].append(perception)
                if recalibrates and _can_recalibrate(sensed):
                    self._update_shifts(*perception)
        return list(map(_merge_steps, sensed_by_display, step_perceptions, trial_orders, strict=True))

    def _perceive_trials(self, sensed: Sensed) -> Perception:
        """Add the current shifts to `sensed.measurements` in place, and run the observer on them.

        A shift is a participant's accumulated recalibration of one cue. Return `sensed` and the percept.
        `sensed.person` [trial] is the index of each trial's participant.
        """
        for cue, measurements in zip(sensed.cues, sensed.measurements, strict=True):
            if cue.name in self.shifts:
                measurements += self.shifts[cue.name].take(sensed.person)
        traits = TraitsByTrial(self._participant_traits, sensed.person)
        return sensed, self._observer.compute_percept(sensed, traits)

    def _update_shifts(self, sensed: Sensed, percept: Percept) -> None:
        """Shift each cue by `recalibration.rate` times its estimate minus its measurement.

        `sensed` has at most one trial per participant. `sensed.person` [trial] is that participant's index,
        and `people` the number of participants. `percept.evidence` is the log probability of each hypothesis,
        up to a constant, and `samples` is whether the observer samples one instead of selecting the most
        probable.
        """
        rates = expand_to_trials(self._participant_traits["recalibration.rate"], sensed.person)
        expected_estimates = percept.estimates
        if percept.evidence is not None:
            weights = compute_hypothesis_weights(percept.evidence, self._observer.samples)
            expected_estimates = compute_weighted_estimates(percept.estimates, weights)
        errors = (expected_estimates - sensed.measurements).sum(axis=1)  # over intervals: [cue, trial]
        for cue, cue_errors in zip(sensed.cues, errors, strict=True):
            cue_shifts = self.shifts.setdefault(cue.name, np.zeros(self._observer.people))
            cue_shifts[sensed.person] += rates * cue_errors


def _can_recalibrate(sensed: Sensed) -> bool:
    """Return whether the trials have several signals that can conflict: several cues, or a lag."""
    return len(sensed.cues) > 1 or sensed.cues[0].is_lag


def _merge_steps(sensed: Sensed, step_perceptions: list[Perception], trial_order: IntArray) -> Perception:
    """Return the measurements and the percept of all trials of `sensed`, in their original order.

    `step_perceptions` has a (measurements, percept) pair for each batch of trials that was perceived
    together. `trial_order` has the index in `sensed` of each trial of the concatenated batches.
    """
    inverse_order = np.empty_like(trial_order)
    inverse_order[trial_order] = np.arange(len(trial_order))

    def merge_arrays(arrays: Sequence[FloatArray]) -> FloatArray:
        """Concatenate `arrays` along the trial axis, and restore the order of the trials."""
        return np.concatenate(arrays, axis=-1).take(inverse_order, -1)

    measurements = merge_arrays([step_sensed.measurements for step_sensed, _ in step_perceptions])
    arrays_by_field = zip(*(step_percept for _, step_percept in step_perceptions), strict=True)
    percept = Percept._make(None if arrays[0] is None else merge_arrays(arrays) for arrays in arrays_by_field)
    return sensed._replace(measurements=measurements), percept
