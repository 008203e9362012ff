"""`analyze`: a scenario's analysis of human participants' trials."""

import logging
from dataclasses import replace
from functools import partial
from typing import Unpack

from sim.core.errors import InputError
from sim.core.formatting import format_list
from sim.core.plugins import describe_exception
from sim.introspection.override_validation import load_with_validated_overrides
from sim.output import DirectoryPath
from sim.output.warning_log import record_warnings
from sim.protocols.analysis.cohort import ParticipantRecord
from sim.protocols.protocol import Protocol
from sim.results.result import save_result
from sim.results.study import AnalysisResult
from sim.scenario.loading import ScenarioSource
from sim.scenario.overrides import Overrides
from sim.simulation.prediction_intervals import compute_prediction_intervals
from sim.simulation.study import build_single_study_cohort, screen_recorded_study
from sim.simulation.sweep import validate_reps
from sim.tables import ReadingOptions, TableSources
from sim.tables.adapters.trial_logs import ImportedStudy, read_trial_logs
from sim.tables.adapters.validation.plausibility import check_phase_plausibility

logger = logging.getLogger(__name__)


@record_warnings()
def analyze(
    scenario: ScenarioSource,
    files: TableSources,
    *,
    reps: int | None = None,
    seed: int | None = None,
    set: Overrides | None = None,
    workers: int | None = None,
    out: DirectoryPath | None = None,
    **reading: Unpack[ReadingOptions],
) -> AnalysisResult:
    """Measure, screen and test human participants as `run` does simulated ones.

    Parameters
    ----------
    scenario : str, path, dict or Scenario
        A YAML file, the name of a built-in scenario, or a scenario's contents.
    files : str, path, pandas.DataFrame or a list of these
        Files, directories or DataFrames with a row per trial. They have the columns of a run's trials.csv,
        of which only those that the measures depend on are required.
    reps : int, optional
        The number of studies to simulate for the model's prediction intervals, or 0 for none. By default,
        about 60 participants are simulated for each group.
    seed : int, optional
        Replaces the scenario's seed.
    set : dict, optional
        New values by dotted key, such as ``{"cohort.n": 12}``.
    workers : int, optional
        The number of processes. By default, a long job uses every CPU.
    out : str or path, optional
        A new or empty directory for the tables, the scenario and the report. By default nothing is written.
    map, where, missing, score, recode, carry, wide, columns : optional
        How to read `files`. See `sim.tables.ReadingOptions`, or docs/data.md.

    Returns
    -------
    AnalysisResult
        The tables `trials`, `participants`, `measures`, `tests` and `bands`, and the row counts in `account`.

    Raises
    ------
    InputError
        If the scenario, the data or an argument is invalid.

    Examples
    --------
    >>> import sim
    >>> trials = sim.run("detection", set={"cohort.n": 4}).trials.rename(columns={"response": "key"})
    >>> result = sim.analyze("detection", trials, map={"response": "key"}, reps=0)
    >>> len(result.participants)
    4
    """
    scenario = load_with_validated_overrides(scenario, seed=seed, set=set)
    if reps is not None:
        validate_reps(reps, min_reps=0)
    study = read_trial_logs(scenario, files, include_invalid=True, **reading)
    return save_result(partial(_analyze_study, study, reps, workers), out)


def _analyze_study(study: ImportedStudy, study_count: int | None, worker_count: int | None) -> AnalysisResult:
    """Measure, screen and test `study`. Simulate `study_count` studies for its prediction intervals.

    Screening decides which participants are excluded. `study_count` is None for a default number, and 0 for
    no intervals, which the result calls `bands`.
    """
    scenario = study.scenario
    records_by_group = {}
    for group, records in zip(scenario.groups, study.groups, strict=True):
        protocol = scenario.protocol.group_protocols[group]
        records_by_group[group] = [_measure_participant(protocol, record) for record in records]
    if empty_groups := [group for group, records in records_by_group.items() if not records]:
        logger.warning("No participant is in the group %s.", format_list(empty_groups))
    for phase in study.phases:
        if phase.group not in empty_groups:
            check_phase_plausibility(phase, records_by_group[phase.group])

    group_records = list(records_by_group.values())
    cohort = build_single_study_cohort(scenario, group_records)
    screening = screen_recorded_study(scenario, cohort)
    result = AnalysisResult.from_cohort(scenario, group_records, cohort, screening)
    _warn_of_exclusions(result)
    bands = result.bands
    if study_count != 0:
        bands = compute_prediction_intervals(scenario, cohort, screening.included, study_count, worker_count)
    return replace(result, sources=study.sources, account=study.import_summary, bands=bands)


def _measure_participant(protocol: Protocol, record: ParticipantRecord) -> ParticipantRecord:
    """Return `record` with its trial count and, unless it is already excluded, its measures."""
    record = record._replace(details={"trials": len(record.log)})
    if record.measures.exclusion_reason:
        return record
    try:
        return record._replace(measures=protocol.measure(record.log))
    except Exception as error:  # a protocol, which may be a plug-in, can fail in any way on a user's trials
        raise InputError(
            f"the trials of {record.name} cannot be measured: {describe_exception(error)}"
        ) from error


def _warn_of_exclusions(result: AnalysisResult) -> None:
    """Warn of excluded participants, of those omitted from some tests, and of trimmed trials."""
    excluded_participants = result.participants.query("excluded == 1")
    for reason, names in excluded_participants.groupby("reason")["participant"]:
        logger.warning("Excluded %s: %s.", format_list(names), reason)
    omitted_participants = result.participants.query("excluded == 0 and reason != ''")
    for reason, names in omitted_participants.groupby("reason")["participant"]:
        logger.warning("%s: %s.", format_list(names), reason)
    trimmed_counts = result.measures.query("measure == 'trimmed' and value > 0")[["participant", "value"]]
    if len(trimmed_counts):
        count_list = format_list(f"{name} ({count:.0f})" for name, count in trimmed_counts.to_numpy())
        logger.warning("Trimming left out %.0f trials, of %s.", trimmed_counts["value"].sum(), count_list)
