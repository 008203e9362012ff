"""Build and update the summed-area tables of the evidence at the sites that no part covers."""

import numpy as np
from numpy.typing import NDArray

from sim.core.jit import jit_no_alloc
from sim.participants.shapes.mvh.forward_model import render_cells, render_pixels
from sim.participants.shapes.mvh.parts import (
    Part,
    Point,
    Span,
    get_cell_span,
    get_half_extents,
    get_pixel_span,
)
from sim.participants.shapes.mvh.sites import CELLS_PER_AXIS, PIXEL_COUNT, SITE_COUNT, Evidence
from sim.participants.shapes.mvh.workspace import Workspace
from sim.participants.shapes.rendering import VIEW_AXES, VIEW_SIDE_PIXELS

_CELLS_PER_PLANE = CELLS_PER_AXIS**2


@jit_no_alloc
def initialize_tables(workspace: Workspace, evidence: Evidence) -> None:
    """Mark every site as uncovered, and sum `evidence` into the tables of each sense that has any.

    The sites are the `PIXEL_COUNT` pixels of the views (vision), and then the cells of the volume (touch).
    `evidence` is the log odds that each is filled. `site_owners` has the label of the part that covers each,
    or 0.
    """
    site_owners = workspace["site_owners"]
    pixel_flag = cell_flag = 0  # 1 if any evidence is nonzero; integers, so that the loops vectorise
    for site in range(PIXEL_COUNT):
        site_owners[site] = 0
        pixel_flag |= evidence[site] != 0
    for site in range(PIXEL_COUNT, SITE_COUNT):
        site_owners[site] = 0
        cell_flag |= evidence[site] != 0
    workspace["has_pixel_evidence"] = pixel_flag > 0
    workspace["has_cell_evidence"] = cell_flag > 0
    if pixel_flag:
        _build_view_sums(workspace, evidence)
    if cell_flag:
        _build_volume_sums(workspace, evidence)


@jit_no_alloc
def _build_view_sums(workspace: Workspace, evidence: Evidence) -> None:
    """Fill `view_sums` with the cumulative sums of the pixels' `evidence`.

    `evidence` starts with the flattened views [view, row, column]. Each view's summed-area table has a
    leading row and column of zeros.
    """
    view_sums = workspace["view_sums"]
    for view in range(3):
        for row in range(VIEW_SIDE_PIXELS):
            row_sum = np.float32(0)
            for column in range(VIEW_SIDE_PIXELS):
                row_sum += evidence[np.uint32((view * VIEW_SIDE_PIXELS + row) * VIEW_SIDE_PIXELS + column)]
                view_sums[view, row + 1, column + 1] = view_sums[view, row, column + 1] + row_sum


@jit_no_alloc
def _build_volume_sums(workspace: Workspace, evidence: Evidence) -> None:
    """Fill `volume_sums` with the cumulative sums of the cells' `evidence`.

    In `evidence`, the flattened cells [x, y, z] follow the `PIXEL_COUNT` pixels. The table is summed along
    all three axes, and has leading zeros on each.
    """
    volume_sums = workspace["volume_sums"]
    sums_along_x = workspace["row_buffer"]  # [y and z, flattened], up to the current x
    for x in range(CELLS_PER_AXIS):
        for plane_index in range(_CELLS_PER_PLANE):
            site = np.uint32(PIXEL_COUNT + x * _CELLS_PER_PLANE + plane_index)
            sums_along_x[plane_index] = evidence[site] + (sums_along_x[plane_index] if x else np.float32(0))
        for y in range(CELLS_PER_AXIS):
            row_sum = np.float32(0)
            for z in range(CELLS_PER_AXIS):
                row_sum += sums_along_x[np.uint32(y * CELLS_PER_AXIS + z)]
                volume_sums[x + 1, y + 1, z + 1] = volume_sums[x + 1, y, z + 1] + row_sum


