"""What a fit assumes about the built-in observers' traits: their ranges, scales and start points.

The order of each table matters: of two traits that the trials confound, the earlier is fitted. A plug-in
observer declares its ranges in `Observer.free`, and a task in `Task.free_parameters`.
"""

from dataclasses import dataclass
from typing import NamedTuple

from sim.fitting.individual.likelihood.display_conditions import DISPLAY_NOISE_PREFIX
from sim.fitting.ranges import Bounds


@dataclass(frozen=True)
class RelativeRange:
    """A range from a scale divided by `divisor` to that scale multiplied by `factor`."""

    divisor: float
    factor: float

    def to_bounds(self, scale: float) -> Bounds:
        """Return the lower and the upper bound, in the unit of `scale`."""
        return scale / self.divisor, self.factor * scale


# The ranges of a cue's traits. A relative range refers to the span of the stimuli.
CUE_NOISE_RANGE = RelativeRange(500, 4)
QUALITY_MULTIPLIER_RANGE = (0.05, 50)  # of `noise_at`
JOINT_NOISE_RANGE = (0.25, 4)  # of `noise_together`
GAIN_RANGE = (0.25, 4)

# The traits that are free by default wherever the likelihood reads them.
CORE_RANGES: dict[str, Bounds | RelativeRange] = {
    "lapse": (1e-5, 0.5),
    "causal.common": (0.001, 0.999),
    "causal.criterion": RelativeRange(100, 4),
    "causal.spread": (0.3, 100),
    "coupling.variance": (0.1, 1000),
    "coupling.correlation": (0, 0.999),
    "answering.detection_criterion": (-3, 5),
    "disparity.sd": RelativeRange(100, 10),
    "position.sd": RelativeRange(200, 20),
}
# Free if some trial has an asynchrony, and relative to the largest one.
ASYNCHRONY_RANGES = {"coupling.window_s": RelativeRange(30, 30)}
MOTOR_NOISE_RANGE = RelativeRange(500, 1)
# Free if there are more than two stimulus values.
PRIOR_SHAPE_RANGES: dict[str, Bounds] = {"position.tails": (0.002, 0.95), "position.tails_width": (2, 200)}

PROBABILITY_TRAITS = ("causal.common",)  # searched on a linear scale, although their range is above 0
# The traits of the senses and the response. All others are the observer's beliefs.
SENSORY_TRAIT_PREFIXES = ("cues.", "lapse", "answering.", DISPLAY_NOISE_PREFIX)


class AlternativeStart(NamedTuple):
    """A start point near a local maximum that the likelihood often has."""

    required_trait: str  # the start applies only if this trait is free
    coordinates: dict[str, float]  # as fractions of the traits' ranges


ALTERNATIVE_STARTS = (
    AlternativeStart(
        "position.tails", {"position.sd": 0.25, "position.tails": 0.95, "position.tails_width": 0.55}
    ),
    AlternativeStart(
        "position.tails", {"position.sd": 0.55, "position.tails": 0.4, "position.tails_width": 0.2}
    ),
    AlternativeStart("disparity.sd", {"position.sd": 0.75, "disparity.sd": 0.8, "causal.common": 0.15}),
    AlternativeStart("disparity.sd", {"position.sd": 0.38, "disparity.sd": 0.3, "causal.common": 0.52}),
)


class OptionalMixtureComponent(NamedTuple):
    """A component of an observer's prior that a fit keeps only if the likelihood requires it."""

    weight_trait: str
    main_sd_trait: str  # the SD of the other component
    min_improvement: float  # in log likelihood


# Wide tails around a narrow centre can mimic a Gaussian, and `position.sd` would then be meaningless. The
# threshold is that of a likelihood-ratio test of the tails' two parameters at 5%.
PRIOR_TAILS = OptionalMixtureComponent("position.tails", "position.sd", 3.0)
