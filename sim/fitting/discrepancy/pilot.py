"""A pilot's responses as rows of stimuli that can be presented to simulated participants."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from sim.core.arrays import FloatArray, IntArray
from sim.fitting.hierarchical.design import InferredDesign
from sim.fitting.individual.likelihood.answered_trials import AnsweredTrials
from sim.fitting.study_data import StudyLogs
from sim.participants.discrepancy.curve import Outcome
from sim.participants.interface import CueTrials, Responses
from sim.participants.population import Population, Traits
from sim.participants.tasks.intervals import COMPARISONS
from sim.participants.tasks.questions import Localise
from sim.protocols.capabilities import SupportsTrialLikelihood
from sim.scenario.schema import Scenario
from sim.tables import CountTable

type Outcomes = dict[Outcome, FloatArray]


class GroupResponses(NamedTuple):
    """One group's responses. A row is one participant's trials of one task at one stimulus."""

    group_index: int
    trials: CueTrials  # [row]
    participant_indices: IntArray  # [row]
    trial_counts: FloatArray  # [row]
    outcomes: Outcomes  # [row]: the mean over those trials, as `extract_outcomes` defines it, or NaN
    traits: list[Traits]  # [participant]: their own fit


def extract_outcomes(trials: CueTrials, responses: Responses) -> Outcomes:
    """Return what a discrepancy curve averages, for `trials` that ask one task each.

    In 2IFC and oddity, the comparison must be the last interval. A trial that missed its deadline is NaN.
    """
    values = responses.response.astype(float)
    interval_count = trials.values.shape[1]
    if interval_count > 1:
        return {"response": (values == interval_count - 1).astype(float)}
    cue_names = [cue.name for cue in trials.cues]
    task_indices = trials.response_task_indices
    for task_index, task in enumerate(trials.tasks):
        if isinstance(task, Localise):
            rows = np.flatnonzero(task_indices == task_index)
            cue_values = trials.values[rows, 0]
            cue_indices = cue_names.index(task.cue) if task.cue else np.isfinite(cue_values).argmax(axis=1)
            values[rows] -= cue_values[np.arange(len(rows)), cue_indices]
    deadline_s = trials.tasks[0].get_deadline_s()
    if responses.rt_s is None or not deadline_s:
        return {"response": values}
    is_in_time = np.isfinite(values) & (responses.rt_s <= deadline_s)
    return {
        "response": np.where(is_in_time, values, np.nan),
        "rt_s": np.where(is_in_time, responses.rt_s, np.nan),
    }


def collect_question_responses(
    scenario: Scenario, study_logs: StudyLogs, participants: pd.DataFrame
) -> list[GroupResponses]:
    """Return the responses in `study_logs` [group][participant], with the fitted `scenario`'s display noise.

    `participants` is the fit's table. Those whom it leaves out of the population are omitted.
    """
    groups = []
    for group_index, (group, protocol) in enumerate(scenario.protocol.group_protocols.items()):
        assert isinstance(protocol, SupportsTrialLikelihood)
        traits_by_name = _read_traits(participants, group, scenario.populations[group_index])
        records = [record for record in study_logs[group_index] if record.name in traits_by_name]
        if not records:
            continue
        questions = []
        row_counts = []
        for record in records:
            participant_questions = list(protocol.extract_question_trials(record.log))
            questions += participant_questions
            row_counts.append(sum(len(trials) for _task, trials, _responses in participant_questions))
        trials, responses = AnsweredTrials.from_questions(questions)
        groups.append(
            GroupResponses(
                group_index,
                trials,
                participant_indices=np.arange(len(records)).repeat(row_counts),
                trial_counts=np.ones(len(trials)),
                outcomes=extract_outcomes(trials, responses),
                traits=[traits_by_name[record.name] for record in records],
            )
        )
    return groups


def collect_count_responses(
    scenario: Scenario, counts: CountTable, design: InferredDesign, participants: pd.DataFrame
) -> list[GroupResponses]:
    """Return the `counts` of a table, from which `design`, `scenario` and `participants` were fitted."""
    task = COMPARISONS[design.task]
    cues = scenario.protocol.get_cues()
    offsets = counts.levels - design.standard  # [participant, condition, level]
    # At the standard, no interval is odd.
    is_usable = (counts.totals > 0) & ((offsets != 0) | (design.task == "2ifc"))
    condition_groups = np.array([group for group, _condition in design.split_condition_names()])
    groups = []
    for group_index, group in enumerate(scenario.groups):
        is_selected = is_usable & (condition_groups == group)[:, None]
        subject_indices, condition_indices, _level_indices = np.nonzero(is_selected)
        rows = np.arange(len(subject_indices))
        values = np.full((len(rows), task.intervals, len(cues)), np.nan)
        values[rows, :, condition_indices] = 0  # the cues are in the order of the conditions
        values[rows, -1, condition_indices] = offsets[is_selected]
        trials = CueTrials.of(cues, values, task=task)
        group_subjects, participant_indices = np.unique(subject_indices, return_inverse=True)
        traits_by_name = _read_traits(participants, None, scenario.populations[group_index])
        groups.append(
            GroupResponses(
                group_index,
                replace(trials, onset_s=np.zeros(len(rows)), person=np.zeros_like(rows)),
                participant_indices,
                trial_counts=counts.totals[is_selected],
                outcomes={"response": counts.hits[is_selected] / counts.totals[is_selected]},
                traits=[traits_by_name[counts.subjects[index]] for index in group_subjects],
            )
        )
    return groups


def _read_traits(participants: pd.DataFrame, group: str | None, population: Population) -> dict[str, Traits]:
    """Return the traits by name of the fitted `participants` of `group`, or of all if it is None.

    A trait without an estimate is the median of `population`.
    """
    median_traits = population.compute_quantile_traits(z=0)
    is_included = ~participants["flag"].fillna("").str.contains(r"left out(?::| of the population)")
    if group is not None:
        is_included &= participants["group"] == group
    table = participants[is_included].set_index("participant")
    estimates = table.reindex(columns=list(median_traits)).astype(float).fillna(median_traits)
    return {
        str(name): dict(zip(median_traits, values, strict=True))
        for name, values in zip(estimates.index, estimates.to_numpy().tolist(), strict=True)
    }
