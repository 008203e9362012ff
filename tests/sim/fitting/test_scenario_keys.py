"""A fit of a scenario's keys takes each effect from the pilot, whatever the starting scenario assumes."""

import numpy as np
import pytest

import sim
from sim.core.errors import InputError
from sim.fitting.effects.candidate_models import list_candidate_models
from sim.fitting.effects.effect_keys import list_effect_keys
from sim.fitting.ranges import get_search_range
from sim.planning.rate_designs import load_null_scenario
from sim.scenario.variants import draw_posterior_scenario
from sim.simulation.participants import ParticipantId, simulate_participant, simulate_participants

NOISE_KEY = "participant.cues.x.noise.median"
QUIET_NOISE_KEY = "protocol.conditions.quiet.noise.x"
LOUD_NOISE_KEY = "protocol.conditions.loud.noise.x"
OLD_NOISE_KEY = "participant.groups.old.cues.x.noise.median"
CONTRAST = {"test": "t", "measure": "threshold", "log": True}
CONTRAST |= {"first": {"condition": "loud"}, "second": {"condition": "quiet"}}
TWO_GROUPS = {"protocol.groups": {"young": {}, "old": {}}, "cohort.n": 5}


def build_scenario(overrides=None, *, scale=1.0, shift=0.0):
    data = {
        "cohort": {"n": 8},
        "participant": {"cues": {"x": {"noise": {"dist": "lognormal", "median": 2 * scale, "log_sd": 0.2}}}},
        "protocol": {
            "kind": "discrimination",
            "task": "2ifc",
            "cues": {"x": {}},
            "standard": shift,
            "levels": [shift + scale * level for level in (-9, -5, -2, 2, 5, 9)],
            "repetitions": 20,
            "conditions": {"quiet": {}, "loud": {"noise": {"x": 2 * scale}}},
        },
        "analysis": [CONTRAST | {"name": side, "alternative": side} for side in ("greater", "less")],
        "null_hypothesis": {LOUD_NOISE_KEY: 0},
    }
    return sim.load(data, set=overrides)


def fit_pilot(true_scenario, start_scenario, **options):
    trials = sim.run(true_scenario, workers=1).trials
    return sim.fit(trials, scenario=start_scenario, workers=1, **options)


def compute_assurances(scenario):
    return sim.power(scenario, reps=40, workers=1).table.set_index("test")["assurance"]


def assert_covers(fit, true_values):
    parameters = fit.parameters.set_index("parameter")
    for key, value in true_values.items():
        assert parameters["low"][key] <= value <= parameters["high"][key], key


def get_display_noises(scenario):
    return [condition.noise.get("x", 0) for condition in scenario.protocol.conditions.values()]


def test_absent_effect_gives_low_assurance():
    fit = fit_pilot(build_scenario({LOUD_NOISE_KEY: 0}), build_scenario())
    assert_covers(fit, {QUIET_NOISE_KEY: 0, LOUD_NOISE_KEY: 0, NOISE_KEY: 2})
    assert compute_assurances(fit.scenario).max() < 0.5


def test_reversed_effect_is_assured_in_its_own_direction_and_removed_by_the_null():
    true_values = {QUIET_NOISE_KEY: 3, LOUD_NOISE_KEY: 0}
    fit = fit_pilot(build_scenario(true_values), build_scenario(), free=NOISE_KEY)
    assert_covers(fit, true_values)
    assurances = compute_assurances(fit.scenario)
    assert assurances["less"] > 0.85
    assert assurances["greater"] == 0
    assert len(set(get_display_noises(load_null_scenario(fit.scenario)))) == 1


def test_unwritten_effect_is_estimated_and_removed_by_a_refit(tmp_path):
    start_scenario = build_scenario({"protocol.conditions.loud": {}, "null_hypothesis": {}})
    fit = fit_pilot(build_scenario({LOUD_NOISE_KEY: 4}), start_scenario, out=tmp_path / "fit")
    assert_covers(fit, {LOUD_NOISE_KEY: 4})
    assert fit.parameters.set_index("parameter")["low"][LOUD_NOISE_KEY] > 3
    refit = fit_pilot(build_scenario({LOUD_NOISE_KEY: 0}), tmp_path / "fit/scenario.yaml")
    assert_covers(refit, {LOUD_NOISE_KEY: 0})


def test_groups_of_the_trials_are_fitted_though_the_scenario_names_none():
    old_group_noise = {"participant.groups": {"old": {"cues": {"x": {"noise": {"median": 4}}}}}}
    fit = fit_pilot(build_scenario(TWO_GROUPS | old_group_noise), build_scenario())
    medians = [
        population.compute_quantile_traits(0)["cues.x.noise"] for population in fit.scenario.populations
    ]
    assert dict(zip(fit.scenario.groups, medians, strict=True)) == pytest.approx(
        {"old": 4, "young": 2}, rel=0.25
    )
    null_scenario = load_null_scenario(fit.scenario)
    assert null_scenario.populations[0].cues == null_scenario.populations[1].cues


