"""Trials that record only one of two responses: the other is an empty cell, or has no row at all."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from sim.core.arrays import BoolArray, FloatArray, IntArray
from sim.core.errors import InputError
from sim.introspection.trial_schema import PhaseSchema
from sim.participants.tasks.timed import React
from sim.protocols.log import Log
from sim.tables.adapters.trial_columns import OUTCOME_COLUMNS, ImportedTrials
from sim.tables.table.input_table import InputTable
from sim.tables.table.omissions import (
    count_nonmodal_responses,
    format_go_no_go_error,
    is_go_no_go,
    validate_omissions,
)

MIN_TRIAL_COUNT = 10
"""Fewer trials may have a constant response by coincidence."""
MIN_EXPECTED_NONMODAL_FRACTION = 0.05
"""If the scenario's simulated participant varies less, constant responses are plausible."""
MAX_STRAY_FRACTION = 0.02
"""An incomplete log with up to this fraction of other responses counts as constant."""
MAX_LOGGED_FRACTION = 0.8
"""A log with under this fraction of the expected trials is incomplete."""
PRESS_LOG_ERROR = (
    "response has one value, apart from any stray keys, as in a log of key presses only; add the trials "
    "without a press, with response 0"
)


def find_go_no_go_rows(table: InputTable, trials: ImportedTrials, participant_codes: IntArray) -> BoolArray:
    """Return the rows of participants who code one response as an empty cell. Raise if half or more do.

    The mask and `participant_codes` have an entry for each of `trials`. A negative code in a column marks an
    empty cell.
    """
    if "correct" in trials.columns and "correct" in table.columns:
        is_scored = trials.match_schema("correct", lambda schema: schema.affects_measures)
        correct_codes = trials.columns["correct"].codes[is_scored]
        validate_omissions(table.concatenated_sheets.title, "correct", correct_codes, allow_stray_keys=False)
    responses = trials.columns.get("response")
    if responses is None or (responses.codes >= 0).all():
        return np.zeros(len(trials.phase_indices), bool)

    is_response_informative = _find_relevant_rows(trials)
    grouping_codes = {"participant": participant_codes, "phase": trials.phase_indices}
    if "question" in trials.columns:
        grouping_codes["question"] = trials.columns["question"].codes
    go_no_go_participants = set()
    for row_indices in pd.DataFrame(grouping_codes).groupby(list(grouping_codes)).indices.values():
        if is_go_no_go(responses.codes[row_indices][is_response_informative[row_indices]]):
            go_no_go_participants.add(participant_codes[row_indices[0]])
    is_go_no_go_row = np.isin(participant_codes, list(go_no_go_participants))
    if 2 * len(go_no_go_participants) >= len(np.unique(participant_codes)):
        location = table.rows.format_location(int(is_go_no_go_row.argmax()))
        raise InputError(f"{location}: {format_go_no_go_error('response')}")
    return is_go_no_go_row


def _find_relevant_rows(trials: ImportedTrials) -> BoolArray:
    """Return the rows whose `response`, or its absence, is evidence of go/no-go coding.

    In that coding, one of two responses is logged as an empty cell, which has a negative code.
    """
    is_relevant = trials.match_schema("response", lambda schema: schema.affects_measures)
    if "correct" in trials.columns:
        # An empty `response` is harmless where the measures use `correct`, and that is given.
        is_relevant |= (trials.columns["response"].codes >= 0) | (trials.columns["correct"].codes < 0)
    # A row that lacks a design column, such as an instruction screen, is not a trial.
    for name, is_missing in trials.find_missing_cells(lambda schema: schema.requires_value).items():
        if name not in OUTCOME_COLUMNS:
            is_relevant &= ~is_missing
    return is_relevant


def find_press_logs(phase: PhaseSchema, logs: Mapping[str, Log]) -> list[str]:
    """Return the participants whose `logs` of `phase` hold only key presses. Raise if all of them do.

    Such a log omits the trials without a press, so it is short and has one response value. `logs` is by
    participant name. A question is skipped if it is a simple reaction, or if the simulated participant's
    responses, in `phase.example_log`, are nearly constant too.
    """
    schema = phase.columns.get("response")
    if not logs or schema is None or not schema.affects_measures or schema.dtype_kind == "U":
        return []
    questions = phase.columns["question"].choices if "question" in phase.columns else None
    has_several_questions = len(questions or ()) > 1
    participant_names = []
    for question in questions or [""]:
        log_filter = {"question": question} if has_several_questions else {}
        expected_responses = _select_responses(phase.example_log.where(**log_filter))
        expected_count = len(expected_responses)
        may_be_constant = (
            count_nonmodal_responses(expected_responses) <= MIN_EXPECTED_NONMODAL_FRACTION * expected_count
        )
        if question == React.name or may_be_constant:
            continue
        responses_by_name = {name: _select_responses(log.where(**log_filter)) for name, log in logs.items()}
        pooled_responses = np.concatenate(list(responses_by_name.values()))
        median_count = float(np.median(list(map(len, responses_by_name.values()))))
        max_stray_count = 0.0
        if _is_incomplete_log(pooled_responses, median_count, expected_count):
            max_stray_count = MAX_STRAY_FRACTION * len(pooled_responses)
        is_constant = count_nonmodal_responses(pooled_responses) <= max_stray_count
        if len(pooled_responses) >= MIN_TRIAL_COUNT and is_constant:
            title = f"{phase.title}, question {question}" if has_several_questions else phase.title
            raise InputError(f"in {title}, every participant's {PRESS_LOG_ERROR}")
        # A range of 0 means that all of a participant's responses are equal.
        participant_names += [
            name
            for name, responses in responses_by_name.items()
            if _is_incomplete_log(responses, len(responses), median_count) and not np.ptp(responses)
        ]
    return participant_names


def _is_incomplete_log(responses: FloatArray, trial_count: float, expected_count: float) -> bool:
    """Return whether a log of `trial_count` trials seems to omit those without a key press.

    It must be well short of `expected_count`, and the median of its `responses` must not be 0: a log of
    mostly 0 does record the trials without a press.
    """
    is_short = MIN_TRIAL_COUNT <= trial_count < MAX_LOGGED_FRACTION * expected_count
    return is_short and bool(np.median(responses))


def _select_responses(log: Log) -> FloatArray:
    """Return the responses in `log` that are not missing."""
    responses = log.get_numbers("response")
    return responses[np.isfinite(responses)]
