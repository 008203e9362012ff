"""The observer `coupling_prior` (Ernst 2007), extended to learn its prior by online EM.

The prior is N(0, Π) over the cues' distances from its centre, in units of the typical noise's variance.
Σ is the covariance of the noise, and Θ that of the posterior. In the kernels, `i`, `j` and `k` index cues.
"""

import math
from typing import override

import numpy as np

from sim.core.arrays import FloatArray, IntArray
from sim.core.errors import InputError
from sim.core.jit import allocate_stack_memory, carray, jit, jit_inline
from sim.participants.cues.inference import apply_position_prior
from sim.participants.interface import SECONDS_PER_DAY, Cue
from sim.participants.observers import Observer, Percept, Sensed, TrialTraits
lazy from sim.participants.population import Population

# The keys under `coupling` that the kernel reads, and the row of each in its table of parameters.
_PARAMETER_KEYS = ("variance", "correlation", "learning_rate", "window_s", "forgetting_per_day")
_VARIANCE_ROW, _CORRELATION_ROW, _LEARNING_RATE_ROW, _WINDOW_ROW, _FORGETTING_ROW = range(5)

SizeTuple = tuple[int, ...]
"""A tuple of which only the length is used. That is a compile-time constant, so loops over it unroll."""


class CouplingPrior(Observer):
    """Learns its prior from the measurements alone. Feedback only sets the learning rate."""

    judges_by_criterion = True

    def __init__(self, population: Population, people: int = 1) -> None:
        """Create the observer for `people` participants of `population`, without any learned prior."""
        super().__init__(population, people)
        # Both are by the set of presented cues.
        self.priors: dict[tuple[Cue, ...], FloatArray] = {}  # Π [participant, cue, cue]
        self._last_onsets_s: dict[tuple[Cue, ...], FloatArray] = {}  # [participant]; NaN before any trial

    @override
    def perceive(self, sensed: Sensed, traits: TrialTraits) -> Percept:
        """Return the maximum a posteriori estimates under each participant's Gaussian prior over the cues.

        The prior's covariance in `self.priors` is updated after each trial. A single cue is not coupled.
        `people` is the number of participants, and `sensed.person` [trial] the index of each trial's
        participant.
        """
        cue_count, interval_count, _ = sensed.measurements.shape
        if cue_count == 1:
            return Percept(apply_position_prior(self, sensed.measurements, sensed.variances, traits))
        min_correlation = -1 / (cue_count - 1)  # above this, the covariance is positive definite
        if cue_count > 2 and np.min(traits["coupling.correlation"]) <= min_correlation:
            raise InputError(f"coupling.correlation must be above {min_correlation:.2g} for {cue_count} cues")
        if sensed.cues not in self.priors:
            self.priors[sensed.cues] = np.zeros((self.people, cue_count, cue_count))
            self._last_onsets_s[sensed.cues] = np.full(self.people, np.nan)
        parameters = _build_parameter_table(sensed, traits)
        centers = self._get_centers(sensed, traits)
        estimates = _estimate_and_learn(
            (0,) * cue_count,  # a tuple's length is a compile-time constant in the kernel
            (0,) * interval_count,
            self.priors[sensed.cues],
            self._last_onsets_s[sensed.cues],
            parameters,
            sensed.measurements if centers is None else sensed.measurements - centers,
            sensed.variances,
            sensed.typical_noise,
            sensed.asynchrony_s,
            sensed.onset_s,
            sensed.person,
        )
        return Percept(estimates if centers is None else estimates + centers)

    def _get_centers(self, sensed: Sensed, traits: TrialTraits) -> FloatArray | None:
        """Return the prior's centre [cue, 1, trial or 1], or None if it is 0."""
        if self.population.position is not None and self.population.coupling.center == "position":
            trait_keys = ["position.mean"] * len(sensed.cues)
        elif len({cue.unit for cue in sensed.cues}) == 1:
            trait_keys = [f"cues.{cue.name}.origin" for cue in sensed.cues]
        else:  # the measurements are in SDs of each cue's noise
            return None
        centers = [traits[key] for key in trait_keys]
        if not any(np.any(center) for center in centers):
            return None
        return np.array(np.broadcast_arrays(*centers), float).reshape(len(centers), 1, -1)


def _build_parameter_table(sensed: Sensed, traits: TrialTraits) -> FloatArray:
    """Return the traits in `_PARAMETER_KEYS` as [key, trial], with a lower learning rate without feedback."""
    parameters = np.empty((len(_PARAMETER_KEYS), sensed.measurements.shape[2]))
    for row, key in zip(parameters, _PARAMETER_KEYS, strict=True):
        row[:] = traits[f"coupling.{key}"]
    if not sensed.feedback:
        parameters[_LEARNING_RATE_ROW] *= traits["coupling.rate_without_feedback"]
    return parameters


