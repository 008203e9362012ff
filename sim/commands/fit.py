"""`fit`: estimate a population from a pilot or from published values."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Unpack, cast

from sim.core.errors import InputError, format_option
from sim.core.formatting import format_list
from sim.fitting.estimator import Estimator
from sim.fitting.hierarchical.design_inference import DesignKind
from sim.fitting.hierarchical.estimator import PilotCounts
from sim.fitting.observer_names import build_observer_overrides, parse_observer_names
from sim.fitting.parameter_space import FreeArgument, normalize_free, restore_calibration_ranges
from sim.fitting.predictive.check import check_estimate
from sim.fitting.registry import run_estimator, select_estimator
from sim.fitting.request import DataKind, FitRequest
from sim.introspection.override_validation import load_with_validated_overrides
from sim.output import DirectoryPath
from sim.output.warning_log import record_warnings
from sim.results.fit import FitResult
from sim.results.result import save_result
from sim.scenario.loading import ScenarioSource, load, remove_pilot_sections
from sim.scenario.overrides import Overrides
from sim.scenario.schema import Scenario
from sim.tables import ReadingOptions, TableSources, read_counts
from sim.tables.adapters.trial_logs import read_trial_logs

REQUIRED_COLUMN_OPTIONS = ("task", "level", "response", "subject")  # for a table without a scenario
TABLE_TASKS = ("2ifc", "oddity")  # those that the hierarchical model can fit
DEFAULT_SEED = 1
MAX_NAMED_FILES = 3  # in the origin of the estimates
UNNAMED_TABLE = "a table"


class _PreparedFit(NamedTuple):
    """A validated estimator with its data."""

    estimator: Estimator[Any]
    observations: Any  # counts, trial logs, or None if the scenario's claims are fitted
    file_names: tuple[str, ...]

    def compute_result(self, data_name: str) -> FitResult:
        """Fit `observations` with `estimator`. `data_name` is the source that the estimates' origin names."""
        may_correct = self.estimator.request.overrides.get("discrepancy", True) is not None
        estimate = check_estimate(run_estimator(self.estimator, self.observations), may_correct=may_correct)
        return FitResult.from_estimate(estimate, self.file_names, data_name)


