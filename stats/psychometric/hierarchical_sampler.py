"""The priors and the Markov chain of the model in hierarchical.py."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sim.core.arrays import FloatArray
from sim.stats.psychometric.counts import PsychometricCounts

WARM_UP_SWEEPS = 200
SWEEPS_PER_ADAPTATION = 20
HALF_T_DF = 2

PsychometricFunction = Callable[[FloatArray, FloatArray | float], FloatArray]
"""The hit rate, as a function of the distance from the PSE in thresholds and of the lapse rate."""


class Hyperprior(NamedTuple):
    """The prior of a parameter's population distribution.

    Thresholds and PSEs are in units of the span of the condition's levels, and PSEs are from its midpoint.
    """

    mean: float  # of the normal prior on the population mean
    sd: float
    participant_scale: float  # of the half-t prior on the SD of participants' means over the conditions
    deviation_scale: float  # of the half-t prior on the SD of the deviations from those means


HYPERPRIORS = {
    "threshold": Hyperprior(np.log(0.25), 2.5, 0.5, 0.2),
    "pse": Hyperprior(0.0, 1.0, 0.1, 0.06),
    "lapse": Hyperprior(np.log(0.015), 1.25, 0.7, 0.7),
}


class ParameterState:
    """The current draw of one parameter: the participants' values and their population distribution.

    The covariance has two components, the participant's mean and the deviations from it; with one condition,
    only the first.
    """

    def __init__(self, prior: Hyperprior, start_values: FloatArray) -> None:
        """Start at `start_values` [chain, pilot study, participant, condition], with their mean.

        `projections` [component, condition, condition] split a participant's values into two components:
        their mean over the conditions, and (with several conditions) the deviations from that mean.
        """
        chain_count, pilot_count, _, condition_count = start_values.shape
        identity = np.eye(condition_count)
        self.prior = prior
        self.values = start_values  # [chain, pilot, participant, condition]
        self.mean = start_values.mean(axis=2, keepdims=True)
        self.precision = np.tile(identity / prior.participant_scale**2, (chain_count, pilot_count, 1, 1))
        mean_projection = np.full((condition_count, condition_count), 1 / condition_count)
        self.projections = np.array([mean_projection, identity - mean_projection][:condition_count])
        # Each component has an auxiliary gamma variable, which makes the marginal prior of its SD a half-t.
        squared_scales = [condition_count * prior.participant_scale**2, prior.deviation_scale**2]
        self.auxiliary_rates = 1 / np.array(squared_scales[:condition_count])
        self.auxiliaries = np.tile(1 / self.auxiliary_rates, (chain_count, pilot_count, 1))
        # The log likelihood of a value x is approximated as linear_coefficient x - information x² / 2.
        # The approximation affects only the proposals.
        self.information = np.zeros(start_values.shape)
        self.linear_coefficient = np.zeros(start_values.shape)

    def draw_population(self, rng: np.random.Generator) -> None:
        """Draw the mean, the precision and the auxiliary variables from their full conditionals.

        This Gibbs step updates the multivariate normal population of `values`
        [chain, pilot study, participant, condition]. The mean is normal, the precision Wishart, and the
        auxiliary variables, which give the SDs a half-t prior, are gamma.
        """
        participant_count, condition_count = self.values.shape[2:]
        prior = self.prior
        mean_precision = participant_count * self.precision + np.eye(condition_count) / prior.sd**2
        weighted_sum = self.values.sum(axis=2, keepdims=True) @ self.precision + prior.mean / prior.sd**2
        covariance_root = _compute_covariance_root(mean_precision)
        whitened_mean = weighted_sum @ covariance_root.mT + rng.standard_normal(weighted_sum.shape)
        self.mean = whitened_mean @ covariance_root

        residuals = self.values - self.mean
        prior_df = HALF_T_DF + condition_count - 1
        prior_scatter = 2 * HALF_T_DF * np.tensordot(self.auxiliaries, self.projections, 1)
        scatter = residuals.mT @ residuals + prior_scatter
        normals = rng.standard_normal((*scatter.shape[:2], prior_df + participant_count, condition_count))
        wishart_factor = normals @ _compute_covariance_root(scatter)
        self.precision = wishart_factor.mT @ wishart_factor

        component_precisions = np.einsum("...ij,kij->...k", self.precision, self.projections)
        gamma_rates = HALF_T_DF * component_precisions + self.auxiliary_rates
        component_dimensions = np.trace(self.projections, axis1=1, axis2=2)
        self.auxiliaries = rng.gamma((prior_df * component_dimensions + 1) / 2, 1 / gamma_rates)

    def sum_shared_conditions(self, by_condition: FloatArray) -> FloatArray:
        """Sum `by_condition` over its last axis if all conditions share this parameter (the lapse rate)."""
        return by_condition.sum(axis=-1, keepdims=True) if self.values.shape[-1] == 1 else by_condition


class HierarchicalSampler:
    """A Metropolis-within-Gibbs sampler of several chains and pilot studies at once.

    It also moves all participants jointly with their population, which keeps the chains mixing where a
    population SD is small relative to the measurement error (Yu and Meng 2011). Moves replace a state's
    `values`, `mean` and `precision` and never modify them, so callers can store them without copying.
    """

    def __init__(
        self,
        psychometric_function: PsychometricFunction,
        counts: PsychometricCounts,
        fixed_lapse: float | None,
        start_values: dict[str, FloatArray],
        chain_count: int,
        rng: np.random.Generator,
    ) -> None:
        """Start `chain_count` chains at `start_values`, each with its own normal jitter (SD 0.02).

        `start_values` has each parameter's values [pilot study, participant, condition], by name.
        `fixed_lapse` is None if the lapse rate is sampled.
        """
        self._psychometric_function = psychometric_function
        self._levels = counts.levels
        self._hits = counts.hits
        self._misses = counts.totals - counts.hits
        self._fixed_lapse = fixed_lapse
        self._rng = rng
        self.states = {
            name: ParameterState(
                HYPERPRIORS[name], values + 0.02 * rng.standard_normal((chain_count, *values.shape))
            )
            for name, values in start_values.items()
        }
        self.loglik = self._compute_loglik(self._get_values())  # [chain, pilot, participant, condition]

    def warm_up(self) -> None:
        """Run the initial sweeps, and periodically adapt the proposals to the mean of the recent draws."""
        recent_draws = [self._get_values()]
        for _ in range(WARM_UP_SWEEPS // SWEEPS_PER_ADAPTATION):
            mean_values = {
                name: np.mean([draw[name] for draw in recent_draws], axis=0) for name in self.states
            }
            for name in self.states:
                self._approximate_likelihood(name, mean_values)
            recent_draws = []
            for _ in range(SWEEPS_PER_ADAPTATION):
                self.run_sweep()
                recent_draws.append(self._get_values())

    def run_sweep(self) -> None:
        """Update every parameter once: its participants' values, then its population distribution."""
        for name, state in self.states.items():
            self._move_participants(name)
            state.draw_population(self._rng)
            self._shift_population(name)
            for component in range(len(state.projections)):
                self._scale_population(name, component)

    def _get_values(self) -> dict[str, FloatArray]:
        """Return the participants' current values of each parameter."""
        return {name: state.values for name, state in self.states.items()}

    def _predict_hit_rates(self, values: dict[str, FloatArray]) -> FloatArray:
        """Return the hit rates [chain, pilot, participant, condition, level] at the parameter `values`.

        `values` has the log threshold, and the PSE and log lapse rate if those are sampled. The clipping
        prevents overflow, and keeps the logarithms of the hit and miss rates finite.
        """
        lapse: FloatArray | float | None = self._fixed_lapse
        if lapse is None:
            lapse = np.exp(np.minimum(values["lapse"][..., None], 0))
        pse = values["pse"][..., None] if "pse" in values else 0.0
        inverse_threshold = np.exp(-values["threshold"][..., None].clip(-30, 30))
        hit_rates = self._psychometric_function((self._levels - pse) * inverse_threshold, lapse)
        return np.clip(hit_rates, 1e-12, 1 - 1e-12, out=hit_rates)

    def _compute_loglik(self, values: dict[str, FloatArray]) -> FloatArray:
        """Return the log likelihood [chain, pilot, participant, condition] of the parameter `values`."""
        hit_rates = self._predict_hit_rates(values)
        return np.asarray(
            np.vecdot(self._hits, np.log(hit_rates)) + np.vecdot(self._misses, np.log(1 - hit_rates))
        )

    def _approximate_likelihood(self, name: str, values: dict[str, FloatArray]) -> None:
        """Set the quadratic approximation of the log likelihood in the parameter `name`, around `values`.

        The approximation at a value x is `linear_coefficient` x - `information` x² / 2. `values` has the
        participants' values of every parameter, by name.
        """
        state = self.states[name]
        step = 1e-5  # of the forward difference
        hit_rates = self._predict_hit_rates(values)
        miss_rates = 1 - hit_rates
        derivative = (self._predict_hit_rates(values | {name: values[name] + step}) - hit_rates) / step
        information = np.vecdot(self._hits + self._misses, derivative**2 / (hit_rates * miss_rates))
        score = np.vecdot(self._hits / hit_rates - self._misses / miss_rates, derivative)
        state.information = state.sum_shared_conditions(information)
        state.linear_coefficient = state.information * values[name] + state.sum_shared_conditions(score)

    def _apply_metropolis_step(
        self,
        name: str,
        proposed_values: FloatArray,
        log_ratio: FloatArray,
        sum_by_block: Callable[[FloatArray], FloatArray],
    ) -> FloatArray:
        """Accept or reject each block of `proposed_values` for the parameter `name`; return 1 where accepted.

        `sum_by_block` sums log likelihoods within the blocks that are decided together. `log_ratio` is each
        block's log acceptance ratio without the likelihood.
        """
        state = self.states[name]
        proposed_loglik = self._compute_loglik(self._get_values() | {name: proposed_values})
        log_uniform = -self._rng.exponential(size=log_ratio.shape)
        is_accepted = sum_by_block(proposed_loglik - self.loglik) + log_ratio > log_uniform
        state.values = np.where(is_accepted, proposed_values, state.values)
        self.loglik = np.where(is_accepted, proposed_loglik, self.loglik)
        return np.asarray(is_accepted, float)

    def _move_participants(self, name: str) -> None:
        """Propose a Crank-Nicolson step around each participant's approximate posterior.

        This Metropolis move updates the parameter `name`. The normal posterior combines the population with a
        quadratic approximation of the log likelihood, so the acceptance ratio is the true gain in log
        likelihood minus `approximate_gain`. Arrays are [chain, pilot study, participant, condition].
        """
        state = self.states[name]
        values = state.values
        likelihood_precision = state.information[..., None] * np.eye(values.shape[-1])
        posterior_precision = state.precision[:, :, None] + likelihood_precision
        covariance_root = _compute_covariance_root(posterior_precision)
        weighted_mean = state.mean @ state.precision + state.linear_coefficient
        whitened_mean = np.einsum("...ij,...j->...i", covariance_root, weighted_mean)
        normals = self._rng.standard_normal(values.shape)
        posterior_mean, noise = np.einsum("...ij,k...i->k...j", covariance_root, [whitened_mean, normals])
        # A random step size for each participant; at 1 the proposal is independent of the current value.
        step_size = np.minimum(self._rng.uniform(0.1, 1.5, (*values.shape[:3], 1)), 1)
        proposed_values = (
            posterior_mean + np.sqrt(1 - step_size**2) * (values - posterior_mean) + step_size * noise
        )
        approximate_gain = (proposed_values - values) * (
            state.linear_coefficient - state.information * (proposed_values + values) / 2
        )
        log_ratio = -approximate_gain.sum(3, keepdims=True)
        self._apply_metropolis_step(name, proposed_values, log_ratio, lambda gain: gain.sum(3, keepdims=True))

    def _shift_population(self, name: str) -> None:
        """Propose to shift each condition's mean together with all participants' values.

        This Metropolis move updates the parameter `name`. Arrays are
        [chain, pilot study, participant, condition].
        """
        state = self.states[name]
        prior = state.prior
        precision = state.information.sum(axis=2, keepdims=True) + 1 / prior.sd**2
        # 2.4 posterior SDs is the standard scale of a one-dimensional random-walk proposal.
        shift = 2.4 * self._rng.standard_normal(state.mean.shape) / np.sqrt(precision)
        log_ratio = -shift * (state.mean - prior.mean + shift / 2) / prior.sd**2
        is_accepted = self._apply_metropolis_step(
            name,
            state.values + shift,
            log_ratio,
            lambda gain: state.sum_shared_conditions(gain).sum(2, keepdims=True),
        )
        state.mean = state.mean + is_accepted * shift

    def _scale_population(self, name: str, component: int) -> None:
        """Propose to scale one `component` of the covariance together with the participants' residuals.

        This Metropolis move updates the parameter `name`. Component 0 is a participant's mean over the
        conditions, and 1 the deviations from it. Arrays are [chain, pilot study, participant, condition]. The
        auxiliary variable of the component's half-t prior is scaled too.
        """
        state = self.states[name]
        projection = state.projections[component]
        shape = (*state.values.shape[:2], 1, 1)
        # The proposal's SD is itself random: log-uniform from 0.1 to about 2.
        log_factor = self._rng.standard_normal(shape) * 10 ** self._rng.uniform(-1, 0.3, shape)
        proposed_values = state.values + np.expm1(log_factor) * ((state.values - state.mean) @ projection)
        auxiliary = state.auxiliaries[..., component, None, None]
        log_ratio = log_factor - np.expm1(2 * log_factor) * auxiliary * state.auxiliary_rates[component]
        # A rejected proposal's log factor becomes 0.
        log_factor *= self._apply_metropolis_step(
            name, proposed_values, log_ratio, lambda gain: gain.sum((2, 3), keepdims=True)
        )
        inverse_scaling = np.eye(len(projection)) + np.expm1(-log_factor) * projection
        state.precision = inverse_scaling @ state.precision @ inverse_scaling
        state.auxiliaries[..., component] *= np.exp(2 * log_factor[..., 0, 0])


def _compute_covariance_root(precision: FloatArray) -> FloatArray:
    """Return R with Rᵀ R the inverse of `precision`, so that a row of normals times R has that covariance."""
    return np.asarray(np.linalg.inv(np.linalg.cholesky(precision)), float)
