"""The included rows of a table, and the count of excluded rows by reason."""

import logging
from collections import Counter
from collections.abc import Mapping

import numpy as np

from sim.core.arrays import BoolArray, IntArray
from sim.core.errors import InputError
from sim.tables.table.concatenated_sheets import ConcatenatedSheets
from sim.tables.table.non_data_rows import find_non_data_rows

logger = logging.getLogger(__name__)


class RowFilter:
    """The rows of concatenated sheets that are included. Every mask and row index refers to those rows.

    Attributes
    ----------
    concatenated_row_indices : IntArray
        The index among all sheets' rows of each included row, ascending.
    data_row_indices : IntArray
        The same before any filter, when only the rows without data were excluded.
    """

    def __init__(self, concatenated_sheets: ConcatenatedSheets) -> None:
        self._concatenated_sheets = concatenated_sheets
        self._excluded_counts: Counter[str] = Counter()
        self.concatenated_row_indices = np.arange(len(concatenated_sheets))
        for reason, is_non_data in find_non_data_rows(concatenated_sheets).items():
            self.exclude_rows(is_non_data[self.concatenated_row_indices], reason)
        self.data_row_indices = self.concatenated_row_indices
        if not len(self):
            raise InputError(f"{concatenated_sheets.title} has no rows")

    def __len__(self) -> int:
        return len(self.concatenated_row_indices)

    @property
    def sheet_indices(self) -> IntArray:
        """The sheet of each included row."""
        return self._concatenated_sheets.sheet_indices[self.concatenated_row_indices]

    @property
    def is_sheet_included(self) -> BoolArray:
        """Whether each sheet has an included row."""
        # The first row of each sheet and then the end, between which the included rows are counted.
        sheet_offsets = np.searchsorted(
            self._concatenated_sheets.sheet_indices, np.arange(len(self._concatenated_sheets.sheets) + 1)
        )
        return np.diff(np.searchsorted(self.concatenated_row_indices, sheet_offsets)) > 0

    def exclude_rows(self, is_excluded: BoolArray, reason: str) -> None:
        """Exclude rows. In the summary `reason` follows their count, as in "12 without rt"."""
        if is_excluded.any():
            self._excluded_counts[reason] += int(is_excluded.sum())
            self.concatenated_row_indices = self.concatenated_row_indices[~is_excluded]

    def exclude_incomplete_rows(self, missing_masks: Mapping[str, BoolArray]) -> BoolArray:
        """Exclude the rows with a missing value, and return the mask of the others. Raise if none remains.

        `missing_masks` has a mask for each column. A row is counted under the last column that it lacks.
        """
        is_complete = np.ones(len(self), bool)
        for name, is_missing in reversed(list(missing_masks.items())):
            self.exclude_rows(is_missing[is_complete], f"without {name}")
            is_complete &= ~is_missing
        self.validate_not_empty()
        return is_complete

    def validate_not_empty(self) -> None:
        """Raise if every row is excluded."""
        if not len(self):
            raise InputError(f"{self._concatenated_sheets.title} has no usable row. {self.format_summary()}")

    def format_location(self, row_index: int) -> str:
        """Return the sheet and row number of an included row, for a message."""
        concatenated_row_index = self.concatenated_row_indices[row_index]
        sheet_index = self._concatenated_sheets.sheet_indices[concatenated_row_index]
        sheet = self._concatenated_sheets.sheets[sheet_index]
        return f"{sheet.name}, row {self._concatenated_sheets.row_numbers[concatenated_row_index]}"

    def format_summary(self) -> str:
        """Return the sentence that counts the rows that were read, used and excluded.

        A sheet is one table of an input file. `len(self)` is the number of rows that are not excluded.
        """
        concatenated_sheets = self._concatenated_sheets
        input_description = concatenated_sheets.title
        if len(concatenated_sheets.sheets) > 1:
            # A table within a file is named "FILE (TABLE)".
            sheet_noun = (
                "tables" if all(name.endswith(")") for name in concatenated_sheets.sheet_names) else "files"
            )
            input_description = f"{len(concatenated_sheets.sheets)} {sheet_noun}"
        # A wide-format table was reshaped to one row for each value, so its count is not of file rows.
        row_unit = "values" if concatenated_sheets.wide_column_names else "rows"
        summary = f"Read {len(concatenated_sheets)} {row_unit} from {input_description}: used {len(self)}, "
        summary += f"left out {len(concatenated_sheets) - len(self)}"
        if self._excluded_counts:
            reasons = "; ".join(f"{count} {reason}" for reason, count in self._excluded_counts.items())
            summary += f" ({reasons})"
        return f"{summary}."

    def log_summary(self) -> None:
        """Log the summary, as a warning if any row was excluded."""
        logger.log(logging.WARNING if self._excluded_counts else logging.INFO, self.format_summary())
