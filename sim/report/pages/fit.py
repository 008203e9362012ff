"""The report of `fit`."""

from collections.abc import Hashable, Iterator
from functools import partial

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from sim import stats
from sim.core.formatting import format_number
from sim.core.labels import append_unit
from sim.fitting.study_data import list_psychometric_models
from sim.introspection.analysis_context import get_measure_unit
from sim.protocols.report import Chart, Table, plots
from sim.protocols.report.panels import build_panel_charts
from sim.report import interval_charts, methods
from sim.report.discrepancy_charts import build_discrepancy_charts
from sim.report.display_text import (
    build_parameter_rows,
    build_participant_table,
    format_flag,
    format_parameter_names,
    get_cue_unit,
    get_protocol_labels,
)
from sim.report.page import ReportPage
from sim.report.pages import observer_fit
from sim.report.pilot_checks import build_check_section, describe_fit_checks
lazy from sim.results.fit import FitResult
lazy from sim.scenario.schema import Scenario

MAX_QUOTED_PARAMETERS = 6
MAX_PLOTTED_LEVELS = 20  # more are pooled in bins
MAX_LABELLED_PARTICIPANTS = 16
MAX_HORIZONTAL_LABEL_LENGTH = 36  # in characters, of all labels together
# Of the many parameters of a table without a scenario, those that the page quotes.
MAIN_PARAMETERS = ("threshold median", "threshold ratio", "pse difference")


def build_page(result: FitResult) -> ReportPage:
    """Return the report of a fit: of its observers if it compared any, and otherwise of its population."""
    scenario = result.scenario
    tables = _build_leading_tables(result)
    if result.models is not None:
        return observer_fit.build_page(result, tables)
    if "level" in result.fitted and "trials" in result.fitted:
        charts = [*_build_hit_rate_charts(result), *_build_participant_charts(scenario, result.curves)]
    else:  # fitted to the means of measures or to published values, and not to trials
        charts = _build_summary_charts(scenario, result.fitted)
    method = result.method
    if result.sources:
        method += f" The data were read from {', '.join(result.sources)}."
    return ReportPage(
        kind="Fitted population",
        title=scenario.title,
        answer=[*_describe_estimates(scenario, result.parameters), *describe_fit_checks(scenario)],
        basis=f"{result.method} The fitted scenario is ready for run and power.",
        charts=[*charts, *build_discrepancy_charts(scenario, result.discrepancy)],
        tables=[
            *tables,
            build_participant_table(scenario, "Participants", result.participants),
            methods.build_parameter_section(scenario),
        ],
        methods=[
            method,
            f"The fitted scenario is as follows. {methods.describe_population(scenario)} "
            f"{methods.format_procedure(scenario)}",
        ],
        seed=scenario.seed,
    )


def _build_leading_tables(result: FitResult) -> list[Table]:
    """Return the tables of the population, and of any checks, claims and flagged participants."""
    parameter_rows = build_parameter_rows(result.scenario, result.parameters)
    tables = [
        Table(
            "The population", parameter_rows, headings={"low": "Lower 95% limit", "high": "Upper 95% limit"}
        ),
        build_check_section(result.scenario),
    ]
    if "claim" in result.fitted:
        note = "The published values beside the quantiles of studies that were simulated at the estimate."
        headings: dict[Hashable, str] = {
            "observed": "Published",
            "low": "2.5%",
            "fitted": "Median",
            "high": "97.5%",
        }
        tables.append(Table("The claims", result.fitted, note, headings=headings))
    if "flag" in result.participants:
        flagged_rows = result.participants[result.participants["flag"].fillna("") != ""]
        flags = [format_flag(result.scenario, flag) for flag in flagged_rows["flag"]]
        tables.append(
            Table("Flagged participants", flagged_rows.filter(["participant", "group"]).assign(flag=flags))
        )
    return tables


