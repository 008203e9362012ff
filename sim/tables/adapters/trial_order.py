"""The chronological order of participants' trials."""

import logging
import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sim.core.arrays import FloatArray, IntArray
from sim.core.errors import InputError, format_option
from sim.core.formatting import format_list
from sim.tables import cells
from sim.tables.formats.bids import SESSION_ORDER_COLUMN
from sim.tables.table.input_table import InputTable

STAGES_BY_SESSION_PREFIX = {
    "base|screen": -2,
    "pre|before": -1,
    "post|after": 1,
    "follow|retention|retest": 2,
}
"""The chronological stage of a session, by a pattern of its name's prefix. The default stage is 0."""

logger = logging.getLogger(__name__)


def build_natural_sort_key(name: str) -> tuple[list[Any], str]:
    """Return a sort key that compares runs of digits as numbers, so that P2 precedes P10."""
    tokens: list[Any] = re.split(r"([0-9]+)", name)
    # The tokens at odd indices are the runs of digits.
    for index in range(1, len(tokens), 2):
        significant_digits = tokens[index].lstrip("0")
        tokens[index] = (len(significant_digits), significant_digits)  # `int` limits the number of digits
    return tokens, name


def sort_trials(
    table: InputTable, participant_indices: IntArray, phase_indices: IntArray, participant_names: list[str]
) -> IntArray:
    """Return the row indices of `table` by participant, and then in chronological order.

    That is the order of `trial` or `onset_s`, within sessions if it restarts, or else the files' order.
    `participant_indices` and `phase_indices` have an entry for each row. Raise if a position occurs twice in
    one session.
    """
    for order_column in ("trial", "onset_s"):
        if order_column not in table.columns:
            continue
        positions = _parse_positions(table, order_column)
        if np.isnan(positions).any():
            continue
        if order_column == "trial" and not _find_duplicate_rows([participant_indices, positions]).any():
            return np.lexsort([positions, participant_indices])
        session_sort_keys = _build_session_sort_keys(
            table, participant_indices, ("day", "ses", "task", "run", "block")
        )
        sort_keys = [participant_indices, phase_indices, *session_sort_keys, positions]
        # Interleaved tracks, conditions or modalities may each have their own count.
        series_codes = [
            table.columns.parse_optional_labels(name).codes for name in ("track", "condition", "modality")
        ]
        is_duplicate = _find_duplicate_rows([*sort_keys, *series_codes])
        if is_duplicate.any():
            row_index = int(is_duplicate.argmax())
            participant_name = participant_names[participant_indices[row_index]]
            raise InputError(
                f"{table.rows.format_location(row_index)}: participant {participant_name} has {order_column} "
                f"{positions[row_index]:g} twice. Remove a repeated row, give each participant a distinct "
                f"id, or name the session's column with {format_option('map', 'run=COLUMN')}"
            )
        return np.lexsort(sort_keys[::-1])
    session_sort_keys = _build_session_sort_keys(table, participant_indices, ("ses", "run"))
    return np.lexsort([participant_indices, phase_indices, *session_sort_keys][::-1])


def _find_duplicate_rows(columns: list[NDArray[Any]]) -> NDArray[Any]:
    """Return the mask of the rows that equal an earlier row in all `columns`."""
    return pd.DataFrame(dict(enumerate(columns))).duplicated().to_numpy()


def _parse_positions(table: InputTable, name: str) -> FloatArray:
    """Return the column `name` as numbers. Text, as where `trial` names a type of trial, becomes NaN."""
    labels = table.columns.parse_optional_labels(name)
    return np.asarray(cells.parse_numbers(cells.build_text_array([*labels.categories, ""]))[labels.codes])


def _build_session_sort_keys(
    table: InputTable, participant_indices: IntArray, column_names: tuple[str, ...]
) -> list[NDArray[Any]]:
    """Return a chronological sort key [row] for each of `column_names` that `table` has."""
    sort_keys = []
    for name in column_names:
        if name not in table.columns:
            continue
        if name in ("day", "ses"):
            sort_keys.append(_compute_session_ranks(table, name, participant_indices))
        else:
            sort_keys.append(table.columns.parse_optional_labels(name).codes)
    return sort_keys


def _compute_session_ranks(table: InputTable, name: str, participant_indices: IntArray) -> NDArray[Any]:
    """Rank each row's session in the column `name` by sessions.tsv, else by its label, else by file order.

    Return a value for each row that ascends with time within a participant. `participant_indices` has each
    row's participant. BIDS's sessions.tsv is used only for participants whose sessions it all ranks.
    """
    labels = table.columns.parse_optional_labels(name)
    if name == "ses":
        listed_ranks = table.columns.parse_optional_numbers(SESSION_ORDER_COLUMN)
    else:
        listed_ranks = np.full(len(participant_indices), np.nan)
    is_unlisted = np.isin(participant_indices, participant_indices[np.isnan(listed_ranks)])
    label_ranks = _compute_label_ranks(list(labels.categories))
    if label_ranks is not None:
        inferred_ranks = np.append(label_ranks, -1)[labels.codes]  # a missing label ranks first
    else:
        row_indices = pd.Series(np.arange(len(participant_indices)))
        inferred_ranks = row_indices.groupby([participant_indices, labels.codes]).transform("min").to_numpy()
        if is_unlisted.any():
            logger.warning(
                "The order of %s %s is not specified, so the order in the files is used.",
                name,
                format_list(labels.categories),
            )
    return np.where(is_unlisted, inferred_ranks, listed_ranks)


def _compute_label_ranks(labels: list[str]) -> IntArray | None:
    """Return the chronological rank of each session name in `labels`, or None if it is ambiguous.

    Sessions are ordered by the stage that their name implies, such as "pre" or "post", and then by number.
    The order is ambiguous if two names of one stage differ in more than their numbers.
    """
    sessions = [label.lower().removeprefix("ses-") for label in labels]
    stages = [_get_stage(session) for session in sessions]
    stems = [re.sub("[0-9.]", "", session) for session in sessions]
    if len(set(zip(stages, stems, strict=True))) != len(set(stages)):
        return None
    sort_keys = list(zip(stages, map(build_natural_sort_key, sessions), strict=True))
    return np.argsort(sorted(range(len(sessions)), key=sort_keys.__getitem__))


def _get_stage(session: str) -> int:
    """Return the chronological stage of the name `session`: negative as for "pre", positive as for "post".

    A name without a known prefix has the stage 0.
    """
    for prefix_pattern, stage in STAGES_BY_SESSION_PREFIX.items():
        if re.match(prefix_pattern, session):
            return stage
    return 0
