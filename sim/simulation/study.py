"""Recruit the participants of studies, with replacements for the excluded, and build their cohort."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace

import numpy as np

from sim.core.errors import InputError
from sim.core.plugins import describe_exception
from sim.protocols.analysis.cohort import Cohort, ParticipantRecord
from sim.protocols.analysis.derived_cell import add_protocol_cells
from sim.protocols.analysis.screening import Screening, screen_cohort
from sim.protocols.analysis.shared_cells import restrict_to_shared_cells
from sim.protocols.log import Log
from sim.scenario.schema import CohortSize, Scenario
from sim.simulation.failures import is_caused_by_scenario
from sim.simulation.participants import ParticipantId

StudyRecords = list[list[ParticipantRecord]]
"""One study's participants by group, in the order of recruitment."""

MAX_TRIALS = 20_000_000  # of a study whose trials are kept


def recruit_studies(
    scenario: Scenario,
    study_indices: range,
    cohort_sizes: Sequence[CohortSize],
    simulate_records: Callable[[list[ParticipantId]], Iterable[ParticipantRecord]],
) -> list[StudyRecords]:
    """Simulate each study's participants, and return their records by [study][group][participant].

    A study gets enough participants to be analysed at each of `cohort_sizes` (participants per group), or at
    the scenario's own size if that is empty. `simulate_records` returns a record for each participant id. If
    the scenario replaces excluded participants, it is called again for each round of replacements.
    """
    records_by_study: dict[int, StudyRecords] = {
        study_index: [[] for _ in scenario.groups] for study_index in study_indices
    }
    # By study index, the number of participants that each group needs.
    required_counts = dict.fromkeys(study_indices, scenario.get_max_sizes(cohort_sizes))
    analysed_group_sizes = [scenario.resolve_sizes(size) for size in cohort_sizes] or [scenario.sizes]
    while missing_ids := _list_missing_ids(records_by_study, required_counts, len(scenario.groups)):
        for participant_id, record in zip(missing_ids, simulate_records(missing_ids), strict=True):
            records_by_study[participant_id.study_index][participant_id.group_index].append(record)
        if scenario.cohort.replace:
            grown_study_indices = sorted({participant_id.study_index for participant_id in missing_ids})
            cohort = build_cohort(scenario, [records_by_study[index] for index in grown_study_indices])
            # Screening applies the analysis steps' exclusion rules, and counts the participants needed.
            screenings = [
                screen_cohort(cohort, scenario.analysis_steps, group_sizes, scenario.cohort.replace)
                for group_sizes in analysed_group_sizes
            ]
            counts_by_size = [screening.required_counts for screening in screenings]  # [size, study, group]
            max_counts = np.max(counts_by_size, axis=0).tolist()
            required_counts = dict(zip(grown_study_indices, max_counts, strict=True))
    return list(records_by_study.values())


def _list_missing_ids(
    records_by_study: Mapping[int, StudyRecords],
    required_counts: Mapping[int, Sequence[int]],
    group_count: int,
) -> list[ParticipantId]:
    """Return the ids, group by group, that would bring each study up to its `required_counts` per group."""
    missing_ids = []
    for group_index in range(group_count):
        for study_index, group_counts in required_counts.items():
            recruited_count = len(records_by_study[study_index][group_index])
            missing_ids += [
                ParticipantId(group_index, study_index, participant_index)
                for participant_index in range(recruited_count, group_counts[group_index])
            ]
    return missing_ids


