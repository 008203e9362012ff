"""A part's gain: the amount that it adds to the log likelihood of Eq. 5.

A part changes the likelihood only at the sites that earlier parts do not cover. The summed-area tables of
the evidence at those sites give the gain without rendering the part.

`axial` is the coordinate along a cylinder's axis, and `u` and `v` are the other two in order.
"""

import numpy as np

from sim.core.jit import jit_no_alloc
from sim.participants.shapes.mvh.forward_model import get_cell_half_chord
from sim.participants.shapes.mvh.lookup_tables import (
    DISC_CORNER_COUNTS,
    DISC_CORNERS,
    DOCKS_PER_FACE,
    MAX_SIZE,
)
from sim.participants.shapes.mvh.parts import (
    Part,
    Point,
    Span,
    compute_centre,
    find_covered_docks,
    get_cell_span,
    get_pixel_span,
)
from sim.participants.shapes.mvh.workspace import Workspace
from sim.participants.shapes.rendering import VIEW_SIDE_PIXELS


@jit_no_alloc
def compute_gain(workspace: Workspace, part: Part) -> float:
    """Return the log likelihood that adding `part` to the prototype gains, or -inf if `part` is invalid.

    `part` is a cylinder, in pixels, attached at the point `dock` of the part `parent` (-1 for the root). It
    is invalid if its size or centre is out of range, or if it covers an occupied dock.
    """
    parent, dock, radius, half_length, _ = part
    if not (1 <= radius <= MAX_SIZE and 1 <= half_length <= MAX_SIZE):
        return -np.inf
    centre = compute_centre(workspace, part)
    x, y, z = centre
    if not (0 <= x < VIEW_SIDE_PIXELS and 0 <= y < VIEW_SIDE_PIXELS and 0 <= z < VIEW_SIDE_PIXELS):
        return -np.inf
    # A bit mask of the docks on that face of the parent.
    occupied_docks = workspace["occupied_docks"][parent, dock // DOCKS_PER_FACE] if parent >= 0 else 0
    if occupied_docks and occupied_docks & find_covered_docks(workspace, part, centre):
        return -np.inf
    pixel_gain = _sum_pixel_evidence(workspace, part, centre) if workspace["has_pixel_evidence"] else 0.0
    cell_gain = _sum_cell_evidence(workspace, part, centre) if workspace["has_cell_evidence"] else 0.0
    return pixel_gain + cell_gain


@jit_no_alloc
def _to_cylinder_coordinates(point: Point, axis: int) -> Point:
    """Return (axial, u, v) of `point`, for a cylinder along `axis`.

    `axial` is the coordinate along `axis` (0 to 2 for x to z), and `u` and `v` are the other two in order.
    """
    x, y, z = point
    if axis == 0:
        return x, y, z
    if axis == 1:
        return y, x, z
    return z, x, y


@jit_no_alloc
def _sum_pixel_evidence(workspace: Workspace, part: Part, centre: Point) -> float:
    """Return the uncovered evidence in a cylinder's silhouettes: two rectangles and a disc.

    The evidence is the log odds of being filled, and is 0 where an earlier part covers it. View k looks along
    axis k, so the view `axis` has the disc. `axial` is the centre's coordinate along the cylinder, and `u`
    and `v` are the other two.
    """
    _, _, radius, half_length, axis = part
    axial, u, v = _to_cylinder_coordinates(centre, axis)
    if axis == 0:
        total = _sum_rectangle(workspace, 1, axial, v, half_length, radius)
        total += _sum_rectangle(workspace, 2, axial, u, half_length, radius)
    elif axis == 1:
        total = _sum_rectangle(workspace, 0, axial, v, half_length, radius)
        total += _sum_rectangle(workspace, 2, u, axial, radius, half_length)
    else:
        total = _sum_rectangle(workspace, 0, v, axial, radius, half_length)
        total += _sum_rectangle(workspace, 1, u, axial, radius, half_length)
    # Each corner of the disc adds the two strips that lie outside the previous corner.
    radius_index = np.uint32(radius)
    previous_half_u = 0
    for corner in range(DISC_CORNER_COUNTS[radius_index]):
        half_u, half_v = DISC_CORNERS[radius_index, corner, 0], DISC_CORNERS[radius_index, corner, 1]
        outer_sum = _sum_rectangle(workspace, axis, u, v, half_u, half_v)
        inner_sum = _sum_rectangle(workspace, axis, u, v, previous_half_u, half_v)
        total += outer_sum - inner_sum
        previous_half_u = half_u
    return total


@jit_no_alloc
def _sum_rectangle(
    workspace: Workspace, view: int, centre_row: int, centre_column: int, half_height: int, half_width: int
) -> float:
    """Return the uncovered evidence in a rectangle of the pixels of `view`.

    The evidence is the log odds of being filled, and is 0 where an earlier part covers it. `view_sums` is its
    summed-area table [view, row, column].
    """
    top, bottom = get_pixel_span(centre_row, half_height)
    left, right = get_pixel_span(centre_column, half_width)
    view_sums = workspace["view_sums"]
    view_index = np.uint32(view)
    sum_to_right = view_sums[view_index, bottom, right] - view_sums[view_index, top, right]
    sum_to_left = view_sums[view_index, bottom, left] - view_sums[view_index, top, left]
    return float(sum_to_right - sum_to_left)


@jit_no_alloc
def _sum_cell_evidence(workspace: Workspace, part: Part, centre: Point) -> float:
    """Return the uncovered evidence in the cells inside a cylinder, as a sum of boxes one cell thick in u.

    The evidence is the log odds of being filled, and is 0 where an earlier part covers it. `axial` is the
    centre's coordinate along the cylinder's `axis` (0 to 2 for x to z), and `u` and `v` are the other two. A
    span is a (start, stop) of cell indices.
    """
    _, _, radius, half_length, axis = part
    axial, u, v = _to_cylinder_coordinates(centre, axis)
    axial_span = get_cell_span(axial, half_length)
    u_start, u_stop = get_cell_span(u, radius)
    total = 0.0
    for u_cell in range(u_start, u_stop):
        u_span = np.uint32(u_cell), np.uint32(u_cell + 1)
        v_span = get_cell_span(v, get_cell_half_chord(radius, u_cell, u))
        if axis == 0:
            total += _sum_box(workspace, axial_span, u_span, v_span)
        elif axis == 1:
            total += _sum_box(workspace, u_span, axial_span, v_span)
        else:
            total += _sum_box(workspace, u_span, v_span, axial_span)
    return total


@jit_no_alloc
def _sum_box(workspace: Workspace, x_span: Span, y_span: Span, z_span: Span) -> float:
    """Return the uncovered evidence in a box of cells.

    The evidence is the log odds of being filled, and is 0 where an earlier part covers it. `volume_sums` is
    its summed-volume table [x, y, z], and each span is a (start, stop) of cell indices.
    """
    sums = workspace["volume_sums"]
    x0, x1 = x_span
    y0, y1 = y_span
    z0, z1 = z_span
    sum_to_x1 = (sums[x1, y1, z1] - sums[x1, y0, z1]) - (sums[x1, y1, z0] - sums[x1, y0, z0])
    sum_to_x0 = (sums[x0, y1, z1] - sums[x0, y0, z1]) - (sums[x0, y1, z0] - sums[x0, y0, z0])
    return float(sum_to_x1 - sum_to_x0)
