"""The report section of timed questions: distributions beside Miller's bound, or speed and accuracy."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from sim.core.formatting import format_count, format_number, join_with_and
from sim.core.labels import Labels, append_unit
from sim.participants.diffusion.parameters import MULTIPLE_CUES_KEY
from sim.protocols.questions.protocol import Questions
from sim.protocols.questions.stimuli import CATCH_LABEL
from sim.protocols.report import Chart, Section, Study, Table, panels, plots

MAX_STRENGTH_COUNT = 12  # more stimulus strengths are binned
MIN_LOG_AXIS_RATIO = 8
# The name, the column of the trials and the label of the y axis of each chart against stimulus strength.
STRENGTH_CHARTS = (("speed", "rt_s", "Reaction time (s)"), ("accuracy", "correct", "Proportion correct"))


def build_timed_section(study: Study, protocol: Questions) -> Section:
    """Build the section of a simple reaction or of a timed choice."""
    if not len(study.included_participants):
        return Section()
    factors = protocol.plan.factors
    if protocol.is_simple_reaction():
        sentences = [*_describe_reactions(study), _describe_missing_times(study, is_simple_reaction=True)]
        tables = _build_mean_tables(study, ["modality", *factors], "rt_s", "missed", "redundancy_gain_s")
        return Section(sentences, _build_distribution_charts(study), tables)
    sentences = [_describe_choice_times(study), _describe_missing_times(study, is_simple_reaction=False)]
    tables = _build_mean_tables(study, ["shown", *factors, "disparity"], "rt_s", "accuracy", "threshold")
    return Section(sentences, _build_strength_charts(study, protocol), tables)


def get_target_values(trials: pd.DataFrame, cue_names: list[str]) -> pd.Series[float]:
    """Return each trial's value of the cue in its column `cue`, or else of its first presented cue."""
    cue_values = trials[cue_names].astype(float)
    target_values = cue_values.bfill(axis=1).iloc[:, 0]
    if "cue" in trials:
        for name in cue_names:
            target_values = target_values.mask(trials["cue"] == name, cue_values[name])
    return target_values


def _select_measures(study: Study, *measure_names: str) -> pd.DataFrame:
    """Return the included participants' rows of these measures."""
    return study.sorted_measures[study.sorted_measures["measure"].isin(measure_names)]


def _select_varying_factors(rows: pd.DataFrame, factors: list[str]) -> list[str]:
    """Return those of `factors` that have several levels in `rows`."""
    return [factor for factor in factors if factor in rows and rows[factor].nunique() > 1]


def _build_mean_tables(study: Study, factors: list[str], *measure_names: str) -> list[Table]:
    """Return a table of the measures' means by group, phase and `factors`, or no table without any rows."""
    rows = _select_measures(study, *measure_names)
    if rows.empty:
        return []
    if "modality" in rows:  # a redundancy gain has no modality, and belongs to both signals
        rows = rows.fillna({"modality": MULTIPLE_CUES_KEY})
    row_factors = _select_varying_factors(rows, ["group", "phase", *factors]) or ["group"]
    means = rows.groupby([*row_factors, "measure"], sort=False, dropna=False)["value"].mean()
    headings = study.get_factor_headings()
    for name, measure_rows in rows.groupby("measure"):
        heading = study.labels.format_measure(str(name), is_heading=True)
        headings[name] = append_unit(heading, study.get_measure_unit(measure_rows))
    table_rows = means.unstack(sort=False).filter(measure_names).reset_index()
    return [Table("Means", table_rows, name_columns=row_factors, headings=headings)]


def _describe_mean_times(rt_rows: pd.DataFrame, factor: str, labels: Labels) -> str:
    """Return a sentence with the mean reaction time at each level of `factor`; `rt_rows` are in seconds."""
    means_s = rt_rows.groupby(factor, sort=False)["value"].mean()
    texts = labels.format_levels(factor, means_s.index)
    phrases = [f"{1000 * mean_s:,.0f} ms ({texts[level]})" for level, mean_s in means_s.items()]
    return f"Mean reaction times were {join_with_and(phrases)}."


