"""The keys under `participant` that apply to `CueTrials`."""

from typing import Annotated, Literal

from pydantic import Field

from sim.core.settings import Settings, define_setting
from sim.participants.distributions import NonNegative, Positive, Proportion, Range, Real, Value


class CueSense(Settings):
    """How one cue is measured."""

    noise: Positive = define_setting(..., "SD of one measurement at an acuity of 1, in the cue's units.")
    bias: Real = define_setting(0.0, "2IFC: how much greater the second interval must be to seem equal.")
    gain: Real = define_setting(1.0, "Multiplies the measurement. The observer does not know of it.")
    offset: Real = define_setting(0.0, "Is added to the measurement. The observer does not know of it.")
    noise_growth: NonNegative = define_setting(
        0.0, "w: the noise at s from `origin` is multiplied by √(1 + (w s)²)."
    )
    origin: Real = define_setting(
        0.0, "The stimulus value that `gain` leaves in place, and from which noise grows."
    )
    noise_together: Positive = define_setting(1.0, "Multiplies the noise when another cue is shown too.")
    noise_at: dict[str, Positive] = define_setting(
        {}, "Multiplies the noise at each named quality of the display."
    )


class Coupling(Settings):
    """The prior of Eq. 3, in units of the observer's own noise."""

    variance: Annotated[Value, Range(0, 1e9, open=True)] = define_setting(
        10.0, "Variance of the prior that a person arrives with, on each cue, over the noise's variance."
    )
    correlation: Annotated[Value, Range(-1, 1, open=True)] = define_setting(
        0.0, "Its tilt. The variance across the diagonal is variance × (1 − |correlation|)."
    )
    center: Literal["position", "origin"] = define_setting(
        "position", "Its centre: `position.mean` if there is a position prior, or else each cue's `origin`."
    )
    learning_rate: Annotated[Value, Range(0, 0.3)] = define_setting(
        0.0, "Step of online EM per stimulus, on trials with feedback. 0 turns all learning off."
    )
    rate_without_feedback: Proportion = define_setting(0.1, "Share of that step on trials without feedback.")
    window_s: Positive = define_setting(
        0.2, "Asynchrony at which the prior has widened by the noise's variance."
    )
    forgetting_per_day: NonNegative = define_setting(0.0, "Rate at which the prior relaxes to the first one.")


class CausalParameters(Settings):
    """The prior and the decision rule for whether cues have one cause."""

    common: Annotated[Value, Range(0, 1, open=True)] = define_setting(
        0.5, "Prior that two cues have one cause."
    )
    spread: Positive = define_setting(
        10.0, "Without other priors: the SD of each of two separate causes, over the noise's SD."
    )
    strategy: Literal["averaging", "selection", "matching"] = define_setting(
        "averaging", "Weigh the estimates by their posterior, take the likeliest, or sample one."
    )
    criterion: Positive = define_setting(
        10.0, "For observers who infer no causes: cues closer than this, in their unit, are called the same."
    )


class PositionPrior(Settings):
    """The observer's prior over position, in the cues' unit."""

    mean: Real = define_setting(0.0, "Its centre.")
    sd: Positive = define_setting(..., "Its SD.")
    tails: Annotated[Value, Range(0, 0.99)] = define_setting(0.0, "Share of the prior that is wider.")
    tails_width: Annotated[Value, Range(1)] = define_setting(5.0, "How many times as wide that share is.")


class DisparityPrior(Settings):
    """The observer's prior over the distance between separate causes, as after many small conflicts."""

    sd: Positive = define_setting(..., "SD of the difference between two, in the cues' unit.")


class Recalibration(Settings):
    """The adaptation of cues that are presented together."""

    rate: Proportion = define_setting(
        0.0, "After cues are shown together, each moves by this share of the way to its estimate. 0: off."
    )


class Answering(Settings):
    """How a percept becomes a response and a confidence rating."""

    motor_noise: NonNegative = define_setting(0.0, "SD of pointing, in the cues' unit.")
    detection_criterion: Real = define_setting(
        1.0, "Evidence for `present`, in SDs of the noise above no signal."
    )
    confidence_step: Positive = define_setting(0.6, "Evidence, in SDs of the noise, for each higher rating.")
    confidence_noise: NonNegative = define_setting(
        0.5, "SD of the evidence's further noise when it is rated."
    )


class UnitCausalInference(Settings):
    """The criterion for one unit."""

    criterion: Positive = define_setting(..., "In place of `causal.criterion`.")


class UnitAnswering(Settings):
    """The motor noise for one unit."""

    motor_noise: NonNegative = define_setting(..., "In place of `answering.motor_noise`.")


class UnitParameters(Settings):
    """The keys that are in the cues' unit, for the tasks whose cues have one particular unit."""

    causal: UnitCausalInference | None = Field(None, description="The criterion in this unit.")
    position: PositionPrior | None = Field(None, description="In place of `position`.")
    disparity: DisparityPrior | None = Field(None, description="In place of `disparity`.")
    answering: UnitAnswering | None = Field(None, description="The motor noise in this unit.")


UNIT_KEYS = ("causal.criterion", "position", "disparity", "answering.motor_noise")
"""The keys under `participant` that `UnitParameters` replaces."""
