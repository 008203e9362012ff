"""Confirm the design that a search selected, and tabulate it with its alternatives."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from sim.core.errors import InputError, format_option
from sim.planning.design_evaluation import DesignEvaluator
from sim.planning.design_search import BUDGET_TOLERANCE, DesignSearch, EvaluationRequest, OptimumBounds
from sim.planning.design_space import DesignAxis, GridIndex, get_axis_values
from sim.planning.grid import to_table_cells
from sim.planning.power_table import Row, get_column_prefix, round_to_digits
from sim.planning.rate_designs import RateName
from sim.scenario.loading import load
from sim.scenario.schema import Scenario

FALLBACK_SIZE_RATIO = 1.04  # to the selected size; the fallback is used if the confirmation refutes that size
NEAR_BOUND_FRACTION = 0.05  # of a range
ESTIMATE_DIGITS = 4  # significant digits of the surrogate's estimates


class DesignRecommendation(NamedTuple):
    """The confirmed design. `DesignResult` describes the fields."""

    candidate_scenario: Scenario
    table: pd.DataFrame
    tests: pd.DataFrame
    profiles: dict[str, pd.DataFrame]
    surface: pd.DataFrame
    axes: list[DesignAxis]
    optimum_bounds: OptimumBounds
    boundary_descriptions: dict[str, str]


def build_recommendation(
    search: DesignSearch, evaluator: DesignEvaluator, confirmation_counts: dict[RateName, int]
) -> DesignRecommendation:
    """Confirm the design that the finished `search` selects, with `confirmation_counts` studies per rate."""
    selected_design = search.select_design()
    _validate_affordable(search, selected_design)
    size_index, point = selected_design[0], selected_design[1:]

    grid_sizes = search.axes[0].values
    size_indices = [size_index]
    if search.budget is None and search.is_target_reached(selected_design):
        # Add the next clearly larger size, as a fallback if the confirmation refutes the selected one.
        min_fallback_size = FALLBACK_SIZE_RATIO * grid_sizes[size_index]
        size_indices += [index for index, size in enumerate(grid_sizes) if size >= min_fallback_size][:1]
    confirmed_row, test_rows, evaluation = evaluator.confirm_design(
        EvaluationRequest(point, size_indices), confirmation_counts, search.target
    )
    confirmed_size = confirmed_row.pop("n")
    confirmed_design = (grid_sizes.index(confirmed_size), *point)
    # The estimates of the other designs must reflect a confirmation that contradicts the search.
    search.add_evaluations([evaluation])

    rate_name = "assurance" if "assurance" in confirmation_counts else "power"
    table = _build_design_table(search, confirmed_design, confirmed_row, rate_name)
    profiles = {}
    for axis_index, axis in enumerate(search.axes):
        profile_designs = search.find_axis_profile(axis_index, confirmed_design)
        profiles[axis.key] = pd.DataFrame(_build_estimated_rows(search, profile_designs, rate_name))
    return DesignRecommendation(
        candidate_scenario=load(evaluator.load_point_scenario(point), set={"cohort.n": confirmed_size}),
        table=table.assign(studies=evaluator.simulated_count),
        tests=pd.DataFrame(test_rows),
        profiles=profiles,
        surface=_build_surface(search, rate_name),
        axes=list(search.axes),
        optimum_bounds=search.estimate_optimum_bounds(confirmed_design),
        boundary_descriptions=_describe_boundary_values(search.axes, confirmed_design),
    )


def _validate_affordable(search: DesignSearch, selected_design: GridIndex) -> None:
    """Raise an `InputError` if `selected_design`, and so every design, exceeds the search's budget."""
    cost = search.surrogate.cost[selected_design]
    if search.budget is not None and cost > search.budget * (1 + BUDGET_TOLERANCE):
        raise InputError(
            f"{format_option('budget_hours')} of {search.budget:g} pays for no design in these ranges: "
            f"the cheapest takes {cost:.3g} hours"
        )


