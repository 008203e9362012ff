"""Reject a key of `set`, `vary` or `free` that has no effect on the simulated studies."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from sim.core.errors import InputError, format_option
from sim.core.key_paths import get_value, is_within_key, iterate_leaves
from sim.introspection.masking_keys import find_masking_keys
from sim.introspection.name_validation import warn_of_unknown_labels, warn_of_unknown_origin_keys
from sim.introspection.probe import PROBED_SECTIONS, ScenarioProbe
from sim.scenario.loading import ScenarioSource, load
from sim.scenario.overrides import Overrides
from sim.scenario.schema import NON_SIMULATION_KEYS, Scenario

PROBED_PARTICIPANT_COUNT = 6  # of each group, who must all show no effect before a key is rejected
MAX_PROBED_VARIANT_GROUPS = 12  # combinations of the other keys; with more, an effect is assumed
MAX_LISTED_KEYS = 4  # in a message
SMALLEST_EFFECT_KEY = "uncertainty.smallest_effect"

logger = logging.getLogger(__name__)


def load_with_validated_overrides(
    source: ScenarioSource,
    *,
    seed: int | None = None,
    set: Overrides | None = None,
    cases: Sequence[Overrides] = ({},),
) -> Scenario:
    """Load a scenario, and raise an `InputError` if a key in `set` has no effect.

    `set` has new values by scenario key, a dotted path such as `participant.lapse`. Each of `cases` is a
    dictionary of further overrides with which the scenario will be run, such as one point of a grid. An
    effect under one of them is enough. A label or origin that names nothing is logged as a warning.
    """
    scenario = load(source, seed=seed, set=set)
    overrides = dict(set or {})
    option = format_option("set")
    for scenario_key in overrides:
        if scenario_key.partition(".")[0] not in PROBED_SECTIONS:
            continue
        applicable_overrides = [
            further_overrides
            for further_overrides in cases
            if not _is_overridden(scenario_key, further_overrides)
        ] or [{}]
        if all(
            _is_replaced_by_smallest_effect(load(scenario, set=further_overrides), scenario_key)
            for further_overrides in applicable_overrides
        ):
            raise _build_no_effect_error(option, scenario_key, [SMALLEST_EFFECT_KEY])
        _validate_effect(
            scenario_key,
            option,
            _iterate_scenario_pairs(source, seed, overrides, scenario_key, applicable_overrides),
        )
    warn_of_unknown_labels(scenario, source, cases)
    warn_of_unknown_origin_keys(scenario, source)
    return scenario


def _is_overridden(scenario_key: str, overrides: Overrides) -> bool:
    """Return whether `overrides` replaces `scenario_key` or a section that contains it."""
    return any(is_within_key(scenario_key, overriding_key) for overriding_key in overrides)


def _iterate_scenario_pairs(
    source: ScenarioSource,
    seed: int | None,
    overrides: Overrides,
    scenario_key: str,
    further_override_sets: Sequence[Overrides],
) -> Iterator[list[Scenario]]:
    """Yield pairs of scenarios: one with all `overrides`, and one without that of `scenario_key`.

    There is a pair for each of `further_override_sets`, which is applied to both scenarios.
    """
    other_overrides = {
        other_key: value for other_key, value in overrides.items() if other_key != scenario_key
    }
    for further_overrides in further_override_sets:
        yield [
            load(source, seed=seed, set={**overrides, **further_overrides}),
            load(source, seed=seed, set={**other_overrides, **further_overrides}),
        ]


def validate_varied_keys(
    points: Sequence[Mapping[str, Any]], variants: Sequence[Scenario], null_variants: Sequence[Scenario] = ()
) -> None:
    """Raise an `InputError` if a key of `vary` has no effect at any combination of the other keys.

    Each of `points` has a value by varied scenario key. `variants` are the scenarios at `points`, and
    `null_variants` their null scenarios, if those are run.
    """
    option = format_option("vary")
    for scenario_key in points[0]:
        if all(_is_replaced_by_smallest_effect(variant, scenario_key) for variant in variants):
            raise _build_no_effect_error(option, scenario_key, [SMALLEST_EFFECT_KEY])
        # One variant has nothing to be compared with, and a key such as `null_hypothesis` acts through the
        # null scenarios.
        if len(variants) == 1 or (null_variants and scenario_key.startswith("null_")):
            continue
        variant_groups = _split_by_other_keys(scenario_key, points, variants)
        variant_groups += _split_by_other_keys(scenario_key, points, null_variants)
        _validate_effect(scenario_key, option, variant_groups)


def _split_by_other_keys(
    scenario_key: str, points: Sequence[Mapping[str, Any]], variants: Sequence[Scenario]
) -> list[list[Scenario]]:
    """Split `variants` into lists whose `points` differ only in `scenario_key`.

    Each of `points` has the varied values, by scenario key, of the corresponding scenario in `variants`.
    """
    variants_by_other_values: dict[str, list[Scenario]] = {}
    for point, variant in zip(points, variants, strict=False):  # `variants` may be empty
        variants_by_other_values.setdefault(repr({**point, scenario_key: None}), []).append(variant)
    return list(variants_by_other_values.values())


def validate_key_has_effect(scenario: Scenario, scenario_key: str, option: str) -> None:
    """Raise an `InputError` if no value at `scenario_key` changes the simulated results.

    `option` names the command's option in the message, and comes from `format_option`.
    """
    if _is_replaced_by_smallest_effect(scenario, scenario_key):
        raise _build_no_effect_error(option, scenario_key, [SMALLEST_EFFECT_KEY])
    if not ScenarioProbe(scenario, PROBED_PARTICIPANT_COUNT).has_effect(scenario_key):
        raise _build_no_effect_error(option, scenario_key, find_masking_keys(scenario, scenario_key))


def _build_no_effect_error(option: str, scenario_key: str, masking_keys: Sequence[str]) -> InputError:
    """Return the error for a `scenario_key`, given to the command's `option`, that has no effect.

    `masking_keys` are the other scenario keys that override or disable it.
    """
    causes = " and ".join(masking_keys[:MAX_LISTED_KEYS])
    return InputError(f"{option} {scenario_key} has no effect here, because of {causes}")


def _is_replaced_by_smallest_effect(scenario: Scenario, scenario_key: str) -> bool:
    """Return whether `scenario_key` is a parameter's median that `uncertainty.smallest_effect` overrides."""
    if not scenario.uncertainty:
        return False
    fixed_medians = scenario.uncertainty.list_fixed_medians(scenario.participant)
    return scenario_key.removeprefix("participant.") in fixed_medians


