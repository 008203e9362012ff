"""Replace one value of a protocol with a sentinel that raises when it is used."""

from typing import Any

from pydantic import BaseModel

from sim.core.key_paths import get_value
from sim.protocols.protocol import Protocol
from sim.scenario.schema import Scenario


class UsageSentinel:
    """A placeholder for a value. Any computation with it raises an exception."""

    def _raise_usage_error(self, *_: object) -> Any:
        """Raise a `TypeError` that names this class, by which the caller recognises it."""
        raise TypeError(f"a {UsageSentinel.__name__} was used")

    __bool__ = __eq__ = __ne__ = __hash__ = __str__ = __format__ = _raise_usage_error

    def __getattr__(self, name: str) -> Any:
        if name == "_numba_type_":  # numba's C code prints any other exception; the kernel call still fails
            raise AttributeError(name)
        return self._raise_usage_error()


class _NotReplaceableError(Exception):
    """The key has no value of its own that a sentinel could replace."""


def insert_sentinel(scenario: Scenario, protocol_key: str) -> Scenario | None:
    """Return a copy of `scenario` with a `UsageSentinel` at `protocol_key`, or None if that is impossible.

    `protocol_key` is a dotted path under `protocol`. The sentinel raises an exception when it is used.
    """
    protocol = scenario.protocol
    try:
        sentinel_protocol = _replace_value(protocol, protocol_key.split("."), UsageSentinel())
        if any(group_protocol is not protocol for group_protocol in protocol.group_protocols.values()):
            # Fill the cached property, since deriving the groups' protocols would validate the sentinel.
            sentinel_protocol.__dict__["group_protocols"] = _insert_sentinel_in_groups(protocol, protocol_key)
    except _NotReplaceableError:
        return None
    sentinel_scenario: Scenario = _replace_value(scenario, ["protocol"], sentinel_protocol)
    return sentinel_scenario


def _insert_sentinel_in_groups(protocol: Protocol, protocol_key: str) -> dict[str, Protocol]:
    """Return each group's protocol, with a `UsageSentinel` at `protocol_key` unless the group overrides it.

    `protocol_key` is a dotted path under `protocol`. The sentinel raises an exception when it is used.
    """
    shared_value = get_value(protocol.model_dump(), protocol_key)
    path = protocol_key.split(".")
    group_protocols = {}
    for group_name, group_protocol in protocol.group_protocols.items():
        if get_value(protocol.groups.get(group_name), protocol_key) is not None:
            group_protocols[group_name] = group_protocol
        elif get_value(group_protocol.model_dump(), protocol_key) != shared_value:
            raise _NotReplaceableError(f"{protocol_key} was used to derive the groups")
        else:
            group_protocols[group_name] = _replace_value(group_protocol, path, UsageSentinel())
    return group_protocols


def _replace_value(container: Any, path: list[str], value: Any) -> Any:
    """Return a copy of `container` with `value` at `path`, without validation or cached properties.

    `container` is a pydantic model, a list, a tuple or a dictionary. `path` has the field names, dictionary
    keys and list indices (as text) that lead to the value.
    """
    if not path:
        return value
    name, *remaining_path = path
    if isinstance(container, BaseModel):
        fields = {field_name: getattr(container, field_name) for field_name in type(container).model_fields}
        return container.model_construct(**_replace_value(fields, path, value))
    if isinstance(container, list | tuple):
        return [
            _replace_value(item, remaining_path, value) if str(index) == name else item
            for index, item in enumerate(container)
        ]
    if not isinstance(container, dict) or name not in container:
        raise _NotReplaceableError(name)
    return container | {name: _replace_value(container[name], remaining_path, value)}
