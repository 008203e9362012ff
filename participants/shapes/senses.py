"""Noisy visual and haptic samples of an object.

The number of samples is proportional to the exposure, so the noise at each location decreases with it.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.core.arrays import BoolArray, FloatArray
from sim.participants.interface import Modality
from sim.participants.population import Traits
from sim.participants.shapes import hand
from sim.participants.shapes.shape import Shape
from sim.participants.streams import Streams

MAX_ACUITY = 4.0  # a higher visual acuity would use more memory and change no result
POSES = hand.generate_exploration_poses(64)  # the orientations in which an object can be grasped


class PixelSamples(NamedTuple):
    """The pixels that are read on one trial."""

    pixel_indices: NDArray[np.intp]  # into the flattened views
    is_filled: BoolArray
    error_probability: float  # that an entry of `is_filled` is inverted


class GraspSamples(NamedTuple):
    """The grasps of one trial, as they are sensed."""

    pose_indices: NDArray[np.intp]  # into POSES
    angles: FloatArray  # [grasp, joint], in radians
    touches: hand.Touches


class Sensation(NamedTuple):
    """The samples of one trial. A sense that the trial does not use is None."""

    visual: PixelSamples | None
    haptic: GraspSamples | None


@lru_cache(maxsize=1024)
def compute_noiseless_grasps(shape: Shape, engine: str) -> tuple[FloatArray, hand.Touches]:
    """Return the joint angles and the touches of grasping `shape` in each of `POSES`."""
    return hand.grasp_shape(shape, POSES, engine), hand.compute_touches(shape, POSES, engine)


def round_stochastically(value: float, rng: np.random.Generator) -> int:
    """Round the non-negative `value` up or down at random, so that the expected result is `value`."""
    return int(value + rng.random())


class ObjectSenses:
    """One participant's vision and touch."""

    def __init__(self, traits: Traits, streams: Streams, engine: str) -> None:
        """Read the sampling rates and the noise levels from `traits`.

        `traits` has the participant's parameter values by key, and `streams` one random generator per
        purpose. `engine` names the hand's collision engine.
        """
        self._streams = streams
        self._engine = engine
        self._pixels_per_s = traits["shapes.pixels_per_s"]
        self._grasps_per_s = traits["shapes.grasps_per_s"]
        # Noise decreases with the square root of the sample count, so this factor divides it by the acuity.
        self._visual_rate_factor = min(traits["vision.acuity"], MAX_ACUITY) ** 2
        pixel_noise = traits["shapes.pixel_noise"]
        # A pixel of 0 or 1 is inverted if its noise takes it across 0.5.
        self._pixel_error_probability = (
            math.erfc(0.5 / pixel_noise / math.sqrt(2)) / 2 if pixel_noise else 0.0
        )
        self.joint_noise_rad = float(np.radians(traits["shapes.joint_noise_deg"])) / traits["touch.acuity"]
        self.skin_noise_mm = traits["shapes.skin_noise_mm"] / traits["touch.acuity"]

    def compute_effective_exposure_s(self, modality: Modality, exposure_s: float) -> float:
        """Return the exposure that gives as many samples at an acuity of 1; for "both", the longer one."""
        rate_factors = {
            "visual": self._visual_rate_factor,
            "haptic": 1.0,
            "both": max(self._visual_rate_factor, 1.0),
        }
        return exposure_s * rate_factors[modality]

    def sense_object(self, shape: Shape, modality: Modality, exposure_s: float) -> Sensation:
        """Return the samples of `shape` from `exposure_s` seconds in `modality`."""
        return Sensation(
            visual=self._sample_pixels(shape, exposure_s) if modality != "haptic" else None,
            haptic=self._sample_grasps(shape, exposure_s) if modality != "visual" else None,
        )

    def _sample_pixels(self, shape: Shape, exposure_s: float) -> PixelSamples:
        """Read random pixels of the views of `shape`, with errors."""
        rng = self._streams["looking"]
        expected_count = self._pixels_per_s * self.compute_effective_exposure_s("visual", exposure_s)
        pixel_count = round_stochastically(expected_count, rng)
        pixel_indices = rng.integers(shape.views.size, size=pixel_count)
        is_filled = shape.views.take(pixel_indices) > 0
        error_count = rng.binomial(pixel_count, self._pixel_error_probability)
        is_filled[:error_count] ^= True  # the pixels are already in random order
        return PixelSamples(pixel_indices, is_filled, self._pixel_error_probability)

    def _sample_grasps(self, shape: Shape, exposure_s: float) -> GraspSamples:
        """Grasp `shape` in random poses, with noise on the joint angles and the contact locations."""
        rng = self._streams["grasping"]
        grasp_count = round_stochastically(self._grasps_per_s * exposure_s, rng)
        pose_indices = (len(POSES) * rng.random(grasp_count)).astype(np.intp)
        true_angles, true_touches = compute_noiseless_grasps(shape, self._engine)
        axial_errors_mm, lateral_errors_mm = rng.normal(
            0, self.skin_noise_mm, (2, grasp_count, hand.LINK_COUNT)
        )
        angle_errors = rng.normal(0, self.joint_noise_rad, (grasp_count, len(hand.JOINTS)))
        touches = hand.Touches(
            true_touches.is_touching.take(pose_indices, 0),
            true_touches.axial_mm.take(pose_indices, 0) + axial_errors_mm,
            true_touches.azimuth_rad.take(pose_indices, 0) + lateral_errors_mm / hand.LINK_RADIUS_MM,
        )
        return GraspSamples(pose_indices, true_angles.take(pose_indices, 0) + angle_errors, touches)
