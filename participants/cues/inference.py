"""Inference steps that observers share. Arrays have trials on their last axis."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.core.arrays import FloatArray
from sim.participants.observers import Observer, Percept, Sensed, TrialTraits

ArraysByCue = FloatArray | Sequence[FloatArray]
"""An array whose first axis is the cues, or a sequence of one array per cue."""


def fuse_measurements(means: ArraysByCue, variances: ArraysByCue) -> tuple[FloatArray, FloatArray]:
    """Return the precision-weighted mean of measurements of one quantity, and its variance."""
    fused_mean, fused_variance = means[0], variances[0]
    for mean, variance in zip(means[1:], variances[1:], strict=True):
        weight = fused_variance / (fused_variance + variance)
        fused_mean = fused_mean + weight * (mean - fused_mean)
        fused_variance = weight * variance
    return fused_mean, fused_variance


def compute_log_agreement(means: ArraysByCue, variances: ArraysByCue) -> Any:
    """Return the log density of the differences between measurements of one quantity; 0 for a single one.

    `means` and `variances` have one entry per cue. Each measurement is compared with the fusion of those
    before it.
    """
    log_density: Any = 0.0
    for cue_index in range(1, len(means)):
        fused_mean, fused_variance = fuse_measurements(means[:cue_index], variances[:cue_index])
        log_density = log_density + compute_normal_log_density(
            means[cue_index] - fused_mean, variances[cue_index] + fused_variance
        )
    return log_density


def compute_normal_log_density(deviation: FloatArray, variance: FloatArray) -> FloatArray:
    """Return the log density of N(0, `variance`) at `deviation`."""
    return -0.5 * (deviation**2 / variance + np.log(2 * np.pi * variance))


def apply_position_prior(
    observer: Observer, measurement: FloatArray, variance: FloatArray, traits: TrialTraits
) -> FloatArray:
    """Return the posterior mean under the observer's position prior, or `measurement` if it has none.

    `traits` has the parameter values of each trial's participant.
    """
    if observer.population.position is None:
        return measurement
    posterior_mean, _ = compute_position_posterior(measurement, variance, traits, needs_log_density=False)
    return posterior_mean


def compute_position_posterior(
    measurement: FloatArray, variance: FloatArray, traits: TrialTraits, needs_log_density: bool = True
) -> tuple[FloatArray, Any]:
    """Return the posterior mean under the position prior, and the log marginal density of `measurement`.

    The prior is a mixture of a narrow and a wide Gaussian, where the wide one has the weight
    `position.tails`. The log density is 0 unless `needs_log_density`. `variance` is that of the measurement's
    noise. `traits` has the parameter values of each trial's participant.
    """
    deviation = measurement - traits["position.mean"]
    prior_variance = traits["position.sd"] ** 2
    narrow_variance = variance + prior_variance  # of the measurement, under that component
    wide_weight = traits["position.tails"]
    if not np.any(wide_weight):
        log_density = compute_normal_log_density(deviation, narrow_variance) if needs_log_density else 0.0
        return measurement - variance / narrow_variance * deviation, log_density

    wide_weight = np.maximum(wide_weight, 1e-12)  # prevents division by 0
    wide_variance = variance + traits["position.tails_width"] ** 2 * prior_variance
    narrow_precision = 1 / narrow_variance
    wide_precision = 1 / wide_variance
    half_squared_deviation = 0.5 * deviation * deviation
    narrow_odds = (  # the posterior odds of the narrow component
        (1 - wide_weight)
        / wide_weight
        * np.sqrt(wide_variance * narrow_precision)
        * np.exp(half_squared_deviation * (wide_precision - narrow_precision))
    )
    density_ratio = 1 + narrow_odds  # of the mixture to its wide component
    posterior_mean = (
        measurement - variance * deviation * (wide_precision + narrow_odds * narrow_precision) / density_ratio
    )
    if not needs_log_density:
        return posterior_mean, 0.0
    log_factor = np.log(density_ratio * np.sqrt(wide_precision) * (wide_weight / (2 * np.pi) ** 0.5))
    return posterior_mean, log_factor - half_squared_deviation * wide_precision


def apply_disparity_prior(
    observer: Observer, means: ArraysByCue, variances: ArraysByCue, traits: TrialTraits
) -> tuple[list[FloatArray], Any]:
    """Return the posterior means of separate causes under the disparity prior, and the log density.

    The causes are distributed about one centre, which has the position prior (Acerbi et al. 2018, Eq. S8).
    `means` and `variances` describe one measurement per cause, and the log density is that of `means`.
    `traits` has the parameter values of each trial's participant.
    """
    # `disparity.sd` is the SD of the difference between two causes, so each has half of its variance.
    total_variances = [variance + traits["disparity.sd"] ** 2 / 2 for variance in variances]
    centre, centre_variance = fuse_measurements(means, total_variances)
    log_density = compute_log_agreement(means, total_variances)
    if observer.population.position is not None:
        centre, centre_log_density = compute_position_posterior(centre, centre_variance, traits)
        log_density = log_density + centre_log_density
    posterior_means = [
        mean + variance / total_variance * (centre - mean)
        for mean, variance, total_variance in zip(means, variances, total_variances, strict=True)
    ]
    return posterior_means, log_density


def compute_criterion_margin(sensed: Sensed, traits: TrialTraits) -> FloatArray:
    """Return `causal.criterion` minus the measurements' disparity, in SDs of the noise [interval, trial].

    A single cue is a lag, which is itself a disparity. `sensed` has the noisy measurements and their
    variances, and `traits` the parameter values of each trial's participant.
    """
    disparity = abs(sensed.measurements[0]) if len(sensed.cues) == 1 else np.ptp(sensed.measurements, axis=0)
    return np.asarray((traits["causal.criterion"] - disparity) / np.sqrt(sensed.variances.sum(axis=0)))


def compute_hypothesis_weights(evidence: FloatArray, samples: bool) -> NDArray[Any]:
    """Return weights proportional to the probability that an observer acts on each hypothesis.

    `evidence` [hypothesis, ...] is the log posterior up to a constant. The weights are proportional to the
    posterior if the observer `samples`. Otherwise they are True at its maximum and False elsewhere.
    """
    max_evidence = evidence.max(axis=0)
    return np.asarray(np.exp(evidence - max_evidence) if samples else evidence == max_evidence)


def compute_weighted_estimates(estimates: FloatArray, weights: NDArray[Any]) -> FloatArray:
    """Return the mean of `estimates` [hypothesis, cue, ...] with the `weights` [hypothesis, ...]."""
    return np.asarray((estimates * weights[:, None]).sum(axis=0) / weights.sum(axis=0))


def select_hypothesis(percept: Percept, uniform_samples: FloatArray | None) -> Percept:
    """Return `percept` under one hypothesis per trial.

    The hypothesis is sampled by `uniform_samples` [trial], or is the most probable if they are None.
    `percept.evidence` [hypothesis, ...] is the log posterior up to a constant, or None without hypotheses.
    `percept.one_cause` [interval, trial], the log odds of a common cause, is returned unchanged.
    """
    evidence = percept.evidence
    if evidence is None:
        return percept
    # Select the first hypothesis at which a running maximum or sum reaches the threshold.
    if uniform_samples is None:
        running_values = accumulate(evidence[:-1], np.maximum)
        threshold = evidence.max(axis=0)
    else:
        # `samples=True` gives weights proportional to the posterior, for an observer that samples from it.
        weights = compute_hypothesis_weights(evidence, samples=True)
        running_values = accumulate(weights[:-1])
        threshold = uniform_samples * weights.sum(axis=0)
    estimates = percept.estimates[0]
    for running_value, next_estimates in zip(running_values, percept.estimates[1:], strict=True):
        estimates = np.where(running_value < threshold, next_estimates, estimates)
    return Percept(estimates, percept.one_cause)
