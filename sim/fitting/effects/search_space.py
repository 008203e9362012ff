"""The search space of a fit to trials, in which an effect of display noise may take either sign."""

import math
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple, override

import numpy as np

from sim.core.arrays import BoolArray, FloatArray
from sim.core.errors import InputError, format_option
from sim.core.key_paths import get_value
from sim.fitting.effects.display_noise import NoiseContrast
from sim.fitting.parameter_space import ParameterSpace
from sim.fitting.ranges import MIN_POSITIVE_FRACTION, get_limits, get_search_range
from sim.fitting.scenario_keys.selection import KeySelection, list_cue_noise_keys
from sim.participants.cues.senses import ACUITY_KEYS
from sim.scenario.schema import Scenario

MAX_COORDINATES = 30
LOG_RATIO_MARGIN = math.log(4)  # searched beyond the assumed log ratio of two conditions' noise, either way


class ContrastIndices(NamedTuple):
    """The mapping from the coordinates of a `NoiseContrast` to its keys.

    The cue's noise coordinate is the noise in the reference condition, and every other condition has a log
    ratio to it. The least noisy condition gets `min_display_sd`, and gives the cue's own noise. So the
    likelihood is identified and nearly smooth where the effect changes sign.
    """

    noise_key_indices: list[int]  # of the cue's noise in each group; its coordinate has the same index
    ratio_coordinate_indices: list[int]  # of each condition but the first
    display_key_indices: list[list[int]]  # by condition
    acuity: float
    min_display_sd: float


@dataclass(frozen=True, kw_only=True)
class EffectSpace(ParameterSpace):
    """A space whose points are in the unit cube of `coordinates`.

    The coordinates start with the keys outside of `contrasts`, which are followed by log ratios.
    """

    coordinates: ParameterSpace
    contrasts: list[ContrastIndices]
    is_extensible: BoolArray  # [lower or upper, coordinate]: the bound is neither a limit nor the user's
    is_limit: BoolArray  # [lower or upper, coordinate]: no value beyond the bound is valid

    @property
    @override
    def start_point(self) -> FloatArray:
        return self.coordinates.start_point

    @override
    def to_values(self, points: FloatArray) -> FloatArray:
        """Convert `points` [..., coordinate] in the unit cube to values [..., fitted scenario key].

        A contrast covers one cue. Its coordinates are the cue's noise in the reference condition and each
        other condition's log ratio to that. The least noisy condition gives the cue's sensory noise, and the
        others' excess variance becomes display noise. Dividing a noise by `acuity` gives its SD.
        """
        coordinates = self.coordinates.to_values(points)
        scenario_values = np.empty((*points.shape[:-1], len(self.keys)))
        scenario_values[..., : coordinates.shape[-1]] = coordinates
        for contrast in self.contrasts:
            log_ratios = np.insert(coordinates[..., contrast.ratio_coordinate_indices], 0, 0.0, axis=-1)
            min_ratio = np.exp(log_ratios.min(axis=-1, keepdims=True))
            reference_sd = coordinates[..., contrast.noise_key_indices[:1]] / contrast.acuity
            added_variances = reference_sd**2 * (np.exp(log_ratios) ** 2 - min_ratio**2)
            scenario_values[..., contrast.noise_key_indices] *= min_ratio
            for condition_index, key_indices in enumerate(contrast.display_key_indices):
                variance = added_variances[..., [condition_index]].clip(0) + contrast.min_display_sd**2
                scenario_values[..., key_indices] = np.sqrt(variance)
        return np.asarray(np.clip(scenario_values, self.low, self.high))

    def get_coordinate_indices(self) -> list[int]:
        """Return, for each fitted scenario key, the index of the search coordinate that mainly determines it.

        That is the key's own index, except for a condition's display noise, which follows from a log ratio.
        """
        coordinate_indices = list(range(len(self.keys)))
        for contrast in self.contrasts:
            # The reference condition has no log ratio of its own, and takes that of the second condition.
            ratio_indices = [contrast.ratio_coordinate_indices[0], *contrast.ratio_coordinate_indices]
            for ratio_index, key_indices in zip(ratio_indices, contrast.display_key_indices, strict=True):
                for key_index in key_indices:
                    coordinate_indices[key_index] = ratio_index
        return coordinate_indices


def build_effect_space(scenario: Scenario, selection: KeySelection) -> EffectSpace:
    """Return the search space of the scenario keys of `selection`, around their values in `scenario`.

    Each contrast, a cue's display noise by condition, is searched as log ratios between the conditions.
    """
    builder = _EffectSpaceBuilder(scenario, selection)
    for contrast in selection.contrasts:
        builder.add_contrast(contrast)
    return builder.build_space()


