"""Sheets that duplicate another's rows: a renamed copy, a partial save, or a file beside a merged one."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sim.core.errors import InputError
from sim.tables import cells
from sim.tables.formats.sheets import Sheet
from sim.tables.table.input_table import InputTable

WINDOW_ROW_COUNT = 8
"""This many distinct rows, or twice as many of any kind, do not occur in another file by coincidence."""

type HashArray = NDArray[np.uint64]

logger = logging.getLogger(__name__)


class _HashMatch(NamedTuple):
    """A sheet whose rows all have the hashes of rows in another sheet."""

    copy_index: int
    original_index: int
    original_rows: list[int]  # for each row of the copy


def validate_no_duplicate_sheets(table: InputTable, file_column_names: set[str]) -> None:
    """Raise if a sheet is a copy of another or of a part of it, or warn if that may be a coincidence.

    `file_column_names` are the files' normalized names for the columns that the command reads.
    """
    if table.rows.is_sheet_included.sum() < 2:
        return
    row_hashes = _hash_rows(table, file_column_names)
    reported_indices = set()
    for match in chain(_find_equal_sheets(row_hashes), _find_contained_sheets(row_hashes)):
        if match.copy_index in reported_indices:
            continue
        copy = table.concatenated_sheets.sheets[match.copy_index]
        original = table.concatenated_sheets.sheets[match.original_index]
        if not _has_equal_cells(copy.cells, original.cells.iloc[match.original_rows]):
            continue
        if not _may_match_by_coincidence(copy, original, file_column_names):
            is_partial = len(match.original_rows) < len(original.cells)
            original_name = f"part of {original.name}" if is_partial else original.name
            raise InputError(f"{copy.name} is a copy of {original_name}, cell for cell; omit one of them")
        logger.warning("%s has the same cells as %s, so it may be a copy.", copy.name, original.name)
        reported_indices.add(match.copy_index)


def _hash_rows(table: InputTable, file_column_names: set[str]) -> dict[int, HashArray]:
    """Return a hash of each row's cells in `file_column_names`, by the index of each included sheet."""
    # The first row of each sheet among all sheets' rows, and then the total.
    offsets = np.cumsum([0, *(len(sheet.cells) for sheet in table.concatenated_sheets.sheets)])
    constant_codes = np.zeros(offsets[-1], int)  # so that there is at least one column
    codes = np.column_stack(
        [constant_codes, *table.concatenated_sheets.encode_sheet_columns(file_column_names)]
    )
    hashes = np.asarray(pd.util.hash_pandas_object(pd.DataFrame(codes), index=False), np.uint64)
    included_indices = np.flatnonzero(table.rows.is_sheet_included).tolist()
    return {index: hashes[offsets[index] : offsets[index + 1]] for index in included_indices}


def _has_distinctive_rows(row_hashes: HashArray) -> bool:
    """Return whether a sheet's rows are all distinct, and enough to identify it in any order."""
    return len(row_hashes) >= WINDOW_ROW_COUNT and len(np.unique(row_hashes)) == len(row_hashes)


def _find_equal_sheets(row_hashes: dict[int, HashArray]) -> Iterator[_HashMatch]:
    """Yield each sheet with the hashes of an earlier one, in any order if its rows are distinctive.

    `row_hashes` has a hash for each row, by sheet index. A match has the indices of the copy and of the
    original, and the original's row for each row of the copy.
    """
    indices_by_signature: dict[bytes, list[int]] = defaultdict(list)
    for sheet_index, hashes in row_hashes.items():
        signature = (np.sort(hashes) if _has_distinctive_rows(hashes) else hashes).tobytes()
        for earlier_index in indices_by_signature[signature]:
            # Pair the rows that have the same rank among their sheet's sorted hashes.
            hash_ranks = np.argsort(np.argsort(hashes, kind="stable"))
            original_rows = np.argsort(row_hashes[earlier_index], kind="stable")[hash_ranks]
            yield _HashMatch(sheet_index, earlier_index, original_rows.tolist())
        indices_by_signature[signature].append(sheet_index)


