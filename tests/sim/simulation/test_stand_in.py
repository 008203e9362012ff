import numpy as np
import pytest

import sim
from sim.core.errors import InputError
from sim.simulation.participants import ParticipantId, create_participant, run_protocol


def test_stand_in_responds_like_same_participant_in_run():
    overrides = {"participant.fatigue_per_hour": 1, "protocol.repetitions": 2}
    scenario = sim.load("cue_conflict", set=overrides)
    participant = create_participant(scenario, ParticipantId(participant_index=2))[0]
    respond = participant.respond
    presented_runs = []

    def record_and_respond(trials):
        presented_runs.append(trials)
        return respond(trials)

    participant.respond = record_and_respond
    expected = run_protocol(scenario, ParticipantId(participant_index=2), participant).log["response"] - 1

    stand_in = sim.StandIn("cue_conflict", 2, set=overrides)
    answers = []
    for values, noise in zip(presented_runs[0].values, presented_runs[0].noise, strict=True):
        cues = {
            name: cue_values
            for name, cue_values in zip(("seen", "felt"), values.T, strict=True)
            if np.isfinite(cue_values[0])
        }
        answers.append(stand_in.judge(cues, noise={"seen": noise[0]}))
    assert answers == expected.tolist()


def test_stand_in_learns_categories_from_feedback():
    objects = sim.load("v_h").protocol.stimuli.load_objects()
    participant = sim.StandIn("v_h")
    is_correct = []
    for object_index in np.random.default_rng(0).permutation(np.tile(np.flatnonzero(objects.is_familiar), 6)):
        is_correct.append(
            participant.categorize(objects.shapes[object_index], 4, "visual", 8, feedback=True)
            == objects.category_indices[object_index]
        )
        participant.feedback(is_correct[-1])
    assert np.mean(is_correct[-40:]) > 0.7


@pytest.mark.parametrize(
    ("cues", "options", "message"),
    [
        ({"sean": [0, 1]}, {}, "did you mean 'seen'"),
        ({"seen": [0, 1], "felt": [0, 1, 2]}, {}, "a value for every interval"),
        ({}, {}, "one or more cues"),
        ({"seen": [0]}, {}, "2 or 3 intervals"),
        ({"seen": [0, np.nan]}, {}, "in all its intervals"),
        ({"seen": [0, 1]}, {"noise": {"seen": np.nan}}, "finite"),
        ({"seen": [0, 1]}, {"asynchrony_s": np.inf}, "finite"),
    ],
)
def test_judge_rejects_invalid_trial(cues, options, message):
    with pytest.raises(InputError, match=message):
        sim.StandIn("cue_conflict").judge(cues, **options)


@pytest.mark.parametrize(
    ("cues", "noise"),
    [
        ([0, 2], None),
        ({"size": 2}, None),
        ({"size": ["small", "large"]}, None),
        ({"size": [[0], [1, 2]]}, None),
        ({"size": [0, 2]}, 3),
    ],
)
def test_judge_error_shows_expected_argument_form(cues, noise):
    with pytest.raises(InputError, match="as in judge"):
        sim.StandIn("staircase").judge(cues, noise=noise)


def test_stand_in_answers_follow_model():
    parameters = {
        "observer": "full_fusion",
        "lapse": 0,
        "position": None,
        "cues.auditory.noise": 6,
        "cues.visual.noise": 1,
    }
    participant = sim.StandIn(
        "ventriloquism", set={f"participant.{key}": value for key, value in parameters.items()}
    )
    cues = {"visual": 10, "auditory": 0}
    questions = ["localise visual", "unity", "localise auditory"]
    responses = np.array(
        [
            [answer.response for answer in participant.answers(questions, cues, reliability="low")]
            for _ in range(300)
        ]
    )
    assert responses.mean(axis=0) == pytest.approx([5, 0.49, 5], rel=0.15)
    assert np.corrcoef(responses[:, 0], responses[:, 2])[0, 1] > 0.99  # both use the same measurements
    assert participant.answer("localise", {"visual": -20}, reliability="high").response == pytest.approx(
        -20, abs=4
    )
    assert sim.StandIn("detection").answer("detect", {"present": 9}, condition="alone") == (1, None, 4)


@pytest.mark.parametrize(
    ("question", "cues", "levels", "message"),
    [
        ("localise", {"visual": 0}, {}, "needs its reliability"),
        ("localise", {"visual": 0}, {"reliability": "lo"}, "did you mean 'low'"),
        ("localise", {"visual": 0}, {"blur": "low"}, "no factor 'blur'"),
        ("localise", {"visual": 0, "auditory": 0}, {"reliability": "low"}, "which cue is meant"),
        ("localise", {"auditory": [0, 1]}, {}, "a number for each cue"),
        ("unity", {"auditory": 0}, {}, "needs 2 cues"),
        ("order", {"auditory": 0}, {}, "does not ask order"),
    ],
)
def test_answer_rejects_invalid_question(question, cues, levels, message):
    with pytest.raises(InputError, match=message):
        sim.StandIn("ventriloquism").answer(question, cues, **levels)


@pytest.mark.parametrize("participant_index", [-1, "0", 1.5, True])
def test_invalid_participant_index_is_rejected(participant_index):
    with pytest.raises(InputError, match=f"^`place` must be .* not {participant_index!r}$"):
        sim.StandIn("staircase", place=participant_index)


@pytest.mark.parametrize("duration_s", [0, -1, "4", None, True, np.nan, np.inf])
def test_invalid_trial_duration_is_rejected(duration_s):
    with pytest.raises(InputError, match=f"^`trial_s` must be .* not {duration_s!r}$"):
        sim.StandIn("staircase", trial_s=duration_s)


@pytest.mark.parametrize("duration_s", [-1, "60", np.nan, np.inf])
def test_invalid_rest_duration_is_rejected(duration_s):
    with pytest.raises(InputError, match=f"^`seconds` must be .* not {duration_s!r}$"):
        sim.StandIn("staircase").rest(duration_s)


def test_numpy_scalars_and_zero_rest_are_accepted():
    participant = sim.StandIn("staircase", place=np.int64(1), trial_s=np.float32(2))
    participant.rest(0)
    assert participant.traits == sim.StandIn("staircase", place=1).traits