class _EffectSpaceBuilder:
    """The keys and coordinates of an `EffectSpace`, to which contrasts are added one by one."""

    def __init__(self, scenario: Scenario, selection: KeySelection) -> None:
        """Start with one coordinate for each key of `selection`, with that key's range and value.

        Keys are the dotted scenario keys that the fit writes, and coordinates are what it searches.
        """
        self._scenario = scenario
        self._scenario_data = scenario.to_dict()
        self._selected_ranges = {
            key: get_search_range(scenario, key, bounds, is_effect=key in selection.effect_keys)
            for key, bounds in selection.ranges.items()
        }
        self._user_bounded_keys = [key for key, bounds in selection.ranges.items() if bounds]
        self._key_ranges = dict(self._selected_ranges)
        self._coordinate_ranges = dict(self._selected_ranges)
        self._coordinate_values = {key: self._get_value(key) for key in self._selected_ranges}
        self._contrasts: list[ContrastIndices] = []

    def add_contrast(self, contrast: NoiseContrast) -> None:
        """Add the keys of `contrast`, and a log-ratio coordinate for each condition but the least noisy.

        `contrast` has the dotted scenario keys of one cue's display noise, by condition. A log ratio compares
        a condition's total SD, sensory and display, with the least noisy condition's. The ranges of the cue's
        sensory noise are widened to match, unless the user set them.
        """
        keys_by_condition = sorted(
            contrast.tied_keys, key=lambda condition_keys: self._get_value(condition_keys[0])
        )
        display_sds = np.array([self._get_value(condition_keys[0]) for condition_keys in keys_by_condition])
        noise_keys = list_cue_noise_keys(self._scenario, contrast.cue)
        acuity = _get_median_acuity(self._scenario, contrast.cue)
        reference_sd = self._get_value(noise_keys[0]) / acuity
        log_ratios = np.log1p((display_sds**2 - display_sds[0] ** 2) / reference_sd**2) / 2
        max_log_ratio = float(log_ratios[-1]) + LOG_RATIO_MARGIN

        for key in set(noise_keys) - set(self._user_bounded_keys):
            low, high = self._selected_ranges[key]
            high *= math.exp(log_ratios[-1])  # the reference condition may be the noisiest
            self._coordinate_ranges[key] = low, high
            self._key_ranges[key] = low * math.exp(-max_log_ratio), high
        ratio_keys = [condition_keys[0] for condition_keys in keys_by_condition[1:]]
        self._coordinate_ranges |= dict.fromkeys(ratio_keys, (-max_log_ratio, max_log_ratio))
        self._coordinate_values.update(zip(ratio_keys, log_ratios[1:], strict=True))
        _, max_sensory_sd = self._coordinate_ranges[noise_keys[0]]
        max_added_sd = max_sensory_sd / acuity * math.exp(max_log_ratio)
        self._key_ranges |= dict.fromkeys(contrast.keys, (0.0, math.hypot(max_added_sd, display_sds[0])))

        all_keys = list(self._key_ranges)
        coordinate_keys = list(self._coordinate_ranges)
        self._contrasts.append(
            ContrastIndices(
                noise_key_indices=[all_keys.index(key) for key in noise_keys],
                ratio_coordinate_indices=[coordinate_keys.index(key) for key in ratio_keys],
                display_key_indices=[
                    list(map(all_keys.index, condition_keys)) for condition_keys in keys_by_condition
                ],
                acuity=acuity,
                min_display_sd=float(display_sds[0]),
            )
        )

    def build_space(self) -> EffectSpace:
        """Return the search space, or raise `InputError` if it has more than `MAX_COORDINATES`.

        The optimizer searches the coordinates, which determine the values of the dotted scenario keys in
        `_key_ranges`. Each coordinate is named after a scenario key.
        """
        coordinate_keys = list(self._coordinate_ranges)
        if len(coordinate_keys) > MAX_COORDINATES:
            raise InputError(
                f"the free keys and the effects of conditions and groups are {len(coordinate_keys)} "
                f"parameters, above the limit of {MAX_COORDINATES} for one fit; name fewer keys with "
                f"{format_option('free')}, or fit a scenario with fewer conditions or groups"
            )
        # [lower or upper, coordinate]: whether no value beyond the search bound is valid.
        is_limit = np.array([self._find_limits(key) for key in coordinate_keys]).T
        linear_keys = tuple(compress(coordinate_keys, is_limit[0]))  # their ranges start at 0, or close to it
        low, high = np.array(list(self._coordinate_ranges.values()), float).T
        initial_coordinates = np.array(list(self._coordinate_values.values()))
        key_low, key_high = np.array(list(self._key_ranges.values()), float).T
        return EffectSpace(
            list(self._key_ranges),
            np.array([self._get_value(key) for key in self._key_ranges]),
            key_low,
            key_high,
            coordinates=ParameterSpace(coordinate_keys, initial_coordinates, low, high, linear_keys),
            contrasts=self._contrasts,
            is_extensible=~is_limit & ~np.isin(coordinate_keys, self._user_bounded_keys),
            is_limit=is_limit,
        )

    def _get_value(self, scenario_key: str) -> Any:
        """Return the scenario's value at the dotted path `scenario_key`."""
        return get_value(self._scenario_data, scenario_key)

    def _find_limits(self, scenario_key: str) -> tuple[bool, bool]:
        """Return whether the lower and the upper bound of a coordinate are the limits of its valid values.

        `scenario_key` is the dotted path that names the search coordinate.
        """
        if scenario_key not in self._selected_ranges:  # a log ratio
            return False, False
        limits = get_limits(self._scenario, scenario_key)
        low, high = self._coordinate_ranges[scenario_key]
        # A `.median` belongs to a lognormal distribution, and so cannot be negative.
        min_value = max(limits.low, 0.0) if scenario_key.endswith(".median") else limits.low
        # A bound counts as a limit if it is within this small fraction of the range from it.
        tolerance = 2 * MIN_POSITIVE_FRACTION * (high - low)
        return low - min_value <= tolerance, limits.high - high <= tolerance


def _get_median_acuity(scenario: Scenario, cue_name: str) -> float:
    """Return the median acuity of the cue's modality, or 1 if the modality has none."""
    modalities: dict[str, str] = {}
    for protocol in scenario.protocol.group_protocols.values():
        modalities |= {cue.name: cue.modality for cue in protocol.get_cues()}
    acuity_trait = ACUITY_KEYS.get(modalities[cue_name], "")
    return scenario.participant.compute_quantile_traits(z=0).get(acuity_trait, 1.0)
