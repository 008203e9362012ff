"""The writers of a study's tables as a BIDS data set or as Parquet files."""

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from sim import __version__
from sim.core.errors import InputError
from sim.tables.formats.bids import get_default_task_name

BIDS_VERSION = "1.10.0"
MAX_LABEL_LENGTH = 50  # three labels must fit in a file name
FORMULA_PATTERN = r"^([=@]|[-+].*(?:\w\(|[|!]))"
"""Text that a spreadsheet would execute. Programs read BIDS, so a label such as +45deg is not escaped."""
COLUMN_DESCRIPTIONS = {
    "participant": "The participant's name in the study's own tables.",
    "group": "The group, which decides the protocol.",
    "simulated": "1 for a virtual participant, 0 for a person.",
    "excluded": "1 if the analysis leaves the participant out.",
    "reason": "Why the participant was excluded.",
    "trials": "How many trials were read.",
    "task": "The protocol, within a battery.",
    "phase": "The part of the experiment.",
    "block": "The block within the phase.",
    "trial": "Counts through all of a participant's sessions.",
    "onset_s": "Time since the first session began.",
    "modality": "The sense: visual, haptic or both.",
    "ses": "The session.",
    "run": "The run within the session.",
    "question": "What the participant was asked.",
    "cue": "The cue that the question was about.",
    "response": "The category or interval that was chosen, the position given, or 1 and 0 for two answers.",
    "response_time": "From the stimulus to the response.",
    "confidence": "The rating of confidence in the response.",
    "correct": "1 for a right answer.",
    "feedback": "1 if feedback followed.",
    "stimulus": "The object.",
    "category": "The object's category.",
    "familiar": "1 if the object is a trained one.",
    "day": "The day of the session.",
    "kind": "test, catch or training; only test trials are analysed.",
    "direction": "The diagonal: congruent with the trained one, or incongruent.",
    "trained": "The diagonal on which the participant is trained.",
    "condition": "The condition of the scenario.",
    "level": "The level of the comparison.",
    "track": "The adaptive track.",
    "odd_interval": "The interval that differed.",
    "comparison_interval": "The interval that held the comparison.",
}


class StudyMetadata(NamedTuple):
    """The metadata of a study that a BIDS data set records."""

    title: str
    protocol_kind: str
    is_simulated: bool

    @property
    def origin(self) -> str:
        """The sentence that states whether the data are simulated."""
        return "SIMULATED data: no real person took part." if self.is_simulated else "People's data."


def write_parquet(directory: Path, tables: dict[str, pd.DataFrame], is_simulated: bool) -> None:
    """Write each of `tables` to a Parquet file in `directory`, with `simulated` in its `attrs`."""
    for name, table in tables.items():
        typed_table = table.astype({column: "string" for column in table if table[column].dtype == object})
        typed_table.attrs = {"simulated": is_simulated}
        typed_table.to_parquet(directory / f"{name}.parquet", index=False)


def write_bids(
    directory: Path, study: StudyMetadata, trials: pd.DataFrame, participants: pd.DataFrame
) -> None:
    """Write a study to `directory` as a BIDS data set of behavioural files."""
    subject_labels = _build_entity_labels(participants["participant"], "sub")
    _write_dataset_description(directory, study)
    _write_participants(directory, study, participants, subject_labels)
    _write_trials(directory, study, trials, subject_labels)


def _write_dataset_description(directory: Path, study: StudyMetadata) -> None:
    """Write dataset_description.json and README."""
    title = study.title or "untitled study"
    if study.is_simulated:
        title = f"Simulated: {title}"
    generator = {"Name": "virtual-participants", "Version": __version__, "Description": study.origin}
    description = {
        "Name": title,
        "BIDSVersion": BIDS_VERSION,
        "DatasetType": "raw",
        "Keywords": ["simulated"] if study.is_simulated else [],
        "GeneratedBy": [generator],
    }
    _write_json(directory / "dataset_description.json", description)
    readme = f"{title}\n\n{study.origin}\n\nAnalyse them here with: vpsim analyze code/scenario.yaml .\n"
    (directory / "README").write_text(readme, encoding="utf-8")


def _write_participants(
    directory: Path, study: StudyMetadata, participants: pd.DataFrame, subject_labels: dict[Any, str]
) -> None:
    """Write participants.tsv and its sidecar.

    The sidecar is BIDS's JSON description of the columns. `subject_labels` has each participant's BIDS label,
    by name.
    """
    if "participant_id" in participants:
        raise InputError("the participants have a column participant_id, which BIDS reserves; rename it")
    table = participants.assign(simulated=int(study.is_simulated))
    sidecar = _describe_columns(table, "The parameter {} of the virtual participant.")
    table.insert(0, "participant_id", [f"sub-{subject_labels[name]}" for name in table["participant"]])
    _write_table_with_sidecar(directory / "participants.tsv", table, sidecar)


