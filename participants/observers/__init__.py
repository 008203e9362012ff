"""Observers infer the stimulus from noisy measurements. Each file NAME.py here is the observer `NAME`."""

from pkgutil import iter_modules
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from sim.core.arrays import FloatArray, IntArray
from sim.core.errors import InputError
from sim.participants.interface import Cue
lazy from sim.participants.population import Population

OBSERVERS: dict[str, str] = {
    module.name: f"{__name__}.{module.name}:{module.name.title().replace('_', '')}"
    for module in iter_modules(__path__)
}
"""The "module:Class" reference of each built-in observer, by name."""


class TrialTraits(Protocol):
    """The traits of each trial's participant, by their keys under `participant`."""

    def __getitem__(self, key: str, /) -> Any:
        """Return an array [trial], or one number if it applies to all trials."""


class Sensed(NamedTuple):
    """The output of the senses on trials that present the same cues, which `Observer.perceive` receives.

    Cues to one quantity are in its unit. Otherwise each cue is in SDs of its noise.

    Attributes
    ----------
    cues : tuple of Cue
        The presented cues.
    measurements : ndarray [cue, interval, trial]
        The noisy measurements.
    variances : ndarray [cue, interval or 1, trial]
        The variances of the measurements, as the observer knows them.
    typical_noise : ndarray [trial]
        The geometric mean of the cues' noise SDs, without display noise.
    asynchrony_s : ndarray [trial]
        The time between the cues, in seconds.
    onset_s : ndarray [trial]
        The time of each trial on the lab's clock, in seconds.
    person : ndarray [trial]
        The index of each trial's participant, from 0 to `Observer.people - 1`.
    feedback : bool
        Whether the trials have feedback.

    Examples
    --------
    >>> from sim.participants import Observer, Percept
    >>> class MeanOfCues(Observer):
    ...     def perceive(self, sensed, traits):
    ...         return Percept(sensed.measurements.mean(axis=0))
    """

    cues: tuple[Cue, ...]
    measurements: FloatArray
    variances: FloatArray
    typical_noise: FloatArray
    asynchrony_s: FloatArray
    onset_s: FloatArray
    person: IntArray
    feedback: bool = False

    def select_trials(self, trial_indices: IntArray) -> Sensed:
        """Return a copy that has only the trials at `trial_indices`."""
        return Sensed._make(
            value.take(trial_indices, -1) if isinstance(value, np.ndarray) else value for value in self
        )


class Percept(NamedTuple):
    """The result of an observer's inference, which `Observer.perceive` returns.

    Parameters
    ----------
    estimates : ndarray [cue, interval, trial]
        The estimate of each cue. An array [interval, trial] applies to every cue. With `evidence`, there
        is an additional first axis of hypotheses.
    one_cause : ndarray [interval, trial], optional
        The log odds that all the cues have one cause.
    evidence : ndarray [hypothesis, interval or 1, trial], optional
        The log probability of each hypothesis, up to a constant. The most probable hypothesis is selected,
        or one is sampled if `Observer.samples` is set.

    Examples
    --------
    >>> import numpy as np
    >>> from sim.participants import Percept
    >>> Percept(np.zeros((2, 1, 100)), one_cause=np.ones((1, 100))).evidence is None
    True
    """

    estimates: FloatArray
    one_cause: FloatArray | None = None
    evidence: FloatArray | None = None


