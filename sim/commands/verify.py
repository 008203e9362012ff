"""`verify`: rerun a saved run, and compare the tables."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pandas as pd

from sim import __version__
from sim.commands.run import run
from sim.core.errors import InputError
from sim.introspection.numpy_streams import find_changed_streams
from sim.output import RESULTS_FORMAT, DirectoryPath, get_versions, write_csv
from sim.results.result_changes import find_result_changes
from sim.results.study import TABLE_NAMES, StudyResult
from sim.results.table_comparison import find_first_difference
from sim.results.tolerances import compute_tolerances
from sim.results.verification import VerificationResult
from sim.scenario.loading import load
from sim.scenario.migration import describe_model_change
from sim.scenario.schema import Scenario

VERIFICATION_COLUMNS = ["check", "holds", "detail"]
OUTCOME_TABLES = ("trials", "measures")  # the first that other random numbers would change
PROSE_COLUMNS = {"participants": ["reason"], "tests": ["apa"]}  # by table; these are not compared
ROW_NAME_COLUMNS = {"measures": "measure", "tests": "test"}  # by table
FIXED_PARTICIPANT_COLUMNS = {"participant", "group", "excluded"}  # the others are parameters


class _TableComparison(NamedTuple):
    """The comparison of one saved table with its rerun."""

    difference: str | None  # a description of the first one, or None if the tables agree
    has_same_columns: bool


def verify(folder: DirectoryPath, *, workers: int | None = None) -> VerificationResult:
    """Simulate the scenario of a saved run again, and compare the tables.

    A different version of this package or of a library is reported, but is not a failure by itself.

    Parameters
    ----------
    folder : str or path
        A directory that `run` wrote.
    workers : int, optional
        The number of processes. By default, a long job uses every CPU.

    Returns
    -------
    VerificationResult
        Whether the run `holds`, and a `table` with the first difference in each file.

    Raises
    ------
    InputError
        If `folder` is incomplete, or was written by another command.

    Examples
    --------
    >>> import sim
    >>> study = sim.run("detection", set={"cohort.n": 3}, out="study")
    >>> sim.verify("study").holds
    True
    """
    directory = Path(folder)
    scenario = _load_saved_scenario(directory)
    if model_change := describe_model_change(scenario):
        return VerificationResult(
            pd.DataFrame([("model", False, model_change)], columns=VERIFICATION_COLUMNS)
        )
    saved_tables = {name: _read_text_table(directory / f"{name}.csv") for name in TABLE_NAMES}
    rerun = run(scenario, workers=workers)
    rerun_tables = rerun.get_tables()
    is_other_release = scenario.versions.get("virtual-participants", __version__) != __version__
    if is_other_release and scenario.cohort.replace:
        rerun_tables["trials"] = _simulate_saved_cohort(
            scenario, saved_tables["participants"], rerun, workers
        )

    rows = []
    failed_comparisons = {}
    for name, saved_table in saved_tables.items():
        comparison = _compare_table(scenario, name, saved_table, rerun_tables[name], is_other_release)
        detail = comparison.difference or f"all {len(saved_table):,} rows agree"
        rows.append((f"{name}.csv", not comparison.difference, detail))
        if comparison.difference:
            failed_comparisons[name] = comparison
    if "trials" not in failed_comparisons:
        for change in find_result_changes(scenario, failed_comparisons):
            rows.append((f"changed in {change.release}", False, change.description))
    has_other_outcomes = any(
        name in failed_comparisons and failed_comparisons[name].has_same_columns for name in OUTCOME_TABLES
    )
    if has_other_outcomes and (cause := _explain_numpy_change(scenario)):
        rows.append(("likely cause", False, cause))
    for name, current_version in get_versions().items():
        saved_version = scenario.versions.get(name, current_version)
        if saved_version != current_version:
            rows.append((f"version of {name}", True, f"{saved_version} then, {current_version} now"))
    return VerificationResult(pd.DataFrame(rows, columns=VERIFICATION_COLUMNS))


def _load_saved_scenario(directory: Path) -> Scenario:
    """Load the scenario.yaml of `directory`, which must be a complete result of `run` in a known format."""
    for file_name in ("scenario.yaml", *(f"{name}.csv" for name in TABLE_NAMES)):
        if not (directory / file_name).is_file():
            raise InputError(f"{directory} has no {file_name}; `verify` takes a directory that `run` wrote")
    scenario = load(directory / "scenario.yaml")
    command = scenario.versions.get("command", "run")
    if command != "run":
        raise InputError(f"{directory} was written by `{command}`; `verify` takes a directory of `run`")
    results_format = scenario.versions.get("results_format", str(RESULTS_FORMAT))
    if results_format != str(RESULTS_FORMAT):
        raise InputError(
            f"{directory} has results format {results_format}; this version reads up to {RESULTS_FORMAT}"
        )
    return scenario


def _compare_table(
    scenario: Scenario,
    name: str,
    saved_table: pd.DataFrame,
    rerun_table: pd.DataFrame,
    is_other_release: bool,
) -> _TableComparison:
    """Compare `saved_table`, which is text, with `rerun_table` as it would be saved.

    `name` is the table's file name without `.csv`. If `is_other_release`, another release saved the table,
    and rows and columns that were added since may be ignored.
    """
    with TemporaryDirectory() as temporary_directory:
        path = Path(temporary_directory, name)
        write_csv(rerun_table, path)
        rerun_text = _read_text_table(path)
    get_tolerances = partial(compute_tolerances, scenario, name, rerun_text)
    saved_cells, rerun_cells = _select_comparable_cells(name, saved_table, rerun_text, is_other_release)
    difference = find_first_difference(saved_cells, rerun_cells, get_tolerances)
    return _TableComparison(difference, set(saved_cells) == set(rerun_cells))


def _simulate_saved_cohort(
    scenario: Scenario, saved_participants: pd.DataFrame, rerun: StudyResult, worker_count: int | None
) -> pd.DataFrame:
    """Return the trials of as many participants per group as `saved_participants` has.

    Another release may have replaced other excluded participants. If the group sizes of `rerun` differ for
    that reason, the study is simulated again with the saved sizes.
    """
    if "group" not in saved_participants:
        return rerun.trials
    saved_sizes = saved_participants["group"].value_counts().to_dict()
    is_same_cohort = saved_sizes == rerun.participants["group"].value_counts().to_dict()
    if is_same_cohort or saved_sizes.keys() != set(scenario.groups):
        return rerun.trials
    overrides = {"cohort.n": saved_sizes, "cohort.replace": False}
    return run(load(scenario, set=overrides), workers=worker_count).trials


def _explain_numpy_change(scenario: Scenario) -> str | None:
    """Return why the saved run's numpy drew other random numbers, or None if it drew the same."""
    saved_version = scenario.versions.get("numpy", "")
    changed_methods = find_changed_streams(scenario, saved_version)
    if not changed_methods:
        return None
    method_names = " and ".join(f"Generator.{method}" for method in changed_methods)
    return (
        f"this run was made with numpy {saved_version}, whose {method_names} drew other random numbers from "
        "the same seed; to rule out another cause, verify it with the versions that its scenario.yaml lists"
    )


