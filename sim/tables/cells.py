"""Operations on arrays of cell texts.

The arrays are Arrow's, whose calls cost a tenth of pandas's on a small table.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sim.core.arrays import BoolArray, FloatArray, IntArray
from sim.core.errors import InputError
from sim.stats.levels import NUMBER_PATTERN as NUMBER_PATTERN
from sim.stats.levels import sort_levels

type TextArray = pa.LargeStringArray
TEXT_DTYPE = pd.StringDtype("pyarrow")

MISSING_LABELS = ("", "n/a", "N/A", "#N/A", "NULL", "NaN", "undefined")
"""Missing in any column. `NA` may be a participant's initials, so it is missing only among numbers."""
MISSING_NUMBER_LABELS = (
    "", "n/a", "#n/a", "na", "<na>", "nan", "null", "none", "undefined", "-", "--", "–", "—", ".",
)  # fmt: skip
"""Missing in a numeric column, in any letter case."""

DECIMAL_COMMA_NUMBER = r"[+-]?[0-9]*,[0-9]+(?:[eE][+-]?[0-9]+)?"
AMBIGUOUS_NUMBER = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
"""1,234 or 1.234, whose separator is either a decimal mark or a thousands separator."""
THOUSANDS_SPACE = "[ \u00a0\u202f'’]"
"""The spaces and apostrophes that separate thousands."""
SINGLE_ITEM_LIST = (
    rf"""^\[\s*(?:u?'([^']*)'|"([^"]*)"|(?:np\.\w+\()?({NUMBER_PATTERN}|None|True|False)\)?)?\s*\]$"""
)
"""A list of one key or time, or an empty list, as PsychoPy and jsPsych write them."""
NEEDS_NORMALIZATION = r"[^!-&(-+\--Z\\-~]|\..*\."
"""A space, apostrophe, comma, opening bracket or non-ASCII character, or two points."""


@lru_cache(maxsize=4096)
def normalize_name(name: str) -> str:
    """Collapse the whitespace in `name` and fold its letter case."""
    return " ".join(name.split()).casefold()


def build_text_array(strings: Iterable[str]) -> TextArray:
    """Convert `strings` to an Arrow array."""
    try:
        return pa.array(list(strings), pa.large_string())
    except UnicodeError as error:
        raise InputError(f"a label is not valid Unicode text ({error})") from None


def to_text_array(column: pd.Series[Any]) -> TextArray:
    """Convert `column` to texts, which are empty where it is missing.

    Arrow formats a float with the shortest digits that parse to the same value.
    """
    try:
        if column.dtype.kind == "f":
            arrow_array = pa.array(column).cast(pa.float64())
        elif column.dtype.kind in "iu":
            arrow_array = pa.array(column)
        else:
            arrow_array = pa.array(column.array.astype(TEXT_DTYPE, copy=False))
        return pa.chunked_array(arrow_array).cast(pa.large_string()).fill_null("").combine_chunks()
    except ValueError as error:
        raise InputError(f"the column {column.name} cannot be converted to text ({error})") from None


def factorize_texts(texts: TextArray) -> tuple[IntArray, TextArray]:
    """Return the index of each text among the distinct texts, and the distinct texts."""
    encoded_texts = texts.dictionary_encode()
    return np.asarray(encoded_texts.indices, np.int64), encoded_texts.dictionary


def contains_pattern(texts: TextArray, pattern: str) -> BoolArray:
    """Return which of `texts` contain a match of the regular expression `pattern`."""
    return np.array(pc.match_substring_regex(texts, pattern))


def matches_pattern(texts: TextArray, pattern: str) -> BoolArray:
    """Return which of `texts` match the regular expression `pattern` in full."""
    return contains_pattern(texts, f"^(?:{pattern})$")


def is_in(texts: TextArray, candidates: Iterable[str]) -> BoolArray:
    """Return which of `texts` equal one of `candidates`."""
    return np.array(pc.is_in(texts, build_text_array(candidates)))


def matches_codes(texts: TextArray, codes: Iterable[str]) -> BoolArray:
    """Return which of `texts` equal one of `codes`, apart from trailing zeros: 2.0 is 2, but 02 is not."""
    return is_in(strip_trailing_zeros(texts), strip_trailing_zeros(build_text_array(codes)).to_pylist())


def strip_escaping(texts: TextArray) -> TextArray:
    """Remove padding, and the apostrophe with which `write_csv` escapes text that resembles a formula."""
    return pc.replace_substring_regex(pc.utf8_trim_whitespace(texts), r"^'([-=+@\t\r])", r"\1")


