"""Array types."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]


class Categorical[LabelT = Any](NamedTuple):
    """A column stored as indices into `labels`, since strings are slow to compare and to copy.

    It is much cheaper to construct than pandas's class of the same name.
    """

    codes: NDArray[np.integer[Any]]
    labels: Sequence[LabelT]
