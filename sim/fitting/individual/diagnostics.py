"""Goodness of fit: a fitted observer's simulated responses compared with the participant's."""

import numpy as np
import pandas as pd

from sim.core.arrays import BoolArray, FloatArray, IntArray
from sim.fitting.individual.likelihood.answered_trials import AnsweredTrials
from sim.fitting.individual.likelihood.display_conditions import decode_conditions
from sim.participants.cues.responder import CueResponder
from sim.participants.interface import CueTrials
from sim.participants.population import Population, Traits
from sim.participants.streams import Streams
from sim.participants.tasks.questions import Question

SIMULATIONS_PER_TRIAL = 30
MAX_UNBINNED_VALUES = 40  # distinct values of a stimulus
BIN_COUNT = 11
CELL_COLUMNS = ["participant", "group", "question", "cue", "shown", "quality", "value", "disparity"]
SUM_OF_SQUARES_COLUMNS = ["residual_ss", "total_ss", "residual_ss_variance"]
REACTION_TIME_QUESTION = "reaction time"
# A fit is poor if it explains less than this fraction, and its residual exceeds this many standard errors.
MIN_EXPLAINED_FRACTION = 0.7
MAX_RESIDUAL_Z = 4


def simulate_answers(
    population: Population, traits: Traits, answers: AnsweredTrials, seed: tuple[int, int]
) -> AnsweredTrials:
    """Return the trials of `answers` with the simulated responses of a participant with `traits`.

    `seed` is a pair of a base seed and an index that identifies the participant's random streams.
    """
    base_seed, participant_index = seed
    responder = CueResponder(population, [traits], [Streams(base_seed, (participant_index,), "fitted")])
    return answers._replace(responses=responder.respond(decode_conditions(answers.trials, traits)))


def build_prediction_table(population: Population, traits: Traits, answers: AnsweredTrials) -> pd.DataFrame:
    """Return a row per response and reaction time, with its stimulus and the `observed` and `fitted` values.

    `fitted` is the mean of simulated responses. A position is given as its error: its distance from the cue
    that was asked about.
    """
    trials, observed = answers
    repeated_answers = answers.select_rows(np.tile(np.arange(len(trials)), SIMULATIONS_PER_TRIAL))
    simulated = simulate_answers(population, traits, repeated_answers, seed=(0, 0)).responses
    stimulus_table = _build_stimulus_table(trials)
    is_position = np.array([not task.choices for task in trials.tasks])[trials.response_task_indices]
    true_positions = is_position * stimulus_table["value"]  # 0 for a choice
    tables = [
        stimulus_table.assign(
            observed=observed.response - true_positions,
            fitted=_compute_simulation_means(simulated.response) - true_positions,
        )
    ]
    if observed.rt_s is not None and simulated.rt_s is not None:
        fitted_rt_s = _compute_simulation_means(simulated.rt_s)
        tables.append(
            stimulus_table.assign(question=REACTION_TIME_QUESTION, observed=observed.rt_s, fitted=fitted_rt_s)
        )
    return pd.concat(tables).dropna(subset=["observed", "fitted"]).sort_values("display_index", kind="stable")


def _compute_simulation_means(simulated_values: FloatArray) -> FloatArray:
    """Return each trial's mean over its simulations, ignoring NaN.

    `simulated_values` has the responses or the reaction times [simulation, trial], flattened.
    """
    return pd.DataFrame(simulated_values.reshape(SIMULATIONS_PER_TRIAL, -1)).mean().to_numpy()


def _build_stimulus_table(trials: CueTrials) -> pd.DataFrame:
    """Return a row per trial with its question and stimulus.

    `value` is that of the target cue, which the question asks about, and `disparity` is the mean of the other
    cues minus `value`.
    """
    task_indices = trials.response_task_indices
    cue_values = trials.values[:, 0]  # [trial, cue], in the first interval; NaN for an absent cue
    is_presented = np.isfinite(cue_values)
    target_indices = _find_target_cues(trials, is_presented)
    target_values = cue_values[np.arange(len(trials)), target_indices]
    other_cue_counts = is_presented.sum(axis=1) - 1
    other_cue_means = np.divide(
        np.nansum(cue_values, axis=1) - target_values,
        other_cue_counts,
        out=np.full(len(trials), np.nan),
        where=other_cue_counts > 0,
    )
    is_about_cue = np.array([not isinstance(task, Question) or task.is_about_cue for task in trials.tasks])
    target_names = np.array([cue.name for cue in trials.cues])[target_indices]
    return _build_display_labels(trials, is_presented).assign(
        question=np.array([task.name for task in trials.tasks])[task_indices],
        cue=np.where(is_about_cue[task_indices], target_names, ""),
        value=target_values,
        disparity=other_cue_means - target_values,
    )


def _find_target_cues(trials: CueTrials, is_presented: BoolArray) -> IntArray:
    """Return the index of the cue that each trial's question names, or else of its first presented cue.

    `is_presented` is [trial, cue]. Within this function, -1 marks a question that names no cue.
    """
    cue_names = [cue.name for cue in trials.cues]
    indices_by_task = [
        cue_names.index(task.cue) if isinstance(task, Question) and task.cue else -1 for task in trials.tasks
    ]
    named_indices = np.array(indices_by_task)[trials.response_task_indices]
    return np.where(named_indices < 0, is_presented.argmax(axis=1), named_indices)


