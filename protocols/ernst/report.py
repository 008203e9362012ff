"""The report section of the Ernst protocol: Figs. 7 and 8 of Ernst (2007)."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from sim.core.labels import append_unit
from sim.protocols.ernst.design import DIRECTIONS, TEST_PHASES
from sim.protocols.report import Chart, Section, Study, coupling_prior, measures, panels, plots, psychometric

MAX_STEM_COUNT = 48  # with more participants, the interactions are drawn as a histogram
HISTOGRAM_BIN_COUNT = 24


def section(study: Study) -> Section:
    """Build the section; `Protocol.report` finds this function by its name."""
    sentences = _describe_threshold_changes(study)
    mean_tables = measures.build_mean_tables(study, "threshold")
    return Section(sentences, _build_charts(study), mean_tables, states_tests=True)


def _describe_threshold_changes(study: Study) -> list[str]:
    """Return a sentence on each group's change from pretest to posttest, and one on their comparison."""
    labels = study.labels
    sentences = []
    thresholds = study.measure("threshold", "phase", "direction")
    for group_name, rows in plots.split_series(thresholds, ["group"], labels).items():
        means = rows.groupby(["direction", "phase"])["value"].mean()
        changes = []
        for direction in DIRECTIONS:
            if all((direction, phase) in means for phase in TEST_PHASES):
                pretest_mean, posttest_mean = (means[direction, phase] for phase in TEST_PHASES)
                diagonal = f"the {labels.format_name(direction)} diagonal"
                changes.append(f"from {pretest_mean:.2f} to {posttest_mean:.2f} JND on {diagonal}")
        if not changes:
            continue
        clause = f"{_format_phases(study)}, the mean threshold went {' and '.join(changes)}"
        if group_name:
            sentences.append(f"Group {group_name}: from {clause}.")
        else:
            test_text = study.format_apa("coupling:phase:direction", "phase × direction")
            sentences.append(f"From {clause}{test_text}.")
    if test_text := study.format_apa("coupling:group:phase:direction", "group × phase × direction"):
        sentences.append(f"The groups' changes were compared{test_text}.")
    return sentences


def _format_phases(study: Study) -> str:
    """Return "pretest to posttest", in the scenario's labels."""
    return " to ".join(map(study.labels.format_name, TEST_PHASES))


def _build_charts(study: Study) -> Iterator[Chart]:
    """Yield the charts of the thresholds, the interactions, the psychometric functions and the prior."""
    thresholds = study.measure("threshold", "phase", "direction")
    labels = study.labels
    caption = (
        f"Thresholds on the trained ({labels.format_name('congruent')}) diagonal and on the other. "
        "One JND is a single cue's threshold, and 1/√2 is the best that two cues allow. "
        f"{plots.format_participant_note({'': thresholds}, is_joined=True)}"
    )
    rows = thresholds.assign(phase=thresholds["phase"].map(labels.format_distinct_names(TEST_PHASES)))
    y_label = append_unit(labels.format_measure("threshold", is_heading=True), "JND")
    draw = partial(_draw_thresholds, y_label=y_label)
    factors = ["group", "direction"]
    yield from panels.build_panel_charts("thresholds", caption, draw, rows, factors, labels, len(DIRECTIONS))
    yield from _build_interaction_charts(study)
    trials = psychometric.select_scored_trials(study, "oddity", "direction", list(DIRECTIONS))
    yield from psychometric.build_psychometric_charts(
        study, trials, "oddity", "Comparison minus standard (JND)"
    )
    yield from coupling_prior.build_prior_charts(study)


def _build_interaction_charts(study: Study) -> Iterator[Chart]:
    """Yield one chart per group of all participants' interactions, including those who were excluded."""
    interactions = study.finite_measures[study.finite_measures["measure"] == "interaction"]
    labels = study.labels
    caption = (
        f"Each participant's change in the {labels.format_name('incongruent')} threshold from "
        f"{_format_phases(study)}, minus that in the {labels.format_name('congruent')} one. "
        "Learning predicts a positive value."
    )
    is_included = interactions["participant"].isin(study.included_participants["participant"])
    rows = interactions.assign(included=is_included)
    value_label = append_unit(labels.format_measure("interaction", is_heading=True), "JND")
    draw = partial(_draw_interactions, value_label=value_label)
    return panels.build_panel_charts("interaction", caption, draw, rows, ["group"], labels, max_series=1)


def _draw_interactions(axes: Axes, series: plots.SeriesRows, value_label: str) -> None:
    """Draw the interactions of the only one of `series`, as stems or, if there are many, as a histogram."""
    (rows,) = series.values()
    draw = _draw_interaction_stems if len(rows) <= MAX_STEM_COUNT else _draw_interaction_histogram
    draw(axes, rows, value_label)


def _draw_thresholds(axes: Axes, series: plots.SeriesRows, y_label: str) -> None:
    """Draw the thresholds by phase, with the single-cue and the optimal threshold for reference."""
    plots.draw_paired_plot(axes, series, "phase")
    plots.draw_reference_line(axes, 1, "1 JND")
    plots.draw_reference_line(axes, 1 / math.sqrt(2), "1/√2")
    plots.set_axis_labels(axes, "", y_label)


def _draw_interaction_stems(axes: Axes, rows: pd.DataFrame, value_label: str) -> None:
    """Draw each participant's interaction in ascending order, with open markers for the excluded."""
    rows = rows.sort_values("value").assign(rank=range(1, len(rows) + 1))
    axes.vlines(rows["rank"], 0, rows["value"], plots.BLUE, linewidth=0.8)
    handles = {}
    for label, is_included, face_color in (("included", True, plots.BLUE), ("excluded", False, "white")):
        points = rows[rows["included"] == is_included]
        if len(points):
            (handles[label],) = axes.plot(
                points["rank"], points["value"], "o", color=plots.BLUE, mfc=face_color, mew=0.8
            )
    plots.draw_reference_line(axes, 0)
    plots.set_integer_ticks(axes, rows["rank"])
    plots.set_axis_labels(axes, "Participants, in order of the change", value_label)
    plots.draw_legend(axes, handles)


def _draw_interaction_histogram(axes: Axes, rows: pd.DataFrame, value_label: str) -> None:
    """Draw a filled histogram of the included participants' interactions, and an outline for all."""
    total_counts, bin_edges = np.histogram(rows["value"], HISTOGRAM_BIN_COUNT)
    included_counts, _ = np.histogram(rows.loc[rows["included"], "value"], bin_edges)
    handles = {"included": axes.stairs(included_counts, bin_edges, fill=True, color=plots.BLUE)}
    if not rows["included"].all():
        handles["included and excluded"] = axes.stairs(
            total_counts, bin_edges, color=plots.BLUE, linewidth=0.8
        )
    axes.axvline(0, color="black", linewidth=0.6, linestyle=plots.DASHES)
    plots.set_axis_labels(axes, value_label, "Participants")
    plots.draw_legend(axes, handles)
