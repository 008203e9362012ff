"""The size and the population of each group."""

from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Discriminator, Field, Tag, ValidationError, model_validator

from sim.core.errors import InputError
from sim.core.settings import Settings
from sim.participants.population import Population
from sim.protocols.protocol import merge_overrides, prefix_error_location

MAX_COHORT = 100_000

GroupSize = Annotated[int, Field(ge=1, le=MAX_COHORT)]


class Recruitment(Settings):
    """The `cohort:` section."""

    n: Annotated[
        Annotated[GroupSize, Tag("all")] | Annotated[dict[str, GroupSize], Tag("each")],
        Discriminator(lambda n: "each" if isinstance(n, dict) else "all"),
    ] = Field(8, description="Participants per group, up to 100,000: one number, or one for each group.")
    replace: bool = Field(False, description="Recruit another for each excluded one, up to n more per group.")


class GroupedPopulation(Population):
    """The `participant:` section, with each group's overrides."""

    groups: dict[str, dict[str, Any] | None] = Field(
        {}, description="Groups of `protocol.groups`, each with the keys of `participant` that it changes."
    )

    @model_validator(mode="after")
    def _validate_group_overrides(self) -> Self:
        """Build every group's population, which validates its overrides."""
        _ = self.by_group
        return self

    @cached_property
    def by_group(self) -> dict[str, Population]:
        """The population of each group that overrides any key."""
        return {
            name: self._build_group_population(name, overrides)
            for name, overrides in self.groups.items()
            if overrides
        }

    def _build_group_population(self, name: str, overrides: dict[str, Any]) -> Population:
        """Apply a group's `overrides`, which may change values but not the model or its set of parameters."""
        data = merge_overrides(self.model_dump(exclude={"groups"}), overrides)
        try:
            population = Population.model_validate(data)
        except ValidationError as error:
            raise prefix_error_location(error, "groups", name) from None
        if population.model != self.model:
            raise InputError(f"groups.{name} cannot change `model`; let it change the model's `parameters`")
        added_cues = population.cues.keys() - self.cues.keys()
        added_parameters = population.parameters.keys() - self.parameters.keys()
        if added_names := added_cues | added_parameters:
            raise InputError(
                f"groups.{name} changes {min(added_names)!r}, which `participant` itself does not have"
            )
        return population