def _build_design_table(
    search: DesignSearch, confirmed_design: GridIndex, confirmed_row: Row, rate_name: str
) -> pd.DataFrame:
    """Return a table of `confirmed_design`, followed by the estimates for its alternatives.

    `confirmed_row` has that design's results in the confirmation studies. `rate_name` is "power" or
    "assurance".
    """
    first_row = to_table_cells(get_axis_values(search.axes, confirmed_design)) | confirmed_row
    alternative_rows = _build_estimated_rows(search, search.find_alternatives(confirmed_design), rate_name)
    # The alternatives have no counts, so those columns need a nullable type to remain integers.
    count_types = {name: "Int64" for name, value in confirmed_row.items() if isinstance(value, int)}
    table = pd.DataFrame([first_row, *alternative_rows]).astype(count_types)
    return table.assign(confirmed=[1] + [0] * len(alternative_rows))


def _build_estimated_rows(search: DesignSearch, designs: Sequence[GridIndex], rate_name: str) -> list[Row]:
    """Return a row for each of `designs`, with the surrogate's estimates of its rate and hours."""
    surrogate = search.surrogate
    prefix = get_column_prefix(rate_name)
    rows = []
    for design in designs:
        low, high = surrogate.compute_power_interval(design)
        estimates = {
            rate_name: surrogate.power[design],
            f"{prefix}low": low,
            f"{prefix}high": high,
            "lab_hours": surrogate.hours[design],
            "cost_hours": surrogate.cost[design],
        }
        row = to_table_cells(get_axis_values(search.axes, design))
        row |= {name: round_to_digits(float(value), ESTIMATE_DIGITS) for name, value in estimates.items()}
        rows.append(row)
    return rows


def _build_surface(search: DesignSearch, rate_name: str) -> pd.DataFrame:
    """Return the surrogate's estimates for each design up to the largest simulated size.

    The table is empty unless exactly one scenario key is varied, and its values are numbers.
    """
    size_axis, *key_axes = search.axes
    if len(key_axes) != 1 or not key_axes[0].is_ordered:
        return pd.DataFrame()
    surrogate = search.surrogate
    is_simulated = np.zeros(surrogate.power.shape, bool)
    for evaluation in search.evaluations:
        is_simulated[evaluation.size_indices, evaluation.point[0]] = True
    sizes, key_values = np.meshgrid(size_axis.values, key_axes[0].values, indexing="ij")
    is_included = sizes <= sizes[is_simulated].max()
    columns = {
        "n": sizes,
        key_axes[0].key: key_values,
        rate_name: surrogate.power,
        "cost_hours": surrogate.cost,
        "simulated": is_simulated,
    }
    return pd.DataFrame({name: values[is_included] for name, values in columns.items()})


def _describe_boundary_values(axes: Sequence[DesignAxis], design: GridIndex) -> dict[str, str]:
    """Return a phrase for each numeric axis on which `design` has the first or last value.

    The result is by scenario key, or "n" for the cohort size. On an axis that was given as a range, being
    within `NEAR_BOUND_FRACTION` of its span is enough.
    """
    descriptions = {}
    for axis, value_index in zip(axes, design, strict=True):
        # In a list of two values, each is a bound.
        min_value_count = 2 if axis.is_range else 3
        if len(axis.values) < min_value_count or not axis.is_ordered:
            continue
        coordinates = axis.coordinates[:, 0]
        span = coordinates[-1] - coordinates[0]
        max_distance = NEAR_BOUND_FRACTION if axis.is_range else 0
        for bound_index, bound_name in ((0, "lower"), (-1, "upper")):
            distance = abs(coordinates[value_index] - coordinates[bound_index]) / span
            if distance <= max_distance:
                preposition = "near" if distance else "at"
                bound = axis.values[bound_index]
                descriptions[axis.key] = f"{preposition} the {bound_name} end of its range ({bound:g})"
    return descriptions
