"""The evidence in a pooled fit: each participant's likelihood, averaged over the population of the others.

The likelihood of a few trials, averaged over the parameters' ranges, would depend mostly on those ranges.
Cross-validation over participants replaces the ranges with what the other participants show.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from sim.core.arrays import FloatArray
from sim.fitting.individual.model.observer_model import ObserverModel
from sim.fitting.individual.participant_data import ParticipantAnswers
from sim.fitting.individual.population.approximation import LikelihoodApproximation
from sim.fitting.individual.population.participant_posterior import (
    build_median_population,
    find_posterior,
    sample_antithetic_points,
)
from sim.fitting.individual.population.posterior import build_participant_objective
from sim.fitting.individual.population.sampler import PopulationPrior, sample_population
from sim.fitting.individual.search.optimizer import NormalPrior
from sim.simulation.executors import map_parallel

MAX_FOLD_COUNT = 5
FOLD_DRAW_COUNT = 400
IMPORTANCE_PAIR_COUNT = 20  # of antithetic draws, from the population and from the posterior alike


class _EvidenceJob(NamedTuple):
    """The arguments for averaging one participant's likelihood."""

    participant: ParticipantAnswers
    population: NormalPrior  # fitted without the participant
    start_point: FloatArray
    seed: int


def compute_cross_validated_evidence(
    model: ObserverModel,
    participants: Sequence[ParticipantAnswers],
    approximations: Sequence[LikelihoodApproximation],
    prior: PopulationPrior,
    workers: int | None,
) -> list[float]:
    """Return the log evidence of each of one group's `participants`, under a population fitted without them.

    `approximations` has the likelihood of each participant, and `workers` is the number of processes.
    """
    fold_count = min(MAX_FOLD_COUNT, len(participants))
    populations = []
    for fold_index in range(fold_count):
        training_approximations = [
            approximation
            for index, approximation in enumerate(approximations)
            if index % fold_count != fold_index
        ]
        draws = sample_population(training_approximations, prior, FOLD_DRAW_COUNT)
        populations.append(build_median_population(draws))
    jobs = [
        _EvidenceJob(participant, populations[index % fold_count], approximations[index].point, seed=index)
        for index, participant in enumerate(participants)
    ]
    return list(map_parallel(partial(_compute_log_evidence, model), jobs, workers))


def _compute_log_evidence(model: ObserverModel, job: _EvidenceJob) -> float:
    """Return the log of the participant's exact likelihood, averaged over `job.population`.

    This is importance sampling from an equal mixture of the posterior and the population, which bounds the
    weights where the posterior is not normal.
    """
    objective = build_participant_objective(model, job.participant)
    posterior = find_posterior(objective, job.population, job.start_point)
    log_terms = []
    for component in (posterior, job.population):
        for point in sample_antithetic_points(component, IMPORTANCE_PAIR_COUNT, job.seed):
            log_density = _compute_normalized_log_density(job.population, point)
            log_posterior_density = _compute_normalized_log_density(posterior, point)
            log_mixture_density = np.logaddexp(log_density, log_posterior_density) - math.log(2)
            log_likelihood = objective.evaluate_point(point.clip(0, 1)).value
            log_terms.append(log_likelihood + log_density - log_mixture_density)
    return float(logsumexp(log_terms, b=1 / len(log_terms)))


def _compute_normalized_log_density(distribution: NormalPrior, point: FloatArray) -> float:
    """Return the log density of `distribution` at `point`, with its normalizing constant."""
    log_determinant = np.linalg.slogdet(distribution.precision / (2 * math.pi)).logabsdet
    return distribution.compute_log_density(point) + float(log_determinant) / 2
