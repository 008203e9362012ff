"""The `expect:` and `calibrate:` sections."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from sim.core.errors import InputError
from sim.core.settings import Settings
from sim.protocols.analysis.selection import Where


class Quantity(Settings):
    """One number per study: of a `test`, of a `measure`, or the count of `excluded` participants."""

    test: str | None = Field(None, description="A test's name.")
    value: Literal["statistic", "p", "effect", "mean_square", "df1", "df2", "n"] = Field(
        "statistic", description="Which of the test's numbers."
    )
    measure: str | None = Field(None, description="A measure, summarised over people.")
    among: Literal["kept", "excluded", "all"] = Field("kept", description="Whose `measure` is summarised.")
    where: Where = Field({}, description="Only these levels of the measure's factors or of `group`.")
    summary: Literal["mean", "sd", "rms", "min", "max"] = Field("mean", description="Over those people.")
    excluded: bool = Field(False, description="The number of people excluded.")

    @model_validator(mode="after")
    def _validate_source(self) -> Self:
        """Require exactly one source of the number."""
        sources = [self.test is not None, self.measure is not None, self.excluded]
        if sources.count(True) != 1:
            raise InputError("give exactly one of `test`, `measure` and `excluded`")
        return self


class Claim(Quantity):
    """A `published` value, or a conclusion: `significant`, or `above` and `below` a number or a quantity."""

    claim: str = Field(description="What is claimed, in words.")
    source: str = Field("", description="Its place in the paper, or the closed form.")
    role: Literal["calibrated", "targeted", "predicted"] = Field(
        "predicted", description="A key was fitted to it; the design was changed until it held; or neither."
    )
    headline: bool = Field(
        False, description="A paper's main conclusion or a closed form. It decides `compare`'s exit status."
    )
    ours: bool = Field(
        False, description="A bound or control of our own, not the source's. It cannot be a headline."
    )
    set: dict[str, Any] = Field({}, description="Keys and values, as for --set, under which it is tested.")
    published: float | None = Field(None, description="The value to hold against the studies.")
    tolerance: float | None = Field(
        None, gt=0, description="For an exact `published` value: how far from it the studies' median may lie."
    )
    significant: bool | None = Field(None, description="Whether the `test` has p < .05.")
    above: float | Quantity | None = Field(None, description="A number, or another `test` or `measure`.")
    below: float | Quantity | None = Field(None, description="As `above`.")

    @property
    def has_conclusion(self) -> bool:
        """Whether the claim states a significance or an inequality, beyond any `published` value."""
        return any(criterion is not None for criterion in (self.significant, self.above, self.below))

    @property
    def is_design_property(self) -> bool:
        """Whether the claim is only about a test's degrees of freedom or n, which no model affects."""
        return self.test is not None and self.value in ("df1", "df2", "n") and self.significant is None

    @model_validator(mode="after")
    def _validate_criteria(self) -> Self:
        """Require a criterion, and the keys that each criterion depends on."""
        if self.published is None and not self.has_conclusion:
            raise InputError("give `published`, `significant`, `above` or `below`")
        if self.significant is not None and self.test is None:
            raise InputError("`significant` needs a `test`")
        if self.tolerance is not None and self.published is None:
            raise InputError("`tolerance` needs a `published` value")
        if self.ours and self.headline:
            raise InputError("a claim that is `ours` cannot be a `headline`; remove one of the two")
        return self


class CalibrationRange(Settings):
    """The plausible range of a calibrated key."""

    low: float
    high: float

    @model_validator(mode="after")
    def _validate_order(self) -> Self:
        """Require a range that is not empty."""
        if self.low >= self.high:
            raise InputError(f"low ({self.low:g}) is not below high ({self.high:g})")
        return self
