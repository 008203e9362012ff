"""The default (JZS) Bayes factor of a t test, after Rouder, Speckman, Sun, Morey and Iverson (2009)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaln, fdtr, logsumexp

from sim.core.arrays import BoolArray, FloatArray, IntArray
from sim.core.errors import InputError
from sim.stats.alternatives import Alternative, to_directed_deviation

CAUCHY_SCALE = 0.5**0.5
QUADRATURE_NODE_COUNT = 96
MAX_BATCH_SIZE = 2048
"""The number of studies that are integrated in one array."""
MAX_SE_RATIO = 1.2
"""The largest ratio between Welch's and the pooled standard error that counts as agreement."""
MAX_BAYES_FACTOR_RATIO = 1.5
"""The largest ratio between the Bayes factors of Welch's and of Student's t that counts as agreement."""
VARIANCE_TEST_ALPHA = 0.05
POOLING_MESSAGE = "the groups differ in both variance and size, and its model has one variance"


def bayes_factor(
    t: ArrayLike,
    n: ArrayLike,
    n2: ArrayLike | None = None,
    *,
    alternative: Alternative = "two-sided",
    scale: float = CAUCHY_SCALE,
) -> FloatArray:
    """Compute the default (JZS) Bayes factor BF10 from a t statistic.

    Parameters
    ----------
    t : array_like
        The t statistic of one sample or of pairs, or Student's t of two groups.
    n : array_like
        The number of values or pairs, or the size of the first group.
    n2 : array_like, optional
        The size of the second group.
    alternative : {"two-sided", "greater", "less"}
        A one-sided alternative truncates the prior to its side.
    scale : float
        The scale of the Cauchy prior on the standardised effect; √½ by default.

    Returns
    -------
    numpy.ndarray
        BF10, with the broadcast shape of `t`, `n` and `n2`. It is infinite above 1.8e308.

    Examples
    --------
    >>> from sim import stats
    >>> stats.bayes_factor([0.5, 3.0], n=20).round(2).tolist()
    [0.26, 6.62]
    """
    return to_bayes_factor(compute_ln_bayes_factor(t, n, n2, alternative=alternative, scale=scale))


def to_bayes_factor(ln_bayes_factor: FloatArray) -> FloatArray:
    """Convert a natural logarithm to BF10, which is infinite where it overflows."""
    with np.errstate(over="ignore"):
        return np.asarray(np.exp(ln_bayes_factor))


def compute_ln_bayes_factor(
    t: ArrayLike,
    n: ArrayLike,
    n2: ArrayLike | None = None,
    *,
    alternative: Alternative = "two-sided",
    scale: float = CAUCHY_SCALE,
) -> FloatArray:
    """Return the natural logarithm of `bayes_factor`, which does not overflow.

    `t` is the t statistic, `n` and `n2` are the group sizes (`n2` is None for one sample or pairs), and
    `scale` is that of the Cauchy prior on the standardised effect.
    """
    if not 0 < scale < np.inf:
        raise InputError(f"the scale of a Bayes factor's prior must be above 0, not {scale}")
    first_size = np.asarray(n, dtype=float)
    with np.errstate(all="ignore"):
        if n2 is None:
            df = first_size - 1
            effective_size = first_size
        else:
            second_size = np.asarray(n2, dtype=float)
            df = first_size + second_size - 2
            effective_size = 1 / (1 / first_size + 1 / second_size)
        directed_t, df, variance_scale = np.broadcast_arrays(
            to_directed_deviation(alternative, t), df, effective_size * scale**2
        )
        # [argument, study, 1], split along the studies to limit the memory.
        arguments = np.reshape([directed_t, np.where(df > 0, df, np.nan), variance_scale], (3, -1, 1))
        batches = np.array_split(arguments, 1 + directed_t.size // MAX_BATCH_SIZE, axis=1)
        is_one_sided = alternative != "two-sided"
        ln_factors = [_integrate_ln_bayes_factor(*batch, is_one_sided=is_one_sided) for batch in batches]
        return np.concatenate(ln_factors).reshape(directed_t.shape)


def is_pooled_se_biased(
    variance1: FloatArray, n1: IntArray, variance2: FloatArray, n2: IntArray
) -> BoolArray:
    """Return where one pooled variance would bias the standard error of two groups' difference.

    With equal sizes it never does. An underestimate inflates BF10, so the ratio to Welch's error decides.
    A small sample's variance is often low by sampling error, so an overestimate also needs a significant
    F test.
    """
    with np.errstate(all="ignore"):
        pooled_variance = (variance1 * (n1 - 1) + variance2 * (n2 - 1)) / (n1 + n2 - 2)
        se_ratio = np.sqrt((variance1 / n1 + variance2 / n2) / (pooled_variance * (1 / n1 + 1 / n2)))
        lower_tail = fdtr(n1 - 1, n2 - 1, variance1 / variance2)
    variances_differ = 2 * np.minimum(lower_tail, 1 - lower_tail) < VARIANCE_TEST_ALPHA
    return np.asarray((se_ratio > MAX_SE_RATIO) | ((se_ratio < 1 / MAX_SE_RATIO) & variances_differ))


def _integrate_ln_bayes_factor(
    t: FloatArray, df: FloatArray, variance_scale: FloatArray, *, is_one_sided: bool
) -> FloatArray:
    """Return ln BF10 [studies] by integrating Rouder et al.'s Eq. 1 over ln g, for arrays [studies, 1].

    The Cauchy prior is a normal whose variance g is inverse χ². Given g, the noncentrality of t has the
    variance g × `variance_scale`. The integrand is smooth in ln g and vanishes at both limits, so equally
    spaced nodes are accurate to 8 digits. If `is_one_sided`, a positive `t` favours the alternative.
    """
    # The nodes start at ln g = -5, and end about 20 above ln(t² / variance_scale), or above 0 if that is
    # more.
    node_spacing = (np.log(np.maximum(t**2 / variance_scale, 1)) + 25) / QUADRATURE_NODE_COUNT
    ln_g = node_spacing * np.arange(QUADRATURE_NODE_COUNT) - 5
    variance = variance_scale * np.exp(ln_g)
    exponent = (df + 1) / 2
    # Given g, the likelihood ratio is (1 + excess) ** exponent / √(1 + variance).
    excess = t**2 * variance / (df * (1 + variance) + t**2)
    ln_ratio = exponent * np.log1p(excess)
    if is_one_sided:
        # Twice the posterior probability of the side that t does not favour. Where it underflows, its
        # asymptotic series has the ratio as a factor, which cancels.
        opposite_mass = betainc(exponent, 0.5, 1 / (1 + excess))
        ln_series = (
            np.log1p(1 / excess) / 2
            - np.log(exponent)
            - betaln(exponent, 0.5)
            - 0.5 / ((exponent + 1) * excess)
        )
        # From a log ratio of 600, `opposite_mass` is close to underflow.
        ln_opposite_ratio = np.where(ln_ratio < 600, ln_ratio + np.log(opposite_mass), ln_series)
        ln_ratio = np.where(t < 0, ln_opposite_ratio, ln_ratio + np.log(2 - opposite_mass))
    ln_prior = -(ln_g + np.exp(-ln_g) + np.log(2 * np.pi)) / 2
    return np.asarray(logsumexp(ln_ratio - np.log1p(variance) / 2 + ln_prior + np.log(node_spacing), axis=1))
