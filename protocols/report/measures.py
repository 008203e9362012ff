"""Summarise any protocol's measures in sentences, tables and charts."""

from collections.abc import Collection, Iterator
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes

from sim.core.formatting import format_number, format_quantity, join_with_and
from sim.core.labels import append_unit
from sim.protocols.report import Chart, Study, Table, panels, plots

MAX_LEVELS_PER_CHART = 25
MAX_LEAD_SENTENCES = 3
MAX_MEANS_PER_SENTENCE = 4
MAX_TABLE_COLUMNS = 8
MAX_TICK_CHARACTERS = 48  # of all levels' texts side by side; with more, the levels go on the y axis
DEFAULT_FACTORS = ("phase", "condition")  # measures have these even if the scenario declares no level
SINGLE_STRIP_INCHES = (1.0, 1.9)
CURVE_CAPTION = "Symbols are means with their standard errors."


class _Breakdown(NamedTuple):
    """The rows of one measure that have the same set of factors."""

    measure: str
    varying_factors: list[str]  # those with several levels, including `group`
    fixed_levels: dict[str, object]  # by factor: the only level, if it distinguishes these rows from others
    rows: pd.DataFrame


def build_lead_sentences(study: Study) -> list[str]:
    """Return a sentence on the means of each of the first breakdowns.

    A breakdown is the rows of one measure that have the same set of factors.
    """
    breakdowns = islice(_iterate_breakdowns(study), MAX_LEAD_SENTENCES)
    return [_describe_means(study, breakdown) for breakdown in breakdowns]


def build_mean_tables(study: Study, *measure_names: str) -> list[Table]:
    """Return a table of the included participants' means for each breakdown of these measures, or of all.

    A breakdown is the rows of one measure that have the same set of factors.
    """
    return [_build_mean_table(study, breakdown) for breakdown in _iterate_breakdowns(study, measure_names)]


def build_measure_charts(study: Study, measure_names: Collection[str] | None = None) -> Iterator[Chart]:
    """Yield the charts of these measures, or of all with the tested ones first.

    A measure's only chart has its name. Otherwise the name continues with the chart's factor and levels.
    """
    if measure_names is None:
        measure_names = [*chain(*study.split_measure_names())]
    for measure in measure_names:
        breakdowns = list(_iterate_breakdowns(study, [measure]))
        # A single cell is not worth a chart beside others. The tables have its mean.
        breakdowns = [breakdown for breakdown in breakdowns if breakdown.varying_factors] or breakdowns
        charts = [chart for breakdown in breakdowns for chart in _build_breakdown_charts(study, breakdown)]
        yield from [charts[0]._replace(name=measure)] if len(charts) == 1 else charts


def _iterate_breakdowns(study: Study, measure_names: Collection[str] = ()) -> Iterator[_Breakdown]:
    """Yield each of these measures, or of all, with each set of factors by which it is broken down."""
    factors = study.factors
    distinguishing_factors = [
        factor for factor in factors if factor not in DEFAULT_FACTORS or study.measures[factor].nunique() > 1
    ]
    all_rows = study.sorted_measures
    if measure_names:
        all_rows = all_rows[all_rows["measure"].isin(measure_names)]
    has_factor_columns = [all_rows[factor].notna() for factor in factors]
    for _, rows in all_rows.groupby([all_rows["measure"], *has_factor_columns], sort=False):
        level_counts = {factor: rows[factor].nunique() for factor in ("group", *factors)}
        varying_factors = [factor for factor, count in level_counts.items() if count > 1]
        fixed_levels = {
            factor: rows[factor].iloc[0] for factor in distinguishing_factors if level_counts[factor] == 1
        }
        if level_counts["group"] == 1 and len(study.protocols) > 1:
            fixed_levels = {"group": rows["group"].iloc[0]} | fixed_levels
        yield _Breakdown(rows["measure"].iloc[0], varying_factors, fixed_levels, rows)


def _describe_means(study: Study, breakdown: _Breakdown) -> str:
    """Return a sentence with a measure's mean at each combination of factor levels, or their range."""
    measure, factors, _, rows = breakdown
    subject = f"Mean {study.labels.format_measure(measure)}"
    if levels_text := study.labels.format_cell(breakdown.fixed_levels):
        subject += f" ({levels_text})"
    unit = study.get_measure_unit(rows)
    series = plots.split_series(rows, factors, study.labels)
    means = {name: cell_rows["value"].mean() for name, cell_rows in series.items()}
    quantities = {name: format_quantity(format_number(mean), unit) for name, mean in means.items()}
    if len(means) == 1:  # no factor varies, so the only series is named ""
        return f"{subject} was {quantities['']}."
    phrases = {name: f"{quantity} ({name})" for name, quantity in quantities.items()}
    if len(means) <= MAX_MEANS_PER_SENTENCE:
        return f"{subject} was {join_with_and(phrases.values())}."
    lowest_name, *_, highest_name = sorted(means, key=means.__getitem__)
    return f"{subject} ranged from {phrases[lowest_name]} to {phrases[highest_name]}."


