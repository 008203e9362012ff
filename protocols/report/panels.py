"""Distribute the series of a chart over panels that are named for the levels that they show."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.axes import Axes

from sim.core.formatting import join_with_and
from sim.core.labels import Labels
from sim.protocols.report import Chart, plots

type DrawSeries = Callable[[Axes, plots.SeriesRows], object]


class _Panel(NamedTuple):
    """The series that share one pair of axes."""

    name: str  # from the names of its levels; "" if there is only one panel
    fixed_levels: dict[str, Any]  # by factor: the level that distinguishes it from other panels
    rows: pd.DataFrame


def build_panel_charts(
    name: str,
    caption: str,
    draw: DrawSeries,
    rows: pd.DataFrame,
    factors: Sequence[str],
    labels: Labels,
    max_series: int = plots.MAX_SERIES,
) -> Iterator[Chart]:
    """Yield charts that `draw` a series of `rows` per combination of `factors`, at most `max_series` each.

    If there are several charts, their levels follow `name`.
    """
    for panel in _split_panels(rows, factors, max_series):
        draw_panel = partial(_draw_panel, draw=draw, panel=panel, factors=factors, labels=labels)
        yield Chart(f"{name} {panel.name}".strip(), caption, draw_panel)


def format_level_name(factor: str, level: Any) -> str:
    """Format `level` for a chart's name, from which a file name retains only the letters and digits."""
    if isinstance(level, str):
        return level
    return "" if pd.isna(level) else f"{factor} {'minus ' if level < 0 else ''}{abs(level):g}"


def _split_panels(rows: pd.DataFrame, factors: Sequence[str], max_series: int) -> Iterator[_Panel]:
    """Yield panels of consecutive levels of the first varying factor, and split a level that does not fit."""
    if rows.empty:
        return
    varying_factors = plots.select_varying_factors(rows, factors)
    series_count = len(rows[varying_factors].drop_duplicates()) if varying_factors else 1
    if series_count <= max_series:
        yield _Panel("", {}, rows)
        return
    factor, *other_factors = varying_factors
    capacity = math.ceil(series_count / math.ceil(series_count / max_series))  # for panels of similar sizes
    for batch in _group_levels(rows, factor, other_factors, capacity):
        (first_level, first_rows), (last_level, _) = batch[0], batch[-1]
        first_name = format_level_name(factor, first_level)
        if len(batch) > 1:
            conjunction = "or" if len(batch) == 2 else "to"
            name = f"{first_name} {conjunction} {format_level_name(factor, last_level)}"
            yield _Panel(name, {}, pd.concat([level_rows for _, level_rows in batch]))
            continue
        for panel in _split_panels(first_rows, other_factors, max_series):
            yield _Panel(f"{first_name} {panel.name}", {factor: first_level} | panel.fixed_levels, panel.rows)


def _group_levels(
    rows: pd.DataFrame, factor: str, other_factors: list[str], capacity: int
) -> Iterator[list[tuple[Any, pd.DataFrame]]]:
    """Yield consecutive levels of `factor` with their `rows`: one level, or at most `capacity` series.

    Each combination of `other_factors` within a level is a series.
    """
    batch: list[tuple[Any, pd.DataFrame]] = []
    batch_series_count = 0
    for level, level_rows in rows.groupby(factor, sort=False, dropna=False):
        series_count = len(level_rows[[factor, *other_factors]].drop_duplicates())
        if batch and batch_series_count + series_count > capacity:
            yield batch
            batch, batch_series_count = [], 0
        batch.append((level, level_rows))
        batch_series_count += series_count
    yield batch


def _draw_panel(axes: Axes, draw: DrawSeries, panel: _Panel, factors: Sequence[str], labels: Labels) -> None:
    """Draw a series per combination of `factors`, under a title with the panel's levels.

    The title also names the legend's factors if it has obscure levels, such as "high" and "low".
    """
    draw(axes, plots.split_series(panel.rows, factors, labels))
    varying_factors = plots.select_varying_factors(panel.rows, factors)
    is_obscure = any(
        isinstance(level, str) and level and not labels.is_self_explanatory(factor, level)
        for factor in varying_factors
        for level in panel.rows[factor].unique()
    )
    legend_text = f"by {join_with_and(map(labels.format_name, varying_factors))}" if is_obscure else ""
    plots.set_title(axes, "; ".join(filter(None, [labels.format_cell(panel.fixed_levels), legend_text])))