def compute_posterior(prior: FloatArray, variances: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the gain matrix, which maps a measurement to s_MAP, and Θ, under a fixed `prior`.

    s_MAP is the maximum a posteriori estimate, and Θ the posterior covariance [cue, cue]. `prior` is the
    prior covariance [cue, cue], and `variances` [cue] are those of the measurement noise. See
    Ernst (2007), Eq. 4.
    """
    covariance = np.array(prior, float, order="C")
    gain = np.empty(np.shape(prior))
    _update_covariance((0,) * len(prior), covariance, np.array(variances, float), gain)
    return gain, covariance


@jit_inline
def _update_covariance(
    cue_tuple: SizeTuple, covariance: FloatArray, noise_variances: FloatArray, gain: FloatArray
) -> None:
    """Convert `covariance` from Π to Θ = (Σ⁻¹ + Π⁻¹)⁻¹ in place, and write Θ Σ⁻¹ to `gain`.

    The measurements are conditioned on one cue at a time, so no matrix is inverted. Π, Θ and Σ are the
    covariances [cue, cue] of the prior, the posterior and the noise; Σ has `noise_variances` on its diagonal.
    Only the length of `cue_tuple` is used. `i`, `j` and `k` index cues. See Ernst (2007), Eq. 4.
    """
    cue_count = len(cue_tuple)
    for k in range(cue_count):
        marginal_precision = 1 / (covariance[k, k] + noise_variances[k])
        for i in range(cue_count):
            for j in range(cue_count):
                if i != k and j != k:
                    covariance[i, j] -= covariance[i, k] * covariance[k, j] * marginal_precision
        for i in range(cue_count):
            covariance[i, k] = covariance[k, i] = covariance[i, k] * noise_variances[k] * marginal_precision
    for j in range(cue_count):
        noise_precision = 1 / noise_variances[j]
        for i in range(cue_count):
            gain[i, j] = covariance[i, j] * noise_precision


@jit
def _estimate_and_learn(
    cue_tuple: SizeTuple,
    interval_tuple: SizeTuple,
    priors: FloatArray,
    last_onsets_s: FloatArray,
    parameters: FloatArray,
    measurements: FloatArray,
    variances: FloatArray,
    typical_noise: FloatArray,
    asynchrony_s: FloatArray,
    onset_s: FloatArray,
    participant_indices: IntArray,
) -> FloatArray:
    """Return s_MAP [cue, interval, trial], and apply one EM step to the participant's prior after each trial.

    `priors` and `last_onsets_s` are updated in place. The steps share one function so that the small matrices
    stay in registers. s_MAP is the maximum a posteriori estimate from `measurements` [cue, interval, trial],
    and Θ the posterior covariance. `priors` [participant, cue, cue] are covariances in units of
    `typical_noise`² [trial]. `last_onsets_s` [participant] is NaN before the first trial. `parameters` is
    [key of `_PARAMETER_KEYS`, trial]. Of `cue_tuple` and `interval_tuple`, only the lengths are used. `i` and
    `j` index cues.
    """
    cue_count, interval_count = len(cue_tuple), len(interval_tuple)
    estimates = np.empty(measurements.shape)
    prior = carray(allocate_stack_memory(cue_tuple, cue_tuple), (cue_count, cue_count))
    covariance = carray(allocate_stack_memory(cue_tuple, cue_tuple), (cue_count, cue_count))
    gain = carray(allocate_stack_memory(cue_tuple, cue_tuple), (cue_count, cue_count))
    second_moment = carray(allocate_stack_memory(cue_tuple, cue_tuple), (cue_count, cue_count))
    noise_variances = carray(allocate_stack_memory(cue_tuple, (0,)), cue_count)
    s_map = carray(allocate_stack_memory(cue_tuple, (0,)), cue_count)
    for trial in range(len(participant_indices)):
        participant = np.uint64(participant_indices[trial])
        typical_precision = 1 / typical_noise[trial] ** 2
        initial_variance = parameters[_VARIANCE_ROW, trial]
        initial_correlation = parameters[_CORRELATION_ROW, trial]
        learning_rate = parameters[_LEARNING_RATE_ROW, trial]
        # Ernst (2007), Fig. 9.
        asynchrony_variance = (asynchrony_s[trial] / parameters[_WINDOW_ROW, trial]) ** 2
        forgetting_rate = parameters[_FORGETTING_ROW, trial]

        # Initialize the prior, or let it decay towards its initial value.
        is_first_trial = math.isnan(last_onsets_s[participant])
        if forgetting_rate > 0 or is_first_trial:
            elapsed_s = onset_s[trial] - last_onsets_s[participant]
            retention = 0.0 if is_first_trial else math.exp(-forgetting_rate * elapsed_s / SECONDS_PER_DAY)
            for i in range(cue_count):
                for j in range(cue_count):
                    initial_value = initial_variance if i == j else initial_variance * initial_correlation
                    priors[participant, i, j] = (
                        retention * priors[participant, i, j] + (1 - retention) * initial_value
                    )
        last_onsets_s[participant] = onset_s[trial]
        for i in range(cue_count):
            for j in range(cue_count):
                prior[i, j] = priors[participant, i, j]
                second_moment[i, j] = 0.0

        # E step: sum the posterior's second moment, Θ + s_MAP s_MAPᵀ, over the intervals.
        for interval in range(interval_count):
            if interval < variances.shape[1]:  # otherwise the first interval's posterior applies
                for i in range(cue_count):
                    for j in range(cue_count):
                        covariance[i, j] = prior[i, j] + asynchrony_variance if i == j else prior[i, j]
                    noise_variances[i] = variances[i, interval, trial] * typical_precision
                _update_covariance(cue_tuple, covariance, noise_variances, gain)
            for i in range(cue_count):
                s_map[i] = gain[i, 0] * measurements[0, interval, trial]
                for j in range(1, cue_count):
                    s_map[i] += gain[i, j] * measurements[j, interval, trial]
                estimates[i, interval, trial] = s_map[i]
            for i in range(cue_count):
                for j in range(cue_count):
                    second_moment[i, j] += covariance[i, j] + s_map[i] * s_map[j] * typical_precision

        # M step: move the prior towards that moment, by `learning_rate` per interval.
        for i in range(cue_count):
            for j in range(cue_count):
                residual = second_moment[i, j] - interval_count * prior[i, j]
                priors[participant, i, j] = prior[i, j] + learning_rate * residual
    return estimates
