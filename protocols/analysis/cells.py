"""Select among the cells of one measure. A cell is the measure at one level of each of its factors."""

from collections.abc import Sequence

from sim.core.errors import InputError, suggest_name
from sim.protocols.analysis.selection import Where, matches_any_level, matches_level, select_named_levels
from sim.protocols.log import Label

type CellLevels = dict[int, dict[str, Label]]
"""The level of each factor, by the cell's index in `Cohort.cells`."""

# Each level of these factors may cross a different set of other factors.
PARTITIONING_FACTORS = ("condition", "cue", "shown")


def filter_cells(cells: CellLevels, where: Where) -> CellLevels:
    """Return the `cells` that have each factor of `where` at one of its listed levels.

    `cells` maps a cell's index to its level of each factor, and `where` maps a factor to level names.
    """
    for factor, level_names in where.items():
        cells = {
            index: levels
            for index, levels in cells.items()
            if factor in levels and matches_any_level(levels[factor], level_names)
        }
    return cells


def select_cells(measure: str, cells: CellLevels, where: Where, required_factors: set[str]) -> CellLevels:
    """Return the coarsest of the `cells` of `measure` that match `where` and have all `required_factors`.

    `cells` maps a cell's index to its level of each factor, and `where` maps a factor to level names. The
    coarsest cells are those with the fewest factors. Raise `InputError` if a factor, a level or the requested
    combination does not exist.
    """
    _validate_factors(measure, cells, {*where, *required_factors})
    _validate_levels(measure, cells, where)
    matching_cells = {
        index: levels
        for index, levels in filter_cells(cells, where).items()
        if required_factors <= levels.keys()
    }
    selected_cells = _select_coarsest_cells(matching_cells)
    has_every_level = all(
        len(list_factor_levels(factor, selected_cells, where)) >= len(set(level_names))
        for factor, level_names in where.items()
    )
    if not (selected_cells and has_every_level):
        breakdown = sorted(required_factors) or "itself"
        raise InputError(f"{measure} was not measured for {format_levels(where)} by {breakdown}")
    return selected_cells


def list_factor_levels(factor: str, cells: CellLevels, where: Where) -> list[Label]:
    """Return the distinct levels of `factor` in `cells`, in the order of `where` if it lists the factor.

    `cells` maps a cell's index to its level of each factor, and `where` maps a factor to level names.
    """
    distinct_levels = list(dict.fromkeys(levels[factor] for levels in cells.values()))
    if factor not in where:
        return distinct_levels
    return list(dict.fromkeys(select_named_levels(distinct_levels, where[factor])))


def encode_between_factor(
    factor: str, factor_levels: Sequence[Label], cells_by_group: dict[str, CellLevels]
) -> list[int]:
    """Return the index in `factor_levels` of each group's level of the between-participant `factor`.

    `cells_by_group` has the factor levels of each cell that a group was measured in. A group without cells
    gets -1.
    """
    codes = []
    for group, cells in cells_by_group.items():
        group_levels = {group if factor == "group" else levels[factor] for levels in cells.values()}
        if len(group_levels) > 1:
            raise InputError(f"{factor} varies within group {group}, so it belongs under `within`")
        codes.append(factor_levels.index(group_levels.pop()) if group_levels else -1)
    return codes


def format_levels(levels: dict[str, Label] | Where) -> str:
    """Format `levels` for an error message, as in "phase = test, block = 2"."""
    return ", ".join(f"{factor} = {level}" for factor, level in levels.items())


def _validate_factors(measure: str, cells: CellLevels, factors: set[str]) -> None:
    """Raise `InputError` if any of `factors` occurs in none of the `cells` of `measure`."""
    valid_factors = dict.fromkeys(factor for levels in cells.values() for factor in levels)
    if unknown_factors := factors - valid_factors.keys():
        factor = min(unknown_factors)
        hint = suggest_name(factor, [*valid_factors, "group"])
        raise InputError(f"{measure} has no factor {factor!r}; {hint}")


def _validate_levels(measure: str, cells: CellLevels, where: Where) -> None:
    """Raise `InputError` if a level that `where` lists occurs in none of the `cells` of `measure`."""
    for factor, level_names in where.items():
        valid_levels = [levels[factor] for levels in cells.values() if factor in levels]
        for name in level_names:
            if not any(matches_level(level, name) for level in valid_levels):
                hint = suggest_name(name, map(str, valid_levels))
                raise InputError(f"{measure} has no {factor} {name!r}; {hint}")


def _select_coarsest_cells(cells: CellLevels) -> CellLevels:
    """Return the `cells` with the fewest factors, such as those by phase and not by phase and block.

    `cells` maps a cell's index to its level of each factor. The choice is made separately in each partition,
    which is a combination of levels of the `PARTITIONING_FACTORS`.
    """
    if not cells:
        return {}
    cells_by_factor_count = sorted(cells.values(), key=len)
    partition_factors = [factor for factor in PARTITIONING_FACTORS if factor in cells_by_factor_count[0]]

    def get_partition(levels: dict[str, Label]) -> tuple[Label | None, ...]:
        """Return the cell's levels of `partition_factors`."""
        return tuple(map(levels.get, partition_factors))

    # In reverse order, so that the first cell with the fewest factors is written last.
    factors_by_partition = {
        get_partition(levels): levels.keys() for levels in reversed(cells_by_factor_count)
    }
    return {
        index: levels
        for index, levels in cells.items()
        if levels.keys() >= set(partition_factors)
        and levels.keys() == factors_by_partition[get_partition(levels)]
    }
