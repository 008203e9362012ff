"""Numbers such as 1.250 and 1,250, whose mark is either a decimal mark or a thousands separator."""

import numpy as np
import pyarrow.compute as pc

from sim.core.arrays import BoolArray, IntArray
from sim.tables import cells
from sim.tables.cells import TextArray
from sim.tables.formats.sheets import Sheet

MIDPOINT_FACTOR = 1000**0.5
"""A value this many times the decimal interpretation is equally far from both, on a log scale."""


def find_ambiguous_numbers(
    sheets: list[Sheet], sheet_indices: IntArray, codes: IntArray, raw_texts: TextArray, is_missing: BoolArray
) -> BoolArray:
    """Return the rows with a number, such as 1.250, whose mark may be decimal or separate thousands.

    For each row, `sheet_indices` (ascending) indexes `sheets`, and `codes` indexes `raw_texts`.

    The default decimal mark is a comma in a semicolon-delimited file, and a point in others. The other mark
    is ambiguous unless the column or the file proves it decimal. So is the default one, if the column's
    integers in any file suggest thousands; those that `is_missing` marks among `raw_texts` do not count.
    `cells.normalize_cells` leaves an ambiguous comma in other files unparsed.
    """
    is_ambiguous = np.zeros(len(codes), bool)
    # Comma-delimited files and BIDS always have decimal points, and other formats store numbers, not text.
    localized_sheets = {
        index: sheet
        for index, sheet in enumerate(sheets)
        if sheet.is_workbook or (sheet.delimiter not in ("", ",") and not sheet.is_bids)
    }
    if not localized_sheets:
        return is_ambiguous
    texts = pc.utf8_trim_whitespace(raw_texts)
    has_ambiguous_form = cells.matches_pattern(texts, cells.AMBIGUOUS_NUMBER)
    if not has_ambiguous_form.any():
        return is_ambiguous
    magnitudes = np.abs(cells.parse_numbers(pc.replace_substring(texts, ",", ".")))[codes]
    is_integer = cells.matches_pattern(texts, "[+-]?[0-9]+") & ~is_missing
    max_integer = magnitudes[is_integer[codes]].max(initial=0)
    for mark in ".,":
        is_candidate_text = has_ambiguous_form & cells.contains_pattern(texts, f"[{mark}]")
        if not is_candidate_text.any():
            continue
        column_has_decimals = _has_decimal_mark(texts, mark)
        for sheet_index, sheet in localized_sheets.items():
            sheet_rows = slice(*np.searchsorted(sheet_indices, [sheet_index, sheet_index + 1]))
            is_candidate = is_candidate_text[codes[sheet_rows]]
            if not is_candidate.any():
                continue
            suggests_thousands = max_integer > MIDPOINT_FACTOR * np.median(
                magnitudes[sheet_rows][is_candidate]
            )
            is_unexpected_mark = mark == "." and sheet.delimiter == ";" and not column_has_decimals
            if not (suggests_thousands or is_unexpected_mark):
                continue
            if (is_unexpected_mark and sheet.has_decimal_comma) or not _is_decimal_in_sheet(sheet, mark):
                is_ambiguous[sheet_rows] |= is_candidate
    return is_ambiguous


def _is_decimal_in_sheet(sheet: Sheet, mark: str) -> bool:
    """Return whether any column of `sheet` proves that `mark` is a decimal mark."""
    return any(
        _has_decimal_mark(pc.utf8_trim_whitespace(cells.to_text_array(column).unique()), mark)
        for _name, column in sheet.cells.items()
    )


def _has_decimal_mark(texts: TextArray, mark: str) -> bool:
    """Return whether `mark` can only be a decimal mark in one of `texts`, as in 0.250 or 1.25."""
    is_decimal = cells.matches_pattern(texts, f"[+-]?[0-9]*[{mark}][0-9]+(?:[eE][+-]?[0-9]+)?")
    return bool((is_decimal & ~cells.matches_pattern(texts, cells.AMBIGUOUS_NUMBER)).any())
