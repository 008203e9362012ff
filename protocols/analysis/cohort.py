"""The measures of the participants of many studies, as one array."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.core.arrays import BoolArray, FloatArray
from sim.core.errors import InputError, suggest_name
from sim.protocols.analysis.cells import (
    CellLevels,
    encode_between_factor,
    filter_cells,
    format_levels,
    list_factor_levels,
    select_cells,
)
from sim.protocols.analysis.selection import Selection, Where
from sim.protocols.log import Label, Log, MeasureKey, Measures

type _Layout = tuple[int, tuple[MeasureKey, ...]]
"""A group's index, and the cells that a participant of that group has."""


class ParticipantRecord(NamedTuple):
    """One participant's data, as the input of an analysis. `log` is empty unless a test needs trials."""

    name: str
    log: Log
    measures: Measures
    details: frozendict[str, Any] | dict[str, Any] = frozendict()  # more columns of participants.csv


class Scores(NamedTuple):
    """The values of one measure, arranged for a test."""

    measure: str
    values: FloatArray  # [study, group, participant, *within levels]
    is_group_used: BoolArray  # [group]
    between_codes: dict[str, list[int]]  # by between factor: each group's level index
    has_missing_cells: BoolArray  # [study, group, participant]: no trials in one of the selected cells
    levels_by_factor: dict[str, list[Label]]  # of the within and between factors, in the order of the test
    cells_by_group: dict[str, CellLevels]  # the selected cells

    @property
    def is_complete(self) -> BoolArray:
        """The participants [study, group, participant] of the used groups whose values are all finite."""
        is_finite = np.isfinite(self.values).reshape(*self.values.shape[:3], -1).all(axis=3)
        return np.asarray(is_finite & self.is_group_used[:, None])

    def list_averaged_factors(self) -> list[str]:
        """Return the factors that vary among the cells that are averaged into one of `values`."""
        distinct_levels: dict[tuple[object, ...], set[Label]] = {}  # by factor, group and the test's levels
        factors = []
        for group, cells in self.cells_by_group.items():
            for levels in cells.values():
                test_levels = tuple(map(levels.get, self.levels_by_factor))
                for factor, level in levels.items():
                    factor_levels = distinct_levels.setdefault((factor, group, test_levels), set())
                    factor_levels.add(level)
                    if len(factor_levels) > 1:
                        factors.append(factor)
        return list(dict.fromkeys(factors))

    def pool_groups(self, included: BoolArray) -> tuple[FloatArray, BoolArray]:
        """Concatenate the used groups along the participant axis.

        Return the values [study, participant, *within levels], and the mask [study, participant] of the
        complete participants among the `included` [study, group, participant].
        """
        values = self.values[:, self.is_group_used]
        mask = (included & self.is_complete)[:, self.is_group_used]
        study_count = len(values)
        return values.reshape(study_count, -1, *values.shape[3:]), mask.reshape(study_count, -1)


