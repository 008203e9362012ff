"""The `stimuli:` section of a protocol, and the set of objects that it defines."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from pathlib import Path
from string import ascii_uppercase
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from sim.core.arrays import BoolArray, FloatArray, IntArray
from sim.core.errors import InputError
from sim.core.settings import Settings, define_setting
from sim.participants.shapes.shape import Shape
from sim.protocols.stimuli.fribbles import CATEGORY_COUNT, EXEMPLAR_COUNT, generate_fribbles
from sim.protocols.stimuli.mesh_directory import find_mesh_files, warn_about_unsupported_files
from sim.protocols.stimuli.meshes import read_meshes

DEFAULT_TRAINED_FRACTION = 0.6  # 6 of 10 in Yildirim & Jacobs (2013)
MAX_SIZE_RATIO = 300  # a larger ratio of two objects' lengths indicates files in different units


@dataclass(frozen=True, eq=False)
class StimulusSet:
    """The objects of an experiment, in category order. Only `shapes` may be passed to a participant."""

    shapes: tuple[Shape, ...]
    names: tuple[str, ...]
    categories: tuple[str, ...]
    category_indices: IntArray  # [object]: indices into `categories`
    is_familiar: BoolArray  # [object]: whether it is presented in training
    scales: FloatArray  # [object]: its size divided by the size in its file

    def list_category_shapes(self, category_index: int) -> list[Shape]:
        """Return the shapes of one category."""
        return [self.shapes[index] for index in np.flatnonzero(self.category_indices == category_index)]


class Stimuli(Settings):
    """The source of the objects: generated Fribbles, or the meshes in `folder`."""

    seed: int = define_setting(0, "Which Fribble set is generated.", ge=0)
    folder: Path | None = define_setting(
        None, "Your own meshes (STL, OBJ, PLY, GLB) in place of Fribbles, with a subfolder per category."
    )
    units: Literal["m", "cm", "mm", "in"] | None = define_setting(
        None, "Units of the STL, OBJ and PLY files. A GLB file carries its own."
    )
    sizes: Literal["relative", "equal"] = define_setting(
        "relative", "Your meshes keep their `relative` sizes, or are each scaled to fill the hand (`equal`)."
    )
    poses: Literal["saved", "aligned"] = define_setting(
        "saved", "Your meshes lie as they were `saved`, or are `aligned`: longest along x, flattest along z."
    )
    trained: int | None = define_setting(
        None,
        "Objects trained per category, the first by name; the rest are novel at test. "
        "Default: 60% of the smallest category, which is 6 of 10 Fribbles.",
        "paper",
        ge=1,
    )

    @model_validator(mode="after")
    def _validate_mesh_options(self) -> Self:
        """Reject the options for meshes if the objects are Fribbles."""
        if self.folder is None and (self.sizes, self.poses) != ("relative", "saved"):
            raise InputError("`sizes` and `poses` are for your own meshes, and no `folder` is given")
        return self

    def list_files(self) -> list[Path]:
        """Return the mesh files that `load_objects` reads."""
        if not self.folder:
            return []
        return list(chain.from_iterable(find_mesh_files(self.folder).values()))

    def load_objects(self) -> StimulusSet:
        """Return the objects. They are built once per process, and again if a file changes."""
        file_versions = []
        for path in self.list_files():
            status = path.stat()
            file_versions.append((path, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        return _build_stimulus_set(self, tuple(file_versions))

    def validate_units(self) -> None:
        """Raise `InputError` if the objects' sizes differ so much that the files must have different units.

        This is separate from `load_objects`, so that such a set can still be exported and inspected.
        """
        if self.sizes == "equal":
            return
        objects = self.load_objects()
        lengths_mm = np.array([shape.extents.max() for shape in objects.shapes]) / objects.scales
        min_index = lengths_mm.argmin()
        max_index = lengths_mm.argmax()
        if lengths_mm[max_index] > MAX_SIZE_RATIO * lengths_mm[min_index]:
            raise InputError(
                f"in {self.folder}, {objects.names[min_index]} is {lengths_mm[min_index]:.3g} mm long and "
                f"{objects.names[max_index]} is {lengths_mm[max_index]:.3g} mm: check protocol.stimuli.units "
                f"({self.units}), which applies to every STL, OBJ and PLY file; a GLB file is in metres "
                "unless it states another unit"
            )


@lru_cache(maxsize=4)
def _build_stimulus_set(stimuli: Stimuli, file_versions: tuple[object, ...]) -> StimulusSet:
    """Generate or read the objects. `file_versions` serves only as a part of the cache key."""
    names_by_category = _list_object_names(stimuli.folder)
    trained_count = _resolve_trained_count(stimuli.trained, names_by_category)
    if stimuli.folder is None:
        shapes = generate_fribbles(stimuli.seed)
        scales = np.ones(len(shapes))
    else:
        warn_about_unsupported_files(stimuli.folder)
        shapes, scales = read_meshes(
            stimuli.list_files(),
            stimuli.units,
            equalize_sizes=stimuli.sizes == "equal",
            align_poses=stimuli.poses == "aligned",
        )
    category_sizes = [len(names) for names in names_by_category.values()]
    category_indices = np.repeat(np.arange(len(category_sizes)), category_sizes)
    # The first `trained_count` objects of each category are presented in training.
    is_familiar = np.concatenate([np.arange(size) < trained_count for size in category_sizes])
    category_indices.flags.writeable = is_familiar.flags.writeable = False  # callers share the cached arrays
    names = tuple(chain.from_iterable(names_by_category.values()))
    return StimulusSet(tuple(shapes), names, tuple(names_by_category), category_indices, is_familiar, scales)


def _list_object_names(directory: Path | None) -> dict[str, list[str]]:
    """Return the objects' names by category: paths relative to `directory`, or A01 to D10 for Fribbles."""
    if directory is None:
        return {
            category: [f"{category}{number:02}" for number in range(1, EXEMPLAR_COUNT + 1)]
            for category in ascii_uppercase[:CATEGORY_COUNT]
        }
    return {
        category: [path.relative_to(directory).as_posix() for path in files]
        for category, files in find_mesh_files(directory).items()
    }


def _resolve_trained_count(requested_count: int | None, names_by_category: dict[str, list[str]]) -> int:
    """Return the number of trained objects per category, which the smallest category limits."""
    smallest_category = min(names_by_category, key=lambda category: len(names_by_category[category]))
    min_size = len(names_by_category[smallest_category])
    if requested_count is None:
        return round(DEFAULT_TRAINED_FRACTION * min_size)
    if requested_count > min_size:
        raise InputError(
            f"protocol.stimuli.trained is {requested_count}, "
            f"but category {smallest_category!r} has too few objects: {min_size}"
        )
    return requested_count
