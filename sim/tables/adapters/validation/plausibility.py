"""Warnings that participants' trials are incomplete, or come from another design."""

import logging
from itertools import chain

import numpy as np
import pandas as pd

from sim.core.formatting import format_list
from sim.introspection.trial_schema import PhaseSchema, select_runs_with_column
from sim.protocols.analysis.cohort import ParticipantRecord
from sim.protocols.log import Log

MIN_TRIAL_COUNT_RATIO = 0.5
MAX_TRIAL_COUNT_RATIO = 1.8
"""A participant's trial count is plausible between these ratios to the median."""

logger = logging.getLogger(__name__)


def check_phase_plausibility(phase: PhaseSchema, participants: list[ParticipantRecord]) -> None:
    """Warn of implausible trial counts and design values in `phase`.

    If no participant has trials in it, delete its measures, so that their absence excludes no participant.
    """
    phase_logs = [participant.log.where(**phase.log_filter) for participant in participants]
    trial_counts = {
        participant.name: len(log)
        for participant, log in zip(participants, phase_logs, strict=True)
        if len(log)
    }
    if not trial_counts:
        logger.warning("No participant has trials in %s.", phase.title)
        _delete_phase_measures(phase, participants)
        return
    median_count = round(np.median(list(trial_counts.values())))
    outliers = [
        f"{name} ({trial_count})"
        for name, trial_count in trial_counts.items()
        if not MIN_TRIAL_COUNT_RATIO <= trial_count / median_count <= MAX_TRIAL_COUNT_RATIO
    ]
    if outliers:
        logger.warning(
            "Most participants have about %d trials in %s, but not %s.",
            median_count,
            phase.title,
            format_list(outliers),
        )
    _check_design_values(phase, Log(chain.from_iterable(log.runs for log in phase_logs)))


def _delete_phase_measures(phase: PhaseSchema, participants: list[ParticipantRecord]) -> None:
    """Delete each participant's measures whose factor levels are those of `phase`."""
    # The (factor, level) pairs that identify the phase. `<=` tests whether a measure has all of them.
    phase_levels = phase.log_filter.items()
    for participant in participants:
        participant.measures.values = {
            (measure, factor_levels): value
            for (measure, factor_levels), value in participant.measures.values.items()
            if not phase_levels <= dict(factor_levels).items()
        }


def _check_design_values(phase: PhaseSchema, pooled_log: Log) -> None:
    """Warn if `pooled_log` lacks a planned block or condition, or has no level in the planned range.

    `pooled_log` has all participants' trials in `phase`. The planned values are those of a simulated
    participant.
    """
    for name in ("block", "condition", "level"):
        if name not in phase.columns or not phase.columns[name].affects_measures:
            continue
        planned_values = pd.Series(phase.get_example_values(name)).dropna()
        observed_values = pd.Series(select_runs_with_column(pooled_log, name)[name]).dropna()
        if name != "level":
            absent_values = planned_values[~planned_values.isin(observed_values)].unique()
            if len(absent_values):
                logger.warning(
                    "No participant has %s %s in %s.", name, format_list(absent_values), phase.title
                )
        elif observed_values.max() < planned_values.min() or observed_values.min() > planned_values.max():
            logger.warning(
                "level ranges from %.3g to %.3g in %s, but from %.3g to %.3g in the scenario; check that "
                "both have the same units.",
                observed_values.min(),
                observed_values.max(),
                phase.title,
                planned_values.min(),
                planned_values.max(),
            )
