"""Three binary orthographic silhouettes of a mesh (Yildirim & Jacobs 2013, section 7).

View k looks along axis k. Its rows and columns are the other two axes in order, both ascending:
(y, z), (x, z) and (x, y). A pixel is 1 where the ray through its centre intersects the object, and
the centre of pixel i is at (i + 0.5) * PIXEL_MM - FIELD_MM / 2.
"""

import math

import numpy as np
from numpy.typing import NDArray

from sim.core.arrays import FloatArray
from sim.core.jit import jit

VIEW_SIDE_PIXELS = 80
FIELD_MM = 160.0
PIXEL_MM = FIELD_MM / VIEW_SIDE_PIXELS
VIEW_AXES = ((1, 2), (0, 2), (0, 1))  # of each view's rows and columns
_EDGE_TOLERANCE = 1e-9  # prevents gaps along an edge that two triangles have in common


def render_silhouettes(vertices: FloatArray, faces: NDArray[np.int32]) -> NDArray[np.uint8]:
    """Return the views [3, row, column]. `faces` may overlap, have either orientation and leave holes.

    The mesh has `vertices` [vertex, 3] in mm and `faces` [face, 3] of vertex indices. A pixel is 1 inside the
    silhouette. Subtracting 0.5 puts the pixels' centres at integer coordinates.
    """
    triangles = ((vertices + FIELD_MM / 2) / PIXEL_MM - 0.5)[faces]  # [face, corner, axis], in pixels
    views = np.zeros((3, VIEW_SIDE_PIXELS, VIEW_SIDE_PIXELS), np.uint8)
    for view, axes in zip(views, VIEW_AXES, strict=True):
        _fill_triangles(view, np.ascontiguousarray(triangles[:, :, axes]).reshape(-1, 6))
    return views


@jit
def _fill_triangles(image: NDArray[np.uint8], triangles: FloatArray) -> None:
    """Set the pixels of `image` whose centres, at integer coordinates, are inside any of `triangles`.

    A row of `triangles` has the (row, column) of the corners a, b and c. The test is by Pineda's edge
    functions.
    """
    for index in range(len(triangles)):
        a_row, a_column = triangles[index, 0], triangles[index, 1]
        b_row, b_column = triangles[index, 2], triangles[index, 3]
        c_row, c_column = triangles[index, 4], triangles[index, 5]
        min_row = math.ceil(min(a_row, b_row, c_row) - _EDGE_TOLERANCE)
        max_row = math.floor(max(a_row, b_row, c_row) + _EDGE_TOLERANCE)
        min_column = math.ceil(min(a_column, b_column, c_column) - _EDGE_TOLERANCE)
        max_column = math.floor(max(a_column, b_column, c_column) + _EDGE_TOLERANCE)
        for row in range(max(min_row, 0), min(max_row + 1, VIEW_SIDE_PIXELS)):
            for column in range(max(min_column, 0), min(max_column + 1, VIEW_SIDE_PIXELS)):
                edge_ab = (b_row - a_row) * (column - a_column) - (b_column - a_column) * (row - a_row)
                edge_bc = (c_row - b_row) * (column - b_column) - (c_column - b_column) * (row - b_row)
                edge_ca = (a_row - c_row) * (column - c_column) - (a_column - c_column) * (row - c_row)
                if (
                    min(edge_ab, edge_bc, edge_ca) >= -_EDGE_TOLERANCE
                    or max(edge_ab, edge_bc, edge_ca) <= _EDGE_TOLERANCE
                ):
                    image[row, column] = 1
