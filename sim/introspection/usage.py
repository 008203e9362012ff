"""The keys under `participant` that a scenario's runs read, for tables, reports and fits."""

import weakref
from collections.abc import Mapping
from typing import NamedTuple

from sim.core.key_paths import is_within_key
from sim.introspection.probe import GROUP_PREFIX_PATTERN, ScenarioProbe
from sim.scenario.schema import Scenario
from sim.simulation.failures import SimulationError
from sim.simulation.participants import ParticipantId, SimulatedParticipant

# If neither of these observers changes a response, no trial has two cues and all observers are equivalent.
EXTREME_OBSERVERS = ("full_fusion", "independent")


class ScenarioUsage(NamedTuple):
    """The parameters and choices of model of a scenario, as keys under `participant`."""

    declared_keys: frozenset[str]
    used_keys: frozenset[str]  # those that a run reads


_usage_by_scenario_id: dict[int, ScenarioUsage] = {}  # by `id`, since a scenario is not hashable


def get_scenario_usage(
    scenario: Scenario, dry_run_results: Mapping[ParticipantId, SimulatedParticipant] | None = None
) -> ScenarioUsage:
    """Return the dotted paths under `participant` that `scenario` declares, and those that a run reads.

    The result is cached for as long as the scenario exists. The first call simulates a participant of each
    group, unless `dry_run_results` has them.
    """
    scenario_id = id(scenario)
    if scenario_id not in _usage_by_scenario_id:
        _usage_by_scenario_id[scenario_id] = _measure_usage(
            ScenarioProbe(scenario, participant_count=1, dry_run_results=dry_run_results)
        )
        weakref.finalize(scenario, _usage_by_scenario_id.pop, scenario_id)
    return _usage_by_scenario_id[scenario_id]


def get_used_participant_keys(
    scenario: Scenario, dry_run_results: Mapping[ParticipantId, SimulatedParticipant] | None = None
) -> frozenset[str]:
    """Return the parameters and choices of model under `participant` that a run of `scenario` reads."""
    return get_scenario_usage(scenario, dry_run_results).used_keys


def is_key_used(scenario: Scenario, scenario_key: str) -> bool:
    """Return False if `scenario_key` concerns only participant parameters or models that no run reads.

    A scenario key is a dotted path, such as `participant.lapse`. Any key outside `participant` counts as
    used.
    """
    section, _, inner_key = scenario_key.partition(".")
    if section != "participant":
        return True
    ungrouped_key = GROUP_PREFIX_PATTERN.sub("", inner_key)
    usage = get_scenario_usage(scenario)
    related_keys = [
        declared_key
        for declared_key in usage.declared_keys
        if is_within_key(ungrouped_key, declared_key) or is_within_key(declared_key, ungrouped_key)
    ]
    return not related_keys or not usage.used_keys.isdisjoint(related_keys)


def _measure_usage(probe: ScenarioProbe) -> ScenarioUsage:
    """Find the parameters and model choices, as dotted keys, that the participants of `probe` read.

    If their simulation fails, assume that all are read.
    """
    declared_keys = frozenset([*probe.scenario.participant.declared_parameters, *probe.model_alternatives])
    try:
        used_keys = frozenset(probe.accessed_keys)
    except SimulationError:
        return ScenarioUsage(declared_keys, declared_keys)
    if "observer" in used_keys and not _has_observer_effect(probe):
        used_keys -= {"observer"}
    return ScenarioUsage(declared_keys, used_keys)


def _has_observer_effect(probe: ScenarioProbe) -> bool:
    """Return whether one of `EXTREME_OBSERVERS` gives other results than the scenario's observer."""
    return any(
        probe.differs_from(probe.override_participant_key("observer", observer))
        for observer in EXTREME_OBSERVERS
        if observer != probe.scenario.participant.observer
    )
