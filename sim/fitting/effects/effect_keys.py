"""The effect keys of a scenario: those that make its conditions, phases or groups differ."""

from collections.abc import Iterable

from sim.core.key_paths import get_value, iterate_leaves
from sim.fitting.effects.display_noise import NoiseContrast, list_noise_contrasts, list_presented_cue_names
from sim.fitting.effects.scenario_values import get_centre_suffix, is_set_by_null, load_null_scenario_if_valid
from sim.introspection.usage import get_used_participant_keys
from sim.protocols.capabilities import SupportsIntervalComparison
from sim.protocols.protocol import Protocol
from sim.scenario.loading import load
from sim.scenario.schema import Scenario

# Parameters that make a later phase differ from an earlier one, unless they are 0.
PHASE_TRAITS = ("coupling.learning_rate", "recalibration.rate", "fatigue_per_hour", "shapes.encoding")
# Measures of a perceived location, which differ between groups or cues by a bias or an offset.
LOCATION_MEASURES = ("pse", "pss", "order_pss", "error")


def list_effect_keys(scenario: Scenario) -> list[str]:
    """Return the dotted scenario keys of the numbers that make its conditions, phases or groups differ.

    The list includes the keys of reference conditions and groups, which a reversed effect needs. These may
    not be written in `scenario`; `write_keys` adds them.
    """
    scenario_keys = [key for contrast in list_estimable_contrasts(scenario) for key in contrast.keys]
    scenario_keys += _list_null_protocol_keys(scenario)
    for trait in list_effect_traits(scenario):
        scenario_keys += list_group_keys(scenario, trait)
    return list(dict.fromkeys(scenario_keys))


def list_estimable_contrasts(scenario: Scenario) -> list[NoiseContrast]:
    """Return the contrasts of display noise, except those between groups whose sensory noise differs too.

    A contrast holds the dotted scenario keys by which conditions or groups differ in one cue's display noise.
    """
    return [
        contrast
        for contrast in list_noise_contrasts(scenario)
        if not (contrast.separates_groups and _is_set_by_group(scenario, f"cues.{contrast.cue}.noise"))
    ]


def _is_set_by_group(scenario: Scenario, trait: str) -> bool:
    """Return whether some entry of `participant.groups` overrides `trait`."""
    return any(get_value(overrides, trait) is not None for overrides in scenario.participant.groups.values())


def _list_null_protocol_keys(scenario: Scenario) -> list[str]:
    """Return the dotted scenario keys of the protocol's floats that `null_hypothesis` names or changes."""
    null_scenario_dict = load_null_scenario_if_valid(scenario).to_dict()
    changed_keys = []
    for scenario_key, value in iterate_leaves(scenario.to_dict()["protocol"], "protocol"):
        if not isinstance(value, float):
            continue
        null_value = get_value(null_scenario_dict, scenario_key) or 0.0
        if scenario_key in scenario.null_hypothesis or null_value != value:
            changed_keys.append(scenario_key)
    return changed_keys


def list_effect_traits(scenario: Scenario) -> list[str]:
    """Return the parameters under `participant` that carry an effect and that a run reads.

    A trait carries an effect if it makes conditions, phases or groups differ, or if the null hypothesis sets
    it.
    """
    traits = _list_design_traits(scenario)
    medians_by_group = [population.compute_quantile_traits(z=0) for population in scenario.populations]
    traits += [trait for trait in PHASE_TRAITS if any(medians[trait] for medians in medians_by_group)]
    traits += _list_contrasted_traits(scenario)
    enabled_scenario = _enable_traits(scenario, traits)
    used_traits = get_used_participant_keys(scenario) | get_used_participant_keys(enabled_scenario)
    return [trait for trait in dict.fromkeys(traits) if trait in used_traits]


def has_phase_effect(scenario: Scenario) -> bool:
    """Return whether an effect of learning or fatigue is to be estimated, even if `scenario` assumes none."""
    return not set(PHASE_TRAITS).isdisjoint(list_effect_traits(scenario))


