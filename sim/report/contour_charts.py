"""Power contours over participants and trials, with lines of equal cost (Baker et al. 2021)."""

import math
import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator

from sim.core.arrays import FloatArray
from sim.protocols.report import Chart, plots
from sim.report.display_text import format_key_heading
from sim.scenario.schema import Scenario

MIN_COST_RATIO = 1.1  # across the values of a key, for that key to be an axis of the contours
RATE_LEVELS = (0, 0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 0.95, 1)
MAX_COST_LINES = 5
MAX_ANNOTATED_AXIS_LENGTH = 7  # a finer grid has no room for the rate at each point
MIN_TICK_SPACING = 0.07  # as a fraction of the axis
AXIS_MARGIN = 0.07
TEXT_OFFSET = 0.025  # of a rate above its point, as a fraction of the axis
COST_COLOUR = "#9a4300"
COST_LABEL_STYLE: dict[str, Any] = {
    "color": COST_COLOUR,
    "size": 6.5,
    "ha": "center",
    "va": "center",
    "bbox": {"facecolor": "white", "linewidth": 0, "pad": 0.8},
}
LABEL_POSITIONS_PER_SEGMENT = 9
MIN_LABEL_EDGE_DISTANCE = 0.04  # as a fraction of the axis; a line that only cuts a corner has no label
SIZE_INCHES = (2.7, 2.3)


@dataclass(frozen=True)
class PowerSurface:
    """A rate and a cost for each combination of `n` and the numeric scenario key `key`."""

    scenario: Scenario
    rows: pd.DataFrame  # with `n`, `key`, `rate_name`, `cost_column` and the Boolean `simulated`
    key: str
    rate_name: str  # "power" or "assurance"
    cost_column: str  # in hours
    target: float | None
    recommended_design: tuple[float, float] | None  # the value of `key`, and `n`

    def to_grid(self, column: str) -> pd.DataFrame:
        """Return `column` as a table [n, value of the key], with both in ascending order."""
        return self.rows.pivot(index="n", columns=self.key, values=column).astype(float)

    @property
    def has_contours(self) -> bool:
        """Whether both axes have several values, and the cost depends on the key."""
        costs = self.to_grid(self.cost_column)
        cost_ratios = costs.max(axis=1) / costs.min(axis=1)
        return min(costs.shape) > 1 and bool(cost_ratios.max() >= MIN_COST_RATIO)

    def build_chart(self, name: str, title: str, description: str) -> Chart:
        """Return the chart. `description` starts its caption, and says where the rates come from."""
        cost_noun = "lab hours" if self.cost_column == "lab_hours" else "cost, with the recruits' overhead"
        caption = f"{description} Dashed lines join designs of equal {cost_noun}."
        return Chart(name, caption, lambda axes: self._draw(axes, title), SIZE_INCHES)

    def _draw(self, axes: Axes, title: str) -> None:
        """Draw the chart on logarithmic axes, on which contours of power and of cost are nearly straight."""
        rates = self.to_grid(self.rate_name)
        key_values, sizes = rates.columns.to_numpy(float), rates.index.to_numpy(float)
        to_x = np.log if key_values[0] > 0 else np.asarray
        x, y = to_x(key_values), np.log(sizes)
        points = self.rows[self.rows["simulated"]]
        is_annotated = len(points) == len(self.rows) and max(rates.shape) <= MAX_ANNOTATED_AXIS_LENGTH
        handles = self._draw_rate_contours(axes, x, y, rates.to_numpy(), has_colour_bar=not is_annotated)

        point_x, point_y = to_x(points[self.key].to_numpy(float)), np.log(points["n"].to_numpy(float))
        costs = self.to_grid(self.cost_column).to_numpy()
        handles["equal cost"] = _draw_cost_lines(axes, x, y, costs, np.column_stack([point_x, point_y]))
        (handles["simulated"],) = axes.plot(point_x, point_y, "o", color="black", markersize=1.8, mew=0)
        if is_annotated:
            for text_x, text_y, rate in zip(point_x, point_y, points[self.rate_name], strict=True):
                text = "" if np.isnan(rate) else f"{rate:.2f}"
                axes.text(
                    text_x, text_y + TEXT_OFFSET * np.ptp(y), text, size=6, ha="center", in_layout=False
                )
        if self.recommended_design:
            key_value, size = self.recommended_design
            (handles["recommended"],) = axes.plot(
                to_x(key_value), np.log(size), "o", mfc="none", mec=plots.RED, mew=1.4, ms=6, zorder=5
            )
        for axis, values, to_position in ((axes.xaxis, key_values, to_x), (axes.yaxis, sizes, np.log)):
            ticks = _select_ticks(values, to_position(values))
            axis.set_ticks(to_position(ticks), [f"{tick:g}".replace("-", "−") for tick in ticks])
        axes.use_sticky_edges = False
        axes.margins(AXIS_MARGIN)
        plots.set_axis_labels(
            axes, format_key_heading(self.scenario, self.key), format_key_heading(self.scenario, "n")
        )
        draw_titled_legend(axes, handles, title)

    def _draw_rate_contours(
        self, axes: Axes, x: FloatArray, y: FloatArray, rates: FloatArray, has_colour_bar: bool
    ) -> dict[str, Any]:
        """Shade `rates` [y, x], and draw the target's contour if there is one. Return its legend handle."""
        colours = colormaps["Blues"](np.linspace(0.02, 0.5, len(RATE_LEVELS) - 1))
        bands = axes.contourf(x, y, rates, RATE_LEVELS, colors=colours)
        if has_colour_bar:
            colour_bar_axes = axes.inset_axes((1.03, 0, 0.04, 1))
            axes.figure.colorbar(bands, colour_bar_axes, label=self.rate_name.capitalize(), format="%g")
        if self.target is None or not np.nanmin(rates) < self.target <= np.nanmax(rates):
            return {}
        axes.contour(x, y, rates, [self.target], colors="black", linewidths=1.5)
        (handle,) = axes.plot([], [], color="black", linewidth=1.5)
        return {"target": handle}


