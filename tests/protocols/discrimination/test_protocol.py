import numpy as np
import pytest

import sim
from sim.core.errors import InputError

LEVELS = [-8, -4, -2, -1, 1, 2, 4, 8]
NOISE_CONDITIONS = {"clear": {}, "noisy": {"noise": {"size": 2}}}
TWO_CUES = {"size": {"unit": "mm"}, "felt": {"modality": "haptic", "unit": "mm"}}


def build_scenario(participant_count=12, participant=None, **overrides):
    cues = {"size": {"noise": 1.5}, "felt": {"noise": 1.5}}
    protocol = {"kind": "discrimination", "task": "2ifc", "cues": {"size": {}}, "levels": LEVELS}
    return {
        "cohort": {"n": participant_count},
        "participant": {"cues": cues, **(participant or {})},
        "protocol": protocol | overrides,
    }


def compute_means(results, measure, factor="condition"):
    rows = results.measures[results.measures["measure"] == measure]
    return rows.groupby(factor, sort=False)["value"].mean().tolist()


@pytest.mark.parametrize("name", ["cue_conflict", "metamers", "staircase"])
def test_closed_form_scenarios_are_not_calibrated(name):
    scenario = sim.load(name)
    assert not scenario.calibrate
    assert {claim.role for claim in scenario.expect} <= {"predicted", "targeted"}


@pytest.mark.parametrize(("name", "observer"), [("cue_conflict", "best_cue"), ("metamers", "independent")])
def test_alternative_observer_fails_the_claims(name, observer):
    assert not sim.compare(name, reps=10, workers=1, set={"participant.observer": observer}).holds


@pytest.mark.parametrize(
    ("task", "threshold_per_noise", "overrides"),
    [
        ("2ifc", 2**0.5, {}),
        ("oddity", 2.06, {"catch": 0.1}),
        ("2ifc", 2**0.5, {"quest": {"trials": 100, "threshold": [0.5, 12], "pse_within": 2}}),
        ("oddity", 2.06, {"quest": {"trials": 200, "threshold": [0.5, 12]}}),
    ],
)
def test_thresholds_scale_with_noise_for_every_method(task, threshold_per_noise, overrides):
    results = sim.run(build_scenario(24, task=task, conditions=NOISE_CONDITIONS, **overrides), workers=1)
    assert compute_means(results, "threshold") == pytest.approx(
        [1.5 * threshold_per_noise, 2.5 * threshold_per_noise], rel=0.09
    )
    assert results.tests.set_index("test").loc["threshold:condition", "p"] < 1e-6


@pytest.mark.parametrize(
    "overrides", [{}, {"quest": {"trials": 100, "threshold": [0.5, 12], "pse_within": 3}}]
)
def test_pse_reveals_a_bias_when_the_standard_is_first(overrides):
    participant = {"cues": {"size": {"noise": 1.5, "bias": 1}}}
    levels = [50 + level for level in (*LEVELS, 0)]
    results = sim.run(
        build_scenario(50, participant, standard=50, levels=levels, order="standard_first", **overrides)
    )
    assert compute_means(results, "pse") == pytest.approx([51], abs=0.2)
    assert set(results.trials["comparison_interval"]) == {2}


def test_between_design_has_a_group_per_condition():
    results = sim.run(build_scenario(60, conditions=NOISE_CONDITIONS, design="between", lapse=0))
    assert (results.trials["group"] == results.trials["condition"]).all()
    (test,) = results.tests.itertuples()
    assert (test.test, test.df1, test.df2) == ("threshold:condition", 1, 118)
    assert test.effect == pytest.approx(np.log(1.5 / 2.5), abs=0.08)


def test_mixed_design_couples_cues_only_in_the_trained_group():
    def build_phases(trial_count):
        training = {"condition": "together", "trials": trial_count, "span": 15}
        return [
            {"name": "before"},
            {
                "name": "train",
                "new_day": True,
                "conditions": [],
                "feedback": "correctness",
                "training": training,
            },
            {"name": "after", "break_s": 600, "repetitions": 30},
        ]

    conditions = {"together": {}, "opposed": {"direction": {"felt": -1}}}
    overrides = {"task": "oddity", "cues": TWO_CUES, "conditions": conditions, "phases": build_phases(500)}
    groups = {"trained": None, "control": {"phases": build_phases(0)}}
    results = sim.run(build_scenario(10, {"coupling": {"learning_rate": 0.003}}, groups=groups, **overrides))
    assert results.tests.set_index("test").loc["threshold:group:phase:condition", "p"] < 0.01
    trials_by_phase = results.trials[results.trials["participant"] == "trained-01"].groupby(
        "phase", sort=False
    )
    assert trials_by_phase.size().tolist() == [400, 500, 480]
    assert trials_by_phase["onset_s"].min().tolist() == [0, 86_400, 86_400 + 500 * 4 + 600]
    assert trials_by_phase["feedback"].mean().tolist() == [0, 1, 0]


def test_interleaved_tracks_follow_their_responses_independently():
    trials = sim.run("staircase", set={"cohort.n": 1}).trials
    rounds = trials["track"].to_numpy().reshape(60, 4)
    assert (np.sort(rounds) == [1, 2, 3, 4]).all()
    assert len(np.unique(rounds, axis=0)) > 12
    for _, track in trials.groupby("track"):
        steps = np.sign(np.diff(track["level"]))
        assert ((steps > 0) == (track["correct"][:-1] == 0)).all()


