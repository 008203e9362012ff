"""A criterion or a prior has a unit, and applies only to cues in that unit."""

import numpy as np
import pytest
from scipy.stats import norm

import sim
from sim.core.errors import InputError
from sim.scenario.saving import save_scenario

NOISE_MS = 60
NOISE_DEG = 3
POSITIONS = {"modality": "auditory", "unit": "deg", "values": [0, 12]}
LAGS = {"soa": {"modality": "both", "unit": "ms", "values": [-150, 0, 150]}}
SPACE = {"tone": POSITIONS, "flash": POSITIONS}


def build_task(cues, ask, repetitions=4, **overrides):
    return {
        "kind": "questions",
        "cues": cues,
        "trial_types": {"trial": {"ask": ask}},
        "repetitions": repetitions,
    } | overrides


def build_scenario(protocol, **participant):
    cues = {"soa": {"noise": NOISE_MS}, "tone": {"noise": NOISE_DEG}, "flash": {"noise": NOISE_DEG}}
    participant = {"observer": "fixed_criterion", "cues": cues} | participant
    return {"cohort": {"n": 2}, "participant": participant, "protocol": protocol, "analysis": []}


def build_battery(time_ask="simultaneity", repetitions=4, **participant):
    tasks = {
        "time": build_task(LAGS, time_ask, repetitions),
        "space": build_task(SPACE, "unity", repetitions),
    }
    return build_scenario({"kind": "battery", "tasks": tasks}, **participant)


def compute_probability_within(criterion, distance, sd):
    return norm.cdf(criterion, distance, sd) - norm.cdf(-criterion, distance, sd)


def test_each_unit_uses_a_separate_criterion():
    scenario = build_battery(
        repetitions=1500, causal={"criterion": 9}, units={"ms": {"causal": {"criterion": 120}}}
    )
    results = sim.run(scenario, workers=1)
    trials = results.trials.astype({"response": float})
    simultaneous_rate = trials.query("soa == 150")["response"].mean()
    same_rate = trials.query("tone == 0 and flash == 12")["response"].mean()
    assert simultaneous_rate == pytest.approx(compute_probability_within(120, 150, NOISE_MS), abs=0.025)
    assert same_rate == pytest.approx(compute_probability_within(9, 12, NOISE_DEG * 2**0.5), abs=0.025)
    assert results.participants["units.ms.causal.criterion"].tolist() == [120, 120]


def test_prior_applies_only_in_its_unit():
    scale = {"scale": {"low": -100, "high": 100}, "repetitions": 400}
    tasks = {
        "angle": build_task({"tone": POSITIONS}, "localise") | scale,
        "distance": build_task({"flash": POSITIONS | {"unit": "cm"}}, "localise") | scale,
    }
    scenario = build_scenario({"kind": "battery", "tasks": tasks}, units={"deg": {"position": {"sd": 6}}})
    trials = sim.run(scenario, workers=1).trials.astype({"response": float})
    means = [trials.query(f"{cue} == 12")["response"].mean() for cue in ("tone", "flash")]
    assert np.allclose(means, [12 * 6**2 / (6**2 + NOISE_DEG**2), 12], atol=0.35)


TWO_GROUPS = build_task({"tone": POSITIONS}, "localise", scale={"low": -50, "high": 50}) | {
    "groups": {"angle": {}, "distance": {"cues": {"tone": {"unit": "cm"}}}}
}
TWO_QUANTITIES = {
    "kind": "discrimination",
    "task": "oddity",
    "cues": {"tone": {"unit": "dB"}, "flash": {"unit": "cd"}},
    "levels": [3, 6, 12],
}


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        (build_battery(), "causal.criterion would serve cues in ms and deg"),
        (build_battery(observer="independent"), "participant.units.deg.causal.criterion"),
        (build_battery(observer="causal_inference", position={"sd": 12}), "participant.position would"),
        (build_scenario(TWO_GROUPS, position={"sd": 12}), "participant.groups.distance.position"),
        (build_scenario(TWO_QUANTITIES), "participant.units.noise_sd.causal.criterion"),
        (build_battery(units={"msec": {"causal": {"criterion": 120}}}), "did you mean 'ms'"),
    ],
)
def test_parameter_used_in_two_units_is_rejected(scenario, message):
    with pytest.raises(InputError, match=message):
        sim.run(scenario, workers=1)


@pytest.mark.parametrize(
    "scenario",
    [
        build_battery("order", position={"sd": 12}),
        build_battery(observer="causal_inference"),
        build_scenario(TWO_GROUPS, position={"sd": 12}, groups={"distance": {"position": {"sd": 30}}}),
        build_scenario(TWO_QUANTITIES, units={"noise_sd": {"causal": {"criterion": 2}}}),
    ],
)
def test_parameter_used_in_one_unit_is_accepted(scenario):
    assert len(sim.run(scenario, workers=1).trials)


def test_stored_run_with_one_criterion_for_two_units_runs_with_a_warning(tmp_path, caplog):
    versions = {"virtual-participants": "0.2.0"}
    save_scenario(sim.load(build_battery() | {"versions": versions}), tmp_path / "scenario.yaml")
    assert len(sim.run(tmp_path / "scenario.yaml", workers=1).trials)
    assert "would serve cues in ms and deg" in caplog.text
