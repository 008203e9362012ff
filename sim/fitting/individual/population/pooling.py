"""The fit of an observer to a group whose participants have too few trials to be fitted separately.

It starts from one fit to all trials. It then alternates between sampling the population, and approximating
each participant's likelihood under that population as their prior.
"""

from collections.abc import Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from sim.core.arrays import FloatArray
from sim.fitting.individual.likelihood.answered_trials import AnsweredTrials
from sim.fitting.individual.model.observer_model import ObserverModel
from sim.fitting.individual.participant_data import ParticipantAnswers, split_by_group
from sim.fitting.individual.population.approximation import (
    LikelihoodApproximation,
    approximate_likelihood,
)
from sim.fitting.individual.population.cross_validated_evidence import compute_cross_validated_evidence
from sim.fitting.individual.population.participant_posterior import (
    build_mean_approximation,
    build_median_population,
    find_posterior,
    sample_antithetic_points,
)
from sim.fitting.individual.population.posterior import (
    EXPANSION_PRECISION,
    build_participant_objective,
    build_prior,
)
from sim.fitting.individual.population.sampler import PopulationPrior, sample_population
from sim.fitting.individual.search.optimizer import LikelihoodObjective, NormalPrior, maximize_likelihood
from sim.fitting.individual.search.participant_fit import (
    FINAL_NODES_PER_SD,
    ParticipantFit,
    QuadraticApproximation,
    fit_participant,
)
from sim.simulation.executors import map_parallel

ROUND_COUNT = 4
ROUND_DRAW_COUNT = 400
EXPANSION_PAIR_COUNT = 3  # of antithetic draws, over which a participant's expansion is averaged


class _ExpansionJob(NamedTuple):
    """The arguments for approximating one participant's likelihood."""

    participant: ParticipantAnswers
    start_point: FloatArray
    seed: int


def fit_pooled(
    model: ObserverModel, participants: Sequence[ParticipantAnswers], workers: int | None
) -> list[ParticipantFit]:
    """Return the fit of `model` to each of `participants`, with their group's population as the prior.

    Each group needs two or more participants. `workers` is the number of processes.
    """
    if not model.space.keys:  # without a free parameter, the evidence is the likelihood
        fits = [
            fit_participant(model, participant.group_index, participant.answers)
            for participant in participants
        ]
        return [
            fit._replace(pooled_approximation=LikelihoodApproximation.from_quadratic(*fit.optimum))
            for fit in fits
        ]
    fits_by_index: dict[int, ParticipantFit] = {}
    for indices in split_by_group(participants).values():
        # This order makes the random numbers independent of the participants' names and order.
        indices.sort(key=lambda index: _build_sort_key(participants[index].answers))
        group_fits = _fit_group(model, [participants[index] for index in indices], workers)
        fits_by_index.update(zip(indices, group_fits, strict=True))
    return [fits_by_index[index] for index in range(len(participants))]


def _build_sort_key(answers: AnsweredTrials) -> list[float]:
    """Return each response plus the sum of its trial's cue values, in ascending order."""
    return sorted(answers.responses.response + np.nansum(answers.trials.values[:, 0], axis=1))


def _fit_group(
    model: ObserverModel, participants: Sequence[ParticipantAnswers], workers: int | None
) -> list[ParticipantFit]:
    """Return the fit of `model` to each of one group's `participants`.

    The `common_` variables belong to one fictitious participant who gave all of the group's responses.
    """
    all_answers = AnsweredTrials.concatenate([participant.answers for participant in participants])
    common_fit = fit_participant(model, participants[0].group_index, all_answers)
    common_objective = build_participant_objective(model, participants[0]._replace(answers=all_answers))
    prior = build_prior(model, has_participant_variation=True)
    start_point = _find_start_point(common_objective, common_fit, prior)

    population = NormalPrior(start_point, np.diag((prior.sd_scale / 2) ** -2))
    points = np.tile(start_point, (len(participants), 1))
    for _ in range(ROUND_COUNT):
        transforms = _measure_transforms(model, common_objective, population.mean, len(participants))
        jobs = list(map(_ExpansionJob, participants, points, range(len(participants)), strict=True))
        expand = partial(_expand_over_posterior, model, population, transforms)
        approximations = list(map_parallel(expand, jobs, workers))
        draws = sample_population(approximations, prior, ROUND_DRAW_COUNT)
        population = build_median_population(draws)
        points = np.median(draws.participants, axis=0).clip(0, 1)

    log_evidence = compute_cross_validated_evidence(model, participants, approximations, prior, workers)
    build_fit = partial(_build_fit, model, unidentified_parameters=common_fit.unidentified_parameters)
    return list(map(build_fit, participants, approximations, log_evidence, strict=True))


