"""Decides where a fitted population needs a correction, and returns it as a scenario's curves."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from sim.core.arrays import FloatArray
from sim.fitting.discrepancy.contrasts import compute_contrast_z_scores
from sim.fitting.discrepancy.curves import CorrectedGrid, estimate_corrected_grids
from sim.fitting.discrepancy.pilot import GroupResponses
from sim.fitting.discrepancy.residuals import DisplayResiduals, compute_residuals
from sim.fitting.estimate import round_estimate
from sim.participants.discrepancy.curve import DiscrepancyCurve, Outcome
from sim.scenario.schema import Scenario

# Trial noise alone gives this. Where the model fits, a correction would only tie it to the pilot's noise.
MAX_MEAN_SQUARED_Z = 1.0


class DiscrepancyEstimate(NamedTuple):
    """A population's errors in the contrasts of its pilot, and the curves that correct them."""

    model_z_scores: FloatArray  # [contrast]
    corrected_z_scores: FloatArray  # [contrast]
    curves: list[DiscrepancyCurve]  # empty if no task needs a correction
    cells: pd.DataFrame | None  # of the corrected tasks, as `FitResult.discrepancy` documents it


def estimate_discrepancy(scenario: Scenario, groups: Sequence[GroupResponses]) -> DiscrepancyEstimate:
    """Compare the fitted `scenario` with the pilot's `groups`, and correct each task that it misses."""
    displays_by_task: dict[tuple[str, Outcome], list[DisplayResiduals]] = {}
    for responses in groups:
        for residuals in compute_residuals(responses, scenario.populations[responses.group_index]):
            displays_by_task.setdefault((residuals.display.task.name, residuals.outcome), []).append(
                residuals
            )

    model_z_scores: list[float] = []
    corrected_z_scores: list[float] = []
    grids: list[CorrectedGrid] = []
    for displays in displays_by_task.values():
        z_scores = compute_contrast_z_scores(displays)
        model_z_scores += z_scores.tolist()
        is_missed = len(z_scores) > 0 and np.mean(z_scores**2) > MAX_MEAN_SQUARED_Z
        if is_missed and (task_grids := estimate_corrected_grids(displays)):
            grids += task_grids
            z_scores = compute_contrast_z_scores([_subtract_correction(grid) for grid in task_grids])
        corrected_z_scores += z_scores.tolist()
    curves = [_build_curve(scenario, grid) for grid in grids]
    cells = (
        pd.concat(map(_build_cell_table, curves, grids, strict=True), ignore_index=True) if grids else None
    )
    return DiscrepancyEstimate(np.array(model_z_scores), np.array(corrected_z_scores), curves, cells)


def _subtract_correction(grid: CorrectedGrid) -> DisplayResiduals:
    """Return the residuals of `grid` about its corrected means."""
    residuals = grid.residuals
    changes = grid.corrected_means[grid.cell_nodes] - residuals.model_means
    return replace(
        residuals,
        model_means=residuals.model_means + changes,
        residual_sums=residuals.residual_sums - residuals.trial_counts * changes,
    )


def _build_curve(scenario: Scenario, grid: CorrectedGrid) -> DiscrepancyCurve:
    """Return `grid` as an entry of `discrepancy.curves`."""
    display = grid.residuals.display
    model_rows, corrected_rows, spread_rows = (
        [list(map(round_estimate, row)) for row in means.reshape(len(grid.disparities), -1)]
        for means in (grid.model_means, grid.corrected_means, grid.spreads)
    )
    return DiscrepancyCurve(
        group=scenario.groups[grid.residuals.group.responses.group_index],
        task=display.task.name,
        cue=display.asked_cue,
        shown=display.shown,
        outcome=grid.residuals.outcome,
        levels=[float(f"{level:.10g}") for level in grid.levels],
        disparities=[float(f"{disparity:.10g}") for disparity in grid.disparities],
        model=model_rows,
        corrected=corrected_rows,
        spread=spread_rows if grid.spreads.any() else None,
    )


def _build_cell_table(curve: DiscrepancyCurve, grid: CorrectedGrid) -> pd.DataFrame:
    """Return a row for each of the pilot's cells on `grid`, which `curve` stores."""
    residuals = grid.residuals
    table = pd.DataFrame(
        {
            "group": curve.group,
            "task": curve.task,
            "cue": curve.cue,
            "shown": curve.shown_text,
            "outcome": curve.outcome,
            "level": residuals.display.cell_levels,
            "disparity": residuals.display.cell_disparities,
            "trials": residuals.cell_trial_counts.astype(int),
            "observed": residuals.pilot_means,
            "model": grid.model_means[grid.cell_nodes],
            "corrected": grid.corrected_means[grid.cell_nodes],
        }
    )
    return table[table["trials"] > 0]
