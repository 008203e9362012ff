"""The report of `fit` where observers were fitted to each participant."""

import math
from collections.abc import Hashable, Iterator
from functools import partial

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from sim.core.formatting import format_count, format_number, join_with_and
from sim.core.labels import append_unit
from sim.fitting.individual.diagnostics import REACTION_TIME_QUESTION
from sim.protocols.report import Chart, Table, plots
from sim.protocols.report.panels import build_panel_charts
from sim.report import methods
from sim.report.discrepancy_charts import build_discrepancy_charts
from sim.report.display_text import (
    RESPONSE_LABELS,
    build_participant_table,
    format_key_list,
    format_models,
    format_response_label,
    get_cue_unit,
    get_protocol_labels,
)
from sim.report.page import ReportPage
from sim.report.pilot_checks import describe_fit_checks
lazy from sim.results.fit import FitResult
lazy from sim.scenario.schema import Scenario

MODEL_HEADINGS: dict[Hashable, str] = {
    "observer": "Model",
    "difference": "Difference from the best",
    "se": "SE of the difference",
    "best_for": "Participants fitted best",
    "explained": "Proportion explained",
}
METHOD_PARAGRAPH = (
    "Each model was fitted to each participant by maximum likelihood. Models were compared by their "
    "evidence, the likelihood averaged over the parameters' ranges, in Laplace's approximation. The "
    "population was estimated from the best model's likelihoods, for each group, by Markov chain Monte "
    "Carlo."
)
POOLED_METHOD_PARAGRAPH = (
    "Participants had too few trials for separate fits, so each model was fitted hierarchically: each "
    "group's population was estimated by Markov chain Monte Carlo, and was the prior for its participants. "
    "Models were compared by their cross-validated evidence, each participant's likelihood averaged over a "
    "population that was estimated from other participants."
)
MIN_LOG_EVIDENCE_RANGE = 1  # on each side of 0, so that negligible differences look negligible
MAX_LINEAR_LOG_EVIDENCE = 30  # greater differences are drawn on a symmetric log scale


def build_page(result: FitResult, leading_tables: list[Table]) -> ReportPage:
    """Return the report of `result`, with `leading_tables` after the comparison of the observers."""
    assert result.models is not None and result.individuals is not None
    scenario = result.scenario
    texts = format_models(scenario, result.models["observer"])
    models = result.models.assign(observer=result.models["observer"].map(texts))
    individuals = result.individuals.assign(
        observer=result.individuals["observer"].map(texts),
        left_open=[format_key_list(scenario, keys) for keys in result.individuals["left_open"]],
    )
    participants = result.participants.assign(
        best=result.participants["best"].map(texts),
        tied_with=[_format_model_list(names, texts) for names in result.participants["tied_with"]],
    )
    note = "Differences are in log evidence. The proportion explained is that of the worst-fitted question."
    method_paragraph = POOLED_METHOD_PARAGRAPH if result.is_pooled else METHOD_PARAGRAPH
    return ReportPage(
        kind="Fitted observers",
        title=scenario.title,
        answer=[*_describe_comparison(models), *describe_fit_checks(scenario)],
        basis=(
            f"{result.method} The fitted scenario has the best observer, and is ready for run, power and "
            "recover."
        ),
        charts=[
            *_build_evidence_charts(models, individuals),
            *_build_response_charts(scenario, result.fitted),
            *build_discrepancy_charts(scenario, result.discrepancy),
        ],
        tables=[
            Table(
                "The observers", models.astype({"best": bool, "tied": bool}), note, headings=MODEL_HEADINGS
            ),
            *leading_tables,
            build_participant_table(scenario, "Participants", participants),
            build_participant_table(scenario, "Each observer's fit to each participant", individuals),
            methods.build_parameter_section(scenario),
        ],
        methods=[
            f"{result.method} The data were read from {', '.join(result.sources)}. {method_paragraph}",
            f"The fitted scenario is as follows. {methods.describe_population(scenario)} "
            f"{methods.format_procedure(scenario)}",
        ],
        seed=scenario.seed,
    )


