"""Simulate participants who get the pilot's own trials."""

from collections.abc import Sequence

import numpy as np

from sim.fitting.individual.observer_scenario import find_stateful_trait
from sim.protocols.capabilities import SupportsReplay
from sim.protocols.lab import Lab, ProtocolProcess
from sim.protocols.log import Log, TrialRun
from sim.protocols.protocol import Protocol
from sim.scenario.schema import Scenario


def can_replay_trials(scenario: Scenario, logs_by_group: Sequence[Sequence[Log]]) -> bool:
    """Return whether neither a stimulus nor a simulated response depends on an earlier trial."""
    for population in scenario.populations:
        if population.model or population.observer_class.learns or find_stateful_trait(population):
            return False
    for protocol, logs in zip(scenario.protocol.group_protocols.values(), logs_by_group, strict=True):
        for task_name, task in protocol.get_subprotocols().items():
            task_log = _select_task(concatenate_logs(logs), task_name)
            if not (isinstance(task, SupportsReplay) and task.can_replay_trials(task_log)):
                return False
    return True


def replay_trials(protocol: Protocol, pilot_log: Log, lab: Lab) -> ProtocolProcess:
    """Present the trials of `pilot_log`, phase by phase, to the participants of several studies in `lab`.

    `lab` holds one study after another, each with the `participant_count` of `pilot_log`.
    """
    group_size = pilot_log.participant_count
    study_offsets = np.arange(0, len(lab.people), group_size)
    for task_name, task in protocol.get_subprotocols().items():
        assert isinstance(task, SupportsReplay)  # by can_replay_trials
        lab.constant_columns = {"task": task_name} if task_name else {}
        task_log = _select_task(pilot_log, task_name)
        for phase_name in dict.fromkeys(task_log["phase"].tolist()):
            phase_log = task_log.where(phase=phase_name)
            row_indices = np.tile(np.arange(len(phase_log)), len(study_offsets))
            participant_indices = np.add.outer(study_offsets, phase_log.participant_indices).ravel()
            blocks = np.nan_to_num(phase_log.get_numbers("block"), nan=1).astype(np.int64)
            yield from task.replay_trials(
                lab, phase_log, row_indices, participant_indices, phase=phase_name, block=blocks[row_indices]
            )


def concatenate_logs(logs: Sequence[Log]) -> Log:
    """Return one log with the trials of each participant's log in `logs`, one participant after another."""
    runs = [
        TrialRun(run.trial_count, run.columns, np.full(run.trial_count, participant_index))
        for participant_index, log in enumerate(logs)
        for run in log.runs
    ]
    return Log(runs, len(logs))


def _select_task(log: Log, task_name: str) -> Log:
    """Return the trials of a battery's task, or all trials if `task_name` is empty."""
    return log.where(task=task_name) if task_name else log
