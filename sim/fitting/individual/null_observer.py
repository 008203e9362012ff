"""The observer of the null hypothesis, which competes with the requested ones.

Where the tested effect is that cues are combined, an observer that always combines them would keep that
effect whatever the trials show.
"""

import logging
import math
from collections.abc import Collection, Sequence

from sim.fitting.effects.candidate_models import list_candidate_models
from sim.fitting.individual.comparison import (
    DECISIVE_LOG_BAYES_FACTOR,
    ObserverFit,
    compute_log_ratio_variance,
    fit_all_participants,
)
from sim.fitting.individual.model.construction import build_observer_model
from sim.fitting.individual.model.observer_model import ObserverModel
from sim.fitting.individual.observer_scenario import get_unsupported_likelihood_reason, replace_observer
from sim.fitting.individual.participant_data import ParticipantAnswers, select_evenly_spaced_indices
from sim.fitting.individual.search.participant_fit import fit_participant_locally
from sim.fitting.request import FitRequest
from sim.protocols.capabilities import has_response_deadline

INTERMEDIATE_OBSERVER = "causal_inference"  # ranges from no combination of cues to full fusion
MAX_SCREENED_PARTICIPANTS = 3
MAX_SCREENING_DEFICIT = 5.0  # in log evidence per participant

logger = logging.getLogger(__name__)


def fit_null_observer(
    best_requested: ObserverFit,
    fitted_names: Collection[str],
    participants: Sequence[ParticipantAnswers],
    request: FitRequest,
) -> ObserverFit | None:
    """Return the fit of the null hypothesis's observer if it is clearly better than `best_requested`.

    Return None otherwise, or if `INTERMEDIATE_OBSERVER` is fitted here and has still more evidence. Observers
    in `fitted_names` are not fitted again.
    """
    best = best_requested
    _own_model, *alternative_models = list_candidate_models(best_requested.scenario)
    for model_overrides in alternative_models:
        name = model_overrides.get("participant.observer")
        if name is None or name in fitted_names:
            continue
        scenario = replace_observer(best_requested.scenario, name)
        if get_unsupported_likelihood_reason(scenario):
            continue
        model = build_observer_model(scenario, participants, request.free, request.overrides)
        if not best.is_pooled and _is_rejected_by_screening(model, best, participants):
            continue
        fits_by_name = fit_all_participants(
            {name: model}, participants, request.worker_count, is_pooled=best.is_pooled
        )
        candidate = ObserverFit(name, scenario, model, fits_by_name[name])
        if _is_clearly_better(candidate, best):
            best = candidate
    if best is best_requested:
        return None

    # If the intermediate observer is better still, the effect is present, though not as requested.
    protocols = best_requested.scenario.protocol.group_protocols.values()
    is_timed = any(has_response_deadline(protocol) for protocol in protocols)
    if INTERMEDIATE_OBSERVER not in fitted_names and not is_timed:
        intermediate_fit = _fit_intermediate_observer(best_requested, participants, request)
        if intermediate_fit.log_evidence > best.log_evidence:
            return None
    logger.warning(
        "%s was added to the observers, because the tested effect depends on the observer and the trials "
        "favour it over %s.",
        best.name,
        best_requested.name,
    )
    return best


def _is_rejected_by_screening(
    model: ObserverModel, best: ObserverFit, participants: Sequence[ParticipantAnswers]
) -> bool:
    """Return whether local searches on a few participants give `model` far less evidence than `best`."""
    screened_indices = select_evenly_spaced_indices(len(participants), MAX_SCREENED_PARTICIPANTS)
    deficit = 0.0
    for index in screened_indices:
        participant = participants[index]
        local_fit = fit_participant_locally(model, participant.group_index, participant.answers)
        deficit += best.participant_fits[index].log_evidence - local_fit.log_evidence
    return deficit > MAX_SCREENING_DEFICIT * len(screened_indices)


def _fit_intermediate_observer(
    reference: ObserverFit, participants: Sequence[ParticipantAnswers], request: FitRequest
) -> ObserverFit:
    """Fit `INTERMEDIATE_OBSERVER` to all `participants`, with the scenario and the method of `reference`."""
    observer_scenario = replace_observer(reference.scenario, INTERMEDIATE_OBSERVER)
    model = build_observer_model(observer_scenario, participants, request.free, request.overrides)
    fits_by_name = fit_all_participants(
        {INTERMEDIATE_OBSERVER: model}, participants, request.worker_count, is_pooled=reference.is_pooled
    )
    return ObserverFit(INTERMEDIATE_OBSERVER, observer_scenario, model, fits_by_name[INTERMEDIATE_OBSERVER])


def _is_clearly_better(candidate: ObserverFit, reference: ObserverFit) -> bool:
    """Return whether `candidate` has decisively more evidence than `reference`, and a higher likelihood.

    Evidence alone may prefer one of two observers that respond alike. The log likelihood ratio must be
    decisive too, and exceed two standard errors.
    """
    fit_pairs = list(zip(candidate.participant_fits, reference.participant_fits, strict=True))
    log_bayes_factor = candidate.log_evidence - reference.log_evidence
    log_ratio = sum(fit.log_likelihood - reference_fit.log_likelihood for fit, reference_fit in fit_pairs)
    log_ratio_variance = sum(
        compute_log_ratio_variance(fit, reference_fit) for fit, reference_fit in fit_pairs
    )
    min_log_ratio = max(DECISIVE_LOG_BAYES_FACTOR, 2 * math.sqrt(log_ratio_variance))
    return log_bayes_factor > DECISIVE_LOG_BAYES_FACTOR and log_ratio > min_log_ratio
