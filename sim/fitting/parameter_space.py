"""The keys that a fit estimates, and the mapping between their ranges and the unit cube."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sim.core.arrays import BoolArray, FloatArray
from sim.core.errors import InputError, format_option
from sim.core.key_paths import get_value
from sim.fitting.ranges import Bounds, format_free_range, get_search_range
from sim.introspection.override_validation import validate_key_has_effect
from sim.participants.cues.senses import ACUITY_KEYS
from sim.participants.distributions import Lognormal
from sim.scenario.loading import load
from sim.scenario.schema import Scenario
from sim.scenario.variants import build_variant

type FreeParameters = Mapping[str, Bounds | None]
"""Each dotted key to fit, with its range if the user gave one."""
type FreeArgument = str | Sequence[str] | FreeParameters | None
"""The forms in which `fit` and `recover` accept `free`."""

MAX_KEYS = 12
UNIFORM_PRIOR_PRECISION = 12  # the inverse variance of a uniform distribution from 0 to 1
CENTRE_FIELDS = {"lognormal": "median", "normal": "mean"}  # by distribution


@dataclass(frozen=True)
class ParameterSpace:
    """The ranges of `keys`. A point has one coordinate from 0 to 1 for each key.

    A coordinate is logarithmic in its key if the range is above zero, unless the key is in `linear_keys`.
    """

    keys: list[str]
    initial_values: FloatArray  # in the scenario from which the fit starts
    low: FloatArray
    high: FloatArray
    linear_keys: tuple[str, ...] = ()

    @classmethod
    def from_scenario(cls, scenario: Scenario, free: FreeParameters | None = None) -> ParameterSpace:
        """Return the dotted keys of `scenario` to fit, with their initial values and search ranges.

        They are those of `free`, which maps each to its range or None. By default they are the keys of a
        previous fit or under `calibrate:`, or else those of the cues' noise.
        """
        if free:
            requested_ranges = resolve_free_keys(scenario, free)
        else:
            default_keys = list_stored_keys(scenario) or list_noise_keys(scenario)
            requested_ranges = resolve_default_keys(scenario, default_keys)
        validate_has_keys(requested_ranges)
        if len(requested_ranges) > MAX_KEYS:
            raise InputError(
                f"{len(requested_ranges)} keys are past the limit of {MAX_KEYS} for one fit; "
                f"use {format_option('free')}"
            )
        scenario_dict = scenario.to_dict()
        rows = [
            (get_value(scenario_dict, scenario_key), *get_search_range(scenario, scenario_key, bounds))
            for scenario_key, bounds in requested_ranges.items()
        ]
        initial_values, low, high = np.array(rows, float).T
        return cls(list(requested_ranges), initial_values, low, high)

    @cached_property
    def is_log_scaled(self) -> BoolArray:
        """Whether each fitted scenario key is searched on a logarithmic scale."""
        return (self.low > 0) & ~np.isin(self.keys, self.linear_keys)

    @property
    def scaled_widths(self) -> FloatArray:
        """The width of each range, in log units if it is on a logarithmic scale."""
        return self._to_search_scale(self.high) - self._to_search_scale(self.low)

    @property
    def start_point(self) -> FloatArray:
        """The point of the unit cube that is nearest to `initial_values`.

        Each coordinate maps the search range of one fitted parameter, `low` to `high`, onto 0 to 1.
        """
        scaled_values = self._to_search_scale(np.clip(self.initial_values, self.low, self.high))
        return (scaled_values - self._to_search_scale(self.low)) / self.scaled_widths

    def to_values(self, points: FloatArray) -> FloatArray:
        """Convert `points` [..., coordinate] in the unit cube to the fitted parameters' values.

        Each coordinate maps one parameter's search range, `low` to `high`, onto 0 to 1.
        """
        parameter_values = self._to_search_scale(self.low) + points * self.scaled_widths
        np.exp(parameter_values, where=self.is_log_scaled, out=parameter_values)
        return np.clip(parameter_values, self.low, self.high)

    def build_scenario(self, base: Scenario, point: FloatArray) -> Scenario:
        """Return `base` with the fitted scenario keys (dotted paths) set to their values at `point`.

        `point` is in the unit cube, and has a coordinate from 0 to 1 for each search range.
        """
        return build_variant(base, dict(zip(self.keys, self.to_values(point).tolist(), strict=True)))

    def validate_initial_values(self) -> None:
        """Raise InputError if an initial value is outside its range, where it cannot be recovered."""
        for scenario_key, initial_value, low, high in zip(
            self.keys, self.initial_values, self.low, self.high, strict=True
        ):
            if initial_value < low or initial_value > high:
                raise InputError(
                    f"{scenario_key} is {initial_value:g}, outside its range of {low:g} to {high:g}, "
                    f"so it cannot be recovered; give {format_free_range(scenario_key)}"
                )

    def _to_search_scale(self, values: FloatArray) -> FloatArray:
        """Return `values` [parameter], with the logarithms of those that are on a logarithmic scale."""
        return np.log(values, where=self.is_log_scaled, out=values.copy())


def normalize_free(free: FreeArgument) -> FreeParameters:
    """Map each scenario key (dotted path) in `free`, the keys to fit, to its range or to None."""
    if isinstance(free, Mapping):
        for scenario_key, bounds in free.items():
            if bounds and np.shape(bounds) != (2,):
                raise InputError(
                    f"the range of {scenario_key} needs two bounds, not {bounds!r}: "
                    f"{format_free_range(scenario_key)}"
                )
        return dict(free)
    if isinstance(free, str):
        return {free: None} if free else {}
    return dict.fromkeys(free or ())


def resolve_free_keys(scenario: Scenario, free: FreeParameters) -> FreeParameters:
    """Return the ranges in `free`, with the key of a distribution replaced by that of its median or mean.

    `free` maps each scenario key (dotted path) to fit to its search range, or to None for the default. Raise
    InputError if a key is not real-valued or does not affect the simulation.
    """
    scenario_dict = scenario.to_dict()
    ranges = {_resolve_numeric_key(scenario, scenario_dict, key): bounds for key, bounds in free.items()}
    for key in ranges:
        validate_key_has_effect(scenario, key, format_option("free"))
    return ranges


def resolve_default_keys(scenario: Scenario, scenario_keys: Sequence[str]) -> FreeParameters:
    """Map each of `scenario_keys` (dotted paths) to None, which stands for the default search range.

    The key of a distribution is replaced by that of its median or mean.
    """
    scenario_dict = scenario.to_dict()
    return dict.fromkeys(_resolve_numeric_key(scenario, scenario_dict, key) for key in scenario_keys)


def _resolve_numeric_key(scenario: Scenario, scenario_dict: dict[str, Any], key: str) -> str:
    """Return `key` if its value is a float, or the key of its median or mean if it is a distribution.

    `key` is a dotted path in `scenario_dict`, which is `scenario` as a dict. Any other value raises
    InputError.
    """
    value = get_value(scenario_dict, key)
    if isinstance(value, dict) and value.get("dist") in CENTRE_FIELDS:
        return f"{key}.{CENTRE_FIELDS[value['dist']]}"
    if isinstance(value, dict) and "dist" in value:
        field_keys = " or ".join(f"{key}.{name}" for name in value if name != "dist")
        raise InputError(f"{key} is a {value['dist']} distribution; fit {field_keys}")
    if value is None:
        # For an unknown key, this raises an error that suggests the intended one.
        load(scenario, set={key: 1.0}, option=format_option("free"))
    if not isinstance(value, float):
        raise InputError(f"{key} cannot be fitted: it is {value!r:.60}, not a real-valued key")
    return key


def validate_has_keys(ranges: FreeParameters) -> None:
    """Raise InputError if `ranges`, the search ranges by scenario key, names nothing to fit."""
    if not ranges:
        raise InputError(
            f"name the keys to fit with {format_free_range('KEY')}, or list them under `calibrate:`"
        )


def list_stored_keys(scenario: Scenario) -> list[str]:
    """Return the scenario keys (dotted paths) that a previous fit estimated, or those under `calibrate:`."""
    if scenario.uncertainty and scenario.uncertainty.estimates:
        return list(scenario.uncertainty.estimates)
    return list(scenario.calibrate)


def list_noise_keys(scenario: Scenario) -> list[str]:
    """Return the scenario keys (dotted paths) of the sensory noise, which a fit estimates by default.

    They are each cue's noise, and then the `log_sd` between participants of that noise and of its sense's
    acuity, where it is not 0.
    """
    declarations = scenario.participant.declared_parameters
    cues = [cue for protocol in scenario.protocol.group_protocols.values() for cue in protocol.get_cues()]
    cue_traits = dict.fromkeys(f"cues.{cue.name}.noise" for cue in cues)
    noise_traits = [trait for trait in cue_traits if trait in declarations]
    acuity_traits = dict.fromkeys(ACUITY_KEYS[cue.modality] for cue in cues if cue.modality in ACUITY_KEYS)
    scenario_keys = [f"participant.{trait}" for trait in noise_traits]
    for trait in (*noise_traits, *acuity_traits):
        distribution, _limits = declarations[trait]
        if isinstance(distribution, Lognormal) and distribution.log_sd:
            scenario_keys.append(f"participant.{trait}.log_sd")
    return scenario_keys


def restore_calibration_ranges(scenario: Scenario, original: Scenario) -> Scenario:
    """Return `scenario` with the entries of `calibrate:` that overrides have removed from `original`.

    Each entry is the search range of a scenario key (dotted path), and is restored only if that key still
    holds a float.
    """
    scenario_dict = scenario.to_dict()
    original_ranges = {
        scenario_key: search_range
        for scenario_key, search_range in original.calibrate.items()
        if isinstance(get_value(scenario_dict, scenario_key), float)
    }
    return scenario.model_copy(update={"calibrate": original_ranges | scenario.calibrate})
