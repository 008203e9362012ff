"""Drawing functions that the charts share. Series differ in marker as well as in colour."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from sim.core.arrays import FloatArray
from sim.core.labels import DEFAULT_LABELS, Labels

SeriesRows = Mapping[str, pd.DataFrame]
"""The rows of each series of a chart, by its name in the legend."""

# Okabe and Ito's palette, whose colours remain distinct under each common colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
BLUE = COLOURS[0]
RED = COLOURS[1]
GREY = "#6b7178"
MARKERS = "os^Dvp"
DASHES = (0, (4, 3))
MAX_SERIES = len(COLOURS)
MAX_PAIRED_SERIES = 3
MAX_PLOTTED_PARTICIPANTS = 100
MAX_ERROR_BARS = 20  # a curve with more points gets an error band
LINE_WIDTH_CHARACTERS = 54
Y_LABEL_WIDTH = 34  # characters
TICK_LABEL_WIDTH = 28  # characters, on the y axis
MAX_TICK_COUNT = 8
MAX_RANGE_TO_GAP_RATIO = 14  # of an axis's ticks


def format_label(text: object, max_length: int = 44) -> str:
    """Shorten a user's `text` to `max_length` characters, and blank the characters that XML forbids."""
    label = "".join(character if character.isprintable() else " " for character in str(text))
    if len(label) <= max_length:
        return label
    half_length = max_length // 2
    return f"{label[:half_length]}…{label[1 - half_length :]}"


def wrap_label(text: object, width: int = LINE_WIDTH_CHARACTERS) -> str:
    """Shorten `text` to about two lines of `width` characters, and wrap it."""
    max_length = 2 * width - 8  # 8 characters are spare, since lines break between words
    return textwrap.fill(format_label(text, max_length), width)


def format_participant_note(series: SeriesRows, is_joined: bool = False) -> str:
    """Return the caption sentence that explains the symbols of a strip plot, whose points may be joined."""
    is_truncated = any(rows["participant"].nunique() > MAX_PLOTTED_PARTICIPANTS for rows in series.values())
    plotted_text = f"the first {MAX_PLOTTED_PARTICIPANTS} participants" if is_truncated else "participants"
    if is_joined:
        plotted_text += ", joined by thin lines"
    return f"Small symbols are {plotted_text}; large ones are means with their standard errors."


def get_series_style(series_index: int, **extra_style: Any) -> dict[str, Any]:
    """Return the matplotlib keywords for the colour and marker of a series, plus `extra_style`."""
    return {"color": COLOURS[series_index], "marker": MARKERS[series_index], **extra_style}


def select_varying_factors(rows: pd.DataFrame, factors: Sequence[str]) -> list[str]:
    """Return those of `factors` that have several levels in `rows`. A missing level counts as one."""
    return [factor for factor in factors if factor in rows and rows[factor].nunique(dropna=False) > 1]


def split_series(
    rows: pd.DataFrame, factors: Sequence[str], labels: Labels = DEFAULT_LABELS
) -> dict[str, pd.DataFrame]:
    """Split `rows` by those of `factors` that vary, and name each series by the text of its levels."""
    varying_factors = select_varying_factors(rows, factors)
    if not varying_factors:
        return {"": rows} if len(rows) else {}
    level_texts = [labels.format_levels(factor, rows[factor].dropna().unique()) for factor in varying_factors]
    series = {}
    for levels, series_rows in rows.groupby(varying_factors, sort=False, dropna=False):
        texts = [texts.get(level, "") for texts, level in zip(level_texts, levels, strict=True)]
        name = ", ".join(dict.fromkeys(filter(None, texts)))  # `shown` and `cue` may name the same cue
        while name in series:  # different factors may have levels with the same text
            name += "′"
        series[name] = series_rows
    return series


def split_evenly[Item](items: Sequence[Item], max_count: int) -> Iterator[Sequence[Item]]:
    """Split `items` into the fewest slices of at most `max_count`, whose lengths differ by at most 1."""
    if not len(items):
        return
    for indices in np.array_split(range(len(items)), math.ceil(len(items) / max_count)):
        yield items[indices[0] : indices[-1] + 1]


def split_panels(series: SeriesRows, max_count: int = MAX_SERIES) -> Iterator[SeriesRows]:
    """Distribute `series` over charts with at most `max_count` each: by default, the number of colours."""
    return (dict(items) for items in split_evenly(list(series.items()), max_count))


def draw_legend(axes: Axes, handles: Mapping[str, Any], title: str = "") -> None:
    """Draw a legend of the `handles` with a non-empty name above the axes, where it hides no data."""
    labels = [wrap_label(name) for name in handles if name]
    if not labels:
        set_title(axes, title)
        return
    # In characters: a column takes its label plus 7 for the symbol and gap; a row may overhang by 8.
    max_column_count = (LINE_WIDTH_CHARACTERS + 8) // (max(map(len, labels)) + 7)
    axes.legend(
        [handle for name, handle in handles.items() if name],
        labels,
        ncols=max(1, min(len(labels), max_column_count)),
        loc="lower left",
        bbox_to_anchor=(-0.01, 1),
        borderaxespad=0.6,
        title=wrap_label(title) or None,
        alignment="left",
    )


