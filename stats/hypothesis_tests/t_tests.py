"""t tests and equivalence tests on arrays [studies, subjects]."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import nctdtrinc, stdtr, stdtrit

from sim.core.arrays import BoolArray, FloatArray, IntArray
from sim.core.errors import InputError
from sim.stats.alternatives import Alternative, count_tails, to_directed_deviation
from sim.stats.apa import format_apa_df, format_apa_p, format_apa_value
from sim.stats.hypothesis_tests.bayes import (
    MAX_BAYES_FACTOR_RATIO,
    compute_ln_bayes_factor,
    is_pooled_se_biased,
    to_bayes_factor,
)
from sim.stats.hypothesis_tests.undefined import (
    MISSING_VALUE,
    NO_VARIANCE,
    TOO_FEW_PARTICIPANTS,
    StringArray,
    fill_undefined_with_nan,
    select_undefined_reasons,
)
from sim.stats.samples import MaskedSample, build_masked_sample, compute_paired_differences


class _DifferenceEstimate(NamedTuple):
    """A difference of means, and what its t test and Bayes factor need, as arrays [studies]."""

    difference: FloatArray
    variance: FloatArray  # of one value; Cohen's d divides by its root
    squared_se: FloatArray
    pooled_squared_se: FloatArray  # assuming equal variances
    is_pooled_se_biased: BoolArray
    df: FloatArray
    first_size: IntArray
    second_size: IntArray | None  # None for one sample or pairs
    has_missing: BoolArray
    is_too_small: BoolArray
    rounding_error: FloatArray


@dataclass(frozen=True)
class _DifferenceTest:
    """The fields that a t test and an equivalence test have in common, as arrays [studies]."""

    statistic: FloatArray
    df: FloatArray
    p: FloatArray
    difference: FloatArray
    standard_error: FloatArray
    n: IntArray
    undefined: StringArray
    method: str
    alternative: Alternative

    def compute_interval(
        self, level: float = 0.95, study: int | slice = slice(None)
    ) -> tuple[FloatArray, FloatArray]:
        """Return the confidence limits of the difference. As in R, a one-sided test has an infinite one.

        `level` is the confidence level, and `study` selects the studies; by default all.
        """
        tail_probability = (1 - level) / count_tails(self.alternative)
        half_width = stdtrit(self.df[study], 1 - tail_probability) * self.standard_error[study]
        return self._extend_one_sided(
            self.difference[study] - half_width, self.difference[study] + half_width
        )

    def _extend_one_sided(self, lower: FloatArray, upper: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the limits, with the one on the side of a one-sided alternative made infinite."""
        return (
            lower - np.inf if self.alternative == "less" else lower,
            upper + np.inf if self.alternative == "greater" else upper,
        )

    def _format_test(self, study: int, level: float) -> str:
        """Format t, p and the difference with its confidence interval at `level`, in APA style."""
        if self.undefined[study]:
            return f"t is undefined: {self.undefined[study]}"
        lower, upper = (format_apa_value(float(limit)) for limit in self.compute_interval(level, study))
        return (
            f"t({format_apa_df(self.df[study])}) = {self.statistic[study]:z.2f}, "
            f"{format_apa_p(self.p[study], self.alternative)}, "
            f"difference = {format_apa_value(self.difference[study])}, {level:.0%} CI [{lower}, {upper}]"
        )


