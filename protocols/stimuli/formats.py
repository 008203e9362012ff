"""Parse the bytes of an STL, OBJ, PLY or GLB file into triangles."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO
from typing import Any

import numpy as np
lazy import trimesh
lazy from manifold3d import triangulate

from sim.core.arrays import FloatArray, IntArray
from sim.core.errors import InputError

# The glTF extensions that trimesh would silently misread or ignore.
UNSUPPORTED_GLTF_EXTENSIONS = {
    "KHR_draco_mesh_compression": "Draco compression",
    "EXT_meshopt_compression": "meshopt compression",
    "KHR_meshopt_compression": "meshopt compression",
    "EXT_mesh_gpu_instancing": "GPU instancing",
}
GLTF_TRIANGLE_FAN_MODE = 6
# What inspecting malformed glTF JSON can raise. `parse_triangles` later reports the cause.
MALFORMED_GLTF_ERRORS = (ValueError, LookupError, TypeError, AttributeError)
STL_HEADER_BYTES = 84  # of a binary file; the last four hold the face count
STL_FACE_BYTES = 50


def count_declared_faces(data: bytes, suffix: str) -> int:
    """Return the number of faces that a file declares, without a full parse, which can take minutes.

    `data` is the contents of a mesh file, and `suffix` its lower-case extension. Return 0 for malformed GLB.
    """
    if suffix == ".obj":
        return len(re.findall(rb"[\r\n][ \t]*f[ \t]", data))  # the lines whose keyword is `f`
    if suffix == ".ply":
        match = re.search(rb"element\s+face\s+(\d{1,30})", data.partition(b"end_header")[0])
        return int(match[1]) if match else 0
    if suffix == ".stl":
        # In a binary file, the last four bytes of the header hold the face count.
        binary_face_count = int.from_bytes(data[STL_HEADER_BYTES - 4 : STL_HEADER_BYTES], "little")
        is_binary = len(data) == STL_HEADER_BYTES + STL_FACE_BYTES * binary_face_count
        return binary_face_count if is_binary else data.count(b"endfacet")
    try:  # the remaining format is .glb
        return _count_gltf_faces(_parse_gltf_json(data))
    except MALFORMED_GLTF_ERRORS:
        return 0


def find_unsupported_feature(data: bytes, suffix: str) -> str:
    """Return the first feature of a valid file that `parse_triangles` does not support, or ""."""
    if suffix == ".obj" and re.search(rb"[\r\n][ \t]*surf[ \t]", data):
        return "free-form (NURBS) surfaces"
    if suffix != ".glb":
        return ""
    try:
        return next(_iterate_unsupported_gltf_features(_parse_gltf_json(data)), "")
    except MALFORMED_GLTF_ERRORS:
        return ""


def parse_triangles(data: bytes, suffix: str) -> tuple[FloatArray, IntArray]:
    """Return vertices [vertex, xyz] and faces [face, 3]: in mm for GLB, and otherwise in the file's unit."""
    if suffix == ".obj":
        vertices, polygons = _parse_obj(data)
        return vertices, _triangulate_polygons(vertices, polygons)
    mesh = trimesh.load_mesh(BytesIO(data), suffix[1:], process=False, skip_materials=True, fix_texture=False)
    if suffix == ".ply" and len(mesh.faces):  # trimesh triangulates each polygon as if it were convex
        vertices = np.array(mesh.vertices)
        return vertices, _triangulate_polygons(vertices, _get_ply_polygons(mesh))
    scale = trimesh.units.unit_conversion(mesh.units or "m", "mm") if suffix == ".glb" else 1.0
    return mesh.vertices * scale, np.array(mesh.faces)


def _parse_gltf_json(data: bytes) -> Any:
    """Return the JSON chunk of a GLB file, which follows a header of 20 bytes."""
    chunk_length = int.from_bytes(data[12:16], "little")  # bytes 12 to 15 of the header
    return json.loads(data[20 : 20 + chunk_length])


def _list_gltf_primitives(gltf: Any) -> list[Any]:
    """Return the primitives of every node. A mesh that several nodes use is listed once for each."""
    primitives = []
    for node in gltf["nodes"]:
        if "mesh" in node:
            primitives += gltf["meshes"][node["mesh"]]["primitives"]
    return primitives


def _count_gltf_faces(gltf: Any) -> int:
    """Return the number of triangles of all nodes."""
    face_count = 0
    for primitive in _list_gltf_primitives(gltf):
        # A primitive without an index list uses its positions in order.
        accessor_index = primitive.get("indices", primitive["attributes"]["POSITION"])
        face_count += gltf["accessors"][accessor_index]["count"] // 3  # three vertices per triangle
    return face_count


