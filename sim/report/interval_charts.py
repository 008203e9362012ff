"""Charts with a labelled row for each value and its interval."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from sim.core.arrays import BoolArray, FloatArray
from sim.core.formatting import format_number
from sim.protocols.report import Chart
from sim.protocols.report.plots import BLUE, GREY, RED, draw_legend, split_evenly, wrap_label

INTERVAL_COLOR = "#c3cbd3"
MAX_INTERVALS_PER_CHART = 10
MAX_PROPORTIONS_PER_CHART = 16
ROW_LABEL_WIDTH = 60  # characters; a longer label takes two lines
LINE_HEIGHT_INCHES = 0.13


def build_interval_charts(
    name: str, caption: str, rows: pd.DataFrame, legend_labels: tuple[str, str, str]
) -> Iterator[Chart]:
    """Yield charts of each row's `point` against its `low`, `median` and `high`, on a scale of its own.

    `rows` also has a label, `name`, and the Boolean `holds`: whether the point agrees with the interval.
    `legend_labels` name the interval, a point that agrees, and one that does not.
    """
    rows = rows[rows["point"].notna()]
    for chart_name, chart_rows in _split_rows(name, rows, MAX_INTERVALS_PER_CHART):
        draw = partial(_draw_intervals, rows=chart_rows, legend_labels=legend_labels)
        height_inches = (0.47 + _get_second_line_height(chart_rows)) * len(chart_rows)
        yield Chart(chart_name, caption, draw, size_inches=(3.2, height_inches))


def build_proportion_charts(
    name: str, caption: str, rows: pd.DataFrame, target: float, legend_labels: tuple[str, str]
) -> Iterator[Chart]:
    """Yield charts of each row's `share` of studies, with its limits `low` and `high`, against `target`.

    `rows` also has a label, `name`, and the Boolean `holds`: whether the row meets its criterion.
    `legend_labels` name a row that does, and one that does not.
    """
    for chart_name, chart_rows in _split_rows(name, rows, MAX_PROPORTIONS_PER_CHART):
        draw = partial(_draw_proportions, rows=chart_rows, target=target, legend_labels=legend_labels)
        height_inches = 0.1 + (0.3 + _get_second_line_height(chart_rows)) * len(chart_rows)  # with a margin
        yield Chart(chart_name, caption, draw, size_inches=(3.1, height_inches))


def _split_rows(name: str, rows: pd.DataFrame, max_count: int) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield a chart's name and at most `max_count` of `rows`. Each of several is named for its first row."""
    for row_indices in split_evenly(range(len(rows)), max_count):
        chart_rows = rows.iloc[list(row_indices)]
        is_whole = len(chart_rows) == len(rows)
        yield (name if is_whole else f"{name} from {chart_rows['name'].iloc[0]}"), chart_rows


def _get_second_line_height(rows: pd.DataFrame) -> float:
    """Return the inches that each of `rows` needs for a second line, which is 0 if no `name` is wrapped."""
    return LINE_HEIGHT_INCHES if rows["name"].str.len().max() > ROW_LABEL_WIDTH else 0


def _draw_intervals(axes: Axes, rows: pd.DataFrame, legend_labels: tuple[str, str, str]) -> None:
    """Draw each of `rows` as a bar from `low` to `high`, a tick at `median` and a marker at `point`.

    Each row is scaled to the full width, or centred if its values are equal, with its `name` above and its
    numbers below. `legend_labels` name the bar, and the markers of rows whose Boolean `holds` is true and
    false.
    """
    extremes = rows[["low", "high", "point"]].astype(float)
    row_minimum = extremes.min(axis=1)
    row_range = extremes.max(axis=1) - row_minimum
    positions = {}  # from 0 to 1 along each row
    for column in ("low", "median", "high", "point"):
        scaled_values = (rows[column] - row_minimum) / row_range
        positions[column] = scaled_values.mask(rows[column].notna() & (row_range == 0), 0.5).to_numpy(float)

    y = range(len(rows))
    handles = {
        legend_labels[0]: axes.hlines(y, positions["low"], positions["high"], INTERVAL_COLOR, linewidth=5)
    }
    axes.plot(positions["median"], y, "|", color="black", markersize=7)
    for row_index, row in enumerate(rows.to_dict("records")):
        axes.text(0, row_index - 0.15, wrap_label(row["name"], ROW_LABEL_WIDTH))
        axes.text(0, row_index + 0.21, _format_interval_row(row), color=GREY, size=7, va="center")
    axes.set(xlim=(-0.02, 1.02), ylim=(len(rows) - 0.5, -0.5))
    axes.set_axis_off()
    point_handles = _draw_points(axes, positions["point"], rows["holds"].to_numpy(bool), legend_labels[1:])
    draw_legend(axes, handles | point_handles)


def _format_interval_row(row: dict[Any, Any]) -> str:
    """Format a row as "point against median [low, high]"."""
    if pd.isna(row["median"]):
        return "undefined"
    median, low, high = (format_number(row[column]) for column in ("median", "low", "high"))
    return f"{format_number(row['point'], 4)} against {median} [{low}, {high}]"


def _draw_proportions(axes: Axes, rows: pd.DataFrame, target: float, legend_labels: tuple[str, str]) -> None:
    """Draw each of `rows` as a marker at its `share`, a bar from `low` to `high` and a tick at `target`.

    The axis runs from 0 to 1, and each row has its `name` above it. `legend_labels` name the markers of rows
    whose Boolean `holds` is true and false.
    """
    y = np.arange(len(rows))
    axes.hlines(y, 0, 1, "#e6e9ec", linewidth=0.6)
    axes.hlines(y, rows["low"], rows["high"], INTERVAL_COLOR, linewidth=5)
    axes.plot(np.full(len(y), target), y, "|", color=GREY, markersize=6, mew=0.7)
    for row_index, name in enumerate(rows["name"]):
        axes.text(0, row_index - 0.24, wrap_label(name, ROW_LABEL_WIDTH))
    axes.set(xlim=(-0.02, 1.02), ylim=(len(rows) - 0.5, -0.8), yticks=[], xticks=[0, 0.25, 0.5, 0.75, 1])
    axes.set_xlabel("Proportion of simulated studies")
    axes.spines["left"].set_visible(False)
    proportions = rows["share"].to_numpy(float)
    draw_legend(axes, _draw_points(axes, proportions, rows["holds"].to_numpy(bool), legend_labels))


def _draw_points(axes: Axes, x: FloatArray, holds: BoolArray, legend_labels: Sequence[str]) -> dict[str, Any]:
    """Mark each row at its `x`, with a diamond if it `holds` (meets its criterion) or else a cross.

    `legend_labels` name the two markers. Return the legend handles of those that were drawn, by label.
    """
    holds_label, fails_label = legend_labels
    marker_styles = [(holds_label, holds, "D", BLUE, 4.5), (fails_label, ~holds, "X", RED, 6)]
    handles = {}
    for label, row_mask, marker, color, size in marker_styles:
        if row_mask.any():
            y = np.flatnonzero(row_mask)
            (handles[label],) = axes.plot(x[row_mask], y, marker, color=color, ms=size, mew=0, clip_on=False)
    return handles
