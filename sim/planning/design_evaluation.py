"""Simulate the studies that a search requests, and the new ones that confirm its selected design."""

import logging
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sim.core.arrays import FloatArray
from sim.core.errors import InputError
from sim.introspection.dry_run import simulate_dry_run
from sim.output.progress import track_stage
from sim.planning.design_search import EvaluationRequest
from sim.planning.design_space import GridIndex
from sim.planning.equivalence import add_least_favourable_outcomes
from sim.planning.joint_rates import build_joint_columns, find_joint_successes
from sim.planning.pilot_columns import build_joint_pilot_columns
from sim.planning.power_surrogate import DesignEvaluation
from sim.planning.power_table import (
    Row,
    build_power_rows,
    get_column_prefix,
    infer_effect_direction,
    round_to_digits,
)
from sim.planning.rate_designs import (
    RateDesigns,
    RateName,
    RateOutcomes,
    build_rate_designs,
    load_null_scenario,
)
from sim.scenario.schema import Scenario
from sim.simulation.checkpoints import CheckpointDirectory
from sim.simulation.chunks import SweepDesign
from sim.simulation.outcomes import HOURS, RECRUITED_COUNT
from sim.simulation.sweep import run_sweep

# Fractions of all studies that the confirmation gets: for the rate that decides, and for each other rate.
DECIDING_RATE_FRACTION = 0.2
OTHER_RATE_FRACTION = 0.05
REFUTATION_MARGIN = 0.005  # by which a rate's upper bound must lie below the target to refute a design

logger = logging.getLogger(__name__)


class Confirmation(NamedTuple):
    """The results of the new studies of a selected design."""

    joint_row: Row  # for all tests together, at the size that was selected
    test_rows: list[Row]  # for each test, at that size
    evaluation: DesignEvaluation  # at every candidate size


