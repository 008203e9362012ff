"""The charts of a power table."""

import textwrap
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import pandas as pd
lazy from matplotlib.axes import Axes

from sim.core.formatting import join_with_and
from sim.protocols.report import Chart, plots
from sim.report.contour_charts import PowerSurface, draw_titled_legend
from sim.report.display_text import capitalize_phrase, format_key_heading, format_key_noun
from sim.results.power import PowerResult
from sim.results.power_recommendation import build_joint_table, has_varied_values, is_assumption
from sim.results.rate_text import format_group_suffix, get_criterion
from sim.results.setting_text import format_value
from sim.stats.proportions import compute_wilson_interval

MAX_CONTOUR_CHARTS = 6
MAX_TESTS_WITH_CURVES = 8  # further tests appear in the overview and the table only
MAX_TESTS_PER_OVERVIEW = 25
OVERVIEW_LABEL_WIDTH = 32  # characters
MAX_OVERVIEW_LABEL_LENGTH = 110
JOINT_NAME = "all tests"
JOINT_PHRASE = "all tests together"
# The line style and legend label of each rate that is drawn beside the power.
_SECONDARY_RATE_STYLES = {"assurance": ("--", "assurance"), "false_positives": (":", "false positives")}


class _Series(NamedTuple):
    """The rows of a power table that have equal values in some design columns."""

    text: str  # those values in words
    name: str  # the same for a file name
    rows: pd.DataFrame


def build_power_charts(result: PowerResult) -> Iterator[Chart]:
    """Yield the charts of all tests together, and then those of each test.

    The first are contours if the designs are a grid of participants by trials. Curves follow the first
    numeric design column, and without one there is an overview of the tests.
    """
    table = result.table[result.table["power"].notna()]
    design_columns = _list_design_columns(result)
    numeric_columns = [
        column
        for column in design_columns
        if table[column].dtype.kind in "iuf" and table[column].nunique() > 1
    ]
    if not numeric_columns:
        yield from _build_overview_charts(result, table, design_columns)
        return

    x_column = numeric_columns[0]
    test_names = list(pd.unique(table["test"]))
    is_joint = result.joint_table is not result.table
    contour_charts = _build_contour_charts(result, numeric_columns[1:]) if x_column == "n" else []
    yield from contour_charts
    if contour_charts and not is_joint and table.columns.intersection(list(_SECONDARY_RATE_STYLES)).empty:
        return  # curves would repeat the numbers in the contours
    if is_joint and len(test_names) < plots.MAX_SERIES:
        rows = _select_recommended_variant(result, table) if len(contour_charts) == 1 else table
        if _select_varying_columns(rows, design_columns) == [x_column]:
            yield _build_test_comparison_chart(result, rows, x_column)
            return
    if is_joint and not contour_charts:
        joint_rows = result.joint_table[result.joint_table["power"].notna()]
        yield from _build_curve_charts(result, joint_rows, x_column, f"power {JOINT_NAME}", JOINT_PHRASE)
    if len(test_names) > MAX_TESTS_WITH_CURVES:
        rows_at_maximum = table[table[x_column] == table[x_column].max()]
        yield from _build_overview_charts(result, rows_at_maximum, design_columns)
    for test in test_names[:MAX_TESTS_WITH_CURVES]:
        rows = table[table["test"] == test]
        yield from _build_curve_charts(result, rows, x_column, f"power {test}", result.test_phrases[test])


def build_look_charts(result: PowerResult) -> Iterator[Chart]:
    """Yield each test's cumulative power over the interim looks.

    A look is an interim analysis of a sequential design, at which the study may stop.
    """
    study_count = int(result.table["reps"].max())
    for test, looks in islice(result.looks.groupby("test", sort=False), MAX_TESTS_WITH_CURVES):
        phrase = result.test_phrases[str(test)]
        caption = f"Power for {phrase}: the proportion of studies that crossed a boundary by each look."
        intervals = [
            compute_wilson_interval(round(rate * study_count), study_count) for rate in looks["power"]
        ]
        low, high = zip(*intervals, strict=True)
        rows = looks.assign(low=low, high=high)
        for chart in _build_curve_charts(result, rows, "n", f"looks {test}", phrase):
            yield chart._replace(caption=caption)


