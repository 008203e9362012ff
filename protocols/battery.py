"""Several protocols that the same participants complete in sequence."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Self, override

import numpy as np
from pydantic import Field, model_validator

from sim.core.arrays import BoolArray
from sim.core.errors import InputError, suggest_name
from sim.core.labels import Labels
from sim.core.plugins import find_plugin_files
from sim.participants.interface import Cue
from sim.participants.population import Population
from sim.protocols.analysis.derived_cell import DerivedCell
from sim.protocols.analysis.step import Step, Test
from sim.protocols.lab import Lab, ProtocolProcess
from sim.protocols.log import Log, MeasureKey, Measures
from sim.protocols.procedure_text import quote_names
from sim.protocols.protocol import LockStep, Protocol, merge_overrides
from sim.protocols.registry import AnyProtocol
from sim.protocols.report import Chart, Section, Study


class Battery(LockStep):
    """Each task starts on a new day. A participant who is excluded from one task is excluded from all."""

    kind: str = "battery"
    tasks: dict[str, AnyProtocol] = Field(
        min_length=1, max_length=100, description="Protocols by name, in their order."
    )

    @model_validator(mode="after")
    def _reject_nested_groups_and_tasks(self) -> Self:
        """Reject a task that is a battery or has groups."""
        for task_name, task in self.tasks.items():
            if isinstance(task, Battery) or task.groups or len(task.group_protocols) > 1:
                raise InputError(
                    f"tasks.{task_name} cannot have nested groups or tasks; define the groups in the battery"
                )
        return self

    @override
    def _build_group_protocol(self, group_name: str) -> Self:
        """Return the battery that one group completes.

        If the group has a key `tasks`, it names the tasks to run, in order, each with the settings that it
        overrides. These are expanded to complete settings before the base class applies them.
        """
        overrides = self.groups[group_name] or {}
        settings_by_task = self.model_dump()["tasks"]
        overrides_by_task = overrides.get("tasks")
        if isinstance(overrides_by_task, dict):
            group_tasks = {}
            for task_name, task_overrides in overrides_by_task.items():
                if task_name not in settings_by_task:
                    hint = suggest_name(task_name, settings_by_task)
                    raise InputError(f"groups.{group_name} has the unknown task {task_name!r}; {hint}")
                group_tasks[task_name] = merge_overrides(settings_by_task[task_name], task_overrides or {})
            overrides = overrides | {"tasks": group_tasks}
        # A copy of this battery whose only group has the expanded overrides.
        expanded_battery = self.model_copy(update={"groups": {group_name: overrides}})
        return super(Battery, expanded_battery)._build_group_protocol(group_name)

    def _build_standalone_task(self, task_name: str) -> Protocol:
        """Return a task as a separate protocol, with the battery's groups that complete it."""
        task = self.tasks[task_name]
        if not self.groups:
            return task
        groups = {
            group_name: battery.tasks[task_name].model_dump(exclude={"groups"})
            for group_name, battery in self.group_protocols.items()
            if task_name in battery.tasks
        }
        return task.model_validate(task.model_dump() | {"groups": groups})

    @override
    def process(self, lab: Lab) -> ProtocolProcess:
        """Run each task with an empty log, as if it were the whole experiment, and combine the logs.

        `lab.probe_measures`, the measures that are read from a model's state, are combined likewise.
        Participants whom one task removes from `lab.people` are restored for the next.
        """
        combined_log = lab.log
        combined_probe_measures = Measures()
        initial_participants = lab.people
        for task_name, task in self.tasks.items():
            if combined_log.runs:
                yield from lab.next_day()
            lab.log = Log(participant_count=combined_log.participant_count)
            lab.probe_measures = Measures()
            lab.constant_columns = {"task": task_name}
            yield from task.process(lab)
            combined_log.runs += lab.log.runs
            lab.people = initial_participants
            _add_task_measures(combined_probe_measures, lab.probe_measures, task_name)
        lab.log = combined_log
        lab.probe_measures = combined_probe_measures

    @property
    @override
    def max_batch_size(self) -> int:
        return min(task.max_batch_size for task in self.tasks.values())

    @override
    def measure_each(self, log: Log) -> list[Measures]:
        """Return each participant's measures of all tasks, with the task's name as the factor `task`."""
        all_measures = [Measures() for _ in range(log.participant_count)]
        for task_name, task in self.tasks.items():
            all_task_measures = task.measure_each(log.where(task=task_name))
            for measures, task_measures in zip(all_measures, all_task_measures, strict=True):
                _add_task_measures(measures, task_measures, task_name)
        return all_measures

    @override
    def find_invalid_trials(self, log: Log) -> Iterator[tuple[BoolArray, str]]:
        """Yield each task's masks of invalid trials, expanded to all rows of `log`, with their reasons."""
        for task_name, task in self.tasks.items():
            # The code is 0 in the rows of this task, and -1 in all others.
            task_rows = np.flatnonzero(log.encode_column("task", (task_name,)) == 0)
            if len(task_rows):
                for is_invalid, reason in task.find_invalid_trials(log.where(task=task_name)):
                    yield np.isin(np.arange(len(log)), task_rows[is_invalid]), reason

    @override
    def build_exclusion_rules(self) -> list[Step]:
        """Return the exclusion rules of all tasks, each restricted to the data of its task."""
        rules = []
        for task_name in self.tasks:
            for rule in self._build_standalone_task(task_name).build_exclusion_rules():
                rules.append(_filter_step_by_task(rule, task_name))
        return rules

    @override
    def analysis(self) -> list[Step]:
        """Return each task's steps. A test name that occurs in several tasks gets the task as a prefix."""
        steps_by_task = {name: self._build_standalone_task(name).analysis() for name in self.tasks}
        task_count_by_test_name: Counter[str] = Counter()
        for task_steps in steps_by_task.values():
            task_count_by_test_name.update({step.name for step in task_steps if isinstance(step, Test)})
        steps = []
        for task_name, task_steps in steps_by_task.items():
            for step in task_steps:
                if isinstance(step, Test) and task_count_by_test_name[step.name] > 1:
                    step = step.model_copy(update={"name": f"{task_name}:{step.name}"})
                steps.append(_filter_step_by_task(step, task_name))
        return steps

    @override
    def build_derived_cells(self) -> dict[MeasureKey, DerivedCell]:
        cells = {}
        for task_name, task in self.tasks.items():
            for key, cell in task.build_derived_cells().items():
                terms = [[_add_task_level(source, task_name) for source in term] for term in cell.terms]
                cells[_add_task_level(key, task_name)] = cell._replace(terms=terms)
        return cells

    @override
    def prepare_simulation(self, population: Population) -> None:
        for task in self.tasks.values():
            task.prepare_simulation(population)

    @override
    def get_cues(self) -> tuple[Cue, ...]:
        cues: list[Cue] = []
        for task in self.tasks.values():
            cues += task.get_cues()
        return tuple(dict.fromkeys(cues))

    @override
    def list_input_files(self) -> list[Path]:
        paths = []
        for task in self.tasks.values():
            paths += task.list_input_files() + find_plugin_files(task.kind)
        return paths

    @override
    def get_subprotocols(self) -> dict[str, Protocol]:
        return self.tasks

    @override
    def report(self, study: Study) -> Section:
        """Concatenate the tasks' sections, with the task's name before each sentence, chart and table."""
        section_by_task = {
            task_name: task_study.protocol.report(task_study)
            for task_name, task_study in study.split_by_task().items()
        }
        task_texts = study.labels.format_distinct_names(section_by_task)
        sentences = []
        tables = []
        for task_name, section in section_by_task.items():
            prefix = f"{task_texts[task_name]}: "
            sentences += [prefix + sentence for sentence in section.lead]
            tables += [table._replace(title=prefix + table.title) for table in section.means]
        states_tests = all(section.states_tests for section in section_by_task.values())
        return Section(sentences, _iterate_prefixed_charts(section_by_task, task_texts), tables, states_tests)

    @override
    def collect_measure_units(self, measure: str, levels: Mapping[str, Sequence[str]]) -> set[str]:
        units: set[str] = set()
        for task_name, task in self.tasks.items():
            if task_name in (levels.get("task") or self.tasks):
                units |= task.collect_measure_units(measure, levels)
        return units

    @override
    def describe_procedure(self, labels: Labels) -> list[str]:
        """Return the sentence on the order of the tasks, each of which describes its own procedure."""
        if len(self.tasks) == 1:
            return [f"Participants completed the task {quote_names(self.tasks, labels)}."]
        return [
            f"Participants completed {len(self.tasks)} tasks, each starting on a new day, in the order "
            f"{quote_names(self.tasks, labels)}."
        ]


