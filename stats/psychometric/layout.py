"""The layout of the arrays that `fit_psychometric` shares with its kernels. It does not import numba."""

from enum import IntEnum

# The last axis of `counts` [..., levels, 3], which is sorted by level. A row without trials is padding.
LEVEL, HITS, MISSES = range(3)

# The first axis of `results` [5, fits, curves]. The lapse rate and log likelihood repeat for each curve.
RESULT_SD, RESULT_CENTRE, RESULT_LAPSE, RESULT_LOGLIK, RESULT_FLAG = range(5)
RESULT_COUNT = 5

EPSILON = 1e-100
"""The lower limit of a probability or an information in a logarithm or a denominator."""


class Flag(IntEnum):
    """The status of one curve's fit."""

    OK = 0
    FAILED = 1
    AT_BOUND = 2
    POORLY_CONSTRAINED = 3

    @property
    def label(self) -> str:
        """The text for tables and reports."""
        return "at a bound" if self is Flag.AT_BOUND else self.name.lower().replace("_", " ")


FLAG_OK, FLAG_FAILED, FLAG_AT_BOUND, FLAG_POORLY_CONSTRAINED = map(int, Flag)  # for kernels
