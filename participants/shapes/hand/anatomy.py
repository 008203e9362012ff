"""The hand's geometry: the skeleton of GraspIt!'s HumanHand16DOF, with a capsule for each phalanx.

Of the 16 joints, the four abductions and the two at the thumb's base never move in a grasp. So each
digit flexes in one plane at two joints, and a finger's distal joint is coupled to its middle one.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from sim.core.arrays import FloatArray

_FINGER_JOINTS = product(("index", "middle", "ring", "little"), ("abd", "mcp", "pip"))
JOINTS = (
    *(f"{finger}_{joint}" for finger, joint in _FINGER_JOINTS),
    *(f"thumb_{joint}" for joint in ("cmc_abd", "cmc", "mcp", "ip")),
)
DIGIT_JOINTS = np.array([[1, 2], [4, 5], [7, 8], [10, 11], [14, 15]])  # [digit, 2]: its moving joints
MOVING_JOINTS = DIGIT_JOINTS.ravel()
LINK_COUNT = 14  # index to little finger and then the thumb, each from the palm outward
_LINK_DIGITS, _LINK_PHALANGES = np.divmod(np.arange(LINK_COUNT), 3)
DIP_PER_PIP = 0.6  # the angle of a finger's distal joint divided by that of its middle joint

# In the hand's frame, the fingers point along -x and close towards -y.
_LINK_RADIUS_MM = 10.0  # the only fitted value: to the angles that GraspIt! gives (docs/objects.md)
_KNUCKLES_MM = [
    (-140.06, 11.20, 36.42),
    (-145.66, 11.20, 8.40),
    (-145.66, 5.60, -19.61),
    (-134.46, -8.40, -42.02),
]
_THUMB_BASE_MM = (-50.62, -11.51, 18.93)
_THUMB_AXES = [(-0.1486, -0.9003, 0.4089), (0.2665, 0.3618, 0.8933), (-0.9522, 0.2418, 0.1862)]
_THUMB_METACARPAL_MM = 52.12
_PHALANX_LENGTHS_MM = np.array(
    [
        (43.19, 29.56, 25.35),
        (46.20, 30.99, 29.20),
        (39.12, 28.31, 24.48),
        (29.91, 21.10, 23.16),
        (40.76, 30, 0),
    ]
)

DIGIT_OPEN_ANGLES = np.radians([-10.0, -10, -10, -10, 0])  # [digit]: the initial angle of both joints
DIGIT_MAX_ANGLES = np.radians([[90.0, 90]] * 4 + [[90, 100]])  # [digit, 2]
SECOND_JOINT_OFFSETS = np.radians([0.0, 0, 0, 0, -5])  # [digit]: its flexion when its angle is 0
OPEN_ANGLES = np.zeros(len(JOINTS))  # [joint]
OPEN_ANGLES[DIGIT_JOINTS] = DIGIT_OPEN_ANGLES[:, None]

# The first column of each field of `HandPlacement.digit_table`. The first four fields have three columns.
BASE_COLUMN = 0
EXTENSION_COLUMN = 3
PAD_COLUMN = 6
LENGTHS_COLUMN = 9
OPEN_ANGLE_COLUMN = 12
MAX_ANGLES_COLUMN = 13  # and 14
JOINT_OFFSET_COLUMN = 15
COUPLING_COLUMN = 16


def build_rotation(axis: int, degrees: float) -> FloatArray:
    """Return the matrix of the right-handed rotation about the coordinate axis `axis`."""
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    # Rolling the rows and columns of the rotation about x (axis 0) gives that about y or z.
    return np.roll([[1, 0, 0], [0, cosine, -sine], [0, sine, cosine]], (axis, axis), axis=(0, 1))


def _build_digit_planes() -> FloatArray:
    """Return [digit, 3, 3] in the hand's frame: the base, and the directions of extension and of the pad.

    The digits are the four fingers and then the thumb. The pad is the side towards which a digit flexes.
    """
    left_vectors, _, right_vectors = np.linalg.svd(np.transpose(_THUMB_AXES))
    base_frame = left_vectors @ right_vectors  # the rotation that is nearest to the rounded axes
    # Each thumb frame follows by a Denavit-Hartenberg twist about x (0) and offset about z (2), in degrees.
    metacarpal_frame = base_frame @ build_rotation(0, 90) @ build_rotation(2, 49.5)
    phalanx_frame = metacarpal_frame @ build_rotation(0, 44) @ build_rotation(2, 5)
    thumb_joint = _THUMB_BASE_MM + _THUMB_METACARPAL_MM * metacarpal_frame[:, 0]
    # The fingers point along -x and close towards -y.
    finger_planes = [(knuckle, (-1, 0, 0), (0, -1, 0)) for knuckle in _KNUCKLES_MM]
    return np.array([*finger_planes, (thumb_joint, phalanx_frame[:, 0], phalanx_frame[:, 1])])


@dataclass(frozen=True, eq=False)
class HandPlacement:
    """The size and position of an unrotated object in the hand.

    Its properties describe the hand in the object's frame, so the hand is scaled and the object is not.
    """

    scale: float  # the object's size in the hand divided by its real size
    centre: FloatArray  # its origin, in the hand's frame
    axes: FloatArray  # its x, y and z as columns, in the hand's frame

    @property
    def radius(self) -> float:
        """The radius of the links, in millimetres."""
        return _LINK_RADIUS_MM / self.scale

    @cached_property
    def planes(self) -> FloatArray:
        """[digit, 3, 3]: the first moving joint, the direction of the extended digit, and that of its pad."""
        planes = _build_digit_planes()
        planes[:, 0] = (planes[:, 0] - self.centre) / self.scale
        return np.asarray(planes @ self.axes)

    @cached_property
    def lengths(self) -> FloatArray:
        """[digit, phalanx]: the length of each capsule's axis, in millimetres."""
        return np.asarray(_PHALANX_LENGTHS_MM / self.scale)

    @cached_property
    def digit_table(self) -> FloatArray:
        """[digit, column]: the input of `close_hand`, with the columns of the `*_COLUMN` constants.

        In order: the three vectors of `planes` (9 columns), the phalanx lengths (3), the open angle, the
        maximum angles (2), the second joint's offset, and the ratio of the distal to the middle joint's
        angle.
        """
        couplings = np.full(len(DIGIT_JOINTS), DIP_PER_PIP)
        angle_columns = [DIGIT_OPEN_ANGLES, DIGIT_MAX_ANGLES, SECOND_JOINT_OFFSETS]
        return np.column_stack([self.planes.reshape(-1, 9), self.lengths, *angle_columns, couplings])


# The object's length lies across the fingers, like a bottle's, and it is rolled so that they touch both its
# width and its height. It is as near to the palm as the open hand allows.
DEFAULT_PLACEMENT = HandPlacement(
    scale=0.67,
    centre=np.array([-162.0, -50.0, -4.0]),
    axes=np.array([[0, 0, 1], [0, -1, 0], [1, 0, 0]]) @ build_rotation(0, 45),
)
LINK_RADIUS_MM = DEFAULT_PLACEMENT.radius
LINK_LENGTHS_MM = DEFAULT_PLACEMENT.lengths[_LINK_DIGITS, _LINK_PHALANGES]
