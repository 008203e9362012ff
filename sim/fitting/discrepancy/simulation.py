"""The mean outcomes of simulated participants at given stimuli."""

import math
from collections.abc import Callable, Sequence
from typing import override

import numpy as np

from sim.core.arrays import IntArray
from sim.fitting.discrepancy.pilot import Outcomes, extract_outcomes
from sim.participants.cues.responder import CueResponder
from sim.participants.interface import CueTrials
from sim.participants.population import Population, Traits
from sim.participants.streams import Streams

TRIALS_PER_BATCH = 40_000
STREAM_OWNER = "discrepancy"

type TrialSampler = Callable[[IntArray], CueTrials]
"""Returns a trial for each of the given cell indices, with one task in each."""


class _MirroredStreams(Streams):
    """Gives the traits' normal scores with the opposite sign."""

    @override
    def draw_deviate(self, name: str) -> float:
        return -super().draw_deviate(name)


def draw_antithetic_traits(population: Population, pair_count: int) -> list[Traits]:
    """Return the traits of `pair_count` pairs of participants, whose normal scores are opposite."""
    return [
        population.draw_traits(streams_class(0, (pair_index,), STREAM_OWNER))
        for pair_index in range(pair_count)
        for streams_class in (Streams, _MirroredStreams)
    ]


def simulate_cell_means(
    population: Population,
    traits: Sequence[Traits],
    sample_trials: TrialSampler,
    cell_count: int,
    min_trial_count: float,
) -> Outcomes:
    """Return each outcome's mean [participant, cell] for the participants with `traits`, or NaN if missed.

    Every participant has equally many trials in every cell, and there are `min_trial_count` or more in all.
    """
    repetition_count = math.ceil(min_trial_count / (len(traits) * cell_count))
    participant_cells = np.arange(cell_count).repeat(repetition_count)
    batch_size = max(TRIALS_PER_BATCH // len(participant_cells), 1)
    means_by_batch = []
    for start in range(0, len(traits), batch_size):
        batch_traits = traits[start : start + batch_size]
        streams = [Streams(0, (start + index,), STREAM_OWNER) for index in range(len(batch_traits))]
        trials = sample_trials(np.tile(participant_cells, len(batch_traits)))
        trials.person = np.arange(len(batch_traits)).repeat(len(participant_cells))
        responses = CueResponder(population, batch_traits, streams).respond(trials)
        batch_means: Outcomes = {}
        for outcome, values in extract_outcomes(trials, responses).items():
            repetitions = values.reshape(len(batch_traits), cell_count, repetition_count)
            with np.errstate(invalid="ignore"):
                batch_means[outcome] = np.nansum(repetitions, axis=2) / np.isfinite(repetitions).sum(axis=2)
        means_by_batch.append(batch_means)
    return {
        outcome: np.concatenate([means[outcome] for means in means_by_batch]) for outcome in means_by_batch[0]
    }
