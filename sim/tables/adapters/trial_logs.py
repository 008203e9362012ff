"""The conversion of participants' trials to the logs that a simulation produces."""

import logging
import re
from dataclasses import dataclass
from typing import Unpack

import numpy as np
import pandas as pd

from sim.core.arrays import BoolArray, IntArray
from sim.core.formatting import format_list
from sim.introspection.trial_schema import ColumnSchema, PhaseSchema, infer_trial_schema
from sim.protocols.analysis.cohort import ParticipantRecord
from sim.protocols.log import Log, Measures
from sim.protocols.protocol import DEFAULT_GROUP_NAME
from sim.scenario.loading import derive_scenario
from sim.scenario.schema import Scenario
from sim.tables.adapters.row_assignment import ParticipantRoster, assign_participants, assign_phases
from sim.tables.adapters.timeouts import normalize_timeouts
from sim.tables.adapters.trial_columns import (
    BIDS_COLUMN_NAMES,
    ImportedTrials,
    list_column_names,
    parse_trial_columns,
)
from sim.tables.adapters.trial_order import sort_trials
from sim.tables.adapters.validation.go_no_go import PRESS_LOG_ERROR, find_go_no_go_rows, find_press_logs
from sim.tables.adapters.validation.invalid_trials import exclude_invalid_trials
from sim.tables.adapters.validation.response_coding import find_reversals, select_exclusions, warn_of_reversal
from sim.tables.adapters.validation.units import find_participant_unit_errors, validate_phase_units
from sim.tables.formats.bids import get_default_task_name
from sim.tables.formats.files import TableSources
from sim.tables.options import ReadingOptions
from sim.tables.table.input_table import InputTable
from sim.tables.table.omissions import format_go_no_go_error
from sim.tables.table.reader import exclude_aborted_sessions, read_table