def draw_titled_legend(axes: Axes, handles: dict[str, Any], title: str) -> None:
    """Draw the legend of `handles` under the whole of `title`, however many lines that takes."""
    plots.draw_legend(axes, handles)
    if not title:
        return
    wrapped_title = textwrap.fill(plots.format_label(title, len(title)), plots.LINE_WIDTH_CHARACTERS)
    if legend := axes.get_legend():
        legend.set_title(wrapped_title)
    else:
        axes.set_title(wrapped_title)


def _draw_cost_lines(axes: Axes, x: FloatArray, y: FloatArray, costs: FloatArray, points: FloatArray) -> Any:
    """Draw lines of equal `costs` [y, x] at round numbers of hours, and return a legend handle.

    Each line is labelled where it is farthest from the edges and from `points` [point, x or y].
    """
    levels = _list_round_values(np.nanmin(costs), np.nanmax(costs))
    levels = levels[:: math.ceil(len(levels) / MAX_COST_LINES) or 1]
    lines = axes.contour(
        x, y, np.log(costs), np.log(levels), colors=COST_COLOUR, linewidths=0.7, linestyles=[plots.DASHES]
    )
    low_corner, high_corner = np.array([x[0], y[0]]), np.array([x[-1], y[-1]])
    spans = high_corner - low_corner
    for hours, segments in zip(levels, lines.allsegs, strict=True):
        vertices = max(segments, key=len, default=np.empty((0, 2)))
        if len(vertices) < 2:
            continue
        positions = np.linspace(vertices[:-1], vertices[1:], LABEL_POSITIONS_PER_SEGMENT).reshape(-1, 2)
        point_distances = np.linalg.norm((positions[:, None] - points) / spans, axis=2).min(axis=1)
        edge_distances = (np.minimum(positions - low_corner, high_corner - positions) / spans).min(axis=1)
        clearances = np.minimum(point_distances, 2 * edge_distances)
        if edge_distances.max() >= MIN_LABEL_EDGE_DISTANCE:
            label_x, label_y = positions[clearances.argmax()]
            axes.text(label_x, label_y, f"{hours:g} h", **COST_LABEL_STYLE)
    return axes.plot([], [], color=COST_COLOUR, linewidth=0.7, linestyle=plots.DASHES)[0]


def _list_round_values(low: float, high: float) -> FloatArray:
    """Return round numbers between `low` and `high`: 1, 2, 5, 10, ... if they span a factor of 10."""
    is_wide = low > 0 and high >= 10 * low
    locator = LogLocator(subs=(1, 2, 5), numticks=99) if is_wide else MaxNLocator(6, steps=[1, 2, 5, 10])
    values = np.asarray(locator.tick_values(low, high))
    return np.asarray(values[(low < values) & (values < high)])


def _select_ticks(values: FloatArray, positions: FloatArray) -> FloatArray:
    """Return ticks for an axis that has `values` at `positions`: those values, or fewer and rounder ones."""
    if len(values) > plots.MAX_TICK_COUNT:
        inner_values = _list_round_values(values[0], values[-1])
        all_values = np.array([values[0], *inner_values, values[-1]])
        values, positions = all_values, np.interp(all_values, values, positions)
    min_spacing = MIN_TICK_SPACING * np.ptp(positions)
    tick_indices = [0]
    for index in range(1, len(values)):
        if positions[index] - positions[tick_indices[-1]] >= min_spacing:
            tick_indices.append(index)
    return values[tick_indices]
