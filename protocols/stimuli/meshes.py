"""Read, validate, align and scale the user's meshes."""

import logging
from codecs import BOM_UTF8
from pathlib import Path

import numpy as np

from sim.core.arrays import FloatArray
from sim.core.cache import Arrays, compute_digest, load_or_compute
from sim.core.errors import InputError
from sim.participants.shapes.rendering import PIXEL_MM
from sim.participants.shapes.shape import Shape
from sim.protocols.stimuli.formats import count_declared_faces, find_unsupported_feature, parse_triangles

MM_PER_UNIT = {"m": 1000.0, "cm": 10.0, "mm": 1.0, "in": 25.4}
MAX_FILE_BYTES = 200_000_000
MAX_FACE_COUNT = 2_000_000  # per file
MAX_TOTAL_FACE_COUNT = 20_000_000
RADIUS_MM = 75.0  # of the largest object's bounding sphere, which fits the views and the open hand

logger = logging.getLogger(__name__)


def read_meshes(
    files: list[Path], units: str | None, *, equalize_sizes: bool = False, align_poses: bool = False
) -> tuple[list[Shape], FloatArray]:
    """Return the centred and scaled objects, and their scale factors.

    The largest object is scaled to a bounding radius of `RADIUS_MM`; with `equalize_sizes`, each one is.
    `align_poses` rotates each onto its principal axes. `units` is the length unit of the formats that store
    none.
    """
    _validate_files(files, units)
    shapes = []
    for path in files:
        shape = _read_mesh(path, units)
        shapes.append(_align_principal_axes(shape) if align_poses else shape)
    radii_mm = np.array([np.linalg.norm(shape.vertices, axis=1).max() for shape in shapes])
    scales = RADIUS_MM / (radii_mm if equalize_sizes else np.full_like(radii_mm, radii_mm.max()))
    largest_file = files[radii_mm.argmax()]
    for index in np.flatnonzero(radii_mm * scales < 2 * PIXEL_MM).tolist():
        logger.warning("%s is under 4 pixels across, because %s sets the scale", files[index], largest_file)
    for index, shape in enumerate(shapes):  # in place, so that the set is never in memory twice
        shapes[index] = shape.center_and_scale(scales[index])
    return shapes, scales


def _validate_files(files: list[Path], units: str | None) -> None:
    """Check the units, features and declared sizes of all `files`, before any is parsed."""
    total_face_count = 0
    for path in files:
        suffix = path.suffix.lower()
        if units is None and suffix != ".glb":
            raise InputError(
                f"{path} does not state its units: set protocol.stimuli.units to m, cm, mm or in"
            )
        data = _read_bytes(path)
        if feature := find_unsupported_feature(data, suffix):
            raise InputError(
                f"{path} uses {feature}, which cannot be read: export it again without, or as STL"
            )
        face_count = count_declared_faces(data, suffix)
        _validate_face_count(path, face_count)
        total_face_count += face_count
        if total_face_count > MAX_TOTAL_FACE_COUNT:
            raise InputError(
                f"with {path}, the meshes exceed the limit of {MAX_TOTAL_FACE_COUNT:,} faces in all"
            )


def _validate_face_count(path: Path, face_count: int) -> None:
    """Raise `InputError` if one file has too many faces."""
    if face_count > MAX_FACE_COUNT:
        raise InputError(
            f"{path} has {face_count:,} faces; the limit is {MAX_FACE_COUNT:,}. Simplify the mesh"
        )


def _read_bytes(path: Path) -> bytes:
    """Return the file's contents without a byte-order mark, or raise `InputError` if it is too large."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(
            f"{path} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB; simplify the mesh"
        )
    return path.read_bytes().removeprefix(BOM_UTF8)


def _read_mesh(path: Path, units: str | None) -> Shape:
    """Return the centred object of one file at its real size in mm, using the disk cache."""
    data = _read_bytes(path)
    cache_key = compute_digest("mesh", data, path.suffix.lower(), str(units))
    return Shape(*load_or_compute(cache_key, lambda: _parse_mesh(path, data, units)))


def _parse_mesh(path: Path, data: bytes, units: str | None) -> Arrays:
    """Return the centred vertices in mm, and the faces, of the contents `data` of `path`."""
    parsed_shape = _parse_valid_shape(path, data)
    # Unreferenced vertices are dropped, since they would shift the centre.
    used_vertex_indices, faces = np.unique(parsed_shape.faces, return_inverse=True)
    # GLB vertices were converted to mm when parsed. `units` is the length unit of the other formats.
    mm_per_unit = 1.0 if path.suffix.lower() == ".glb" else MM_PER_UNIT[str(units)]
    shape = Shape(parsed_shape.vertices[used_vertex_indices], faces.reshape(-1, 3)).center_and_scale(
        mm_per_unit
    )
    return shape.vertices, shape.faces


def _parse_valid_shape(path: Path, data: bytes) -> Shape:
    """Parse `data`, raising `InputError` if it is damaged, truncated or without a surface."""
    suffix = path.suffix.lower()
    try:
        vertices, faces = parse_triangles(data, suffix)
    except Exception as error:  # trimesh's parsers raise arbitrary exceptions on malformed files
        raise InputError(f"{path} is damaged, or is not a mesh: {error}") from error
    face_count = len(faces)
    _validate_face_count(path, face_count)
    if not face_count:
        raise InputError(f"{path} has no triangles: it is empty, damaged or only a point cloud")
    if suffix in (".ply", ".stl"):
        declared_count = count_declared_faces(data, suffix)
        if face_count < declared_count:
            raise InputError(
                f"{path} is damaged: only {face_count:,} of its {declared_count:,} faces can be read"
            )
    try:
        shape = Shape(vertices, faces)
    except InputError as error:
        raise InputError(f"{path} is damaged: {error}") from error
    with np.errstate(over="ignore", invalid="ignore"):
        surface_area = _compute_face_areas(shape).sum()
    if not np.isfinite(surface_area):
        raise InputError(f"{path} is damaged: its coordinates are so large that its surface area overflows")
    if surface_area == 0:
        raise InputError(f"{path} is damaged: its triangles have no area")
    return shape


def _compute_face_areas(shape: Shape) -> FloatArray:
    """Return the area of each triangle."""
    first_corners, second_corners, third_corners = shape.vertices[shape.faces.T]
    normals = np.cross(second_corners - first_corners, third_corners - first_corners)
    return np.asarray(np.linalg.norm(normals, axis=1) / 2)


def _align_principal_axes(shape: Shape) -> Shape:
    """Centre `shape`, and rotate it to vary most along x and least along z, with positive skew in x and y."""
    corners = shape.vertices[shape.faces]
    # The area-weighted midpoints of the edges give the exact second moments of the surface.
    midpoints = (corners + np.roll(corners, 1, axis=1)).reshape(-1, 3) / 2
    weights = np.repeat(_compute_face_areas(shape), 3)  # a face's area for each of its three edges
    midpoints -= np.average(midpoints, 0, weights)
    _, eigenvectors = np.linalg.eigh((midpoints.T * weights) @ midpoints)
    rotation = eigenvectors[:, ::-1]  # by decreasing variance
    third_moments = weights @ (midpoints @ rotation) ** 3
    rotation *= np.where(third_moments < 0, -1, 1)
    rotation[:, 2] = np.cross(rotation[:, 0], rotation[:, 1])  # never a reflection
    return Shape(shape.vertices @ rotation, shape.faces).center_and_scale()
