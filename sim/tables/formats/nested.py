"""The search for tables in the nested lists and structs of a JSON or MATLAB file.

A table is a list of records, a set of vectors of one length, or a matrix. The scalars of the enclosing
structs, such as the participant, become its implied columns.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sim.core.errors import InputError, format_option
from sim.core.formatting import format_list
from sim.tables.cells import normalize_name
from sim.tables.formats.sheets import (
    ColumnRequest,
    Sheet,
    build_sheet_from_frame,
    build_sheet_from_rows,
    find_header,
    select_best_tables,
)

MAX_BYTES = 2**26
MAX_ROW_COUNT = 2_000_000
MAX_VALUE_COUNT = 10_000_000
MAX_TABLE_COUNT = 20_000
MAX_LISTED_NAME_COUNT = 20  # in an error message
SIZE_LIMIT_ERROR = (
    f"it exceeds the limit for JSON and MATLAB of {MAX_BYTES >> 20} MiB, {MAX_ROW_COUNT:,} rows or "
    f"{MAX_VALUE_COUNT:,} values; save the trials as CSV"
)
CONTAINER_TYPES = (dict, list, np.ndarray)

type MatchScore = tuple[int, ...]
"""The result of `_score_table`, compared lexicographically. Its first item is 0 if nothing matches."""


class NoTableError(InputError):
    """The file is valid, but has no table with any of the requested columns."""


class _CandidateTable(NamedTuple):
    """A table in the nested data, which is not yet converted to a sheet."""

    key_path: str  # such as data.trials; the items of a list have the same one
    column_names: list[str]  # empty for a matrix without a header
    content: Any  # a list of records, a dictionary of columns, a list of rows or a matrix
    implied_columns: dict[str, str]


def extract_sheets(file_name: str, file_content: Any, request: ColumnRequest) -> list[Sheet]:
    """Return the tables in `file_content` that best match `request`.

    `file_content` is the nested content of a JSON or MATLAB file. A table's key path is its location, such as
    data.trials, and the first item of its score is 0 if it does not match the requested columns. The implied
    column `item` numbers the list item that holds a table.
    """
    if not isinstance(file_content, CONTAINER_TYPES) or not len(file_content):
        return [Sheet.create_empty(file_name)]
    scored_tables = []
    scores_by_path: dict[str, MatchScore] = {}
    for table in _find_tables(file_content, request, "", {}):
        score = _score_table(table, request)
        scored_tables.append((table, score))
        scores_by_path[table.key_path] = max(score, scores_by_path.get(table.key_path, score))
        if len(scored_tables) > MAX_TABLE_COUNT:
            raise InputError(f"it exceeds the limit of {MAX_TABLE_COUNT:,} tables in one file")
    has_match = any(score[0] for score in scores_by_path.values())
    if not scores_by_path or (request.names and not has_match):
        raise NoTableError(_format_no_table_error([table for table, _score in scored_tables], request))

    selected_paths = select_best_tables(scores_by_path, request)
    # The items of a list may differ, as after an aborted session, so each contributes its best table.
    best_by_item: dict[tuple[str, str], tuple[_CandidateTable, MatchScore]] = {}
    for table, score in scored_tables:
        path_and_item = table.key_path, table.implied_columns.get("item", "")
        if table.key_path not in selected_paths:
            continue
        _best_table, best_score = best_by_item.get(path_and_item, (None, None))
        if best_score is None or score > best_score:
            best_by_item[path_and_item] = table, score
    return [_build_sheet(file_name, table, request) for table, _score in best_by_item.values()]


def has_requested_table(file_content: Any, request: ColumnRequest) -> bool:
    """Return whether any table in the parsed JSON or MATLAB `file_content` has a requested column."""
    # The first item of a score is 0 if nothing matches.
    return any(_score_table(table, request)[0] for table in _find_tables(file_content, request, "", {}))


def _format_no_table_error(tables: list[_CandidateTable], request: ColumnRequest) -> str:
    """Return the error message for a file in which none of `tables` matches `request`."""
    available_names = []
    for table in tables:
        available_names += table.column_names or [table.key_path]
    contents = format_list(dict.fromkeys(available_names), MAX_LISTED_NAME_COUNT) or "no table"
    if request.header:
        hint = f"no matrix has as many columns as {format_option('columns')} names"
    else:
        hint = f"a matrix needs {format_option('columns')}"
    return f"no table in it has the requested columns; it holds {contents} ({hint})"


def _score_table(table: _CandidateTable, request: ColumnRequest) -> MatchScore:
    """Count the requested names in `table`, with and then without its implied columns.

    If `request` gives the header, the score is 1 for a matrix of that width and 0 otherwise. Implied columns
    are the scalars of the structs around `table`; they count only if one of its own columns matches.
    """
    if request.header:
        return (int(not table.column_names and len(table.content[0]) == len(request.header)),)
    matched_names = request.names.intersection(map(normalize_name, table.column_names))
    if not matched_names:
        return 0, 0
    return len(matched_names | request.names.intersection(table.implied_columns)), len(matched_names)


def _find_tables(
    element: Any, request: ColumnRequest, key_path: str, implied_columns: dict[str, str]
) -> Iterator[_CandidateTable]:
    """Yield the tables in `element`, which is at `key_path` and inherits `implied_columns`.

    `element` is a part of a JSON or MATLAB file, at a path such as data.trials. `implied_columns` are the
    scalars of the enclosing structs, by name. A matrix is a table without column names.
    """
    if isinstance(element, dict):
        yield from _find_tables_in_struct(element, request, key_path, implied_columns)
    elif isinstance(element, np.ndarray) and element.ndim > 1 and element.dtype != object:
        if element.ndim == 2 and element.size:
            yield _CandidateTable(key_path, [], element, implied_columns)
    elif not is_scalar(element):
        yield from _find_tables_in_list(list(element), request, key_path, implied_columns)


def _find_tables_in_struct(
    struct: dict[str, Any], request: ColumnRequest, key_path: str, implied_columns: dict[str, str]
) -> Iterator[_CandidateTable]:
    """Yield a table for each length among the vectors of `struct`, and then the tables in its fields.

    `key_path` is the location of `struct` in its file. Each table gets constant columns: `implied_columns`
    from the enclosing structs, and the scalars of `struct`.
    """
    fields = dict(_flatten_struct(struct))
    scalars = {
        normalize_name(field_name): _format_value(value)
        for field_name, value in fields.items()
        if is_scalar(value)
    }
    implied_columns = implied_columns | scalars
    vectors = {field_name: value for field_name, value in fields.items() if _is_vector(value)}
    for length in dict.fromkeys(map(len, vectors.values())):
        columns = {field_name: vector for field_name, vector in vectors.items() if len(vector) == length}
        yield _CandidateTable(key_path, list(columns), columns, implied_columns)
    for field_name, value in struct.items():
        if not is_scalar(value) and not _is_vector(value):
            yield from _find_tables(value, request, f"{key_path}.{field_name}".lstrip("."), implied_columns)


def _find_tables_in_list(
    items: list[Any], request: ColumnRequest, key_path: str, implied_columns: dict[str, str]
) -> Iterator[_CandidateTable]:
    """Yield `items` as a table of rows or of records, and then the tables in each item.

    `key_path` is the location of the list in its file, and `implied_columns` are the constant columns that
    its tables inherit. The tables in an item also get its number, such as 2 or 2.1, as the column `item`.
    """
    if items and all(map(_is_vector, items)):
        if len(items) * max(map(len, items)) > MAX_VALUE_COUNT:
            raise InputError(SIZE_LIMIT_ERROR)
        rows = [list(map(_format_value, row)) for row in items]
        header = find_header(rows, request)
        column_names = rows[header.row_index] if header.match_count and not request.header else []
        yield _CandidateTable(key_path, column_names, rows, implied_columns)
        return
    if records := [dict(_flatten_struct(item)) for item in items if isinstance(item, dict)]:
        scalar_fields, container_fields = _classify_record_fields(records)
        table = _CandidateTable(key_path, scalar_fields, records, implied_columns)
        yield table
        # Trials may hold lists, such as a mouse's path, which are searched only if one is requested.
        container_names = set(map(normalize_name, container_fields)) - set(map(normalize_name, scalar_fields))
        match_count = _score_table(table, request)[0]
        if match_count > 1 and request.names.isdisjoint(container_names):
            return
    label_prefix = f"{implied_columns['item']}." if "item" in implied_columns else ""
    for item_number, item in enumerate(items, 1):
        item_columns = implied_columns | {"item": f"{label_prefix}{item_number}"}
        yield from _find_tables(item, request, f"{key_path}[]", item_columns)


def _classify_record_fields(records: list[dict[str, Any]]) -> tuple[list[str], set[str]]:
    """Return the field names that hold a scalar in any record, in order, and those that hold a container."""
    scalar_fields: dict[str, None] = {}
    container_fields = set()
    for record in records:
        for field_name, value in record.items():
            if is_scalar(value):
                scalar_fields[field_name] = None
            else:
                container_fields.add(field_name)
    return list(scalar_fields), container_fields


def _flatten_struct(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the key and value of each field of `struct`. A nested struct's keys are `outer.inner`."""
    for key, value in struct.items():
        if isinstance(value, dict):
            yield from _flatten_struct(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def is_scalar(value: Any) -> bool:
    """Return whether `value` fits one cell: it is a scalar, or a list or array of at most one."""
    if not isinstance(value, CONTAINER_TYPES):
        return True
    if isinstance(value, np.ndarray):
        return value.size < 2
    if isinstance(value, dict) or len(value) > 1:
        return False
    return not any(isinstance(item, CONTAINER_TYPES) for item in value)


def _is_vector(value: Any) -> bool:
    """Return whether `value` is a list or one-dimensional array of scalars, and not itself a scalar."""
    if isinstance(value, dict) or is_scalar(value):
        return False
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.ndim == 1
    return all(map(is_scalar, value))


def _format_value(value: Any) -> str:
    """Convert `value` to the text of a cell, which is empty for None, NaN and an empty list."""
    if isinstance(value, str):
        return value
    if isinstance(value, list | np.ndarray):
        item_texts = list(map(_format_value, value.flat if isinstance(value, np.ndarray) else value))
        return f"[{', '.join(item_texts)}]" if len(item_texts) > 1 else "".join(item_texts)
    if value is None or (isinstance(value, float) and np.isnan(value)):
        return ""
    return str(value)


def _build_sheet(file_name: str, table: _CandidateTable, request: ColumnRequest) -> Sheet:
    """Convert `table` to a sheet, with its key path as the implied column `sheet`.

    The key path is the table's location in the file, such as data.trials. `table.content` is a dictionary of
    columns, a matrix, a list of rows or a list of records.
    """
    location = table.key_path.removesuffix("[]")
    if item_label := table.implied_columns.get("item"):
        location += f" {item_label}"
    name = f"{file_name} ({location})" if location else file_name

    content = table.content
    row_count = len(next(iter(content.values())) if isinstance(content, dict) else content)
    value_count = row_count * (len(table.column_names) or len(content[0]))
    if row_count > MAX_ROW_COUNT or (
        isinstance(content, np.ndarray | dict) and value_count > MAX_VALUE_COUNT
    ):
        raise InputError(SIZE_LIMIT_ERROR)
    if isinstance(content, list) and not isinstance(content[0], dict):
        sheet = build_sheet_from_rows(name, content, request)
    else:
        sheet = build_sheet_from_frame(name, _build_frame(table, request), request)
    sheet_label = table.key_path.replace("[]", "")
    return sheet._replace(
        implied_columns=table.implied_columns | {"sheet": sheet_label, "sheet_name": sheet_label}
    )


def _build_frame(table: _CandidateTable, request: ColumnRequest) -> pd.DataFrame:
    """Convert a table of vectors, a matrix or a list of records to a DataFrame."""
    content = table.content
    if isinstance(content, dict):
        return pd.DataFrame({column_name: _convert_vector(vector) for column_name, vector in content.items()})
    if isinstance(content, np.ndarray):
        return pd.DataFrame({index: _convert_vector(vector) for index, vector in enumerate(content.T)})
    # Records may have different keys, so a table of all keys could be far larger than the file.
    columns = {}
    for column_index, column_name in enumerate(table.column_names):
        if column_index * len(content) < MAX_VALUE_COUNT or normalize_name(column_name) in request.names:
            columns[column_name] = [_format_value(record.get(column_name)) for record in content]
    return pd.DataFrame(columns)


def _convert_vector(vector: Any) -> Any:
    """Return a numeric array in native byte order, or else the items of `vector` as text."""
    if isinstance(vector, np.ndarray) and vector.dtype.kind in "iuf":
        return vector.astype(vector.dtype.newbyteorder("="), copy=False)
    return [_format_value(value) for value in vector]
