"""Posterior draws of one group's population, summarized as estimates of scenario keys."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from sim.core.arrays import FloatArray
from sim.fitting.estimate import MAX_CONSTRAINED_WIDTH
from sim.fitting.individual.model.observer_model import ObserverModel
from sim.fitting.individual.model.trait_defaults import PROBABILITY_TRAITS
from sim.fitting.individual.population.group_keys import get_participant_section, to_group_protocol_key
from sim.fitting.individual.population.sampler import PopulationDraws
from sim.fitting.individual.search.participant_fit import ParticipantFit
from sim.fitting.ranges import Bounds
from sim.scenario.schema import Scenario

MAX_SD = 0.5  # as a fraction of a parameter's range
NEGLIGIBLE_FRACTION = 0.2  # of the range of a parameter that may be 0: values below it act like 0
MIN_ZERO_PROBABILITY = 0.01  # of such values, for the interval to include 0
UNIDENTIFIED_FLAG = "left open by most people's trials"
TABLE_COLUMNS = ["parameter", "estimate", "low", "high", "flag"]


class FittedKey(NamedTuple):
    """The posterior of one key of the fitted scenario, in that key's unit. The interval is at 95%."""

    key: str
    estimate: float
    low: float
    high: float
    flag: str
    bounds: Bounds  # of the search
    draws: FloatArray


def build_parameter_table(fitted_keys: Sequence[FittedKey]) -> pd.DataFrame:
    """Return a row for each of `fitted_keys`, which are the estimates of dotted scenario keys."""
    rows = [(fitted.key, fitted.estimate, fitted.low, fitted.high, fitted.flag) for fitted in fitted_keys]
    return pd.DataFrame(rows, columns=TABLE_COLUMNS)


def summarize_group(
    scenario: Scenario,
    model: ObserverModel,
    group_index: int,
    draws: PopulationDraws,
    fits: Sequence[ParticipantFit],
) -> list[FittedKey]:
    """Return the group's display noise, the centres of its traits' distributions, and then their SDs.

    Without variation between participants, each trait has a single value instead. A parameter is flagged if
    more than half of the participants' `fits` leave it unidentified. Each result is the estimate of one
    dotted scenario key, and `space.keys` are the names of the free parameters.
    """
    space = model.space
    section = get_participant_section(scenario, group_index)
    unidentified_fractions = np.mean(
        [np.isin(space.keys, fit.unidentified_parameters) for fit in fits], axis=0
    )
    flags = [UNIDENTIFIED_FLAG if fraction > 0.5 else "" for fraction in unidentified_fractions]
    fitted_keys = _summarize_display_noise(scenario, model, group_index, draws)
    fitted_keys += _summarize_centres(model, draws, section, flags)
    if draws.sds.any():
        fitted_keys += _summarize_sds(model, draws, section, flags)
    return fitted_keys


def _summarize_display_noise(
    scenario: Scenario, model: ObserverModel, group_index: int, draws: PopulationDraws
) -> list[FittedKey]:
    """Return the estimate, 95% interval and draws of each scenario key of the group's display noise.

    The noise is computed from the contrasts, which are the free parameters for its differences between a
    cue's conditions. A cue without a free contrast is skipped.
    """
    space = model.space
    draws_by_name = dict(zip(space.keys, space.to_values(draws.means).T, strict=True))
    medians_by_name = {name: np.median(parameter_draws) for name, parameter_draws in draws_by_name.items()}
    fitted_keys = []
    for conditions in model.list_estimated_conditions(group_index):
        is_cue_contrast = np.isin(space.keys, conditions.parameter_names)
        if not is_cue_contrast.any():
            continue
        # The upper bound is the noise when two conditions differ by a contrast's whole range.
        max_contrast = space.scaled_widths[is_cue_contrast].max()
        max_sd = float(conditions.compute_sds({conditions.parameter_names[1]: max_contrast}).max())
        estimates = conditions.compute_sds(medians_by_name)
        draws_by_condition = conditions.compute_sds(draws_by_name)
        for condition_keys, estimate, sd_draws in zip(
            conditions.tied_keys, estimates, draws_by_condition, strict=True
        ):
            low, high = np.quantile(sd_draws, [0.025, 0.975])
            interval = estimate, min(low, estimate), max(high, estimate)
            for protocol_key in condition_keys:
                group_key = to_group_protocol_key(scenario, group_index, protocol_key)
                fitted_keys.append(
                    _build_fitted_key(
                        group_key, interval, flag="", bounds=(conditions.min_sd, max_sd), draws=sd_draws
                    )
                )
    return fitted_keys