def _describe_estimates(scenario: Scenario, parameters: pd.DataFrame) -> list[str]:
    """Return a sentence for each main parameter, and one that counts the other flagged ones."""
    rows = parameters.assign(name=format_parameter_names(scenario, parameters))
    is_main = parameters["parameter"].isin(MAIN_PARAMETERS)
    quoted_rows = (rows[is_main] if is_main.any() else rows).head(MAX_QUOTED_PARAMETERS)
    sentences = []
    for row in quoted_rows.to_dict("records"):
        flag_suffix = f" ({row['flag']})" if row["flag"] else ""
        sentences.append(
            f"{row['name']}: {format_number(row['estimate'])}, "
            f"95% interval [{format_number(row['low'])}, {format_number(row['high'])}]{flag_suffix}."
        )
    other_flag_count = int((rows["flag"].drop(quoted_rows.index) != "").sum())
    if other_flag_count:
        sentences.append(f"Other estimates that are flagged in the table below: {other_flag_count}.")
    return sentences


def _build_summary_charts(scenario: Scenario, fitted: pd.DataFrame) -> list[Chart]:
    """Return the charts of observed means or published values against their simulated intervals.

    `fitted` has a row for each published claim or mean measure, with its `observed` value and the simulated
    `low`, `fitted` (the median) and `high`.
    """
    if "claim" in fitted:
        data_label, row_names = "published", fitted["claim"].tolist()
    else:
        data_label, row_names = "observed", _format_cells(scenario, fitted)
    is_inside = fitted["observed"].between(fitted["low"], fitted["high"])
    charts = interval_charts.build_interval_charts(
        f"{data_label} and fitted",
        f"The {data_label} values against studies simulated at the estimate, each on its own scale: "
        f"{data_label} against the fitted value [central 95%].",
        fitted.assign(name=row_names, point=fitted["observed"], median=fitted["fitted"], holds=is_inside),
        ("simulated", data_label, f"{data_label}, outside"),
    )
    return list(charts)


def _format_cells(scenario: Scenario, fitted: pd.DataFrame) -> list[str]:
    """Return the text of each row's `measure`, with its unit, and of its levels in the preceding columns."""
    labels = get_protocol_labels(scenario)
    factors = list(fitted.loc[:, :"measure"].columns.drop("measure"))
    varying_factors = plots.select_varying_factors(fitted, factors)
    texts = []
    for cell in fitted.to_dict("records"):
        levels = {factor: [str(cell[factor])] for factor in factors if pd.notna(cell[factor])}
        unit = get_measure_unit(scenario, cell["measure"], levels)
        measure_text = append_unit(labels.format_measure(cell["measure"], is_heading=True), unit)
        levels_text = labels.format_cell({factor: cell[factor] for factor in varying_factors})
        texts.append(", ".join(filter(None, [measure_text, levels_text])))
    return texts


def _build_hit_rate_charts(result: FitResult) -> Iterator[Chart]:
    """Yield the charts of each condition's observed and fitted psychometric function."""
    caption = "Points pool the participants' trials; lines are the mean of their fitted functions."
    draw = partial(_draw_hit_rates, result=result)
    labels = result.scenario.display_labels
    return build_panel_charts("observed and fitted", caption, draw, result.fitted, ["condition"], labels)


def _build_participant_charts(scenario: Scenario, curves: pd.DataFrame | None) -> Iterator[Chart]:
    """Yield the charts of each participant's threshold and PSE in `curves`, if the fit has that table."""
    if curves is None:
        return
    max_count = plots.MAX_PLOTTED_PARTICIPANTS
    names = pd.unique(curves["participant"])
    plotted_rows = curves[curves["participant"].isin(names[:max_count])]
    possessive = "Each participant's" if len(names) <= max_count else f"The first {max_count} participants'"
    labels = scenario.display_labels
    for measure in ("threshold", "pse"):
        if measure not in plotted_rows:
            continue
        axis_label = append_unit(labels.format_heading(measure), get_cue_unit(scenario))
        caption = (
            f"{possessive} {labels.format_name(measure)} with its 95% interval, given the whole group's data."
        )
        draw = partial(_draw_participant_intervals, measure=measure, axis_label=axis_label)
        name = f"participants {measure}"
        yield from build_panel_charts(name, caption, draw, plotted_rows, ["condition"], labels)


