"""The reasons for which a study's test is undefined."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sim.core.arrays import BoolArray, FloatArray

StringArray = NDArray[np.object_]

MISSING_VALUE = "a value is missing or infinite"
TOO_FEW_PARTICIPANTS = "too few participants"
EMPTY_GROUP = "a group is empty"
NO_VARIANCE = "the values do not vary"


def select_undefined_reasons(*conditions: tuple[BoolArray, str]) -> StringArray:
    """Return for each study the reason of the first (mask [studies], reason) that applies, or "".

    Each of `conditions` marks the studies whose test cannot be computed, with the text that says why.
    """
    study_count = len(conditions[0][0])
    reasons = np.full(study_count, "", dtype=object)
    for study_mask, reason in reversed(conditions):
        reasons[study_mask] = reason
    return reasons


def fill_undefined_with_nan(undefined: StringArray, **fields: ArrayLike) -> dict[str, FloatArray]:
    """Return `fields` with NaN for each study that has a reason in `undefined`."""
    is_defined = undefined == ""
    return {name: np.where(is_defined, values, np.nan) for name, values in fields.items()}
