"""A decision variable on the quadrature grid, as a narrow Gaussian component about each interior node.

The observer is taken as linear within a component. A response's probability is then smooth in the parameters,
whereas counting the nodes that give the response would create false maxima.
"""

import math
from typing import NamedTuple

import numpy as np

from sim.core.arrays import FloatArray
from sim.core.jit import jit, jit_no_alloc

NEIGHBOUR_WEIGHT = 0.2  # a component's variance along an axis is twice this, in squared node spacings
MAX_Z_SCORE = 12.0  # beyond it, a normal tail is less than the minimum probability of a response
MIN_POSITIVE_VALUE = 1e-150  # keeps probabilities and variances above 0


class GaussianComponents(NamedTuple):
    """A decision variable about each interior node, under each hypothesis: [hypothesis, *grid axes]."""

    weight: FloatArray  # the probability that the observer adopts the hypothesis
    mean: FloatArray
    variance: FloatArray

    @classmethod
    def from_node_values(
        cls, decision_values: FloatArray, log_evidence: FloatArray | None, is_sampled: bool
    ) -> GaussianComponents:
        """Build a Gaussian about each interior grid node from a decision variable's values at all nodes.

        `decision_values` and `log_evidence` are [hypothesis, n_1, ..., n_k], with a grid axis per cue; each
        grid axis is 2 shorter in the result. A hypothesis is an explanation of the cues that the observer
        considers, such as a common cause. `log_evidence` is None if there is only one. The observer samples a
        hypothesis if `is_sampled`, and otherwise selects the most probable.
        """
        if log_evidence is None:
            mean, variance = _compute_local_moments(decision_values)
            return cls(np.ones_like(mean), mean, variance)
        if is_sampled:
            return cls._from_sampled_hypotheses(decision_values, log_evidence)
        return cls._from_selected_hypotheses(decision_values, log_evidence)

    @classmethod
    def _from_sampled_hypotheses(
        cls, decision_values: FloatArray, log_evidence: FloatArray
    ) -> GaussianComponents:
        """Return the components for an observer who samples a hypothesis from its posterior.

        `decision_values` and `log_evidence` are [hypothesis, n_1, ..., n_k], with a grid axis per cue; each
        grid axis is 2 shorter in the result. The mean and the variance about each interior node weight its
        neighbours by the hypothesis's posterior probability. A hypothesis is an explanation of the cues that
        the observer considers, such as a common cause.
        """
        odds = np.exp(log_evidence - log_evidence.max(axis=0))
        probabilities = odds / odds.sum(axis=0) + MIN_POSITIVE_VALUE
        weight = _compute_local_means(probabilities)
        mean = _compute_local_means(probabilities * decision_values) / weight
        variance = _compute_local_means(probabilities * decision_values**2) / weight - mean**2
        return cls(weight, mean, np.maximum(variance, MIN_POSITIVE_VALUE))

    @classmethod
    def _from_selected_hypotheses(
        cls, decision_values: FloatArray, log_evidence: FloatArray
    ) -> GaussianComponents:
        """Return the components for an observer who selects the most probable hypothesis.

        `decision_values` and `log_evidence` are [hypothesis, n_1, ..., n_k], with a grid axis per cue; each
        grid axis is 2 shorter in the result. Each Gaussian component is conditioned on a positive margin: its
        hypothesis's log evidence minus the best other's. A hypothesis is an explanation of the cues that the
        observer considers, such as a common cause.
        """
        mean, variance = _compute_local_moments(decision_values)
        best_other_evidence = [
            np.delete(log_evidence, hypothesis, 0).max(axis=0) for hypothesis in range(len(log_evidence))
        ]
        margins = log_evidence - best_other_evidence
        margin_mean, margin_variance = _compute_local_moments(margins)
        product_mean = _compute_local_means(margins * decision_values)
        weight = np.empty_like(mean)
        arrays = margin_mean, margin_variance, product_mean, weight, mean, variance
        # This fills `weight`, and updates `mean` and `variance` in place.
        _truncate_components(*(array.ravel() for array in arrays))
        return cls(weight / weight.sum(axis=0), mean, variance)

    def compute_exceedance(self, threshold: float) -> FloatArray:
        """Return the probability that the decision variable exceeds `threshold`, at each interior grid node.

        The result has an axis per cue: the fields' first axis, over the observer's hypotheses, is summed out.
        """
        weights, means, variances = (field.reshape(len(field), -1) for field in self)  # flatten the grid
        return _compute_exceedance(threshold, weights, means, variances).reshape(self.mean.shape[1:])


@jit_no_alloc
def _compute_normal_cdf(z_score: float) -> float:
    """Return the standard normal probability below `z_score`."""
    return 0.5 * math.erfc(-z_score * math.sqrt(0.5))


