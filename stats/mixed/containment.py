"""Containment degrees of freedom: the number of participants or items that a coefficient is tested against.

They depend on the column spaces of the model matrices, so the origin, unit and coding of a predictor do not
matter. Columns are weighted by the square root of each row's trial count.
"""

from math import ceil, inf
from typing import NamedTuple

import numpy as np

from sim.core.arrays import BoolArray, FloatArray, IntArray
from sim.core.errors import InputError
from sim.stats.mixed.design_matrix import DesignMatrices, RandomTerm

EXACT_FRACTION = 1 - 1e-12
"""The fraction of a column's sum of squares that random effects must explain to contain it exactly."""
NEAR_FRACTION = 0.9
"""The same for near containment, as of log(level) or a rounded copy of level by a random slope of level."""
MIN_OVERLAP = 1e-9
"""The squared cosine between a coefficient's contrast and a subspace below which they are orthogonal."""


class Containment(NamedTuple):
    """A coefficient's degrees of freedom, and the correction of its standard error.

    Maximum likelihood divides a variance by the level count where t needs `df`; `se_factor` compensates.
    """

    df: float = inf
    se_factor: float = 1.0


class _Grouping:
    """The random effects of all terms that partition the rows in the same way."""

    def __init__(self, terms: list[RandomTerm], weights: FloatArray) -> None:
        """Collect the random effects of `terms`, which partition the rows into the same levels.

        `weights` [row] multiply the columns. Each random effect's column is orthonormalized against the
        earlier ones within each level of the grouping.
        """
        self.name = terms[0].grouping_name
        self.level_indices = terms[0].level_indices
        self.level_count = terms[0].level_count
        self.z = np.vstack([term.z.T for term in terms]) * weights  # [effect, row]
        self._row_order = np.argsort(self.level_indices, kind="stable")
        self._level_starts = np.searchsorted(self.level_indices[self._row_order], np.arange(self.level_count))
        self._basis: list[FloatArray] = []  # orthonormal within each level
        for column in self.z:
            residual = column
            for vector in [*self._basis, *self._basis]:  # Gram-Schmidt is accurate only when done twice
                residual = residual - vector * self._sum_by_level(vector * residual)[self.level_indices]
            squared_norms = self._sum_by_level(residual**2)
            # Where only rounding error remains, the division by infinity makes the basis vector 0.
            is_independent = squared_norms > 1e-20 * self._sum_by_level(column**2)
            self._basis.append(
                residual / np.sqrt(np.where(is_independent, squared_norms, inf))[self.level_indices]
            )

    def compute_coordinates(self, columns: FloatArray) -> FloatArray:
        """Return the coordinates of `columns` [column, row] in the space of the random effects.

        The result is [column, basis vector × level], in an orthonormal basis of that space.
        """
        return np.hstack([self._sum_by_level(columns * vector) for vector in self._basis])

    def contains_columns(self, columns: FloatArray) -> BoolArray:
        """Return which `columns` are, within each level, a linear combination of the random effects."""
        squared_norms = (columns**2).sum(1)
        return np.asarray(
            (squared_norms > 0)
            & ((self.compute_coordinates(columns) ** 2).sum(1) >= EXACT_FRACTION * squared_norms)
        )

    def find_multiples(
        self, effects: FloatArray, x_basis: FloatArray, contrasts: FloatArray
    ) -> tuple[IntArray, BoolArray]:
        """Find the fixed effects that are, within each level, a multiple of each of `effects` [effect, row].

        Return the dimension of that subspace [effect], and which `contrasts` overlap it [effect, contrast].
        The fixed effects are the span of the orthonormal `x_basis` [vector, row], and `contrasts`
        [contrast, vector] are unit vectors in that basis.
        """
        squared_norms = self._sum_by_level(effects**2)
        norms = np.sqrt(np.where(squared_norms > 0, squared_norms, inf))
        coordinates = np.array([self._sum_by_level(x_basis * effect) for effect in effects]) / norms[:, None]
        # Each eigenvalue is the fraction of its direction's sum of squares that such multiples explain.
        fractions, directions = np.linalg.eigh(coordinates @ coordinates.mT)
        is_contained = fractions >= EXACT_FRACTION
        overlaps = ((contrasts @ directions) ** 2 * is_contained[:, None]).sum(2)
        return is_contained.sum(1), overlaps > MIN_OVERLAP

    def _sum_by_level(self, values: FloatArray) -> FloatArray:
        """Sum `values` [..., row] within each level, to [..., level]."""
        return np.add.reduceat(values.take(self._row_order, axis=-1), self._level_starts, axis=-1)


