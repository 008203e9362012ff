"""Confidence intervals of psychometric fits."""

from math import nan
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from sim.core.arrays import FloatArray
from sim.core.errors import InputError
from sim.stats.psychometric.curves import check_task
from sim.stats.psychometric.fit import PsychometricFit, encode_fixed_lapse
lazy from sim.stats.psychometric.kernels.profile_likelihood import compute_profile_limits


class PsychometricIntervals(NamedTuple):
    """Confidence limits [lower or upper, fits, curves]. An unidentified limit is infinite, or an SD of 0."""

    threshold: FloatArray
    pse: FloatArray
    lapse: FloatArray


def psychometric_intervals(fit: PsychometricFit, level: float = 0.95) -> PsychometricIntervals:
    """Compute profile-likelihood intervals, refitting all other parameters, including the lapse rate.

    Parameters
    ----------
    fit : PsychometricFit
        The result of `fit_psychometric`.
    level : float
        The confidence level, between 0 and 1.

    Returns
    -------
    PsychometricIntervals
        The limits [lower or upper, fits, curves] of `threshold`, `pse` and `lapse`. A limit that the data do
        not determine is infinite, or 0 for the lower limit of `threshold`.

    Examples
    --------
    >>> from sim import stats
    >>> fit = stats.fit_psychometric("2ifc", [-1, 0, 1], [[[16, 50, 84]]], 100, lapse=0)
    >>> stats.psychometric_intervals(fit).threshold[:, 0, 0].round(1).tolist()
    [0.8, 1.3]
    """
    if not 0 < level < 1:
        raise InputError(f"an interval's level must lie between 0 and 1, not {level}")
    limits = np.full((3, 2, *fit.threshold.shape), nan)  # [parameter, lower or upper, fits, curves]
    critical_z = ndtri((1 + level) / 2)
    fixed_lapse = encode_fixed_lapse(fit.fixed_lapse)
    compute_profile_limits(check_task(fit.task), fit.counts, fixed_lapse, fit.results, critical_z, limits)
    threshold_limits, pse_limits, lapse_limits = limits
    if fit.falling:  # the curve was fitted as its mirror image
        pse_limits = -pse_limits[::-1]
    return PsychometricIntervals(threshold_limits, pse_limits, lapse_limits)