@dataclass(frozen=True)
class Cohort:
    """Every participant's value in every cell, for one or more studies of the same design."""

    groups: list[str]
    cells: list[MeasureKey]
    values: FloatArray  # [study, group, participant, cell]
    group_has_cell: BoolArray  # [group, cell]: whether any participant of the group has the cell
    is_present: BoolArray  # [study, group, participant]: False in the padding of a smaller group
    exclusion_reasons: NDArray[np.object_]  # [study, group, participant]: set by the protocol, or ""
    is_cell_missing: BoolArray  # as `values`: no trials in the cell, as distinct from a failed estimate
    participants: Sequence[Sequence[Sequence[ParticipantRecord]]] = ()  # [study][group][participant]
    derived_cell_indices: tuple[int, ...] = ()  # of the cells that the analysis added
    derivation_errors: dict[str, str] = field(default_factory=dict)  # by measure that it could not add

    @classmethod
    def from_measures(cls, groups: Sequence[str], studies: Sequence[Sequence[Sequence[Measures]]]) -> Cohort:
        """Build a cohort from measures [study][group][participant], in the order of recruitment.

        A cell is a measure at one level of each of its factors. A row is one participant of one study. A
        layout is a group's index with the cells that a participant has; rows of one layout are copied at
        once.
        """
        row_coordinates, all_measures = _flatten_studies(studies)
        rows_by_layout = _collect_rows_by_layout(row_coordinates, all_measures)
        # Sort by group, then longest first: a complete session has its cells in the protocol's order.
        sorted_layouts = sorted(rows_by_layout, key=lambda layout: (layout[0], -len(layout[1])))
        cells = list(dict.fromkeys(cell for _, layout_cells in sorted_layouts for cell in layout_cells))
        cell_indices = {cell: index for index, cell in enumerate(cells)}

        max_group_size = max(
            (participant_index + 1 for _, _, participant_index in row_coordinates), default=0
        )
        shape = (len(studies), len(groups), max_group_size)
        values = np.full((*shape, len(cells)), np.nan)
        group_has_cell = np.zeros((len(groups), len(cells)), bool)
        is_present = np.zeros(shape, bool)
        exclusion_reasons = np.full(shape, "", object)
        is_cell_missing = np.ones(values.shape, bool)
        for (group_index, layout_cells), rows in rows_by_layout.items():
            layout_cell_indices = np.array([cell_indices[cell] for cell in layout_cells], int)
            study_indices, _, participant_indices = np.array([row_coordinates[row] for row in rows]).T
            participant_selector = (study_indices, group_index, participant_indices)
            value_selector = (
                study_indices[:, None],
                group_index,
                participant_indices[:, None],
                layout_cell_indices,
            )
            values[value_selector] = [list(all_measures[row].values.values()) for row in rows]
            is_cell_missing[value_selector] = False
            exclusion_reasons[participant_selector] = [all_measures[row].exclusion_reason for row in rows]
            is_present[participant_selector] = True
            group_has_cell[group_index, layout_cell_indices] = True
        return cls(
            list(groups), cells, values, group_has_cell, is_present, exclusion_reasons, is_cell_missing
        )

    def add_derived_cells(
        self, cells: list[MeasureKey], values: FloatArray, group_has_cell: BoolArray
    ) -> Cohort:
        """Return a copy with the new `cells` appended, each a measure's name with its factor levels.

        `values` is [study, group, participant, new cell]. It is set to NaN where `group_has_cell` [group, new
        cell] is False.
        """
        masked_values = np.where(group_has_cell[:, None], values, np.nan)
        new_indices = range(len(self.cells), len(self.cells) + len(cells))
        return replace(
            self,
            cells=self.cells + cells,
            values=np.concatenate([self.values, masked_values], axis=-1),
            group_has_cell=np.concatenate([self.group_has_cell, group_has_cell], axis=-1),
            is_cell_missing=np.concatenate([self.is_cell_missing, np.zeros(values.shape, bool)], axis=-1),
            derived_cell_indices=(*self.derived_cell_indices, *new_indices),
        )

    def get_participant_measures(self, group_index: int, participant_index: int) -> dict[MeasureKey, float]:
        """Return the values of a participant of the first study: the measured ones, then the derived."""
        derived_values = {
            self.cells[cell_index]: self.values[0, group_index, participant_index, cell_index]
            for cell_index in self.derived_cell_indices
            if self.group_has_cell[group_index, cell_index]
        }
        return self.participants[0][group_index][participant_index].measures.values | derived_values

    def find_cells(self, measure: str, where: Where) -> CellLevels:
        """Return the cells of `measure` that match `where` and that some group has.

        A cell is a measure at one level of each of its factors. The result maps its index in `cells` to those
        levels, and `where` lists the accepted level names by factor.
        """
        is_available = self.group_has_cell.any(axis=0).tolist()
        cells = {
            index: dict(levels)
            for index, (name, levels) in enumerate(self.cells)
            if name == measure and is_available[index]
        }
        return filter_cells(cells, where)

    def select_scores(
        self,
        selection: Selection,
        extra_where: Where | None = None,
        within: Sequence[str] = (),
        between: Sequence[str] = (),
    ) -> Scores:
        """Return each participant's mean of the selected measure at each level of the `within` factors.

        A cell is a measure at one level of each of its factors; cells that `within` does not distinguish are
        averaged. Each group's level of the `between` factors is returned as an index. `extra_where` overrides
        the level filter `selection.where`. Raise `InputError` for an unknown name or a missing cell.
        """
        where = selection.where | (extra_where or {})
        selected_groups = where.pop("group", self.groups)
        for group in selected_groups:
            if group not in self.groups:
                raise InputError(f"there is no group {group!r}; {suggest_name(group, self.groups)}")

        measure = selection.measure
        factors = {*within, *between} - {"group"}
        cells = select_cells(measure, self._get_measure_cells(measure), where, factors)
        levels_by_factor = {factor: list_factor_levels(factor, cells, where) for factor in factors}
        within_levels = {factor: levels_by_factor[factor] for factor in within}

        values = np.full((*self.is_present.shape, *map(len, within_levels.values())), np.nan)
        has_missing_cells = np.zeros(self.is_present.shape, bool)
        cells_by_group: dict[str, CellLevels] = {}
        for group_index, group in enumerate(self.groups):
            group_cells = cells_by_group[group] = {
                index: levels
                for index, levels in cells.items()
                if self.group_has_cell[group_index, index] and group in selected_groups
            }
            if group_cells:
                self._fill_cell_means(
                    selection, group_index, group_cells, within_levels, values[:, group_index]
                )
                is_missing = self.is_cell_missing[:, group_index][..., list(group_cells)]
                has_missing_cells[:, group_index] = is_missing.any(axis=-1)

        between_codes = {}
        for factor in between:
            factor_levels = levels_by_factor.get(factor, selected_groups)
            codes = between_codes[factor] = encode_between_factor(factor, factor_levels, cells_by_group)
            levels_by_factor[factor] = [level for code, level in enumerate(factor_levels) if code in codes]
        is_group_used = np.array([bool(group_cells) for group_cells in cells_by_group.values()])
        return Scores(
            measure, values, is_group_used, between_codes, has_missing_cells, levels_by_factor, cells_by_group
        )

    def _get_measure_cells(self, measure: str) -> CellLevels:
        """Return all cells of `measure`, or raise `InputError` with the reason why there are none."""
        if cells := self.find_cells(measure, {}):
            return cells
        if measure in self.derivation_errors:
            raise InputError(f"{measure} could not be derived: {self.derivation_errors[measure]}")
        valid_names = [name for name, _ in self.cells]
        hint = f"; {suggest_name(measure, valid_names)}" if valid_names else ""
        raise InputError(f"nobody has the measure {measure!r}{hint}")

    def _fill_cell_means(
        self,
        selection: Selection,
        group_index: int,
        cells: CellLevels,
        within_levels: dict[str, list[Label]],
        means: FloatArray,
    ) -> None:
        """Fill `means` [study, participant, *within levels] with the means of one group's `cells`.

        `cells` maps an index on the last axis of `self.values` to that cell's factor levels. `within_levels`
        lists the levels along each trailing axis of `means`, by factor.
        """
        for level_indices in np.ndindex(means.shape[2:]):
            required_levels = {
                factor: within_levels[factor][index]
                for factor, index in zip(within_levels, level_indices, strict=True)
            }
            cell_indices = [
                index for index, levels in cells.items() if required_levels.items() <= levels.items()
            ]
            if not cell_indices:
                raise InputError(
                    f"group {self.groups[group_index]} has no {selection.measure} "
                    f"for {format_levels(required_levels)}"
                )
            values = self.values[:, group_index][..., cell_indices]
            with np.errstate(divide="ignore", invalid="ignore"):
                means[:, :, *level_indices] = (np.log(values) if selection.log else values).mean(axis=-1)


