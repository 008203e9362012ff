"""A factor that only names stimuli changes no measure, and every baseline is found by one rule."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import sim

LAGS = {"sound": [-9, -4, -1, 1, 4, 9]}
PAIRS = {"sound": [-6, 0, 6], "light": [-6, 0, 6]}
CUE_VALUES = {
    "localise": {"sound": [-6, 0, 6]},
    "localise sound": PAIRS,
    "unity": PAIRS,
    "left_right": LAGS,
    "order": LAGS,
    "simultaneity": {"sound": [-24, -12, -6, 0, 6, 12, 24]},
    "detect": {"sound": [0, 3, 6]},
}


def build_scenario(cue_values, trial_types, factors=None, repetitions=20, **protocol):
    return {
        "cohort": {"n": 4},
        "participant": {
            "observer": "independent",
            "position": {"sd": 5},
            "cues": {cue: {"noise": 4} for cue in cue_values},
        },
        "protocol": {
            "kind": "questions",
            "cues": {cue: {"values": values} for cue, values in cue_values.items()},
            "trial_types": trial_types,
            "factors": factors or {},
            "scale": {"low": -40, "high": 40},
            "repetitions": repetitions,
        }
        | protocol,
    }


def build_level_per_stimulus(cue_values):
    return {
        f"s{index}": {"values": {cue: [value] for cue, value in zip(cue_values, values, strict=True)}}
        for index, values in enumerate(product(*cue_values.values()))
    }


def assert_same_results(labelled_results, unlabelled_results):
    measures = labelled_results.measures[labelled_results.measures["label"].isna()].reset_index(drop=True)
    pd.testing.assert_frame_equal(
        measures[unlabelled_results.measures.columns], unlabelled_results.measures, check_dtype=False
    )
    p_values = labelled_results.tests.set_index("test")["p"]
    assert p_values[unlabelled_results.tests["test"]].tolist() == pytest.approx(
        unlabelled_results.tests["p"].tolist()
    )


@pytest.mark.parametrize("ask", CUE_VALUES)
def test_naming_factor_changes_no_measure_or_default_test(ask):
    cue_values = CUE_VALUES[ask]
    trial_types = {"trial": {"ask": ask}}
    noise_factor = {"room": {"quiet": {}, "noisy": {"noise": {"sound": 2}}}}
    factors = noise_factor | {"label": build_level_per_stimulus(cue_values)}
    labelled_results = sim.run(build_scenario(cue_values, trial_types, factors, confidence=3), workers=1)
    unlabelled_scenario = build_scenario(cue_values, trial_types, noise_factor, confidence=3)
    unlabelled_results = sim.analyze(
        unlabelled_scenario, labelled_results.trials.drop(columns="label"), reps=0
    )
    assert_same_results(labelled_results, unlabelled_results)
    assert labelled_results.tests["p"].notna().all()


def test_naming_factor_preserves_the_race_model_test():
    cue_values = {"sound": [0, 40], "light": [0, 40]}
    trial_types = {"trial": {"ask": "react"}}
    factors = {"label": build_level_per_stimulus(cue_values)}
    labelled_results = sim.run(build_scenario(cue_values, trial_types, factors, deadline_s=2), workers=1)
    unlabelled_scenario = build_scenario(cue_values, trial_types, deadline_s=2)
    assert_same_results(
        labelled_results,
        sim.analyze(unlabelled_scenario, labelled_results.trials.drop(columns="label"), reps=0),
    )


CONFLICT = {"ask": "localise sound", "values": {"sound": [-6], "light": [6]}}
AGREEMENT = {"ask": "localise sound", "disparity": 0}


@pytest.mark.parametrize(
    ("trial_types", "factors"),
    [
        ({"trial": {"ask": "localise sound"}}, {"label": build_level_per_stimulus(PAIRS)}),
        ({"conflict": CONFLICT, "agreement": AGREEMENT | {"by": []}}, {"attention": ["ear", "eye"]}),
        (
            {"trial": {"ask": "localise sound", "values": {"sound": [6]}}},
            {
                "size": {
                    "none": {"disparity": 0},
                    "near": {"disparity": [6, 9]},
                    "far": {"disparity": [9, 12]},
                }
            },
        ),
    ],
)
def test_independent_observer_has_no_bias_at_any_level(trial_types, factors):
    scenario = build_scenario(PAIRS, trial_types, factors, repetitions=400)
    if "size" in factors:  # one position has no slope, so the prior's attraction is measured on single cues
        scenario["protocol"]["trial_types"]["alone"] = {"cues": "sound", "ask": "localise", "by": []}
    measures = sim.run(scenario | {"analysis": []}, workers=1).measures.query("measure == 'bias'")
    means = measures.groupby([*factors, "disparity"], dropna=False)["value"].mean()
    assert len(means) >= 4
    assert np.abs(means).max() < 0.06


def test_each_strength_uses_the_catch_trials_of_another_level():
    factors = {"label": build_level_per_stimulus({"sound": [0, 3, 6]})}
    results = sim.run(build_scenario({"sound": [0]}, {"trial": {"ask": "detect"}}, factors), workers=1)
    yes_counts = results.trials.groupby(["label", "participant"], observed=True)["response"].sum()
    z_scores = norm.ppf((yes_counts.unstack() + 0.5) / 21)
    d_prime = results.measures.query("measure == 'd_prime' and label == 's2'")["value"]
    assert np.allclose(d_prime, z_scores[2] - z_scores[0])
