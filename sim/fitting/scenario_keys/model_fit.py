"""From the estimates of a scenario's keys, under one or more models, to a population estimate."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from sim.core.arrays import BoolArray, FloatArray
from sim.fitting.effects.search_space import EffectSpace
from sim.fitting.estimate import NormalizedEstimate, PopulationEstimate, ScenarioUpdate
from sim.fitting.scenario_keys.null_hypothesis import extend_null_hypothesis
from sim.fitting.scenario_keys.search import KeySearch

STORED_DRAW_COUNT = 256
ZERO_BOUND_FRACTION = 1e-5  # a lower bound below this fraction of the upper one is reported as 0

logger = logging.getLogger(__name__)


class ModelFit(NamedTuple):
    """The fit of one model to a study."""

    estimate: NormalizedEstimate
    participants: pd.DataFrame
    fitted: pd.DataFrame
    method: str
    participant_count: int  # whose data were fitted
    is_statistic_used: BoolArray  # [statistic]; models are compared on those that all of them use
    compute_log_evidence: Callable[[BoolArray], float]  # of the statistics in a mask
    warning: str = ""  # logged if this model is the most probable


def compute_model_probabilities(fits: Sequence[ModelFit]) -> FloatArray:
    """Return the posterior probability of each of `fits`, from equal prior probabilities."""
    if len(fits) == 1:
        return np.ones(1)
    is_used_by_all = np.all([fit.is_statistic_used for fit in fits], axis=0)
    return np.asarray(softmax([fit.compute_log_evidence(is_used_by_all) for fit in fits]))


def combine_model_fits(search: KeySearch, fits: Sequence[ModelFit]) -> PopulationEstimate:
    """Return the most probable model of `search` at its estimates, with draws from all of `fits`.

    `fits` has one fit for each of `search.models`, which are the overrides that select each model. Overrides
    and estimates are by scenario key (dotted path). Each posterior draw is taken from one model, in
    proportion to the models' probabilities.
    """
    probabilities = compute_model_probabilities(fits)
    best_index = int(probabilities.argmax())
    best_fit = fits[best_index]
    model_indices = _assign_draws(probabilities, len(best_fit.estimate.draws))
    draws_by_model = np.array([fit.estimate.draws for fit in fits])
    draws = draws_by_model[model_indices, np.arange(len(model_indices))]
    parameters = build_parameter_table(search.space, best_fit.estimate, draws)

    estimate_entries = _build_estimate_entries(search.space, parameters, draws[:STORED_DRAW_COUNT])
    model_choices = _build_choice_entries(search.models, model_indices[:STORED_DRAW_COUNT])
    fitted_overrides = search.models[best_index] | {
        scenario_key: entry["value"] for scenario_key, entry in estimate_entries.items()
    }
    scenario_at_estimates = ScenarioUpdate(search.scenario, fitted_overrides, {}).to_scenario()
    sections = {
        "null_hypothesis": extend_null_hypothesis(search.scenario, scenario_at_estimates, search.space.keys),
        "uncertainty": {"estimates": estimate_entries, "choices": model_choices},
    }
    if best_fit.warning:
        logger.warning(best_fit.warning)
    return PopulationEstimate(
        ScenarioUpdate(search.scenario, fitted_overrides, sections, fitted_keys=list(fitted_overrides)),
        parameters,
        best_fit.participants,
        best_fit.fitted,
        best_fit.method + _describe_models(search.models, probabilities),
        best_fit.participant_count,
    )


def build_parameter_table(
    space: EffectSpace, estimate: NormalizedEstimate, draws: FloatArray
) -> pd.DataFrame:
    """Return each parameter's estimate and flag, and the central 95% interval of `draws` [draw, coordinate].

    `estimate` and `draws` are in the unit cube of `space`, whose `keys` are the parameters' dotted paths; the
    table is in the parameters' own units. A limit is a bound of the search range beyond which no value is
    valid. An interval that nearly reaches one is extended to it.
    """
    estimated_values = space.to_values(estimate.point)
    low, high = np.quantile(space.to_values(draws), [0.025, 0.975], axis=0)
    coordinate_indices = space.get_coordinate_indices()
    # A central interval never contains a limit, such as an effect of 0, even if the data favour it.
    reaches_limit = estimate.reaches_bound & space.is_limit
    reaches_lower_limit, reaches_upper_limit = reaches_limit[:, coordinate_indices]
    lower_limits = np.where(np.abs(space.low) < ZERO_BOUND_FRACTION * space.high, 0, space.low)
    low = np.minimum(np.where(reaches_lower_limit, lower_limits, low), estimated_values)
    high = np.maximum(np.where(reaches_upper_limit, space.high, high), estimated_values)
    widths = high - low
    rounded_values = np.clip(_round_values(estimated_values, widths), space.low, space.high)
    return pd.DataFrame(
        {
            "parameter": space.keys,
            "estimate": rounded_values,
            "low": np.minimum(_round_values(low, widths), rounded_values),
            "high": np.maximum(_round_values(high, widths), rounded_values),
            "flag": estimate.compute_flags(space.is_limit)[coordinate_indices],
        }
    )


def _round_values(values: FloatArray, interval_widths: FloatArray) -> FloatArray:
    """Round `values` to four significant digits, or to more where their `interval_widths` are narrow.

    One digit is added for each factor of 10 by which a value exceeds its width, up to the 15 of a float.
    """
    rounded_values = []
    for value, width in zip(values.tolist(), interval_widths.tolist(), strict=True):
        extra_digits = int(np.log10(max(abs(value) / width, 1))) if width else 0
        rounded_values.append(float(f"{value:.{min(4 + extra_digits, 15)}g}"))
    return np.array(rounded_values)


def _assign_draws(probabilities: FloatArray, draw_count: int) -> list[int]:
    """Return a model index for each of `draw_count` draws, in proportion to the models' `probabilities`.

    Each draw goes to the model that is furthest below its expected count. Thus every prefix of the result has
    about those proportions, and the most probable model comes first.
    """
    assigned_counts = np.zeros(len(probabilities))
    model_indices = []
    for draw_number in range(1, draw_count + 1):
        model_index = int(np.argmax(draw_number * probabilities - assigned_counts))
        model_indices.append(model_index)
        assigned_counts[model_index] += 1
    return model_indices


def _build_estimate_entries(
    space: EffectSpace, parameters: pd.DataFrame, draws: FloatArray
) -> dict[str, dict[str, Any]]:
    """Return the section `uncertainty.estimates`, which stores `draws` [draw, coordinate].

    `parameters` has a row for each scenario key (dotted path) of `space`, with its estimate and 95% interval.
    The draws are converted from the unit cube to the keys' units. "within" is the search range.
    """
    drawn_values_by_key = space.to_values(draws).T
    entries = {}
    for index, row in enumerate(parameters.to_dict("records")):
        bounds = float(space.low[index]), float(space.high[index])
        widths = np.full(len(draws), row["high"] - row["low"])
        low, high = np.clip([row["low"], row["high"]], *bounds).tolist()
        entries[row["parameter"]] = {
            "value": row["estimate"],
            "low": low,
            "high": high,
            "within": bounds,
            "draws": _round_values(drawn_values_by_key[index], widths).clip(*bounds).tolist(),
        }
    return entries


def _build_choice_entries(
    models: Sequence[Mapping[str, str]], model_indices: Sequence[int]
) -> dict[str, list[str]]:
    """Return the section `uncertainty.choices`: each draw's value of the keys on which the draws differ.

    Each of `models` maps the scenario keys that select a model, such as `participant.observer`, to their
    values. `model_indices` has the model of each posterior draw.
    """
    choices = {}
    for scenario_key in models[0]:
        drawn_values = [models[index][scenario_key] for index in model_indices]
        if len(set(drawn_values)) > 1:
            choices[scenario_key] = drawn_values
    return choices


def _describe_models(models: Sequence[Mapping[str, str]], probabilities: FloatArray) -> str:
    """Return a sentence with the probability of each of `models`, or "" if there is only one.

    Each model maps the dotted keys that select it, such as `participant.observer`, to their values.
    """
    if len(models) == 1:
        return ""
    descriptions = [
        f"{' with '.join(models[index].values())} {probabilities[index]:.2f}"
        for index in np.argsort(-probabilities, kind="stable")
    ]
    return f" The probabilities of {' with '.join(models[0])} are: {', '.join(descriptions)}."
