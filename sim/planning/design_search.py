"""Search the grid for a design, allocating simulated studies to where the optimum may lie.

Power is modelled as a smooth function of the cohort size and the varied keys. Each exploration round draws
several functions from the posterior, and simulates the best design of each (Thompson 1933). Smaller cohorts
are prefixes of larger ones, so they cost no further simulation.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from sim.core.arrays import BoolArray, FloatArray, IntArray
from sim.planning.design_space import DesignAxis, GridIndex
from sim.planning.power_surrogate import MIN_POWER, DesignEvaluation, PowerSurrogate

# Of the search and its confirmation together.
MIN_STUDY_COUNT = 200
DEFAULT_STUDY_COUNT = 8000
MAX_STUDY_COUNT = 1_000_000

# The fraction of the studies that each round gets.
INITIAL_FRACTION = 0.1
EXPLORATION_FRACTIONS = (0.1, 0.12, 0.14, 0.16)
REFINEMENT_FRACTIONS = (0.11, 0.12)
FINAL_FRACTION = 0.15
EXPLORATION_BONUSES = (0.03, 0.015)  # added to power in the refinement rounds, to test cheaper designs

INITIAL_POINTS_PER_KEY = 5
INITIAL_SIZE_COUNT = 5
# An exploration round draws this many power functions from the posterior, plus more for each searched key.
BASE_POSTERIOR_SAMPLES = 2
POSTERIOR_SAMPLES_PER_KEY = 4
# Sizes start small and grow gradually, so that a wide range of sizes adds no cost.
INITIAL_MAX_SIZE = 20
MAX_SIZE_GROWTH = 4  # times the largest size so far
ANALYSED_SIZE_FACTORS = (0.7, 0.85, 1.0, 1.17)  # times the size of a requested design
NEIGHBOUR_RATIO_BOUNDS = (1.03, 1.5)  # an adjacent size is analysed too if its ratio lies between these

MAX_SHORTFALL = 0.01  # of power below the target
SHORTFALL_COST_FACTOR = 1.2  # the saving that compensates for the largest shortfall
# The relative discount on cost per unit of power beyond the target. Gaining that power with a larger cohort
# costs six times as much.
EXCESS_POWER_DISCOUNT = 0.4
SHORTLIST_LENGTH = 500  # designs whose posterior SD is computed for the final selection
COST_MARGIN_STANDARD_ERRORS = 3  # added to a design's cost before it is compared with the budget
RULED_OUT_POWER = -1  # marks a design that `_find_optimum` must not prefer to any other
BUDGET_TOLERANCE = 1e-6  # relative, for rounding errors

# The search stops early if the answer is clear by these margins.
STOPPING_POWER_MARGIN = 0.04
STOPPING_BUDGET_RATIO = 1.2
STOPPING_COST_RATIO = 1.01  # to the lowest cost in the grid, up to which a design counts as the cheapest
STOPPING_SAMPLE_COUNT = 20
SATURATED_POWER = 0.99

# An alternative is nearly as good as the selected design.
ALTERNATIVE_COST_RATIO = 1.05
POWER_TOLERANCE = 0.02
MAX_ALTERNATIVES = 5
MAX_PROFILE_SIZE_RATIO = 1.25  # to the largest simulated size

# The bounds on the true optimum are one-sided, and hold in all but this fraction of the posterior samples.
BOUND_QUANTILE = 0.1
BOUND_SAMPLE_COUNT = 21
# In those samples a design must exceed the target by this fraction of 1 - target, which is 0.01 at 0.8. No
# number of studies could classify a design whose power equals the target.
BOUND_TARGET_MARGIN = 0.05


class EvaluationRequest(NamedTuple):
    """A request for new studies at `point`, analysed at each of `size_indices`."""

    point: GridIndex
    size_indices: list[int]


class OptimumBounds(NamedTuple):
    """How much better than the selected design the true optimum may be, given the simulated studies."""

    min_cost_hours: float  # of a design that reaches the target; infinite if none does
    max_rate_gain: float  # over the selected design, of one within the budget; 0 without a budget


EvaluateRequests = Callable[[list[EvaluationRequest], int], list[DesignEvaluation]]
"""Simulates the given number of studies for each request."""


class DesignSearch:
    """A search for the cheapest design that reaches `target` or, with a `budget`, for the most powerful.

    `axes` are the size's axis, followed by those of the varied keys. `budget` and costs are in hours.
    """

    # These are updated after each round.
    surrogate: PowerSurrogate
    _has_measured_cost: BoolArray  # [1, key, key, ...]: whether the point has been simulated
    _is_affordable: BoolArray  # whether the design's cost plus three standard errors is within the budget

    def __init__(self, axes: Sequence[DesignAxis], target: float, budget: float | None, seed: int) -> None:
        """Prepare a search for the power `target`, or for the most power within `budget` hours.

        `axes[0]` holds the cohort sizes, and each further axis the values of one varied scenario key.
        """
        self.axes = axes
        self.target = target
        self.budget = budget
        self.evaluations: list[DesignEvaluation] = []
        self._sizes = np.array(axes[0].values)
        self._shape = tuple(len(axis.values) for axis in axes)
        self._searched_key_count = sum(length > 1 for length in self._shape[1:])
        self._rng = np.random.default_rng(seed)
        self._power_of_interest = target  # the surrogate must be most accurate near this power

    def run_search(self, evaluate_requests: EvaluateRequests, study_count: int) -> None:
        """Simulate about `study_count` studies in rounds, or fewer if the answer is clear early.

        After an initial spread of designs, the exploration rounds simulate the optima of power functions
        drawn from the surrogate model's posterior. The refinement rounds simulate the optimum with a bonus
        added to every power, and the last round the selected design.
        """

        def run_round(requests: list[EvaluationRequest], study_fraction: float) -> None:
            """Divide `study_fraction` of the studies among `requests`, and refit the surrogate."""
            studies_per_request = max(int(study_fraction * study_count / len(requests)), 1)
            self.add_evaluations(evaluate_requests(requests, studies_per_request))

        run_round(self._build_initial_requests(), INITIAL_FRACTION)
        posterior_sample_count = BASE_POSTERIOR_SAMPLES + POSTERIOR_SAMPLES_PER_KEY * self._searched_key_count
        for study_fraction in EXPLORATION_FRACTIONS:
            sampled_optima = [
                self._find_optimum(self.surrogate.draw_power(self._rng))
                for _ in range(posterior_sample_count)
            ]
            run_round(list(map(self._build_request, sampled_optima)), study_fraction)
            if self._can_stop_early():
                return
        for study_fraction, bonus in zip(REFINEMENT_FRACTIONS, EXPLORATION_BONUSES, strict=True):
            optimistic_design = self._find_optimum(self.surrogate.power + bonus)
            run_round([self._build_request(optimistic_design)], study_fraction)
        run_round([self._build_request(self.select_design())], FINAL_FRACTION)

    def add_evaluations(self, evaluations: Iterable[DesignEvaluation]) -> None:
        """Refit the surrogate with `evaluations` and all the earlier ones."""
        self.evaluations += evaluations
        self._fit_surrogate()

    def select_design(self) -> GridIndex:
        """Return the best design, allowing for the risk that its power is well below the estimate."""
        return self._select_for_target() if self.budget is None else self._select_for_budget()

    def is_target_reached(self, design: GridIndex) -> bool:
        """Return whether the estimated power of `design` reaches the target, within the search's error.

        A search with a budget has no target to reach, so the result is then True.
        """
        if self.budget is not None:
            return True
        return bool(self.surrogate.power[design] >= self.target - self._allowed_shortfall)

    def find_alternatives(self, selected_design: GridIndex) -> list[GridIndex]:
        """Return the estimated optimum if it beats `selected_design`, and dissimilar near-optimal designs.

        A design is a tuple of grid indices: `design[0]` for the cohort size, and `design[1:]` for the varied
        scenario keys.
        """
        chosen_designs = [selected_design]
        if better_design := self._find_better_design(selected_design):
            chosen_designs.append(better_design)
        # A design that differs from a chosen one only in its size is not informative.
        chosen_points = {design[1:] for design in chosen_designs}
        candidates = [
            design for design in self._list_near_optima(selected_design) if design[1:] not in chosen_points
        ]
        while candidates and len(chosen_designs) <= MAX_ALTERNATIVES:
            farthest_design = max(
                candidates, key=lambda design: self._compute_min_distance(design, chosen_designs)
            )
            chosen_designs.append(farthest_design)
            candidates = [design for design in candidates if design[1:] != farthest_design[1:]]
        return sorted(chosen_designs[1:])

    def estimate_optimum_bounds(self, selected_design: GridIndex) -> OptimumBounds:
        """Return how much better than `selected_design` the optimum of a posterior sample may be."""
        min_power = self.target + BOUND_TARGET_MARGIN * (1 - self.target)
        min_costs = []
        rate_gains = []
        for _ in range(BOUND_SAMPLE_COUNT):
            power = self.surrogate.draw_power(self._rng)
            min_costs.append(self.surrogate.cost.min(where=power >= min_power, initial=np.inf))
            rate_gains.append((power - power[selected_design]).max(where=self._is_affordable, initial=0))
        return OptimumBounds(
            min_cost_hours=float(np.quantile(min_costs, BOUND_QUANTILE, method="higher")),
            max_rate_gain=float(np.quantile(rate_gains, 1 - BOUND_QUANTILE, method="lower")),
        )

    def find_axis_profile(self, axis_index: int, selected_design: GridIndex) -> list[GridIndex]:
        """Return the best design at each value of axis `axis_index`, if it meets the target or budget.

        If no design reaches the target, or no scenario key is varied, no value is omitted for that reason.
        Sizes far above those simulated are omitted. A design is a tuple of grid indices, of which the first
        is that of the cohort size.
        """
        max_size = MAX_PROFILE_SIZE_RATIO * self._max_simulated_size
        if len(self.axes) == 1:
            return [(size_index,) for size_index in np.flatnonzero(self._sizes <= max_size).tolist()]
        include_all_values = self.budget is None and self.surrogate.power.max() < self.target
        value_indices = np.indices(self._shape, sparse=True)[axis_index]
        profile = []
        for value_index in range(self._shape[axis_index]):
            if selected_design[axis_index] == value_index:
                design = selected_design
            else:
                power_at_value = np.where(value_indices == value_index, self.surrogate.power, RULED_OUT_POWER)
                design = self._find_optimum(power_at_value)
            is_acceptable = include_all_values or design == selected_design or self._is_goal_met(design)
            if is_acceptable and design[axis_index] == value_index and self._sizes[design[0]] <= max_size:
                profile.append(design)
        return profile

    # Choosing where to simulate.

    def _build_initial_requests(self) -> list[EvaluationRequest]:
        """Return the first round's requests: two opposite corners of the grid, and a Latin hypercube.

        A point has a value index for each varied scenario key. The hypercube includes every value of a key
        that was given as a list. All points are analysed at the same few small cohort sizes.
        """
        axis_lengths = self._shape[1:]
        list_lengths = [len(axis.values) for axis in self.axes[1:] if not axis.is_range]
        point_count = max([INITIAL_POINTS_PER_KEY * self._searched_key_count, *list_lengths])
        # Importing scipy.stats.qmc for this would take 0.5 s, a tenth of a search of 2,000 studies.
        unit_points = [(self._rng.permutation(point_count) + 0.5) / point_count for _ in axis_lengths]
        hypercube_points = map(tuple, (np.transpose(unit_points) * axis_lengths).astype(int).tolist())
        corner_points = [(0,) * len(axis_lengths), tuple(length - 1 for length in axis_lengths)]

        max_size = min(self._sizes[-1], max(INITIAL_MAX_SIZE, 2 * self._sizes[0]))
        size_indices = self._find_nearest_sizes(np.geomspace(self._sizes[0], max_size, INITIAL_SIZE_COUNT))
        distinct_points = dict.fromkeys([*corner_points, *hypercube_points])
        return [EvaluationRequest(point, size_indices) for point in distinct_points]

    def _build_request(self, design: GridIndex) -> EvaluationRequest:
        """Request studies at the point of `design`, analysed at its size and at some nearby sizes.

        `design[0]` is the index of the cohort size, and the point `design[1:]` has those of the varied
        scenario keys. The size is capped at `MAX_SIZE_GROWTH` times the largest simulated so far.
        """
        size = min(self._sizes[design[0]], MAX_SIZE_GROWTH * self._max_simulated_size)
        (center_index,) = self._find_nearest_sizes(np.array([size]))
        center_size = self._sizes[center_index]
        size_indices = set(self._find_nearest_sizes(center_size * np.array(ANALYSED_SIZE_FACTORS)))
        min_ratio, max_ratio = NEIGHBOUR_RATIO_BOUNDS
        for neighbour_index in (center_index - 1, center_index + 1):
            if 0 <= neighbour_index < len(self._sizes):
                smaller_size, larger_size = sorted((center_size, self._sizes[neighbour_index]))
                if min_ratio < larger_size / smaller_size < max_ratio:
                    size_indices.add(neighbour_index)
        return EvaluationRequest(design[1:], sorted(size_indices))

    def _find_nearest_sizes(self, sizes: FloatArray) -> list[int]:
        """Return the distinct indices of the grid's sizes that are nearest to `sizes` on a log scale."""
        log_distances = np.abs(np.log(sizes[:, None] / self._sizes))
        return sorted(set(log_distances.argmin(axis=1).tolist()))

    @property
    def _max_simulated_size(self) -> int:
        """The largest cohort size that has been simulated."""
        return int(self._sizes[max(evaluation.size_indices[-1] for evaluation in self.evaluations)])

    def _fit_surrogate(self) -> None:
        """Fit the model of power and cost to all evaluations, and update which designs are affordable.

        The power of the current optimum becomes the power near which the next fit is most accurate.
        """
        self.surrogate = PowerSurrogate(self.axes, self.evaluations, self.target, self._power_of_interest)
        cost_errors = self.surrogate.relative_cost_errors
        self._has_measured_cost = np.isfinite(cost_errors)
        upper_costs = self.surrogate.cost * (1 + COST_MARGIN_STANDARD_ERRORS * np.nan_to_num(cost_errors))
        self._is_affordable = upper_costs <= (self.budget or 0) * (1 + BUDGET_TOLERANCE)
        optimum_power = float(self.surrogate.power[self._find_optimum(self.surrogate.power)])
        max_power_of_interest = SATURATED_POWER if self.budget else self.target
        self._power_of_interest = min(max(optimum_power, MIN_POWER), max_power_of_interest)

    def _can_stop_early(self) -> bool:
        """Return whether the goal is clearly unattainable, or the cheapest design clearly exceeds it.

        The goal is the budget if there is one, and otherwise the target power. A grid index such as `optimum`
        has the cohort size's index first, and then those of the varied scenario keys.
        """
        surrogate = self.surrogate
        optimum = self._find_optimum(surrogate.power)
        lower_power_bound, _upper_bound = surrogate.compute_power_interval(optimum)
        if self.budget is not None:
            is_unaffordable = surrogate.cost.min() > STOPPING_BUDGET_RATIO * self.budget
            return bool(is_unaffordable or lower_power_bound > SATURATED_POWER)
        is_simulated = any(
            evaluation.point == optimum[1:] and optimum[0] in evaluation.size_indices
            for evaluation in self.evaluations
        )
        if not is_simulated:
            return False
        is_cheapest = surrogate.cost[optimum] <= STOPPING_COST_RATIO * surrogate.cost.min()
        if is_cheapest and lower_power_bound > self.target + STOPPING_POWER_MARGIN:
            return True
        return all(
            surrogate.draw_power(self._rng).max() < self.target - STOPPING_POWER_MARGIN
            for _ in range(STOPPING_SAMPLE_COUNT)
        )

    # Ranking designs.

    def _find_optimum(self, power: FloatArray) -> GridIndex:
        """Return the grid index of the best design, given each design's `power`.

        `power` has an axis for the cohort size, then one per varied scenario key. The best is the most
        powerful design within the budget, or else the cheapest. Without a budget it is the cheapest that
        reaches the target, or else the most powerful. A negative power rules a design out.
        """
        if self.budget is not None:
            is_allowed = self._is_affordable & (power >= 0)
            # The other designs score below -2, and so below every power, in the order of their cost.
            flat_index = np.where(is_allowed, power, -self.surrogate.cost - 2).argmax()
        elif (reaches_target := power >= self.target).any():
            flat_index = np.where(reaches_target, self._compute_discounted_cost(power), np.inf).argmin()
        else:
            flat_index = power.argmax()
        return tuple(map(int, np.unravel_index(flat_index, self._shape)))

    def _select_for_budget(self) -> GridIndex:
        """Return the affordable, simulated design whose power is highest at one posterior SD below its mean.

        The bounds are on the Gaussian process's scale, which increases with power. If no simulated design is
        affordable, fall back on `_find_optimum`.
        """
        power = self.surrogate.power
        is_allowed = self._is_affordable & self._has_measured_cost
        if not is_allowed.any():
            return self._find_optimum(np.where(self._has_measured_cost, power, RULED_OUT_POWER))
        shortlist = self._select_shortlist(np.where(is_allowed, -power, np.inf))
        process = self.surrogate.process
        lower_bounds = process.mean[*shortlist] - process.compute_sd(shortlist)
        return tuple(shortlist[:, lower_bounds.argmax()].tolist())

    def _select_for_target(self) -> GridIndex:
        """Return the design with the lowest cost after penalties for missing the target.

        A design whose power falls short by at most `_allowed_shortfall` is selected if it saves enough. Each
        cost is also raised by the probability that the power is over `POWER_TOLERANCE` below the target.
        """
        power = self.surrogate.power
        relative_shortfalls = np.maximum(self.target - power, 0) / self._allowed_shortfall
        is_underpowered = relative_shortfalls > 1
        if is_underpowered.all():
            return self._find_optimum(power)
        shortfall_penalties = SHORTFALL_COST_FACTOR ** (np.minimum(relative_shortfalls, 1) ** 2)
        costs = np.where(is_underpowered, np.inf, self._compute_discounted_cost(power) * shortfall_penalties)
        shortlist = self._select_shortlist(costs)
        shortfall_probabilities = self.surrogate.compute_shortfall_probabilities(
            shortlist, self.target - POWER_TOLERANCE
        )
        return tuple(shortlist[:, (costs[*shortlist] * (1 + shortfall_probabilities)).argmin()].tolist())

    def _select_shortlist(self, losses: FloatArray) -> IntArray:
        """Return the indices [axis, design] of the designs with the lowest finite `losses`."""
        flat_indices = np.argsort(losses, axis=None, kind="stable")[:SHORTLIST_LENGTH]
        is_finite = np.isfinite(losses.ravel()[flat_indices])
        return np.array(np.unravel_index(flat_indices[is_finite], self._shape))

    def _compute_discounted_cost(self, power: FloatArray) -> FloatArray:
        """Return each design's cost in hours, discounted by how far its `power` exceeds the target.

        Of designs with equal costs, the more powerful one thereby ranks first.
        """
        excess_power = np.maximum(power - self.target, 0)
        return np.asarray(self.surrogate.cost * (1 - EXCESS_POWER_DISCOUNT * excess_power))

    def _is_goal_met(self, design: GridIndex) -> bool:
        """Return whether `design` reaches the target or, with a budget, is within it."""
        if self.budget is None:
            return bool(self.surrogate.power[design] >= self.target)
        return bool(self._is_affordable[design])

    @property
    def _allowed_shortfall(self) -> float:
        """Two standard errors of a power estimated from all the studies, up to `MAX_SHORTFALL`."""
        study_count = sum(len(evaluation.successes) for evaluation in self.evaluations)
        return min(2 * math.sqrt(self.target * (1 - self.target) / study_count), MAX_SHORTFALL)

    # Finding alternatives.

    def _find_better_design(self, selected_design: GridIndex) -> GridIndex | None:
        """Return the design that is best by the surrogate's estimates, if it beats `selected_design`."""
        power = self.surrogate.power
        cost = self.surrogate.cost
        if self.budget is not None:
            is_better = self._is_affordable & self._has_measured_cost & (power > power[selected_design])
            losses = -power
        else:
            is_better = power >= self.target
            if self.is_target_reached(selected_design):
                is_better &= cost < cost[selected_design]
            losses = cost
        if not is_better.any():
            return None
        flat_index = np.where(is_better, losses, np.inf).argmin()
        return tuple(map(int, np.unravel_index(flat_index, self._shape)))

    def _list_near_optima(self, selected_design: GridIndex) -> list[GridIndex]:
        """Return the designs that are nearly as good as `selected_design`, at most the best one per stratum.

        A stratum is a combination of the cohort size (axis 0) and the values of the scenario keys that were
        given as lists. That of `selected_design` is omitted.
        """
        power = self.surrogate.power
        cost = self.surrogate.cost
        if self.budget is None:
            is_near_optimal = (power >= self.target) & (
                cost <= ALTERNATIVE_COST_RATIO * cost[selected_design]
            )
            losses = self._compute_discounted_cost(power)
        else:
            is_near_optimal = power >= power[selected_design] - POWER_TOLERANCE
            is_near_optimal &= self._is_affordable & self._has_measured_cost
            losses = -power
        ranked_designs = np.argwhere(is_near_optimal)[
            np.argsort(losses[is_near_optimal], kind="stable")
        ].tolist()

        stratum_axes = [index for index, axis in enumerate(self.axes) if index == 0 or not axis.is_range]
        best_by_stratum: dict[GridIndex, GridIndex] = {}
        for design in map(tuple, ranked_designs):
            best_by_stratum.setdefault(tuple(design[index] for index in stratum_axes), design)
        best_by_stratum.pop(tuple(selected_design[index] for index in stratum_axes), None)
        return list(best_by_stratum.values())

    def _compute_min_distance(self, design: GridIndex, other_designs: Sequence[GridIndex]) -> float:
        """Return the Manhattan distance, in the axes' coordinates, to the nearest of `other_designs`."""
        distances = []
        for other_design in other_designs:
            axis_distances = [
                np.abs(axis.coordinates[index] - axis.coordinates[other_index]).sum()
                for axis, index, other_index in zip(self.axes, design, other_design, strict=True)
            ]
            distances.append(float(sum(axis_distances)))
        return min(distances)
