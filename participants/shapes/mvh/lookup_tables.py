"""Precomputed geometry for the sampler. Lengths are in pixels."""

import numpy as np

from sim.core.arrays import FloatArray, IntArray
from sim.participants.shapes.mvh.sites import CELL_SIDE_PIXELS, CELLS_PER_AXIS
from sim.participants.shapes.rendering import VIEW_SIDE_PIXELS

MAX_SIZE = 40  # of a part's radius and of its half length, which are integers from 1
FACE_COUNT = 6  # of a part's bounding box, in the order -x, +x, -y, +y, -z, +z
DOCKS_PER_FACE = 18
DOCK_COUNT = FACE_COUNT * DOCKS_PER_FACE


def _build_half_chords() -> IntArray:
    """Return [radius, row + MAX_SIZE]: the half width of a pixel disc in a row counted from its centre."""
    radius, row = np.ogrid[: MAX_SIZE + 1, -MAX_SIZE:MAX_SIZE]
    # The first 0.5 moves to the row's centre, and the second rounds to the nearest integer.
    return np.asarray(np.sqrt(np.maximum(radius**2 - (row + 0.5) ** 2, 0)) + 0.5, np.int64)


def _build_disc_corners(half_chords: IntArray) -> tuple[IntArray, IntArray]:
    """Return the convex corners in one quadrant of each pixel disc, and their number [radius].

    The corners are [radius, corner, 2], each a half width and a half height, by increasing width.
    `half_chords` [radius, row + MAX_SIZE] is the half width of each row, which by symmetry is the half height
    of that column.
    """
    corners = np.zeros((MAX_SIZE + 1, MAX_SIZE, 2), np.int64)
    corner_counts = np.zeros(MAX_SIZE + 1, np.int64)
    for radius, half_heights in enumerate(half_chords[:, MAX_SIZE:]):
        columns = np.flatnonzero(np.diff(half_heights, append=0))  # after which the height decreases
        corner_counts[radius] = len(columns)
        corners[radius, : len(columns)] = np.column_stack([columns + 1, half_heights[columns]])
    return corners, corner_counts


def _build_dock_offsets() -> FloatArray:
    """Return [cylinder axis, coordinate, dock]: each dock's offset from a part's centre, in half extents.

    A dock is a point at which a child can attach to a part (a cylinder). Each face of the part's bounding
    box, in the order -x, +x, -y, +y, -z, +z, has a grid of six docks by three.
    """
    offsets = np.empty((3, 3, FACE_COUNT, DOCKS_PER_FACE))
    for cylinder_axis, face in np.ndindex(3, FACE_COUNT):
        normal_axis = face // 2
        long_axis = cylinder_axis if cylinder_axis != normal_axis else (cylinder_axis + 1) % 3
        short_axis = 3 - normal_axis - long_axis  # the remaining one of the axes 0, 1 and 2
        offsets[cylinder_axis, normal_axis, face] = 1 if face % 2 else -1
        # The centres of 6, and of 3, equal divisions of the range from -1 to 1.
        offsets[cylinder_axis, long_axis, face] = np.tile(np.arange(-5, 6, 2) / 6, 3)
        offsets[cylinder_axis, short_axis, face] = np.repeat(np.arange(-2, 3, 2) / 3, 6)
    return offsets.reshape(3, 3, DOCK_COUNT)


HALF_CHORDS = _build_half_chords()
DISC_CORNERS, DISC_CORNER_COUNTS = _build_disc_corners(HALF_CHORDS)
DOCK_OFFSETS = _build_dock_offsets()
# [dock, coordinate]: the outward normal of each dock's face.
DOCK_NORMALS = np.repeat(np.kron(np.eye(3, dtype=np.int64), [[-1], [1]]), DOCKS_PER_FACE, axis=0)

# [coordinate + MAX_SIZE]: the nearest boundary between pixels, or between cells, that is inside the field.
_COORDINATES = np.arange(-MAX_SIZE, VIEW_SIDE_PIXELS + MAX_SIZE + 1)
_CELL_COORDINATES = (_COORDINATES + CELL_SIDE_PIXELS // 2) // CELL_SIDE_PIXELS
PIXEL_BOUNDARIES = np.clip(_COORDINATES, 0, VIEW_SIDE_PIXELS).astype(np.uint32)
CELL_BOUNDARIES = np.clip(_CELL_COORDINATES, 0, CELLS_PER_AXIS).astype(np.uint32)
