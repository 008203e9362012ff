from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import sim
from sim.core.errors import InputError
from sim.participants.tasks.questions import Localise
from tests.protocols.test_lock_step import assert_batch_invariance

SCENARIO_NAMES = ["ventriloquism", "binding_window", "recalibration", "detection"]
EXAMPLES = Path(__file__).parents[3] / "examples"


def build_scenario(participant_count=30, participant=None, **overrides):
    cues = {"sound": {"modality": "auditory", "values": [-8, -4, 0, 4, 8]}, "light": {"values": [-4, 4]}}
    participant_cues = {"sound": {"noise": 4}, "light": {"noise": 2}, "touch": {"noise": 4}}
    protocol = {"kind": "questions", "cues": cues, "trial_types": {"both": {"ask": "unity"}}}
    participant = {"cues": participant_cues, **(participant or {})}
    return {"cohort": {"n": participant_count}, "participant": participant, "protocol": protocol | overrides}


def compute_means(results, measure, *factors):
    return results.measures.query("measure == @measure").groupby(list(factors))["value"].mean()


@pytest.fixture(scope="module")
def results_by_name():
    return {name: sim.run(name, set={"cohort.n": 3}) for name in SCENARIO_NAMES}


@pytest.mark.parametrize("name", SCENARIO_NAMES)
def test_results_are_batch_invariant(name):
    assert_batch_invariance(sim.load(name))


@pytest.mark.parametrize("name", SCENARIO_NAMES)
def test_analyze_needs_only_stimulus_and_response_columns(name, results_by_name):
    trials = results_by_name[name].trials.drop(columns=["block", "trial", "onset_s", "modality", "feedback"])
    results = sim.analyze(
        name, trials.drop(columns="correct", errors="ignore").sample(frac=1, random_state=1), reps=0
    )
    for column in ("p", "effect"):  # an effect's sign follows the design's order of levels, not the rows'
        assert results.tests[column].tolist() == pytest.approx(results_by_name[name].tests[column].tolist())


def test_ventriloquism_design_crosses_applicable_factors(results_by_name):
    trials = (
        results_by_name["ventriloquism"]
        .trials.query("participant == 'P01'")
        .fillna({"cue": "", "reliability": ""})
    )
    trial_counts = trials.groupby(["modality", "question", "cue"]).size().to_dict()
    assert trial_counts == {
        ("auditory", "localise", "auditory"): 90, ("visual", "localise", "visual"): 90,
        ("both", "unity", ""): 450,
        ("both", "localise", "auditory"): 450, ("both", "localise", "visual"): 450,
    }  # fmt: skip
    assert ((trials["reliability"] == "") == trials["visual"].isna()).all()
    assert trials["onset_s"].nunique() == 630
    assert trials.groupby("block")["onset_s"].min().tolist() == [0, 210 * 5 + 60, 420 * 5 + 120]


def test_detection_measures_match_a_reference_analysis(results_by_name):
    trials = results_by_name["detection"].trials.query("participant == 'P02'")
    measures = results_by_name["detection"].measures.query("participant == 'P02'")
    counts = trials.groupby(["condition", "present"])["response"].agg(["sum", "size"])
    z_scores = pd.Series(norm.ppf((counts["sum"] + 0.5) / (counts["size"] + 1)), counts.index).unstack()
    values = measures.pivot_table("value", "condition", "measure")
    assert values["d_prime"].tolist() == pytest.approx((z_scores[1] - z_scores[0]).tolist())
    assert values["criterion"].tolist() == pytest.approx((-(z_scores[1] + z_scores[0]) / 2).tolist())
    assert values["confidence"].tolist() == pytest.approx(
        trials.groupby("condition")["confidence"].mean().tolist()
    )


