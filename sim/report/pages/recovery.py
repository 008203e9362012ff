"""The report of `recover`."""

from collections.abc import Hashable, Iterator
from functools import partial

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from sim.core.formatting import format_number, join_with_and
from sim.protocols.report import Chart, Table, plots
from sim.report import interval_charts, methods
from sim.report.display_text import build_parameter_rows, format_models, format_parameter_names
from sim.report.page import ReportPage
lazy from sim.results.recovery import RecoveryResult

NOMINAL_COVERAGE = 0.95
MAX_QUOTED_PARAMETERS = 4
HEADINGS: dict[Hashable, str] = {
    "true": "True value",
    "coverage_low": "Coverage, lower 95% limit",
    "coverage_high": "Coverage, upper 95% limit",
    "reps": "Studies",
    "failed": "Failed fits",
}


def build_page(result: RecoveryResult) -> ReportPage:
    """Return the report of `result`."""
    scenario, table = result.scenario, result.table
    # `holds` says that the coverage is compatible with the nominal one: its interval reaches that value.
    rows = table.assign(
        name=format_parameter_names(scenario, table), holds=table["coverage_high"] >= NOMINAL_COVERAGE
    )
    answer = list(_describe_parameter_recovery(rows))
    charts = list(_build_parameter_charts(rows, result.estimates))
    if len(result.confusion):
        confusion_matrix = result.confusion.pivot_table("share", "simulated", "chosen", sort=False)
        model_texts = format_models(scenario, confusion_matrix.index)
        confusion_matrix = confusion_matrix.rename(index=model_texts, columns=model_texts)
        answer.append(_describe_model_recovery(confusion_matrix))
        charts.insert(1, _build_confusion_chart(confusion_matrix))
    note = (
        "Width is that of the median 95% interval, and coverage is the proportion of intervals that "
        "contain the true value. A study that could not be fitted counts as one whose interval does not."
    )
    return ReportPage(
        kind="Parameter and model recovery",
        title=scenario.title,
        answer=answer,
        basis=result.method,
        charts=charts,
        tables=[
            Table("Recovery", build_parameter_rows(scenario, table), note, headings=HEADINGS),
            methods.build_parameter_section(scenario),
        ],
        methods=[
            f"{result.method} {methods.describe_population(scenario)} {methods.format_procedure(scenario)}"
        ],
        seed=scenario.seed,
    )


def _describe_parameter_recovery(rows: pd.DataFrame) -> Iterator[str]:
    """Yield sentences on the parameters' errors and coverage, and name those whose coverage is too low.

    `rows` has one row for each parameter. Coverage is the fraction of studies whose 95% interval contains the
    true value, and `holds` is false where it is significantly below 95%.
    """
    if len(rows) <= MAX_QUOTED_PARAMETERS:
        for row in rows.to_dict("records"):
            yield (
                f"{row['name']}: the true value of {format_number(row['true'])} is recovered with a bias of "
                f"{format_number(row['bias'])} and an RMS error of {format_number(row['rmse'])}; "
                f"the 95% interval contains it in {row['coverage']:.0%} of studies."
            )
    else:
        coverage_range = " to ".join(
            dict.fromkeys(map("{:.0%}".format, rows["coverage"].agg(["min", "max"])))
        )
        yield (
            f"The 95% intervals of {len(rows)} parameters contain the true value in {coverage_range} of "
            "studies."
        )
    if not rows["holds"].all():
        yield f"Coverage is clearly under 95% for: {'; '.join(rows.loc[~rows['holds'], 'name'])}."


def _describe_model_recovery(confusion_matrix: pd.DataFrame) -> str:
    """Return a sentence on the diagonal of `confusion_matrix` [simulated, chosen]."""
    recovery_rates = zip(confusion_matrix.index, np.diag(confusion_matrix), strict=True)
    phrases = [f"{rate:.0%} for the {name}" for name, rate in recovery_rates]
    return f"The proportion of studies in which the simulated model fits best is {join_with_and(phrases)}."


def _build_parameter_charts(rows: pd.DataFrame, estimates: pd.DataFrame) -> Iterator[Chart]:
    """Yield the charts of the distribution of each parameter's `estimates`, and of its coverage.

    `rows` has each parameter's true value and coverage. `estimates` has a row for each simulated study and
    parameter, with the parameters in the same order.
    """
    estimates_by_parameter = estimates.groupby(["parameter", "condition"], sort=False)["estimate"]
    low, median, high = (estimates_by_parameter.quantile(level).to_numpy() for level in (0.025, 0.5, 0.975))
    is_inside = rows["true"].between(low, high)
    yield from interval_charts.build_interval_charts(
        "true and recovered",
        "Each parameter on its own scale: the true value against the median [central 95%] of its estimates.",
        rows.assign(point=rows["true"], holds=is_inside, low=low, median=median, high=high),
        ("estimates", "true value", "true value, outside"),
    )
    yield from interval_charts.build_proportion_charts(
        "coverage",
        "The proportion of studies whose 95% interval contains the true value, with its own 95% interval.",
        rows.assign(share=rows["coverage"], low=rows["coverage_low"], high=rows["coverage_high"]),
        NOMINAL_COVERAGE,
        ("compatible with 95%", "below 95%"),
    )


def _build_confusion_chart(confusion_matrix: pd.DataFrame) -> Chart:
    """Return a square chart of `confusion_matrix`, which grows with the number of models."""
    caption = "The proportion of each model's simulated studies that each model fits best."
    side_inches = 0.3 + 0.36 * len(confusion_matrix)  # a margin, and a cell for each model
    draw = partial(_draw_confusion_matrix, confusion_matrix=confusion_matrix)
    return Chart("model confusion", caption, draw, (side_inches, side_inches))


def _draw_confusion_matrix(axes: Axes, confusion_matrix: pd.DataFrame) -> None:
    """Draw `confusion_matrix` [simulated, chosen] as a heat map with its values."""
    fractions = confusion_matrix.to_numpy()
    model_indices = range(len(fractions))
    cell_edges = np.arange(len(fractions) + 1) - 0.5
    axes.pcolormesh(cell_edges, cell_edges, fractions, cmap="Blues", vmin=0, vmax=1)
    for (row, column), fraction in np.ndenumerate(fractions):
        text_color = "white" if fraction > 0.6 else "black"  # white on the dark cells
        axes.text(column, row, f"{fraction:.2f}", ha="center", va="center", color=text_color)
    chosen_labels = confusion_matrix.columns.map(plots.format_label)
    axes.set_xticks(model_indices, chosen_labels, rotation=35, ha="right", rotation_mode="anchor")
    axes.set_yticks(model_indices, confusion_matrix.index.map(plots.format_label))
    axes.set(xlabel="Best-fitting model", ylabel="Simulated model", ylim=cell_edges[[-1, 0]])
    axes.spines[:].set_visible(False)
