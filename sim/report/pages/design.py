"""The report of `design`."""

from collections.abc import Hashable, Iterator
from functools import partial
from typing import Any

lazy from matplotlib.axes import Axes

from sim.core.formatting import format_number
from sim.planning.design_space import DesignAxis
from sim.protocols.report import Chart, Table, plots
from sim.report import methods
from sim.report.contour_charts import PowerSurface
from sim.report.discrepancy_charts import build_discrepancy_charts
from sim.report.display_text import format_key_heading, format_key_noun
from sim.report.justification import build_design_justification
from sim.report.page import ReportPage
from sim.report.pages.power import format_power_table
from sim.report.power_charts import JOINT_PHRASE
from sim.results.analysis_methods import describe_analysis
from sim.results.design import DesignResult
from sim.results.effect_text import format_test
from sim.results.power_recommendation import has_varied_values
from sim.results.rate_text import get_interval_columns
from sim.results.setting_text import format_value

HIDDEN_DESIGN_COLUMNS = [
    "studies",
    "confirmed",
    "assurance_reps",
    "false_positives_reps",
    "analysed",
    "excluded",
]
TEST_COLUMNS = [
    "test", "power", "assurance", "false_positives", "null_significant", "singular", "effect", "ratio",
    "analysed", "excluded",
]  # fmt: skip
MAX_MARKED_POINTS = 24


def build_page(result: DesignResult) -> ReportPage:
    """Return the contents of the report of `result`."""
    scenario = result.candidate_scenario
    row = result.recommended_row
    confirmation_count = row.get(f"{result.criterion}_reps", row["reps"])
    basis = (
        f"{row['studies']:,} simulated studies in all, at α = {result.alpha:g}. "
        f"The first row's {result.criterion} is from {confirmation_count:,.0f} that played no part in the "
        "search, with its 95% Wilson interval."
    )
    designs = format_power_table(result.table, result.varied).drop(
        columns=HIDDEN_DESIGN_COLUMNS, errors="ignore"
    )
    design_noun = (
        "recommended design" if result.is_recommended else "best candidate, which is not recommended"
    )
    note = f"The first row is the {design_noun}."
    if len(designs) > 1:
        note += " The others are estimates of the search, and were not confirmed."
    headings: dict[Hashable, str] = {axis.key: format_key_heading(scenario, axis.key) for axis in result.axes}
    page = ReportPage(
        kind="Study design",
        title=scenario.title,
        answer=result.conclusions(),
        basis=basis,
        charts=list(_build_contour_charts(result)) or list(_build_profile_charts(result)),
        tables=[
            Table("Designs", designs, note, headings=headings),
            Table("Each test in the first design", format_power_table(result.tests, []).filter(TEST_COLUMNS)),
            methods.build_parameter_section(scenario),
        ],
        methods=[
            _describe_search(result),
            f"{methods.describe_population(scenario)} {methods.format_procedure(scenario)}",
            describe_analysis(scenario, result.test_names),
        ],
        seed=scenario.seed,
        justification=[build_design_justification(result)],
    )
    return page.add_folded_charts(build_discrepancy_charts(scenario))


def _describe_search(result: DesignResult) -> str:
    """Return the Methods paragraph on the search."""
    overhead = f", plus {result.person_hours:g} h for each recruit" if result.person_hours else ""
    return (
        f"The search modelled the {result.criterion} as a smooth function of the design (a Gaussian "
        "process), and allocated most simulated studies to the designs that were likely to be optimal. A "
        f"design's cost was its mean lab hours, including breaks and excluded participants{overhead}. The "
        "selected design was then evaluated on new simulated studies."
    )


