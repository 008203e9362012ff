"""The tables of a fit of observers, and the flags and warnings about participants and parameters."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from sim.core.formatting import format_list
from sim.fitting.individual.comparison import (
    DECISIVE_LOG_BAYES_FACTOR,
    ObserverFit,
    collect_log_evidence,
    count_parameters,
    select_best_observer,
)
from sim.fitting.individual.diagnostics import (
    aggregate_cells,
    build_prediction_table,
    compute_explained_variation,
)
from sim.fitting.individual.likelihood.display_conditions import list_display_sds
from sim.fitting.individual.participant_data import ParticipantAnswers, ParticipantFlags

logger = logging.getLogger(__name__)


def build_cell_table(observer_fit: ObserverFit, participants: Sequence[ParticipantAnswers]) -> pd.DataFrame:
    """Return each participant's observed and fitted mean responses by stimulus, with sums of squares."""
    model = observer_fit.model
    prediction_tables = []
    for participant, fit in zip(participants, observer_fit.participant_fits, strict=True):
        group_index = participant.group_index
        traits = model.compute_traits(group_index, fit.optimum.point)
        table = build_prediction_table(model.populations[group_index], traits, participant.answers)
        group_name = observer_fit.scenario.groups[group_index]
        prediction_tables.append(table.assign(participant=participant.name, group=group_name))
    return aggregate_cells(pd.concat(prediction_tables))


def add_goodness_of_fit(comparison_table: pd.DataFrame, best_name: str, cells: pd.DataFrame) -> pd.DataFrame:
    """Return `comparison_table` with the best observer's lowest explained fraction over the questions.

    Flag that observer, and warn, if it fits some question poorly. `cells` has that observer's fitted and the
    observed mean responses by participant and stimulus, and `best_name` is its name.
    """
    question_fits = compute_explained_variation(cells, "question")
    poor_fits = question_fits[question_fits["poor"]]
    descriptions = [
        f"{question} ({fraction:.0%})"
        for question, fraction in zip(poor_fits["question"], poor_fits["explained"].fillna(0), strict=True)
    ]
    if descriptions:
        logger.warning(
            "Even the best observer, %s, fits poorly: it explains too little of the explainable variation "
            "in %s. Its simulated participants will not respond like these.",
            best_name,
            format_list(descriptions),
        )
    is_best = comparison_table["best"] == 1
    return comparison_table.assign(
        explained=np.where(is_best, question_fits["explained"].min(), np.nan),
        flag=np.where(is_best, "fits poorly" if descriptions else "", ""),
    )


def build_individual_table(
    observer_fits: Sequence[ObserverFit], participants: Sequence[ParticipantAnswers]
) -> pd.DataFrame:
    """Return a row per observer and participant, with the maximum-likelihood estimates.

    The column `left_open` lists the parameters that the participant's trials do not identify.
    """
    rows = []
    unidentified_texts = []
    for observer_name, _scenario, model, fits in observer_fits:
        for participant, fit in zip(participants, fits, strict=True):
            group_index = participant.group_index
            rows.append(
                {
                    "participant": participant.name,
                    "observer": observer_name,
                    "log_likelihood": fit.log_likelihood,
                    "log_evidence": fit.log_evidence,
                    **model.describe_point(group_index, fit.optimum.point),
                }
            )
            parameter_names = [model.describe_key(group_index, name) for name in fit.unidentified_parameters]
            unidentified_texts.append(", ".join(parameter_names))
    return pd.DataFrame(rows).assign(left_open=unidentified_texts)