def test_missing_threshold_excludes_the_participant_with_a_reason():
    results = sim.run(build_scenario(4, conditions={"clear": {}, "noisy": {"noise": {"size": 1e4}}}))
    assert "threshold could not be estimated" in set(results.participants["reason"])


STAIRCASE = {"start": 4, "steps": 1, "trials": 20}
QUEST = {"trials": 20, "threshold": [1, 5]}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"levels": [1]}, "at least two `levels`"),
        ({"cues": {"colour": {}}}, r"needs participant\.cues\.colour\.noise"),
        ({"conditions": {"a": {"noise": {"sise": 1}}}}, "no cue 'sise'; did you mean 'size'"),
        ({"conditions": {"a": {"noise": {"size": -1}}}}, "cannot be negative"),
        ({"conditions": {"a": {"conflict": 1}}}, "need two cues"),
        ({"phases": [{"name": "a"}, {"name": "a"}]}, "two are named 'a'"),
        ({"phases": [{"name": "a", "conditions": "mian"}]}, "did you mean 'main'"),
        ({"phases": [{"name": "a", "conditions": ["main", "main"]}]}, "names a condition twice"),
        ({"staircase": STAIRCASE, "quest": QUEST}, "not both"),
        ({"staircase": STAIRCASE, "catch": 0.1}, "require constant stimuli"),
        ({"staircase": {"start": 4, "steps": 1}}, "so that a track ends"),
        ({"staircase": {"start": 4, "steps": 1, "reversals": 3}}, "fewer than two"),
        ({"staircase": STAIRCASE | {"max": 3}}, "outside `min` and `max`"),
        ({"quest": QUEST | {"pse_within": 1}, "task": "oddity"}, "has no PSE"),
        ({"quest": QUEST | {"pse_within": 1, "grid": 201}, "levels": list(range(99))}, "exceed the limit"),
        ({"repetitions": 100_000, "levels": list(range(101))}, "exceed the limit"),
    ],
)
def test_invalid_design_is_rejected_with_its_cause(overrides, message):
    with pytest.raises(InputError, match=message):
        sim.run(build_scenario(**overrides))


def test_quest_omits_parameters_that_its_grid_determines():
    def run_quest(participant=None, **quest):
        overrides = {"trials": 100, "threshold": [0.5, 12]} | quest
        return sim.run(
            build_scenario(4, participant, quest=overrides, order="standard_first"), workers=1
        ).measures

    assert set(run_quest()["measure"]) == {"threshold", "accuracy"}
    biased_participant = {"cues": {"size": {"noise": 1.5, "bias": 4}}}
    for measures in (run_quest(threshold=[0.1, 0.5]), run_quest(biased_participant, pse_within=1)):
        assert measures.loc[measures["measure"] == "threshold", "value"].isna().all()
    with pytest.raises(InputError, match="pse_within"):
        sim.load(build_scenario(cues=TWO_CUES, conditions={"apart": {"conflict": 2}}, quest=QUEST))


def test_blocked_design_compares_its_conditions():
    blocks = [
        {"name": f"block {index}", "conditions": name}
        for index, name in enumerate([*NOISE_CONDITIONS, *NOISE_CONDITIONS])
    ]
    (test,) = sim.run(
        build_scenario(conditions=NOISE_CONDITIONS, phases=blocks), workers=1
    ).tests.itertuples()
    assert (test.test, test.n) == ("threshold:condition", 12)
    assert test.effect == pytest.approx(np.log(1.5 / 2.5), abs=0.15)


@pytest.mark.parametrize("modality", ["haptic", "Touch", "tactile"])
def test_modality_synonym_uses_the_acuity(modality):
    results = sim.run(
        build_scenario(12, {"touch": {"acuity": 0.5}}, cues={"size": {"modality": modality}}), workers=1
    )
    assert compute_means(results, "threshold") == pytest.approx([3 * 2**0.5], rel=0.15)
    assert set(results.trials["modality"]) == {"haptic"}


@pytest.mark.parametrize(
    ("standard", "levels", "is_far"),
    [(0, [46, 50, 60, 64], True), (55, LEVELS, True), (55, [46, 50, 60, 64], False), (0, [1, 2, 4], False)],
)
def test_levels_far_from_the_standard_log_a_warning(caplog, standard, levels, is_far):
    sim.run(build_scenario(2, standard=standard, levels=levels), workers=1)
    assert ("far from protocol.standard" in caplog.text) == is_far


@pytest.mark.parametrize(("observer", "weight"), [("full_fusion", 0.2), ("best_cue", 0)])
def test_cues_without_a_unit_are_weighted_by_reliability(observer, weight):
    participant = {"observer": observer, "cues": {"size": {"noise": 3}, "felt": {"noise": 1.5}}}
    overrides = {"cues": {"size": {}, "felt": {}}, "conditions": {"apart": {"conflict": 4}}}
    assert compute_means(
        sim.run(build_scenario(30, participant, **overrides), workers=1), "weight"
    ) == pytest.approx([weight], abs=0.04)


def test_condition_crosses_only_the_factors_that_change_its_cues():
    factors = {"blur": {"sharp": {}, "soft": {"noise": {"seen": 2}}}, "conflict": [-2, 0, 2]}
    conditions = {"felt": {"cues": "felt"}, "seen": {"cues": "seen"}, "both": {}}
    overrides = {"protocol.factors": factors, "protocol.conditions": conditions}
    cells = sim.load("cue_conflict", set=overrides).protocol.cells
    assert [list(cell.levels) for cell, _ in cells] == [[]] + [["blur"]] * 2 + [["blur", "conflict"]] * 6
