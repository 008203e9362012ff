"""The compiled engine: the exact distance from a line segment to a mesh or a union of cylinders.

A segment is its `start`, its unit `direction` and its `length`. Lengths are in millimetres.
"""

import math

import numpy as np

from sim.core.arrays import FloatArray
from sim.core.jit import jit, jit_no_alloc
from sim.participants.shapes.hand.vectors import Vector, add_scaled, compute_dot, get_vector, subtract_vectors

Solid = tuple[FloatArray, FloatArray]
"""Convex pieces, and a binary tree of their bounding spheres [node, 4] as centre and radius.

Cylinders [n, 6] have no tree. For triangles [2**depth, 9], the root is node 1, the children of node k are
2k and 2k + 1, and the last 2**depth nodes are the triangles.
"""

Piece = tuple[bool, Vector, Vector, Vector]
"""True, and a cylinder's centre and dimensions (twice); or False, and the corners of a triangle."""

_TOLERANCE_MM = 0.002
_MAX_CUTTING_PLANES = 40


def build_cylinder_solid(cylinders: FloatArray) -> Solid:
    """Return `cylinders` [n, 6] as a `Solid`, whose tree of bounding spheres [node, 4] is empty."""
    return cylinders, np.empty((0, 4))


def build_mesh_solid(triangles: FloatArray) -> Solid:
    """Return the solid of `triangles` [n, 3, 3], by recursive median splits along the widest axis.

    The solid is the reordered triangles [2**depth, 9], and a binary tree of bounding spheres [node, 4] as
    centre and radius. The root is node 1, and the children of node k are 2k and 2k + 1.
    """
    depth = (len(triangles) - 1).bit_length()
    order = np.arange(2**depth) * len(triangles) // 2**depth  # repeated triangles fill the last level
    centroids = triangles.mean(axis=1).T
    for level in range(depth):
        node_triangles = order.reshape(2**level, -1)
        node_centroids = centroids[:, node_triangles]  # [axis, node, triangle]
        widest_axes = np.ptp(node_centroids, axis=2).argmax(axis=0)
        sort_keys = node_centroids[widest_axes, np.arange(len(node_triangles))]
        order = np.take_along_axis(node_triangles, sort_keys.argsort(axis=1, kind="stable"), axis=1).ravel()
    pieces = triangles[order].reshape(-1, 9)

    corners = np.ascontiguousarray(pieces.reshape(-1, 3).T)
    spheres = np.zeros((2 * len(pieces), 4))
    for level in range(depth + 1):
        node_corners = corners.reshape(3, 2**level, -1)  # [axis, node, corner]
        centres = (node_corners.min(axis=2) + node_corners.max(axis=2)) / 2
        radii = np.sqrt(((node_corners - centres[:, :, None]) ** 2).sum(axis=0).max(axis=1))
        spheres[2**level : 2 ** (level + 1)] = np.column_stack([centres.T, radii])
    return pieces, spheres


@jit
def find_nearest_points(solid: Solid, segments: FloatArray, max_distance: float, output: FloatArray) -> None:
    """Write the distance and the solid's nearest point to `output` [n, 4], for each of `segments` [n, 7].

    A segment's columns are its start (3), its unit direction (3) and its length. The distance is at most
    `max_distance`.
    """
    for row in range(len(segments)):
        start, direction = get_vector(segments, row, 0), get_vector(segments, row, 3)
        distance, point = find_nearest_point(solid, start, direction, segments[row, 6], max_distance)
        output[row, 0] = distance
        output[row, 1], output[row, 2], output[row, 3] = point


@jit_no_alloc
def find_nearest_point(
    solid: Solid, start: Vector, direction: Vector, length: float, max_distance: float
) -> tuple[float, Vector]:
    """Return a segment's distance from `solid` and the solid's nearest point.

    If the solid is further than `max_distance`, return that and `start`. The segment extends from `start` for
    `length` along the unit vector `direction`.
    """
    pieces, spheres = solid
    if pieces.shape[1] == 6:  # a cylinder has 6 columns, and a triangle 9
        return _search_cylinders(pieces, start, direction, length, max_distance)
    return _search_sphere_tree(pieces, spheres, start, direction, length, max_distance)


