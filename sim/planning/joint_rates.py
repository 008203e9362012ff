"""The rates at which several tests all succeed in the same study."""

from collections.abc import Sequence

import numpy as np

from sim.core.arrays import BoolArray, FloatArray
from sim.planning.power_table import Row, estimate_success_rate, find_successes, infer_effect_direction
from sim.planning.rate_designs import RateOutcomes
from sim.simulation.outcomes import SIGN, SIGNIFICANT

JOINT_PREFIX = "joint_"  # of the columns of a power table that are for all of its tests together


def _infer_assurance_directions(outcomes: RateOutcomes) -> list[float]:
    """Return the sign that each test's effect must have to count towards assurance, if that was simulated.

    `outcomes` has an array [study, size, test, field] by rate name. The largest size decides.
    """
    if "assurance" not in outcomes:
        return []
    power_by_test = outcomes["power"][:, -1].swapaxes(0, 1).astype(float)
    assurance_by_test = outcomes["assurance"][:, -1].swapaxes(0, 1).astype(float)
    return list(map(infer_effect_direction, power_by_test, assurance_by_test, strict=True))


def build_joint_columns(outcomes: RateOutcomes, size_index: int) -> Row:
    """Return the power and any assurance of all tests together, with their intervals and failure counts.

    `outcomes` has an array [study, size, test, field] by rate name.
    """
    power_outcomes = outcomes["power"][:, size_index]
    any_directions = [0.0] * power_outcomes.shape[1]  # an effect of either sign is a success
    columns = estimate_success_rate(_combine_tests(power_outcomes, any_directions)).to_columns("power")
    if "assurance" in outcomes:
        directions = _infer_assurance_directions(outcomes)
        joint_outcomes = _combine_tests(outcomes["assurance"][:, size_index], directions)
        columns |= estimate_success_rate(joint_outcomes).to_columns("assurance")
    return columns


def find_joint_successes(outcomes: FloatArray, directions: Sequence[float]) -> BoolArray:
    """Return where every test in `outcomes` [..., test, field] succeeds in its direction.

    `directions` has the sign that each test's significant effect must have, or 0 for either sign.
    """
    successes_by_test = [
        find_successes(outcomes[..., test_index, :], direction)
        for test_index, direction in enumerate(directions)
    ]
    return np.asarray(np.all(successes_by_test, axis=0))


def _combine_tests(outcomes: FloatArray, directions: Sequence[float]) -> FloatArray:
    """Reduce `outcomes` [study, test, field] to one test, which is significant where all of them succeed.

    `directions` has the sign that each test's effect must have, or 0 for either. In the result [study,
    field], significance is NaN where that of any test is, and the other fields but the sign are the first
    test's.
    """
    joint_outcomes = outcomes[:, 0].copy()
    is_undefined = np.isnan(outcomes[..., SIGNIFICANT]).any(axis=1)
    joint_outcomes[:, SIGNIFICANT] = np.where(
        is_undefined, np.nan, find_joint_successes(outcomes, directions)
    )
    joint_outcomes[:, SIGN] = np.nan
    return joint_outcomes
