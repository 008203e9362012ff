"""Charts of psychometric functions, with the included participants' trials pooled."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from sim import stats
from sim.protocols.report import Chart, Study, panels, plots
from sim.stats.psychometric.counts import aggregate_counts

CURVE_POINT_COUNT = 121


def select_scored_trials(
    study: Study, task: str, factor: str, factor_levels: list[str], *crossed_factors: str
) -> pd.DataFrame:
    """Return the test trials in the order of `factor_levels`, with their factors, `level` and `hit`.

    The trials are those at `factor_levels` of the column `factor`; `crossed_factors` are further columns to
    retain. `level` is the stimulus value. A hit is a correct response if `task` is "oddity", and a choice of
    the comparison stimulus otherwise.
    """
    response_columns = ["correct"] if task == "oddity" else ["response", "comparison_interval"]
    trials = study.trials("phase", "kind", factor, *crossed_factors, "level", *response_columns)
    if factor not in trials:  # no participant reached a phase with this factor
        return pd.DataFrame(columns=["phase"])
    trials = trials[trials["kind"] == "test"]
    trials = pd.concat([trials[trials[factor] == level] for level in factor_levels])
    if task == "oddity":
        hits = trials["correct"]
    else:
        hits = trials["response"].astype(float) == trials["comparison_interval"]  # text in a battery
    return trials.filter(["phase", "group", factor, *crossed_factors, "level"]).assign(hit=hits)


def sort_trials(trials: pd.DataFrame, levels_by_factor: Mapping[str, Iterable[Any]]) -> pd.DataFrame:
    """Sort `trials` by these factors, each in the order of its levels, with any other level last."""

    def get_sort_keys(column: pd.Series[Any]) -> pd.Series[Any]:
        """Return the index of each row's level."""
        levels = dict.fromkeys(levels_by_factor[str(column.name)])
        return column.astype(object).map({level: index for index, level in enumerate(levels)})

    return trials.sort_values([factor for factor in levels_by_factor if factor in trials], key=get_sort_keys)


def build_psychometric_charts(
    study: Study,
    trials: pd.DataFrame,
    task: str,
    level_label: str,
    standard: float = 0.0,
    response_label: str = "",
    name: str = "psychometric",
) -> Iterator[Chart]:
    """Yield charts of each phase, with a curve per combination of the columns other than `level` and `hit`.

    `level` is a trial's stimulus value, `hit` its binary response, and `standard` the value of the reference
    stimulus. `level_label` labels the x axis, and `response_label` replaces the task's label of the y axis.
    The charts' names start with `name`.
    """
    factors = [column for column in trials.columns if column not in ("level", "hit")]
    draw = partial(
        _draw_functions, task=task, level_label=level_label, standard=standard, response_label=response_label
    )
    for phase, rows in trials.groupby("phase", sort=False):
        has_other_phases = len(rows) < len(trials)
        phase_text = f" ({study.labels.format_name(phase)})" if has_other_phases else ""
        caption = (
            f"Psychometric functions{phase_text}. Points pool the participants' trials, and lines "
            "are maximum-likelihood fits to them; the tests use each participant's own fit."
        )
        yield from panels.build_panel_charts(f"{name} {phase}", caption, draw, rows, factors, study.labels)


def _draw_functions(
    axes: Axes, series: plots.SeriesRows, task: str, level_label: str, standard: float, response_label: str
) -> None:
    """Draw each series' proportion of hits by stimulus level, and its fitted psychometric function.

    `series` maps a legend name to trials with a `level` and a binary `hit`. Levels are fitted relative to
    `standard`, the reference stimulus. The curve is omitted if the fit is flagged as unreliable.
    """
    handles = {}
    for series_index, (name, rows) in enumerate(series.items()):
        trial_levels, trial_hits = rows[["level", "hit"]].to_numpy(float).T
        curve_indices = np.zeros(len(rows), int)  # all trials belong to one curve
        levels, hit_counts, trial_counts = aggregate_counts((), curve_indices, trial_levels, trial_hits)
        handles[name] = plots.draw_proportions(
            axes, levels, hit_counts / trial_counts, trial_counts, series_index
        )
        # The fit takes a batch of curves on two leading axes; here both have length 1.
        fit = stats.fit_psychometric(task, levels - standard, hit_counts[None, None], trial_counts)
        if not fit.flag[0, 0]:
            curve_levels = np.linspace(levels.min(), levels.max(), CURVE_POINT_COUNT)
            probabilities = stats.psychometric_curve(
                task, curve_levels - standard, fit.threshold[0, 0], fit.pse[0, 0], fit.lapse[0]
            )
            axes.plot(curve_levels, probabilities, color=plots.COLOURS[series_index], linewidth=1)
    plots.configure_response_axes(axes, task, level_label)
    if response_label:
        axes.set_ylabel(response_label)
    plots.draw_legend(axes, handles)
