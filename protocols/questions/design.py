"""The sections of a `questions` protocol."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat, model_validator

from sim.core.errors import InputError
from sim.core.settings import Settings
from sim.protocols.analysis.selection import Names, ensure_list
from sim.protocols.scheduling.design import (
    MAX_LEVELS,
    CrossedFactorsKey,
    CueDesign,
    Phase,
    PresentedCuesKey,
    RepetitionsKey,
)

NumberList = Annotated[list[float], BeforeValidator(ensure_list), Field(min_length=1, max_length=MAX_LEVELS)]


class QuestionsCue(CueDesign):
    """An entry under `cues`, with the values at which it is presented."""

    values: NumberList = Field([0.0], description="Those of the cues on a trial are crossed.")
    quality: str | None = Field(
        None, description="The factor whose levels are qualities of its display; see `noise_at` of the cue."
    )


class TrialType(Settings):
    """An entry under `trial_types`: a set of stimuli and the questions about them."""

    ask: Names = Field(
        [],
        max_length=20,
        description="Questions, each with the cue that it is about if need be, as in `localise sound`.",
    )
    cues: PresentedCuesKey = None
    values: dict[str, NumberList] = Field({}, description="In place of a cue's own.")
    disparity: NumberList | None = Field(
        None,
        description="In place of crossing the cues: the first lies half of this below each of its values, "
        "and the others half of it above.",
    )
    noise: dict[str, NonNegativeFloat] = Field(
        {}, description="SD of the noise that the display adds, by cue."
    )
    asynchrony_s: float = Field(
        0.0, description="Between the cues: how much later the first one listed comes."
    )
    times: RepetitionsKey = Field(1, description="Trials of each stimulus per repetition.")
    by: CrossedFactorsKey = None


class ResponseScale(Settings):
    """The possible responses to `localise`: the bounds of a slider, or discrete positions."""

    low: float | None = None
    high: float | None = None
    positions: NumberList | None = Field(None, description="The answer is the nearest of these.")

    @model_validator(mode="after")
    def _validate_scale_type(self) -> Self:
        """Require either ascending bounds or positions."""
        if self.positions:
            is_valid = self.low is None and self.high is None
        else:
            is_valid = self.low is not None and self.high is not None and self.low < self.high
        if not is_valid:
            raise InputError("set either `low` and a greater `high`, or `positions`")
        return self


class QuestionsPhase(Phase):
    """An entry under `phases`, with the trial types that it presents."""

    trial_types: Names | None = Field(None, min_length=1, description="Those in it. Default: all.")
