"""Participants, groups or phases whose values were recorded in another unit than the others'."""

import logging
from collections import defaultdict
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from sim.core.arrays import FloatArray, IntArray
from sim.core.errors import InputError
from sim.introspection.trial_schema import PhaseSchema, select_runs_with_column
from sim.protocols.log import Log
from sim.scenario.schema import Scenario
from sim.tables.adapters.trial_columns import ImportedTrials

MIN_PARTICIPANT_FACTOR = 8.0
"""Participants' adaptive tracks and response times differ, but not this much at both bounds."""
MIN_EXACT_MULTIPLE = 2.5
"""Where the other participants have the same levels, an exact multiple suffices, such as 2.54 for inches."""
SAME_SCALE_TOLERANCE = 0.02  # relative
MIN_STIMULUS_FACTOR = 8.0
"""Groups may be given wider stimuli than planned, but a factor near 10 or more is a change of unit."""
MIN_RESPONSE_FACTOR = 30.0
"""Responses and their times differ between groups by more than stimuli do. Radians are 57 times degrees."""
CM_PER_INCH = 2.54
UNIT_BY_FACTOR = {
    ("ms", -3): "seconds",
    ("s", 3): "milliseconds",
    ("mm", -1): "centimetres",
    ("mm", -3): "metres",
    ("cm", 1): "millimetres",
    ("cm", -2): "metres",
}
"""By the scenario's unit and the base-10 logarithm of the ratio between recorded and planned values."""
INCH_LOG_TOLERANCE = 0.002
MEDIAN_INDEX, MAX_INDEX = range(2)  # into the arrays of a `_PhaseScale`
SCENARIO_INDEX = -1
"""The participant index under which the scenario's planned values join the participants'."""

logger = logging.getLogger(__name__)


def find_participant_unit_errors(
    scenario: Scenario, trials: ImportedTrials, participant_indices: IntArray
) -> dict[int, str]:
    """Return an exclusion reason, by participant index, for values in another unit than the others'.

    The stimulus level, each cue's value and the response time are checked in each phase.
    `participant_indices` has an entry for each of `trials`.
    """
    exclusion_reasons: dict[int, str] = {}
    for phase_index, phase in enumerate(trials.phases):
        cue_names = [cue.name for cue in scenario.protocol.group_protocols[phase.group].get_cues()]
        is_in_phase = trials.phase_indices == phase_index
        for name in dict.fromkeys(["level", *cue_names, "rt_s"]):
            if name not in trials.columns:
                continue
            planned_values = phase.get_example_values(name)
            if len(planned_values) and planned_values.dtype.kind in "if":
                column = trials.columns[name]
                observed_values = column.numbers[column.codes[is_in_phase]]
                exclusion_reasons |= _find_rescaled_participants(
                    name, observed_values, participant_indices[is_in_phase], planned_values
                )
    return exclusion_reasons


def _find_rescaled_participants(
    name: str, observed_values: FloatArray, participant_indices: IntArray, planned_values: FloatArray
) -> dict[int, str]:
    """Return an exclusion reason for each participant whose range of values is far from the median range.

    The scenario's `planned_values` count as one more participant, which breaks a tie. `observed_values`, from
    the column `name`, and `participant_indices` have an entry for each trial.
    """
    magnitudes = pd.Series(np.abs(np.append(observed_values, planned_values)))
    owner_indices = np.append(participant_indices, np.full(len(planned_values), SCENARIO_INDEX))
    # The columns are the minimum, maximum and number of distinct magnitudes, with a row for each participant.
    all_ranges = (
        magnitudes.where(magnitudes > 0).groupby(owner_indices).agg(["min", "max", "nunique"]).dropna()
    )
    median_range = all_ranges.quantile(0.5, interpolation="nearest")
    ranges = all_ranges.drop(index=SCENARIO_INDEX, errors="ignore")
    if len(ranges) < 2:
        return {}
    min_log_ratios = np.log(ranges["min"] / median_range["min"])
    max_log_ratios = np.log(ranges["max"] / median_range["max"])
    has_median_levels = np.isclose(ranges, median_range, rtol=SAME_SCALE_TOLERANCE, atol=0).all(axis=1)
    # If at least half have the same levels, a smaller factor suffices where it scales both bounds alike.
    is_exact_multiple = (
        (has_median_levels.mean() >= 0.5)
        & ((min_log_ratios - max_log_ratios).abs() < SAME_SCALE_TOLERANCE)
        & (ranges["nunique"] == median_range["nunique"])
    )
    log_limits = np.log(np.where(is_exact_multiple, MIN_EXACT_MULTIPLE, MIN_PARTICIPANT_FACTOR))
    is_larger = (min_log_ratios > log_limits) & (max_log_ratios > log_limits)
    is_smaller = (min_log_ratios < -log_limits) & (max_log_ratios < -log_limits)
    is_rescaled = is_larger | is_smaller
    if is_rescaled.all():
        return {}
    median_max = median_range["max"]
    return {
        index: f"{name} is in other units: it reaches {maximum:.4g}, and {median_max:.4g} for the others"
        for index, maximum in zip(ranges.index[is_rescaled], ranges.loc[is_rescaled, "max"], strict=True)
    }


class _PhaseScale(NamedTuple):
    """The logarithms of the median and the maximum of a column's nonzero absolute values in one phase.

    Each array has these two entries, at `MEDIAN_INDEX` and `MAX_INDEX`.
    """

    phase: PhaseSchema
    unit: str
    observed: FloatArray  # the median over participants
    planned: FloatArray

    @property
    def log_ratio(self) -> FloatArray:
        """The observed scale relative to the planned one."""
        return self.observed - self.planned


