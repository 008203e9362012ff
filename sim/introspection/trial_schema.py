"""The columns of a scenario's trials, inferred from one simulated participant of each group.

This lets data files be validated for any protocol, including a plug-in, that declares no schema.
"""

import warnings
from collections.abc import Iterator
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.core.arrays import Categorical
from sim.introspection.dry_run import simulate_dry_run
from sim.protocols.log import Label, Log, TrialRun
from sim.protocols.protocol import DEFAULT_GROUP_NAME, Protocol
from sim.scenario.schema import Scenario

DESIGN_COLUMNS = ("task", "phase", "block", "kind", "condition", "modality", "direction")
"""The design fixes the values of these, so one participant's trials have them all."""
OPTIONAL_COLUMNS = ("cue", "confidence")
"""A trial without one of these is still analysed, unless `Protocol.find_invalid_trials` rejects it."""


class ColumnSchema(NamedTuple):
    """One column of the trials in one phase."""

    dtype_kind: str  # numpy's: U for text, b, i or f
    affects_measures: bool
    is_always_filled: bool
    choices: list[Label] | None  # all possible values, if they are known
    default: Label | None  # its only value, so that a file need not have the column
    allows_blanks: bool = False  # a run may mix trials with a value and trials with "" or NaN

    @property
    def requires_value(self) -> bool:
        """Whether a trial is unusable without a value in this column."""
        return self.affects_measures and self.is_always_filled

    def is_required(self, name: str) -> bool:
        """Return whether a file must have this column, whose name is `name`."""
        return self.affects_measures and self.default is None and name not in OPTIONAL_COLUMNS


class PhaseSchema(NamedTuple):
    """The trials of one group in one phase of one task. `task` is empty outside a battery."""

    group: str
    task: str
    phase: str
    columns: dict[str, ColumnSchema]
    example_log: Log  # the simulated participant's trials in this phase

    @property
    def title(self) -> str:
        """The task, phase and group, for a message."""
        name = f"{self.task} {self.phase}" if self.task else self.phase
        return name if self.group == DEFAULT_GROUP_NAME else f"{name} (group {self.group})"

    @property
    def log_filter(self) -> dict[str, str]:
        """The arguments of `Log.where` that select this phase's trials."""
        return {"task": self.task, "phase": self.phase} if self.task else {"phase": self.phase}

    def get_protocol(self, scenario: Scenario) -> Protocol:
        """Return the protocol of `scenario` that runs this phase."""
        protocol = scenario.protocol.group_protocols[self.group]
        return protocol.get_subprotocols().get(self.task, protocol)

    def get_example_values(self, name: str) -> NDArray[Any]:
        """Return the column `name` of those example trials that have it."""
        return select_runs_with_column(self.example_log, name)[name]


def select_runs_with_column(log: Log, name: str) -> Log:
    """Return the trials of `log` that have the column `name`."""
    return Log(run for run in log.runs if name in run.columns)


def infer_trial_schema(scenario: Scenario) -> list[PhaseSchema]:
    """Return the schema of each phase of each group of `scenario`."""
    logs_by_group = {
        scenario.groups[participant_id.group_index]: simulation.log
        for participant_id, simulation in simulate_dry_run(scenario).items()
    }
    phases: list[PhaseSchema] = []
    for group, log in logs_by_group.items():
        phases += _infer_phases(group, scenario.protocol.group_protocols[group], log)
    return phases


