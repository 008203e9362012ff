"""Factors, which expand a condition into the cells of a factorial design."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from sim.core.arrays import IntArray
from sim.core.errors import InputError, suggest_name
from sim.protocols.analysis.selection import matches_any_level
from sim.protocols.log import Label, Log
from sim.protocols.protocol import merge_overrides

MAX_FACTORS = 8
MAX_CELLS = 10_000
RESERVED_COLUMNS = (
    "participant", "group", "task", "phase", "block", "trial", "onset_s", "modality", "kind", "level",
    "track", "question", "cue", "response", "correct", "confidence", "rt_s", "feedback", "measure", "value",
)  # fmt: skip
TWO_CUE_KEYS = ("conflict", "asynchrony_s")
PER_CUE_KEYS = ("noise", "values", "direction")

FactorLevels = Annotated[
    list[float] | list[str] | dict[str, dict[str, Any] | None],
    Field(union_mode="left_to_right"),
]
"""A list of levels, or levels by name, each with the keys of a condition that it overrides."""


class DesignCell(NamedTuple):
    """One condition at one level of each factor that it crosses."""

    condition: str
    levels: dict[str, Label]  # by factor

    @property
    def name(self) -> str:
        """The condition and the levels, separated by commas. A numeric level follows its factor's name."""
        level_names = [
            f"{factor} {level:g}" if isinstance(level, float) else str(level)
            for factor, level in self.levels.items()
        ]
        return ", ".join([self.condition, *level_names])

    def matches_levels(self, names_by_factor: Mapping[str, Sequence[str]]) -> bool:
        """Return whether the cell has each factor, at one of its named levels if any are named."""
        levels = {"condition": self.condition, **self.levels}
        return all(
            factor in levels and (not names or matches_any_level(levels[factor], names))
            for factor, names in names_by_factor.items()
        )


def validate_column_name(section: str, name: str, protocol_columns: Iterable[str]) -> None:
    """Reject a `name` under `section` that is in `RESERVED_COLUMNS` or in `protocol_columns`."""
    if name in (*RESERVED_COLUMNS, *protocol_columns):
        raise InputError(f"{section}.{name}: the trials have another column of that name")


def validate_factors(factors: Mapping[str, FactorLevels], protocol_columns: Collection[str]) -> None:
    """Require each factor to have distinct levels, and a name that no other column of the log has."""
    for name, levels in factors.items():
        validate_column_name("factors", name, protocol_columns)
        if not levels or len(set(levels)) < len(levels):
            raise InputError(f"factors.{name} needs at least one level, and no duplicate levels")


def is_factor_applicable(
    factor: str, levels: FactorLevels, presented_cues: Collection[str], declared_cues: Collection[str]
) -> bool:
    """Return whether a condition with `presented_cues` crosses `factor` by default.

    It does not if the factor changes only absent cues, or needs two cues where there is one.
    """
    # `levels` is a list of values, or a dict with the settings that each named level overrides.
    if not isinstance(levels, dict):
        return factor not in TWO_CUE_KEYS or len(presented_cues) > 1
    overrides: list[tuple[str, Any]] = []
    for level_overrides in levels.values():
        overrides += (level_overrides or {}).items()
    absent_cues = set(declared_cues) - set(presented_cues)
    changes_only_absent_cues = all(
        key in PER_CUE_KEYS and isinstance(value, dict) and value.keys() <= absent_cues
        for key, value in overrides
    )
    return not overrides or not changes_only_absent_cues


