"""The table and the charts of `analyze` that compare the observed means with the model's predictions."""

from collections.abc import Hashable, Iterator

import pandas as pd

from sim.core.labels import append_unit
from sim.protocols.report import Chart, Study, Table, panels, plots
from sim.report.interval_charts import MAX_INTERVALS_PER_CHART, build_interval_charts

MAX_UNCOLLAPSED_ROWS = 30
HEADINGS: dict[Hashable, str] = {
    "low": "Mean: 2.5%",
    "median": "Mean: median",
    "high": "Mean: 97.5%",
    "inside": "Within the interval",
    "person_low": "Individual: 2.5%",
    "person_high": "Individual: 97.5%",
    "simulated": "Simulated participants",
}


def build_prediction_table(study: Study, bands: pd.DataFrame) -> Table:
    """Return the table of `bands`, which has the observed means with their prediction intervals."""
    note = (
        "Each observed mean beside the quantiles of the means of simulated cohorts of the same size, and "
        "those of simulated individuals."
    )
    return Table(
        "Observed means against the model",
        bands.assign(measure=_format_measures(study, bands), inside=bands["inside"].astype(bool)),
        note,
        is_collapsed=len(bands) > MAX_UNCOLLAPSED_ROWS,
        name_columns=_list_factors(bands),
        headings={**study.get_factor_headings(), **HEADINGS, "measure": "Measure"},
    )


def build_prediction_charts(study: Study, bands: pd.DataFrame) -> Iterator[Chart]:
    """Yield charts of the observed means in `bands` against their prediction intervals.

    If they need several charts, only the measures that are tested are drawn.
    """
    caption = (
        "Observed means against those of simulated cohorts of the same size, each on its own scale: "
        "observed against the median [central 95%]."
    )
    is_tested = bands["measure"].isin(study.split_measure_names()[0])
    if len(bands) > MAX_INTERVALS_PER_CHART and is_tested.any() and not is_tested.all():
        bands = bands[is_tested]
        caption += " The table also has the measures that no test uses."
    factors = plots.select_varying_factors(bands, _list_factors(bands))
    level_texts = {
        factor: study.labels.format_levels(factor, bands[factor].dropna().unique()) for factor in factors
    }
    cell_texts = []
    cell_names = []
    for cell, measure_text in zip(bands.to_dict("records"), _format_measures(study, bands), strict=True):
        levels = {factor: cell[factor] for factor in factors if pd.notna(cell[factor])}
        texts = dict.fromkeys(level_texts[factor][level] for factor, level in levels.items())
        cell_texts.append(", ".join([measure_text, *texts]))
        names = [panels.format_level_name(factor, level) for factor, level in levels.items()]
        cell_names.append(" ".join([cell["measure"], *names]))
    rows = bands.assign(name=cell_texts, point=bands["observed"], holds=bands["inside"])
    legend_labels = ("simulated", "observed", "observed, outside")
    for row_indices in plots.split_evenly(range(len(rows)), MAX_INTERVALS_PER_CHART):
        name = "observed against model"
        if len(row_indices) < len(rows):
            name += f" from {cell_names[row_indices[0]]}"
        yield from build_interval_charts(name, caption, rows.iloc[list(row_indices)], legend_labels)


def _list_factors(bands: pd.DataFrame) -> list[str]:
    """Return `group` and the factors of `bands`, which are its columns before `measure`."""
    return list(bands.loc[:, :"measure"].columns.drop("measure"))


def _format_measures(study: Study, bands: pd.DataFrame) -> list[str]:
    """Return the text of the measure in each row of `bands`, with its unit."""
    factors = _list_factors(bands)
    texts = []
    for cell in bands.to_dict("records"):
        levels = {factor: [str(cell[factor])] for factor in factors if pd.notna(cell[factor])}
        unit = study.get_unit(cell["measure"], levels)
        texts.append(append_unit(study.labels.format_measure(cell["measure"]), unit))
    return texts