def _validate_effect(scenario_key: str, option: str, variant_groups: Iterable[Sequence[Scenario]]) -> None:
    """Raise an `InputError` unless `scenario_key` has an effect in one of `variant_groups`.

    Each group holds scenarios that differ only in `scenario_key`. After `MAX_PROBED_VARIANT_GROUPS` without
    an effect, a further one is assumed to have one. `option` names the command's option in messages.
    Participant groups that override `scenario_key` are logged.
    """
    unaffected_scenarios: list[Scenario] = []
    try:
        for variants in variant_groups:
            if len(unaffected_scenarios) == MAX_PROBED_VARIANT_GROUPS or _has_effect(scenario_key, variants):
                if overriding_groups := _find_overriding_groups(scenario_key, variants):
                    group_names = ", ".join(overriding_groups)
                    logger.warning(f"{option} {scenario_key} is overridden in these groups: {group_names}.")
                return
            unaffected_scenarios.append(variants[0])
    except InputError:  # the scenario is invalid without this key
        return
    masking_keys = find_masking_keys(unaffected_scenarios[0], scenario_key)
    raise _build_no_effect_error(option, scenario_key, masking_keys)


def _has_effect(scenario_key: str, variants: Sequence[Scenario]) -> bool:
    """Return whether the scenarios `variants`, which differ only at `scenario_key`, can differ in results."""
    section = scenario_key.partition(".")[0]
    if section not in PROBED_SECTIONS:
        return section not in NON_SIMULATION_KEYS
    changed_keys = _find_differing_keys(
        [dict(iterate_leaves(variant.to_dict().get(section), section)) for variant in variants]
    )
    if not changed_keys:  # the override repeats the scenario's value
        return True
    first_variant, *other_variants = variants
    # If every participant group overrides `scenario_key`, it can change only the analysis steps.
    if _find_overriding_groups(scenario_key, variants) == first_variant.groups:
        return any(variant.analysis_steps != first_variant.analysis_steps for variant in other_variants)

    # Test whether the first or the last variant uses a changed key, and else compare simulated results.
    first_probe = ScenarioProbe(first_variant, PROBED_PARTICIPANT_COUNT)
    last_probe = ScenarioProbe(variants[-1], PROBED_PARTICIPANT_COUNT)
    for probe in (first_probe, last_probe):
        scenario_data = probe.scenario.to_dict()
        for changed_key in changed_keys:
            has_value = get_value(scenario_data, changed_key) is not None
            if has_value and not probe.is_protocol_option(changed_key) and probe.has_effect(changed_key):
                return True
    return any(map(first_probe.differs_from, other_variants))


def _find_overriding_groups(scenario_key: str, variants: Sequence[Scenario]) -> list[str]:
    """Return the names of the participant groups whose own settings override `scenario_key`.

    `variants` are scenarios that differ at that key, while such a group's settings are equal in all of them.
    """
    section, _, inner_key = scenario_key.partition(".")
    # A key under `groups` is already specific to one group.
    if section not in PROBED_SECTIONS or not inner_key or "groups" in inner_key.split("."):
        return []
    first_variant = variants[0]
    if any(variant.groups != first_variant.groups for variant in variants):
        return []
    first_value, *other_values = (get_value(variant.to_dict(), scenario_key) for variant in variants)
    if all(value == first_value for value in other_values):
        return []

    shared_section = first_variant.participant if section == "participant" else first_variant.protocol
    overriding_groups = []
    for group_index, group_name in enumerate(first_variant.groups):
        if shared_section.groups.get(group_name):
            group_sections = [_dump_group_section(variant, section, group_index) for variant in variants]
            if not _find_differing_keys(group_sections):
                overriding_groups.append(group_name)
    return overriding_groups


def _dump_group_section(scenario: Scenario, section: str, group_index: int) -> dict[str, Any]:
    """Return the `section` "participant" or "protocol" as it applies to one group."""
    if section == "participant":
        return scenario.populations[group_index].model_dump()
    return scenario.protocol.group_protocols[scenario.groups[group_index]].model_dump()


def _find_differing_keys(mappings: Sequence[Mapping[str, Any]]) -> list[str]:
    """Return the keys whose values are not equal in all `mappings`."""
    return [
        key
        for key in dict.fromkeys(chain(*mappings))
        if any(mapping.get(key) != mappings[0].get(key) for mapping in mappings)
    ]
