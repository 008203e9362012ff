"""`fit` of a scenario to its claims."""

import json

import numpy as np
import pytest
from scipy.special import ndtr

import sim
from sim.fitting.calibration.estimator import build_calibration_update
from sim.fitting.estimate import NormalizedEstimate
from sim.fitting.parameter_space import ParameterSpace
from tests.sim.fitting.two_cue_scenario import NOISE_KEY, build_two_cue_scenario


def test_calibration_matches_the_closed_form(cli, tmp_path):
    """Accuracy at ±2 is Φ(2 / (σ √2)); a claim's `set` takes precedence over a fitted key."""
    claim = {"claim": "Accuracy", "role": "calibrated", "measure": "accuracy", "among": "all"}
    claim |= {"where": {"condition": "x"}}
    noise_claim = claim | {"published": float(0.05 + 0.9 * ndtr(2 / 1.2 / 2**0.5))}
    lapse_claim = claim | {"set": {NOISE_KEY: 0.01}, "published": 0.95}
    overrides = {
        "protocol.levels": [8, 12],
        "participant.cues.x.bias": 0,
        "expect": [noise_claim, lapse_claim],
        "calibrate": {NOISE_KEY: {"low": 0.3, "high": 5}, "participant.lapse": {"low": 0, "high": 0.3}},
    }
    (tmp_path / "s.yaml").write_text(json.dumps(build_two_cue_scenario(**overrides).to_dict()))
    process = cli("fit", "--scenario", "s.yaml", "--reps", 300, "--workers", 1, "--out", "fitted", "--json")
    assert [row["estimate"] for row in json.loads(process.stdout)] == pytest.approx([1.2, 0.1], rel=0.08)
    scenario = sim.load(tmp_path / "fitted/scenario.yaml")
    assert (
        list(scenario.calibrate) == list(scenario.uncertainty.estimates) == [NOISE_KEY, "participant.lapse"]
    )
    assert sim.compare(scenario, reps=20, workers=1).table["holds"].all()


def test_previous_smallest_effect_does_not_rescale_the_estimates():
    cue = {"noise": {"dist": "lognormal", "median": 2, "log_sd": 0.3}}
    sample = {"people": 8, "errors": {"cues.x.noise": 0.1, "cues.y.noise": 0.1}}
    overrides = {
        "participant.cues": {"x": cue, "y": cue},
        "uncertainty": {"smallest_effect": 1.1, "samples": [sample]},
        "calibrate": {f"{NOISE_KEY}.median": {"low": 1, "high": 16}},
    }
    scenario = build_two_cue_scenario(**overrides)
    space = ParameterSpace.from_scenario(scenario)
    point = np.array([0.5])
    estimate = NormalizedEstimate(point, point - 0.1, point + 0.1, np.array([[0.01]]), point[None])
    fitted_cues = build_calibration_update(scenario, space, estimate).to_scenario().participant.cues
    assert fitted_cues["x"].noise.median == 4
    assert fitted_cues["y"] == scenario.participant.cues["y"]
