"""Grubbs's test on arrays [studies, subjects]."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln, stdtr

from sim.core.arrays import BoolArray, FloatArray, IntArray
from sim.core.errors import InputError
from sim.stats.apa import format_apa_p, format_apa_value
from sim.stats.hypothesis_tests.undefined import (
    MISSING_VALUE,
    NO_VARIANCE,
    TOO_FEW_PARTICIPANTS,
    StringArray,
    fill_undefined_with_nan,
    select_undefined_reasons,
)
from sim.stats.samples import MaskedSample, build_masked_sample


@dataclass(frozen=True)
class Outlier:
    """Grubbs's test, as arrays [studies].

    `index` is the subject furthest from the mean, or -1 where the test is undefined.
    """

    statistic: FloatArray
    p: FloatArray
    value: FloatArray
    index: IntArray
    n: IntArray
    undefined: StringArray

    def apa(self, study: int = 0) -> str:
        """Format the test of the study at index `study` in APA style."""
        if self.undefined[study]:
            return f"G is undefined: {self.undefined[study]}"
        return (
            f"G = {self.statistic[study]:.2f}, {format_apa_p(self.p[study])}, N = {self.n[study]}, "
            f"most extreme value {format_apa_value(self.value[study])}"
        )


@dataclass(frozen=True)
class Removals:
    """The result of the iterated Grubbs test."""

    removed: IntArray  # [studies, iterations]: subject indices in the order of removal, padded with -1
    included: BoolArray  # [studies, subjects]: the mask without those subjects
    steps: tuple[Outlier, ...]  # the test of each iteration, including the last, which has no outlier

    def apa(self, study: int = 0) -> str:
        """Format each test of the study at index `study` in APA style."""
        removed_count = np.count_nonzero(self.removed[study] >= 0)
        return "; then ".join(step.apa(study) for step in self.steps[: removed_count + 1])


def grubbs(x: ArrayLike, mask: ArrayLike | None = None, *, trials: int | None = None) -> Outlier:
    """Compute Grubbs's two-sided test of each study's most extreme value: p = min(1, 2n P(T > t)).

    Parameters
    ----------
    x : array_like
        The values [studies, subjects].
    mask : array_like of bool, optional
        True for the subjects to include.
    trials : int, optional
        The number of trials, if the values are proportions. Near ceiling, one error among perfect scores
        gives the largest possible G. With `trials`, p is at least the probability that subjects of equal
        accuracy would differ as much.

    Returns
    -------
    Outlier
        Arrays [studies]: `statistic` (G), `p`, the extreme `value` and its `index`, `n` and `undefined`.

    Examples
    --------
    >>> from sim import stats
    >>> test = stats.grubbs([[4, 5, 6, 5, 4, 20]])
    >>> test.index.tolist(), (test.p < 0.05).tolist()
    ([5], [True])
    """
    sample = build_masked_sample(x, mask)
    study_count, subject_count = sample.mask.shape
    n = sample.subject_counts
    mean, variance = sample.compute_moments()
    extreme_index = np.where(sample.mask, np.abs(sample.values - mean[:, None]), -1).argmax(1)
    extreme_value = sample.values[np.arange(study_count), extreme_index]
    remaining_mask = sample.mask & (np.arange(subject_count) != extreme_index[:, None])
    remaining_mean, remaining_variance = build_masked_sample(sample.values, remaining_mask).compute_moments()
    with np.errstate(all="ignore"):
        sd = np.sqrt(variance)
        rounding_error = sample.rounding_error
        undefined = select_undefined_reasons(
            (sample.has_missing, MISSING_VALUE),
            (n < 3, TOO_FEW_PARTICIPANTS),
            (sd <= rounding_error, NO_VARIANCE),
        )
        # Grubbs's t, written without the difference (n - 1)² - nG², which cancels for a gross outlier.
        t = np.abs(extreme_value - remaining_mean) / np.sqrt(remaining_variance * n / (n - 1))
        tail_probability = stdtr(n - 2, -t)
        if trials is None:
            is_remainder_constant = np.sqrt(remaining_variance) <= rounding_error
            undefined[(undefined == "") & is_remainder_constant] = (
                "all values but one are equal, as at ceiling"
            )
        else:
            sampling_probability = _compute_hypergeometric_tail(sample, extreme_value, trials)
            tail_probability = np.maximum(tail_probability, sampling_probability)
        fields = fill_undefined_with_nan(
            undefined,
            statistic=np.abs(extreme_value - mean) / sd,
            p=np.minimum(2 * n * tail_probability, 1),
            value=extreme_value,
        )
    return Outlier(**fields, index=np.where(undefined == "", extreme_index, -1), n=n, undefined=undefined)


def grubbs_iterated(
    x: ArrayLike, mask: ArrayLike | None = None, alpha: float = 0.05, *, trials: int | None = None
) -> Removals:
    """Remove each study's most extreme subject and test again, while Grubbs's p is below `alpha`.

    Parameters
    ----------
    x, mask
        As in `grubbs`.
    alpha : float
        The significance level of each test.
    trials : int, optional
        As in `grubbs`.

    Returns
    -------
    Removals
        `removed` [studies, iterations] has the subject indices in the order of removal, padded with -1.
        `included` [studies, subjects] is the mask without them, and `steps` has each iteration's test.

    Examples
    --------
    >>> from sim import stats
    >>> stats.grubbs_iterated([[4, 5, 6, 5, 4, 20, 300]]).removed.tolist()
    [[6, 5]]
    """
    included = build_masked_sample(x, mask).mask.copy()
    tests = []
    removed_indices: list[IntArray] = []
    while True:
        test = grubbs(x, included, trials=trials)
        tests.append(test)
        has_outlier = test.p < alpha
        if not has_outlier.any():
            break
        included[has_outlier, test.index[has_outlier]] = False
        removed_indices.append(np.where(has_outlier, test.index, -1))
    removed = np.array(removed_indices, dtype=np.int64).reshape(len(removed_indices), len(included))
    return Removals(removed.T, included, tuple(tests))


def _compute_hypergeometric_tail(
    sample: MaskedSample, extreme_value: FloatArray, trial_count: int
) -> FloatArray:
    """Return the probability of a score as extreme as `extreme_value` if the hits were assigned at random.

    `sample` holds each subject's proportion of hits in `trial_count` trials. `extreme_value` and the result
    are [studies]. A score is one subject's number of hits.
    """
    if trial_count < 1 or ((sample.values < 0) | (sample.values > 1)).any():
        raise InputError(f"with trials = {trial_count}, Grubbs's test needs proportions from 0 to 1")
    total_hits = np.rint(sample.values.sum(1) * trial_count)[:, None]
    total_trials = sample.subject_counts[:, None] * trial_count
    extreme_score = np.rint(extreme_value * trial_count)[:, None]
    scores = np.arange(trial_count + 1)
    log_probabilities = (
        _compute_log_binomial(trial_count, scores)
        + _compute_log_binomial(total_trials - trial_count, total_hits - scores)
        - _compute_log_binomial(total_trials, total_hits)
    )
    is_below_mean = extreme_score * total_trials < total_hits * trial_count
    is_in_tail = np.where(is_below_mean, scores <= extreme_score, scores >= extreme_score)
    return np.asarray((np.exp(log_probabilities) * is_in_tail).sum(1))


def _compute_log_binomial(n: ArrayLike, k: ArrayLike) -> FloatArray:
    """Return the logarithm of the binomial coefficient `n` choose `k`."""
    return np.asarray(gammaln(np.add(n, 1)) - gammaln(np.add(k, 1)) - gammaln(np.subtract(n, k) + 1))
