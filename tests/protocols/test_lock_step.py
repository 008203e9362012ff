"""A participant's results are identical in a batch and alone."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sim
from sim.participants.observers import OBSERVERS
from sim.protocols.trials_table import build_trials_table
from sim.simulation.participants import ParticipantId, simulate_participant, simulate_participants

EXAMPLES = Path(__file__).parents[2] / "examples"
QUEST = {"trials": 8, "threshold": [0.5, 12], "pse_within": 9}
DESIGNS = [
    ("ernst_2007", {"protocol.repetitions": 6, "protocol.train.trials": 20, "protocol.train.break_s": 2000}),
    ("ernst_2007", {"protocol.repetitions": 4, "participant.cues.luminance.noise": 0.27}),  # dismisses some
    ("cue_conflict", {"protocol.repetitions": 3, "protocol.catch": 0.2}),
    ("cue_conflict", {"protocol.quest": QUEST}),
    ("staircase", {"protocol.staircase.trials": 5, "protocol.staircase.reversals": 6}),  # of unequal length
]


def assert_batch_invariance(scenario):
    participant_ids = [
        ParticipantId(0, study_index, index) for study_index, index in product((3, 4), range(2))
    ]
    assert scenario.protocol.max_batch_size > len(participant_ids)
    batch = simulate_participants(
        [(scenario, participant_id) for participant_id in participant_ids], keep_logs=True
    )
    for participant_id, batched in zip(participant_ids, batch, strict=True):
        unbatched = simulate_participant(scenario, participant_id)
        assert batched.hours == unbatched.hours
        assert batched.measures.exclusion_reason == unbatched.measures.exclusion_reason
        np.testing.assert_equal(batched.measures.values, unbatched.measures.values)
        assert build_trials_table([("", "", batched.log)]).equals(
            build_trials_table([("", "", unbatched.log)])
        )


@pytest.mark.parametrize(("name", "overrides"), DESIGNS)
@settings(max_examples=3)
@given(observer=st.sampled_from(list(OBSERVERS)), fatigue=st.sampled_from([0.3, 0]))
def test_builtin_observers_are_batch_invariant(name, overrides, observer, fatigue):
    participant_overrides = {"participant.observer": observer, "participant.fatigue_per_hour": fatigue}
    assert_batch_invariance(sim.load(name, set=overrides | participant_overrides))


def test_plugin_participant_is_batch_invariant():
    assert_batch_invariance(sim.load(EXAMPLES / "fading.yaml", set={"protocol.staircase.trials": 12}))
