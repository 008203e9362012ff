"""`describe`: what a scenario will do, and the origin of each of its parameters."""

import pandas as pd

from sim.introspection.dry_run import simulate_dry_run
from sim.introspection.override_validation import load_with_validated_overrides
from sim.introspection.probe import ScenarioProbe
from sim.participants.interface import SECONDS_PER_DAY
from sim.protocols.capabilities import SupportsObjectStimuli
from sim.protocols.trials_table import build_trials_table
from sim.results.description import DescriptionResult, build_parameter_table
from sim.results.pilot_tables import build_check_table, build_discrepancy_table
from sim.results.procedure import describe_procedure
from sim.scenario.loading import ScenarioSource
from sim.scenario.overrides import Overrides
from sim.scenario.schema import Scenario
from sim.simulation.participants import SimulatedParticipant


def describe(
    scenario: ScenarioSource, *, seed: int | None = None, set: Overrides | None = None
) -> DescriptionResult:
    """Describe a scenario's schedule, lab hours and parameters.

    The schedule is that of a simulated participant of each group, so it is correct for plug-ins too.

    Parameters
    ----------
    scenario : str, path, dict or Scenario
        A YAML file, the name of a built-in scenario, or a scenario's contents.
    seed : int, optional
        Replaces the scenario's seed.
    set : dict, optional
        New values by dotted key, such as ``{"cohort.n": 12}``.

    Returns
    -------
    DescriptionResult
        The tables `schedule`, `totals`, `parameters`, `separability`, `checks` and `discrepancy`.

    Examples
    --------
    >>> import sim
    >>> sim.describe("detection", set={"cohort.n": 12}).totals["participants"].tolist()
    [12]
    """
    scenario = load_with_validated_overrides(scenario, seed=seed, set=set)
    # The last participant of each group's dry run is the one who completed the protocol.
    participant_by_group = {
        scenario.groups[participant_id.group_index]: participant
        for participant_id, participant in simulate_dry_run(scenario).items()
    }
    return DescriptionResult(
        scenario,
        describe_procedure(scenario),
        _build_schedule_table(participant_by_group),
        _build_totals_table(participant_by_group, scenario),
        build_parameter_table(scenario, ScenarioProbe(scenario).has_effect),
        _build_separability_table(scenario),
        build_check_table(scenario),
        build_discrepancy_table(scenario),
    )


def _build_schedule_table(participant_by_group: dict[str, SimulatedParticipant]) -> pd.DataFrame:
    """Count the blocks and trials of each group's participant, by task, day, phase and modality."""
    # Each entry is a participant's name, which is not needed here, a group and a log.
    trials = build_trials_table(
        ("", group, participant.log) for group, participant in participant_by_group.items()
    )
    trials["day"] = (trials["onset_s"] // SECONDS_PER_DAY + 1).astype(int)
    key_columns = [name for name in ("group", "task", "day", "phase", "modality") if name in trials]
    return trials.groupby(key_columns, sort=False, as_index=False).agg(
        blocks=("block", "nunique"), trials=("trial", "size"), feedback=("feedback", "max")
    )


def _build_totals_table(
    participant_by_group: dict[str, SimulatedParticipant], scenario: Scenario
) -> pd.DataFrame:
    """Tabulate each group's size, trials and hours per participant, and total lab hours."""
    rows = []
    for (group, participant), size in zip(participant_by_group.items(), scenario.sizes, strict=True):
        rows.append((group, size, len(participant.log), participant.hours, size * participant.hours))
    return pd.DataFrame(rows, columns=["group", "participants", "trials_each", "hours_each", "lab_hours"])


def _build_separability_table(scenario: Scenario) -> pd.DataFrame:
    """Tabulate how well each sense can distinguish the categories of objects, by group and task.

    A combination of stimuli and population is listed only where it first occurs.
    """
    computed_settings = []
    rows = []
    group_protocols = scenario.protocol.group_protocols.items()
    for (group, protocol), population in zip(group_protocols, scenario.populations, strict=True):
        for task_name, task in protocol.get_subprotocols().items():
            if not isinstance(task, SupportsObjectStimuli):
                continue
            settings = (task.get_stimuli().model_dump(), population.model_dump())
            if settings not in computed_settings:
                computed_settings.append(settings)
                rows += [
                    {"group": group, "task": task_name} | row for row in task.compute_separability(population)
                ]
    table = pd.DataFrame(rows)
    constant_columns = [name for name in ("group", "task") if name in table and table[name].nunique() == 1]
    return table.drop(columns=constant_columns)
