"""The tests on which no design may be planned, by the studies under the null and by the pilot checks."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from sim.results.pilot_check_text import describe_unreproduced_tests, find_unreproduced_tests
from sim.scenario.schema import Scenario

type Row = Mapping[Any, Any]

MAX_NULL_RATE_RATIO = 2  # to alpha, of the lower limit of a rate of significant studies under the null


def has_excess_false_positives(test_row: Row, alpha: float) -> bool:
    """Return whether the false-positive rate in a power table's `test_row` is clearly far above `alpha`."""
    return bool(test_row.get("false_positives_low", 0) > MAX_NULL_RATE_RATIO * alpha)


def is_significant_under_null(test_row: Row, alpha: float) -> bool:
    """Return whether the null leaves the test of `test_row` a true effect, which is often significant."""
    has_remaining_effect = pd.notna(test_row.get("null_leaves"))
    return has_remaining_effect and bool(test_row["null_significant_low"] > MAX_NULL_RATE_RATIO * alpha)


def find_unusable_tests(scenario: Scenario, test_rows: Sequence[Row], alpha: float) -> list[str]:
    """Return the tests because of which a design must not be recommended, whatever its power.

    `test_rows` are the design's rows of a power table, for tests that must all succeed. A test is unusable if
    `scenario` does not reproduce its effect in the pilot, or if `find_null_failures` returns it.
    """
    unreproduced_tests = find_unreproduced_tests(scenario, [row["test"] for row in test_rows])
    return list(dict.fromkeys([*unreproduced_tests, *find_null_failures(scenario, test_rows, alpha)]))


def find_null_failures(scenario: Scenario, test_rows: Sequence[Row], alpha: float) -> list[str]:
    """Return the tests of a design's `test_rows` that are significant too often under the null.

    One is a test with excess false positives. Another is a test that the null is meant for, if all tests stay
    significant under the null: their success would then be no evidence against it.
    """
    if invalid_tests := [row["test"] for row in test_rows if has_excess_false_positives(row, alpha)]:
        return invalid_tests
    if not all(is_significant_under_null(row, alpha) for row in test_rows):
        return []
    has_other_tests = len(scenario.tests) > len(test_rows)
    unusable_tests = []
    for row in test_rows:
        is_target_of_null = not has_other_tests or _is_reduced_by_null(row)
        if is_target_of_null and not scenario.get_null_leaves_reason(row["test"]):
            unusable_tests.append(row["test"])
    return unusable_tests


def describe_unusable_tests(scenario: Scenario, test_rows: Sequence[Row], alpha: float) -> Iterator[str]:
    """Yield the advice on the tests that `find_unusable_tests` finds in `test_rows`."""
    if unreproduced_tests := find_unreproduced_tests(scenario, [row["test"] for row in test_rows]):
        yield describe_unreproduced_tests(unreproduced_tests)
    null_failures = find_null_failures(scenario, test_rows, alpha)
    for row in test_rows:
        if row["test"] not in null_failures:
            continue
        study_count = row.get("false_positives_reps", row["reps"])
        if has_excess_false_positives(row, alpha):
            yield (
                f"Do not plan on this test, {row['test']}: {row['false_positives']:.0%} of the "
                f"{study_count:,} studies under the null are significant. It is invalid, or "
                "`null_hypothesis` does not remove all of its effect."
            )
        else:
            yield (
                f"{row['test']} is significant in {row['null_significant']:.0%} of the {study_count:,} "
                "studies under the null, so its success would be no evidence against the null. Test an "
                "unbiased measure; or, if the null is not meant for this test, list the test under "
                "`null_leaves`."
            )


def _is_reduced_by_null(test_row: Row) -> bool:
    """Return whether the effect in `test_row` is clearly nearer to 0 under the null than in the scenario."""
    max_null_effect = max(abs(test_row["null_effect_low"]), abs(test_row["null_effect_high"]))
    return bool(max_null_effect < max(test_row["effect_low"], -test_row["effect_high"]))