def validate_phase_units(
    scenario: Scenario, phases: list[PhaseSchema], logs_by_phase: list[list[Log]]
) -> None:
    """Raise if a column's scale, relative to the scenario's, differs between two groups or phases.

    A scale is the logarithms of the median and maximum magnitude. `logs_by_phase` has the participants' logs
    for each of `phases`. Warn if a cue's scale is far from the scenario's, but no two phases differ.
    """
    # By column name, task and phase name.
    comparable_scales: dict[tuple[str, str, str], list[_PhaseScale]] = defaultdict(list)
    for phase, logs in zip(phases, logs_by_phase, strict=True):
        cue_units = {cue.name: cue.unit for cue in phase.get_protocol(scenario).get_cues()}
        stimulus_unit = next(iter(cue_units.values()), "level")
        units = {"level": stimulus_unit, "response": stimulus_unit, "rt_s": "s"} | cue_units
        for name, unit in units.items():
            if scale := _measure_phase_scale(phase, name, unit, logs):
                # Only cues are on one scale in every phase; a level may be normalized by an earlier phase.
                phase_name = "" if name in cue_units else phase.phase
                comparable_scales[name, phase.task, phase_name].append(scale)
    for (name, _task, phase_name), scales in comparable_scales.items():
        min_factor = MIN_RESPONSE_FACTOR if name in ("response", "rt_s") else MIN_STIMULUS_FACTOR
        # The scale that is furthest from the scenario's comes first.
        scales.sort(key=lambda phase_scale: abs(phase_scale.log_ratio.mean()), reverse=True)
        for deviant_scale, reference_scale in combinations(scales, 2):
            if _has_different_units(deviant_scale, reference_scale, min_factor):
                reference_max = np.exp(reference_scale.observed[MAX_INDEX])
                raise InputError(
                    f"{_describe_scale(name, deviant_scale)}, and {reference_max:.4g} "
                    f"in {reference_scale.phase.title}; convert the files to one unit, or change the "
                    "scenario's values"
                )
        is_cue = not phase_name
        if is_cue and (np.abs(scales[0].log_ratio) > np.log(min_factor)).all():
            logger.warning("%s.", _describe_scale(name, scales[0]))


def _measure_phase_scale(phase: PhaseSchema, name: str, unit: str, logs: list[Log]) -> _PhaseScale | None:
    """Return the scale of the column `name`, or None unless it has numbers that the measures use.

    The scale holds the logarithms of the median and maximum magnitude: as planned for `phase`, in `unit`, and
    as the median over the participants' `logs`.
    """
    schema = phase.columns.get(name)
    if not (schema and schema.affects_measures and schema.dtype_kind in "if"):
        return None
    planned_scale = _measure_log_scale(phase.example_log, name)
    participant_scales = [scale for log in logs if (scale := _measure_log_scale(log, name)) is not None]
    if planned_scale is None or not participant_scales:
        return None
    return _PhaseScale(phase, unit, np.median(participant_scales, axis=0), planned_scale)


def _measure_log_scale(trial_log: Log, name: str) -> FloatArray | None:
    """Return the logarithms of the median and maximum nonzero magnitude in the column `name`, or None."""
    track_log = select_runs_with_column(trial_log, "track")
    if name == "level" and len(track_log):  # only an adaptive track's first level is independent of ability
        _, first_rows = np.unique(track_log["track"], return_index=True)
        column_values = track_log.get_numbers(name)[first_rows]
    elif name == "response":  # of all responses, only a position has a unit
        column_values = trial_log.where(question="localise").get_numbers(name)
    else:
        column_values = trial_log.get_numbers(name)
    magnitudes = np.abs(column_values)
    magnitudes = magnitudes[magnitudes > 0]
    return np.log([np.median(magnitudes), magnitudes.max()]) if len(magnitudes) else None


def _has_different_units(first_scale: _PhaseScale, second_scale: _PhaseScale, min_factor: float) -> bool:
    """Return whether one column seems to be recorded in different units in two phases.

    Each scale holds the logarithms of a median and a maximum, and its `log_ratio` compares the `observed`
    ones with the scenario's. Both ratios must differ between the phases by over `min_factor` or, for stimuli,
    by exactly the factor between inches and centimetres.
    """
    difference = first_scale.log_ratio - second_scale.log_ratio
    direction = np.sign(difference[MEDIAN_INDEX])
    is_inches = min_factor == MIN_STIMULUS_FACTOR and np.allclose(
        direction * difference, np.log(CM_PER_INCH), rtol=0, atol=INCH_LOG_TOLERANCE
    )
    exceeds_factor = (direction * difference > np.log(min_factor)).all()
    # Phases with values within a factor of 2 have the same unit, however much the scenario's values differ.
    differs_in_files = (direction * (first_scale.observed - second_scale.observed) > np.log(2)).all()
    return bool((exceeds_factor or is_inches) and differs_in_files)


def _describe_scale(name: str, scale: _PhaseScale) -> str:
    """Return the finding that the column `name` is not in the scenario's unit, with its probable unit.

    `scale` holds natural logarithms of the column's observed and planned magnitudes in one phase.
    """
    exponent = round(scale.log_ratio[MAX_INDEX] / np.log(10))  # the power of 10 nearest to the ratio
    recorded_unit = UNIT_BY_FACTOR.get((scale.unit, exponent), "another unit")
    expected_unit = "unit" if scale.unit == "level" else scale.unit
    observed_max = np.exp(scale.observed[MAX_INDEX])
    planned_max = np.exp(scale.planned[MAX_INDEX])
    return (
        f"{name} in {scale.phase.title} seems to be in {recorded_unit}, not the scenario's {expected_unit}: "
        f"it reaches {observed_max:.4g}, against {planned_max:.4g} in the scenario"
    )
