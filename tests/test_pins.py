"""The built-in scenarios, pinned by seed and in distribution. `python -m tests.test_pins` updates them."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sim
from sim.scenario.discovery import BUILTIN_SCENARIOS

PINS = Path(__file__).with_name("pins") / "runs.json"
REPS = {"ernst_2007": 200, "cue_conflict": 40, "metamers": 40, "staircase": 40}
REPS |= {"yildirim_jacobs_2013": 10, "mvh_simulation": 5, "newly_sighted": 6}
REPS |= {"redundant_signals": 4, "drugowitsch_2014": 12}
REPS |= dict.fromkeys(["acerbi_2018", "binding_window", "detection", "recalibration", "ventriloquism"], 40)
SINGLE_GROUP_SCENARIOS = {"v_h", "vs_h", "h_v"}  # yildirim_jacobs_2013 has their claims


def compute_checksum(column):
    """A weighted sum, which rounding barely moves, but which changes with any value or with their order."""
    if not pd.api.types.is_numeric_dtype(column):
        column = pd.Series(pd.factorize(column.astype(str), sort=True)[0])
    weights = np.arange(1, len(column) + 1) * math.sqrt(2) % 1 + 1
    return float(column.to_numpy(float, na_value=-1) @ weights)


def compute_pin(name):
    result = sim.run(name, set={"cohort.n": 3}, workers=1)
    return {
        "trials": len(result.trials),
        "responses": compute_checksum(result.trials["response"]),
        "mean_measure": result.measures["value"].mean(),
        "mean_p": result.tests["p"].fillna(1).mean() if len(result.tests) else 1,
    }


@pytest.mark.parametrize("name", BUILTIN_SCENARIOS)
def test_seed_gives_the_pinned_run(name):
    assert compute_pin(name) == pytest.approx(json.loads(PINS.read_text())[name], rel=0, abs=1e-5)


def test_checksum_ignores_rounding_but_detects_one_response():
    responses = pd.Series(np.random.default_rng(0).normal(0, 10, 10_000))
    checksum = pytest.approx(compute_checksum(responses), rel=0, abs=1e-5)
    assert compute_checksum(responses * (1 + 1e-13)) == checksum
    assert compute_checksum(responses + 1e-4 * (responses.index == 5000)) != checksum
    assert compute_checksum(responses[::-1]) != checksum


def test_every_scenario_with_claims_is_compared():
    assert {
        name for name in BUILTIN_SCENARIOS if sim.load(name).expect
    } == REPS.keys() | SINGLE_GROUP_SCENARIOS


@pytest.mark.slow
@pytest.mark.parametrize("name", REPS)
def test_headline_claims_hold(name):
    sim.compare(name, reps=REPS[name], workers=1).assert_holds()


@pytest.mark.slow
def test_ernst_claims_fail_without_learning():
    assert not sim.compare("ernst_2007", reps=40, set={"participant.coupling.learning_rate": 0}).holds


if __name__ == "__main__":
    PINS.write_text(json.dumps({name: compute_pin(name) for name in BUILTIN_SCENARIOS}, indent=1) + "\n")
