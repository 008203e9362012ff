"""The conversion of a table's text columns to numbers or labels."""

import logging
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sim.core.arrays import BoolArray, FloatArray, IntArray
from sim.core.errors import InputError, format_option, suggest_name
from sim.core.formatting import format_list
from sim.tables import cells
from sim.tables.cells import TEXT_DTYPE, TextArray
from sim.tables.options import ParsedOptions
from sim.tables.table.concatenated_sheets import ConcatenatedSheets
from sim.tables.table.letter_case import EncodedColumn, LetterCaseAnalyzer, match_spellings
from sim.tables.table.recoding import Recoder
from sim.tables.table.row_filter import RowFilter
from sim.tables.table.separators import find_ambiguous_numbers

MAX_LABEL_COUNT_IN_RECODE_HINT = 4

logger = logging.getLogger(__name__)


class _Levels(NamedTuple):
    """The sorted levels of a column of labels."""

    indices: IntArray  # the level of each distinct text, or -1
    dtype: pd.CategoricalDtype


class ColumnParser:
    """Parses the columns of concatenated sheets on demand. Its results have an entry for each included row.

    An outcome is a measured value, such as a response, to which every missing-value code applies.
    """

    def __init__(
        self,
        concatenated_sheets: ConcatenatedSheets,
        rows: RowFilter,
        options: ParsedOptions,
        participant_columns: Sequence[str],
    ) -> None:
        self._concatenated_sheets = concatenated_sheets
        self._rows = rows
        self.letter_case = LetterCaseAnalyzer(concatenated_sheets, participant_columns)
        self._recoder = Recoder(concatenated_sheets, rows, options, self.letter_case)
        self._has_decimal_comma = any(sheet.has_decimal_comma for sheet in concatenated_sheets.sheets)
        self._columns: dict[str, EncodedColumn] = {}  # normalized and recoded
        self._raw_texts: dict[str, TextArray] = {}  # the same distinct cells, as the files have them
        self._levels: dict[tuple[str, bool], _Levels] = {}  # by name, and whether it is parsed as an outcome
        self._expected_labels: dict[str, list[str]] = {}
        self._added_names: set[str] = set()

    def __contains__(self, name: str) -> bool:
        """Return whether the column `name` was added, or is in any sheet with an included row."""
        if name in self._added_names:
            return True
        return bool(self._concatenated_sheets.has_column(name)[self._rows.is_sheet_included].any())

    def require_column(self, name: str) -> None:
        """Raise unless every sheet with an included row has the column `name`."""
        if name in self._added_names:
            return
        is_missing = self._rows.is_sheet_included & ~self._concatenated_sheets.has_column(name)
        if is_missing.any():
            sheet = self._concatenated_sheets.sheets[is_missing.argmax()]
            file_column_name = self._concatenated_sheets.get_file_column_name(name)
            suggestion = suggest_name(file_column_name, sheet.cells.columns)
            raise InputError(f"{sheet.name} has no column {file_column_name!r}; {suggestion}")

    def add_column(self, name: str, codes: IntArray, labels: Sequence[str]) -> None:
        """Add or replace the column `name`. `codes` has an index into `labels` for each included row."""
        all_row_codes = np.zeros(len(self._concatenated_sheets), np.int64)
        all_row_codes[self._rows.concatenated_row_indices] = codes
        texts = cells.build_text_array(labels)
        # The column answers to three spellings of its name, and the cached levels of each are discarded.
        for spelling in (name, name.title(), name.upper()):
            self._columns[spelling] = EncodedColumn(spelling, all_row_codes, texts)
            self._raw_texts[spelling] = texts
            for is_outcome in (False, True):
                self._levels.pop((spelling, is_outcome), None)
            self._added_names.add(spelling)

    def expect_labels(self, name: str, labels: Iterable[str]) -> None:
        """Preserve `labels` as typed in the column `name`, even `n/a` or `1,5`. Call before parsing it."""
        self._expected_labels.setdefault(name, []).extend(labels)

    def get_recoding(self, name: str) -> dict[str, str]:
        """Return the new label for each old label of the column `name`."""
        return {} if name in self._added_names else self._recoder.get_recoding(name)

    def parse_numbers(self, name: str, *, is_outcome: bool = False) -> FloatArray:
        """Return the column `name` as numbers, with NaN where it is missing. Raise for any other text."""
        self.require_column(name)
        return self.parse_optional_numbers(name, is_outcome=is_outcome)

    def parse_optional_numbers(self, name: str, *, is_outcome: bool = False) -> FloatArray:
        """Return the column `name` as a number for each included row. Raise for invalid text.

        A value is NaN if it is missing, or if its sheet lacks the column. `is_outcome` marks a measured
        value, such as a response, to which every missing-value code applies.
        """
        column = self._load_column(name)
        codes = column.codes[self._rows.concatenated_row_indices]
        # `numbers`, `is_missing` and `is_invalid` have an entry for each distinct text; `codes` indexes them.
        numbers = cells.parse_numbers(column.texts)
        is_missing = self._find_coded_missing(column, is_outcome)
        if np.isnan(numbers).any():
            is_missing |= cells.is_in(pc.utf8_lower(column.texts), cells.MISSING_NUMBER_LABELS)
        is_invalid = ~np.isfinite(numbers) & ~is_missing
        is_ambiguous_row = self._find_ambiguous_rows(column, is_missing)
        if is_ambiguous_row.any():
            # Another cell may already have proved the mark a thousands separator, as 1.234,5 does.
            is_ambiguous_row &= ((np.abs(numbers) < 1000) & ~is_missing)[codes]
        invalid_rows = np.flatnonzero(is_invalid[codes] | is_ambiguous_row)
        if len(invalid_rows):
            row_index = invalid_rows[0]
            reported_texts = self._raw_texts[name] if is_ambiguous_row[row_index] else column.texts
            text = str(reported_texts[codes[row_index]]).strip()
            invalid_texts = column.texts.take(np.unique(codes[invalid_rows]))
            raise InputError(
                f"{self._rows.format_location(row_index)}: {text!r} in the column {name} "
                f"{_describe_invalid_number(name, text, invalid_texts)}"
            )
        return np.where(is_missing, np.nan, numbers)[codes]

    def parse_labels(self, name: str, *, is_outcome: bool = False) -> pd.Categorical:
        """Return the column `name` as labels, with sorted categories and the code -1 where it is missing."""
        self.require_column(name)
        return self.parse_optional_labels(name, is_outcome=is_outcome)

    def parse_optional_labels(self, name: str, *, is_outcome: bool = False) -> pd.Categorical:
        """Return the column `name` as a label for each included row, with only the categories that occur.

        The code is -1 if a label is missing, or if its sheet lacks the column. `is_outcome` marks a measured
        value, such as a response, to which every missing-value code applies.
        """
        if (name, is_outcome) not in self._levels:
            self._levels[name, is_outcome] = self._build_levels(name, is_outcome)
        levels = self._levels[name, is_outcome]
        codes = self._load_column(name).codes[self._rows.concatenated_row_indices]
        categories = levels.dtype.categories
        # Adding 1 moves the missing index, -1, to the first bin, which is dropped.
        is_used = np.bincount(levels.indices[codes] + 1, minlength=len(categories) + 1)[1:] > 0
        if not is_used.all():  # the remaining levels may all be numbers, which sort differently
            used_levels = _sort_used_levels(pa.array(categories), is_used)
            levels = _Levels(np.append(used_levels.indices, -1)[levels.indices], used_levels.dtype)
            self._levels[name, is_outcome] = levels
        return pd.Categorical.from_codes(levels.indices[codes], dtype=levels.dtype)

    def load_label_column(self, name: str) -> tuple[EncodedColumn, BoolArray]:
        """Return the column `name` with its verbatim labels restored, and which of its texts are verbatim.

        Expected labels are verbatim, and so is the text in a result table. A recoded column has none. A
        verbatim label is used as typed, without normalization. A result table is a file that this program
        wrote.
        """
        column = self._load_column(name)
        is_result_table = (
            all(sheet.is_result_table for sheet in self._concatenated_sheets.sheets)
            and not self._has_decimal_comma
        )
        if self.get_recoding(name) or not (is_result_table or name in self._expected_labels):
            return column, np.zeros(len(column.texts), bool)
        verbatim_texts = cells.strip_escaping(self._raw_texts[name])
        is_verbatim = cells.is_in(verbatim_texts, self._expected_labels.get(name, []))
        if is_result_table:
            is_verbatim |= ~cells.matches_pattern(verbatim_texts, f"|{cells.NUMBER_PATTERN}")
        return column._replace(texts=pc.if_else(is_verbatim, verbatim_texts, column.texts)), is_verbatim

    def validate_spellings(self, name: str) -> None:
        """Raise if a label would be taken for an expected one although its letter case is significant.

        The expected labels are those that the scenario has for the column `name`. A variant differs from one
        of them only in letter case.
        """
        column, is_verbatim = self.load_label_column(name)
        texts = column.texts
        expected_labels = cells.build_text_array(self._expected_labels.get(name, []))
        is_variant = cells.is_in(pc.utf8_lower(texts), pc.utf8_lower(expected_labels).to_pylist())
        is_variant &= ~is_verbatim & ~cells.is_in(texts, expected_labels.to_pylist())
        if not is_variant.any():
            return
        codes = column.codes[self._rows.concatenated_row_indices]
        conflicting_rows = np.flatnonzero((is_variant & self.letter_case.find_case_sensitive(column))[codes])
        if len(conflicting_rows):
            label = str(texts[codes[conflicting_rows[0]]])
            _is_exact, is_other_spelling = match_spellings(texts, label)
            _is_exact, is_expected_spelling = match_spellings(expected_labels, label)
            other_spellings = texts.filter(is_other_spelling).unique()
            expected_label = expected_labels.filter(is_expected_spelling)[0]
            raise InputError(
                f"{self._rows.format_location(conflicting_rows[0])}: {name} has {label} beside "
                f"{format_list(other_spellings)}, so letter case may be significant; merge with "
                f"{format_option('recode', f'{name}={label}:{expected_label}')}, or exclude with "
                f"{format_option('where', f'{name}!={label}')}"
            )

    def _load_column(self, name: str) -> EncodedColumn:
        """Return the column `name`, normalized and recoded, reading it on first use."""
        if name not in self._columns:
            codes, raw_texts = cells.factorize_texts(self._concatenated_sheets.read_column(name))
            column = EncodedColumn(name, codes, cells.normalize_cells(raw_texts, self._has_decimal_comma))
            self._columns[name] = column._replace(texts=self._recoder.recode_texts(column))
            self._raw_texts[name] = raw_texts
        return self._columns[name]

    def _find_coded_missing(self, column: EncodedColumn, is_outcome: bool) -> BoolArray:
        """Return which of `column.texts` are codes of the option `missing`. An added column has none.

        `is_outcome` marks a measured value, such as a response, to which every missing-value code applies.
        """
        if column.name in self._added_names:
            return np.zeros(len(column.texts), bool)
        return self._recoder.find_coded_missing(column, is_outcome)

    def _find_ambiguous_rows(self, column: EncodedColumn, is_missing: BoolArray) -> BoolArray:
        """Return the rows with an ambiguous thousands separator. Excluded rows count as evidence too.

        The mask is over the included rows, and marks numbers such as 1.250. `is_missing` has an entry for
        each distinct text of `column`.
        """
        data_row_indices = self._rows.data_row_indices
        is_ambiguous = np.zeros(len(column.codes), bool)
        is_ambiguous[data_row_indices] = find_ambiguous_numbers(
            self._concatenated_sheets.sheets,
            self._concatenated_sheets.sheet_indices[data_row_indices],
            column.codes[data_row_indices],
            self._raw_texts[column.name],
            is_missing,
        )
        return is_ambiguous[self._rows.concatenated_row_indices]

    def _build_levels(self, name: str, is_outcome: bool) -> _Levels:
        """Merge the equivalent spellings in the included rows of the column `name` into sorted levels.

        Return each distinct text's level index, or -1, and the levels as a dtype. `is_outcome` marks a
        measured value, to which every missing-value code applies.
        """
        column, is_verbatim = self.load_label_column(name)
        is_missing = self._find_coded_missing(column, is_outcome)
        is_missing |= cells.is_in(column.texts, cells.MISSING_LABELS) & ~is_verbatim
        is_missing |= cells.find_na_among_numbers(column.texts, is_missing) & ~is_verbatim
        codes = column.codes[self._rows.concatenated_row_indices]
        texts = _merge_number_spellings(column.texts, codes, self._rows, is_verbatim)

        row_counts = np.where(is_missing, 0, np.bincount(codes, minlength=len(texts)))
        preserves_case = self.letter_case.find_case_sensitive(column._replace(texts=texts))
        preserves_case |= cells.is_in(texts, self._list_fixed_case_labels(name)) | is_verbatim | is_missing
        merged_texts = cells.merge_case_variants(texts, row_counts, preserves_case)
        is_changed = np.array(pc.not_equal(merged_texts, texts)) & (row_counts > 0)
        if is_changed.any():
            changes = zip(texts.filter(is_changed), merged_texts.filter(is_changed), strict=True)
            descriptions = [f"{spelling} is taken as {label}" for spelling, label in changes]
            logger.warning("In %s, %s.", name, format_list(descriptions))
        return _sort_used_levels(merged_texts, row_counts > 0)

    def _list_fixed_case_labels(self, name: str) -> list[str]:
        """Return the labels of column `name` whose case the options, scenario or file names dictate."""
        labels = [*self.get_recoding(name).values(), *self._expected_labels.get(name, [])]
        file_column_name = cells.normalize_name(self._concatenated_sheets.get_file_column_name(name))
        if file_column_name == cells.normalize_name(self._concatenated_sheets.wide_factor):
            # The levels of a wide-format table's factor are the names of its columns.
            labels += self._concatenated_sheets.wide_column_names
        if file_column_name == "file":
            labels += [sheet.implied_columns.get("file", "") for sheet in self._concatenated_sheets.sheets]
        return labels