def _read_text_table(path: Path) -> pd.DataFrame:
    """Read a CSV file with every column as categorical text."""
    try:
        return pd.read_csv(path, dtype=str, na_filter=False).astype("category")
    except ValueError as error:
        raise InputError(f"{path} cannot be read: {error}") from None


def _select_comparable_cells(
    name: str, saved_table: pd.DataFrame, rerun_table: pd.DataFrame, is_other_release: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `saved_table` and `rerun_table`, two versions of the table `name`, without their prose columns.

    If `is_other_release`, the rerun's measures and tests also lose the rows and columns that the saved table
    does not have.
    """
    ignored_columns = set(PROSE_COLUMNS.get(name, []))
    if name == "participants":  # the choice of parameters to list is not a result
        unmatched_columns = set(saved_table.columns.symmetric_difference(rerun_table.columns))
        ignored_columns |= unmatched_columns - FIXED_PARTICIPANT_COLUMNS
    saved_table = saved_table.drop(columns=list(ignored_columns), errors="ignore")
    rerun_table = rerun_table.drop(columns=list(ignored_columns), errors="ignore")
    name_column = ROW_NAME_COLUMNS.get(name)
    if is_other_release and name_column in saved_table.columns:
        is_saved_row = rerun_table[name_column].isin(saved_table[name_column])
        rerun_table = rerun_table.loc[is_saved_row, rerun_table.columns.intersection(saved_table.columns)]
    return saved_table, rerun_table
