"""Thresholds, PSEs, cue weights and accuracy, from the log of one phase."""

import numpy as np

from sim import stats
from sim.core.arrays import BoolArray, FloatArray
from sim.participants.tasks.intervals import Comparison
from sim.protocols.discrimination.design import Condition
from sim.protocols.log import Log
from sim.protocols.psychometric_counts import (
    compute_accuracy,
    count_test_trials,
    replace_flagged_with_nan,
    select_pses,
)
from sim.protocols.scheduling.factors import DesignCell, find_cell_indices
from sim.protocols.scheduling.quest import Quest
from sim.protocols.scheduling.staircase import Staircase
lazy from sim.protocols.discrimination.protocol import Discrimination

CellValues = list[tuple[DesignCell, FloatArray]]
"""Cells, each with its values [participant] of one measure."""


def measure_curves(
    protocol: Discrimination, log: Log, tested_cells: list[tuple[DesignCell, Condition]]
) -> dict[str, CellValues]:
    """Return the measures, by name, from the psychometric curve of each cell: a fit or QUEST+'s posterior.

    Each measure is a list of (design cell, values [participant]). `pse` is the point of subjective equality,
    and `weight` the weight of the first cue in a cell whose cues conflict.
    """
    cells = [cell for cell, _ in tested_cells]
    task = protocol.task
    quest = protocol.quest
    levels, hits, totals = count_test_trials(log, task, find_cell_indices(log, cells), len(cells))
    offsets = levels - protocol.standard
    if quest:
        thresholds, pse_offsets = _estimate_quest_parameters(quest, task, offsets, hits, totals)
    else:
        fit = stats.fit_psychometric(task, offsets, hits, totals, protocol.lapse)
        thresholds = replace_flagged_with_nan(fit.threshold, fit)
        pse_offsets = select_pses(fit, protocol.flagged_pse)
    values_by_measure = {
        "threshold": _split_by_cell(cells, thresholds),
        "accuracy": _split_by_cell(cells, compute_accuracy(task, offsets, hits, totals)),
    }
    if task == "2ifc" and (not quest or quest.pse_within):
        values_by_measure["pse"] = _split_by_cell(cells, pse_offsets + protocol.standard)
        # The standard is perceived at w Δ/2 - (1 - w) Δ/2, for a conflict Δ and the first cue's weight w.
        values_by_measure["weight"] = [
            (cell, 0.5 + cell_offsets / condition.conflict)
            for (cell, condition), cell_offsets in zip(tested_cells, pse_offsets.T, strict=True)
            if condition.conflict
        ]
    return values_by_measure


def _estimate_quest_parameters(
    quest: Quest, task: Comparison, offsets: FloatArray, hits: FloatArray, totals: FloatArray
) -> FloatArray:
    """Return the thresholds and the PSEs [2, participant, cell] of counts [participant, cell, level]."""
    participant_count, cell_count, _ = offsets.shape
    estimates = [
        quest.estimate_parameters(task, offsets[index], hits[index], totals[index])
        for index in np.ndindex(participant_count, cell_count)
    ]
    return np.transpose(estimates).reshape(2, participant_count, cell_count)


def measure_staircases(
    rule: Staircase, log: Log, cells: list[DesignCell], standard: float
) -> tuple[dict[str, CellValues], BoolArray]:
    """Return the measures, averaged over each cell's tracks, and which participants have a stuck track.

    The measures are `threshold` and `accuracy`, each a list of (design cell, values [participant]). A track
    is one staircase, and is stuck if its `min` or `max` blocked its steps.
    """
    log = log.where(kind="test")
    cell_indices = find_cell_indices(log, cells)
    rows = np.flatnonzero(cell_indices >= 0)
    curve_indices = (log.participant_indices * len(cells) + cell_indices)[rows]  # flat [participant, cell]
    track_labels, label_indices = np.unique(log["track"][rows], return_inverse=True)
    # A track is one label within one curve. Its id encodes both, so division recovers the curve.
    track_ids, track_indices = np.unique(
        curve_indices * len(track_labels) + label_indices, return_inverse=True
    )
    curve_by_track = track_ids // max(len(track_labels), 1)
    offsets = log["level"][rows].astype(float) - standard
    tracks = rule.estimate_thresholds(track_indices, offsets, log["correct"][rows] != 0, len(track_ids))

    def sum_by_curve(values: FloatArray | BoolArray) -> FloatArray:
        """Return the sum [participant, cell] of `values` [track]."""
        sums = np.bincount(curve_by_track, values, log.participant_count * len(cells))
        return sums.reshape(-1, len(cells)).astype(float)

    with np.errstate(invalid="ignore"):
        thresholds = sum_by_curve(tracks.thresholds) / sum_by_curve(np.ones(len(track_ids)))
        accuracies = sum_by_curve(tracks.correct_counts) / sum_by_curve(tracks.trial_counts)
    values_by_measure = {
        "threshold": _split_by_cell(cells, thresholds),
        "accuracy": _split_by_cell(cells, accuracies),
    }
    return values_by_measure, np.asarray(sum_by_curve(tracks.is_stuck).any(axis=1))


def _split_by_cell(cells: list[DesignCell], values: FloatArray) -> CellValues:
    """Pair each of `cells` with its column of `values` [participant, cell]."""
    return list(zip(cells, values.T, strict=True))