def test_localisation_measures_match_a_reference_analysis(results_by_name):
    results = results_by_name["ventriloquism"]
    rows = results.trials.query("participant == 'P02' and reliability == 'low'").assign(
        disparity=lambda trials: trials.visual - trials.auditory
    )
    auditory_trials = rows.query("cue == 'auditory'")
    baseline = np.polyfit(*auditory_trials.query("disparity == 0")[["auditory", "response"]].to_numpy().T, 1)
    bias = (
        (
            (auditory_trials["response"] - np.polyval(baseline, auditory_trials["auditory"]))
            / auditory_trials["disparity"]
        )
        .groupby(auditory_trials["disparity"].abs())
        .mean()
    )
    measures = results.measures.query("participant == 'P02' and reliability == 'low' and disparity >= 0")
    assert measures.query("measure == 'bias' and cue == 'auditory'")["value"].tolist() == pytest.approx(
        bias[1:].tolist()
    )
    unity_trials = rows.query("question == 'unity'")
    expected = unity_trials.groupby(unity_trials["disparity"].abs())["response"].mean().tolist()
    assert measures.query("measure == 'same'")["value"].tolist() == pytest.approx(expected)


def test_full_fusion_of_three_cues_follows_reliability_at_every_disparity():
    cues = {"sound": {"values": [-5, 5]}, "light": {}, "touch": {}}
    trial_types = {"all": {"ask": "localise sound", "disparity": [-12, -4, 0, 4, 12]}}
    overrides = {"cues": cues, "trial_types": trial_types, "scale": {"low": -90, "high": 90}}
    results = sim.run(build_scenario(participant={"observer": "full_fusion"}, **overrides))
    assert compute_means(results, "bias", "disparity").tolist() == pytest.approx([5 / 6] * 2, abs=0.03)


def test_left_right_gives_thresholds_and_a_pse_that_shifts_with_the_conflict():
    trial_types = {
        "alone": {"cues": "sound", "ask": "left_right"},
        "both": {"disparity": [-2, 2], "ask": "left_right sound"},
    }
    cues = {"sound": {"values": [-6, -3, -1, 1, 3, 6]}, "light": {}}
    results = sim.run(
        build_scenario(
            participant={"observer": "full_fusion"}, cues=cues, trial_types=trial_types, repetitions=40
        )
    )
    assert compute_means(results, "threshold", "shown").tolist() == pytest.approx([4, 3.2**0.5], rel=0.07)
    assert compute_means(results, "pse", "disparity").tolist() == pytest.approx([1.6, -1.6], abs=0.15)


def test_order_recovers_the_noise_and_the_offset():
    participant = {"cues": {"lag": {"noise": 50, "offset": -20}}}
    overrides = {
        "cues": {"lag": {"values": [-120, -60, 0, 60, 120]}},
        "trial_types": {"pair": {"ask": "order"}},
    }
    results = sim.run(build_scenario(participant=participant, repetitions=60, **overrides))
    assert [compute_means(results, name, "phase").item() for name in ("jnd", "order_pss")] == pytest.approx(
        [50, 20], abs=3
    )


def test_each_lag_cue_has_a_curve_or_with_two_lags_mean_responses():
    participant = {"cues": {"av": {"noise": 60}, "vt": {"noise": 30}, "at": {"noise": 50}}}
    cues = {cue: {"values": [-100, -50, -20, 20, 50, 100]} for cue in ("av", "vt")} | {
        "at": {"values": [-50, 50]}
    }
    trial_types = {cue: {"cues": cue, "ask": "order"} for cue in cues}
    results = sim.run(
        build_scenario(participant=participant, cues=cues, trial_types=trial_types, repetitions=60)
    )
    assert compute_means(results, "jnd", "shown").tolist() == pytest.approx([60, 30], rel=0.08)
    assert compute_means(results, "response", "lag").tolist() == pytest.approx(norm.cdf([-1, 1]), abs=0.03)


def test_aftereffect_is_signed_towards_the_conflict():
    results = sim.run("recalibration", set={"protocol.trial_types.conflict.disparity": -10})
    mean_responses = results.trials.query("cue == 'auditory'").groupby("phase")["response"].mean()
    assert compute_means(results, "aftereffect", "cue")["auditory"] == pytest.approx(
        mean_responses["pretest"] - mean_responses["posttest"]
    )
    assert mean_responses["posttest"] < mean_responses["pretest"] - 1