@dataclass
class DesignEvaluator:
    """Simulates each study with a new index, so that the selection of a design cannot bias its estimates."""

    load_point_scenario: Callable[[GridIndex], Scenario]
    sizes: list[int]  # of the grid
    test_names: list[str]
    alpha: float
    overhead_hours: float  # for each recruit, besides the hours in the lab
    fixed_keys: Collection[str]  # scenario keys that the user chose, so not uncertain
    max_study_count: int
    worker_count: int | None
    scheduler: Any
    checkpoints: CheckpointDirectory | None
    simulated_count: int = 0  # studies so far, and so the index of the next

    def allocate_confirmation_studies(self, scenario: Scenario) -> dict[RateName, int]:
        """Return how many studies to reserve for each rate of the confirmation.

        The confirmation simulates the selected design anew after the search. The rate that decides gets most
        studies: assurance if `scenario` has `uncertainty`, and otherwise power.
        """
        fractions: dict[RateName, float] = {"power": DECIDING_RATE_FRACTION}
        if scenario.uncertainty:
            fractions = {"power": OTHER_RATE_FRACTION, "assurance": DECIDING_RATE_FRACTION}
        if scenario.null_hypothesis:
            try:
                simulate_dry_run(load_null_scenario(scenario, self.test_names))
                fractions["false_positives"] = OTHER_RATE_FRACTION
            except InputError as error:  # the rate was not requested, so this must not stop the search
                logger.warning(f"The false-positive rate is omitted: {error}")
        return {rate: int(fraction * self.max_study_count) for rate, fraction in fractions.items()}

    def evaluate_requests(
        self, requests: list[EvaluationRequest], study_count: int
    ) -> list[DesignEvaluation]:
        """Simulate `study_count` new studies for each of `requests`, and return their successes and costs.

        A request names a grid point (values of the varied scenario keys) and cohort sizes. If its scenario
        has `uncertainty`, the studies are those of assurance, and an effect with the wrong sign is no
        success.
        """
        remaining_count = self.max_study_count - self.simulated_count
        designs = []
        for request in requests:
            sizes = [self.sizes[index] for index in request.size_indices]
            scenario = self.load_point_scenario(request.point)
            rate_designs = self._build_rate_designs(scenario, sizes, include_null=False)
            design = rate_designs.get("assurance", rate_designs["power"])
            designs.append(design._replace(first_study_index=self.simulated_count))
            self.simulated_count += study_count
        outcomes_by_design = self._run_sweep(designs, study_count, remaining_count)

        return list(map(self._build_evaluation, requests, designs, outcomes_by_design, strict=True))

    def confirm_design(
        self, request: EvaluationRequest, study_counts: dict[RateName, int], target: float
    ) -> Confirmation:
        """Simulate new studies, and select the first size of `request` that they do not refute, or the last.

        `study_counts` has the number of studies for each rate. A cohort size is refuted if the upper 95%
        limit of its assurance, or else its power, is more than `REFUTATION_MARGIN` below `target`.
        """
        scenario = self.load_point_scenario(request.point)
        sizes = [self.sizes[index] for index in request.size_indices]
        outcomes: RateOutcomes = {}
        rate_designs = self._build_rate_designs(
            scenario, sizes, include_null="false_positives" in study_counts
        )
        remaining_count = sum(study_counts.values())
        for rate, design in rate_designs.items():
            new_design = design._replace(first_study_index=self.simulated_count)
            (outcomes[rate],) = self._run_sweep([new_design], study_counts[rate], remaining_count)
            remaining_count -= study_counts[rate]
        self.simulated_count += sum(study_counts.values())
        outcomes = add_least_favourable_outcomes(scenario, self.test_names, self.alpha, outcomes)

        count_columns = {f"{get_column_prefix(rate)}reps": count for rate, count in study_counts.items()}
        deciding_rate: RateName = "assurance" if "assurance" in outcomes else "power"
        upper_bound_column = f"{get_column_prefix(deciding_rate)}high"
        for size_index, size in enumerate(sizes):
            size_outcomes = {rate: rate_outcomes[:, [size_index]] for rate, rate_outcomes in outcomes.items()}
            test_rows = list(build_power_rows(scenario, self.test_names, [size], size_outcomes))
            joint_row = {"n": size} | self._build_joint_columns(size_outcomes, test_rows[0])
            is_refuted = joint_row[upper_bound_column] < target - REFUTATION_MARGIN
            if not is_refuted:
                break
        return Confirmation(
            joint_row | count_columns | build_joint_pilot_columns(scenario, self.test_names),
            [row | count_columns for row in test_rows],
            self._build_evaluation(request, rate_designs[deciding_rate], outcomes[deciding_rate]),
        )

    def _build_evaluation(
        self, request: EvaluationRequest, design: SweepDesign, outcomes: FloatArray
    ) -> DesignEvaluation:
        """Return the successes and costs in `outcomes` [study, size, test, field] of `request`'s `design`."""
        directions = [0.0] * len(self.test_names)  # an effect of either sign is a success
        if design.scenario.uncertainty:
            largest_outcomes_by_test = outcomes[:, -1].swapaxes(0, 1)
            directions = list(map(infer_effect_direction, largest_outcomes_by_test))
        first_test_outcomes = outcomes[:, :, 0]  # hours and recruits are equal for all tests
        return DesignEvaluation(
            request.point,
            request.size_indices,
            successes=find_joint_successes(outcomes, directions),
            hours=first_test_outcomes[..., HOURS].astype(float),
            costs=self._compute_costs(first_test_outcomes),
        )

    def _build_joint_columns(self, outcomes: RateOutcomes, first_test_row: Row) -> Row:
        """Return the rates at which all tests succeed, and the mean costs, from `outcomes` at one size.

        Each rate's outcomes are [study, 1 size, test, field]. The means that are not recomputed for the tests
        jointly are copied from `first_test_row`, the first test's row of the power table.
        """
        columns = build_joint_columns(outcomes, size_index=0)
        columns |= {name: first_test_row[name] for name in ("lab_hours", "analysed", "excluded")}
        costs = np.ma.masked_invalid(self._compute_costs(outcomes["power"][:, 0, 0]))
        columns["cost_hours"] = round_to_digits(float(np.ma.filled(costs.mean(), np.nan)))
        return columns

    def _build_rate_designs(self, scenario: Scenario, sizes: list[int], include_null: bool) -> RateDesigns:
        """Return what to simulate for power, any assurance and, with `include_null`, false positives.

        Assurance is power with the scenario's uncertain parameters redrawn for each study.
        """
        return build_rate_designs(scenario, self.test_names, sizes, self.alpha, include_null, self.fixed_keys)

    def _run_sweep(
        self, designs: list[SweepDesign], study_count: int, remaining_count: int
    ) -> list[FloatArray]:
        """Return the outcomes [study, size, test, field] of `study_count` studies of each of `designs`.

        For the progress, they are part of the `remaining_count` studies that may still be simulated.
        """
        sweep_count = len(designs) * study_count
        with track_stage("Studies", sweep_count / max(remaining_count, sweep_count)):
            return run_sweep(
                designs,
                study_count,
                self.worker_count,
                self.scheduler,
                self.checkpoints,
                log_saved_count=False,
            )

    def _compute_costs(self, outcomes: FloatArray) -> FloatArray:
        """Return the hours in the lab plus the recruits' overhead, from `outcomes` [..., field]."""
        return np.asarray(outcomes[..., [HOURS, RECRUITED_COUNT]] @ np.array([1, self.overhead_hours], float))
