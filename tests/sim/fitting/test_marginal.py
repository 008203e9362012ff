"""The marginal likelihood of discrimination trials."""

import math

import numpy as np
import pytest
from scipy.special import owens_t
from scipy.stats import norm

import sim
from sim.fitting.marginal.estimator import MarginalEstimator
from sim.fitting.marginal.profile_likelihood import draw_from_profiles
from sim.fitting.request import DataKind, FitRequest
from sim.fitting.study_data import list_psychometric_models, simulate_study_logs
from sim.protocols.psychometric import compute_hit_probability
from tests.sim.fitting.two_cue_scenario import NOISE_KEY, build_two_cue_scenario


def test_triangular_rule_matches_its_closed_form():
    distances = np.linspace(0, 12, 50)
    expected = 1 - 4 * owens_t(distances / 6**0.5, 3**0.5)
    assert compute_hit_probability("oddity", distances, 0) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "scenario_arguments",
    [
        ("2ifc", "independent"),
        ("2ifc", "best_cue"),
        ("2ifc", "coupling_prior"),
        ("2ifc", "coupling_prior", "deg"),
        ("2ifc", "full_fusion", "mm", "random"),
        ("oddity", "full_fusion", "deg"),
        ("oddity", "best_cue"),
    ],
    ids="-".join,
)
def test_closed_form_hit_rates_match_simulation(scenario_arguments):
    scenario = build_two_cue_scenario(*scenario_arguments, **{"cohort.n": 1, "protocol.repetitions": 20_000})
    assert MarginalEstimator.get_unsupported_reason(FitRequest(DataKind.SIMULATED, scenario)) is None
    traits = {key: np.array([value]) for key, (value, _) in scenario.participant.declared_parameters.items()}
    (model,) = list_psychometric_models(scenario)
    ((participant,),) = simulate_study_logs(scenario, 0)
    for curve in model.count_responses([participant.log]):
        expected = model.compute_hit_rates(curve, scenario.participant, traits)
        assert curve.hits / curve.totals == pytest.approx(expected, abs=0.013)


def test_staircase_fit_recovers_noise_and_individual_acuity():
    study = sim.run("staircase", seed=5, set={"participant.cues.size.noise": 3, "cohort.n": 20}, workers=1)
    result = sim.fit(study.trials, scenario="staircase")
    noise_row, acuity_row = result.parameters.iloc[0], result.parameters.iloc[1]
    assert "exact likelihood" in result.method
    assert acuity_row["parameter"] == "participant.vision.acuity.log_sd"
    assert acuity_row["low"] < 0.25 < acuity_row["high"]
    assert 2 < noise_row["low"] < 3 < noise_row["high"] < 4
    assert result.scenario.participant.cues["size"].noise == noise_row["estimate"]
    assert np.corrcoef(result.participants["vision.acuity"], study.participants["vision.acuity"])[0, 1] > 0.6
    assert result.fitted["trials"].sum() == len(study.trials)


def test_unmodelled_variation_widens_the_interval():
    def compute_log_width(true_noise):
        trials = sim.run(build_two_cue_scenario(**{"cohort.n": 12, NOISE_KEY: true_noise})).trials
        parameters = sim.fit(trials, scenario=build_two_cue_scenario(), free=NOISE_KEY).parameters
        return np.log(parameters["high"][0] / parameters["low"][0])

    assert compute_log_width({"dist": "lognormal", "median": 2, "log_sd": 0.6}) > 2 * compute_log_width(2)


def test_profile_draws_have_the_quantiles_of_a_skewed_likelihood():
    def compute_loss(point):
        return math.log(max(point[0], 1e-9) / 0.2) ** 2 / (2 * 0.3**2)

    covariance = np.array([[(0.2 * 0.3) ** 2]])
    draws = draw_from_profiles(compute_loss, np.array([0.2]), covariance, np.ones(1), np.zeros(1, bool))
    expected = 0.2 * np.exp(0.3 * norm.ppf([0.025, 0.975]))
    assert np.quantile(draws, [0.025, 0.975]) == pytest.approx(expected, rel=0.02)
