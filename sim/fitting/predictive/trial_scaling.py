"""Give a scenario the pilot's number of trials, where the pilot's own trials cannot be replayed."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from statistics import median
from typing import Any

from sim.core.errors import InputError
from sim.protocols.log import Log
from sim.scenario.loading import derive_scenario
from sim.scenario.schema import Scenario
from sim.simulation.participants import ParticipantId, simulate_participants

ADAPTIVE_SECTIONS = ("staircase", "quest")  # their key `trials` replaces the protocol's `repetitions`
SAMPLE_SIZE = 2  # the simulated participants per group whose trials are counted
TRIAL_RATIO_TOLERANCE = 0.1


def scale_trial_counts(scenario: Scenario, logs_by_group: Sequence[Sequence[Log]]) -> tuple[Scenario, float]:
    """Return `scenario` with about as many trials as `logs_by_group`, and the ratio that remains.

    That ratio is the pilot's trial count over the returned scenario's, in the median phase. It is far from 1
    if no key of the protocol scales the trials.
    """
    ratios = _compute_trial_ratios(scenario, logs_by_group)
    if not all(math.isclose(ratio, 1, rel_tol=TRIAL_RATIO_TOLERANCE) for ratio in ratios.values()):
        protocol_data = _scale_counts(scenario.to_dict()["protocol"], median(ratios.values()), ratios)
        with suppress(InputError):  # a scaled count is outside its key's range
            scenario = derive_scenario(scenario, {"protocol": protocol_data})
            ratios = _compute_trial_ratios(scenario, logs_by_group)
    return scenario, median(ratios.values()) if ratios else 1.0


def _compute_trial_ratios(scenario: Scenario, logs_by_group: Sequence[Sequence[Log]]) -> dict[str, float]:
    """Return the pilot's trial count over the scenario's by phase, in the group where it is lowest.

    Only the phases of both count: a pilot may not record a training, and an exclusion may end a session.
    """
    ratios: dict[str, float] = {}
    for group_index, pilot_logs in enumerate(logs_by_group):
        specs = [(scenario, ParticipantId(group_index, 0, index)) for index in range(SAMPLE_SIZE)]
        planned_logs = [simulation.log for simulation in simulate_participants(specs, keep_logs=True)]
        planned_counts = _count_phase_trials(planned_logs)
        for phase_name, trial_count in _count_phase_trials(pilot_logs).items():
            if phase_name in planned_counts:
                ratio = trial_count / planned_counts[phase_name]
                ratios[phase_name] = min(ratio, ratios.get(phase_name, math.inf))
    return ratios


def _count_phase_trials(logs: Sequence[Log]) -> dict[str, float]:
    """Return the median trial count of the participants who have each phase, by its name."""
    counts_by_phase: dict[str, list[int]] = {}
    for log in logs:
        for phase_name, trial_count in Counter(log["phase"].tolist()).items():
            counts_by_phase.setdefault(phase_name, []).append(trial_count)
    return {phase_name: median(counts) for phase_name, counts in counts_by_phase.items()}


def _scale_counts(settings: Any, factor: float, phase_ratios: Mapping[str, float]) -> Any:
    """Return a protocol's `settings` with its trial counts, at any depth, times `factor`.

    A phase with its own `repetitions` is scaled by its entry in `phase_ratios`, and the entries of the other
    phases replace `factor`.
    """
    if not isinstance(settings, dict):
        return settings
    phases = settings.get("phases")
    phases = [phase for phase in phases if isinstance(phase, dict)] if isinstance(phases, list) else []
    default_phase_names = [phase.get("name") for phase in phases if not phase.get("repetitions")]
    if default_ratios := [ratio for name, ratio in phase_ratios.items() if name in default_phase_names]:
        factor = median(default_ratios)
    scaled_settings = {key: _scale_counts(value, factor, phase_ratios) for key, value in settings.items()}
    for section in ADAPTIVE_SECTIONS:
        if isinstance(settings.get(section), dict):
            scaled_settings[section] = _scale_key(settings[section], "trials", factor)
    if phases:
        scaled_settings["phases"] = [
            _scale_key(phase, "repetitions", phase_ratios.get(phase.get("name"), 1)) for phase in phases
        ]
    return _scale_key(scaled_settings, "repetitions", factor)


def _scale_key(settings: dict[str, Any], key: str, factor: float) -> dict[str, Any]:
    """Return `settings` with the count at `key` times `factor`, if there is a positive one."""
    count = settings.get(key)
    return (
        settings | {key: max(round(count * factor), 1)} if isinstance(count, int) and count > 0 else settings
    )