def test_fit_is_invariant_to_the_origin_and_unit_of_the_stimuli():
    original_fit = fit_pilot(build_scenario(), build_scenario())
    transformed_fit = fit_pilot(build_scenario(scale=100, shift=5000), build_scenario(scale=100, shift=5000))
    factors = np.where(original_fit.parameters["parameter"].str.endswith("log_sd"), 1, 100)[:, None]
    columns = ["estimate", "low", "high"]
    assert transformed_fit.parameters[columns].to_numpy() / factors == pytest.approx(
        original_fit.parameters[columns].to_numpy(), rel=0.01
    )


@pytest.mark.slow
def test_noise_far_from_the_starting_value_is_recovered():
    fit = fit_pilot(build_scenario(), build_scenario({NOISE_KEY: 0.2, LOUD_NOISE_KEY: 0.2}))
    assert_covers(fit, {NOISE_KEY: 2, LOUD_NOISE_KEY: 2})


def test_effect_without_trials_is_rejected():
    trials = sim.run(build_scenario(), workers=1).trials
    with pytest.raises(InputError, match="no measure of condition loud"):
        sim.fit(trials[trials["condition"] == "quiet"], scenario=build_scenario(), workers=1)


def test_assured_effect_that_the_pilot_contradicts_is_inconsistent():
    bias_test = {"name": "bias", "test": "t", "measure": "accuracy", "second": 0.5}
    start_scenario = build_scenario(
        {"protocol.conditions": {"quiet": {}}, "analysis": [bias_test], "null_hypothesis": {}}
    )
    true_scenario = sim.load(start_scenario, set={NOISE_KEY: 1000})
    fit = fit_pilot(true_scenario, start_scenario, free={NOISE_KEY: (1, 4)})
    assert not fit.scenario.get_effect_prediction("bias").is_consistent
    assert any("pilot's effect in the test 'bias'" in warning for warning in fit.warnings)


@pytest.mark.slow
def test_observer_is_taken_from_the_pilot():
    overrides = {"cohort.n": 5, "protocol.repetitions": 10}
    true_scenario = sim.load("metamers", set=overrides | {"participant.observer": "independent"})
    fit = fit_pilot(true_scenario, sim.load("metamers", set=overrides), reps=200)
    assert fit.scenario.participant.observer == "independent"
    assert compute_assurances(fit.scenario)["metamers"] < 0.2


@pytest.mark.slow
@pytest.mark.parametrize(("true_rate", "assumed_rate"), [(0, 0.01), (0.01, 0)])
def test_recalibration_rate_is_taken_from_the_pilot(true_rate, assumed_rate):
    key = "participant.recalibration.rate"
    true_scenario, start_scenario = (
        sim.load("recalibration", set={key: rate, "cohort.n": 6}) for rate in (true_rate, assumed_rate)
    )
    fit = fit_pilot(true_scenario, start_scenario, reps=250)
    assert_covers(fit, {key: true_rate})
    assert (compute_assurances(fit.scenario)["aftereffect"] > 0.5) == (true_rate > 0)


def test_effect_keys_include_reference_conditions_and_every_group():
    expected = [QUIET_NOISE_KEY, LOUD_NOISE_KEY, NOISE_KEY, OLD_NOISE_KEY]
    assert list_effect_keys(build_scenario(TWO_GROUPS)) == expected


def test_models_are_those_of_the_scenario_and_its_null():
    assert list_candidate_models(build_scenario()) == [{}]
    models = list_candidate_models(sim.load("redundant_signals"))
    assert [model["participant.timing.model"] for model in models] == ["coactivation", "race"]


def test_default_ranges_follow_the_stimuli():
    for scale, shift in ((1, 0), (10, 700)):
        scenario = build_scenario(
            {"participant.position": {"mean": shift, "sd": 5}}, scale=scale, shift=shift
        )
        assert get_search_range(scenario, "participant.position.mean") == (
            shift - 18 * scale,
            shift + 18 * scale,
        )
        assert get_search_range(scenario, "participant.cues.x.bias") == (-9 * scale, 9 * scale)
        assert get_search_range(scenario, "participant.lapse") == (0, 0.5)


def test_studies_with_different_draws_are_unaffected_by_batching():
    estimate = {"value": 2, "low": 0, "high": 9, "within": [0, 9], "draws": [0, 9, 3]}
    scenario = sim.load("staircase", set={"protocol.staircase.trials": 10})
    uncertainty = {
        "estimates": {"protocol.conditions.noisy.noise.size": estimate},
        "choices": {"participant.observer": ["coupling_prior", "coupling_prior", "independent"]},
    }
    scenario = sim.load(scenario, set={"uncertainty": uncertainty})
    participants = [
        (draw_posterior_scenario(scenario, study), ParticipantId(0, study, 0)) for study in range(3)
    ]
    assert participants[2][0].participant.observer == "independent"
    batch_simulations = simulate_participants(participants, keep_logs=True)
    for participant, simulation in zip(participants, batch_simulations, strict=True):
        assert simulation.log["level"].tolist() == simulate_participant(*participant).log["level"].tolist()
