"""The prior of one group's population, and the approximate likelihoods from which its posterior is sampled.

The population is normal in the unit cube of a `ParameterSpace`, and so lognormal for a log-scaled parameter.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from sim.core.arrays import FloatArray, IntArray
from sim.fitting.individual.model.observer_model import ObserverModel
from sim.fitting.individual.participant_data import ParticipantAnswers, select_evenly_spaced_indices
from sim.fitting.individual.population.approximation import LikelihoodApproximation, approximate_likelihood
from sim.fitting.individual.population.sampler import PopulationDraws, PopulationPrior, sample_population
from sim.fitting.individual.search.optimizer import LikelihoodObjective, NormalPrior, maximize_likelihood
from sim.fitting.individual.search.participant_fit import SEARCH_NODES_PER_SD, ParticipantFit
from sim.fitting.parameter_space import UNIFORM_PRIOR_PRECISION
from sim.simulation.executors import map_parallel

SD_PRIOR_SCALE = 0.07  # as a fraction of a parameter's range
CONTRAST_SD_PRIOR_SCALE = 0.02  # a scenario gives all participants the same display noise
EXPANSION_PRECISION = 150.0  # of the prior under which expansion points are found
DISABLED_TRAIT_PRECISION = 1e4
EXTENT_IN_SDS = 6.0  # of a participant's posterior, over which a transform is evaluated
REFINEMENT_COUNT = 2
REFINEMENT_DRAW_COUNT = 150
MAX_CHECKED_PARTICIPANTS = 3
MAX_APPROXIMATION_ERROR = 2.0  # in log likelihood per participant


class _ExpansionJob(NamedTuple):
    """The arguments for approximating one participant's likelihood."""

    participant: ParticipantAnswers
    start_point: FloatArray
    extents: FloatArray  # [parameter]: the distance from the mode that the approximation must cover


def build_prior(model: ObserverModel, has_participant_variation: bool) -> PopulationPrior:
    """Return the prior on a population's means and SDs, in the unit cube of the model's parameters.

    It is the same for every group, and assumes no effect in display noise. Without
    `has_participant_variation`, all SDs between participants are 0.
    """
    sd_scale = np.where(model.is_display_noise_contrast, CONTRAST_SD_PRIOR_SCALE, SD_PRIOR_SCALE)
    if not has_participant_variation:
        sd_scale = np.zeros_like(sd_scale)
    return PopulationPrior(model.compute_prior_centre(), float(UNIFORM_PRIOR_PRECISION), sd_scale)


def approximate_likelihoods(
    model: ObserverModel,
    participants: Sequence[ParticipantAnswers],
    fits: Sequence[ParticipantFit],
    prior: PopulationPrior,
    workers: int | None,
) -> list[LikelihoodApproximation]:
    """Return each participant's likelihood, expanded where the population makes their parameters probable.

    An expansion at the maximum would mislead, because parameters that trade off have extreme maxima. A prior
    narrower than `prior` keeps all expansions near the scenario's values wherever the trials allow it. `fits`
    are the participants' fits, of which pooled ones have an expansion. `workers` is the number of processes.
    """
    if pooled_approximations := [fit.pooled_approximation for fit in fits if fit.pooled_approximation]:
        return pooled_approximations

    # The first expansion is where the traits that the scenario disables are negligible.
    is_disabled_trait = model.is_disabled_trait
    initial_extents = is_disabled_trait.astype(float)  # approximate those traits over their whole range
    precisions = np.where(is_disabled_trait, DISABLED_TRAIT_PRECISION, EXPANSION_PRECISION)
    participant_prior = NormalPrior(prior.centre, np.diag(precisions))
    jobs = [
        _ExpansionJob(
            participant, np.where(is_disabled_trait, prior.centre, fit.optimum.point), initial_extents
        )
        for participant, fit in zip(participants, fits, strict=True)
    ]
    approximations = list(map_parallel(partial(_expand_at_mode, model, participant_prior), jobs, workers))

    # Alternate between sampling the population and expanding each likelihood at its new posterior mode.
    expansion_prior = prior._replace(precision=EXPANSION_PRECISION, sd_scale=prior.sd_scale / 2)
    for _ in range(REFINEMENT_COUNT):
        draws = sample_population(approximations, expansion_prior, REFINEMENT_DRAW_COUNT)
        participant_prior = _build_participant_prior(draws)
        start_points = np.median(draws.participants, axis=0).clip(0, 1)
        extents = EXTENT_IN_SDS * draws.participants.std(axis=0)
        # Each sign of a contrast in display noise acts on another condition, so its approximation stays
        # quadratic: one transform cannot follow both.
        extents[:, model.is_display_noise_contrast] = 0
        jobs = list(map(_ExpansionJob, participants, start_points, extents, strict=True))
        approximations = list(map_parallel(partial(_expand_at_mode, model, participant_prior), jobs, workers))
    return approximations


def _build_participant_prior(draws: PopulationDraws) -> NormalPrior:
    """Return a normal approximation of the posterior predictive distribution of a participant's point."""
    sds = np.median(draws.sds, axis=0)
    # The variation between participants, the uncertainty of the means, and 1e-6 to keep it invertible.
    covariance = draws.correlation * np.outer(sds, sds) + np.diag(draws.means.var(axis=0) + 1e-6)
    return NormalPrior(np.median(draws.means, axis=0), np.asarray(np.linalg.inv(covariance), float))


def build_participant_objective(model: ObserverModel, participant: ParticipantAnswers) -> LikelihoodObjective:
    """Return the likelihood of `participant` as a function of a point, on the coarse integration grid."""
    likelihood = model.build_likelihood(participant.group_index, participant.answers)
    return model.build_objective(participant.group_index, likelihood, SEARCH_NODES_PER_SD)


def _expand_at_mode(model: ObserverModel, prior: NormalPrior, job: _ExpansionJob) -> LikelihoodApproximation:
    """Approximate a participant's likelihood about their posterior mode under `prior`.

    `job` has the participant, the start of the search for the mode, and the distance [parameter] from the
    mode that the approximation must cover.
    """
    objective = build_participant_objective(model, job.participant)
    mode = maximize_likelihood(objective._replace(prior=prior), job.start_point, max_steps=6, tolerance=0.1)
    return approximate_likelihood(objective, mode, job.extents)


def select_consistent_draws(
    model: ObserverModel,
    participants: Sequence[ParticipantAnswers],
    approximations: Sequence[LikelihoodApproximation],
    draws: PopulationDraws,
    draw_count: int,
) -> IntArray:
    """Return the indices of `draw_count` draws at which the exact likelihood confirms its approximation.

    Far along a curved trade-off, the approximation admits values that would simulate other responses than the
    participants gave. Such draws are replaced by repeats of the others.
    """
    thinned_indices = np.arange(draw_count) * (len(draws.means) // draw_count)
    errors = []  # [participant, draw]
    for index in select_evenly_spaced_indices(len(participants), MAX_CHECKED_PARTICIPANTS):
        objective = build_participant_objective(model, participants[index])
        points = draws.participants[thinned_indices, index].clip(0, 1)
        exact_values = [objective.evaluate_point(point).value for point in points]
        approximate_values = [approximations[index].compute_log_likelihood(point) for point in points]
        errors.append(np.subtract(exact_values, approximate_values))
    mean_errors = np.mean(errors, axis=0)
    # Reject a draw whose error (exact minus approximate) is far below the upper quartile of the errors.
    is_consistent = mean_errors >= np.quantile(mean_errors, 0.75, method="lower") - MAX_APPROXIMATION_ERROR
    return np.resize(thinned_indices[is_consistent], draw_count)
