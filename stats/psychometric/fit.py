"""Maximum-likelihood fits of psychometric functions to counts."""

from math import nan
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sim.core.arrays import BoolArray, FloatArray, IntArray
from sim.core.errors import InputError
from sim.stats.apa import format_apa_fraction, format_apa_value
from sim.stats.psychometric.curves import PARAMETER_NAMES_BY_TASK, check_task
from sim.stats.psychometric.layout import (
    RESULT_CENTRE,
    RESULT_COUNT,
    RESULT_FLAG,
    RESULT_LAPSE,
    RESULT_LOGLIK,
    RESULT_SD,
    Flag,
)
lazy from sim.stats.psychometric.kernels.batch import fit_batch  # loading numba is a third of an ANOVA's time
lazy from sim.stats.psychometric.kernels.centre import mark_determined_centres


class PsychometricFit(NamedTuple):
    """A batch of fits, each of one or more curves that share a lapse rate. layout.py describes the arrays.

    A falling curve is fitted as its mirror image, so its levels in `counts` and its centre in `results` are
    negated.
    """

    task: str
    fixed_lapse: float | None
    counts: FloatArray  # [fits, curves, levels, 3]: the levels, hits and misses that were fitted
    results: FloatArray  # [5, fits, curves]
    falling: bool = False

    @property
    def parameter_names(self) -> tuple[str, str, str]:
        """The task's names for `threshold`, `pse` and `lapse`."""
        return PARAMETER_NAMES_BY_TASK[self.task]

    @property
    def threshold(self) -> FloatArray:
        """The Gaussian's SD [fits, curves]; NaN where the fit failed."""
        return self.results[RESULT_SD, ...]

    @property
    def pse(self) -> FloatArray:
        """The Gaussian's centre [fits, curves]; 0 for oddity."""
        centre = self.results[RESULT_CENTRE, ...]
        return -centre if self.falling else centre

    @property
    def lapse(self) -> FloatArray:
        """The lapse rate [fits]; for simultaneity, 1 minus the peak."""
        return self.results[RESULT_LAPSE, :, 0]

    @property
    def loglik(self) -> FloatArray:
        """The log likelihood [fits] of the sequence of responses, so without binomial coefficients."""
        return self.results[RESULT_LOGLIK, :, 0]

    @property
    def flag(self) -> IntArray:
        """The `Flag` value [fits, curves] of each curve; 0 is a valid fit."""
        return self.results[RESULT_FLAG, ...].astype(np.int64)

    def find_determined_pses(self) -> BoolArray:
        """Return a mask [fits, curves] of the curves whose centre (PSE) is determined, whatever the slope.

        Those are the unflagged curves, and those whose PSE has a 95% likelihood interval within the levels.
        """
        is_determined = self.flag == Flag.OK
        if self.task != "oddity" and not is_determined.all():
            fixed_lapse = encode_fixed_lapse(self.fixed_lapse)
            mark_determined_centres(
                check_task(self.task), self.counts, fixed_lapse, self.results, is_determined
            )
        return np.asarray(is_determined)

    def mark_poorly_constrained(self, curve_mask: BoolArray) -> PsychometricFit:
        """Return a copy with the unflagged curves in `curve_mask` [fits, curves] poorly constrained."""
        results = self.results.copy()
        results[RESULT_FLAG, curve_mask & (self.flag == Flag.OK)] = Flag.POORLY_CONSTRAINED
        return self._replace(results=results)

    def apa(self, fit: int = 0, curve: int = 0, interval: FloatArray | None = None) -> str:
        """Format the estimates of one `curve` of one `fit`, with the threshold's 95% `interval` if given."""
        flag = Flag(int(self.results[RESULT_FLAG, fit, curve]))
        sd_name, centre_name, _ = self.parameter_names
        if self.task == "2afc":
            sd_name = sd_name.upper()
        else:
            centre_name = centre_name.upper()
        if flag is Flag.FAILED:
            return f"the {sd_name} is undefined: too few levels, or the fit did not converge"
        parts = [f"{sd_name} = {format_apa_value(self.threshold[fit, curve])}"]
        if interval is not None:
            parts.append(f"95% CI [{format_apa_value(interval[0])}, {format_apa_value(interval[1])}]")
        if self.task != "oddity":
            parts.append(f"{centre_name} = {format_apa_value(self.pse[fit, curve])}")
        if self.task == "simultaneity":
            parts.append(f"peak = {format_apa_fraction(1 - self.lapse[fit], 3)}")
        else:
            parts.append(f"lapse = {format_apa_fraction(self.lapse[fit], 3)}")
        text = ", ".join(parts)
        return text if flag is Flag.OK else f"{text} ({flag.label})"


def fit_psychometric(
    task: str,
    levels: ArrayLike,
    hits: ArrayLike,
    totals: ArrayLike,
    lapse: float | None = None,
    *,
    falling: bool = False,
) -> PsychometricFit:
    """Fit psychometric functions to counts by maximum likelihood.

    Parameters
    ----------
    task : {"2ifc", "2afc", "oddity", "simultaneity"}
        The task, as in `psychometric_curve`.
    levels : array_like
        The stimulus levels; they broadcast to `hits`.
    hits : array_like
        The counts [fits, curves, levels] of the response that `psychometric_curve` predicts. The curves of
        one fit share a lapse rate. A simultaneity curve has its own peak, so its fit has one curve.
    totals : array_like
        The numbers of trials; they broadcast to `hits`. A total of 0 is padding.
    lapse : float, optional
        A fixed lapse rate. By default it is fitted.
    falling : bool
        Whether a 2ifc or 2afc function decreases with the level.

    Returns
    -------
    PsychometricFit
        `threshold`, `pse` and `flag` [fits, curves], and `lapse` and `loglik` [fits]. A `flag` of 0 is a
        valid fit.

    Examples
    --------
    >>> from sim import stats
    >>> fit = stats.fit_psychometric("2ifc", [-1, 0, 1], [[[16, 50, 84]]], 100, lapse=0)
    >>> fit.threshold.round(2).tolist()
    [[1.01]]
    """
    task_code = check_task(task, falling)
    shape = np.shape(hits)
    if len(shape) != 3 or not shape[1]:
        raise InputError(f"expected hits of shape [fits, curves, levels], not {shape}")
    if lapse is not None and not 0 <= lapse < 1:
        raise InputError(f"the lapse rate must be at least 0 and below 1, not {lapse}")
    if task == "simultaneity":
        if lapse or shape[1] > 1:
            raise InputError("each simultaneity curve has its own peak, and no lapse rate to fix or share")
        lapse = None
    inputs = np.empty((3, *shape))
    inputs[0] = np.negative(levels, dtype=float) if falling else levels
    inputs[1] = hits
    inputs[2] = totals
    counts = np.empty((*shape, 3))  # the kernel fills in the sorted levels, hits and misses
    results = np.empty((RESULT_COUNT, *shape[:2]))
    if not fit_batch(task_code, inputs, encode_fixed_lapse(lapse), counts, results):
        raise InputError("levels must be finite, and hits must lie between 0 and the totals")
    return PsychometricFit(task, lapse, counts, results, falling)


def encode_fixed_lapse(lapse: float | None) -> float:
    """Return `lapse` as kernels take it: NaN if it is free."""
    return nan if lapse is None else float(lapse)
