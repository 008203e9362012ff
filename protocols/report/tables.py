"""Replace the names in a table with their display text."""

import pandas as pd

from sim.core.labels import DEFAULT_LABELS, Labels
from sim.protocols.protocol import DEFAULT_GROUP_NAME
from sim.protocols.report import Table

FACTOR_COLUMNS = ("group", "condition")  # these hold names in every table, as do `measure` and `test`


def apply_labels(table: Table, labels: Labels) -> pd.DataFrame:
    """Return the rows of `table` as they are displayed: with text for its headings and its columns of names.

    The column `group` is omitted if it only has the default group. Headings may repeat.
    """
    rows = table.rows
    if "group" in rows and rows["group"].eq(DEFAULT_GROUP_NAME).all():
        rows = rows.drop(columns="group")
    factor_columns = {*FACTOR_COLUMNS, *table.name_columns}
    displayed_rows = rows.copy()
    headings = []
    for index, (column, cells) in enumerate(rows.items()):
        holds_names = column in {*factor_columns, "measure", "test"} and column not in table.headings
        if holds_names and not pd.api.types.is_float_dtype(cells):
            displayed_rows.isetitem(index, _format_cells(cells, labels).array)
        if column in table.headings:
            headings.append(table.headings[column])
        elif "." in str(column):  # a key of the scenario
            headings.append(str(column))
        else:
            # A label of the level `low` must not replace the heading of a lower limit.
            headings.append((labels if column in factor_columns else DEFAULT_LABELS).format_heading(column))
    return displayed_rows.set_axis(headings, axis="columns")


def _format_cells(cells: pd.Series, labels: Labels) -> pd.Series:
    """Return the display text of a column of names. Numbers and missing values are unchanged."""
    names = [name for name in cells.unique() if isinstance(name, str)]
    if cells.name == "test":
        texts = {name: labels.format_test_name(name) for name in names}
    else:
        texts = labels.format_distinct_names(names)
    return cells.map(lambda name: texts.get(name, name)) if names else cells
