"""The forward models: which pixels and cells a part fills."""

import numpy as np

from sim.core.jit import jit_no_alloc
from sim.participants.shapes.mvh.lookup_tables import HALF_CHORDS, MAX_SIZE
from sim.participants.shapes.mvh.parts import (
    Part,
    Point,
    Span,
    get_cell_span,
    get_half_extents,
    get_pixel_span,
)
from sim.participants.shapes.mvh.sites import CELL_SIDE_PIXELS, CELLS_PER_AXIS, PIXEL_COUNT, Mask
from sim.participants.shapes.rendering import VIEW_AXES, VIEW_SIDE_PIXELS


@jit_no_alloc
def render_pixels(mask: Mask, label: int, part: Part, centre: Point) -> None:
    """Write `label` to each pixel of the part's three silhouettes at which `mask` is 0.

    `part` is a cylinder (parent, dock, radius, half length, axis) at `centre`, in pixels. `mask` starts with
    the flattened views [view, row, column], and view k looks along axis k. `HALF_CHORDS` has a disc's half
    width by radius and by row offset plus `MAX_SIZE`.
    """
    _, _, radius, _, axis = part
    half_extents = get_half_extents(part)
    for view in range(3):
        row_axis, column_axis = VIEW_AXES[view]
        for row in range(*get_pixel_span(centre[row_axis], half_extents[row_axis])):
            if view == axis:  # a disc
                half_width = HALF_CHORDS[radius, row - centre[row_axis] + MAX_SIZE]
            else:  # a rectangle
                half_width = half_extents[column_axis]
            row_start = (view * VIEW_SIDE_PIXELS + row) * VIEW_SIDE_PIXELS
            _fill_row(mask, row_start, get_pixel_span(centre[column_axis], half_width), label)


@jit_no_alloc
def render_cells(mask: Mask, label: int, part: Part, centre: Point) -> None:
    """Write `label` to each cell inside the part at which `mask` is 0.

    `part` is a cylinder (parent, dock, radius, half length, axis) at `centre`, in pixels; the axis is 0, 1 or
    2 for x, y or z. In `mask`, the flattened cells [x, y, z] of the volume follow the `PIXEL_COUNT` pixels.
    """
    _, _, radius, _, axis = part
    half_x, half_y, half_z = get_half_extents(part)
    x, y, z = centre
    for x_cell in range(*get_cell_span(x, half_x)):
        half_chord = get_cell_half_chord(radius, x_cell, x)  # used only if the cylinder's axis is not x
        for y_cell in range(*get_cell_span(y, half_chord if axis == 2 else half_y)):
            if axis == 0:
                half_depth = get_cell_half_chord(radius, y_cell, y)
            elif axis == 1:
                half_depth = half_chord
            else:
                half_depth = half_z
            row_start = PIXEL_COUNT + (x_cell * CELLS_PER_AXIS + y_cell) * CELLS_PER_AXIS
            _fill_row(mask, row_start, get_cell_span(z, half_depth), label)


@jit_no_alloc
def get_cell_half_chord(radius: int, cell: int, centre: int) -> int:
    """Return the half width, in pixels, of the disc about `centre` at the centre of the row `cell`.

    `cell` is an index along one axis of the volume, and `radius` and `centre` are in pixels. `HALF_CHORDS` is
    indexed by the radius and by the row's offset plus `MAX_SIZE`.
    """
    offset = cell * CELL_SIDE_PIXELS + CELL_SIDE_PIXELS // 2 - centre
    half_chord: int = HALF_CHORDS[np.uint32(radius), np.uint32(offset + MAX_SIZE)]
    return half_chord


@jit_no_alloc
def _fill_row(mask: Mask, row_start: int, columns: Span, label: int) -> None:
    """Write `label` where `mask` is 0, in the `columns` (start, stop) of the row at index `row_start`."""
    for index in range(np.uint32(row_start + columns[0]), np.uint32(row_start + columns[1])):
        mask[index] = mask[index] if mask[index] else label
