"""Tasks that compare intervals. The response is the index of an interval."""

from typing import Literal, override

import numpy as np

from sim.core.arrays import FloatArray, IntArray
from sim.core.jit import jit
from sim.participants.interface import Responses
from sim.participants.observers import Percept, Sensed, TrialTraits
from sim.participants.tasks import Task, UntimedTask


class TwoIntervals(UntimedTask):
    """Choose the interval in which the estimate of the first cue is greater."""

    name = "2ifc"
    intervals = 2
    choices = 2

    @override
    def decide_responses(
        self, percept: Percept, sensed: Sensed, traits: TrialTraits, deviates: FloatArray
    ) -> Responses:
        """Respond 1 where the first cue's estimate is greater in the second interval, and else 0."""
        first_estimates, second_estimates = percept.estimates[0]
        return Responses((second_estimates > first_estimates).astype(np.int64))


class Oddity(UntimedTask):
    """Choose the one of three intervals that differs from the other two."""

    name = "oddity"
    intervals = 3
    choices = 3

    @override
    def decide_responses(
        self, percept: Percept, sensed: Sensed, traits: TrialTraits, deviates: FloatArray
    ) -> Responses:
        """Respond with the index of the interval outside the closest pair of `percept.estimates`."""
        # Contiguous and writable, so that the kernel is compiled for one array type.
        return Responses(find_odd_interval(np.require(percept.estimates, float, ["C", "W"])))


@jit
def find_odd_interval(estimates: FloatArray) -> IntArray:
    """Return each trial's interval outside the closest pair of `estimates` [cue, interval, trial].

    This is the triangular rule.
    """
    cue_count, _, trial_count = estimates.shape
    pair_distances = np.zeros((3, trial_count))  # squared; [the interval that the pair omits, trial]
    for cue in range(cue_count):
        for trial in range(trial_count):
            first, second, third = (
                estimates[cue, 0, trial],
                estimates[cue, 1, trial],
                estimates[cue, 2, trial],
            )
            pair_distances[0, trial] += (second - third) ** 2
            pair_distances[1, trial] += (first - third) ** 2
            pair_distances[2, trial] += (first - second) ** 2
    odd_intervals = np.empty(trial_count, np.int64)
    for trial in range(trial_count):  # a branchless argmin, since branches would be unpredictable
        is_third = int(pair_distances[2, trial] < min(pair_distances[0, trial], pair_distances[1, trial]))
        is_second = int(pair_distances[1, trial] < pair_distances[0, trial])
        odd_intervals[trial] = 2 * is_third + (1 - is_third) * is_second
    return odd_intervals


Comparison = Literal["2ifc", "oddity"]
COMPARISONS: dict[str, Task] = {task.name: task for task in (TwoIntervals(), Oddity())}