def _build_contour_charts(result: PowerResult, numeric_keys: list[str]) -> list[Chart]:
    """Return the contours over `n` and the first of `numeric_keys` that is chosen and changes the lab hours.

    There is a chart for each combination of the other varied keys, and none if there is no such key.
    """
    table = result.joint_table.assign(simulated=True)
    rate_name = get_criterion(table)
    is_joint = result.joint_table is not result.table
    name = JOINT_NAME if is_joint else table["test"].iloc[0]
    phrase = JOINT_PHRASE if is_joint else result.test_phrases[name]
    for key in numeric_keys:
        if is_assumption(result.scenario, key):
            continue
        other_keys = _select_varying_columns(table, [other for other in result.varied if other != key])
        charts = []
        for series in _split_into_series(result, table, other_keys):
            rows = series.rows.dropna(subset=key).drop_duplicates(["n", key])
            recommended_design = _find_recommended_design(result, rows, key)
            surface = PowerSurface(
                result.scenario, rows, key, rate_name, "lab_hours", result.target, recommended_design
            )
            if not (surface.has_contours and rows[rate_name].notna().any()):
                continue
            title = f"{rate_name.capitalize()} for {phrase}{_format_condition(result, rows, other_keys)}"
            description = (
                f"{title}. Only the {len(rows)} designs at the dots were simulated; between them the "
                "contours are interpolated linearly. The table has the intervals."
            )
            charts.append(
                surface.build_chart(f"{rate_name} contours {name} {series.name}", title, description)
            )
        if charts:
            return charts[:MAX_CONTOUR_CHARTS]
    return []


def _find_recommended_design(result: PowerResult, rows: pd.DataFrame, key: str) -> tuple[float, float] | None:
    """Return the value of `key` and the size of the recommended design, if it is one of `rows`."""
    first_row = rows.iloc[0].to_dict()
    for recommendation in result.recommendations:
        design = recommendation.selected_design
        other_values = {other: value for other, value in design.varied_values.items() if other != key}
        if recommendation.is_recommended and has_varied_values(first_row, other_values):
            return design.joint_row[key], design.joint_row["n"]
    return None


def _select_recommended_variant(result: PowerResult, rows: pd.DataFrame) -> pd.DataFrame:
    """Return those of `rows` that have the varied values of the recommended design, or else of the best."""
    varied_values = result.recommendations[0].selected_design.varied_values
    return rows[[has_varied_values(row, varied_values) for row in rows.to_dict("records")]]


def _build_test_comparison_chart(result: PowerResult, rows: pd.DataFrame, x_column: str) -> Chart:
    """Return a chart with a curve for all tests together and for each. Only `x_column` varies."""
    series = {JOINT_PHRASE: build_joint_table(rows, result.varied)}
    series |= {
        result.test_phrases[str(test)]: test_rows for test, test_rows in rows.groupby("test", sort=False)
    }
    constant_columns = [column for column in _list_design_columns(result) if column != x_column]
    title = f"Power{_format_condition(result, rows, constant_columns)}"
    caption = f"{title}: the curves are for all tests together and for each. Bands are 95% intervals."
    draw = partial(
        _draw_curves, series=series, x_column=x_column, result=result, title=title if constant_columns else ""
    )
    return Chart(f"power {JOINT_NAME}", caption, draw)


def _build_curve_charts(
    result: PowerResult, rows: pd.DataFrame, x_column: str, name: str, phrase: str
) -> Iterator[Chart]:
    """Yield charts called `name` of the power in `rows` against `x_column`. `phrase` says what is tested."""
    other_columns = [column for column in _list_design_columns(result) if column != x_column]
    series_columns = _select_varying_columns(rows, other_columns)
    constant_columns = [column for column in other_columns if column not in series_columns]
    title = f"Power for {phrase}{_format_condition(result, rows, constant_columns)}"
    title += _format_series_suffix(result, series_columns)
    for name_suffix, series in _split_into_panels(result, rows, series_columns):
        draw = partial(_draw_curves, series=series, x_column=x_column, result=result, title=title)
        yield Chart(name + name_suffix, f"{title}. Bands are 95% intervals.", draw)


