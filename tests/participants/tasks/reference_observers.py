"""Reference implementations of the observers for one trial, with numerical integrals for closed forms."""

import numpy as np
from scipy.stats import norm

POSITIONS = np.linspace(-400, 400, 8001)
POSITION_STEP = 0.1
PARTITIONS = {
    1: [[[0]]],
    2: [[[0, 1]], [[0], [1]]],
    3: [[[0, 1, 2]], [[0, 1], [2]], [[0, 2], [1]], [[0], [1, 2]], [[0], [1], [2]]],
}


def integrate_cause(measurements, sds, prior_mean, prior_sd, tail_weight):
    """Return the marginal likelihood of `measurements` of one cause, and its posterior mean."""
    narrow_prior = norm.pdf(POSITIONS, prior_mean, prior_sd)
    wide_prior = norm.pdf(POSITIONS, prior_mean, 5 * prior_sd)
    joint = (1 - tail_weight) * narrow_prior + tail_weight * wide_prior
    for measurement, sd in zip(measurements, sds, strict=True):
        joint = joint * np.exp(-0.5 * ((measurement - POSITIONS) / sd) ** 2) / (sd * np.sqrt(2 * np.pi))
    return joint.sum() * POSITION_STEP, joint @ POSITIONS / joint.sum()


def evaluate_partitions(measurements, sds, common_prior, position_prior):
    """Return the posterior probability of each partition of the cues, and the cues' estimates under it."""
    partitions = PARTITIONS[len(measurements)]
    posterior = np.full(len(partitions), (1 - common_prior) / max(len(partitions) - 1, 1))
    posterior[0] = common_prior
    estimates = np.empty((len(partitions), len(measurements)))
    for index, partition in enumerate(partitions):
        for cue_indices in partition:
            likelihood, estimates[index, cue_indices] = integrate_cause(
                measurements[cue_indices], sds[cue_indices], *position_prior
            )
            posterior[index] *= likelihood
    return posterior / posterior.sum(), estimates


def perceive_trial(
    observer, strategy, measurements, sds, uniform_sample, *, common_prior, criterion, position_prior
):
    """Return the estimate of each cue, and whether the cues are judged to have one cause."""
    cue_count = len(measurements)
    posterior, estimates = evaluate_partitions(measurements, sds, common_prior, position_prior)
    if observer == "causal_inference":
        estimates_by_strategy = {
            "averaging": posterior @ estimates,
            "selection": estimates[posterior.argmax()],
            "matching": estimates[np.searchsorted(posterior.cumsum(), uniform_sample)],
        }
        return estimates_by_strategy[strategy], posterior[0] > 0.5

    is_within_criterion = np.ptp(measurements) < criterion
    if observer == "coupling_prior" and cue_count > 1:
        # A variance of 4 and a correlation of 0.6, in units of the typical noise.
        covariance = np.prod(sds) ** (2 / cue_count) * 4 * (0.6 + 0.4 * np.eye(cue_count))
        centre = position_prior[0]
        deviations = covariance @ np.linalg.solve(covariance + np.diag(sds**2), measurements - centre)
        return centre + deviations, is_within_criterion

    fused_estimates, separate_estimates = estimates[0], estimates[-1]
    sampled_cue = np.searchsorted((sds**-2).cumsum() / (sds**-2).sum(), uniform_sample)
    estimates_by_observer = {
        "full_fusion": fused_estimates,
        "fixed_criterion": fused_estimates if is_within_criterion else separate_estimates,
        "best_cue": np.full(cue_count, separate_estimates[sds.argmin()]),
        "cue_switching": np.full(cue_count, separate_estimates[sampled_cue]),
    }
    return estimates_by_observer.get(observer, separate_estimates), is_within_criterion
