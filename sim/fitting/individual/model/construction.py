"""Observer models from a scenario, the participants' trials and the keys that the user frees or sets."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from sim.core.errors import InputError, format_option, suggest_name
from sim.fitting.effects.effect_keys import list_effect_traits
from sim.fitting.individual.likelihood.display_conditions import DisplayConditions, list_display_conditions
from sim.fitting.individual.model.observer_model import ObserverModel
from sim.fitting.individual.model.origin import set_origins
from sim.fitting.individual.model.selection import select_free_parameters
from sim.fitting.individual.participant_data import ParticipantAnswers
from sim.fitting.parameter_space import FreeParameters, ParameterSpace
from sim.fitting.ranges import validate_range
from sim.scenario.schema import Scenario

TRAIT_KEY_SUFFIXES = ("", ".median", ".mean")  # the centre of a distribution denotes its trait


def build_observer_models(
    scenarios: Mapping[str, Scenario],
    participants: Sequence[ParticipantAnswers],
    free: FreeParameters,
    overridden_keys: Collection[str],
) -> dict[str, ObserverModel]:
    """Return the model of each observer in `scenarios`. Every key of `free` must affect one of them.

    `scenarios` has a scenario per observer name. `free` has the dotted scenario keys that the user asked to
    fit, each with its bounds or None, and `overridden_keys` those whose values the user set.
    """
    requested_traits = _resolve_free_traits(list(scenarios.values()), free)
    models = {
        name: build_observer_model(scenario, participants, free, overridden_keys)
        for name, scenario in scenarios.items()
    }
    for trait in requested_traits:
        if not any(trait in model.space.keys for model in models.values()):
            raise InputError(
                f"{format_option('free', f'participant.{trait}')} has no effect on these trials under "
                f"{' or '.join(models)}"
            )
    return models


def build_observer_model(
    scenario: Scenario,
    participants: Sequence[ParticipantAnswers],
    free: FreeParameters,
    overridden_keys: Collection[str],
) -> ObserverModel:
    """Return the scenario's observer, with the free parameters to fit to `participants`.

    `free` has the dotted scenario keys that the user asked to fit, each with its bounds or None; if it is
    empty, the defaults are fitted. A trait in `overridden_keys`, which the user set, stays constant unless it
    is in `free`.
    """
    participants = [participant for participant in participants if participant.response_count]
    if not participants:
        raise InputError("these trials contain no response that can be fitted")
    display_conditions = list_display_conditions(scenario)
    cues_by_key = _map_display_keys_to_cues(display_conditions)
    estimated_cues = {cue for key, cue in cues_by_key.items() if key in free or not free}
    populations = set_origins(scenario.populations, [participant.answers for participant in participants])
    empty_space = ParameterSpace(keys=[], initial_values=np.empty(0), low=np.empty(0), high=np.empty(0))
    base_model = ObserverModel(populations, empty_space, display_conditions, estimated_cues)

    declared_traits = scenario.participant.declared_parameters
    requested_ranges = {}
    for key, bounds in free.items():
        trait = _find_trait(key, declared_traits)
        if trait and trait in populations[0].declared_parameters:
            requested_ranges[trait] = bounds
    fixed_traits = [trait for key in overridden_keys if (trait := _find_trait(key, declared_traits))]
    return select_free_parameters(
        base_model,
        participants,
        requested_ranges if free else None,
        fixed_traits,
        list_effect_traits(scenario),
    )


def _resolve_free_traits(scenarios: Sequence[Scenario], free: FreeParameters) -> list[str]:
    """Return the traits that `free` names. Raise `InputError` for an invalid key or range.

    `free` has the dotted scenario keys that the user asked to fit, each with its bounds or None. Keys of a
    display noise are valid, but name no trait.
    """
    scenarios_by_trait: dict[str, Scenario] = {}
    for scenario in scenarios:
        scenarios_by_trait |= dict.fromkeys(scenario.participant.declared_parameters, scenario)
    display_keys = _map_display_keys_to_cues(list_display_conditions(scenarios[0]))
    traits = []
    for scenario_key, bounds in free.items():
        if scenario_key in display_keys:
            continue
        trait = _find_trait(scenario_key, scenarios_by_trait)
        if trait is None:
            suggestion = suggest_name(scenario_key, [f"participant.{name}" for name in scenarios_by_trait])
            raise InputError(
                f"{format_option('free', scenario_key)}: an observer's fit frees each participant's own "
                f"traits, and estimates their variation between participants; {suggestion}"
            )
        if bounds:
            validate_range(scenarios_by_trait[trait], f"participant.{trait}", bounds)
        traits.append(trait)
    return traits


def _find_trait(scenario_key: str, traits: Collection[str]) -> str | None:
    """Return the one of `traits` that the dotted `scenario_key` names, or None if there is none.

    The trait `lapse` is named by `participant.lapse`, and by that key followed by `.median` or `.mean`.
    """
    for trait in traits:
        if any(scenario_key == f"participant.{trait}{suffix}" for suffix in TRAIT_KEY_SUFFIXES):
            return trait
    return None


def _map_display_keys_to_cues(conditions_by_group: Sequence[Sequence[DisplayConditions]]) -> dict[str, str]:
    """Return {dotted scenario key: name of the cue whose display noise that key sets}."""
    cues_by_key: dict[str, str] = {}
    for group_conditions in conditions_by_group:
        for conditions in group_conditions:
            cues_by_key |= dict.fromkeys(conditions.keys, conditions.cue)
    return cues_by_key
