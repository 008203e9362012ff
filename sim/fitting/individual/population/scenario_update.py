"""The scenario whose simulated participants are distributed like the fitted ones."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sim.core.formatting import format_list
from sim.fitting.estimate import ScenarioUpdate, build_correlation_entries, round_estimate
from sim.fitting.individual.model.observer_model import ObserverModel
from sim.fitting.individual.model.selection import find_traits_used_by_any
from sim.fitting.individual.participant_data import ParticipantAnswers, split_by_group
from sim.fitting.individual.population.group_keys import get_participant_section, to_group_protocol_key
from sim.fitting.individual.population.null_hypothesis import build_null_hypothesis
from sim.fitting.individual.population.posterior import (
    approximate_likelihoods,
    build_prior,
    select_consistent_draws,
)
from sim.fitting.individual.population.sampler import PopulationDraws, PopulationPrior, sample_population
from sim.fitting.individual.population.summary import FittedKey, build_parameter_table, summarize_group
from sim.fitting.individual.search.participant_fit import ParticipantFit
from sim.scenario.schema import Scenario

STORED_DRAW_COUNT = 128
THINNING = 8

logger = logging.getLogger(__name__)


class ScenarioFit(NamedTuple):
    """The population of every group, as changes to a scenario and as tables."""

    scenario_update: ScenarioUpdate
    parameters: pd.DataFrame
    participant_traits: pd.DataFrame  # posterior medians, by participant name


class _GroupFit(NamedTuple):
    """The posterior of one group's population."""

    group_index: int
    participants: list[ParticipantAnswers]  # in the order of `draws.participants`
    draws: PopulationDraws
    fitted_keys: list[FittedKey]  # with only the draws that are stored
    display_sds: dict[str, float]  # by key in the group's protocol


def fit_scenario(
    scenario: Scenario,
    model: ObserverModel,
    participants: Sequence[ParticipantAnswers],
    fits: Sequence[ParticipantFit],
    workers: int | None,
) -> ScenarioFit:
    """Fit a population to each group, and return the update of `scenario` with its uncertainty.

    `fits` has the maximum-likelihood fit of `model` to each of `participants`, and `workers` is the number of
    processes. The result also has the table of estimates and that of each participant's traits. A scenario
    key is a dotted path such as `participant.lapse`, and a `fitted_key` is the estimate of one.
    """
    if not model.space.keys:  # there is no free parameter
        return ScenarioFit(
            ScenarioUpdate(scenario, values={}, sections={}), build_parameter_table([]), pd.DataFrame()
        )
    _warn_of_missing_data(scenario, participants)
    prior = build_prior(model, has_participant_variation=len(participants) > 1)
    group_fits = []
    for indices in split_by_group(participants).values():
        # This order makes the draws independent of the participants' names and order.
        indices.sort(key=lambda index: fits[index].log_likelihood)
        group_participants = [participants[index] for index in indices]
        participant_fits = [fits[index] for index in indices]
        group_fits.append(_fit_group(scenario, model, prior, group_participants, participant_fits, workers))
    fitted_keys = [fitted_key for group_fit in group_fits for fitted_key in group_fit.fitted_keys]

    # A null without groups, and a group without data, are drawn from the pooled population.
    pooled_values = _describe_population(model, [group_fit.draws for group_fit in group_fits], participants)
    values_by_scenario_key = {
        f"participant.{relative_key}": value for relative_key, value in pooled_values.items()
    }
    for group_fit in group_fits:
        values_by_scenario_key |= _describe_group(scenario, model, group_fit)
    values_by_scenario_key |= {fitted_key.key: fitted_key.estimate for fitted_key in fitted_keys}

    pooled_traits = {trait: value for trait, value in pooled_values.items() if trait in model.space.keys}
    display_sds = {group_fit.group_index: group_fit.display_sds for group_fit in group_fits}
    estimates = {fitted_key.key: _describe_estimate(fitted_key) for fitted_key in fitted_keys}
    sections = {
        "null_hypothesis": build_null_hypothesis(scenario, model, pooled_traits, display_sds),
        "uncertainty": {"estimates": estimates},
        "calibrate": {},
    }
    estimated_keys = [*estimates, *_list_population_keys("participant", pooled_values, model)]
    for group_fit in group_fits:
        section = get_participant_section(scenario, group_fit.group_index)
        estimated_keys += _list_population_keys(section, pooled_values, model)
    return ScenarioFit(
        ScenarioUpdate(scenario, values_by_scenario_key, sections, estimated_keys),
        build_parameter_table(fitted_keys),
        _build_trait_table(model, group_fits),
    )


