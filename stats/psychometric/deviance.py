"""The goodness of fit of psychometric functions, by a parametric bootstrap of the deviance."""

from math import nan
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from sim.core.arrays import FloatArray
from sim.stats.psychometric.curves import psychometric_curve
from sim.stats.psychometric.fit import PsychometricFit, fit_psychometric
from sim.stats.psychometric.layout import EPSILON, HITS, LEVEL, RESULT_CENTRE, RESULT_LAPSE, RESULT_SD

BOOTSTRAP_BATCH_SIZES = (40, 160, 799)
MAX_EXCEEDANCES = 15
"""Resampling stops when this many deviances are at least the observed one (Besag and Clifford, 1991)."""


class GoodnessOfFit(NamedTuple):
    """Arrays [fits, curves]. `p` is NaN below two trials per level, where the deviance is uninformative."""

    deviance: FloatArray
    p: FloatArray


def goodness_of_fit(fit: PsychometricFit, seed: int = 0) -> GoodnessOfFit:
    """Rank each curve's deviance among those of up to 999 data sets that are drawn from the fit and refitted.

    The χ² approximation is not used, since it fails with few trials.

    Parameters
    ----------
    fit : PsychometricFit
        The result of `fit_psychometric`.
    seed : int
        The seed of the resampling. A fit's p does not depend on the others in its batch.

    Returns
    -------
    GoodnessOfFit
        `deviance` and `p` [fits, curves]. A small `p` indicates that the function has the wrong shape. It is
        NaN below two trials per level.

    Examples
    --------
    >>> from sim import stats
    >>> fit = stats.fit_psychometric("2ifc", [-2, -1, 0, 1, 2], [[[2, 16, 50, 84, 98]]], 100, lapse=0)
    >>> (stats.goodness_of_fit(fit).p > 0.05).tolist()
    [[True]]
    """
    hit_rates = _predict_hit_rates(fit)
    deviance = _compute_deviance(fit, hit_rates)
    totals = fit.counts[..., HITS:].sum(-1)  # hits plus misses
    is_testable = np.isfinite(deviance) & (totals.sum(-1) >= 2 * np.count_nonzero(totals, axis=-1))
    p = np.full_like(deviance, nan)
    for index in np.flatnonzero(is_testable.any(1)):
        levels = fit.counts[index, ..., LEVEL]
        p[index] = _compute_bootstrap_p(fit, levels, totals[index], hit_rates[index], deviance[index], seed)
    return GoodnessOfFit(deviance, np.where(is_testable, p, nan))


def _compute_bootstrap_p(
    fit: PsychometricFit,
    levels: FloatArray,
    totals: FloatArray,
    hit_rates: FloatArray,
    observed_deviance: FloatArray,
    seed: int,
) -> FloatArray:
    """Return the sequential Monte Carlo p [curves] of one fit, whose arrays are [curves, levels].

    Data sets are drawn from `hit_rates` with `totals` trials, and refitted with the task and lapse setting of
    `fit`. An exceedance is one whose deviance reaches `observed_deviance` [curves], within 1e-6. Sampling
    stops once every curve has MAX_EXCEEDANCES.
    """
    rng = np.random.default_rng(seed)
    is_exceedance = np.empty((0, len(observed_deviance)), bool)  # [data sets, curves]
    for batch_size in BOOTSTRAP_BATCH_SIZES:
        hits = rng.binomial(totals.astype(np.int64), np.nan_to_num(hit_rates), (batch_size, *totals.shape))
        refit = fit_psychometric(fit.task, levels, hits, totals, fit.fixed_lapse)
        is_smaller = _compute_deviance(refit, _predict_hit_rates(refit)) < observed_deviance - 1e-6
        is_exceedance = np.vstack([is_exceedance, ~is_smaller])  # a failed refit counts as an exceedance
        if (is_exceedance.sum(0) >= MAX_EXCEEDANCES).all():
            break
    exceedance_counts = is_exceedance.sum(0)
    stopping_counts = (is_exceedance.cumsum(0) >= MAX_EXCEEDANCES).argmax(0) + 1
    return np.where(
        exceedance_counts >= MAX_EXCEEDANCES,
        MAX_EXCEEDANCES / stopping_counts,
        (exceedance_counts + 1) / (len(is_exceedance) + 1),
    )


def _predict_hit_rates(fit: PsychometricFit) -> FloatArray:
    """Return the fitted probability of a hit [fits, curves, levels]."""
    results = fit.results[..., None]
    return psychometric_curve(
        fit.task, fit.counts[..., LEVEL], results[RESULT_SD], results[RESULT_CENTRE], results[RESULT_LAPSE]
    )


def _compute_deviance(fit: PsychometricFit, hit_rates: FloatArray) -> FloatArray:
    """Return the deviance [fits, curves] of the hits and misses in `fit` from the predicted `hit_rates`."""
    observed = fit.counts[..., HITS:]  # [fits, curves, levels, hits or misses]
    expected = observed.sum(-1, keepdims=True) * np.stack([hit_rates, 1 - hit_rates], -1)
    return np.asarray(2 * xlogy(observed, observed / np.maximum(expected, EPSILON)).sum((-1, -2)))