@jit_no_alloc
def subtract_part(workspace: Workspace, evidence: Evidence, label: int, part: Part, centre: Point) -> None:
    """Assign the uncovered sites of `part` to the owner `label`, and subtract them from the tables.

    This is much faster than building the tables again. A site is a pixel of the object's three views or a
    cell of its volume. The tables are the cumulative sums of `evidence` at the sites that no part covers.
    `part` is a cylinder at `centre`.
    """
    half_extents = get_half_extents(part)
    if workspace["has_pixel_evidence"]:
        render_pixels(workspace["site_owners"], label, part, centre)
        for view in range(3):
            row_axis, column_axis = VIEW_AXES[view]
            rows = get_pixel_span(centre[row_axis], half_extents[row_axis])
            columns = get_pixel_span(centre[column_axis], half_extents[column_axis])
            first_site = view * VIEW_SIDE_PIXELS**2
            _subtract_plane(
                workspace, workspace["view_sums"][view], evidence, first_site, label, rows, columns
            )
    if workspace["has_cell_evidence"]:
        render_cells(workspace["site_owners"], label, part, centre)
        _subtract_box(workspace, evidence, label, centre, half_extents)


@jit_no_alloc
def _subtract_box(
    workspace: Workspace, evidence: Evidence, label: int, centre: Point, half_extents: Point
) -> None:
    """Subtract from `volume_sums` the evidence at the cells of a bounding box whose owner is `label`.

    `volume_sums` is the cumulative sum of `evidence` over the cells [x, y, z], which follow the pixels in
    `evidence`. A cell's owner is the first part that covers it. `centre` and `half_extents` give the box, in
    pixels.
    """
    volume_sums = workspace["volume_sums"]
    plane_changes = workspace["plane_buffer"]  # the change in the table's plane at the current x
    x_start, x_stop = get_cell_span(centre[0], half_extents[0])
    y_span = get_cell_span(centre[1], half_extents[1])
    z_span = get_cell_span(centre[2], half_extents[2])
    for y in range(CELLS_PER_AXIS + 1):
        for z in range(CELLS_PER_AXIS + 1):
            plane_changes[y, z] = 0
    for x in range(x_start, CELLS_PER_AXIS):
        if x < x_stop:
            first_site = PIXEL_COUNT + x * _CELLS_PER_PLANE
            _subtract_plane(workspace, plane_changes, evidence, first_site, label, y_span, z_span)
        for y in range(CELLS_PER_AXIS + 1):
            for z in range(CELLS_PER_AXIS + 1):
                volume_sums[np.uint32(x + 1), y, z] += plane_changes[y, z]


@jit_no_alloc
def _subtract_plane(
    workspace: Workspace,
    table: NDArray[np.float32],
    evidence: Evidence,
    first_site: int,
    label: int,
    rows: Span,
    columns: Span,
) -> None:
    """Subtract from the 2-D `table` the evidence at the sites in `rows` and `columns` whose owner is `label`.

    The table is that of the square plane of sites that starts at `first_site`. It holds their cumulative
    sums, after a leading row and column of zeros. A site is a pixel or a volume cell, as an index into
    `evidence`, and its owner is the first part that covers it. `rows` and `columns` are each (start, stop).
    """
    site_owners = workspace["site_owners"]
    removed_sums = workspace["row_buffer"]  # [column]: the cumulative sum, up to the current row
    side = np.uint32(len(table) - 1)
    for column in range(VIEW_SIDE_PIXELS):
        removed_sums[column] = 0
    for row in range(rows[0], side):
        if row < rows[1]:
            row_sum = np.float32(0)
            for column in range(*columns):
                site = np.uint32(first_site + row * side + column)
                row_sum += evidence[site] if site_owners[site] == label else np.float32(0)
                removed_sums[column] += row_sum
            for column in range(columns[1], side):
                removed_sums[column] += row_sum
        for column in range(len(table) - 1):
            table[row + 1, column + 1] -= removed_sums[column]
