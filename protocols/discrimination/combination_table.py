"""Each participant's measures with several cues, beside their single cues' thresholds and the optimum."""

from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from sim.core.arrays import FloatArray
from sim.core.labels import Labels
from sim.protocols.discrimination import optimum
from sim.protocols.discrimination.protocol import Discrimination
from sim.protocols.log import Label, MeasureKey
from sim.protocols.report import Study

MEASURES = ("threshold", "pse", "weight")
NOISE_PREFIX = "noise."
SINGLE_CUE_PREFIX = "threshold."


class CombinationTable(NamedTuple):
    """The curves of one set of cues that were presented together.

    `rows` has a row per included participant and curve. Its columns are `participant`, `group`, `phase`, the
    `display_factors`, `conflict`, the `MEASURES`, `optimal_threshold`, `optimal_weight`, `optimal_pse`,
    `best_threshold` (the lowest of a single cue), and `SINGLE_CUE_PREFIX` before each of `cue_names`.
    """

    cue_names: tuple[str, ...]
    rows: pd.DataFrame
    display_factors: list[str]  # what distinguishes the curves, except the conflict; any noise factor is last
    unit: str
    labels: Labels  # also has the texts of `display_factors`


def build_combination_tables(study: Study) -> list[CombinationTable]:
    """Return a table for each set of cues that the study presents together."""
    values_by_cell = _group_measures(study)
    curves_by_cues: dict[tuple[str, ...], list[tuple[optimum.Curve, dict[str, Label]]]] = {}
    columns_by_cues: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    participants = study.included_participants
    for group, protocol in cast(dict[str, Discrimination], study.protocols).items():
        names = participants.loc[participants["group"] == group, "participant"].tolist()
        for curve, single_cue_keys in optimum.match_single_cues(optimum.list_curves(protocol)):
            columns = _collect_values(values_by_cell, names, curve, single_cue_keys)
            # The cues lie at ±conflict / 2, so equal weights of 0.5 leave the PSE at the standard.
            shifts = (columns["optimal_weight"] - 0.5) * curve.condition.conflict
            columns |= {"participant": names, "group": group, "optimal_pse": protocol.standard + shifts}
            columns_by_cues.setdefault(curve.cue_names, []).append(columns)
            curves_by_cues.setdefault(curve.cue_names, []).append((curve, _select_display(protocol, curve)))
    tables = [_build_table(study, curves_by_cues[cues], columns) for cues, columns in columns_by_cues.items()]
    return [table for table in tables if len(table.rows)]


def _group_measures(study: Study) -> dict[tuple[str, frozenset[Any]], dict[str, float]]:
    """Return the values of the `MEASURES` by measure and set of (factor, level), and then by participant."""
    rows = study.measures[study.measures["measure"].isin(MEASURES)]
    factors = study.factors
    values_by_cell: dict[tuple[str, frozenset[Any]], dict[str, float]] = {}
    cells = rows[["participant", "measure", "value", *factors]].to_numpy(object)
    for participant, measure, value, *levels in cells:
        pairs = frozenset(pair for pair in zip(factors, levels, strict=True) if pd.notna(pair[1]))
        values_by_cell.setdefault((measure, pairs), {})[participant] = value
    return values_by_cell