def cross_factors(
    condition_name: str,
    settings: dict[str, Any],
    factors: Mapping[str, FactorLevels],
    crossed_factors: Sequence[str],
) -> Iterator[tuple[DesignCell, dict[str, Any]]]:
    """Yield each cell of a condition, with the condition's `settings` as the cell's levels override them.

    A factor that is a list, and has the name of a key in `settings`, sets that key to its levels.
    """
    for factor in crossed_factors:
        if factor not in factors:
            hint = suggest_name(factor, factors) if factors else "list it under `factors`"
            raise InputError(f"{condition_name}.by: there is no factor {factor!r}; {hint}")
    cell_count = math.prod(len(factors[factor]) for factor in crossed_factors)
    if cell_count > MAX_CELLS:
        raise InputError(f"{condition_name}: {cell_count:,} cells exceed the limit of {MAX_CELLS:,}")
    for combination in product(*(factors[factor] for factor in crossed_factors)):
        cell_levels: dict[str, Any] = dict(zip(crossed_factors, combination, strict=True))
        cell_settings = settings
        for factor, level in cell_levels.items():
            factor_levels = factors[factor]
            if isinstance(factor_levels, dict):
                cell_settings = merge_overrides(cell_settings, factor_levels[level] or {})
            elif factor in settings:
                cell_settings = cell_settings | {factor: level}
        yield DesignCell(condition_name, cell_levels), cell_settings


def build_factor_columns(rows: Sequence[Mapping[str, Label]]) -> dict[str, list[Label]]:
    """Return each factor's level in each of `rows`, with "" or NaN where the factor does not apply."""
    example_levels: dict[str, Label] = {}
    for row in rows:
        example_levels.update(row)
    columns: dict[str, list[Label]] = {}
    for factor, example_level in example_levels.items():
        missing_value = "" if isinstance(example_level, str) else math.nan
        columns[factor] = [row.get(factor, missing_value) for row in rows]
    return columns


def find_cell_indices(log: Log, cells: Sequence[DesignCell]) -> IntArray:
    """Return each trial's index in `cells`, or -1.

    The cells of a condition must be adjacent, and in the order of `cross_factors`.
    """
    condition_names = [cell.condition for cell in cells]
    # Each trial starts at the first cell of its condition.
    cell_indices = log.encode_column("condition", condition_names).astype(np.int64)
    for condition_name in dict.fromkeys(cell.condition for cell in cells if cell.levels):
        condition_cells = [cell for cell in cells if cell.condition == condition_name]
        is_in_condition = cell_indices == condition_names.index(condition_name)
        has_valid_levels = is_in_condition
        offsets = np.zeros_like(cell_indices)  # from the condition's first cell
        for factor in condition_cells[0].levels:
            levels = list(dict.fromkeys(cell.levels[factor] for cell in condition_cells))
            level_indices = log.encode_column(factor, levels)
            # Row-major index of the combination of levels: the last factor varies fastest.
            offsets = offsets * len(levels) + level_indices
            has_valid_levels = has_valid_levels & (level_indices >= 0)
        # A trial of this condition with an unknown level gets -1. Other conditions' trials are unchanged.
        fallback_indices = np.where(is_in_condition, -1, cell_indices)
        cell_indices = np.where(has_valid_levels, cell_indices + offsets, fallback_indices)
    return cell_indices


def list_between_factors(group_names: Collection[str]) -> list[str]:
    """Return the between-participant factors of a default ANOVA: `group`, if there are several groups."""
    return ["group"] if len(group_names) > 1 else []


def select_crossed_factors(cells: Sequence[Mapping[str, Label]], candidates: Iterable[str]) -> list[str]:
    """Return the factors among `candidates` that form a full factorial design over `cells`.

    Each of `cells` maps factors to levels. In order, a candidate is selected if every cell has it, it has
    several levels, and each of them occurs with every combination of the factors selected so far.
    """
    crossed_factors: list[str] = []
    for candidate in candidates:
        if not all(candidate in cell for cell in cells):
            continue
        factors = [*crossed_factors, candidate]
        levels_by_factor = [[cell[factor] for cell in cells] for factor in factors]
        level_counts = [len(set(levels)) for levels in levels_by_factor]
        combination_count = len(set(zip(*levels_by_factor, strict=True)))
        if level_counts[-1] > 1 and combination_count == math.prod(level_counts):
            crossed_factors.append(candidate)
    return crossed_factors
