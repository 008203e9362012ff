"""The trajectory of one participant's coupling prior over an experiment."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from sim.core.arrays import FloatArray, IntArray
from sim.core.errors import InputError, validate_index
from sim.introspection.dry_run import prepare_scenario
from sim.participants.cues.theory import DiscriminationMap, discrimination_map
from sim.participants.interface import Cue, CueTrials, Outcome, Responses, Trials
from sim.participants.observers.coupling_prior import CouplingPrior
from sim.participants.participant import Participant
from sim.scenario.loading import ScenarioSource, load
from sim.scenario.overrides import Overrides
from sim.simulation.participants import ParticipantId, create_participant, run_protocol

SAMPLES_PER_RUN = 25  # of the prior, at most, in each run of trials


class PriorTrajectory(NamedTuple):
    """A participant's coupling prior over an experiment, in units of the sensory noise's variance.

    Attributes
    ----------
    table : pandas.DataFrame
        The `trial`, `phase`, `correlation`, and the variances `along` and `across` the diagonal on which the
        final prior is wider.
    initial_covariance, final_covariance : numpy.ndarray
        The prior's 2 × 2 covariance Π before the first and after the last trial with two cues.
    """

    table: pd.DataFrame
    initial_covariance: FloatArray
    final_covariance: FloatArray

    def maps(self) -> tuple[DiscriminationMap, DiscriminationMap]:
        """Compute the discrimination maps of Ernst's (2007) Fig. 2 for this participant.

        Returns
        -------
        tuple of DiscriminationMap
            The maps under the initial and the final prior.

        Examples
        --------
        >>> from sim.course import prior_course
        >>> before, after = prior_course("ernst_2007").maps()
        """
        return discrimination_map(self.initial_covariance), discrimination_map(self.final_covariance)


def get_prior_covariance(participant: Participant, cues: tuple[Cue, ...]) -> FloatArray:
    """Return the current covariance Π of the coupling prior over `cues`, in units of the noise's variance.

    The coupling prior is the participant's belief about how two cues covary. Until the observer holds one for
    `cues`, it is built from the participant's traits.
    """
    observer = participant.cue_responder.observer
    if isinstance(observer, CouplingPrior) and cues in observer.priors:
        return np.array(observer.priors[cues][0])  # [participant, cue, cue], with one participant
    correlation = participant.traits["coupling.correlation"]
    correlation_matrix = np.array([[1, correlation], [correlation, 1]], np.float64)
    return correlation_matrix * participant.traits["coupling.variance"]


class _PriorRecorder:
    """A responder that splits each run into segments, which changes no response, and records the prior."""

    final_covariance: FloatArray  # after the last run with two cues

    def __init__(self, participant: Participant) -> None:
        self._participant = participant
        self._presented_count = 0
        self.covariances_by_trial: dict[int, FloatArray] = {}  # before the trial with each index

    def respond(self, trials: Trials) -> Responses | IntArray:
        """Return the participant's responses, and record the prior if a trial presents two cues.

        The trials are then presented in at most `SAMPLES_PER_RUN` segments, and the covariance of the
        participant's coupling prior is recorded before each segment and after the last.
        """
        first_trial_index = self._presented_count
        self._presented_count += len(trials)
        if not (isinstance(trials, CueTrials) and _has_two_cue_trial(trials)):
            return self._participant.respond(trials)
        segment_length = math.ceil(len(trials) / SAMPLES_PER_RUN)
        segment_responses = []
        for start in range(0, len(trials), segment_length):
            covariance = get_prior_covariance(self._participant, trials.cues)
            self.covariances_by_trial[first_trial_index + start] = covariance
            segment_responses.append(self._participant.respond(trials[start : start + segment_length]))
        self.final_covariance = get_prior_covariance(self._participant, trials.cues)
        return Responses.concatenate_runs(segment_responses)

    def feedback(self, outcome: Outcome) -> None:
        """Pass `outcome` to the participant."""
        self._participant.feedback(outcome)

    def needs_feedback(self, trials: Trials) -> bool:
        """Return whether the participant needs feedback between `trials`."""
        return self._participant.needs_feedback(trials)


def _has_two_cue_trial(trials: CueTrials) -> bool:
    """Return whether `trials` has exactly two cues, and presents both in at least one trial."""
    # `values` is [trial, interval, cue], with NaN for a cue that is not presented.
    return len(trials.cues) == 2 and bool(np.isfinite(trials.values[:, 0]).all(axis=1).any())


def prior_course(
    scenario: ScenarioSource,
    place: int = 0,
    group: int = 0,
    *,
    seed: int | None = None,
    set: Overrides | None = None,
) -> PriorTrajectory | None:
    """Simulate one participant of `run`, and record how their coupling prior changes.

    Parameters
    ----------
    scenario : str, path, dict or Scenario
        A YAML file, the name of a built-in scenario, or a scenario's contents.
    place : int, default 0
        The participant's index in the group, from 0.
    group : int, default 0
        The index of the group, from 0.
    seed : int, optional
        Replaces the scenario's seed.
    set : dict, optional
        New values by dotted key, such as ``{"participant.coupling.correlation": 0}``.

    Returns
    -------
    PriorTrajectory or None
        None if the observer is not `coupling_prior`, or no trial presents two cues.

    Examples
    --------
    >>> from sim.course import prior_course
    >>> list(prior_course("ernst_2007").table.columns)
    ['trial', 'phase', 'along', 'across', 'correlation']
    """
    validate_index("place", place)
    validate_index("group", group)
    scenario = load(scenario, seed=seed, set=set)
    if group >= len(scenario.groups):
        raise InputError(f"`group` must be below the number of groups, {len(scenario.groups)}, not {group}")
    prepare_scenario(scenario)
    participant_id = ParticipantId(group_index=group, participant_index=place)
    participant, _ = create_participant(scenario, participant_id)
    if not isinstance(participant, Participant) or scenario.participant.observer != "coupling_prior":
        return None
    recorder = _PriorRecorder(participant)
    log = run_protocol(scenario, participant_id, recorder).log
    if not recorder.covariances_by_trial:
        return None

    trial_indices = np.array(list(recorder.covariances_by_trial))
    covariances = np.array(list(recorder.covariances_by_trial.values()))  # [sample, cue, cue]
    first_variances = covariances[:, 0, 0]
    second_variances = covariances[:, 1, 1]
    cross_covariances = covariances[:, 0, 1]
    mean_variances = (first_variances + second_variances) / 2
    # "along" is the variance on the diagonal where the final prior is wider, and "across" on the other.
    diagonal_sign = 1 if recorder.final_covariance[0, 1] >= 0 else -1
    columns = {
        "trial": trial_indices + 1,
        "phase": log["phase"][trial_indices],
        "along": mean_variances + diagonal_sign * cross_covariances,
        "across": mean_variances - diagonal_sign * cross_covariances,
        "correlation": cross_covariances / np.sqrt(first_variances * second_variances),
    }
    return PriorTrajectory(pd.DataFrame(columns), covariances[0], recorder.final_covariance)
