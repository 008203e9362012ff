"""The conversion of files, directories and DataFrames to sheets."""

import csv
import logging
import os
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from zipfile import BadZipFile

import pandas as pd
from python_calamine import CalamineError

from sim.core.errors import InputError
from sim.tables.cells import normalize_name
from sim.tables.formats import bids, nested
from sim.tables.formats.delimited import decode_text, read_delimited
from sim.tables.formats.directories import (
    EXCEL_SUFFIXES,
    JSON_SUFFIXES,
    MAX_FILE_BYTES,
    PARQUET_SUFFIXES,
    FileReader,
    list_tables,
)
from sim.tables.formats.excel import read_workbook
from sim.tables.formats.json_matlab import read_json, read_matlab
from sim.tables.formats.sheets import ColumnRequest, Sheet, build_sheet_from_frame
from sim.tables.formats.source_labels import build_file_labels

TableSource = str | os.PathLike[str] | pd.DataFrame
TableSources = TableSource | Sequence[TableSource]

AUXILIARY_FILE_PREFIXES = ("._", "~$")  # macOS's resource forks and Excel's lock files
RESULT_FILE_NAMES = ("scenario.yaml", "trials.csv", "participants.csv", "measures.csv", "tests.csv")
PARSER_ERRORS = (ValueError, BadZipFile, CalamineError, csv.Error, zlib.error)
"""What the parsers raise for a malformed file. Those of pandas, Arrow and the codecs are ValueErrors."""

logger = logging.getLogger(__name__)


def read_sheets(files: TableSources, column_names: Iterable[str], header: Sequence[str] = ()) -> list[Sheet]:
    """Read `files`. Unless `header` is given, each one's header is its row with the most `column_names`.

    A sheet is one table of a file or DataFrame. Its implied columns are constants from the file's name or
    metadata, and its `listed_path` is None unless the file was found by listing a directory.
    """
    given_inputs = [files] if isinstance(files, str | os.PathLike | pd.DataFrame) else list(files)
    request = ColumnRequest({normalize_name(name) for name in column_names}, header)
    read_file = cache(partial(_read_file, request=request))
    paths_and_frames: list[Path | pd.DataFrame] = []
    for given_input in given_inputs:
        paths_and_frames += _expand_directory(given_input, request, read_file)
    if not paths_and_frames:
        raise InputError("no file was given")
    paths = [path_or_frame for path_or_frame in paths_and_frames if isinstance(path_or_frame, Path)]
    _validate_distinct_paths(paths)

    read_metadata = cache(_read_bids_metadata)
    file_labels = build_file_labels(paths, request)
    given_paths = {
        Path(given_input).expanduser()
        for given_input in given_inputs
        if not isinstance(given_input, pd.DataFrame)
    }
    sheets = []
    for input_number, path_or_frame in enumerate(paths_and_frames, 1):
        if isinstance(path_or_frame, pd.DataFrame):
            sheets.append(build_sheet_from_frame(f"DataFrame {input_number}", path_or_frame, request))
            continue
        file_columns = bids.read_implied_columns(path_or_frame, read_metadata)
        file_columns |= {"file": file_labels[path_or_frame], "file_stem": path_or_frame.stem}
        is_result_table = _is_result_table(path_or_frame)
        sheets += [
            sheet._replace(
                implied_columns=file_columns | sheet.implied_columns,
                is_result_table=is_result_table,
                listed_path=None if path_or_frame in given_paths else path_or_frame,
            )
            for sheet in read_file(path_or_frame)
        ]
    return bids.deduplicate_recordings(sheets, request)


def _expand_directory(
    path_or_frame: TableSource, request: ColumnRequest, read_file: FileReader
) -> Sequence[Path | pd.DataFrame]:
    """Return a directory's table files, nothing for an auxiliary file, and otherwise `path_or_frame`."""
    if isinstance(path_or_frame, pd.DataFrame):
        return [path_or_frame]
    path = Path(path_or_frame).expanduser()
    if path.name.startswith(AUXILIARY_FILE_PREFIXES):
        logger.info("%s is skipped: it is an auxiliary file of macOS or Excel, and holds no data.", path)
        return []
    return list_tables(path, request, read_file) if path.is_dir() else [path]


def _validate_distinct_paths(paths: list[Path]) -> None:
    """Raise if a file occurs twice in `paths`."""
    for path, occurrence_count in Counter(path.absolute() for path in paths).items():
        if occurrence_count > 1:
            raise InputError(f"{path} was given {occurrence_count} times")


def _is_result_table(path: Path) -> bool:
    """Return whether `path` is a table in the output directory of `run` or `analyze`."""
    return path.name in RESULT_FILE_NAMES and all(
        path.with_name(name).is_file() for name in RESULT_FILE_NAMES
    )


def _read_file(path: Path, request: ColumnRequest) -> list[Sheet]:
    """Return the sheets of `path`. Convert any parser's error to an InputError that names the file."""
    if not path.exists():
        link_hint = "; it is a link whose target is missing (try `datalad get`)" if path.is_symlink() else ""
        raise FileNotFoundError(f"there is no file {path}{link_hint}")
    try:
        return _parse_file(path, request)
    except RecursionError:
        raise InputError(f"{path}: its lists or structs are nested too deeply") from None
    except nested.NoTableError as error:
        raise nested.NoTableError(f"{path}: {error}") from None
    except PARSER_ERRORS as error:
        raise InputError(f"{path}: {str(error).strip()}") from None


def _parse_file(path: Path, request: ColumnRequest) -> list[Sheet]:
    """Parse `path` in the format that its suffix, or else its content, indicates."""
    suffix = path.suffix.lower()
    size_bytes = path.stat().st_size
    if suffix in JSON_SUFFIXES and size_bytes > nested.MAX_BYTES:
        raise InputError(nested.SIZE_LIMIT_ERROR)
    if suffix == ".mat":
        return read_matlab(path, request)
    if size_bytes > MAX_FILE_BYTES:
        raise InputError(f"it exceeds the limit of {MAX_FILE_BYTES >> 30} GiB for one file")
    if suffix in PARQUET_SUFFIXES:
        return [build_sheet_from_frame(str(path), pd.read_parquet(path), request)]
    if suffix in EXCEL_SUFFIXES:
        return read_workbook(path, request)
    if suffix.startswith(".edat"):
        raise InputError("it is E-Prime's own format; open it in E-DataAid, and export it as text")
    text = decode_text(path.read_bytes())
    if suffix in JSON_SUFFIXES or text.startswith(('[{"', '{"')):
        return read_json(str(path), text, request)
    return [read_delimited(str(path), text, request)]


def _read_bids_metadata(path: Path, id_column: str) -> bids.MetadataRows:
    """Return the rows of one of BIDS's optional tables by `id_column`, with normalized column names."""
    if not (path.is_file() or path.is_symlink()):
        return {}
    sheets = _read_file(path, ColumnRequest({id_column}))
    if len(sheets) != 1:
        raise InputError(f"{path}: expected one table, got {len(sheets)}")
    rows_by_id = {}
    for record in sheets[0].cells.to_dict("records"):
        row = {normalize_name(str(name)): cell for name, cell in record.items()}
        rows_by_id[row.get(id_column, "")] = row
    return rows_by_id
