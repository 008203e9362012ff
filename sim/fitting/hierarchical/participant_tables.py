"""Each participant's estimates from the hierarchical model, flagged where their trials are uninformative."""

import logging

import numpy as np
import pandas as pd

from sim.core.arrays import FloatArray
from sim.core.formatting import format_list
from sim.fitting.hierarchical.design import InferredDesign
from sim.fitting.hierarchical.posterior_summary import QUANTILES, DrawsByFamily
from sim.stats import Flag, fit_psychometric, psychometric_curve
from sim.tables import CountTable

MAX_STANDARD_ERROR = 0.35  # of a log threshold: its 95% interval then spans a factor of 4
POORLY_CONSTRAINED = Flag.POORLY_CONSTRAINED.label

logger = logging.getLogger(__name__)


def build_curve_table(
    counts: CountTable, design: InferredDesign, posterior: DrawsByFamily, fixed_lapse: float | None
) -> pd.DataFrame:
    """Return the psychometric function's parameters, with a row for each participant and condition.

    `posterior` has the draws of each parameter family: threshold, PSE and, unless `fixed_lapse` gives it, the
    lapse rate. Each has its posterior median and 95% interval. `own_threshold` is fitted to that
    participant's trials alone, and `flag` marks a curve that those trials constrain poorly.
    """
    levels = design.to_curve_levels(counts.levels)
    trial_counts = counts.totals.sum(axis=2)
    columns: dict[str, object] = {"trials": trial_counts.astype(int)}
    for family, draws in posterior.items():
        # Over the draws and chains of the only study: [median or low or high, participant, condition].
        quantiles = np.quantile(draws.participant_values[:, :, 0], QUANTILES, axis=(0, 1))
        # Lapse rates (at most 1) and thresholds are sampled as logarithms, and PSEs as they are.
        if family == "lapse":
            quantiles = np.exp(np.minimum(quantiles, 0))
        elif family == "threshold":
            quantiles = np.exp(quantiles)
        columns[family], columns[f"{family}_low"], columns[f"{family}_high"] = quantiles
    if fixed_lapse is not None:
        columns["lapse"] = fixed_lapse

    separate_fits = fit_psychometric(counts.task, levels, counts.hits, counts.totals, fixed_lapse)
    # The Fisher information is the inverse of the squared standard error.
    is_imprecise = posterior["threshold"].information[0] < MAX_STANDARD_ERROR**-2
    is_extrapolated = separate_fits.threshold > _compute_half_ranges(counts, levels)
    is_flagged = (separate_fits.flag != Flag.OK) | is_imprecise | is_extrapolated
    columns["own_threshold"] = separate_fits.threshold
    columns["flag"] = np.where(is_flagged, POORLY_CONSTRAINED, "")

    participant_indices, condition_indices = np.nonzero(trial_counts)
    row_values = {
        "participant": np.array(counts.subjects)[participant_indices],
        "condition": np.array(counts.conditions)[condition_indices],
    }
    for name, column_values in columns.items():
        row_values[name] = np.broadcast_to(np.asarray(column_values), trial_counts.shape)[
            participant_indices, condition_indices
        ]
    return pd.DataFrame(row_values)


def _compute_half_ranges(counts: CountTable, levels: FloatArray) -> FloatArray:
    """Return how far `levels` extend from the middle of each curve: [participant, condition].

    For oddity, `levels` are relative to the standard, which is the middle. Levels without trials are ignored.
    """
    min_levels = levels.min(axis=2, where=counts.totals > 0, initial=np.inf)
    max_levels = levels.max(axis=2, where=counts.totals > 0, initial=-np.inf)
    if counts.task == "oddity":
        return np.asarray(np.maximum(-min_levels, max_levels))
    return np.asarray((max_levels - min_levels) / 2)


def build_participant_table(
    curves: pd.DataFrame, design: InferredDesign, threshold_ratios: FloatArray
) -> pd.DataFrame:
    """Return a row for each participant in `curves`, with the traits that a run's participants.csv has.

    `curves` has a row for each participant and condition. `threshold_ratios` [condition] are thresholds
    divided by the noise SD. Participants with a flagged curve are logged in a warning.
    """
    table = curves.groupby("participant", sort=False).agg(
        group=("condition", "first"), trials=("trials", "sum"), lapse=("lapse", "first")
    )
    group_names = [group_name for group_name, _condition in design.split_condition_names()]
    table["group"] = table["group"].map(dict(zip(design.conditions, group_names, strict=True)))
    for condition, cue, ratio in zip(design.conditions, design.cues, threshold_ratios, strict=True):
        condition_curves = curves[curves["condition"] == condition].set_index("participant")
        table[f"cues.{cue}.noise"] = condition_curves["threshold"] / ratio
        if "pse" in condition_curves:
            table[f"cues.{cue}.bias"] = condition_curves["pse"] - design.standard

    flagged_curves = curves[curves["flag"] != ""]
    flagged_conditions = flagged_curves.groupby("participant", sort=False)["condition"].agg(", ".join)
    flags = f"{POORLY_CONSTRAINED} in " + flagged_conditions.astype(str)
    table["flag"] = flags.reindex(table.index, fill_value="")
    if len(flagged_conditions):
        logger.warning(
            "Poorly constrained by their own trials, so shrunk towards the population: %s. See curves.csv.",
            format_list(f"{name} ({conditions})" for name, conditions in flagged_conditions.items()),
        )
    return table.reset_index()


def build_hit_rate_table(counts: CountTable, design: InferredDesign, curves: pd.DataFrame) -> pd.DataFrame:
    """Return the observed and fitted hit rate for each participant, condition and level.

    `curves` has the fitted threshold, PSE and lapse rate of each participant and condition with trials.
    """
    has_curve = counts.totals.sum(axis=2) > 0  # [participant, condition], in the order of `curves`
    has_trials = counts.totals > 0
    # The row of `curves` for each level with trials.
    curve_indices, _level_indices = np.nonzero(has_trials[has_curve])
    rows = curves.iloc[curve_indices].reset_index(drop=True)
    levels = counts.levels[has_trials]
    totals = counts.totals[has_trials]
    fitted_rates = psychometric_curve(
        counts.task, design.to_curve_levels(levels), rows["threshold"], rows.get("pse", 0.0), rows["lapse"]
    )
    return rows[["participant", "condition"]].assign(
        level=levels,
        trials=totals.astype(int),
        observed=counts.hits[has_trials] / totals,
        fitted=fitted_rates,
    )
