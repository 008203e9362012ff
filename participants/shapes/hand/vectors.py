"""Arithmetic on 3-D vectors as tuples, which kernels keep in registers."""

from sim.core.arrays import FloatArray
from sim.core.jit import jit_no_alloc

Vector = tuple[float, float, float]


@jit_no_alloc
def get_vector(table: FloatArray, row: int, first_column: int) -> Vector:
    """Return three consecutive entries of a row of `table`."""
    return table[row, first_column], table[row, first_column + 1], table[row, first_column + 2]


@jit_no_alloc
def subtract_vectors(a: Vector, b: Vector) -> Vector:
    """Return `a - b`."""
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@jit_no_alloc
def add_scaled(origin: Vector, scale: float, direction: Vector) -> Vector:
    """Return `origin + scale * direction`."""
    return (
        origin[0] + scale * direction[0],
        origin[1] + scale * direction[1],
        origin[2] + scale * direction[2],
    )


@jit_no_alloc
def compute_dot(a: Vector, b: Vector) -> float:
    """Return the dot product of `a` and `b`."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
