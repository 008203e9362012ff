"""The `null_hypothesis` of a fitted scenario, which must also remove the effects that the fit added."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sim.fitting.effects.display_noise import list_noise_contrasts
from sim.fitting.effects.effect_keys import list_group_keys
from sim.fitting.effects.scenario_values import (
    CENTRE_SUFFIXES,
    get_centre_suffix,
    get_effective_value,
    is_set_by_null,
    load_null_scenario_if_valid,
)
from sim.fitting.ranges import get_trait
from sim.participants.population import Population
from sim.scenario.loading import load
from sim.scenario.schema import Scenario


class _Centre(NamedTuple):
    """A number in a scenario, or the median or mean of a distribution."""

    key: str  # dotted
    value: Any


def extend_null_hypothesis(
    initial: Scenario, fitted: Scenario, fitted_keys: Collection[str]
) -> dict[str, Any]:
    """Return the overrides for `fitted` that equate the conditions and groups that the initial null equates.

    A scenario's `null_hypothesis` is the overrides, by scenario key (dotted path), that remove its tested
    effects. `initial` is the scenario from which the fit started, and `fitted_keys` are the keys that it
    estimated. A missing or invalid null hypothesis is returned unchanged.
    """
    initial_null_scenario = load_null_scenario_if_valid(initial)
    if not initial.null_hypothesis or initial_null_scenario is initial:
        return initial.null_hypothesis
    null_overrides = _extend_to_groups(initial, fitted_keys) | initial.null_hypothesis
    for comparable_keys in _list_comparable_keys(initial, fitted, fitted_keys):
        initial_null_values = {key: _get_centre(initial_null_scenario, key).value for key in comparable_keys}
        for null_value in dict.fromkeys(initial_null_values.values()):
            equal_keys = [key for key in comparable_keys if initial_null_values[key] == null_value]
            scenario_with_null = fitted.model_copy(update={"null_hypothesis": null_overrides})
            null_overrides = null_overrides | _compute_equalizing_values(scenario_with_null, equal_keys)
    return null_overrides


def _list_comparable_keys(
    initial: Scenario, fitted: Scenario, fitted_keys: Collection[str]
) -> list[Sequence[str]]:
    """Return the sets of keys that hold one quantity in different conditions, cues or groups.

    `initial` and `fitted` are the scenario before and after the fit. All keys are dotted paths in them. A
    noise contrast has the keys of one cue's display noise in each condition, and a trait is a participant
    parameter.
    """
    key_traits = dict.fromkeys(get_trait(fitted, key) for key in fitted_keys)
    traits = [trait for trait in key_traits if trait]
    key_sets: list[Sequence[str]] = [contrast.keys for contrast in list_noise_contrasts(initial)]
    key_sets += [_list_across_cues(initial, trait) for trait in traits]
    key_sets += [_list_across_groups(fitted, trait, fitted_keys) for trait in traits]
    return key_sets


def _list_across_groups(scenario: Scenario, trait: str, fitted_keys: Collection[str]) -> list[str]:
    """Return each group's scenario key (dotted path) of the participant parameter `trait`.

    A group is included only if the parameter's constant value, median or mean is among `fitted_keys`.
    """
    distribution, _limits = scenario.participant.declared_parameters[trait]
    if type(distribution) not in CENTRE_SUFFIXES:
        return []
    centre_keys = [key for key in list_group_keys(scenario, trait) if key in fitted_keys]
    return [key.removesuffix(".median").removesuffix(".mean") for key in centre_keys]


def _extend_to_groups(initial: Scenario, fitted_keys: Collection[str]) -> dict[str, Any]:
    """Return the null hypothesis's overrides of shared values, repeated for each group fitted separately.

    `initial` is the scenario before the fit. A group gets the override if its version of that scenario key
    (dotted path), or a field below it, is among `fitted_keys`.
    """
    group_overrides = {}
    for null_key, null_value in initial.null_hypothesis.items():
        for group in initial.groups:
            group_key = f"participant.groups.{group}.{null_key.removeprefix('participant.')}"
            if any(f"{fitted_key}.".startswith(f"{group_key}.") for fitted_key in fitted_keys):
                group_overrides[group_key] = null_value
    return group_overrides


def _list_across_cues(initial: Scenario, trait: str) -> list[str]:
    """Return the dotted keys of a cue's `trait`, such as `cues.size.noise`, for every cue of `initial`.

    Conditions may be cues, which the null hypothesis then equates. The result is empty unless `trait` belongs
    to a cue and the null hypothesis sets it.
    """
    if not trait.startswith("cues.") or not is_set_by_null(initial, f"participant.{trait}"):
        return []
    _section, _cue, field = trait.split(".", 2)
    cue_traits = [f"cues.{cue}.{field}" for cue in initial.participant.cues]
    declared_traits = initial.participant.declared_parameters
    return [f"participant.{cue_trait}" for cue_trait in cue_traits if cue_trait in declared_traits]


def _get_centre(scenario: Scenario, scenario_key: str) -> _Centre:
    """Return the dotted path and the value of the number, or the distribution's centre, at `scenario_key`.

    The centre is the median or mean. `trait` is the participant parameter to which the path belongs, if any.
    """
    trait = get_trait(scenario, scenario_key)
    if trait and scenario_key.endswith(trait):
        scenario_key += get_centre_suffix(_get_population(scenario, scenario_key), trait)
    return _Centre(scenario_key, get_effective_value(scenario, scenario_key))


def _get_population(scenario: Scenario, scenario_key: str) -> Population:
    """Return the population of the group that `scenario_key` (a dotted path) names, or the shared one."""
    for group, population in zip(scenario.groups, scenario.populations, strict=True):
        if scenario_key.startswith(f"participant.groups.{group}."):
            return population
    return scenario.participant


def _compute_equalizing_values(fitted: Scenario, scenario_keys: Sequence[str]) -> dict[str, float]:
    """Return the further overrides that make `scenario_keys` equal under the null hypothesis.

    The keys are dotted paths in the scenario `fitted`, whose `null_hypothesis` is a dict of overrides. The
    common value is the fitted one of the first key that the null does not set. If the null sets all of them,
    they are equal already. A distribution is represented by its centre (median or mean).
    """
    keys_not_in_null = [key for key in scenario_keys if not is_set_by_null(fitted, key)]
    if len(scenario_keys) < 2 or not keys_not_in_null:
        return {}
    null_scenario = load(fitted, set=fitted.null_hypothesis)
    centres = dict(_get_centre(null_scenario, key) for key in scenario_keys)
    _centre_key, common_value = _get_centre(null_scenario, keys_not_in_null[0])
    # Every protocol key (a display noise) is included even if it is equal already, so that the null still
    # holds after `--set` or `--vary` of one of them.
    return {
        key: common_value
        for key, value in centres.items()
        if value != common_value or key.startswith("protocol.")
    }
