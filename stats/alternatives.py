"""One-sided and two-sided alternative hypotheses."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from sim.core.arrays import FloatArray
from sim.core.errors import InputError

Alternative = Literal["two-sided", "greater", "less"]


def to_directed_deviation(alternative: Alternative, deviation: ArrayLike) -> FloatArray:
    """Return a statistic's `deviation` from its null value, signed so that positive favours `alternative`."""
    if alternative not in get_args(Alternative):
        raise InputError(f"the alternative must be two-sided, greater or less, not {alternative!r}")
    values = np.asarray(deviation, dtype=float)
    if alternative == "two-sided":
        return np.abs(values)
    return values if alternative == "greater" else -values


def count_tails(alternative: Alternative) -> int:
    """Return the number of tails of the null distribution that `alternative` includes."""
    return 2 if alternative == "two-sided" else 1
