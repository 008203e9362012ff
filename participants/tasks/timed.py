"""Questions that are answered when the accumulated evidence reaches a bound, and so have a reaction time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, override

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from sim.core.arrays import BoolArray, FloatArray
from sim.core.errors import InputError, suggest_name
from sim.participants.cues.inference import fuse_measurements
from sim.participants.cues.senses import Signal
from sim.participants.diffusion import one_bound
from sim.participants.diffusion.drift import compute_drifts
from sim.participants.diffusion.parameters import MULTIPLE_CUES_KEY
from sim.participants.diffusion.reaction_times import Diffusion, NonDecisionTime
from sim.participants.interface import Cue, Responses
from sim.participants.observers import Observer, TrialTraits
from sim.participants.population import Population
from sim.participants.tasks import SupportsExactLikelihood, TimedTask
from sim.participants.tasks.questions import LeftRight, Question

MIN_RT_S = 0.001


@dataclass(frozen=True)
class TimedQuestion(Question, TimedTask):
    """A question with a deadline. A trial without a response by then is missed, and its `rt_s` is NaN."""

    deadline_s: float = 2.0

    @override
    def get_deadline_s(self) -> float:
        return self.deadline_s

    def _apply_deadline(self, rt_s: FloatArray) -> FloatArray:
        """Return `rt_s` raised to at least `MIN_RT_S`, with NaN for times after the deadline."""
        return np.where(rt_s <= self.deadline_s, np.maximum(rt_s, MIN_RT_S), np.nan)

    def _sample_stray_times_s(self, traits: TrialTraits, uniform_samples: FloatArray) -> FloatArray:
        """Return uniform times of stray key presses, of which a fraction `timing.stray` meet the deadline."""
        with np.errstate(divide="ignore"):
            return np.asarray(self.deadline_s * uniform_samples / traits["timing.stray"])


def _get_delay_s(observer: Observer, traits: TrialTraits, name: str) -> Any:
    """Return the trait `timing.delay_s.<name>`, or 0 if the population does not declare it."""
    return traits[f"timing.delay_s.{name}"] if name in observer.population.timing.delay_s else 0.0


class React(TimedQuestion):
    """Press a key as soon as any signal occurs. A value of 0 is no signal, so a press is a false alarm.

    The time counts from the first signal. A positive asynchrony is the delay of the first cue.
    """

    name = "react"
    description = "any signal by pressing a key"
    is_about_cue = False

    @property
    @override
    def deviate_count(self) -> int:
        return 6  # the non-decision time, the stray press, and two for each of two cues' passage times

    @override
    def compute_correct_responses(self, value: FloatArray) -> FloatArray:
        """Return 0 (no press) where the stimulus `value` is 0, and else 1 (press)."""
        return np.where(value == 0, 0.0, 1.0)

    @override
    def simulate_responses(
        self, observer: Observer, signal: Signal, traits: TrialTraits, deviates: FloatArray
    ) -> Responses:
        """Return whether a key was pressed by the deadline (1 or 0), and the reaction time.

        `deviates` [7, trial] are standard normal. Rows 0 to 2 decide the lapse, the non-decision time and a
        stray press, which is unrelated to the signal. Rows 3 and 4, as uniform samples, and rows 5 and 6
        decide the detection time.
        """
        uniform_samples = ndtr(deviates[:5])
        lapse_uniforms, non_decision_uniforms, stray_uniforms = uniform_samples[:3]
        detection_s = self._sample_detection_times_s(
            observer, signal, traits, deviates[5:], uniform_samples[3:]
        )
        non_decision_s = NonDecisionTime.from_traits(traits).compute_quantile(non_decision_uniforms)
        reaction_s = np.where(lapse_uniforms < traits["lapse"], np.inf, detection_s + non_decision_s)
        stray_s = self._sample_stray_times_s(traits, stray_uniforms)
        rt_s = self._apply_deadline(np.minimum(reaction_s, stray_s))
        return Responses(np.isfinite(rt_s).astype(np.int64), rt_s)

    def _sample_detection_times_s(
        self,
        observer: Observer,
        signal: Signal,
        traits: TrialTraits,
        normal_samples: FloatArray,
        uniform_samples: FloatArray,
    ) -> FloatArray:
        """Return when the evidence reaches the bound [trial], by the race or the coactivation model.

        The samples are [2, trial]. The time is infinite if there is no signal. Each cue is a channel. In the
        race the faster channel decides, and in coactivation the channels' evidence adds.
        """
        drifts, onsets_s = self._compute_channels(observer, signal, traits)
        bound = traits["timing.bound"]
        cue_count = len(drifts)
        channel_times_s = onsets_s + one_bound.sample_passage_times(
            drifts, bound, normal_samples[:cue_count], uniform_samples[:cue_count]
        )
        race_times_s = np.where(drifts > 0, channel_times_s, np.inf).min(axis=0)
        if cue_count == 1 or observer.population.timing.model == "race":
            return np.asarray(race_times_s)
        leading_drift, lagging_drift = np.where(onsets_s[0] <= onsets_s[1], drifts, drifts[::-1])
        coactivation_times_s = onsets_s.min(axis=0) + one_bound.sample_superposed_times(
            leading_drift, lagging_drift, np.ptp(onsets_s, axis=0), bound, normal_samples, uniform_samples
        )
        has_both_signals = drifts.all(axis=0)
        return np.asarray(np.where(has_both_signals, coactivation_times_s, race_times_s))

    def _compute_channels(
        self, observer: Observer, signal: Signal, traits: TrialTraits
    ) -> tuple[FloatArray, FloatArray]:
        """Return the drift of each cue's evidence and the time at which it starts, both [cue, trial]."""
        sensed = signal.noiseless
        # The noiseless values in the only interval, which the loop converts to drifts.
        drifts = sensed.measurements[:, 0].copy()
        onsets_s = np.zeros(signal.sds[:, 0].shape)
        if len(sensed.cues) == 2:
            # A positive asynchrony delays the first cue, and a negative one the second.
            onsets_s += np.maximum([sensed.asynchrony_s, -sensed.asynchrony_s], 0)
        for cue_index, cue in enumerate(sensed.cues):
            intensity = abs(drifts[cue_index] - traits[f"cues.{cue.name}.offset"])  # an offset is no signal
            drifts[cue_index] = intensity / signal.sds[cue_index, 0]
            onsets_s[cue_index] += _get_delay_s(observer, traits, cue.name)
        return drifts, onsets_s


