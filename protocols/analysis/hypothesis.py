"""The form of a test's hypothesis, and the test's result."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sim.core.arrays import BoolArray, FloatArray


class Hypothesis(NamedTuple):
    """The form of the hypothesis that a test examines."""

    alternative: str = "two-sided"  # or "greater" or "less"
    equivalence_bound: float | None = None  # of an equivalence test, whose null is a larger difference
    is_factorial: bool = False  # one test per main effect and interaction of an ANOVA
    is_per_group: bool = False  # one test per group
    compares_levels: bool = False  # the effect is a difference between conditions, phases or groups


class HypothesisTestResult(NamedTuple):
    """The result of one test. Each array is [study], and `p` is NaN where the test is undefined."""

    statistic: FloatArray
    df1: FloatArray
    df2: FloatArray
    p: FloatArray
    n: FloatArray  # the number of participants analysed
    effect: FloatArray  # if `is_signed`, a difference in the measure's units; otherwise partial eta squared
    mean_square: FloatArray
    is_signed: bool
    format_apa: Callable[[int], str]  # takes the index of a study
    singular: BoolArray | None = None  # of a mixed model: a variance was estimated at its bound
    errors: Sequence[str] = ()  # of a test that runs study by study: the cause of each failure, or ""
    ln_bf10: Callable[[], FloatArray] | None = None  # of a t test; computed on demand
    pairwise_contrasts: Callable[[], FloatArray] | None = None  # of an unsigned ANOVA effect: [study, 3]
    # Of an unsigned main effect: [study, level], the first level minus each later one that is recorded.
    level_differences: Callable[[], FloatArray] | None = None
    # Of an unsigned ANOVA effect: unbiased estimates [study, 2] of its variance and of its error's.
    variance_components: Callable[[], FloatArray] | None = None
    standard_error: FloatArray | None = None  # of the `effect` of an equivalence test

    @classmethod
    def create_undefined(cls, study_count: int, reason: str) -> HypothesisTestResult:
        """Return the result of a test that is undefined in every study."""
        nans = np.full(study_count, np.nan)
        return cls(
            statistic=nans,
            df1=nans,
            df2=nans,
            p=nans,
            n=np.zeros(study_count),
            effect=nans,
            mean_square=nans,
            is_signed=False,
            format_apa=lambda study_index: f"undefined: {reason}",
        )
