"""The grid of designs that a search chooses from, given `n` and `vary` as ranges or lists."""

import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from sim.core.arrays import FloatArray
from sim.core.errors import InputError, format_option
from sim.planning.grid import build_grid, parse_cohort_sizes

RangeOrValues = tuple[float, float] | Sequence[Any]
"""A tuple of two numbers is an inclusive range. Any other sequence lists the values."""
GridIndex = tuple[int, ...]
"""An index on each axis. That of a design starts with the size; that of a point has only the varied keys."""
ValuePredicate = Callable[[str, float], bool]
"""Returns whether a scenario's key can have a value."""

MAX_VARIED_KEYS = 4
MAX_LISTED_VALUES = 24  # in one list, each of which must be simulated
MAX_LISTED_COMBINATIONS = 200
TARGET_POINT_COUNT = 1600  # combinations of the keys' values in the grid
MIN_RANGE_VALUES = 7
MAX_RANGE_VALUES = 150
SIZE_RATIO = 1.01  # of neighbouring cohort sizes in a range, before rounding
MAX_EXTRA_LISTED_SIZES = 100  # beyond the number that a range with the same bounds would have


class DesignAxis(NamedTuple):
    """The candidate values of the cohort size or of one varied scenario key."""

    key: str  # "n" for the cohort size, or a scenario key such as `protocol.trials`
    values: list[Any]
    coordinates: FloatArray  # [value, coordinate]; power is assumed to be smooth in these
    is_range: bool

    @property
    def is_ordered(self) -> bool:
        """Whether all values are numbers."""
        return all(map(_is_finite_number, self.values))


def is_design_choice(scenario_key: str) -> bool:
    """Return whether the experimenter chooses the value at `scenario_key`, a dotted path.

    The others, such as the participants' parameters and the seed, are assumptions.
    """
    return scenario_key.partition(".")[0] in ("protocol", "cohort", "analysis")


def get_axis_values(axes: Sequence[DesignAxis], grid_index: GridIndex) -> dict[str, Any]:
    """Return the value of each of `axes` at `grid_index`, by scenario key ("n" for the cohort size)."""
    return {axis.key: axis.values[index] for axis, index in zip(axes, grid_index, strict=True)}


def build_size_axis(n: int | RangeOrValues) -> DesignAxis:
    """Return the axis of cohort sizes for the option `n`. Its coordinate is the log size."""
    sizes = parse_cohort_sizes(n)  # type: ignore[arg-type]
    is_range = _is_range(n)
    if is_range:
        low, high = _parse_range(format_option("n"), n)
        # Both bounds, and enough sizes between them that neighbours differ by at most SIZE_RATIO.
        size_count = 2 + int(math.log(high / low, SIZE_RATIO))
        sizes = np.unique(np.geomspace(low, high, size_count).round()).astype(int).tolist()
    else:
        max_count = round(math.log(max(sizes) / min(sizes), SIZE_RATIO)) + MAX_EXTRA_LISTED_SIZES
        if len(sizes) > max_count:
            raise InputError(
                f"{format_option('n')} lists more than {max_count} sizes; "
                f"give a range, as in {sizes[0]}:{sizes[-1]}"
            )
    return DesignAxis("n", sizes, np.log(sizes)[:, None], is_range)


def build_key_axes(vary: Mapping[str, RangeOrValues], is_valid_value: ValuePredicate) -> list[DesignAxis]:
    """Return a grid axis for each scenario key in `vary`.

    `vary` maps a dotted scenario key to a range `(low, high)` or a list of values. Ranges get as many values
    as bring the grid to about `TARGET_POINT_COUNT` combinations. `is_valid_value` identifies the keys that
    take only integers.
    """
    _validate_searched_keys(list(vary))
    list_axes = {
        scenario_key: _build_list_axis(scenario_key, range_or_list)
        for scenario_key, range_or_list in vary.items()
        if not _is_range(range_or_list)
    }
    combination_count = math.prod(len(axis.values) for axis in list_axes.values())
    if combination_count > MAX_LISTED_COMBINATIONS:
        raise InputError(
            f"{format_option('vary')} lists {combination_count:,} combinations, "
            f"past the limit of {MAX_LISTED_COMBINATIONS}"
        )
    range_count = max(len(vary) - len(list_axes), 1)
    values_per_range = round((TARGET_POINT_COUNT / combination_count) ** (1 / range_count))
    values_per_range = min(max(values_per_range, MIN_RANGE_VALUES), MAX_RANGE_VALUES)
    return [
        list_axes.get(scenario_key)
        or _build_range_axis(scenario_key, range_or_list, values_per_range, is_valid_value)
        for scenario_key, range_or_list in vary.items()
    ]