def _format_model_list(names_text: str, texts: dict[str, str]) -> str:
    """Return the `texts` of the observers in `names_text`, a comma-separated list of their names."""
    return ", ".join(text for name, text in texts.items() if f", {name}, " in f", {names_text}, ")


def _sort_observers(models: pd.DataFrame) -> pd.DataFrame:
    """Return `models` with the best observer first, and the others by decreasing evidence."""
    return models.sort_values(["best", "difference"], ascending=False)


def _describe_comparison(models: pd.DataFrame) -> Iterator[str]:
    """Yield sentences on the best observer: its ties, its lead over the next, and its goodness of fit.

    `models` has a row for each observer (a model of the participant). `best_for` counts the participants whom
    it fits best, `difference` is its log evidence minus the best one's, and `se` is that difference's
    standard error.
    """
    best_row, *other_rows = _sort_observers(models).to_dict("records")
    best_name = best_row["observer"]
    tied_names = [row["observer"] for row in other_rows if row["tied"]]
    if tied_names:
        yield f"These trials do not distinguish the {best_name} from the {join_with_and(tied_names)}."
    if other_rows:
        second_row = other_rows[0]
        sample_size = format_count(int(models["best_for"].sum()), "participant")
        yield (
            f"The {best_name} fits best, and is best for {best_row['best_for']} of {sample_size}. Its log "
            f"evidence is {format_number(abs(second_row['difference']))} "
            f"(SE {format_number(second_row['se'])}) above that of the {second_row['observer']}."
        )
    if pd.notna(best_row["explained"]):
        percentage = math.floor(100 * best_row["explained"])
        amount = "all" if percentage >= 100 else f"{percentage}% or more"
        yield f"In each question, the {best_name} explains {amount} of the explainable variation."
    if best_row["flag"]:
        yield "It fits poorly, so its simulated participants will not respond like the real ones."


def _build_evidence_charts(models: pd.DataFrame, individuals: pd.DataFrame) -> list[Chart]:
    """Return the chart of each participant's log evidence relative to the best observer's, if any.

    `models` has a row for each observer (a model of the participant), and `individuals` one for each observer
    and participant. The list is empty if only one observer was fitted.
    """
    best_name, *other_names = _sort_observers(models)["observer"].tolist()
    if not other_names:
        return []
    log_evidence = individuals.pivot(index="participant", columns="observer", values="log_evidence")
    difference_rows = (
        log_evidence[other_names].sub(log_evidence[best_name], axis=0).reset_index().melt("participant")
    )
    participant_note = plots.format_participant_note({"": difference_rows})
    caption = f"The log evidence of each alternative model, minus that of the {best_name}. {participant_note}"
    size_inches = (2.7, 0.3 + 0.35 * len(models))  # the height grows with the number of observers
    return [
        Chart(
            "model evidence", caption, partial(_draw_evidence_differences, rows=difference_rows), size_inches
        )
    ]


def _draw_evidence_differences(axes: Axes, rows: pd.DataFrame) -> None:
    """Draw a strip plot of log evidence relative to the best observer's, with a line for each other one.

    `rows` has that difference as `value`, for each `participant` and `observer`.
    """
    plots.draw_strip_plot(axes, {"": rows}, "observer", is_horizontal=True)
    axes.axvline(0, color=plots.GREY, linewidth=0.6, linestyle=plots.DASHES, zorder=0)
    if rows["value"].abs().max() > MAX_LINEAR_LOG_EVIDENCE:
        axes.set_xscale("symlog", linthresh=10)
        axes.xaxis.set_major_formatter(lambda value, _: format_number(float(value)))
    elif rows["value"].abs().max() < MIN_LOG_EVIDENCE_RANGE:
        axes.set_xticks([-MIN_LOG_EVIDENCE_RANGE, 0, MIN_LOG_EVIDENCE_RANGE])
    axes.set_xlabel("Log evidence relative to the best model")