def _find_contained_sheets(row_hashes: dict[int, HashArray]) -> Iterator[_HashMatch]:
    """Yield each sheet whose hashes are those of consecutive rows in a longer sheet.

    `row_hashes` has a hash for each row, by sheet index. A window is one hash of `WINDOW_ROW_COUNT` rows, by
    which a sheet's start is located. A match has the indices of the copy and of the longer sheet, and the
    latter's matching rows.
    """
    indices_by_first_window: dict[int, list[int]] = defaultdict(list)
    candidate_row_counts = []
    for sheet_index, hashes in row_hashes.items():
        # A shorter sheet with repeated rows could match by coincidence.
        if len(hashes) >= 2 * WINDOW_ROW_COUNT or _has_distinctive_rows(hashes):
            indices_by_first_window[int(_hash_windows(hashes[:WINDOW_ROW_COUNT])[0])].append(sheet_index)
            candidate_row_counts.append(len(hashes))
    if not candidate_row_counts:
        return
    min_row_count = min(candidate_row_counts)
    first_windows = np.array(list(indices_by_first_window), np.uint64)
    for original_index, original_hashes in row_hashes.items():
        if len(original_hashes) <= min_row_count:
            continue
        windows = _hash_windows(original_hashes)[: len(original_hashes) - min_row_count + 1]
        for start in np.flatnonzero(np.isin(windows, first_windows)).tolist():
            for copy_index in indices_by_first_window[int(windows[start])]:
                copy_hashes = row_hashes[copy_index]
                stop = start + len(copy_hashes)
                is_shorter = len(copy_hashes) < len(original_hashes)
                if is_shorter and np.array_equal(copy_hashes, original_hashes[start:stop]):
                    yield _HashMatch(copy_index, original_index, list(range(start, stop)))


def _hash_windows(row_hashes: HashArray) -> HashArray:
    """Return a rolling hash of each `WINDOW_ROW_COUNT` consecutive rows."""
    # A distinct odd weight for each position; the power spreads them over more bits. The sums wrap at 64
    # bits.
    odd_weights = np.arange(1, 2 * WINDOW_ROW_COUNT, 2, dtype=np.uint64) ** 7
    return np.convolve(row_hashes, odd_weights, "valid")


def _may_match_by_coincidence(sheet: Sheet, other_sheet: Sheet, file_column_names: set[str]) -> bool:
    """Return whether the sheets have different implied labels, and only binary values as evidence of a copy.

    Two participants may give the same binary responses. BIDS recordings may also have the same design, so
    only their response times are evidence. Implied labels come from a file's name or metadata, such as its
    participant. `file_column_names` are the normalized names of the columns that the command reads.
    """
    if sheet.is_bids and other_sheet.is_bids:
        identifying_names = {"sub", "ses", "task", "run"}
        evidence_names = {"response_time", "rt"}
    else:
        identifying_names = evidence_names = file_column_names
    has_different_labels = any(
        sheet.implied_columns.get(name) != other_sheet.implied_columns.get(name) for name in identifying_names
    )
    return has_different_labels and all(
        column.nunique() <= 2
        for name, column in sheet.cells.items()
        if cells.normalize_name(str(name)) in evidence_names
    )


def _has_equal_cells(first_table: pd.DataFrame, second_table: pd.DataFrame) -> bool:
    """Return whether the narrower table's columns are equal in both. A merged file may have more columns."""
    first_table = first_table.loc[:, ~first_table.columns.duplicated()]
    second_table = second_table.loc[:, ~second_table.columns.duplicated()]
    common_names = first_table.columns.intersection(second_table.columns)
    return len(common_names) == min(first_table.shape[1], second_table.shape[1]) and all(
        cells.strip_trailing_zeros(cells.to_text_array(first_table[name]))
        == cells.strip_trailing_zeros(cells.to_text_array(second_table[name]))
        for name in common_names
    )
