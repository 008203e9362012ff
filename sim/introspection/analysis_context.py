"""The units and scales of a scenario's measures and effects."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from sim.introspection.dry_run import get_dry_run_cohort
from sim.protocols.analysis.context import AnalysisContext, Derivation
from sim.scenario.schema import Scenario


def build_analysis_context(scenario: Scenario) -> AnalysisContext:
    """Return what the steps of `scenario` need to describe themselves."""
    derivations: dict[str, Derivation] = {}
    for step in scenario.analysis_steps:
        step.register_derivation(derivations)
    labels = scenario.display_labels
    first_protocol = next(iter(scenario.protocol.group_protocols.values()))
    return AnalysisContext(
        replace(labels, units=first_protocol.extend_labels(labels).units),
        scenario.groups,
        derivations,
        scenario.protocol.get_measure_unit,
        partial(get_dry_run_cohort, scenario),
    )


def get_measure_unit(
    scenario: Scenario, measure: str, levels: Mapping[str, Sequence[str]] = frozendict()
) -> str:
    """Return the unit of a built-in or derived `measure`, or "" if it has none or it is unknown.

    `levels` restricts the cells, as in `Protocol.get_measure_unit`.
    """
    return build_analysis_context(scenario).get_unit(measure, levels)
