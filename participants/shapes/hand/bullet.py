"""The pybullet engine, in which Bullet answers the closing rule's distance queries."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

import numpy as np

from sim.core.arrays import FloatArray
from sim.participants.shapes.hand.vectors import Vector

DistanceQuery = Callable[[Vector, Vector, float, float], float]
"""Maps a segment's start, direction and length, and a limit, to its distance from the object."""

_MAX_TRIANGLES_PER_BODY = 40_000  # Bullet accepts at most 131,072 vertices in a mesh
_PROBE_RADIUS_MM = 1.0  # of the capsule that represents a link's axis
_CONTACT_DISTANCE_FIELD = 8  # in a result of `getClosestPoints`
_client_lock = Lock()
_vertex_list_pool: list[list[float]] = []


@contextmanager
def open_distance_query(pieces: FloatArray) -> Iterator[DistanceQuery]:
    """Yield a distance query on `pieces`, which are triangles [n, 3, 3] or cylinders [n, 6]."""
    bullet, client_id = _connect_client()
    with _client_lock:
        try:
            yield _BulletScene(pieces).query_distance
        finally:
            bullet.resetSimulation(physicsClientId=client_id)  # removing a body does not free its memory


@cache
def _connect_client() -> tuple[Any, int]:
    """Return the pybullet module and the id of this process's connection.

    The import prints a banner to file descriptor 2, bypassing `sys.stderr`, so that is redirected.
    """
    stderr_descriptor = os.dup(2)
    try:
        with open(os.devnull, "wb") as null_file:  # noqa: PTH123
            os.dup2(null_file.fileno(), 2)
            import pybullet
    finally:
        os.dup2(stderr_descriptor, 2)
        os.close(stderr_descriptor)
    return pybullet, pybullet.connect(pybullet.DIRECT)


class _BulletScene:
    """The bodies of one object, and a capsule for each link length that has been queried."""

    def __init__(self, pieces: FloatArray) -> None:
        """Create the bodies of `pieces`, which are triangles [n, corner, 3] or cylinders [n, 6]."""
        self._bullet, self._client_id = _connect_client()
        self._probe_ids: dict[float, int] = {}  # by length
        if pieces.ndim == 3:  # triangles [n, corner, 3]
            self._body_ids = [
                self._create_mesh(pieces[start : start + _MAX_TRIANGLES_PER_BODY].reshape(-1, 3))
                for start in range(0, len(pieces), _MAX_TRIANGLES_PER_BODY)
            ]
        else:  # cylinders [n, 6]
            cylinder_type = self._bullet.GEOM_CYLINDER
            self._body_ids = [
                self._create_body(cylinder_type, centre, int(axis), radius=radius, height=2 * half_length)
                for *centre, radius, half_length, axis in pieces.tolist()
            ]

    def query_distance(self, start: Vector, direction: Vector, length: float, limit: float) -> float:
        """Return the distance from a segment to the object, or `limit` if that is less.

        The segment extends from `start` for `length` along the unit vector `direction`. Bullet measures from
        a thin capsule about it, the probe, whose radius is added back.
        """
        bullet, client_id = self._bullet, self._client_id
        if length not in self._probe_ids:
            self._probe_ids[length] = self._create_body(
                bullet.GEOM_CAPSULE, radius=_PROBE_RADIUS_MM, height=length
            )
        probe_id = self._probe_ids[length]
        midpoint = [start[axis] + length / 2 * direction[axis] for axis in range(3)]
        orientation = _compute_quaternion(direction)
        bullet.resetBasePositionAndOrientation(probe_id, midpoint, orientation, physicsClientId=client_id)
        distance = limit
        for body_id in self._body_ids:
            max_gap = distance - _PROBE_RADIUS_MM
            # Bullet returns one contact per triangle, unsorted.
            for contact in bullet.getClosestPoints(probe_id, body_id, max_gap, physicsClientId=client_id):
                distance = min(distance, contact[_CONTACT_DISTANCE_FIELD] + _PROBE_RADIUS_MM)
        return distance

    def _create_body(self, shape_type: int, position: Any = (0, 0, 0), axis: int = 2, **geometry: Any) -> int:
        """Create a static body without a collision margin, with its z along `axis`, and return its id."""
        bullet, client_id = self._bullet, self._client_id
        shape_id = bullet.createCollisionShape(shape_type, physicsClientId=client_id, **geometry)
        orientation = _compute_quaternion(tuple(np.eye(3)[axis]))
        # The mass 0 makes the body static. -1 means no visual shape here, and the base link below.
        body_id = bullet.createMultiBody(0, shape_id, -1, position, orientation, physicsClientId=client_id)
        bullet.changeDynamics(body_id, -1, collisionMargin=0, physicsClientId=client_id)
        return int(body_id)

    def _create_mesh(self, corners: FloatArray) -> int:
        """Create a body from `corners` [3 × triangle, 3], and return its id.

        pybullet leaks a reference to each list that it receives. So the vertices' lists come from a pool,
        and the outer lists are emptied afterwards.
        """
        _vertex_list_pool.extend([] for _ in range(len(corners) - len(_vertex_list_pool)))
        vertices = _vertex_list_pool[: len(corners)]
        for vertex, corner in zip(vertices, corners.tolist(), strict=True):
            vertex[:] = corner
        indices = list(range(len(corners)))  # without indices, Bullet would use the convex hull
        body_id = self._create_body(self._bullet.GEOM_MESH, vertices=vertices, indices=indices)
        vertices.clear()
        indices.clear()
        return body_id


def _compute_quaternion(direction: Vector) -> tuple[float, float, float, float]:
    """Return the rotation (x, y, z, w) that makes the z axis parallel to the unit vector `direction`."""
    x, y, z = direction if direction[2] >= 0 else (-direction[0], -direction[1], -direction[2])
    norm = math.sqrt(2 + 2 * z)
    return -y / norm, x / norm, 0.0, (1 + z) / norm
