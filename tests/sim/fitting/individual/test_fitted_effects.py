"""An observer's fit reproduces its pilot, whatever the starting scenario's effect, groups or scale."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import sim
from sim.fitting.individual.likelihood.display_conditions import list_display_sds
from sim.planning.rate_designs import load_null_scenario

ALONE_NOISE_KEY = "protocol.factors.condition.alone.noise.present"
WITH_SOUND_NOISE_KEY = "protocol.factors.condition.with_sound.noise.present"
SENSORY_SD = 0.6


def fit_observer(trials, scenario, observer, **options):
    """Fit `observer` in this process."""
    return sim.fit(trials, scenario=scenario, observer=observer, workers=1, **options)


def get_interval(fit, key):
    """Return the bounds of the interval of `key`."""
    return fit.parameters.set_index("parameter").loc[key, ["low", "high"]].tolist()


def compute_power(scenario, test, **options):
    """Return the first row of a short power analysis."""
    return sim.power(scenario, test=test, reps=48, workers=1, **options).table.iloc[0]


def simulate_detection(alone_sd, with_sound_sd, seed=0, participant_count=8, lapse=0.007, group=None):
    """Return trials of equal-variance signal detection, generated without the product."""
    rng = np.random.default_rng(seed)
    cells = []
    for participant in range(participant_count):
        sensory_sd = SENSORY_SD * np.exp(0.2 * rng.standard_normal())
        criterion = rng.normal(0.9, 0.2)
        for condition, display_sd in (("alone", alone_sd), ("with_sound", with_sound_sd)):
            present = np.repeat([0, 1], 100)
            yes_probability = ndtr(present / np.hypot(sensory_sd, display_sd) - criterion)
            response = rng.random(len(present)) < lapse / 2 + (1 - lapse) * yes_probability
            columns = {
                "participant": f"{group or 'p'}{participant}",
                "condition": condition,
                "present": present,
            }
            cells.append(pd.DataFrame(columns | {"response": response.astype(int)}))
    trials = pd.concat(cells, ignore_index=True)
    return trials.assign(group=group) if group else trials


def load_detection(**overrides):
    """Load the detection scenario without confidence ratings or claims."""
    return sim.load("detection", set={"protocol.confidence": 0, "expect": []} | overrides)


def test_effect_absent_from_pilot_has_low_assurance():
    fit = fit_observer(simulate_detection(0, 0), load_detection(**{ALONE_NOISE_KEY: 0.8}), "independent")
    assert get_interval(fit, ALONE_NOISE_KEY)[0] == get_interval(fit, WITH_SOUND_NOISE_KEY)[0] == 0
    assert compute_power(fit.scenario, "d_prime:condition")["assurance"] < 0.4


@pytest.mark.parametrize(
    "overrides",
    [
        {},
        {"protocol.factors.condition": ["alone", "with_sound"], "null_hypothesis": {"participant.lapse": 0}},
    ],
    ids=["assumed with the other sign", "not assumed"],
)
def test_reversed_effect_is_estimated_and_removed_by_null(overrides):
    fit = fit_observer(simulate_detection(0, 0.6), load_detection(**overrides), "independent")
    low, high = get_interval(fit, WITH_SOUND_NOISE_KEY)
    assert 0.3 < low < 0.6 < high < 0.9
    assert get_interval(fit, ALONE_NOISE_KEY) == [0, 0]
    assert compute_power(fit.scenario, "d_prime:condition")["assurance"] > 0.8
    levels = load_null_scenario(fit.scenario).protocol.factors["condition"]
    assert levels["alone"] == levels["with_sound"]


def test_display_effects_are_fitted_per_group():
    trials = pd.concat(
        [simulate_detection(0.7, 0, 1, 5, group="a"), simulate_detection(0, 0.7, 2, 5, group="b")]
    )
    scenario = load_detection(**{"protocol.groups": {"a": {}, "b": {}}})
    fitted_scenario = fit_observer(trials, scenario, "independent").scenario
    sds = [
        list_display_sds(protocol, "present")
        for protocol in fitted_scenario.protocol.group_protocols.values()
    ]
    assert np.array(sds) == pytest.approx(np.array([[0.7, 0], [0, 0.7]]), abs=0.2)
    for null_protocol in load_null_scenario(fitted_scenario).protocol.group_protocols.values():
        assert set(list_display_sds(null_protocol, "present")) == {0}


def test_groups_are_fitted_separately_from_single_population():
    groups = {"adults": {"causal": {"criterion": {"median": 350}}}}
    trials = sim.run("binding_window", set={"participant.groups": groups, "cohort.n": 5}, workers=1).trials
    fit = fit_observer(trials, "binding_window", "fixed_criterion", set={"participant.groups": {}})
    for group, criterion in (("children", 170), ("adults", 350)):
        low, high = get_interval(fit, f"participant.groups.{group}.causal.criterion.median")
        assert low < criterion < high
    assert compute_power(fit.scenario, "window:group", n=10)["assurance"] > 0.8
    children, adults = load_null_scenario(fit.scenario).populations
    assert children == adults


def test_quality_effect_is_fitted_despite_confounded_noises():
    scenario = {
        "cohort": {"n": 5},
        "participant": {
            "observer": "fixed_criterion",
            "causal": {"criterion": 5},
            "cues": {"sound": {"noise": 2, "noise_at": {"quiet": 1, "loud": 1}}, "light": {"noise": 1}},
        },
        "protocol": {
            "kind": "questions",
            "cues": {"sound": {"values": [-3, 3], "quality": "room"}, "light": {"values": [-3, 3]}},
            "factors": {"room": ["quiet", "loud"]},
            "trial_types": {"pair": {"ask": "unity"}},
            "repetitions": 60,
        },
    }
    key = "participant.cues.sound.noise_at.loud"
    trials = sim.run(scenario, set={key: 2.5}, workers=1).trials
    low, high = get_interval(fit_observer(trials, scenario, "fixed_criterion"), f"{key}.median")
    assert 1 < low < 2.5 < high


def build_localisation(centre=0.0, unit=1.0, **participant):
    """Return a localisation scenario whose stimulus scale has this `centre` and `unit`."""
    values = [centre + unit * value for value in (-10, 0, 10)]
    return {
        "cohort": {"n": 2},
        "participant": {
            "observer": "independent",
            "position": {"mean": centre + 2 * unit, "sd": 8 * unit},
            "cues": {"sound": {"noise": 4 * unit}},
        }
        | participant,
        "protocol": {
            "kind": "questions",
            "cues": {"sound": {"unit": "cm", "values": values}},
            "trial_types": {"alone": {"ask": "localise"}},
            "scale": {"low": centre - 40 * unit, "high": centre + 40 * unit},
            "repetitions": 60,
        },
    }


def test_fit_is_invariant_to_shift_and_rescaling():
    trials = sim.run(build_localisation(), workers=1).trials
    expected = fit_observer(trials, build_localisation(), "independent")
    converted_trials = trials.assign(sound=5000 + trials["sound"] / 2, response=5000 + trials["response"] / 2)
    actual = fit_observer(converted_trials, build_localisation(5000, 0.5), "independent")
    assert actual.parameters["parameter"].tolist() == expected.parameters["parameter"].tolist()
    log_jacobian = len(trials) * np.log(2)
    assert actual.models["log_likelihood"][0] - log_jacobian == pytest.approx(
        expected.models["log_likelihood"][0], abs=0.1
    )
    for key, shift in (
        ("position.mean.mean", 5000),
        ("position.sd.median", 0),
        ("cues.sound.noise.median", 0),
    ):
        actual_row, expected_row = (
            fit.parameters.set_index("parameter").loc[f"participant.{key}"] for fit in (actual, expected)
        )
        tolerance = 0.1 * (expected_row["high"] - expected_row["low"])
        assert 2 * (actual_row["estimate"] - shift) == pytest.approx(expected_row["estimate"], abs=tolerance)


def test_noise_growth_is_fitted_on_positive_scale():
    rng = np.random.default_rng(0)
    stimuli = np.tile([5.0, 15.0, 25.0], 200)
    trials = pd.DataFrame(
        {"participant": "p", "sound": stimuli, "response": rng.normal(stimuli, stimuli / 5)}
    )
    scenario = build_localisation(15, position=None)
    fitted_scenario = fit_observer(trials, scenario, "independent").scenario
    simulated_trials = sim.run(fitted_scenario, set={"cohort.n": 10}, workers=1).trials
    quartiles = simulated_trials.groupby("sound")["response"].quantile([0.25, 0.75]).unstack()
    assert ((quartiles[0.75] - quartiles[0.25]) / 1.349).tolist() == pytest.approx([1, 3, 5], rel=0.2)


def test_null_observer_replaces_observer_that_forces_effect():
    overrides = {"protocol.factors.reliability": ["medium"], "protocol.phases.0.blocks": 1, "cohort.n": 2}
    scenario = sim.load(
        "ventriloquism", set=overrides | {"analysis": [{"name": "bias", "test": "t", "measure": "bias"}]}
    )
    trials = sim.run(scenario, set={"participant.observer": "independent"}, workers=1).trials
    fit = fit_observer(trials, scenario, "full_fusion", free=["participant.cues.auditory.noise"])
    assert fit.scenario.participant.observer == "independent"
    assert fit.models["observer"].tolist() == ["full_fusion", "independent"]


def test_unity_judgements_fit_only_relative_offset():
    trial_types = {"both": {"ask": "unity"}}
    overrides = {
        "protocol.trial_types": trial_types,
        "protocol.factors.reliability": ["high"],
        "analysis": [],
    }
    scenario = sim.load("ventriloquism", set=overrides | {"cohort.n": 1, "protocol.repetitions": 6})
    trials = sim.run(
        scenario, set={"participant.cues.auditory.offset": 3, "participant.causal.common": 0.5}, workers=1
    ).trials
    fit = fit_observer(trials, scenario, "causal_inference")
    assert fit.individuals.filter(like="offset").columns.tolist() == ["cues.auditory.offset"]
    low, high = get_interval(fit, "participant.cues.auditory.offset")
    assert 0 < low < 3 < high < 6


@pytest.mark.slow
def test_intervals_cover_confounded_lapse_rate_and_noise():
    true_values = {
        "participant.lapse.median": 0.007,
        "participant.cues.present.noise.median": SENSORY_SD,
        ALONE_NOISE_KEY: 0.4,
    }
    coverage_counts = dict.fromkeys(true_values, 0)
    for seed in range(10):
        fit = fit_observer(simulate_detection(0.4, 0, seed), load_detection(), "independent")
        for key, true_value in true_values.items():
            low, high = get_interval(fit, key)
            coverage_counts[key] += low <= true_value <= high
    assert min(coverage_counts.values()) >= 9
