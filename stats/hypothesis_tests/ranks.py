"""Wilcoxon's tests and the sign test on arrays [studies, subjects].

The choice between the exact p and the normal approximation is made per study, independently of the batch.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr, ndtr

from sim.core.arrays import BoolArray, FloatArray, IntArray
from sim.stats.alternatives import Alternative, count_tails, to_directed_deviation
from sim.stats.apa import format_apa_fraction, format_apa_p
from sim.stats.hypothesis_tests.rank_distribution import RankSums, compute_mid_ranks
from sim.stats.hypothesis_tests.undefined import (
    EMPTY_GROUP,
    MISSING_VALUE,
    TOO_FEW_PARTICIPANTS,
    StringArray,
    fill_undefined_with_nan,
    select_undefined_reasons,
)
from sim.stats.samples import (
    RELATIVE_ROUNDING_ERROR,
    MaskedSample,
    build_masked_sample,
    compute_paired_differences,
)

MAX_EXACT_SAMPLE_SIZE = 49
"""`p` of a larger sample is from the normal approximation."""


@dataclass(frozen=True)
class RankTest:
    """A rank-sum or signed-rank test, as arrays [studies]."""

    statistic: FloatArray
    p: FloatArray
    r: FloatArray  # the rank-biserial correlation
    difference: FloatArray  # of the means
    n: IntArray  # pairs, including those with a difference of 0, or the subjects of both groups
    exact: BoolArray  # whether `p` is exact
    undefined: StringArray
    method: str
    alternative: Alternative
    _rank_sums: RankSums = field(repr=False)

    @cached_property
    def p_exact(self) -> FloatArray:
        """P(|T - E| ≥ |t - E|), or one tail, over the mid-ranks, ties included; NaN for huge samples."""
        return self._rank_sums.compute_exact_p(self.undefined == "")

    def apa(self, study: int = 0) -> str:
        """Format the test of the study at index `study` in APA style."""
        if self.undefined[study]:
            return f"the {self.method} test is undefined: {self.undefined[study]}"
        symbol = "W" if self.method == "rank-sum" else "V"
        p_method = "exact" if self.exact[study] else "normal approximation"
        return (
            f"{self.method} {symbol} = {self.statistic[study]:.15g}, "
            f"{format_apa_p(self.p[study], self.alternative)} ({p_method}), "
            f"r = {format_apa_fraction(self.r[study])}"
        )


@dataclass(frozen=True)
class SignTest:
    """A sign test, as arrays [studies]: `statistic` of the `nonzero` differences are positive."""

    statistic: FloatArray
    p: FloatArray
    nonzero: IntArray
    difference: FloatArray
    n: IntArray
    undefined: StringArray
    alternative: Alternative

    def apa(self, study: int = 0) -> str:
        """Format the test of the study at index `study` in APA style."""
        if self.undefined[study]:
            return f"the sign test is undefined: {self.undefined[study]}"
        p_text = format_apa_p(self.p[study], self.alternative)
        return f"{self.statistic[study]:.0f} of {self.nonzero[study]} positive, {p_text}"


def rank_sum(
    a: ArrayLike,
    b: ArrayLike,
    *,
    alternative: Alternative = "two-sided",
    mask_a: ArrayLike | None = None,
    mask_b: ArrayLike | None = None,
) -> RankTest:
    """Compute Wilcoxon's rank-sum test of two independent samples, for each study.

    Parameters
    ----------
    a, b : array_like
        The samples [studies, subjects].
    alternative : {"two-sided", "greater", "less"}
        "greater" is the hypothesis that `a` tends to be above `b`.
    mask_a, mask_b : array_like of bool, optional
        True for the subjects to include.

    Returns
    -------
    RankTest
        Arrays [studies]: `statistic` (R's W, the Mann-Whitney U of `a`), `p`, `p_exact`, the rank-biserial
        `r`, `difference`, `n` and `undefined`. `p` is exact if there are no ties and both groups are smaller
        than 50, and otherwise from the normal approximation with a continuity correction.

    Examples
    --------
    >>> from sim import stats
    >>> stats.rank_sum([[5, 6, 7, 8]], [[1, 2, 3, 4]]).apa()
    'rank-sum W = 16, p = .029 (exact), r = 1.00'
    """
    sample_a = build_masked_sample(a, mask_a)
    sample_b = build_masked_sample(b, mask_b)
    values = np.hstack([sample_a.values, sample_b.values])
    mask = np.hstack([sample_a.mask, sample_b.mask])
    ranks, has_ties = compute_mid_ranks(values, mask, RELATIVE_ROUNDING_ERROR * np.abs(values))
    n1, n2 = sample_a.subject_counts, sample_b.subject_counts
    n = n1 + n2
    centred_rank_ss = ((ranks - (n[:, None] + 1) / 2) ** 2 * mask).sum(1)
    undefined = select_undefined_reasons(
        (sample_a.has_missing | sample_b.has_missing, MISSING_VALUE),
        (np.minimum(n1, n2) < 1, EMPTY_GROUP),
        (centred_rank_ss == 0, "all values are tied"),
    )
    return _build_rank_test(
        "rank-sum",
        alternative,
        statistic=ranks[:, : sample_a.mask.shape[1]].sum(1) - n1 * (n1 + 1) / 2,
        null_mean=n1 * n2 / 2,
        null_variance=centred_rank_ss * n1 * n2 / np.maximum(n * (n - 1), 1),
        is_exact=~has_ties & (np.maximum(n1, n2) <= MAX_EXACT_SAMPLE_SIZE),
        ranks=ranks,
        first_group_sizes=n1,
        difference=_compute_mean(sample_a) - _compute_mean(sample_b),
        n=n,
        undefined=undefined,
    )


def signed_rank(
    a: ArrayLike,
    b: ArrayLike | None = None,
    *,
    alternative: Alternative = "two-sided",
    mask_a: ArrayLike | None = None,
    mask_b: ArrayLike | None = None,
) -> RankTest:
    """Compute Wilcoxon's signed-rank test of a - b for each study, without the differences of 0.

    Parameters
    ----------
    a : array_like
        The first sample [studies, subjects].
    b : array_like or float, optional
        The paired sample [studies, subjects], or the null value of a one-sample test; 0 by default.
    alternative : {"two-sided", "greater", "less"}
        "greater" is the hypothesis that `a` tends to be above `b`.
    mask_a, mask_b : array_like of bool, optional
        True for the subjects to include. A pair is included if both masks include it.

    Returns
    -------
    RankTest
        As in `rank_sum`; `statistic` is the sum of the positive differences' ranks. `p` is exact if there
        are fewer than 50 pairs, no ties and no differences of 0.

    Examples
    --------
    >>> from sim import stats
    >>> stats.signed_rank([[1, 2, 3, 4, 5, 6]]).apa()
    'signed-rank V = 21, p = .031 (exact), r = 1.00'
    """
    differences, rounding_errors = compute_paired_differences(a, b, mask_a, mask_b)
    is_nonzero = np.abs(differences.values) > rounding_errors
    ranks, has_ties = compute_mid_ranks(np.abs(differences.values), is_nonzero, rounding_errors)
    pair_counts = differences.subject_counts
    nonzero_counts = is_nonzero.sum(1)
    return _build_rank_test(
        "signed-rank",
        alternative,
        statistic=(ranks * (differences.values > 0)).sum(1),
        null_mean=ranks.sum(1) / 2,
        null_variance=(ranks**2).sum(1) / 4,
        is_exact=~has_ties & (nonzero_counts == pair_counts) & (pair_counts <= MAX_EXACT_SAMPLE_SIZE),
        ranks=ranks,
        first_group_sizes=np.zeros_like(pair_counts),
        difference=_compute_mean(differences),
        n=pair_counts,
        undefined=_select_paired_reasons(differences, nonzero_counts),
    )


def sign_test(
    a: ArrayLike,
    b: ArrayLike | None = None,
    *,
    alternative: Alternative = "two-sided",
    mask_a: ArrayLike | None = None,
    mask_b: ArrayLike | None = None,
) -> SignTest:
    """Compute the exact binomial test of the signs of a - b for each study, without the differences of 0.

    Parameters
    ----------
    a, b, alternative, mask_a, mask_b
        As in `signed_rank`.

    Returns
    -------
    SignTest
        Arrays [studies]: `statistic` (the number of positive differences), `nonzero`, `p`, the mean
        `difference`, `n` and `undefined`.

    Examples
    --------
    >>> from sim import stats
    >>> stats.sign_test([[1, 2, 3, 4, 5, 6, 0]]).apa()
    '6 of 6 positive, p = .031'
    """
    differences, rounding_errors = compute_paired_differences(a, b, mask_a, mask_b)
    positive_counts = (differences.values > rounding_errors).sum(1)
    negative_counts = (differences.values < -rounding_errors).sum(1)
    nonzero_counts = positive_counts + negative_counts
    undefined = _select_paired_reasons(differences, nonzero_counts)
    excess_counts = to_directed_deviation(alternative, positive_counts - negative_counts).astype(np.int64)
    opposing_counts = (nonzero_counts - excess_counts) // 2
    p = np.minimum(count_tails(alternative) * bdtr(opposing_counts, nonzero_counts, 0.5), 1)
    return SignTest(
        **fill_undefined_with_nan(undefined, statistic=positive_counts, p=p),
        nonzero=nonzero_counts,
        difference=_compute_mean(differences),
        n=differences.subject_counts,
        undefined=undefined,
        alternative=alternative,
    )


def _select_paired_reasons(differences: MaskedSample, nonzero_counts: IntArray) -> StringArray:
    """Return why each study's test of `differences` is undefined, or ""."""
    return select_undefined_reasons(
        (differences.has_missing, MISSING_VALUE),
        (differences.subject_counts < 1, TOO_FEW_PARTICIPANTS),
        (nonzero_counts == 0, "every difference is zero"),
    )


def _compute_mean(sample: MaskedSample) -> FloatArray:
    """Return each study's mean, or NaN if it has a missing value."""
    mean, _ = sample.compute_moments()
    return np.where(sample.has_missing, np.nan, mean)


def _build_rank_test(
    method: str,
    alternative: Alternative,
    *,
    statistic: FloatArray,
    null_mean: FloatArray,
    null_variance: FloatArray,
    is_exact: BoolArray,
    ranks: FloatArray,
    first_group_sizes: IntArray,
    difference: FloatArray,
    n: IntArray,
    undefined: StringArray,
) -> RankTest:
    """Build the result, with the exact p where `is_exact` and the normal approximation elsewhere.

    `statistic` has `null_mean` and `null_variance` under the null hypothesis. `ranks` is [studies, subjects],
    and the other arrays are [studies]. `first_group_sizes` is 0 for a signed-rank test, `difference` is that
    of the means, `n` is the sample size, and `undefined` is why a study has no test, or "".
    """
    deviations = to_directed_deviation(alternative, statistic - null_mean)
    rank_sums = RankSums(ranks, deviations, first_group_sizes, alternative)
    is_exact = is_exact & (undefined == "")
    with np.errstate(all="ignore"):
        # 0.5 is the continuity correction.
        normal_p = np.minimum(count_tails(alternative) * ndtr((0.5 - deviations) / np.sqrt(null_variance)), 1)
        p = np.where(is_exact, rank_sums.compute_exact_p(is_exact), normal_p)
        fields = fill_undefined_with_nan(undefined, statistic=statistic, p=p, r=statistic / null_mean - 1)
    return RankTest(
        **fields,
        difference=difference,
        n=n,
        exact=is_exact,
        undefined=undefined,
        method=method,
        alternative=alternative,
        _rank_sums=rank_sums,
    )