def _build_overview_charts(result: PowerResult, rows: pd.DataFrame, columns: list[str]) -> Iterator[Chart]:
    """Yield charts of the power in `rows` of a power table, with a line for each test and one for all.

    Each combination of the design `columns` is a series.
    """
    series_columns = _select_varying_columns(rows, columns)
    constant_columns = [column for column in columns if column not in series_columns]
    phrases = {test: result.test_phrases[test] for test in rows["test"]}
    if result.joint_table is not result.table:
        joint_rows = build_joint_table(rows, result.varied)
        rows = pd.concat([joint_rows.assign(test=JOINT_NAME), rows])
        phrases = {JOINT_NAME: JOINT_PHRASE} | phrases
    for test_names in plots.split_evenly(list(phrases), MAX_TESTS_PER_OVERVIEW):
        title = f"Power{_format_condition(result, rows, constant_columns)}"
        title += _format_series_suffix(result, series_columns)
        name = "power" if len(test_names) == len(phrases) else f"power from {test_names[0]}"
        test_labels = {
            test: textwrap.fill(
                plots.format_label(
                    capitalize_phrase(result.scenario, phrases[test]), MAX_OVERVIEW_LABEL_LENGTH
                ),
                OVERVIEW_LABEL_WIDTH,
            )
            for test in test_names
        }
        for name_suffix, series in _split_into_panels(
            result, rows[rows["test"].isin(test_names)], series_columns
        ):
            draw = partial(
                _draw_overview, series=series, test_labels=test_labels, target=result.target, title=title
            )
            # A margin, and for each test a gap and either its lines of text or a line for each series.
            line_count = max(len(label.splitlines()) for label in test_labels.values())
            height_inches = 0.2 + len(test_names) * (0.09 + max(0.11 * line_count, 0.08 * len(series)))
            caption = f"{title}. Lines are 95% intervals, and the dashed line is the target."
            yield Chart(name + name_suffix, caption, draw, (2.0, height_inches))


def _list_design_columns(result: PowerResult) -> list[str]:
    """Return `n` and the varied keys, or only the keys if one is a group's size, which determines `n`."""
    has_size_key = any(key.startswith("cohort.n.") for key in result.varied)
    return result.varied if has_size_key else ["n", *result.varied]


def _select_varying_columns(rows: pd.DataFrame, columns: list[str]) -> list[str]:
    """Return those of `columns` that have several values in `rows`."""
    return [column for column in columns if rows[column].map(repr).nunique() > 1]


def _format_cell(result: PowerResult, column: str, cell: Any) -> str:
    """Return `cell`, of the column `n` or of a varied key, in words and with its unit."""
    if column == "n":
        return str(cell)
    for varied_values, scenario in result.variants:
        if has_varied_values({column: cell}, {column: varied_values[column]}):
            return format_value(scenario, column, varied_values[column])
    raise LookupError(f"no variant has {column} = {cell!r}")


def _format_condition(result: PowerResult, rows: pd.DataFrame, columns: list[str]) -> str:
    """Return a phrase such as ", with 8 participants" for `columns`, which are constant in `rows`."""
    phrases = []
    for column in columns:
        text = _format_cell(result, column, rows[column].iloc[0])
        if column == "n":
            phrases.append(
                f"{text} participants{'' if '+' in text else format_group_suffix(result.scenario)}"
            )
        else:
            phrases.append(f"the {format_key_noun(result.scenario, column)} set to {text}")
    return f", with {join_with_and(phrases)}" if phrases else ""


def _format_series_suffix(result: PowerResult, columns: list[str]) -> str:
    """Return a phrase such as ", by number of repetitions" for the `columns` that distinguish series."""
    nouns = [format_key_noun(result.scenario, column) for column in columns]
    return f", by {join_with_and(nouns)}" if nouns else ""


