"""The z score of a population's error in each contrast between two of a pilot's conditions.

A condition is a display at one absolute disparity or, if its disparity is constant, at one level. A contrast
compares two conditions of one group and question that differ in either the display or that value.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from sim.core.arrays import FloatArray
from sim.fitting.discrepancy.residuals import DisplayResiduals
from sim.participants.tasks.questions import LeftRight, Localise

MIN_PARTICIPANT_COUNT = 2  # with trials in both conditions of a contrast


class _Condition(NamedTuple):
    """Each participant's mean residual in one condition, which is NaN without trials."""

    residuals: FloatArray
    variances: FloatArray  # of `residuals`, from trial noise


def compute_contrast_z_scores(displays: Sequence[DisplayResiduals]) -> FloatArray:
    """Return the population's error in each contrast among `displays`, in standard errors of trial noise.

    All of `displays` have the same task and outcome.
    """
    conditions_by_factor: dict[object, list[_Condition]] = {}
    for residuals in displays:
        for value_key, condition in _iterate_conditions(residuals):
            conditions_by_factor.setdefault(residuals, []).append(condition)
            conditions_by_factor.setdefault((residuals.group.responses.group_index, value_key), []).append(
                condition
            )
    z_scores = []
    for conditions in conditions_by_factor.values():
        for first, second in combinations(conditions, 2):
            differences = first.residuals - second.residuals
            variance = np.nansum(first.variances + second.variances)
            if np.isfinite(differences).sum() >= MIN_PARTICIPANT_COUNT and variance > 0:
                z_scores.append(np.nansum(differences) / np.sqrt(variance))
    return np.array(z_scores)


def _iterate_conditions(residuals: DisplayResiduals) -> Iterator[tuple[tuple[str, float], _Condition]]:
    """Yield each condition of a display, after the name and the value of the coordinate that defines it."""
    display = residuals.display
    if len(display.disparities.values) > 1:
        name, cell_values, signs = "disparity", abs(display.cell_disparities), _compute_signs(residuals)
    else:
        name, cell_values, signs = "level", display.cell_levels, np.ones(len(display.cell_levels))
    for value in np.unique(cell_values).tolist():
        weights = np.where(cell_values == value, signs, 0)
        trial_counts = residuals.trial_counts @ abs(weights)
        trial_counts[trial_counts == 0] = np.nan
        mean_residuals = residuals.residual_sums @ weights / trial_counts
        yield (
            (name, value),
            _Condition(mean_residuals, residuals.variance_sums @ abs(weights) / trial_counts**2),
        )


def _compute_signs(residuals: DisplayResiduals) -> FloatArray:
    """Return the sign [cell] that makes a response a score: accuracy, or the bias towards the other cues."""
    display = residuals.display
    levels = display.cell_levels
    if residuals.outcome != "response" or not display.asked_cue:
        return np.ones(len(levels))
    asked_values = display.compute_cue_values(levels, display.cell_disparities)[display.asked_cue]
    if isinstance(display.task, Localise):
        return np.where(levels >= asked_values, 1.0, -1.0)
    assert isinstance(display.task, LeftRight)
    return np.asarray(np.nan_to_num(2 * display.task.compute_correct_responses(asked_values) - 1))