def _validate_searched_keys(scenario_keys: Sequence[str]) -> None:
    """Raise an `InputError` if there are too many `scenario_keys`, or one of them cannot be searched.

    A search varies only what the experimenter chooses, and has its own option for the cohort size.
    """
    option = format_option("vary")
    for scenario_key in scenario_keys:
        if scenario_key.startswith("cohort.n"):
            raise InputError(f"{option} {scenario_key}: give the cohort's sizes as {format_option('n')}")
        if not is_design_choice(scenario_key):
            raise InputError(
                f"{option} {scenario_key}: a design can choose keys under protocol, cohort and analysis, but "
                f"not the participants' parameters; give this one with {format_option('set')}, or try "
                "several values with `power`"
            )
    if len(scenario_keys) > MAX_VARIED_KEYS:
        raise InputError(f"{option} names {len(scenario_keys)} keys, past the limit of {MAX_VARIED_KEYS}")


def _build_list_axis(scenario_key: str, listed_values: RangeOrValues) -> DesignAxis:
    """Return the grid axis on which `scenario_key` takes `listed_values`.

    Values other than numbers get one-hot coordinates.
    """
    axis_values = [point[scenario_key] for point in build_grid({scenario_key: listed_values})]
    if len(axis_values) > MAX_LISTED_VALUES:
        raise InputError(
            f"{format_option('vary')} {scenario_key} lists {len(axis_values)} values, "
            f"past the limit of {MAX_LISTED_VALUES}; give a range"
        )
    if not all(map(_is_finite_number, axis_values)):
        return DesignAxis(scenario_key, axis_values, np.eye(len(axis_values)), is_range=False)
    axis_values.sort()
    return DesignAxis(scenario_key, axis_values, _compute_coordinates(axis_values), is_range=False)


def _build_range_axis(
    scenario_key: str, bounds: RangeOrValues, value_count: int, is_valid_value: ValuePredicate
) -> DesignAxis:
    """Return an axis of about `value_count` values within `bounds`, evenly spaced in their coordinate.

    The coordinate is logarithmic unless a bound is negative. The values are integers if the bounds are, and
    `is_valid_value` rejects half-integers for `scenario_key`.
    """
    low, high = _parse_range(f"{format_option('vary')} {scenario_key}", bounds)
    # Invert the mapping from value to coordinate, by interpolation in a dense table.
    dense_values = np.linspace(low, high, 100_001)
    dense_coordinates = _compute_coordinates(dense_values)[:, 0]
    spaced_values = np.interp(np.linspace(0, 1, value_count), dense_coordinates, dense_values)

    has_integer_bounds = low % 1 == high % 1 == 0
    axis_values: list[Any]
    if (
        has_integer_bounds
        and not is_valid_value(scenario_key, low + 0.5)
        and not is_valid_value(scenario_key, high - 0.5)
    ):
        inner_values = np.arange(low, high) if high - low < value_count else spaced_values.round()
        axis_values = sorted({int(value) for value in (low, *inner_values, high)})
    else:
        # Round each value to the fewest decimals that distinguish it from its neighbours.
        spacings = np.maximum(np.gradient(spaced_values), 1e-300)  # positive, for the logarithm
        decimal_counts = np.ceil(-np.log10(spacings)).astype(int).tolist()
        rounded_values = map(round, spaced_values[1:-1].tolist(), decimal_counts[1:-1], strict=True)
        # Adding 0 turns -0.0 into 0.0.
        axis_values = sorted(
            {float(value) + 0.0 for value in (low, *rounded_values, high) if low <= value <= high}
        )
    return DesignAxis(scenario_key, axis_values, _compute_coordinates(axis_values), is_range=True)


def _compute_coordinates(ascending_values: Sequence[float] | FloatArray) -> FloatArray:
    """Return coordinates [value, 1] from 0 to 1, on a log scale unless a value is negative.

    Values that start at zero are first shifted by a tenth of their maximum.
    """
    values = np.asarray(ascending_values, float)
    if values[0] == values[-1]:
        return np.linspace(0, 1, len(values))[:, None]
    if values[0] >= 0:
        shift = values[-1] / 10 if values[0] == 0 else 0
        values = np.log(values + shift)
    return np.asarray((values[:, None] - values[0]) / (values[-1] - values[0]))


def _is_finite_number(value: Any) -> bool:
    """Return whether `value` is a finite real number, and not a Boolean."""
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _is_range(range_or_list: Any) -> bool:
    """Return whether `range_or_list` is a tuple of two numbers."""
    is_pair = isinstance(range_or_list, tuple) and len(range_or_list) == 2
    return is_pair and all(isinstance(bound, Real) for bound in range_or_list)


def _parse_range(label: str, bounds: Any) -> tuple[float, float]:
    """Return `bounds` if they are finite and ascending. `label` names the option in the error message."""
    low, high = bounds
    if not (_is_finite_number(low) and _is_finite_number(high) and low <= high):
        raise InputError(f"{label}: a range goes from a low number to a high one, not {low}:{high}")
    return low, high
