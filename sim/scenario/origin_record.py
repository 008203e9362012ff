"""Read and update the record of origins.

Every claim about a value's origin comes from `resolve_origins`. An entry of the record holds the value to
which it applies, so a later edit of that value needs no update of the record.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from pydantic import BaseModel

from sim.core.key_paths import is_within_key
from sim.scenario.leaves import (
    Leaf,
    iterate_fallback_keys,
    list_leaves,
    list_scenario_leaves,
    to_override_values,
)
from sim.scenario.origins import ASSUMED, CHANGED, RECORDED_SECTIONS, Origin, OriginEntry
from sim.scenario.schema import Scenario

# By protocol kind: the source of the defaults that are declared with the origin "paper".
PUBLICATIONS = {"ernst": "Ernst (2007)", "categories": "Yildirim and Jacobs (2013)"}
SMALLEST_EFFECT_ORIGIN = Origin("changed", "the smallest effect of interest")


class _RecordedValue(NamedTuple):
    """A leaf as it was when its origin was recorded."""

    leaf: Leaf
    origin: Origin


def resolve_origins(scenario: Scenario) -> dict[str, Origin]:
    """Return the origin of each leaf of `participant` and `protocol`, by dotted key.

    A leaf has the origin of the first entry that records its value. It is changed if only other values are
    recorded for it, and assumed if none is. A group's leaf without an entry uses the shared leaf's.
    """
    origins = _resolve_entries(scenario, scenario.origins)
    if scenario.uncertainty:
        for key in scenario.uncertainty.list_fixed_medians(scenario.participant):
            origins[f"participant.{key}"] = SMALLEST_EFFECT_ORIGIN
    return origins


def resolve_effective_origins(scenario: Scenario) -> dict[str, Origin]:
    """Return the result of `resolve_origins`, and also the origins of the leaves that each group inherits.

    Those have the key at which the group would override them: `participant.groups.NAME.lapse`.
    """
    origins = resolve_origins(scenario)
    for group, population in zip(scenario.groups, scenario.populations, strict=True):
        section = f"participant.groups.{group}"
        for leaf in list_leaves({section: population.model_dump(mode="json", exclude={"groups"})}):
            keys = iterate_fallback_keys(scenario, leaf.key)
            origins[leaf.key] = next((origins[key] for key in keys if key in origins), ASSUMED)
    return origins


def _resolve_entries(scenario: Scenario, entries: Sequence[OriginEntry]) -> dict[str, Origin]:
    """Return the origin of each leaf of `scenario` by dotted key, with `entries` as its record."""
    recorded_values = [
        _RecordedValue(leaf, entry.get_origin()) for entry in entries for leaf in list_leaves(entry.values)
    ]
    for section in RECORDED_SECTIONS:
        recorded_values += _iterate_published_defaults(getattr(scenario, section), section)
    recorded_by_identity: dict[str, list[_RecordedValue]] = {}
    for recorded_value in recorded_values:
        recorded_by_identity.setdefault(recorded_value.leaf.identity, []).append(recorded_value)

    leaves = list_scenario_leaves(scenario)
    removed_keys = recorded_by_identity.keys() - {leaf.identity for leaf in leaves}
    origins = {}
    for leaf in leaves:
        origins[leaf.key] = ASSUMED
        for identity in iterate_fallback_keys(scenario, leaf.identity):
            if identity in recorded_by_identity:
                origins[leaf.key] = _select_origin(leaf, recorded_by_identity[identity])
                break
            if any(_is_replacement(scenario, identity, removed_key) for removed_key in removed_keys):
                origins[leaf.key] = CHANGED
                break
    return origins


def _select_origin(leaf: Leaf, recorded_values: Sequence[_RecordedValue]) -> Origin:
    """Return the first origin, other than changed, that `recorded_values` have for the value of `leaf`."""
    for recorded_leaf, origin in recorded_values:
        if origin.kind != "changed" and leaf.has_value(recorded_leaf.value):
            return origin
    return CHANGED


def _is_replacement(scenario: Scenario, key: str, removed_key: str) -> bool:
    """Return whether the leaf at `key` replaces a recorded one at `removed_key`, which no longer exists.

    That is so if a number has become a section or the reverse, or if a distribution has another family.
    """
    if is_within_key(key, removed_key) or is_within_key(removed_key, key):
        return True
    parent_key = key.rpartition(".")[0]
    *_, shared_key = iterate_fallback_keys(scenario, parent_key)
    is_trait = shared_key.removeprefix("participant.") in scenario.participant.declared_parameters
    return is_trait and is_within_key(removed_key, parent_key)


def _iterate_published_defaults(
    section: BaseModel, section_key: str, source: str = ""
) -> Iterator[_RecordedValue]:
    """Yield the defaults with the origin "paper" in `section`, at the dotted `section_key`, and below it.

    `source` is the publication of the enclosing protocol.
    """
    fields = dict(section)
    source = PUBLICATIONS.get(str(fields.get("kind")), source)
    for name, field in type(section).model_fields.items():
        key, value = f"{section_key}.{name}", fields[name]
        if field.json_schema_extra == {"origin": "paper"}:
            default = field.default.model_dump() if isinstance(field.default, BaseModel) else field.default
            for leaf in list_leaves({key: default}):
                yield _RecordedValue(leaf, Origin("paper", source))
        children = (
            {f"{key}.{name}": value[name] for name in value} if isinstance(value, dict) else {key: value}
        )
        for child_key, child in children.items():
            if isinstance(child, BaseModel):
                yield from _iterate_published_defaults(child, child_key, source)


def record_changes(scenario: Scenario, previous_leaves: Sequence[Leaf], keys: Collection[str]) -> Scenario:
    """Return `scenario` with an entry for the leaves that the user's overrides of `keys` have changed.

    `previous_leaves` are those of the scenario without the overrides, and `keys` are dotted.
    """
    previous_by_identity = {leaf.identity: leaf for leaf in previous_leaves}
    changed_leaves = []
    for leaf in list_scenario_leaves(scenario):
        if any(is_within_key(leaf.key, key) for key in keys):
            previous_leaf = _find_leaf(scenario, leaf, previous_by_identity)
            if not leaf.has_value(previous_leaf.value if previous_leaf else None):
                changed_leaves.append(leaf)
    if not changed_leaves:
        return scenario
    return scenario.model_copy(update={"origins": [*scenario.origins, _build_entry(CHANGED, changed_leaves)]})


def build_fitted_record(
    initial: Scenario, fitted: Scenario, fitted_keys: Collection[str], origin: Origin
) -> list[OriginEntry]:
    """Return the record of `fitted`, in which the leaves at and under the dotted `fitted_keys` have `origin`.

    Any other leaf has the origin of its value in `initial`, the scenario from which the fit started.
    """
    initial_origins = resolve_origins(initial)
    initial_leaves = {leaf.identity: leaf for leaf in list_scenario_leaves(initial)}
    origins = {}
    for leaf in list_scenario_leaves(fitted):
        if any(is_within_key(leaf.key, key) for key in fitted_keys):
            origins[leaf.key] = origin
        elif source_leaf := _find_retained_leaf(fitted, leaf, initial_leaves):
            origins[leaf.key] = initial_origins[source_leaf.key]
        else:
            origins[leaf.key] = ASSUMED
    return _build_record(fitted, origins)


def _find_leaf(scenario: Scenario, leaf: Leaf, leaves_by_identity: Mapping[str, Leaf]) -> Leaf | None:
    """Return the counterpart in `leaves_by_identity` of a `leaf` of `scenario`, or else the shared one's."""
    for identity in iterate_fallback_keys(scenario, leaf.identity):
        if identity in leaves_by_identity:
            return leaves_by_identity[identity]
    return None