@record_warnings()
def fit(
    files: TableSources | None = None,
    *,
    scenario: ScenarioSource | None = None,
    observer: str | Sequence[str] | None = None,
    free: FreeArgument = None,
    reps: int | None = None,
    task: str | None = None,
    level: str | None = None,
    response: str | None = None,
    total: str | None = None,
    rest: str | None = None,
    subject: str | None = None,
    condition: str | Sequence[str] | None = None,
    lapse: float | None = None,
    standard: float | None = None,
    design: str | None = None,
    seed: int | None = None,
    set: Overrides | None = None,
    workers: int | None = None,
    out: DirectoryPath | None = None,
    **reading: Unpack[ReadingOptions],
) -> FitResult:
    """Estimate a population, and return it as a scenario that is ready for `power`.

    With `files` alone, the design is inferred from the table, whose columns `task` to `condition` describe.
    With `files` and `scenario`, the scenario's parameters or observers (models of how cues are combined) are
    fitted to the trials. With `scenario` alone, its parameters are fitted to its `calibrated` claims, the
    published results that it lists under `expect:`.

    Parameters
    ----------
    files : str, path, pandas.DataFrame or list of these, optional
        The participants' trials or, without `scenario`, their trials or counts.
    scenario : str, path, dict or Scenario, optional
        A YAML file, the name of a built-in scenario, or a scenario's contents.
    observer : str or list of str, optional
        Observers to fit to each participant and to compare. The best one gives the population.
    free : str, list of str or dict, optional
        The scenario keys to fit: dotted paths such as ``participant.lapse``. A dict maps each to its range
        ``(low, high)``, or to None for the default range. By default, the cues' noise and the keys under
        `calibrate:`. A fit to trials adds the keys that set the tested differences between conditions or
        groups.
    reps : int, optional
        The number of studies that a fit by simulation uses. The default depends on the keys and the task.
    task : {"2ifc", "oddity"}, optional
        The task of a table without a scenario, which also requires `level`, `response` and `subject`.
    level : str, optional
        The column of stimulus levels.
    response : str, optional
        The column of responses or of their counts: "the comparison is greater" for 2IFC, "correct" for
        oddity.
    total : str, optional
        The column of trial counts, if each row holds several trials.
    rest : str, optional
        The column that counts the other response, in place of `total`.
    subject : str, optional
        The column of participant ids.
    condition : str or list of str, optional
        The columns that define the conditions.
    lapse : float, optional
        A fixed lapse rate, from 0 to 0.5. By default it is estimated.
    standard : float, optional
        The level of the standard. By default the median level, or 0 for oddity.
    design : {"within", "between"}, optional
        Whether conditions vary within or between participants. By default, as the ids imply.
    seed : int, optional
        Replaces the scenario's seed, or seeds the fit of a table without a scenario.
    set : dict, optional
        New values by dotted key, such as ``{"cohort.n": 12}``. They change `scenario` before the fit, and an
        inferred scenario after it. ``{"discrepancy": None}`` fits the model without a correction.
    workers : int, optional
        The number of processes. By default, a long job uses every CPU.
    out : str or path, optional
        A new or empty directory for the tables, the scenario and the report. By default nothing is written.
    map, where, missing, score, recode, carry, wide, columns : optional
        How to read `files`. See `sim.tables.ReadingOptions`, or docs/data.md.

    Returns
    -------
    FitResult
        The fitted `scenario`, and the tables `parameters`, `participants`, `fitted` and `checks`.

    Raises
    ------
    InputError
        If the data, the scenario or an argument is invalid.

    Examples
    --------
    >>> import sim
    >>> trials = sim.run("staircase", set={"cohort.n": 3}).trials
    >>> result = sim.fit(trials, scenario="staircase", free="participant.cues.size.noise")
    >>> result.parameters["parameter"][0]
    'participant.cues.size.noise'
    """
    column_options = {
        "task": task,
        "level": level,
        "response": response,
        "total": total,
        "rest": rest,
        "subject": subject,
        "condition": condition,
    }
    if scenario is None:  # infer a scenario from the table's response counts
        _reject_options(
            {"observer": observer, "free": free, "reps": reps}, f"requires {format_option('scenario')}"
        )
        count_table, file_names = _read_count_table(
            files, column_options, reading, design, standard, lapse, seed
        )
        request = FitRequest(DataKind.COUNTS, overrides=set or {})
        prepared_fit = _PreparedFit(select_estimator(request), count_table, file_names)
    else:  # fit the scenario to the trials in `files` or, without files, to its published results
        _reject_options(
            column_options | {"lapse": lapse, "standard": standard, "design": design},
            f"is for a table without a scenario; with {format_option('scenario')} the columns are those of "
            f"trials.csv (see {format_option('map')})",
        )
        request = FitRequest(
            DataKind.CLAIMS if files is None else DataKind.TRIALS,
            _load_initial_scenario(scenario, observer, seed, set),
            normalize_free(free),
            observers=observer,
            simulation_count=reps,
            overrides=set or {},
            worker_count=workers,
        )
        if files is None:
            prepared_fit = _prepare_claim_fit(request, reading)
        else:
            prepared_fit = _prepare_trial_fit(request, files, reading)
    return save_result(partial(prepared_fit.compute_result, _format_data_name(files)), out)


