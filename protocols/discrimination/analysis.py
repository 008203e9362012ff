"""The default tests of a `discrimination` protocol."""

from sim.protocols.analysis.anova import Anova
from sim.protocols.analysis.step import Step
from sim.protocols.scheduling.factors import list_between_factors
lazy from sim.protocols.discrimination.protocol import Discrimination


def build_default_tests(protocol: Discrimination) -> list[Step]:
    """Return ANOVAs of the log thresholds: one per condition if there are factors, and otherwise one."""
    conditions_by_phase = [protocol.list_tested_conditions(phase) for phase in protocol.phases]
    conditions_by_test_phase = [condition_names for condition_names in conditions_by_phase if condition_names]
    if protocol.factors:
        return _build_factor_anovas(protocol, conditions_by_test_phase)
    return _build_condition_anova(protocol, conditions_by_test_phase)


def _build_condition_anova(protocol: Discrimination, conditions_by_phase: list[list[str]]) -> list[Step]:
    """Return the ANOVA by group, phase and condition, over the conditions that every phase tests.

    `conditions_by_phase` holds the names of the conditions that each test phase tests. If no condition is in
    every phase, all tested conditions are compared, without the factor `phase`. `between` and `within` are
    the between- and within-participant factors; without any, the result is empty.
    """
    between = list_between_factors(protocol.groups)
    within = []
    condition_names = [
        name
        for name in protocol.conditions
        if all(name in phase_conditions for phase_conditions in conditions_by_phase)
    ]
    if not condition_names:
        condition_names = [
            name
            for name in protocol.conditions
            if any(name in phase_conditions for phase_conditions in conditions_by_phase)
        ]
    elif len(conditions_by_phase) > 1:
        within.append("phase")
    if len(condition_names) > 1:
        if protocol.design == "between":
            between.append("condition")
        else:
            within.append("condition")
    if not condition_names or not (between or within):
        return []
    where = {} if protocol.groups else {"condition": condition_names}  # groups may override the conditions
    return [
        Anova(name="threshold", measure="threshold", log=True, where=where, between=between, within=within)
    ]


def _build_factor_anovas(protocol: Discrimination, conditions_by_phase: list[list[str]]) -> list[Step]:
    """Return an ANOVA for each condition, by the phases that test it and the factors that it crosses."""
    factors_by_condition = {cell.condition: list(cell.levels) for cell, _ in protocol.cells}
    between = list_between_factors(protocol.groups)
    steps: list[Step] = []
    for name, factors in factors_by_condition.items():
        phase_count = sum(name in phase_conditions for phase_conditions in conditions_by_phase)
        within = ["phase"] if phase_count > 1 else []
        within += [factor for factor in factors if len(protocol.factors[factor]) > 1]
        if within:
            where = {"condition": [name]}
            steps.append(
                Anova(name=name, measure="threshold", log=True, where=where, between=between, within=within)
            )
    return steps
