"""The `uncertainty:` section: the posterior of the population after a fit to pilot data."""

import math
from itertools import combinations
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator

from sim.core.arrays import FloatArray
from sim.core.errors import InputError, suggest_name
from sim.core.settings import Settings
from sim.participants.distributions import Lognormal
from sim.participants.population import Correlation, Population
from sim.scenario.pilot_posterior import draw_posterior_moments
from sim.scenario.population_values import (
    build_correlation_matrix,
    build_moment_values,
    get_normal_moments,
    get_pair_correlations,
    has_normal_moments,
    replace_population_values,
)

INTERVAL_Z = 1.96  # the standard normal deviate at the limits of a 95% interval
LOG_TOLERANCE = 1e-9


class PilotSample(Settings):
    """Parameters that were measured in the same participants."""

    people: int = Field(ge=2, le=1_000_000, description="In the pilot.")
    errors: dict[str, NonNegativeFloat] = Field(
        min_length=1,
        description="By key under `participant`: the standard error of one person's value (of its log, "
        "for a lognormal parameter).",
    )


class KeyEstimate(Settings):
    """A fitted key, with the 95% interval `low` to `high`. It is not drawn once its value is changed."""

    low: float
    high: float
    value: float
    within: tuple[float, float] = Field(description="The range that was searched, which no draw leaves.")
    r: list[float] = Field([], description="Correlation of its error with that of each earlier key.")
    draws: list[float] = Field(
        [],
        description="Posterior draws, joint with those of the other keys. They replace the interval and `r`.",
    )

    @model_validator(mode="after")
    def _validate_order(self) -> Self:
        """Require the value within its interval, and the interval within the searched range."""
        if not self.within[0] <= self.low <= self.value <= self.high <= self.within[1]:
            raise InputError("`value` must lie from `low` to `high`, and those `within` the range")
        return self

    def compute_quantile(self, z: float) -> float:
        """Return the value at the standard normal deviate `z`, clipped to `within`.

        `self.value` is the estimate, `low` to `high` its 95% interval, and `within` the searched range. Each
        side of the interval has its own scale, which is logarithmic if the range is positive.
        """
        min_value, max_value = self.within
        interval_limit = self.high if z > 0 else self.low
        fraction = abs(z) / INTERVAL_Z  # of the distance to `interval_limit`
        if min_value > 0:
            value = self.value * (interval_limit / self.value) ** fraction
        else:
            value = self.value + (interval_limit - self.value) * fraction
        return min(max(value, min_value), max_value)


