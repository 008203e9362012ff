"""Forward kinematics, and conversion between points in the object's frame and coordinates on the skin."""

import math
from typing import NamedTuple

import numpy as np

from sim.core.arrays import BoolArray, FloatArray, IntArray
from sim.core.jit import jit
from sim.participants.shapes.hand.anatomy import (
    DEFAULT_PLACEMENT,
    DIGIT_JOINTS,
    DIP_PER_PIP,
    JOINTS,
    LINK_COUNT,
    LINK_LENGTHS_MM,
    LINK_RADIUS_MM,
    SECOND_JOINT_OFFSETS,
)
from sim.participants.shapes.hand.poses import Pose

_START, _END, _DIRECTION, _PAD = range(4)  # the rows of a link's frame


class Touches(NamedTuple):
    """The contacts on the skin. Each array is [grasp, link], and coordinates are 0 without a contact."""

    is_touching: BoolArray
    axial_mm: FloatArray  # from the link's joint; below 0 or beyond its length on the capsule's caps
    azimuth_rad: FloatArray  # about the link's axis; 0 is the centre of the pad


def compute_link_frames(angles: FloatArray, poses: Pose) -> FloatArray:
    """Return [grasp, link, 4, 3]: each link's start and end in mm, its direction, and that of its pad.

    A link is a phalanx, and its pad is the side that faces the object. `angles` [grasp, joint] are in
    radians, and `poses` [grasp, 3, 3] are the object's rotations.
    """
    # Contiguous, writable copies, so that the kernel is compiled for one array type.
    angles = np.array(angles, np.float64, order="C")
    poses = np.array(poses, np.float64, order="C")
    if angles.shape[1:] != (len(JOINTS),) or poses.shape != (len(angles), 3, 3):
        raise ValueError(f"expected angles [k, 16] and poses [k, 3, 3], not {angles.shape} and {poses.shape}")
    frames = np.empty((len(angles), LINK_COUNT, 4, 3))
    planes = DEFAULT_PLACEMENT.planes
    _fill_link_frames(
        angles, poses, DIGIT_JOINTS, planes, LINK_LENGTHS_MM, SECOND_JOINT_OFFSETS, DIP_PER_PIP, frames
    )
    return frames


@jit
def _fill_link_frames(
    angles: FloatArray,
    poses: Pose,
    digit_joints: IntArray,
    planes: FloatArray,
    link_lengths: FloatArray,
    joint_offsets: FloatArray,
    coupling: float,
    output_frames: FloatArray,
) -> None:
    """Write each link's start, end, direction and pad direction to `output_frames` [grasp, link, 4, 3].

    A link is a phalanx; a digit has up to three, from the palm outward. `digit_joints` [digit, 2] indexes a
    digit's moving joints in `angles` [grasp, joint], and `joint_offsets` [digit] is added to the second. The
    third joint's angle is `coupling` times the second's. `planes` [digit, 3, 3] has a digit's base and the
    directions in which it extends and bends. `poses` [grasp, 3, 3] are the object's rotations.
    """
    for grasp in range(len(angles)):
        link_angle = 0.0  # from the direction of the extended digit
        for link in range(len(link_lengths)):
            digit, phalanx = link // 3, link % 3
            if phalanx == 0:
                link_angle = angles[grasp, digit_joints[digit, 0]]
            elif phalanx == 1:
                link_angle += angles[grasp, digit_joints[digit, 1]] + joint_offsets[digit]
            else:
                link_angle += coupling * angles[grasp, digit_joints[digit, 1]]
            cosine, sine = math.cos(link_angle), math.sin(link_angle)
            for axis in range(3):
                base = extension = pad = 0.0  # the digit's plane, rotated by the inverse of the pose
                for row in range(3):
                    base += planes[digit, 0, row] * poses[grasp, row, axis]
                    extension += planes[digit, 1, row] * poses[grasp, row, axis]
                    pad += planes[digit, 2, row] * poses[grasp, row, axis]
                start = base if phalanx == 0 else output_frames[grasp, link - 1, _END, axis]
                direction = cosine * extension + sine * pad
                output_frames[grasp, link, _START, axis] = start
                output_frames[grasp, link, _END, axis] = start + link_lengths[link] * direction
                output_frames[grasp, link, _DIRECTION, axis] = direction
                output_frames[grasp, link, _PAD, axis] = cosine * pad - sine * extension


