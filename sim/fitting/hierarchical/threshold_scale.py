"""The simulated observer's psychometric function, and the ratio of its threshold to its noise."""

import numpy as np

from sim.core.arrays import FloatArray
from sim.fitting.hierarchical.design import InferredDesign
from sim.participants.cues.theory import ODDITY_JND_IN_SDS
from sim.protocols.psychometric import compute_hit_probability
from sim.stats import fit_psychometric
from sim.stats.psychometric.hierarchical_sampler import PsychometricFunction

NOMINAL_THRESHOLD_RATIOS = {"2ifc": 2**0.5, "oddity": ODDITY_JND_IN_SDS}  # a threshold over the noise's SD
ODDITY_RATIO_BOUNDS = (1.9, 2.3)  # beyond these, the levels miss the rising part of the curve


def make_observer_curve(task: str) -> PsychometricFunction:
    """Return the simulated observer's hit probability as a function of a distance and a lapse rate.

    The distance from the standard is in nominal thresholds, each `NOMINAL_THRESHOLD_RATIOS[task]` noise SDs.
    Fitting this function, and not a generic one, makes the simulated trials resemble the fitted ones.
    """
    nominal_ratio = NOMINAL_THRESHOLD_RATIOS[task]
    return lambda distance, lapse: compute_hit_probability(task, distance * nominal_ratio, lapse)


def compute_threshold_ratios(design: InferredDesign, noise_sds: FloatArray, lapse: float) -> FloatArray:
    """Return the threshold that `fit_psychometric` finds in each condition, divided by `noise_sds`.

    For 2IFC the ratio is constant. For oddity it depends on the levels, because the fitted Gaussian error
    curve differs slightly from the curve of the simulated observer's triangular decision rule.
    """
    task = design.task
    if task == "2ifc":
        return np.full(len(noise_sds), NOMINAL_THRESHOLD_RATIOS[task])
    offsets = np.full((len(design.levels), max(map(len, design.levels))), np.nan)  # [condition, level]
    for condition_index, condition_offsets in enumerate(design.level_offsets):
        offsets[condition_index, : len(condition_offsets)] = condition_offsets
    # Fit the expected hits in 1000 trials at each level. NaN pads a condition that has fewer levels.
    totals = np.where(np.isnan(offsets), 0, 1000.0)
    expected_hits = totals * compute_hit_probability(task, np.nan_to_num(offsets) / noise_sds[:, None], lapse)
    ratios = fit_psychometric(task, offsets, expected_hits[None], totals, lapse).threshold[0] / noise_sds
    return np.asarray(np.nan_to_num(ratios, nan=ODDITY_JND_IN_SDS).clip(*ODDITY_RATIO_BOUNDS))
