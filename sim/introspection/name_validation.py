"""Warn of a key under `labels` or `origins` that names nothing, and so is probably misspelt."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from sim.core.errors import InputError, suggest_name
from sim.core.key_paths import is_within_key
from sim.core.labels import Labels
from sim.introspection.dry_run import get_completed_cohort, simulate_dry_run
from sim.protocols.protocol import USER_NAMED_SECTIONS
from sim.scenario.discovery import BUILTIN_SCENARIOS, find_scenario_file
from sim.scenario.leaves import list_leaves, list_scenario_leaves
from sim.scenario.loading import ScenarioSource, load
from sim.scenario.overrides import Overrides
from sim.scenario.raw_data import get_section
from sim.scenario.schema import Scenario
from sim.scenario.yaml_io import read_yaml

NAMED_SECTIONS = (*USER_NAMED_SECTIONS, "cues", "trial_types", "parameters")
MAX_CHECKED_CASES = 12  # sets of further overrides

logger = logging.getLogger(__name__)


def warn_of_unknown_labels(scenario: Scenario, source: ScenarioSource, cases: Sequence[Overrides]) -> None:
    """Log a warning for each label of `scenario`, which was loaded from `source`, that names nothing.

    A label may have lost its name through an override or `extends`. So it is also accepted if it is a
    built-in scenario's, or if its name is in `source` without overrides, in a file that `source` extends, or
    in `scenario` with one of `cases`, which are further overrides.
    """
    declared_names = _collect_declared_names(scenario) if scenario.labels else []
    unknown_names = [
        name
        for name, text in scenario.labels.items()
        if name not in declared_names and (name, text) not in _collect_builtin_labels()
    ]
    if not unknown_names:
        return
    simulated_names = _collect_simulated_names(scenario)
    if simulated_names is None:  # the command reports why the scenario cannot be run
        return
    unknown_names = _remove_names(unknown_names, simulated_names)
    related_scenarios = _iterate_related_scenarios(scenario, source, cases)
    while unknown_names and (related := next(related_scenarios, None)):
        names = [*_collect_declared_names(related), *(_collect_simulated_names(related) or ())]
        unknown_names = _remove_names(unknown_names, list(filter(related.display_labels.has_label, names)))
    valid_names = [name for name in [*declared_names, *simulated_names] if isinstance(name, str)]
    for name in unknown_names:
        logger.warning(
            "labels.%s is not used, since the scenario has no level, factor, cue, measure or test %r; %s",
            name,
            name,
            suggest_name(name, valid_names),
        )


def warn_of_unknown_origin_keys(scenario: Scenario, source: ScenarioSource) -> None:
    """Log a warning for each key of an `origins` entry that is neither in `scenario` nor in a related one.

    The related scenarios are `source` without overrides and the files that it extends. Only the entries that
    a user writes are checked: the keys of a fit or of `set` existed when they were recorded.
    """
    entries = [entry for entry in scenario.origins if entry.origin in ("paper", "assumed")]
    unknown_keys = [leaf.key for entry in entries for leaf in list_leaves(entry.values)]
    candidates = chain([scenario], _iterate_related_scenarios(scenario, source, ()))
    while unknown_keys and (candidate := next(candidates, None)):
        keys = [leaf.key for leaf in list_scenario_leaves(candidate)]
        unknown_keys = [
            unknown_key
            for unknown_key in unknown_keys
            if not any(is_within_key(key, unknown_key) or is_within_key(unknown_key, key) for key in keys)
        ]
    for key in unknown_keys:
        hint = suggest_name(key, [leaf.key for leaf in list_scenario_leaves(scenario)])
        logger.warning("origins: the scenario has no key %s, so its entry is not used; %s", key, hint)


def _remove_names(label_names: list[str], names: Sequence[object]) -> list[str]:
    """Return the `label_names` that label none of `names`, which may be numbers."""
    return [
        label_name for label_name in label_names if not any(map(Labels({label_name: ""}).has_label, names))
    ]


@cache
def _collect_builtin_labels() -> set[tuple[str, str]]:
    """Return the name and text of every label of the built-in scenarios."""
    labels: set[tuple[str, str]] = set()
    for path in BUILTIN_SCENARIOS.values():
        data, _ = read_yaml(path)
        labels.update(get_section(data, "labels").items())
    return labels


def _collect_declared_names(scenario: Scenario) -> list[str]:
    """Return the names that need no simulation: of groups, tests, derived measures and named sections."""
    names = [*scenario.groups, *scenario.tests]
    for test_name in scenario.tests:
        names += test_name.split(":")
    names += filter(None, (step.get_derived_measure() for step in scenario.analysis_steps))
    names += _iterate_section_names(scenario.participant.model_dump())
    names += _iterate_section_names(scenario.protocol.model_dump())
    return list(dict.fromkeys(names))


def _iterate_section_names(settings: Mapping[str, Any]) -> Iterator[str]:
    """Yield the keys of all `NAMED_SECTIONS` at any depth of `settings`."""
    for key, section in settings.items():
        if isinstance(section, Mapping):
            if key in NAMED_SECTIONS:
                yield from section
            yield from _iterate_section_names(section)


def _collect_simulated_names(scenario: Scenario) -> list[object] | None:
    """Return the measures, factors, columns and levels of a dry run, or None if nobody completes one."""
    try:
        simulations = simulate_dry_run(scenario)
        cohort = get_completed_cohort(scenario, simulations)
    except InputError:
        return None
    if cohort is None:
        return None
    names: list[object] = ["group"]
    for measure_name, levels in cohort.cells:
        names += [measure_name, *chain.from_iterable(levels)]
    for simulation in simulations.values():
        for run in simulation.log.runs:
            for column_name in run.columns:
                values = run.get_values(column_name)
                names += [column_name, *(np.unique(values).tolist() if values.dtype.kind == "U" else ())]
    return list(dict.fromkeys(names))


def _iterate_related_scenarios(
    scenario: Scenario, source: ScenarioSource, cases: Sequence[Overrides]
) -> Iterator[Scenario]:
    """Yield `source` as it is, the files that it extends, and `scenario` with `cases`, if they are valid."""
    variants: list[tuple[ScenarioSource, Overrides]] = [(source, {})]
    variants += [(path, {}) for path in _list_ancestor_files(source)]
    variants += [(scenario, case) for case in cases[:MAX_CHECKED_CASES]]
    for related_source, overrides in variants:
        with suppress(InputError):
            related = load(related_source, set=overrides)
            if related != scenario:
                yield related


def _list_ancestor_files(source: ScenarioSource) -> list[Path]:
    """Return the chain of files that `source` extends, starting with its parent."""
    if isinstance(source, Scenario):
        return []
    if isinstance(source, Mapping):
        parent_name, directory = source.get("extends"), Path.cwd()
    else:
        path = find_scenario_file(source)
        parent_name, directory = read_yaml(path)[0].get("extends"), path.parent
    paths: list[Path] = []
    # A file that names itself extends the built-in scenario of that name, whose labels are all accepted.
    while parent_name and (path := find_scenario_file(parent_name, directory).resolve()) not in paths:
        paths.append(path)
        parent_name, directory = read_yaml(path)[0].get("extends"), path.parent
    return paths
