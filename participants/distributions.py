"""The distributions of traits across participants, and the field types that accept them.

Every distribution maps one standard normal deviate to a value. So a change of its parameters moves each
participant's value continuously, and leaves their other traits unchanged.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, GetCoreSchemaHandler, Tag, model_validator
from pydantic_core import CoreSchema, core_schema
lazy from scipy.special import betaincinv, ndtri

from sim.core.errors import InputError
from sim.core.settings import Settings

_NEGLIGIBLE_TRUNCATION_SDS = 9  # a bound further than this from the mean is ignored


@dataclass(frozen=True)
class Range:
    """The valid values of a trait. A normal or lognormal distribution is truncated to them."""

    low: float = -math.inf
    high: float = math.inf
    open: bool = False  # whether `low` and `high` themselves are invalid

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_after_validator_function(self._validate_value, handler(source))

    def _validate_value(self, value: Value) -> Value:
        """Return `value`, or raise an InputError if it, or a validation point of it, is out of range.

        `value` is a number or a distribution. A distribution's validation points are its centre, its bounds
        or its listed values.
        """
        points = (value,) if isinstance(value, float) else value.get_validation_points()
        for point in points:
            is_in_range = self.low < point < self.high if self.open else self.low <= point <= self.high
            if not is_in_range:
                bounds = f"{self.low:g}, {self.high:g}"
                interval = f"({bounds})" if self.open else f"[{bounds}]"
                raise InputError(f"{point:g} is outside {interval}")
        return value


def _compute_normal_cdf(z: float) -> float:
    """Return the probability that a standard normal deviate is below `z`."""
    return 0.5 * math.erfc(-z / math.sqrt(2))


def _compute_truncated_quantile(z: float, mean: float, sd: float, low: float, high: float) -> float:
    """Return the quantile at the normal score `z` of N(`mean`, `sd`²) truncated to [`low`, `high`]."""
    if sd == 0 or min(mean - low, high - mean) > _NEGLIGIBLE_TRUNCATION_SDS * sd:
        return mean + sd * z
    cdf_at_low = _compute_normal_cdf((low - mean) / sd)
    cdf_at_high = _compute_normal_cdf((high - mean) / sd)
    return mean + sd * float(ndtri(cdf_at_low + _compute_normal_cdf(z) * (cdf_at_high - cdf_at_low)))


class Normal(Settings):
    """A normal distribution, truncated to the parameter's range."""

    dist: Literal["normal"] = "normal"
    mean: float
    sd: float = Field(ge=0)

    def get_validation_points(self) -> Iterable[float]:
        """Return the values that must be within the trait's range."""
        return (self.mean,)

    def compute_quantile(self, z: float, limits: Range) -> float:
        """Return the value at the normal score `z`, after truncation to `limits`."""
        return _compute_truncated_quantile(z, self.mean, self.sd, limits.low, limits.high)


class Lognormal(Settings):
    """A lognormal distribution, truncated to the parameter's range."""

    dist: Literal["lognormal"] = "lognormal"
    median: float = Field(gt=0)
    log_sd: float = Field(ge=0, le=10, description="SD of the natural logarithm.")

    def get_validation_points(self) -> Iterable[float]:
        """Return the values that must be within the trait's range."""
        return (self.median,)

    def compute_quantile(self, z: float, limits: Range) -> float:
        """Return the value at the normal score `z`, after truncation to `limits`."""
        log_low = math.log(limits.low) if limits.low > 0 else -math.inf
        log_high = math.log(limits.high)
        return math.exp(_compute_truncated_quantile(z, math.log(self.median), self.log_sd, log_low, log_high))


class Uniform(Settings):
    """A uniform distribution."""

    dist: Literal["uniform"] = "uniform"
    low: float
    high: float

    @model_validator(mode="after")
    def _validate_bounds(self) -> Self:
        """Require `low` to be at most `high`."""
        if self.low > self.high:
            raise InputError(f"low ({self.low:g}) is above high ({self.high:g})")
        return self

    def get_validation_points(self) -> Iterable[float]:
        """Return the values that must be within the trait's range."""
        return self.low, self.high

    def compute_quantile(self, z: float, limits: Range) -> float:
        """Return the value at the normal score `z`. The support is already within `limits`."""
        return self.low + _compute_normal_cdf(z) * (self.high - self.low)


class Beta(Settings):
    """A beta distribution on 0 to 1."""

    dist: Literal["beta"] = "beta"
    a: float = Field(gt=0)
    b: float = Field(gt=0)

    def get_validation_points(self) -> Iterable[float]:
        """Return the values that must be within the trait's range."""
        return 1e-9, 1 - 1e-9  # just inside the support, so that an open range from 0 to 1 is accepted

    def compute_quantile(self, z: float, limits: Range) -> float:
        """Return the value at the normal score `z`. The support is already within `limits`."""
        return float(betaincinv(self.a, self.b, _compute_normal_cdf(z)))


class Choice(Settings):
    """Each listed value is equally likely; repeat one to weight it."""

    dist: Literal["choice"] = "choice"
    values: list[float] = Field(min_length=1)

    def get_validation_points(self) -> Iterable[float]:
        """Return the values that must be within the trait's range."""
        return self.values

    def compute_quantile(self, z: float, limits: Range) -> float:
        """Return the value at the normal score `z`. The support is already within `limits`."""
        value_count = len(self.values)
        index = min(int(_compute_normal_cdf(z) * value_count), value_count - 1)
        return sorted(self.values)[index]


Distribution = Normal | Lognormal | Uniform | Beta | Choice


def _get_union_tag(value: Any) -> str:
    """Return the tag of the member of `Value` that validates `value`."""
    if isinstance(value, dict):
        return str(value.get("dist"))
    return value.dist if isinstance(value, Distribution) else "number"


Value = Annotated[
    Annotated[float, Tag("number")]
    | Annotated[Normal, Tag("normal")]
    | Annotated[Lognormal, Tag("lognormal")]
    | Annotated[Uniform, Tag("uniform")]
    | Annotated[Beta, Tag("beta")]
    | Annotated[Choice, Tag("choice")],
    Discriminator(
        _get_union_tag,
        custom_error_type="distribution",
        custom_error_message="give a number, or a distribution such as {dist: normal, mean: 0, sd: 1}; "
        "dist is normal, lognormal, uniform, beta or choice",
    ),
]

# A field of one of these types, or of Annotated[Value, Range(...)], is a trait: it is drawn per participant.
Real = Annotated[Value, Range()]
Positive = Annotated[Value, Range(0, open=True)]
NonNegative = Annotated[Value, Range(0)]
Proportion = Annotated[Value, Range(0, 1)]