def _find_start_point(
    objective: LikelihoodObjective, fit: ParticipantFit, prior: PopulationPrior
) -> FloatArray:
    """Return the mode of `objective` under a prior about `prior.centre`, searched from there and from `fit`.

    The maximum itself would be a poor start, because parameters that trade off have extreme maxima.
    """
    start_prior = NormalPrior(prior.centre, EXPANSION_PRECISION * np.eye(len(prior.centre)))
    modes = [
        maximize_likelihood(objective._replace(prior=start_prior), point, max_steps=30, tolerance=0.05)
        for point in (fit.optimum.point, prior.centre)
    ]
    return max(modes, key=attrgetter("value")).point


def _measure_transforms(
    model: ObserverModel, objective: LikelihoodObjective, point: FloatArray, participant_count: int
) -> FloatArray:
    """Return the transforms [parameter, node] about `point`, which all participants share.

    `objective` is the likelihood of the trials of `participant_count` participants. Only a log-scaled trait
    that may be 0 gets a nonlinear transform, because its likelihood is flat towards the lower bound. For
    other traits, a transform that saturates would let the population drift away from the trials.
    """
    mean_objective = objective._replace(row_counts=objective.row_counts / participant_count)
    may_be_zero = np.array([model.may_be_zero(name) for name in model.space.keys])
    extents = (may_be_zero & model.space.is_log_scaled).astype(float)  # the whole range, or none
    return approximate_likelihood(mean_objective, mean_objective.evaluate_point(point), extents).transforms


def _expand_over_posterior(
    model: ObserverModel, population: NormalPrior, transforms: FloatArray, job: _ExpansionJob
) -> LikelihoodApproximation:
    """Approximate a participant's likelihood in `transforms`, over their posterior under `population`."""
    objective = build_participant_objective(model, job.participant)
    posterior = find_posterior(objective, population, job.start_point)
    points = sample_antithetic_points(posterior, EXPANSION_PAIR_COUNT, job.seed).clip(0, 1)
    return build_mean_approximation(objective, posterior.mean, points, transforms)


def _build_fit(
    model: ObserverModel,
    participant: ParticipantAnswers,
    approximation: LikelihoodApproximation,
    log_evidence: float,
    unidentified_parameters: list[str],
) -> ParticipantFit:
    """Return the participant's fit at the expansion point of `approximation`, their posterior mode.

    `log_evidence` is from the coarse integration grid, and is corrected by that grid's error at the mode.
    """
    likelihood = model.build_likelihood(participant.group_index, participant.answers)
    objective = model.build_objective(participant.group_index, likelihood, FINAL_NODES_PER_SD)
    evaluation = objective.evaluate_point(approximation.point)
    coarse_evaluation = build_participant_objective(model, participant).evaluate_point(approximation.point)
    return ParticipantFit(
        log_likelihood=evaluation.value,
        log_evidence=log_evidence + evaluation.value - coarse_evaluation.value,
        optimum=QuadraticApproximation(
            approximation.point, approximation.gradient, approximation.information
        ),
        row_log_likelihoods=evaluation.row_log_likelihoods,
        row_counts=objective.row_counts,
        unidentified_parameters=unidentified_parameters,
        pooled_approximation=approximation,
    )