def _list_population_keys(section: str, values: dict[str, Any], model: ObserverModel) -> list[str]:
    """Return the dotted keys, under `section`, of the free traits of `model` and of their correlations.

    `values` is a result of `_describe_population`, which lists the estimated correlations first.
    """
    keys = [f"{section}.{trait}" for trait in values if trait in model.space.keys]
    for index, correlation in enumerate(values["correlations"]):
        if set(correlation["between"]) <= set(model.space.keys):
            keys.append(f"{section}.correlations.{index}")
    return keys


def _warn_of_missing_data(scenario: Scenario, participants: Sequence[ParticipantAnswers]) -> None:
    """Warn if there is only one participant, or if some group has none."""
    if len(participants) == 1:
        logger.warning(
            "Only one participant was fitted, so every participant of the fitted scenario has their traits."
        )
    fitted_group_indices = {participant.group_index for participant in participants}
    missing_groups = [name for index, name in enumerate(scenario.groups) if index not in fitted_group_indices]
    if missing_groups:
        logger.warning(
            "No participant was fitted in these groups: %s. They get the pooled population with the "
            "scenario's own `participant.groups` keys, so any difference from them is assumed.",
            format_list(missing_groups),
        )


def _fit_group(
    scenario: Scenario,
    model: ObserverModel,
    prior: PopulationPrior,
    participants: list[ParticipantAnswers],
    fits: Sequence[ParticipantFit],
    workers: int | None,
) -> _GroupFit:
    """Sample and summarize the posterior of the population of one group's `participants`.

    `fits` has each participant's maximum-likelihood fit, and `workers` is the number of processes. Each
    fitted scenario key keeps `STORED_DRAW_COUNT` of its draws.
    """
    group_index = participants[0].group_index
    approximations = approximate_likelihoods(model, participants, fits, prior, workers)
    draws = sample_population(approximations, prior, STORED_DRAW_COUNT * THINNING, seed=group_index)
    stored_indices = select_consistent_draws(model, participants, approximations, draws, STORED_DRAW_COUNT)
    fitted_keys = [
        fitted_key._replace(draws=fitted_key.draws[stored_indices])
        for fitted_key in summarize_group(scenario, model, group_index, draws, fits)
    ]
    median_sds = model.compute_display_sds(group_index, np.median(draws.means, axis=0))
    display_sds = {key: round_estimate(sd) for key, sd in median_sds.items()}
    return _GroupFit(group_index, participants, draws, fitted_keys, display_sds)


def _describe_group(scenario: Scenario, model: ObserverModel, group_fit: _GroupFit) -> dict[str, Any]:
    """Return the group's fitted population and display noise, by full scenario key."""
    group_index = group_fit.group_index
    section = get_participant_section(scenario, group_index)
    population_values = _describe_population(model, [group_fit.draws], group_fit.participants)
    values_by_scenario_key = {f"{section}.{key}": value for key, value in population_values.items()}
    if len(scenario.groups) > 1 and any(key.startswith("protocol.factors.") for key in group_fit.display_sds):
        # A group's `factors` replace the protocol's as a whole.
        protocol = scenario.protocol.group_protocols[scenario.groups[group_index]]
        factors_key = to_group_protocol_key(scenario, group_index, "protocol.factors")
        values_by_scenario_key[factors_key] = protocol.model_dump(mode="json")["factors"]
    for key, sd in group_fit.display_sds.items():
        values_by_scenario_key[to_group_protocol_key(scenario, group_index, key)] = sd
    return values_by_scenario_key


