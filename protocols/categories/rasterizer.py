"""Render shaded images of objects, prototypes and the hand, with a depth buffer since parts intersect."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor

from sim.core.arrays import FloatArray
from sim.core.jit import jit
from sim.participants.shapes import hand
from sim.participants.shapes.hand.anatomy import DEFAULT_PLACEMENT, build_rotation

PackedPixels = NDArray[np.uint32]  # each pixel's four bytes as one number
type Body = tuple[FloatArray, str]  # triangles [triangle, corner, xyz] in mm, and their colour
type Scene = Sequence[Body]

SUPERSAMPLING_FACTOR = 2  # for anti-aliasing
LIGHT_DIRECTION = np.array([-0.35, 0.6, 0.72])  # in view coordinates
WRIST_MM = np.array([-45.0, 0, 0])  # in the hand's frame
RING_ANGLES = np.linspace(0, 2 * np.pi, 33)  # around a surface of revolution
CAP_ANGLES = np.linspace(0, np.pi / 2, 7)  # from the pole to the equator of a capsule's end
PACKED_WHITE = 0xFFFFFFFF


def build_view_matrix(azimuth: float, elevation: float) -> FloatArray:
    """Return the rotation whose rows point right, up and to the viewer. Angles are in degrees; z is up."""
    # Rotate about z (axis 2), then tilt about x (axis 0). An elevation of 90° looks straight down.
    return np.asarray(build_rotation(0, elevation - 90) @ build_rotation(2, azimuth))


def triangulate_cylinders(cylinders: FloatArray) -> FloatArray:
    """Return the triangles [triangle, corner, xyz] of closed `cylinders`.

    Each row of `cylinders` is (x, y, z, radius, half length, axis index).
    """
    surfaces = []
    for *centre, radius, half_length, axis_index in cylinders:
        radii = [0, radius, radius, 0]
        heights = [-half_length, -half_length, half_length, half_length]
        surfaces.append(_triangulate_revolution(centre, np.eye(3)[int(axis_index)], radii, heights))
    return np.concatenate(surfaces)


def triangulate_fingers(joint_angles: FloatArray) -> FloatArray:
    """Return the triangles of the fingers in one grasp of an unrotated object.

    `joint_angles` is [joint], and the result is [triangle, corner, xyz] in mm, a capsule per finger link.
    """
    link_frames = hand.compute_link_frames(joint_angles[None], np.eye(3)[None])
    link_endpoints = link_frames[0, :, :2]  # of the only grasp: [link, start or end, xyz]
    return _triangulate_capsules(link_endpoints, hand.LINK_RADIUS_MM)


def triangulate_palm() -> FloatArray:
    """Return the triangles [triangle, corner, xyz] of bones from the wrist to the knuckles.

    The hand model has no palm; these only make the picture recognisable.
    """
    knuckles = DEFAULT_PLACEMENT.planes[:, 0]  # the base of each digit, [digit, xyz]
    # Convert from the hand's frame to the object's.
    wrist = (WRIST_MM - DEFAULT_PLACEMENT.centre) / DEFAULT_PLACEMENT.scale @ DEFAULT_PLACEMENT.axes
    # A bone starts a quarter of the way to its knuckle, and is 10% thinner than a finger.
    segments = np.stack([0.75 * wrist + 0.25 * knuckles, knuckles], axis=1)
    return _triangulate_capsules(segments, 0.9 * hand.LINK_RADIUS_MM)


def render_grid(scenes: Sequence[Sequence[Scene]], view: FloatArray, tile_pixels: int) -> NDArray[np.uint8]:
    """Render `scenes` [row][column] as square tiles of one RGBA image, at one scale that fits them all.

    A scene is a list of (triangles, colour). `view` is the rotation whose rows point right, up and to the
    viewer. A tile is `tile_pixels` wide.
    """
    bodies = [body for row in scenes for scene in row for body in scene]
    vertices = np.concatenate([triangles.reshape(-1, 3) for triangles, _ in bodies])
    projected_vertices = view[:2] @ vertices.T  # [xy, vertex]
    centre_mm = (projected_vertices.min(axis=1) + projected_vertices.max(axis=1)) / 2
    width_mm = 1.06 * np.ptp(projected_vertices, axis=1).max()  # with a margin of 6%
    column_count = max(map(len, scenes))
    image = Image.new("RGB", (tile_pixels * column_count, tile_pixels * len(scenes)), "white")
    for row_index, row in enumerate(scenes):
        for column_index, scene in enumerate(row):
            tile = _render_scene(scene, view, centre_mm, width_mm, tile_pixels)
            image.paste(tile, (column_index * tile_pixels, row_index * tile_pixels))
    return np.asarray(image.convert("RGBA"))  # the format that matplotlib resamples without converting


def _triangulate_capsules(segments: FloatArray, radius: float) -> FloatArray:
    """Return the triangles of a capsule around each of `segments` [segment, endpoint, xyz]."""
    cap_radii = radius * np.sin(CAP_ANGLES)
    cap_heights = radius * np.cos(CAP_ANGLES)
    lengths = np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1)
    surfaces = []
    for (start, end), length in zip(segments, lengths, strict=True):
        radii = [*cap_radii, *cap_radii[::-1]]
        heights = [*-cap_heights, *(length + cap_heights[::-1])]
        surfaces.append(_triangulate_revolution(start, (end - start) / length, radii, heights))
    return np.concatenate(surfaces)


def _triangulate_revolution(
    origin: Sequence[float], axis: FloatArray, radii: list[float], heights: list[float]
) -> FloatArray:
    """Return the triangles of the profile (`radii`, `heights`) revolved about the unit vector `axis`."""
    # The last two right singular vectors are orthonormal and perpendicular to `axis`.
    _, first_normal, second_normal = np.linalg.svd(axis[None])[2]
    ring = np.outer(np.cos(RING_ANGLES), first_normal) + np.outer(np.sin(RING_ANGLES), second_normal)
    grid = np.multiply.outer(radii, ring) + np.outer(heights, axis)[:, None] + origin  # [profile, angle, xyz]
    # Each quadrilateral of the grid is split along a diagonal.
    first_triangles = np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:]], axis=2)
    second_triangles = np.stack([grid[:-1, :-1], grid[1:, 1:], grid[1:, :-1]], axis=2)
    return np.concatenate([first_triangles, second_triangles]).reshape(-1, 3, 3)


def _render_scene(
    scene: Scene, view: FloatArray, centre_mm: FloatArray, width_mm: float, tile_pixels: int
) -> Image.Image:
    """Render `scene` in orthographic projection, as a square of `width_mm` around `centre_mm`.

    `scene` is a list of (triangles, colour). `view` is the rotation whose rows point right, up and to the
    viewer. The image is `tile_pixels` wide.
    """
    size = SUPERSAMPLING_FACTOR * tile_pixels
    pixels_per_mm = size / width_mm
    pixels = np.full((size, size), PACKED_WHITE, np.uint32)
    depths = np.full((size, size), -np.inf)
    for triangles, colour in scene:
        view_triangles = (triangles.reshape(-1, 3) @ view.T).reshape(-1, 3, 3)
        # Convert x and y to pixels from the top left corner, with y downwards. z remains a depth.
        pixel_triangles = (view_triangles - [*centre_mm, 0]) * [pixels_per_mm, -pixels_per_mm, 1] + size / 2
        _fill_triangles(pixels, depths, pixel_triangles, _compute_shading(view_triangles, colour))
    return Image.frombytes("RGBX", (size, size), pixels.tobytes()).reduce(SUPERSAMPLING_FACTOR)


def _compute_shading(triangles: FloatArray, colour: str) -> PackedPixels:
    """Return the colour of each of `triangles`, in view coordinates, with diffuse light and a highlight.

    `triangles` is [triangle, corner, xyz]. Each returned colour has its RGBA bytes packed in a uint32.
    """
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    # The sign selects the side of the triangle that faces the viewer; 1e-30 avoids division by 0.
    cosines = normals @ LIGHT_DIRECTION * np.sign(normals[:, 2]) / (np.linalg.norm(normals, axis=1) + 1e-30)
    diffuse = np.clip(cosines, 0, 1)[:, None]
    highlight = diffuse**4  # near 1 only where a triangle faces the light
    # Half of the light is ambient and half diffuse. The highlight blends in up to 30% white (76 of 255).
    rgb = np.array(ImageColor.getrgb(colour)) * (0.5 + 0.5 * diffuse) * (1 - 0.3 * highlight) + 76 * highlight
    rgba = np.column_stack([rgb, np.full(len(rgb), 255)]).astype(np.uint8, order="C")
    return rgba.view(np.uint32).ravel()


@jit
def _fill_triangles(
    pixels: PackedPixels, depths: FloatArray, triangles: FloatArray, colours: PackedPixels
) -> None:
    """Draw `triangles` where they are nearer than `depths`, by scanlines since they are long and thin.

    `triangles` is [triangle, corner, xyz], with x and y in pixels and a larger z nearer the viewer. `colours`
    is [triangle]. The image `pixels` and its depth buffer `depths`, both [row, column], are updated in place.
    """
    size = len(depths)
    for triangle_index in range(len(triangles)):
        corners = triangles[triangle_index]
        min_y = min(corners[0, 1], corners[1, 1], corners[2, 1])
        max_y = max(corners[0, 1], corners[1, 1], corners[2, 1])
        for row in range(max(math.ceil(min_y), 0), min(math.floor(max_y) + 1, size)):
            # Intersect the scanline with the three edges.
            left_x, left_z = math.inf, 0.0
            right_x, right_z = -math.inf, 0.0
            for start in range(3):
                end = (start + 1) % 3
                fraction = (row - corners[start, 1]) / (corners[end, 1] - corners[start, 1])
                if 0 <= fraction <= 1:
                    x = corners[start, 0] + fraction * (corners[end, 0] - corners[start, 0])
                    z = corners[start, 2] + fraction * (corners[end, 2] - corners[start, 2])
                    if x < left_x:
                        left_x, left_z = x, z
                    if x > right_x:
                        right_x, right_z = x, z
            if left_x >= right_x:
                continue
            z_per_pixel = (right_z - left_z) / (right_x - left_x)
            # 1e-9 includes a pixel that lies on the left edge, despite rounding error.
            for column in range(max(math.ceil(left_x - 1e-9), 0), min(math.floor(right_x) + 1, size)):
                depth = left_z + z_per_pixel * (column - left_x)
                if depth > depths[row, column]:
                    depths[row, column] = depth
                    pixels[row, column] = colours[triangle_index]
