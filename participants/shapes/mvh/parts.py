"""The geometry and the prior of a prototype's parts. Lengths are in pixels.

A part is a cylinder (parent, dock, radius, half length, axis), attached at one of the docks on its parent's
bounding box. The root part has the parent -1, and its `dock` is the flat index of its centre.

Kernels index arrays with unsigned integers, for which numba omits its check for negative indices.
"""

import math
from typing import Any

import numpy as np

from sim.core.arrays import IntArray
from sim.core.jit import jit_no_alloc
from sim.participants.shapes.mvh.lookup_tables import (
    CELL_BOUNDARIES,
    DOCK_COUNT,
    DOCK_NORMALS,
    DOCK_OFFSETS,
    DOCKS_PER_FACE,
    FACE_COUNT,
    MAX_SIZE,
    PIXEL_BOUNDARIES,
)
from sim.participants.shapes.mvh.workspace import Workspace
from sim.participants.shapes.rendering import VIEW_SIDE_PIXELS

ALPHA = 1.0  # Eq. 4: the cost of an edge per free dock of the parent
LOG_CYLINDER_COUNT = float(np.log(MAX_SIZE * MAX_SIZE * 3))  # Eq. 3: of radii, half lengths and axes
FIELD_CENTRE_INDEX = (VIEW_SIDE_PIXELS // 2) * (
    VIEW_SIDE_PIXELS**2 + VIEW_SIDE_PIXELS + 1
)  # as a root's dock

Part = tuple[int, int, int, int, int]
Point = tuple[int, int, int]
Span = tuple[Any, Any]  # the unsigned start and stop of a range of indices


@jit_no_alloc
def get_part(parts: IntArray, index: int) -> Part:
    """Return the row `index` of `parts` as the tuple (parent, dock, radius, half length, axis)."""
    return parts[index, 0], parts[index, 1], parts[index, 2], parts[index, 3], parts[index, 4]


@jit_no_alloc
def get_half_extents(part: Part) -> Point:
    """Return half the size of the part's bounding box along x, y and z."""
    _, _, radius, half_length, axis = part
    return (
        half_length if axis == 0 else radius,
        half_length if axis == 1 else radius,
        half_length if axis == 2 else radius,
    )


@jit_no_alloc
def get_pixel_span(centre: int, half_width: int) -> Span:
    """Return the pixels within `half_width` of `centre`, clipped to the field.

    The result is the (start, stop) of their indices. The table that clips is indexed by a coordinate plus
    `MAX_SIZE`, which is never negative.
    """
    start = PIXEL_BOUNDARIES[np.uint32(centre - half_width + MAX_SIZE)]
    stop = PIXEL_BOUNDARIES[np.uint32(centre + half_width + MAX_SIZE)]
    return start, stop


@jit_no_alloc
def get_cell_span(centre: int, half_width: int) -> Span:
    """Return the cells whose centres are within `half_width` pixels of `centre`, clipped to the field.

    The result is the (start, stop) of their indices along one axis. The table that converts pixels to cells
    is indexed by a coordinate plus `MAX_SIZE`.
    """
    start = CELL_BOUNDARIES[np.uint32(centre - half_width + MAX_SIZE)]
    stop = CELL_BOUNDARIES[np.uint32(centre + half_width + MAX_SIZE)]
    return start, stop


@jit_no_alloc
def compute_centre(workspace: Workspace, part: Part) -> Point:
    """Return the centre of `part`. A child touches its parent's face, and is centred over its dock.

    `part` is a cylinder (parent, dock, radius, half length, axis), and the centre is in pixels. A dock is an
    attachment point on a part's bounding box. The root has the parent -1, and the flat index of its centre in
    place of a dock.
    """
    if part[0] < 0:
        flat_index = part[1]
        return (
            flat_index // (VIEW_SIDE_PIXELS * VIEW_SIDE_PIXELS),
            flat_index // VIEW_SIDE_PIXELS % VIEW_SIDE_PIXELS,
            flat_index % VIEW_SIDE_PIXELS,
        )
    parent, dock = np.uint32(part[0]), np.uint32(part[1])
    dock_positions = workspace["dock_positions"]
    half_x, half_y, half_z = get_half_extents(part)
    return (
        dock_positions[parent, 0, dock] + DOCK_NORMALS[dock, 0] * half_x,
        dock_positions[parent, 1, dock] + DOCK_NORMALS[dock, 1] * half_y,
        dock_positions[parent, 2, dock] + DOCK_NORMALS[dock, 2] * half_z,
    )


@jit_no_alloc
def find_covered_docks(workspace: Workspace, part: Part, centre: Point) -> int:
    """Return a bit mask of the docks that `part` would cover on its parent's face.

    `part` is a cylinder (parent, dock, radius, half length, axis) at `centre`. A dock is an attachment point
    on a part's bounding box. Docks are numbered face by face, and bit i is the face's dock i.
    """
    dock_positions = workspace["dock_positions"]
    half_x, half_y, half_z = get_half_extents(part)
    parent = np.uint32(part[0])
    first_dock = part[1] // DOCKS_PER_FACE * DOCKS_PER_FACE
    covered_docks = 0
    for bit in range(DOCKS_PER_FACE):
        dock = np.uint32(first_dock + bit)
        is_covered = (
            (abs(dock_positions[parent, 0, dock] - centre[0]) <= half_x)
            & (abs(dock_positions[parent, 1, dock] - centre[1]) <= half_y)
            & (abs(dock_positions[parent, 2, dock] - centre[2]) <= half_z)
        )
        covered_docks |= is_covered << bit
    return covered_docks


@jit_no_alloc
def attach_part(workspace: Workspace, part_index: int, part: Part, centre: Point) -> float:
    """Add `part` to the prototype in `workspace`, and return the part's log prior (Eqs. 3 and 4).

    A dock is an attachment point on a part's bounding box. The docks of `part` are stored in the row
    `part_index`, and the parent's docks under `part` become occupied. `occupied_docks` [part, face] has one
    bit per dock. The root has the parent -1.
    """
    parent, parent_dock, _, _, axis = part
    half_extents = get_half_extents(part)
    dock_positions = workspace["dock_positions"]
    occupied_docks = workspace["occupied_docks"]
    for coordinate in range(3):
        for dock in range(DOCK_COUNT):
            # Round to the nearest pixel.
            offset = math.floor(DOCK_OFFSETS[axis, coordinate, dock] * half_extents[coordinate] + 0.5)
            dock_positions[part_index, coordinate, dock] = centre[coordinate] + offset
    for face in range(FACE_COUNT):
        occupied_docks[part_index, face] = 0
    free_dock_count = 0
    if parent >= 0:
        for dock in range(DOCK_COUNT):
            occupied_bit = (occupied_docks[parent, dock // DOCKS_PER_FACE] >> (dock % DOCKS_PER_FACE)) & 1
            free_dock_count += 1 - occupied_bit
        occupied_docks[parent, parent_dock // DOCKS_PER_FACE] |= find_covered_docks(workspace, part, centre)
    return -ALPHA * free_dock_count - LOG_CYLINDER_COUNT