def _iterate_unsupported_gltf_features(gltf: Any) -> Iterator[str]:
    """Yield a description of each unsupported extension or encoding."""
    for name in (*gltf.get("extensionsRequired", ()), *gltf.get("extensionsUsed", ())):
        if name in UNSUPPORTED_GLTF_EXTENSIONS:
            yield f"{UNSUPPORTED_GLTF_EXTENSIONS[name]} ({name})"
    for primitive in _list_gltf_primitives(gltf):
        position_accessor = gltf["accessors"][primitive["attributes"]["POSITION"]]
        if position_accessor.get("normalized"):
            yield "quantized positions (KHR_mesh_quantization)"
        if "sparse" in position_accessor:
            yield "sparse positions"
        if primitive.get("mode") == GLTF_TRIANGLE_FAN_MODE:
            yield "triangle fans"


def _get_ply_polygons(mesh: Any) -> Any:
    """Return the vertex indices of each polygon, from the raw PLY data that trimesh retains."""
    face_data = mesh.metadata["_ply_raw"]["face"]["data"]
    property_names = face_data if isinstance(face_data, dict) else face_data.dtype.names
    # The property is named "vertex_index" or "vertex_indices".
    polygons = face_data[next(name for name in property_names if name.startswith("vertex_ind"))]
    return polygons["f1"] if polygons.dtype.names else polygons  # a binary list is (length, indices)


def _parse_obj(data: bytes) -> tuple[FloatArray, list[list[int]]]:
    """Return the vertices and polygons of an OBJ file.

    trimesh is not used, since it counts a negative index from the end of the file and not from its own line.
    """
    vertices: list[list[float]] = []
    polygons = []
    for line in re.sub(rb"\\\r?\n", b" ", data).splitlines():  # a backslash continues a line
        keyword, *fields = line.partition(b"#")[0].split() or [b""]
        if keyword == b"v":
            x, y, z = map(float, fields[:3])
            vertices.append([x, y, z])
        elif keyword == b"f":
            # A field is vertex/texture/normal. Indices start at 1, and negative ones count backwards.
            obj_indices = (int(field.partition(b"/")[0]) for field in fields)
            polygons.append([len(vertices) + index if index < 0 else index - 1 for index in obj_indices])
    return np.reshape(vertices, (-1, 3)), polygons


def _triangulate_polygons(vertices: FloatArray, polygons: Iterable[Sequence[int]]) -> IntArray:
    """Return the triangles [face, 3] of `polygons`, which are lists of indices into `vertices`."""
    polygons_by_corner_count = defaultdict(list)
    for polygon in polygons:
        polygons_by_corner_count[len(polygon)].append(polygon)
    face_arrays = [np.empty((0, 3), np.int64)]
    for corner_count, polygon_list in polygons_by_corner_count.items():
        indices = np.array(polygon_list, np.int64)
        if corner_count < 3 or indices.min() < 0 or indices.max() >= len(vertices):
            raise InputError("a face has fewer than three corners, or refers to a vertex that does not exist")
        face_arrays += _split_polygons(vertices, indices) if corner_count > 3 else [indices]
    return np.concatenate(face_arrays)


def _split_polygons(vertices: FloatArray, polygons: IntArray) -> list[IntArray]:
    """Split `polygons` [polygon, corner] into triangles: as a fan if possible, or else by ear clipping.

    `polygons` indexes `vertices` [vertex, xyz], and so do the returned arrays [triangle, 3].
    """
    # A fan has the triangles (0, k, k + 1) of a polygon's corners. Its edges start at corner 0.
    fan_edges = vertices[polygons] - vertices[polygons[:, :1]]
    triangle_normals = np.cross(fan_edges[:, 1:-1], fan_edges[:, 2:])
    polygon_normals = triangle_normals.sum(axis=1)
    # A triangle with the opposite orientation lies outside its polygon.
    needs_clipping = (np.vecdot(triangle_normals, polygon_normals[:, None]) < 0).any(axis=1)
    fan_polygons = polygons[~needs_clipping]
    face_arrays = [fan_polygons[:, [0, corner, corner + 1]] for corner in range(1, polygons.shape[1] - 1)]
    for polygon, normal in zip(polygons[needs_clipping], polygon_normals[needs_clipping], strict=True):
        # Project onto the nearest coordinate plane, so that the corners run anticlockwise.
        normal_axis = np.abs(normal).argmax()
        plane_axes = [(normal_axis + 1) % 3, (normal_axis + 2) % 3]
        if normal[normal_axis] < 0:
            plane_axes.reverse()
        outline = np.ascontiguousarray(vertices[polygon][:, plane_axes])
        face_arrays.append(polygon[triangulate([outline])])
    return face_arrays
