"""Estimates the corrected curves of one task and outcome, on a grid that covers the pilot's stimuli."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from sim.core.arrays import FloatArray, IntArray
from sim.fitting.discrepancy.gaussian_process import (
    BinomialObservations,
    NormalObservations,
    Observations,
    fit_process,
)
from sim.fitting.discrepancy.residuals import (
    SIMULATED_TRIALS_PER_TRIAL,
    DisplayResiduals,
    average_participants,
)
from sim.fitting.discrepancy.simulation import simulate_cell_means
from sim.fitting.discrepancy.spread import estimate_excess_spread
from sim.participants.discrepancy.curve import MAX_FACTOR_SCORE
from sim.participants.interface import CueTrials

NODE_COUNTS = {0: 1, 1: 25, 2: 15}  # of an axis, by the number of axes along which the stimuli vary
LENGTH_SCALE = 0.3  # of the exponential kernel, as a fraction of the pilot's distinct values
SHARED_VARIANCE_FRACTION = 0.5  # between displays with equally many cues, of which the same is asked about
MIN_LOG_BAYES_FACTOR = 2.0  # of a correction against none; chance alone exceeds it in under 3% of fits
MIN_TRIALS_PER_NODE = 1200
MAX_TRIALS = 2_000_000  # for all displays of one task
MIN_PROPORTION = 0.0005
MIN_TRIAL_VARIANCE = 1e-24


class CorrectedGrid(NamedTuple):
    """One display's mean outcome before and after the correction."""

    residuals: DisplayResiduals
    levels: FloatArray
    disparities: FloatArray
    model_means: FloatArray  # [node], where the nodes are [disparity, level], flattened
    corrected_means: FloatArray  # [node]
    spreads: FloatArray  # [node]: as `DiscrepancyCurve.spread`

    @property
    def node_levels(self) -> FloatArray:
        """The level of each node."""
        return np.tile(self.levels, len(self.disparities))

    @property
    def node_disparities(self) -> FloatArray:
        """The disparity of each node."""
        return self.disparities.repeat(len(self.levels))

    @property
    def cell_nodes(self) -> IntArray:
        """The node of each of the pilot's cells."""
        display = self.residuals.display
        row_indices = self.disparities.searchsorted(display.cell_disparities)
        return row_indices * len(self.levels) + self.levels.searchsorted(display.cell_levels)


