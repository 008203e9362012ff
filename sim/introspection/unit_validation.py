"""Reject a scenario in which one criterion or prior would apply to stimuli in different units."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from sim.core.errors import InputError, suggest_name
from sim.core.key_paths import get_value, is_within_key
from sim.introspection.probe import ScenarioProbe
from sim.output.warning_log import get_recorded_warnings
from sim.participants.cues.parameters import UNIT_KEYS
from sim.participants.interface import NOISE_SD, get_sensed_unit
from sim.participants.population import Population
from sim.protocols.protocol import Protocol
from sim.scenario.schema import Scenario
from sim.scenario.stored_analysis import is_saved_before_0_3

PROBED_PARTICIPANT_COUNT = 2

logger = logging.getLogger(__name__)


class GroupTask(NamedTuple):
    """A protocol with cues, as one group completes it."""

    group: str
    protocol: Protocol
    population: Population
    unit: str

    @property
    def declared_units(self) -> list[str]:
        """The units that the cues declare, or else the unit in which they are sensed."""
        return [cue.unit for cue in self.protocol.get_cues() if cue.unit] or [self.unit]


def validate_units(scenario: Scenario) -> None:
    """Raise an `InputError` if `participant.units` is invalid, or one of `UNIT_KEYS` acts in two units.

    `UNIT_KEYS` are the dotted paths of the participant's parameters whose values are in a stimulus unit. For
    a scenario that was saved before release 0.3, a key that acts in two units only logs a warning.
    """
    if scenario.participant_class:
        return
    tasks = _list_tasks(scenario)
    _validate_unit_names(scenario, tasks)
    for participant_key in UNIT_KEYS:
        sharing_tasks = _find_sharing_tasks(scenario, tasks, participant_key)
        if not sharing_tasks:
            continue
        last_task = sharing_tasks[-1]
        remedy = f"give each unit its own, as in participant.units.{last_task.unit}.{participant_key}"
        if last_task.unit == NOISE_SD:
            remedy = f"give it in SDs of each cue's noise, as participant.units.{NOISE_SD}.{participant_key}"
        elif not _is_battery(scenario):
            remedy = f"give each group its own, as in participant.groups.{last_task.group}.{participant_key}"
        units = " and ".join(_list_units(sharing_tasks))
        message = f"participant.{participant_key} would serve cues in {units} with the same numbers; {remedy}"
        if not is_saved_before_0_3(scenario.versions):
            raise InputError(message)
        if f"{message}." not in get_recorded_warnings():  # a stored run must still be reproducible
            logger.warning(f"{message}.")


def _is_battery(scenario: Scenario) -> bool:
    """Return whether the protocol consists of named tasks. A single task has the name ""."""
    return "" not in scenario.protocol.get_subprotocols()


def _list_tasks(scenario: Scenario) -> list[GroupTask]:
    """Return each group's tasks that present cues."""
    tasks = []
    for group_name, population in zip(scenario.groups, scenario.populations, strict=True):
        for protocol in scenario.protocol.group_protocols[group_name].get_subprotocols().values():
            if cues := protocol.get_cues():
                tasks.append(GroupTask(group_name, protocol, population, get_sensed_unit(cues)))
    return tasks


def _list_units(tasks: Sequence[GroupTask]) -> list[str]:
    """Return the distinct units of `tasks`, in order."""
    return list(dict.fromkeys(chain.from_iterable(task.declared_units for task in tasks)))


def _validate_unit_names(scenario: Scenario, tasks: Sequence[GroupTask]) -> None:
    """Raise an `InputError` if `participant.units` names a unit that no task of a battery has."""
    task_units = sorted({task.unit for task in tasks})
    for unit in chain.from_iterable(population.units for population in scenario.populations):
        if unit not in task_units:
            hint = suggest_name(unit, task_units) if task_units else "the protocol has no cues"
            raise InputError(f"participant.units: no task has all its cues in {unit!r}; {hint}")
        if unit != NOISE_SD and not _is_battery(scenario):
            raise InputError(
                f"participant.units.{unit} is for the tasks of a battery; "
                "give its keys directly under `participant`"
            )


def _find_sharing_tasks(
    scenario: Scenario, tasks: Sequence[GroupTask], participant_key: str
) -> list[GroupTask]:
    """Return tasks that one declaration of a parameter affects in two or more units, or an empty list.

    `participant_key` is the parameter's dotted path under `participant`. It is declared once for all groups,
    or by a group that overrides it.
    """
    # The group None stands for the declaration that all groups share.
    tasks_by_declaring_group: dict[str | None, list[GroupTask]] = defaultdict(list)
    for task in tasks:
        if task.population.is_shared_between_units(participant_key, task.unit):
            group_overrides = scenario.participant.groups.get(task.group)
            is_overridden = get_value(group_overrides, participant_key) is not None
            tasks_by_declaring_group[task.group if is_overridden else None].append(task)
    for candidate_tasks in tasks_by_declaring_group.values():
        if len(_list_units(candidate_tasks)) < 2:
            continue
        affected_tasks = [
            task for task in candidate_tasks if _has_effect_on_task(scenario, task, participant_key)
        ]
        if len(_list_units(affected_tasks)) > 1:
            return affected_tasks
    return []


def _has_effect_on_task(scenario: Scenario, task: GroupTask, participant_key: str) -> bool:
    """Return whether `participant.<participant_key>` can change the responses in `task`, simulated alone."""
    single_task_scenario = Scenario.model_validate(
        {
            "seed": scenario.seed,
            "participant": task.population.model_dump(exclude={"groups"}),
            "protocol": task.protocol.model_dump(),
            "analysis": [],
        }
    )
    probe = ScenarioProbe(single_task_scenario, PROBED_PARTICIPANT_COUNT)
    parameters = [
        name for name in task.population.declared_parameters if is_within_key(name, participant_key)
    ]
    return any(probe.has_effect(f"participant.{name}") for name in parameters)
