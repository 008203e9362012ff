"""A 16-joint hand that grasps shapes and prototypes. Lengths are millimetres in the object's frame."""

from sim.participants.shapes.hand.anatomy import (
    JOINTS,
    LINK_COUNT,
    LINK_LENGTHS_MM,
    LINK_RADIUS_MM,
    MOVING_JOINTS,
    OPEN_ANGLES,
)
from sim.participants.shapes.hand.grasping import (
    HandEngine,
    compute_touches,
    grasp_cylinders,
    grasp_shape,
    validate_engine,
)
from sim.participants.shapes.hand.kinematics import Touches, compute_contact_points, compute_link_frames
from sim.participants.shapes.hand.poses import FRONT_AND_REAR, Pose, generate_exploration_poses

__all__ = [
    "FRONT_AND_REAR",
    "JOINTS",
    "LINK_COUNT",
    "LINK_LENGTHS_MM",
    "LINK_RADIUS_MM",
    "MOVING_JOINTS",
    "OPEN_ANGLES",
    "HandEngine",
    "Pose",
    "Touches",
    "compute_contact_points",
    "compute_link_frames",
    "compute_touches",
    "generate_exploration_poses",
    "grasp_cylinders",
    "grasp_shape",
    "validate_engine",
]
