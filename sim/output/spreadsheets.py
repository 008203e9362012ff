"""CSV files that a spreadsheet opens without evaluating any cell."""

from contextlib import suppress
from pathlib import Path
from typing import Any

lazy import pandas as pd

_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write `table` as UTF-8. Prefix formula-like text with an apostrophe, which `read_table` strips."""
    escaped_table = table.rename(columns=_escape_formula)
    for name, column in escaped_table.items():
        if column.dtype.kind in "iufb":
            continue
        replacements = {
            value: _escape_formula(value)
            for value in column.dropna().unique()
            if _escape_formula(value) != value
        }
        if replacements:
            escaped_table[name] = column.astype(object).replace(replacements)
    escaped_table.to_csv(path, index=False, encoding="utf-8", lineterminator="\n")


def _escape_formula(value: Any) -> Any:
    """Prefix `value` with an apostrophe if it is text that starts like a formula and is not a number."""
    if not (isinstance(value, str) and value.startswith(_FORMULA_PREFIXES)):
        return value
    with suppress(ValueError):
        float(value)
        return value
    return "'" + value
