"""Utilities for a scenario as nested dictionaries and lists, before it is validated."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sim.core.errors import InputError
from sim.core.key_paths import get_value
from sim.core.plugins import PLUGIN_PATTERN

type ScenarioData = dict[str, Any]

PLUGIN_KEYS = ("model", "kind", "observer", "test")  # the keys whose value may be `file.py:Name`


def get_section(data: Any, *keys: str) -> ScenarioData:
    """Return the mapping at the path `keys` of `data`, or an empty one if it is absent or not a mapping."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def convert_keys_to_str(data: Any) -> Any:
    """Convert all keys to strings. YAML reads a group named 32 as a number, unlike overrides and tables."""
    if not isinstance(data, dict):
        return data
    return {str(key): convert_keys_to_str(value) for key, value in data.items()}


def parse_path(text: str) -> Path:
    """Return the path `text` with a leading `~` expanded. Raise `InputError` if it is invalid."""
    if "\0" in text:  # as in "D:\01_meshes", where YAML reads an escape sequence
        raise InputError(f"the path {text!r} has a null character; write it with forward slashes")
    try:
        return Path(text).expanduser()
    except RuntimeError:
        raise InputError(f"the path {text!r} starts with the home directory of an unknown user") from None


def map_paths(data: Any, convert_path: Callable[[str], str], key: str = "") -> Any:
    """Return `data` with `convert_path` applied to every mesh directory and plug-in file.

    `key` is the last component of the key whose value is `data`.
    """
    if isinstance(data, dict):
        return {
            name: map_paths(value, convert_path, str(name).split(".")[-1]) for name, value in data.items()
        }
    if isinstance(data, list):
        return [map_paths(item, convert_path) for item in data]
    if key == "folder" and isinstance(data, str | int | os.PathLike):
        return convert_path(str(data))
    if key in PLUGIN_KEYS and isinstance(data, str) and (plugin := PLUGIN_PATTERN.fullmatch(data)):
        return f"{convert_path(plugin['file'])}:{plugin['name']}"
    return data


def drop_stale_calibration(old_data: ScenarioData, new_data: ScenarioData) -> ScenarioData:
    """Return `new_data` without the `calibrate` entries of the keys whose values have changed.

    `calibrate` maps the dotted key of each fitted setting to its search range.
    """
    ranges = new_data.get("calibrate")
    if not isinstance(ranges, dict):
        return new_data
    valid_ranges = {
        key: bounds for key, bounds in ranges.items() if get_value(old_data, key) == get_value(new_data, key)
    }
    return new_data | {"calibrate": valid_ranges}


def drop_stale_null_leaves(old_data: ScenarioData, new_data: ScenarioData) -> ScenarioData:
    """Return `new_data` without the `null_leaves` entries whose test or null hypothesis has changed.

    `null_leaves` maps the name of each test that still has a true effect under the scenario's null hypothesis
    to the reason.
    """
    reasons = new_data.get("null_leaves")
    if not isinstance(reasons, dict):
        return new_data
    valid_reasons = {
        test_name: reason
        for test_name, reason in reasons.items()
        if _get_test_definition(old_data, test_name) == _get_test_definition(new_data, test_name)
    }
    return new_data | {"null_leaves": valid_reasons}


def _get_test_definition(data: ScenarioData, test_name: str) -> tuple[Any, list[Any] | None]:
    """Return the null hypothesis, and the steps that define `test_name` (None if the protocol does)."""
    steps = data.get("analysis")
    test_steps = None
    if isinstance(steps, list):
        # A test is named after its step, optionally followed by suffixes: `name` or `name:group`.
        test_steps = [step for step in steps if f"{test_name}:".startswith(f"{get_value(step, 'name')}:")]
    return data.get("null_hypothesis"), test_steps
