import json

import numpy as np
import pandas as pd
import pytest
import trimesh
from PIL import Image

import sim
from sim.participants.shapes import hand
from sim.participants.shapes.hand.grasping import grasp_pieces


def test_exported_files_describe_the_same_objects(cli, tmp_path):
    process = cli("stimuli", "v_h", "--grasps", 3, "--out", "out", "--json")
    rows = json.loads(process.stdout)
    output_directory = tmp_path / "out"
    assert len(rows) == 40 and len(list(output_directory.glob("views/*/*.png"))) == 120
    row = rows[17]
    mesh = trimesh.load_mesh(output_directory / "meshes" / f"{row['file']}.stl")
    assert mesh.extents == pytest.approx([row["length_mm"], row["width_mm"], row["height_mm"]])

    poses = pd.read_csv(output_directory / "poses.csv", index_col="grasp").to_numpy().reshape(3, 3, 3)
    angles = pd.read_csv(output_directory / "grasps.csv", index_col="stimulus").loc[
        row["stimulus"], list(hand.JOINTS)
    ]
    assert angles.to_numpy() == pytest.approx(grasp_pieces(mesh.triangles, poses), abs=1e-3)

    side_view = np.array(
        Image.open(output_directory / "views" / f"{row['file']}_y.png")
    )  # x to the right, z upward
    x, _, z = mesh.triangles_center.T
    assert side_view[(40 - z / 2).astype(int), (40 + x / 2).astype(int)].mean() > 0.8
    assert side_view.any(axis=0).sum() == pytest.approx(row["length_mm"] / 2, abs=2)

    reimported = sim.stimuli(
        "v_h", set={"protocol.stimuli": {"folder": output_directory / "meshes", "units": "mm"}}
    )
    assert reimported.objects["file"].tolist() == [row["file"] for row in rows]


def test_files_that_differ_only_in_format_are_both_exported(tmp_path):
    for name in ("a/box.stl", "a/box.ply", "b/box.stl", "b/v1.2.obj"):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        trimesh.creation.box([3, 2, 1]).export(tmp_path / "in" / name)
    sim.stimuli(
        "v_h", set={"protocol.stimuli": {"folder": tmp_path / "in", "units": "cm"}}, out=tmp_path / "out"
    )
    assert len(list(tmp_path.glob("out/meshes/*/*.stl"))) == 4


def test_each_distinct_stimulus_set_is_exported():
    groups = {"first": None, "same": None, "other": {"stimuli": {"seed": 71}}}
    result = sim.stimuli("v_h", set={"protocol.groups": groups})
    assert result.objects["set"].value_counts().to_dict() == {"set1": 40, "set2": 40}
    assert result.objects["file"].is_unique and result.views.shape == (80, 3, 80, 80)


@pytest.mark.parametrize(
    ("args", "message"), [(["ernst_2007"], "has no objects"), (["v_h", "--grasps", 0], "grasps must be")]
)
def test_invalid_input_creates_no_directory(cli, tmp_path, args, message):
    process = cli("stimuli", *args, "--out", "out")
    assert process.returncode == 2 and message in process.stderr and not (tmp_path / "out").exists()
