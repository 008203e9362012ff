"""Inference of the design from a table of counts."""

import logging
import math
import re
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from sim.core.arrays import BoolArray, FloatArray
from sim.core.errors import InputError, format_option
from sim.core.formatting import format_list
from sim.fitting.hierarchical.design import MIN_PARTICIPANTS, InferredDesign
from sim.tables import CountTable
from sim.tables.adapters.validation.response_coding import compute_count_agreement

type DesignKind = Literal["within", "between"]

MAX_CONDITIONS = 20
MAX_CELLS = 300_000  # participants times conditions times levels
MAX_LEVELS = 40  # more come from an adaptive procedure, and are thinned
MAX_TRIALS_PER_REPETITION = 1000
MIN_AGREEMENT_Z = 2  # of the responses with the levels

logger = logging.getLogger(__name__)


class _PooledCurve(NamedTuple):
    """The counts of one condition at each distinct level, summed over participants."""

    levels: FloatArray
    hits: FloatArray
    totals: FloatArray


def infer_design(counts: CountTable, kind: DesignKind | None, standard: float | None) -> InferredDesign:
    """Return the design of `counts`. `standard` defaults to the median level, and to 0 for oddity.

    `kind` says whether conditions vary within or between participants; if None, their ids decide.
    """
    has_trials = np.asarray(counts.totals.sum(axis=2) > 0)  # [participant, condition]
    _validate_size(counts, has_trials)
    group_indices = _infer_groups(counts, has_trials, kind)
    if standard is None:
        median_level = np.median(np.unique(counts.levels[counts.totals > 0]))
        # Rounding to 12 significant digits removes floating-point error from the median.
        standard = 0.0 if counts.task == "oddity" else float(f"{median_level:.12g}")
    curves = []
    median_trial_counts = []
    for condition_index, condition in enumerate(counts.conditions):
        curve = _sum_over_participants(counts, condition_index)
        _validate_curve(counts.task, condition, curve, standard)
        curves.append(curve)
        trial_counts = counts.totals[has_trials[:, condition_index], condition_index].sum(axis=1)
        median_trial_counts.append(float(np.median(trial_counts)))
    levels, repetitions = _infer_levels(curves, median_trial_counts)
    return InferredDesign(
        counts.task,
        counts.conditions,
        _make_cue_names(counts.conditions, ", ".join(counts.factors)),
        group_indices,
        standard,
        levels,
        repetitions,
        participant_counts=has_trials.sum(axis=0).tolist(),
    )


def _validate_size(counts: CountTable, has_trials: BoolArray) -> None:
    """Raise InputError if `counts` is too large to fit, or has too few participants in a condition.

    `has_trials` [participant, condition] marks the conditions in which each participant has trials.
    """
    if len(counts.conditions) > MAX_CONDITIONS:
        raise InputError(
            f"{len(counts.conditions)} conditions are past the limit of {MAX_CONDITIONS} for a fit; "
            f"check {format_option('condition')}, or keep some with {format_option('where')}"
        )
    if counts.totals.size > MAX_CELLS:
        raise InputError(
            f"{counts.totals.shape} participants, conditions and levels are past the limit of {MAX_CELLS:,} "
            "cells for a fit; round the levels"
        )
    for condition, participant_count in zip(counts.conditions, has_trials.sum(axis=0), strict=True):
        if participant_count < MIN_PARTICIPANTS:
            raise InputError(
                f"a population needs at least {MIN_PARTICIPANTS} participants, and condition {condition} has "
                f"{participant_count}; `stats psychometric` fits each participant separately"
            )


def _infer_groups(counts: CountTable, has_trials: BoolArray, kind: DesignKind | None) -> list[int]:
    """Return each condition's group index. Conditions that have participants in common form one group.

    `has_trials` [participant, condition] marks the conditions in which each participant has trials. If `kind`
    is "within", all conditions form one group. Raise InputError if two conditions of a group share fewer than
    half the participants of the smaller one.
    """
    shared_counts = has_trials.T.astype(int) @ has_trials  # [condition, condition]: the participants in both
    _group_count, group_indices = connected_components(shared_counts)
    if kind == "within":
        group_indices = np.zeros_like(group_indices)
    for first_index, second_index in combinations(range(len(group_indices)), 2):
        smaller_size = min(shared_counts[first_index, first_index], shared_counts[second_index, second_index])
        if (
            group_indices[first_index] == group_indices[second_index]
            and 2 * shared_counts[first_index, second_index] < smaller_size
        ):
            raise InputError(
                f"conditions {counts.conditions[first_index]} and {counts.conditions[second_index]} have "
                f"{shared_counts[first_index, second_index]} participants in common, so they are neither "
                "within nor between participants; keep one part of the design with "
                f"{format_option('where')}, or give {format_option('design', 'between')} if the same id "
                "denotes different participants"
            )
    participant_group_indices = group_indices[has_trials.argmax(axis=1)]
    expected_condition_counts = np.bincount(group_indices)[participant_group_indices]
    is_incomplete = has_trials.sum(axis=1) < expected_condition_counts
    if is_incomplete.any():
        incomplete_names = np.array(counts.subjects)[is_incomplete]
        logger.warning(
            "These participants missed a condition, and their other trials are used: %s.",
            format_list(incomplete_names),
        )
    return list(group_indices.tolist())


