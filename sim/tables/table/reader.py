"""`read_table`: the steps from files to a table without duplicates, aborted sessions or other tasks."""

import logging
from collections.abc import Sequence
from typing import Unpack

import numpy as np

from sim.core.errors import InputError, format_option
from sim.core.formatting import format_list
from sim.tables.cells import normalize_name
from sim.tables.formats.files import TableSources, read_sheets
from sim.tables.formats.source_labels import make_sheet_labels_distinct
from sim.tables.options import ParsedOptions, ReadingOptions, WhereFilter
from sim.tables.table.concatenated_sheets import ConcatenatedSheets
from sim.tables.table.duplicates import validate_no_duplicate_sheets
from sim.tables.table.input_table import InputTable
from sim.tables.table.mixed_formats import validate_formats
from sim.tables.table.scoring import SCORE_COLUMN, add_score_column
from sim.tables.table.where_filters import apply_filters, is_numeric_filter

logger = logging.getLogger(__name__)


def read_table(
    files: TableSources,
    required_columns: Sequence[str] = (),
    optional_columns: Sequence[str] = (),
    participant_columns: Sequence[str] = (),
    **reading: Unpack[ReadingOptions],
) -> InputTable:
    """Concatenate the tables in `files`, and apply the `reading` options.

    `participant_columns` identify participants. If it is empty, each row is a participant; if the files have
    none of these columns, all rows belong to one participant. The required and optional columns identify a
    header row.
    """
    options = ParsedOptions.from_options(reading)
    option_columns = [name for name in options.referenced_columns if not _is_score_column(name, options)]
    needed_columns = [name for name in required_columns if not _is_score_column(name, options)]
    needed_columns += option_columns
    file_column_names = {
        normalize_name(options.file_column_names.get(name, name))
        for name in (*needed_columns, *optional_columns)
    }
    sheets = read_sheets(files, file_column_names, options.header)
    if "sheet" in (normalize_name(options.file_column_names.get(name, name)) for name in participant_columns):
        sheets = make_sheet_labels_distinct(sheets)
    table = InputTable(sheets, options, participant_columns)
    if empty_sheet_names := [sheet.name for sheet in sheets if not len(sheet.cells)]:
        logger.warning("There are no rows in %s.", format_list(empty_sheet_names))
    _validate_map_direction(table, options, [*required_columns, *optional_columns])

    early_filters, other_filters, score_filters = _split_filters_by_stage(table, options)
    apply_filters(table, early_filters)
    if "task" not in file_column_names:
        _select_bids_task(table, needed_columns)
    exclude_aborted_sessions(table, needed_columns)
    for name in option_columns:
        table.columns.require_column(name)
    validate_formats(table, participant_columns, needed_columns)
    validate_no_duplicate_sheets(table, file_column_names)
    apply_filters(table, other_filters)
    if options.scored_columns:
        add_score_column(table, *options.scored_columns)
    apply_filters(table, score_filters)
    return table


def exclude_aborted_sessions(table: InputTable, needed_columns: Sequence[str]) -> None:
    """Exclude the short sheets that lack one of `needed_columns`.

    PsychoPy writes a column only once it has a value, so an aborted session lacks some. A sheet of typical
    length remains and is rejected later, since its column may have another name.
    """
    sheets = table.concatenated_sheets.sheets
    row_counts = np.array([len(sheet.cells) for sheet in sheets])
    for name in needed_columns:
        is_included = table.rows.is_sheet_included
        has_column = table.concatenated_sheets.has_column(name) & is_included
        if not has_column.any():
            continue
        # A sheet is short if it has at most half the median row count of those with the column.
        is_aborted = is_included & ~has_column & (row_counts <= np.median(row_counts[has_column]) / 2)
        if is_aborted.any():
            sheet_list = format_list(sheets[index].name for index in np.flatnonzero(is_aborted))
            reason = f"of {sheet_list}, which ended before any {name}"
            table.rows.exclude_rows(is_aborted[table.rows.sheet_indices], reason)


def _is_score_column(name: str, options: ParsedOptions) -> bool:
    """Return whether the option `score` adds the column `name`, so that the files need not have it."""
    return bool(options.scored_columns) and normalize_name(name) == SCORE_COLUMN


def _validate_map_direction(table: InputTable, options: ParsedOptions, command_columns: list[str]) -> None:
    """Raise if an entry of the option `map` has the file's column first and the command's second.

    `command_columns` are the column names that the command uses.
    """
    for name, file_column_name in options.file_column_names.items():
        if name in table.columns or file_column_name not in command_columns:
            continue
        unmapped_sheets = ConcatenatedSheets(
            table.concatenated_sheets.sheets, options._replace(file_column_names={})
        )
        if unmapped_sheets.has_column(name).any():
            raise InputError(
                f"{table.concatenated_sheets.title} has no column {file_column_name!r}; "
                f"the file's column comes second: {format_option('map', f'{file_column_name}={name}')}"
            )


def _split_filters_by_stage(
    table: InputTable, options: ParsedOptions
) -> tuple[list[WhereFilter], list[WhereFilter], list[WhereFilter]]:
    """Return the filters to apply before the sheets are validated, after that, and after scoring.

    A label filter on a column that every sheet has, such as BIDS's task, is early: it may remove the sheets
    that lack the other columns. Within each list, label filters precede numeric ones.
    """
    early_filters = []
    other_filters = []
    score_filters = []
    for where_filter in sorted(options.filters, key=is_numeric_filter):
        if _is_score_column(where_filter.column, options):
            score_filters.append(where_filter)
        elif (
            not is_numeric_filter(where_filter)
            and table.concatenated_sheets.has_column(where_filter.column).all()
        ):
            early_filters.append(where_filter)
        else:
            other_filters.append(where_filter)
    return early_filters, other_filters, score_filters


def _select_bids_task(table: InputTable, needed_columns: list[str]) -> None:
    """Exclude all BIDS tasks but the one with `needed_columns`. Raise unless there is exactly one.

    Tasks are different experiments, so they are pooled only on request.
    """
    sheet_tasks = np.array(
        [
            sheet.implied_columns.get("task", "") if sheet.is_bids else ""
            for sheet in table.concatenated_sheets.sheets
        ]
    )
    is_included = table.rows.is_sheet_included
    tasks = sorted(set(sheet_tasks[is_included]) - {""})
    if len(tasks) < 2:
        return
    column_masks = [
        table.concatenated_sheets.has_column(name) for name in needed_columns if name in table.columns
    ]
    matching_tasks = sorted(set(sheet_tasks[np.all([is_included, *column_masks], axis=0)]))
    if len(matching_tasks) != 1:
        example_option = format_option("where", f"task={(matching_tasks or tasks)[0]}")
        raise InputError(
            f"the files are of the tasks {format_list(tasks)}; choose with {example_option}, "
            "or pool them by naming several"
        )
    (selected_task,) = matching_tasks
    other_tasks = format_list(task for task in tasks if task != selected_task)
    is_other_task = sheet_tasks[table.rows.sheet_indices] != selected_task
    table.rows.exclude_rows(is_other_task, f"of the task {other_tasks}, with other columns")