def reduce_trials(scenario: Scenario, group_index: int, record: ParticipantRecord) -> ParticipantRecord:
    """Return the participant's `record` after the analysis steps that trim trials or measure them.

    If trials are trimmed, the protocol of group `group_index` measures the remaining ones again. The result
    keeps the log of trials only if a test needs it.
    """
    log = record.log
    measures = record.measures
    if trial_steps := [step for step in scenario.analysis_steps if step.reads_trials]:
        measures = deepcopy(measures)
        try:
            for step in trial_steps:
                log = step.trim_trials(log)
            if log is not record.log:
                protocol = scenario.protocol.group_protocols[scenario.groups[group_index]]
                trimmed_measures = protocol.measure(log)
                measures.values.update(trimmed_measures.values)
                measures.exclude(trimmed_measures.exclusion_reason)
                measures.add("trimmed", len(record.log) - len(log))
            for step in trial_steps:
                step.add_measures(log, measures)
        except Exception as error:
            # A log raises a KeyError if a step names a column that it does not have.
            if not (isinstance(error, KeyError) or is_caused_by_scenario(error, scenario)):
                raise
            raise InputError(
                f"the trials of {record.name} cannot be analysed: {describe_exception(error)}"
            ) from error
    return ParticipantRecord(record.name, log if scenario.requires_trials else Log(), measures)


def build_cohort(scenario: Scenario, studies: Sequence[StudyRecords]) -> Cohort:
    """Return the cohort of `studies`, whose records come from `reduce_trials`, with its derived measures.

    Each study has its participants' records by [group][participant].
    """
    return _derive_measures(scenario, _collect_measures(scenario, studies))


def build_single_study_cohort(
    scenario: Scenario, records_by_group: Sequence[Sequence[ParticipantRecord]]
) -> Cohort:
    """Return the cohort of one study, from records that still have their complete logs."""
    reduced_records = [
        [reduce_trials(scenario, group_index, record) for record in group_records]
        for group_index, group_records in enumerate(records_by_group)
    ]
    cohort = restrict_to_shared_cells(_collect_measures(scenario, [reduced_records]))
    return _derive_measures(scenario, cohort)


def screen_recorded_study(scenario: Scenario, cohort: Cohort) -> Screening:
    """Replay the replacement of excluded participants if that reproduces `cohort`; else screen all at once.

    Whether a participant is an outlier depends on who had been recruited before them.
    """
    if scenario.cohort.replace:
        sequential_screening = screen_cohort(cohort, scenario.analysis_steps, scenario.sizes, replace=True)
        # Both are [study, group]: the participants that the replay recruits, and those that `cohort` has.
        if (sequential_screening.required_counts == cohort.is_present.sum(axis=2)).all():
            return sequential_screening
    return screen_cohort(cohort, scenario.analysis_steps)


def _collect_measures(scenario: Scenario, studies: Sequence[StudyRecords]) -> Cohort:
    """Return a `Cohort` with the measures of `studies`, whose records are by [study][group][participant]."""
    measures = []  # [study][group][participant]
    for records_by_group in studies:
        measures.append([[record.measures for record in records] for records in records_by_group])
    return replace(Cohort.from_measures(scenario.groups, measures), participants=studies)


def _derive_measures(scenario: Scenario, cohort: Cohort) -> Cohort:
    """Add the measures that the protocol and then the analysis steps derive from those of `cohort`.

    The protocol's measure is omitted if a step derives one of the same name, or `cohort` already has one.
    """
    used_names = {step.get_derived_measure() for step in scenario.analysis_steps}
    used_names.update(name for name, _ in cohort.cells)
    cells_by_group = [
        {key: cell for key, cell in protocol.build_derived_cells().items() if key[0] not in used_names}
        for protocol in scenario.protocol.group_protocols.values()
    ]
    cohort = add_protocol_cells(cohort, cells_by_group)
    for step in scenario.analysis_steps:
        cohort = step.derive_measures(cohort)
    return cohort


def validate_trial_count(trial_count: int) -> None:
    """Raise an `InputError` if a study of `trial_count` trials is too large to keep in memory."""
    if trial_count > MAX_TRIALS:
        raise InputError(
            f"cohort.n: a study of {trial_count:,} trials is past the limit of {MAX_TRIALS:,} for `run` and "
            "for tests on trials; `power` keeps no trials for other tests"
        )
