"""The summary statistics of a study: the mean and SD of each measure over each group's participants."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sim.core.arrays import FloatArray
from sim.protocols.analysis.cohort import Cohort
from sim.protocols.log import MeasureKey
from sim.simulation.batch import StudyBatch

LOG_SCALED_MEASURES = ("threshold",)


@dataclass(frozen=True)
class SummaryStatistics:
    """Defines the statistics. They include excluded participants, in real and simulated studies alike."""

    cells: list[tuple[int, MeasureKey]]  # a group's index, and a measure with its factor levels
    group_sizes: Sequence[int]

    @classmethod
    def from_cohort(cls, cohort: Cohort) -> SummaryStatistics:
        """Return the statistics that the first study of `cohort` defines, with that study's group sizes.

        A cell is a measure at one combination of factor levels, in one group. `cohort` must not contain
        probes of a simulated participant's internal state, which real participants lack.
        """
        cells = [
            (int(group_index), cohort.cells[cell_index])
            for group_index, cell_index in np.argwhere(cohort.group_has_cell)
        ]
        return cls(cells, cohort.is_present[0].sum(axis=1).tolist())

    def summarize_batch(self, batch: StudyBatch) -> FloatArray:
        """Return the statistics [study, summary] of `batch`, with NaN for a study that failed."""
        # `hours` is [study, group, participant], and has NaN where the simulation failed.
        has_failed = np.isnan(batch.hours.sum(axis=(1, 2)))
        return np.where(has_failed[:, None], np.nan, self.summarize_cohort(batch.cohort))

    def summarize_cohort(self, cohort: Cohort) -> FloatArray:
        """Return the summary statistics [study, summary] of the participants' measures in `cohort`.

        A cell is a measure at one combination of factor levels, in one group. Each has two adjacent
        summaries: the mean over participants, and the square root of their SD, which is nearer to normal than
        the SD.
        """
        summaries = np.full((len(cohort.values), len(self.cells), 2), np.nan)
        cohort_indices = {measure_key: index for index, measure_key in enumerate(cohort.cells)}
        with warnings.catch_warnings(action="ignore"):  # about cells with fewer than two participants
            for cell_index, (group_index, measure_key) in enumerate(self.cells):
                if measure_key not in cohort_indices:
                    continue
                group_size = self.group_sizes[group_index]
                participant_values = cohort.values[:, group_index, :group_size, cohort_indices[measure_key]]
                measure, _factor_levels = measure_key
                if measure in LOG_SCALED_MEASURES:
                    participant_values = np.log(participant_values)
                summaries[:, cell_index, 0] = np.nanmean(participant_values, axis=1)
                summaries[:, cell_index, 1] = np.nanstd(participant_values, axis=1, ddof=1) ** 0.5
        return summaries.reshape(len(summaries), -1)

    def tabulate_means(self, groups: Sequence[str], columns: Mapping[str, FloatArray]) -> pd.DataFrame:
        """Return a row for each group, measure and combination of factor levels, with the measure's means.

        `groups` are the group names. `columns` maps each output column to summary statistics [summary], in
        which means and roots of SDs alternate. The mean of a threshold is geometric.
        """
        rows = [
            {"group": groups[group_index], **dict(factor_levels), "measure": measure}
            for group_index, (measure, factor_levels) in self.cells
        ]
        table = pd.DataFrame(rows, dtype=object).convert_dtypes()
        table = table[[*table.columns.drop("measure"), "measure"]]
        is_log_scaled = np.array(
            [measure in LOG_SCALED_MEASURES for _group, (measure, _levels) in self.cells]
        )
        means_by_column = {}
        for name, summaries in columns.items():
            means = summaries[::2]
            means_by_column[name] = np.exp(means, where=is_log_scaled, out=means.copy())
        return table.assign(**means_by_column)
