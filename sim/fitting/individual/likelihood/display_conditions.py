"""The noise that each condition's display adds, as parameters of the likelihood.

The sum of sensory and display variance is all that the trials determine. So the least noisy condition keeps
the scenario's smallest display noise, and each other condition is a signed contrast with the first.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sim.core.arrays import FloatArray
from sim.core.errors import InputError
from sim.core.key_paths import get_value, iterate_leaves
from sim.fitting.effects.display_noise import list_noise_contrasts
from sim.fitting.effects.scenario_values import write_values
from sim.participants.interface import CueTrials
from sim.protocols.capabilities import SupportsTrialLikelihood
from sim.protocols.protocol import Protocol
from sim.protocols.scheduling.factors import DesignCell
from sim.scenario.schema import Scenario

DISPLAY_NOISE_PREFIX = "display_noise."
MIN_CONTRAST_BOUND = 6.0  # a display noise of 20 times the sensory noise


class DisplayConditions(NamedTuple):
    """The conditions of one group that may differ in the display noise of `cue`."""

    cue: str
    tied_keys: list[list[str]]  # by condition: the keys of the group's protocol that set its noise
    assumed_sds: list[float]  # by condition
    min_sd: float  # over all conditions and groups
    sensory_sd: float  # the unit of a contrast, which is log(1 + added variance / sensory_sd²)

    @property
    def parameter_names(self) -> list[str]:
        """The name of each condition's parameter. The first condition is the reference and is never free."""
        return [f"{DISPLAY_NOISE_PREFIX}{self.cue}.{index}" for index in range(len(self.tied_keys))]

    @property
    def keys(self) -> list[str]:
        """The dotted scenario keys that set the cue's display noise in any condition, as one list."""
        return [key for condition_keys in self.tied_keys for key in condition_keys]

    def compute_contrast_bound(self, stimulus_span: float) -> float:
        """Return the largest absolute contrast to search, which allows a noise of twice `stimulus_span`.

        A contrast is log(1 + added display variance / sensory variance).
        """
        return max(MIN_CONTRAST_BOUND, math.log1p((2 * stimulus_span / self.sensory_sd) ** 2))

    def compute_sds(self, contrasts: Mapping[str, Any]) -> FloatArray:
        """Return the SD of the display noise [condition, ...] for the `contrasts` by parameter name.

        A contrast is a condition's log variance ratio to the first condition, and is 0 if missing. The
        condition with the lowest gets `min_sd`, and each other adds variance in units of `sensory_sd`².
        """
        log_ratios = np.array(
            np.broadcast_arrays(*(contrasts.get(name, 0.0) for name in self.parameter_names))
        )
        added_variances = self.sensory_sd**2 * np.expm1(log_ratios - log_ratios.min(axis=0))
        return np.asarray(np.sqrt(self.min_sd**2 + added_variances))


def extract_group_scenario(scenario: Scenario, group_name: str) -> Scenario:
    """Return a scenario with only the group's protocol, the shared population and the null hypothesis."""
    scenario_data = scenario.to_dict()
    protocol_data = scenario.protocol.group_protocols[group_name].model_dump(mode="json")
    return Scenario.model_validate(
        {
            "protocol": protocol_data | {"groups": {}},
            "participant": scenario_data["participant"] | {"groups": {}},
            "null_hypothesis": scenario_data["null_hypothesis"],
        }
    )


def list_display_sds(protocol: Protocol, cue: str) -> list[float]:
    """Return the display noise of `cue` in each condition of `protocol` that presents it."""
    assert isinstance(protocol, SupportsTrialLikelihood)
    return protocol.list_display_noise_sds(cue)


def list_display_conditions(scenario: Scenario) -> list[list[DisplayConditions]]:
    """Return, for each group, the conditions of each cue whose display noise may carry an effect."""
    return [_list_group_conditions(scenario, group_name) for group_name in scenario.groups]


