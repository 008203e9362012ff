"""Fits of several observers, compared by their evidence: the likelihood averaged over parameter ranges."""

import math
from collections.abc import Mapping, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
import pandas as pd

from sim.core.arrays import BoolArray, FloatArray, IntArray
from sim.core.errors import InputError
from sim.fitting.individual.model.observer_model import ObserverModel
from sim.fitting.individual.participant_data import ParticipantAnswers
from sim.fitting.individual.population.pooling import fit_pooled
from sim.fitting.individual.search.participant_fit import ParticipantFit, fit_participant
from sim.output.progress import show_progress
from sim.scenario.schema import Scenario
from sim.simulation.executors import map_parallel

DECISIVE_LOG_BAYES_FACTOR = math.log(10)  # a Bayes factor below 10 is a tie
LOG_EVIDENCE_TOLERANCE = 0.05  # the optimizer's error: observers within it are equivalent
MAX_EQUIVALENT_VARIANCE = 0.25  # of the log likelihood ratio between two fits that predict the same responses


class ObserverFit(NamedTuple):
    """One observer, fitted to every participant."""

    name: str
    scenario: Scenario
    model: ObserverModel
    participant_fits: list[ParticipantFit]

    @property
    def log_evidence(self) -> float:
        """The sum over participants."""
        return sum(fit.log_evidence for fit in self.participant_fits)

    @property
    def is_pooled(self) -> bool:
        """Whether the participants were fitted with their group's population as the prior."""
        return self.participant_fits[0].pooled_approximation is not None


def fit_all_participants(
    models: Mapping[str, ObserverModel],
    participants: Sequence[ParticipantAnswers],
    workers: int | None,
    *,
    is_pooled: bool,
) -> dict[str, list[ParticipantFit]]:
    """Fit each of `models` to each of `participants`, and return the fits by the observer's name.

    If `is_pooled`, each participant is fitted with their group's population as the prior.
    """
    if is_pooled:
        return {
            name: fit_pooled(model, participants, workers)
            for name, model in show_progress(models.items(), len(models), "Fits")
        }
    jobs = [(model, participant) for participant in participants for model in models.values()]
    all_fits = list(show_progress(map_parallel(_run_fit_job, jobs, workers), len(jobs), "Fits"))
    fits_by_participant = [
        assign_common_occam_factors(fits) for fits in batched(all_fits, len(models), strict=True)
    ]
    return {name: [fits[index] for fits in fits_by_participant] for index, name in enumerate(models)}


def _run_fit_job(job: tuple[ObserverModel, ParticipantAnswers]) -> ParticipantFit:
    """Fit a model to a participant, and raise `InputError` if the evidence is not finite."""
    model, participant = job
    fit = fit_participant(model, participant.group_index, participant.answers)
    if not np.isfinite(fit.log_evidence):
        observer = model.populations[0].observer
        raise InputError(f"{observer} gives no finite likelihood for participant {participant.name}")
    return fit


def assign_common_occam_factors(fits: Sequence[ParticipantFit]) -> list[ParticipantFit]:
    """Return one participant's `fits` under several observers, with one Occam factor for equivalent ones.

    The log Occam factor is the log evidence minus the maximum log likelihood. Equivalent fits are one model
    in two parametrizations. Only the parameters' ranges would separate their evidence, so each gets the
    largest of their factors.
    """
    equalized_fits = []
    for fit in fits:
        log_occam_factor = max(
            other_fit.log_evidence - other_fit.log_likelihood
            for other_fit in fits
            if _is_equivalent(fit, other_fit)
        )
        equalized_fits.append(fit._replace(log_evidence=fit.log_likelihood + log_occam_factor))
    return equalized_fits


def _is_equivalent(fit: ParticipantFit, other_fit: ParticipantFit) -> bool:
    """Return whether two fits have the same number of parameters and the same predictions."""
    return (
        len(other_fit.optimum.point) == len(fit.optimum.point)
        and compute_log_ratio_variance(fit, other_fit) < MAX_EQUIVALENT_VARIANCE
    )


def compute_log_ratio_variance(fit: ParticipantFit, other_fit: ParticipantFit) -> float:
    """Return the sampling variance, over trials, of the log likelihood ratio of one participant's fits.

    A row is a distinct combination of a trial and its response, and `row_counts` has its frequency.
    """
    log_ratios = fit.row_log_likelihoods - other_fit.row_log_likelihoods
    return float(fit.row_counts @ (log_ratios - np.average(log_ratios, weights=fit.row_counts)) ** 2)


