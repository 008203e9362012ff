"""Maps one participant's stimulus values, which may be jittered, to the levels that the design plans."""

import numpy as np

from sim.core.arrays import FloatArray

# Offsets are fractions of the step between the two planned levels that enclose a value.
ROUNDING_OFFSET = 0.1
MAX_OFFSET = 0.5
MAX_MEAN_JITTER_OFFSET = 3 / 16  # the values of a finer grid have a mean offset of 0.2 to 0.25
MIN_JITTER_VALUES_PER_LEVEL = 2
MAX_GRID_VALUES_PER_LEVEL = 5


def round_to_planned_levels(
    values: FloatArray, trial_counts: FloatArray, planned_levels: FloatArray
) -> FloatArray:
    """Return the nominal level of each of the distinct `values`. `planned_levels` is ascending.

    A value takes the nearest planned level if it is within `ROUNDING_OFFSET` of it, occurs once, or is
    one of many that scatter around the planned levels. Any other value is a separate level.

    `trial_counts` is the number of trials at each of `values`. An offset is a value's distance from the
    nearest planned level, as a fraction of the step between the planned levels around it.
    """
    nearest_levels = planned_levels[np.abs(values[:, None] - planned_levels).argmin(axis=1)]
    if len(planned_levels) == 1:
        return np.where(trial_counts == 1, nearest_levels, values)
    steps = np.diff(planned_levels)
    step_indices = (planned_levels.searchsorted(values) - 1).clip(0, len(steps) - 1)
    # Nine decimals remove floating-point error before the comparisons with the limits.
    offsets = np.round(np.abs(values - nearest_levels) / steps[step_indices], 9)
    is_in_range = offsets <= MAX_OFFSET
    if is_in_range.any() and _is_jittered(
        nearest_levels[is_in_range], offsets[is_in_range], trial_counts[is_in_range]
    ):
        return np.where(is_in_range, nearest_levels, values)
    is_isolated = (trial_counts == 1) & (offsets < MAX_OFFSET)
    return np.where((offsets <= ROUNDING_OFFSET) | is_isolated, nearest_levels, values)


def _is_jittered(nearest_levels: FloatArray, offsets: FloatArray, trial_counts: FloatArray) -> bool:
    """Return whether distinct values scatter around the planned levels, instead of forming a finer grid.

    Each array has one entry per distinct stimulus value: its nearest planned level, its distance from that
    level as a fraction of the step between levels, and its number of trials.
    """
    values_per_level = len(nearest_levels) / len(np.unique(nearest_levels))
    if values_per_level > MAX_GRID_VALUES_PER_LEVEL:
        return True
    # Whether the mean offset over the trials is below the limit.
    is_clustered = offsets @ trial_counts < MAX_MEAN_JITTER_OFFSET * trial_counts.sum()
    return bool(values_per_level > MIN_JITTER_VALUES_PER_LEVEL and is_clustered)
