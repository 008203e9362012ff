"""`new`: list or copy the built-in scenarios."""

import os
from pathlib import Path

import pandas as pd

from sim.core.errors import InputError, suggest_name
from sim.scenario.discovery import BUILTIN_SCENARIOS
from sim.scenario.yaml_io import read_yaml


def new(name: str | None = None, file: str | os.PathLike[str] | None = None) -> pd.DataFrame:
    """List the built-in scenarios, or copy one to edit.

    Parameters
    ----------
    name : str, optional
        The scenario to copy. By default, all of them are listed.
    file : str or path, optional
        The path of the copy, which must not exist. By default, NAME.yaml.

    Returns
    -------
    pandas.DataFrame
        The `name` and `title` of each scenario, or the `name` and `file` of the copy.

    Examples
    --------
    >>> import sim
    >>> sim.new("staircase", "mine.yaml")["file"].item()
    'mine.yaml'
    """
    if name is None:
        rows = []
        for builtin_name, path in BUILTIN_SCENARIOS.items():
            scenario_data, _ = read_yaml(path)
            rows.append({"name": builtin_name, "title": scenario_data["title"]})
        return pd.DataFrame(rows)
    stem = Path(name).stem
    if stem not in BUILTIN_SCENARIOS:
        raise InputError(f"no built-in scenario {name!r}; {suggest_name(stem, BUILTIN_SCENARIOS)}")
    output_path = Path(file or f"{stem}.yaml")
    if output_path.exists():
        raise InputError(f"{output_path} already exists; give another file name")
    output_path.parent.mkdir(parents=True, exist_ok=True)
    output_path.write_bytes(BUILTIN_SCENARIOS[stem].read_bytes())
    return pd.DataFrame([{"name": stem, "file": str(output_path)}])
