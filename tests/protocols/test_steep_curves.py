"""A PSE that the trials determine is reported, although the slope is undetermined."""

import numpy as np
import pytest

import sim
from sim import stats

LEVELS = [-60, -40, -20, 0, 20, 40, 60]
PARTICIPANT = {"cues": {"lag": {"noise": 4, "offset": {"dist": "normal", "mean": 0, "sd": 15}}}}


def build_order_scenario(**overrides):
    protocol = {"kind": "questions", "cues": {"lag": {"values": LEVELS}}, "repetitions": 6}
    protocol["trial_types"] = {"pair": {"ask": "order"}}
    analysis = [{"name": "shift", "test": "t", "measure": "order_pss"}]
    return {
        "cohort": {"n": 12},
        "participant": PARTICIPANT,
        "protocol": protocol,
        "analysis": analysis,
    } | overrides


@pytest.mark.parametrize(
    ("task", "hits", "expected"),
    [
        ("2ifc", [0, 0, 0, 0, 6, 6, 6], 10),
        ("2ifc", [0, 0, 3, 6, 6, 6, 6], -20),
        ("2ifc", [0, 6, 6, 6, 6, 6, 6], -50),
        ("2ifc", [6, 6, 6, 6, 6, 6, 6], None),
        ("2ifc", [3, 3, 3, 3, 3, 3, 3], None),
        ("2ifc", [6, 6, 6, 0, 0, 0, 0], None),
        ("simultaneity", [0, 0, 0, 0, 6, 0, 0], 20),
        ("simultaneity", [6, 6, 6, 6, 6, 6, 6], None),
        ("simultaneity", [0, 0, 0, 0, 0, 0, 0], None),
    ],
)
def test_flagged_curve_centre_is_determined_only_between_its_levels(task, hits, expected):
    fit = stats.fit_psychometric(task, LEVELS, [[hits]], 6)
    assert fit.flag.item()
    assert fit.find_determined_pses().item() == (expected is not None)
    if expected is not None:
        assert fit.pse.item() == pytest.approx(expected, abs=1)


def test_run_analyze_and_psychometric_report_the_same_pss():
    scenario = build_order_scenario()
    results = sim.run(scenario, workers=1)
    pss = results.measures.query("measure == 'order_pss'")["value"].to_numpy()
    assert results.measures.query("measure == 'jnd'")["value"].isna().sum() > 6
    assert np.abs(pss + results.participants["cues.lag.offset"]).max() < 10  # half a step
    assert sim.analyze(scenario, results.trials, reps=0).tests["n"].tolist() == [12]
    fits = sim.psychometric(
        results.trials, task="2ifc", level="lag", response="response", subject="participant"
    )
    assert (fits["pse_flag"] == "ok").all()
    assert np.allclose(fits["pse"], pss)


def test_precise_observer_has_a_weight():
    protocol = {"kind": "discrimination", "task": "2ifc", "levels": [-9, -7, -5, -3, -1, 1, 3, 5, 7, 9]}
    protocol |= {"cues": {"seen": {}, "felt": {}}, "conditions": {"both": {"conflict": 20 / 3}}}
    participant = {"observer": "full_fusion", "cues": {"seen": {"noise": 0.1}, "felt": {"noise": 0.2}}}
    measures = sim.run({"participant": participant, "protocol": protocol}, workers=1).measures
    assert np.allclose(measures.query("measure == 'weight'")["value"], 0.2**2 / (0.1**2 + 0.2**2), atol=0.02)


def test_stored_run_replaces_the_same_participants():
    cohort = {"n": 6, "replace": True}
    assert len(sim.run(build_order_scenario(cohort=cohort), workers=1).participants) == 6
    stored_results = sim.run(
        build_order_scenario(cohort=cohort, versions={"virtual-participants": "0.2.0"}), workers=1
    )
    has_undetermined_slope = stored_results.measures.query("measure == 'jnd'")["value"].isna()
    assert stored_results.participants["excluded"].tolist() == has_undetermined_slope.tolist()
    assert len(stored_results.participants) == min(6 + has_undetermined_slope.sum(), 12)


@pytest.mark.parametrize("task", ["2ifc", "2afc", "oddity"])
def test_slight_jitter_does_not_turn_a_smooth_curve_into_a_step(task):
    rng = np.random.default_rng(3)
    levels = np.repeat([-14, -9, -5, -3, -1, 1, 3, 5, 9, 14], 20)
    hits = rng.random((60, 1, len(levels))) < stats.psychometric_curve(task, levels, 2.5, lapse=0.03)
    expected = stats.fit_psychometric(task, levels, hits, 1)
    fit = stats.fit_psychometric(task, levels + rng.uniform(-1e-4, 1e-4, hits.shape), hits, 1)
    is_smooth = expected.flag[:, 0] == stats.Flag.OK
    assert is_smooth.sum() > 50
    assert (fit.loglik > expected.loglik - 0.01)[is_smooth].all()


def test_stored_run_with_replacement_does_not_pool_naming_factors():
    scenario = build_order_scenario(cohort={"n": 2, "replace": True})
    ranges = {"early": {"values": {"lag": LEVELS[:3]}}, "late": {"values": {"lag": LEVELS[3:]}}}
    scenario["protocol"]["factors"] = {"range": ranges}
    assert sim.load(scenario).protocol.naming_factors == ["range"]
    assert sim.load(scenario | {"versions": {"virtual-participants": "0.2.0"}}).protocol.naming_factors == []
