"""Participants' logs as one table, which is saved as trials.csv."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from sim.core.arrays import BoolArray, Categorical
from sim.protocols.log import Column, Label, Log, TrialRun

LEADING_COLUMNS = ("participant", "group", "task", "phase", "block", "trial", "onset_s", "modality")

TrialColumns = dict[str, Any]
"""A table as arrays by name, since building a DataFrame costs more than a fast test.

A text column is a `Categorical`, in which the code -1 is a missing value.
"""


def build_trials_table(logs: Iterable[tuple[str, str, Log]]) -> pd.DataFrame:
    """Return one row per trial of `logs`, each of which is (participant name, group name, log)."""
    return to_data_frame(build_trial_columns(logs))


def build_trial_columns(
    logs: Iterable[tuple[str, str, Log]], column_names: Collection[str] | None = None
) -> TrialColumns:
    """Return the concatenated columns of `logs` by name: all, or only those in `column_names`.

    Each of `logs` is (participant name, group name, log). The `LEADING_COLUMNS` come first.
    """
    runs: list[TrialRun] = []
    for participant_name, group_name, log in logs:
        runs += _add_identifying_columns(participant_name, group_name, log)
    distinct_schemas = dict.fromkeys(tuple(run.columns) for run in runs)
    names = list(dict.fromkeys(chain.from_iterable(distinct_schemas)))
    if column_names is not None:
        names = [name for name in names if name in column_names]
    leading_names = [name for name in LEADING_COLUMNS if name in names]
    return {name: _concatenate_column(name, runs) for name in dict.fromkeys(leading_names + names)}


def to_data_frame(columns: TrialColumns) -> pd.DataFrame:
    """Convert `columns`. Each distinct label becomes a pandas string once, which saves most of the cost."""
    text_columns = {
        name: pd.Series(column.labels).array.take(column.codes, allow_fill=True)
        for name, column in columns.items()
        if isinstance(column, Categorical)
    }
    return pd.DataFrame(columns | text_columns, copy=False)


def list_levels(column: Any) -> list[Any]:
    """Return the distinct values that occur in `column`, without the missing value."""
    if isinstance(column, Categorical):
        count_by_code = np.bincount(column.codes + 1)[1:]  # drops the code -1
        return [column.labels[code] for code in count_by_code.nonzero()[0].tolist()]
    return list(pd.Series(column).dropna().unique().tolist())


def select_levels(columns: TrialColumns, name: str, levels: list[Any]) -> TrialColumns:
    """Return the trials that have one of `levels` in the column `name`."""
    return select_rows(columns, match_levels(columns[name], levels))


def match_levels(column: Any, levels: Collection[Any]) -> BoolArray:
    """Return the mask of the rows of `column` that have one of `levels`."""
    if isinstance(column, Categorical):
        return np.isin(column.codes, [code for code, label in enumerate(column.labels) if label in levels])
    return pd.Series(column).isin(levels).to_numpy(bool)


def select_rows(columns: TrialColumns, mask: BoolArray) -> TrialColumns:
    """Return the rows of `columns` where `mask` is true."""
    selected_columns: TrialColumns = {}
    for name, column in columns.items():
        if isinstance(column, Categorical):
            selected_columns[name] = Categorical(column.codes[mask], column.labels)
        else:
            selected_columns[name] = column[mask]
    return selected_columns


def _add_identifying_columns(participant_name: str, group_name: str, log: Log) -> Iterator[TrialRun]:
    """Yield the runs of `log` with `participant`, `group` and `trial`, which counts through all sessions."""
    first_trial_number = 1
    for run in log.runs:
        trial_numbers = np.arange(first_trial_number, first_trial_number + run.trial_count)
        columns = {
            "participant": participant_name,
            "group": group_name,
            "trial": trial_numbers,
            **run.columns,
        }
        yield TrialRun(run.trial_count, columns)
        first_trial_number += run.trial_count


def _concatenate_column(name: str, runs: list[TrialRun]) -> Any:
    """Concatenate the column `name` of `runs`, with missing values for the runs that do not have it."""
    if all(_is_text(run.columns.get(name, "")) for run in runs):
        return _concatenate_text_column(name, runs)
    arrays = [run.get_values(name) for run in runs if name in run.columns]
    # NumPy's kinds: b is Boolean, i and u are signed and unsigned integer, and f is float.
    dtype_kinds = {array.dtype.kind for array in arrays}
    if not dtype_kinds <= set("biuf"):  # labels of several types, such as 1 and "A" in a battery
        arrays = [array.astype(str) for array in arrays]
    values = np.concatenate(arrays)
    if dtype_kinds <= set("biu"):
        values = values.astype(np.int64)
    if len(arrays) == len(runs):
        return values
    has_value = np.repeat([name in run.columns for run in runs], [run.trial_count for run in runs])
    dtype = "Int64" if values.dtype.kind == "i" else None  # pandas' integer type with missing values
    sparse_column = pd.Series(values, np.flatnonzero(has_value), dtype=dtype)
    return sparse_column.reindex(range(len(has_value))).values


def _is_text(column: Column) -> bool:
    """Return whether `column` is a string or a `Categorical` of strings."""
    labels = column.labels if isinstance(column, Categorical) else [column]
    return all(isinstance(label, str) for label in labels)


def _concatenate_text_column(name: str, runs: list[TrialRun]) -> Categorical:
    """Concatenate the text column `name` of `runs`, with labels in order of first occurrence."""
    code_by_label: dict[Label, int] = {}
    # The code -1, a missing value, remains in the runs that do not have the column.
    codes = np.full(sum(run.trial_count for run in runs), -1)
    start = 0
    for run in runs:
        column = run.columns.get(name)
        stop = start + run.trial_count
        if isinstance(column, Categorical):
            new_codes = [code_by_label.setdefault(label, len(code_by_label)) for label in column.labels]
            codes[start:stop] = np.array(new_codes).take(column.codes)
        elif isinstance(column, str):
            codes[start:stop] = code_by_label.setdefault(column, len(code_by_label))
        start = stop
    return Categorical(codes, list(code_by_label))
