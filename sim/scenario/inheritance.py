"""Read a scenario's data and merge it over that of the files that it `extends`."""

from pathlib import Path
from typing import Any

from sim.core.errors import InputError
from sim.core.key_paths import get_value
from sim.protocols.protocol import merge_overrides
from sim.scenario.discovery import BUILTIN_SCENARIOS, find_scenario_file
from sim.scenario.migration import migrate_scenario_data
from sim.scenario.raw_data import (
    ScenarioData,
    convert_keys_to_str,
    drop_stale_calibration,
    drop_stale_null_leaves,
    get_section,
    map_paths,
    parse_path,
)
from sim.scenario.stored_analysis import is_saved_before_0_3, restore_stored_analysis
from sim.scenario.stored_origins import infer_origins
from sim.scenario.yaml_io import SourceLocations, read_yaml

MAX_EXTENDS_DEPTH = 20
# These sections are replaced rather than merged, and are not inherited by a protocol of another kind.
PROTOCOL_SPECIFIC_KEYS = (
    "analysis", "null_hypothesis", "null_leaves", "expect", "uncertainty", "checks", "discrepancy",
)  # fmt: skip


def read_scenario_data(
    path: Path, child_paths: tuple[Path, ...] = ()
) -> tuple[ScenarioData, SourceLocations]:
    """Return the data of the file `path`, including inherited keys, and the source location of each key.

    `child_paths` is the chain of files that extend this one, ending with its direct child.
    """
    if path.resolve() in child_paths or len(child_paths) > MAX_EXTENDS_DEPTH:
        raise InputError(f"{path} extends itself, or a chain of more than {MAX_EXTENDS_DEPTH} files")
    data, locations = read_yaml(path)
    if not isinstance(data, dict):
        raise InputError(f"{path} is not a scenario: expected keys such as title, cohort and protocol")
    return resolve_inheritance(
        data, {(): str(path), **locations}, path.parent, (*child_paths, path.resolve())
    )


def resolve_inheritance(
    data: ScenarioData, locations: SourceLocations, directory: Path, path_chain: tuple[Path, ...] = ()
) -> tuple[ScenarioData, SourceLocations]:
    """Migrate `data`, make its paths absolute against `directory`, and merge it over its parent's data.

    The parent is the scenario that `extends` names. `locations` has the file and line of each key path, and
    the file's name at the empty path; it is returned with the parent's entries added. `path_chain` is the
    chain of files that are being read, ending with the file of `data` if it has one.
    """
    data = map_paths(convert_keys_to_str(data), lambda file: str((directory / parse_path(file)).resolve()))
    source_name = locations.get((), "The scenario")
    parent_name = data.pop("extends", None)
    is_old_release = data.get("format") == 1 or is_saved_before_0_3(data.get("versions"))
    if parent_name is None:
        data = migrate_scenario_data(data, data, source_name)
        if "origins" not in data:
            data["origins"] = infer_origins(data, data, is_old_release)
        return restore_stored_analysis(data, source_name), locations
    if not isinstance(parent_name, str):
        location = locations.get(("extends",), "extends")
        raise InputError(f"{location}: `extends` takes one file or the name of a built-in scenario")

    parent_path = find_scenario_file(parent_name, directory)
    if path_chain and parent_path.resolve() == path_chain[-1]:  # such as v_h.yaml with `extends: v_h.yaml`
        parent_path = BUILTIN_SCENARIOS.get(parent_path.stem, parent_path)
    parent_data, parent_locations = read_scenario_data(parent_path, path_chain)
    data = migrate_scenario_data(data, merge_overrides(parent_data, data), source_name)
    merged_data = _merge_over_parent(parent_data, data)
    merged_data["origins"] = _merge_origins(parent_data, data, merged_data, is_old_release)
    return merged_data, parent_locations | locations


def _merge_origins(
    parent_data: ScenarioData, data: ScenarioData, merged_data: ScenarioData, is_old_release: bool
) -> Any:
    """Return the entries of `origins` of both `data` and `parent_data`, in their order of precedence.

    `merged_data` and `is_old_release` are as for `infer_origins`. Inferred entries come last, since they name
    no source. Only the parent knows which of its own values were fitted, so `samples` imply none here.
    """
    own_entries, parent_entries = data.get("origins") or [], parent_data["origins"] or []
    for entries in (own_entries, parent_entries):
        if not isinstance(entries, list):
            return entries  # `load` reports it
    if "origins" in data:
        return [*own_entries, *parent_entries]
    uncertainty: ScenarioData = get_section(data, "uncertainty") | {"samples": []}
    return [*parent_entries, *infer_origins(data | {"uncertainty": uncertainty}, merged_data, is_old_release)]


def _merge_over_parent(parent_data: ScenarioData, data: ScenarioData) -> ScenarioData:
    """Merge `data` over `parent_data`, without the inherited entries that `data` invalidates.

    The `PROTOCOL_SPECIFIC_KEYS` are replaced whole, and are not inherited if the protocol's kind changes.
    Inherited entries of `null_leaves` (tests with an effect under the null hypothesis) and `calibrate`
    (ranges of fitted keys) are dropped if what they refer to has changed.
    """
    if get_value(data, "protocol.kind") not in (None, get_value(parent_data, "protocol.kind")):
        parent_data = {key: value for key, value in parent_data.items() if key not in PROTOCOL_SPECIFIC_KEYS}
    merged_data: ScenarioData = merge_overrides(parent_data, data)
    merged_data |= {key: data[key] for key in PROTOCOL_SPECIFIC_KEYS if key in data}
    if "null_leaves" not in data:
        merged_data = drop_stale_null_leaves(parent_data, merged_data)
    if "calibrate" not in data:
        merged_data = drop_stale_calibration(parent_data, merged_data)
    return merged_data
