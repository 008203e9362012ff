"""The trials of one study, real or simulated, and their measures."""

import pandas as pd

from sim.protocols.analysis.cohort import Cohort, ParticipantRecord
from sim.protocols.analysis.screening import screen_cohort
from sim.protocols.capabilities import SupportsIntervalComparison
from sim.protocols.log import Measures
from sim.protocols.psychometric import PsychometricModel
from sim.scenario.schema import Scenario
from sim.simulation.participants import ParticipantId, simulate_participants
from sim.simulation.study import reduce_trials

type StudyLogs = list[list[ParticipantRecord]]
"""The participants of each group, with their names and logs."""


def simulate_study_logs(scenario: Scenario, study_index: int) -> StudyLogs:
    """Simulate the trials of one study of `scenario`, without excluding or replacing anyone."""
    study = []
    for group_index, group_size in enumerate(scenario.sizes):
        jobs = [(scenario, ParticipantId(group_index, study_index, index)) for index in range(group_size)]
        simulations = simulate_participants(jobs, keep_logs=True)
        records = [
            ParticipantRecord(f"{group_index + 1}-{number}", simulation.log, Measures())
            for number, simulation in enumerate(simulations, 1)
        ]
        study.append(records)
    return study


def list_psychometric_models(scenario: Scenario) -> list[PsychometricModel]:
    """Return the psychometric model of each group, or an empty list if some group's protocol has none."""
    models = []
    for protocol in scenario.protocol.group_protocols.values():
        model = (
            protocol.get_psychometric_model() if isinstance(protocol, SupportsIntervalComparison) else None
        )
        if model is None:
            return []
        models.append(model)
    return models


def measure_participants(scenario: Scenario, study: StudyLogs) -> list[list[ParticipantRecord]]:
    """Return the participants of `study` with the measures of all their trials."""
    measured_study = []
    for protocol, records in zip(scenario.protocol.group_protocols.values(), study, strict=True):
        measured_study.append(
            [ParticipantRecord(record.name, record.log, protocol.measure(record.log)) for record in records]
        )
    return measured_study


def measure_cohort(scenario: Scenario, study: StudyLogs) -> Cohort:
    """Return the measures after the analysis has trimmed the trials, as it does in a simulated study.

    `study` has the trial logs of each group's participants. The result is a cohort of that one study.
    """
    measures_by_group = []
    for group_index, records in enumerate(measure_participants(scenario, study)):
        reduced_records = [reduce_trials(scenario, group_index, record) for record in records]
        measures_by_group.append([record.measures for record in reduced_records])
    return Cohort.from_measures(scenario.groups, [measures_by_group])


def build_measure_table(scenario: Scenario, study: StudyLogs, cohort: Cohort) -> pd.DataFrame:
    """Return each participant's measures, and as `flag` the reason why the analysis would exclude them.

    `study` has each group's participants, and `cohort` their measures [study, group, participant, cell], for
    that one study. A cell is a measure at one combination of factor levels, and becomes a column.
    """
    max_group_size = cohort.is_present.shape[2]
    analysis_steps = scenario.analysis_steps  # they include the exclusion rules
    exclusion_reasons = screen_cohort(cohort, analysis_steps, max_group_size, replace=False).reasons[0]
    column_names = []
    for measure, factor_levels in cohort.cells:
        column_names.append(".".join([measure, *(str(level) for _factor, level in factor_levels)]))
    rows = []
    for group_index, group in enumerate(scenario.groups):
        for index, record in enumerate(study[group_index]):
            row = {"participant": record.name, "group": group, "flag": exclusion_reasons[group_index, index]}
            rows.append(row | dict(zip(column_names, cohort.values[0, group_index, index], strict=True)))
    return pd.DataFrame(rows)
