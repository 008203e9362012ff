"""The charts of a population's mean responses before and after the correction for model discrepancy."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from sim.core.arrays import FloatArray
from sim.core.formatting import join_with_and
from sim.core.labels import Labels, append_unit
from sim.participants.discrepancy.curve import DiscrepancyCurve
from sim.participants.tasks.intervals import COMPARISONS
from sim.protocols.protocol import DEFAULT_GROUP_NAME
from sim.protocols.report import Chart, plots
from sim.report.display_text import format_response_label, get_cue_unit, get_protocol_labels
from sim.results.pilot_tables import CURVE_COLUMNS, build_curve_table, get_curve_cells
from sim.scenario.schema import Scenario

MAX_DISPARITY_SERIES = 3  # with more disparities, they are the x axis


class _Layout(NamedTuple):
    """The axes and the texts of one curve's chart."""

    x_column: str  # "level" or "disparity"
    x_label: str
    y_label: str
    title: str
    is_proportion: bool


def build_discrepancy_charts(scenario: Scenario, pilot_cells: pd.DataFrame | None = None) -> Iterator[Chart]:
    """Yield a chart for each curve of the scenario's `discrepancy`, if it has one.

    With `pilot_cells`, which is `FitResult.discrepancy`, the curves are drawn at the pilot's stimuli and
    beside its means. Otherwise they are drawn on their whole grid.
    """
    if scenario.discrepancy is None:
        return
    for curve in scenario.discrepancy.curves:
        if pilot_cells is None:
            rows = build_curve_table(curve).assign(weight=_compute_node_weights(curve))
        else:
            rows = pilot_cells[pilot_cells[CURVE_COLUMNS].eq(pd.Series(get_curve_cells(curve))).all(axis=1)]
            rows = rows.rename(columns={"trials": "weight"})
        layout = _build_layout(scenario, curve)
        caption = "The mean before (dashed) and after (solid) the correction for model discrepancy"
        if layout.x_column == "disparity" and len(curve.levels) > 1:
            caption += f", averaged over the {'range of' if pilot_cells is None else "pilot's"} levels"
        caption += "." if pilot_cells is None else ". Points are the pilot's means."
        group = "" if curve.group == DEFAULT_GROUP_NAME else curve.group
        outcome = "" if curve.outcome == "response" else curve.outcome
        name = f"discrepancy {group} {curve.task} {outcome} {curve.cue} with {curve.shown_text}"
        draw = partial(_draw_curves, rows=rows, layout=layout, labels=scenario.display_labels)
        yield Chart(name, caption, draw)


def _compute_node_weights(curve: DiscrepancyCurve) -> FloatArray:
    """Return the trapezoid rule's weight of each node of `curve`, whose levels may be unevenly spaced."""
    if len(curve.levels) == 1:
        return np.ones(len(curve.disparities))
    gaps = np.pad(np.diff(curve.levels), 1)
    return np.tile(gaps[:-1] + gaps[1:], len(curve.disparities))


def _build_layout(scenario: Scenario, curve: DiscrepancyCurve) -> _Layout:
    """Return the layout of `curve`: against the disparity, unless that has few values and the level more."""
    labels = get_protocol_labels(scenario)
    first_cue, *later_cues = curve.shown
    unit = get_cue_unit(scenario, curve.cue or first_cue)
    x_column = "level"
    if len(curve.disparities) > min(MAX_DISPARITY_SERIES, len(curve.levels)):
        x_column = "disparity"
        later_text = labels.format_heading(later_cues[0]) if len(later_cues) == 1 else "Other cues"
        x_text = f"{later_text} − {labels.format_name(first_cue)}"
    elif curve.task in COMPARISONS:
        x_text = "Difference from the standard"
    else:
        x_text = "Mean of the cues" if later_cues else "Stimulus level"

    cue_texts = [
        labels.format_name(cue) + (f" ({labels.format_name(quality)})" if quality else "")
        for cue, quality in curve.shown.items()
    ]
    title = f"Presented: {join_with_and(cue_texts)}"
    if curve.cue:
        title += f"; judged: {labels.format_name(curve.cue)}"
    if curve.group != DEFAULT_GROUP_NAME:
        title += f"; group: {labels.format_name(curve.group)}"
    y_label = format_response_label(curve.task, unit, is_reaction_time=curve.outcome == "rt_s")
    return _Layout(x_column, append_unit(x_text, unit), y_label, title, curve.is_proportion)


def _draw_curves(axes: Axes, rows: pd.DataFrame, layout: _Layout, labels: Labels) -> None:
    """Draw the `model`, `corrected` and any `observed` means in `rows`, averaged by their `weight`.

    Against the level, each disparity is a series.
    """
    series = plots.split_series(rows, ["disparity"] if layout.x_column == "level" else [], labels)
    handles: dict[str, object] = {}
    for series_index, (name, series_rows) in enumerate(series.items()):
        weights, x_values = series_rows["weight"], series_rows[layout.x_column]
        weighted_means = series_rows.filter(["observed", "model", "corrected"]).mul(weights, axis=0)
        means = weighted_means.groupby(x_values).sum().div(weights.groupby(x_values).sum(), axis=0)
        style = plots.get_series_style(series_index)
        line_style = {
            "color": style["color"],
            "linewidth": 1,
            "marker": "_" if len(means) == 1 else "",
            "ms": 14,
        }
        (model_line,) = axes.plot(means["model"], linestyle=plots.DASHES, **line_style)
        (corrected_line,) = axes.plot(means["corrected"], **line_style)
        series_handles = {"model": model_line, "corrected": corrected_line}
        if "observed" in means:
            (series_handles["pilot"],) = axes.plot(means["observed"], linestyle="", ms=3, **style)
        handles |= {name: corrected_line} if name else series_handles
    plots.set_axis_labels(axes, layout.x_label, layout.y_label)
    if layout.is_proportion:
        axes.set(ylim=(-0.02, 1.02), yticks=np.linspace(0, 1, 5))
    plots.draw_legend(axes, handles, layout.title)
