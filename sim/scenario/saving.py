"""Write a scenario to a YAML file."""

import os
from contextlib import suppress
from pathlib import Path

from sim.output import get_versions
from sim.scenario.raw_data import ScenarioData, map_paths
from sim.scenario.schema import Scenario
from sim.scenario.yaml_io import dump_yaml


def save_scenario(scenario: Scenario, path: Path, output_directory: Path | None = None) -> None:
    """Write `scenario` with all defaults to `path`, as `save_scenario_data` does."""
    save_scenario_data(scenario.to_dict(), path, output_directory)


def save_scenario_data(data: ScenarioData, path: Path, output_directory: Path | None = None) -> None:
    """Write `data` to `path`, with the paths of the user's files relative to the file's final directory.

    That is `output_directory` if `path` is temporary, and by default the directory of `path`.
    """
    base_directory = (output_directory or path.parent).resolve()

    def make_relative(file: str) -> str:
        """Return `file` relative to `base_directory` if possible, with forward slashes."""
        with suppress(ValueError):  # on Windows, the file is on another drive
            file = os.path.relpath(file, base_directory)
        return Path(file).as_posix()

    path.write_text(dump_yaml(map_paths(data, make_relative)), encoding="utf-8")


def add_versions(scenario: Scenario, command: str) -> Scenario:
    """Return `scenario` with the `versions` section that an output directory of `command` records."""
    return scenario.model_copy(update={"versions": get_versions(command)})
