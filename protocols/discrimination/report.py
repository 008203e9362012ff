"""The report section of a `discrimination` protocol."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import cast

from matplotlib.axes import Axes

from sim.core.labels import append_unit
from sim.protocols.discrimination.combination_report import (
    build_combination_charts,
    describe_combination,
    has_conflict_chart,
)
from sim.protocols.discrimination.combination_table import CombinationTable, build_combination_tables
from sim.protocols.discrimination.protocol import Discrimination
from sim.protocols.report import Chart, Section, Study, coupling_prior, measures, panels, plots, psychometric

OPTIMAL_MEASURES = ("optimal_threshold", "optimal_weight")


def section(study: Study) -> Section:
    """Build the section; `Protocol.report` finds this function by its name."""
    combinations = build_combination_tables(study)
    sentences = [sentence for table in combinations for sentence in describe_combination(table)]
    charts = _build_charts(study, combinations)
    if _list_factors(study):  # no sentence on the means summarises a factorial design
        return Section(sentences, charts, measures.build_mean_tables(study, "threshold", "weight"))
    measure_names = [name for name in study.measures["measure"].unique() if name not in OPTIMAL_MEASURES]
    mean_tables = measures.build_mean_tables(study, *measure_names)
    return Section(sentences or measures.build_lead_sentences(study)[:1], charts, mean_tables)


def _list_factors(study: Study) -> list[str]:
    """Return the factors of all groups' protocols."""
    factors_by_group = (protocol.list_factor_names() for protocol in study.protocols.values())
    return list(dict.fromkeys(chain.from_iterable(factors_by_group)))


def _build_charts(study: Study, combinations: list[CombinationTable]) -> Iterator[Chart]:
    """Yield the charts of cue combination, the tested measures, the tracks or curves, and then the others."""
    for table in combinations:
        suffix = f" {' '.join(table.cue_names)}" if len(combinations) > 1 else ""
        yield from build_combination_charts(table, suffix)
    tested_names, other_names = study.split_measure_names()
    yield from measures.build_measure_charts(study, tested_names)

    protocols = cast(list[Discrimination], list(study.protocols.values()))
    unit = study.get_unit("threshold", {"task": [study.task]} if study.task else {})
    level_label = append_unit("Comparison", unit)
    if protocols[0].is_adaptive:
        yield from _build_track_charts(study, level_label)
    elif len({(protocol.task, protocol.standard) for protocol in protocols}) == 1:
        yield from _build_curve_charts(study, protocols, level_label)
    yield from coupling_prior.build_prior_charts(study)

    if any(table.rows["optimal_threshold"].notna().any() for table in combinations):
        return  # those charts have the thresholds and weights, and the tables have the other measures
    if any(map(has_conflict_chart, combinations)):
        other_names = [name for name in other_names if name != "pse"]
    yield from measures.build_measure_charts(study, other_names)


def _build_curve_charts(study: Study, protocols: list[Discrimination], level_label: str) -> Iterator[Chart]:
    """Yield the psychometric functions of groups whose `protocols` have the same task and standard."""
    first_protocol = protocols[0]
    condition_names = list(dict.fromkeys(chain.from_iterable(protocol.conditions for protocol in protocols)))
    factors = _list_factors(study)
    trials = psychometric.select_scored_trials(
        study, first_protocol.task, "condition", condition_names, *factors
    )
    if factors and len(trials):
        levels_by_factor = {
            factor: [level for protocol in protocols for level in protocol.factors.get(factor, [])]
            for factor in factors
        }
        design = {"phase": trials["phase"].unique(), "group": study.protocols, "condition": condition_names}
        trials = psychometric.sort_trials(trials, design | levels_by_factor)
    if first_protocol.design == "between":  # the groups are the conditions
        trials = trials.drop(columns="group")
    yield from psychometric.build_psychometric_charts(
        study, trials, first_protocol.task, level_label, first_protocol.standard
    )


def _build_track_charts(study: Study, level_label: str) -> Iterator[Chart]:
    """Yield the adaptive tracks of the first included participant."""
    cell_columns = ["phase", "condition", *_list_factors(study)]
    trials = study.trials(*cell_columns, "track", "level")
    if "track" not in trials or trials.empty:
        return
    participant_name = trials["participant"].iloc[0]
    is_selected = (trials["participant"] == participant_name) & trials["track"].notna()
    track_trials = trials[is_selected].sort_values("track", kind="stable")
    caption = f"The adaptive tracks of participant {participant_name}."
    draw = partial(_draw_tracks, level_label=level_label)
    yield from panels.build_panel_charts("tracks", caption, draw, track_trials, cell_columns, study.labels)


def _draw_tracks(axes: Axes, series: plots.SeriesRows, level_label: str) -> None:
    """Draw each track's level against its trial number."""
    handles = {}
    for series_index, (name, rows) in enumerate(series.items()):
        for _, levels in rows.groupby("track")["level"]:
            # Thin the markers to at most 100 per track.
            marker_step = 1 + len(levels) // 100
            style = plots.get_series_style(series_index, linewidth=0.7, markersize=2, markevery=marker_step)
            (handles[name],) = axes.plot(range(1, len(levels) + 1), levels, **style)
    plots.set_axis_labels(axes, "Trial of the track", level_label)
    plots.draw_legend(axes, handles)
