"""A scenario's tests and their effects in words."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

import pandas as pd

from sim.introspection.analysis_context import build_analysis_context
from sim.protocols.analysis.context import AnalysisContext
from sim.protocols.analysis.measure_difference import EffectSize
from sim.protocols.analysis.step import Test
from sim.scenario.schema import Scenario


def format_test(scenario: Scenario, test_name: str) -> str:
    """Return a noun phrase that identifies a test, such as "the effect of blur on the weight"."""
    return format_tests(scenario)[test_name]


def format_tests(scenario: Scenario) -> dict[str, str]:
    """Return a distinct noun phrase for each test of `scenario`, by name.

    Tests that would share a phrase get the details that may distinguish them, and failing that their names.
    """
    context = build_analysis_context(scenario)
    steps = {name: scenario.get_test_step(name) for name in scenario.tests}
    phrases = {name: _format_labelled_test(context, step, name) for name, step in steps.items()}
    for name in _list_ambiguous_tests(phrases):
        phrases[name] += steps[name].format_test_details()
    for name in _list_ambiguous_tests(phrases):
        phrases[name] += f" (“{context.labels.format_name(steps[name].name)}”)"
    for name in _list_ambiguous_tests(phrases):
        phrases[name] += f" (test {scenario.tests.index(name) + 1})"
    return phrases


def format_effect(scenario: Scenario, test_name: str, row: Mapping[Any, Any]) -> str:
    """Return a clause on the size and direction of a test's effect, or "" if `row` has no effect.

    `row` is the test's row of a power table, with `effect` and possibly `contrast`, its levels and `ratio`.
    """
    effect, contrast, ratio = (
        math.nan if pd.isna(row.get(column)) else float(row[column])
        for column in ("effect", "contrast", "ratio")
    )
    if math.isnan(effect):
        return ""
    context = build_analysis_context(scenario)
    step = scenario.get_test_step(test_name)
    if math.isnan(ratio) and step.has_log_scale(context):
        ratio = math.exp(effect if math.isnan(contrast) else contrast)
    size = EffectSize(effect, contrast, ratio)
    if not math.isnan(contrast):
        size = size._replace(contrast_levels=row["contrast_levels"])
    return step.format_effect(context, test_name, size)


def _format_labelled_test(context: AnalysisContext, step: Test, test_name: str) -> str:
    """Return the phrase for `step`'s test `test_name`, with the label of that test or of the step.

    A step is often named for its measure or condition, and then its phrase has the label already.
    """
    phrase = step.format_test(context, test_name)
    labelled_names = [name for name in (test_name, step.name) if context.labels.has_label(name)]
    if not labelled_names:
        return phrase
    label = context.labels.format_name(labelled_names[0])
    if label in phrase:
        return phrase
    is_whole_test = labelled_names[0] == test_name or len(step.list_test_names(context.groups)) == 1
    return label if is_whole_test else f"{phrase} ({label})"


def _list_ambiguous_tests(phrases: Mapping[str, str]) -> list[str]:
    """Return the test names whose entry in `phrases` equals that of another test."""
    phrase_counts = Counter(phrases.values())
    return [name for name, phrase in phrases.items() if phrase_counts[phrase] > 1]
