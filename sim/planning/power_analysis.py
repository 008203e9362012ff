"""Estimate power for each combination of cohort size and varied values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any, NamedTuple

import pandas as pd

from sim.core.errors import InputError, format_option
from sim.introspection.dry_run import simulate_dry_run
from sim.introspection.override_validation import load_with_validated_overrides, validate_varied_keys
from sim.planning.equivalence import add_least_favourable_outcomes
from sim.planning.grid import build_grid, select_tests, to_table_cells
from sim.planning.joint_rates import JOINT_PREFIX, build_joint_columns
from sim.planning.null_validation import find_reference_scenario
from sim.planning.power_table import Row, build_power_rows
from sim.planning.rate_designs import RateDesigns, RateOutcomes, build_rate_designs
from sim.planning.sequential import SequentialTest, build_sequential_joint_columns
from sim.scenario.loading import ScenarioSource, load
from sim.scenario.schema import CohortSize, Scenario
from sim.simulation.checkpoints import JOB_INPUTS_KEY, compute_scenario_digest
from sim.stats.hypothesis_tests.sequential import Spending

MAX_OUTCOMES = 30_000_000  # studies times rows; each takes 96 bytes


@dataclass(frozen=True)
class PowerRequest:
    """The options of `power` that determine what is simulated and tabulated."""

    source: ScenarioSource
    seed: int | None
    overrides: dict[str, Any]
    vary: dict[str, Sequence[Any]]
    requested_tests: str | Sequence[str] | None
    sizes: Sequence[CohortSize]  # [None] for the scenario's own
    look_sizes: list[int]  # equal to `sizes`, or empty without interim looks
    spending: Spending
    study_count: int
    alpha: float
    evidence_threshold: float
    include_null: bool


class GridVariant(NamedTuple):
    """The scenario at one combination of the varied values, and what to simulate for it."""

    point: Mapping[str, Any]  # the value of each varied scenario key
    scenario: Scenario
    test_names: list[str]
    designs: RateDesigns


def build_grid_variants(request: PowerRequest) -> list[GridVariant]:
    """Return a variant for each combination of the values in `request.vary`.

    A variant holds the scenario with those values, and a design to simulate for each rate. If false positives
    are requested and the scenario is its own null, it also gets a "reference" design that has an effect.
    """
    fixed_scenario_keys = list(request.overrides) if request.seed is None else [*request.overrides, "seed"]
    value_combinations = build_grid(request.vary, fixed_scenario_keys)
    scenarios = [
        load(
            request.source,
            seed=request.seed,
            set=request.overrides | varied_values,
            option=format_option("vary"),
        )
        for varied_values in value_combinations
    ]
    chosen_scenario_keys = [*request.overrides, *request.vary]
    variants = []
    for varied_values, scenario in zip(value_combinations, scenarios, strict=True):
        test_names = select_tests(scenario, request.requested_tests)
        designs = build_rate_designs(
            scenario, test_names, request.sizes, request.alpha, request.include_null, chosen_scenario_keys
        )
        variants.append(GridVariant(varied_values, scenario, test_names, designs))
    if request.include_null:
        for variant in variants:
            if reference := find_reference_scenario(variant.scenario, variant.test_names, scenarios):
                variant.designs["reference"] = variant.designs["power"]._replace(scenario=reference)
    return variants


def validate_grid_variants(request: PowerRequest, variants: Sequence[GridVariant]) -> None:
    """Raise an `InputError` if the job is too large, or one of `variants` cannot be run.

    A variant is the scenario at one `point`, which has a value by varied scenario key. A key that is set or
    varied but has no effect is an error too.
    """
    group_size_keys = [key for key in request.vary if key.startswith("cohort.n.")]
    has_requested_sizes = request.sizes != [None]  # None stands for the scenario's own sizes
    if group_size_keys and has_requested_sizes:
        size_option = format_option("looks" if request.look_sizes else "n")
        raise InputError(
            f"{format_option('vary')} {group_size_keys[0]} has no effect here, "
            f"because {size_option} gives every group its size"
        )
    max_test_count = max(len(variant.test_names) for variant in variants)
    design_count = sum(len(variant.designs) for variant in variants)
    if request.study_count * len(request.sizes) * max_test_count * design_count > MAX_OUTCOMES:
        raise InputError(
            f"{format_option('reps')} times the number of rows is past the limit of {MAX_OUTCOMES:,}; "
            f"select a test with {format_option('test')}"
        )
    for scenario in _collect_distinct_scenarios(variants).values():
        simulate_dry_run(scenario)

    points = [variant.point for variant in variants]
    null_points = []
    null_scenarios = []
    if request.include_null:
        null_points = [{**variant.point, **variant.scenario.null_hypothesis} for variant in variants]
        null_scenarios = [variant.designs["false_positives"].scenario for variant in variants]
    load_with_validated_overrides(
        request.source, seed=request.seed, set=request.overrides, cases=[*points, *null_points]
    )
    validate_varied_keys(points, [variant.scenario for variant in variants], null_scenarios)


def describe_power_job(request: PowerRequest, variants: Sequence[GridVariant]) -> dict[str, Any]:
    """Return the entries of job.json, which must be equal when a job is resumed."""
    return {
        "--n": request.sizes,
        "--vary": repr(request.vary),
        "--test": [variant.test_names for variant in variants],
        "--alpha": request.alpha,
        "--null": request.include_null,
        "--looks": bool(request.look_sizes),
        JOB_INPUTS_KEY: list(_collect_distinct_scenarios(variants)),
    }


def _collect_distinct_scenarios(variants: Sequence[GridVariant]) -> dict[str, Scenario]:
    """Return the scenarios that `variants` simulate, by digest."""
    scenarios_by_digest = {}
    for variant in variants:
        for design in variant.designs.values():
            scenarios_by_digest[compute_scenario_digest(design.scenario)] = design.scenario
    return scenarios_by_digest


def build_power_tables(
    request: PowerRequest, variants: Sequence[GridVariant], outcomes_by_variant: Sequence[RateOutcomes]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the power table and the table of interim looks, each grouped by test."""
    power_rows: list[Row] = []
    look_rows: list[Row] = []
    has_several_tests = any(len(variant.test_names) > 1 for variant in variants)
    for variant, outcomes in zip(variants, outcomes_by_variant, strict=True):
        variant_rows, variant_look_rows = _build_variant_rows(request, variant, outcomes, has_several_tests)
        cells = to_table_cells(variant.point)
        power_rows += [{"test": row["test"], **cells, **row} for row in variant_rows]
        look_rows += [{"test": row["test"], **cells, **row} for row in variant_look_rows]
    return _tabulate_by_test(power_rows), _tabulate_by_test(look_rows)