@dataclass(frozen=True)
class TTest(_DifferenceTest):
    """A t test, as arrays [studies]. `n` counts pairs, or the subjects of both groups.

    Cohen's `d` divides by `sd`: the SD of the differences (dz), the pooled SD (Student) or the root mean
    variance (Welch).
    """

    d: FloatArray
    sd: FloatArray
    _estimate: _DifferenceEstimate = field(repr=False)

    @cached_property
    def ln_bf10(self) -> FloatArray:
        """The natural logarithm of the JZS Bayes factor for `alternative`.

        Its model has one variance. For Welch's test it is NaN where pooling biases the standard error enough
        to change it by more than MAX_BAYES_FACTOR_RATIO.
        """
        estimate = self._estimate
        with np.errstate(all="ignore"):
            pooled_t = estimate.difference / np.sqrt(estimate.pooled_squared_se)
        ln_pooled = compute_ln_bayes_factor(
            np.where(self.undefined == "", pooled_t, np.nan),
            estimate.first_size,
            estimate.second_size,
            alternative=self.alternative,
        )
        is_biased = estimate.is_pooled_se_biased
        if estimate.second_size is None or not is_biased.any():
            return ln_pooled
        ln_welch = ln_pooled.copy()
        ln_welch[is_biased] = compute_ln_bayes_factor(
            self.statistic[is_biased],
            estimate.first_size[is_biased],
            estimate.second_size[is_biased],
            alternative=self.alternative,
        )
        return np.where(np.abs(ln_pooled - ln_welch) > np.log(MAX_BAYES_FACTOR_RATIO), np.nan, ln_pooled)

    @property
    def bf10(self) -> FloatArray:
        """The Bayes factor, which is infinite above 1.8e308."""
        return to_bayes_factor(self.ln_bf10)

    def compute_d_interval(self, level: float = 0.95) -> tuple[FloatArray, FloatArray]:
        """Return the confidence limits of `d` from the noncentral t distribution (approximate for Welch)."""
        tail_probability = (1 - level) / count_tails(self.alternative)
        lower_noncentrality = nctdtrinc(self.df, 1 - tail_probability, self.statistic)
        upper_noncentrality = nctdtrinc(self.df, tail_probability, self.statistic)
        return self._extend_one_sided(
            lower_noncentrality * self.standard_error / self.sd,
            upper_noncentrality * self.standard_error / self.sd,
        )

    def apa(self, study: int = 0) -> str:
        """Format the test of the study at index `study` in APA style."""
        text = self._format_test(study, 0.95)
        if self.undefined[study]:
            return text
        text += f", {'dz' if self.method == 'paired' else 'd'} = {self.d[study]:z.2f}"
        if np.isinf(to_bayes_factor(self.ln_bf10[study])):
            text += f", ln BF10 = {self.ln_bf10[study]:.2f}"
        return text


@dataclass(frozen=True)
class Equivalence(_DifferenceTest):
    """The one-sided test with the larger p. A small p means that the difference is within ±`bound`."""

    bound: float

    def apa(self, study: int = 0) -> str:
        """Format the test of the study at index `study` in APA style.

        The interval is the 90% one, which corresponds to two one-sided tests at 5%.
        """
        return f"equivalence within ±{format_apa_value(self.bound)}: {self._format_test(study, 0.9)}"


def ttest(
    a: ArrayLike,
    b: ArrayLike | None = None,
    *,
    paired: bool = False,
    equal_var: bool = False,
    alternative: Alternative = "two-sided",
    mask_a: ArrayLike | None = None,
    mask_b: ArrayLike | None = None,
) -> TTest:
    """Compute a t test of a - b for each study.

    Parameters
    ----------
    a : array_like
        The first sample [studies, subjects].
    b : array_like or float, optional
        The second sample [studies, subjects], or the null value of a one-sample test; 0 by default.
    paired : bool
        Whether `a` and `b` come from the same subjects.
    equal_var : bool
        For independent samples, use Student's test and not Welch's.
    alternative : {"two-sided", "greater", "less"}
        "greater" is the hypothesis that the mean of `a` is above that of `b`.
    mask_a, mask_b : array_like of bool, optional
        True for the subjects to include. A pair is included if both masks include it.

    Returns
    -------
    TTest
        Arrays [studies]: `statistic`, `df`, `p`, `difference`, `standard_error`, Cohen's `d`, `bf10`, `n`
        and `undefined`.

    Examples
    --------
    >>> from sim import stats
    >>> test = stats.ttest([[3, 5, 7, 9]], [[1, 2, 3, 4]], paired=True)
    >>> test.difference.tolist(), test.p.round(3).tolist()
    ([3.5], [0.012])
    """
    has_two_samples = np.asarray(b).ndim > 0
    with np.errstate(all="ignore"):
        if paired or not has_two_samples:
            method = "paired" if has_two_samples else "one sample"
            estimate = _estimate_paired_difference(*compute_paired_differences(a, b, mask_a, mask_b))
            subject_counts = estimate.first_size
        else:
            assert b is not None
            method = "Student" if equal_var else "Welch"
            sample_a = build_masked_sample(a, mask_a)
            sample_b = build_masked_sample(b, mask_b)
            estimate = _estimate_group_difference(sample_a, sample_b, equal_var)
            subject_counts = sample_a.subject_counts + sample_b.subject_counts
        sd = np.sqrt(estimate.variance)
        standard_error = np.sqrt(estimate.squared_se)
        no_variance_reason = "the differences do not vary" if method == "paired" else NO_VARIANCE
        undefined = select_undefined_reasons(
            (estimate.has_missing, MISSING_VALUE),
            (estimate.is_too_small, TOO_FEW_PARTICIPANTS),
            (sd <= estimate.rounding_error, no_variance_reason),
        )
        t = estimate.difference / standard_error
        fields = fill_undefined_with_nan(
            undefined,
            statistic=t,
            df=estimate.df,
            p=count_tails(alternative) * stdtr(estimate.df, -to_directed_deviation(alternative, t)),
            standard_error=standard_error,
            d=estimate.difference / sd,
            sd=sd,
        )
    return TTest(
        **fields,
        difference=np.where(estimate.has_missing, np.nan, estimate.difference),
        n=subject_counts,
        undefined=undefined,
        method=method,
        alternative=alternative,
        _estimate=estimate,
    )


