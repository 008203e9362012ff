"""Staircases and QUEST+, each with a simulated participant, the lab's log and the threshold."""

from importlib.util import find_spec

import numpy as np
from scipy.special import ndtr

import sim
from benchmarks.timing import build_row, measure_cpu_s
from sim.simulation.batch import simulate_batch

TRIAL_COUNT = 60
LEVELS = np.arange(-8, 8.5, 0.5).tolist()
QUEST_SETTINGS = {"trials": TRIAL_COUNT, "threshold": [0.5, 10], "pse_within": 3}


def measure_track_s(tracks_per_participant, **protocol_overrides):
    """Return the CPU time per track of simulating and analysing two studies."""
    scenario = sim.load(
        "staircase", set={f"protocol.{key}": value for key, value in protocol_overrides.items()}
    )
    return measure_cpu_s(lambda: simulate_batch(scenario, range(2)).analyze_studies(), repeats=20) / (
        2 * scenario.cohort.n * tracks_per_participant
    )


def run_questplus_track():
    """Run one track with the questplus package."""
    from questplus import QuestPlus

    rng = np.random.default_rng(0)
    quest = QuestPlus(
        stim_domain={"intensity": LEVELS},
        param_domain={"mean": np.linspace(-3, 3, 31), "sd": np.geomspace(0.5, 10, 31), "lapse_rate": [0.01]},
        outcome_domain={"response": [True, False]},
        func="norm_cdf_2",
        stim_scale="linear",
    )
    for _ in range(TRIAL_COUNT):
        stimulus = quest.next_stim
        quest.update(stim=stimulus, outcome={"response": rng.random() < ndtr(stimulus["intensity"] / 3)})


def run_benchmarks():
    questplus_s = measure_cpu_s(run_questplus_track, repeats=5) if find_spec("questplus") else None
    single_track_s = measure_track_s(1, conditions={"clear": {}}, **{"staircase.start": 6})
    quest_s = measure_track_s(2, staircase=None, quest=QUEST_SETTINGS, levels=LEVELS)
    return [
        build_row(
            f"staircase track of {TRIAL_COUNT} trials",
            measure_track_s(4),
            note="four interleaved tracks a person",
        ),
        build_row(f"lone staircase track of {TRIAL_COUNT} trials", single_track_s, note="one track a person"),
        build_row(
            f"QUEST+ track of {TRIAL_COUNT} trials",
            quest_s,
            "questplus",
            questplus_s,
            "33 levels, 31 × 31 parameters",
        ),
    ]
