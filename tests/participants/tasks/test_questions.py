"""Every observer's responses to every question, against closed forms and reference implementations."""

import numpy as np
import pytest
from scipy.special import ndtr
from scipy.stats import multivariate_normal, norm

from sim.core.errors import InputError
from sim.participants import Cue, CueTrials, Participant, Population, Streams
from sim.participants.cues.noise import draw_standard_normals
from sim.participants.observers import OBSERVERS, Percept
from sim.participants.observers.independent import Independent
from sim.participants.tasks.questions import Detect, LeftRight, Localise, Order, Simultaneity, Unity
from tests.participants.tasks.reference_observers import perceive_trial

CUES = tuple(Cue(name, "auditory", "deg") for name in "abc")
LAG_CUES = (Cue("a", "both", "ms", is_lag=True),)
SDS = np.array([5.0, 2.0, 3.0])
OBSERVERS_AND_STRATEGIES = [
    *((name, "averaging") for name in OBSERVERS),
    ("causal_inference", "selection"),
    ("causal_inference", "matching"),
]
TRIAL_COUNT = 40_000


def simulate_responses(question, values, cues=CUES, first_cue_settings=None, **settings):
    """Ask `question` about `values` [trial, cue], or `TRIAL_COUNT` times about `values` [cue]."""
    cue_settings = {name: {"noise": sd} for name, sd in zip("abc", SDS, strict=True)}
    cue_settings["a"] |= first_cue_settings or {}
    population = Population(cues=cue_settings, **settings)
    values = np.array(values, float)
    if values.ndim == 1:
        values = np.tile(values, (TRIAL_COUNT, 1))
    trials = CueTrials.of(cues[: values.shape[1]], values[:, None], task=question)
    trials.onset_s = np.arange(len(values), dtype=float)
    return Participant(population, population.draw_traits(Streams(1)), Streams(1)).respond(trials)


def rebuild_random_draws(trial_count, cue_count, task_deviate_count):
    """Return the deviates [trial, cue] of the measurements, and the uniform samples of the hypotheses."""
    streams = Streams(1)
    main_cue_count = min(cue_count, 2)
    column_count = 2 + main_cue_count + task_deviate_count
    main_deviates = draw_standard_normals([streams["cue noise"]], [trial_count], column_count)
    extra_deviates = draw_standard_normals([streams["further cue noise"]], [trial_count], 1)
    deviates = np.hstack(
        [main_deviates[:, 1 : 1 + main_cue_count], extra_deviates[:, : cue_count - main_cue_count]]
    )
    return deviates, ndtr(draw_standard_normals([streams["hypothesis"]], [trial_count], 1)[:, 0])


@pytest.mark.parametrize("cue_count", [1, 2, 3])
@pytest.mark.parametrize(("observer", "strategy"), OBSERVERS_AND_STRATEGIES)
def test_responses_match_reference_observers(observer, strategy, cue_count):
    values = np.random.default_rng(cue_count).normal(0, 5, (12, cue_count))
    settings = {
        "observer": observer,
        "causal": {"common": 0.4, "criterion": 8, "strategy": strategy},
        "position": {"mean": 2, "sd": 9, "tails": 0.2},
        "coupling": {"variance": 4, "correlation": 0.6},
    }
    reference_settings = {"common_prior": 0.4, "criterion": 8, "position_prior": (2, 9, 0.2)}
    sds = SDS[:cue_count]
    last_cue = "abc"[cue_count - 1]
    questions = [Localise(last_cue), LeftRight(), Detect(last_cue)]
    if cue_count > 1:
        questions.append(Unity())
    for question in questions:
        deviates, uniform_samples = rebuild_random_draws(len(values), cue_count, question.deviate_count)
        percepts = [
            perceive_trial(observer, strategy, measurements, sds, uniform_sample, **reference_settings)
            for measurements, uniform_sample in zip(values + sds * deviates, uniform_samples, strict=True)
        ]
        estimates, has_one_cause = map(np.array, zip(*percepts, strict=True))
        expected_by_question = {
            "localise": estimates[:, -1],
            "left_right": estimates[:, 0] > 0,
            "detect": estimates[:, -1] / sds[-1] > 1,
            "unity": has_one_cause,
        }
        responses = simulate_responses(question, values, **settings).response
        assert responses == pytest.approx(expected_by_question[question.name].astype(float), abs=1e-6)


@pytest.mark.parametrize("observer", ["causal_inference", "fixed_criterion"])
def test_disparity_prior_equals_correlated_gaussian_prior(observer):
    values = np.random.default_rng(0).normal(0, 8, (12, 2))
    noise_covariance = np.diag(SDS[:2] ** 2)
    deviates, _ = rebuild_random_draws(len(values), 2, 1)
    measurements = values + SDS[:2] * deviates
    priors = np.full((2, 2), 9.0**2), 9**2 + np.eye(2) * 7**2 / 2  # under one cause and under two
    one_cause_density, two_cause_density = (
        multivariate_normal(cov=prior + noise_covariance).pdf(measurements) for prior in priors
    )
    fused_estimates, separate_estimates = (
        measurements @ np.linalg.solve(prior + noise_covariance, prior)[:, 1] for prior in priors
    )
    if observer == "causal_inference":
        fusion_weights = one_cause_density / (one_cause_density + two_cause_density)
    else:
        fusion_weights = np.ptp(measurements, axis=1) < 10
    responses = simulate_responses(
        Localise("b"), values, observer=observer, position={"sd": 9}, disparity={"sd": 7}
    )
    expected = separate_estimates + fusion_weights * (fused_estimates - separate_estimates)
    assert responses.response == pytest.approx(expected)