def _summarize_centres(
    model: ObserverModel, draws: PopulationDraws, section: str, flags: Sequence[str]
) -> list[FittedKey]:
    """Return the median or the mean of each trait's distribution, as keys under `section`.

    `section` is a dotted scenario key, and `flags` [parameter] has a warning text or "". `unit_intervals` and
    `intervals` are [median or low or high, parameter], in the unit cube and in the traits' own units.
    """
    space = model.space
    unit_intervals = np.quantile(draws.means, [0.5, 0.025, 0.975], axis=0)
    for index, trait in enumerate(space.keys):
        if model.may_be_zero(trait) or trait in PROBABILITY_TRAITS:  # other traits' bounds are arbitrary
            unit_intervals[:, index] = _compute_bounded_interval(draws.means[:, index])
    intervals = space.to_values(unit_intervals)
    centre_draws = space.to_values(draws.means)
    fitted_keys = []
    for index in np.flatnonzero(~model.is_display_noise_contrast).tolist():
        trait = space.keys[index]
        scenario_key = f"{section}.{trait}"
        if draws.sds.any():
            scenario_key += ".median" if space.is_log_scaled[index] else ".mean"
        estimate, low, high = intervals[:, index]
        is_zero_plausible = np.mean(draws.means[:, index] < NEGLIGIBLE_FRACTION) > MIN_ZERO_PROBABILITY
        if space.is_log_scaled[index] and model.may_be_zero(trait) and is_zero_plausible:
            low = 0.0
        flag = flags[index]
        _unit_median, unit_low, unit_high = unit_intervals[:, index]
        if not flag and unit_high - unit_low > MAX_CONSTRAINED_WIDTH:
            flag = "poorly constrained"
        bounds = float(space.low[index]), float(space.high[index])
        fitted_keys.append(
            _build_fitted_key(scenario_key, (estimate, low, high), flag, bounds, centre_draws[:, index])
        )
    return fitted_keys


def _summarize_sds(
    model: ObserverModel, draws: PopulationDraws, section: str, flags: Sequence[str]
) -> list[FittedKey]:
    """Return the `log_sd` or the `sd` of each trait's distribution, as keys under `section`.

    `section` is a dotted scenario key, and `flags` [parameter] has a warning text or "". The SDs of `draws`
    are fractions of each trait's range, whose `width` converts them to its own or its log scale.
    """
    space = model.space
    fitted_keys = []
    for index in np.flatnonzero(~model.is_display_noise_contrast).tolist():
        sd_name = "log_sd" if space.is_log_scaled[index] else "sd"
        scenario_key = f"{section}.{space.keys[index]}.{sd_name}"
        unit_draws = draws.sds[:, index].clip(max=MAX_SD)
        width = space.scaled_widths[index]
        interval = width * np.array(_compute_bounded_interval(unit_draws))
        fitted_keys.append(
            _build_fitted_key(scenario_key, interval, flags[index], (0.0, MAX_SD * width), width * unit_draws)
        )
    return fitted_keys


def _compute_bounded_interval(draws: FloatArray) -> tuple[float, float, float]:
    """Return the median and the central 95% interval of `draws` from 0 to 1.

    A central interval never contains a bound, so it is extended if the one-sided interval is shorter.
    """
    low, one_sided_low, median, one_sided_high, high = np.quantile(draws, [0.025, 0.05, 0.5, 0.95, 0.975])
    central_width = high - low
    if one_sided_high < central_width:
        low = 0.0
    if 1 - one_sided_low < central_width:
        high = 1.0
    return median, low, high


def _build_fitted_key(
    scenario_key: str, interval: Sequence[float] | FloatArray, flag: str, bounds: Bounds, draws: FloatArray
) -> FittedKey:
    """Return the posterior summary of the dotted `scenario_key`, with all numbers rounded.

    `interval` is (estimate, low, high), and `flag` a warning text or "". The numbers get four significant
    digits, or more if the search `bounds` are far from 0 for their width.
    """
    relative_magnitude = max(map(abs, bounds)) / (bounds[1] - bounds[0])
    # One more digit per power of ten; the 0.1 exempts a magnitude just above such a power.
    digit_count = 4 + max(0, math.ceil(math.log10(relative_magnitude) - 0.1))
    estimate, low, high = _round_values(interval, digit_count)
    lower_bound, upper_bound = _round_values(bounds, digit_count)
    rounded_draws = np.array(_round_values(draws, digit_count))
    return FittedKey(scenario_key, estimate, low, high, flag, (lower_bound, upper_bound), rounded_draws)


def _round_values(values: Sequence[float] | FloatArray, digit_count: int) -> list[float]:
    """Round each of `values` to `digit_count` significant digits."""
    return [float(f"{value:.{digit_count}g}") for value in values]
