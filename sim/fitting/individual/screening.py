"""The choice of a pooled fit, and the exclusion of participants with too few trials or mostly guesses."""

import logging
from collections.abc import Mapping, Sequence

from sim.core.errors import InputError, format_option
from sim.core.formatting import format_count, format_list
from sim.fitting.individual.comparison import ObserverFit
from sim.fitting.individual.model.observer_model import ObserverModel
from sim.fitting.individual.participant_data import ParticipantAnswers, ParticipantFlags, split_by_group

MIN_RESPONSES_PER_PARAMETER = 5
MIN_POOLED_RESPONSES_PER_PARAMETER = 10  # in each group, which has a centre and an SD for each parameter
MAX_EXCLUDED_FRACTION = 0.2  # of a group's participants: if more have too few trials, the fit is pooled
MAX_LAPSE_RATE = 0.45

logger = logging.getLogger(__name__)


def count_max_parameters(models: Mapping[str, ObserverModel]) -> int:
    """Return the largest number of free parameters among `models`."""
    return max(len(model.space.keys) for model in models.values())


def should_pool(participants: Sequence[ParticipantAnswers], parameter_count: int) -> bool:
    """Return whether separate fits would exclude too many of a group, and every group can be pooled.

    A group can be pooled if two or more of its participants responded, with enough responses in total for
    `parameter_count`.
    """
    respondents = [participant for participant in participants if participant.response_count]
    excludes_too_many = False
    for indices in split_by_group(respondents).values():
        counts = [respondents[index].response_count for index in indices]
        if len(counts) < 2 or sum(counts) < MIN_POOLED_RESPONSES_PER_PARAMETER * parameter_count:
            return False
        excluded_count = sum(count < MIN_RESPONSES_PER_PARAMETER * parameter_count for count in counts)
        excludes_too_many |= excluded_count > MAX_EXCLUDED_FRACTION * len(counts)
    return excludes_too_many


def select_participants_with_enough_trials(
    participants: Sequence[ParticipantAnswers],
    parameter_count: int,
    flags: ParticipantFlags,
    *,
    is_pooled: bool,
) -> list[ParticipantAnswers]:
    """Return the participants with enough responses for `parameter_count`, and add the others to `flags`.

    If `is_pooled`, one response is enough. `flags` has a list of warning texts for each participant's name.
    """
    min_response_count = 1 if is_pooled else max(MIN_RESPONSES_PER_PARAMETER * parameter_count, 1)
    excluded_names = [
        participant.name for participant in participants if participant.response_count < min_response_count
    ]
    if len(excluded_names) == len(participants):
        raise InputError(
            f"{format_list(excluded_names)}: too few trials; a participant needs {min_response_count} "
            f"responses, {MIN_RESPONSES_PER_PARAMETER} for each free parameter, or each group needs two or "
            f"more participants with {MIN_POOLED_RESPONSES_PER_PARAMETER * parameter_count} responses in "
            f"total. Fit fewer parameters with {format_option('free')}"
        )
    if excluded_names:
        logger.warning(
            "Excluded for too few trials (under %s): %s.",
            format_count(min_response_count, "response"),
            format_list(excluded_names),
        )
    for name in dict.fromkeys(excluded_names):
        flags[name].append("left out: too few trials")
    return [participant for participant in participants if participant.name not in excluded_names]


def find_attentive_participants(
    observer_fit: ObserverFit, participants: Sequence[ParticipantAnswers], flags: ParticipantFlags
) -> list[int]:
    """Return the indices of the participants within `MAX_LAPSE_RATE`, and add the others to `flags`.

    Only these form the population, because guesses carry no information about the senses. `flags` has a list
    of warning texts for each participant's name.
    """
    excluded_names = []
    for participant, fit in zip(participants, observer_fit.participant_fits, strict=True):
        traits = observer_fit.model.compute_traits(participant.group_index, fit.optimum.point)
        if traits["lapse"] > MAX_LAPSE_RATE:
            excluded_names.append(participant.name)
    if len(excluded_names) == len(participants):
        raise InputError(
            f"the responses of {format_list(excluded_names)} look like guesses; check what `response` means "
            "in the files"
        )
    if excluded_names:
        logger.warning(
            "Excluded from the population, because about half of their responses or more look like "
            "guesses: %s.",
            format_list(excluded_names),
        )
    for name in excluded_names:
        flags[name].append("left out of the population: guesses")
    return [index for index, participant in enumerate(participants) if participant.name not in excluded_names]