def compute_containment(design: DesignMatrices) -> list[Containment]:
    """Return the degrees of freedom of each estimable coefficient, as in a balanced ANOVA.

    Fixed effects that are, within each participant, a multiple of one random effect are tested against that
    effect's variance. They have a degree of freedom for each participant, minus one for each of them.
    """
    weights = np.sqrt(design.trial_counts)
    orthonormal_x, triangular_factor = np.linalg.qr(design.x * weights[:, None])
    x_basis = np.ascontiguousarray(orthonormal_x.T)
    contrasts = np.linalg.inv(triangular_factor)  # each coefficient, as a unit vector in `x_basis`
    contrasts /= np.linalg.norm(contrasts, axis=1, keepdims=True)
    fixed_columns = _list_fixed_columns(design) * weights
    groupings = _build_groupings(design.random_terms, weights)
    containments = [Containment()] * len(contrasts)
    for grouping in groupings:
        effect_columns = np.vstack([grouping.z, fixed_columns[grouping.contains_columns(fixed_columns)]])
        # [effect]: the dimension of the fixed effects that are multiples of it within each level; and
        # [effect, coefficient]: whether the coefficient is among them.
        dimensions, is_contained_by_effect = grouping.find_multiples(effect_columns, x_basis, contrasts)
        if dimensions.max() >= grouping.level_count:
            raise InputError(f"the grouping {grouping.name} has too few levels to test these terms")
        is_exactly_contained = is_contained_by_effect.any(0)
        level_counts = np.full(len(effect_columns), grouping.level_count)
        if parent := _find_parent(grouping, groupings):
            # In (1 | id/block), the blocks inform only about what varies within participants.
            is_parent_effect = parent.contains_columns(effect_columns)
            parent_dimensions, is_contained_in_parent = parent.find_multiples(
                effect_columns, x_basis, contrasts
            )
            level_counts[is_parent_effect] -= parent.level_count
            dimensions[is_parent_effect] -= parent_dimensions[is_parent_effect]
            is_contained_by_effect &= ~(is_parent_effect[:, None] & is_contained_in_parent)
        for effect_index, coefficient_index in np.argwhere(is_contained_by_effect).tolist():
            containment = _build_containment(level_counts[effect_index], dimensions[effect_index])
            containments[coefficient_index] = min(containments[coefficient_index], containment)
        # A coefficient that the random effects explain nearly, but not exactly, is tested against them too.
        coordinates = grouping.compute_coordinates(x_basis)
        explained_fractions = ((contrasts @ coordinates) ** 2).sum(1)
        is_nearly_contained = (explained_fractions >= NEAR_FRACTION) & ~is_exactly_contained
        for coefficient_index in np.flatnonzero(is_nearly_contained).tolist():
            dimension = np.sum(np.linalg.eigvalsh(coordinates @ coordinates.T) >= NEAR_FRACTION)
            containment = _build_containment(grouping.level_count, ceil(dimension / len(grouping.z)))
            containments[coefficient_index] = min(containments[coefficient_index], containment)
    return containments


def _build_containment(level_count: int, dimension: int) -> Containment:
    """Return a coefficient's degrees of freedom, and the factor that corrects its standard error.

    Of the `level_count` levels of a grouping, the fixed effects use up `dimension`. At least 1 remains.
    """
    df = float(max(level_count - dimension, 1))
    return Containment(df, float(level_count / df) ** 0.5)


def _list_fixed_columns(design: DesignMatrices) -> FloatArray:
    """Return a constant, each fixed column and each term's sum of columns, as [column, row]."""
    all_terms = design.coefficient_terms
    estimable_terms = np.array(all_terms)[design.is_estimable]
    multicolumn_terms = [term for term in dict.fromkeys(all_terms) if all_terms.count(term) > 1]
    term_sums = [design.x[:, estimable_terms == term].sum(1) for term in multicolumn_terms]
    return np.vstack([np.ones(len(design.x)), design.x.T, *term_sums])


def _build_groupings(terms: list[RandomTerm], weights: FloatArray) -> list[_Grouping]:
    """Merge the random `terms` that partition the rows in the same way.

    Return one grouping for each distinct partition. `weights` [row] multiply its random effects' columns.
    """
    terms_by_partition: list[list[RandomTerm]] = []
    for term in terms:
        for partition_terms in terms_by_partition:
            first_term = partition_terms[0]
            if first_term.level_count == term.level_count and is_nested(
                term.level_indices, first_term.level_indices
            ):
                partition_terms.append(term)
                break
        else:
            terms_by_partition.append([term])
    return [_Grouping(partition_terms, weights) for partition_terms in terms_by_partition]


def _find_parent(grouping: _Grouping, groupings: list[_Grouping]) -> _Grouping | None:
    """Return the finest other grouping in which `grouping` is nested. `groupings` go from fine to coarse."""
    for candidate in groupings:
        if candidate.level_count < grouping.level_count and is_nested(
            grouping.level_indices, candidate.level_indices
        ):
            return candidate
    return None


def is_nested(inner_codes: IntArray, outer_codes: IntArray) -> bool:
    """Return whether all rows with one of `inner_codes` share one of `outer_codes`."""
    outer_by_inner = np.zeros(inner_codes.max() + 1, outer_codes.dtype)
    outer_by_inner[inner_codes] = outer_codes
    return bool((outer_by_inner[inner_codes] == outer_codes).all())
