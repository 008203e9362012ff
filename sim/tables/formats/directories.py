"""The selection of the tables in a directory."""

import logging
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from sim.core.errors import InputError
from sim.core.formatting import format_list
from sim.tables.formats import bids
from sim.tables.formats.delimited import count_header_matches, decode_text
from sim.tables.formats.nested import NoTableError
from sim.tables.formats.sheets import ColumnRequest, Sheet

type FileReader = Callable[[Path], list[Sheet]]

MAX_FILE_BYTES = 2**30
PARQUET_SUFFIXES = (".parquet", ".pq")
EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xls")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv", ".mat", *PARQUET_SUFFIXES, *EXCEL_SUFFIXES, *JSON_SUFFIXES)
TEXT_SUFFIXES = (".txt", ".text", ".dat", ".tab", ".asc", "")
"""A file with one of these may be a table or prose, so its header decides."""
PSYCHOPY_SUFFIXES = (".log", ".psydat")
DOCUMENTATION_STEM = re.compile(r"read_?me|notes?|codebook|licen[cs]e", re.IGNORECASE)
IMPLIED_COLUMNS = {"file", "file_stem", "sub", "ses", "task", "run", "value", "row"}

logger = logging.getLogger(__name__)


def list_tables(directory: Path, request: ColumnRequest, read_file: FileReader) -> list[Path]:
    """Return a run's trials, a BIDS data set's trial files, or else every table in `directory`.

    A run is the output directory of a simulation, with its scenario.yaml. `request` has the column names that
    identify a table.
    """
    entries = sorted(directory.glob("[!.~]*"))
    table_paths = [path for path in entries if path.name in ("trials.csv", "trials.parquet")][:1]
    if table_paths and (directory / "scenario.yaml").exists():
        return table_paths
    if not table_paths:
        if bids_paths := bids.list_trial_files(directory):
            return bids_paths
        table_paths = [path for path in entries if _is_table(path, request)]
    # If no file has a table, all remain, so that reading the first one reports its contents.
    table_paths = [path for path in table_paths if not _is_metadata(path, read_file)] or table_paths
    if not table_paths:
        raise InputError(
            f"the directory {directory} holds no table with the requested columns; name the files to read, "
            f"as in {directory / '*.csv'}"
        )
    _validate_distinct_stems(directory, table_paths)
    skipped_paths = sorted(set(entries) - set(table_paths))
    if skipped_names := [path.name for path in skipped_paths if path.suffix not in PSYCHOPY_SUFFIXES]:
        logger.warning(
            "Not read from %s: %s. To read a skipped table, name its file.",
            directory,
            format_list(skipped_names),
        )
    return table_paths


def _validate_distinct_stems(directory: Path, table_paths: list[Path]) -> None:
    """Raise if two of `table_paths` differ only in their suffix."""
    stem, file_count = Counter(path.stem for path in table_paths).most_common(1)[0]
    if file_count > 1:
        duplicates = [path for path in table_paths if path.stem == stem]
        raise InputError(
            f"the directory {directory} holds {format_list(path.name for path in duplicates)}, which may be "
            "the same data in several formats; name the files to read, "
            f"as in {directory}/*{duplicates[0].suffix}"
        )


def _is_metadata(path: Path, read_file: FileReader) -> bool:
    """Return whether `path` is a JSON or MATLAB file, such as settings, without the requested columns."""
    if path.suffix.lower() in (*JSON_SUFFIXES, ".mat"):
        try:
            read_file(path)
        except NoTableError:
            return True
    return False


def _is_table(path: Path, request: ColumnRequest) -> bool:
    """Return whether `path` has a table's suffix, or is a text file with a header of requested columns."""
    if path.is_dir():
        return False
    suffix = path.suffix.lower()
    if suffix not in TEXT_SUFFIXES:
        return suffix in TABLE_SUFFIXES
    if DOCUMENTATION_STEM.fullmatch(path.stem) or path.stat().st_size > MAX_FILE_BYTES:
        return False
    try:
        text = decode_text(path.read_bytes())
    except InputError:  # a binary file
        return False
    # One requested name, such as `sound`, may also be a word of prose.
    min_match_count = 2 if len(request.names - IMPLIED_COLUMNS) > 1 and not request.header else 1
    return count_header_matches(text, request) >= min_match_count
