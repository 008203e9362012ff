"""A table of counts as the trial logs of the design that was inferred from it."""

import logging

import numpy as np

from sim.core.arrays import FloatArray
from sim.fitting.hierarchical.design import InferredDesign
from sim.fitting.study_data import StudyLogs
from sim.protocols.analysis.cohort import ParticipantRecord
from sim.protocols.log import Column, Log, Measures, TrialRun
from sim.tables import CountTable

MAX_TRIAL_COUNT = 1_000_000

logger = logging.getLogger(__name__)


def build_pilot_logs(counts: CountTable, design: InferredDesign) -> StudyLogs | None:
    """Return a log with a row per trial for each participant of `counts`, by group of `design`.

    Above `MAX_TRIAL_COUNT`, warn that the fit is not checked and return None.
    """
    if counts.totals.sum() > MAX_TRIAL_COUNT:
        logger.warning(
            f"No test is checked against the pilot, as it has more than {MAX_TRIAL_COUNT:,} trials."
        )
        return None
    name_pairs = design.split_condition_names()
    study: StudyLogs = []
    for condition_indices in design.condition_indices_by_group:
        records = []
        for participant_index, name in enumerate(counts.subjects):
            runs = []
            for condition_index in condition_indices:
                curve = participant_index, condition_index
                if counts.totals[curve].any():
                    _group_name, condition = name_pairs[condition_index]
                    runs.append(
                        _build_run(
                            design, condition, counts.levels[curve], counts.hits[curve], counts.totals[curve]
                        )
                    )
            if runs:
                records.append(ParticipantRecord(name, Log(runs), Measures()))
        study.append(records)
    return study


def _build_run(
    design: InferredDesign, condition: str, levels: FloatArray, hits: FloatArray, totals: FloatArray
) -> TrialRun:
    """Return the trials of one participant in `condition`, from their `hits` and `totals` at `levels`.

    The comparison, or the odd stimulus, is logged in the second interval.
    """
    outcome_counts = np.column_stack([hits, totals - hits]).astype(np.int64).ravel()
    is_hit = np.tile([True, False], len(levels)).repeat(outcome_counts)
    trial_levels = levels.repeat(totals.astype(np.int64))
    columns: dict[str, Column] = {
        "phase": "test",
        "block": 1,
        "kind": "test",
        "condition": condition,
        "level": trial_levels,
        "response": np.where(is_hit, 2, 1),
    }
    if design.task == "oddity":
        columns |= {"odd_interval": 2, "correct": is_hit}
    else:  # At the standard's level the correct response is arbitrary, so it alternates.
        is_odd_row = np.arange(len(is_hit)) % 2 == 1
        is_greater = np.where(trial_levels == design.standard, is_odd_row, trial_levels > design.standard)
        columns |= {"comparison_interval": 2, "correct": is_hit == is_greater}
    return TrialRun(len(is_hit), columns)
