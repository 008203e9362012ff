"""Parse the options `n`, `vary` and `test` into the designs and tests to simulate."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import product
from math import prod
from numbers import Integral
from typing import Any

import numpy as np

from sim.core.errors import InputError, format_option
from sim.introspection.dry_run import validate_test_name
from sim.scenario.groups import MAX_COHORT
from sim.scenario.schema import Scenario

MAX_DESIGNS = 1000


def parse_cohort_sizes(value: int | Sequence[int], parameter: str = "n") -> list[int]:
    """Return the distinct sizes per group in the `value` of the option `parameter`, in ascending order."""
    sizes = list(value) if isinstance(value, Iterable) else [value]
    if not sizes or not all(isinstance(size, Integral) and 1 <= size <= MAX_COHORT for size in sizes):
        raise InputError(
            f"{format_option(parameter)} takes whole numbers from 1 to the limit of {MAX_COHORT:,}, "
            f"as in 8,12,16, not {value!r}"
        )
    return sorted(set(map(int, sizes)))


def validate_probability(parameter: str, value: float) -> None:
    """Raise an `InputError` unless the `value` of the option `parameter` is strictly between 0 and 1."""
    if not 0 < value < 1:
        raise InputError(f"{format_option(parameter)} must be above 0 and below 1, not {value:g}")


def build_grid(vary: Mapping[str, Sequence[Any]], fixed_keys: Collection[str] = ()) -> list[dict[str, Any]]:
    """Return every combination of the values in `vary`, each as a value by dotted scenario key.

    Raise an `InputError` if `vary` has one of `fixed_keys`, which the user has set to one value.
    """
    option = format_option("vary")
    for scenario_key, listed_values in vary.items():
        if scenario_key == "cohort.n":
            raise InputError(f"{option} cohort.n: give the cohort's sizes as {format_option('n')}")
        if scenario_key in fixed_keys:
            raise InputError(f"{scenario_key} is both set and given to {option}")
        if isinstance(listed_values, str) or not np.iterable(listed_values) or not len(listed_values):
            raise InputError(f"{option} {scenario_key} needs a list of values")
        if len({repr(value) for value in listed_values}) < len(listed_values):
            raise InputError(f"{option} {scenario_key} lists a value twice")
    design_count = prod(map(len, vary.values()))
    if design_count > MAX_DESIGNS:
        raise InputError(f"{option} makes {design_count:,} designs, past the limit of {MAX_DESIGNS:,}")
    value_lists = [list(map(_to_python_value, listed_values)) for listed_values in vary.values()]
    return [dict(zip(vary, combination, strict=True)) for combination in product(*value_lists)]


def _to_python_value(value: Any) -> Any:
    """Convert a numpy scalar to its built-in type, and return any other `value` unchanged."""
    return value.item() if isinstance(value, np.generic) else value


def to_table_cells(varied_values: Mapping[str, Any]) -> dict[str, Any]:
    """Return `varied_values` as table cells by scenario key, with dictionaries and lists as JSON."""
    return {
        scenario_key: json.dumps(value, default=str) if isinstance(value, dict | list) else value
        for scenario_key, value in varied_values.items()
    }


def select_tests(scenario: Scenario, requested_tests: str | Sequence[str] | None) -> list[str]:
    """Return the validated names in `requested_tests`, or by default all the tests of `scenario`."""
    if isinstance(requested_tests, str):
        test_names = [requested_tests]
    else:
        test_names = list(dict.fromkeys(requested_tests or scenario.tests))
    if not test_names:
        raise InputError("the scenario has no test to find the power of; list one under `analysis:`")
    for test_name in test_names:
        validate_test_name(scenario, test_name)
    return test_names
