"""The report of `power`."""

from collections.abc import Callable, Iterator
from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np
import pandas as pd

from sim.core.formatting import format_count, join_with_and
from sim.protocols.report import Table
from sim.report import methods
from sim.report.discrepancy_charts import build_discrepancy_charts
from sim.report.justification import SPENDING_NAMES, iterate_power_justifications
from sim.report.outcome_text import format_null_hypothesis
from sim.report.page import ReportPage
from sim.report.power_charts import build_look_charts, build_power_charts
from sim.results.analysis_methods import describe_analysis
from sim.results.power import PowerResult, drop_secondary_columns
from sim.results.procedure import describe_procedure
from sim.results.rate_text import format_group_suffix, get_interval_columns
from sim.results.setting_text import format_key, format_value
from sim.scenario.schema import Scenario

MAX_JUSTIFICATIONS = 12
RATE_COLUMNS = ("power", "assurance", "false_positives", "null_significant")
COLUMN_NOTES = {
    "mean_n": "A study has n participants at most, and mean n on average.",
    "effect": "The effect is the simulated population's: a difference, or for more than two levels a "
    "partial η².",
    "ratio": "For a log measure, the ratio is the difference, or the largest contrast, on the original "
    "scale.",
    "assurance": "Assurance is the probability of a significant result in the expected direction, "
    "given the uncertainty in the fitted parameters.",
    "false_positives": "False positives are the significant studies under the scenario's null hypothesis, "
    "where that removes the test's effect; for an equivalence test, at its bound.",
    "singular": "Singular counts the mixed models with a variance of 0 or a correlation of ±1.",
    "wrong_sign": "Wrong sign is the proportion of significant results that point against the mean effect.",
    "excluded": "The participants analysed and excluded, in all groups, and the lab hours are means per "
    "study.",
}


def build_page(result: PowerResult) -> ReportPage:
    """Return the contents of the report of `result`."""
    table = result.table
    studies = format_count(int(table["reps"].max()), "simulated study", "simulated studies")
    basis = f"{studies} for each design, at α = {result.alpha:g}; intervals are 95% Wilson intervals."
    if table["failed"].any():
        basis += (
            f" Up to {table['failed'].max():,} of them failed or had no defined test, "
            "and count as not significant."
        )
    test_names = list(pd.unique(table["test"]))
    page = ReportPage(
        kind="Power analysis",
        title=result.scenario.title,
        answer=result.conclusions(),
        basis=basis,
        charts=list(build_look_charts(result) if len(result.looks) else build_power_charts(result)),
        tables=list(_build_tables(result)),
        methods=[
            _describe_simulation(result, studies),
            _describe_variants(
                result,
                lambda scenario: [methods.describe_population(scenario), *describe_procedure(scenario)],
            ),
            _describe_variants(result, lambda scenario: [describe_analysis(scenario, test_names)]),
        ],
        seed=result.scenario.seed,
        justification=list(islice(iterate_power_justifications(result), MAX_JUSTIFICATIONS)),
    )
    scenarios = [scenario for _, scenario in result.variants]
    corrected_scenario = next((scenario for scenario in scenarios if scenario.discrepancy), scenarios[0])
    return page.add_folded_charts(build_discrepancy_charts(corrected_scenario))


def format_power_table(table: pd.DataFrame, varied_keys: list[str]) -> pd.DataFrame:
    """Return `table` for display: each rate as "rate [low, high]", without the secondary columns."""
    display_table = drop_secondary_columns(table)
    for rate_column in RATE_COLUMNS:
        if rate_column not in display_table:
            continue
        low_column, high_column = get_interval_columns(rate_column)
        estimates = zip(
            table[rate_column], display_table.pop(low_column), display_table.pop(high_column), strict=True
        )
        display_table[rate_column] = [
            "–" if np.isnan(value) else f"{value:.3f} [{low:.3f}, {high:.3f}]"
            for value, low, high in estimates
        ]
    unused_failure_columns = [
        name for name in display_table.columns if name.endswith("failed") and not table[name].any()
    ]
    display_table[varied_keys] = display_table[varied_keys].astype(str)  # as given, not rounded
    return display_table.drop(columns=unused_failure_columns)


def _build_tables(result: PowerResult) -> Iterator[Table]:
    """Yield the power table, any looks and Bayes factors, and the parameters."""
    text_dtypes = dict.fromkeys(result.varied, str)
    column_notes = [note for column, note in COLUMN_NOTES.items() if column in result.table]
    if result.joint_table is not result.table:
        joint_note = "The proportion of studies in which every test is significant."
        yield Table("All tests together", format_power_table(result.joint_table, result.varied), joint_note)
    yield Table("Power", format_power_table(result.table, result.varied), " ".join(column_notes))
    if len(result.looks):
        yield Table("Looks", result.looks.astype(text_dtypes), result.describe_looks().replace("`", ""))
    bayes_factors = result.get_bayes_factor_table()
    if len(bayes_factors):
        prior_note = "Each study's Bayes factor is the JZS one, with a Cauchy prior of scale 0.707."
        note = f"{prior_note} {result.describe_bayes_factors()}"
        yield Table("Bayes factors", bayes_factors.astype(text_dtypes), note)
    yield _merge_parameter_sections(result)