def estimate_corrected_grids(displays: Sequence[DisplayResiduals]) -> list[CorrectedGrid]:
    """Return the grid of each of `displays`, or none if the evidence for a correction is weak."""
    grids = [_create_grid(residuals) for residuals in displays]
    node_offsets = np.cumsum([0, *(len(grid.model_means) for grid in grids)])
    cell_nodes = np.concatenate(
        [offset + grid.cell_nodes for grid, offset in zip(grids, node_offsets[:-1], strict=True)]
    )
    kernel = _compute_kernel(grids, cell_nodes)
    cell_means = np.concatenate([residuals.model_means for residuals in displays])
    if (
        fit_process(kernel[cell_nodes], _collect_observations(displays, cell_means)).log_bayes_factor
        < MIN_LOG_BAYES_FACTOR
    ):
        return []

    # The process is fitted again about the grids' own means, so that their simulation error cancels.
    grids = [_simulate_grid(grid, MAX_TRIALS // len(grids)) for grid in grids]
    model_means = np.concatenate([grid.model_means for grid in grids])
    process = fit_process(kernel[cell_nodes], _collect_observations(displays, model_means[cell_nodes]))
    if displays[0].is_proportion:
        corrected_means = _clip_proportions(expit(logit(model_means) + kernel @ process.weights))
    else:
        corrected_means = model_means + kernel @ process.weights
    spreads = _interpolate_spreads(grids, kernel, cell_nodes)
    if displays[0].is_proportion:
        max_spreads = np.minimum(corrected_means, 1 - corrected_means) / MAX_FACTOR_SCORE
        spreads = spreads.clip(-max_spreads, max_spreads)
    return [
        grid._replace(corrected_means=corrected_means[start:stop], spreads=spreads[start:stop])
        for grid, (start, stop) in zip(grids, pairwise(node_offsets), strict=True)
    ]


def _interpolate_spreads(
    grids: Sequence[CorrectedGrid], kernel: FloatArray, cell_nodes: IntArray
) -> FloatArray:
    """Return the excess spread at the nodes of all `grids`, by kriging with `kernel` [node, cell]."""
    group_indices = [grid.residuals.group.responses.group_index for grid in grids]
    node_groups = np.repeat(group_indices, [len(grid.model_means) for grid in grids])
    spreads = np.zeros(len(kernel))
    for group_index in set(group_indices):
        displays = [
            grid.residuals for grid, index in zip(grids, group_indices, strict=True) if index == group_index
        ]
        cell_spreads = estimate_excess_spread(displays)
        if cell_spreads.any():
            group_kernel = kernel[:, node_groups[cell_nodes] == group_index]
            cell_kernel = group_kernel[cell_nodes[node_groups[cell_nodes] == group_index]]
            weights = np.linalg.solve(cell_kernel, cell_spreads)
            spreads[node_groups == group_index] = group_kernel[node_groups == group_index] @ weights
    return spreads


def _clip_proportions(proportions: FloatArray) -> FloatArray:
    """Return `proportions` clipped so that their log odds are finite."""
    return proportions.clip(MIN_PROPORTION, 1 - MIN_PROPORTION)


def _create_grid(residuals: DisplayResiduals) -> CorrectedGrid:
    """Return a grid whose nodes include the pilot's cells, with all values 0."""
    axes = (residuals.display.levels.values, residuals.display.disparities.values)
    node_count = NODE_COUNTS[sum(len(axis) > 1 for axis in axes)]
    levels, disparities = (_subdivide_axis(axis, node_count) for axis in axes)
    return CorrectedGrid(residuals, levels, disparities, *np.zeros((3, len(levels) * len(disparities))))


def _simulate_grid(grid: CorrectedGrid, max_trial_count: int) -> CorrectedGrid:
    """Return `grid` with its `model_means`, from about `max_trial_count` simulated trials or fewer."""
    residuals = grid.residuals
    node_count = len(grid.model_means)
    trials_per_node = max(
        SIMULATED_TRIALS_PER_TRIAL * residuals.cell_trial_counts.mean(), MIN_TRIALS_PER_NODE
    )
    outcomes = simulate_cell_means(
        residuals.group.population,
        residuals.group.traits,
        partial(_sample_node_trials, grid, np.random.default_rng(0)),
        node_count,
        min(trials_per_node * node_count, max_trial_count),
    )
    means = average_participants(outcomes[residuals.outcome])
    return grid._replace(model_means=_clip_proportions(means) if residuals.is_proportion else means)


def _subdivide_axis(values: FloatArray, node_count: int) -> FloatArray:
    """Return `values` with the midpoints of the widest gaps inserted, until there are `node_count`."""
    while 1 < len(values) < node_count:
        index = np.diff(values).argmax()
        values = np.insert(values, index + 1, values[index : index + 2].mean())
    return values


def _sample_node_trials(grid: CorrectedGrid, rng: np.random.Generator, node_indices: IntArray) -> CueTrials:
    """Return random trials of the display, with the stimuli of `node_indices` in the last interval."""
    display = grid.residuals.display
    trials = grid.residuals.group.responses.trials[rng.choice(display.rows, len(node_indices))]
    values_by_cue = display.compute_cue_values(grid.node_levels, grid.node_disparities)
    for cue_index, cue in enumerate(trials.cues):
        if cue.name in values_by_cue:
            trials.values[:, -1, cue_index] = values_by_cue[cue.name][node_indices]
    return trials


def _compute_kernel(grids: Sequence[CorrectedGrid], cell_nodes: IntArray) -> FloatArray:
    """Return the correlations [node, cell] between the nodes of all `grids` and those at `cell_nodes`.

    Distances are in ranks among the pilot's values, since experimenters space stimuli more closely where
    responses change faster. A family is the displays that share part of their discrepancy.
    """
    families = [(grid.residuals.display.asked_cue, len(grid.residuals.display.shown)) for grid in grids]
    ranks_by_grid = []
    for grid, family in zip(grids, families, strict=True):
        members = [
            other.residuals.display for other, key in zip(grids, families, strict=True) if key == family
        ]
        level_ranks = _rank_nodes(grid.node_levels, [member.levels.values for member in members])
        disparity_ranks = _rank_nodes(
            grid.node_disparities, [member.disparities.values for member in members]
        )
        ranks_by_grid.append([level_ranks, disparity_ranks])
    squared_distances = sum((ranks[:, None] - ranks[cell_nodes]) ** 2 for ranks in np.hstack(ranks_by_grid))
    grid_indices = np.arange(len(grids)).repeat([len(grid.model_means) for grid in grids])
    family_indices = np.array([families.index(family) for family in families])[grid_indices]
    shared_fractions = SHARED_VARIANCE_FRACTION * (family_indices[:, None] == family_indices[cell_nodes])
    shared_fractions[grid_indices[:, None] == grid_indices[cell_nodes]] = 1
    return np.asarray(shared_fractions * np.exp(-np.sqrt(squared_distances) / LENGTH_SCALE))


def _rank_nodes(coordinates: FloatArray, pilot_axes: list[FloatArray]) -> FloatArray:
    """Return the rank of each of `coordinates` among the values of `pilot_axes`, scaled from 0 to 1."""
    distinct_values = np.unique(np.concatenate(pilot_axes))
    return np.asarray(np.interp(coordinates, distinct_values, np.linspace(0, 1, len(distinct_values))))


def _collect_observations(displays: Sequence[DisplayResiduals], model_means: FloatArray) -> Observations:
    """Return the pilot's means in the cells of all `displays`, where the population has `model_means`."""
    pilot_means = np.concatenate([residuals.pilot_means for residuals in displays])
    trial_counts = np.concatenate([residuals.cell_trial_counts for residuals in displays])
    if displays[0].is_proportion:
        return BinomialObservations(pilot_means, trial_counts, logit(_clip_proportions(model_means)))
    variance_sums = np.concatenate([residuals.variance_sums.sum(axis=0) for residuals in displays])
    trial_variances = (variance_sums / trial_counts.clip(1)).clip(MIN_TRIAL_VARIANCE)
    return NormalObservations(pilot_means - model_means, trial_counts, trial_variances)
