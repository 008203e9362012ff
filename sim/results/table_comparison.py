"""The first difference between a saved result table and its rerun."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from sim.core.arrays import FloatArray
from sim.results.tolerances import parse_numbers

ROW_KEY_COLUMNS = ("participant", "trial", "measure", "test")


def find_first_difference(
    saved: pd.DataFrame, rerun: pd.DataFrame, get_tolerances: Callable[[str], FloatArray]
) -> str | None:
    """Describe the first difference between two tables of categorical text, or return None if they agree.

    `get_tolerances(column)` returns the absolute tolerance for each row, by its label in `rerun.index`.
    """
    if missing_columns := [column for column in rerun if column not in saved]:
        return f"the saved file has no column {missing_columns[0]}"
    if extra_columns := [column for column in saved if column not in rerun]:
        return f"the rerun has no column {extra_columns[0]}"
    row_count = min(len(saved), len(rerun))
    differences = _find_different_cells(saved[:row_count], rerun[:row_count], get_tolerances)
    changed_rows = differences.any(axis=1)
    if changed_rows.any():
        row_index = int(changed_rows.argmax())
        saved_row, rerun_row = saved.iloc[row_index], rerun.iloc[row_index]
        changes = [
            f"{column} was {saved_row[column] or 'empty'}, now {rerun_row[column] or 'empty'}"
            for column in differences.columns[differences.iloc[row_index]]
        ]
        location = _describe_row(rerun, row_index)
        return f"{location}: {'; '.join(changes)} ({changed_rows.sum():,} of {row_count:,} rows differ)"
    if len(saved) != len(rerun):
        location = _describe_row(max(saved, rerun, key=len), row_count)
        return f"{len(saved):,} rows were saved and the rerun has {len(rerun):,}; they part at {location}"
    return None


def _find_different_cells(
    saved: pd.DataFrame, rerun: pd.DataFrame, get_tolerances: Callable[[str], FloatArray]
) -> pd.DataFrame:
    """Return a Boolean table of the cells in which `saved` and `rerun` differ both as text and as numbers.

    `get_tolerances(column)` returns the absolute tolerance for each row, by its label in `rerun.index`.
    """
    differences = pd.DataFrame()
    for column in rerun.columns:
        is_different = saved[column].to_numpy(object) != rerun[column].to_numpy(object)
        if is_different.any():
            with np.errstate(all="ignore"):
                distances = np.abs(parse_numbers(saved, column) - parse_numbers(rerun, column))
                is_close = np.isfinite(distances) & (distances <= get_tolerances(column)[rerun.index])
            is_different &= ~is_close
        differences[column] = is_different
    return differences


def _describe_row(table: pd.DataFrame, row_index: int) -> str:
    """Return the key columns of a row and its line number in the CSV file, whose line 1 is the header."""
    keys = [f"{column} {table[column].iloc[row_index]}" for column in ROW_KEY_COLUMNS if column in table]
    return ", ".join([*keys, f"line {row_index + 2}"])