def _draw_hit_rates(axes: Axes, series: plots.SeriesRows, result: FitResult) -> None:
    """Draw the pooled hit rates of each condition in `series`, and the mean fitted function.

    `series` maps each condition's label to its rows of `result.fitted`. Without the participants' fitted
    curves, the line joins the fitted rates at the tested levels.
    """
    model = list_psychometric_models(result.scenario)[0]
    handles = {}
    for series_index, (name, rows) in enumerate(series.items()):
        pooled_rows = _aggregate_levels(rows)
        handles[name] = plots.draw_proportions(
            axes, pooled_rows["level"], pooled_rows["observed"], pooled_rows["trials"], series_index
        )
        if result.curves is None:
            levels, fitted_rates = pooled_rows["level"].to_numpy(), pooled_rows["fitted"].to_numpy()
        else:
            curves = result.curves[result.curves["condition"] == rows["condition"].iloc[0]]
            # [threshold or PSE or lapse, participant]. Oddity has no PSE, which is then 0.
            parameters = curves.reindex(columns=["threshold", "pse", "lapse"], fill_value=0).to_numpy(float).T
            levels = np.linspace(rows["level"].min(), rows["level"].max(), num=121)  # for a smooth line
            curve_levels = levels - model.standard if model.task == "oddity" else levels
            participant_rates = stats.psychometric_curve(model.task, curve_levels[:, None], *parameters)
            fitted_rates = np.nanmean(participant_rates, axis=1)
        axes.plot(levels, fitted_rates, color=plots.get_series_style(series_index)["color"], linewidth=1)
    plots.configure_response_axes(axes, model.task, append_unit("Comparison", get_cue_unit(result.scenario)))
    plots.draw_legend(axes, handles, _get_legend_title(series))


def _get_legend_title(series: plots.SeriesRows) -> str:
    """Return the title of the legend of conditions, or "" if there is only one."""
    return "Condition" if len(series) > 1 else ""


def _aggregate_levels(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the means over trials at each level, or in bins if there are more than `MAX_PLOTTED_LEVELS`.

    `rows` has the `observed` and `fitted` hit rate and the number of `trials` for each participant and
    `level`. The result has the same columns, with the trials summed.
    """
    if rows["level"].nunique() > MAX_PLOTTED_LEVELS:
        bins = pd.qcut(rows["level"], MAX_PLOTTED_LEVELS // 2, labels=False, duplicates="drop").to_numpy()
    else:
        bins = rows["level"].to_numpy()
    weighted_sums = rows[["level", "observed", "fitted"]].mul(rows["trials"], axis=0).groupby(bins).sum()
    trial_counts = rows["trials"].groupby(bins).sum()
    return weighted_sums.div(trial_counts, axis=0).assign(trials=trial_counts)


def _draw_participant_intervals(axes: Axes, series: plots.SeriesRows, measure: str, axis_label: str) -> None:
    """Draw each participant's estimate of `measure` with its interval, ordered by their mean estimate.

    `series` maps each condition's label to its rows, one for each participant.
    """
    participant_means = pd.concat(list(series.values())).groupby("participant")[measure].mean()
    sorted_names = participant_means.sort_values().index
    has_labels = len(sorted_names) <= MAX_LABELLED_PARTICIPANTS
    marker_size = 3.5 if has_labels else 2
    handles = {}
    for series_index, (name, rows) in enumerate(series.items()):
        # Participants are at 1, 2, ...; the conditions are spread over a width of 0.6 around each.
        series_offset = 0.6 * ((series_index + 0.5) / len(series) - 0.5)
        positions = 1 + sorted_names.get_indexer(pd.Index(rows["participant"])) + series_offset
        low, high = rows[f"{measure}_low"], rows[f"{measure}_high"]
        axes.vlines(positions, low, high, plots.COLOURS[series_index], linewidth=0.7)
        style = plots.get_series_style(series_index)
        (handles[name],) = axes.plot(positions, rows[measure], linestyle="", ms=marker_size, **style)
    if has_labels:
        labels = [plots.format_label(name, 12) for name in sorted_names]
        rotation = 90 if len(" ".join(labels)) > MAX_HORIZONTAL_LABEL_LENGTH else 0
        axes.set_xticks(range(1, len(labels) + 1), labels, rotation=rotation)
    else:
        axes.locator_params(axis="x", integer=True)
    axes.set(xlabel="Participant" if has_labels else "Participants, in order", ylabel=axis_label)
    plots.draw_legend(axes, handles, _get_legend_title(series))
