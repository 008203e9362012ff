"""GraspIt!'s rule for closing the hand (autoGrasp).

The rule accesses the object only through `query_distance`. `close_hand` runs as Python on any callable
that gives distances, and `close_hand_compiled` runs the same code on a `Solid`.

A digit's flexion is the angle, in radians, by which its joints have moved from the open hand.
"""

import math
from collections.abc import Callable
from typing import Any

from numba.extending import overload

from sim.core.arrays import FloatArray
from sim.core.jit import jit, jit_no_alloc
from sim.participants.shapes.hand.anatomy import (
    BASE_COLUMN,
    COUPLING_COLUMN,
    EXTENSION_COLUMN,
    JOINT_OFFSET_COLUMN,
    LENGTHS_COLUMN,
    MAX_ANGLES_COLUMN,
    OPEN_ANGLE_COLUMN,
    PAD_COLUMN,
)
from sim.participants.shapes.hand.distances import Solid, find_nearest_point
from sim.participants.shapes.hand.vectors import Vector, add_scaled, get_vector

Digit = tuple[tuple[Vector, Vector, Vector], Vector, float, float, float]
"""A digit's plane in the object's frame, phalanx lengths, open angle, second joint's offset and coupling."""

STEP_RAD = 0.01
CONTACT_MM = 0.1  # a smaller gap is a contact
_MAX_QUERY_GAP_MM = 30.0  # a query over a longer distance costs more than the steps that it saves


def query_distance(object_model: Any, start: Vector, direction: Vector, length: float, limit: float) -> float:
    """Return the distance from a link's axis to the object, or `limit` if that is less.

    The axis of the finger link extends from `start` for `length` along `direction`. `object_model` is a
    callable that takes the other four arguments.
    """
    return float(object_model(start, direction, length, limit))


@overload(query_distance, jit_options={"_nrt": False})  # type: ignore[typeddict-unknown-key]
def _compile_query_distance(object_model, start, direction, length, limit) -> Callable[..., float]:  # type: ignore[no-untyped-def]
    """Return the implementation of `query_distance` for kernels, in which the object is a `Solid`."""

    def query_solid(object_model, start, direction, length, limit):  # type: ignore[no-untyped-def]
        return find_nearest_point(object_model, start, direction, length, limit)[0]

    return query_solid


@jit
def close_hand_compiled(
    solid: Solid, poses: FloatArray, digit_table: FloatArray, radius: float, output_angles: FloatArray
) -> None:
    """Run `close_hand` on `solid`, as machine code.

    This closes the hand on the object in each of `poses` [pose, 3, 3], and writes the joint angles to
    `output_angles` [pose, digit, 2]. `digit_table` [digit, column] is the hand's geometry, and `radius` that
    of its links.
    """
    close_hand(solid, poses, digit_table, radius, output_angles)


@jit_no_alloc
def close_hand(
    object_model: Any, poses: FloatArray, digit_table: FloatArray, radius: float, output_angles: FloatArray
) -> None:
    """Write the final joint angles to `output_angles` [pose, digit, 2], for links of the given `radius`.

    All joints close at one rate. A contact stops its link's joint and the joints nearer to the palm. A
    finger's last two joints are coupled, so they stop together. `object_model` is what `query_distance`
    measures against, `poses` [pose, 3, 3] are its rotations, and `digit_table` [digit, column] is the hand's
    geometry. A digit's links are 0 to 2 from the palm, and a flexion is in radians from the open hand.
    """
    for pose in range(len(poses)):
        for digit_index in range(len(digit_table)):
            plane = (
                _rotate_inversely(poses, pose, get_vector(digit_table, digit_index, BASE_COLUMN)),
                _rotate_inversely(poses, pose, get_vector(digit_table, digit_index, EXTENSION_COLUMN)),
                _rotate_inversely(poses, pose, get_vector(digit_table, digit_index, PAD_COLUMN)),
            )
            lengths = get_vector(digit_table, digit_index, LENGTHS_COLUMN)
            open_angle = digit_table[digit_index, OPEN_ANGLE_COLUMN]
            joint_offset = digit_table[digit_index, JOINT_OFFSET_COLUMN]
            digit = plane, lengths, open_angle, joint_offset, digit_table[digit_index, COUPLING_COLUMN]
            # The flexion at which each of the two joints stops: at first its limit, then any earlier contact.
            first_stop = digit_table[digit_index, MAX_ANGLES_COLUMN] - open_angle
            second_stop = digit_table[digit_index, MAX_ANGLES_COLUMN + 1] - open_angle
            for link in (0, 2, 1):  # the tip usually touches first, which shortens the middle link's search
                if lengths[link] > 0:
                    max_flexion = first_stop if link == 0 else second_stop
                    flexion = _find_contact_flexion(
                        object_model, digit, radius, link, first_stop, max_flexion
                    )
                    if link == 0:
                        first_stop = flexion
                    else:
                        second_stop = flexion
            output_angles[pose, digit_index, 0] = open_angle + min(first_stop, second_stop)
            output_angles[pose, digit_index, 1] = open_angle + second_stop