@jit
def _truncate_components(
    margin_means: FloatArray, margin_variances: FloatArray, product_means: FloatArray,
    weights: FloatArray, means: FloatArray, variances: FloatArray,
) -> None:  # fmt: skip
    """Condition each Gaussian component of a decision variable on a positive margin, in place.

    The margin is the log evidence of the component's hypothesis minus that of the best other one. All arrays
    are [component]. `weights` receives the probability of a positive margin, and `means` and `variances`
    become the variable's conditional moments. `product_means` are the means of the margin times the variable.
    """
    previous_z_score = probability = inverse_mills_ratio = math.nan
    for index in range(len(margin_means)):
        margin_sd = math.sqrt(margin_variances[index])
        # Clipping at 8 SDs keeps `probability`, a divisor below, above 0.
        z_score = min(max(margin_means[index] / margin_sd, -8.0), 8.0)
        slope = (product_means[index] - margin_means[index] * means[index]) / margin_sd  # per SD of margin
        if z_score != previous_z_score:  # most scores are clipped, and so equal to their predecessor
            probability = _compute_normal_cdf(z_score)
            inverse_mills_ratio = math.exp(-0.5 * z_score * z_score) / (math.sqrt(2 * math.pi) * probability)
        previous_z_score = z_score
        weights[index] = probability
        means[index] = means[index] + slope * inverse_mills_ratio
        variance_reduction = slope**2 * inverse_mills_ratio * (inverse_mills_ratio + z_score)
        # At least 1% of the variance remains.
        variances[index] = max(variances[index] - variance_reduction, 0.01 * variances[index])


@jit
def _compute_exceedance(
    threshold: float, weights: FloatArray, means: FloatArray, variances: FloatArray
) -> FloatArray:
    """Return the probability [node] that a mixture of Gaussians exceeds `threshold`.

    `weights`, `means` and `variances` are [hypothesis, node]: each node of the flattened integration grid has
    a mixture with one Gaussian per hypothesis of the observer. A Gaussian over `MAX_Z_SCORE` SDs from
    `threshold` counts as entirely on one side of it.
    """
    probabilities = np.zeros(means.shape[1])
    for hypothesis in range(len(means)):
        for node in range(len(probabilities)):
            distance = means[hypothesis, node] - threshold
            if distance * distance > MAX_Z_SCORE**2 * variances[hypothesis, node]:
                probabilities[node] += weights[hypothesis, node] * (distance > 0)
            else:
                z_score = distance / math.sqrt(variances[hypothesis, node])
                probabilities[node] += weights[hypothesis, node] * _compute_normal_cdf(z_score)
    return probabilities


def _compute_local_moments(grid_values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the weighted mean and variance of `grid_values` over each interior grid node's neighbourhood.

    `grid_values` is [hypothesis, n_1, ..., n_k]: the first axis indexes the observer's hypotheses, and every
    axis after it is a grid axis, one per cue. A neighbourhood spans 3 nodes along each grid axis, so each of
    these axes shrinks by 2: both results are [hypothesis, n_1 - 2, ..., n_k - 2].
    """
    mean = _compute_local_means(grid_values)
    squared_mean = mean * mean
    variance = _compute_local_means(grid_values * grid_values) - squared_mean
    # The floor keeps the variance positive despite the rounding error of the subtraction.
    return mean, np.maximum(variance, 1e-14 * squared_mean + MIN_POSITIVE_VALUE)


def _compute_local_means(grid_values: FloatArray) -> FloatArray:
    """Return the weighted mean of each interior grid node and its neighbours.

    `grid_values` is [hypothesis, n_1, ..., n_k]: the first axis indexes the observer's hypotheses, and every
    axis after it is a grid axis, one per cue. Each grid axis is smoothed in turn and loses its first and last
    node, so the result is [hypothesis, n_1 - 2, ..., n_k - 2].
    """
    shape = list(grid_values.shape)
    for axis in range(1, len(shape)):
        rows = np.require(grid_values, float, ["C", "W"]).reshape(math.prod(shape[:axis]), -1)
        neighbour_stride = math.prod(shape[axis + 1 :])  # between adjacent nodes of `axis` within a row
        grid_values = _compute_local_row_means(rows, neighbour_stride)
        shape[axis] -= 2
    return grid_values.reshape(shape)


@jit
def _compute_local_row_means(rows: FloatArray, stride: int) -> FloatArray:
    """Average each element of `rows` with those `stride` before and after it, where both exist."""
    averages = np.empty((len(rows), rows.shape[1] - 2 * stride))
    for row_index in range(len(rows)):
        previous_values = rows[row_index]
        centre_values = rows[row_index, stride:]
        next_values = rows[row_index, 2 * stride :]
        for index in range(averages.shape[1]):
            neighbour_term = (previous_values[index] + next_values[index]) * NEIGHBOUR_WEIGHT
            averages[row_index, index] = neighbour_term + (1 - 2 * NEIGHBOUR_WEIGHT) * centre_values[index]
    return averages
