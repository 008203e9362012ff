"""The scene in which Erdogan, Yildirim & Jacobs (2015) ran GraspIt!, and the agreement with their angles."""

from itertools import product

import numpy as np
import trimesh
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation
from scipy.stats import spearmanr

from sim.participants.shapes.hand import MOVING_JOINTS
from sim.participants.shapes.hand.anatomy import HandPlacement, build_rotation
from sim.participants.shapes.shape import Shape

SLOT_OFFSETS = {
    "Bottom": (0, 0, -0.0228),
    "Front": (0.04, 0, 0),
    "Top": (-0.04, 0, 0.0228),
    "Ear": (-0.0266666, 0, 0.0304),
}
TO_HAND = Rotation.from_quat([0.270543, 0.653304, -0.270543, -0.653304], scalar_first=True).inv()
PLACEMENT = HandPlacement(0.8, TO_HAND.apply([0, 160, 90]), TO_HAND.as_matrix())
ROTATIONS = [build_rotation(axis, degrees) for axis, degrees in product(range(3), range(0, 360, 45))]
POSES = np.array([np.eye(3), *ROTATIONS][:24])


def load_shapes(reference_directory):
    """Return the 16 objects: one body with either of two parts in each of four slots."""

    def load_part(name, offset=(0, 0, 0)):
        mesh = trimesh.load_mesh(reference_directory / "graspit" / "models" / f"{name}.stl")
        return mesh.apply_translation(offset)

    body = load_part("Body")
    slot_parts = [
        (load_part(f"{slot}0", offset), load_part(f"{slot}1", offset))
        for slot, offset in SLOT_OFFSETS.items()
    ]
    meshes = [trimesh.util.concatenate([body, *parts]) for parts in product(*slot_parts)]
    return [Shape(1000 * mesh.vertices, mesh.faces) for mesh in meshes]


def measure_agreement(angles, reference_directory):
    """Return the median error in degrees, the fraction within 5°, and Spearman's rho of object distances."""
    angles_path = reference_directory / "graspit" / "data" / "haptic" / "JointAngles.txt"
    reference_angles = np.loadtxt(angles_path).reshape(16, 24, 16)
    errors_deg = np.degrees(np.abs(angles - reference_angles))[..., MOVING_JOINTS]
    rho = spearmanr(pdist(angles.reshape(16, -1)), pdist(reference_angles.reshape(16, -1))).statistic
    return np.median(errors_deg), np.mean(errors_deg <= 5), rho
