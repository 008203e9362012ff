"""The keys under `participant.timing`, which apply to timed questions."""

from typing import Literal

from sim.core.settings import Settings, define_setting
from sim.participants.distributions import NonNegative, Positive, Proportion, Real

MULTIPLE_CUES_KEY = "both"  # in `bound_with` and `delay_s`: the trials that present several cues


class Timing(Settings):
    """The diffusion model of reaction times. Evidence is in SDs of its noise over one second."""

    model: Literal["race", "coactivation"] = define_setting(
        "race", "In a reaction to two signals: the faster of two channels answers, or their evidence adds."
    )
    bound: Positive = define_setting(0.6, "The evidence at which the answer is given.")
    bound_with: dict[str, Positive] = define_setting(
        {}, "In a choice: multiplies the bound when only the named cue is shown, or `both`."
    )
    bound_growth: Real = define_setting(
        0.0,
        "In a choice: the bound grows as this power of the display's noise. At 1 it is fixed in log odds.",
    )
    build_up: Positive = define_setting(
        1.0, "In a choice: by t seconds there is the evidence of t to this power. 1 is a steady stimulus."
    )
    non_decision_s: NonNegative = define_setting(
        0.25, "Mean time to sense and to move, which is added to the decision's."
    )
    non_decision_range_s: NonNegative = define_setting(0.0, "Width of that time's uniform distribution.")
    delay_s: dict[str, Real] = define_setting(
        {},
        "Further time before the named cue's evidence arrives. In a choice, `both` has a delay of its own.",
    )
    stray: Proportion = define_setting(
        0.0, "Share of trials with a press at any moment up to the deadline: anticipations and false alarms."
    )