ID_COLUMNS = ("participant", "participant_id", "subject", "sub")  # in order of preference
PASSTHROUGH_DTYPE_KINDS = {"task": "U", "ses": "U", "run": "U", "rt_s": "f"}
"""The columns that the logs retain for an export, even if the scenario does not use them."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ImportedStudy:
    """Participants' trials in a scenario's design. Their measures hold at most an exclusion reason."""

    groups: list[list[ParticipantRecord]]  # as `scenario.groups`, each in the natural order of its names
    phases: list[PhaseSchema]
    sources: tuple[str, ...]  # the names of the files, or the tables within them, that were read
    import_summary: str
    scenario: Scenario  # with the table's groups, if `split_groups` added them


def read_trial_logs(
    scenario: Scenario,
    files: TableSources,
    *,
    include_invalid: bool = False,
    split_groups: bool = False,
    **reading: Unpack[ReadingOptions],
) -> ImportedStudy:
    """Read trials with the columns of a run's trials.csv, of which only those of the measures are required.

    A participant with invalid data, or with responses far below chance, is reported and omitted. With
    `include_invalid`, the former is returned with an exclusion reason, and the latter causes only a warning.
    With `split_groups`, a scenario that names no groups gets those of the table.
    """
    phases = infer_trial_schema(scenario)
    table, id_column = _read_trial_table(files, phases, reading)
    may_add_groups = split_groups and scenario.groups == [DEFAULT_GROUP_NAME]
    if may_add_groups and (group_names := _list_groups(table, id_column)):
        scenario = _add_groups(scenario, group_names)
        phases = infer_trial_schema(scenario)
        table.columns.expect_labels("group", group_names)
    phase_indices = assign_phases(table, phases)
    phases = _add_passthrough_columns(table, phases, scenario)
    id_codes = table.columns.parse_labels(id_column).codes.astype(np.int64)
    trials = normalize_timeouts(scenario, parse_trial_columns(table, phases, phase_indices), id_codes)

    # The rows of participants who logged one of their two responses as an empty cell.
    is_go_no_go = find_go_no_go_rows(table, trials, id_codes)
    is_complete = _exclude_incomplete_rows(table, trials, id_column)
    trials = trials.select_rows(is_complete)
    participant_indices, roster = assign_participants(table, id_column, trials)
    is_valid, exclusion_reasons = exclude_invalid_trials(
        table, scenario, trials, participant_indices, roster.names
    )
    for participant_index in np.unique(participant_indices[is_go_no_go[is_complete]]).tolist():
        exclusion_reasons[participant_index] = format_go_no_go_error("response")
    trials = trials.select_rows(is_valid)
    participant_indices = participant_indices[is_valid]

    logs = _build_logs(table, trials, participant_indices, roster.names)
    exclusion_reasons |= find_participant_unit_errors(scenario, trials, participant_indices)
    valid_logs = {index: log for index, log in enumerate(logs) if index not in exclusion_reasons}
    exclusion_reasons |= _check_coding(
        scenario, phases, roster, valid_logs, exclude_reversed=not include_invalid
    )
    if not include_invalid:
        _exclude_participants(table, participant_indices, roster.names, exclusion_reasons)
    table.rows.log_summary()

    records_by_group: dict[str, list[ParticipantRecord]] = {group: [] for group in scenario.groups}
    for index, (name, group, log) in enumerate(zip(roster.names, roster.groups, logs, strict=True)):
        if include_invalid or index not in exclusion_reasons:
            measures = Measures().exclude(exclusion_reasons.get(index, ""))
            records_by_group[group].append(ParticipantRecord(name, log, measures))
    groups = list(records_by_group.values())
    return ImportedStudy(
        groups, phases, table.concatenated_sheets.sheet_names, table.rows.format_summary(), scenario
    )


def _read_trial_table(
    files: TableSources, phases: list[PhaseSchema], reading: ReadingOptions
) -> tuple[InputTable, str]:
    """Return the table without the rows that lack a participant, and the name of its id column."""
    column_names = list_column_names(phases)
    required_names = [
        name
        for name in column_names
        if all(name in phase.columns and phase.columns[name].is_required(name) for phase in phases)
    ]
    optional_names = [*ID_COLUMNS, "group", "trial", *column_names]
    table = read_table(files, required_names, optional_names, ID_COLUMNS, **reading)
    for phase in phases:
        for name, schema in phase.columns.items():
            text_choices = [choice for choice in schema.choices or () if isinstance(choice, str)]
            table.columns.expect_labels(name, text_choices)
    table.columns.expect_labels("group", [phase.group for phase in phases])
    id_column = next((name for name in ID_COLUMNS if name in table.columns), ID_COLUMNS[0])
    exclude_aborted_sessions(table, [id_column])
    table.rows.exclude_rows(table.columns.parse_labels(id_column).codes < 0, f"without {id_column}")
    table.report_levels(id_column)
    return table, id_column


def _list_groups(table: InputTable, id_column: str) -> list[str]:
    """Return the labels of the column `group` if they divide the participants, or else an empty list.

    Every row must have a label, and there must be several groups, each with several ids in `id_column`.
    """
    group_labels = table.columns.parse_optional_labels("group")
    rows = pd.DataFrame({"group": group_labels, "participant": table.columns.parse_labels(id_column)})
    group_sizes = rows.groupby("group", observed=True)["participant"].nunique()
    if len(group_sizes) < 2 or group_sizes.min() < 2 or (group_labels.codes < 0).any():
        return []
    return [str(label) for label in group_sizes.index]


def _add_groups(scenario: Scenario, group_names: list[str]) -> Scenario:
    """Return `scenario` with `group_names` in place of its single group, each of the same size.

    `set` overrides scenario keys, which are dotted paths; None gives a group no settings of its own.
    """
    logger.info("The scenario names no groups, so it gets those of the trials: %s.", format_list(group_names))
    return derive_scenario(
        scenario, {"protocol.groups": dict.fromkeys(group_names), "cohort.n": scenario.sizes[0]}
    )


def _add_passthrough_columns(
    table: InputTable, phases: list[PhaseSchema], scenario: Scenario
) -> list[PhaseSchema]:
    """Return `phases` with the passthrough columns that `table` has.

    A passthrough column, such as the session, is retained for an export although no measure uses it.
    """
    names = [
        name
        for name in PASSTHROUGH_DTYPE_KINDS
        if name in table.columns or BIDS_COLUMN_NAMES.get(name, name) in table.columns
    ]
    if "task" in names and not _has_named_bids_task(table, scenario):
        names.remove("task")
    extended_phases = []
    for phase in phases:
        added_columns = {
            name: ColumnSchema(
                dtype_kind=PASSTHROUGH_DTYPE_KINDS[name],
                affects_measures=False,
                is_always_filled=False,
                choices=None,
                default=None,
                allows_blanks=True,
            )
            for name in names
            if name not in phase.columns
        }
        extended_phases.append(phase._replace(columns=phase.columns | added_columns))
    return extended_phases


def _has_named_bids_task(table: InputTable, scenario: Scenario) -> bool:
    """Return whether `table` is a BIDS data set whose task is not the default that `export` would write."""
    if "sub" not in table.columns:
        return False
    default_label = re.sub("[^A-Za-z0-9]", "", get_default_task_name(scenario.protocol.kind))
    return list(table.columns.parse_optional_labels("task").categories) != [default_label]


def _exclude_incomplete_rows(table: InputTable, trials: ImportedTrials, id_column: str) -> BoolArray:
    """Exclude the rows that lack a required value, and return the mask of the others."""
    original_ids = table.columns.parse_labels(id_column).categories
    missing_masks = trials.find_missing_cells(lambda schema: schema.requires_value)
    is_complete = table.rows.exclude_incomplete_rows(missing_masks)
    unusable_ids = original_ids.difference(table.columns.parse_labels(id_column).categories)
    if len(unusable_ids):
        logger.warning("No row of %s %s is usable.", id_column, format_list(unusable_ids))
    return is_complete


def _build_logs(
    table: InputTable, trials: ImportedTrials, participant_indices: IntArray, participant_names: list[str]
) -> list[Log]:
    """Return a log of trials, in chronological order, for each of `participant_names`.

    `participant_indices` has each row's index into those names. A log consists of runs: consecutive trials of
    one phase that have values in the same columns.
    """
    row_order = sort_trials(table, participant_indices, trials.phase_indices, participant_names)
    missing_masks = trials.find_missing_cells(lambda schema: not schema.allows_blanks).values()
    # [attribute, sorted row]. A new run starts wherever any attribute changes.
    run_attributes = np.array([participant_indices, trials.phase_indices, *missing_masks], np.int32)[
        :, row_order
    ]
    run_offsets = np.flatnonzero(np.diff(run_attributes).any(axis=0)) + 1
    logs = [Log() for _ in participant_names]
    for row_indices in np.split(row_order, run_offsets):
        logs[participant_indices[row_indices[0]]].runs.append(trials.build_run(row_indices))
    return logs


def _check_coding(
    scenario: Scenario,
    phases: list[PhaseSchema],
    roster: ParticipantRoster,
    logs_by_index: dict[int, Log],
    *,
    exclude_reversed: bool,
) -> dict[int, str]:
    """Check the units and responses in `logs_by_index`, and return exclusion reasons by participant index.

    `logs_by_index` has the trials by participant index into `roster`. A participant whose log has only key
    presses is excluded. One whose responses are reversed, that is far below chance, is excluded if
    `exclude_reversed` and the measures use those responses, and otherwise causes a warning.
    """
    logs_by_phase = [_select_phase_logs(phase, roster, logs_by_index) for phase in phases]
    validate_phase_units(scenario, phases, [list(phase_logs.values()) for phase_logs in logs_by_phase])
    indices_by_name = {name: index for index, name in enumerate(roster.names)}
    exclusion_reasons = {}
    for phase, phase_logs in zip(phases, logs_by_phase, strict=True):
        for name in find_press_logs(phase, phase_logs):
            exclusion_reasons[indices_by_name[name]] = PRESS_LOG_ERROR
        for reversal in find_reversals(phase.get_protocol(scenario), phase, phase_logs):
            if exclude_reversed and reversal.affects_measures:
                for name in select_exclusions(reversal, list(phase_logs)):
                    exclusion_reasons[indices_by_name[name]] = "their responses are far below chance"
            else:
                warn_of_reversal(reversal)
    return exclusion_reasons


def _select_phase_logs(
    phase: PhaseSchema, roster: ParticipantRoster, logs_by_index: dict[int, Log]
) -> dict[str, Log]:
    """Return the trials in `phase`, by the name of each participant who has any."""
    phase_logs = {}
    for participant_index, log in logs_by_index.items():
        if roster.groups[participant_index] != phase.group:
            continue
        phase_log = log.where(**phase.log_filter)
        if len(phase_log):
            phase_logs[roster.names[participant_index]] = phase_log
    return phase_logs


def _exclude_participants(
    table: InputTable, participant_indices: IntArray, participant_names: list[str], reasons: dict[int, str]
) -> None:
    """Exclude the rows of each participant in `reasons`. `participant_indices` has an entry for each row."""
    for participant_index, reason in reasons.items():
        is_excluded = participant_indices == participant_index
        table.rows.exclude_rows(is_excluded, f"of {participant_names[participant_index]}, as {reason}")
        participant_indices = participant_indices[~is_excluded]
