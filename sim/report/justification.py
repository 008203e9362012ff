"""The paragraph that justifies a design in a preregistration. Its results come from the result's tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from sim import __version__
from sim.core.formatting import format_count, format_number, join_with_and
from sim.planning.power_table import DEFAULT_EVIDENCE_THRESHOLD
from sim.report.methods import describe_origins
from sim.report.outcome_text import OutcomeText
from sim.results.analysis_methods import describe_analysis
from sim.results.effect_text import format_tests
from sim.results.null_review import Row, find_null_failures
from sim.results.pilot_check_text import find_unreproduced_tests
from sim.results.power_recommendation import Recommendation
from sim.results.procedure import describe_procedure
from sim.results.rate_text import format_goal, format_group_suffix
from sim.results.setting_text import format_key, format_setting, format_value
from sim.scenario.schema import Scenario
lazy from sim.results.design import DesignResult
lazy from sim.results.power import PowerResult

SPENDING_NAMES = {"obrien_fleming": "O'Brien–Fleming", "pocock": "Pocock"}
MAX_LISTED_VALUES = 8  # of a varied key


@dataclass(frozen=True)
class _Plan:
    """A design, and how it was chosen."""

    outcomes: OutcomeText
    # Why no sample size is recommended, as a clause, or "" if this design's is.
    objection: str
    # The sentences on how the design was chosen, and on when the study stops.
    selection_sentences: Sequence[str]
    stopping_sentences: Sequence[str] = ()
    assumed_values: Mapping[str, Any] = frozendict()
    # The mean hours of a sequential study that runs to its last look.
    last_look_hours: float | None = None


def iterate_power_justifications(result: PowerResult) -> Iterator[str]:
    """Yield the paragraph for all tests of `result` together, under each assumption that was varied."""
    for recommendation in result.recommendations:
        design = recommendation.selected_design
        outcomes = OutcomeText(
            design.scenario, design.joint_row, design.test_rows, result.alpha, result.evidence
        )
        looks = result.select_looks(design.varied_values)
        plan = _Plan(
            outcomes,
            objection=_find_power_objection(recommendation, outcomes),
            selection_sentences=list(_describe_grid(recommendation)),
            stopping_sentences=list(_describe_stopping_rule(result, looks, outcomes)) if len(looks) else (),
            assumed_values=recommendation.assumed_values,
            last_look_hours=looks["lab_hours"].iloc[-1] if len(looks) else None,
        )
        yield _build_paragraph(plan)


def build_design_justification(result: DesignResult) -> str:
    """Return the paragraph for the design that a search selected."""
    test_rows = result.tests.to_dict("records")
    joint_row = {"max_lab_hours": test_rows[0]["max_lab_hours"]} | result.recommended_row
    outcomes = OutcomeText(
        result.candidate_scenario, joint_row, test_rows, result.alpha, DEFAULT_EVIDENCE_THRESHOLD
    )
    objection = ""
    if result.unusable_tests:
        objection = _format_test_objection(outcomes)
    elif not result.is_recommended:
        objection = f"the search did not establish that any design reaches {result.advice.goal}"
    is_ranked = not find_unreproduced_tests(outcomes.scenario, outcomes.test_names)
    return _build_paragraph(_Plan(outcomes, objection, [result.describe_selection()] if is_ranked else []))


def _build_paragraph(plan: _Plan) -> str:
    """Return the justification of one design: the decision, the study, the simulation and its results."""
    outcomes = plan.outcomes
    scenario = outcomes.scenario
    test_names = outcomes.test_names
    sentences = [
        *_describe_decision(plan),
        *describe_procedure(scenario),
        describe_analysis(scenario, test_names),
        outcomes.describe_success_criterion(),
        *plan.stopping_sentences,
        *describe_origins(scenario, test_names),
        *outcomes.describe_effects(),
        *outcomes.describe_pilot_checks(),
        *plan.selection_sentences,
        *outcomes.describe_power(),
        *outcomes.describe_null(),
        outcomes.describe_exclusions(),
        f"The simulations used virtual-participants {__version__} (seed {scenario.seed}).",
    ]
    return " ".join(sentences)


def _describe_decision(plan: _Plan) -> Iterator[str]:
    """Yield the sample size and its hours, or why none is recommended, and the assumption behind that."""
    scenario, row = plan.outcomes.scenario, plan.outcomes.joint_row
    sample = _format_sample(scenario, row)
    hours = _format_hours(row, plan.last_look_hours)
    if plan.objection:
        yield f"We recommend no sample size, because {plan.objection}."
        is_ranked = not find_unreproduced_tests(scenario, plan.outcomes.test_names)
        design = "the best candidate" if is_ranked else "a simulated design, only as an illustration"
        yield f"The rest of this paragraph describes {design}, with {sample}{hours}."
    else:
        yield f"We will recruit {sample}{hours}."
    assumptions = [
        format_setting(scenario, key, value) for key, value in plan.assumed_values.items() if key != "seed"
    ]
    if assumptions:
        yield f"This assumes that {join_with_and(assumptions)}."
    if not plan.objection:
        yield "We simulated the study as follows, and will run and analyse it in the same way."


def _format_sample(scenario: Scenario, row: Row) -> str:
    """Return the sample size in `row` of a power table, with the names of any groups."""
    groups = [scenario.display_labels.format_name(group) for group in scenario.groups]
    if isinstance(row["n"], str):  # unequal groups, such as "8 + 12"
        sizes = [f"{size} ({group})" for size, group in zip(row["n"].split(" + "), groups, strict=True)]
        return f"participants in groups of {join_with_and(sizes)}"
    sample = format_count(row["n"], "participant")
    if len(groups) > 1:
        sample += f" in each of {len(groups)} groups ({join_with_and(groups)})"
    is_sequential = "mean_n" in row
    return f"at most {sample}" if is_sequential else sample


def _format_hours(row: Row, last_look_hours: float | None) -> str:
    """Return a clause with the expected and the maximum lab hours in `row` of a power table, if any ran.

    `last_look_hours` is the mean of a sequential study that runs to its last look.
    """
    if pd.isna(row["lab_hours"]):
        return ""
    expected_hours = format_number(row["lab_hours"])
    noun = "hour" if expected_hours == "1" else "hours"
    stated_hours = expected_hours
    clause = f"{expected_hours} {noun} in the lab in all"
    if last_look_hours is not None and format_number(last_look_hours) != expected_hours:
        stated_hours = format_number(last_look_hours)
        clause += f", or {stated_hours} if the study runs to its last look"
    max_hours = format_number(row["max_lab_hours"])
    if max_hours != stated_hours:
        clause += f" (at most {max_hours} in any simulated study)"
    return f", for {clause}" if max_hours == expected_hours else f", for an expected {clause}"


def _find_power_objection(recommendation: Recommendation, outcomes: OutcomeText) -> str:
    """Return a clause on why `recommendation`, whose design has `outcomes`, has no sample size, or ""."""
    design = recommendation.selected_design
    if design.unusable_tests:
        return _format_test_objection(outcomes)
    if recommendation.is_recommended:
        return ""
    goal = format_goal(recommendation.criterion, recommendation.target)
    qualifier = " for all tests together" if len(design.test_rows) > 1 else ""
    if len(recommendation.designs) == 1:
        return f"the only simulated design did not reach {goal}{qualifier}"
    return f"none of the simulated designs reached {goal}{qualifier}"


def _format_test_objection(outcomes: OutcomeText) -> str:
    """Return a clause on why some tests of the design with `outcomes` are unusable."""
    scenario = outcomes.scenario
    test_phrases = format_tests(scenario)
    clauses = []
    if test_names := find_unreproduced_tests(scenario, outcomes.test_names):
        tests = join_with_and(test_phrases[name] for name in test_names)
        clauses.append(f"the fitted model did not reproduce the pilot's result for {tests}")
    if test_names := find_null_failures(scenario, outcomes.test_rows, outcomes.alpha):
        tests = join_with_and(test_phrases[name] for name in test_names)
        verb = "was" if len(test_names) == 1 else "were"
        clauses.append(f"{tests} {verb} significant too often under the null hypothesis")
    return ", and because ".join(clauses)


def _describe_grid(recommendation: Recommendation) -> Iterator[str]:
    """Yield sentences on the designs that `power` simulated, and on why the selected one was chosen."""
    design = recommendation.selected_design
    scenario = design.scenario
    goal = format_goal(recommendation.criterion, recommendation.target)
    if len(recommendation.designs) > 1:
        sizes = [str(other_design.joint_row["n"]) for other_design in recommendation.designs]
        axes = [f"{_format_values(sizes)} participants{format_group_suffix(scenario)}"]
        for key in recommendation.design_keys:
            values = [other_design.varied_values[key] for other_design in recommendation.designs]
            value_texts = [format_value(scenario, key, value) for value in values]
            axes.append(f"{format_key(scenario, key)} at {_format_values(value_texts)}")
        yield f"We simulated designs with {', and with '.join(axes)}."
        if recommendation.is_recommended:
            criteria = recommendation.format_exclusion_criteria()
            qualifier = f", other than any that {criteria}" if criteria else ""
            yield f"Of those that reached {goal}{qualifier}, this one took the fewest hours."
    elif recommendation.is_recommended:
        yield f"We simulated only this design, and it reached {goal}."
    choices = [format_setting(scenario, key, design.varied_values[key]) for key in recommendation.design_keys]
    if choices:
        yield f"In this design, {join_with_and(choices)}."
    if recommendation.is_undecided:
        yield f"The simulated studies were too few to be sure which designs reach {goal}."


def _format_values(texts: Sequence[str]) -> str:
    """List the distinct `texts`, or name the first and the last if there are many."""
    distinct_texts = list(dict.fromkeys(texts))
    if len(distinct_texts) > MAX_LISTED_VALUES:
        return f"values from {distinct_texts[0]} to {distinct_texts[-1]}"
    return join_with_and(distinct_texts)


def _describe_stopping_rule(result: PowerResult, looks: pd.DataFrame, outcomes: OutcomeText) -> Iterator[str]:
    """Describe the interim analyses in `looks`, which are the rows of `result.looks` for one design."""
    group_suffix = format_group_suffix(outcomes.scenario)
    tests_by_boundaries: dict[str, list[str]] = {}
    for test_name, test_looks in looks.groupby("test", sort=False):
        *interim_boundaries, final_boundary = (format_number(level) for level in test_looks["p_below"])
        boundaries = f"{', '.join(interim_boundaries)} and {final_boundary} in turn"
        tests_by_boundaries.setdefault(boundaries, []).append(str(test_name))
    boundary_phrases = list(tests_by_boundaries)
    if len(tests_by_boundaries) > 1:  # one-sided and two-sided tests
        boundary_phrases = [
            f"{text} for {outcomes.format_references(tests)}" for text, tests in tests_by_boundaries.items()
        ]
    condition = "every test has had a p below" if outcomes.has_several_tests else "p is below"
    sizes = join_with_and(map(str, result.look_sizes))
    yield (
        f"The data are tested after {sizes} participants{group_suffix}, and the study stops as soon as "
        f"{condition} its boundary: {'; '.join(boundary_phrases)} (Lan and DeMets's alpha spending, of the "
        f"{SPENDING_NAMES[result.spending]} type)."
    )
    yield f"On average it stops after {outcomes.joint_row['mean_n']:.1f} participants{group_suffix}."