def _list_group_conditions(scenario: Scenario, group_name: str) -> list[DisplayConditions]:
    """Return one group's conditions of each cue whose display noise may carry an effect."""
    group_scenario = extract_group_scenario(scenario, group_name)
    group_data = group_scenario.to_dict()
    keys_by_cue = {contrast.cue: contrast.tied_keys for contrast in list_noise_contrasts(group_scenario)}
    medians_by_group = [population.compute_quantile_traits(z=0) for population in scenario.populations]
    group_conditions = []
    for cue in group_data["protocol"]["cues"]:
        all_display_sds: list[float] = []
        for protocol in scenario.protocol.group_protocols.values():
            all_display_sds += list_display_sds(protocol, cue)
        # By condition: the dotted scenario keys that set that condition's noise.
        tied_keys = keys_by_cue.get(cue, [])
        if not tied_keys and len(set(all_display_sds)) > 1:
            # Only the groups differ. Each is one condition, and its sensory noise absorbs the difference.
            protocol_leaves = iterate_leaves(group_data["protocol"], "protocol")
            noise_keys = [
                scenario_key
                for scenario_key, _value in protocol_leaves
                if scenario_key.endswith(f".noise.{cue}")
            ]
            tied_keys = [noise_keys] if noise_keys else []
        if not tied_keys:
            continue
        conditions = DisplayConditions(
            cue,
            tied_keys,
            assumed_sds=[
                float(get_value(group_data, condition_keys[0]) or 0) for condition_keys in tied_keys
            ],
            min_sd=min(all_display_sds),
            sensory_sd=min(medians[f"cues.{cue}.noise"] for medians in medians_by_group),
        )
        if _is_design_preserved(group_scenario, conditions):
            group_conditions.append(conditions)
    return group_conditions


def _is_design_preserved(group_scenario: Scenario, conditions: DisplayConditions) -> bool:
    """Return whether a different noise in each of `conditions` leaves the design's cells unchanged."""
    try:
        indexed_protocol = write_condition_indices(group_scenario, [conditions]).protocol
    except InputError:  # a factor level is crossed with a trial type that does not present the cue
        return False
    return _list_design_cells(indexed_protocol) == _list_design_cells(group_scenario.protocol)


def _list_design_cells(protocol: Protocol) -> list[DesignCell]:
    """Return the trial type's name and the factors' levels for each cell of the design of `protocol`."""
    assert isinstance(protocol, SupportsTrialLikelihood)
    return protocol.list_design_cells()


def write_condition_indices(
    group_scenario: Scenario, group_conditions: Sequence[DisplayConditions]
) -> Scenario:
    """Return `group_scenario` with 1 + the index of each condition as its display noise.

    The noise of a trial then identifies its condition. `group_conditions` has one entry per cue.
    """
    codes_by_scenario_key: dict[str, float] = {}
    for conditions in group_conditions:
        for index, scenario_keys in enumerate(conditions.tied_keys):
            codes_by_scenario_key |= dict.fromkeys(scenario_keys, 1.0 + index)
    return write_values(group_scenario, codes_by_scenario_key)


def encode_conditions(trials: CueTrials, group_conditions: Sequence[DisplayConditions]) -> CueTrials:
    """Return `trials` with a negated noise for each cue of `group_conditions`.

    For those cues, `trials.noise` must hold 1 + the condition's index, as from `write_condition_indices`. The
    negative sign distinguishes this code from a real SD.
    """
    encoded_cues = {conditions.cue for conditions in group_conditions}
    signs = np.array([-1 if cue.name in encoded_cues else 1 for cue in trials.cues])
    return replace(trials, noise=trials.noise * signs)


def decode_conditions(trials: CueTrials, traits: Mapping[str, float]) -> CueTrials:
    """Return `trials` with the display noise that `traits` has for each encoded condition.

    A negative value in `trials.noise` [trial, cue] is not an SD but the code -(1 + the condition's index).
    """
    if trials.noise.min(initial=0) >= 0:
        return trials
    noise = trials.noise.copy()
    for cue, cue_noise in zip(trials.cues, noise.T, strict=True):
        for code in set(cue_noise[cue_noise < 0].tolist()):
            condition_index = round(-code) - 1
            cue_noise[cue_noise == code] = traits[f"{DISPLAY_NOISE_PREFIX}{cue.name}.{condition_index}"]
    return replace(trials, noise=noise)
