"""Sentences on whether the effect that a test examines was fitted, calibrated, assumed or set by the user."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from sim.core.formatting import format_count, join_with_and
from sim.fitting.effects.effect_keys import list_effect_keys
from sim.report.population_text import format_origin, is_default
from sim.results.model_parameters import ModelParameter
from sim.results.setting_text import format_key
from sim.scenario.origin_record import SMALLEST_EFFECT_ORIGIN, resolve_origins
from sim.scenario.origins import ASSUMED, Origin, OriginKind
from sim.scenario.schema import Scenario

MAX_NAMED_KEYS = 3
KIND_PHRASES: dict[OriginKind, str] = {
    "fitted": "fitted to data",
    "calibrated": "calibrated to published results",
    "paper": "taken from the literature",
    "changed": "set by us",
    "assumed": "assumed",
}


def describe_effect_origins(
    scenario: Scenario, test_names: Sequence[str], parameters: Sequence[ModelParameter]
) -> Iterator[str]:
    """Yield sentences on the origin of the effects in the tests `test_names`.

    `parameters` are those of `scenario`. A difference between conditions, phases or groups is traced to the
    values that make them differ. Any other effect may depend on all the parameters.
    """
    subject = "The tested effect" if len(test_names) == 1 else "Each tested effect"
    kinds = {
        origin.kind
        for parameter in parameters
        for _, origin in parameter.leaves
        if origin != ASSUMED or parameter.is_choice or not is_default(parameter)
    }
    are_all_comparisons = all(
        scenario.get_test_step(name).get_hypothesis().compares_levels for name in test_names
    )
    if kinds <= {"assumed", "changed"}:
        yield f"{subject} was assumed, not estimated from data."
    elif are_all_comparisons and (effect_origins := _find_effect_origins(scenario, parameters)):
        yield _describe_traced_effects(scenario, len(test_names), effect_origins)
    else:
        yield f"{subject} follows from the model and these values, which were {_format_kinds(kinds)}."
    if scenario.uncertainty and scenario.uncertainty.smallest_effect:
        yield (
            "The pilot's effect was replaced by the smallest that would interest us: a ratio of "
            f"{scenario.uncertainty.smallest_effect:g} between the highest and the lowest sensory noise."
        )


def _find_effect_origins(scenario: Scenario, parameters: Sequence[ModelParameter]) -> dict[str, Origin]:
    """Return, by dotted key, the origins of the values on which the differences in `scenario` depend.

    They are the effect keys that `fit` would estimate, a model that the null hypothesis replaces, and any of
    `parameters` that was changed, since the effect is then no longer the fitted one. The result is empty if
    an effect key is from a paper: that is a constant of the model, which does not set the effect's size.
    """
    origins = resolve_origins(scenario)
    effect_origins = {}
    for key in list_effect_keys(scenario):
        if key in origins:
            effect_origins[key] = origins[key]
        elif key.startswith("participant.groups."):  # the group is assumed not to differ
            effect_origins[key] = ASSUMED
    if not effect_origins or any(origin.kind == "paper" for origin in effect_origins.values()):
        return {}
    for parameter in parameters:
        is_replaced_model = parameter.is_choice and parameter.name in scenario.null_hypothesis
        for leaf, origin in parameter.leaves:
            if is_replaced_model or origin.kind == "changed":
                effect_origins[leaf.key] = origin
    return effect_origins


def _describe_traced_effects(scenario: Scenario, test_count: int, origins: Mapping[str, Origin]) -> str:
    """Return the sentence on `test_count` differences, which depend on the values with `origins` by key."""
    subject = "The tested effect was" if test_count == 1 else "The tested effects were"
    if set(origins.values()) == {SMALLEST_EFFECT_ORIGIN}:
        return f"{subject} set by us, not estimated."
    keys_by_phrase: dict[str, list[str]] = {}
    for key, origin in origins.items():
        keys_by_phrase.setdefault(format_origin(origin), []).append(key)
    if len(keys_by_phrase) == 1:
        [(phrase, keys)] = keys_by_phrase.items()
        return f"{subject} {phrase}, through {_format_keys(scenario, keys)}."
    parts = [
        f"{_format_keys(scenario, keys)}, which {'was' if len(keys) == 1 else 'were'} {phrase}"
        for phrase, keys in keys_by_phrase.items()
    ]
    kinds = {origin.kind for origin in origins.values()}
    return f"{subject} {_format_kinds(kinds)}: through {', and through '.join(parts)}."


def _format_kinds(kinds: Collection[OriginKind]) -> str:
    """Return a phrase for the origins `kinds`, such as "partly fitted to data and partly assumed"."""
    phrases = [phrase for kind, phrase in KIND_PHRASES.items() if kind in kinds]
    return phrases[0] if len(phrases) == 1 else join_with_and(f"partly {phrase}" for phrase in phrases)


def _format_keys(scenario: Scenario, keys: Sequence[str]) -> str:
    """Name the dotted `keys`, or the first and the number of the others if there are many."""
    if len(keys) <= MAX_NAMED_KEYS:
        return join_with_and(format_key(scenario, key) for key in keys)
    if all(key.startswith("participant.groups.") for key in keys):
        return "the values that are specific to each group"
    return f"{format_key(scenario, keys[0])} and {format_count(len(keys) - 1, 'other value')}"
