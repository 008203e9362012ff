import json
from codecs import BOM_UTF8

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

import sim
from sim.core.errors import InputError
from sim.protocols.stimuli import Stimuli, formats, mesh_directory, meshes

EXTENTS = np.array([60.0, 40, 20])
BOX = trimesh.creation.box(EXTENTS).apply_translation([500, 0, -70])
OBJ = BOX.export(file_type="obj", header=None).encode()
STL = BOX.export(file_type="stl")
ASCII_STL = BOX.export(file_type="stl_ascii").encode()
ASCII_PLY = BOX.export(file_type="ply", encoding="ascii")
GLB = BOX.copy().apply_scale(0.001).export(file_type="glb")
OBJ_VERTEX_LINES = OBJ[: OBJ.index(b"\nf ") + 1]


@pytest.fixture
def directory(tmp_path):
    for name in ("a/1.stl", "a/2.stl", "b/1.stl", "b/2.stl"):
        write_file(tmp_path, name, STL)
    return tmp_path


def write_file(directory, name, data):
    (directory / name).parent.mkdir(parents=True, exist_ok=True)
    (directory / name).write_bytes(data)


def load_objects(directory, units="mm", **keys):
    return Stimuli(folder=directory, units=units, **keys).load_objects()


BOX_FILES = {
    "ascii.stl": ASCII_STL,
    "crlf.stl": ASCII_STL.replace(b"\n", b"\r\n"),
    "solid header.STL": b"solid" + STL[5:],
    "binary.ply": BOX.export(file_type="ply"),
    "ascii.ply": ASCII_PLY,
    "metres.glb": GLB,
    "größe.obj": OBJ,
    "bom.obj": BOM_UTF8 + OBJ,
    "crlf.obj": OBJ.replace(b"\n", b"\r\n"),
    "tabs.obj": OBJ.replace(b" ", b"\t"),
    "indented.obj": OBJ.replace(b"\n", b"\n  "),
    "old mac.obj": OBJ.replace(b"\n", b"\r"),
    "continued.obj": OBJ.replace(b"\nf ", b"\nf \\\n"),
    "commented.obj": OBJ.replace(b"\n", b" # 7 8\n"),
    "latin-1.obj": b"# caf\xe9\n" + OBJ,
    "absent material.obj": b"mtllib gone.mtl\nusemtl gone\n" + OBJ,
    "unreferenced vertex.obj": OBJ_VERTEX_LINES + b"v 9000 0 0\n" + OBJ[len(OBJ_VERTEX_LINES) :],
    "nested/directory.stl": STL,
}


@pytest.mark.parametrize("name", BOX_FILES)
def test_all_encodings_of_box_give_same_object(directory, name):
    write_file(directory, f"b/{name}", BOX_FILES[name])
    objects = load_objects(directory)
    shape = objects.shapes[objects.names.index(f"b/{name}")]
    assert shape.extents / objects.scales[0] == pytest.approx(EXTENTS, rel=1e-5)
    assert len(shape.faces) == 12 and np.array_equal(shape.views, objects.shapes[0].views)


def test_common_scale_preserves_relative_sizes(directory):
    write_file(directory, "b/3.stl", BOX.copy().apply_scale(2).export(file_type="stl"))
    objects = load_objects(directory, "in")
    assert objects.shapes[-1].extents == pytest.approx(2 * objects.shapes[0].extents)
    assert objects.shapes[0].extents / objects.scales[0] == pytest.approx(25.4 * EXTENTS)
    assert np.linalg.norm(objects.shapes[-1].vertices, axis=1).max() == pytest.approx(meshes.RADIUS_MM)


def test_open_surface_and_instanced_bodies_are_read(directory):
    write_file(directory, "b/open.stl", trimesh.Trimesh(BOX.vertices, BOX.faces[2:]).export(file_type="stl"))
    write_file(directory, "b/pair.glb", export_instances(trimesh.creation.box(EXTENTS / 1000), 2))
    objects = load_objects(directory)
    assert np.array_equal(objects.shapes[-2].views, objects.shapes[0].views)
    assert objects.shapes[-1].extents / objects.scales[0] == pytest.approx([60, 40, 70], rel=1e-5)


