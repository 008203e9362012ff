"""The sentences and charts that compare the combination of cues with the statistical optimum."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from sim.core.formatting import join_with_and
from sim.core.labels import append_unit
from sim.protocols.discrimination.combination_table import SINGLE_CUE_PREFIX, CombinationTable
from sim.protocols.report import Chart, measures, panels, plots

MAX_DESCRIBED_SAMPLES = 4  # combinations of group and phase
OPTIMAL_LABEL = "optimal"


def describe_combination(table: CombinationTable) -> Iterator[str]:
    """Yield sentences on the thresholds and the weights against the optimum, by group and phase."""
    rows = _compute_conflict_means(table)
    samples = plots.split_series(rows, ["group", "phase"], table.labels)
    if len(samples) > MAX_DESCRIBED_SAMPLES:
        return
    for sample_text, sample_rows in samples.items():
        sentences = [_describe_thresholds(table, sample_rows), _describe_weights(table, sample_rows)]
        if text := " ".join(filter(None, sentences)):
            yield f"Results for {sample_text}. {text}" if sample_text else text


def build_combination_charts(table: CombinationTable, suffix: str) -> Iterator[Chart]:
    """Yield the charts of thresholds, weights and PSEs against the optimum, with `suffix` in their names."""
    rows = _compute_conflict_means(table)
    yield from _build_threshold_charts(table, rows, f"thresholds and optimum{suffix}")
    factors = ["group", "phase", *table.display_factors]
    weight_rows = rows.dropna(subset=["weight", "optimal_weight"])
    caption = (
        f"The weight of {_format_first_cue(table)}, from the shift of the PSE under "
        "conflict, against the optimal weight predicted from each participant's single-cue thresholds. "
        f"{plots.format_participant_note({'': weight_rows}, is_joined=len(table.display_factors) > 0)} "
        "On the dashed line the two are equal."
    )
    yield from panels.build_panel_charts(
        f"weight against optimum{suffix}",
        caption,
        partial(_draw_weights, table=table),
        weight_rows,
        factors,
        table.labels,
    )
    if has_conflict_chart(table):
        pse_rows = table.rows.dropna(subset="pse").rename(columns={"pse": "value"})
        caption = f"The point of subjective equality (PSE) against the conflict. {measures.CURVE_CAPTION}"
        if pse_rows["optimal_pse"].notna().any():
            caption += " Dashed lines are the optimal predictions from the single-cue thresholds."
        draw = partial(_draw_pses, table=table)
        name = f"pse against conflict{suffix}"
        yield from panels.build_panel_charts(name, caption, draw, pse_rows, factors, table.labels)


def has_conflict_chart(table: CombinationTable) -> bool:
    """Return whether `table` has PSEs at two or more conflicts."""
    return table.rows.loc[table.rows["pse"].notna(), "conflict"].nunique() > 1


def _compute_conflict_means(table: CombinationTable) -> pd.DataFrame:
    """Return each participant's means over the conflicts, in the curves for which there is a prediction."""
    rows = table.rows.dropna(subset="optimal_threshold")
    keys = ["group", "phase", *table.display_factors, "participant"]
    return rows.groupby(keys, sort=False, dropna=False).mean().reset_index()


def _format_first_cue(table: CombinationTable) -> str:
    """Return the noun phrase for the cue to which the weights of `table` refer."""
    return f"the {table.labels.format_name(table.cue_names[0])} cue"


def _format_combined_cues(table: CombinationTable) -> str:
    """Return the text for all the cues of `table` together."""
    return "both cues" if len(table.cue_names) == 2 else f"all {len(table.cue_names)} cues"


def _describe_thresholds(table: CombinationTable, rows: pd.DataFrame) -> str:
    """Return a sentence on the ratios of the combined thresholds in `rows` to their predictions, or ""."""
    rows = rows[(rows["threshold"] > 0) & (rows["best_threshold"] > 0)]
    if rows.empty:
        return ""
    optimal_ratio, best_ratio = (
        np.exp(np.log(rows["threshold"] / rows[column]).mean())
        for column in ("optimal_threshold", "best_threshold")
    )
    cues_text = join_with_and(map(table.labels.format_name, table.cue_names))
    factor_texts = [f"levels of {table.labels.format_name(factor)}" for factor in table.display_factors]
    return (
        f"The threshold with {_format_combined_cues(table)} ({cues_text}) was {optimal_ratio:.2f} times the "
        f"optimum predicted from the single cues, and {best_ratio:.2f} times the lowest single-cue threshold "
        f"(geometric means over {join_with_and(['participants', *factor_texts])})."
    )


def _describe_weights(table: CombinationTable, rows: pd.DataFrame) -> str:
    """Return a sentence on the mean observed and optimal weights in `rows`, or "" if there are none."""
    series = plots.split_series(rows.dropna(subset="weight"), table.display_factors, table.labels)
    means = {name: cell_rows[["weight", "optimal_weight"]].mean() for name, cell_rows in series.items()}
    if not means:
        return ""
    phrases = {}
    for name, (weight, optimal_weight) in means.items():
        weight_text = f"{weight:z.2f}".replace("-", "−")
        context = f"{name}; " if name else ""
        phrases[name] = f"{weight_text} ({context}optimal {optimal_weight:.2f})"
    subject = f"The mean weight of {_format_first_cue(table)}"
    if len(means) < measures.MAX_MEANS_PER_SENTENCE:
        return f"{subject} was {join_with_and(phrases.values())}."
    lowest_name, *_, highest_name = sorted(means, key=lambda name: means[name]["weight"])
    return f"{subject} ranged from {phrases[lowest_name]} to {phrases[highest_name]}."


