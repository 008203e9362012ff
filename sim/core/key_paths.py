"""Access to nested dictionaries and lists by a dotted key, such as `protocol.phases.0.name`."""

from collections.abc import Iterator
from typing import Any


def get_value(data: Any, key: str) -> Any:
    """Return the value at the dotted `key` of `data`, or None if there is none."""
    for name in key.split("."):
        if isinstance(data, list) and name.isdecimal() and int(name) < len(data):
            data = data[int(name)]
        elif isinstance(data, dict):
            data = data.get(name)
        else:
            return None
    return data


def iterate_leaves(data: Any, key: str) -> Iterator[tuple[str, Any]]:
    """Yield each value in `data` with its dotted key, prefixed by `key`. A list of scalars is one value."""
    if isinstance(data, list) and any(isinstance(item, dict) for item in data):
        data = dict(enumerate(data))
    if isinstance(data, dict) and data:
        for name, value in data.items():
            yield from iterate_leaves(value, f"{key}.{name}")
    else:
        yield key, data


def is_within_key(dotted_key: str, parent_key: str) -> bool:
    """Return whether `dotted_key` is `parent_key` or lies under it."""
    return f"{dotted_key}.".startswith(f"{parent_key}.")
