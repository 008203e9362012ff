"""The scenarios at the points of a design search's grid."""

from collections.abc import Mapping
from itertools import product
from typing import Any

from sim.core.errors import InputError, format_option
from sim.introspection.dry_run import simulate_dry_run
from sim.introspection.override_validation import load_with_validated_overrides, validate_varied_keys
from sim.planning.design_space import (
    GridIndex,
    RangeOrValues,
    build_key_axes,
    build_size_axis,
    get_axis_values,
)
from sim.planning.grid import select_tests
from sim.scenario.loading import ScenarioSource, load
from sim.scenario.overrides import Overrides
from sim.scenario.schema import Scenario


class ScenarioGrid:
    """The axes that `n` and `vary` span, and the validated scenario at each point of the keys' axes."""

    def __init__(
        self,
        source: ScenarioSource,
        seed: int | None,
        overrides: Overrides,
        test_names: list[str],
        n: int | RangeOrValues,
        vary: Mapping[str, RangeOrValues],
    ) -> None:
        """Build the grid's axes from the cohort sizes `n`, and `vary`'s range or list by scenario key.

        Each scenario is loaded from `source` with `seed` and `overrides`, and must have the tests
        `test_names`.
        """
        self._source = source
        self._seed = seed
        self._overrides = overrides
        self._test_names = test_names
        self._scenarios_by_point: dict[GridIndex, Scenario] = {}
        self.size_axis = build_size_axis(n)
        self.key_axes = build_key_axes(vary, self._is_valid_value)

    def load_point_scenario(self, point: GridIndex) -> Scenario:
        """Return the scenario at `point`, a value index per varied scenario key, validated on first use."""
        if point not in self._scenarios_by_point:
            scenario = self._load_with_values(get_axis_values(self.key_axes, point))
            select_tests(scenario, self._test_names)
            simulate_dry_run(scenario)
            self._scenarios_by_point[point] = scenario
        return self._scenarios_by_point[point]

    def load_boundary_scenarios(self) -> list[Scenario]:
        """Return the scenarios at all combinations of the listed values and the ranges' bounds.

        Raise an `InputError` if one cannot be run, or if a scenario key that is set or varied has no effect
        in any.
        """
        indices_by_axis = [
            sorted({0, len(axis.values) - 1}) if axis.is_range else range(len(axis.values))
            for axis in self.key_axes
        ]
        points = list(product(*indices_by_axis))
        scenarios = list(map(self.load_point_scenario, points))
        point_values = [get_axis_values(self.key_axes, point) for point in points]
        load_with_validated_overrides(self._source, seed=self._seed, set=self._overrides, cases=point_values)

        searched_keys = [axis.key for axis in self.key_axes if len(axis.values) > 1]
        searched_values = [
            {key: varied_values[key] for key in searched_keys} for varied_values in point_values
        ]
        validate_varied_keys(searched_values, scenarios)
        return scenarios

    def _load_with_values(self, varied_values: Mapping[str, Any]) -> Scenario:
        """Load the scenario with the fixed overrides, and with `varied_values` by scenario key."""
        overrides = {**self._overrides, **varied_values}
        return load(self._source, seed=self._seed, set=overrides, option=format_option("vary"))

    def _is_valid_value(self, scenario_key: str, value: float) -> bool:
        """Return whether the scenario is valid with `value` at `scenario_key`."""
        try:
            self._load_with_values({scenario_key: value})
        except InputError:
            return False
        return True
