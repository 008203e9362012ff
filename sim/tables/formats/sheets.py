"""`Sheet`, the common form of every file format, and the search for a table's header."""

import logging
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from sim.core.errors import InputError, format_option
from sim.core.formatting import format_list
from sim.tables.cells import NUMBER_PATTERN, TEXT_DTYPE, normalize_name
from sim.tables.formats import psychopy

HEADER_SEARCH_ROW_COUNT = 100

logger = logging.getLogger(__name__)


class Sheet(NamedTuple):
    """One table of one source, with its text as it was typed."""

    name: str  # for messages
    cells: pd.DataFrame  # indexed by row number, as a spreadsheet counts rows
    implied_columns: dict[str, str]  # constant columns, from the file's name or its metadata
    delimiter: str = ""  # empty unless the file is delimited text
    is_workbook: bool = False
    has_decimal_comma: bool = False
    is_result_table: bool = False  # a command wrote it, so its labels are verbatim
    listed_path: Path | None = None  # of the file, if it was found by listing a directory

    @classmethod
    def create_empty(cls, name: str) -> Sheet:
        """Return the sheet of a source without any cell."""
        return cls(name, pd.DataFrame(), {})

    @property
    def is_bids(self) -> bool:
        """Whether the file's name has the BIDS entity `sub`."""
        return "sub" in self.implied_columns


class ColumnRequest(NamedTuple):
    """The columns by which a table and its header are recognized."""

    names: set[str]  # normalized
    header: Sequence[str] = ()  # the option `columns`, for a table without a header row


class HeaderMatch(NamedTuple):
    """The row that is most likely a table's header."""

    match_count: int  # of requested names
    word_count: int  # of cells that have a letter and are not numbers
    row_index: int  # -1 if the option `columns` gives the header


def find_header(rows: Sequence[Sequence[str]], request: ColumnRequest) -> HeaderMatch:
    """Find the first of `rows` with the most requested names, and among those the most words.

    Return both counts and the row's index. If `request.header` supplies the names, the index is -1, the word
    count is the most filled cells in a row, and the match count is 1 if that equals the number of names.
    """
    rows = rows[:HEADER_SEARCH_ROW_COUNT]
    if request.header:
        max_cell_count = max((sum(map(bool, row)) for row in rows), default=0)
        return HeaderMatch(int(max_cell_count == len(request.header)), max_cell_count, -1)
    match_counts = [len(request.names.intersection(map(normalize_name, row))) for row in rows]
    max_match_count = max(match_counts, default=0)
    word_counts = {
        row_index: sum(map(_is_word, row))
        for row_index, row in enumerate(rows)
        if match_counts[row_index] == max_match_count
    }
    header_index = max(word_counts, key=word_counts.__getitem__, default=0)
    return HeaderMatch(max_match_count, word_counts.get(header_index, 0), header_index)


@lru_cache(maxsize=4096)
def _is_word(cell: str) -> bool:
    """Return whether `cell` has a letter and is not a number such as 1e3."""
    return any(map(str.isalpha, cell)) and not re.fullmatch(NUMBER_PATTERN, cell)


def format_missing_header_error() -> str:
    """Return the error message for a file without a header row."""
    return f"it has no header row; name its columns with {format_option('columns', 'A,B,C')}"


def select_best_tables(scores: Mapping[str, tuple[int, ...]], request: ColumnRequest) -> list[str]:
    """Return the names of a file's tables with the highest score, whose first item counts requested names.

    Raise if several tables match and the request has no column that distinguishes them.
    """
    best_score = max(scores.values())
    best_names = [name for name, score in scores.items() if score == best_score]
    is_match = best_score[0] or request.header
    if is_match and len(best_names) > 1 and request.names.isdisjoint({"sheet", "sheet_name"}):
        raise InputError(
            f"{format_list(best_names)} all have the requested columns; choose one or several with "
            f"{format_option('where', 'sheet=A,B')}, or read them all by using `sheet` as a column, as in "
            f"{format_option('subject', 'sheet')}"
        )
    return best_names


def build_sheet_from_grid(
    name: str, grid: pd.DataFrame, header_index: int, request: ColumnRequest, field_count: int | None = None
) -> Sheet:
    """Build a sheet from the text cells of `grid` below its row `header_index`.

    `field_count` is the length of the header row in a delimited file, and None for other formats.
    """
    grid = grid.set_axis(range(1, len(grid) + 1))
    if request.header:
        filled_indices = np.flatnonzero((grid != "").any())
        start_index = filled_indices[0] if field_count is None else 0
        return Sheet(name, _assign_header(grid.iloc[:, start_index : filled_indices[-1] + 1], request), {})
    # `write_csv` escapes a name that resembles a formula with an apostrophe.
    column_names = [re.sub(r"^'(?=[-=+@])", "", cell.strip()) for cell in grid.iloc[header_index]]
    cells = grid.iloc[header_index + 1 :].set_axis(column_names, axis=1)
    cells, implied_columns = psychopy.split_extra_info(cells)
    cells = psychopy.expand_repetitions(cells, request.names)
    _check_cells_beyond_header(name, cells, field_count)
    if not all(cells.columns.tolist()):
        cells = cells.drop(columns="")
    return Sheet(name, cells, implied_columns)


def build_sheet_from_rows(name: str, rows: Sequence[Sequence[str]], request: ColumnRequest) -> Sheet:
    """Build a sheet from `rows` of text, among which is the header."""
    grid = pd.DataFrame(rows, dtype=TEXT_DTYPE).fillna("")
    return build_sheet_from_grid(name, grid, find_header(rows, request).row_index, request)


def build_sheet_from_frame(name: str, frame: pd.DataFrame, request: ColumnRequest) -> Sheet:
    """Build a sheet from `frame`. The named levels of its index become columns."""
    index_names = [level for level in frame.index.names if level is not None and level not in frame.columns]
    cells = _assign_header(frame, request) if request.header else frame
    if index_names:
        try:
            cells = cells.reset_index(index_names)
        except ValueError as error:
            raise InputError(f"the index of {name} cannot be converted to columns ({error})") from None
    cells = cells.rename(columns=lambda column_name: str(column_name).strip())
    return Sheet(name, cells.set_axis(range(1, len(cells) + 1)), {})


def _assign_header(cells: pd.DataFrame, request: ColumnRequest) -> pd.DataFrame:
    """Name the columns of `cells` by `request.header`."""
    if cells.shape[1] != len(request.header):
        raise InputError(
            f"it has {cells.shape[1]} columns, but {format_option('columns')} names {len(request.header)}"
        )
    return cells.set_axis(list(request.header), axis=1)


def _check_cells_beyond_header(sheet_name: str, cells: pd.DataFrame, field_count: int | None) -> None:
    """Warn of a note to the right of the header, or raise if an unquoted delimiter may have shifted a row.

    `field_count` is the length of the header row in a delimited file, and None for other formats.
    """
    header_width = max(number for number, name in enumerate(cells.columns.tolist(), 1) if name)
    for column_index in range(header_width, cells.shape[1]):
        filled_rows = np.flatnonzero(cells.iloc[:, column_index].str.strip() != "")
        if not len(filled_rows):
            continue
        row_number = cells.index[filled_rows[0]]
        cell_text = cells.iloc[filled_rows[0], column_index]
        if field_count is not None and (column_index == header_width or column_index >= field_count):
            raise InputError(
                f"row {row_number} has more cells than the header has names: {cell_text!r} has no column name"
            )
        logger.warning(
            "%s: cells beside the table are not read, such as %r in row %s.",
            sheet_name,
            cell_text,
            row_number,
        )
        return