@jit_no_alloc
def _search_cylinders(
    cylinders: FloatArray, start: Vector, direction: Vector, length: float, max_distance: float
) -> tuple[float, Vector]:
    """Return a segment's distance from `cylinders` and their nearest point, or `max_distance` and `start`.

    The segment extends from `start` for `length` along the unit vector `direction`. A cylinder's columns are
    its centre (3) and its `dimensions`: radius, half length and axis index. A cylinder is skipped if its
    bounding sphere is too far.
    """
    best_distance, best_point = max_distance, start
    for index in range(len(cylinders)):
        centre, dimensions = get_vector(cylinders, index, 0), get_vector(cylinders, index, 3)
        bounding_radius = math.sqrt(dimensions[0] ** 2 + dimensions[1] ** 2)
        if _compute_segment_distance(centre, start, direction, length) - bounding_radius < best_distance:
            is_cylinder = index >= 0  # always True; numba would compile the callee again for a literal
            best_distance, best_point = _minimize_piece_distance(
                (is_cylinder, centre, dimensions, dimensions),
                start,
                direction,
                length,
                best_distance,
                best_point,
            )
    return best_distance, best_point


@jit_no_alloc
def _search_sphere_tree(
    triangles: FloatArray,
    spheres: FloatArray,
    start: Vector,
    direction: Vector,
    length: float,
    max_distance: float,
) -> tuple[float, Vector]:
    """Return a segment's distance from `triangles` and their nearest point, or `max_distance` and `start`.

    The segment extends from `start` for `length` along the unit vector `direction`. `triangles` [n, 9] has
    three corners per row. `spheres` [node, 4] is a binary tree of bounding spheres, as centre and radius: the
    root is node 1, the children of node k are 2k and 2k + 1, and node n + i is triangle i. The search is
    depth-first, and visits the nearer child first.
    """
    best_distance, best_point = max_distance, start
    node = 1
    pending_siblings = 0  # replaces a stack: one bit per level, set if the node's sibling is still to visit
    while True:
        centre_distance = _compute_segment_distance(get_vector(spheres, node, 0), start, direction, length)
        if centre_distance - spheres[node, 3] < best_distance:
            if node < len(triangles):  # an internal node
                left_centre, right_centre = (
                    get_vector(spheres, 2 * node, 0),
                    get_vector(spheres, 2 * node + 1, 0),
                )
                left_distance = _compute_segment_distance(left_centre, start, direction, length)
                right_distance = _compute_segment_distance(right_centre, start, direction, length)
                node = 2 * node + (right_distance < left_distance)
                pending_siblings = 2 * pending_siblings + 1
                continue
            index = node - len(triangles)
            is_cylinder = index < 0  # always False; numba would compile the callee again for a literal
            a, b, c = (
                get_vector(triangles, index, 0),
                get_vector(triangles, index, 3),
                get_vector(triangles, index, 6),
            )
            best_distance, best_point = _minimize_piece_distance(
                (is_cylinder, a, b, c), start, direction, length, best_distance, best_point
            )
        if pending_siblings == 0:
            return best_distance, best_point
        while pending_siblings % 2 == 0:  # ascend to the nearest level with a pending sibling
            node //= 2
            pending_siblings //= 2
        node ^= 1  # the sibling
        pending_siblings -= 1


@jit_no_alloc
def _compute_segment_distance(point: Vector, start: Vector, direction: Vector, length: float) -> float:
    """Return the distance from `point` to a segment.

    The segment extends from `start` for `length` along the unit vector `direction`.
    """
    offset = subtract_vectors(point, start)
    separation = add_scaled(offset, -min(max(compute_dot(offset, direction), 0.0), length), direction)
    return math.sqrt(compute_dot(separation, separation))


@jit_no_alloc
def _minimize_piece_distance(
    piece: Piece, start: Vector, direction: Vector, length: float, best_distance: float, best_point: Vector
) -> tuple[float, Vector]:
    """Return a segment's distance from `piece` and its nearest point, if they improve on the best so far.

    The distance is a convex function of the position along the segment, so its tangents at the lower and the
    upper end of a bracket bound it from below (Kelley's cutting planes). `position` is measured from `start`
    along the unit vector `direction`, up to `length`. Without an improvement, `best_distance` and
    `best_point` are returned.
    """
    # A triangle's corners are a, b and c. For a cylinder, a is the centre and b the dimensions.
    is_cylinder, a, b, c = piece
    position = length
    lower_position, lower_distance, lower_slope = -1.0, 0.0, 0.0  # a position of -1 is not yet evaluated
    upper_position, upper_distance, upper_slope = length, 0.0, 0.0
    for _ in range(_MAX_CUTTING_PLANES):
        segment_point = add_scaled(start, position, direction)
        if is_cylinder:
            piece_point = _project_onto_cylinder(a, b, segment_point)
        else:
            piece_point = _project_onto_triangle(a, b, c, segment_point)
        separation = subtract_vectors(segment_point, piece_point)
        distance = math.sqrt(compute_dot(separation, separation))
        if distance < best_distance:
            best_distance, best_point = distance, piece_point
        slope = compute_dot(separation, direction) / (distance + 1e-30)  # 1e-30 prevents division by 0
        if slope > 0:
            upper_position, upper_distance, upper_slope = position, distance, slope
        else:
            lower_position, lower_distance, lower_slope = position, distance, slope
        if lower_position == length or upper_position == 0:  # the minimum is at an end of the segment
            break
        position = 0.0
        if lower_position >= 0:  # the intersection of the two tangents
            position = (
                lower_distance - upper_distance + upper_slope * upper_position - lower_slope * lower_position
            ) / (upper_slope - lower_slope)
        distance_bound = upper_distance + upper_slope * (position - upper_position)
        if distance_bound > best_distance - _TOLERANCE_MM:
            break
    return best_distance, best_point


