"""The advice that a power table supports. It names tests and keys as the user types them."""

from collections.abc import Iterator, Sequence

import pandas as pd

from sim.core.errors import format_option
from sim.core.formatting import join_with_and
from sim.planning.grid import to_table_cells
from sim.results.null_review import Row, describe_unusable_tests
from sim.results.power_recommendation import CandidateDesign, Recommendation
from sim.results.rate_text import format_goal, format_group_suffix, get_interval_columns

MIN_REPORTED_EXCLUSIONS = 0.05  # mean participants per study


def describe_recommendation(recommendation: Recommendation, look_sizes: list[int], alpha: float) -> list[str]:
    """Return a line with the choice of design and its caveats, and for several tests a line on each alone.

    `look_sizes` are the participants per group at each interim look, if any.
    """
    design = recommendation.selected_design
    test_count = len(design.test_rows)
    subject = design.test_rows[0]["test"] if test_count == 1 else f"The {test_count} tests together"
    for key, value in to_table_cells(recommendation.assumed_values).items():
        subject += f", if {key} = {value}"

    sentences = []
    if design.unusable_tests:
        sentences.append("no sample size is recommended.")
        sentences += describe_unusable_tests(design.scenario, design.test_rows, alpha)
    else:
        sentences.append(_describe_choice(recommendation, look_sizes))
        if criteria := recommendation.format_exclusion_criteria():
            sentences.append(f"Designs that {criteria} were not considered.")
        if recommendation.is_undecided:
            sentences.append(
                f"{design.joint_row['reps']:,} studies are too few to decide, as the interval of a design "
                f"includes the target; raise {format_option('reps')}."
            )
    sentences += _describe_remaining_effects(design)
    sentences += _describe_singular_fits(design.test_rows)
    lines = [f"{subject}: {' '.join(sentences)}"]
    if test_count > 1:
        lines += _describe_single_tests(recommendation)
    return lines


def _describe_choice(recommendation: Recommendation, look_sizes: list[int]) -> str:
    """Return the sentence that names the selected design, or says that none reaches the target."""
    criterion = recommendation.criterion
    goal = format_goal(criterion, recommendation.target)
    design = recommendation.selected_design
    if pd.isna(design.joint_row[criterion]):
        return f"every study failed, so there is no {criterion} to report."
    design_text = _format_design(design, recommendation.design_keys, look_sizes)
    if len(recommendation.designs) == 1:
        verdict = "reaches" if recommendation.sufficient_designs else "does not reach"
        return f"{design_text} {verdict} {goal}. No other design was tried."
    if not recommendation.sufficient_designs:
        return f"no design on the grid reaches {goal}; the best that was tried is {design_text}."

    sizes = [other_design.joint_row["n"] for other_design in recommendation.designs]
    has_unequal_groups = any(isinstance(size, str) for size in sizes)  # such as "8 + 12"
    if recommendation.design_keys or has_unequal_groups:
        advice = f"of the {len(sizes)} designs tried, the cheapest that reaches {goal} is {design_text}."
    else:
        size_list = join_with_and(map(str, sizes))
        advice = f"of the sizes tried ({size_list}), the smallest that reaches {goal} is {design_text}."
    if has_unequal_groups:
        return advice
    smallest_design = min(recommendation.sufficient_designs, key=lambda candidate: candidate.joint_row["n"])
    if smallest_design is not design:
        advice += (
            f" The smallest is {_format_design(smallest_design, recommendation.design_keys, look_sizes)}."
        )
    if smallest_design.joint_row["n"] == min(sizes) < max(sizes):
        advice += " Fewer participants may do as well."
    return advice


def _format_size(design: CandidateDesign, design_keys: list[str], size_text: str = "") -> str:
    """Format the sample size of `design`, or `size_text` in its place, and its values of `design_keys`."""
    size = design.joint_row["n"]
    text = f"n = {size_text or size}"
    if not isinstance(size, str):  # unequal groups are such as "8 + 12"
        text += format_group_suffix(design.scenario)
    cells = to_table_cells(design.varied_values)
    return text + "".join(f", {key} = {cells[key]}" for key in design_keys)


