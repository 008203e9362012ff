import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import sim
from sim.core.errors import InputError
from sim.scenario.variants import draw_posterior_scenario

RATE_KEY = "participant.coupling.learning_rate.median"
ESTIMATE = {"value": 0.002, "low": 0.001, "high": 0.003, "within": [0.0001, 0.02]}


def load_fitted_design(pilot_size=9, error=0.1, r=0.8, **overrides):
    cues = {
        cue: {"noise": {"dist": "lognormal", "median": median, "log_sd": 0.3}}
        for cue, median in (("a", 2), ("b", 2.5))
    }
    data = {
        "participant": {
            "cues": cues,
            "correlations": [{"between": ["cues.a.noise", "cues.b.noise"], "r": r}],
        },
        "protocol": {
            "kind": "discrimination",
            "task": "2ifc",
            "levels": [-6, -3, -1, 1, 3, 6],
            "cues": {"a": {}, "b": {}},
            "conditions": {"a": {"cues": "a"}, "b": {"cues": "b"}},
        },
        "uncertainty": {
            "samples": [{"people": pilot_size, "errors": {"cues.a.noise": error, "cues.b.noise": error}}]
        },
    }
    return sim.load(data, set={f"uncertainty.{key}": value for key, value in overrides.items()})


def compute_noise_ratio(scenario):
    cues = scenario.participant.cues
    return cues["b"].noise.median / cues["a"].noise.median


def test_effect_is_drawn_from_t_distribution():
    scenario = load_fitted_design(pilot_size=5)
    error = np.sqrt((2 * 0.3**2 * (1 - 0.8) + 2 * 0.1**2) / 5)
    t_values = [
        np.log(compute_noise_ratio(draw_posterior_scenario(scenario, study)) / 1.25) / error
        for study in range(1000)
    ]
    assert stats.kstest(t_values, stats.t(4).cdf).pvalue > 0.01
    assert np.mean(np.abs(t_values) > 1.96) > 0.09  # where a normal distribution has 0.05


def test_draw_depends_only_on_seed_and_study():
    scenario = load_fitted_design()
    assert (
        compute_noise_ratio(draw_posterior_scenario(scenario, 3))
        == compute_noise_ratio(draw_posterior_scenario(load_fitted_design(), 3))
        != compute_noise_ratio(draw_posterior_scenario(scenario, 4))
    )
    assert compute_noise_ratio(scenario) == 1.25


@given(st.integers(2, 50), st.floats(0, 3), st.floats(-1, 1), st.integers(0, 1000))
def test_every_draw_is_a_valid_scenario(pilot_size, error, r, study):
    drawn = draw_posterior_scenario(load_fitted_design(pilot_size, error, r), study)
    assert sim.load(drawn.to_dict()).participant.model_dump() == drawn.participant.model_dump()


def test_smallest_effect_replaces_pilot_effect_and_is_fixed():
    scenario = load_fitted_design(smallest_effect=1.1)
    drawn = draw_posterior_scenario(scenario, 0)
    assert (
        compute_noise_ratio(scenario)
        == pytest.approx(1.1)
        == compute_noise_ratio(drawn)
        == compute_noise_ratio(sim.load(scenario.to_dict()))
    )
    assert scenario.participant.cues["a"].noise.median * 1.1**0.5 == pytest.approx(5**0.5)
    assert drawn.participant.cues["a"].noise.log_sd != 0.3


def test_fitted_key_is_drawn_from_interval_unless_overridden():
    fitted = sim.load("ernst_2007", set={RATE_KEY: 0.002, "uncertainty": {"estimates": {RATE_KEY: ESTIMATE}}})
    rates = [
        draw_posterior_scenario(fitted, study).participant.coupling.learning_rate.median
        for study in range(400)
    ]
    assert np.quantile(rates, [0.025, 0.5, 0.975]) == pytest.approx([0.001, 0.002, 0.003], rel=0.12)
    assert (
        draw_posterior_scenario(
            sim.load(fitted, set={RATE_KEY: 0.0015}), 0
        ).participant.coupling.learning_rate.median
        == 0.0015
    )


def test_assurance_approaches_power_as_pilot_grows():
    small_pilot, large_pilot = (
        sim.power(load_fitted_design(pilot_size), 25, reps=60, workers=1).table.iloc[0]
        for pilot_size in (3, 10_000)
    )
    assert small_pilot["power"] > 0.85
    assert small_pilot["assurance"] < small_pilot["power"] - 0.1
    assert large_pilot["assurance"] == pytest.approx(large_pilot["power"], abs=0.04)


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"smallest_effect": 1.2}, "set the key that makes the effect"),
        ({"samples": [{"people": 9, "errors": {"laps": 0.1}}]}, "did you mean 'lapse'"),
        ({"estimates": {RATE_KEY: ESTIMATE | {"value": 0.01}}}, "must lie from"),
        ({"estimates": {RATE_KEY: ESTIMATE | {"r": [0.5]}}}, "more entries"),
    ],
)
def test_invalid_section_is_rejected(section, message):
    with pytest.raises(InputError, match=message):
        sim.load("ernst_2007", set={"uncertainty": section})


def test_draw_outside_valid_range_is_input_error():
    estimate = {"value": 0.5, "low": 0.1, "high": 2, "within": [0, 2], "draws": [1.5]}
    overrides = {"participant.lapse": 0.5, "uncertainty": {"estimates": {"participant.lapse": estimate}}}
    with pytest.raises(InputError, match=r"participant: lapse: 1\.5 is outside"):
        draw_posterior_scenario(sim.load("ernst_2007", set=overrides), 0)
