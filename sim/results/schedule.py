"""The result of `schedule`."""

from dataclasses import dataclass
from typing import override

import pandas as pd

from sim.core.formatting import format_count
from sim.results.result import Result


@dataclass(frozen=True, repr=False)
class ScheduleResult(Result):
    """A trial list for each participant of the cohort.

    Attributes
    ----------
    lists : dict of str to pandas.DataFrame
        The trials of each participant, by name.
    table : pandas.DataFrame
        A row for each list, with its participant, group, file and number of trials.
    """

    command = "schedule"

    lists: dict[str, pd.DataFrame]
    table: pd.DataFrame

    @override
    def get_tables(self) -> dict[str, pd.DataFrame]:
        file_stems = self.table["file"].str.removesuffix(".csv")
        return dict(zip(file_stems, self.lists.values(), strict=True))

    def __repr__(self) -> str:
        trial_counts = self.table["trials"].agg(["min", "max"])
        count_range = " to ".join(dict.fromkeys(f"{count:,}" for count in trial_counts))
        return f"{format_count(len(self.lists), 'list')} of {count_range} trials."
