"""The participants' trials and responses, in the form that an observer's likelihood takes."""

import logging
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sim.fitting.individual.likelihood.answered_trials import AnsweredTrials
from sim.fitting.individual.likelihood.display_conditions import (
    encode_conditions,
    extract_group_scenario,
    list_display_conditions,
    write_condition_indices,
)
from sim.fitting.study_data import StudyLogs
from sim.participants.tasks.timed import TimedQuestion
from sim.protocols.capabilities import SupportsTrialLikelihood
from sim.scenario.schema import Scenario

type ParticipantFlags = dict[str, list[str]]  # by participant name: the texts of the column `flag`

logger = logging.getLogger(__name__)


class ParticipantAnswers(NamedTuple):
    """One participant's usable trials and responses."""

    name: str
    group_index: int
    answers: AnsweredTrials
    flag: str = ""  # describes the trials that were excluded, if any

    @property
    def response_count(self) -> int:
        """The number of responses. A trial with several questions has one for each."""
        return len(self.answers.trials)


def collect_participant_answers(scenario: Scenario, study_logs: StudyLogs) -> list[ParticipantAnswers]:
    """Return the trials and responses of each participant in `study_logs` [group][participant].

    For a cue whose display noise may differ by condition, each trial's noise is replaced by a negative code
    for its condition, so that a fit can vary the noise. Timed trials without a response in time are excluded.
    """
    participants = []
    for group_index, group_conditions in enumerate(list_display_conditions(scenario)):
        group_name = scenario.groups[group_index]
        protocol = scenario.protocol.group_protocols[group_name]
        if group_conditions:
            protocol = write_condition_indices(
                extract_group_scenario(scenario, group_name), group_conditions
            ).protocol
        assert isinstance(protocol, SupportsTrialLikelihood)
        for record in study_logs[group_index]:
            trials, responses = AnsweredTrials.from_questions(protocol.extract_question_trials(record.log))
            answers = AnsweredTrials(encode_conditions(trials, group_conditions), responses)
            participants.append(
                _exclude_late_responses(ParticipantAnswers(record.name, group_index, answers))
            )
    return participants


def _exclude_late_responses(participant: ParticipantAnswers) -> ParticipantAnswers:
    """Exclude timed trials without a response by the deadline, on which the likelihood is conditional."""
    trials = participant.answers.trials
    responses = participant.answers.responses.response
    rt_s = participant.answers.responses.rt_s
    question = trials.tasks[0]
    if not isinstance(question, TimedQuestion):
        return participant
    if rt_s is None:
        rt_s = np.full(len(responses), np.nan)
    is_included = np.isfinite(responses) & (rt_s <= question.deadline_s)
    if is_included.all():
        return participant
    late_rt_s = rt_s[rt_s > question.deadline_s]
    if late_rt_s.size:
        logger.warning(
            "Participant %s: %d responses after protocol.deadline_s (%g) were excluded; the slowest "
            "took %g s.",
            participant.name,
            late_rt_s.size,
            question.deadline_s,
            late_rt_s.max(),
        )
    return participant._replace(
        answers=participant.answers.select_rows(is_included),
        flag=f"{(~is_included).sum()} trials without an answer by the deadline were left out",
    )


def split_by_group(participants: Sequence[ParticipantAnswers]) -> dict[int, list[int]]:
    """Return the indices of the participants of each group that has any, by the group's index."""
    indices_by_group: dict[int, list[int]] = {}
    for index, participant in enumerate(participants):
        indices_by_group.setdefault(participant.group_index, []).append(index)
    return indices_by_group


def select_evenly_spaced_indices(item_count: int, max_count: int) -> range:
    """Return at most `max_count` evenly spaced indices into `item_count` items."""
    return range(0, item_count, math.ceil(item_count / max_count))