def _build_contour_charts(result: DesignResult) -> Iterator[Chart]:
    """Yield the estimated contours over `n` and the only varied key, if that changes the cost."""
    if result.surface.empty:
        return
    (key,) = result.varied
    row = result.recommended_row
    surface = PowerSurface(
        result.scenario,
        result.surface.rename(columns={} if result.person_hours else {"cost_hours": "lab_hours"}),
        key,
        result.criterion,
        cost_column="cost_hours" if result.person_hours else "lab_hours",
        target=result.target if result.budget is None else None,
        recommended_design=(row[key], row["n"]) if result.is_recommended else None,
    )
    if surface.has_contours:
        first_test, *other_tests = result.tests["test"]
        phrase = JOINT_PHRASE if other_tests else format_test(result.scenario, first_test)
        title = f"{result.criterion.capitalize()} for {phrase}"
        description = (
            f"{title}, as the search estimates it from the designs at the dots. The estimate is least "
            "certain far from them."
        )
        yield surface.build_chart(f"{result.criterion} contours", title, description)


def _build_profile_charts(result: DesignResult) -> Iterator[Chart]:
    """Yield a chart of the best design at each value of `n` and of each varied key.

    A profile has a row for each value of one key, with the other keys at their best. `result.criterion` is
    power or assurance.
    """
    for axis in result.axes:
        if len(result.profiles[axis.key]) < 2:
            continue
        y_column = result.criterion
        quantity = f"The {result.criterion}"
        if result.varied and result.budget is not None:
            quantity = f"The highest {result.criterion} within {format_number(float(result.budget))} hours"
        elif result.varied and result.advice.meets_goal:
            y_column = "cost_hours"
            quantity = f"The lowest cost of reaching {result.advice.goal}"
        caption = f"{quantity}, by {format_key_noun(result.scenario, axis.key)}, as the search estimates it."
        if result.is_recommended:
            caption += " The ring is the recommended design, with its confirmed value."
        x_name = "participants" if axis.key == "n" else axis.key.partition(".")[2]
        draw = partial(_draw_profile, result=result, axis=axis, y_column=y_column)
        yield Chart(f"{y_column.removesuffix('_hours')} by {x_name}", caption, draw)


def _draw_profile(axes: Axes, result: DesignResult, axis: DesignAxis, y_column: str) -> None:
    """Plot `y_column` of the best design at each value of `axis`, with a ring at any recommended design.

    `y_column` is "cost_hours", or a rate (power or assurance), which is drawn with its interval if the
    values of `axis` are numbers.
    """
    profile = result.profiles[axis.key]
    x, y = profile[axis.key], profile[y_column]
    recommended_x, recommended_y = result.recommended_row[axis.key], result.recommended_row[y_column]
    if axis.is_ordered:
        axes.plot(x, y, "o-" if len(profile) <= MAX_MARKED_POINTS else "-", color=plots.BLUE, markersize=2.5)
        plots.set_integer_ticks(axes, x)
    else:
        find_index = partial(_find_value_index, axis)
        recommended_x = find_index(recommended_x)
        axes.plot(x.map(find_index), y, linestyle="", **plots.get_series_style(0))
        plots.set_category_ticks(
            axes, [format_value(result.scenario, axis.key, value) for value in axis.values]
        )
    if result.is_recommended:
        axes.plot(recommended_x, recommended_y, "o", mfc="none", mec=plots.RED, mew=1.2, ms=8, clip_on=False)
    axes.set_xlabel(plots.wrap_label(format_key_heading(result.scenario, axis.key)))
    if y_column == "cost_hours":
        # Leave 8% above the highest cost, but cut the axis at 2.5 times the recommended design's cost.
        max_cost = min(1.08 * max(y.max(), recommended_y), 2.5 * recommended_y)
        axes.set(ylabel="Cost (hours)", ylim=(0, max_cost))
        return
    if axis.is_ordered:
        low_column, high_column = get_interval_columns(y_column)
        axes.fill_between(x, profile[low_column], profile[high_column], color=plots.BLUE, alpha=0.18, lw=0)
    axes.set(ylabel=y_column.capitalize(), ylim=(0, 1.03))
    if result.budget is None:
        plots.draw_reference_line(axes, result.target, "target")


def _find_value_index(axis: DesignAxis, cell: Any) -> int:
    """Return the index on `axis` of the value that a table's `cell` holds."""
    matches = [has_varied_values({axis.key: cell}, {axis.key: value}) for value in axis.values]
    return matches.index(True)
