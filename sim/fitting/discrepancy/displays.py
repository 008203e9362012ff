"""Sorts a pilot's rows into displays, and each display's rows into cells of similar stimuli."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sim.core.arrays import FloatArray, IntArray
from sim.participants.discrepancy.correction import get_asked_cue, get_quality_indices
from sim.participants.discrepancy.kernels import hash_displays, locate_stimuli
from sim.participants.interface import CueTrials
from sim.participants.tasks import Task

# The distinct levels or disparities beyond which they are binned, by the number of those two that vary.
MAX_BIN_COUNTS = {0: 1, 1: 20, 2: 15}
SIGNIFICANT_DIGITS = 8  # of an axis, relative to the largest stimulus value


class Axis(NamedTuple):
    """The levels or the disparities of a display."""

    values: FloatArray  # [bin], ascending
    bin_indices: IntArray  # [row]


@dataclass(frozen=True, eq=False)
class PilotDisplay:
    """The rows of one group that have the same task, presented cues and qualities."""

    task: Task
    shown: dict[str, str]  # the quality of each presented cue, or ""
    rows: IntArray
    levels: Axis
    disparities: Axis

    @property
    def asked_cue(self) -> str:
        """The cue that the task asks about, or "" if it has no choice."""
        return get_asked_cue(self.task, list(self.shown))

    @cached_property
    def _cells(self) -> tuple[IntArray, IntArray]:
        """The flat index [cell] of each occupied pair of bins in [disparity, level], and each row's cell."""
        flat_indices = self.disparities.bin_indices * len(self.levels.values) + self.levels.bin_indices
        return np.unique(flat_indices, return_inverse=True)

    @property
    def cell_indices(self) -> IntArray:
        """The cell of each of `rows`."""
        return self._cells[1]

    @property
    def cell_levels(self) -> FloatArray:
        """The level of each cell."""
        return self.levels.values[self._cells[0] % len(self.levels.values)]

    @property
    def cell_disparities(self) -> FloatArray:
        """The disparity of each cell."""
        return self.disparities.values[self._cells[0] // len(self.levels.values)]

    def compute_cue_values(self, levels: FloatArray, disparities: FloatArray) -> dict[str, FloatArray]:
        """Return the values of each presented cue that have the given `levels` and `disparities`."""
        later_values = levels + disparities / len(self.shown)
        first_name, *later_names = self.shown
        return {first_name: later_values - disparities} | dict.fromkeys(later_names, later_values)


def find_displays(trials: CueTrials, trial_counts: FloatArray) -> list[PilotDisplay]:
    """Return the displays of `trials`, each of which asks one task and stands for `trial_counts` trials."""
    display_hashes = hash_displays(trials.values, get_quality_indices(trials))
    task_indices = trials.response_task_indices
    rows_by_key: dict[tuple[str, str, tuple[tuple[str, str], ...]], list[IntArray]] = {}
    for task_index, task in enumerate(trials.tasks):
        task_rows = np.flatnonzero(task_indices == task_index)
        for display_hash in np.unique(display_hashes[task_rows]):
            rows = task_rows[display_hashes[task_rows] == display_hash]
            shown = _describe_display(trials, rows[0])
            key = (task.name, get_asked_cue(task, list(shown)), tuple(shown.items()))
            rows_by_key.setdefault(key, []).append(rows)
    return [
        _build_display(trials, trial_counts, np.concatenate(row_arrays))
        for row_arrays in rows_by_key.values()
    ]


def _describe_display(trials: CueTrials, row: int) -> dict[str, str]:
    """Return the quality, or "", of each cue that `trials` present in `row`."""
    shown = {}
    for cue_index, cue in enumerate(trials.cues):
        if np.isfinite(trials.values[row, 0, cue_index]):
            quality_index = -1 if trials.quality is None else trials.quality[row, cue_index]
            shown[cue.name] = (*cue.qualities, "")[quality_index]
    return shown


def _build_display(trials: CueTrials, trial_counts: FloatArray, rows: IntArray) -> PilotDisplay:
    """Return the display of `rows`, with its stimuli binned."""
    values = trials.values[rows]
    coordinates = locate_stimuli(values, int(np.isfinite(values[0, 0]).argmax()))
    magnitude = int(np.log10(np.nanmax(abs(values)) or 1))
    levels, disparities = coordinates.round(SIGNIFICANT_DIGITS - magnitude) + 0.0  # without -0.0
    max_bin_count = MAX_BIN_COUNTS[int(np.ptp(levels) > 0) + int(np.ptp(disparities) > 0)]
    return PilotDisplay(
        trials.tasks[trials.response_task_indices[rows[0]]],
        _describe_display(trials, rows[0]),
        rows,
        _bin_coordinates(levels, trial_counts[rows], max_bin_count),
        _bin_coordinates(disparities, trial_counts[rows], max_bin_count),
    )


def _bin_coordinates(coordinates: FloatArray, trial_counts: FloatArray, max_bin_count: int) -> Axis:
    """Return the distinct `coordinates`, or else the means of bins with about equal `trial_counts`."""
    distinct_values, value_indices = np.unique(coordinates, return_inverse=True)
    if len(distinct_values) <= max_bin_count:
        return Axis(distinct_values, value_indices)
    value_counts = np.bincount(value_indices, trial_counts)
    quantiles = (value_counts.cumsum() - value_counts / 2) / value_counts.sum()
    _, bins_by_value = np.unique((quantiles * max_bin_count).astype(int), return_inverse=True)
    bin_sums = np.bincount(bins_by_value, distinct_values * value_counts)
    return Axis(bin_sums / np.bincount(bins_by_value, value_counts), bins_by_value[value_indices])