def set_title(axes: Axes, title: str) -> None:
    """Put `title`, if there is one, above the legend or else above the axes."""
    if not title:
        return
    if legend := axes.get_legend():
        legend.set_title(wrap_label(title))
    else:
        axes.set_title(wrap_label(title))


def set_axis_labels(axes: Axes, x_label: str, y_label: str) -> None:
    """Label both axes, on two lines where necessary."""
    axes.set(xlabel=wrap_label(x_label), ylabel=wrap_label(y_label, Y_LABEL_WIDTH))


def set_category_ticks(axes: Axes, texts: Sequence[str]) -> None:
    """Label the x positions 0, 1, ... with `texts`, which are wrapped or else slanted to stay apart."""
    width = LINE_WIDTH_CHARACTERS // len(texts) - 1  # of one tick's text, in characters
    printable_texts = [format_label(text) for text in texts]
    if all(len(token) <= width for text in printable_texts for token in text.split()):
        wrapped_texts = [textwrap.fill(text, width) for text in printable_texts]
        axes.set_xticks(range(len(texts)), wrapped_texts, size=8 if len(texts) < 6 else 7)
    else:
        axes.set_xticks(range(len(texts)), printable_texts, rotation=35, ha="right", rotation_mode="anchor")
    axes.set_xlim(-0.5, len(texts) - 0.5)


def draw_reference_line(axes: Axes, value: float, name: str = "") -> None:
    """Draw a dashed horizontal line at `value`, with `name` in the right margin."""
    axes.axhline(value, color=GREY, linewidth=0.6, linestyle=DASHES, zorder=0)
    if name:
        axes.text(1.01, value, name, color=GREY, size=7, va="center", transform=axes.get_yaxis_transform())


def set_integer_ticks(axes: Axes, values: Any) -> None:
    """Put an x tick at each of `values` if they are few and well separated, or else at integers only."""
    ticks = np.unique(np.asarray(values, float))
    # The smallest gap is compared with the range of the ticks.
    if (
        0 < len(ticks) <= MAX_TICK_COUNT
        and np.diff(ticks).min(initial=np.inf) >= np.ptp(ticks) / MAX_RANGE_TO_GAP_RATIO
    ):
        axes.set_xticks(ticks, [f"{tick:g}".replace("-", "−") for tick in ticks])
    elif (ticks % 1 == 0).all():
        axes.locator_params(axis="x", integer=True)


