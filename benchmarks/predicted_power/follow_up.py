"""Experiment 1 of Chen et al. (2018) as the pilot of their experiment 2."""

import numpy as np
from scipy import stats

import sim
from benchmarks.predicted_power.contrasts import ALPHA
from benchmarks.predicted_power.data_sets import DATA_SETS

STUDY_SIZES = [8, 12, 16]
STUDY_COUNT = 1000
RESAMPLE_COUNT = 20_000
PSE_TEST = {
    "name": "pse",
    "test": "t",
    "measure": "pse",
    "first": {"condition": "70"},
    "second": {"condition": "-70"},
}


def resample_pse_power(name):
    """Return the power of PSE_TEST at STUDY_SIZES, by resampling the participants of the data set `name`."""
    curves = sim.psychometric(
        DATA_SETS[name].read_trials(),
        task="2ifc",
        level="level",
        response="response",
        subject="participant",
        condition="condition",
    )
    pses = curves.astype({"condition": str}).pivot_table("pse", "subject", "condition")
    differences, rng = pses["70"] - pses["-70"], np.random.default_rng(0)
    samples = (rng.choice(differences, (RESAMPLE_COUNT, size)) for size in STUDY_SIZES)
    return [(stats.ttest_1samp(sample, 0, axis=1).pvalue < ALPHA).mean() for sample in samples]


def compare_follow_up():
    """Return the power and assurance that a fit of experiment 1 predicts, beside both resampled powers."""
    pilot = DATA_SETS["chen1"]
    scenario = pilot.fit_trials(pilot.read_trials()).scenario
    table = sim.power(scenario, STUDY_SIZES, set={"analysis": [PSE_TEST]}, reps=STUDY_COUNT, workers=1).table
    return table[["n", "power", "assurance", "effect"]].assign(
        corrected=scenario.discrepancy is not None,
        experiment_1=resample_pse_power("chen1"),
        experiment_2=resample_pse_power("chen2"),
    )
