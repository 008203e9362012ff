"""The conversion of trials or counts to the counts that psychometric functions are fitted to."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Unpack

import numpy as np
import pandas as pd

from sim.core.arrays import BoolArray, FloatArray, IntArray
from sim.core.errors import InputError, format_option
from sim.stats.psychometric.counts import aggregate_counts
from sim.stats.psychometric.curves import check_task
from sim.tables.formats.files import TableSources
from sim.tables.options import ReadingOptions
from sim.tables.table.input_table import InputTable
from sim.tables.table.omissions import validate_omissions
from sim.tables.table.reader import read_table

DEFAULT_LABEL = "all"
"""The subject or condition of a table without that column."""
MAX_CELL_COUNT = 50_000_000
CRITICAL_Z = 2.33  # a one-sided p of .01

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class CountTable:
    """Labelled psychometric counts. The arrays are [subject, condition, level], with levels ascending.

    A total of 0 pads a shorter or absent curve.
    """

    task: str
    subjects: list[str]
    conditions: list[str]
    levels: FloatArray
    hits: FloatArray
    totals: FloatArray
    factors: dict[str, list[str]] = field(default_factory=dict)  # each factor's label in each condition

    def describe_half_curve(self, falling: bool = False) -> str:
        """Describe the evidence that the curves rise from 0.5 instead of 0, or return "" if there is none.

        Such hits count correct responses. If `falling`, a curve starts at its highest level. The arrays are
        [subject, condition, level], and all curves are pooled.
        """
        totals = self.totals[..., ::-1] if falling else self.totals
        hits = self.hits[..., ::-1] if falling else self.hits
        is_first_quarter = totals.cumsum(2) - totals < totals.sum(2, keepdims=True) / 4  # of a curve's trials
        start_trial_count = totals[is_first_quarter].sum()
        start_proportion = hits[is_first_quarter].sum() / max(start_trial_count, 1)
        overall_proportion = hits.sum() / max(totals.sum(), 1)
        start_z = (2 * start_proportion - 1) * start_trial_count**0.5  # against a proportion of 0.5
        overall_z = (2 * overall_proportion - 1) * totals.sum() ** 0.5
        # The start is close to 0.5, or else it is not significantly below 0.5 and most responses are hits.
        starts_at_half = start_proportion > 0.45 or (
            start_proportion > 0.35 and start_z > -CRITICAL_Z and overall_proportion > 0.65
        )
        if not (starts_at_half and start_proportion < overall_proportion and overall_z > CRITICAL_Z):
            return ""
        start_levels = "highest" if falling else "lowest"
        return (
            f"even at the {start_levels} levels {start_proportion:.0%} of the responses are 1, "
            "so this is half a curve"
        )


def read_counts(
    files: TableSources,
    *,
    task: str,
    level: str,
    response: str,
    total: str | None = None,
    rest: str | None = None,
    subject: str | None = None,
    condition: str | Sequence[str] | None = None,
    **reading: Unpack[ReadingOptions],
) -> CountTable:
    """Read the counts of each subject, condition and level. The keyword arguments but `task` name columns.

    `response` is 0 or 1 in each trial. With `total`, or with `rest`, which counts the other response, it is a
    count.
    """
    check_task(task)
    if total and rest:
        raise InputError(f"give {format_option('total')} or {format_option('rest')}, not both")
    factors = [condition] if isinstance(condition, str) else list(condition or ())
    if "" in factors:
        raise InputError(f"{format_option('condition')} must name a column, but is empty")
    label_columns = [name for name in (subject, *factors) if name]
    outcome_columns = [name for name in (response, total, rest) if name]
    table = read_table(
        files, [*label_columns, level, *outcome_columns], participant_columns=[subject or "file"], **reading
    )
    count_column = total or rest
    if not count_column:
        _validate_recorded_responses(table, task, level, response)
    rows = table.select_complete_rows(labels=label_columns, numbers=[level], outcomes=outcome_columns)
    if count_column:
        hits, totals = _parse_counts(table, rows, response, count_column, includes_hits=bool(total))
    else:
        hits = _parse_binary_responses(table, rows, response, task)
        totals = np.ones(len(rows))
    table.rows.log_summary()

    subject_indices, subjects = _factorize_combinations(rows, [subject] if subject else [])
    condition_indices, conditions = _factorize_combinations(rows, factors)
    # Each row's curve, as a flat index into [subject, condition].
    curve_indices = subject_indices * len(conditions) + condition_indices
    shape = (len(subjects), len(conditions))
    max_level_count = int(rows[level].groupby(curve_indices).nunique().max())
    if len(subjects) * len(conditions) * max_level_count > MAX_CELL_COUNT:
        raise InputError(
            f"{(*shape, max_level_count)} subjects, conditions and levels exceed the limit of "
            f"{MAX_CELL_COUNT:,} cells"
        )
    counts = aggregate_counts(shape, curve_indices, rows[level].to_numpy(), hits, totals)
    return CountTable(
        task=task,
        subjects=[", ".join(labels) for labels in subjects],
        conditions=[", ".join(labels) for labels in conditions],
        levels=counts.levels,
        hits=counts.hits,
        totals=counts.totals,
        factors={name: [labels[index] for labels in conditions] for index, name in enumerate(factors)},
    )


def _validate_recorded_responses(
    table: InputTable, task: str, level_column: str, response_column: str
) -> None:
    """Raise if `response_column` records only one of two responses in the rows with a stimulus level."""
    responses = table.columns.parse_numbers(response_column, is_outcome=True)
    has_level = ~np.isnan(table.columns.parse_numbers(level_column))
    response_codes, _distinct_responses = pd.factorize(responses[has_level])
    # In an oddity task `response_column` is a score, whose rare 0 is an error and not a stray key press.
    validate_omissions(
        table.concatenated_sheets.title, response_column, response_codes, allow_stray_keys=task != "oddity"
    )


def _parse_counts(
    table: InputTable, rows: pd.DataFrame, hit_column: str, count_column: str, *, includes_hits: bool
) -> tuple[FloatArray, FloatArray]:
    """Return each row's hits and total. `count_column` has the total if `includes_hits`, else the misses.

    Hits are the counts in `hit_column`. `rows` holds the parsed columns of the included rows of `table`.
    """
    for name in (hit_column, count_column):
        counts = rows[name].to_numpy()
        _reject_invalid_rows(table, rows, name, (counts < 0) | (counts % 1 != 0), "is not a count of trials")
    hits = rows[hit_column].to_numpy()
    totals = rows[count_column].to_numpy() + (0 if includes_hits else hits)
    _reject_invalid_rows(table, rows, hit_column, hits > totals, f"is more than {count_column}")
    return hits, totals


def _parse_binary_responses(table: InputTable, rows: pd.DataFrame, response: str, task: str) -> FloatArray:
    """Return the column `response` as 0 and 1. In a two-interval task ("2ifc") it may be coded as 1 and 2."""
    responses = rows[response].to_numpy(float)
    # Two intervals, or left and right, are often 1 and 2; a 0 among those is then a timeout.
    is_one_based = (
        task == "2ifc" and (responses == 2).sum() > (responses == 0).sum() and (responses == 1).any()
    )
    low_code = 1 if is_one_based else 0
    description = (
        f"is neither {low_code} nor {low_code + 1}; assign it a value with {format_option('recode')}, "
        f"exclude such rows with {format_option('missing')}, or give {format_option('total')} for counts"
    )
    _reject_invalid_rows(table, rows, response, ~np.isin(responses, (low_code, low_code + 1)), description)
    if is_one_based:
        logger.warning('%s holds 1 and 2: 2 is taken as "the comparison is greater".', response)
    return np.asarray(responses - low_code)


def _reject_invalid_rows(
    table: InputTable, rows: pd.DataFrame, name: str, is_invalid: BoolArray, description: str
) -> None:
    """Raise for the first invalid row, with its value in the column `name` and then `description`."""
    if is_invalid.any():
        row_index = int(is_invalid.argmax())
        location = table.rows.format_location(row_index)
        raise InputError(f"{location}: {rows[name][row_index]:g} in the column {name} {description}")


def _factorize_combinations(rows: pd.DataFrame, factors: list[str]) -> tuple[IntArray, list[tuple[str, ...]]]:
    """Return each row's index among the combinations of `factors` that occur, and those combinations."""
    if not factors:
        return np.zeros(len(rows), np.int64), [(DEFAULT_LABEL,)]
    combination_indices = rows.groupby(factors, observed=True).ngroup().to_numpy()
    _, first_rows = np.unique(combination_indices, return_index=True)
    combinations = rows[factors].iloc[first_rows].itertuples(index=False, name=None)
    return np.asarray(combination_indices, np.int64), list(combinations)
