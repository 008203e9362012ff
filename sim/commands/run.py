"""`run`: one simulated study."""

from collections.abc import Iterator
from functools import partial

from sim.introspection.dry_run import simulate_dry_run
from sim.introspection.override_validation import load_with_validated_overrides
from sim.introspection.usage import get_used_participant_keys
from sim.output import DirectoryPath
from sim.output.progress import show_progress, track_stage
from sim.output.warning_log import record_warnings
from sim.protocols.analysis.cohort import ParticipantRecord
from sim.protocols.analysis.screening import screen_cohort
from sim.results.result import save_result
from sim.results.study import StudyResult
from sim.scenario.loading import ScenarioSource
from sim.scenario.overrides import Overrides
from sim.scenario.schema import Scenario
from sim.simulation.executors import map_parallel
from sim.simulation.participants import ParticipantId, simulate_participant
from sim.simulation.study import build_cohort, recruit_studies, reduce_trials, validate_trial_count


@record_warnings()
def run(
    scenario: ScenarioSource,
    *,
    seed: int | None = None,
    set: Overrides | None = None,
    workers: int | None = None,
    out: DirectoryPath | None = None,
) -> StudyResult:
    """Simulate one study and analyse it.

    Parameters
    ----------
    scenario : str, path, dict or Scenario
        A YAML file, the name of a built-in scenario, or a scenario's contents.
    seed : int, optional
        Replaces the scenario's seed.
    set : dict, optional
        New values by dotted key, such as ``{"cohort.n": 12}``.
    workers : int, optional
        The number of processes. By default, a long job uses every CPU.
    out : str or path, optional
        A new or empty directory for the tables, the scenario and the report. By default nothing is written.

    Returns
    -------
    StudyResult
        The tables `trials`, `participants`, `measures` and `tests`.

    Raises
    ------
    InputError
        If the scenario or an argument is invalid.

    Examples
    --------
    >>> import sim
    >>> result = sim.run("detection", set={"cohort.n": 4})
    >>> len(result.participants)
    4
    """
    scenario = load_with_validated_overrides(scenario, seed=seed, set=set)
    return save_result(partial(_simulate_study, scenario, workers), out)


def _simulate_study(scenario: Scenario, worker_count: int | None) -> StudyResult:
    """Recruit, screen and test one study, retaining every participant's trials."""
    simulations = simulate_dry_run(scenario)  # by participant id; the dry run's participants are reused
    max_trial_count = max(len(simulation.log) for simulation in simulations.values())
    validate_trial_count(max_trial_count * sum(scenario.sizes))

    def simulate_records(participant_ids: list[ParticipantId]) -> Iterator[ParticipantRecord]:
        """Simulate those of `participant_ids` that are new, and yield the record of each id."""
        new_ids = [participant_id for participant_id in participant_ids if participant_id not in simulations]
        new_simulations = map_parallel(partial(simulate_participant, scenario), new_ids, worker_count)
        tracked_simulations = show_progress(new_simulations, len(new_ids), "Participants")
        simulations.update(zip(new_ids, tracked_simulations, strict=True))
        for participant_id in participant_ids:
            simulation = simulations[participant_id]
            record = ParticipantRecord(
                participant_id.format_name(scenario), simulation.log, simulation.measures
            )
            yield reduce_trials(scenario, participant_id.group_index, record)

    with track_stage("Participants", is_open_ended=scenario.cohort.replace):
        (reduced_records,) = recruit_studies(
            scenario, study_indices=range(1), cohort_sizes=(), simulate_records=simulate_records
        )
    used_keys = get_used_participant_keys(scenario, simulations)
    trait_keys = [key for key in scenario.participant.declared_parameters if key in used_keys]

    # The reduced records may have dropped their trials. Restore those, and add the traits that were used.
    records_by_group = []
    for group_index, group_records in enumerate(reduced_records):
        full_records = []
        for participant_index, record in enumerate(group_records):
            participant_id = ParticipantId(group_index, study_index=0, participant_index=participant_index)
            simulation = simulations[participant_id]
            traits = {key: simulation.traits[key] for key in trait_keys}
            full_records.append(ParticipantRecord(record.name, simulation.log, record.measures, traits))
        records_by_group.append(full_records)

    cohort = build_cohort(scenario, [reduced_records])
    screening = screen_cohort(cohort, scenario.analysis_steps, scenario.sizes, scenario.cohort.replace)
    return StudyResult.from_cohort(scenario, records_by_group, cohort, screening)