class Observer:
    """The base class of observers. A subclass implements `perceive`, and draws no random numbers.

    Parameters
    ----------
    population : Population
        The scenario's `participant:` section.
    people : int, optional
        The number of participants that this instance serves.

    Attributes
    ----------
    learns : bool
        If True, each call of `perceive` has at most one trial per participant, and calls are in trial order.
    judges_by_criterion : bool
        If True, a percept without `one_cause` has one cause where the measurements are within
        `causal.criterion` of each other.
    free : dict
        The additional keys that `fit` frees for this observer, each with its (low, high) range.
    samples : bool
        If True, a hypothesis is sampled by `Percept.evidence`. Otherwise the most probable is selected.

    Examples
    --------
    >>> from sim.participants import Observer, Percept
    >>> class FirstCue(Observer):
    ...     judges_by_criterion = True
    ...
    ...     def perceive(self, sensed, traits):
    ...         return Percept(sensed.measurements[0])
    """

    learns: ClassVar[bool] = False
    judges_by_criterion: ClassVar[bool] = False
    free: ClassVar[dict[str, tuple[float, float]]] = {}
    samples = False

    def __init__(self, population: Population, people: int = 1) -> None:
        """Store the scenario's `participant:` section, `population`, and the participant count `people`."""
        self.population = population
        self.people = people

    def perceive(self, sensed: Sensed, traits: TrialTraits) -> Percept:
        """Infer the stimulus from the measurements of many trials.

        Simulation calls this on sampled measurements, and the likelihood calls it on a grid of them.

        Parameters
        ----------
        sensed : Sensed
            The measurements and their variances, which are read-only.
        traits : mapping
            Each key under `participant`, as an array [trial] or as one number for all trials.

        Returns
        -------
        Percept
            The estimates, and optionally the log odds of one cause and the evidence for each hypothesis.
        """
        raise NotImplementedError(f"{type(self).__name__} has no perceive(self, sensed, traits)")

    def compute_percept(self, sensed: Sensed, traits: TrialTraits) -> Percept:
        """Return the validated result of `perceive`.

        A lag is perceived as two signals at plus and minus half of it, and estimated by their difference.
        `sensed` has the noisy measurements and their variances, and `traits` the parameter values of each
        trial's participant.
        """
        if not sensed.cues[0].is_lag:
            return self._call_perceive(sensed, traits)
        half_lag = sensed.measurements[0] / 2
        signal_variance = sensed.variances[0] / 2
        two_signals = sensed._replace(
            cues=sensed.cues * 2,
            measurements=np.stack([half_lag, -half_lag]),
            variances=np.stack([signal_variance, signal_variance]),
        )
        percept = self._call_perceive(two_signals, traits)
        # The first signal minus the second, on the cue axis of [..., cue, interval, trial].
        return percept._replace(estimates=percept.estimates[..., :1, :, :] - percept.estimates[..., 1:, :, :])

    def _call_perceive(self, sensed: Sensed, traits: TrialTraits) -> Percept:
        """Call `perceive` on read-only arrays, validate the result, and broadcast its estimates.

        `percept.evidence` is the log probability of each hypothesis, up to a constant, and
        `percept.one_cause` the log odds that the cues have a common cause. Either may be None.
        """
        measurements, variances = sensed.measurements.view(), sensed.variances.view()
        measurements.flags.writeable = variances.flags.writeable = False  # the task also reads them
        percept = self.perceive(sensed._replace(measurements=measurements, variances=variances), traits)

        method_name = f"{type(self).__name__}.perceive"
        if not isinstance(percept, Percept):
            raise InputError(f"{method_name} must return a sim.participants.Percept")
        expected_shape = sensed.measurements.shape
        if percept.evidence is not None:
            expected_shape = (len(percept.evidence), *expected_shape)
        actual_shape = np.shape(percept.estimates)
        if actual_shape != expected_shape and not _is_valid_estimate_shape(actual_shape, expected_shape):
            raise InputError(
                f"{method_name} must give estimates [cue, interval, trial], {expected_shape} here, "
                f"not {actual_shape}"
            )
        if percept.one_cause is not None and np.shape(percept.one_cause) != expected_shape[-2:]:
            raise InputError(
                f"{method_name} must give one_cause as [interval, trial], {expected_shape[-2:]} here"
            )
        is_plugin = self.population.observer not in OBSERVERS
        if is_plugin and not np.isfinite(percept.estimates).all():
            raise InputError(f"{method_name} gave an estimate that is not a finite number")
        if actual_shape != expected_shape:
            return percept._replace(estimates=np.broadcast_to(percept.estimates, expected_shape))
        return percept


def _is_valid_estimate_shape(actual_shape: tuple[int, ...], expected_shape: tuple[int, ...]) -> bool:
    """Return whether `actual_shape` broadcasts to `expected_shape` [(hypothesis), cue, interval, trial].

    An axis before the intervals may have length 1. Without hypotheses, the cue axis may also be absent.
    """
    if len(actual_shape) == 2 and len(expected_shape) == 3:
        actual_shape = (1, *actual_shape)
    if len(actual_shape) != len(expected_shape) or actual_shape[-2:] != expected_shape[-2:]:
        return False
    return all(actual in (1, expected) for actual, expected in zip(actual_shape, expected_shape, strict=True))
