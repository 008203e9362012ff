"""The comparison of one test's result in the pilot with its results in the simulated studies."""

import math
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from sim.core.arrays import FloatArray
from sim.fitting.predictive.studies import ResultPair
from sim.protocols.analysis.hypothesis import HypothesisTestResult
from sim.scenario.checks import EffectPrediction

COVERAGE = 0.95
REVERSAL_COVERAGE = 0.999  # stricter, since several contrasts are examined in addition to the effect
MIN_OPPOSITE_FRACTION = 0.8  # of the simulated studies, whose contrast has the other sign than the pilot's
MAX_ETA_SQUARED = 1 - 1e-12  # keeps Fisher's z finite
SIGNIFICANT_DEVIATE = 1.96
MIN_ASSURED_FRACTION = 0.9  # of the simulated studies that are significant
MAX_PILOT_DEVIATE = 1.0  # a pilot below this normal deviate shows no effect in the predicted direction
MIN_DEVIATE_SDS = 4.0


class Interval(NamedTuple):
    """The limits of a prediction interval."""

    low: float
    high: float


def predict_effect(results: ResultPair, digest: str) -> EffectPrediction:
    """Return the pilot's effect with its prediction. `digest` identifies the test's settings."""
    predicted, pilot = results
    effects = predicted.effect[np.isfinite(predicted.effect)]
    is_eta_squared = predicted.variance_components is not None
    low, high = (
        compute_eta_squared_interval(effects) if is_eta_squared else compute_prediction_interval(effects)
    )
    observed = float(pilot.effect[0])
    return EffectPrediction(
        observed=observed,
        predicted=float(effects.mean()),
        low=low,
        high=high,
        mismatch=_find_mismatch(results) if low <= observed <= high else None,
        digest=digest,
    )


def compute_prediction_interval(values: FloatArray, coverage: float = COVERAGE) -> Interval:
    """Return Student's prediction interval for one more of `values`, which allows for their small number."""
    t_quantile = stdtrit(len(values) - 1, (1 + coverage) / 2)
    half_width = t_quantile * values.std(ddof=1) * math.sqrt(1 + 1 / len(values))
    return Interval(float(values.mean() - half_width), float(values.mean() + half_width))


def compute_eta_squared_interval(values: FloatArray) -> Interval:
    """Return the prediction interval of partial eta squared, from Fisher's z of its square root.

    That scale removes most of the skew. The interval starts at 0 if the effect is small.
    """
    fisher_z = np.arctanh(np.sqrt(values.clip(0, MAX_ETA_SQUARED)))
    low, high = compute_prediction_interval(fisher_z)
    return Interval(math.tanh(max(low, 0)) ** 2, math.tanh(high) ** 2)


def _find_mismatch(results: ResultPair) -> Literal["direction", "spread"] | None:
    """Return how the pilot contradicts the simulated studies although their effects agree, if it does."""
    if _has_reversed_contrast(results):
        return "direction"
    return "spread" if _is_overstated(results) else None


def _is_overstated(results: ResultPair) -> bool:
    """Return whether nearly all simulated studies find an effect, and the pilot lies far below them.

    They are compared as normal deviates (z scores) of their p values, positive in the direction of the
    predicted effect.
    """
    predicted, pilot = results
    direction = np.sign(np.nanmedian(predicted.effect)) if predicted.is_signed else 1
    deviates = _compute_deviates(predicted, direction)
    if np.mean(deviates > SIGNIFICANT_DEVIATE) < MIN_ASSURED_FRACTION:
        return False
    min_plausible_deviate = np.nanmean(deviates) - MIN_DEVIATE_SDS * np.nanstd(deviates, ddof=1)
    return bool(_compute_deviates(pilot, direction)[0] < min(MAX_PILOT_DEVIATE, min_plausible_deviate))


def _has_reversed_contrast(results: ResultPair) -> bool:
    """Return whether a contrast of an unsigned effect misses its prediction and has the opposite sign."""
    predicted, pilot = results
    if predicted.pairwise_contrasts is None or pilot.pairwise_contrasts is None:
        return False
    for contrasts, observed in zip(
        predicted.pairwise_contrasts().T, pilot.pairwise_contrasts()[0], strict=True
    ):
        finite_contrasts = contrasts[np.isfinite(contrasts)]
        if len(finite_contrasts) < 2:
            continue
        opposite_fraction = np.mean(observed * finite_contrasts < 0)
        low, high = compute_prediction_interval(finite_contrasts, REVERSAL_COVERAGE)
        if opposite_fraction >= MIN_OPPOSITE_FRACTION and not low <= observed <= high:
            return True
    return False


def _compute_deviates(result: HypothesisTestResult, direction: float) -> FloatArray:
    """Return the normal deviate of each p value, which is negative for an effect against `direction`.

    The p values are two-sided, and are clipped at 1e-300 to keep the deviates finite. `direction` is +1 or
    -1, and is ignored for a test without a signed effect.
    """
    deviates = -ndtri(result.p.clip(1e-300) / 2)
    return np.asarray(deviates * np.sign(result.effect) * direction if result.is_signed else deviates)