@pytest.mark.parametrize("observer", OBSERVERS)
def test_order_uses_lag_sign_and_simultaneity_uses_lag_criterion(observer):
    settings = {
        "observer": observer,
        "first_cue_settings": {"offset": -1},
        "causal": {"criterion": 8, "common": 0.6, "spread": 2},
    }
    order_responses = simulate_responses(Order(), [4], LAG_CUES, **settings).response
    assert order_responses.mean() == pytest.approx(ndtr(3 / 5), abs=0.008)

    one_cause_variance, two_cause_variance = 25, 25 + 2 * 10**2  # of the measured lag
    log_odds_at_zero = np.log(0.6 / 0.4 * np.sqrt(two_cause_variance / one_cause_variance))
    bayesian_criterion = np.sqrt(2 * log_odds_at_zero / (1 / one_cause_variance - 1 / two_cause_variance))
    criterion = bayesian_criterion if observer == "causal_inference" else 8
    expected = ndtr((criterion - 3) / 5) - ndtr((-criterion - 3) / 5)
    simultaneity_responses = simulate_responses(Simultaneity(), [4], LAG_CUES, **settings).response
    assert simultaneity_responses.mean() == pytest.approx(expected, abs=0.008)


@pytest.mark.parametrize(("values", "noise_factor"), [([10], 1), ([10, 0], 1.5)])
def test_localisation_reflects_gain_offset_and_noise_sources(values, noise_factor):
    responses = simulate_responses(
        Localise("a"),
        values,
        first_cue_settings={"gain": 1.2, "offset": -3, "noise_growth": 0.1, "noise_together": 1.5},
        observer="independent",
        answering={"motor_noise": 4},
    ).response
    expected_sd = np.hypot(5 * 2**0.5 * noise_factor, 4)
    assert (responses.mean(), responses.std()) == pytest.approx((9, expected_sd), rel=0.015)


def test_continuous_scale_clips_responses_and_has_uniform_lapses():
    responses = simulate_responses(Localise("a", low=-10, high=30), [-5], lapse=0.2).response
    assert (responses.min(), responses.max()) == pytest.approx((-10, 30), abs=0.1)
    assert (responses == -10).mean() == pytest.approx(0.8 * ndtr(-1), abs=0.005)
    assert (responses > 20).mean() == pytest.approx(0.05, abs=0.005)


def test_discrete_scale_rounds_responses_and_has_uniform_lapses():
    question = Localise("a", low=-10, high=20, positions=(-10, 0, 20))
    _, response_counts = np.unique(simulate_responses(question, [0], lapse=0.3).response, return_counts=True)
    expected = 0.7 * np.diff(ndtr(np.array([-np.inf, -1, 2, np.inf]))) + 0.1
    assert response_counts / TRIAL_COUNT == pytest.approx(expected, abs=0.008)


def test_confidence_applies_criteria_to_decision_evidence():
    answering = {"detection_criterion": 0.5, "confidence_step": 0.7, "confidence_noise": 0}
    responses = simulate_responses(Detect(ratings=3), [7.5], answering=answering)
    bins = np.where(responses.response, 2 + responses.confidence, 3 - responses.confidence).astype(int)
    expected = np.diff(norm.cdf([-np.inf, -1.4, -0.7, 0, 0.7, 1.4, np.inf], 1))
    assert np.bincount(bins) / TRIAL_COUNT == pytest.approx(expected, abs=0.008)


def test_recalibration_matches_update_rule():
    values = np.tile([[0.0, 10], [0, np.nan], [0, 10]], (40, 1))
    responses = simulate_responses(Localise("a"), values, observer="full_fusion", recalibration={"rate": 0.1})
    deviates, _ = rebuild_random_draws(len(values), 2, 1)
    shifts = np.zeros(2)
    expected = []
    for trial_values, trial_deviates in zip(values, deviates, strict=True):
        measurements = trial_values + SDS[:2] * trial_deviates + shifts
        if np.isnan(measurements[1]):
            expected.append(measurements[0])
        else:
            estimate = np.average(measurements, weights=SDS[:2] ** -2)
            expected.append(estimate)
            shifts += 0.1 * (estimate - measurements)
    assert responses.response == pytest.approx(expected)
    assert shifts[0] / shifts[1] == pytest.approx(-25 / 4)


def test_constant_lag_shifts_point_of_subjective_simultaneity():
    settings = {"observer": "fixed_criterion", "recalibration": {"rate": 0.02}}
    responses = simulate_responses(Order(), np.full((3000, 1), 6.0), LAG_CUES, **settings).response
    assert responses[:20].mean() > 0.7
    assert responses[500:].mean() == pytest.approx(0.5, abs=0.03)


def test_question_about_absent_cue_is_rejected():
    with pytest.raises(InputError, match="asks about the cue 'b' on trials with only a"):
        simulate_responses(LeftRight("b"), [[0, np.nan]])


@pytest.mark.parametrize("estimate_shape", [(3, 1, 4), (1, 2, 1, 4), (2, 1, 1)])
def test_estimates_of_invalid_shape_are_rejected(estimate_shape, monkeypatch):
    monkeypatch.setattr(Independent, "perceive", lambda *_: Percept(np.zeros(estimate_shape)))
    with pytest.raises(InputError, match=r"must give estimates .* \(2, 1, 4\) here"):
        simulate_responses(LeftRight(), np.zeros((4, 2)), observer="independent")