def test_aftereffect_follows_each_participants_conflict(results_by_name):
    trials = results_by_name["recalibration"].trials.copy()
    trials.loc[trials["participant"] == "P02", ["auditory", "visual", "response"]] *= -1
    results = sim.analyze("recalibration", trials, reps=0)
    expected = results_by_name["recalibration"]
    assert results.tests["effect"].tolist() == pytest.approx(expected.tests["effect"].tolist())


def test_independent_observer_has_no_aftereffect():
    results = sim.run("recalibration", set={"participant.observer": "independent", "cohort.n": 40})
    assert compute_means(results, "aftereffect", "cue").tolist() == pytest.approx([0, 0], abs=0.4)


def test_left_right_aftereffect_is_the_pse_shift():
    trial_types = {"alone": {"cues": "sound", "ask": "left_right"}, "both": {"disparity": -4, "ask": "unity"}}
    phases = [{"name": name, "trial_types": "both" if name == "b" else "alone"} for name in "abc"]
    participant = {"observer": "full_fusion", "recalibration": {"rate": 0.01}}
    results = sim.run(build_scenario(30, participant, trial_types=trial_types, phases=phases, repetitions=40))
    assert compute_means(results, "aftereffect", "cue").item() == pytest.approx(
        4 * 0.8 * (1 - 0.99**200), abs=0.5
    )


def test_central_tendency_is_not_a_bias_without_congruent_trials():
    trial_types = {"both": {"ask": "localise sound", "disparity": [-8, 8]}}
    participant = {"observer": "independent", "position": {"sd": 4}}
    results = sim.run(
        build_scenario(participant=participant, trial_types=trial_types, scale={"low": -40, "high": 40})
    )
    assert compute_means(results, "bias", "cue").item() == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize(
    ("overrides", "factor", "expected"),
    [
        ({"a": {"cues": "light"}, "b": {"cues": "light", "noise": {"light": 12**0.5}}}, "trial_type", [2, 1]),
        ({"a": {"ask": ["detect sound", "detect light"]}}, "cue", [2, 1]),
        ({cue: {"cues": cue} for cue in ("sound", "light")}, "shown", [2, 1]),
    ],
)  # fmt: skip
def test_d_prime_is_not_pooled_over_different_signals(overrides, factor, expected):
    cues = {"sound": {"values": [0, 4]}, "light": {"values": [0, 4]}}
    trial_types = {name: {"ask": "detect", **settings} for name, settings in overrides.items()}
    results = sim.run(build_scenario(12, cues=cues, trial_types=trial_types, repetitions=200))
    assert compute_means(results, "d_prime", factor).tolist() == pytest.approx(expected, abs=0.15)
    assert results.tests["p"].item() < 0.001


def test_catch_trials_apply_to_every_signal_strength():
    factors = {"contrast": {"faint": {"values": {"light": 2}}, "strong": {"values": {"light": 4}}}}
    trial_types = {"signal": {"ask": "detect"}, "catch": {"ask": "detect", "by": []}}
    results = sim.run(
        build_scenario(12, cues={"light": {}}, factors=factors, trial_types=trial_types, repetitions=200)
    )
    assert compute_means(results, "d_prime", "contrast").tolist() == pytest.approx([1, 2], abs=0.15)