@jit_no_alloc
def _rotate_inversely(poses: FloatArray, pose: int, vector: Vector) -> Vector:
    """Return `poses[pose].T @ vector`. Rotating the hand by the inverse replaces rotating the object."""
    x, y, z = vector
    return (
        poses[pose, 0, 0] * x + poses[pose, 1, 0] * y + poses[pose, 2, 0] * z,
        poses[pose, 0, 1] * x + poses[pose, 1, 1] * y + poses[pose, 2, 1] * z,
        poses[pose, 0, 2] * x + poses[pose, 1, 2] * y + poses[pose, 2, 2] * z,
    )


@jit_no_alloc
def _find_contact_flexion(
    object_model: Any, digit: Digit, radius: float, link: int, first_stop: float, max_flexion: float
) -> float:
    """Return the flexion at which `link` touches the object, or `max_flexion` if it does not.

    The first joint stops at the flexion `first_stop`. Steps that cannot produce a contact are skipped
    (conservative advancement), which does not change the result. After a step into the object, the contact is
    found by false position. A flexion is in radians from the open hand. `link` is 0 to 2 from the palm,
    `radius` is its radius in mm, and `coupling` is the ratio of the distal to the middle joint's angle.
    """
    _, lengths, _, _, coupling = digit
    # Upper bounds on the link's speed, in mm per radian, that is due to each joint.
    first_joint_speed = lengths[0]
    second_joint_speed = 0.0
    if link >= 1:
        first_joint_speed += lengths[1]
        second_joint_speed += lengths[1]
    if link == 2:
        first_joint_speed += lengths[2]
        second_joint_speed += (1 + coupling) * lengths[2]

    flexion = 0.0
    free_flexion, free_gap = 0.0, 0.0  # the last evaluation outside the object
    blocked_flexion, blocked_gap = math.inf, 0.0  # the last evaluation inside it
    while True:
        start, direction = _compute_link_axis(digit, link, min(flexion, first_stop), flexion)
        distance = query_distance(object_model, start, direction, lengths[link], radius + _MAX_QUERY_GAP_MM)
        gap = distance - radius
        if gap < CONTACT_MM and (gap >= 0 or flexion == 0):
            return flexion
        if gap < 0:
            blocked_flexion, blocked_gap = flexion, gap
        else:
            free_flexion, free_gap = flexion, gap
        bracket_width = blocked_flexion - free_flexion
        if free_flexion >= max_flexion or bracket_width < 1e-6:  # a tolerance in radians
            return free_flexion
        if blocked_flexion < math.inf:  # interpolate to a gap of half the contact distance
            flexion = free_flexion + bracket_width * (free_gap - CONTACT_MM / 2) / (free_gap - blocked_gap)
        else:  # advance by as many steps as cannot close the gap, and at least one
            speed = second_joint_speed + first_joint_speed if flexion < first_stop else second_joint_speed
            step_count = max(1, int((gap - CONTACT_MM) / (speed * STEP_RAD)))
            flexion = min(flexion + STEP_RAD * step_count, max_flexion)


@jit_no_alloc
def _compute_link_axis(
    digit: Digit, link: int, first_flexion: float, second_flexion: float
) -> tuple[Vector, Vector]:
    """Return the start and the direction of the axis of `link`, at these flexions of the digit's joints.

    `link` is 0 to 2 from the palm, and a flexion is in radians from the open hand. The digit moves in the
    plane of `extension`, its direction when straight, and `pad`, the direction in which it bends. The third
    joint's angle is `coupling` times the second's.
    """
    (start, extension, pad), lengths, open_angle, joint_offset, coupling = digit
    angle = open_angle + first_flexion
    second_angle = open_angle + second_flexion
    direction = extension
    for phalanx in range(link + 1):
        if phalanx > 0:
            start = add_scaled(start, lengths[phalanx - 1], direction)
            angle += second_angle + joint_offset if phalanx == 1 else coupling * second_angle
        extension_component = add_scaled((0.0, 0.0, 0.0), math.cos(angle), extension)
        direction = add_scaled(extension_component, math.sin(angle), pad)
    return start, direction