def _find_retained_leaf(fitted: Scenario, leaf: Leaf, initial_leaves: Mapping[str, Leaf]) -> Leaf | None:
    """Return the one of `initial_leaves`, by identity, from which a `leaf` of `fitted` has its value, if any.

    A fit may replace a distribution with its median. That value is then from the distribution's first field.
    """
    if counterpart := _find_leaf(fitted, leaf, initial_leaves):
        return counterpart if leaf.has_value(counterpart.value) else None
    for key in iterate_fallback_keys(fitted, leaf.key):
        fields = [field for field in initial_leaves.values() if field.key.rpartition(".")[0] == key]
        if fields:
            return fields[0]
    return None


def _build_record(scenario: Scenario, origins: Mapping[str, Origin]) -> list[OriginEntry]:
    """Return a short record under which the leaves of `scenario` have `origins`, which are by dotted key."""
    leaves = list_scenario_leaves(scenario)
    recorded_keys: set[str] = set()
    entries: list[OriginEntry] = []
    # The second pass adds the groups' leaves that an entry for a shared leaf has made changed.
    for _ in range(2):
        resolved_origins = _resolve_entries(scenario, entries)
        recorded_keys |= {key for key, origin in origins.items() if origin != resolved_origins[key]}
        leaves_by_origin: dict[Origin, list[Leaf]] = {}
        for leaf in leaves:
            if leaf.key in recorded_keys:
                leaves_by_origin.setdefault(origins[leaf.key], []).append(leaf)
        entries = [_build_entry(origin, origin_leaves) for origin, origin_leaves in leaves_by_origin.items()]
    return entries


def _build_entry(origin: Origin, leaves: Sequence[Leaf]) -> OriginEntry:
    """Return the entry that gives `origin` to the current values of `leaves`."""
    return OriginEntry(
        origin=origin.kind,
        source=origin.source,
        participants=origin.participant_count,
        values=to_override_values(leaves),
    )
