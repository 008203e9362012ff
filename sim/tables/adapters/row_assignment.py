"""The assignment of a table's rows to a scenario's phases, and to participants."""

import logging
from typing import NamedTuple

import numpy as np
import pandas as pd

from sim.core.arrays import IntArray
from sim.core.formatting import format_list
from sim.introspection.trial_schema import PhaseSchema
from sim.protocols.protocol import DEFAULT_GROUP_NAME
from sim.tables.adapters.trial_columns import ImportedTrials, build_unknown_label_error, match_label
from sim.tables.adapters.trial_order import build_natural_sort_key
from sim.tables.table.input_table import InputTable

logger = logging.getLogger(__name__)


class ParticipantRoster(NamedTuple):
    """The participants of a table, in the natural order of their names."""

    names: list[str]
    groups: list[str]  # each one's group in the scenario


def assign_phases(table: InputTable, phases: list[PhaseSchema]) -> IntArray:
    """Return each row's index into `phases`, after excluding the rows without a group, task or phase."""
    phase_labels_by_column = _list_identifying_columns(table, phases)
    for name in phase_labels_by_column:
        table.rows.exclude_rows(table.columns.parse_labels(name).codes < 0, f"without {name}")
        table.columns.validate_spellings(name)
    phase_indices = np.zeros(len(table.rows), np.int64)
    if not phase_labels_by_column:
        return phase_indices
    row_labels = pd.DataFrame({name: table.columns.parse_labels(name) for name in phase_labels_by_column})
    # For each distinct combination of labels, every column in turn narrows the candidate phases.
    combinations = row_labels.groupby(list(phase_labels_by_column), observed=True, sort=False)
    for row_indices in combinations.indices.values():
        candidate_indices = list(range(len(phases)))
        for name, phase_labels in phase_labels_by_column.items():
            label = row_labels[name][row_indices[0]]
            choices = [phase_labels[index] for index in candidate_indices]
            matched_label = match_label(label, choices)
            if matched_label is None:
                raise build_unknown_label_error(table, row_indices[0], name, label, choices)
            candidate_indices = [index for index in candidate_indices if phase_labels[index] == matched_label]
        phase_indices[row_indices] = candidate_indices[0]
    return phase_indices


def _list_identifying_columns(table: InputTable, phases: list[PhaseSchema]) -> dict[str, list[str]]:
    """Return the columns that identify a row's phase, each with its label for each of `phases`."""
    # Without a column `group`, `condition` serves if each phase's only condition is its group's name.
    is_grouped_by_condition = "group" not in table.columns and all(
        "condition" in phase.columns and phase.columns["condition"].default == phase.group for phase in phases
    )
    group_column = "condition" if is_grouped_by_condition else "group"
    phase_labels_by_column = {
        group_column: [phase.group for phase in phases],
        "task": [phase.task for phase in phases],
        "phase": [phase.phase for phase in phases],
    }
    identifying_columns = {}
    for name, phase_labels in phase_labels_by_column.items():
        distinct_labels = set(phase_labels)
        is_unnamed = distinct_labels in ({""}, {DEFAULT_GROUP_NAME})
        if not is_unnamed and (len(distinct_labels) > 1 or name in table.columns):
            identifying_columns[name] = phase_labels
    return identifying_columns


def assign_participants(
    table: InputTable, id_column: str, trials: ImportedTrials
) -> tuple[IntArray, ParticipantRoster]:
    """Return each row's index into the roster, and the roster. An id in two groups is two participants.

    The roster lists the participants' names, in natural order, and their groups in the scenario. `id_column`
    is the column of `table` with the participant ids.
    """
    scenario_groups = np.array([phase.group for phase in trials.phases], object)[trials.phase_indices]
    table_groups = table.columns.parse_optional_labels("group").add_categories([""]).fillna("")
    rows = pd.DataFrame(
        {
            "id": table.columns.parse_labels(id_column),
            "scenario_group": scenario_groups,
            "group": np.where(scenario_groups == DEFAULT_GROUP_NAME, table_groups, scenario_groups),
        }
    )
    unsorted_indices = rows.groupby(["id", "group"], observed=True, sort=False).ngroup().to_numpy()
    _, first_rows = np.unique(unsorted_indices, return_index=True)
    participants = rows.iloc[first_rows].astype(str)

    pooled_groups = participants.loc[participants["scenario_group"] == DEFAULT_GROUP_NAME, "group"].unique()
    if len(pooled_groups) > 1:
        logger.warning("The scenario has one group, so %s are analysed together.", format_list(pooled_groups))
    names = participants["id"]
    if names.duplicated().any():
        logger.warning(
            "Ids recur in different groups (%s); they are taken as different participants.",
            format_list(names[names.duplicated()].unique()),
        )
        names = participants["group"] + "-" + names
    order = sorted(range(len(names)), key=lambda index: build_natural_sort_key(names.iloc[index]))
    roster = ParticipantRoster(
        names.iloc[order].tolist(), participants["scenario_group"].iloc[order].tolist()
    )
    roster_indices = np.argsort(order)  # by participant, in order of first occurrence
    return roster_indices[unsorted_indices], roster
