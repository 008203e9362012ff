"""Explain why a key has no effect: find the other keys that override it or disable it."""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import BaseModel

from sim.core.key_paths import iterate_leaves
from sim.introspection.probe import PROBED_SECTIONS, ScenarioProbe
from sim.protocols.protocol import USER_NAMED_SECTIONS
from sim.scenario.schema import Scenario
from sim.simulation.failures import SimulationError

NONZERO_PROBE_VALUE = 0.25  # enables a mechanism that a parameter of 0 disables


def find_masking_keys(scenario: Scenario, scenario_key: str) -> list[str]:
    """Return the other scenario keys because of which `scenario_key` has no effect.

    A scenario key is a dotted path, such as `participant.lapse`. The returned keys override `scenario_key` or
    disable its mechanism. If none is found, return the keys that define the stimuli, or else `protocol.kind`.
    For a key outside `PROBED_SECTIONS`, return a phrase for the error message instead.
    """
    section, _, inner_key = scenario_key.partition(".")
    if section not in PROBED_SECTIONS:
        return ["its purpose: no simulated study depends on it"]
    scenario_data = scenario.to_dict()
    overriding_keys = _find_overriding_keys(scenario_data, scenario_key)
    if section == "participant":
        group_keys = [leaf_key for leaf_key in overriding_keys if leaf_key.startswith("participant.groups.")]
        masking_keys = group_keys or _find_disabling_keys(scenario, inner_key)
    else:
        optional_keys = _iterate_enabled_optional_keys(scenario.protocol, inner_key.split("."), section)
        masking_keys = overriding_keys or list(optional_keys)
    stimulus_keys = [
        f"protocol.{name}"
        for name in ("cues", *USER_NAMED_SECTIONS)
        if name != "groups" and scenario_data["protocol"].get(name)
    ]
    return masking_keys or stimulus_keys or ["protocol.kind"]


def _find_overriding_keys(scenario_data: dict[str, Any], scenario_key: str) -> list[str]:
    """Return the scenario keys that override `scenario_key` at a deeper level, as in a phase or a group.

    They are the other dotted paths in its section that have a value, and contain its path within the section.
    """
    section, _, inner_key = scenario_key.partition(".")
    return [
        leaf_key
        for leaf_key, value in iterate_leaves(scenario_data[section], section)
        if value not in (None, [], {})
        and f".{inner_key}." in f"{leaf_key}."
        and not leaf_key.startswith(scenario_key)
    ]


def _iterate_enabled_optional_keys(section: Any, path: list[str], section_key: str) -> Iterator[str]:
    """Yield the scenario keys beside `path` that default to None but are set, such as a staircase.

    `section` is the part of a scenario at the dotted `section_key`, and `path` has the names that lead from
    it to a key. The siblings at every level of `path` are searched.
    """
    if not path:
        return
    next_name, *remaining_path = path
    if isinstance(section, BaseModel):
        for name, field in type(section).model_fields.items():
            if name != next_name and field.default is None and getattr(section, name) is not None:
                yield f"{section_key}.{name}"
        section = vars(section)
    if isinstance(section, dict):
        yield from _iterate_enabled_optional_keys(
            section.get(next_name), remaining_path, f"{section_key}.{next_name}"
        )


def _find_disabling_keys(scenario: Scenario, participant_key: str) -> list[str]:
    """Return the scenario key of the first model choice or zero parameter that disables a parameter.

    `participant_key` is that parameter's dotted path under `participant`. The list is empty if nothing is
    found.
    """
    if scenario.participant_class:
        return ["participant.model"]
    probe = ScenarioProbe(scenario)
    for candidate_key, enabling_values in _list_enabling_values(probe, participant_key).items():
        variants = probe.iterate_valid_variants(candidate_key, enabling_values)
        if any(ScenarioProbe(variant).has_effect(f"participant.{participant_key}") for variant in variants):
            return [f"participant.{candidate_key}"]
    # Some keys need a second change too, such as a prior's variance while its correlation is zero.
    if _is_read_only_by_other_observers(probe, participant_key):
        return ["participant.observer"]
    return []


def _list_enabling_values(probe: ScenarioProbe, participant_key: str) -> dict[str, Sequence[str | float]]:
    """Return the settings that might give `participant_key` an effect, as values to try by key.

    All keys are dotted paths under `participant`. The values are the other options of each model choice, and
    a nonzero value for each zero parameter in the same section as `participant_key`. Only keys that the
    simulated participants of `probe` read are included.
    """
    values_by_key: dict[str, Sequence[str | float]] = dict(probe.model_alternatives)
    section_prefix = f"{participant_key.partition('.')[0]}."
    for name, (value, _valid_range) in probe.scenario.participant.declared_parameters.items():
        if value == 0 and name.startswith(section_prefix):
            values_by_key[name] = [NONZERO_PROBE_VALUE]
    # The options of `hand.engine` are meant to give the same grasps, and one of them is slow.
    candidate_keys = probe.accessed_keys - {participant_key, "hand.engine"}
    return {name: values for name, values in values_by_key.items() if name in candidate_keys}


def _is_read_only_by_other_observers(probe: ScenarioProbe, participant_key: str) -> bool:
    """Return whether another observer model reads a parameter that the scenario's observer does not.

    `participant_key` is that parameter's dotted path under `participant`.
    """
    if "observer" not in probe.accessed_keys or participant_key in probe.accessed_keys:
        return False
    variants = probe.iterate_valid_variants("observer", probe.model_alternatives["observer"])
    try:
        return any(participant_key in ScenarioProbe(variant).accessed_keys for variant in variants)
    except SimulationError:  # that observer cannot do this task
        return False
