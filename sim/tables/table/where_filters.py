"""The option `where`."""

import logging
import operator
import re

import numpy as np

from sim.core.arrays import BoolArray
from sim.core.errors import InputError, format_option
from sim.core.formatting import format_list
from sim.tables import cells
from sim.tables.options import WhereFilter
from sim.tables.table.input_table import InputTable
from sim.tables.table.letter_case import EncodedColumn, match_spellings

NUMERIC_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}

logger = logging.getLogger(__name__)


def is_numeric_filter(where_filter: WhereFilter) -> bool:
    """Return whether `where_filter` compares numbers, rather than matching labels."""
    return where_filter.operator in NUMERIC_COMPARISONS


def apply_filters(table: InputTable, filters: list[WhereFilter]) -> None:
    """Exclude the rows that fail any of `filters`, in order. Raise if no row remains."""
    for where_filter in filters:
        if is_numeric_filter(where_filter):
            _apply_numeric_filter(table, where_filter)
        else:
            _apply_label_filter(table, where_filter)
        if not len(table.rows):
            raise InputError(f"no row meets every {format_option('where')}. {table.rows.format_summary()}")


def _apply_numeric_filter(table: InputTable, where_filter: WhereFilter) -> None:
    """Exclude the rows whose number is missing or fails the comparison."""
    if len(where_filter.values) != 1 or not re.fullmatch(cells.NUMBER_PATTERN, where_filter.values[0]):
        raise InputError(
            f"{format_option('where', str(where_filter))}: {where_filter.operator} takes one number, "
            "written with a decimal point"
        )
    numbers = table.columns.parse_numbers(where_filter.column)
    is_missing = np.isnan(numbers)
    table.rows.exclude_rows(is_missing, f"without {where_filter.column}")
    compare = NUMERIC_COMPARISONS[where_filter.operator]
    is_included = compare(numbers[~is_missing], float(where_filter.values[0]))
    table.rows.exclude_rows(~is_included, f"where not {where_filter}")


def _apply_label_filter(table: InputTable, where_filter: WhereFilter) -> None:
    """Exclude the rows that have none of the labels in `where_filter.values` (=), or that have one (!=)."""
    name = where_filter.column
    is_equality = where_filter.operator == "="
    table.columns.require_column(name)
    column, _is_verbatim = table.columns.load_label_column(name)
    filter_labels = where_filter.values
    joined_labels = ",".join(filter_labels)
    if cells.is_in(column.texts, [joined_labels]).any():  # one label that contains commas
        filter_labels = [joined_labels]

    is_listed = np.zeros(len(column.texts), bool)
    for filter_label in dict.fromkeys(filter_labels):
        is_match = _match_filter_label(table, column, filter_label, filter_labels)
        is_listed |= is_match
        if not is_match.any():
            column_labels = [text or "empty" for text in cells.sort_labels(column.texts).to_pylist()]
            option_text = format_option("where", f"{name}{where_filter.operator}{filter_label}")
            message = f"{option_text}: no row has that value; there are {format_list(column_labels)}"
            if is_equality:
                raise InputError(message)
            logger.warning("%s.", message)

    is_listed_row = is_listed[column.codes[table.rows.concatenated_row_indices]]
    label_list = " or ".join(filter_label or "empty" for filter_label in where_filter.values)
    if is_equality:
        table.rows.exclude_rows(~is_listed_row, f"where {name} is not {label_list}")
    else:
        table.rows.exclude_rows(is_listed_row, f"where {name} is {label_list}")


def _match_filter_label(
    table: InputTable, column: EncodedColumn, filter_label: str, filter_labels: list[str]
) -> BoolArray:
    """Return which of `column.texts` match `filter_label`, one of the `filter_labels` of a `where` option.

    The first rule that matches applies: the exact spelling, another letter case, the same number, or the
    label without its BIDS prefix.
    """
    name = column.name
    texts = column.texts
    recoded_label = table.columns.get_recoding(name).get(filter_label, filter_label)
    is_exact, is_variant = match_spellings(texts, recoded_label)
    if is_exact.any():
        unlisted_spellings = texts.filter(is_variant & ~cells.is_in(texts, filter_labels)).unique()
        if len(unlisted_spellings):
            logger.warning(
                "%s for %s matches %s exactly, and not %s; list every spelling to match.",
                format_option("where"),
                name,
                filter_label,
                format_list(unlisted_spellings),
            )
        return is_exact
    if is_variant.any():
        option_text = format_option("where", f"{name}={filter_label}")
        table.columns.letter_case.validate_inexact_match(column, is_variant, option_text)
        return is_variant
    if re.fullmatch(cells.NUMBER_PATTERN, recoded_label):  # 1 matches the 01 of sub-01
        is_same_number: BoolArray = cells.parse_numbers(texts) == float(recoded_label)
        if is_same_number.any():
            return is_same_number
    bids_prefix = f"{table.concatenated_sheets.get_file_column_name(name)}-"
    return cells.is_in(texts, [recoded_label.removeprefix(bids_prefix)])  # ses-pre is pre
