"""`export`: a study as a BIDS data set or as Parquet files."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sim.core.errors import InputError, format_option
from sim.core.key_paths import get_value
from sim.output import DirectoryPath, get_versions, write_directory_atomically
from sim.results.study import TABLE_NAMES, StudyResult
from sim.scenario.raw_data import map_paths
from sim.scenario.saving import save_scenario_data
from sim.scenario.yaml_io import read_yaml
from sim.tables import cells
from sim.tables.export import StudyMetadata, write_bids, write_parquet
from sim.tables.formats.files import read_sheets

TEXT_COLUMNS = ("participant", "group", "reason", "task", "ses")
"""These hold labels, even if every label looks like a number."""
CANONICAL_NUMBER = r"-?(0|[1-9][0-9]{0,17})(\.0|\.[0-9]*[1-9])?(e[+-][0-9]+)?"
"""A number as Python formats it, so that parsing it loses nothing."""


def export(run: DirectoryPath | StudyResult, *, format: str = "bids", out: DirectoryPath) -> pd.DataFrame:
    """Write the result of `run` or `analyze` in another format. No plug-in of the scenario is executed.

    Parameters
    ----------
    run : str, path or StudyResult
        The output directory or the return value of `run` or `analyze`.
    format : {"bids", "parquet"}, default "bids"
        A BIDS data set of the trials and participants, or a Parquet file for each table.
    out : str or path
        A new or empty directory for the files and the scenario.

    Returns
    -------
    pandas.DataFrame
        A row for each written file, with its path relative to `out` in `file` and its size in `bytes`.

    Raises
    ------
    InputError
        If `run` is not such a directory, or an argument is invalid.

    Examples
    --------
    >>> import sim
    >>> result = sim.run("detection", set={"cohort.n": 3})
    >>> sim.export(result, format="parquet", out="exported")["file"].tolist()
    ['measures.parquet', 'participants.parquet', 'scenario.yaml', 'tests.parquet', 'trials.parquet']
    """
    if format not in ("bids", "parquet"):
        raise InputError(f"{format_option('format')} must be bids or parquet, not {format!r}")
    with write_directory_atomically(out) as directory:
        if isinstance(run, StudyResult):
            scenario_data = run.scenario.to_dict()
            tables = {name: table for name, table in run.get_tables().items() if name in TABLE_NAMES}
        else:
            scenario_data, tables = _read_output_directory(Path(run))
        versions = scenario_data.get("versions") or get_versions()
        source_command = run.command if isinstance(run, StudyResult) else versions.get("command", "run")
        is_simulated = source_command == "run"

        if format == "bids":
            title = str(scenario_data.get("title") or "")
            study = StudyMetadata(title, str(get_value(scenario_data, "protocol.kind")), is_simulated)
            write_bids(directory, study, tables["trials"], tables["participants"])
            scenario_subdirectory = "code"
        else:
            write_parquet(directory, tables, is_simulated)
            scenario_subdirectory = ""
        (directory / scenario_subdirectory).mkdir(exist_ok=True)
        save_scenario_data(
            scenario_data | {"versions": versions | {"command": "export"}},
            directory / scenario_subdirectory / "scenario.yaml",
            Path(out) / scenario_subdirectory,
        )
        return _list_files(directory)


def _list_files(directory: Path) -> pd.DataFrame:
    """Return the relative path and the size of each file under `directory`."""
    paths = sorted(path for path in directory.rglob("*") if path.is_file())
    rows = [(path.relative_to(directory).as_posix(), path.stat().st_size) for path in paths]
    return pd.DataFrame(rows, columns=["file", "bytes"])


def _read_output_directory(directory: Path) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """Return a study's scenario and tables. The scenario is not loaded, which would execute its plug-ins."""
    scenario_path = directory / "scenario.yaml"
    table_paths = {name: directory / f"{name}.csv" for name in TABLE_NAMES}
    for path in (scenario_path, *table_paths.values()):
        if not path.is_file():
            raise InputError(
                f"{directory} has no {path.name}; export takes the output directory of `run` or `analyze`"
            )
    scenario_data, _ = read_yaml(scenario_path)
    if not (isinstance(scenario_data, dict) and isinstance(scenario_data.get("versions", {}), dict)):
        raise InputError(f"{scenario_path} is not the scenario of a run")
    tables = {name: _read_result_table(path) for name, path in table_paths.items()}
    for name in ("trials", "participants"):
        if "participant" not in tables[name]:
            raise InputError(f"{table_paths[name]} has no column 'participant'")
    # The scenario's file paths are relative to `directory`, and become absolute.
    return map_paths(scenario_data, lambda file: str((directory / file).resolve())), tables


def _read_result_table(path: Path) -> pd.DataFrame:
    """Read a CSV file of an output directory, inferring the type of each column."""
    sheets = read_sheets(path, ["participant", "test"])
    if len(sheets) != 1:
        raise InputError(f"{path}: expected one table, got {len(sheets)}")
    return pd.DataFrame(
        {name: _convert_column(str(name), column) for name, column in sheets[0].cells.items()}
    )


def _convert_column(name: str, column: pd.Series[Any]) -> pd.Series[Any]:
    """Convert a column of text to integers or floats, unless that would change a label such as 01."""
    codes, escaped_texts = cells.factorize_texts(cells.to_text_array(column))
    texts = cells.strip_escaping(escaped_texts)
    is_filled = ~cells.is_in(texts, [""])
    if name in TEXT_COLUMNS or not cells.matches_pattern(texts, CANONICAL_NUMBER)[is_filled].all():
        distinct_values = pd.Series(texts, dtype=cells.TEXT_DTYPE).where(is_filled)
    elif is_filled.any() and cells.matches_pattern(texts, r"-?[0-9]+")[is_filled].all():
        # Unlike NumPy's integers, pandas's "Int64" allows missing values.
        distinct_values = pd.Series(cells.parse_numbers(texts)).astype(
            np.int64 if is_filled.all() else "Int64"
        )
    else:
        distinct_values = pd.Series(cells.parse_numbers(texts))
    return distinct_values.iloc[codes].reset_index(drop=True)