def _flatten_studies(
    studies: Sequence[Sequence[Sequence[Measures]]],
) -> tuple[list[tuple[int, int, int]], list[Measures]]:
    """Flatten measures [study][group][participant] into two lists with an entry per participant.

    The first has the (study, group, participant) indices, and the second the measures.
    """
    indices = []
    all_measures: list[Measures] = []
    for study_index, study in enumerate(studies):
        for group_index, group in enumerate(study):
            indices += [(study_index, group_index, index) for index in range(len(group))]
            all_measures += group
    return indices, all_measures


def _collect_rows_by_layout(
    indices: list[tuple[int, int, int]], all_measures: list[Measures]
) -> dict[_Layout, list[int]]:
    """Group the participants by layout: their group's index and the keys of their measured values.

    `indices`, of (study, group, participant), and `all_measures` have a row per participant. Return the row
    indices by layout.
    """
    layouts = [
        (group_index, tuple(measures.values))
        for (_, group_index, _), measures in zip(indices, all_measures, strict=True)
    ]
    rows_by_layout: dict[_Layout, list[int]] = {}
    # Consecutive rows are compared first, since comparing layouts is faster than hashing them.
    for layout, rows in groupby(range(len(layouts)), layouts.__getitem__):
        rows_by_layout.setdefault(layout, []).extend(rows)
    return rows_by_layout