def draw_mean_curves(
    axes: Axes, series: SeriesRows, x_factor: str, prediction_name: str | None = None
) -> None:
    """Draw each series' mean `value` and its standard error against the numeric `x_factor`.

    The series `prediction_name` is black and dashed, with open markers.
    """
    handles = {}
    for series_index, (name, rows) in enumerate(series.items()):
        summary = rows.groupby(x_factor)["value"].agg(["mean", "sem"])
        levels = summary.index.to_numpy(float)
        lower_limits = summary["mean"] - summary["sem"]
        upper_limits = summary["mean"] + summary["sem"]
        # `markevery` thins the markers of a long curve to about `MAX_ERROR_BARS`.
        style = get_series_style(series_index, markevery=1 + len(summary) // (MAX_ERROR_BARS + 1))
        if name == prediction_name:
            style |= {"color": "black", "linestyle": DASHES, "linewidth": 0.8, "mfc": "none", "mew": 0.7}
        colour = style["color"]
        if len(summary) > MAX_ERROR_BARS:
            axes.fill_between(levels, lower_limits, upper_limits, color=colour, alpha=0.2, linewidth=0)
        else:
            axes.vlines(levels, lower_limits, upper_limits, color=colour, linewidth=0.8)
        (handles[name],) = axes.plot(levels, summary["mean"], **style)
    set_integer_ticks(axes, _list_levels(series, x_factor))
    draw_legend(axes, handles)


def draw_strip_plot(
    axes: Axes, series: SeriesRows, x_factor: str, is_horizontal: bool, is_joined: bool = False
) -> None:
    """Draw the series side by side at each level of `x_factor`, which is on the y axis if `is_horizontal`.

    `series` maps a legend name to its rows. Each strip shows the participants' values and their mean.
    `is_joined` connects each participant's values within a series.
    """
    levels = _list_levels(series, x_factor)
    series_spacing = 0.7 / len(series)  # levels are 1 apart, and their series share 70% of that
    handles = {}
    for series_index, (name, rows) in enumerate(series.items()):
        offset = series_spacing * (series_index - (len(series) - 1) / 2)
        positions = {level: level_index + offset for level_index, level in enumerate(levels)}
        strip_width = 0.6 * series_spacing  # leaves a gap between adjacent series
        handles[name] = _draw_strips(
            axes,
            rows,
            x_factor,
            positions,
            strip_width,
            series_index,
            is_joined=is_joined,
            is_horizontal=is_horizontal,
        )
    if is_horizontal:
        axes.set_yticks(range(len(levels)), [wrap_label(level, TICK_LABEL_WIDTH) for level in levels])
        axes.set_ylim(len(levels) - 0.5, -0.5)
    else:
        set_category_ticks(axes, levels)
    draw_legend(axes, handles)


def draw_paired_plot(axes: Axes, series: SeriesRows, x_factor: str) -> None:
    """Draw the series one after another, joining each participant's values at the levels of `x_factor`."""
    levels = _list_levels(series, x_factor)
    handles = {}
    for series_index, (name, rows) in enumerate(series.items()):
        first_position = series_index * len(levels)
        positions = {level: first_position + level_index for level_index, level in enumerate(levels)}
        handles[name] = _draw_strips(
            axes, rows, x_factor, positions, strip_width=0.3, series_index=series_index, is_joined=True
        )
    set_category_ticks(axes, levels * len(series))
    draw_legend(axes, handles)


def draw_proportions(axes: Axes, levels: Any, proportions: Any, trial_counts: Any, series_index: int) -> Any:
    """Draw a psychometric function's data, with areas proportional to `trial_counts`. Return the handle.

    `levels` (stimulus values), response `proportions` and `trial_counts` have an entry per point.
    """
    # In square points: 14 for the level with the most trials, and at least 15% of that for any other.
    areas = 14 * np.maximum(trial_counts / trial_counts.max(), 0.15)
    return axes.scatter(
        levels, proportions, areas, linewidths=0, clip_on=False, **get_series_style(series_index)
    )


def configure_response_axes(axes: Axes, task: str, level_label: str) -> None:
    """Set the labels, limits and reference line of a psychometric function of an oddity or 2IFC `task`.

    The line is at the guessing rate: an oddity trial has three alternatives, and a two-interval forced choice
    (2IFC) has two. `level_label` labels the x axis.
    """
    is_oddity = task == "oddity"
    response_label = "Proportion correct" if is_oddity else "Proportion “comparison greater”"
    set_axis_labels(axes, level_label, response_label)
    axes.set(ylim=(0, 1.03), yticks=[0, 0.25, 0.5, 0.75, 1])
    if is_oddity:
        draw_reference_line(axes, 1 / 3, "chance")
    else:
        draw_reference_line(axes, 1 / 2)


def _list_levels(series: SeriesRows, factor: str) -> list[Any]:
    """Return the distinct levels of `factor` in all `series`, in order of appearance."""
    return list(pd.unique(pd.concat(list(series.values()))[factor]))


def _draw_strips(
    axes: Axes,
    rows: pd.DataFrame,
    x_factor: str,
    positions: Mapping[Any, float],
    strip_width: float,
    series_index: int,
    *,
    is_joined: bool = False,
    is_horizontal: bool = False,
) -> Any:
    """Draw each participant's `value` at each level's position, under the mean and its standard error.

    `positions` maps each level of `x_factor` to its axis coordinate, around which the participants are spread
    over `strip_width`. `is_joined` connects a participant's points. Return the legend handle.
    """

    def draw_line(line_positions: FloatArray, line_values: FloatArray, **style: Any) -> Any:
        """Plot in the style of the series, with the axes swapped if `is_horizontal`."""
        coordinates = (line_values, line_positions) if is_horizontal else (line_positions, line_values)
        return axes.plot(*coordinates, **get_series_style(series_index, **style))[0]

    cell_means = rows.groupby(["participant", x_factor], sort=False)["value"].mean()
    table = cell_means.unstack().reindex(columns=list(positions))  # [participant, level]
    values = table.to_numpy(float)[:MAX_PLOTTED_PARTICIPANTS]
    centres = np.array(list(positions.values()))
    relative_offsets = (np.arange(len(values)) + 0.5) / len(values) - 0.5  # evenly within ±0.5
    draw_line(
        _join_rows_with_gaps(centres + strip_width * relative_offsets[:, None]),
        _join_rows_with_gaps(values),
        linewidth=0.4 if is_joined else 0.0,
        alpha=0.45 if len(values) < 30 else 0.2,  # more transparent if there are many participants
        mew=0,
        markersize=3,
    )

    means = table.mean().to_numpy(float)
    standard_errors = table.sem().to_numpy(float)
    draw_error_bars = axes.hlines if is_horizontal else axes.vlines
    draw_error_bars(centres, means - standard_errors, means + standard_errors, "black", lw=0.9, zorder=3)
    line_style = "-" if is_joined else ""
    return draw_line(centres, means, linestyle=line_style, markersize=4.5, mec="black", mew=0.6, zorder=4)


def _join_rows_with_gaps(array: FloatArray) -> FloatArray:
    """Flatten `array` with NaN after each row, so that one matplotlib line draws the rows separately."""
    return np.pad(array, [(0, 0), (0, 1)], constant_values=np.nan).ravel()
