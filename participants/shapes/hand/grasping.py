"""Grasps of shapes and of prototypes, by either engine."""

from functools import cache, partial
from importlib.metadata import version
from importlib.util import find_spec
from typing import Literal, get_args

import numpy as np

from sim.core.arrays import FloatArray
from sim.core.cache import compute_digest
from sim.core.errors import InputError
from sim.participants.shapes.hand.anatomy import (
    DEFAULT_PLACEMENT,
    JOINTS,
    LINK_LENGTHS_MM,
    LINK_RADIUS_MM,
    MOVING_JOINTS,
    HandPlacement,
)
from sim.participants.shapes.hand.bullet import open_distance_query
from sim.participants.shapes.hand.closing import close_hand, close_hand_compiled
from sim.participants.shapes.hand.distances import build_cylinder_solid, build_mesh_solid, find_nearest_points
from sim.participants.shapes.hand.kinematics import Touches, compute_link_frames, project_onto_skin
from sim.participants.shapes.hand.poses import Pose
from sim.participants.shapes.shape import Shape

HandEngine = Literal["compiled", "pybullet"]

TOUCH_RANGE_MM = 1.0  # a link senses a surface that is this near to its skin


def validate_engine(name: str) -> None:
    """Raise an InputError unless `name` is a hand engine that is installed."""
    if name not in get_args(HandEngine):
        raise InputError(f"unknown hand engine {name!r}; choose from {', '.join(get_args(HandEngine))}")
    if name == "pybullet" and find_spec("pybullet") is None:
        raise InputError(
            "the pybullet hand engine is not installed: run `pip install 'virtual-participants[physics]'` "
            "(which needs a C++ compiler), or set participant.hand.engine=compiled"
        )


def grasp_shape(
    shape: Shape, poses: Pose, engine: str = "compiled", placement: HandPlacement = DEFAULT_PLACEMENT
) -> FloatArray:
    """Return read-only joint angles [pose, 16] in radians, cached in memory and on disk.

    They are the angles at which the closing hand stops on `shape`, in each of the rotations `poses`
    [pose, 3, 3].
    """
    poses = _prepare_poses(poses)
    cache_key = compute_digest("angles", _get_engine_version(engine), poses, placement.digit_table)
    (angles,) = shape.load_or_compute_arrays(
        cache_key, lambda: (grasp_pieces(shape.vertices[shape.faces], poses, engine, placement),)
    )
    return angles


def grasp_cylinders(cylinders: FloatArray, poses: Pose, engine: str = "compiled") -> FloatArray:
    """Return joint angles [pose, 16] on `cylinders` [n, 6]: centre, radius, half length and axis index."""
    return grasp_pieces(np.array(cylinders, np.float64, order="C").reshape(-1, 6), poses, engine)


def grasp_pieces(
    pieces: FloatArray, poses: Pose, engine: str = "compiled", placement: HandPlacement = DEFAULT_PLACEMENT
) -> FloatArray:
    """Return joint angles [pose, 16] on triangles [n, 3, 3] or cylinders [n, 6], without caching.

    They are the angles, in radians, at which the closing hand stops on the object made of `pieces`, in each
    of the rotations `poses` [pose, 3, 3].
    """
    poses = _prepare_poses(poses)
    digit_angles = np.empty((len(poses), len(placement.digit_table), 2))  # two moving joints per digit
    if engine == "compiled":
        solid = build_mesh_solid(pieces) if pieces.ndim == 3 else build_cylinder_solid(pieces)
        close_hand_compiled(solid, poses, placement.digit_table, placement.radius, digit_angles)
    else:  # pybullet
        validate_engine(engine)
        with open_distance_query(pieces) as query:
            close_hand(query, poses, placement.digit_table, placement.radius, digit_angles)
    angles = np.zeros((len(poses), len(JOINTS)))
    angles[:, MOVING_JOINTS] = digit_angles.reshape(-1, len(MOVING_JOINTS))
    return angles


def compute_touches(shape: Shape, poses: Pose, engine: str = "compiled") -> Touches:
    """Return the contacts on the skin at the end of each grasp of `grasp_shape`, which are also cached."""
    poses = _prepare_poses(poses)
    cache_key = compute_digest("touches", _get_engine_version(engine), poses)
    return Touches(*shape.load_or_compute_arrays(cache_key, partial(_find_touches, shape, poses, engine)))


def _find_touches(shape: Shape, poses: Pose, engine: str) -> Touches:
    """Project the point of `shape` that is nearest to each link of the closed hand onto that link's skin."""
    frames = compute_link_frames(grasp_shape(shape, poses, engine), poses)
    # `frames` is [grasp, link, 4, 3]: each link's start, end, direction and pad direction.
    starts, directions = frames[:, :, 0], frames[:, :, 2]
    lengths = np.broadcast_to(LINK_LENGTHS_MM[:, None], (*frames.shape[:2], 1))
    # Each link's axis as 7 columns: start, direction and length.
    segments = np.ascontiguousarray(np.concatenate([starts, directions, lengths], axis=2).reshape(-1, 7))
    max_distance = LINK_RADIUS_MM + TOUCH_RANGE_MM
    distances_and_points = np.empty((*frames.shape[:2], 4))  # the distance, then the point's x, y and z
    solid = build_mesh_solid(shape.vertices[shape.faces])
    find_nearest_points(solid, segments, max_distance, distances_and_points.reshape(-1, 4))
    is_touching = distances_and_points[..., 0] < max_distance
    return project_onto_skin(frames, distances_and_points[..., 1:], is_touching)


def _prepare_poses(poses: Pose) -> Pose:
    """Return a validated, contiguous and writable copy, so that kernels are compiled for one array type."""
    poses = np.array(poses, np.float64, order="C")
    if poses.shape[1:] != (3, 3):
        raise ValueError(f"poses must be rotation matrices [k, 3, 3], not an array of shape {poses.shape}")
    return poses


@cache
def _get_engine_version(engine: str) -> str:
    """Return the part of a cache key that identifies `engine`, which is validated."""
    validate_engine(engine)
    return f"pybullet {version('pybullet')}" if engine == "pybullet" else engine