def _merge_parameter_sections(result: PowerResult) -> Table:
    """Return one parameter table for all variants, in which a varied key has all of its values."""
    sections = [methods.build_parameter_section(scenario) for _, scenario in result.variants]
    rows_by_key = pd.concat([section.rows for section in sections]).groupby("key", sort=False, as_index=False)
    return sections[0]._replace(rows=rows_by_key.agg(_join_distinct))


def _join_distinct(texts: pd.Series[str]) -> str:
    """Join the distinct non-empty `texts` with semicolons."""
    return "; ".join(filter(None, dict.fromkeys(texts)))


def _describe_simulation(result: PowerResult, study_count_phrase: str) -> str:
    """Return a paragraph on what was simulated and how each rate of the power table was counted.

    `study_count_phrase` is such as "200 simulated studies".
    """
    table = result.table
    tests = join_with_and(table["test"].map(result.test_phrases))
    group_suffix = format_group_suffix(result.scenario)
    if len(result.looks):  # a sequential design, with interim analyses
        sizes = join_with_and(map(str, result.look_sizes))
        sentences = [
            f"Power is the proportion of {study_count_phrase} that crossed a boundary, for {tests}.",
            f"Each was tested after {sizes} participants{group_suffix}, and spent α = {result.alpha:g} "
            f"by Lan and DeMets's function of the {SPENDING_NAMES[result.spending]} type.",
        ]
    else:
        sizes = join_with_and(map(str, table["n"]))
        sentences = [
            f"Power is the proportion of {study_count_phrase} in which p < {result.alpha:g}, for {tests}.",
            f"Each study was planned with {sizes} participants{group_suffix}.",
        ]
    if table["excluded"].any():
        extremes = (table["analysed"].min(), table["analysed"].max())
        size_range = " to ".join(dict.fromkeys(f"{size:.1f}" for size in extremes))
        sentences.append(f"After exclusions, a test had {size_range} participants in all, on average.")
    for key in result.varied:
        value_texts = [format_value(scenario, key, values[key]) for values, scenario in result.variants]
        sentences.append(
            f"We varied {format_key(result.scenario, key)}: {'; '.join(dict.fromkeys(value_texts))}."
        )
    if "assurance" in table:
        sentences.append(
            "For assurance, each study drew its population from the uncertainty of the fitted parameters, "
            "and counted only if it was significant in the direction of the scenario's own effect."
        )
    if "false_positives" in table:
        nulls = dict.fromkeys(format_null_hypothesis(scenario) for _, scenario in result.variants)
        sentences.append(f"False positives were counted in studies in which {', or '.join(nulls)}.")
    return " ".join(sentences)


def _describe_variants(result: PowerResult, describe_scenario: Callable[[Scenario], list[str]]) -> str:
    """Return one paragraph with the distinct sentences that `describe_scenario` gives for all variants.

    A variant is the scenario at one point of the grid of varied keys; a point maps each key to its value. A
    sentence that applies only to some variants is prefixed with their values.
    """
    all_points = [varied_values for varied_values, _ in result.variants]
    descriptions = [describe_scenario(scenario) for _, scenario in result.variants]
    interleaved_sentences = chain.from_iterable(zip_longest(*descriptions))
    sentences = []
    for sentence in dict.fromkeys(filter(None, interleaved_sentences)):
        matching_points = [
            point
            for point, description in zip(all_points, descriptions, strict=True)
            if sentence in description
        ]
        sentences.append(_format_condition(result.scenario, matching_points, all_points) + sentence)
    return " ".join(sentences)


def _format_condition(
    scenario: Scenario, matching_points: list[dict[str, Any]], all_points: list[dict[str, Any]]
) -> str:
    """Return a prefix with the values that distinguish `matching_points` from `all_points`, if any.

    A point maps each varied key to its value in one design. The prefix is empty if all points match, and
    otherwise such as "(With the lapse rate at 0 or 0.1:) ".
    """
    if len(matching_points) == len(all_points):
        return ""
    conditions = []
    for key in all_points[0]:
        matching_values = dict.fromkeys(format_value(scenario, key, point[key]) for point in matching_points)
        all_values = {format_value(scenario, key, point[key]) for point in all_points}
        if len(matching_values) < len(all_values):
            conditions.append(f"{format_key(scenario, key)} at {' or '.join(matching_values)}")
    return f"(With {join_with_and(conditions)}:) " if conditions else "(In some designs:) "