def _merge_number_spellings(
    texts: TextArray, codes: IntArray, rows: RowFilter, is_verbatim: BoolArray
) -> TextArray:
    """Strip the trailing zeros of `texts`, which `codes` indexes for each of `rows`.

    Files may format one number differently, but 1.1 and 1.10 within one file remain two labels. The texts for
    which `is_verbatim` is true are not changed.
    """
    stripped_texts = cells.strip_trailing_zeros(texts)
    if stripped_texts == texts:
        return texts
    # The distinct (sheet, text) pairs, found by encoding each pair as one integer.
    sheet_indices, text_indices = np.divmod(np.unique(rows.sheet_indices * len(texts) + codes), len(texts))
    spellings = pd.DataFrame(
        {
            "sheet": sheet_indices,
            "text": texts.take(text_indices),
            "stripped": stripped_texts.take(text_indices),
        }
    ).drop_duplicates()
    colliding_texts = spellings.loc[spellings.duplicated(["sheet", "stripped"]), "stripped"]
    is_distinct = cells.is_in(stripped_texts, colliding_texts) & cells.contains_pattern(stripped_texts, r"\.")
    return pc.if_else(is_verbatim | is_distinct, texts, stripped_texts)


def _sort_used_levels(texts: TextArray, is_used: BoolArray) -> _Levels:
    """Sort the distinct `texts` for which `is_used` is true into the levels of a categorical dtype.

    Return each text's index among those levels, which is -1 if it is not used, and the dtype.
    """
    sorted_labels = cells.sort_labels(texts.filter(is_used))
    level_indices = np.where(is_used, pc.index_in(texts, sorted_labels).fill_null(-1), -1)
    return _Levels(level_indices, pd.CategoricalDtype(pd.Index(pd.array(sorted_labels, TEXT_DTYPE))))


def _describe_invalid_number(name: str, text: str, invalid_texts: TextArray) -> str:
    """Return why `text`, one of the `invalid_texts` of the column `name`, is not a number, and the remedy."""
    if re.fullmatch(cells.AMBIGUOUS_NUMBER, text):
        return (
            "could be a decimal or over a thousand; save the file without thousands separators, "
            "or comma-delimited with decimal points"
        )
    if text.startswith("[") and "," in text:
        return "is a list of several values, and only one can be analysed; reduce it to that value"
    labels = cells.sort_labels(invalid_texts).to_pylist()
    if len(labels) > MAX_LABEL_COUNT_IN_RECODE_HINT or not all(map(str.isalpha, labels)):
        return (
            f"is not a number; give labels to {format_option('recode')}, or the code of a missing value to "
            f"{format_option('missing')}"
        )
    example_recoding = ",".join(f"{label}:{number}" for number, label in enumerate(labels))
    return (
        "is not a number; if it is a response, assign it a number, in the form "
        f"{format_option('recode', f'{name}={example_recoding}')} (these numbers only follow the alphabet); "
        f"if it marks a missing value, give it to {format_option('missing')}"
    )