def _write_trials(
    directory: Path, study: StudyMetadata, trials: pd.DataFrame, subject_labels: dict[Any, str]
) -> None:
    """Write a `_beh.tsv` file for each participant, session and task, and each participant's sessions.tsv.

    `subject_labels` has each participant's BIDS label, by name. Each `_beh.tsv` gets a sidecar, a JSON file
    that describes its columns.
    """
    if "response_time" not in trials:
        trials = trials.rename(columns={"rt_s": "response_time"})
    if "task" in trials:
        tasks = trials["task"].fillna("")
    else:
        tasks = pd.Series(get_default_task_name(study.protocol_kind), trials.index)
    has_sessions = "ses" in trials
    sessions = trials["ses"].fillna("") if has_sessions else pd.Series("", trials.index)
    task_labels = _build_entity_labels(tasks.drop_duplicates(), "task")
    session_labels = _build_entity_labels(sessions.drop_duplicates(), "ses")
    task_description = f"{study.origin} {study.title}".strip()

    session_ids_by_subject: dict[str, list[str]] = defaultdict(list)  # in chronological order
    recordings = trials.groupby([trials["participant"], sessions, tasks], sort=False)
    for (participant, session, task), recording_trials in recordings:
        if participant not in subject_labels:
            raise InputError(f"the participant {participant} has trials, but no row among the participants")
        subject_id = f"sub-{subject_labels[participant]}"
        entities = [subject_id]
        if has_sessions:
            session_id = f"ses-{session_labels[session]}"
            entities.append(session_id)
            session_ids_by_subject[subject_id].append(session_id)
        table = recording_trials.dropna(axis=1, how="all")
        sidecar = {"TaskName": task_labels[task], "TaskDescription": task_description}
        sidecar |= _describe_columns(table, "The column {} of the protocol's log.")
        file_name = f"{'_'.join(entities)}_task-{task_labels[task]}_beh.tsv"
        _write_table_with_sidecar(directory.joinpath(*entities, "beh", file_name), table, sidecar)
    for subject_id, session_ids in session_ids_by_subject.items():
        session_table = pd.DataFrame({"session_id": list(dict.fromkeys(session_ids))})
        _write_tsv(directory / subject_id / f"{subject_id}_sessions.tsv", session_table)


def _build_entity_labels(names: pd.Series[Any], entity: str) -> dict[Any, str]:
    """Reduce each of `names` to letters and digits, as BIDS requires, or number all if two would collide.

    Return the labels by name. `entity` is their prefix in file names, such as "sub", which is stripped from a
    name that has it.
    """
    labels = [re.sub(f"^{entity}-|[^A-Za-z0-9]", "", str(name))[:MAX_LABEL_LENGTH] for name in names]
    if len({label.lower() for label in labels if label}) < len(labels):
        digit_count = len(str(len(labels)))
        labels = [str(number).zfill(digit_count) for number in range(1, len(labels) + 1)]
    return dict(zip(names, labels, strict=True))


def _describe_columns(table: pd.DataFrame, default_template: str) -> dict[str, Any]:
    """Return the sidecar entry of each column. `default_template` describes one that is not standard."""
    entries = {}
    for name in table.columns:
        entries[name] = {"Description": COLUMN_DESCRIPTIONS.get(name, default_template.format(name))}
        if name in ("onset_s", "response_time"):
            entries[name]["Units"] = "s"
    return entries


def _write_table_with_sidecar(path: Path, table: pd.DataFrame, sidecar: dict[str, Any]) -> None:
    """Write `table` to `path`, and `sidecar` to the JSON file of the same stem."""
    _write_tsv(path, table)
    _write_json(path.with_suffix(".json"), sidecar)


def _write_tsv(path: Path, table: pd.DataFrame) -> None:
    """Write `table` with n/a for empty cells, and with an apostrophe before any formula."""
    path.parent.mkdir(parents=True, exist_ok=True)
    escaped_table = table.mask(table.isin([""])).replace(FORMULA_PATTERN, r"'\1", regex=True)
    escaped_table = escaped_table.rename(columns=lambda name: re.sub(FORMULA_PATTERN, r"'\1", name))
    escaped_table.to_csv(path, sep="\t", na_rep="n/a", index=False, encoding="utf-8", lineterminator="\n")


def _write_json(path: Path, content: dict[str, Any]) -> None:
    """Write `content` as indented UTF-8 JSON."""
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
