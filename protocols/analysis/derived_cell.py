"""Measures that a protocol defines as functions of its other measures."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sim.core.arrays import FloatArray
from sim.protocols.analysis.cohort import Cohort
from sim.protocols.log import MeasureKey


class DerivedCell(NamedTuple):
    """The definition of a measure at one level of each of its factors."""

    terms: list[list[MeasureKey]]  # [term][cell]: a term is the mean of its cells
    compute: Callable[[FloatArray], FloatArray]  # maps the terms [term, ...] to the values [...]


def add_protocol_cells(cohort: Cohort, cells_by_group: Sequence[Mapping[MeasureKey, DerivedCell]]) -> Cohort:
    """Return `cohort` with each group's derived cells, except those with a term that it did not measure."""
    keys = list(dict.fromkeys(key for cells in cells_by_group for key in cells))
    if not keys:
        return cohort
    cohort_indices = {key: index for index, key in enumerate(cohort.cells)}
    values = np.full((*cohort.is_present.shape, len(keys)), np.nan)
    group_has_cell = np.zeros((len(cohort.groups), len(keys)), bool)
    for group_index, cells in enumerate(cells_by_group):
        group_values = cohort.values[:, group_index]  # [study, participant, cell]
        for key_index, key in enumerate(keys):
            cell = cells.get(key)
            if not cell or not all(source in cohort_indices for term in cell.terms for source in term):
                continue
            term_indices = [[cohort_indices[source] for source in term] for term in cell.terms]
            terms = np.array([group_values[..., indices].mean(axis=-1) for indices in term_indices])
            with np.errstate(all="ignore"):
                values[:, group_index, :, key_index] = cell.compute(terms)
            group_has_cell[group_index, key_index] = True
    return cohort.add_derived_cells(keys, values, group_has_cell)
