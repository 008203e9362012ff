"""The sections of a `discrimination` protocol."""

from pydantic import Field

from sim.core.settings import Settings
from sim.protocols.analysis.selection import Names
from sim.protocols.scheduling.design import MAX_LEVELS, MAX_TRIALS, CrossedFactorsKey, Phase, PresentedCuesKey

DEFAULT_CONDITION_NAME = "main"


class Condition(Settings):
    """An entry under `conditions`: the stimuli of one psychometric curve."""

    cues: PresentedCuesKey = None
    noise: dict[str, float] = Field({}, description="SD of the noise that the display adds, by cue.")
    direction: dict[str, float] = Field({}, description="Each cue's step per unit of level. Default: 1.")
    conflict: float = Field(0.0, description="In the standard, the first cue minus the others.")
    asynchrony_s: float = Field(0.0, description="Between the two cues.")
    levels: list[float] | None = Field(None, max_length=MAX_LEVELS, description="In place of the protocol's.")
    by: CrossedFactorsKey = None


class PhaseTraining(Settings):
    """Trials between two random stimuli of one condition, which are not analysed."""

    condition: str
    trials: int = Field(ge=0, le=MAX_TRIALS)
    span: float = Field(gt=0, description="Their levels lie within this of the standard.")


class DiscriminationPhase(Phase):
    """An entry under `phases`, with the conditions that it tests and any training."""

    conditions: Names | None = Field(None, description="Those tested; [] for training alone. Default: all.")
    training: PhaseTraining | None = None