def _build_display_labels(trials: CueTrials, is_presented: BoolArray) -> pd.DataFrame:
    """Return each trial's presented cues and their qualities as text, with an index that sorts by them.

    `is_presented` is [trial, cue]. A quality is a named level of a cue's reliability, and its index is -1 for
    none. A display is a distinct combination of presented cues and qualities.
    """
    quality_indices = np.full(is_presented.shape, -1)
    if trials.quality is not None:
        quality_indices = np.where(is_presented, trials.quality, -1)
    displays, display_indices = np.unique(
        np.hstack([is_presented, quality_indices]), axis=0, return_inverse=True
    )
    labels = []
    for display in displays:
        presence_flags, display_qualities = np.split(display, 2)
        cue_names = [trials.cues[cue_index].name for cue_index in np.flatnonzero(presence_flags)]
        quality_names = [
            cue.qualities[index]
            for cue, index in zip(trials.cues, display_qualities, strict=True)
            if index >= 0
        ]
        labels.append((" and ".join(cue_names), ", ".join(quality_names)))
    table = pd.DataFrame(np.array(labels)[display_indices], columns=["shown", "quality"])
    return table.assign(display_index=display_indices)


def aggregate_cells(prediction_table: pd.DataFrame) -> pd.DataFrame:
    """Average each participant's responses over equivalent trials, and add `SUM_OF_SQUARES_COLUMNS`.

    `prediction_table` has a row per response, with its `observed` and `fitted` values. The result has a row
    per cell: a combination of `CELL_COLUMNS`, after binning the stimuli. `residual_ss` is about the fit,
    `total_ss` about the participant's mean for the question, and `residual_ss_variance` is the sampling
    variance of `residual_ss` under a perfect fit.
    """
    rows = prediction_table.reset_index(drop=True)
    stimuli = rows[["value", "disparity"]].to_numpy(copy=True)
    for row_indices in rows.groupby(["question", "cue", "shown"]).indices.values():
        stimuli[row_indices] = np.transpose(
            [_replace_with_bin_means(column) for column in stimuli[row_indices].T]
        )
    rows[["value", "disparity"]] = stimuli
    question_means = rows.groupby(["participant", "question"])["observed"].transform("mean")
    rows = rows.assign(
        residual=rows["observed"] - rows["fitted"], deviation=rows["observed"] - question_means
    )

    rows_by_cell = rows.groupby(CELL_COLUMNS, dropna=False, sort=False)
    cells = rows_by_cell.agg(
        trials=("observed", "size"), observed=("observed", "mean"), fitted=("fitted", "mean")
    )
    trial_counts = cells["trials"]
    # Each sum is n × the squared mean, minus the part due to noise. A cell of one trial contributes 0.
    for sum_column, column in (("residual_ss", "residual"), ("total_ss", "deviation")):
        errors_by_cell = rows_by_cell[column]
        cells[sum_column] = (trial_counts * errors_by_cell.mean() ** 2 - errors_by_cell.var()).fillna(0)
    residual_variances = rows_by_cell["residual"].var()
    cells["residual_ss_variance"] = (2 * residual_variances**2 * trial_counts / (trial_counts - 1)).fillna(0)
    return cells.reset_index()


def _replace_with_bin_means(stimuli: FloatArray) -> FloatArray:
    """Replace each of `stimuli` with the mean of its quantile bin, if there are many distinct values."""
    distinct_values, inverse_indices = np.unique(stimuli, return_inverse=True)
    # Merge values that differ only by rounding error, unless there are 20 times too many to stay unbinned.
    if len(distinct_values) <= 20 * MAX_UNBINNED_VALUES:
        distinct_values = np.array([float(f"{value:.10g}") for value in distinct_values])
    rounded_values = distinct_values[inverse_indices]
    if len(np.unique(distinct_values)) <= MAX_UNBINNED_VALUES:
        return rounded_values
    bin_edges = np.unique(np.quantile(rounded_values, np.arange(1, BIN_COUNT) / BIN_COUNT))
    bin_indices = bin_edges.searchsorted(rounded_values)
    bin_sums = np.bincount(bin_indices, rounded_values)
    return np.asarray(bin_sums[bin_indices] / np.bincount(bin_indices)[bin_indices])


def compute_explained_variation(cells: pd.DataFrame, group_column: str) -> pd.DataFrame:
    """Return a row per value of `group_column` in `cells`, with the columns `explained` and `poor`.

    `explained` is the fraction of the variation between cells that the fit explains, net of trial noise. It
    is NaN if that variation is within two standard errors of 0. `poor` marks a significant residual with a
    low or NaN `explained`. Each row of `cells` is a participant's mean for one stimulus, with its sums of
    squares (`_ss`).
    """
    sums = cells.groupby(group_column, sort=False)[SUM_OF_SQUARES_COLUMNS].sum()
    standard_errors: FloatArray = np.sqrt(sums["residual_ss_variance"].to_numpy())
    explained_fractions = (1 - sums["residual_ss"] / sums["total_ss"]).clip(0, 1)
    explained_fractions = explained_fractions.where(sums["total_ss"] > 2 * standard_errors)
    is_significant = sums["residual_ss"] > MAX_RESIDUAL_Z * standard_errors
    is_poor = ~(explained_fractions >= MIN_EXPLAINED_FRACTION) & is_significant
    return pd.DataFrame({"explained": explained_fractions, "poor": is_poor}).reset_index()
