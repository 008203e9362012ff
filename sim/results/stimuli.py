"""The result of `stimuli`."""

from dataclasses import dataclass
from pathlib import Path
from typing import override

import numpy as np
import pandas as pd
from numpy.typing import NDArray
lazy from PIL import Image
lazy from trimesh import Trimesh

from sim.participants.shapes.shape import Shape
from sim.results.result import Result


@dataclass(frozen=True, repr=False)
class StimuliResult(Result):
    """A scenario's objects, as seen and as grasped.

    Attributes
    ----------
    objects : pandas.DataFrame
        A row for each object, with its category and size.
    grasps : pandas.DataFrame
        A row for each object and grasp, with 16 joint angles in radians.
    poses : pandas.DataFrame
        A row for each grasp, with the matrix that rotates the object in the hand.
    shapes : tuple of Shape
        The mesh of each row of `objects`.
    views : numpy.ndarray
        The silhouettes, with axes [object, view direction (x, y, z), 80 pixels, 80 pixels].
    """

    command = "stimuli"

    objects: pd.DataFrame
    grasps: pd.DataFrame
    poses: pd.DataFrame
    shapes: tuple[Shape, ...]
    views: NDArray[np.uint8]

    @override
    def get_tables(self) -> dict[str, pd.DataFrame]:
        return {"objects": self.objects, "grasps": self.grasps, "poses": self.poses}

    @override
    def write_files(self, directory: Path) -> None:
        """Also write an STL file under meshes/ and three PNG files under views/ for each object."""
        super().write_files(directory)
        for stem, shape, views in zip(self.objects["file"], self.shapes, self.views, strict=True):
            for subdirectory in ("meshes", "views"):
                (directory / subdirectory / stem).parent.mkdir(parents=True, exist_ok=True)
            mesh = Trimesh(shape.vertices, shape.faces, process=False)
            with (directory / "meshes" / f"{stem}.stl").open("wb") as file:
                mesh.export(file, "stl")
            for axis, view in zip("xyz", views, strict=True):
                Image.fromarray(np.rot90(view) > 0).save(directory / "views" / f"{stem}_{axis}.png")

    def __repr__(self) -> str:
        return f"<Objects: {len(self.objects)} objects, {len(self.poses)} grasps of each>"
