"""Restore the settings that determined the trials of scenarios saved by releases 0.1 and 0.2."""

import logging
from collections.abc import Iterator
from copy import deepcopy
from typing import NamedTuple

from sim.output.warning_log import get_recorded_warnings
from sim.scenario.raw_data import ScenarioData, get_section

EXCLUSION_KEYS = {"ernst": "asymmetry_alpha", "categories": "outlier_alpha"}  # by protocol kind

logger = logging.getLogger(__name__)


class _TaskData(NamedTuple):
    """The unvalidated keys of the protocol, or of one task of a battery."""

    path: str  # its dotted key in the scenario
    settings: ScenarioData
    group_overrides: list[ScenarioData]


def is_saved_before_0_3(versions: object) -> bool:
    """Return whether a scenario's `versions` section names a release before 0.3.0."""
    version = versions.get("virtual-participants") if isinstance(versions, dict) else None
    return str(version).startswith(("0.1.", "0.2."))


def restore_stored_analysis(data: ScenarioData, source_name: str) -> ScenarioData:
    """Return the scenario `data`, if saved before 0.3.0, with settings that reproduce the old behaviour.

    Those releases ignored a protocol's outlier setting beside an `analysis:` list or in a group. They
    replaced a participant whose psychometric fit was flagged, also if only its point of subjective equality
    was tested or a naming factor had split the curve. Their prior on how cues covary (`coupling`) was centred
    on 0, wherever the position prior lay. `source_name` is for the warning.
    """
    if not is_saved_before_0_3(data.get("versions")):
        return data
    data = deepcopy(data)
    is_run = data["versions"].get("command", "run") == "run"
    is_run_with_replacement = is_run and str(get_section(data, "cohort").get("replace")).lower() == "true"
    changes: list[str] = []
    for task in _iterate_tasks(get_section(data, "protocol")):
        changes += _restore_exclusion_key(task, has_custom_analysis=data.get("analysis") is not None)
        if is_run_with_replacement:
            changes += _restore_replacement_keys(task)
    participant = get_section(data, "participant")
    if _has_off_center_prior(participant):
        participant["coupling"] = {"center": "origin"} | get_section(participant, "coupling")
    message = f"{source_name} was saved before 0.3.0: {'; '.join(dict.fromkeys(changes))}."
    if changes and message not in get_recorded_warnings():
        logger.warning(message)
    return data


def _restore_exclusion_key(task: _TaskData, has_custom_analysis: bool) -> list[str]:
    """Disable the task's exclusion setting in place where it had no effect, and describe the changes.

    That setting is the significance level of the protocol's outlier rule. Releases before 0.3.0 ignored it in
    a group's overrides, and if the scenario had its own `analysis` list (`has_custom_analysis`).
    """
    key = EXCLUSION_KEYS.get(str(task.settings.get("kind")))
    if key is None:
        return []
    changes = []
    if has_custom_analysis and task.settings.get(key) != 0:
        task.settings[key] = 0
        changes.append(f"{task.path}.{key} is set to 0, as it did not apply beside `analysis`")
    for overrides in task.group_overrides:
        if overrides.pop(key, None) is not None:
            changes.append(f"{key} is removed from the groups, where it did not apply")
    return changes


def _restore_replacement_keys(task: _TaskData) -> list[str]:
    """Add settings to `task` in place, so that it replaces the same participants as before 0.3.0.

    `flagged_pse: drop` discards the point of subjective equality of a flagged psychometric fit, and
    `pool_naming_factors: false` splits curves by stimulus names. Return a description of each change.
    """
    path, settings, group_overrides = task
    kind = settings.get("kind")
    changes = []
    if kind in ("discrimination", "questions") and "flagged_pse" not in settings:
        settings["flagged_pse"] = "drop"
        changes.append(f"{path}.flagged_pse is set to `drop`, so that the same participants are replaced")
    has_factors = any(section.get("factors") for section in (settings, *group_overrides))
    if kind == "questions" and has_factors and "pool_naming_factors" not in settings:
        settings["pool_naming_factors"] = False
        changes.append(f"{path}.pool_naming_factors is set to false, for the same reason")
    return changes


def _has_off_center_prior(participant: ScenarioData) -> bool:
    """Return whether the population, or that of a group, has a position prior whose mean is not 0."""
    populations = [participant, *get_section(participant, "groups").values()]
    return any(get_section(population, "position").get("mean") for population in populations)


def _iterate_tasks(protocol: ScenarioData) -> Iterator[_TaskData]:
    """Yield the dotted key, settings and per-group overrides of `protocol`, and of each of its `tasks`."""
    groups = get_section(protocol, "groups")
    group_overrides = [get_section(groups, group) for group in groups]
    yield _TaskData("protocol", protocol, group_overrides)
    tasks = get_section(protocol, "tasks")
    for name in tasks:
        task_overrides = [get_section(overrides, "tasks", name) for overrides in group_overrides]
        yield _TaskData(f"protocol.tasks.{name}", get_section(tasks, name), task_overrides)
