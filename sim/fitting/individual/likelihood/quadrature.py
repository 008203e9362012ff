"""Integrals over noisy measurements, on a grid with one axis per cue.

Each node represents a narrow Gaussian component (see components.py). Only interior nodes have a weight,
because a component needs a neighbour on each side.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from sim.core.arrays import FloatArray, IntArray
from sim.core.jit import jit
from sim.fitting.individual.likelihood.components import NEIGHBOUR_WEIGHT, GaussianComponents

MAX_CUE_COUNT = 3
MAX_NODE_COUNT = 250_000
MIN_NODES_PER_SD = 1.2
HALF_WIDTH_IN_SDS = 5.0  # of the interval about a mean measurement that the grid covers
MIN_COMPONENT_WEIGHT = 1e-9  # a lighter component is omitted from a density

jit_vectorized = register_jitable(fastmath=True, error_model="numpy", _nrt=False)


class GridAxis(NamedTuple):
    """One cue's nodes, at sinh(warp × step × t) / warp for each integer t in a range.

    Their spacing increases with the distance from the origin, as the noise does.
    """

    first_index: int
    last_index: int
    step: float
    warp: float

    def compute_nodes(self) -> FloatArray:
        """Return [3, node]: the nodes' positions, and their first and second derivatives by t.

        t is the node's integer index, and its position is sinh(warp × step × t) / warp.
        """
        angles = self.warp * self.step * np.arange(self.first_index, self.last_index + 1)
        positions = np.sinh(angles) / self.warp
        return np.array([positions, self.step * np.cosh(angles), positions * (self.warp * self.step) ** 2])


class _AxisExtent(NamedTuple):
    """The interval that an axis must cover, in multiples of `unit` on the warped scale."""

    low: float
    high: float
    unit: float  # the smallest SD of a measurement on the warped scale
    warp: float


def build_grid_axes(
    means: FloatArray, sds: FloatArray, noise_growths: Sequence[float], nodes_per_sd: float
) -> list[GridAxis] | None:
    """Return an axis per cue for measurements with `means` and `sds` [cue, stimulus].

    `nodes_per_sd` is reduced if the grid would exceed `MAX_NODE_COUNT`. Return None if it then falls below
    `MIN_NODES_PER_SD`. An axis is evenly spaced on the warped scale asinh(warp × x) / warp, so that its
    spacing follows a noise that increases with |x| at the cue's rate in `noise_growths`.
    """
    min_sds = sds.min(axis=1).tolist()
    lows = (means - HALF_WIDTH_IN_SDS * sds).min(axis=1).tolist()
    highs = (means + HALF_WIDTH_IN_SDS * sds).max(axis=1).tolist()
    extents = []
    for cue_index, noise_growth in enumerate(noise_growths):
        min_sd = min_sds[cue_index]
        # The warp follows the growth, but stays below 1 / (4 min_sd), and above 0 because it is a divisor.
        warp = max(noise_growth / (1 + 4 * noise_growth * min_sd), 1e-6 / min_sd)
        # The smallest SD on the warped scale, which is the unit of `low` and `high`.
        unit = (
            float((sds[cue_index] / np.hypot(1, warp * means[cue_index])).min()) if noise_growth else min_sd
        )
        low = math.asinh(warp * lows[cue_index]) / warp / unit
        high = math.asinh(warp * highs[cue_index]) / warp / unit
        extents.append(_AxisExtent(low, high, unit, warp))

    volume = math.prod(extent.high - extent.low for extent in extents)
    nodes_per_sd = min(nodes_per_sd, (MAX_NODE_COUNT / volume) ** (1 / len(extents)))
    if not nodes_per_sd >= MIN_NODES_PER_SD:
        return None
    # One more node at each end gives every interior node two neighbours.
    return [
        GridAxis(
            math.floor(low * nodes_per_sd) - 1, math.ceil(high * nodes_per_sd) + 1, unit / nodes_per_sd, warp
        )
        for low, high, unit, warp in extents
    ]


class NodeWeights:
    """The distribution of each stimulus's measurements over the interior nodes.

    The kernels take exactly `MAX_CUE_COUNT` axes, so leading axes of one node are added for absent cues.
    """

    def __init__(self, nodes: Sequence[FloatArray], means: FloatArray, sds: FloatArray) -> None:
        """Compute, for each axis and stimulus, a window (first node, node count) and its nodes' weights.

        `nodes` has an array [3, grid node] per cue: the positions and their two derivatives. The interior
        nodes exclude the first and the last. `means` and `sds` [cue, stimulus] are those of the measurements.
        An absent cue gets an axis of one node, with weight 1.
        """
        stimulus_count = means.shape[1]
        absent_cue_count = MAX_CUE_COUNT - len(nodes)
        self._windows_and_weights: list[Any] = []  # alternating, axis by axis
        for _ in range(absent_cue_count):
            self._windows_and_weights += np.full((stimulus_count, 2), (0, 1)), np.ones((stimulus_count, 1))
        for axis_nodes, cue_means, cue_sds in zip(nodes, means, sds, strict=True):
            self._windows_and_weights += _compute_axis_weights(axis_nodes, cue_means, cue_sds)
        interior_shape = tuple(axis_nodes.shape[1] - 2 for axis_nodes in nodes)
        self._shape = (1,) * absent_cue_count + interior_shape

    def compute_expectation(self, node_values: FloatArray, stimulus_indices: IntArray) -> FloatArray:
        """Return the expectation of `node_values` for each stimulus in `stimulus_indices`.

        `node_values` has a value per interior node of the measurement grid, with an axis per cue.
        """
        return _compute_expectations(
            node_values.reshape(self._shape), stimulus_indices, *self._windows_and_weights
        )

    def compute_density(
        self, components: GaussianComponents, stimulus_indices: IntArray, decision_values: FloatArray
    ) -> FloatArray:
        """Return the decision variable's density at each of `decision_values`, given its stimulus.

        `decision_values` and `stimulus_indices` are [response]. `components` has the variable's Gaussian at
        each interior grid node, for each of the observer's hypotheses. This is fastest if equal
        `stimulus_indices` are adjacent.
        """
        # Each becomes [hypothesis, grid axis 0, grid axis 1, grid axis 2].
        weight, mean, variance = (field.reshape(-1, *self._shape) for field in components)
        return _compute_densities(
            weight, mean, 1 / np.sqrt(variance), stimulus_indices, decision_values, *self._windows_and_weights
        )


@jit_vectorized
def _approximate_exp(exponent: Any) -> Any:
    """Return exp(`exponent`) for `exponent` ≤ 0, as the 64th power of a Taylor polynomial.

    For a normal density, it is accurate to 1e-5 within five SDs. An `exponent` below -60 counts as -60.
    Unlike `math.exp`, it compiles to vector instructions.
    """
    reduced = max(exponent, -60.0) / 64
    power = 1 + reduced * (1 + reduced * (1 / 2 + reduced * (1 / 6 + reduced * (1 / 24 + reduced / 120))))
    power = (power * power) * (power * power)
    power = (power * power) * (power * power)
    return (power * power) * (power * power)


@jit_vectorized
def _fill_normal_weights(
    positions: Any, spacings: Any, second_derivatives: Any, mean: float, sd: float, weights: Any
) -> None:
    """Fill `weights` [node] so that narrow Gaussians about the grid nodes sum to N(mean, sd²).

    `spacings` and `second_derivatives` are the first and second derivatives of the nodes' `positions` by the
    node index t. The weights sum to 1 and follow the density as a function of t, narrowed by the Gaussians'
    own variance, which is 2 × `NEIGHBOUR_WEIGHT` in t.
    """
    total = 0.0
    for node in range(len(positions)):
        z_score = (positions[node] - mean) / sd
        spacing_in_sds = spacings[node] / sd
        # The first derivative, and the negated second derivative, of the log density by t.
        gradient = second_derivatives[node] / spacings[node] - z_score * spacing_in_sds
        precision = spacing_in_sds * spacing_in_sds + z_score * second_derivatives[node] / sd
        # The narrowed density's precision over the original's, limited to 10.
        precision_ratio = 1 / max(1 - 2 * NEIGHBOUR_WEIGHT * precision, 0.1)
        exponent = -0.5 * z_score * z_score - NEIGHBOUR_WEIGHT * gradient * gradient * precision_ratio
        weights[node] = spacing_in_sds * math.sqrt(precision_ratio) * _approximate_exp(exponent)
        total += weights[node]
    for node in range(len(positions)):
        weights[node] /= total


@jit
def _compute_axis_weights(
    nodes: FloatArray, means: FloatArray, sds: FloatArray
) -> tuple[IntArray, FloatArray]:
    """Return each stimulus's window of interior nodes on one axis, and the weights within it.

    `nodes` [3, node] has the grid nodes' positions and their first and second derivatives by the node index.
    `means` and `sds` [stimulus] describe a normal measurement. The windows are [stimulus, 2]: the first index
    among the interior nodes, and the node count. The weights are [stimulus, node of the window].
    """
    positions = nodes[0]
    windows = np.empty((len(means), 2), np.int64)
    max_node_count = 1
    for stimulus in range(len(means)):
        start = _find_interior_index(positions, means[stimulus] - HALF_WIDTH_IN_SDS * sds[stimulus])
        stop = _find_interior_index(positions, means[stimulus] + HALF_WIDTH_IN_SDS * sds[stimulus])
        windows[stimulus, 0] = start - 1  # the interior nodes start at node 1
        windows[stimulus, 1] = stop - start
        max_node_count = max(max_node_count, windows[stimulus, 1])
    weights = np.empty((len(means), max_node_count))
    for stimulus in range(len(means)):
        start = windows[stimulus, 0] + 1
        stop = start + windows[stimulus, 1]
        _fill_normal_weights(
            positions[start:stop], nodes[1][start:stop], nodes[2][start:stop],
            means[stimulus], sds[stimulus], weights[stimulus],
        )  # fmt: skip
    return windows, weights


@jit_vectorized
def _find_interior_index(positions: Any, target: float) -> int:
    """Return the index of the first interior node at or above `target`, or else that of the last node.

    The interior nodes are all grid nodes but the first and the last. This is a binary search in the ascending
    `positions`; `np.searchsorted` takes seconds to compile.
    """
    low, high = 1, len(positions) - 1
    while low < high:
        middle = (low + high) // 2
        if positions[middle] < target:
            low = middle + 1
        else:
            high = middle
    return low


@jit_vectorized
def _compute_weighted_sum(values: Any, weights: Any) -> float:
    """Return the dot product of `values` with the leading `weights`."""
    total = 0.0
    for index in range(len(values)):
        total += values[index] * weights[index]
    return total


@jit
def _compute_expectations(
    node_values: FloatArray, stimulus_indices: IntArray,
    windows_0: IntArray, weights_0: FloatArray,
    windows_1: IntArray, weights_1: FloatArray,
    windows_2: IntArray, weights_2: FloatArray,
) -> FloatArray:  # fmt: skip
    """Return the weighted sum of `node_values` for each of `stimulus_indices`.

    `node_values` is a three-dimensional grid, and a numeric suffix is one of its axes. `windows_*` [stimulus,
    2] has the first node and the node count of the range that has weight, and `weights_*` [stimulus, offset
    in that range] has the weights.
    """
    expectations = np.empty(len(stimulus_indices))
    for index, stimulus in enumerate(stimulus_indices):
        total = 0.0
        start_2 = windows_2[stimulus, 0]
        stop_2 = start_2 + windows_2[stimulus, 1]
        for offset_0 in range(windows_0[stimulus, 1]):
            for offset_1 in range(windows_1[stimulus, 1]):
                node_0 = windows_0[stimulus, 0] + offset_0
                node_1 = windows_1[stimulus, 0] + offset_1
                row = node_values[node_0, node_1, start_2:stop_2]
                row_weight = weights_0[stimulus, offset_0] * weights_1[stimulus, offset_1]
                total += row_weight * _compute_weighted_sum(row, weights_2[stimulus])
        expectations[index] = total
    return expectations


@jit_vectorized
def _evaluate_mixture(
    heights: Any, means: Any, inverse_sds: Any, component_count: Any, point: float
) -> float:
    """Return the density of a Gaussian mixture at `point`. A height is a component's weight over its SD.

    The arrays are [component], and only their first `component_count` elements are used.
    """
    total = 0.0
    for component in range(component_count):
        z_score = (point - means[component]) * inverse_sds[component]
        total += heights[component] * _approximate_exp(-0.5 * z_score * z_score)
    return total / math.sqrt(2 * math.pi)


@jit
def _compute_densities(
    hypothesis_weights: FloatArray, means: FloatArray, inverse_sds: FloatArray,
    stimulus_indices: IntArray, points: FloatArray,
    windows_0: IntArray, weights_0: FloatArray,
    windows_1: IntArray, weights_1: FloatArray,
    windows_2: IntArray, weights_2: FloatArray,
) -> FloatArray:  # fmt: skip
    """Return a Gaussian mixture's density at each of `points`, under its stimulus in `stimulus_indices`.

    `hypothesis_weights`, `means` and `inverse_sds` [hypothesis, grid axis 0, grid axis 1, grid axis 2]
    describe the components: one Gaussian per grid node and hypothesis of the observer. A numeric suffix is a
    grid axis. `windows_*` [stimulus, 2] has the first node and the node count of the range that has weight,
    and `weights_*` [stimulus, offset in that range] has the weights.

    The components of a stimulus are gathered into flat arrays once, so that each point takes one long loop. A
    height is a component's weight over its SD.
    """
    densities = np.empty(len(points))
    capacity = 1 + len(means) * weights_0.shape[1] * weights_1.shape[1] * weights_2.shape[1]
    gathered_heights = np.empty(capacity)
    gathered_means = np.empty(capacity)
    gathered_inverse_sds = np.empty(capacity)
    gathered_count = np.uint64(0)
    for index, stimulus in enumerate(stimulus_indices):
        if index == 0 or stimulus != stimulus_indices[index - 1]:
            gathered_count = np.uint64(0)
            start_2 = np.uint64(windows_2[stimulus, 0])
            for hypothesis in range(len(means)):
                for offset_0 in range(windows_0[stimulus, 1]):
                    for offset_1 in range(windows_1[stimulus, 1]):
                        node_0 = windows_0[stimulus, 0] + offset_0
                        node_1 = windows_1[stimulus, 0] + offset_1
                        row_weight = weights_0[stimulus, offset_0] * weights_1[stimulus, offset_1]
                        row_hypothesis_weights = hypothesis_weights[hypothesis, node_0, node_1]
                        row_means = means[hypothesis, node_0, node_1]
                        row_inverse_sds = inverse_sds[hypothesis, node_0, node_1]
                        node_weights = weights_2[stimulus]
                        for offset_2 in range(np.uint64(windows_2[stimulus, 1])):
                            node_2 = start_2 + offset_2
                            weight = row_weight * node_weights[offset_2] * row_hypothesis_weights[node_2]
                            inverse_sd = row_inverse_sds[node_2]
                            gathered_heights[gathered_count] = weight * inverse_sd
                            gathered_means[gathered_count] = row_means[node_2]
                            gathered_inverse_sds[gathered_count] = inverse_sd
                            # Without a branch: the next component overwrites one that is too light.
                            gathered_count += np.uint64(weight > MIN_COMPONENT_WEIGHT)
        densities[index] = _evaluate_mixture(
            gathered_heights, gathered_means, gathered_inverse_sds, np.int64(gathered_count), points[index]
        )
    return densities