class Uncertainty(Settings):
    """The uncertainty of a fitted scenario, from which `power` computes the assurance."""

    smallest_effect: float | None = Field(
        None,
        ge=1,
        le=1000,
        description="Replaces the pilot's effect: the highest condition's median noise over the lowest's.",
    )
    samples: list[PilotSample] = Field([], description="Of a fitted design.")
    estimates: dict[str, KeyEstimate] = Field({}, description="Of a scenario's fitted keys.")
    choices: dict[str, Annotated[list[str], Field(min_length=1)]] = Field(
        {},
        description="Of keys that choose a model: posterior draws, joint with those of `estimates`. "
        "The first is the fitted one.",
    )

    @model_validator(mode="after")
    def _validate_estimates(self) -> Self:
        """Require a valid correlation matrix, and the same number of draws for every key."""
        _ = self.cholesky_factor
        draw_counts = {len(estimate.draws) for estimate in self.estimates.values() if estimate.draws}
        if len(draw_counts) > 1:
            raise InputError("estimates: all `draws` must have the same length")
        return self

    @property
    def cholesky_factor(self) -> FloatArray:
        """The matrix that maps independent standard normal deviates to the estimates' correlated errors."""
        correlations = np.eye(len(self.estimates))  # only the lower triangle is read
        # `estimate.r` has the correlations of an estimate's error with those of the earlier estimates.
        for row, (key, estimate) in enumerate(self.estimates.items()):
            if len(estimate.r) > row:
                raise InputError(f"estimates.{key}.r has more entries than there are earlier keys")
            correlations[row, : len(estimate.r)] = estimate.r
        try:
            return np.asarray(np.linalg.cholesky(correlations), float)
        except np.linalg.LinAlgError:
            raise InputError(
                "estimates: the correlations `r` do not form a positive definite matrix"
            ) from None

    def apply_smallest_effect(self, population: Population) -> Population:
        """Return `population` with its median noises rescaled to the ratio `smallest_effect`, if it is set.

        Each condition's noise is lognormal across participants, and the ratio is that of the largest median
        to the smallest. The medians' geometric mean and their relative spacing on a log scale are preserved.
        """
        self._validate_sample_keys(population)
        if self.smallest_effect is None:
            return population
        noise_keys = list(dict.fromkeys(self._list_noise_keys(population)))
        if len(noise_keys) < 2:
            raise InputError(
                "uncertainty.smallest_effect compares the lognormal noises of a fitted design's conditions, "
                "and there are not two; set the key that makes the effect instead"
            )
        # The first moment of a lognormal parameter's logarithm is the logarithm of its median.
        log_medians = np.array([get_normal_moments(population, key)[0] for key in noise_keys])
        log_ratio = math.log(self.smallest_effect)
        if math.isclose(np.ptp(log_medians), log_ratio, abs_tol=LOG_TOLERANCE):
            return population
        # Equal medians have no spacing to preserve, so they are spaced evenly.
        spacing = log_medians if np.ptp(log_medians) > LOG_TOLERANCE else np.arange(len(noise_keys))
        log_medians = log_medians.mean() + (spacing - spacing.mean()) / np.ptp(spacing) * log_ratio
        medians = {
            f"{key}.median": math.exp(log_median)
            for key, log_median in zip(noise_keys, log_medians, strict=True)
        }
        return replace_population_values(population, medians)

    def list_fixed_medians(self, population: Population) -> list[str]:
        """Return the keys under `participant` whose values `smallest_effect` determines."""
        if not self.smallest_effect:
            return []
        return [f"{key}.median" for key in self._list_noise_keys(population)]

    def draw_population(self, population: Population, rng: np.random.Generator) -> Population:
        """Draw a population from the posterior of a normal model with known measurement error.

        Each of `samples` is a pilot study, with its participant count (`people`) and a standard error by
        dotted parameter key (`errors`). The means, SDs and correlations of those parameters are redrawn,
        except for the means that `smallest_effect` determines.
        """
        fixed_mean_keys = self._list_noise_keys(population) if self.smallest_effect else []
        values: dict[str, Any] = {}
        pair_correlations = get_pair_correlations(population)
        for sample in self.samples:
            keys = [key for key in sample.errors if has_normal_moments(population, key)]
            if not keys:
                continue
            means, sds = np.array([get_normal_moments(population, key) for key in keys]).T
            covariance = np.outer(sds, sds) * build_correlation_matrix(population, keys)
            standard_errors = np.array([sample.errors[key] for key in keys])
            mean_shifts, drawn_sds, drawn_correlations = draw_posterior_moments(
                covariance, standard_errors, sample.people, rng
            )
            for key, mean, mean_shift, drawn_sd in zip(keys, means, mean_shifts, drawn_sds, strict=True):
                drawn_mean = mean if key in fixed_mean_keys else mean + mean_shift
                values |= build_moment_values(population, key, drawn_mean, drawn_sd)
            for row, column in combinations(range(len(keys)), 2):
                pair_correlations[frozenset((keys[row], keys[column]))] = drawn_correlations[row, column]
        values["correlations"] = [
            Correlation(between=(min(pair), max(pair)), r=r) for pair, r in pair_correlations.items()
        ]
        return replace_population_values(population, values)

    def _list_sample_keys(self) -> list[str]:
        """Return the keys of the parameters of all `samples`."""
        return [key for sample in self.samples for key in sample.errors]

    def _validate_sample_keys(self, population: Population) -> None:
        """Raise `InputError` if a sample names a parameter that `population` does not have."""
        for key in self._list_sample_keys():
            if key not in population.declared_parameters:
                hint = suggest_name(key, population.declared_parameters)
                raise InputError(f"uncertainty: no parameter {key!r}; {hint}")

    def _list_noise_keys(self, population: Population) -> list[str]:
        """Return the keys of the samples' lognormal noise parameters."""
        noise_keys = []
        for key in self._list_sample_keys():
            if key.endswith(".noise"):
                distribution, _ = population.declared_parameters[key]
                if isinstance(distribution, Lognormal):
                    noise_keys.append(key)
        return noise_keys
