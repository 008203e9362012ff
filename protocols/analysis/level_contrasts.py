"""The differences between levels that are recorded for an ANOVA effect with more than two levels."""

import re
from collections.abc import Sequence

import numpy as np

from sim.core.arrays import FloatArray

LEVEL_PAIR_COUNT = 3  # see `get_level_pair`
MAX_RECORDED_LEVELS = 8  # of a main effect

type LevelPair = tuple[int, int]
"""The indices of two levels of a factor."""


def get_level_pair(level_count: int, pair_index: int) -> LevelPair:
    """Return the indices of two of a factor's `level_count` levels.

    `pair_index` 0 is the first and last level, 1 the first and middle, and 2 the middle and last.
    """
    last_index = level_count - 1
    pairs = ((0, last_index), (0, level_count // 2), (last_index // 2, last_index))
    return pairs[pair_index]


def select_recorded_levels(level_count: int) -> list[int]:
    """Return the indices of all levels, or of `MAX_RECORDED_LEVELS` evenly spaced ones if there are more."""
    positions = np.linspace(0, level_count - 1, min(level_count, MAX_RECORDED_LEVELS))
    return [round(position) for position in positions.tolist()]


def find_largest_contrast(
    level_counts: Sequence[int], pairwise_contrasts: FloatArray, level_differences: FloatArray
) -> tuple[float, list[LevelPair]]:
    """Return the contrast of the greatest size, and the two levels of each factor that it compares.

    `level_counts` has an entry for each factor of the effect. An interaction's contrast is one of
    `pairwise_contrasts` [pair]. A main effect's is between any two recorded levels, whose `level_differences`
    are the first level minus each later one. It is NaN if there is none.
    """
    if len(level_counts) > 1:
        pair_index = int(np.nan_to_num(abs(pairwise_contrasts), nan=-1).argmax())
        return pairwise_contrasts[pair_index], [get_level_pair(count, pair_index) for count in level_counts]
    levels = select_recorded_levels(level_counts[0])
    offsets = np.array([0, *level_differences[: len(levels) - 1]])
    first_indices, second_indices = np.triu_indices(len(levels), k=1)
    contrasts = offsets[second_indices] - offsets[first_indices]
    best_index = np.nan_to_num(abs(contrasts), nan=-1).argmax()
    return contrasts[best_index], [(levels[first_indices[best_index]], levels[second_indices[best_index]])]


def format_level_pairs(pairs: Sequence[LevelPair]) -> str:
    """Format `pairs` for a table, counting levels from 1: "level 1 minus 3", joined by "by" for several."""
    return " by ".join(f"level {first + 1} minus {second + 1}" for first, second in pairs)


def parse_level_pairs(text: str) -> list[LevelPair]:
    """Return the pairs that `format_level_pairs` wrote as `text`."""
    return [(int(first) - 1, int(second) - 1) for first, second in re.findall(r"(\d+) minus (\d+)", text)]
