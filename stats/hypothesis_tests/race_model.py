"""Miller's (1982) bound on redundant signals, and Gondan's (2010) permutation test of it.

No race between two channels can make F_both(t) exceed F_first(t) + F_second(t). Separate t tests at several
times have too many false positives (Kiesel, Miller & Ulrich 2007). The maximum t does not, when it is
compared with its distribution under sign flips of the participants' values.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import hadamard

from sim.core.arrays import FloatArray, IntArray
from sim.stats.apa import format_apa_p
from sim.stats.hypothesis_tests.undefined import (
    MISSING_VALUE,
    TOO_FEW_PARTICIPANTS,
    StringArray,
    fill_undefined_with_nan,
    select_undefined_reasons,
)
from sim.stats.samples import build_masked_sample

QUANTILES = (0.05, 0.1, 0.15, 0.2, 0.25, 0.3)
"""The quantiles at which the bound is tested. At later ones it approaches 1, and cannot be violated."""

_SIGN_PATTERN_COUNT = 2**12  # exhaustive for up to 12 participants
_HADAMARD_FACTOR = hadamard(2**6, dtype=float)  # the matrix of sign patterns is its Kronecker square
# Each participant's column of that matrix: the 12 independent ones, then the others in hash order.
_HADAMARD_COLUMNS = np.array(
    sorted(
        range(1, _SIGN_PATTERN_COUNT),
        key=lambda column: (column.bit_count() > 1, column * 2654435761 % 2**32),
    )
)


@dataclass(frozen=True)
class RaceModelTest:
    """The maximum t, its one-sided p, and the mean violation at its quantile, as arrays [studies]."""

    statistic: FloatArray
    p: FloatArray
    violation: FloatArray
    n: IntArray
    undefined: StringArray

    def apa(self, study: int = 0) -> str:
        """Format the test of the study at index `study` in APA style."""
        if self.undefined[study]:
            return f"the race model test is undefined: {self.undefined[study]}"
        return (
            f"tmax({self.n[study] - 1}) = {self.statistic[study]:.2f}, {format_apa_p(self.p[study])}, "
            f"violation = {self.violation[study]:.3f}"
        )


def compute_violations(
    first_times: FloatArray,
    second_times: FloatArray,
    both_times: FloatArray,
    quantiles: ArrayLike = QUANTILES,
) -> FloatArray:
    """Return one participant's F_both − F_first − F_second at `quantiles` of their equal mixture.

    The times [trial] have a common origin, and a missed trial is infinite. Each trial is compared with the
    quantiles of the other trials, since including it would bias the result. F is the cumulative distribution
    of response times to the first signal, the second, or both together. A positive value violates Miller's
    race model bound.
    """
    samples = [np.sort(times) for times in (first_times, second_times, both_times)]
    min_trial_count = min(map(len, samples))
    if min_trial_count < 2:
        return np.full(np.shape(quantiles), np.nan)
    cdf_step = 1 / (3 * min_trial_count)  # a quantile within a trial's step counts a fraction of that trial
    cdfs = []  # [quantile] for each of the 3 samples
    for times in samples:
        response_times = times[np.isfinite(times)]
        earlier_fractions = []
        for reference_times in samples:
            other_trial_count = len(times) - 1 if reference_times is times else len(reference_times)
            earlier_fractions.append(np.searchsorted(reference_times, response_times) / other_trial_count)
        mixture_cdf = sum(earlier_fractions) / 3
        trial_weights = np.clip((np.asarray(quantiles)[:, None] - mixture_cdf) / cdf_step, 0, 1)
        cdfs.append(trial_weights.sum(1) / len(times))
    first_cdf, second_cdf, both_cdf = cdfs
    return np.asarray(both_cdf - first_cdf - second_cdf)


def run_race_model_test(violations: ArrayLike, mask: ArrayLike | None = None) -> RaceModelTest:
    """Test whether the mean of `violations` [studies, subjects, quantiles] is above 0 at any quantile.

    A violation is the excess of response time probability over Miller's race model bound. The statistic is
    the maximum t over the quantiles, and p is from sign flips. `mask` selects the subjects.
    """
    sample = build_masked_sample(violations, mask, axis_count=3)
    n = sample.subject_counts
    sums = sample.values.sum(1)
    norms = np.sqrt((sample.values**2).sum(1))
    norms[norms == 0] = 1
    # Sign flips do not change a norm, so t is an increasing function of the normalized sum.
    normalized_values = sample.values / norms[:, None]
    normalized_sums = sums / norms
    p_values = [
        _compute_sign_flip_p(study_values[study_mask])
        for study_values, study_mask in zip(normalized_values, sample.mask, strict=True)
    ]
    study_indices = np.arange(len(n))
    quantile_indices = normalized_sums.argmax(1)
    max_sums = normalized_sums[study_indices, quantile_indices]
    with np.errstate(all="ignore"):
        max_t = max_sums * np.sqrt((n - 1) / np.maximum(n - max_sums**2, 0))
        mean_violation = sums[study_indices, quantile_indices] / n
    undefined = select_undefined_reasons((sample.has_missing, MISSING_VALUE), (n < 2, TOO_FEW_PARTICIPANTS))
    fields = fill_undefined_with_nan(undefined, statistic=max_t, p=p_values, violation=mean_violation)
    return RaceModelTest(**fields, n=n, undefined=undefined)


def _compute_sign_flip_p(values: FloatArray) -> float:
    """Return the fraction of sign patterns whose maximum sum reaches that of `values` [subject, quantile].

    Each participant's signs are a column of a Hadamard matrix. Its rows form a group, so the test is exact
    for any sample size, needs no seed, and uses constant memory.
    """
    factor_size = len(_HADAMARD_FACTOR)
    # An order that no flip changes keeps the test exact, and p independent of the participants' names.
    values = values[np.lexsort(np.abs(values).round(9).T)]
    column_sums = np.zeros((_SIGN_PATTERN_COUNT, values.shape[1]))
    np.add.at(column_sums, np.resize(_HADAMARD_COLUMNS, len(values)), values)
    # The Hadamard matrix is the Kronecker square of _HADAMARD_FACTOR, so the sums under all sign patterns are
    # [quantile, factor_size, factor_size].
    flipped_sums = _HADAMARD_FACTOR @ column_sums.T.reshape(-1, factor_size, factor_size) @ _HADAMARD_FACTOR
    max_sums = flipped_sums.max(0)
    observed_sum = max_sums[0, 0]  # the first pattern flips no sign
    return float(np.mean(max_sums >= observed_sum - 1e-9))  # a tie up to rounding error counts