def _describe_population(
    model: ObserverModel, group_draws: Sequence[PopulationDraws], participants: Sequence[ParticipantAnswers]
) -> dict[str, Any]:
    """Return the fitted population as values by dotted key, relative to a scenario's `participant` section.

    The free traits get the average of the posterior medians in `group_draws`. A constant trait that the
    likelihood reads gets its median if it had a distribution or is an origin. Declared correlations remain
    only between traits that the likelihood does not read.
    """
    values_by_trait, correlations = _describe_free_traits(model, group_draws)
    # The free traits have absorbed the variation of those that the fit held at their median.
    population = model.populations[participants[0].group_index]
    used_traits = find_traits_used_by_any(model, participants)
    for trait, median in population.compute_quantile_traits(z=0).items():
        declared_value, _limits = population.declared_parameters[trait]
        if trait in used_traits and (median != declared_value or trait.endswith(".origin")):
            values_by_trait.setdefault(trait, median)
    for correlation in population.correlations:
        if used_traits.isdisjoint(correlation.between):
            correlations.append(correlation.model_dump())
    return values_by_trait | {"correlations": correlations}


def _describe_free_traits(
    model: ObserverModel, group_draws: Sequence[PopulationDraws]
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Return each free trait's value or distribution, and the entries of `correlations` between them.

    Each number is the average over `group_draws` of a group's posterior median, or of its mean correlation.
    """
    space = model.space
    centres = space.to_values(np.mean([np.median(draws.means, axis=0) for draws in group_draws], axis=0))
    sds = space.scaled_widths * np.mean([np.median(draws.sds, axis=0) for draws in group_draws], axis=0)
    trait_indices = np.flatnonzero(~model.is_display_noise_contrast)
    values_by_trait: dict[str, Any] = {}
    for index in trait_indices:
        centre = float(f"{centres[index]:.10g}")  # without floating-point residue
        sd = round_estimate(sds[index])
        if not sd:
            values_by_trait[space.keys[index]] = centre
        elif space.is_log_scaled[index]:
            values_by_trait[space.keys[index]] = {
                "dist": "lognormal",
                "median": round_estimate(centre),
                "log_sd": sd,
            }
        else:
            values_by_trait[space.keys[index]] = {"dist": "normal", "mean": centre, "sd": sd}
    if not sds.any():
        return values_by_trait, []
    correlation = np.mean([draws.correlation for draws in group_draws], axis=0)
    return values_by_trait, build_correlation_entries(
        list(values_by_trait), correlation[np.ix_(trait_indices, trait_indices)]
    )


def _describe_estimate(fitted_key: FittedKey) -> dict[str, Any]:
    """Return an entry of `uncertainty.estimates`, whose interval must be within the bounds and not empty.

    `fitted_key` is the posterior summary of one scenario key. `low` and `high` are the ends of its interval,
    and `within` has the search bounds.
    """
    lower_bound, upper_bound = fitted_key.bounds
    low = min(max(fitted_key.low, lower_bound), float(np.nextafter(upper_bound, -np.inf)))
    return {
        "value": fitted_key.estimate,
        "low": low,
        "high": max(fitted_key.high, float(np.nextafter(low, np.inf))),
        "within": [lower_bound, upper_bound],
        "draws": fitted_key.draws.tolist(),
    }


def _build_trait_table(model: ObserverModel, group_fits: Sequence[_GroupFit]) -> pd.DataFrame:
    """Return each participant's posterior medians, indexed by their name."""
    rows_by_name = {}
    for group_fit in group_fits:
        median_points = np.median(group_fit.draws.participants, axis=0).clip(0, 1)
        for participant, point in zip(group_fit.participants, median_points, strict=True):
            rows_by_name[participant.name] = model.describe_point(group_fit.group_index, point)
    return pd.DataFrame.from_dict(rows_by_name, orient="index")
