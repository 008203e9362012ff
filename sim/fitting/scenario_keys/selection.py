"""The keys that a fit to trials estimates: the requested or default ones, and every effect key."""

from typing import NamedTuple

from sim.fitting.effects.display_noise import NoiseContrast
from sim.fitting.effects.effect_keys import list_effect_keys, list_estimable_contrasts, list_group_keys
from sim.fitting.effects.scenario_values import write_keys
from sim.fitting.parameter_space import (
    FreeParameters,
    list_noise_keys,
    list_stored_keys,
    resolve_default_keys,
    resolve_free_keys,
    validate_has_keys,
)
from sim.fitting.ranges import Bounds, get_trait
from sim.participants.distributions import Lognormal, Normal
from sim.scenario.schema import Scenario


class KeySelection(NamedTuple):
    """The keys of a fit to trials."""

    ranges: dict[str, Bounds | None]  # each key outside of `contrasts`, with the user's range, if any
    contrasts: list[NoiseContrast]
    effect_keys: list[str]


def select_keys(scenario: Scenario, free: FreeParameters) -> tuple[Scenario, KeySelection]:
    """Return an equivalent of `scenario` in which every scenario key to fit is explicit, and those keys.

    They are dotted paths: those of `free` (or the defaults), and the `effect_keys`, which set a tested
    difference between conditions or groups. `ranges` maps each to the user's range, or to None for the
    default. A contrast is a set of display-noise keys that are fitted jointly with their cue's noise, so they
    are removed from `ranges`.
    """
    effect_keys = list_effect_keys(scenario)
    scenario = write_keys(scenario, effect_keys)
    ranges = _list_requested_keys(scenario, free)
    ranges |= {key: ranges.get(key) for key in effect_keys}
    contrasts = []
    for contrast in list_estimable_contrasts(scenario):
        if any(ranges[key] for key in contrast.keys):  # the user's ranges replace the contrast
            ranges = {key: bounds for key, bounds in ranges.items() if bounds or key not in contrast.keys}
        elif noise_keys := list_cue_noise_keys(scenario, contrast.cue):
            contrasts.append(contrast)
            ranges = {key: ranges.get(key) for key in (*ranges, *noise_keys) if key not in contrast.keys}
    validate_has_keys(ranges)
    return write_keys(scenario, ranges), KeySelection(ranges, contrasts, effect_keys)


def _list_requested_keys(scenario: Scenario, free: FreeParameters) -> dict[str, Bounds | None]:
    """Map the scenario keys (dotted paths) of `free`, or else the default ones, to their search ranges.

    None stands for the default range. A key that is a participant parameter's value, median or mean is
    replaced by that key of every group.
    """
    if free:
        ranges = resolve_free_keys(scenario, free)
    else:
        default_keys = [*list_stored_keys(scenario), *list_noise_keys(scenario)]
        ranges = resolve_default_keys(scenario, default_keys)
    expanded_ranges: dict[str, Bounds | None] = {}
    for key, bounds in ranges.items():
        trait = get_trait(scenario, key)
        is_centre = key.removeprefix(f"participant.{trait}") in ("", ".median", ".mean")
        # The shape learners' parameters trade off, so groups differ only in the effect keys among them.
        if trait and is_centre and not trait.startswith("shapes."):
            for group_key in list_group_keys(scenario, trait):
                expanded_ranges[group_key] = ranges.get(group_key) or bounds
        else:
            expanded_ranges[key] = bounds or expanded_ranges.get(key)
    return expanded_ranges


def list_cue_noise_keys(scenario: Scenario, cue: str) -> list[str]:
    """Return the scenario key (dotted path) of the noise of `cue` in each group.

    The result is empty unless that noise is a number, a normal or a lognormal distribution in every group.
    """
    trait = f"cues.{cue}.noise"
    for population in scenario.populations:
        noise, _limits = population.declared_parameters.get(trait, (None, None))
        if not isinstance(noise, float | Normal | Lognormal):
            return []
    return list_group_keys(scenario, trait)
