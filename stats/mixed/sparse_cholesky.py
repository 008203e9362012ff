"""Sparse linear algebra for the random effects, as in Bates et al. (2015), J. Stat. Softw. 67(1).

The random effects are Λu, where u is standard normal. Every row of the data has the same small number of
them, so the sparse matrix ZΛ is stored as `scaled_z` [row, effect], with each entry's index in u in
`mode_indices`. `factor` holds the entries of L, the Cholesky factor of A = Λ'Z'WZΛ + I (their Eq. 18), in
compressed columns that start with the diagonal. The groupings may be nested or crossed.
"""

import math

import numpy as np

from sim.core.arrays import FloatArray, IntArray
from sim.core.errors import InputError
from sim.core.jit import jit_no_alloc

MAX_OPERATIONS = 1e9
"""The limit for one factorization, which then takes about a second."""

SparsityPattern = tuple[IntArray, IntArray, IntArray, IntArray]
"""`mode_indices` [row, effect]; `pair_entries` [row, pair of effects], the entry of L that each pair adds to;
`column_starts`, the first entry of each column of L; and `entry_rows`, the row in L of each entry."""


def build_sparsity_pattern(mode_indices: IntArray) -> SparsityPattern:
    """Find the nonzero entries of L, the Cholesky factor of the random effects' A = Λ'Z'WZΛ + I.

    A has a row and a column for each mode: a random effect at one level of its grouping. `mode_indices`
    [row, effect] has the modes of each row of the data, in increasing order. Return `mode_indices`, the entry
    of L for each row's pairs of effects, the first entry of each column of L, and the row in L of each entry.
    """
    mode_count = int(mode_indices.max()) + 1
    # The flat index of an entry is its column × mode_count + its row.
    pair_flat_indices = np.hstack(
        [
            mode_indices[:, : effect + 1] * mode_count + mode_indices[:, effect, None]
            for effect in range(mode_indices.shape[1])
        ]
    )
    rows_by_column: list[set[int]] = [set() for _ in range(mode_count)]
    for flat_index in np.unique(pair_flat_indices).tolist():
        rows_by_column[flat_index // mode_count].add(flat_index % mode_count)
    entry_flat_indices = []
    operation_count = 0
    for column, row_set in enumerate(rows_by_column):
        rows = sorted(row_set)
        entry_flat_indices += [column * mode_count + row for row in rows]
        if len(rows) > 1:  # eliminating a column fills in its parent in the elimination tree
            rows_by_column[rows[1]].update(rows[1:])
        operation_count += len(rows) ** 2 // 2
        if operation_count > MAX_OPERATIONS:
            raise InputError(f"{mode_count:,} random effects are too many to fit when they are crossed")
    flat_indices = np.array(entry_flat_indices)
    column_starts = flat_indices.searchsorted(np.arange(mode_count + 1) * mode_count)
    return (
        mode_indices,
        flat_indices.searchsorted(pair_flat_indices),
        column_starts,
        flat_indices % mode_count,
    )


@jit_no_alloc
def factorize_system(
    pattern: SparsityPattern, scaled_z: FloatArray, weights: FloatArray, factor: FloatArray
) -> None:
    """Fill `factor` with the sparse Cholesky factor of A = Λ'Z'WZΛ + I, for the row `weights` W.

    `scaled_z` [row, effect] is ZΛ, the random effects' model matrix times the root of their covariance.
    `factor` holds the nonzero entries column by column, each column starting at its diagonal; `pattern` has
    their positions.
    """
    _, pair_entries, column_starts, entry_rows = pattern
    for entry in range(len(factor)):
        factor[entry] = 0.0
    for row in range(len(scaled_z)):
        pair = 0
        for effect in range(scaled_z.shape[1]):
            for other_effect in range(effect + 1):
                factor[pair_entries[row, pair]] += (
                    weights[row] * scaled_z[row, effect] * scaled_z[row, other_effect]
                )
                pair += 1
    for column in range(len(column_starts) - 1):
        diagonal_entry, stop = column_starts[column], column_starts[column + 1]
        factor[diagonal_entry] = math.sqrt(factor[diagonal_entry] + 1)  # the 1 is from I
        for entry in range(diagonal_entry + 1, stop):
            factor[entry] /= factor[diagonal_entry]
        # Subtract the column's outer product from the later columns.
        for entry in range(diagonal_entry + 1, stop):
            target_entry = column_starts[entry_rows[entry]]
            for lower_entry in range(entry, stop):
                while entry_rows[target_entry] != entry_rows[lower_entry]:
                    target_entry += 1
                factor[target_entry] -= factor[entry] * factor[lower_entry]
                target_entry += 1


@jit_no_alloc
def solve_system(
    pattern: SparsityPattern,
    factor: FloatArray,
    scaled_z: FloatArray,
    row_values: FloatArray,
    solution: FloatArray,
) -> float:
    """Overwrite `solution` with A⁻¹c, where c = `solution` + Λ'Z' `row_values`, and return c'A⁻¹c.

    `scaled_z` [row, effect] is ZΛ, the random effects' model matrix times the root of their covariance.
    `factor` holds the nonzero entries of L, the Cholesky factor of A, column by column and diagonal first;
    `pattern` has their positions.
    """
    mode_indices, _, column_starts, entry_rows = pattern
    for row in range(len(scaled_z)):
        for effect in range(scaled_z.shape[1]):
            solution[mode_indices[row, effect]] += scaled_z[row, effect] * row_values[row]
    quadratic_form = 0.0
    for column in range(len(solution)):  # forward substitution
        solution[column] /= factor[column_starts[column]]
        quadratic_form += solution[column] * solution[column]
        for entry in range(column_starts[column] + 1, column_starts[column + 1]):
            solution[entry_rows[entry]] -= factor[entry] * solution[column]
    for column in range(len(solution) - 1, -1, -1):  # back substitution
        for entry in range(column_starts[column] + 1, column_starts[column + 1]):
            solution[column] -= factor[entry] * solution[entry_rows[entry]]
        solution[column] /= factor[column_starts[column]]
    return quadratic_form


@jit_no_alloc
def invert_system(
    pattern: SparsityPattern,
    factor: FloatArray,
    scaled_z: FloatArray,
    inverse: FloatArray,
    solved_z: FloatArray,
) -> float:
    """Return log |A|, and add ZΛA⁻¹, at the entries that `scaled_z` stores, to `solved_z` [row, effect].

    `scaled_z` [row, effect] is ZΛ, the random effects' model matrix times the root of their covariance.
    `factor` holds the nonzero entries of L, the Cholesky factor of A, column by column and diagonal first;
    `pattern` has their positions. A⁻¹ is needed only where L has entries. Takahashi's recurrence computes
    those in `inverse`, which must start as zeros.
    """
    _, pair_entries, column_starts, entry_rows = pattern
    log_determinant = 0.0
    for column in range(len(column_starts) - 2, -1, -1):
        diagonal_entry, stop = column_starts[column], column_starts[column + 1]
        diagonal = factor[diagonal_entry]
        off_diagonal_sum = 0.0
        for entry in range(diagonal_entry + 1, stop):
            source_entry = column_starts[entry_rows[entry]]
            inverse[entry] += factor[entry] * inverse[source_entry]
            for lower_entry in range(entry + 1, stop):
                source_entry += 1
                while entry_rows[source_entry] != entry_rows[lower_entry]:
                    source_entry += 1
                inverse[entry] += factor[lower_entry] * inverse[source_entry]
                inverse[lower_entry] += factor[entry] * inverse[source_entry]
            inverse[entry] /= -diagonal
            off_diagonal_sum += factor[entry] * inverse[entry]
        inverse[diagonal_entry] = (1 / diagonal - off_diagonal_sum) / diagonal
        log_determinant += 2 * math.log(diagonal)
    for row in range(len(scaled_z)):
        pair = 0
        for effect in range(scaled_z.shape[1]):
            for other_effect in range(effect + 1):
                inverse_value = inverse[pair_entries[row, pair]]
                solved_z[row, effect] += inverse_value * scaled_z[row, other_effect]
                if other_effect < effect:
                    solved_z[row, other_effect] += inverse_value * scaled_z[row, effect]
                pair += 1
    return log_determinant
