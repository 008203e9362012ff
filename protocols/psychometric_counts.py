"""The counts that psychometric functions are fitted to, and the measures that are taken from the fits."""

from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from sim.core.arrays import FloatArray
from sim.participants.tasks.intervals import Comparison
from sim.protocols.log import Log
from sim.protocols.scheduling.kernels import TEST, TRIAL_KINDS
from sim.stats import PsychometricFit
from sim.stats.psychometric.counts import PsychometricCounts, aggregate_counts

FlaggedPse = Annotated[
    Literal["keep", "drop"],
    Field(description="A PSE or PSS that the trials determine, on a curve whose slope they do not."),
]


def count_test_trials(
    log: Log, task: Comparison, curve_indices: NDArray[Any], curve_count: int, *, unsigned: bool = False
) -> PsychometricCounts:
    """Count the test trials [participant, curve, level]. With `unsigned`, pool levels of opposite sign.

    A trial whose entry in `curve_indices` is -1 is ignored. A hit is a correct response in oddity, and in
    2IFC the response that the comparison is greater.
    """
    outcomes = log["correct"] if task == "oddity" else log["response"] == log["comparison_interval"]
    is_counted = (log.encode_column("kind", TRIAL_KINDS) == TEST) & (curve_indices >= 0)
    flat_curve_indices = log.participant_indices * curve_count + curve_indices
    levels = log["level"].astype(float, copy=False)
    is_hit = outcomes != 0
    if not is_counted.all():
        rows = np.flatnonzero(is_counted)
        flat_curve_indices = flat_curve_indices.take(rows)
        levels = levels.take(rows)
        is_hit = is_hit.take(rows)
    if unsigned:
        levels = abs(levels)
    return aggregate_counts((log.participant_count, curve_count), flat_curve_indices, levels, is_hit)


def replace_flagged_with_nan(values: FloatArray, fit: PsychometricFit) -> FloatArray:
    """Return `values` with NaN for each curve that `fit` flags.

    For example, any small threshold fits a curve without errors equally well.
    """
    return np.where(fit.flag == 0, values, np.nan)


def select_pses(fit: PsychometricFit, flagged_pse: FlaggedPse) -> FloatArray:
    """Return the points of subjective equality `fit.pse`, with NaN where the trials do not determine them.

    With `flagged_pse="drop"`, every curve that `fit` flags as unreliable gets NaN. With `keep`, a flagged
    curve retains a PSE that its trials determine.
    """
    if flagged_pse == "drop":
        return replace_flagged_with_nan(fit.pse, fit)
    return np.where(fit.find_determined_pses(), fit.pse, np.nan)


def compute_accuracy(
    task: Comparison, offsets: FloatArray, hits: FloatArray, totals: FloatArray
) -> FloatArray:
    """Return the proportion correct over the last axis. `offsets` are the levels minus the standard.

    In 2IFC, a comparison that equals the standard has no correct response and is not counted.

    `totals` counts the trials at each level, and `hits` the correct responses in oddity, or in 2IFC the
    responses that the comparison is greater.
    """
    correct_counts = hits
    if task == "2ifc":
        totals = totals * (offsets != 0)
        correct_counts = np.where(offsets > 0, hits, totals - hits) * (offsets != 0)
    with np.errstate(invalid="ignore"):
        return np.asarray(correct_counts.sum(axis=-1) / totals.sum(axis=-1))