def _build_response_charts(scenario: Scenario, fitted: pd.DataFrame) -> Iterator[Chart]:
    """Yield the charts of observed and fitted responses, for each question and set of presented cues.

    In `fitted`, `cue` is the cue that the question is about, if any, and `shown` names the presented cues,
    joined by " and ". The x axis is the target cue's `value`, or the `disparity` of the other cue from it.
    """
    labels = get_protocol_labels(scenario)
    legend_note = "Points are participants' means with their standard errors; lines are the best model's."
    has_several_cue_sets = fitted["shown"].nunique() > 1
    groups = list(fitted.groupby(["question", "cue", "shown"], sort=False))
    # The models differ where several cues are presented, so those charts lead.
    for names, rows in sorted(groups, key=lambda group: " and " not in str(group[0][2])):
        question, cue, presented_cues = map(str, names)
        cue_names = presented_cues.split(" and ")
        chart_name = f"{question} {cue}"
        if has_several_cue_sets:
            chart_name += f" with {presented_cues}"
        target_cue = cue or cue_names[0]
        unit = get_cue_unit(scenario, target_cue)
        y_label = format_response_label(question, unit, is_reaction_time=question == REACTION_TIME_QUESTION)
        cues_text = join_with_and(map(labels.format_name, cue_names))
        cue_suffix = f" for {labels.format_name(cue)}" if cue else ""
        caption = f"{y_label}{cue_suffix}. Presented: {cues_text}. {legend_note}"
        other_cues = [labels.format_heading(name) for name in cue_names if name != target_cue]
        other_cue = other_cues[0] if len(other_cues) == 1 else "Other cue"
        # The unit follows the text, so the default text of a name such as `soa_ms` omits it.
        axis_name = target_cue if labels.has_label(target_cue) else target_cue.removesuffix(f"_{unit}")
        x_labels = {
            "value": labels.format_heading(axis_name) + (" position" if question == "localise" else ""),
            "disparity": f"{other_cue} − {labels.format_name(axis_name)}",
        }
        for x_column in _list_x_columns(question, rows):
            x_label = append_unit(x_labels[x_column], unit)
            draw = partial(_draw_responses, x_column=x_column, x_label=x_label, y_label=y_label)
            name = f"{chart_name} by {x_column}"
            yield from build_panel_charts(name, caption, draw, rows, ["group", "quality"], labels)


def _list_x_columns(question: str, rows: pd.DataFrame) -> list[str]:
    """Return the columns of `rows` against which the responses to `question` are drawn.

    "value" is the stimulus value of the target cue, and "disparity" is the other cue's value minus that one.
    """
    if rows["disparity"].nunique() <= 1:
        return ["value"]
    return ["disparity"] if question in ("localise", "unity") else ["value", "disparity"]


def _draw_responses(axes: Axes, series: plots.SeriesRows, x_column: str, x_label: str, y_label: str) -> None:
    """Draw the participants' mean observed response with its standard error, and their mean fitted one.

    `series` maps each legend label to its rows. At each value of `x_column`, a participant's rows are first
    averaged with their trials as weights.
    """
    handles = {}
    for series_index, (name, rows) in enumerate(series.items()):
        weighted_rows = rows[["observed", "fitted"]].mul(rows["trials"], axis=0).assign(trials=rows["trials"])
        sums = weighted_rows.groupby([rows[x_column], rows["participant"]]).sum()
        participant_means = sums[["observed", "fitted"]].div(sums["trials"], axis=0)
        means = participant_means.groupby(level=0).mean()
        standard_errors = participant_means.groupby(level=0)["observed"].sem()
        style = plots.get_series_style(series_index)
        axes.plot(means.index, means["fitted"], color=style["color"], linewidth=1)
        low, high = means["observed"] - standard_errors, means["observed"] + standard_errors
        axes.vlines(means.index, low, high, style["color"], linewidth=0.7)
        (handles[name],) = axes.plot(means.index, means["observed"], linestyle="", ms=3, **style)
    plots.set_axis_labels(axes, x_label, y_label)
    if y_label in RESPONSE_LABELS.values():
        axes.set(ylim=(-0.02, 1.02), yticks=np.linspace(0, 1, 5))
    plots.draw_legend(axes, handles)