def _read_count_table(
    files: TableSources | None,
    column_options: Mapping[str, Any],
    reading: ReadingOptions,
    design: str | None,
    standard: float | None,
    lapse: float | None,
    seed: int | None,
) -> tuple[PilotCounts, tuple[str, ...]]:
    """Read a table without a scenario, and return its counts and the names of its files.

    `column_options` has the task and the column names, by argument of `fit`. The other parameters are the
    arguments of `fit` with the same names.
    """
    missing_arguments = [
        format_option(name) for name in REQUIRED_COLUMN_OPTIONS if column_options[name] is None
    ]
    if files is None:
        missing_arguments.insert(0, "a file")
    if files is None or missing_arguments:
        raise InputError(
            f"give {format_option('scenario')}, or a table and its columns; that still needs "
            f"{', '.join(missing_arguments)}"
        )
    task = column_options["task"]
    if task not in TABLE_TASKS:
        raise InputError(f"{format_option('task')} must be {' or '.join(TABLE_TASKS)}, not {task!r}")
    if standard is not None and not math.isfinite(standard):
        raise InputError(f"{format_option('standard')} must be a finite number, not {standard}")
    if design not in (None, "within", "between"):
        raise InputError(f"{format_option('design')} is within or between, not {design!r}")
    if seed is not None and seed < 0:
        raise InputError(f"{format_option('seed')} must be 0 or more, not {seed}")
    counts = read_counts(files, **column_options, **reading)
    file_names = _list_source_names(files)
    counts_with_options = PilotCounts(
        counts,
        design_kind=cast(DesignKind | None, design),
        standard=standard,
        fixed_lapse=lapse,
        title=f"Fitted to {format_list(file_names)}",
        seed=DEFAULT_SEED if seed is None else seed,
    )
    return counts_with_options, file_names


def _load_initial_scenario(
    source: ScenarioSource,
    observers: str | Sequence[str] | None,
    seed: int | None,
    overrides: Overrides | None,
) -> Scenario:
    """Load the scenario from which a fit starts. Each override must have an effect under some observer."""
    overrides_by_observer = [build_observer_overrides(name) for name in parse_observer_names(observers or ())]
    override_sets = overrides_by_observer or [{}]  # `{}` keeps the scenario's own observer
    scenario = load_with_validated_overrides(source, seed=seed, set=overrides, cases=override_sets)
    scenario = remove_pilot_sections(scenario)
    # An override removes its key from `calibrate:`. If no key would remain to be fitted, all are restored.
    if overrides and not scenario.calibrate:
        return restore_calibration_ranges(scenario, load(source))
    return scenario


def _prepare_claim_fit(request: FitRequest, reading: ReadingOptions) -> _PreparedFit:
    """Select the estimator that fits the scenario's published claims, and reject options that need files."""
    reading_options = {name: value for name, value in reading.items() if value}
    _reject_options({"observer": request.observers} | reading_options, "needs files to read")
    return _PreparedFit(select_estimator(request), observations=None, file_names=())


def _prepare_trial_fit(request: FitRequest, files: TableSources, reading: ReadingOptions) -> _PreparedFit:
    """Select the estimator, which validates the request, and then read the trials."""
    estimator = select_estimator(request)
    logs = read_trial_logs(request.scenario, files, split_groups=True, **reading)
    # The trials may have other groups than the scenario, which the request must then include.
    if logs.scenario.groups != request.scenario.groups:
        estimator = select_estimator(replace(request, initial_scenario=logs.scenario))
    return _PreparedFit(estimator, observations=logs.groups, file_names=logs.sources)


def _reject_options(options: Mapping[str, object], reason: str) -> None:
    """Raise InputError if one of `options` is not None. The message is its name followed by `reason`."""
    for name, value in options.items():
        if value is not None:
            raise InputError(f"{format_option(name)} {reason}")


def _format_data_name(files: TableSources | None) -> str:
    """Return the names of `files` without their directories, or "" if there is only a table in memory."""
    names = [] if files is None else [name for name in _list_source_names(files) if name != UNNAMED_TABLE]
    return ", ".join(names) if len(names) <= MAX_NAMED_FILES else f"{len(names)} files"


def _list_source_names(files: TableSources) -> tuple[str, ...]:
    """Return the name of each of `files`, or "a table" for one in memory."""
    paths_or_tables = files if isinstance(files, list | tuple) else [files]
    return tuple(
        Path(source).name if isinstance(source, str | os.PathLike) else UNNAMED_TABLE
        for source in paths_or_tables
    )
