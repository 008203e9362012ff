"""Print results as text tables or as JSON."""

import json
import math
import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import Any

from typer import Context
lazy import pandas as pd
lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Table

from sim.output.terminal import to_printable

PIPE_WIDTH = 240  # columns, where stdout is not a terminal and so has no width

_stdout_redirection = ExitStack()


def reserve_stdout(context: Context, is_json: bool) -> bool:
    """Under `--json`, redirect stdout to stderr until `print_json`, since a plug-in may print.

    This is the flag's Typer callback, so it returns the flag's value, `is_json`.
    """
    if is_json:
        context.with_resource(_stdout_redirection).enter_context(redirect_stdout(sys.stderr))
    return is_json


def print_json(rows: pd.DataFrame) -> None:
    """Print `rows` as a list of objects at full precision, with null for NaN and infinities."""
    _stdout_redirection.close()
    is_finite = rows.notna() & ~rows.isin([math.inf, -math.inf])
    records = rows.astype(object).where(is_finite, None).to_dict("records")
    print(json.dumps(records, indent=1, allow_nan=False, default=lambda scalar: scalar.item()))


def print_table(rows: pd.DataFrame, title: str = "") -> None:
    """Print `rows` as an aligned table, under `title` if there is one."""
    console = Console(color_system=None, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = PIPE_WIDTH
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name, column in rows.items():
        is_numeric = column.dtype.kind in "iuf"
        table.add_column(_format_cell(name), justify="right" if is_numeric else "left", overflow="fold")
    for row in rows.astype(object).where(rows.notna(), "").itertuples(index=False):
        table.add_row(*map(_format_cell, row))
    with console.capture() as capture:
        console.print(table)
    if title:
        print(title)
    print(*map(str.rstrip, capture.get().splitlines()), sep="\n", end="\n\n")


def print_rows(rows: pd.DataFrame, is_json: bool) -> None:
    """Print `rows` as JSON or as a table."""
    if is_json:
        print_json(rows)
    else:
        print_table(rows)


def print_lines(lines: list[str], is_json: bool) -> None:
    """Print `lines` on stdout or, if that is reserved for JSON, on stderr."""
    print(*lines, sep="\n", file=sys.stderr if is_json else sys.stdout)


def print_output_directory(directory: Path | None, is_json: bool) -> None:
    """Print the path and the entries of `directory`."""
    if directory:
        entry_names = ", ".join(sorted(entry.name for entry in directory.iterdir()))
        print_lines([f"Saved in {directory}: {entry_names}"], is_json)


def _format_cell(value: Any) -> str:
    """Format a float to three significant digits, or whole from 1,000; make any other value printable."""
    if not isinstance(value, float):
        return to_printable(str(value), sys.stdout.encoding)  # before its width is measured
    # From 1e12, a whole number would be too wide, so it has an exponent.
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.3g}"
