"""The `origins:` section, which records where the values of a scenario came from."""

from typing import Any, Literal, NamedTuple

from pydantic import Field, field_validator

from sim.core.errors import InputError, suggest_name
from sim.core.settings import Settings
from sim.scenario.groups import GroupedPopulation

type OriginKind = Literal["paper", "calibrated", "fitted", "assumed", "changed"]

RECORDED_SECTIONS = ("participant", "protocol")


class Origin(NamedTuple):
    """Where one value came from."""

    kind: OriginKind
    source: str = ""  # a publication, or the names of data files
    participant_count: int | None = None  # in the data of a fit, if it is known


ASSUMED = Origin("assumed")
CHANGED = Origin("changed")


class OriginEntry(Settings):
    """The common origin of some values. It applies to a key only while the key has the recorded value."""

    origin: Literal["paper", "calibrated", "fitted", "assumed", "changed"] = Field(
        description="Where these values came from."
    )
    source: str = Field("", description="The publication, or the name of the data.")
    participants: int | None = Field(None, ge=1, description="How many participants the data had.")
    values: dict[str, Any] = Field(
        description="Keys and values, as for --set. A key that has another value is `changed`."
    )

    @field_validator("values")
    @classmethod
    def _validate_keys(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Require dotted keys under `RECORDED_SECTIONS`. They need not exist, as a child may remove them."""
        for key in values:
            section, *path = key.split(".")
            if section not in RECORDED_SECTIONS or not path:
                raise InputError(f"{key!r} must be a dotted key that starts with participant or protocol")
            if section == "participant" and path[0] not in GroupedPopulation.model_fields:
                hint = suggest_name(path[0], GroupedPopulation.model_fields)
                raise InputError(f"participant has no key {path[0]!r}; {hint}")
        return values

    def get_origin(self) -> Origin:
        """Return the origin that the entry gives to its values."""
        return Origin(self.origin, self.source, self.participants)
