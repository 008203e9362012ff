"""Apply overrides, which are new values by dotted key, to a scenario's unvalidated data."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sim.core.errors import InputError, suggest_name
from sim.core.key_paths import get_value
from sim.protocols.protocol import USER_NAMED_SECTIONS
from sim.scenario.raw_data import (
    ScenarioData,
    convert_keys_to_str,
    drop_stale_calibration,
    drop_stale_null_leaves,
    map_paths,
    parse_path,
)
from sim.scenario.schema import Scenario

Overrides = Mapping[str, Any]

# The schema accepts any name in these sections, so a misspelt override would silently add an entry.
OPEN_SECTIONS = (*USER_NAMED_SECTIONS, "cues", "parameters")


def apply_override(data: ScenarioData, key: str, value: Any, scenario_directory: Path) -> ScenarioData:
    """Return `data` with `value` at the dotted `key`, and without the entries that this invalidates.

    Those are entries of `null_leaves` (tests with an effect under the null hypothesis) and `calibrate`
    (ranges of fitted keys). File paths in `value` are made absolute, with `scenario_directory` as a fallback
    base.
    """
    data = _insert_default_list(data, key)
    resolve_path = partial(_resolve_override_path, scenario_directory)
    value = map_paths(convert_keys_to_str(value), resolve_path, key.split(".")[-1])
    # The name of a label may contain a dot, as the level 2.5 does.
    key_path = key.split(".", 1) if key.startswith("labels.") else key.split(".")
    new_data: ScenarioData = _replace_value(data, key_path, value, key)
    if not key.startswith("null_leaves"):
        new_data = drop_stale_null_leaves(data, new_data)
    if not key.startswith("calibrate"):
        new_data = drop_stale_calibration(data, new_data)
    return new_data


def _resolve_override_path(scenario_directory: Path, file: str) -> str:
    """Resolve `file` against the working directory, or against `scenario_directory` if only that has it."""
    path = parse_path(file)
    if not path.exists() and (scenario_directory / path).exists():
        path = scenario_directory / path
    return str(path.resolve())


def _insert_default_list(data: ScenarioData, key: str) -> ScenarioData:
    """Return `data` with a list's default filled in, if the dotted `key` indexes a list that it omits.

    For `protocol.phases.0.name`, that list is `protocol.phases`.
    """
    list_key = re.split(r"\.\d+(?:\.|$)", key)[0]  # the part before the first numeric component
    if list_key == key or get_value(data, list_key) is not None:
        return data
    with suppress(ValidationError, InputError):  # invalid data are reported after all overrides are applied
        default = get_value(Scenario.model_validate(data).to_dict(), list_key)
        if isinstance(default, list):
            return dict(_replace_value(data, list_key.split("."), default, key))
    return data


def _replace_value(section: Any, path: list[str], value: Any, key: str, section_name: str = "") -> Any:
    """Return a copy of the nested dictionaries and lists `section` with `value` at `path`.

    `key` is the full dotted key, for error messages, and `section_name` is the key of `section` in its
    parent. In the `OPEN_SECTIONS`, whose keys the user names, a new key requires a whole mapping as its
    value, so that a misspelt name is rejected.
    """
    if not path:
        return value
    name, *remaining_path = path
    if isinstance(section, list):
        if not (name.isdecimal() and int(name) < len(section)):
            raise InputError(f"{key}: {section_name} is a list; give an index from 0 to {len(section) - 1}")
        items = list(section)
        items[int(name)] = _replace_value(section[int(name)], remaining_path, value, key, name)
        return items
    if section is None:
        section = {}
    if not isinstance(section, dict):
        raise InputError(f"{key}: {section_name} is {section!r}, which has no key {name!r}")
    is_complete_entry = not remaining_path and isinstance(value, dict)
    if section_name in OPEN_SECTIONS and section and name not in section and not is_complete_entry:
        raise InputError(f"{key}: {section_name} has no {name!r}; {suggest_name(name, section)}")
    return section | {name: _replace_value(section.get(name), remaining_path, value, key, name)}