def export_instances(mesh, count):
    scene = trimesh.Scene({"part": mesh})
    for index in range(1, count):
        translation = trimesh.transformations.translation_matrix([0, 0, 0.05 * index])
        scene.graph.update(f"copy{index}", matrix=translation, geometry="part")
    return scene.export(file_type="glb")


def test_negative_obj_indices_are_relative_to_their_line():
    boxes = [BOX.copy().apply_translation([0, 90 * index, 0]) for index in range(3)]
    lines = []
    for index, box in enumerate(boxes):
        lines += [f"o part{index}", *(f"v {x} {y} {z}" for x, y, z in box.vertices)]
        lines += [f"f {a}//1 {b}//1 {c}//1" for a, b, c in box.faces - 8]
    vertices, faces = formats.parse_triangles("\n".join(lines).encode(), ".obj")
    assert np.array_equal(vertices[faces], np.concatenate([box.triangles for box in boxes]))


def build_polygon_file(corners, kind):
    """Return a file with one polygon. A "mixed" PLY file also has a triangle without area."""
    order = range(len(corners))
    rows = [" ".join(map(repr, corner)) for corner in corners.tolist()]
    if kind == "obj":
        return "\n".join(
            [*(f"v {row}" for row in rows), "f " + " ".join(str(index + 1) for index in order)]
        ).encode()
    faces = [[len(corners), *order]]
    if kind == "mixed":
        faces.append([3, 0, 0, 0])
    header = (
        f"ply\nformat {'binary_little_endian' if kind == 'binary' else 'ascii'} 1.0\n"
        f"element vertex {len(rows)}\nproperty double x\nproperty double y\nproperty double z\n"
        f"element face {len(faces)}\nproperty list int int vertex_indices\nend_header\n"
    ).encode()
    if kind == "binary":
        return header + corners.astype("<f8").tobytes() + np.array(faces, "<i4").tobytes()
    return header + "\n".join([*rows, *(" ".join(map(str, face)) for face in faces)]).encode()


@pytest.mark.parametrize("kind", ["obj", "ascii", "mixed", "binary"])
@given(st.integers(0, 2**32), st.integers(4, 12))
def test_triangulation_preserves_concave_area(kind, seed, count):
    rng = np.random.default_rng(seed)
    radii = rng.uniform(1, 9, count)
    angle_step = 2 * np.pi / count
    star = radii * [
        np.cos(angle_step * np.arange(count)),
        np.sin(angle_step * np.arange(count)),
        np.zeros(count),
    ]
    corners = star.T @ np.linalg.qr(rng.normal(size=(3, 3)))[0]
    triangles = formats.parse_triangles(
        build_polygon_file(corners, kind), ".obj" if kind == "obj" else ".ply"
    )
    area = np.sin(angle_step) / 2 * radii @ np.roll(radii, 1)
    assert trimesh.Trimesh(*triangles, process=False).area == pytest.approx(area)


def build_edited_glb(edit):
    size = int.from_bytes(GLB[12:16], "little")
    scene = json.loads(GLB[20 : 20 + size])
    primitive = scene["meshes"][0]["primitives"][0]
    edit(scene, primitive, scene["accessors"][primitive["attributes"]["POSITION"]])
    text = json.dumps(scene).encode()
    return GLB[:12] + len(text).to_bytes(4, "little") + b"JSON" + text + GLB[20 + size :]


UNSUPPORTED_GLTF_EDITS = {
    "Draco": lambda scene, *_: scene.update(extensionsRequired=["KHR_draco_mesh_compression"]),
    "meshopt": lambda scene, *_: scene.update(extensionsUsed=["EXT_meshopt_compression"]),
    "instancing": lambda scene, *_: scene.update(extensionsUsed=["EXT_mesh_gpu_instancing"]),
    "KHR_mesh_quantization": lambda _, __, positions: positions.update(normalized=True, componentType=5122),
    "sparse": lambda _, __, positions: positions.update(sparse={"count": 1}),
    "fans": lambda _, primitive, __: primitive.update(mode=6),
}


