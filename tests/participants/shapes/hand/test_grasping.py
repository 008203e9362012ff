"""The hand, against brute force, GraspIt! and pybullet."""

import os
import tracemalloc
from importlib.util import find_spec

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from sim.core.errors import InputError
from sim.participants.shapes import hand
from sim.participants.shapes.hand import anatomy, bullet, closing, grasping
from sim.participants.shapes.shape import Shape
from sim.protocols.stimuli.fribbles import generate_fribbles
from tests.participants.shapes.hand import graspit

POSES = hand.generate_exploration_poses(6)
CYLINDERS = np.array([[0, 0, 0, 28, 52, 0], [10, 30, 0, 12, 20, 1], [-20, 0, -24, 14, 16, 2.0]])
needs_pybullet = pytest.mark.skipif(
    not find_spec("pybullet") and not os.environ.get("CI"),  # in CI, these tests fail without it
    reason="pybullet is not installed; it is the `physics` extra",
)


def to_mesh(cylinders):
    meshes = []
    for *centre, radius, half_length, axis in cylinders:
        half_axis = half_length * np.eye(3)[int(axis)]
        segment = [centre - half_axis, centre + half_axis]
        meshes.append(trimesh.creation.cylinder(radius, segment=segment, sections=128))
    return trimesh.util.concatenate(meshes)


def compute_gaps(angles, poses, cylinders):
    """Return the distance [grasp, digit, phalanx] from the skin to `cylinders`, by brute force."""
    frames = hand.compute_link_frames(angles, poses)
    axis_points = np.linspace(frames[:, :, 0], frames[:, :, 1], 100)
    distances = []
    for *centre, radius, half_length, axis in cylinders:
        offsets = np.roll(axis_points - centre, -int(axis), axis=-1)
        axial_excess = np.abs(offsets[..., 0]) - half_length
        radial_excess = np.linalg.norm(offsets[..., 1:], axis=-1) - radius
        distances.append(np.hypot(np.maximum(axial_excess, 0), np.maximum(radial_excess, 0)))
    link_gaps = np.min(distances, axis=(0, 1)) - hand.LINK_RADIUS_MM
    # The thumb has no third phalanx.
    return np.pad(link_gaps, [(0, 0), (0, 1)], constant_values=np.inf).reshape(-1, 5, 3)


def close_stepwise(cylinders, pose, step_rad=0.0005):
    """Apply the closing rule literally: all joints move by `step_rad`, and a contact stops proximal ones."""
    angles = hand.OPEN_ANGLES.copy()
    is_moving = np.ones((5, 2), bool)
    while is_moving.any():
        is_touching = compute_gaps(angles[None], pose[None], cylinders)[0] < closing.CONTACT_MM
        is_moving &= angles[anatomy.DIGIT_JOINTS] < anatomy.DIGIT_MAX_ANGLES
        is_moving &= ~np.column_stack([is_touching.any(axis=1), is_touching[:, 1:].any(axis=1)])
        angles[anatomy.DIGIT_JOINTS] += step_rad * is_moving
    return angles


def test_closing_rule_matches_stepwise_reference():
    expected = np.array([close_stepwise(CYLINDERS, pose) for pose in POSES[1:3]])
    assert np.abs(hand.grasp_cylinders(CYLINDERS, POSES[1:3]) - expected).max() < 0.005


def test_empty_hand_closes_moving_joints_fully():
    (angles,) = hand.grasp_cylinders(np.empty((0, 6)), POSES[:1])
    assert np.degrees(angles) == pytest.approx([0, 90, 90] * 4 + [0, 0, 90, 100])


@given(st.integers(0, 10**6))
def test_digits_stop_at_surface_or_joint_limit(seed):
    rng = np.random.default_rng(seed)
    cylinders = np.column_stack([rng.uniform(-15, 15, (3, 3)), rng.uniform(5, 25, (3, 2)), [0, 1, 2]])
    poses = Rotation.random(2, rng).as_matrix()
    angles = hand.grasp_cylinders(cylinders, poses)
    gaps = compute_gaps(angles, poses, cylinders)
    is_at_limit = np.isclose(angles[:, anatomy.DIGIT_JOINTS], anatomy.DIGIT_MAX_ANGLES).all(axis=2)
    assert gaps.min() > -0.02
    assert (is_at_limit | (gaps.min(axis=2) < closing.CONTACT_MM + 0.02)).all()