def _build_threshold_charts(table: CombinationTable, rows: pd.DataFrame, name: str) -> Iterator[Chart]:
    """Yield a chart of the thresholds in `rows` against the last display factor, per level of the others."""
    caption = (
        f"Thresholds with each cue alone and with {_format_combined_cues(table)}, and the optimum predicted "
        "from each participant's single-cue thresholds. "
    )
    if table.display_factors:
        caption += measures.CURVE_CAPTION
    else:
        caption += plots.format_participant_note({"": rows}, is_joined=True)
    if table.rows["conflict"].nunique() > 1:
        caption += " Thresholds are averaged over the conflicts."
    factors = ["group", "phase", *table.display_factors[:-1]]
    draw = partial(_draw_thresholds, table=table)
    return panels.build_panel_charts(name, caption, draw, rows, factors, table.labels, max_series=1)


def _draw_thresholds(axes: Axes, series: plots.SeriesRows, table: CombinationTable) -> None:
    """Draw the single-cue, combined and optimal thresholds of the only one of `series`."""
    (rows,) = series.values()
    labels = table.labels
    cue_texts = labels.format_distinct_names(table.cue_names)
    columns = {f"{text} alone": SINGLE_CUE_PREFIX + cue for cue, text in cue_texts.items()}
    columns |= {_format_combined_cues(table): "threshold", OPTIMAL_LABEL: "optimal_threshold"}
    thresholds = {text: rows.assign(value=rows[column], level=text) for text, column in columns.items()}
    y_label = append_unit(labels.format_measure("threshold", is_heading=True), table.unit)
    if not table.display_factors:
        plots.draw_paired_plot(axes, {"": pd.concat(thresholds.values())}, "level")
        plots.set_axis_labels(axes, "", y_label)
    else:
        x_factor = table.display_factors[-1]
        levels = rows[x_factor].drop_duplicates()
        is_numeric = pd.api.types.is_numeric_dtype(levels)
        positions = rows[x_factor] if is_numeric else pd.Index(levels).get_indexer(pd.Index(rows[x_factor]))
        curves = {text: curve_rows.assign(level=positions) for text, curve_rows in thresholds.items()}
        plots.draw_mean_curves(axes, curves, "level", prediction_name=OPTIMAL_LABEL)
        if not is_numeric:
            plots.set_category_ticks(axes, list(labels.format_distinct_names(levels.fillna("")).values()))
        plots.set_axis_labels(axes, labels.format_axis(x_factor), y_label)
    axes.set_ylim(bottom=0)


def _draw_weights(axes: Axes, series: plots.SeriesRows, table: CombinationTable) -> None:
    """Draw each participant's weight against their optimal weight, under the means of each series."""
    all_rows = pd.concat(series.values())
    names = all_rows["participant"].unique()[: plots.MAX_PLOTTED_PARTICIPANTS]
    points = all_rows[all_rows["participant"].isin(names)].sort_values("optimal_weight")
    lines = [
        rows[["optimal_weight", "weight"]].to_numpy() for _, rows in points.groupby(["phase", "participant"])
    ]
    axes.add_collection(LineCollection(lines, colors=plots.GREY, linewidths=0.3, alpha=0.35, zorder=1))
    handles = {}
    for series_index, (name, rows) in enumerate(series.items()):
        weights = rows[["optimal_weight", "weight"]]
        style = plots.get_series_style(series_index, linestyle="")
        plotted_weights = weights[rows["participant"].isin(names)].to_numpy().T
        axes.plot(*plotted_weights, markersize=3, mew=0, alpha=0.5, **style)
        (x, y), (x_error, y_error) = weights.mean(), weights.sem()
        axes.errorbar(x, y, y_error, x_error, "none", ecolor="black", elinewidth=0.9, zorder=3)
        (handles[name],) = axes.plot(x, y, markersize=4.5, mec="black", mew=0.6, zorder=4, **style)
    axes.plot([0, 1], [0, 1], color=plots.GREY, linewidth=0.6, linestyle=plots.DASHES, zorder=0)
    cue_text = _format_first_cue(table)
    plots.set_axis_labels(axes, f"Optimal weight of {cue_text}", f"Observed weight of {cue_text}")
    plots.draw_legend(axes, handles)


def _draw_pses(axes: Axes, series: plots.SeriesRows, table: CombinationTable) -> None:
    """Draw each series' mean PSE against the conflict, and its optimal PSE as a dashed line."""
    plots.draw_mean_curves(axes, series, "conflict")
    for color, rows in zip(plots.COLOURS, series.values(), strict=False):
        optimal_pses = rows.groupby("conflict")["optimal_pse"].mean()
        axes.plot(optimal_pses.index, optimal_pses, color=color, linestyle=plots.DASHES, linewidth=0.8)
    labels = table.labels
    first_text, *other_texts = map(labels.format_name, table.cue_names)
    x_label = f"{labels.format_heading('conflict')}: {first_text} − {join_with_and(other_texts)}"
    y_label = labels.format_measure("pse", is_heading=True)
    plots.set_axis_labels(axes, append_unit(x_label, table.unit), append_unit(y_label, table.unit))
