"""Questions about one stimulus. A scenario can ask each class in `QUESTIONS` by its `name`."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, override

import numpy as np
from numpy.typing import NDArray

from sim.core.arrays import BoolArray, FloatArray
from sim.core.errors import InputError
from sim.participants.cues.inference import compute_criterion_margin
from sim.participants.interface import Responses
from sim.participants.observers import Percept, Sensed, TrialTraits
from sim.participants.tasks import Task, UntimedTask


@dataclass(frozen=True)
class Question(Task):
    """A task with one interval. A concrete question subclasses `UntimedQuestion` or `TimedQuestion`."""

    cue: str | None = None  # the name of the cue that is asked about; by default the first presented cue
    ratings: int = 0  # the number of confidence levels, or 0 if confidence is not rated

    description: ClassVar[str]  # completes "participants reported ..."; `{target}` is what is judged
    is_about_cue: ClassVar[bool] = True  # whether `cue` applies
    is_about_lag: ClassVar[bool] = False  # whether the cue must be the time between two signals
    min_cue_count: ClassVar[int] = 1

    def compute_correct_responses(self, value: FloatArray) -> FloatArray:
        """Return the correct response to each true `value` of the cue, or NaN where there is none."""
        return np.full(len(value), np.nan)

    def get_cue_index(self, sensed: Sensed) -> int:
        """Return the index in `sensed.cues` of the cue that is asked about."""
        if self.cue is None:
            return 0
        cue_names = [cue.name for cue in sensed.cues]
        if self.cue not in cue_names:
            raise InputError(
                f"{self.name} asks about the cue {self.cue!r} on trials with only {', '.join(cue_names)}"
            )
        return cue_names.index(self.cue)


class UntimedQuestion(Question, UntimedTask):
    """A question that is answered from the percept: by default 1 if the evidence is positive, else 0."""

    @property
    @override
    def deviate_count(self) -> int:
        return int(self.ratings > 0)  # one for the confidence noise, if confidence is rated

    @abstractmethod
    def compute_evidence(self, percept: Percept, sensed: Sensed, traits: TrialTraits) -> FloatArray:
        """Return the decision variable [trial], in SDs of the noise or as log odds."""

    @override
    def decide_responses(
        self, percept: Percept, sensed: Sensed, traits: TrialTraits, deviates: FloatArray
    ) -> Responses:
        """Respond 1 where the decision variable `evidence` is positive, and rate confidence if asked."""
        evidence = self.compute_evidence(percept, sensed, traits)
        confidence = self.compute_confidence(evidence, traits, deviates) if self.ratings else None
        return Responses((evidence > 0).astype(np.int64), confidence=confidence)

    def compute_confidence(
        self, evidence: FloatArray, traits: TrialTraits, deviates: FloatArray
    ) -> FloatArray:
        """Return ratings from 1 to `ratings`, by equally spaced criteria on |`evidence`| plus noise.

        `evidence` [trial] is the decision variable, or a relative precision. Row 0 of the standard normal
        `deviates` is the confidence noise.
        """
        strength = abs(evidence) + traits["answering.confidence_noise"] * deviates[0]
        return np.asarray(np.ceil(strength / traits["answering.confidence_step"]).clip(1, self.ratings))

    def compute_cue_sd(self, sensed: Sensed) -> FloatArray:
        """Return the measurement SD [trial] of the cue that is asked about."""
        return np.asarray(np.sqrt(sensed.variances[self.get_cue_index(sensed), 0]))


class LeftRight(UntimedQuestion):
    """Ask whether the stimulus was left (response 0) or right (response 1) of the centre.

    Parameters
    ----------
    cue : str, optional
        The name of the cue that is asked about. By default, the first cue that is presented.
    ratings : int, optional
        The number of confidence levels. By default, confidence is not rated.

    Examples
    --------
    >>> from sim.participants import Cue, CueTrials
    >>> from sim.participants.tasks.questions import LeftRight
    >>> trials = CueTrials.of([Cue("sound", "auditory", "deg")], [[[-5]], [[5]]], task=LeftRight())
    >>> trials.tasks[0].name, trials.choices
    ('left_right', 2)
    """

    name = "left_right"
    description = "whether {target} was left or right of the centre"

    @override
    def compute_evidence(self, percept: Percept, sensed: Sensed, traits: TrialTraits) -> FloatArray:
        """Return the estimate [trial] of the cue that is asked about, in SDs of its measurement."""
        return np.asarray(percept.estimates[self.get_cue_index(sensed), 0] / self.compute_cue_sd(sensed))

    @override
    def compute_correct_responses(self, value: FloatArray) -> FloatArray:
        """Return 1 (right) for a positive stimulus `value`, 0 (left) for a negative one, and NaN for 0."""
        return np.heaviside(value, np.nan)


class Order(LeftRight):
    """Ask which of two signals came first. The response is the sign of the measured lag."""

    name = "order"
    description = "which of two signals came first"
    is_about_cue = False
    is_about_lag = True

    @override
    def compute_evidence(self, percept: Percept, sensed: Sensed, traits: TrialTraits) -> FloatArray:
        """Return the measured lag [trial] in SDs of its noise. The lag is the only cue, in one interval."""
        return np.asarray(sensed.measurements[0, 0] / self.compute_cue_sd(sensed))


class Detect(LeftRight):
    """Ask whether there was a signal, by equal-variance signal detection. A value of 0 is no signal."""

    name = "detect"
    description = "whether {target} held a signal"

    @override
    def compute_evidence(self, percept: Percept, sensed: Sensed, traits: TrialTraits) -> FloatArray:
        """Return the cue's estimate [trial] in SDs of its measurement, minus the detection criterion."""
        estimate_in_sds = super().compute_evidence(percept, sensed, traits)
        return np.asarray(estimate_in_sds - traits["answering.detection_criterion"])

    @override
    def compute_correct_responses(self, value: FloatArray) -> FloatArray:
        """Return 0 (absent) where the stimulus `value` is 0, and else 1 (present)."""
        return np.where(value == 0, 0.0, 1.0)