def test_mesh_of_cylinders_gives_same_angles():
    mesh_angles = grasping.grasp_pieces(to_mesh(CYLINDERS).triangles, POSES)
    assert np.degrees(np.abs(mesh_angles - hand.grasp_cylinders(CYLINDERS, POSES))).max() < 0.5


def test_pose_equals_rotating_object():
    triangles = to_mesh(CYLINDERS).triangles
    rotated_mesh_angles = grasping.grasp_pieces(triangles @ POSES[4].T, POSES[:1])
    assert rotated_mesh_angles == pytest.approx(grasping.grasp_pieces(triangles, POSES[4:5]), abs=2e-3)


def test_contact_points_lie_on_surface():
    mesh = trimesh.creation.icosphere(4, 50)
    sphere = Shape(mesh.vertices, mesh.faces)
    frames = hand.compute_link_frames(hand.grasp_shape(sphere, POSES), POSES)
    touches = hand.compute_touches(sphere, POSES)
    contact_points = hand.compute_contact_points(frames, touches)[touches.is_touching]
    surface_distances = np.linalg.norm(contact_points, axis=1) - 50
    assert touches.is_touching.sum() >= 4 * len(POSES)
    assert surface_distances.min() > -0.1
    assert surface_distances.max() < grasping.TOUCH_RANGE_MM


def test_exploration_poses_are_uniform_prefix_stable_rotations():
    poses = hand.generate_exploration_poses(500)
    assert np.allclose(poses @ poses.transpose(0, 2, 1), np.eye(3)) and np.allclose(np.linalg.det(poses), 1)
    assert np.abs(poses.mean(axis=0)).max() < 0.03
    assert np.array_equal(poses[:6], POSES) and np.array_equal(poses[:2], hand.FRONT_AND_REAR)


def test_angles_agree_with_graspit(reference):
    angles = [
        grasping.grasp_pieces(shape.vertices[shape.faces], graspit.POSES, placement=graspit.PLACEMENT)
        for shape in graspit.load_shapes(reference)
    ]
    median_error_deg, fraction_within_5_deg, rho = graspit.measure_agreement(np.array(angles), reference)
    assert median_error_deg <= 1.5
    assert fraction_within_5_deg >= 0.8
    assert rho >= 0.9


@needs_pybullet
@pytest.mark.parametrize("geometry", ["fribble", "concave", "cylinders", "many cylinders"])
def test_engines_agree(geometry):
    shape = generate_fribbles(0)[13]
    pieces = {
        "fribble": shape.vertices[shape.faces],
        "concave": np.array(trimesh.creation.annulus(50, 60, 30).triangles),
        "cylinders": CYLINDERS,
        "many cylinders": np.vstack([[[0, 0, 0, 2, 2, 0]] * 17, CYLINDERS]),  # Bullet's compounds hold 16
    }[geometry]
    errors_deg = np.degrees(
        np.abs(grasping.grasp_pieces(pieces, POSES, "pybullet") - grasping.grasp_pieces(pieces, POSES))
    )
    assert np.quantile(errors_deg[:, hand.MOVING_JOINTS], 0.9) < 0.2


@needs_pybullet
def test_pybullet_splits_large_mesh_and_removes_bodies():
    distant_triangles = np.tile(1000 + np.eye(3), (44_000, 1, 1))
    box = np.array(trimesh.creation.box([100, 60, 60]).triangles)
    angles = grasping.grasp_pieces(np.concatenate([distant_triangles, box]), POSES[:1], "pybullet")
    assert angles == pytest.approx(grasping.grasp_pieces(box, POSES[:1]), abs=3e-3)
    pybullet, client_id = bullet._connect_client()
    assert pybullet.getNumBodies(physicsClientId=client_id) == 0


@needs_pybullet
def test_pybullet_does_not_leak_meshes():
    triangles = np.array(trimesh.creation.icosphere(3, 50).triangles)
    grasping.grasp_pieces(triangles, POSES[:0], "pybullet")
    tracemalloc.start()
    for _ in range(10):
        grasping.grasp_pieces(triangles, POSES[:0], "pybullet")
    allocated_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert allocated_bytes < 5 * triangles.nbytes  # the last mesh's floats, and not ten meshes'


def test_unavailable_engine_is_rejected_with_remedy(monkeypatch):
    monkeypatch.setattr(grasping, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"virtual-participants\[physics\]"):
        hand.grasp_cylinders(CYLINDERS, POSES, "pybullet")
    with pytest.raises(InputError, match="unknown hand engine 'bullet'"):
        hand.grasp_cylinders(CYLINDERS, POSES, "bullet")
