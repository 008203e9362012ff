"""The fit of one observer to one participant."""

from typing import NamedTuple

import numpy as np

from sim.core.arrays import FloatArray
from sim.fitting.individual.likelihood.answered_trials import AnsweredTrials
from sim.fitting.individual.model.observer_model import ObserverModel
from sim.fitting.individual.model.trait_defaults import PRIOR_TAILS
from sim.fitting.individual.population.approximation import LikelihoodApproximation
from sim.fitting.individual.search.model_evidence import compute_occam_factor
from sim.fitting.individual.search.multistart import remove_unsupported_component, search_globally
from sim.fitting.individual.search.optimizer import EvaluatedPoint, LikelihoodObjective, maximize_likelihood

# The resolution of the quadrature grid at each stage, in nodes per SD of the sensory noise.
SEARCH_NODES_PER_SD = 2
REFINEMENT_NODES_PER_SD = 3.5
FINAL_NODES_PER_SD = 8


class QuadraticApproximation(NamedTuple):
    """The second-order expansion of a log likelihood about `point`."""

    point: FloatArray
    gradient: FloatArray
    information: FloatArray


class ParticipantFit(NamedTuple):
    """The fit of one observer to one participant: by maximum likelihood, unless it is pooled.

    In a pooled fit, `optimum` is the posterior mode under the group's population, `log_evidence` averages
    over the other participants' population, and `unidentified_parameters` are those of all trials together.
    """

    log_likelihood: float
    log_evidence: float  # the likelihood averaged over the parameters' ranges
    optimum: QuadraticApproximation
    row_log_likelihoods: FloatArray  # of each distinct combination of a trial and its response
    row_counts: FloatArray  # the frequency of each
    unidentified_parameters: list[str]
    pooled_approximation: LikelihoodApproximation | None = None  # None unless the fit is pooled


def fit_participant(model: ObserverModel, group_index: int, answers: AnsweredTrials) -> ParticipantFit:
    """Return the maximum-likelihood fit of `model` to the `answers` of one participant in the group.

    Search from many starts on a coarse integration grid, and refine the best result on finer grids. `prior`
    is None unless the tails of the observer's prior are unsupported; it then holds their weight at its
    minimum.
    """
    likelihood = model.build_likelihood(group_index, answers)
    search_objective = model.build_objective(group_index, likelihood, SEARCH_NODES_PER_SD)
    final_objective = model.build_objective(group_index, likelihood, FINAL_NODES_PER_SD)
    start_point = model.compute_start_point(group_index)
    if not model.space.keys:  # there is no free parameter
        return _evaluate_optimum(model, search_objective, final_objective, start_point)

    coarse_optimum = search_globally(model.space.keys, search_objective, start_point)
    point, prior = remove_unsupported_component(PRIOR_TAILS, model, search_objective, coarse_optimum)
    refinement_objective = model.build_objective(group_index, likelihood, REFINEMENT_NODES_PER_SD)
    optimum = maximize_likelihood(
        refinement_objective._replace(prior=prior), point, max_steps=50, tolerance=0.005
    )
    return _evaluate_optimum(model, search_objective, final_objective, optimum.point)


def fit_participant_locally(
    model: ObserverModel, group_index: int, answers: AnsweredTrials
) -> ParticipantFit:
    """Fit `model` to one participant's `answers` by one search from the group's median traits.

    Only the coarse integration grid is used.
    """
    likelihood = model.build_likelihood(group_index, answers)
    objective = model.build_objective(group_index, likelihood, SEARCH_NODES_PER_SD)
    start_point = model.compute_start_point(group_index)
    optimum = maximize_likelihood(objective, start_point, max_steps=30, tolerance=0.05)
    return _evaluate_optimum(
        model, search_objective=objective, final_objective=objective, point=optimum.point
    )


def _evaluate_optimum(
    model: ObserverModel,
    search_objective: LikelihoodObjective,
    final_objective: LikelihoodObjective,
    point: FloatArray,
) -> ParticipantFit:
    """Return the fit whose optimum is `point` [parameter], in the unit cube.

    `final_objective` gives the log likelihood. `search_objective`, the same likelihood on a coarse grid,
    gives the curvature and the Occam factor, which converts the maximum likelihood to the model evidence.
    """
    coarse_evaluation = search_objective.evaluate_point(point)
    final_evaluation = final_objective.evaluate_point(point)
    expansion = _expand_likelihood(model, search_objective, coarse_evaluation)
    log_occam_factor, unidentified_parameters = compute_occam_factor(
        model, search_objective, coarse_evaluation, expansion.information
    )
    return ParticipantFit(
        log_likelihood=final_evaluation.value,
        log_evidence=final_evaluation.value + log_occam_factor,
        optimum=expansion,
        row_log_likelihoods=final_evaluation.row_log_likelihoods,
        row_counts=search_objective.row_counts,
        unidentified_parameters=unidentified_parameters,
    )


def _expand_likelihood(
    model: ObserverModel, objective: LikelihoodObjective, evaluation: EvaluatedPoint
) -> QuadraticApproximation:
    """Return the second-order expansion of `objective` about the point of `evaluation`."""
    gradient, information = objective.compute_gradient_and_information(evaluation)
    # A constant gradient on a trait's own scale is curvature on the log scale, which the scores omit.
    log_scale_curvature = abs(gradient) * model.space.scaled_widths * model.space.is_log_scaled
    return QuadraticApproximation(evaluation.point, gradient, information + np.diag(log_scale_curvature))