def _split_into_series(result: PowerResult, rows: pd.DataFrame, columns: list[str]) -> list[_Series]:
    """Return a series for each combination of `columns` in `rows`."""
    if not columns:
        return [_Series("", "", rows)] if len(rows) else []
    all_series: list[_Series] = []
    for _, series_rows in rows.groupby([rows[column].map(repr) for column in columns], sort=False):
        cells = {column: series_rows[column].iloc[0] for column in columns}
        texts = [_format_cell(result, column, cell) for column, cell in cells.items()]
        names = [
            f"{column.rpartition('.')[2]} {str(cell).replace('-', 'minus ')}"
            for column, cell in cells.items()
        ]
        text = "; ".join(texts)
        while any(series.text == text for series in all_series):  # values may be equal once they are rounded
            text += "′"
        all_series.append(_Series(text, " ".join(names), series_rows))
    return all_series


def _split_into_panels(
    result: PowerResult, rows: pd.DataFrame, columns: list[str]
) -> Iterator[tuple[str, plots.SeriesRows]]:
    """Yield a suffix for the name of each chart, and its series, which are combinations of `columns`."""
    all_series = _split_into_series(result, rows, columns)
    for panel in plots.split_evenly(all_series, plots.MAX_SERIES):
        name_suffix = "" if len(panel) == len(all_series) else f" from {panel[0].name}"
        yield name_suffix, {series.text: series.rows for series in panel}


def _draw_curves(
    axes: Axes, series: plots.SeriesRows, x_column: str, result: PowerResult, title: str
) -> None:
    """Plot the power of each of `series` against `x_column`, with any assurance and false-positive rate.

    `series` maps each legend label to its rows of the power table.
    """
    series_handles = {}
    rate_handles = {}
    for series_index, (series_name, series_rows) in enumerate(series.items()):
        rows = series_rows.sort_values(x_column)
        x = rows[x_column]
        style = plots.get_series_style(series_index)
        axes.fill_between(x, rows["low"], rows["high"], color=style["color"], alpha=0.18, linewidth=0)
        (series_handles[series_name],) = axes.plot(x, rows["power"], clip_on=False, **style)
        for rate, (line_style, label) in _SECONDARY_RATE_STYLES.items():
            if rate in rows and rows[rate].notna().any():
                axes.plot(x, rows[rate], line_style, color=style["color"])
                legend_color = "black" if series_name else style["color"]
                # An empty line, which only supplies the legend entry.
                (rate_handles[label],) = axes.plot([], [], line_style, color=legend_color)
    if rate_handles and "" in series_handles:  # a single, unnamed series
        series_handles["power"] = series_handles[""]
    plots.draw_reference_line(axes, result.target, "target")
    if "false positives" in rate_handles:
        plots.draw_reference_line(axes, result.alpha, "α")
    plots.set_integer_ticks(axes, pd.concat(list(series.values()))[x_column])
    axes.set_ylim(0, 1.03)
    plots.set_axis_labels(axes, format_key_heading(result.scenario, x_column), "Power")
    draw_titled_legend(axes, series_handles | rate_handles, title)


def _draw_overview(
    axes: Axes, series: plots.SeriesRows, test_labels: dict[str, str], target: float, title: str
) -> None:
    """Plot the power of each of `series` as a point and interval on the line of each test.

    `series` maps each legend label to its rows of the power table. A dashed line marks the `target` power.
    `test_labels` has the tick label of each test, by name.
    """
    test_names = list(test_labels)
    handles = {}
    for series_index, (series_name, rows) in enumerate(series.items()):
        # The series are spread over 0.7 of the distance between two tests, centred on the test's line.
        y_offset = 0.7 / len(series) * (series_index - (len(series) - 1) / 2)
        y = rows["test"].map(test_names.index) + y_offset
        axes.hlines(y, rows["low"], rows["high"], plots.COLOURS[series_index], linewidth=0.9)
        (handles[series_name],) = axes.plot(
            rows["power"], y, linestyle="", **plots.get_series_style(series_index)
        )
    axes.axvline(target, color=plots.GREY, linewidth=0.6, linestyle=plots.DASHES, zorder=0)
    axes.set_yticks(range(len(test_names)), test_labels.values())
    axes.set(xlim=(-0.03, 1.03), ylim=(len(test_names) - 0.5, -0.5), xlabel="Power")
    draw_titled_legend(axes, handles, title)
