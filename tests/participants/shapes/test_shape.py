"""Shapes and their silhouettes."""

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from sim.core.errors import InputError
from sim.participants.shapes.rendering import FIELD_MM, PIXEL_MM, VIEW_AXES, VIEW_SIDE_PIXELS
from sim.participants.shapes.shape import Shape

PIXEL_CENTRES_MM = (np.arange(VIEW_SIDE_PIXELS) + 0.5) * PIXEL_MM - FIELD_MM / 2


def to_shape(mesh):
    return Shape(mesh.vertices, mesh.faces)


def test_box_views_are_rectangles():
    low, high = np.array([-50.2, -10.2, 4.2]), np.array([20.2, 30.2, 24.2])
    views = to_shape(trimesh.creation.box(bounds=[low, high])).views
    is_inside = (low[:, None] < PIXEL_CENTRES_MM) & (high[:, None] > PIXEL_CENTRES_MM)
    for view, (rows, columns) in zip(views, VIEW_AXES, strict=True):
        assert np.array_equal(view, np.outer(is_inside[rows], is_inside[columns]))


def test_annulus_view_has_hole():
    view = to_shape(trimesh.creation.annulus(30, 60, 10, sections=256)).views[2]
    radius = np.hypot(*np.meshgrid(PIXEL_CENTRES_MM, PIXEL_CENTRES_MM))
    assert np.array_equal(view, (radius > 30) & (radius < 60))


@given(st.integers(0, 10**6))
def test_rasterization_matches_barycentric_coordinates(seed):
    triangles = np.random.default_rng(seed).uniform(-120, 120, (3, 3, 3))
    grid = (
        np.stack(np.meshgrid(PIXEL_CENTRES_MM, PIXEL_CENTRES_MM, [1], indexing="ij"), axis=-1)
        .reshape(-1, 3)
        .T
    )
    views = Shape(triangles.reshape(-1, 3), np.arange(9).reshape(3, 3)).views
    for view, axes in zip(views, VIEW_AXES, strict=True):
        weights = [
            np.linalg.solve(np.vstack([triangle[:, axes].T, np.ones(3)]), grid) for triangle in triangles
        ]
        assert np.array_equal(view.ravel(), (np.array(weights) >= 0).all(axis=1).any(axis=0))


def test_adjacent_triangles_leave_no_gap():
    square = Shape([(-21, -21, 0), (21, -21, 0), (21, 21, 0), (-21, 21, 0)], [(0, 1, 2), (0, 2, 3)])
    assert square.views[2].sum() == 22 * 22


def test_shape_arrays_are_read_only():
    box = to_shape(trimesh.creation.box([10, 10, 10]))
    for array in (box.vertices, box.faces, box.views):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


@pytest.mark.parametrize(
    ("vertices", "faces", "message"),
    [
        (np.eye(3), np.empty((0, 3)), "at least one triangle"),
        (np.eye(3), [(0, 1, 3)], "does not exist"),
        (np.eye(3), [(0, 1, -1)], "does not exist"),
        (np.full((3, 3), np.nan), [(0, 1, 2)], "finite"),
    ],
)
def test_invalid_mesh_is_rejected(vertices, faces, message):
    with pytest.raises(InputError, match=message):
        Shape(vertices, faces)