@pytest.mark.parametrize("feature", UNSUPPORTED_GLTF_EDITS)
def test_unsupported_gltf_feature_is_rejected(directory, feature):
    write_file(directory, "b/3.glb", build_edited_glb(UNSUPPORTED_GLTF_EDITS[feature]))
    with pytest.raises(InputError, match=rf"3\.glb uses .*{feature}"):
        load_objects(directory)


def test_free_form_surface_is_rejected(directory):
    write_file(directory, "b/3.obj", OBJ + b"\ncstype bezier\nsurf 0 1 0 1 1 2 3 4\nend\n")
    with pytest.raises(InputError, match=r"3\.obj uses free-form"):
        load_objects(directory)


def test_equal_sizes_and_aligned_poses_undo_scaling_and_rotation(directory):
    wedge = trimesh.convex.convex_hull([[0, 0, 0], [90, 0, 0], [10, 50, 0], [20, 10, 25]])
    rotated_wedge = (
        wedge.copy().apply_transform(trimesh.transformations.euler_matrix(1, 2, 3)).apply_scale(0.3)
    )
    for name, mesh in {"a/1.stl": wedge, "a/2.stl": rotated_wedge}.items():
        write_file(directory, name, mesh.export(file_type="stl"))
    objects = load_objects(directory, sizes="equal", poses="aligned")
    first, second = objects.shapes[:2]
    assert second.vertices == pytest.approx(first.vertices, abs=1e-3)
    assert objects.scales[0] / objects.scales[1] == pytest.approx(0.3, rel=1e-5)
    assert trimesh.Trimesh(first.vertices, first.faces).volume == pytest.approx(
        wedge.volume * objects.scales[0] ** 3
    )
    assert objects.shapes[2].extents / objects.scales[2] == pytest.approx(EXTENTS)


DAMAGED_FILES = {
    **{f"empty{suffix}": b"" for suffix in mesh_directory.MESH_SUFFIXES},
    **{f"text{suffix}": b"version 1\nsize 12345\n" for suffix in mesh_directory.MESH_SUFFIXES},
    "truncated.stl": STL[:-60],
    "truncated ascii.stl": ASCII_STL[:-200],
    "truncated second solid.stl": ASCII_STL + b"\n" + ASCII_STL[:-200],
    "truncated.ply": ASCII_PLY[:-16],
    "truncated.glb": GLB[:-40],
    "points.obj": OBJ_VERTEX_LINES,
    "no such vertex.obj": OBJ + b"f 1 2 99\n",
    "vertex zero.obj": OBJ + b"f 0 1 2\n",
    "before the first.obj": OBJ + b"f -9 -1 -2\n",
    "nan.obj": b"v 0 0 0\nv 1 0 0\nv nan 1 0\nf 1 2 3\n",
    "overflow.obj": b"v 0 0 0\nv 1e200 0 0\nv 0 1e200 0\nf 1 2 3\n",
    "line.obj": b"v 0 0 0\nv 1 0 0\nv 2 0 0\nf 1 2 3\n",
}


@pytest.mark.parametrize("name", DAMAGED_FILES)
def test_damaged_file_is_rejected_by_name(directory, name):
    write_file(directory, f"b/{name}", DAMAGED_FILES[name])
    with pytest.raises(InputError, match=f"{name}.*damaged"):
        load_objects(directory)


def test_units_must_be_stated_and_consistent(directory):
    with pytest.raises(InputError, match=r"1\.stl does not state its units.*protocol\.stimuli\.units"):
        load_objects(directory, None)
    write_file(directory, "b/3.glb", GLB)
    overrides = {"protocol.stimuli.folder": directory, "protocol.stimuli.units": "m"}
    with pytest.raises(InputError, match=r"3\.glb is 60 mm long.*check protocol\.stimuli\.units"):
        sim.run("v_h", set=overrides)
    assert len(sim.stimuli("v_h", set=overrides).objects) == 5