class Unity(UntimedQuestion):
    """Ask whether the cues had one cause."""

    name = "unity"
    description = "whether the cues had one cause"
    is_about_cue = False
    is_about_causes = True
    min_cue_count = 2

    @override
    def compute_evidence(self, percept: Percept, sensed: Sensed, traits: TrialTraits) -> FloatArray:
        """Return the evidence [trial] that the cues in the only interval have one cause.

        That is `percept.one_cause`, the observer's log odds of a common cause, if it has them, and else the
        criterion minus the disparity, in SDs.
        """
        if percept.one_cause is None:
            return np.asarray(compute_criterion_margin(sensed, traits)[0])
        return np.asarray(percept.one_cause[0])


class Simultaneity(Unity):
    """Ask whether two signals were simultaneous, which is the unity judgement on a lag."""

    name = "simultaneity"
    description = "whether two signals were simultaneous"
    is_about_lag = True
    min_cue_count = 1


@dataclass(frozen=True)
class Localise(UntimedQuestion):
    """Ask where a cue was. The response is a position in the cue's unit.

    Parameters
    ----------
    cue : str, optional
        The name of the cue that is asked about. By default, the first cue that is presented.
    ratings : int, optional
        The number of confidence levels. By default, confidence is not rated.
    low, high : float, optional
        The bounds of a continuous response scale. A lapse is uniform between them, and so requires them.
    positions : tuple of float, optional
        Discrete responses in ascending order, of which the nearest is chosen.

    Examples
    --------
    >>> from sim.participants import Cue, CueTrials
    >>> from sim.participants.tasks.questions import Localise
    >>> task = Localise(low=-45, high=45)
    >>> CueTrials.of([Cue("sound", "auditory", "deg")], [[[10]]], task=task).tasks[0].name
    'localise'
    """

    low: float = -math.inf
    high: float = math.inf
    positions: tuple[float, ...] = ()

    name = "localise"
    description = "the position of {target}"
    choices = 0

    @property
    @override
    def deviate_count(self) -> int:
        return super().deviate_count + 1  # the last is the motor noise

    @property
    @override
    def scale_description(self) -> str:
        if self.positions:
            return "one of " + ", ".join(f"{position:g}" for position in self.positions)
        return f"from {self.low:g} to {self.high:g}"

    @override
    def allows_responses(self, responses: NDArray[Any]) -> BoolArray:
        if self.positions:
            return np.isin(responses, self.positions)
        return (self.low <= responses) & (responses <= self.high)

    @override
    def compute_evidence(self, percept: Percept, sensed: Sensed, traits: TrialTraits) -> FloatArray:
        """Return the intended position [trial], in the cue's unit."""
        return np.asarray(percept.estimates[self.get_cue_index(sensed), 0])

    @override
    def decide_responses(
        self, percept: Percept, sensed: Sensed, traits: TrialTraits, deviates: FloatArray
    ) -> Responses:
        """Return the estimated positions plus motor noise, clipped to the scale or rounded to `positions`.

        `deviates` [deviate_count, trial] are standard normal: the last row is the motor noise, and the first
        the confidence noise if `ratings` is set.
        """
        intended_positions = self.compute_evidence(percept, sensed, traits)
        pointed_positions = intended_positions + traits["answering.motor_noise"] * deviates[-1]
        confidence = None
        if self.ratings:
            relative_precision = sensed.typical_noise / self.compute_cue_sd(sensed)
            confidence = self.compute_confidence(relative_precision, traits, deviates)
        if not self.positions:
            return Responses(pointed_positions.clip(self.low, self.high), confidence=confidence)
        positions = np.array(self.positions)
        midpoints = (positions[:-1] + positions[1:]) / 2
        return Responses(positions[np.searchsorted(midpoints, pointed_positions)], confidence=confidence)

    @override
    def guess_responses(self, uniform_samples: FloatArray) -> NDArray[Any]:
        """Map `uniform_samples` in [0, 1] to the discrete `positions`, or else to the continuous scale."""
        if self.positions:
            position_indices = (uniform_samples * len(self.positions)).astype(np.int64)
            return np.take(self.positions, position_indices, mode="clip")
        if math.isinf(self.high - self.low):
            raise InputError(
                "a lapse is uniform on the response scale, so give Localise its `low` and `high`"
            )
        return self.low + np.minimum(uniform_samples, 1) * (self.high - self.low)


QUESTIONS: dict[str, type[Question]] = {
    question.name: question for question in (LeftRight, Localise, Unity, Order, Simultaneity, Detect)
}
