"""How far a pilot's mean responses lie from those of the fitted population."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sim.core.arrays import FloatArray, IntArray
from sim.fitting.discrepancy.displays import PilotDisplay, find_displays
from sim.fitting.discrepancy.pilot import GroupResponses
from sim.fitting.discrepancy.simulation import draw_antithetic_traits, simulate_cell_means
from sim.participants.discrepancy.curve import Outcome, is_proportion
from sim.participants.interface import CueTrials
from sim.participants.population import Population, Traits

MIN_PAIR_COUNT = 150  # of simulated participants
PAIRS_PER_PILOT_PARTICIPANT = 5
SIMULATED_TRIALS_PER_TRIAL = 25  # so that simulation adds a 25th to the pilot's sampling variance
MAX_SIMULATED_TRIALS = 4_000_000
MIN_RESPONSE_VARIANCE = 0.01  # of a choice: no participant is surer than 99%


class SimulatedGroup(NamedTuple):
    """One group's responses in the pilot, and a sample of its fitted population."""

    responses: GroupResponses
    population: Population
    traits: list[Traits]


@dataclass(frozen=True, eq=False)
class DisplayResiduals:
    """One outcome of one display in the pilot, compared with the fitted population."""

    group: SimulatedGroup
    display: PilotDisplay
    outcome: Outcome
    model_means: FloatArray  # [cell]: of the population
    model_deviations: FloatArray  # [2 simulations, simulated participant, cell]: about `model_means`
    trial_counts: FloatArray  # [participant, cell], as are the others
    deviation_sums: FloatArray  # about the pilot's means
    residual_sums: FloatArray  # about `model_means`
    variance_sums: FloatArray  # the trial noise of `residual_sums`

    @property
    def is_proportion(self) -> bool:
        """Whether the means are proportions, as opposed to positions or times."""
        return is_proportion(self.display.task.name, self.outcome)

    @property
    def cell_trial_counts(self) -> FloatArray:
        """The number of trials [cell] of all participants."""
        return np.asarray(self.trial_counts.sum(axis=0))

    @property
    def pilot_means(self) -> FloatArray:
        """The pilot's mean [cell], as if every participant had had equally many trials in each cell."""
        means = self.model_means + self.residual_sums.sum(axis=0) / self.cell_trial_counts.clip(1)
        return np.asarray(means.clip(0, 1) if self.is_proportion else means)


def compute_residuals(responses: GroupResponses, population: Population) -> list[DisplayResiduals]:
    """Compare `responses` with simulations of `population` and of each participant's own fit."""
    pair_count = max(MIN_PAIR_COUNT, PAIRS_PER_PILOT_PARTICIPANT * len(responses.traits))
    group = SimulatedGroup(responses, population, draw_antithetic_traits(population, pair_count))
    displays = find_displays(responses.trials, responses.trial_counts)
    cell_offsets = np.cumsum([0, *(len(display.cell_levels) for display in displays)])
    sampler = _RowSampler(responses.trials, displays, cell_offsets)
    trial_count = min(SIMULATED_TRIALS_PER_TRIAL * responses.trial_counts.sum(), MAX_SIMULATED_TRIALS)
    population_means, own_means = (
        simulate_cell_means(population, traits, sampler.sample_trials, cell_offsets[-1], trial_count)
        for traits in (2 * group.traits, responses.traits)
    )
    all_residuals = []
    for outcome in responses.outcomes:
        for index, display in enumerate(displays):
            cells = slice(*cell_offsets[index : index + 2])
            all_residuals.append(
                _compare_display(
                    group, display, outcome, population_means[outcome][:, cells], own_means[outcome][:, cells]
                )
            )
    return all_residuals


def average_participants(means: FloatArray) -> FloatArray:
    """Return the mean [cell] of `means` [participant, cell] without the NaN, or 0 if all are NaN."""
    return np.asarray(np.nansum(means, axis=0) / np.isfinite(means).sum(axis=0).clip(1))


def _compare_display(
    group: SimulatedGroup,
    display: PilotDisplay,
    outcome: Outcome,
    population_means: FloatArray,
    own_means: FloatArray,
) -> DisplayResiduals:
    """Return the residuals of one `outcome` of `display` about the population's means.

    `population_means` [simulated participant, cell] has all participants once and then once again.
    `own_means` [participant, cell] are those of each participant's own fit. They give the trial noise, and
    they remove the effect of who had which stimuli, as when a staircase gives the hard ones to the best.
    """
    responses = group.responses
    model_means = average_participants(population_means)
    model_deviations = np.nan_to_num(population_means - model_means).reshape(2, -1, len(model_means))
    own_means = np.where(np.isfinite(own_means), own_means, model_means)
    values = responses.outcomes[outcome][display.rows]
    row_counts = np.where(np.isfinite(values), responses.trial_counts[display.rows], 0)
    row_indices = (responses.participant_indices[display.rows], display.cell_indices)
    own_residuals = np.nan_to_num(values - own_means[row_indices])
    trial_counts, own_residual_sums = np.zeros((2, *own_means.shape))
    np.add.at(trial_counts, row_indices, row_counts)
    np.add.at(own_residual_sums, row_indices, row_counts * own_residuals)
    if is_proportion(display.task.name, outcome):
        variances = np.maximum(own_means * (1 - own_means), MIN_RESPONSE_VARIANCE)
    else:
        variances = np.full(own_means.shape, row_counts @ own_residuals**2 / max(row_counts.sum(), 1))
    sample_means = own_means[trial_counts.any(axis=1)].mean(axis=0) if trial_counts.any() else model_means
    residual_sums = own_residual_sums + trial_counts * (sample_means - model_means)
    response_sums = own_residual_sums + trial_counts * own_means
    pooled_means = response_sums.sum(axis=0) / trial_counts.sum(axis=0).clip(1)
    return DisplayResiduals(
        group,
        display,
        outcome,
        model_means,
        model_deviations,
        trial_counts,
        deviation_sums=response_sums - trial_counts * pooled_means,
        residual_sums=residual_sums,
        variance_sums=trial_counts * variances,
    )


class _RowSampler:
    """Draws a pilot's own trials by cell, so that a simulation has their stimuli and display noise."""

    def __init__(self, trials: CueTrials, displays: Sequence[PilotDisplay], cell_offsets: IntArray) -> None:
        """Number the cells of all `displays` consecutively; each display's start at its `cell_offsets`."""
        self._trials = trials
        self._rng = np.random.default_rng(0)
        cell_indices = np.empty(len(trials), np.int64)
        for display, offset in zip(displays, cell_offsets, strict=False):
            cell_indices[display.rows] = offset + display.cell_indices
        self._sorted_rows = cell_indices.argsort(kind="stable")
        self._row_counts = np.bincount(cell_indices)
        self._row_offsets = self._row_counts.cumsum() - self._row_counts

    def sample_trials(self, cell_indices: IntArray) -> CueTrials:
        """Return a random trial from each of `cell_indices`."""
        offsets = (self._rng.random(len(cell_indices)) * self._row_counts[cell_indices]).astype(np.int64)
        return self._trials[self._sorted_rows[self._row_offsets[cell_indices] + offsets]]
