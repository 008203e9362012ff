"""The conversion of a long-format table to one mean for each subject and cell."""

import logging
from collections.abc import Sequence
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd

from sim.core.arrays import BoolArray, FloatArray, IntArray
from sim.core.errors import InputError, format_option
from sim.core.formatting import format_list
from sim.stats.hypothesis_tests.factorial_anova import MAX_CELLS
from sim.tables.table.input_table import InputTable

MAX_LISTED_SUBJECT_COUNT = 50  # in a message about incomplete subjects
MAX_LISTED_ID_COUNT = 5  # in a warning about recurring ids

type LevelsByFactor = dict[str, list[str]]

logger = logging.getLogger(__name__)


class SubjectMeans(NamedTuple):
    """The dependent variable of a factorial design."""

    values: FloatArray  # [subject, *within-subject levels]
    names: list[str]  # empty if each row is a subject
    between_codes: dict[str, IntArray]  # each subject's level, by between-subjects factor
    levels: LevelsByFactor  # of every factor


def compute_subject_means(
    table: InputTable,
    dv: str,
    subject: str | None,
    between: Sequence[str] = (),
    within: Sequence[str] = (),
    drop_incomplete: bool = False,
) -> SubjectMeans:
    """Average the column `dv` for each subject and cell of the `within` factors.

    A subject is an id of the column `subject` within one cell of the `between` factors, or else a row. A cell
    is a combination of factor levels. A subject who lacks a `within` cell is an error or, with
    `drop_incomplete`, is excluded.
    """
    if within and not subject:
        raise InputError(
            f"{format_option('subject')} must name the column that matches rows across {format_list(within)}"
        )
    id_columns = [subject] if subject else []
    label_columns = [*id_columns, *between, *within]
    rows = table.select_complete_rows(labels=label_columns, outcomes=[dv])
    labels = {name: table.columns.parse_labels(name) for name in label_columns}
    between_levels = {factor: labels[factor].categories.tolist() for factor in between}
    within_levels = {factor: labels[factor].categories.tolist() for factor in within}
    _validate_levels(table, between_levels, within_levels)

    subject_codes = (
        _encode_cells(labels, [*between, *id_columns], len(rows)) if subject else np.arange(len(rows))
    )
    _, first_rows, subject_indices = np.unique(subject_codes, return_index=True, return_inverse=True)
    names = []
    if subject:
        group_labels = {factor: labels[factor][first_rows] for factor in between}
        names = _build_subject_names(subject, labels[subject][first_rows], group_labels)

    cell_count = _count_cells(within_levels)
    cell_indices = _encode_cells(labels, within, len(rows))
    # Each row's flat index into [subject, within-subject cell].
    subject_cell_indices = subject_indices * cell_count + cell_indices
    means = rows[dv].groupby(subject_cell_indices).mean()
    is_incomplete = np.bincount(means.index // cell_count) < cell_count  # [subject]
    if is_incomplete.any():
        name_list = format_list(
            (names[index] for index in np.flatnonzero(is_incomplete)), MAX_LISTED_SUBJECT_COUNT
        )
        if drop_incomplete and not is_incomplete.all():
            table.rows.exclude_rows(
                is_incomplete[subject_indices], f"of {subject} {name_list}, who lack a cell"
            )
            return compute_subject_means(table, dv, subject, between, within)
        example_index = int(is_incomplete.argmax())
        empty_cell = _describe_first_empty_cell(within_levels, cell_indices[subject_indices == example_index])
        raise InputError(
            f"{dv} is missing in some cell for {subject} {name_list} ({names[example_index]} has none for "
            f"{empty_cell}); {_describe_incomplete_remedy(within_levels, is_incomplete)}"
        )

    group_indices = _encode_cells(labels, between, len(rows))[first_rows]
    if empty_group := _describe_first_empty_cell(between_levels, group_indices):
        raise InputError(f"no participant has {empty_group}, and a Type III test needs every cell")
    if len(means) < len(rows):
        _log_averaging(subject, np.bincount(subject_cell_indices))
    return SubjectMeans(
        values=means.to_numpy().reshape(len(first_rows), *map(len, within_levels.values())),
        names=names,
        between_codes={factor: labels[factor].codes[first_rows].astype(np.int64) for factor in between},
        levels=between_levels | within_levels,
    )


def _count_cells(levels: LevelsByFactor) -> int:
    """Return the number of combinations of `levels`."""
    return prod(map(len, levels.values()))


def _validate_levels(
    table: InputTable, between_levels: LevelsByFactor, within_levels: LevelsByFactor
) -> None:
    """Raise if a factor has one level, or either set of factors has too many combinations of levels."""
    for factor, factor_levels in (between_levels | within_levels).items():
        if len(factor_levels) < 2:
            raise InputError(
                f"{factor} has only the level {factor_levels[0]}, so there is nothing to compare. "
                f"{table.rows.format_summary()}"
            )
    for levels in (between_levels, within_levels):
        cell_count = _count_cells(levels)
        if cell_count > MAX_CELLS:
            raise InputError(
                f"{' x '.join(levels)} has {cell_count:,} cells, over the limit of {MAX_CELLS:,}"
            )


def _encode_cells(labels: dict[str, pd.Categorical], factors: Sequence[str], row_count: int) -> IntArray:
    """Return each row's flat index into the crossing of `factors`, of which the last varies fastest."""
    cell_indices = np.zeros(row_count, np.int64)
    for factor in factors:
        cell_indices = cell_indices * len(labels[factor].categories) + labels[factor].codes
    return cell_indices


def _describe_first_empty_cell(levels: LevelsByFactor, filled_indices: IntArray) -> str:
    """Return the first combination of `levels` whose flat index is not in `filled_indices`, or else ""."""
    empty_indices = np.setdiff1d(range(_count_cells(levels)), filled_indices)
    if not len(empty_indices):
        return ""
    cell_levels = list(product(*levels.values()))[empty_indices[0]]
    return ", ".join(f"{factor} = {level}" for factor, level in zip(levels, cell_levels, strict=True))


def _describe_incomplete_remedy(within_levels: LevelsByFactor, is_incomplete: BoolArray) -> str:
    """Return the remedy for subjects who lack a combination of `within_levels`, to end an error message.

    `is_incomplete` is true for each such subject.
    """
    if not is_incomplete.all():
        return f"{format_option('drop_incomplete', True)} omits them"
    level_lists = "; ".join(f"{factor} has {format_list(levels)}" for factor, levels in within_levels.items())
    return (
        f"no participant has every cell ({level_lists}): a level may be mistyped, or a factor may vary "
        "between participants"
    )


def _log_averaging(id_column: str | None, row_counts: IntArray) -> None:
    """Log how many rows were averaged for each id in `id_column`.

    `row_counts` has an entry for each subject and combination of within-subject levels.
    """
    count_range = str(row_counts.max())
    if row_counts.min() < row_counts.max():
        count_range = f"{row_counts.min()} to {row_counts.max()}"
    logger.info(
        "Each %s has %s rows per cell, which are averaged as one participant's.", id_column, count_range
    )


def _build_subject_names(
    subject: str, ids: pd.Categorical, group_labels: dict[str, pd.Categorical]
) -> list[str]:
    """Return each subject's id, followed by their between-subjects levels if ids recur in several groups.

    `subject` is the name of the id column. `ids` has an entry for each subject, and so has each
    between-subjects factor in `group_labels`.
    """
    if len(ids) == len(ids.categories):
        return list(map(str, ids.tolist()))
    logger.warning(
        "The same %s ids occur in different groups of %s (%s); they are taken as different participants. "
        "If they are the same participants, use %s or %s.",
        subject,
        format_list(group_labels),
        format_list(ids.categories[np.bincount(ids.codes) > 1], MAX_LISTED_ID_COUNT),
        format_option("within"),
        format_option("paired"),
    )
    columns = [column.tolist() for column in (ids, *group_labels.values())]
    return [f"{name} ({', '.join(levels)})" for name, *levels in zip(*columns, strict=True)]
