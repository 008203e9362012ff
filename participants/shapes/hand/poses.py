"""Poses: rotation matrices [k, 3, 3]. The pose R moves the object's point p to R @ p in a fixed hand."""

import numpy as np
from numpy.typing import NDArray

Pose = NDArray[np.float64]

# The paper's two grasps. In the second, the object is rotated by 180° about its vertical axis.
FRONT_AND_REAR: Pose = np.array([np.eye(3), np.diag([-1.0, -1.0, 1.0])])
FRONT_AND_REAR.flags.writeable = False

_ROBERTS_CONSTANT = 1.2207440846057596  # the positive root of x**4 = x + 1


def generate_exploration_poses(pose_count: int) -> Pose:
    """Return the first `pose_count` poses of one low-discrepancy sequence that starts with FRONT_AND_REAR.

    Roberts's additive sequence fills the unit cube evenly, and Shoemake's map converts it to quaternions.
    """
    # FRONT_AND_REAR supplies the first 2 poses.
    sequence_indices = np.arange(max(pose_count - 2, 0))
    cube_points = (0.5 + sequence_indices[:, None] / _ROBERTS_CONSTANT ** np.arange(1, 4)) % 1
    first_radius, second_radius = np.sqrt(1 - cube_points[:, 0]), np.sqrt(cube_points[:, 0])
    first_angle, second_angle = np.pi * cube_points[:, 1], 2 * np.pi * cube_points[:, 2]
    scalar_parts = first_radius * np.sin(first_angle)
    vector_parts = np.column_stack(
        [
            first_radius * np.cos(first_angle),
            second_radius * np.sin(second_angle),
            second_radius * np.cos(second_angle),
        ]
    )
    # Convert each unit quaternion to its rotation matrix.
    skew_matrices = np.cross(np.eye(3), vector_parts[:, None])
    rotations = (
        np.eye(3) + 2 * scalar_parts[:, None, None] * skew_matrices + 2 * skew_matrices @ skew_matrices
    )
    return np.concatenate([FRONT_AND_REAR, rotations])[:pose_count]
