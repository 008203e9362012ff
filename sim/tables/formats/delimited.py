"""Delimited text files, such as CSV and TSV."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from sim.core.errors import InputError
from sim.tables.cells import TEXT_DTYPE, normalize_name
from sim.tables.formats.sheets import (
    HEADER_SEARCH_ROW_COUNT,
    ColumnRequest,
    Sheet,
    build_sheet_from_grid,
    find_header,
    format_missing_header_error,
)

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of preference
DELIMITERS = "\t;,|"  # the first wins a tie, so a single column retains its decimal commas
UNCLOSED_QUOTE_ERROR = (
    'has a quote (") that its cell does not close, so later rows would be lost; remove the quote'
)


def decode_text(content: bytes) -> str:
    """Decode `content` with the first of `ENCODINGS` that fits. Raise if it is binary."""
    # The high `threshold` prevents the rejection of a decoding for having unusual characters.
    decodings = from_bytes(content, threshold=100, cp_isolation=ENCODINGS)
    best_decoding = min(decodings, key=lambda decoding: ENCODINGS.index(decoding.encoding), default=None)
    if best_decoding is None or "\0" in (text := str(best_decoding)):
        raise InputError("it is not CSV, TSV, Excel, Parquet, JSON or MATLAB")
    return text


def read_delimited(name: str, text: str, request: ColumnRequest) -> Sheet:
    """Parse the `text` of the file `name`, with the delimiter whose header has the most requested names."""
    leading_text = text[: csv.field_size_limit()]
    if not leading_text.strip():
        return Sheet.create_empty(name)
    if leading_text.lstrip().startswith("*** Header Start ***"):
        raise InputError("it is an E-Prime log; open its .edat file in E-DataAid, and export that as text")

    rows_by_delimiter = _parse_first_rows(leading_text)
    headers = {delimiter: find_header(rows, request) for delimiter, rows in rows_by_delimiter.items()}
    delimiter = max(
        headers, key=lambda candidate: (headers[candidate].match_count, headers[candidate].word_count)
    )
    header = headers[delimiter]
    first_rows = rows_by_delimiter[delimiter]
    if not header.word_count:
        raise InputError(format_missing_header_error())
    if not request.header:
        aligned_text = _align_header(text, delimiter, first_rows, header.row_index, request)
        if aligned_text != text:
            return read_delimited(name, aligned_text, request)

    # The header's index is -1 if `request` supplies the column names.
    field_count = len(first_rows[max(header.row_index, 0)])
    grid = _parse_grid(text, delimiter, max(map(len, first_rows)))
    if '"' in text and len(grid) < _count_lines(text):
        _validate_multiline_cells(grid, delimiter, field_count)
    has_decimal_comma = delimiter == ";" and bool(re.search(r";\"?-?\d+,\d|\d,\d+\"?;", leading_text))
    sheet = build_sheet_from_grid(name, grid, header.row_index, request, field_count)
    return sheet._replace(delimiter=delimiter, has_decimal_comma=has_decimal_comma)


def count_header_matches(text: str, request: ColumnRequest) -> int:
    """Return the most requested column names that a row near the start of `text` has, by any delimiter."""
    rows_by_delimiter = _parse_first_rows(text[: csv.field_size_limit()])
    return max(find_header(rows, request).match_count for rows in rows_by_delimiter.values())


def _count_lines(text: str) -> int:
    """Return the number of lines in `text`, whichever line ending it uses."""
    terminated_count = max(text.count("\n"), text.count("\r"))
    return terminated_count if text[-1] in "\r\n" else terminated_count + 1


def _parse_first_rows(text: str) -> dict[str, list[list[str]]]:
    """Return the rows that may hold the header, for each candidate delimiter."""
    delimiters = [delimiter for delimiter in DELIMITERS if delimiter in text] or [" "]
    return {
        delimiter: list(islice(_iterate_rows(text, delimiter), HEADER_SEARCH_ROW_COUNT))
        for delimiter in [DELIMITERS[0], *delimiters]
    }


def _align_header(
    text: str, delimiter: str, first_rows: list[list[str]], header_index: int, request: ColumnRequest
) -> str:
    """Return `text` with its header shifted, if necessary, so that each name is above its column.

    `first_rows` are the parsed first rows of `text`, with the header at `header_index`. A comment mark before
    the header is removed, and an empty name is added above R's row numbers.
    """
    column_names = first_rows[header_index]
    # The last of `first_rows` may be truncated, so it is used only if it is the only data row.
    candidate_rows = first_rows[header_index + 1 : -1] or first_rows[header_index + 1 :]
    data_rows = [row for row in candidate_rows if row]
    lines = text.split("\n", header_index + 1)  # the last item is the text below the header
    if len(lines) <= header_index + 1 or not data_rows:
        return text
    header_line = lines[header_index]
    header_width = _count_fields(column_names, delimiter)
    row_widths = {_count_fields(row, delimiter) for row in data_rows}

    if comment_prefix := re.match(r"[#%] *", header_line):  # as NumPy and MATLAB scripts mark a header
        uncommented_line = header_line[comment_prefix.end() :]
        first_name = column_names[0]
        if first_name in ("#", "%") and row_widths == {header_width - 1}:
            lines[header_index] = uncommented_line.removeprefix(delimiter)
        elif (
            normalize_name(first_name[comment_prefix.end() :]) in request.names
            and normalize_name(first_name) not in request.names
        ):
            lines[header_index] = uncommented_line
    elif (
        row_widths == {header_width + 1} and header_line.startswith('"') and re.match(r'"[0-9]+"', lines[-1])
    ):
        lines[header_index] = f'""{delimiter}{header_line}'  # R's write.table does not name its row numbers
    return "\n".join(lines)


def _count_fields(row: list[str], delimiter: str) -> int:
    """Return the length of `row`, without the empty field that a trailing space produces."""
    return len(row) - 1 if delimiter == " " and not row[-1] else len(row)


def _iterate_rows(
    text: str, delimiter: str, escape_character: str | None = None, strict: bool = False
) -> Iterator[list[str]]:
    """Parse `text` row by row."""
    lines = io.StringIO(text, newline="")
    return csv.reader(
        lines, delimiter=delimiter, skipinitialspace=True, escapechar=escape_character, strict=strict
    )


def _has_valid_quoting(text: str, delimiter: str, escape_character: str | None) -> bool:
    """Return whether a strict parser accepts `text` with `escape_character`."""
    try:
        deque(_iterate_rows(text, delimiter, escape_character, strict=True), maxlen=0)
    except csv.Error:
        return False
    return True


def _parse_grid(text: str, delimiter: str, column_count: int) -> pd.DataFrame:
    """Parse all of `text`, including its header, into text cells."""
    # OpenSesame and R's write.table escape a quote within a cell as \", where the standard has "".
    uses_backslashes = (
        '\\"' in text
        and not _has_valid_quoting(text, delimiter, None)
        and _has_valid_quoting(text, delimiter, "\\")
    )
    try:
        return pd.read_csv(
            io.BytesIO(text.encode()),
            sep=delimiter,
            names=range(column_count),
            dtype=TEXT_DTYPE,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            escapechar="\\" if uses_backslashes else None,
        )
    except pd.errors.ParserError as error:
        if unclosed_quote := re.search(r"EOF inside string starting at row (\d+)", str(error)):
            raise InputError(f"row {int(unclosed_quote[1]) + 1} {UNCLOSED_QUOTE_ERROR}") from None
        raise InputError(str(error)) from None


def _validate_multiline_cells(grid: pd.DataFrame, delimiter: str, field_count: int) -> None:
    """Raise if the lines of a multi-line cell are rows of the table that an unclosed quote has absorbed.

    `grid` is the parsed file, whose header has `field_count` fields.
    """
    last_index = field_count - 1  # also the number of delimiters in a complete row
    for column_index in range(min(field_count, grid.shape[1])):
        column = grid.iloc[:, column_index]
        for cell in column[column.str.contains("[\r\n]")].unique():
            # The cell at its position in a row whose other cells are empty.
            row_text = delimiter * column_index + cell + delimiter * (last_index - column_index)
            delimiter_counts = [line.count(delimiter) for line in row_text.splitlines() if line.strip()]
            if len(delimiter_counts) < 2 or delimiter_counts[0] != last_index:
                continue
            has_complete_rows = 2 * delimiter_counts.count(last_index) > len(delimiter_counts)
            # A quote that closes in a later column makes the last line long, and the parsed row short.
            has_long_last_line = delimiter_counts[-1] > last_index
            if not (has_complete_rows or has_long_last_line):
                continue
            row_index = np.flatnonzero(column == cell)[0]
            if has_complete_rows or not grid.iloc[row_index, last_index]:
                raise InputError(f"row {row_index + 1} {UNCLOSED_QUOTE_ERROR}")
