"""The keys under `participant.shapes`, which apply to `ObjectTrials`."""

from typing import Annotated, Literal

from sim.core.settings import Settings, define_setting
from sim.participants.distributions import NonNegative, Positive, Range, Value


class Shapes(Settings):
    """How objects are sensed, and how their categories are learned."""

    learner: Literal["mvh", "batch", "exemplar"] = define_setting(
        "mvh",
        "`mvh` learns prototypes trial by trial; `batch` is the paper's own noiseless simulation; "
        "`exemplar` remembers sensations and has no forward models.",
    )
    pixels_per_s: Annotated[Value, Range(0, 5000)] = define_setting(
        730.0, "Pixels read in a second, at random from the three views, at an acuity of 1."
    )
    pixel_noise: NonNegative = define_setting(0.3, "SD of the noise on a pixel of 0 or 1.")
    grasps_per_s: Annotated[Value, Range(0, 20)] = define_setting(
        1.53, "Grasps in a second of free exploration."
    )
    joint_noise_deg: NonNegative = define_setting(1.5, "SD of a felt joint angle, at an acuity of 1.")
    skin_noise_mm: NonNegative = define_setting(
        1.5, "SD of where on a finger a contact is felt, at an acuity of 1."
    )
    encoding: Annotated[Value, Range(0, 1000)] = define_setting(
        1.0,
        "Weight of a trial's evidence in memory: 1 is Eq. 5's, and 0 turns the MVH learner's learning off.",
    )
    steps_per_s: Annotated[Value, Range(0, 100)] = define_setting(
        1.0, "Iterations of the sampler for each part of a prototype, for each second with the object."
    )
    decision_noise: Positive = define_setting(
        4.4, "Temperature of the choice among prototypes, in log likelihood."
    )
    misalignment_deg: Annotated[Value, Range(-180, 180)] = define_setting(
        0.0, "Angle by which the visual forward model turns each view, wrongly, when the experiment starts."
    )
    realignment_days: Positive = define_setting(2.0, "Time in which that angle halves.")
    sensitivity: NonNegative = define_setting(
        8.0, "Exemplar learner: how fast similarity falls with distance."
    )
    response_scaling: NonNegative = define_setting(
        5.0, "Exemplar learner: power of the summed similarities in the choice; 1 matches probabilities."
    )
