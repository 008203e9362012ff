"""The variation between a pilot's participants that the fitted population lacks, as one common factor."""

from collections.abc import Sequence

import numpy as np

from sim.core.arrays import FloatArray
from sim.fitting.discrepancy.residuals import DisplayResiduals

MIN_PARTICIPANT_COUNT = 4
MAX_CELL_COUNT = 1500  # with more, no pilot could tell a factor from noise


def estimate_excess_spread(displays: Sequence[DisplayResiduals]) -> FloatArray:
    """Return the factor's loading in each cell of one group's `displays`, in the units of the outcome.

    It is the leading eigenvector of the participants' covariance, less the trial noise and the population's
    covariance. Its variance is reduced by the largest that noise alone would give (the Marchenko-Pastur
    edge), so it is 0 unless the pilot's participants differ more than the population's.
    """
    trial_counts = np.hstack([residuals.trial_counts for residuals in displays])  # [participant, cell]
    participant_count, cell_count = trial_counts.shape
    if participant_count < MIN_PARTICIPANT_COUNT or cell_count > MAX_CELL_COUNT:
        return np.zeros(cell_count)
    noise_sds = np.sqrt(np.hstack([residuals.variance_sums for residuals in displays]).mean(axis=0))
    inverse_sds = np.divide(1, noise_sds, out=np.zeros(cell_count), where=noise_sds > 0)
    # In units of the SD of a participant's mean, the trial noise has the identity as its covariance.
    scales = trial_counts.mean(axis=0) * inverse_sds
    pilot_deviations = np.hstack([residuals.deviation_sums for residuals in displays]) * inverse_sds
    excess = pilot_deviations.T @ pilot_deviations / (participant_count - 1) - np.eye(cell_count)
    # Two independent simulations of the same participants give their covariance without trial noise.
    first, second = np.concatenate([residuals.model_deviations for residuals in displays], axis=2) * scales
    excess -= (first.T @ second + second.T @ first) / (2 * len(first))
    eigenvalues, eigenvectors = np.linalg.eigh(excess)
    noise_edge = (1 + np.sqrt(cell_count / (participant_count - 1))) ** 2 - 1
    # The population may vary too much in other directions, so the total excess is a second limit.
    variance = min(eigenvalues[-1] - noise_edge, eigenvalues.sum())
    loadings = eigenvectors[:, -1] * np.sqrt(max(variance, 0))
    loadings *= np.sign(loadings[abs(loadings).argmax()])  # LAPACK's sign is arbitrary
    return np.asarray(np.divide(loadings, scales, out=np.zeros(cell_count), where=scales > 0))