def _format_design(design: CandidateDesign, design_keys: list[str], look_sizes: list[int]) -> str:
    """Format the sample size and `design_keys` of `design`, with its rates and lab hours in parentheses."""
    row = design.joint_row
    criterion = "assurance" if pd.notna(row.get("assurance")) else "power"
    low_column, high_column = get_interval_columns(criterion)
    details = [f"{criterion} {row[criterion]:.2f}, {row[low_column]:.2f} to {row[high_column]:.2f}"]
    if criterion == "assurance":
        details.append(f"power {row['power']:.2f}")
    if row.get("excluded", 0) >= MIN_REPORTED_EXCLUSIONS:
        details.append(f"on average {row['analysed']:.1f} participants analysed")
    if look_sizes:
        size = f"looking at {_format_size(design, design_keys, join_with_and(map(str, look_sizes)))}"
        details.append(f"on average n = {row['mean_n']:.1f} and {row['lab_hours']:,.1f} lab hours")
    else:
        size = _format_size(design, design_keys)
        details.append(f"{row['lab_hours']:,.1f} lab hours")
    return f"{size} ({'; '.join(details)})"


def _describe_single_tests(recommendation: Recommendation) -> Iterator[str]:
    """Yield a line with the cheapest design in which each test alone reaches the target.

    A test is omitted from a design that does not reproduce its effect in the pilot.
    """
    criterion = recommendation.criterion
    candidates_by_test: dict[str, list[tuple[CandidateDesign, Row]]] = {}
    for design in recommendation.designs:
        unreproduced_tests = design.unreproduced_tests
        for row in design.test_rows:
            if row["test"] in unreproduced_tests:
                continue
            candidates = candidates_by_test.setdefault(row["test"], [])
            if row[criterion] >= recommendation.target:
                candidates.append((design, row))
    if not candidates_by_test:
        return

    tests_by_location: dict[str, list[str]] = {}
    for test_name, candidates in candidates_by_test.items():
        location = "in no design"
        if candidates:
            cheapest_design, _ = min(candidates, key=lambda candidate: candidate[1]["lab_hours"])
            location = f"at {_format_size(cheapest_design, recommendation.design_keys)}"
        tests_by_location.setdefault(location, []).append(test_name)
    clauses = [f"{join_with_and(names)} {location}" for location, names in tests_by_location.items()]
    line = (
        f"Where each test alone reaches {format_goal(criterion, recommendation.target)}: "
        f"{'; '.join(clauses)}."
    )
    if not recommendation.is_recommended:
        line += f" Name the tests that must succeed with {format_option('test')}."
    yield line


def _describe_singular_fits(test_rows: Sequence[Row]) -> Iterator[str]:
    """Yield a sentence on the rate of singular mixed models in a design's `test_rows`, if there were any."""
    rates = [row["singular"] / row["reps"] for row in test_rows if row.get("singular", 0) > 0]
    if rates:
        qualifier = "Up to " if len(set(rates)) > 1 else ""
        yield (
            f"{qualifier}{max(rates):.0%} of the fits were singular, and were tested all the same: "
            "the data did not show every random effect of the model."
        )


def _describe_remaining_effects(design: CandidateDesign) -> Iterator[str]:
    """Yield a sentence for each reason why the null leaves tests of `design` a true effect."""
    tests_by_reason: dict[str, list[str]] = {}
    for row in design.test_rows:
        if pd.notna(row.get("null_leaves")):
            tests_by_reason.setdefault(row["null_leaves"].rstrip("."), []).append(row["test"])
    for reason, test_names in tests_by_reason.items():
        subject = "It" if len(design.test_rows) == 1 else join_with_and(test_names)
        verb, pronoun = ("has", "it") if len(test_names) == 1 else ("have", "them")
        yield (
            f"{subject} {verb} no false-positive rate, as the null leaves {pronoun} a true effect: {reason}."
        )
