"""Format each participant's trial list as a conditions file for PsychoPy."""

import keyword
import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain

import pandas as pd

from sim.core.errors import InputError
from sim.core.formatting import join_with_and
from sim.introspection.dry_run import prepare_scenario
from sim.introspection.trial_lists import BlockKey, TrialList, build_trial_list
from sim.output.progress import show_progress
from sim.scenario.schema import Scenario
from sim.simulation.participants import ParticipantId

MAX_TOTAL_ROWS = 5_000_000
OPTIONAL_COLUMN_PATTERN = re.compile("asynchrony_s|.*_noise")  # omitted if they are 0 for every trial

logger = logging.getLogger(__name__)


def build_conditions_files(scenario: Scenario) -> tuple[dict[str, pd.DataFrame], pd.DataFrame]:
    """Return each participant's table of trials by participant name, and a table with a row per file."""
    prepare_scenario(scenario)
    trial_lists = dict(show_progress(_iterate_trial_lists(scenario), sum(scenario.sizes), "Participants"))
    _warn_about_response_dependence(trial_lists.values())

    # Every file has the same columns, so that one script runs them all.
    columns = _select_columns([trial_list.trials for trial_list in trial_lists.values()])
    variable_names = _to_variable_names(columns)
    tables_by_participant = {
        participant_name: trial_list.trials.reindex(columns=columns).rename(columns=variable_names)
        for participant_name, trial_list in trial_lists.items()
    }
    return tables_by_participant, _build_file_table(trial_lists)


def _iterate_trial_lists(scenario: Scenario) -> Iterator[tuple[str, TrialList]]:
    """Yield the name and the trial list of each participant of the cohort."""
    for group_index, group_size in enumerate(scenario.sizes):
        depends_on_responses = True  # until the group's first list shows otherwise
        for participant_index in range(group_size):
            participant_id = ParticipantId(group_index, study_index=0, participant_index=participant_index)
            trial_list = build_trial_list(scenario, participant_id, use_model=depends_on_responses)
            if trial_list.trials.empty:
                blocks = _format_blocks(trial_list.omitted_blocks) or "the protocol"
                raise InputError(
                    f"no trials can be listed: those of {blocks} depend on the participant's answers, as a "
                    "staircase's do. Run them with PsychoPy's own handlers"
                )
            total_row_count = len(trial_list.trials) * sum(scenario.sizes)
            if total_row_count > MAX_TOTAL_ROWS:
                raise InputError(
                    f"cohort.n: lists of {total_row_count:,} trials in all are past the limit of "
                    f"{MAX_TOTAL_ROWS:,}"
                )
            depends_on_responses = bool(trial_list.omitted_blocks or trial_list.conditional_blocks)
            yield participant_id.format_name(scenario), trial_list


def _warn_about_response_dependence(trial_lists: Collection[TrialList]) -> None:
    """Log the blocks that are omitted from `trial_lists`, and those that a participant may not reach."""
    omitted_blocks = chain.from_iterable(trial_list.omitted_blocks for trial_list in trial_lists)
    if description := _format_blocks(omitted_blocks):
        logger.warning(
            f"The lists leave out {description}, whose trials depend on the participant's answers."
        )
    conditional_blocks = chain.from_iterable(trial_list.conditional_blocks for trial_list in trial_lists)
    if description := _format_blocks(conditional_blocks):
        logger.warning(f"The lists have {description}, but the answers decide whether anyone gets that far.")


def _select_columns(tables: list[pd.DataFrame]) -> list[str]:
    """Return the column names of `tables`, except those matching `OPTIONAL_COLUMN_PATTERN` that are all 0.

    Each of `tables` is one participant's trial list.
    """
    columns = []
    for name in dict.fromkeys(chain.from_iterable(table.columns for table in tables)):
        is_optional = OPTIONAL_COLUMN_PATTERN.fullmatch(name)
        if not is_optional or any(name in table and table[name].any() for table in tables):
            columns.append(name)
    return columns


def _to_variable_names(columns: list[str]) -> dict[str, str]:
    """Map each of `columns` to a distinct Python identifier, since PsychoPy makes a variable of each."""
    variable_names = {column: re.sub(r"\W", "_", column, flags=re.ASCII) for column in columns}
    name_counts = Counter(variable_names.values())
    for column, name in variable_names.items():
        if not name[:1].isalpha() or keyword.iskeyword(name) or name_counts[name] > 1:
            raise InputError(f"PsychoPy cannot have a column named {column!r}; rename that cue or factor")
    return variable_names


def _build_file_table(trial_lists: dict[str, TrialList]) -> pd.DataFrame:
    """Return a row for each participant's file. File names must differ in more than their case."""
    table = pd.DataFrame(
        {
            "participant": participant_name,
            "group": trial_list.trials["group"][0],
            "file": re.sub(r"[^\w-]", "_", participant_name) + ".csv",
            "trials": len(trial_list.trials),
            "left_out": _format_blocks(trial_list.omitted_blocks),
        }
        for participant_name, trial_list in trial_lists.items()
    )
    duplicate_files = table["file"][table["file"].str.casefold().duplicated()]
    if len(duplicate_files):
        raise InputError(f"two groups would share the file {duplicate_files.iloc[0]}; rename one")
    return table


def _format_blocks(blocks: Iterable[BlockKey]) -> str:
    """Describe `blocks` by phase, as in "phase test (blocks 2 and 3)". Return "" if there are none."""
    numbers_by_phase: dict[str, set[int]] = {}
    for block in blocks:
        phase_label = f"phase {block.phase} of {block.task}" if block.task else f"phase {block.phase}"
        numbers_by_phase.setdefault(phase_label, set()).add(block.number)
    phrases = []
    for phase_label, block_numbers in numbers_by_phase.items():
        if block_numbers == {1}:
            phrases.append(phase_label)
        else:
            noun = "blocks" if len(block_numbers) > 1 else "block"
            phrases.append(f"{phase_label} ({noun} {join_with_and(map(str, sorted(block_numbers)))})")
    return join_with_and(phrases) if phrases else ""
