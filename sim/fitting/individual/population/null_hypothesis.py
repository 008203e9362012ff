"""The null hypothesis of a scenario that was fitted participant by participant.

A fit may find differences that the starting scenario lacked, or with the other sign. Whatever is equal under
the starting scenario's null must be equal under the fitted scenario's. Here the common value is that of the
pooled population; a fit of scenario keys has no such population, and uses one of its fitted keys.
"""

from collections.abc import Mapping, Sequence
from itertools import chain
from statistics import fmean
from typing import Any

from sim.fitting.effects.scenario_values import load_null_scenario_if_valid
from sim.fitting.individual.likelihood.display_conditions import list_display_sds
from sim.fitting.individual.model.observer_model import ObserverModel
from sim.fitting.individual.population.group_keys import to_group_protocol_key
from sim.scenario.schema import Scenario


def build_null_hypothesis(
    scenario: Scenario,
    model: ObserverModel,
    pooled_traits: Mapping[str, Any],
    display_sds: Mapping[int, Mapping[str, float]],
) -> dict[str, Any]:
    """Return the overrides that remove from the fitted scenario the effect that `scenario`'s null removes.

    `pooled_traits` are the fitted distributions of all groups together. `display_sds` has, by the index of
    each fitted group, the fitted display noise by its key in that group's protocol. The result is by dotted
    scenario key.
    """
    null_scenario = load_null_scenario_if_valid(scenario)
    if null_scenario is scenario or null_scenario.groups != scenario.groups:
        return scenario.null_hypothesis
    overrides = _build_display_noise_overrides(null_scenario, model, display_sds) | scenario.null_hypothesis
    overrides |= _build_quality_overrides(null_scenario, pooled_traits)
    if len(scenario.groups) == 1 and not scenario.participant.groups:
        return overrides
    return _add_group_overrides(null_scenario, overrides, pooled_traits, list(display_sds))


def _add_group_overrides(
    null_scenario: Scenario,
    overrides: Mapping[str, Any],
    pooled_traits: Mapping[str, Any],
    group_indices: Sequence[int],
) -> dict[str, Any]:
    """Return `overrides` with one value in all groups for each trait that they share under the null.

    `overrides` are the null hypothesis's values by dotted key. `pooled_traits` has each trait's distribution
    fitted to all groups together, and `group_indices` the groups that were fitted. If the groups are
    identical under the null, their own sections are removed instead.
    """
    populations = null_scenario.populations
    declarations = [population.model_dump(exclude={"groups"}) for population in populations]
    if _is_constant(declarations):
        shared_overrides = {
            scenario_key: value
            for scenario_key, value in overrides.items()
            if not scenario_key.startswith("participant.groups")
        }
        return shared_overrides | {"participant.groups": {}, "uncertainty": None}
    group_overrides = {
        scenario_key: value
        for scenario_key, value in overrides.items()
        if scenario_key != "participant.groups"
    }
    for trait, pooled_value in pooled_traits.items():
        trait_declarations = [population.declared_parameters[trait] for population in populations]
        if _is_constant([declared_value for declared_value, _limits in trait_declarations]):
            common_value = overrides.get(f"participant.{trait}", pooled_value)
            for group_index in group_indices:
                group_overrides[f"participant.groups.{null_scenario.groups[group_index]}.{trait}"] = (
                    common_value
                )
    return group_overrides


def _build_display_noise_overrides(
    null_scenario: Scenario, model: ObserverModel, display_sds: Mapping[int, Mapping[str, float]]
) -> dict[str, float]:
    """Return a common display noise for the conditions, or else the groups, that are equal under the null.

    `display_sds` has the fitted noise by group index and protocol key. The result is by dotted scenario key:
    equal conditions get the null's smallest noise, and equal groups the mean of their fitted values.
    """
    protocols = null_scenario.protocol.group_protocols.values()
    overrides = {}
    for group_index, fitted_sds in display_sds.items():
        for conditions in model.list_estimated_conditions(group_index):
            null_sds_by_group = [list_display_sds(protocol, conditions.cue) for protocol in protocols]
            are_conditions_equal = len(set(null_sds_by_group[group_index])) == 1
            are_groups_equal = len(protocols) > 1 and _is_constant(null_sds_by_group)
            for protocol_key in conditions.keys:
                group_key = to_group_protocol_key(null_scenario, group_index, protocol_key)
                if are_conditions_equal:
                    overrides[group_key] = min(chain.from_iterable(null_sds_by_group))
                elif are_groups_equal:
                    overrides[group_key] = fmean(
                        sds.get(protocol_key, fitted_sds[protocol_key]) for sds in display_sds.values()
                    )
    return overrides


def _build_quality_overrides(null_scenario: Scenario, fitted_traits: Mapping[str, Any]) -> dict[str, float]:
    """Return a common value for the `noise_at` keys of each cue whose qualities are equal under the null.

    A quality is a named level of a cue's reliability, and `noise_at` has its noise multiplier. A cue is
    skipped unless one of its multipliers is in `fitted_traits`.
    """
    overrides: dict[str, float] = {}
    for cue_name, sense in null_scenario.participant.cues.items():
        multipliers: list[Any] = []
        for population in null_scenario.populations:
            multipliers += population.cues[cue_name].noise_at.values()
        traits = [f"cues.{cue_name}.noise_at.{quality}" for quality in sense.noise_at]
        if _is_constant(multipliers) and fitted_traits.keys() & traits:
            common_value = null_scenario.participant.compute_quantile_traits(z=0)[traits[0]]
            overrides |= {f"participant.{trait}": common_value for trait in traits}
    return overrides


def _is_constant(values: Sequence[Any]) -> bool:
    """Return whether all `values` are equal. They need not be hashable."""
    return all(value == values[0] for value in values)
