"""An object as a participant receives it: a surface mesh, without a name or a category."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sim.core.arrays import FloatArray
from sim.core.cache import Arrays, compute_digest, load_or_compute
from sim.core.errors import InputError
from sim.participants.shapes.rendering import render_silhouettes

_MAX_CACHED_RESULTS = 16  # in memory, per shape


class Shape:
    """An immutable triangle mesh in millimetres: x is length, y width and z height.

    Its parts may overlap and need not be closed.
    """

    def __init__(self, vertices: ArrayLike, faces: ArrayLike) -> None:
        """Copy and validate `vertices` [vertex, 3] and `faces` [triangle, 3], which index the vertices."""
        self.vertices: FloatArray = _make_read_only(np.array(vertices, np.float64, order="C"))
        self.faces: NDArray[np.int32] = _make_read_only(np.array(faces, np.int32, order="C"))
        if self.vertices.shape[1:] != (3,) or self.faces.shape[1:] != (3,) or not len(self.faces):
            raise InputError("a shape needs vertices [n, 3] and at least one triangle in faces [m, 3]")
        if not np.isfinite(self.vertices).all():
            raise InputError("a vertex is not a finite number")
        if self.faces.min() < 0 or self.faces.max() >= len(self.vertices):
            raise InputError("a face refers to a vertex that does not exist")
        self._cached_results: dict[str, Arrays] = {}  # from the least to the most recently used

    @cached_property
    def digest(self) -> str:
        """A hash of the vertices and faces."""
        return compute_digest(self.vertices, self.faces)

    @cached_property
    def views(self) -> NDArray[np.uint8]:
        """Read-only silhouettes [3, 80, 80] along x, y and z. The module `rendering` defines their axes."""
        (views,) = self.load_or_compute_arrays(
            "views", lambda: (render_silhouettes(self.vertices, self.faces),)
        )
        return views

    @property
    def extents(self) -> FloatArray:
        """The size of the bounding box along x, y and z, in millimetres."""
        return np.asarray(np.ptp(self.vertices, axis=0))

    def center_and_scale(self, scale: ArrayLike = 1.0) -> Shape:
        """Return a copy whose bounding box is centred on the origin and then multiplied by `scale`."""
        box_center = (self.vertices.min(axis=0) + self.vertices.max(axis=0)) / 2
        return Shape((self.vertices - box_center) * np.asarray(scale), self.faces)

    def load_or_compute_arrays(self, cache_key: str, compute_arrays: Callable[[], Arrays]) -> Arrays:
        """Return the read-only result of `compute_arrays`, cached in memory and on disk.

        The result must depend only on this shape and `cache_key`.
        """
        arrays = self._cached_results.pop(cache_key, None)
        if arrays is None:
            disk_key = compute_digest(self.digest, cache_key)
            arrays = tuple(map(_make_read_only, load_or_compute(disk_key, compute_arrays)))
        self._cached_results[cache_key] = arrays
        if len(self._cached_results) > _MAX_CACHED_RESULTS:
            oldest_key = next(iter(self._cached_results))
            del self._cached_results[oldest_key]
        return arrays


def _make_read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Clear the `writeable` flag of `array`, and return it."""
    array.flags.writeable = False
    return array
