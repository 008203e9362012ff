"""Describe a scenario's analysis for a Methods section."""

from collections.abc import Collection, Sequence

from sim.core.formatting import join_with_and
from sim.introspection.analysis_context import build_analysis_context
from sim.protocols.analysis.phrases import MethodsSentence
from sim.protocols.analysis.step import Step
from sim.scenario.schema import Scenario

REPLACEMENT_CLAUSE = (
    "A participant who was excluded, or who lacked a value that a test needed, was replaced by a new one, "
    "until at most twice the planned number had been recruited"
)


def describe_analysis(scenario: Scenario, test_names: Collection[str] | None = None) -> str:
    """Describe the rules of `scenario` and then its tests: all of them, or only those in `test_names`.

    A rule is a step that runs no test, such as an exclusion or a derived measure. With `test_names`, a
    derived measure is described only if a described step uses it.
    """
    context = build_analysis_context(scenario)
    rules = []
    tests = []
    for step in scenario.analysis_steps:
        step_test_names = step.list_test_names(scenario.groups)
        if not step_test_names:
            rules.append(step)
        elif test_names is None or any(name in test_names for name in step_test_names):
            tests.append(step)
    if test_names is not None:
        rules = _drop_unused_derivations(rules, tests)

    sentences = [rule.format_methods(context) for rule in rules]
    if scenario.cohort.replace:
        group_suffix = " in a group" if len(scenario.groups) > 1 else ""
        sentences.append(MethodsSentence(REPLACEMENT_CLAUSE + group_suffix))
    sentences += [test.format_methods(context) for test in tests]
    if not tests:
        sentences.append(MethodsSentence("No statistical test was run"))
    return _join_sentences(sentences)


def _drop_unused_derivations(rules: Sequence[Step], tests: Sequence[Step]) -> list[Step]:
    """Return `rules` without the derived measures that neither `tests` nor another remaining rule uses."""
    used_measures = {""}  # the derived measure of a rule that derives none
    for step in (*tests, *rules):
        if not step.get_derived_measure():
            used_measures.update(step.list_used_measures())
    for rule in reversed(rules):  # a formula can name only the measures that were derived before it
        if rule.get_derived_measure() in used_measures:
            used_measures.update(rule.list_used_measures())
    return [rule for rule in rules if rule.get_derived_measure() in used_measures]


def _join_sentences(sentences: Sequence[MethodsSentence]) -> str:
    """Join `sentences`, merging those with one clause: "We tested x by a t test and by a sign test."."""
    endings_by_clause: dict[str, list[str]] = {}
    for clause, ending in sentences:
        endings = endings_by_clause.setdefault(clause, [])
        if ending:
            endings.append(ending)
    return " ".join(
        f"{clause} {join_with_and(endings)}." if endings else f"{clause}."
        for clause, endings in endings_by_clause.items()
    )
