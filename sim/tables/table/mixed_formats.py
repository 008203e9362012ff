"""Directories that hold a participant in several file formats, such as a summary beside the trials."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from sim.core.errors import InputError
from sim.core.formatting import format_list
from sim.tables import cells
from sim.tables.table.input_table import InputTable

DEFAULT_ID_COLUMNS = ("participant", "participant_id", "subject", "id")
MAX_LISTED_COUNT = 4  # of file names or ids in a message


def validate_formats(
    table: InputTable, participant_columns: Sequence[str], needed_columns: Sequence[str]
) -> None:
    """Raise if files of different formats that were listed from one directory have the same participant.

    `participant_columns` hold the ids. A file that lacks one of `needed_columns` is ignored.
    """
    paths_by_sheet = {
        index: sheet.listed_path
        for index, sheet in enumerate(table.concatenated_sheets.sheets)
        if sheet.listed_path
    }
    if len({path.suffix.lower() for path in paths_by_sheet.values()}) < 2:
        return
    id_columns = [name for name in participant_columns or DEFAULT_ID_COLUMNS if name in table.columns]
    if not id_columns:
        return
    file_ids = _list_ids_by_file(table, paths_by_sheet, id_columns, needed_columns)
    conflicts = file_ids[file_ids.groupby(["directory", "id"])["suffix"].transform("nunique") > 1]
    if not len(conflicts):
        return
    directory = conflicts["directory"].iloc[0]
    conflicts = conflicts[conflicts["directory"] == directory]
    names_by_suffix = conflicts.drop_duplicates("name").groupby("suffix")["name"]
    file_list = " and ".join(format_list(names, MAX_LISTED_COUNT) for _, names in names_by_suffix)
    id_list = format_list(conflicts["id"].unique(), MAX_LISTED_COUNT)
    raise InputError(
        f"in the directory {directory}, {file_list} have different formats but share {' '.join(id_columns)} "
        f"{id_list}, so one may be a summary or an export of the others; "
        f"name the files to read, as in {directory}/*{names_by_suffix.size().idxmax()}"
    )


def _list_ids_by_file(
    table: InputTable, paths_by_sheet: dict[int, Path], id_columns: list[str], needed_columns: Sequence[str]
) -> pd.DataFrame:
    """Return a row (sheet, id, directory, name, suffix) for each participant of each listed sheet.

    `paths_by_sheet` has the file of each sheet, by index, that was found by listing a directory. An id is the
    values in `id_columns`, joined by spaces.
    """
    concatenated_sheets = table.concatenated_sheets
    # A sheet without a needed column has its own error.
    is_sheet_usable = np.all(
        [table.rows.is_sheet_included, *map(concatenated_sheets.has_column, needed_columns)], axis=0
    )
    files = pd.DataFrame(
        [(index, str(path.parent), path.name, path.suffix.lower()) for index, path in paths_by_sheet.items()],
        columns=["sheet", "directory", "name", "suffix"],
    )
    id_texts = [
        cells.strip_trailing_zeros(cells.strip_escaping(concatenated_sheets.read_column(name)))
        for name in id_columns
    ]
    separator = cells.build_text_array([" "])[0]
    ids = pd.Series(pc.binary_join_element_wise(*id_texts, separator)).str.strip()
    is_blank_or_header = ids.isin(["", " ".join(id_columns)])
    sheet_ids = pd.DataFrame({"sheet": concatenated_sheets.sheet_indices, "id": ids})
    sheet_ids = sheet_ids[is_sheet_usable[concatenated_sheets.sheet_indices] & ~is_blank_or_header]
    return sheet_ids.drop_duplicates().merge(files, on="sheet")
