"""A Gaussian process for the difference between observed and predicted means (Kennedy & O'Hagan 2001)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, override

import numpy as np
from scipy.special import expit, log_expit

from sim.core.arrays import FloatArray

MIN_EIGENVALUE_RATIO = 1e-4  # to the kernel's largest
RELATIVE_SDS = np.geomspace(0.02, 3, 40)  # the candidate SDs of the process, in `Observations.scale`
NEWTON_STEP_COUNT = 8
MAX_STEP = 2.0  # in `Observations.scale`


class Observations(ABC):
    """The means that were observed in some cells, and their likelihood given the process's values."""

    @property
    @abstractmethod
    def scale(self) -> float:
        """The typical SD of one trial, in the units of the process."""

    @abstractmethod
    def compute_log_likelihood(self, values: FloatArray) -> float:
        """Return the log likelihood, up to a constant, if the process has `values` [cell]."""

    @abstractmethod
    def compute_derivatives(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the first and the negated second derivative [cell] of the log likelihood at `values`."""


@dataclass(frozen=True)
class BinomialObservations(Observations):
    """Proportions. The process adds to the model's log odds. Each array is [cell]."""

    proportions: FloatArray
    trial_counts: FloatArray
    model_log_odds: FloatArray

    @property
    @override
    def scale(self) -> float:
        return 1.0

    @override
    def compute_log_likelihood(self, values: FloatArray) -> float:
        log_odds = self.model_log_odds + values
        return float(self.trial_counts @ (self.proportions * log_odds + log_expit(-log_odds)))

    @override
    def compute_derivatives(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        probabilities = expit(self.model_log_odds + values)
        gradient = self.trial_counts * (self.proportions - probabilities)
        return gradient, self.trial_counts * probabilities * (1 - probabilities)


@dataclass(frozen=True)
class NormalObservations(Observations):
    """Positions or times. The process adds to the model's means. Each array is [cell]."""

    residuals: FloatArray  # the observed means minus the model's
    trial_counts: FloatArray
    trial_variances: FloatArray

    @property
    @override
    def scale(self) -> float:
        return float(np.sqrt(np.median(self.trial_variances)))

    @override
    def compute_log_likelihood(self, values: FloatArray) -> float:
        return float(-(self.trial_counts / self.trial_variances) @ (self.residuals - values) ** 2 / 2)

    @override
    def compute_derivatives(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        precisions = self.trial_counts / self.trial_variances
        return precisions * (self.residuals - values), precisions


class ProcessFit(NamedTuple):
    """The posterior mode of the process."""

    weights: (
        FloatArray  # [cell]: its value anywhere is their product with the kernel between there and the cells
    )
    log_bayes_factor: float  # against a process that is 0


def fit_process(kernel: FloatArray, observations: Observations) -> ProcessFit:
    """Fit a process with the correlations `kernel` [cell, cell], and with the SD that has the most evidence.

    The evidence is Laplace's approximation. The process is expanded in the kernel's leading eigenvectors.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(kernel)
    is_kept = eigenvalues > MIN_EIGENVALUE_RATIO * eigenvalues[-1]
    root_eigenvalues = np.sqrt(eigenvalues[is_kept])
    features = eigenvectors[:, is_kept] * root_eigenvalues  # [cell, feature]
    variances = (observations.scale * RELATIVE_SDS[:, None]) ** 2  # [candidate, 1]
    coefficients = np.zeros(len(root_eigenvalues))
    for _ in range(NEWTON_STEP_COUNT):
        values = features @ coefficients
        gradient, curvatures = observations.compute_derivatives(values)
        # In the eigenvectors of the information, every candidate's posterior is diagonal.
        information, rotation = np.linalg.eigh(features.T * curvatures @ features)
        scores = rotation.T @ features.T @ (gradient + curvatures * values)
        modes = variances * scores / (1 + variances * information)  # [candidate, feature]
        log_determinants = np.log1p(variances * information).sum(axis=1)
        best = np.argmax(modes @ scores - log_determinants)
        step = rotation @ modes[best] - coefficients
        coefficients += step / max(abs(features @ step).max() / (MAX_STEP * observations.scale), 1)
    values = features @ coefficients
    gain = observations.compute_log_likelihood(values) - observations.compute_log_likelihood(0 * values)
    penalty = (coefficients @ coefficients / variances[best, 0] + log_determinants[best]) / 2
    return ProcessFit(eigenvectors[:, is_kept] @ (coefficients / root_eigenvalues), float(gain - penalty))
