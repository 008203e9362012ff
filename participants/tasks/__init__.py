"""Tasks: what is asked about a stimulus, and how the response is generated."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from sim.core.arrays import BoolArray, FloatArray
from sim.participants.interface import Responses, describe_choice_scale
from sim.participants.observers import Observer, Percept, Sensed, TrialTraits
lazy from sim.participants.cues.senses import Signal


@dataclass(frozen=True)
class Task:
    """A task's response format. A concrete task subclasses `UntimedTask` or `TimedTask`."""

    name: ClassVar[str]
    intervals: ClassVar[int] = 1
    choices: ClassVar[int] = 2  # 0 if the response is continuous
    is_about_causes: ClassVar[bool] = False  # whether it asks if the cues have one cause

    @property
    def deviate_count(self) -> int:
        """The number of standard normal deviates per response, besides the one that decides a lapse."""
        return 0

    @property
    def scale_description(self) -> str:
        """A description of the valid responses, for error messages."""
        return describe_choice_scale(self.choices)

    @property
    def free_parameters(self) -> dict[str, tuple[float, float]]:
        """The keys that a fit frees for this task, with their ranges."""
        return {}

    def get_deadline_s(self) -> float:
        """Return the response deadline in seconds, or 0 if the task is not timed."""
        return 0.0

    def allows_responses(self, responses: NDArray[Any]) -> BoolArray:
        """Return whether each of `responses` is valid."""
        # `choices` is the number of response alternatives.
        return np.isin(responses, range(self.choices))


class UntimedTask(Task, ABC):
    """A task whose response is a function of the percept, or a guess on a lapse."""

    @abstractmethod
    def decide_responses(
        self, percept: Percept, sensed: Sensed, traits: TrialTraits, deviates: FloatArray
    ) -> Responses:
        """Return the responses without lapses. `deviates` [deviate_count, trial] are standard normal."""

    def guess_responses(self, uniform_samples: FloatArray) -> NDArray[Any]:
        """Return a uniformly distributed response for each of `uniform_samples`, which are in [0, 1]."""
        # `choices` is the number of response alternatives.
        return np.minimum((uniform_samples * self.choices).astype(np.int64), self.choices - 1)


class TimedTask(Task, ABC):
    """A task whose response and reaction time result from evidence that accumulates to a bound."""

    @abstractmethod
    def simulate_responses(
        self, observer: Observer, signal: Signal, traits: TrialTraits, deviates: FloatArray
    ) -> Responses:
        """Return the responses, including lapses. `deviates` [1 + deviate_count, trial] are normal."""


class SupportsExactLikelihood(ABC):
    """A task that computes the likelihood of its responses itself, without a grid of measurements."""

    @abstractmethod
    def compute_log_likelihood(
        self, observer: Observer, signal: Signal, traits: TrialTraits, response: FloatArray, rt_s: FloatArray
    ) -> FloatArray:
        """Return the log probability or log density of each response [trial]."""