def tost(
    a: ArrayLike,
    b: ArrayLike | None = None,
    bound: float | None = None,
    *,
    paired: bool = False,
    equal_var: bool = False,
    mask_a: ArrayLike | None = None,
    mask_b: ArrayLike | None = None,
) -> Equivalence:
    """Compute Schuirmann's two one-sided tests that a - b is within ±`bound`, for each study.

    Parameters
    ----------
    a, b
        As in `ttest`.
    bound : float
        The equivalence bound, in the units of the data. It is required, and must be above 0.
    paired, equal_var, mask_a, mask_b
        As in `ttest`.

    Returns
    -------
    Equivalence
        The one-sided test with the larger p, as arrays [studies]: `statistic`, `df`, `p`, `difference`,
        `standard_error`, `n` and `undefined`.

    Examples
    --------
    >>> from sim import stats
    >>> test = stats.tost([[0.1, -0.2, 0.0, 0.2, -0.1]], bound=0.5)
    >>> test.p.round(3).tolist()
    [0.001]
    """
    if bound is None or not bound > 0:
        raise InputError(f"an equivalence test needs a bound above 0, not {bound}")
    test = ttest(a, b, paired=paired, equal_var=equal_var, mask_a=mask_a, mask_b=mask_b)
    standardized_margin = (bound - np.abs(test.difference)) / test.standard_error
    return Equivalence(
        statistic=np.where(test.difference > 0, -standardized_margin, standardized_margin),
        df=test.df,
        p=stdtr(test.df, -standardized_margin),
        difference=test.difference,
        standard_error=test.standard_error,
        n=test.n,
        undefined=test.undefined,
        method=test.method,
        alternative="two-sided",
        bound=bound,
    )


def _estimate_paired_difference(
    differences: MaskedSample, rounding_errors: FloatArray
) -> _DifferenceEstimate:
    """Estimate the mean of `differences`, whose values have `rounding_errors` [studies, subjects]."""
    pair_counts = differences.subject_counts
    mean, variance = differences.compute_moments()
    squared_se = variance / pair_counts
    return _DifferenceEstimate(
        difference=mean,
        variance=variance,
        squared_se=squared_se,
        pooled_squared_se=squared_se,
        is_pooled_se_biased=np.zeros(len(mean), bool),
        df=(pair_counts - 1).astype(np.float64),
        first_size=pair_counts,
        second_size=None,
        has_missing=differences.has_missing,
        is_too_small=pair_counts < 2,
        rounding_error=rounding_errors.max(1, initial=0),
    )


def _estimate_group_difference(
    first: MaskedSample, second: MaskedSample, equal_var: bool
) -> _DifferenceEstimate:
    """Estimate the difference of two groups' means, with Student's error if `equal_var`, or Welch's."""
    mean1, variance1 = first.compute_moments()
    mean2, variance2 = second.compute_moments()
    n1, n2 = first.subject_counts, second.subject_counts
    sum_of_squares = np.nan_to_num(variance1) * (n1 - 1) + np.nan_to_num(variance2) * (n2 - 1)
    pooled_variance = sum_of_squares / (n1 + n2 - 2)
    pooled_squared_se = pooled_variance * (1 / n1 + 1 / n2)
    if equal_var:
        variance = pooled_variance
        squared_se = pooled_squared_se
        df = n1 + n2 - 2.0
        is_too_small = (np.minimum(n1, n2) < 1) | (n1 + n2 < 3)
        is_biased = np.zeros(len(df), bool)
    else:
        variance = (variance1 + variance2) / 2
        squared_se = variance1 / n1 + variance2 / n2
        # The Welch-Satterthwaite equation.
        df = 1 / (
            (variance1 / n1 / squared_se) ** 2 / (n1 - 1) + (variance2 / n2 / squared_se) ** 2 / (n2 - 1)
        )
        is_too_small = np.minimum(n1, n2) < 2
        is_biased = is_pooled_se_biased(variance1, n1, variance2, n2)
    return _DifferenceEstimate(
        difference=mean1 - mean2,
        variance=variance,
        squared_se=squared_se,
        pooled_squared_se=pooled_squared_se,
        is_pooled_se_biased=is_biased,
        df=df,
        first_size=n1,
        second_size=n2,
        has_missing=first.has_missing | second.has_missing,
        is_too_small=is_too_small,
        rounding_error=np.maximum(first.rounding_error, second.rounding_error),
    )