def _list_design_traits(scenario: Scenario) -> list[str]:
    """Return the traits whose effect the protocol and the analysis are designed to show, even if it is 0."""
    measures = scenario.get_analysed_measures()
    is_location_tested = not measures.isdisjoint(LOCATION_MEASURES)
    traits = ["recalibration.rate"] if "aftereffect" in measures else []
    for group_protocol in scenario.protocol.group_protocols.values():
        for protocol in group_protocol.get_subprotocols().values():
            cues = protocol.get_cues()
            for cue in cues:  # the first quality is the reference
                traits += [f"cues.{cue.name}.noise_at.{quality}" for quality in cue.qualities[1:]]
            if len(cues) > 1 and _has_training(protocol):
                traits.append("coupling.learning_rate")
            for cue_name in list_presented_cue_names(protocol):
                if len(scenario.populations) > 1:
                    traits.append(f"cues.{cue_name}.noise")
                if is_location_tested:
                    traits += _list_location_traits(protocol, cue_name)
    return traits


def _has_training(protocol: Protocol) -> bool:
    """Return whether `protocol` has a training phase with at least one trial."""
    leaves = iterate_leaves(protocol.model_dump(), "protocol")
    return any(
        value
        for scenario_key, value in leaves
        if scenario_key.endswith((".train.trials", ".training.trials"))
    )


def _list_location_traits(protocol: Protocol, cue_name: str) -> list[str]:
    """Return the trait, if any, that shifts the cue's measured location in `protocol`.

    An offset cancels between two intervals, and a bias shifts the PSE only if their order is fixed.
    """
    if not isinstance(protocol, SupportsIntervalComparison):
        return [f"cues.{cue_name}.offset"]
    return [f"cues.{cue_name}.bias"] if protocol.get_interval_order() == "standard_first" else []


def _list_contrasted_traits(scenario: Scenario) -> list[str]:
    """Return the traits that differ between groups, or that `null_hypothesis` names or changes."""
    populations = (*scenario.populations, *load_null_scenario_if_valid(scenario).populations)
    sections = ["participant", *(f"participant.groups.{group_name}" for group_name in scenario.groups)]
    traits = []
    for trait, declaration in populations[0].declared_parameters.items():
        is_in_null = any(is_set_by_null(scenario, f"{section}.{trait}") for section in sections)
        is_varied = any(
            population.declared_parameters.get(trait) != declaration for population in populations
        )
        if is_in_null or is_varied:
            traits.append(trait)
    return traits


def _enable_traits(scenario: Scenario, traits: Iterable[str]) -> Scenario:
    """Return `scenario` with a small positive value for those of `traits` that are 0, so a run reads them."""
    medians = scenario.participant.compute_quantile_traits(z=0)
    overrides = {f"participant.{trait}": 1e-3 for trait in traits if medians.get(trait) == 0}
    return load(scenario, set=overrides)


def list_group_keys(scenario: Scenario, trait: str) -> list[str]:
    """Return the dotted scenario key of the centre (value, mean or median) of `trait` in each group.

    The first group that does not override `trait` has the key under `participant` itself. Groups that never
    see a cue have no key for it, and groups whose display noise is estimated share the cue's own noise.
    """
    cue_name = trait.split(".")[1] if trait.startswith("cues.") else None  # from cues.<cue name>.<trait>
    if trait == f"cues.{cue_name}.noise" and len(scenario.groups) > 1:
        contrasts = list_estimable_contrasts(scenario)
        if any(contrast.cue == cue_name and contrast.separates_groups for contrast in contrasts):
            return [f"participant.{trait}{get_centre_suffix(scenario.participant, trait)}"]
    scenario_keys = []
    is_shared_key_used = False
    group_protocols = scenario.protocol.group_protocols
    for (group_name, protocol), population in zip(group_protocols.items(), scenario.populations, strict=True):
        if cue_name and cue_name not in list_presented_cue_names(protocol):
            continue
        centre_key = trait + get_centre_suffix(population, trait)
        is_overridden = get_value(scenario.participant.groups.get(group_name), centre_key) is not None
        if is_shared_key_used or is_overridden:
            scenario_keys.append(f"participant.groups.{group_name}.{centre_key}")
        else:
            scenario_keys.append(f"participant.{centre_key}")
            is_shared_key_used = True
    return scenario_keys
