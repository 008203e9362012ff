"""The models, such as observers, between which a scenario's tested effect lies."""

from sim.core.key_paths import get_value
from sim.fitting.effects.display_noise import has_stimulus_contrast
from sim.fitting.effects.scenario_values import (
    get_effective_value,
    is_set_by_null,
    load_null_scenario_if_valid,
)
from sim.introspection.probe import ScenarioProbe
from sim.introspection.usage import get_used_participant_keys
from sim.participants.observers import OBSERVERS
from sim.scenario.schema import Scenario

EXTREME_OBSERVERS = ("full_fusion", "independent")
COMBINATION_MEASURES = ("weight", "bias", "pse")


def list_candidate_models(scenario: Scenario) -> list[dict[str, str]]:
    """Return the scenario's own model and then its alternatives, each as {dotted scenario key: name}.

    A selector is a key under `participant` that names a model, such as `observer`. The alternative is the
    model of `null_hypothesis`. If that is the scenario's own or there is no null, a selector that carries the
    effect has its other options as alternatives; for `observer`, only the `EXTREME_OBSERVERS`.
    """
    null_scenario = load_null_scenario_if_valid(scenario)
    null_overrides: dict[str, str] = {}
    alternatives = []
    for selector, options in ScenarioProbe(scenario).model_alternatives.items():
        if selector not in get_used_participant_keys(scenario):
            continue
        if overrides := _find_null_overrides(scenario, null_scenario, selector):
            null_overrides |= overrides
        elif _is_effect_selector(scenario, selector):
            for option in options:
                if selector != "observer" or option in EXTREME_OBSERVERS:
                    alternatives.append({f"participant.{selector}": option})
    if null_overrides:
        alternatives.insert(0, null_overrides)

    initial_model: dict[str, str] = {}
    for overrides in alternatives:
        initial_model |= {key: get_effective_value(scenario, key) for key in overrides}
    return [initial_model, *(initial_model | overrides for overrides in alternatives)]


def _find_null_overrides(scenario: Scenario, null_scenario: Scenario, selector: str) -> dict[str, str]:
    """Return the values in `null_scenario` that differ from `scenario`, by dotted key, for `selector`.

    `selector` is a key under `participant` that names a model, such as `observer`. It is looked up both in
    the shared section and in each group that overrides it.
    """
    scenario_keys = [f"participant.{selector}"]
    for group_name, group_overrides in scenario.participant.groups.items():
        if get_value(group_overrides, selector):
            scenario_keys.append(f"participant.groups.{group_name}.{selector}")
    null_values = {key: get_effective_value(null_scenario, key) for key in scenario_keys}
    return {key: value for key, value in null_values.items() if value != get_effective_value(scenario, key)}


def _is_effect_selector(scenario: Scenario, selector: str) -> bool:
    """Return whether a tested effect depends on `selector`, a key under `participant` that names a model.

    With a `null_hypothesis`, it does if that names it. Without one, the timing model always counts, and a
    built-in observer counts if conditions differ in their cues or a measure of cue combination is analysed.
    """
    if scenario.null_hypothesis:
        return is_set_by_null(scenario, f"participant.{selector}")
    if selector != "observer" or scenario.participant.observer not in OBSERVERS:
        return selector == "timing.model"
    measures = scenario.get_analysed_measures()
    return has_stimulus_contrast(scenario) or not measures.isdisjoint(COMBINATION_MEASURES)
