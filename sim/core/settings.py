"""The base class of every section of a scenario."""

from typing import Any, Literal, override

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

from sim.core.errors import suggest_name

Origin = Literal["paper", "assumed"]


class Settings(BaseModel):
    """A section of a scenario: immutable, and strict about names."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @override
    def __eq__(self, other: object) -> bool:
        """Compare the fields only. pydantic would also compare the arrays of cached properties."""
        if type(other) is not type(self):
            return False
        return all(getattr(self, name) == getattr(other, name) for name in type(self).model_fields)

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, data: Any) -> Any:
        """Raise an error that suggests the closest field for a key that is not a field."""
        if data is None:  # an empty section in YAML
            return {}
        if not isinstance(data, dict):
            return data
        for key in data:
            if key not in cls.model_fields:
                hint = suggest_name(str(key), cls.model_fields)
                raise PydanticCustomError("unknown_key", "unknown key; {hint}", {"key": key, "hint": hint})
        return data


def define_setting(default: Any, description: str, origin: Origin = "assumed", **constraints: Any) -> Any:
    """Return a pydantic field that records the `origin` of its default.

    `origin` is whether the default is from a paper or assumed; a scenario's `origins` take precedence.
    `constraints`, such as `gt=0`, go to `Field`.
    """
    return Field(default, description=description, json_schema_extra={"origin": origin}, **constraints)