def _describe_reactions(study: Study) -> Iterator[str]:
    """Yield sentences on the reaction times, the redundancy gain and the false alarms."""
    rt_rows = _select_measures(study, "rt_s")
    if len(rt_rows):
        yield _describe_mean_times(rt_rows, "modality", study.labels)
    gains_s = _select_measures(study, "redundancy_gain_s")["value"]
    if len(gains_s):
        gain_ms = 1000 * gains_s.mean()
        yield f"The redundancy gain over each participant's faster modality was {format_number(gain_ms)} ms."
    false_alarm_rates = _select_measures(study, "false_alarms")["value"]
    if len(false_alarm_rates):
        yield f"There were false alarms on {false_alarm_rates.mean():.1%} of the catch trials."


def _describe_choice_times(study: Study) -> str:
    """Return a sentence on the mean reaction time for each set of presented cues."""
    rt_rows = _select_measures(study, "rt_s")
    return (
        _describe_mean_times(rt_rows, "shown", study.labels) if len(rt_rows) else "No trial had a response."
    )


def _describe_missing_times(study: Study, is_simple_reaction: bool) -> str:
    """Return a sentence that counts the missed and the trimmed trials, which the measures omit."""
    columns = ["modality", "response", "rt_s"]
    trials = study.trials(*columns).reindex(columns=columns)
    trials = trials[trials["modality"] != CATCH_LABEL]
    if is_simple_reaction:
        is_missed = trials["rt_s"].isna() | trials["response"].eq(0)
    else:
        is_missed = trials["response"].isna()
    clause = f"Of {format_count(len(trials), 'trial')} that required a response, {is_missed.sum():,} had none"
    trimmed_counts = _select_measures(study.battery_study or study, "trimmed")["value"]
    if len(trimmed_counts):
        return f"{clause}, and trimming removed {trimmed_counts.sum():,.0f}."
    return f"{clause}."


def _split_by_levels(
    rows: pd.DataFrame, factors: list[str], labels: Labels
) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Yield a name, a title and the matching `rows` for each combination of the levels of `factors`.

    Only the factors that vary are used, and only the combinations with a level of the most factors. A row
    whose level of a factor is missing matches every level of that factor.
    """
    factors = _select_varying_factors(rows, factors)
    # Without factors there is one empty combination, which matches all rows.
    combinations = rows[factors].drop_duplicates() if factors else rows[[]].iloc[:1]
    factor_counts = combinations.notna().sum(axis=1)
    for _, levels in combinations[factor_counts == factor_counts.max()].iterrows():
        is_selected = ((rows[factors] == levels) | rows[factors].isna()).all(axis=1)
        cell = {str(factor): level for factor, level in levels.dropna().items()}
        name = " ".join(panels.format_level_name(factor, level) for factor, level in cell.items())
        yield name, labels.format_cell(cell), rows[is_selected]


def _build_distribution_charts(study: Study) -> Iterator[Chart]:
    """Yield the charts of the cumulative distributions, and of the violations of Miller's bound."""
    quantile_rows = _select_measures(study, "rt_quantile_s", "bound_quantile_s")
    if quantile_rows.empty:
        return
    factors = [factor for factor in ("group", *study.factors) if factor not in ("modality", "quantile")]
    caption = (
        "Cumulative distributions of reaction times, as means of the participants' quantiles. No race can "
        "put the curve for both signals to the left of Miller's bound, which allows for any asynchrony."
    )
    for name, title, rows in _split_by_levels(quantile_rows, factors, study.labels):
        draw = partial(_draw_distributions, rows=rows, title=title, labels=study.labels)
        yield Chart(f"distributions {name}".strip(), caption, draw)
    caption = (
        "The cumulative probability for both signals minus Miller's bound. Means with their standard errors."
    )
    for name, title, rows in _split_by_levels(_select_measures(study, "violation"), factors, study.labels):
        yield Chart(f"violation {name}".strip(), caption, partial(_draw_violations, rows=rows, title=title))


def _draw_distributions(axes: Axes, rows: pd.DataFrame, title: str, labels: Labels) -> None:
    """Draw the mean quantiles of each modality, and those of Miller's bound as a dashed line."""
    handles: dict[str, Any] = {}
    modality_texts = labels.format_distinct_names(rows["modality"].dropna().unique())
    rows_by_modality = rows.groupby(rows["modality"].fillna("bound"), sort=False)
    for series_index, (modality, series_rows) in enumerate(rows_by_modality):
        mean_times_s = series_rows.groupby("quantile")["value"].mean()
        if (series_rows["measure"] == "bound_quantile_s").all():
            label = "Miller's bound"
            style: dict[str, Any] = {"color": "black", "linestyle": plots.DASHES}
        else:
            label = modality_texts[modality]
            style = plots.get_series_style(series_index)
        (handles[label],) = axes.plot(1000 * mean_times_s, mean_times_s.index, **style)
    axes.set(xlabel="Reaction time (ms)", ylabel="Cumulative probability", ylim=(0, 1))
    plots.draw_legend(axes, handles, title)


