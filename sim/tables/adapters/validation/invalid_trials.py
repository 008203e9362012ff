"""Trials that the protocol cannot produce, such as a response outside its scale."""

import logging

import numpy as np
from numpy.typing import NDArray

from sim.core.arrays import BoolArray, IntArray
from sim.core.errors import InputError, format_option
from sim.core.formatting import format_list
from sim.protocols.log import Log
from sim.scenario.schema import Scenario
from sim.tables.adapters.trial_columns import ImportedTrials
from sim.tables.table.input_table import InputTable

MAX_INVALID_FRACTION = 0.02
"""A participant with more invalid trials is miscoded, so their other trials are unreliable too."""

logger = logging.getLogger(__name__)


def exclude_invalid_trials(
    table: InputTable,
    scenario: Scenario,
    trials: ImportedTrials,
    participant_indices: IntArray,
    participant_names: list[str],
) -> tuple[BoolArray, dict[int, str]]:
    """Exclude the isolated trials that the protocol reports as invalid.

    Return the mask of retained rows, and an exclusion reason by the index of each miscoded participant: one
    with several invalid trials, which exceed `MAX_INVALID_FRACTION`. Raise if a whole group or half of all
    participants are miscoded. `participant_indices` has each row's index into `participant_names`.
    """
    row_errors = _describe_invalid_rows(scenario, trials)
    is_invalid = row_errors != ""
    invalid_counts = np.bincount(participant_indices, is_invalid)
    is_miscoded = invalid_counts > np.maximum(MAX_INVALID_FRACTION * np.bincount(participant_indices), 1)
    examples = {}  # each participant's first invalid trial
    exclusion_reasons = {}
    for participant_index in np.flatnonzero(invalid_counts).tolist():
        row_index = int((is_invalid & (participant_indices == participant_index)).argmax())
        location = table.rows.format_location(row_index)
        examples[participant_index] = (
            f"{location}, of participant {participant_names[participant_index]}: {row_errors[row_index]}"
        )
        if is_miscoded[participant_index]:
            exclusion_reasons[participant_index] = (
                f"{invalid_counts[participant_index]:.0f} trials cannot be ({row_errors[row_index]})"
            )

    if not is_miscoded.all():
        _, first_rows = np.unique(participant_indices, return_index=True)
        phase_groups = np.array([phase.group for phase in trials.phases])
        participant_groups = phase_groups[trials.phase_indices[first_rows]]
        for group in scenario.groups:
            member_indices = np.flatnonzero(participant_groups == group)
            if len(member_indices) > 1 and is_miscoded[member_indices].all():
                example = examples[int(member_indices[0])]
                raise InputError(f"every participant of group {group} has invalid trials, such as {example}")
    if is_miscoded.mean() >= 0.5:
        raise InputError(
            f"{examples[int(is_miscoded.argmax())]}. {is_invalid.sum()} trials do not fit the scenario; "
            f"change it, assign their values with {format_option('recode')}, or exclude them with "
            f"{format_option('where')} or {format_option('missing')}"
        )

    if isolated_examples := [
        example for participant_index, example in examples.items() if not is_miscoded[participant_index]
    ]:
        logger.warning("Invalid trials are excluded: %s.", format_list(isolated_examples))
    is_excluded = is_invalid & ~is_miscoded[participant_indices]
    table.rows.exclude_rows(is_excluded, "that cannot be")
    table.rows.validate_not_empty()
    return ~is_excluded, exclusion_reasons


def _describe_invalid_rows(scenario: Scenario, trials: ImportedTrials) -> NDArray[np.object_]:
    """Return the protocol's error message for each row, which is empty for a valid trial."""
    row_errors = np.full(len(trials.phase_indices), "", object)
    for phase_index in np.unique(trials.phase_indices):
        row_indices = np.flatnonzero(trials.phase_indices == phase_index)
        protocol = scenario.protocol.group_protocols[trials.phases[phase_index].group]
        for is_invalid, message in protocol.find_invalid_trials(Log([trials.build_run(row_indices)])):
            row_errors[row_indices[is_invalid]] = message
    return row_errors
