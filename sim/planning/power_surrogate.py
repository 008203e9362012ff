"""Estimate the power and the cost of every design in the grid from the studies simulated so far.

The Gaussian process models the link value log(z + 3), where power is Φ(z). That is nearly the log of the
noncentrality, to which the size and the keys contribute additively.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import ndtr, ndtri

from sim.core.arrays import BoolArray, FloatArray, IntArray
from sim.core.errors import InputError
from sim.planning.design_space import DesignAxis, GridIndex
from sim.planning.gaussian_process import GaussianProcess

Z_95_PERCENT = 1.96  # the half-width of a 95% normal interval, in SDs
Z_OFFSET = 3
MIN_Z = -2.5
PSEUDO_COUNT = 0.25  # added to the successes and to the failures, so that no rate is 0 or 1
MIN_LINK_DIVISOR = 2.5  # floor of z + Z_OFFSET where it divides a standard error
MAX_LINK_VALUE = 5  # power is 1 there, to machine precision
MIN_POWER = 0.05  # lower observed rates are raised to this, or to half the target
# Extra SDs of an observation, on the link's scale.
DISTANCE_SD_FACTOR = 0.15  # times its squared distance from the link value of `power_of_interest`
SATURATION_SD = 0.1  # if every study succeeded


class DesignEvaluation(NamedTuple):
    """The results of studies at one point, each analysed at several cohort sizes."""

    point: GridIndex
    size_indices: list[int]
    successes: BoolArray  # [study, size]
    hours: FloatArray  # [study, size], in the lab; NaN for a study that failed
    costs: FloatArray  # the same, plus the overhead hours of each recruit


class _Observations(NamedTuple):
    """The success rates of one evaluation, as inputs of the Gaussian process."""

    grid_indices: IntArray  # [axis, observation]
    link_values: FloatArray
    covariance: FloatArray


class PowerSurrogate:
    """The estimated `power`, `cost` and `hours` of every design.

    Each has an axis for the cohort size, then one per varied scenario key. The fit is most accurate near
    `power_of_interest`, since observations far from it get less weight.
    """

    def __init__(
        self,
        axes: Sequence[DesignAxis],
        evaluations: Sequence[DesignEvaluation],
        target: float,
        power_of_interest: float,
    ) -> None:
        """Fit the cost and the power of every design on the grid `axes` to the simulated `evaluations`.

        `axes[0]` holds the cohort sizes. `target` is the power to reach, and observations near
        `power_of_interest` get the most weight. Power Φ(z) is modelled as the link value log(z + Z_OFFSET).
        """
        self._axes = axes
        self._evaluations = list(evaluations)
        self._sizes = np.array(axes[0].values)
        self._min_power = min(MIN_POWER, target / 2)
        self._link_value_of_interest = np.log(max(ndtri(power_of_interest), MIN_Z) + Z_OFFSET)

        # The errors are NaN at points that were not simulated.
        self.cost, self.relative_cost_errors = self._estimate_mean_hours(
            [evaluation.costs for evaluation in evaluations]
        )
        self._is_feasible_size = self._find_feasible_sizes()
        grid_indices, link_values, covariances = zip(*map(self._build_observations, evaluations), strict=True)
        self.process = GaussianProcess(
            [axis.coordinates for axis in axes],
            np.hstack(grid_indices),
            np.concatenate(link_values),
            block_diag(*covariances),
        )
        self.power = self._to_feasible_power(self.process.mean)

    @cached_property
    def hours(self) -> FloatArray:
        """Each design's mean hours in the lab."""
        hours_by_evaluation = [evaluation.hours for evaluation in self._evaluations]
        mean_hours, _relative_errors = self._estimate_mean_hours(hours_by_evaluation)
        return mean_hours

    def draw_power(self, rng: np.random.Generator) -> FloatArray:
        """Draw every design's power from the posterior."""
        return self._to_feasible_power(self.process.draw_sample(rng))

    def compute_power_interval(self, design: GridIndex) -> tuple[float, float]:
        """Return the 95% posterior interval of the power of `design`."""
        half_width = Z_95_PERCENT * self.process.compute_sd(np.array(design)[:, None])[0]
        low, high = _to_power(self.process.mean[design] + np.array([-half_width, half_width])).tolist()
        return low, high

    def compute_shortfall_probabilities(self, designs: IntArray, min_power: float) -> FloatArray:
        """Return the posterior probability that the power of each of `designs` is below `min_power`.

        `designs` holds grid indices [axis, design]. The comparison is on the Gaussian process's scale.
        """
        min_link_value = np.log(ndtri(min_power) + Z_OFFSET)
        sds = self.process.compute_sd(designs) + 1e-9  # avoids a division by 0
        return np.asarray(ndtr((min_link_value - self.process.mean[*designs]) / sds))

    def _to_feasible_power(self, link_values: FloatArray) -> FloatArray:
        """Convert `link_values`, the Gaussian process's log(z + Z_OFFSET) for each design, to power Φ(z).

        The power is 0 at cohort sizes (axis 0) that are too small for any study to succeed.
        """
        return np.asarray(_to_power(link_values) * self._broadcast_over_keys(self._is_feasible_size))

    def _broadcast_over_keys(self, values_by_size: np.ndarray) -> np.ndarray:
        """Return `values_by_size` [size] as [size, 1, 1, ...], with an axis for each varied scenario key."""
        return np.expand_dims(values_by_size, tuple(range(1, len(self._axes))))

    def _find_feasible_sizes(self) -> BoolArray:
        """Return a mask [size] of the sizes at which a study may succeed.

        It excludes every size up to the largest simulated one that is below the smallest with a success.
        Below some size a test is undefined or can never reject. A smooth function cannot model that step.
        """
        simulated_indices: set[int] = set()
        successful_indices: set[int] = set()
        for evaluation in self._evaluations:
            simulated_indices.update(evaluation.size_indices)
            successful_indices.update(np.array(evaluation.size_indices)[evaluation.successes.any(axis=0)])
        first_successful_index = min(successful_indices, default=0)
        infeasible_indices = [index for index in simulated_indices if index < first_successful_index]
        return np.arange(len(self._sizes)) > max(infeasible_indices, default=-1)

    def _build_observations(self, evaluation: DesignEvaluation) -> _Observations:
        """Convert the success rate at each cohort size of `evaluation` to an input of the Gaussian process.

        A rate Φ(z) becomes the link value log(z + Z_OFFSET). Return the rates' grid indices [axis,
        observation], their link values, and the covariance of the link values' errors.
        """
        study_count = len(evaluation.successes)
        success_counts = evaluation.successes.sum(axis=0)
        size_indices = np.array(evaluation.size_indices)
        # A rate of 1 only shows that the power is high, so the smallest size with that rate is enough.
        is_saturated = success_counts == study_count
        is_redundant = is_saturated & (is_saturated.cumsum() > 1)
        is_included = self._is_feasible_size[size_indices] & ~is_redundant
        size_indices = size_indices[is_included]
        is_saturated = is_saturated[is_included]

        smoothed_rates = (success_counts[is_included] + PSEUDO_COUNT) / (study_count + 2 * PSEUDO_COUNT)
        power = np.maximum(smoothed_rates, self._min_power)
        z_scores = np.maximum(ndtri(power), MIN_Z)
        link_values = np.log(z_scores + Z_OFFSET)
        # The binomial standard error, converted by the delta method to z and then to the link's scale.
        z_errors = np.sqrt(power * (1 - power) / study_count * 2 * np.pi) * np.exp(z_scores**2 / 2)
        standard_errors = z_errors / np.maximum(z_scores + Z_OFFSET, MIN_LINK_DIVISOR)
        # The statistics of nested cohorts correlate by the root of their size ratio, and their test
        # decisions by the arcsine of that.
        size_ratios = self._sizes[size_indices, None] / self._sizes[size_indices]
        correlations = 2 / np.pi * np.arcsin(np.sqrt(np.minimum(size_ratios, 1 / size_ratios)))
        # Give less weight to rates far from the power of interest, and to rates of 1.
        extra_sds = (
            DISTANCE_SD_FACTOR * (link_values - self._link_value_of_interest) ** 2
            + SATURATION_SD * is_saturated
        )
        covariance = correlations * np.outer(standard_errors, standard_errors) + np.diag(extra_sds**2)

        # All observations share the evaluation's value index on the axis of each varied scenario key.
        point_index_rows = [np.full(len(size_indices), index) for index in evaluation.point]
        return _Observations(np.array([size_indices, *point_index_rows]), link_values, covariance)

    def _estimate_mean_hours(
        self, hours_by_evaluation: Sequence[FloatArray]
    ) -> tuple[FloatArray, FloatArray]:
        """Return each design's mean hours, and each point's relative standard error (NaN if not simulated).

        `hours_by_evaluation` has an array [study, size] per evaluation. A point is a combination of the
        varied scenario keys' values. Hours are proportional to the cohort size, so a Gaussian process
        interpolates the log hours per participant between points. Both results have a size axis, of length 1
        for the errors, then an axis per key.
        """
        samples_by_point = self._collect_hours_per_participant(hours_by_evaluation)
        if not samples_by_point:
            raise InputError("every simulated study failed, so no design can be recommended")
        means = np.array([np.mean(samples) for samples in samples_by_point.values()])
        standard_errors = [np.std(samples) / math.sqrt(len(samples)) for samples in samples_by_point.values()]
        observed_errors = np.array(standard_errors) / means

        # This process has a size axis of length 1, on which every index is 0.
        grid_indices = np.array([(0, *point) for point in samples_by_point]).T
        coordinates = [np.zeros((1, 1)), *(axis.coordinates for axis in self._axes[1:])]
        noise_covariance = np.diag(observed_errors**2 + 1e-7)  # positive even if the hours never vary
        process = GaussianProcess(coordinates, grid_indices, np.log(means), noise_covariance)
        hours_per_participant = np.exp(process.mean)
        hours_per_participant[*grid_indices] = means
        relative_errors = np.full(hours_per_participant.shape, np.nan)
        relative_errors[*grid_indices] = observed_errors
        return hours_per_participant * self._broadcast_over_keys(self._sizes), relative_errors

    def _collect_hours_per_participant(
        self, hours_by_evaluation: Sequence[FloatArray]
    ) -> dict[GridIndex, list[float]]:
        """Return, by point, the hours per unit of cohort size in each study that did not fail.

        `hours_by_evaluation` has an array [study, size] per evaluation, with NaN for a failure. A point is
        the tuple of value indices of the varied scenario keys.
        """
        samples_by_point: dict[GridIndex, list[float]] = {}
        for evaluation, hours in zip(self._evaluations, hours_by_evaluation, strict=True):
            # For each study, the sum of the cohort sizes at which it has hours.
            total_sizes = np.isfinite(hours) @ self._sizes[evaluation.size_indices]
            has_hours = total_sizes > 0
            samples = np.nansum(hours, axis=1)[has_hours] / total_sizes[has_hours]
            samples_by_point.setdefault(evaluation.point, []).extend(samples)
        return {point: samples for point, samples in samples_by_point.items() if samples}


def _to_power(link_values: FloatArray) -> FloatArray:
    """Return the power Φ(z) for each of `link_values`, which are log(z + Z_OFFSET)."""
    return np.asarray(ndtr(np.exp(np.minimum(link_values, MAX_LINK_VALUE)) - Z_OFFSET))
