"""The sections and keys that factorial protocols have in common.

The shared keys are type aliases, not fields of a base class: pydantic puts inherited fields first, and the
order of the keys in a saved scenario must not change.
"""

from collections.abc import Iterable
from typing import Annotated

from pydantic import Field, field_validator

from sim.core.settings import Settings
from sim.participants.interface import MAX_SIMULTANEOUS_CUES
from sim.protocols.analysis.selection import Names
from sim.protocols.lab import Feedback
from sim.protocols.scheduling.factors import MAX_FACTORS, FactorLevels

MAX_LEVELS = 1000
MAX_REPETITIONS = 100_000
MAX_TRIALS = 10_000_000  # per participant
MODALITY_SYNONYMS = {"visual": ("visual", "vision", "sight"), "haptic": ("haptic", "touch", "tactile")}

FactorsKey = Annotated[dict[str, FactorLevels], Field(max_length=MAX_FACTORS)]
RepetitionsKey = Annotated[int, Field(ge=1, le=MAX_REPETITIONS)]
TrialDurationKey = Annotated[float, Field(ge=0.001, le=3600)]
PresentedCuesKey = Annotated[
    Names | None,
    Field(min_length=1, max_length=MAX_SIMULTANEOUS_CUES, description="Those shown. Default: all."),
]
CrossedFactorsKey = Annotated[
    Names | None, Field(description="The `factors` that it crosses. Default: all that apply.")
]


class CueDesign(Settings):
    """An entry under `cues`."""

    modality: str = Field("visual", description="`visual` and `haptic` cues follow that sense's acuity.")
    unit: str = Field("", description="Cues with the same unit, or none, measure one quantity.")

    @field_validator("modality")
    @classmethod
    def _normalize_modality(cls, name: str) -> str:
        """Map a synonym to `visual` or `haptic`, since only those names get the participant's acuity."""
        for modality, synonyms in MODALITY_SYNONYMS.items():
            if name.lower() in synonyms:
                return modality
        return name


class Phase(Settings):
    """An entry under `phases`: one or more blocks with the same trials."""

    name: str
    repetitions: int | None = Field(None, ge=1, le=MAX_REPETITIONS, description="In place of the protocol's.")
    blocks: int = Field(1, ge=1, le=1000, description="Each has all the phase's trials, in a new order.")
    block_break_s: float = Field(60.0, ge=0, le=1e9, description="Rest between its blocks.")
    feedback: Feedback = "none"
    new_day: bool = Field(False, description="Start on the next day.")
    break_s: float = Field(0.0, ge=0, le=1e9, description="Rest before it starts.")


def combine_modalities(modalities: Iterable[str]) -> str:
    """Return the log's `modality` of a trial whose cues have these `modalities`: the only one, or `both`."""
    distinct_modalities = set(modalities)
    return distinct_modalities.pop() if len(distinct_modalities) == 1 else "both"
