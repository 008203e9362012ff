"""The trial files of a BIDS data set, and the columns that their names and metadata tables imply."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from sim.tables.cells import normalize_name
from sim.tables.formats.sheets import ColumnRequest, Sheet

ENTITY_PATTERN = re.compile(r"(?:^|_)(sub|ses|task|acq|run)-([A-Za-z0-9+]+)")
SESSION_ORDER_COLUMN = "ses_order"
"""The implied column with a session's chronological index, if sessions.tsv determines it."""

type MetadataRows = dict[str, dict[str, str]]
"""The rows of participants.tsv or sessions.tsv, by id."""
type MetadataReader = Callable[[Path, str], MetadataRows]
"""Reads a metadata table, given its path and its id column. A table that does not exist has no rows."""

logger = logging.getLogger(__name__)


def list_trial_files(root: Path) -> list[Path]:
    """Return the `_beh.tsv` and `_events.tsv` files of the data set in `root`."""
    return sorted([*root.glob("sub-*/**/sub-*_beh.tsv"), *root.glob("sub-*/**/sub-*_events.tsv")])


def get_default_task_name(protocol_kind: str) -> str:
    """Return the task of a study without a column `task`: the protocol's name, without a plug-in's file."""
    return protocol_kind.rpartition(":")[2]


def read_implied_columns(path: Path, read_metadata: MetadataReader) -> dict[str, str]:
    """Return the entities in the name of `path`, with its rows of participants.tsv and sessions.tsv.

    An entity is a pair in a BIDS file name, such as sub-01. The result maps column names to the value that
    they have in the whole file. `read_metadata(path, id_column)` returns a table's rows by id.
    """
    entities = dict(ENTITY_PATTERN.findall(path.stem))
    if "sub" not in entities:
        return entities
    subject_id = f"sub-{entities['sub']}"
    # git-annex links each file to a store outside its subject's directory, so links are followed last.
    parents = (*Path(os.path.abspath(path)).parents, *path.resolve().parents)  # noqa: PTH100
    subject_directory = next((parent for parent in parents if parent.name == subject_id), None)
    if not subject_directory:
        return entities
    participants = read_metadata(subject_directory.parent / "participants.tsv", "participant_id")
    sessions = read_metadata(subject_directory / f"{subject_id}_sessions.tsv", "session_id")
    session_columns = _get_session_columns(sessions, f"ses-{entities.get('ses')}")
    return participants.get(subject_id, {}) | session_columns | entities


def _get_session_columns(sessions: MetadataRows, session_id: str) -> dict[str, str]:
    """Return the row of `session_id`, with its chronological index if `sessions` determines it."""
    if session_id not in sessions:
        return {}
    session_ids = list(sessions)
    # If every session has an acquisition time, that decides the order; otherwise the order of the rows.
    if all(row.get("acq_time", "n/a")[:1].isdigit() for row in sessions.values()):
        session_ids.sort(key=lambda listed_id: sessions[listed_id]["acq_time"])
    elif session_ids == sorted(session_ids):  # tools sort sessions by name, which need not be chronological
        return sessions[session_id]
    return sessions[session_id] | {SESSION_ORDER_COLUMN: str(session_ids.index(session_id))}


def deduplicate_recordings(sheets: list[Sheet], request: ColumnRequest) -> list[Sheet]:
    """Of a recording's `_beh.tsv` and `_events.tsv`, retain the sheet with more requested columns."""
    # A BIDS sheet is keyed by its name without that suffix, and any other by its index, so that it is alone.
    sheets_by_recording: dict[str | int, list[Sheet]] = defaultdict(list)
    for sheet_index, sheet in enumerate(sheets):
        stem, suffix_count = re.subn(r"_(beh|events)\.tsv$", "", sheet.name)
        sheets_by_recording[stem if suffix_count and sheet.is_bids else sheet_index].append(sheet)

    def count_requested_columns(sheet: Sheet) -> int:
        """Return the number of requested names among the columns of `sheet`."""
        return len(request.names.intersection(map(normalize_name, sheet.cells.columns)))

    retained_sheets = []
    deduplicated_names = []
    for recording_sheets in sheets_by_recording.values():
        best_sheet = max(recording_sheets, key=count_requested_columns)
        retained_sheets.append(best_sheet)
        if len(recording_sheets) > 1:
            deduplicated_names.append(best_sheet.name)
    if deduplicated_names:
        logger.warning(
            "%d recordings have both _beh.tsv and _events.tsv. One of each is read, such as %s.",
            len(deduplicated_names),
            deduplicated_names[0],
        )
    return retained_sheets