def _draw_violations(axes: Axes, rows: pd.DataFrame, title: str) -> None:
    """Draw the mean violation of Miller's bound at each quantile."""
    plots.draw_mean_curves(axes, {"": rows}, "quantile")
    plots.draw_reference_line(axes, 0, "bound")
    axes.set(
        xlabel="Quantile of all reaction times",
        ylabel="Violation (probability)",
        title=plots.wrap_label(title),
    )


def _select_choice_trials(study: Study, protocol: Questions) -> pd.DataFrame:
    """Return the trials with a response, with the columns `strength`, `shown` and `correct`.

    `strength` is the target cue's absolute value, averaged within quantile bins if there are many. `shown` is
    the presented cue's name, or `both`. `correct` is 1 or 0, or NaN for a stimulus at 0.
    """
    cue_names = list(protocol.cues)
    trials = study.trials("phase", "cue", *cue_names, *protocol.plan.factors, "response", "rt_s")
    trials = trials[trials["response"].notna()].replace("", np.nan)
    target_values = get_target_values(trials, cue_names)
    strengths = target_values.abs()
    if strengths.nunique() > MAX_STRENGTH_COUNT:
        bins = pd.qcut(strengths, MAX_STRENGTH_COUNT, duplicates="drop")
        strengths = strengths.groupby(bins).transform("mean")
    is_presented = trials[cue_names].astype(float).notna()
    cues_labels = is_presented.idxmax(axis=1).where(is_presented.sum(axis=1) == 1, MULTIPLE_CUES_KEY)
    # The response 1 (right) is correct for a positive value, and 0 (left) for a negative one.
    is_correct = trials["response"].astype(float) == (target_values > 0)
    return trials.assign(
        strength=strengths, shown=cues_labels, correct=is_correct.where(target_values != 0).astype(float)
    )


def _build_strength_charts(study: Study, protocol: Questions) -> Iterator[Chart]:
    """Yield the charts of speed and of accuracy against the stimulus's distance from the centre."""
    unit = next(iter(protocol.cues.values())).unit
    factors = ["group", "phase", *protocol.plan.factors]
    shown_texts = study.labels.format_distinct_names([*protocol.cues, MULTIPLE_CUES_KEY])
    for name, title, trials in _split_by_levels(
        _select_choice_trials(study, protocol), factors, study.labels
    ):
        for chart_name, column, y_label in STRENGTH_CHARTS:
            cell_means = trials.groupby(["shown", "participant", "strength"])[column].mean()
            rows = cell_means.rename("value").reset_index()
            series = {}
            for shown, text in shown_texts.items():
                if (rows["shown"] == shown).any():
                    series[text] = rows[rows["shown"] == shown]
            caption = (
                f"{chart_name.capitalize()} against the stimulus's strength. "
                "Means with their standard errors."
            )
            for panel_series in plots.split_panels(series):
                draw = partial(
                    _draw_strength_curves, series=panel_series, title=title, y_label=y_label, unit=unit
                )
                yield Chart(f"{chart_name} {name}".strip(), caption, draw)


def _draw_strength_curves(axes: Axes, series: plots.SeriesRows, title: str, y_label: str, unit: str) -> None:
    """Draw each series' mean against the strength, on a logarithmic axis if that has a wide range."""
    strengths = pd.concat(list(series.values()))["strength"]
    if strengths.max() > MIN_LOG_AXIS_RATIO * strengths.min() > 0:
        axes.set_xscale("log")
    plots.draw_mean_curves(axes, series, "strength")
    # Thin the ticks to at most 7.
    tick_step = 1 + strengths.nunique() // 7
    ticks = np.unique(strengths)[::tick_step]
    axes.set_xticks(ticks, [format_number(float(tick)) for tick in ticks])
    axes.minorticks_off()
    plots.set_axis_labels(axes, append_unit("Distance from the centre", unit), y_label)
    plots.set_title(axes, title)
