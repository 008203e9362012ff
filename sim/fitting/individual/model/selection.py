"""The selection of an observer's free parameters: those that the trials can identify."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from sim.core.arrays import FloatArray
from sim.fitting.individual.likelihood.display_conditions import DISPLAY_NOISE_PREFIX
from sim.fitting.individual.model.observer_model import ObserverModel
from sim.fitting.individual.model.trait_defaults import PROBABILITY_TRAITS
from sim.fitting.individual.model.trait_ranges import TraitRanges
from sim.fitting.individual.participant_data import ParticipantAnswers, select_evenly_spaced_indices
from sim.fitting.parameter_space import ParameterSpace
from sim.fitting.ranges import LOCATION_KEYS, Bounds

MIN_INFORMATION = 1e-4  # that a free parameter must add, per response and as a fraction of its own
MAX_PROBED_PARTICIPANTS = 8
PROBE_NODES_PER_SD = 3


def select_free_parameters(
    base_model: ObserverModel,
    participants: Sequence[ParticipantAnswers],
    requested_ranges: Mapping[str, Bounds | None] | None,
    fixed_traits: Collection[str],
    effect_traits: Collection[str],
) -> ObserverModel:
    """Return `base_model` with the free parameters that the trials of `participants` are informative about.

    The candidates are the contrasts (differences in display noise between conditions) and the traits of
    `requested_ranges`, each with its bounds or None. If that is None, the default traits and `effect_traits`
    (those that carry a tested effect) are used, except `fixed_traits`, and a candidate that is confounded
    with an earlier one stays constant.
    """
    trait_ranges = TraitRanges(base_model.populations, [participant.answers for participant in participants])
    ranges = _collect_trait_ranges(trait_ranges, requested_ranges, fixed_traits, effect_traits)
    contrast_ranges, assumed_contrasts = _collect_contrast_ranges(base_model, trait_ranges.scale.span)
    ranges |= contrast_ranges

    probed_indices = select_evenly_spaced_indices(len(participants), MAX_PROBED_PARTICIPANTS)
    probed_participants = [participants[index] for index in probed_indices]
    used_traits = find_traits_used_by_any(_replace_space(base_model, ranges), probed_participants)
    prioritized_names = _sort_parameters_by_priority(
        base_model, list(ranges), assumed_contrasts, effect_traits
    )
    candidate_names = [name for name in prioritized_names if name in used_traits]

    candidate_model = _replace_space(base_model, {name: ranges[name] for name in candidate_names})
    information = _compute_information(candidate_model, probed_participants)
    # `information` is [probe point, parameter, parameter]; take each parameter's maximum over the points.
    max_information = np.diagonal(information, axis1=1, axis2=2).max(axis=0)
    influential_names = {
        candidate_names[index] for index in np.flatnonzero(max_information > MIN_INFORMATION)
    }
    if requested_ranges is None:
        free_names = set(_select_identifiable_parameters(candidate_names, information))
    else:
        free_names = set(influential_names)
    free_names.update(assumed_contrasts)
    if "lapse" in candidate_names:
        free_names.add("lapse")

    model = _replace_space(
        base_model, {name: bounds for name, bounds in ranges.items() if name in free_names}
    )
    # A free parameter compensates for an influential trait that stays fixed.
    assumed_traits = [trait for trait in effect_traits if trait not in free_names | influential_names]
    return replace(model, assumed_effect_traits=assumed_traits)


def find_traits_used_by_any(model: ObserverModel, participants: Sequence[ParticipantAnswers]) -> set[str]:
    """Return the traits that the likelihood of at least one of `participants` reads."""
    used_traits: set[str] = set()
    for participant in participants:
        used_traits |= model.find_used_traits(participant.group_index, participant.answers)
    return used_traits


def _collect_trait_ranges(
    trait_ranges: TraitRanges,
    requested_ranges: Mapping[str, Bounds | None] | None,
    fixed_traits: Collection[str],
    effect_traits: Collection[str],
) -> dict[str, Bounds]:
    """Return the range of each requested trait or, without a request, of each default one.

    A value of None in `requested_ranges` selects the trait's default range. `fixed_traits` are omitted from
    the default traits; `effect_traits`, which carry a tested effect, are added to them.
    """
    if requested_ranges is None:
        default_traits = trait_ranges.list_default_traits(effect_traits)
        requested_ranges = {trait: None for trait in default_traits if trait not in fixed_traits}
    return {
        trait: bounds or trait_ranges.get_range(trait, is_effect=trait in effect_traits)
        for trait, bounds in requested_ranges.items()
    }


def _collect_contrast_ranges(
    model: ObserverModel, stimulus_span: float
) -> tuple[dict[str, Bounds], list[str]]:
    """Return the bounds of each contrast by name, and the names of those of cues with an assumed effect.

    A contrast is the parameter for the difference in display noise between a condition and the first. An
    effect is assumed if the scenario gives the cue's conditions different noise.
    """
    ranges: dict[str, Bounds] = {}
    assumed_contrasts = []
    for group_index in range(len(model.populations)):
        for conditions in model.list_estimated_conditions(group_index):
            contrast_names = conditions.parameter_names[1:]
            bound = conditions.compute_contrast_bound(stimulus_span)
            ranges |= dict.fromkeys(contrast_names, (-bound, bound))
            if len(set(conditions.assumed_sds)) > 1:
                assumed_contrasts += contrast_names
    return ranges, assumed_contrasts


def _sort_parameters_by_priority(
    model: ObserverModel,
    parameter_names: list[str],
    assumed_contrasts: list[str],
    effect_traits: Collection[str],
) -> list[str]:
    """Return `parameter_names` by priority: of two with the same effect, the earlier is fitted.

    The largest sensory noise goes first, because a smaller one could not compensate for it.
    `assumed_contrasts` are the differences in display noise that the scenario assumes, and `effect_traits`
    the traits that carry a tested effect.
    """
    medians = model.populations[0].compute_quantile_traits(z=0)
    sensory_noise_traits = [name for name in parameter_names if name.endswith(".noise") and name in medians]
    sensory_noise_traits.sort(key=lambda name: -medians[name])
    noise_multiplier_traits = [
        name for name in effect_traits if ".noise_at." in name and name in parameter_names
    ]
    contrast_names = [name for name in parameter_names if name.startswith(DISPLAY_NOISE_PREFIX)]
    ordered_names = [
        *sensory_noise_traits[:1],
        *assumed_contrasts,
        *noise_multiplier_traits,
        *contrast_names,
        *sensory_noise_traits,
        *parameter_names,
    ]
    return list(dict.fromkeys(ordered_names))


def _replace_space(model: ObserverModel, ranges: Mapping[str, Bounds]) -> ObserverModel:
    """Return `model` with the free parameters of `ranges`, which has the search bounds by parameter name."""
    medians = model.populations[0].compute_quantile_traits(z=0)
    rows = [(medians.get(name, 0.0), lower, upper) for name, (lower, upper) in ranges.items()]
    initial_values, low, high = np.array(rows).reshape(-1, 3).T
    signed_traits = [name for name in ranges if name in LOCATION_KEYS or name.endswith(".offset")]
    linearly_scaled_traits = (*PROBABILITY_TRAITS, *signed_traits)
    return replace(
        model, space=ParameterSpace(list(ranges), initial_values, low, high, linearly_scaled_traits)
    )


def _compute_information(model: ObserverModel, participants: Sequence[ParticipantAnswers]) -> FloatArray:
    """Return the Fisher information per response [probe point, parameter, parameter].

    The two probe points have coordinates from 0 to 1 in the parameters' ranges. One is near the scenario's
    values and one near mid-range, since responses may be at their ceiling at either. Both avoid symmetries
    and traits of 0, which might hide an effect.
    """
    parameter_count = len(model.space.keys)
    information = np.zeros((2, parameter_count, parameter_count))
    if not parameter_count:
        return information
    # A trait that 0 would switch off is probed well inside its range instead, at 0.7 and at 0.35.
    is_optional_trait = [model.may_be_zero(name) and name != "lapse" for name in model.space.keys]
    # Deterministic offsets of at most 0.04, different for each parameter, break the symmetries.
    offsets = 0.04 * np.sin(1 + 2.4 * np.arange(parameter_count))
    probe_points = (
        np.where(is_optional_trait, 0.7, model.compute_prior_centre() + offsets).clip(0.1, 0.9),
        np.where(is_optional_trait, 0.35, 0.5 - offsets),
    )
    for participant in participants:
        likelihood = model.build_likelihood(participant.group_index, participant.answers)
        objective = model.build_objective(participant.group_index, likelihood, PROBE_NODES_PER_SD)
        for point_index, point in enumerate(probe_points):
            _gradient, point_information = objective.compute_gradient_and_information(
                objective.evaluate_point(point)
            )
            information[point_index] += point_information
    return information / sum(participant.response_count for participant in participants)


def _select_identifiable_parameters(parameter_names: Sequence[str], information: FloatArray) -> list[str]:
    """Return the parameters that change the likelihood, at some probe point, as earlier ones cannot.

    This is Gaussian elimination of `information` [probe point, parameter, parameter] that skips small pivots.
    """
    thresholds = MIN_INFORMATION * np.diagonal(information, axis1=1, axis2=2).clip(min=1)
    residual_information = information.copy()
    identifiable_names = []
    for index, name in enumerate(parameter_names):
        is_informative = residual_information[:, index, index] > thresholds[:, index]
        if name != "lapse" and is_informative.any():  # the lapse rate is always fitted and displaces nothing
            identifiable_names.append(name)
            for point_index in np.flatnonzero(is_informative):
                pivot_row = residual_information[point_index, index].copy()
                residual_information[point_index] -= np.outer(pivot_row, pivot_row) / pivot_row[index]
    return identifiable_names