def _collect_values(
    values_by_cell: dict[tuple[str, frozenset[Any]], dict[str, float]],
    participant_names: list[str],
    curve: optimum.Curve,
    single_cue_keys: list[list[MeasureKey]],
) -> dict[str, Any]:
    """Return the columns [participant] of the measures of `curve`, and of the predictions for it.

    `single_cue_keys` [cue][curve] are the thresholds to average for each cue. Without them, those are NaN.
    """

    def get_values(key: MeasureKey) -> FloatArray:
        """Return the values [participant] of one cell, with NaN where there is none."""
        measure, levels = key
        values = values_by_cell.get((measure, frozenset(levels)), {})
        return np.array([values.get(name, np.nan) for name in participant_names], float)

    thresholds = np.full((len(curve.cue_names), len(participant_names)), np.nan)
    for cue_index, keys in enumerate(single_cue_keys):
        thresholds[cue_index] = np.mean([get_values(key) for key in keys], axis=0)
    columns = {measure: get_values((measure, curve.levels)) for measure in MEASURES}
    for cue, cue_thresholds in zip(curve.cue_names, thresholds, strict=True):
        columns[SINGLE_CUE_PREFIX + cue] = cue_thresholds
    with np.errstate(all="ignore"):
        columns["optimal_threshold"] = optimum.compute_optimal_threshold(thresholds)
        columns["optimal_weight"] = optimum.compute_optimal_weight(thresholds)
    return columns | {"best_threshold": thresholds.min(axis=0)}


def _select_display(protocol: Discrimination, curve: optimum.Curve) -> dict[str, Label]:
    """Return the levels of `curve` by factor, without the factors that only set the conflict or the cues."""
    display = {}
    for factor, level in curve.levels:
        if factor in ("phase", "condition", "conflict"):
            continue
        levels = protocol.factors[factor]
        all_overrides = levels.values() if isinstance(levels, dict) else []
        keys = {key for overrides in all_overrides for key in overrides or {}}
        if not keys or keys - {"conflict", "cues", "levels"}:
            display[factor] = level
    return display


def _build_table(
    study: Study, curves: list[tuple[optimum.Curve, dict[str, Label]]], all_columns: list[dict[str, Any]]
) -> CombinationTable:
    """Join the measures `all_columns` [curve] of one set of cues to `curves` and their levels by factor.

    A display noise or an asynchrony that no factor determines becomes a factor itself.
    """
    cue_names = curves[0][0].cue_names
    design = pd.DataFrame([display for _, display in curves], index=range(len(curves)))
    settings = pd.DataFrame(
        {
            NOISE_PREFIX + cue: [curve.condition.noise.get(cue, 0.0) for curve, _ in curves]
            for cue in cue_names
        }
    )
    noise_columns = list(settings)
    settings.insert(0, "asynchrony_s", [curve.condition.asynchrony_s for curve, _ in curves])
    design.insert(0, "group", [columns["group"] for columns in all_columns])
    design.insert(1, "phase", [dict(curve.levels)["phase"] for curve, _ in curves])
    for name, values in settings.items():
        if name not in design and _count_combinations(design, values) > _count_combinations(design):
            design[name] = values
    factors = [str(name) for name in design.columns[2:] if design[name].nunique(dropna=False) > 1]
    # The more of the noise a factor determines, the fewer combinations the two have beyond its own levels.
    factors.sort(
        key=lambda name: (
            _count_combinations(design[name]) / _count_combinations(design[name], settings[noise_columns])
        )
    )
    design["conflict"] = [curve.condition.conflict for curve, _ in curves]

    row_counts = [len(columns["participant"]) for columns in all_columns]
    rows = design.loc[design.index.repeat(row_counts), ["group", "phase", *factors, "conflict"]]
    rows = rows.reset_index(drop=True)
    for name in all_columns[0].keys() - {"group"}:
        rows[name] = np.concatenate([columns[name] for columns in all_columns])

    unit = cast(Discrimination, study.protocols[all_columns[0]["group"]]).get_level_unit(
        curves[0][0].condition
    )
    labels = study.labels
    texts = {NOISE_PREFIX + cue: f"added {labels.format_name(cue)} noise" for cue in cue_names}
    labels = replace(
        labels,
        default_texts={**labels.default_texts, **texts},
        units={**labels.units, **dict.fromkeys(texts, unit)},
    )
    return CombinationTable(cue_names, rows, factors, unit, labels)


def _count_combinations(*tables: pd.DataFrame | pd.Series[Any]) -> int:
    """Return the number of distinct rows of `tables` side by side."""
    return len(
        pd.concat([pd.DataFrame(table) for table in tables], axis=1, ignore_index=True).drop_duplicates()
    )
