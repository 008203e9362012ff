"""The benchmark's formula for power, against `sim.power` and against resampling of real trials."""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import stats

import sim
from benchmarks.predicted_power.contrasts import ALPHA, compute_effect_sizes, compute_power
from benchmarks.predicted_power.scoring import simulate_contrasts, split_trials, tabulate_power

TRIAL_COUNT = 8
STUDY_SIZES = [6, 10, 16, 24]
STUDY_COUNT = 500


def compare_with_power_command():
    """Return the formula's power minus that of `sim.power`, for adjacent levels of Hellmann et al."""
    split = split_trials("hellmann", 1 / 2, seed=0)
    scenario = split.fit_pilot()
    effect_sizes = compute_effect_sizes(simulate_contrasts(scenario, split), TRIAL_COUNT).abs()
    levels = sorted(set(split.pilot["level"]))
    tests = [
        {
            "name": f"pair_{index}",
            "test": "t",
            "measure": "accuracy",
            "first": {"condition": f"at {first}"},
            "second": {"condition": f"at {second}"},
        }
        for index, (first, second) in enumerate(pairwise(levels))
    ]
    overrides = {
        "protocol.conditions": {f"at {level}": {"levels": [-level, level]} for level in levels},
        "protocol.repetitions": TRIAL_COUNT // 2,
        "protocol.lapse": 0,
        "analysis": tests,
        "uncertainty": None,
    }
    table = sim.power(sim.load(scenario, set=overrides), STUDY_SIZES, reps=STUDY_COUNT, workers=1).table
    simulated_powers = table.pivot_table("power", "test", "n").to_numpy()
    pair_sizes = [effect_sizes["2ifc", "all", first, "all", second] for first, second in pairwise(levels)]
    return (compute_power(np.array(pair_sizes)[:, None], np.array(STUDY_SIZES)) - simulated_powers).ravel()


def compare_with_resampling():
    """Return the formula's power minus that of resampling, in the held-out half of Chen et al.

    Participants are drawn with replacement, and their trials without.
    """
    split, rng = split_trials("chen1", 1 / 2, seed=0), np.random.default_rng(0)
    designs = tabulate_power(split.summarize_trials(split.held_out), {}).query("trial_count == @TRIAL_COUNT")
    scores = split.data_set.score_trials(split.held_out)
    responses = {  # [participant, trial], by display and level
        condition: np.stack([values for _, values in rows.groupby("participant")["score"]])
        for condition, rows in scores.groupby(["display", "level"])
    }
    errors = []
    for design in designs.itertuples():
        first = responses[design.first_display, design.first_level]
        second = responses[design.second_display, design.second_level]
        indices = rng.integers(len(first), size=(STUDY_COUNT * 4, design.n))
        first_means, second_means = (
            rng.permuted(values[indices], axis=2)[..., :TRIAL_COUNT].mean(axis=2)
            for values in (first, second)
        )
        test = stats.ttest_rel(first_means, second_means, axis=1)
        has_real_direction = test.statistic * (first.mean() - second.mean()) > 0
        errors.append(design.real - np.mean((test.pvalue < ALPHA) & has_real_direction))
    return np.array(errors)


def check_formula():
    """Summarise the formula's errors against each reference."""
    errors_by_reference = {"sim.power": compare_with_power_command(), "resampling": compare_with_resampling()}
    rows = [
        (reference, len(errors), errors.mean(), abs(errors).mean(), abs(errors).max())
        for reference, errors in errors_by_reference.items()
    ]
    return pd.DataFrame(rows, columns=["reference", "designs", "mean_error", "mae", "max_absolute_error"])