def _infer_phases(group: str, protocol: Protocol, log: Log) -> Iterator[PhaseSchema]:
    """Yield the schema of each phase in `log`, which holds the trials of one participant of `group`.

    A column affects the measures if `protocol` measures something else once it is removed from the phase.
    """
    run_phases = [(str(run.columns.get("task", "")), str(run.columns["phase"])) for run in log.runs]
    baseline_measures = _serialize_measures(protocol, log.runs)
    for task, phase in dict.fromkeys(run_phases):
        is_in_phase = [run_phase == (task, phase) for run_phase in run_phases]
        phase_runs = list(compress(log.runs, is_in_phase))
        columns = {}
        for name in dict.fromkeys(chain.from_iterable(run.columns for run in phase_runs)):
            reduced_runs = [
                _drop_column(run, name) if is_selected else run
                for run, is_selected in zip(log.runs, is_in_phase, strict=True)
            ]
            affects_measures = _serialize_measures(protocol, reduced_runs) != baseline_measures
            columns[name] = _infer_column(name, phase_runs, affects_measures)
        example_log = Log(phase_runs)
        if {"track", "condition"} <= columns.keys() and _has_one_track_per_condition(example_log):
            # A data file then need not number the adaptive tracks, since each is track 1.
            columns["track"] = columns["track"]._replace(default=1)
        yield PhaseSchema(group, task, phase, columns, example_log)


def _drop_column(run: TrialRun, dropped_name: str) -> TrialRun:
    """Return `run` without the column `dropped_name`."""
    columns = {name: column for name, column in run.columns.items() if name != dropped_name}
    return TrialRun(run.trial_count, columns)


def _has_one_track_per_condition(log: Log) -> bool:
    """Return whether no condition in `log` has several adaptive tracks."""
    track_log = select_runs_with_column(log, "track")
    condition_track_pairs = set(
        zip(track_log["condition"].tolist(), track_log["track"].tolist(), strict=True)
    )
    conditions = {condition for condition, _track in condition_track_pairs}
    return len(condition_track_pairs) == len(conditions)


def _serialize_measures(protocol: Protocol, runs: list[TrialRun]) -> str:
    """Return the measures of `runs` as comparable text, which is empty if they cannot be computed."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about the dropped column
            return repr(vars(protocol.measure(Log(runs))))
    except Exception:  # a protocol, which may be a plug-in, can fail in any way without a column
        return ""


def _infer_column(name: str, phase_runs: list[TrialRun], affects_measures: bool) -> ColumnSchema:
    """Infer the schema of the column `name` from its values in `phase_runs`.

    `phase_runs` are the logged runs of trials of one phase. `affects_measures` is stored unchanged.
    """
    runs = [run for run in phase_runs if name in run.columns]
    values = np.concatenate([run.get_values(name) for run in runs])
    # numpy's codes: b for Boolean, i for integer (also unsigned), f for float, and U for any text.
    dtype_kind = values.dtype.kind.replace("u", "i") if values.dtype.kind in "biuf" else "U"
    if dtype_kind == "f":
        has_blanks = bool(np.isnan(values).any())
    else:
        has_blanks = dtype_kind == "U" and bool((values == "").any())
    distinct_values = list(dict.fromkeys(values.tolist()))
    categoricals = [column for run in runs if isinstance(column := run.columns[name], Categorical)]

    choices: list[Label] | None = None
    if dtype_kind == "b":
        choices = [0, 1]
    elif dtype_kind != "f" and (categoricals or name in DESIGN_COLUMNS):
        declared_labels = chain.from_iterable(column.labels for column in categoricals)
        choices = [label for label in dict.fromkeys([*declared_labels, *distinct_values]) if label != ""]

    is_fixed_by_design = name in DESIGN_COLUMNS or (bool(categoricals) and name in ("question", "cue"))
    has_default = is_fixed_by_design and len(distinct_values) == 1 and not has_blanks
    # A timed trial that was missed is still analysed, and has neither a response nor a time.
    may_be_missed = name in ("response", "rt_s") and any("rt_s" in run.columns for run in phase_runs)
    allows_blanks = has_blanks or name in OPTIONAL_COLUMNS or may_be_missed
    return ColumnSchema(
        dtype_kind=dtype_kind,
        affects_measures=affects_measures,
        is_always_filled=len(runs) == len(phase_runs) and not allows_blanks,
        choices=choices,
        default=distinct_values[0] if has_default else None,
        allows_blanks=allows_blanks,
    )