class TimedLeftRight(TimedQuestion, SupportsExactLikelihood):
    """Ask `LeftRight` with a deadline. The response results from a diffusion between two bounds.

    A lapse randomizes the choice, and a stray key press randomizes the time.
    """

    name = LeftRight.name
    description = LeftRight.description

    @property
    @override
    def deviate_count(self) -> int:
        return 4  # the hypothesis, the decision time, the non-decision time and the stray press

    @property
    @override
    def free_parameters(self) -> dict[str, tuple[float, float]]:
        """The keys that a fit frees, with their ranges. `*` matches each name in the scenario."""
        half_deadline_s = self.deadline_s / 2
        return {
            "timing.bound": (0.03, 6),
            "timing.non_decision_s": (self.deadline_s / 100, self.deadline_s),
            "timing.non_decision_range_s": (0, half_deadline_s),
            "timing.stray": (1e-4, 0.5),
            "timing.bound_with.*": (0.2, 5),
            "timing.delay_s.*": (-half_deadline_s, half_deadline_s),
            "timing.bound_growth": (-0.5, 1),
            "timing.build_up": (0.7, 3),
        }

    @override
    def compute_correct_responses(self, value: FloatArray) -> FloatArray:
        """Return 1 (right) for a positive stimulus `value`, 0 (left) for a negative one, and NaN for 0."""
        return np.heaviside(value, np.nan)

    @override
    def allows_responses(self, responses: NDArray[Any]) -> BoolArray:
        """Return whether each of `responses` is a valid choice or NaN, which is a missed response."""
        return np.asarray(super().allows_responses(responses) | np.isnan(responses))

    def build_diffusion(
        self, observer: Observer, signal: Signal, traits: TrialTraits
    ) -> tuple[Diffusion, FloatArray]:
        """Return the diffusion under each hypothesis, and their probabilities [hypothesis, trial or 1].

        A hypothesis is one of the observer's alternative estimates, such as the cue that it uses. `signal` is
        the distribution of the measurements. The bound scales with a power of their fused noise at a
        measurement of 0.
        """
        sensed = signal.to_sensed(np.zeros_like(signal.noiseless.measurements))
        display_name = sensed.cues[0].name if len(sensed.cues) == 1 else MULTIPLE_CUES_KEY
        _, fused_variance = fuse_measurements(sensed.measurements, sensed.variances)
        relative_noise = np.sqrt(fused_variance[0]) / sensed.typical_noise
        bound = traits["timing.bound"] * relative_noise ** traits["timing.bound_growth"]
        if display_name in observer.population.timing.bound_with:
            bound *= traits[f"timing.bound_with.{display_name}"]
        non_decision = NonDecisionTime.from_traits(traits, _get_delay_s(observer, traits, display_name))
        drifts, probabilities = compute_drifts(observer, signal, traits, self.get_cue_index(sensed))
        return Diffusion(drifts, bound, traits["timing.build_up"], non_decision), probabilities

    @override
    def simulate_responses(
        self, observer: Observer, signal: Signal, traits: TrialTraits, deviates: FloatArray
    ) -> Responses:
        """Return each choice (1 for right) and reaction time, both NaN if the deadline is missed.

        `deviates` [5, trial] are standard normal. They decide the choice, the observer's hypothesis, the
        decision time, the non-decision time, and a stray key press at a random time.
        """
        diffusion, probabilities = self.build_diffusion(observer, signal, traits)
        choice_uniforms, hypothesis_uniforms, *time_uniforms, stray_uniforms = ndtr(deviates)
        hypothesis_indices = (probabilities.cumsum(axis=0)[:-1] < hypothesis_uniforms).sum(axis=0)
        trial_indices = np.arange(len(hypothesis_indices))
        diffusion = diffusion._replace(drift=diffusion.drift[hypothesis_indices, trial_indices])
        stray_s = self._sample_stray_times_s(traits, stray_uniforms)
        reaction_s = diffusion.sample_rt_s(*time_uniforms)
        rt_s = self._apply_deadline(np.where(stray_s <= self.deadline_s, stray_s, reaction_s))
        is_right = choice_uniforms < diffusion.compute_right_probability(traits["lapse"])
        return Responses(np.where(np.isnan(rt_s), np.nan, is_right), rt_s)

    @override
    def compute_log_likelihood(
        self, observer: Observer, signal: Signal, traits: TrialTraits, response: FloatArray, rt_s: FloatArray
    ) -> FloatArray:
        """Return the log density per second [trial] of each choice and time, given that it met the deadline.

        So the likelihood is the same whether or not a file includes its missed trials.
        """
        diffusion, hypothesis_probabilities = self.build_diffusion(observer, signal, traits)
        stray_rate = traits["timing.stray"]
        right_probability = diffusion.compute_right_probability(traits["lapse"])
        choice_probability = np.where(response, right_probability, 1 - right_probability)
        rt_density = (1 - stray_rate) * diffusion.compute_rt_density(rt_s) + stray_rate / self.deadline_s
        joint_density = (hypothesis_probabilities * rt_density * choice_probability).sum(axis=0)
        survival = (hypothesis_probabilities * diffusion.compute_survival(self.deadline_s)).sum(axis=0)
        response_probability = 1 - (1 - stray_rate) * survival
        # The lower limits keep the quotient and its log finite.
        return np.asarray(np.log(np.maximum(joint_density, 1e-300) / np.maximum(response_probability, 1e-12)))


TIMED_QUESTIONS: dict[str, type[TimedQuestion]] = {
    question.name: question for question in (React, TimedLeftRight)
}


def validate_timing(population: Population, cues: Sequence[Cue]) -> None:
    """Raise an InputError for a setting of `population` that timed questions would silently ignore."""
    display_names = [*(cue.name for cue in cues), MULTIPLE_CUES_KEY]
    timing = population.timing
    for key, values_by_name in (("bound_with", timing.bound_with), ("delay_s", timing.delay_s)):
        for name in values_by_name:
            if name not in display_names and name not in population.cues:
                hint = suggest_name(name, display_names)
                raise InputError(f"participant.timing.{key} has no cue {name!r}; {hint}")

    rate_keys = ["recalibration.rate"]
    if population.observer == "coupling_prior":
        rate_keys.append("coupling.learning_rate")
    # Test the traits at a normal score of 1, which also detects a rate that varies about 0.
    traits = population.compute_quantile_traits(1)
    for key in rate_keys:
        if traits[key]:
            raise InputError(f"participant.{key} must be 0: learning is not simulated on timed trials")
    if population.observer_class.learns:
        raise InputError(f"{population.observer} learns, but learning is not simulated on timed trials")
