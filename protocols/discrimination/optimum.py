"""The threshold and the weight that optimal combination predicts from the thresholds of the single cues."""

from typing import NamedTuple

import numpy as np

from sim.core.arrays import FloatArray
from sim.protocols.analysis.derived_cell import DerivedCell
from sim.protocols.discrimination.design import Condition
from sim.protocols.log import LabelPairs, MeasureKey
lazy from sim.protocols.discrimination.protocol import Discrimination


class Curve(NamedTuple):
    """One psychometric curve in one phase."""

    levels: LabelPairs  # the factors of its measures, including `phase` and `condition`
    condition: Condition
    cue_names: tuple[str, ...]


def list_curves(protocol: Discrimination) -> list[Curve]:
    """Return the tested curves in which every presented cue changes by one unit per level."""
    curves = []
    for phase in protocol.phases:
        for cell, condition in protocol.list_tested_cells(phase):
            if all(step == 1 for step in condition.direction.values()):
                levels = (("phase", phase.name), ("condition", cell.condition), *cell.levels.items())
                curves.append(Curve(levels, condition, protocol.select_cue_names(condition.cues)))
    return curves


def match_single_cues(curves: list[Curve]) -> list[tuple[Curve, list[list[MeasureKey]]]]:
    """Pair each of `curves` that has several cues with the keys [cue][curve] of its single cues' thresholds.

    The list of keys is empty unless each cue was tested alone with the same display noise.
    """
    single_cue_curves: dict[tuple[str, float], list[Curve]] = {}  # by cue and noise SD
    for curve in curves:
        if len(curve.cue_names) == 1:
            (cue,) = curve.cue_names
            single_cue_curves.setdefault((cue, curve.condition.noise.get(cue, 0)), []).append(curve)
    matches = []
    for curve in curves:
        if len(curve.cue_names) > 1:
            keys = []
            for cue in curve.cue_names:
                candidates = single_cue_curves.get((cue, curve.condition.noise.get(cue, 0)), [])
                keys.append(_select_nearest_thresholds(curve, candidates))
            matches.append((curve, keys if all(keys) else []))
    return matches


def _select_nearest_thresholds(curve: Curve, candidates: list[Curve]) -> list[MeasureKey]:
    """Return the threshold keys of the `candidates` that differ from `curve` in the fewest factors.

    Among those, a candidate in the same phase is preferred.
    """
    levels = dict(curve.levels)
    distances = []
    for candidate in candidates:
        differing_factors = {name for name, level in candidate.levels if levels.get(name, level) != level}
        distances.append((len(differing_factors - {"phase", "condition"}), "phase" in differing_factors))
    min_distance = min(distances, default=None)
    return [
        ("threshold", candidate.levels)
        for candidate, distance in zip(candidates, distances, strict=True)
        if distance == min_distance
    ]


def build_optimal_cells(protocol: Discrimination) -> dict[MeasureKey, DerivedCell]:
    """Return the definitions of `optimal_threshold` and `optimal_weight`, in the cells with several cues.

    If the design has conflicts, `optimal_weight` has only the cells of `weight`, so that their means compare.
    """
    matches = [(curve, keys) for curve, keys in match_single_cues(list_curves(protocol)) if keys]
    has_conflicts = any(curve.condition.conflict for curve, _ in matches)
    cells: dict[MeasureKey, DerivedCell] = {}
    for curve, keys in matches:
        cells["optimal_threshold", curve.levels] = DerivedCell(keys, compute_optimal_threshold)
    for curve, keys in matches:
        if curve.condition.conflict or not has_conflicts:
            cells["optimal_weight", curve.levels] = DerivedCell(keys, compute_optimal_weight)
    return cells


def compute_optimal_threshold(thresholds: FloatArray) -> FloatArray:
    """Return the threshold [...] of a reliability-weighted average of cues with `thresholds` [cue, ...]."""
    return np.asarray((thresholds**-2).sum(axis=0) ** -0.5)


def compute_optimal_weight(thresholds: FloatArray) -> FloatArray:
    """Return the first cue's proportion [...] of the reliability of cues with `thresholds` [cue, ...]."""
    reliabilities = thresholds**-2
    return np.asarray(reliabilities[0] / reliabilities.sum(axis=0))
