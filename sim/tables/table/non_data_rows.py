"""The rows of a sheet that hold no data: blank rows, repeated headers, and a footer of statistics."""

import re

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from sim.core.arrays import BoolArray
from sim.tables import cells
from sim.tables.formats.sheets import Sheet
from sim.tables.table.concatenated_sheets import ConcatenatedSheets

TOTAL_OR_MEAN_LABEL = re.compile(
    r"^\W*(grand )?(totals?|sum|means?|averages?|avg|medians?)\W*$", re.IGNORECASE
)
OTHER_STATISTIC_LABEL = re.compile(
    r"^\W*(m|s\.?[de]\.?m?|std?\.? ?(dev|err)\w*|std|standard \w+|var\w*|min\w*|max\w*|n|count|)\W*$",
    re.IGNORECASE,
)
MAX_FOOTER_ROW_COUNT = 12
MIN_ROW_COUNT_ABOVE_MEANS = 4
MAX_ROUNDED_DECIMALS = 3  # a value with more decimals counts as unrounded
ROUNDED_MEAN_TOLERANCE = 0.005  # relative
EXACT_MEAN_TOLERANCE = 1e-6  # relative


def find_non_data_rows(concatenated_sheets: ConcatenatedSheets) -> dict[str, BoolArray]:
    """Return the masks of the concatenated rows that hold no data, by the reason for their exclusion."""
    blank_masks = []
    header_masks = []
    footer_masks = []
    for sheet_index, sheet in enumerate(concatenated_sheets.sheets):
        is_blank, is_header = _find_blank_and_header_rows(sheet.cells)
        blank_masks.append(is_blank)
        header_masks.append(is_header)
        footer_masks.append(
            _find_labeled_footer(sheet) | _find_unlabeled_footer(concatenated_sheets, sheet_index)
        )
    masks_by_reason = {
        "blank": blank_masks,
        "repeating the header": header_masks,
        "of totals or means": footer_masks,
    }
    return {
        reason: np.concatenate(masks).repeat(concatenated_sheets.rows_per_sheet_row)
        for reason, masks in masks_by_reason.items()
    }


def _find_blank_and_header_rows(sheet_cells: pd.DataFrame) -> tuple[BoolArray, BoolArray]:
    """Return which rows are blank, and which repeat the header, as where files were concatenated."""
    is_blank = np.ones(len(sheet_cells), bool)
    is_header = np.ones(len(sheet_cells), bool)
    for name, column in sheet_cells.items():
        # A concatenated file may start with a byte order mark, U+FEFF.
        texts = pc.utf8_ltrim(pc.utf8_trim_whitespace(cells.to_text_array(column)), "\ufeff")
        is_blank &= cells.is_in(texts, [""])
        is_header &= cells.is_in(texts, [str(name)])
        if not (is_blank.any() or is_header.any()):
            break
    return is_blank, is_header


def _find_labeled_footer(sheet: Sheet) -> BoolArray:
    """Return the last rows if their first cells name statistics, including a total or mean that is unique.

    The result is a mask over the rows of `sheet`. A result table, which this program wrote, has no footer.
    """
    is_footer = np.zeros(len(sheet.cells), bool)
    if sheet.is_result_table or sheet.cells.empty:
        return is_footer
    first_column = sheet.cells.iloc[:, 0]
    if first_column.dtype.kind in "iufb":
        return is_footer
    row_labels = cells.to_text_array(first_column)
    footer_labels = []
    for label in reversed(row_labels[-MAX_FOOTER_ROW_COUNT:].to_pylist()):
        if not (TOTAL_OR_MEAN_LABEL.match(label) or OTHER_STATISTIC_LABEL.match(label)):
            break
        footer_labels.append(label)
    total_labels = {label for label in footer_labels if TOTAL_OR_MEAN_LABEL.match(label)}
    if total_labels and cells.is_in(row_labels, total_labels).sum() == len(total_labels):
        is_footer[-len(footer_labels) :] = True
    return is_footer


def _find_unlabeled_footer(concatenated_sheets: ConcatenatedSheets, sheet_index: int) -> BoolArray:
    """Return the last rows of a wide sheet, starting at a row that equals the means of the rows above it.

    The result is a mask over the rows of the sheet at `sheet_index`. A wide sheet has a column for each level
    of a factor.
    """
    sheet_cells = concatenated_sheets.sheets[sheet_index].cells
    row_count = len(sheet_cells)
    is_footer = np.zeros(row_count, bool)
    column_indices = [
        concatenated_sheets.find_column_index(sheet_index, concatenated_sheets.get_file_column_name(name))
        for name in concatenated_sheets.wide_column_names
    ]
    level_columns = [sheet_cells.iloc[:, index] for index in column_indices if index is not None]
    if len(level_columns) < 2:
        return is_footer
    level_texts = [
        cells.normalize_cells(cells.to_text_array(column), has_decimal_comma=True) for column in level_columns
    ]
    cell_numbers = np.column_stack([cells.parse_numbers(texts) for texts in level_texts])  # [row, level]
    for row_index in range(max(row_count - MAX_FOOTER_ROW_COUNT, MIN_ROW_COUNT_ABOVE_MEANS), row_count):
        means = np.ma.masked_invalid(cell_numbers[:row_index]).mean(axis=0).filled(np.nan)
        # Rounded means count only below an empty row, since a participant may have those values.
        follows_empty_row = np.isnan(cell_numbers[row_index - 1]).all()
        is_unrounded = (
            np.round(cell_numbers[row_index], MAX_ROUNDED_DECIMALS) != cell_numbers[row_index]
        ).any()
        relative_tolerance = ROUNDED_MEAN_TOLERANCE if follows_empty_row else EXACT_MEAN_TOLERANCE
        may_hold_means = follows_empty_row or is_unrounded
        if may_hold_means and np.allclose(cell_numbers[row_index], means, rtol=relative_tolerance, atol=0):
            is_footer[row_index:] = True
            break
    return is_footer
