"""The options `recode` and `missing`."""

import logging
import re

import numpy as np
import pyarrow.compute as pc

from sim.core.arrays import BoolArray, IntArray
from sim.core.errors import InputError, format_option
from sim.core.formatting import format_list
from sim.tables import cells
from sim.tables.cells import NUMBER_PATTERN, TextArray
from sim.tables.options import ParsedOptions
from sim.tables.table.concatenated_sheets import ConcatenatedSheets
from sim.tables.table.letter_case import EncodedColumn, LetterCaseAnalyzer, match_spellings
from sim.tables.table.row_filter import RowFilter

MIN_GLOBAL_MISSING_CODE = 99
"""A number of smaller magnitude may be a participant or a level, so it marks only outcomes as missing."""

logger = logging.getLogger(__name__)


class Recoder:
    """Applies the recodings and the missing-value codes of `options` to columns."""

    def __init__(
        self,
        concatenated_sheets: ConcatenatedSheets,
        rows: RowFilter,
        options: ParsedOptions,
        letter_case: LetterCaseAnalyzer,
    ) -> None:
        self._concatenated_sheets = concatenated_sheets
        self._rows = rows
        self._options = options
        self._letter_case = letter_case

    def get_recoding(self, name: str) -> dict[str, str]:
        """Return the new label for each old label of the column `name`, by whichever name it is recoded."""
        merged_recoding: dict[str, str] = {}
        for recoded_name, recoding in self._options.recodings.items():
            if self._concatenated_sheets.is_same_column(recoded_name, name):
                merged_recoding |= recoding
        return merged_recoding

    def recode_texts(self, column: EncodedColumn) -> TextArray:
        """Return `column.texts` after its recoding, if it has one.

        Missing-value codes refer to the file's labels, so those of a recoded column become empty here.
        """
        recoding = self.get_recoding(column.name)
        if not recoding:
            return column.texts
        entry_indices = self._match_recoding(column, recoding)
        is_recoded = entry_indices >= 0
        if not is_recoded.any():
            raise InputError(
                f"{format_option('recode')} for {column.name}: no row has {' or '.join(recoding)}; "
                f"there are {format_list(cells.sort_labels(column.texts))}"
            )
        is_missing = self._match_missing_codes(column, is_outcome=True) & ~is_recoded
        self._validate_no_collision(column, recoding, is_unchanged=~is_recoded & ~is_missing)
        new_labels = cells.build_text_array([*recoding.values(), ""])
        # A text without an entry takes the appended empty label, which is used only where it is missing.
        new_texts = new_labels.take(np.where(is_recoded, entry_indices, len(recoding)))
        return pc.if_else(is_recoded | is_missing, new_texts, column.texts)

    def find_coded_missing(self, column: EncodedColumn, is_outcome: bool) -> BoolArray:
        """Return which of `column.texts` are missing-value codes. `recode_texts` handles recoded columns.

        `is_outcome` marks a measured value, such as a response, to which every missing-value code applies.
        """
        if not self._options.missing_codes or self.get_recoding(column.name):
            return np.zeros(len(column.texts), bool)
        return self._match_missing_codes(column, is_outcome)

    def _match_missing_codes(self, column: EncodedColumn, is_outcome: bool) -> BoolArray:
        """Return which of `column.texts` equal a missing-value code that applies to the column.

        A code that is given for no particular column applies to all, except that a small number applies only
        if `is_outcome`, that is to a measured value such as a response.
        """
        applicable_codes = [
            code
            for name, code in self._options.missing_codes
            if name and self._concatenated_sheets.is_same_column(name, column.name)
        ]
        global_codes = [code for name, code in self._options.missing_codes if not name]
        for code in global_codes:
            is_small_number = (
                re.fullmatch(NUMBER_PATTERN, code) and abs(float(code)) < MIN_GLOBAL_MISSING_CODE
            )
            if is_outcome or not is_small_number:
                applicable_codes.append(code)
            elif code not in applicable_codes and cells.matches_codes(column.texts, [code]).any():
                option_text = format_option("missing", f"{column.name}={code}")
                logger.info("%s is kept as a value of %s; %s excludes it.", code, column.name, option_text)
        return cells.matches_codes(column.texts, applicable_codes)

    def _match_recoding(self, column: EncodedColumn, recoding: dict[str, str]) -> IntArray:
        """Return, for each of `column.texts`, the index of the entry of `recoding` that applies to it, or -1.

        `recoding` maps old labels to new ones. A variant, which differs from an old label only in letter
        case, matches if no text has the exact spelling, or if it means the same and the new label is a
        number.
        """
        texts = column.texts
        old_labels = cells.strip_trailing_zeros(cells.build_text_array(recoding))
        exact_indices = pc.index_in(cells.strip_trailing_zeros(texts), old_labels)
        entry_indices = np.array(exact_indices.fill_null(-1), np.int64)
        for entry_index, (old_label, new_label) in enumerate(recoding.items()):
            is_exact, is_variant = match_spellings(texts, old_label)
            is_variant &= entry_indices < 0
            if not is_variant.any():
                continue
            is_keyboard_key = len(recoding) > 1 and len(old_label) == 1 and old_label.islower()
            if not is_exact.any():
                option_text = format_option("recode", f"{column.name}={old_label}:{new_label}")
                self._letter_case.validate_inexact_match(column, is_variant, option_text)
                entry_indices[is_variant] = entry_index
            elif re.fullmatch(NUMBER_PATTERN, new_label) and self._letter_case.is_same_label(
                column, old_label, is_variant, is_keyboard_key
            ):
                entry_indices[is_variant] = entry_index
                logger.warning(
                    "%s for %s takes %s as %s, as if caps lock was on.",
                    format_option("recode"),
                    column.name,
                    format_list(texts.filter(is_variant).unique()),
                    old_label,
                )
            elif not cells.is_in(texts, [new_label])[is_variant].all():
                logger.warning(
                    "%s for %s matches %s exactly, and not %s; list every spelling to recode.",
                    format_option("recode"),
                    column.name,
                    old_label,
                    format_list(texts.filter(is_variant)),
                )
        return entry_indices

    def _validate_no_collision(
        self, column: EncodedColumn, recoding: dict[str, str], is_unchanged: BoolArray
    ) -> None:
        """Raise if an included row retains a number that `recoding` also assigns to another label.

        `recoding` maps old labels to new ones, and `is_unchanged` marks the `column.texts` that it leaves as
        they are.
        """
        new_numbers = [label for label in recoding.values() if re.fullmatch(NUMBER_PATTERN, label)]
        is_collision = cells.matches_codes(column.texts, new_numbers) & is_unchanged
        codes = column.codes[self._rows.concatenated_row_indices]
        colliding_rows = np.flatnonzero(is_collision[codes])
        if len(colliding_rows):
            text = column.texts[codes[colliding_rows[0]]]
            raise InputError(
                f"{self._rows.format_location(colliding_rows[0])}: {column.name} has {text} already, which "
                f"{format_option('recode')} would merge with another label; add {text}:{text} if they mean "
                f"the same, or give it to {format_option('missing')}"
            )