@jit_no_alloc
def _project_onto_cylinder(centre: Vector, dimensions: Vector, point: Vector) -> Vector:
    """Return the point of a solid cylinder that is nearest to `point`.

    The cylinder lies along the coordinate axis `axis_index`: 0 for x, 1 for y, 2 for z.
    """
    radius, half_length, axis_index = dimensions
    axis = (1.0 if axis_index == 0 else 0.0, 1.0 if axis_index == 1 else 0.0, 1.0 if axis_index == 2 else 0.0)
    offset = subtract_vectors(point, centre)
    axial_offset = compute_dot(offset, axis)
    radial_offset = add_scaled(offset, -axial_offset, axis)
    squared_distance = compute_dot(radial_offset, radial_offset)
    radial_scale = radius / math.sqrt(squared_distance) if squared_distance > radius * radius else 1.0
    axis_point = add_scaled(centre, min(max(axial_offset, -half_length), half_length), axis)
    return add_scaled(axis_point, radial_scale, radial_offset)


@jit_no_alloc
def _project_onto_triangle(a: Vector, b: Vector, c: Vector, point: Vector) -> Vector:
    """Return the point of the triangle with the corners `a`, `b` and `c` that is nearest to `point`."""
    ab, ac = subtract_vectors(b, a), subtract_vectors(c, a)
    offset = subtract_vectors(point, a)
    # Dot products, each named after its two vectors.
    ab_ab, ab_ac, ac_ac = compute_dot(ab, ab), compute_dot(ab, ac), compute_dot(ac, ac)
    offset_ab, offset_ac = compute_dot(offset, ab), compute_dot(offset, ac)
    # The barycentric coordinates of the projection onto the plane, multiplied by the determinant.
    determinant = ab_ab * ac_ac - ab_ac * ab_ac
    b_weight = ac_ac * offset_ab - ab_ac * offset_ac
    c_weight = ab_ab * offset_ac - ab_ac * offset_ab
    is_degenerate = determinant <= 1e-12 * ab_ab * ac_ac  # the corners are nearly collinear
    if not is_degenerate and b_weight >= 0 and c_weight >= 0 and b_weight + c_weight <= determinant:
        return add_scaled(add_scaled(a, b_weight / determinant, ab), c_weight / determinant, ac)

    # Otherwise the nearest point is on an edge that has the projection on its outer side.
    edges = (
        (c_weight < 0, a, ab),
        (b_weight < 0, a, ac),
        (b_weight + c_weight > determinant, b, subtract_vectors(c, b)),
    )
    min_squared_distance = math.inf
    nearest_point = a
    for is_outside, edge_start, edge in edges:
        if is_outside or is_degenerate:
            edge_point = _project_onto_edge(edge_start, edge, point)
            separation = subtract_vectors(point, edge_point)
            squared_distance = compute_dot(separation, separation)
            if squared_distance < min_squared_distance:
                min_squared_distance, nearest_point = squared_distance, edge_point
    return nearest_point


@jit_no_alloc
def _project_onto_edge(edge_start: Vector, edge: Vector, point: Vector) -> Vector:
    """Return the point from `edge_start` to `edge_start + edge` that is nearest to `point`."""
    # 1e-30 prevents division by 0 for an edge of length 0.
    fraction = compute_dot(subtract_vectors(point, edge_start), edge) / (compute_dot(edge, edge) + 1e-30)
    return add_scaled(edge_start, min(max(fraction, 0.0), 1.0), edge)
