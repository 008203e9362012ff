"""The device, the levels and the counterbalancing of Ernst (2007)."""

import math
from typing import NamedTuple

import numpy as np

from sim.core.arrays import BoolArray, FloatArray, IntArray
from sim.participants.interface import Cue
from sim.protocols.lab import Feedback

CUES = (Cue("luminance", "visual"), Cue("stiffness", "haptic"))
MODALITIES = ("visual", "haptic")
DIRECTIONS = ("congruent", "incongruent")
TEST_PHASES = ("pretest", "posttest")

# The device. A stimulus is the natural logarithm of its ratio to the standard, the middle of the range.
STANDARD_CD_M2 = 13.0
MAX_CD_M2 = 58.0
GREY_LEVEL_COUNT = 1024
STANDARD_N_MM = 0.15
MAX_N_MM = 0.65
MAX_LOG_RATIOS = (math.log(MAX_CD_M2 / STANDARD_CD_M2), math.log(MAX_N_MM / STANDARD_N_MM))
STANDARD_GREY_LEVEL = STANDARD_CD_M2 / MAX_CD_M2 * (GREY_LEVEL_COUNT - 1)
INTERVAL_S = 0.5
GAP_S = 0.25
PRESENTATION_S = 3 * INTERVAL_S + 2 * GAP_S

# Levels are [curve, level]. Unimodal levels, by cue, are log ratios, and bimodal levels are in JNDs.
_RANGE_FRACTIONS = np.array([[step / 6 for step in range(-6, 7) if step]])
UNIMODAL_LEVELS = [_RANGE_FRACTIONS * max_log_ratio for max_log_ratio in MAX_LOG_RATIOS]
BIMODAL_LEVELS = np.array([[step / 2 for step in range(-5, 6) if step]] * 2)
MAX_BIMODAL_LEVEL = float(BIMODAL_LEVELS.max())
NO_LEVELS = BIMODAL_LEVELS[:, :0].copy()


class ErnstSession(NamedTuple):
    """One of the five sessions."""

    phase: str
    day: int
    bimodal_levels: FloatArray | None = None  # tested along both diagonals; None: each cue is tested alone
    training_count: int = 0  # trials from the full length of the trained diagonal, mixed in
    feedback: Feedback = "none"
    break_s: float = 0.0  # after the same day's previous session


def assign_cue_orders(indices_in_group: IntArray) -> IntArray:
    """Return the index in `CUES` of the cue that is tested in each block, as [block, participant].

    The order alternates with every second participant, so that it is crossed with the sign of the trained
    correlation, which alternates with every participant.
    """
    first_cue_indices = indices_in_group // 2 % 2
    return np.array([first_cue_indices, 1 - first_cue_indices])


def compute_diagonals(jnds: FloatArray, is_positive: BoolArray) -> FloatArray:
    """Return each cue's step per unit of level [participant, direction, cue], which is ±1 JND.

    Direction 0 is the trained (congruent) diagonal of the luminance-stiffness plane, and 1 the other. `jnds`
    [participant, cue] are the just-noticeable differences, and `is_positive` [participant] is whether
    brighter is stiffer on the trained diagonal.
    """
    diagonals = jnds[:, None] * [[1, 1], [1, -1]]
    # Cue 1 is stiffness. Reversing its sign swaps the two diagonals.
    diagonals[~is_positive, :, 1] *= -1
    return np.asarray(diagonals)


def compute_max_spans(jnds: FloatArray) -> FloatArray:
    """Return the level [participant] at which a diagonal reaches the limit of the device's range.

    `jnds` [participant, cue] are just-noticeable differences as log ratios. A level moves both cues by that
    many JNDs, so the cue with the fewest JNDs in its range sets the limit.
    """
    return np.asarray((MAX_LOG_RATIOS / jnds).min(axis=1))