def strip_trailing_zeros(texts: TextArray) -> TextArray:
    """Remove the trailing zeros of decimal numbers: 2.50 becomes 2.5, and 2.0 becomes 2."""
    return pc.replace_substring_regex(texts, r"^(-?[0-9]+)(?:\.0*|(\.[0-9]*[1-9])0+)$", r"\1\2")


def normalize_cells(texts: TextArray, has_decimal_comma: bool) -> TextArray:
    """Unescape a column's distinct `texts`, unwrap single-item lists, and write numbers in Python's syntax.

    A comma that may separate thousands remains, unless `has_decimal_comma` or another cell proves it decimal.
    """
    texts = pc.utf8_trim_whitespace(texts)
    if not contains_pattern(texts, NEEDS_NORMALIZATION).any():
        return texts
    if contains_pattern(texts, r"[^ -~]").any():  # not ASCII
        composed_texts = build_text_array(normalize("NFC", text) for text in texts.to_pylist())
        texts = pc.replace_substring_regex(composed_texts, r"^−([0-9.,])", r"-\1")
    texts = pc.replace_substring_regex(strip_escaping(texts), SINGLE_ITEM_LIST, r"\1\2\3")
    # A digit before a space or apostrophe, or before three digits between two marks, as in 1.234,5.
    if contains_pattern(texts, f"[0-9](?:{THOUSANDS_SPACE}|[.,][0-9]{{3}}[.,])").any():
        texts = _strip_thousands_separators(texts)
    has_comma = matches_pattern(texts, DECIMAL_COMMA_NUMBER)
    if has_comma.any() and (
        has_decimal_comma or not matches_pattern(texts, AMBIGUOUS_NUMBER)[has_comma].all()
    ):
        return pc.if_else(has_comma, pc.replace_substring(texts, ",", "."), texts)
    return texts


def _strip_thousands_separators(texts: TextArray) -> TextArray:
    """Remove thousands separators. A point or comma is one only if the column has 1.234,5 or 1,234.5."""
    for separator, decimal_mark in ((THOUSANDS_SPACE, "[.,]"), (",", r"\."), (r"\.", ",")):
        pattern = f"[+-]?[1-9][0-9]{{0,2}}(?:{separator}[0-9]{{3}})+(?:{decimal_mark}[0-9]+)?"
        has_separator = matches_pattern(texts, pattern)
        if not matches_pattern(texts, AMBIGUOUS_NUMBER)[has_separator].all():
            return pc.if_else(has_separator, pc.replace_substring_regex(texts, separator, ""), texts)
    return texts


def parse_numbers(texts: TextArray) -> FloatArray:
    """Parse `texts` with correct rounding, which pandas's parser lacks. Booleans are 1 and 0, others NaN."""
    is_number = matches_pattern(texts, NUMBER_PATTERN)
    numbers = np.full(len(texts), np.nan)
    numbers[is_number] = texts.filter(is_number).cast(pa.float64())
    if not is_number.all():
        numbers[matches_pattern(texts, "(?i)true")] = 1
        numbers[matches_pattern(texts, "(?i)false")] = 0
    return numbers


def find_na_among_numbers(texts: TextArray, is_missing: BoolArray) -> BoolArray:
    """Return which of `texts` are an NA that means missing: in 5, 10, NA, but not in EU, NA or 01, 02, NA."""
    is_na = matches_pattern(texts, "(?i)nan?")
    is_value = ~is_na & ~is_missing
    if not is_na.any() or is_value.sum() < 2:
        return np.zeros(len(texts), bool)
    # Every other value is a number without a leading zero, and there are at least two.
    is_numeric_column = matches_pattern(texts, r"-?(0|[1-9][0-9]*)(\.[0-9]*)?")[is_value].all()
    return is_na & bool(is_numeric_column)


def sort_labels(labels: TextArray) -> TextArray:
    """Return the distinct `labels` in the order of `sort_levels`."""
    return build_text_array(sort_levels(labels.unique().drop_null().to_pylist()))


def merge_case_variants(texts: TextArray, row_counts: IntArray, preserves_case: BoolArray) -> TextArray:
    """Replace `texts` that differ only in letter case with their most frequent spelling.

    `row_counts` has the frequency of each text. A text for which `preserves_case` is true is not lowercased
    for the comparison, and is the preferred spelling of any texts that merge with it.
    """
    label_indices, labels = factorize_texts(pc.if_else(preserves_case, texts, pc.utf8_lower(texts)))
    if len(labels) == len(texts):
        return texts
    sort_ranks = pc.index_in(texts, sort_labels(texts)).to_numpy()
    # Within each label, the preferred spelling sorts first.
    order = np.lexsort([sort_ranks, -row_counts, ~preserves_case, label_indices])
    return texts.take(order[np.searchsorted(label_indices[order], label_indices)])
