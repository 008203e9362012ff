"""Read and replace the values of a validated population, by dotted key."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import ValidationError

from sim.core.arrays import FloatArray
from sim.core.errors import InputError
from sim.participants.distributions import Lognormal, Normal
from sim.participants.population import Population
from sim.scenario.validation_errors import format_validation_error

# A pilot of two or three participants has a posterior with such heavy tails that its draws must be clipped.
MAX_LOG_MEDIAN_SHIFT = 10
MAX_LOG_SD = 5


def replace_population_values(population: Population, values: Mapping[str, Any]) -> Population:
    """Return `population` with new `values` at dotted keys that exist, relative to `participant`."""
    # The other sections are passed as models, which pydantic does not validate again.
    data = {name: getattr(population, name) for name in type(population).model_fields}
    data |= population.model_dump(include={key.partition(".")[0] for key in values})
    for key, value in values.items():
        *section_names, name = key.split(".")
        section: Any = data
        for section_name in section_names:
            section = section[int(section_name) if isinstance(section, list) else section_name]
        section[name] = value
    try:
        return population.model_validate(data)
    except ValidationError as error:
        raise InputError(format_validation_error(error, data, {(): "participant"})) from None


def get_pair_correlations(population: Population) -> dict[frozenset[str], float]:
    """Return the declared correlations by unordered pair of parameter keys."""
    return {frozenset(correlation.between): correlation.r for correlation in population.correlations}


def build_correlation_matrix(population: Population, keys: list[str]) -> FloatArray:
    """Return the correlations [key, key] of the parameters `keys`, with 0 for an undeclared pair."""
    pair_correlations = get_pair_correlations(population)
    matrix = np.empty((len(keys), len(keys)))
    for row, column in np.ndindex(matrix.shape):
        pair = frozenset((keys[row], keys[column]))
        matrix[row, column] = pair_correlations.get(pair, 1.0 if keys[row] == keys[column] else 0.0)
    return matrix


def has_normal_moments(population: Population, key: str) -> bool:
    """Return whether the parameter `key` is normal or lognormal."""
    distribution, _ = population.declared_parameters[key]
    return isinstance(distribution, Normal | Lognormal)


def get_normal_moments(population: Population, key: str) -> tuple[float, float]:
    """Return the mean and SD of the normal parameter `key`, or those of its logarithm if it is lognormal."""
    distribution, _ = population.declared_parameters[key]
    if isinstance(distribution, Lognormal):
        return math.log(distribution.median), distribution.log_sd
    assert isinstance(distribution, Normal)
    return distribution.mean, distribution.sd


def build_moment_values(population: Population, key: str, mean: float, sd: float) -> dict[str, float]:
    """Return the settings, by dotted key, that give the parameter `key` this `mean` and `sd`.

    For a lognormal parameter, `mean` and `sd` are those of its logarithm. The settings are clipped to be
    valid.
    """
    distribution, limits = population.declared_parameters[key]
    if isinstance(distribution, Lognormal):
        log_median = math.log(distribution.median)
        median = math.exp(
            min(max(mean, log_median - MAX_LOG_MEDIAN_SHIFT), log_median + MAX_LOG_MEDIAN_SHIFT)
        )
        # The factor 0.999 keeps the median strictly below the parameter's upper limit.
        return {f"{key}.median": min(median, limits.high * 0.999), f"{key}.log_sd": min(sd, MAX_LOG_SD)}
    # The distribution is normal. Its mean is kept strictly inside the limits.
    clipped_mean = np.clip(mean, np.nextafter(limits.low, math.inf), np.nextafter(limits.high, -math.inf))
    return {f"{key}.mean": float(clipped_mean), f"{key}.sd": sd}