def _sum_over_participants(counts: CountTable, condition_index: int) -> _PooledCurve:
    """Return one condition's hits and trials at each distinct level, summed over the participants."""
    has_trials = counts.totals[:, condition_index] > 0
    levels, level_indices = np.unique(counts.levels[:, condition_index][has_trials], return_inverse=True)
    hits = np.bincount(level_indices, counts.hits[:, condition_index][has_trials])
    totals = np.bincount(level_indices, counts.totals[:, condition_index][has_trials])
    return _PooledCurve(levels, np.asarray(hits, float), np.asarray(totals, float))


def _validate_curve(task: str, condition: str, curve: _PooledCurve, standard: float) -> None:
    """Raise InputError unless `curve` has several levels, and responses that depend on them."""
    if len(curve.levels) < 2:
        raise InputError(
            f"condition {condition} has one level, and a psychometric function needs at least two"
        )
    agreement = compute_count_agreement(task, curve.levels - standard, curve.hits, curve.totals)
    if agreement.z > MIN_AGREEMENT_Z:  # the responses depend on the levels as `task` predicts
        return
    if task == "oddity":
        cause = (
            f"condition {condition} is {curve.hits.sum() / curve.totals.sum():.0%} correct, no better than "
            f"chance. For oddity, {format_option('response')} must be 1 for a correct answer"
        )
    else:  # 2ifc
        cause = (
            f"in condition {condition} the answers do not rise with the level. For 2ifc, "
            f'{format_option("response")} must be "the comparison is greater", not "correct" or "smaller"'
        )
    raise InputError(
        f"{cause}; if it is, there is no threshold: exclude the condition with {format_option('where')}"
    )


def _infer_levels(curves: list[_PooledCurve], trial_counts: list[float]) -> tuple[list[list[float]], int]:
    """Return the stimulus levels of each condition, and the repetitions of every level.

    `curves` has each condition's pooled counts, and `trial_counts` its trials per participant. The number of
    levels (at least 2) times the repetitions approximates that trial count.
    """
    trials_per_level = [
        trial_count / min(len(curve.levels), MAX_LEVELS)
        for curve, trial_count in zip(curves, trial_counts, strict=True)
    ]
    repetitions = max(round(min(trials_per_level)), math.ceil(max(trial_counts) / MAX_TRIALS_PER_REPETITION))
    levels = [
        _select_levels(curve, max(round(trial_count / repetitions), 2))
        for curve, trial_count in zip(curves, trial_counts, strict=True)
    ]
    if levels != [curve.levels.tolist() for curve in curves]:
        logger.info("Levels were tested unequally often; the scenario's are quantiles of the pilot's trials.")
    return levels, repetitions


def _select_levels(curve: _PooledCurve, level_count: int) -> list[float]:
    """Return `level_count` quantiles of the trials' levels. Equally frequent levels stay unchanged."""
    probabilities = (np.arange(level_count) + 0.5) / level_count
    levels = np.quantile(curve.levels, probabilities, weights=curve.totals, method="inverted_cdf")
    if not np.ptp(levels):  # a curve needs two distinct levels, so replace two by the lowest and highest
        levels = np.append(levels[2:], curve.levels[[0, -1]])
    return list(levels.tolist())


def _make_cue_names(conditions: list[str], column_name: str) -> list[str]:
    """Return a distinct identifier for each of `conditions`, which are the values of `column_name`.

    A value that does not start with a letter is prefixed with `column_name`. If any names are equal or empty,
    all are numbered. Without a column, the only condition is named "stimulus".
    """
    if not column_name:
        return ["stimulus"]
    names = []
    for condition in conditions:
        label = condition if condition[:1].isalpha() else f"{column_name} {condition}"
        names.append(re.sub(r"\W+", "_", label).strip("_"))
    if len(set(names)) == len(names) and all(names):
        return names
    return [f"{name}_{number}".lstrip("_") for number, name in enumerate(names, 1)]