def test_factors_and_default_tests_cross_only_what_applies():
    factors = {
        "coherence": [0.5, 70], "asynchrony_s": [0, 0.2], "mask": {"off": {}, "on": {"noise": {"light": 1}}},
        "target": {"ear": {"ask": "localise sound"}, "eye": {"ask": "localise light"}},
    }  # fmt: skip
    cues = {"sound": {"values": [-4, 4]}, "light": {"values": [-4, 4], "quality": "coherence"}}
    trial_types = {
        cue: {"cues": cue, "ask": "localise", "by": factor}
        for cue, factor in (("sound", []), ("light", "coherence"))
    }
    participant = {"cues": {"sound": {"noise": 4}, "light": {"noise": 2, "noise_at": {"0.5": 3, "70": 1}}}}
    overrides = {"cues": cues, "factors": factors, "scale": {"low": -40, "high": 40}}
    results = sim.run(build_scenario(3, participant, trial_types=trial_types | {"both": {}}, **overrides))
    assert {"error:cue", "bias:cue:coherence:asynchrony_s:mask"} <= set(results.tests["test"])
    assert results.tests["p"].notna().all()
    assert compute_means(results, "sd", "coherence").tolist() == pytest.approx([6, 2], rel=0.25)
    del factors["target"], trial_types["sound"]["by"]
    assert (
        sim.load(build_scenario(3, participant, trial_types=trial_types, **overrides))
        .protocol.plan.blocks["test"]
        .trial_count
        == 20 + 40
    )


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (
            {"trial_types": {"a": {"cues": "sound", "ask": "left_right light"}}},
            "'light', which is not presented",
        ),
        ({"trial_types": {"a": {"cues": "sound", "ask": "unity"}}}, "unity needs 2 cues"),
        ({"trial_types": {"a": {"ask": "unify"}}}, "did you mean 'unity'"),
        ({"trial_types": {"a": {"ask": "localise"}}}, r"needs protocol\.scale"),
        ({"trial_types": {"a": {"ask": "order"}}}, "about one cue"),
        ({"trial_types": {"a": {"ask": "unity", "by": "blur"}}}, "no factor 'blur'"),
        ({"phases": [{"name": "a", "trial_types": "bth"}]}, "did you mean 'both'"),
        ({"phases": [{"name": "a", "feedback": "yes"}]}, "has a correct response"),
        ({"trial_types": {"a": {"cues": "light", "ask": "detect"}}}, "needs catch trials"),
        ({"factors": {"response": ["a", "b"]}}, "another column of that name"),
        ({"cues": {"sound": {"unit": "deg"}, "light": {"unit": "mm"}}}, "one unit"),
        ({"cues": {"sound": {}, "light": {"quality": "blur"}}, "factors": {"blur": ["a"]}}, r"noise_at\.a"),
        ({"cues": {cue: {"values": list(range(999))} for cue in ("sound", "light")}}, "exceed the limit"),
    ],
)
def test_invalid_design_is_rejected_with_its_cause(overrides, message):
    with pytest.raises(InputError, match=message):
        sim.run(build_scenario(**overrides))


def test_plugin_observer_is_rejected_only_for_unsupported_questions(tmp_path):
    source = (EXAMPLES / "wary.py").read_text("utf-8")
    (tmp_path / "wary.py").write_text(source)
    (tmp_path / "no_criterion.py").write_text(source.replace("judges_by_criterion = True", "pass"))
    participant = {"observer": f"{tmp_path}/wary.py:Wary", "parameters": {"trust": 0.5}}
    overrides = {"trial_types": {"both": {"ask": ["localise sound", "unity"], "disparity": [0, 6]}}}
    overrides["scale"] = {"low": -90, "high": 90}
    assert compute_means(
        sim.run(build_scenario(12, participant, **overrides)), "bias", "cue"
    ).item() == pytest.approx(2 / 3, abs=0.04)
    with pytest.raises(InputError, match="Wary cannot answer unity"):
        sim.run(
            build_scenario(12, participant | {"observer": f"{tmp_path}/no_criterion.py:Wary"}, **overrides)
        )


def test_lapse_on_an_unbounded_scale_is_rejected():
    with pytest.raises(InputError, match="`low` and `high`"):
        Localise().guess_responses(np.array([0.5]))


def test_lapses_do_not_raise_the_thresholds_of_many_curves():
    trial_types = {"both": {"disparity": list(range(-4, 6)), "ask": "left_right sound"}}
    cues = {"sound": {"values": [-24, -12, -4, -1, 1, 4, 12, 24]}, "light": {}}
    participant = {"observer": "independent", "lapse": 0.1}
    results = sim.run(build_scenario(6, participant, cues=cues, trial_types=trial_types, repetitions=40))
    assert results.measures.query("measure == 'threshold'")["value"].median() == pytest.approx(4, rel=0.1)


def test_single_trial_without_a_question_is_rejected():
    with pytest.raises(InputError, match="at least one question"):
        sim.load(build_scenario()).protocol.build_single_trial([], {"sound": 0.0}, {})