def _filter_step_by_task(step: Step, task_name: str) -> Step:
    """Return a copy of `step` that selects only the data of one task."""
    return step.model_copy(update={"where": {"task": [task_name], **step.where}})


def _iterate_prefixed_charts(
    section_by_task: dict[str, Section], task_texts: dict[str, str]
) -> Iterator[Chart]:
    """Yield each task's first chart, then each task's second, and so on, with the task before their text."""
    for charts in zip_longest(*(section.charts for section in section_by_task.values())):
        for task_name, chart in zip(section_by_task, charts, strict=True):
            if chart:
                caption = f"{task_texts[task_name]}: {chart.caption}"
                yield chart._replace(name=f"{task_name} {chart.name}", caption=caption)


def _add_task_level(key: MeasureKey, task_name: str) -> MeasureKey:
    """Return the key that a task's measure has in the battery."""
    measure_name, levels = key
    return measure_name, (("task", task_name), *levels)


def _add_task_measures(measures: Measures, task_measures: Measures, task_name: str) -> None:
    """Copy the values and any exclusion from `task_measures` to `measures`, with the factor `task`."""
    for (measure_name, factors), value in task_measures.values.items():
        measures.add(measure_name, value, task=task_name, **dict(factors))
    if task_measures.exclusion_reason:
        measures.exclude(f"{task_name}: {task_measures.exclusion_reason}")