def _build_variant_rows(
    request: PowerRequest, variant: GridVariant, outcomes: RateOutcomes, has_joint_columns: bool
) -> tuple[list[Row], list[Row]]:
    """Return one variant's rows of the power table and of the table of interim looks.

    A variant is the scenario at one combination of the varied values. `outcomes` has an array
    [study, size, test, field] by rate name, such as "power". With `has_joint_columns`, each row also has the
    rates of all tests together in its design.
    """
    scenario = variant.scenario
    outcomes = add_least_favourable_outcomes(scenario, variant.test_names, request.alpha, outcomes)
    look_rows: list[Row] = []
    if request.look_sizes:
        tests = [
            SequentialTest(scenario, test_name, request.look_sizes, request.alpha, request.spending)
            for test_name in variant.test_names
        ]
        power_rows = []
        for test_index, test in enumerate(tests):
            test_outcomes = {
                rate: rate_outcomes[:, :, test_index] for rate, rate_outcomes in outcomes.items()
            }
            power_rows.append(test.build_power_row(test_outcomes))
            look_rows += test.build_look_rows(test_outcomes)
        joint_columns_by_size = [build_sequential_joint_columns(tests, outcomes)]
    else:
        power_rows = list(
            build_power_rows(
                scenario, variant.test_names, request.sizes, outcomes, request.evidence_threshold
            )
        )
        joint_columns_by_size = [build_joint_columns(outcomes, index) for index in range(len(request.sizes))]
    if has_joint_columns:
        # Each test has a row for each size, in order.
        for row, joint_columns in zip(power_rows, cycle(joint_columns_by_size)):
            row |= {JOINT_PREFIX + name: value for name, value in joint_columns.items()}
    return power_rows, look_rows


def _tabulate_by_test(rows: list[Row]) -> pd.DataFrame:
    """Return `rows` as a table in which each test's rows are adjacent, in the order of first appearance."""
    test_names = list(dict.fromkeys(row["test"] for row in rows))
    return pd.DataFrame(sorted(rows, key=lambda row: test_names.index(row["test"])))
