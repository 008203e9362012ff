"""The search range of a fitted key. A default range shifts and rescales with the stimuli."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sim.core.arrays import FloatArray
from sim.core.errors import InputError, format_option
from sim.core.key_paths import get_value, iterate_leaves
from sim.participants.distributions import Range
from sim.protocols.protocol import Protocol
from sim.scenario.loading import load
from sim.scenario.schema import Scenario

type Bounds = tuple[float, float]

SCALE_FACTOR = 4  # a positive key is searched from its value divided by this to its value times this
EFFECT_FACTOR = 6  # an effect that cannot be negative is searched up to this multiple of its value
MIN_POSITIVE_FRACTION = 1e-6  # of the upper bound: the lower bound where 0 itself is not a valid value
DEFAULT_MAX_LOG_SD = 1.2
LOG_SD_LIMIT = 10.0
SD_FIELDS = ("log_sd", "sd")  # of a distribution

# Keys are classified by the last components of their name.
LOCATION_KEYS = ("position.mean",)
SIGNED_STIMULUS_KEYS = ("bias", "offset", "conflict")
STIMULUS_SD_KEYS = ("noise", "motor_noise")
# Upper bounds of keys whose value may be 0 and whose unit does not depend on the stimuli.
TYPICAL_MAXIMA = {
    "lapse": 0.5,
    "stray": 0.5,
    "learning_rate": 0.012,
    "recalibration.rate": 0.06,
    "fatigue_per_hour": 2.0,
    "forgetting_per_day": 2.0,
    "non_decision_range_s": 0.5,
    "confidence_noise": 3.0,
    "detection_criterion": 3.0,
    "bound_growth": 1.5,
    "asynchrony_s": 0.5,
    "delay_s": 0.3,
    "gain": 2.0,
    "encoding": 2.0,
}


class StimulusScale(NamedTuple):
    """The midpoint and the width of the stimulus values."""

    centre: float
    span: float

    @classmethod
    def from_values(cls, stimulus_values: Sequence[float] | FloatArray) -> StimulusScale:
        """Return the centre and span of `stimulus_values`, ignoring NaN.

        If all are equal, the span is their magnitude, or 1 if they are 0.
        """
        low, high = float(np.nanmin(stimulus_values)), float(np.nanmax(stimulus_values))
        return cls((low + high) / 2, high - low or abs(high) or 1.0)

    @classmethod
    def from_scenario(cls, scenario: Scenario, scenario_key: str = "") -> StimulusScale:
        """Return the centre and span of the stimulus values in the tasks of `scenario`.

        If `scenario_key`, a dotted path such as `participant.cues.size.noise`, names a cue, only the tasks
        that present that cue count.
        """
        tasks: list[Protocol] = []
        for protocol in scenario.protocol.group_protocols.values():
            tasks.extend(protocol.get_subprotocols().values())
        key_components = set(scenario_key.split("."))
        matching_tasks = [task for task in tasks if key_components & {cue.name for cue in task.get_cues()}]
        stimulus_values: list[float] = []
        for task in matching_tasks or tasks:
            stimulus_values.extend(_iterate_stimulus_values(task.model_dump()))
        return cls.from_values(stimulus_values or [0.0])


def _iterate_stimulus_values(protocol: Mapping[str, Any]) -> Iterator[float]:
    """Yield the levels, factor values and first staircase levels in `protocol`, a protocol as a dict.

    A staircase's `start` lists distances from the standard, so each gives a level on either side.
    """
    for dotted_path, leaf_value in iterate_leaves(protocol, "protocol"):
        if not isinstance(leaf_value, list) or not all(isinstance(item, int | float) for item in leaf_value):
            continue
        if dotted_path == "protocol.staircase.start":
            for distance in leaf_value:
                yield protocol["standard"] - distance
                yield protocol["standard"] + distance
        elif {"levels", "values"} & set(dotted_path.split(".")[-2:]):
            yield from leaf_value


def get_trait(scenario: Scenario, scenario_key: str) -> str | None:
    """Return the participant parameter to which `scenario_key` belongs, or None.

    For example, both `participant.lapse.median` and `participant.groups.old.lapse` give "lapse".
    """
    section, _, name = scenario_key.partition(".")
    if section != "participant":
        return None
    for group in scenario.groups:
        name = name.removeprefix(f"groups.{group}.")
    for population in scenario.populations:
        for trait in population.declared_parameters:
            if f"{name}.".startswith(f"{trait}."):
                return trait
    return None


def _matches_suffix(name: str, suffixes: tuple[str, ...]) -> bool:
    """Return whether the last components of the dotted `name` equal one of `suffixes`.

    A last component after `.noise` or `.delay_s` is the name of a cue, and is ignored.
    """
    parent = name.rpartition(".")[0]
    if parent.endswith((".noise", ".delay_s")):
        name = parent
    return any(f".{name}".endswith(f".{suffix}") for suffix in suffixes)


def is_signed(name: str, limits: Range) -> bool:
    """Return whether the parameter `name` is a location or a shift, which is searched on a linear scale.

    That is so if its valid range `limits` includes negative values, except for a gain or a key under
    `parameters`.
    """
    return limits.low < 0 and not name.startswith("parameters.") and not _matches_suffix(name, ("gain",))


def compute_default_range(
    name: str, value: float, limits: Range, scale: StimulusScale, factor: float = SCALE_FACTOR
) -> Bounds:
    """Return the range of the parameter `name` (such as `cues.x.offset`), which contains its `value`.

    A location is searched around the stimuli, a shift around 0, and a positive parameter within `factor` of
    `value`. A parameter that is 0 is searched up to its typical maximum. The range respects `limits`.

    `limits` are the parameter's valid values, and `scale` has the centre and span of the stimuli.
    """
    if _matches_suffix(name, LOCATION_KEYS):
        half_width = max(scale.span, 2 * abs(value - scale.centre))
        return _clip_range((scale.centre - half_width, scale.centre + half_width), limits)
    if value and not is_signed(name, limits):
        low, high = sorted((value / factor, value * factor))
        return _clip_range((low, high), limits)
    maximum = max(_get_typical_maximum(name, limits, scale), factor * abs(value))
    return _clip_range((-maximum, maximum), limits)


def compute_effect_range(name: str, value: float, limits: Range, scale: StimulusScale) -> Bounds:
    """Return a search range that contains `value`, an absent effect and, if valid, a reversed one.

    `name` is the parameter, `limits` are its valid values, and `scale` has the centre and span of the
    stimuli. A signed parameter, or one that cannot be 0, gets the default range with `EFFECT_FACTOR`.
    """
    if is_signed(name, limits) or (limits.low == 0 and limits.open) or limits.low > 0:
        return compute_default_range(name, value, limits, scale, EFFECT_FACTOR)
    maximum = max(_get_typical_maximum(name, limits, scale), EFFECT_FACTOR * abs(value))
    return _clip_range((-maximum, maximum), limits)


def _get_typical_maximum(name: str, limits: Range, scale: StimulusScale) -> float:
    """Return the largest plausible magnitude of `name`, or 0 if it is unbounded and its unit is unknown.

    `limits` are the parameter's valid values, and `scale.span` is the width of the stimulus values.
    """
    if _matches_suffix(name, SIGNED_STIMULUS_KEYS + STIMULUS_SD_KEYS):
        return scale.span / 2
    if _matches_suffix(name, ("noise_growth",)):
        return 10 / scale.span  # a rate per stimulus unit: at most 10 over the span of the stimuli
    for suffix, maximum in TYPICAL_MAXIMA.items():
        if _matches_suffix(name, (suffix,)):
            return maximum
    return limits.high if math.isfinite(limits.high) else 0.0


def _clip_range(bounds: Bounds, limits: Range) -> Bounds:
    """Return the intersection of `bounds` and `limits`, with a margin inside a limit that is open."""
    low, high = max(bounds[0], limits.low), min(bounds[1], limits.high)
    margin = MIN_POSITIVE_FRACTION * (high - low) if limits.open else 0.0
    if low == limits.low:
        low += margin
    if high == limits.high:
        high -= margin
    return low, high


def is_population_sd(scenario: Scenario, scenario_key: str) -> bool:
    """Return whether `scenario_key` is the SD with which a parameter varies between participants."""
    trait = get_trait(scenario, scenario_key)
    return trait is not None and any(scenario_key.endswith(f".{trait}.{field}") for field in SD_FIELDS)


def get_limits(scenario: Scenario, scenario_key: str) -> Range:
    """Return the valid values of `scenario_key`, a dotted path in `scenario`.

    A distribution's median or mean has those of its parameter. An SD between participants is at least 0. A
    key that is no participant parameter is unbounded if it shifts a stimulus, and otherwise at least 0.
    """
    if is_population_sd(scenario, scenario_key):
        return Range(0)
    if trait := get_trait(scenario, scenario_key):
        _distribution, limits = next(
            population.declared_parameters[trait]
            for population in scenario.populations
            if trait in population.declared_parameters
        )
        return limits
    is_shift = (
        _matches_suffix(scenario_key, (*SIGNED_STIMULUS_KEYS, "asynchrony_s"))
        or ".direction." in scenario_key
    )
    return Range() if is_shift else Range(0)


def get_search_range(
    scenario: Scenario, scenario_key: str, requested: Bounds | None = None, *, is_effect: bool = False
) -> Bounds:
    """Return the validated lower and upper bound between which a fit searches `scenario_key`.

    The range is `requested`, or else the one stored under `uncertainty` or `calibrate`, or else the default.
    `is_effect` says that the key sets the size of a tested effect. A stored range may exclude an absent
    effect, so it is then not used.
    """
    stored_bounds = None if is_effect else _get_stored_range(scenario, scenario_key)
    low, high = requested or stored_bounds or _compute_key_range(scenario, scenario_key, is_effect)
    validate_range(scenario, scenario_key, (low, high))
    return low, high


def validate_range(scenario: Scenario, scenario_key: str, bounds: Bounds) -> None:
    """Raise InputError unless `bounds` increase and both are valid values of `scenario_key`."""
    low, high = bounds
    if not low < high:
        raise InputError(f"{scenario_key} needs a range, from low to high: {format_free_range(scenario_key)}")
    try:
        for bound in bounds:
            load(scenario, set={scenario_key: bound}, option=format_option("free"))
    except InputError as error:
        raise InputError(
            f"{scenario_key} cannot be searched from {low:g} to {high:g} ({error}); "
            f"give {format_free_range(scenario_key)}"
        ) from None


def format_free_range(scenario_key: str) -> str:
    """Return how to give `scenario_key` a search range with the option `free`, in CLI or Python syntax."""
    option = format_option("free")
    if option.startswith("-"):
        return f"{option} {scenario_key}=LOW,HIGH"
    return f"`free={{{scenario_key!r}: (LOW, HIGH)}}`"


def _get_stored_range(scenario: Scenario, scenario_key: str) -> Bounds | None:
    """Return the range of `scenario_key` in a previous fit, or else under `calibrate:`, or else None."""
    if scenario.uncertainty and scenario_key in scenario.uncertainty.estimates:
        return scenario.uncertainty.estimates[scenario_key].within
    if scenario_key in scenario.calibrate:
        return scenario.calibrate[scenario_key].low, scenario.calibrate[scenario_key].high
    return None


def _compute_key_range(scenario: Scenario, scenario_key: str, is_effect: bool) -> Bounds:
    """Return the default search range of `scenario_key`, which may be a field of a distribution.

    If `is_effect`, that dotted path sets the size of a tested effect, and its range includes an absent
    effect.
    """
    initial_value = get_value(scenario.to_dict(), scenario_key)
    limits = get_limits(scenario, scenario_key)
    scale = StimulusScale.from_scenario(scenario, scenario_key)
    parameter_name = get_trait(scenario, scenario_key) or scenario_key
    distribution_field = "" if scenario_key.endswith(parameter_name) else scenario_key.rpartition(".")[2]
    if distribution_field == "log_sd":
        return 0.0, min(max(DEFAULT_MAX_LOG_SD, 2 * initial_value), LOG_SD_LIMIT)
    if distribution_field == "sd":
        # An SD of 0 cannot be scaled, so half the parameter's typical maximum is the bound instead.
        return 0.0, SCALE_FACTOR * initial_value or _get_typical_maximum(parameter_name, limits, scale) / 2
    if distribution_field in ("a", "b"):  # the shape parameters of a beta distribution
        return initial_value / EFFECT_FACTOR**2, initial_value * EFFECT_FACTOR**2
    compute_range = compute_effect_range if is_effect else compute_default_range
    low, high = compute_range(parameter_name, initial_value, limits, scale)
    if distribution_field == "median" and low <= 0:  # a lognormal median must be positive
        low = MIN_POSITIVE_FRACTION * high
    return low, high
