"""Concatenated sheets, whose columns are looked up by name."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sim.core.arrays import BoolArray, IntArray
from sim.core.errors import InputError
from sim.core.formatting import format_list
from sim.tables import cells
from sim.tables.cells import TextArray, normalize_name
from sim.tables.formats.sheets import Sheet
from sim.tables.options import ParsedOptions

WIDE_VALUE_COLUMN = "value"
WIDE_ROW_COLUMN = "row"
MAX_TITLE_SHEET_COUNT = 3


class ConcatenatedSheets:
    """The rows of several sheets in sequence, after the options `map`, `carry` and `wide`.

    With `wide`, each row of a sheet becomes one row for each of `wide_column_names`, the levels of
    `wide_factor`. A `name` is a column's name in the command, and a `file_column_name` is that in the files.

    Attributes
    ----------
    sheet_indices : IntArray
        The sheet of each row, ascending.
    row_numbers : IntArray
        The number of each row in its sheet, as a spreadsheet counts rows.
    """

    def __init__(self, sheets: list[Sheet], options: ParsedOptions) -> None:
        self.sheets = sheets
        self.wide_factor = options.wide_factor
        self.wide_column_names = options.wide_column_names
        self.rows_per_sheet_row = len(self.wide_column_names) or 1
        row_counts = [len(sheet.cells) * self.rows_per_sheet_row for sheet in sheets]
        self.sheet_indices = np.repeat(np.arange(len(sheets)), row_counts)
        sheet_row_numbers = np.concatenate([sheet.cells.index for sheet in sheets])
        self.row_numbers = sheet_row_numbers.repeat(self.rows_per_sheet_row)
        self._file_column_names = options.file_column_names
        self._headers = [sheet.cells.columns.tolist() for sheet in sheets]
        self._carried_headers = {self._get_header_name(name) for name in options.carried_columns}

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    def sheet_names(self) -> tuple[str, ...]:
        """The name of each sheet, for messages."""
        return tuple(sheet.name for sheet in self.sheets)

    @property
    def title(self) -> str:
        """The names of the first sheets, for messages."""
        return format_list(self.sheet_names, MAX_TITLE_SHEET_COUNT)

    def get_file_column_name(self, name: str) -> str:
        """Return the files' name for the column `name`."""
        return self._file_column_names.get(name, name)

    def is_same_column(self, name: str, other_name: str) -> bool:
        """Return whether both names refer to one column of the files."""
        return self._get_header_name(name) == self._get_header_name(other_name)

    def has_column(self, name: str) -> BoolArray:
        """Return which sheets have the column `name`, in their header or implied.

        An implied column is a constant from a file's name or metadata. Reshaping a wide-format table to long
        format generates three more columns in every sheet.
        """
        file_column_name = self.get_file_column_name(name)
        generated_names = (normalize_name(self.wide_factor), WIDE_VALUE_COLUMN, WIDE_ROW_COLUMN)
        if self.wide_column_names and normalize_name(file_column_name) in generated_names:
            return np.ones(len(self.sheets), bool)
        return np.array(
            [self._has_column_in_sheet(index, file_column_name) for index in range(len(self.sheets))]
        )

    def read_column(self, name: str) -> TextArray:
        """Return the text of the column `name` in each row. It is empty in a sheet without that column.

        A wide-format table has a column for each level of a factor, and each of its rows becomes a row for
        each level. It gains columns for the level's name, its value, and the number of the original row.
        """
        file_column_name = self.get_file_column_name(name)
        if not self.wide_column_names:
            return self._concatenate_column(file_column_name)
        sheet_row_indices, level_indices = np.divmod(np.arange(len(self)), self.rows_per_sheet_row)
        normalized_name = normalize_name(file_column_name)
        if normalized_name == normalize_name(self.wide_factor):
            return cells.build_text_array(self.wide_column_names).take(level_indices)
        if normalized_name == WIDE_VALUE_COLUMN:
            level_columns = [
                self._concatenate_column(self.get_file_column_name(level_name))
                for level_name in self.wide_column_names
            ]
            sheet_row_count = len(self) // self.rows_per_sheet_row
            # The concatenation is a flattened [level, sheet row] array.
            return pa.concat_arrays(level_columns).take(level_indices * sheet_row_count + sheet_row_indices)
        if normalized_name == WIDE_ROW_COLUMN and not self._has_column_in_sheet(0, file_column_name):
            return pa.array(sheet_row_indices + 1).cast(pa.large_string())
        return self._concatenate_column(file_column_name).take(sheet_row_indices)

    def encode_sheet_columns(self, normalized_names: set[str]) -> Iterator[IntArray]:
        """Yield an integer code for each row of the concatenated sheets, one array for each column.

        The columns are those of `normalized_names`, and a wide-format table's columns of levels, that any
        header has. Cells that are equal, apart from trailing zeros, have equal codes.
        """
        headers = [list(map(normalize_name, header)) for header in self._headers]
        level_names = {normalize_name(self.get_file_column_name(level)) for level in self.wide_column_names}
        header_names = set().union(*headers)
        for name in sorted((normalized_names | level_names) & header_names):
            sheet_columns = []
            for sheet, header in zip(self.sheets, headers, strict=True):
                if name in header:
                    sheet_columns.append(cells.to_text_array(sheet.cells.iloc[:, header.index(name)]))
                else:
                    sheet_columns.append(cells.build_text_array([""] * len(sheet.cells)))
            codes, texts = cells.factorize_texts(pa.concat_arrays(sheet_columns))
            merged_codes, _distinct_texts = cells.factorize_texts(cells.strip_trailing_zeros(texts))
            yield merged_codes[codes]

    def find_column_index(self, sheet_index: int, file_column_name: str) -> int | None:
        """Return the index of `file_column_name` in a sheet's header, preferring an exact match, or None."""
        header = self._headers[sheet_index]
        matches = [name for name in header if name == file_column_name]
        if not matches:
            matches = [name for name in header if normalize_name(name) == normalize_name(file_column_name)]
        if len(matches) > 1:
            raise InputError(
                f"{self.sheets[sheet_index].name} has {len(matches)} columns that could be "
                f"{file_column_name}: {format_list(matches)}"
            )
        return header.index(matches[0]) if matches else None

    def _has_column_in_sheet(self, sheet_index: int, file_column_name: str) -> bool:
        """Return whether a sheet has `file_column_name` in its header, or from its file name or metadata."""
        return (
            self.find_column_index(sheet_index, file_column_name) is not None
            or normalize_name(file_column_name) in self.sheets[sheet_index].implied_columns
        )

    def _get_header_name(self, name: str) -> str:
        """Return the spelling of the column `name` in the first header with it, or else normalized."""
        file_column_name = self.get_file_column_name(name)
        for sheet_index, header in enumerate(self._headers):
            column_index = self.find_column_index(sheet_index, file_column_name)
            if column_index is not None:
                return str(header[column_index])
        return normalize_name(file_column_name)

    def _concatenate_column(self, file_column_name: str) -> TextArray:
        """Return the text of `file_column_name` in each row of the sheets, before `wide` repeats them.

        `wide` and `carry` are reading options; in a carried column, an empty cell takes the value above it. A
        sheet without the column supplies a constant from its file name or metadata, or else empty text.
        """
        is_carried = (
            self._carried_headers and self._get_header_name(file_column_name) in self._carried_headers
        )
        sheet_columns = []
        for sheet_index, sheet in enumerate(self.sheets):
            column_index = self.find_column_index(sheet_index, file_column_name)
            if column_index is None:
                implied_value = sheet.implied_columns.get(normalize_name(file_column_name)) or ""
                texts = pa.repeat(cells.build_text_array([implied_value])[0], len(sheet.cells))
            else:
                texts = cells.to_text_array(sheet.cells.iloc[:, column_index])
                if is_carried:
                    texts = _fill_forward(texts, self._headers[sheet_index][column_index], sheet.is_bids)
            sheet_columns.append(texts)
        return pa.concat_arrays(sheet_columns)


def _fill_forward(texts: TextArray, header_name: str, is_bids: bool) -> TextArray:
    """Fill each empty cell with the last value above it, but not across a repeated header.

    `texts` is one column, whose header is `header_name`. If `is_bids`, n/a is empty too.
    """
    is_empty = cells.is_in(pc.utf8_trim_whitespace(texts), ["", "n/a"] if is_bids else [""])
    filled_texts = pc.fill_null_forward(pc.if_else(is_empty, None, texts)).fill_null("")
    return pc.if_else(cells.is_in(filled_texts, [header_name]), "", filled_texts)