def compute_contact_points(frames: FloatArray, touches: Touches) -> FloatArray:
    """Return the points [grasp, link, 3] of `touches`. Only those with `touches.is_touching` are valid.

    `frames` is the result of `compute_link_frames`, and `touches` has coordinates on each link's skin.
    """
    skin_coordinates = np.array([touches.axial_mm, touches.azimuth_rad], np.float64)
    points = np.empty((len(frames), LINK_COUNT, 3))
    if skin_coordinates.shape[1:] != points.shape[:2]:
        actual_shape = list(skin_coordinates.shape[1:])
        raise ValueError(f"touches must be [{len(frames)}, {LINK_COUNT}], not {actual_shape}")
    _fill_contact_points(frames, skin_coordinates, LINK_LENGTHS_MM, LINK_RADIUS_MM, points)
    return points


@jit
def _fill_contact_points(
    frames: FloatArray,
    skin_coordinates: FloatArray,
    link_lengths: FloatArray,
    radius: float,
    output_points: FloatArray,
) -> None:
    """Write the point on each capsule at its `skin_coordinates` [axial or azimuth, grasp, link].

    A capsule of the given `radius` is the skin of one finger link. The axial coordinate is in mm from the
    link's start, and the azimuth in radians from its pad. `frames` [grasp, link, 4, 3] has the links'
    positions and directions, and `output_points` is [grasp, link, 3].
    """
    for grasp in range(len(frames)):
        for link in range(len(link_lengths)):
            axial_offset = min(max(skin_coordinates[0, grasp, link], -radius), link_lengths[link] + radius)
            # How far the point is beyond the cylindrical part, on a hemispherical cap.
            cap_offset = axial_offset - min(max(axial_offset, 0.0), link_lengths[link])
            section_radius = math.sqrt(max(radius * radius - cap_offset * cap_offset, 0.0))
            pad_offset = section_radius * math.cos(skin_coordinates[1, grasp, link])
            lateral_offset = section_radius * math.sin(skin_coordinates[1, grasp, link])
            frame = frames[grasp, link]
            for x in range(3):
                y, z = (x + 1) % 3, (x + 2) % 3  # for the cross product of the direction and the pad
                lateral = frame[_DIRECTION, y] * frame[_PAD, z] - frame[_DIRECTION, z] * frame[_PAD, y]
                output_points[grasp, link, x] = (
                    frame[_START, x]
                    + axial_offset * frame[_DIRECTION, x]
                    + pad_offset * frame[_PAD, x]
                    + lateral_offset * lateral
                )


def project_onto_skin(frames: FloatArray, points: FloatArray, is_touching: BoolArray) -> Touches:
    """Return the skin coordinates nearest to `points` [grasp, link, 3]; inverts `compute_contact_points`.

    The skin of each finger link is a capsule. `frames` [grasp, link, 4, 3] has each link's start, end,
    direction and pad direction. The coordinates are 0 where `is_touching` [grasp, link] is False.
    """
    starts, _, directions, pads = np.moveaxis(frames, 2, 0)
    offsets = points - starts
    axial_offsets = np.vecdot(offsets, directions)
    pad_offsets = np.vecdot(offsets, pads)
    lateral_offsets = np.vecdot(offsets, np.cross(directions, pads))
    cap_offsets = axial_offsets - np.clip(axial_offsets, 0, LINK_LENGTHS_MM)  # 0 beside the cylindrical part
    # 1e-12 prevents division by 0. The next line moves a point beyond a cap radially onto the cap.
    axis_distances = np.sqrt(cap_offsets**2 + pad_offsets**2 + lateral_offsets**2 + 1e-12)
    axial_offsets += cap_offsets * (LINK_RADIUS_MM / axis_distances - 1)
    azimuths = np.arctan2(lateral_offsets, pad_offsets)
    return Touches(is_touching, axial_offsets * is_touching, azimuths * is_touching)
