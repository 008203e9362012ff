"""Excel workbooks."""

import logging
import re
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

from python_calamine import CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from sim.core.errors import InputError, format_option
from sim.core.formatting import format_list
from sim.tables.formats.sheets import (
    ColumnRequest,
    Sheet,
    build_sheet_from_rows,
    find_header,
    format_missing_header_error,
    select_best_tables,
)

MAX_BYTES = 2**28
MAX_CELL_COUNT = 10_000_000
SIZE_LIMIT_ERROR = (
    f"it exceeds the limit for Excel of {MAX_BYTES >> 20} MiB when unpacked, or {MAX_CELL_COUNT:,} cells"
)
FILLED_CELL_PATTERN = re.compile(rb'\br="([A-Z]{1,3})([0-9]+)"[^<>/]*><(?:\w+:)?(?:v|is|f)\b')
"""A cell with a value or formula in a sheet's XML. The groups are its column letters and row number."""
HIDDEN_ROW_PATTERN = re.compile(rb"""<(?:\w+:)?row\b(?=[^>]*\shidden=["'](?:1|true))[^>]*\sr=["']([0-9]+)""")
"""A hidden row in a sheet's XML. The group is its row number."""

logger = logging.getLogger(__name__)


def read_workbook(path: Path, request: ColumnRequest) -> list[Sheet]:
    """Return the sheets of the workbook whose headers have the most requested columns."""
    if is_zipfile(path):
        _validate_unpacked_size(path)
    with CalamineWorkbook.from_path(path) as workbook:
        rows_by_sheet = {
            name: _read_rows(workbook.get_sheet_by_name(name, load_merged_cells=True))
            for name in workbook.sheet_names
        }
        hidden_names = [
            metadata.name
            for metadata in workbook.sheets_metadata
            if metadata.visible != SheetVisibleEnum.Visible and rows_by_sheet[metadata.name]
        ]
    if hidden_names:
        logger.warning(
            "%s has hidden sheets (%s), which are treated like visible ones; choose with %s.",
            path,
            format_list(hidden_names),
            format_option("where", "sheet=NAME"),
        )
    if not any(rows_by_sheet.values()):
        return [Sheet.create_empty(str(path))]

    headers = {name: find_header(rows, request) for name, rows in rows_by_sheet.items()}
    scores = {name: (header.match_count,) for name, header in headers.items() if header.word_count}
    if not scores:
        raise InputError(format_missing_header_error())
    sheets = {
        name: build_sheet_from_rows(f"{path} ({name})", rows_by_sheet[name], request)
        for name in select_best_tables(scores, request)
    }
    if is_zipfile(path):
        _warn_of_hidden_rows(path, sheets)
    return [
        sheet._replace(
            implied_columns=sheet.implied_columns | {"sheet": name, "sheet_name": name}, is_workbook=True
        )
        for name, sheet in sheets.items()
    ]


def _read_rows(sheet: CalamineSheet) -> list[list[str]]:
    """Return the cells of `sheet` as text. A merged cell, such as an id, is repeated in each of its rows."""
    rows = [list(map(_format_cell, row)) for row in sheet.to_python(skip_empty_area=False)]
    for (top_index, left_index), (bottom_index, _right_index) in sheet.merged_cell_ranges or ():
        merged_column = slice(left_index, left_index + 1)  # a slice, since it may be outside the rows
        for row in rows[top_index + 1 : bottom_index + 1]:
            row[merged_column] = rows[top_index][merged_column]
    return rows


def _format_cell(value: object) -> str:
    """Convert a cell's `value` to text. Excel stores integers as floats."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _warn_of_hidden_rows(path: Path, sheets: dict[str, Sheet]) -> None:
    """Warn of the data rows that are hidden or filtered out in Excel. calamine does not report them."""
    with ZipFile(path) as archive:
        for name, member_name in _map_sheets_to_members(archive).items():
            if name not in sheets:
                continue
            content = archive.read(member_name)
            row_numbers = HIDDEN_ROW_PATTERN.findall(content) if b"hidden=" in content else []
            cells = sheets[name].cells
            # The index of `cells` holds Excel's row numbers.
            hidden_rows = cells[cells.index.isin(list(map(int, row_numbers)))]
            filled_rows = hidden_rows[(hidden_rows != "").any(axis=1)]
            if len(filled_rows):
                logger.warning(
                    "%s has hidden rows (%s), which are read too; delete them, or exclude them with %s.",
                    sheets[name].name,
                    format_list(filled_rows.index),
                    format_option("where"),
                )


def _map_sheets_to_members(archive: ZipFile) -> dict[str, str]:
    """Return the archive member that holds each sheet of an xlsx file, by sheet name."""
    if "xl/workbook.xml" not in archive.namelist():
        return {}
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets_by_id = {element.get("Id"): element.get("Target", "") for element in relationships}
    member_names = {}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        # The attribute `r:id`, whose name is parsed as {namespace}id, refers to the sheet's relationship.
        target = next(
            targets_by_id[relationship_id]
            for attribute_name, relationship_id in sheet.items()
            if attribute_name.endswith("}id")
        )
        member_names[sheet.attrib["name"]] = target[1:] if target.startswith("/") else f"xl/{target}"
    return member_names


def _validate_unpacked_size(path: Path) -> None:
    """Raise if an xlsx file exceeds the limits, before it is parsed.

    A small file may unpack to gigabytes, and every cell up to the furthest filled one takes memory.
    """
    with ZipFile(path) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".xml")]
        if sum(member.file_size for member in members) > MAX_BYTES:
            raise InputError(f"{SIZE_LIMIT_ERROR}; save the trials as CSV")
        cell_count = 0
        for member in members:
            # Each match has the column letters in group 1, and the row number in group 2.
            filled_cells = FILLED_CELL_PATTERN.finditer(archive.read(member))
            last_rows_by_column = {cell[1]: cell[2] for cell in filled_cells}
            if not last_rows_by_column:
                continue
            last_column = max(last_rows_by_column, key=_parse_column_number)
            last_row = max(map(int, last_rows_by_column.values()))
            cell_count += last_row * _parse_column_number(last_column)
            if cell_count > MAX_CELL_COUNT:
                raise InputError(
                    f"{SIZE_LIMIT_ERROR}: a sheet has values as far as column {last_column.decode()} "
                    f"and row {last_row}"
                )


def _parse_column_number(letters: bytes) -> int:
    """Convert a column's `letters` to its number: A is 1, and AA is 27."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1  # the letters A to Z are the digits 1 to 26
    return number
