"""The fixes that changed what a release computes from the same trials. CHANGELOG.md has the details."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from sim.protocols.analysis.step import Test
from sim.scenario.schema import Scenario


class ResultChange(NamedTuple):
    """A fix in `release` that changes the results of the scenarios that it `applies_to`."""

    release: str
    table: str  # the result table that differs whenever the fix has an effect
    applies_to: Callable[[Scenario], bool]
    description: str


def _has_kind(scenario: Scenario, *kinds: str) -> bool:
    """Return whether any protocol or subprotocol of `scenario` has one of `kinds`."""
    protocols = scenario.protocol.group_protocols.values()
    return any(task.kind in kinds for protocol in protocols for task in protocol.get_subprotocols().values())


def _has_test(scenario: Scenario, test_type: str) -> bool:
    """Return whether the analysis of `scenario` has a step with `test: test_type`."""
    return any(isinstance(step, Test) and step.test == test_type for step in scenario.analysis_steps)


RESULT_CHANGES = [
    ResultChange(
        "0.3.0",
        "measures",
        lambda scenario: _has_kind(scenario, "discrimination", "questions"),
        "a steep curve keeps its PSE, and a curve with many uneven levels is fitted from another start",
    ),
    ResultChange(
        "0.3.0",
        "measures",
        lambda scenario: _has_kind(scenario, "questions"),
        "measures are pooled over a factor that names stimuli, and `bias` has one baseline",
    ),
    ResultChange(
        "0.3.0",
        "participants",
        lambda scenario: True,
        "a missing value omits a participant only from the tests that need it",
    ),
    ResultChange(
        "0.3.0",
        "tests",
        lambda scenario: _has_test(scenario, "glmm"),
        "a mixed model's reference level, degrees of freedom, formula and trials were corrected",
    ),
    ResultChange(
        "0.3.0",
        "tests",
        lambda scenario: _has_test(scenario, "race_model"),
        "the race model's p does not depend on the order of more than 12 participants",
    ),
    ResultChange(
        "0.3.0",
        "tests",
        lambda scenario: len(scenario.groups) > 1 and _has_test(scenario, "t"),
        "Welch's test has no Bayes factor where unequal variances would make it misleading",
    ),
]


def find_result_changes(scenario: Scenario, differing_tables: Collection[str]) -> list[ResultChange]:
    """Return the changes since the release that saved `scenario` that can explain `differing_tables`."""
    saved_release = _parse_release(scenario.versions.get("virtual-participants", ""))
    if not saved_release:
        return []
    return [
        change
        for change in RESULT_CHANGES
        if saved_release < _parse_release(change.release)
        and change.table in differing_tables
        and change.applies_to(scenario)
    ]


def _parse_release(version: str) -> list[int]:
    """Return the numeric major, minor and patch components of `version`, for comparison."""
    return [int(part) for part in version.split(".")[:3] if part.isdecimal()]
