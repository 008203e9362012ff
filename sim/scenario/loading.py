"""Load a validated scenario from a name, a file or a dictionary."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from sim.core.errors import InputError, format_option
from sim.scenario.discovery import find_scenario_file
from sim.scenario.inheritance import read_scenario_data, resolve_inheritance
from sim.scenario.leaves import Leaf, list_leaves, list_scenario_leaves
from sim.scenario.origin_record import record_changes
from sim.scenario.origins import RECORDED_SECTIONS
from sim.scenario.overrides import Overrides, apply_override
from sim.scenario.raw_data import ScenarioData
from sim.scenario.schema import Scenario
from sim.scenario.validation_errors import format_validation_error
from sim.scenario.yaml_io import SourceLocations

ScenarioSource = str | os.PathLike[str] | Mapping[str, Any] | Scenario


class _SourceData(NamedTuple):
    """A scenario before validation."""

    data: ScenarioData
    locations: SourceLocations
    base_directory: Path  # the fallback base of the paths in overrides
    scenario_directory: Path  # becomes `Scenario.directory`


def load(
    scenario: ScenarioSource,
    *,
    seed: int | None = None,
    set: Overrides | None = None,
    option: str | None = None,
) -> Scenario:
    """Read and validate a scenario, without simulating it.

    Parameters
    ----------
    scenario : str, path, dict or Scenario
        A YAML file, the name of a built-in scenario, or a scenario's contents.
    seed : int, optional
        Replaces the scenario's seed.
    set : dict, optional
        New values by dotted key, such as ``{"cohort.n": 12}``. Those that differ get the origin "changed".
    option : str, optional
        What error messages call the source of the keys in `set`. By default, `set` itself.

    Returns
    -------
    Scenario
        The immutable scenario, with its inherited keys and defaults filled in. Its attributes are the keys of
        the YAML file, and every command accepts it.

    Raises
    ------
    InputError
        If the scenario is not found or is invalid. The message names the key, and its file and line.

    Examples
    --------
    >>> import sim
    >>> scenario = sim.load("detection", seed=7, set={"cohort.n": 12})
    >>> scenario.seed, scenario.cohort.n
    (7, 12)
    """
    overrides = dict(set or {})
    source_labels = {key: f"{option or format_option('set')} {key}" for key in overrides}
    if seed is not None:
        overrides["seed"] = seed
        source_labels["seed"] = format_option("seed")
    if isinstance(scenario, Scenario) and not overrides:
        return scenario

    source = _read_source(scenario)
    loaded_scenario = _build_scenario(source, overrides, source_labels)
    recorded_keys = [key for key in overrides if key.partition(".")[0] in RECORDED_SECTIONS]
    if not recorded_keys:
        return loaded_scenario
    return record_changes(loaded_scenario, _list_source_leaves(scenario, source.data), recorded_keys)


def derive_scenario(scenario: Scenario, overrides: Overrides) -> Scenario:
    """Return `scenario` with `overrides` that are the program's own, which `origins` does not record."""
    source_labels = {key: f"{format_option('set')} {key}" for key in overrides}
    return _build_scenario(_read_source(scenario), overrides, source_labels)


def remove_pilot_sections(scenario: Scenario) -> Scenario:
    """Return `scenario` without the `checks` and the `discrepancy` of an earlier fit."""
    null_hypothesis = {key: value for key, value in scenario.null_hypothesis.items() if key != "discrepancy"}
    if not (scenario.checks or scenario.discrepancy) and null_hypothesis == scenario.null_hypothesis:
        return scenario
    # A new `null_hypothesis` would otherwise clear `null_leaves`.
    null_sections = {"null_hypothesis": null_hypothesis, "null_leaves": scenario.null_leaves}
    return derive_scenario(scenario, {"checks": None, "discrepancy": None} | null_sections)


def _build_scenario(source: _SourceData, overrides: Overrides, source_labels: Mapping[str, str]) -> Scenario:
    """Apply `overrides` to `source` and validate it. `source_labels` names each override in messages."""
    data, locations = source.data, source.locations
    # `null_leaves` is set last, since another override would drop its entries as stale.
    for key in sorted(overrides, key=lambda key: key.startswith("null_leaves")):
        data = apply_override(data, key, overrides[key], source.base_directory)
        locations = _replace_locations(locations, key, source_labels[key])
    try:
        scenario = Scenario.model_validate(data)
    except ValidationError as error:
        raise InputError(format_validation_error(error, data, locations)) from None
    # Fill the cached property, since the model is frozen.
    scenario.__dict__["directory"] = source.scenario_directory
    return scenario


def _list_source_leaves(source: ScenarioSource, data: ScenarioData) -> list[Leaf]:
    """Return the leaves of `source`, whose unvalidated contents are `data`, before any override."""
    if isinstance(source, Scenario):
        return list_scenario_leaves(source)
    try:
        return list_scenario_leaves(Scenario.model_validate(data))
    except ValidationError, InputError:  # it is valid only with the overrides, so its defaults are unknown
        return list_leaves({section: data.get(section) for section in RECORDED_SECTIONS})


def _read_source(source: ScenarioSource) -> _SourceData:
    """Return the unvalidated contents of `source`."""
    if isinstance(source, Scenario):
        return _SourceData(source.to_dict(), {}, Path.cwd(), source.directory)
    if isinstance(source, Mapping):
        data, locations = resolve_inheritance(dict(source), {}, Path.cwd())
        return _SourceData(data, locations, Path.cwd(), Path.cwd().resolve())
    path = find_scenario_file(source)
    directory = path.absolute().parent
    return _SourceData(*read_scenario_data(path), directory, directory.resolve())


def _replace_locations(locations: SourceLocations, key: str, new_location: str) -> SourceLocations:
    """Return `locations` with `new_location` in place of the entries at and under the dotted `key`."""
    key_path = tuple(key.split("."))
    other_locations = {
        path: location for path, location in locations.items() if path[: len(key_path)] != key_path
    }
    return other_locations | {key_path: new_location}
