"""Thresholds and the measures derived from them. Every array has participants on its first axis."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import erfc

from sim import stats
from sim.core.arrays import FloatArray
from sim.protocols.ernst.design import DIRECTIONS, MAX_BIMODAL_LEVEL, MAX_LOG_RATIOS, MODALITIES
from sim.protocols.log import Log, MeasureKey, Measures
from sim.protocols.psychometric_counts import count_test_trials, replace_flagged_with_nan
from sim.stats.psychometric.counts import PsychometricCounts


def fit_jnds(log: Log, phase: str) -> FloatArray:
    """Return the JNDs [participant, modality], each with a separate lapse rate; NaN for a flagged fit."""
    counts = _count_trials(log, phase, "modality", MODALITIES)
    # Reshape the levels, hits and totals to [participant × modality, 1, level]: one fit per curve.
    jnds, _ = _fit_thresholds(*(array.reshape(len(MODALITIES) * len(array), 1, -1) for array in counts))
    return jnds.reshape(-1, len(MODALITIES))


def get_exclusion_reason(jnds: Sequence[float]) -> str:
    """Return why a participant with these `jnds` [modality] cannot continue, or an empty string."""
    for modality, jnd, max_log_ratio in zip(MODALITIES, jnds, MAX_LOG_RATIOS, strict=True):
        if math.isnan(jnd):
            return f"the {modality} JND could not be fitted"
        if MAX_BIMODAL_LEVEL * jnd > max_log_ratio:
            return f"{MAX_BIMODAL_LEVEL} {modality} JNDs do not fit the device's range"
    return ""


def compute_measures(log: Log) -> list[Measures]:
    """Return each participant's measures. The two directions of a test phase have one lapse rate.

    The directions are the trained (congruent) diagonal of the two cues and the other (incongruent) one. The
    asymmetry is the incongruent threshold minus the congruent one, and the interaction is its change from
    pretest to posttest.
    """
    jnds = fit_jnds(log, "normalization")
    pretest_counts = _count_trials(log, "pretest", "direction", DIRECTIONS)
    posttest_counts = _count_trials(log, "posttest", "direction", DIRECTIONS)
    pretest_thresholds, separate_log_likelihood = _fit_thresholds(*pretest_counts)
    posttest_thresholds, _ = _fit_thresholds(*posttest_counts)
    # Fit one pretest threshold to the trials of both directions.
    _, pooled_log_likelihood = _fit_thresholds(
        *(array.reshape(len(array), 1, -1) for array in pretest_counts)
    )
    # The thresholds are [participant, direction]: 0 is congruent, and 1 is incongruent.
    pretest_asymmetry = pretest_thresholds[:, 1] - pretest_thresholds[:, 0]
    posttest_asymmetry = posttest_thresholds[:, 1] - posttest_thresholds[:, 0]
    normalization_table = _tabulate_thresholds("normalization", "modality", MODALITIES, jnds)
    table = {
        **normalization_table,
        **_tabulate_thresholds("pretest", "direction", DIRECTIONS, pretest_thresholds),
        **_tabulate_thresholds("posttest", "direction", DIRECTIONS, posttest_thresholds),
        **_tabulate_thresholds("control", "modality", MODALITIES, fit_jnds(log, "control")),
        ("interaction", ()): posttest_asymmetry - pretest_asymmetry,  # Fig. 8, lower panel
        ("asymmetry", ()): pretest_asymmetry,
        # Likelihood ratio of two pretest thresholds against one. For χ² = 2 × the difference of the
        # log likelihoods, with one degree of freedom, the p-value is erfc(√(χ² / 2)).
        ("asymmetry_p", ()): erfc(np.sqrt(np.maximum(separate_log_likelihood - pooled_log_likelihood, 0))),
    }
    all_measures = Measures.from_table(table, log.participant_count)

    # Participants with a pretest are not checked, since another lab's day 1 may be in any units.
    has_pretest = pretest_counts.totals.any(axis=(1, 2))
    for participant_index in np.flatnonzero(~has_pretest):
        if reason := get_exclusion_reason(jnds[participant_index].tolist()):
            measures = all_measures[participant_index]
            measures.values = {key: measures.values[key] for key in normalization_table}
            measures.exclude(reason)
    return all_measures


def _count_trials(log: Log, phase: str, factor: str, factor_levels: Sequence[str]) -> PsychometricCounts:
    """Count the test trials of `phase`, with one curve for each of the `factor_levels`."""
    phase_log = log.where(phase=phase)
    curve_indices = phase_log.encode_column(factor, factor_levels)
    return count_test_trials(phase_log, "oddity", curve_indices, len(factor_levels), unsigned=True)


def _tabulate_thresholds(
    phase: str, factor: str, factor_levels: Sequence[str], thresholds: FloatArray
) -> dict[MeasureKey, FloatArray]:
    """Return each column of `thresholds` [participant, factor level] under its measure key."""
    return {
        ("threshold", (("phase", phase), (factor, level))): thresholds[:, index]
        for index, level in enumerate(factor_levels)
    }


def _fit_thresholds(
    levels: FloatArray, hits: FloatArray, totals: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the thresholds [fit, curve] and the log likelihoods [fit] of counts [fit, curve, level].

    `hits` of the `totals` oddity trials at `levels` were correct. The curves of one fit share a lapse rate. A
    threshold is NaN if its fit is flagged as unreliable.
    """
    fit = stats.fit_psychometric("oddity", levels, hits, totals)
    return replace_flagged_with_nan(fit.threshold, fit), fit.loglik
