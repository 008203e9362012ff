"""The leaves of `participant` and `protocol`: the smallest values that have an origin of their own."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from sim.core.key_paths import iterate_leaves
from sim.scenario.origins import RECORDED_SECTIONS
from sim.scenario.schema import Scenario

CORRELATION_PATTERN = re.compile(r"(participant\.(?:groups\..+\.)?correlations)\.\d+\.r")
MOMENT_SUFFIXES = (".median", ".log_sd", ".mean", ".sd")  # a distribution's are written on one line


class Leaf(NamedTuple):
    """A number, a string, a list of those or an empty section, at a dotted key."""

    key: str
    value: Any
    correlated_traits: tuple[str, ...] = ()  # sorted; only for the `r` of a correlation

    @property
    def identity(self) -> str:
        """The key, with a correlation's pair of traits in place of its index, which an edit may shift."""
        if not self.correlated_traits:
            return self.key
        return f"{self.key.rsplit('.', 2)[0]}.{' '.join(self.correlated_traits)}"

    def has_value(self, value: Any) -> bool:
        """Return whether `value` equals the leaf's, apart from the conversions that validation makes."""
        return _normalize_value(self.value) == _normalize_value(value)


def _normalize_value(value: Any) -> list[Any]:
    """Return `value` as a list, which is empty for an empty section, with Booleans as YAML reads them."""
    if value is None or value == {}:
        return []
    items = value if isinstance(value, list | tuple) else [value]
    return [str(item).lower() if str(item).lower() in ("true", "false") else item for item in items]


def list_leaves(values: Mapping[str, Any]) -> list[Leaf]:
    """Return the leaves of `values`, which are by dotted key.

    A distribution's `dist` is not a leaf, since its other fields imply it. A correlation has one leaf, `r`.
    """
    values_by_key = dict(item for key, value in values.items() for item in iterate_leaves(value, key))
    leaves = []
    for key, value in values_by_key.items():
        if CORRELATION_PATTERN.fullmatch(key):
            traits = _normalize_value(values_by_key.get(f"{key.removesuffix('.r')}.between"))
            leaves.append(Leaf(key, value, tuple(sorted(map(str, traits)))))
        elif not (key.startswith("participant.") and key.endswith((".dist", ".between"))):
            leaves.append(Leaf(key, value))
    return leaves


def list_scenario_leaves(scenario: Scenario) -> list[Leaf]:
    """Return the leaves of the scenario's `RECORDED_SECTIONS`, including the defaults."""
    return list_leaves(scenario.model_dump(mode="json", include=set(RECORDED_SECTIONS)))


def to_override_values(leaves: Iterable[Leaf]) -> dict[str, Any]:
    """Return `leaves` as values by dotted key. This is the inverse of `list_leaves`."""
    values: dict[str, Any] = {}
    for leaf in leaves:
        if leaf.correlated_traits:
            correlation = {"between": list(leaf.correlated_traits), "r": leaf.value}
            values.setdefault(leaf.key.rsplit(".", 2)[0], []).append(correlation)
        elif leaf.key.startswith("participant.") and leaf.key.endswith(MOMENT_SUFFIXES):
            distribution_key, _, field = leaf.key.rpartition(".")
            values.setdefault(distribution_key, {})[field] = leaf.value
        else:
            values[leaf.key] = leaf.value
    return values


def iterate_fallback_keys(scenario: Scenario, key: str) -> Iterator[str]:
    """Yield the dotted `key` and then, if it is one group's override, the shared key that it overrides."""
    yield key
    section = key.partition(".")[0]
    for group in scenario.groups:
        group_prefix = f"{section}.groups.{group}."
        if key.startswith(group_prefix):
            yield f"{section}.{key.removeprefix(group_prefix)}"