def _build_mean_table(study: Study, breakdown: _Breakdown) -> Table:
    """Tabulate one measure's means, with a column per level of the last varying factor if they fit."""
    labels = study.labels
    measure, factors, _, rows = breakdown
    title = append_unit(f"Mean {labels.format_measure(measure)}", study.get_measure_unit(rows))
    if factors:
        title += f" by {labels.format_name(factors[-1])}"
    if levels_text := study.labels.format_cell(breakdown.fixed_levels):
        title += f": {levels_text}"

    means = rows.groupby(factors or ["group"], sort=False)["value"].mean()
    headings = study.get_factor_headings()
    if len(factors) < 2 or rows[factors[-1]].nunique() > MAX_TABLE_COLUMNS:
        table_rows = means.rename("value").reset_index()[[*factors, "value"]]
        return Table(title, table_rows, name_columns=factors, headings={**headings, "value": "Mean"})
    wide_means = means.unstack(sort=False)
    # The prefix keeps a level's column distinct from that of a factor with the same name.
    columns = {level: f"{factors[-1]}={level}" for level in wide_means.columns}
    for level, text in labels.format_levels(factors[-1], columns).items():
        headings[columns[level]] = text
    table_rows = wide_means.rename(columns=columns).reset_index()
    return Table(title, table_rows, name_columns=factors, headings=headings)


def _build_breakdown_charts(study: Study, breakdown: _Breakdown) -> Iterator[Chart]:
    """Yield mean curves if the last factor is numeric with three or more levels, or else strip plots."""
    labels = study.labels
    measure, factors, fixed_levels, rows = breakdown
    *series_factors, x_factor = factors or ["group"]
    measure_heading = labels.format_measure(measure, is_heading=True)
    level_names = dict.fromkeys(panels.format_level_name(*item) for item in fixed_levels.items())
    name = " ".join([measure, *(["by", x_factor] if factors else []), *level_names])
    heading = f"{measure_heading} by {labels.format_name(x_factor)}" if factors else measure_heading
    if levels_text := study.labels.format_cell(breakdown.fixed_levels):
        heading += f" ({levels_text})"
    value_label = append_unit(measure_heading, study.get_measure_unit(rows))
    x_label = labels.format_axis(x_factor) if factors else ""
    levels = list(pd.unique(rows[x_factor]))

    has_number_ticks = pd.api.types.is_numeric_dtype(rows[x_factor]) and not any(
        map(labels.has_label, levels)
    )
    if has_number_ticks and len(levels) > 2:
        draw = partial(_draw_curves, x_factor=x_factor, x_label=x_label, value_label=value_label)
        caption = f"{heading}. {CURVE_CAPTION}"
        yield from panels.build_panel_charts(name, caption, draw, rows, series_factors, labels)
        return

    is_joined = x_factor != "group" and bool(rows.duplicated(["participant", *series_factors]).any())
    caption = f"{heading}. {plots.format_participant_note({'': rows}, is_joined)}"
    tick_texts = labels.format_distinct_names(levels) if factors else {levels[0]: ""}
    series_count = min(len(rows[["measure", *series_factors]].drop_duplicates()), plots.MAX_SERIES)
    for chart_levels in plots.split_evenly(levels, MAX_LEVELS_PER_CHART):
        tick_width = 2 + max(len(tick_texts[level]) for level in chart_levels)  # in characters, with a gap
        is_horizontal = len(chart_levels) * tick_width > MAX_TICK_CHARACTERS
        chart_name = name if len(chart_levels) == len(levels) else f"{name} from {chart_levels[0]}"
        chart_rows = rows[rows[x_factor].isin(chart_levels)]
        # `level` is a reserved name, so no factor has that column.
        chart_rows = chart_rows.assign(level=chart_rows[x_factor].map(tick_texts))
        draw = partial(
            _draw_strips,
            x_label=x_label,
            value_label=value_label,
            is_horizontal=is_horizontal,
            is_joined=is_joined,
        )
        for chart in panels.build_panel_charts(chart_name, caption, draw, chart_rows, series_factors, labels):
            # Each level takes 0.09 inches per series and a gap, or two lines of text; the minimum is 1.2.
            level_inches = max(0.08 + 0.09 * series_count, 0.3 * (tick_width > plots.TICK_LABEL_WIDTH))
            size_inches = (1.9, max(1.2, len(chart_levels) * level_inches))
            if is_horizontal:
                yield chart._replace(size_inches=size_inches)
            else:
                yield chart if factors else chart._replace(size_inches=SINGLE_STRIP_INCHES)


def _draw_curves(axes: Axes, series: plots.SeriesRows, x_factor: str, x_label: str, value_label: str) -> None:
    """Draw and label the mean curves of `series`."""
    plots.draw_mean_curves(axes, series, x_factor)
    plots.set_axis_labels(axes, x_label, value_label)


def _draw_strips(
    axes: Axes, series: plots.SeriesRows, x_label: str, value_label: str, is_horizontal: bool, is_joined: bool
) -> None:
    """Draw and label the strip plot of `series`, whose column `level` has the ticks' texts."""
    plots.draw_strip_plot(axes, series, "level", is_horizontal, is_joined)
    if is_horizontal:
        plots.set_axis_labels(axes, value_label, x_label)
    else:
        plots.set_axis_labels(axes, x_label, value_label)
