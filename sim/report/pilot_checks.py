"""The table and the sentences on the predictive checks, for the reports of `fit`."""

from collections.abc import Hashable, Iterator

from sim.core.formatting import join_with_and
from sim.protocols.report import Table
from sim.results.effect_text import format_tests
from sim.results.pilot_check_text import (
    CHANGED_VALUES_NOTE,
    describe_correction,
    describe_mean_squared_z,
    find_unreproduced_tests,
    has_unchecked_values,
)
from sim.results.pilot_tables import build_check_table
from sim.scenario.schema import Scenario

HEADINGS: dict[Hashable, str] = {
    "observed": "Pilot",
    "low": "Lower 95% limit",
    "high": "Upper 95% limit",
}


def build_check_section(scenario: Scenario) -> Table:
    """Return the table of each test's effect in the pilot against its prediction. It may have no rows."""
    qualifier = ", with the correction for model discrepancy" if scenario.discrepancy else ""
    sentences = [
        f"Each test's effect in the pilot, beside that in simulated studies of the pilot's size{qualifier}.",
        *describe_mean_squared_z(scenario),
    ]
    if has_unchecked_values(scenario):
        sentences.append(CHANGED_VALUES_NOTE)
    return Table("Predictive checks", build_check_table(scenario), " ".join(sentences), headings=HEADINGS)


def describe_fit_checks(scenario: Scenario) -> Iterator[str]:
    """Yield a sentence on any correction for model discrepancy, and one on the checks that failed."""
    yield from describe_correction(scenario)
    if test_names := find_unreproduced_tests(scenario, scenario.tests):
        phrases = format_tests(scenario)
        yield (
            "The fitted scenario does not reproduce the pilot's result for "
            f"{join_with_and(phrases[name] for name in test_names)}, so no sample size will be recommended "
            f"for {'that test' if len(test_names) == 1 else 'those tests'}."
        )
