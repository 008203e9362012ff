"""Resolve a scenario's name or path to its file."""

import os
from pathlib import Path

from sim import scenarios
from sim.core.errors import InputError, suggest_name

BUILTIN_SCENARIOS = {path.stem: path for path in sorted(Path(scenarios.__file__).parent.glob("*.yaml"))}


def find_scenario_file(name: str | os.PathLike[str], base_directory: Path = Path()) -> Path:
    """Return the file `name` relative to `base_directory` if it exists, or else a built-in scenario.

    The names `v_h`, `v_h.yaml` and `scenarios/v_h.yaml` all denote the same built-in scenario.
    """
    path = Path(name)
    local_path = base_directory / path
    if local_path.is_file():
        return local_path
    has_builtin_form = path.suffix in ("", ".yaml") and path.parent in (Path(), Path("scenarios"))
    if has_builtin_form and path.stem in BUILTIN_SCENARIOS:
        return BUILTIN_SCENARIOS[path.stem]
    hint = suggest_name(path.stem, BUILTIN_SCENARIOS)
    raise InputError(f"no scenario file {local_path}; of the built-in scenarios, {hint}")
