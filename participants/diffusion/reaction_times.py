"""The distribution of choices and reaction times: a two-bound diffusion plus a non-decision time."""

from typing import Any, NamedTuple

import numpy as np

from sim.core.arrays import FloatArray
from sim.participants.diffusion import two_bounds
from sim.participants.observers import TrialTraits

_MIN_RANGE_S = 1e-6  # a non-decision time with a smaller range is treated as constant


class NonDecisionTime(NamedTuple):
    """A uniform distribution of seconds. Each field is a number or an array [trial]."""

    min_s: Any
    range_s: Any

    @classmethod
    def from_traits(cls, traits: TrialTraits, delay_s: Any = 0.0) -> NonDecisionTime:
        """Shift the distribution in `traits` by `delay_s`, and narrow it where it would extend below 0."""
        mean_s = np.maximum(traits["timing.non_decision_s"] + delay_s, 0)
        range_s = np.minimum(traits["timing.non_decision_range_s"], 2 * mean_s)
        return cls(mean_s - range_s / 2, range_s)

    def compute_quantile(self, probabilities: FloatArray) -> FloatArray:
        """Return the time in seconds at each of the cumulative `probabilities`."""
        return np.asarray(self.min_s + self.range_s * probabilities)


class Diffusion(NamedTuple):
    """A diffusion between ±`bound` in the transformed time t^`build_up`.

    The drift is constant in the transformed time, so `build_up` does not affect the choice.
    """

    drift: FloatArray  # [hypothesis, trial]
    bound: FloatArray  # [trial]
    build_up: Any  # a number or an array [trial]
    non_decision: NonDecisionTime

    def compute_right_probability(self, lapse: Any) -> FloatArray:
        """Return the probability of the response "right", at the lapse rate `lapse`."""
        upper_probability = two_bounds.compute_upper_probability(self.drift, self.bound)
        return np.asarray(lapse / 2 + (1 - lapse) * upper_probability)

    def sample_rt_s(self, decision_uniforms: FloatArray, non_decision_uniforms: FloatArray) -> FloatArray:
        """Return reaction times in seconds, from two uniform samples per trial."""
        transformed_time = two_bounds.compute_passage_quantiles(self.drift, self.bound, decision_uniforms)
        decision_s = transformed_time ** (1 / self.build_up)
        return np.asarray(decision_s + self.non_decision.compute_quantile(non_decision_uniforms))

    def compute_rt_density(self, rt_s: FloatArray) -> FloatArray:
        """Return the density per second of each of `rt_s`, at either bound.

        A reaction time is the decision time plus a uniform non-decision time.
        """
        max_decision_s = np.maximum(rt_s - self.non_decision.min_s, 1e-12)  # strictly positive
        if np.any(self.non_decision.range_s > _MIN_RANGE_S):
            range_s = np.maximum(self.non_decision.range_s, _MIN_RANGE_S)
            survival_at_min = self._compute_decision_survival(max_decision_s - range_s)
            survival_at_max = self._compute_decision_survival(max_decision_s)
            return np.asarray((survival_at_min - survival_at_max) / range_s)
        # The non-decision time is constant. The density is converted from the transformed time to seconds.
        transformed_time = max_decision_s**self.build_up
        density, _ = two_bounds.compute_density_and_survival(transformed_time, self.drift, self.bound)
        return np.asarray(density * self.build_up * transformed_time / max_decision_s)

    def compute_survival(self, time_s: float) -> FloatArray:
        """Return the probability of no response by `time_s`.

        The probability is averaged over the non-decision time by two-point Gauss-Legendre quadrature.
        """
        # The two nodes on [0, 1] are 1/2 ± 1/√12. They take a new first axis.
        nodes_s = self.non_decision.compute_quantile(0.5 + np.array([-1, 1])[:, None, None] / 12**0.5)
        return np.asarray(self._compute_decision_survival(time_s - nodes_s).mean(axis=0))

    def _compute_decision_survival(self, decision_s: FloatArray) -> FloatArray:
        """Return the probability that neither bound has been reached after `decision_s`."""
        transformed_time = np.maximum(decision_s, 0) ** self.build_up
        _, survival = two_bounds.compute_density_and_survival(transformed_time, self.drift, self.bound)
        return survival
