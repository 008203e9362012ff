"""The observer `causal_inference`."""

from functools import cache, reduce
from typing import override

import numpy as np

from sim.core.arrays import FloatArray
from sim.participants.cues.inference import (
    apply_disparity_prior,
    apply_position_prior,
    compute_hypothesis_weights,
    compute_log_agreement,
    compute_position_posterior,
    compute_weighted_estimates,
    fuse_measurements,
)
from sim.participants.observers import Observer, Percept, Sensed, TrialTraits
lazy from sim.participants.population import Population

CausalStructure = tuple[tuple[int, ...], ...]
"""A partition of the cues: the cue indices of each cause."""


@cache
def enumerate_structures(cue_count: int) -> list[CausalStructure]:
    """Return every partition of `cue_count` cues. In the first, all cues have one cause.

    A partition is a tuple that has, for each cause, the tuple of its cue indices.
    """
    if cue_count == 1:
        return [((0,),)]
    last_cue = cue_count - 1
    structures: list[CausalStructure] = []
    for partition in enumerate_structures(cue_count - 1):
        for index, cause in enumerate(partition):
            structures.append((*partition[:index], (*cause, last_cue), *partition[index + 1 :]))
        structures.append((*partition, (last_cue,)))
    return structures


class CausalInference(Observer):
    """Bayesian causal inference (Körding et al. 2007) over every partition of the cues into causes."""

    def __init__(self, population: Population, people: int = 1) -> None:
        """Create the observer for `people` participants of `population`.

        `samples` is a Boolean: whether a causal structure is sampled from the posterior.
        """
        super().__init__(population, people)
        self.samples = population.causal.strategy == "matching"

    @override
    def perceive(self, sensed: Sensed, traits: TrialTraits) -> Percept:
        """Estimate the cues under each causal structure, which is a partition of the cues into causes.

        `evidence` [structure, interval, trial] is the log posterior up to a constant. Structure 0 has one
        cause for all cues, and asynchrony counts against it. The strategy "averaging" returns the posterior
        mean of the estimates. The others return all structures, of which the caller selects one.
        """
        if len(sensed.cues) == 1:
            return Percept(apply_position_prior(self, sensed.measurements, sensed.variances, traits))
        structures = enumerate_structures(len(sensed.cues))
        estimates = np.empty((len(structures), *sensed.measurements.shape))
        evidence = np.empty((len(structures), *sensed.measurements.shape[1:]))
        for index, structure in enumerate(structures):
            evidence[index] = self._evaluate_structure(structure, sensed, traits, estimates[index])

        common_prior = traits["causal.common"]  # the other structures have equal prior probabilities
        evidence[0] += np.log(common_prior / (1 - common_prior) * (len(structures) - 1))
        if sensed.asynchrony_s.any():
            evidence[0] -= 0.5 * (sensed.asynchrony_s / traits["coupling.window_s"]) ** 2
        one_cause_log_odds = evidence[0] - reduce(np.logaddexp, evidence[1:])
        if self.population.causal.strategy != "averaging":
            return Percept(estimates, one_cause_log_odds, evidence)
        posterior_weights = compute_hypothesis_weights(evidence, samples=True)
        return Percept(compute_weighted_estimates(estimates, posterior_weights), one_cause_log_odds)

    def _evaluate_structure(
        self, structure: CausalStructure, sensed: Sensed, traits: TrialTraits, output_estimates: FloatArray
    ) -> FloatArray:
        """Return the log likelihood [interval, trial] of the measurements under `structure`.

        Write the estimates under it to `output_estimates` [cue, interval, trial]. `structure` has the cue
        indices of each cause.
        """
        log_likelihood_terms, cause_means, cause_variances = [], [], []
        for cue_indices in structure:
            measurements = [sensed.measurements[cue_index] for cue_index in cue_indices]
            variances = [sensed.variances[cue_index] for cue_index in cue_indices]
            cause_mean, cause_variance = fuse_measurements(measurements, variances)
            cause_means.append(cause_mean)
            cause_variances.append(cause_variance)
            log_likelihood_terms.append(compute_log_agreement(measurements, variances))

        if self.population.disparity is not None and len(structure) > 1:
            cause_means, log_density = apply_disparity_prior(self, cause_means, cause_variances, traits)
            log_likelihood_terms.append(log_density)
        elif self.population.position is not None:
            for index, variance in enumerate(cause_variances):
                cause_means[index], log_density = compute_position_posterior(
                    cause_means[index], variance, traits
                )
                log_likelihood_terms.append(log_density)
        elif len(structure) > 1:  # the causes are distributed about a centre that has a flat prior
            prior_variance = (traits["causal.spread"] * sensed.typical_noise) ** 2
            total_variances = [variance + prior_variance for variance in cause_variances]
            log_likelihood_terms.append(compute_log_agreement(cause_means, total_variances))

        for cue_indices, cause_mean in zip(structure, cause_means, strict=True):
            for cue_index in cue_indices:
                output_estimates[cue_index] = cause_mean
        return np.asarray(sum(log_likelihood_terms))