def build_best_observer_table(
    observer_fits: Sequence[ObserverFit],
    participants: Sequence[ParticipantAnswers],
    cells: pd.DataFrame,
    flags: ParticipantFlags,
) -> pd.DataFrame:
    """Return, by participant, their own best observer and the fraction that the overall best explains.

    Add to `flags` the participants whom the overall best observer fits poorly. `cells` has that observer's
    fitted and the observed mean responses by participant and stimulus; the fraction is of the variation
    between them. `tied_with` lists the observers that are not decisively worse than the participant's best.
    """
    participant_names = [participant.name for participant in participants]
    table = (
        compute_explained_variation(cells, "participant").set_index("participant").reindex(participant_names)
    )
    for name in table.index[table["poor"]]:
        flags[name].append("fitted poorly")

    observer_names = np.array([observer_fit.name for observer_fit in observer_fits])
    parameter_counts = count_parameters(observer_fits)
    log_evidence = collect_log_evidence([observer_fit.participant_fits for observer_fit in observer_fits])
    best_names = []
    tied_names = []
    for participant_evidence in log_evidence.T:
        best_name = observer_names[select_best_observer(participant_evidence, parameter_counts)]
        is_tied = participant_evidence > participant_evidence.max() - DECISIVE_LOG_BAYES_FACTOR
        best_names.append(best_name)
        tied_names.append(", ".join(observer_names[is_tied & (observer_names != best_name)]))
    return table.assign(best=best_names, tied_with=tied_names)[["best", "tied_with", "explained"]]


def build_participant_table(
    participants: Sequence[ParticipantAnswers], group_names: Sequence[str], flags: ParticipantFlags
) -> pd.DataFrame:
    """Return a row per participant with their group, number of responses and flags.

    `flags` has a list of warning texts for each participant's name.
    """
    rows = []
    for participant in participants:
        flag_text = "; ".join(flags[participant.name])
        rows.append(
            (participant.name, group_names[participant.group_index], participant.response_count, flag_text)
        )
    return pd.DataFrame(rows, columns=["participant", "group", "trials", "flag"])


def report_unidentified_parameters(
    observer_fit: ObserverFit, participants: Sequence[ParticipantAnswers], flags: ParticipantFlags
) -> None:
    """Add to `flags` the parameters that each participant's trials do not identify, and warn of them.

    `flags` has a list of warning texts for each participant's name.
    """
    participant_names_by_parameter: dict[str, list[str]] = {}
    for participant, fit in zip(participants, observer_fit.participant_fits, strict=True):
        parameter_names = [
            observer_fit.model.describe_key(participant.group_index, parameter_name)
            for parameter_name in fit.unidentified_parameters
        ]
        if parameter_names:
            flags[participant.name].append(f"left open: {', '.join(parameter_names)}")
        for parameter_name in parameter_names:
            participant_names_by_parameter.setdefault(parameter_name, []).append(participant.name)
    descriptions = []
    for parameter_name, names in participant_names_by_parameter.items():
        names_text = "all participants" if len(names) == len(participants) else format_list(names)
        descriptions.append(f"{parameter_name} ({names_text})")
    if descriptions:
        logger.warning(
            "Not identified by a participant's own trials (`left_open`), and so given little weight in the "
            "population: %s.",
            "; ".join(descriptions),
        )


def warn_of_assumed_effects(observer_fit: ObserverFit) -> None:
    """Warn of the scenario's effects that the observer's model neither estimates nor can compensate for.

    An effect is a trait or a display noise that makes conditions, phases or groups differ.
    """
    model = observer_fit.model
    effect_names = [f"participant.{trait}" for trait in model.assumed_effect_traits]
    for group_index, protocol in enumerate(observer_fit.scenario.protocol.group_protocols.values()):
        estimated_cues = {conditions.cue for conditions in model.list_estimated_conditions(group_index)}
        for cue in protocol.get_cues():
            if cue.name not in estimated_cues and len(set(list_display_sds(protocol, cue.name))) > 1:
                effect_names.append(f"the display noise of {cue.name}")
    if effect_names:
        logger.warning(
            "These effects were not estimated, so power and assurance assume the scenario's values: %s.",
            format_list(dict.fromkeys(effect_names)),
        )
