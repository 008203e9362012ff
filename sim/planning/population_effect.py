"""Estimate a test's effect in the simulated population, from the outcomes of many studies."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from sim.core.arrays import FloatArray
from sim.simulation.outcomes import EFFECT, EFFECT_VARIANCE, ERROR_VARIANCE


class MeanEstimate(NamedTuple):
    """A mean over simulated studies, with the half-width of its confidence interval."""

    mean: float
    half_width: float


def estimate_mean(values: FloatArray, confidence_level: float = 0.95) -> MeanEstimate:
    """Estimate the mean of the finite `values` [study]. Fewer than two give an infinite interval."""
    values = values[np.isfinite(values)]
    if len(values) == 0:
        return MeanEstimate(math.nan, math.inf)
    if len(values) == 1:
        return MeanEstimate(float(values[0]), math.inf)
    critical_t = stdtrit(len(values) - 1, (1 + confidence_level) / 2)
    standard_error = values.std(ddof=1) / math.sqrt(len(values))
    return MeanEstimate(float(values.mean()), float(critical_t * standard_error))


def estimate_population_effect(outcomes: FloatArray) -> tuple[float, float, float]:
    """Return the population's effect and the limits of its 95% interval, from `outcomes` [study, field].

    A difference or a coefficient is the mean over studies. A sample's partial eta squared is biased upwards,
    the more so the smaller the cohort, so the population's is computed from the mean variance components.
    """
    has_components = np.isfinite(outcomes[:, [EFFECT_VARIANCE, ERROR_VARIANCE]]).all(axis=1)
    if has_components.any():
        effect_variances = outcomes[has_components, EFFECT_VARIANCE]
        total_variances = effect_variances + outcomes[has_components, ERROR_VARIANCE]
        eta_squared = effect_variances.mean() / total_variances.mean()
        # The delta method: the error of a ratio of means is that of the mean of these residuals.
        residuals = (effect_variances - eta_squared * total_variances) / total_variances.mean()
        half_width = estimate_mean(residuals).half_width
        eta_squared, low, high = np.clip(eta_squared + np.array([0, -half_width, half_width]), 0, 1).tolist()
        return eta_squared, low, high
    mean, half_width = estimate_mean(outcomes[:, EFFECT])
    if math.isinf(half_width):
        return mean, math.nan, math.nan
    return mean, mean - half_width, mean + half_width
