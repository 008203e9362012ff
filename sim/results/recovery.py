"""The result of `recover`."""

from dataclasses import dataclass
from typing import override

import pandas as pd

from sim.results.result import ReportableResult


@dataclass(frozen=True, repr=False)
class RecoveryResult(ReportableResult):
    """The recovery of a scenario's parameters and of its observer.

    Attributes
    ----------
    scenario : Scenario
        The scenario that was simulated, whose values are the truth.
    table : pandas.DataFrame
        For each parameter: its `true` value, the `bias` and `rmse` of its estimates, the median `width` and
        the `coverage` of their 95% intervals, and the number of studies whose fit `failed`.
    estimates : pandas.DataFrame
        The estimate and interval of each parameter in each study.
    confusion : pandas.DataFrame
        The `share` of each `simulated` model's studies in which each model is `chosen`. Empty if there is no
        alternative model.
    method : str
        A description of the studies and of the method that refitted them.
    folder : pathlib.Path or None
        The output directory, or None if `out` was not given.
    warnings : list of str
        The warnings that the command logged.
    """

    command = "recover"

    table: pd.DataFrame
    estimates: pd.DataFrame
    confusion: pd.DataFrame
    method: str

    @override
    def get_tables(self) -> dict[str, pd.DataFrame]:
        return {"recovery": self.table, "estimates": self.estimates, "confusion": self.confusion}

    def __repr__(self) -> str:
        return f"{self.method}\n{self.table.to_string(index=False, float_format='{:.3g}'.format)}"