@pytest.mark.parametrize(
    ("extra_files", "subdirectory", "keys", "message"),
    [
        ("c/1.stl", "", {}, "c has too few objects"),
        ("top_level.stl", "", {}, "top_level.stl is in no category"),
        ("c/only/1.stl c/only/2.stl", "c", {}, "at least 2 categories"),
        ("", "", {"trained": 3}, "trained is 3, but category 'a' has too few"),
        ("", "absent", {}, "absent is not a directory"),
    ],
)
def test_invalid_directory_layout_is_rejected(directory, extra_files, subdirectory, keys, message):
    for name in extra_files.split():
        write_file(directory, name, STL)
    with pytest.raises(InputError, match=message):
        load_objects(directory / subdirectory, **keys)


EXCESS_FACE_COUNT = meshes.MAX_FACE_COUNT + 1
OVERSIZED_FILE_BUILDERS = {
    "size.stl": lambda: b" " * (meshes.MAX_FILE_BYTES + 1),
    "binary.stl": lambda: bytes(80) + EXCESS_FACE_COUNT.to_bytes(4, "little") + bytes(50 * EXCESS_FACE_COUNT),
    "faces.obj": lambda: OBJ_VERTEX_LINES + b"f 1 2 3\n" * EXCESS_FACE_COUNT,
    "header.ply": lambda: ASCII_PLY.replace(b"face 12", b"face 900000000"),
    "copies.glb": lambda: export_instances(trimesh.creation.icosphere(5), 100),
}


@pytest.mark.parametrize("name", OVERSIZED_FILE_BUILDERS)
def test_oversized_mesh_is_rejected_before_parsing(directory, name, monkeypatch):
    write_file(directory, f"b/{name}", OVERSIZED_FILE_BUILDERS[name]())
    monkeypatch.delattr(meshes, "_read_mesh")
    with pytest.raises(InputError, match=f"{name}.*limit"):
        load_objects(directory)
    (directory / "b" / name).unlink()


@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [(mesh_directory, "MAX_OBJECT_COUNT", 3), (meshes, "MAX_TOTAL_FACE_COUNT", 47)],
)
def test_total_object_and_face_counts_are_limited(directory, monkeypatch, module, limit, value):
    monkeypatch.setattr(module, limit, value)
    with pytest.raises(InputError, match=f"limit (is|of) {value}"):
        load_objects(directory)


def test_system_files_are_ignored_and_unsupported_formats_reported(directory, caplog):
    for name in ("a/._1.stl", ".DS_Store", "__MACOSX/a/1.stl", "a/1.mtl", "a/3.fbx"):
        write_file(directory, name, b"x")
    assert load_objects(directory).names == ("a/1.stl", "a/2.stl", "b/1.stl", "b/2.stl")
    assert len(caplog.messages) == 1 and "3.fbx is ignored" in caplog.text


def test_edited_file_is_reloaded(directory):
    original_shape = load_objects(directory).shapes[0]
    write_file(directory, "a/1.stl", trimesh.creation.icosphere(1, 20).export(file_type="stl"))
    assert (len(original_shape.faces), len(load_objects(directory).shapes[0].faces)) == (12, 80)


@pytest.mark.parametrize("name", ["teapot.stl", "multibody.stl", "idler_riser.STL", "fuze.obj", "pins.glb"])
def test_third_party_files_match_trimesh(reference, name):
    path = reference / "meshes" / "formats" / name
    (shape,), (scale,) = meshes.read_meshes([path], "mm")
    scene = trimesh.load_scene(path)
    assert shape.extents / scale == pytest.approx(scene.extents, rel=1e-5)
    assert len(shape.faces) == len(scene.triangles) and shape.views.any(axis=(1, 2)).all()


def test_scans_in_four_formats_retain_real_sizes(reference):
    objects = load_objects(reference / "meshes" / "ycb", "m")
    lengths = [shape.extents.max() / objects.scales[0] for shape in objects.shapes]
    assert objects.categories == ("brick", "clamp", "cup", "fruit") and len(lengths) == 15
    assert min(lengths) > 20 and max(lengths) == pytest.approx(210, abs=5)


def test_trained_objects_follow_natural_sort_order(directory):
    for name in ("a/10.stl", "a/3.stl", "b/Mug.stl", "b/cup.stl"):
        write_file(directory, name, STL)
    objects = load_objects(directory, trained=3)
    assert list(np.array(objects.names)[~objects.is_familiar]) == ["a/10.stl", "b/Mug.stl"]
