"""The order of a factor's levels where the user specifies none."""

import re
from collections.abc import Iterable

NUMBER_PATTERN = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"


def sort_levels(labels: Iterable[str]) -> list[str]:
    """Sort `labels` numerically if all are numbers, and otherwise alphabetically without regard to case.

    The order is total: among labels that differ only in case, lower case comes first (av, aV, Av, AV).
    """
    levels = sorted(labels)
    if all(map(re.compile(NUMBER_PATTERN).fullmatch, levels)):
        return sorted(levels, key=float)
    return sorted(levels, key=lambda level: (level.casefold(), level.swapcase()))
