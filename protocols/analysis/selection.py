"""The keys by which a step or claim selects a measure and the levels of its factors."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from sim.core.settings import Settings
from sim.protocols.log import Label


def ensure_list(value: Any) -> Any:
    """Wrap a scalar `value` in a list, so that YAML may give one name without brackets."""
    return value if isinstance(value, list | tuple) else [value]


Names = Annotated[list[str], BeforeValidator(ensure_list)]
Where = dict[str, Names]
"""Level names by factor, or by `group`. Cells that a step does not distinguish are averaged."""


class Selection(Settings):
    """A measure, optionally restricted to some levels of its factors."""

    measure: str = Field(description="A measure of the protocol, as in measures.csv.")
    where: Where = Field({}, description="Only these levels of its factors or of `group`, in this order.")
    log: bool = Field(False, description="Take the natural logarithm of each value first.")


def matches_level(level: Label, name: str) -> bool:
    """Return whether `name` denotes `level`. A numeric level is compared as a number: "2.0" matches 2."""
    if not isinstance(level, str):
        with suppress(ValueError):  # `name` is not a number
            return level == float(name)
    return level == name


def matches_any_level(level: Label, names: Iterable[str]) -> bool:
    """Return whether one of `names` denotes `level`."""
    return any(matches_level(level, name) for name in names)


def select_named_levels[Level: Label](levels: list[Level], names: Iterable[str]) -> list[Level]:
    """Return those of `levels` that `names` denote, in the order of `names`."""
    return [level for name in names for level in levels if matches_level(level, name)]
