"""`InputTable`, which joins the sheets, the row filter and the column parser."""

import logging
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sim.core.errors import InputError, format_option
from sim.core.formatting import format_list
from sim.tables import cells
from sim.tables.formats.sheets import Sheet
from sim.tables.options import ParsedOptions
from sim.tables.table.column_parser import ColumnParser
from sim.tables.table.concatenated_sheets import ConcatenatedSheets
from sim.tables.table.row_filter import RowFilter

MAX_LOGGED_LEVEL_COUNT = 20

logger = logging.getLogger(__name__)


class InputTable:
    """A user's table: the text in `concatenated_sheets`, the included `rows`, and a parser of `columns`."""

    def __init__(
        self, sheets: list[Sheet], options: ParsedOptions, participant_columns: Sequence[str] = ()
    ) -> None:
        self.concatenated_sheets = ConcatenatedSheets(sheets, options)
        self.rows = RowFilter(self.concatenated_sheets)
        self.columns = ColumnParser(self.concatenated_sheets, self.rows, options, participant_columns)

    def select_complete_rows(
        self, *, labels: Sequence[str] = (), numbers: Sequence[str] = (), outcomes: Sequence[str] = ()
    ) -> pd.DataFrame:
        """Exclude each row that lacks one of the named columns, and return those columns.

        `labels` are parsed as labels, `numbers` as numbers, and `outcomes` as measured numbers.
        """
        for name, use_count in Counter([*labels, *numbers, *outcomes]).items():
            if use_count > 1:
                raise InputError(f"the column {name} was given for two purposes")
        unfiltered_labels = {name: self.columns.parse_labels(name) for name in labels}
        unfiltered_numbers = {
            name: self.columns.parse_numbers(name, is_outcome=name in outcomes)
            for name in (*numbers, *outcomes)
        }
        missing_masks = {name: column.codes < 0 for name, column in unfiltered_labels.items()}
        missing_masks |= {name: np.isnan(column) for name, column in unfiltered_numbers.items()}
        is_complete = self.rows.exclude_incomplete_rows(missing_masks)

        complete_columns: dict[str, Any] = {}
        for name, unfiltered_column in unfiltered_labels.items():
            column = self.columns.parse_labels(name)
            self.report_levels(name)
            if len(column.categories) < len(unfiltered_column.categories):
                unusable_levels = unfiltered_column.categories.difference(column.categories)
                logger.warning("No row of %s %s is usable.", name, format_list(unusable_levels))
            complete_columns[name] = column
        complete_columns |= {name: values[is_complete] for name, values in unfiltered_numbers.items()}
        return pd.DataFrame(complete_columns, copy=False)

    def report_levels(self, name: str) -> None:
        """Log the levels of the column `name`, and warn of those that may be missing values or typos."""
        levels = pa.array(self.columns.parse_labels(name).categories)
        level_list = format_list(levels[:MAX_LOGGED_LEVEL_COUNT], MAX_LOGGED_LEVEL_COUNT)
        if len(levels) > MAX_LOGGED_LEVEL_COUNT:
            level_list += ", ..."
        logger.info("Levels of %s (%s): %s", name, f"{len(levels):,}", level_list)

        # Levels that differ only in letter case or leading zeros become equal.
        normalized_levels = pc.utf8_ltrim(pc.utf8_lower(levels), "0")
        may_be_missing = cells.is_in(normalized_levels, ("na", "nan", "null")) | cells.is_in(levels, ["None"])
        for level in levels.filter(may_be_missing).to_pylist():
            option_text = format_option("missing", level)
            logger.warning("%s is taken as a level of %s; %s excludes its rows.", level, name, option_text)
        codes, _distinct_levels = cells.factorize_texts(normalized_levels)
        similar_levels = levels.filter(np.bincount(codes)[codes] > 1)
        if len(similar_levels):
            logger.warning(
                "These are taken as different levels of %s: %s. If they are one level, merge them with %s.",
                name,
                format_list(similar_levels),
                format_option("recode", f"{name}=OLD:NEW"),
            )