def collect_log_evidence(fits_by_observer: Sequence[Sequence[ParticipantFit]]) -> FloatArray:
    """Return the log evidence [observer, participant]."""
    return np.array([[fit.log_evidence for fit in fits] for fits in fits_by_observer])


def count_parameters(observer_fits: Sequence[ObserverFit]) -> IntArray:
    """Return each observer's number of free parameters, whose names are in its `space.keys`."""
    return np.array([len(observer_fit.model.space.keys) for observer_fit in observer_fits])


def select_best_observer(log_evidence: FloatArray, parameter_counts: IntArray) -> int:
    """Return the index with the highest `log_evidence`; of equivalent ones, the first of the simplest.

    Both arrays are [observer]. The simplest observer is the one with the fewest parameters.
    """
    is_equivalent_to_best = log_evidence >= log_evidence.max() - LOG_EVIDENCE_TOLERANCE
    return int(np.where(is_equivalent_to_best, parameter_counts, np.inf).argmin())


def get_best_fit(observer_fits: Sequence[ObserverFit]) -> ObserverFit:
    """Return the fit with the highest total log evidence; of equivalent ones, that with fewest parameters."""
    log_evidence = collect_log_evidence([observer_fit.participant_fits for observer_fit in observer_fits])
    return observer_fits[select_best_observer(log_evidence.sum(axis=1), count_parameters(observer_fits))]


def build_comparison_table(observer_fits: Sequence[ObserverFit]) -> pd.DataFrame:
    """Return a row per observer. The column `tied` marks the best observer and all that may be the best."""
    fits_by_observer = [observer_fit.participant_fits for observer_fit in observer_fits]
    parameter_counts = count_parameters(observer_fits)
    log_evidence = collect_log_evidence(fits_by_observer)
    best_index = select_best_observer(log_evidence.sum(axis=1), parameter_counts)
    best_indices_by_participant = [
        select_best_observer(column, parameter_counts) for column in log_evidence.T
    ]
    differences = log_evidence - log_evidence[best_index]
    standard_errors = np.array(
        [_compute_difference_se(fits, fits_by_observer[best_index]) for fits in fits_by_observer]
    )
    return pd.DataFrame(
        {
            "observer": [observer_fit.name for observer_fit in observer_fits],
            "log_likelihood": [sum(fit.log_likelihood for fit in fits) for fits in fits_by_observer],
            "parameters": parameter_counts,
            "log_evidence": log_evidence.sum(axis=1),
            "difference": differences.sum(axis=1),
            "se": standard_errors,
            "best_for": np.bincount(best_indices_by_participant, minlength=len(observer_fits)),
            "best": (np.arange(len(observer_fits)) == best_index).astype(int),
            "tied": mark_tied(differences, standard_errors).astype(int),
        }
    )


def mark_tied(differences: FloatArray, standard_errors: FloatArray) -> BoolArray:
    """Return a mask [observer] of the observers that may be the best.

    `differences` [observer, participant] is the log evidence minus the best observer's, and `standard_errors`
    [observer] are those of its sums. An observer is rejected if its deficit is decisive, unless that is
    within two standard errors and some participant favours it. Every observer with less evidence than a
    rejected one is rejected too.
    """
    deficits = -differences.sum(axis=1)
    is_disputed = (deficits < 2 * standard_errors) & (differences > LOG_EVIDENCE_TOLERANCE).any(axis=1)
    is_rejected = (deficits >= DECISIVE_LOG_BAYES_FACTOR) & ~is_disputed
    return np.asarray(deficits < deficits.min(where=is_rejected, initial=np.inf))


def _compute_difference_se(fits: Sequence[ParticipantFit], other_fits: Sequence[ParticipantFit]) -> float:
    """Return the standard error of the summed difference in log evidence between two observers.

    It is taken over participants or, if that is larger, over trials (Vuong 1989).
    """
    fit_pairs = list(zip(fits, other_fits, strict=True))
    differences = [fit.log_evidence - other_fit.log_evidence for fit, other_fit in fit_pairs]
    participant_variance = len(differences) * np.var(differences, ddof=1) if len(differences) > 1 else 0
    trial_variance = sum(compute_log_ratio_variance(fit, other_fit) for fit, other_fit in fit_pairs)
    return math.sqrt(max(participant_variance, trial_variance))
