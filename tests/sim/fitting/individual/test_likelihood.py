"""The likelihood on a grid, against closed forms and a simulator that shares no code with the product."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import sim
from sim.core.arrays import Categorical
from sim.fitting.individual.likelihood.answered_trials import AnsweredTrials
from sim.fitting.individual.likelihood.components import GaussianComponents
from sim.fitting.individual.likelihood.quadrature import NodeWeights, build_grid_axes
from sim.fitting.individual.likelihood.trial_likelihood import TrialLikelihood
from sim.protocols.log import Log, TrialRun
from tests.sim.fitting.reference_observer import RELIABILITIES, ReferenceObserver

OBSERVERS_BY_RULE = {"criterion": "fixed_criterion", "fusion": "full_fusion", "independent": "independent"}


def build_scenario(observer, **overrides):
    """Return the ventriloquism scenario with participants equivalent to the reference `observer`."""
    cues = {
        "auditory": {
            "noise": observer.auditory_sd,
            "gain": observer.gain,
            "noise_growth": observer.noise_growth,
        },
        "visual": {
            "noise": 1,
            "noise_growth": observer.noise_growth,
            "noise_at": dict(zip(RELIABILITIES, observer.visual_sds, strict=True)),
        },
    }
    strategy = "averaging" if observer.rule in OBSERVERS_BY_RULE else observer.rule
    participant = {
        "observer": OBSERVERS_BY_RULE.get(observer.rule, "causal_inference"),
        "lapse": observer.lapse,
        "causal": {
            "common": observer.common_cause_prior,
            "criterion": observer.criterion,
            "strategy": strategy,
        },
        "position": {"sd": observer.prior_sd},
        "answering": {"motor_noise": observer.motor_sd},
        "cues": cues,
    }
    return sim.load("ventriloquism", set={"participant": participant} | overrides)


def compute_probabilities(scenario, responses, nodes_per_sd=8, **trial):
    """Return the probability or density of each of the ascending `responses` to one type of trial."""
    trial_count = len(responses)
    columns = {}
    for name, value in trial.items():
        if isinstance(value, str):
            columns[name] = Categorical(np.zeros(trial_count, int), [value])
        else:
            columns[name] = np.full(trial_count, value, float)
    log = Log([TrialRun(trial_count, columns | {"response": np.array(responses, float)})])
    answers = AnsweredTrials.from_questions(scenario.protocol.extract_question_trials(log))
    likelihood = TrialLikelihood(scenario.participant, answers)
    return np.exp(likelihood(scenario.participant.compute_quantile_traits(0), nodes_per_sd))


@pytest.mark.parametrize("rule", ["averaging", "selection", "matching", *OBSERVERS_BY_RULE])
def test_response_probabilities_match_reference_simulator(rule):
    observer = ReferenceObserver(
        rule, prior_sd=9, common_cause_prior=0.6, criterion=7, lapse=0.04, gain=1.2, noise_growth=0.06
    )
    scenario = build_scenario(observer)
    rng = np.random.default_rng(0)
    stimulus = {"auditory": -3.0, "visual": 7.5, "reliability": "medium"}
    trials = pd.DataFrame(stimulus | {"cue": "auditory"}, index=range(60_000))
    for question, target in (("unity", {}), ("left_right", {"cue": "auditory"})):
        response_rate = observer.simulate_responses(trials.assign(question=question), rng)["response"].mean()
        probabilities = compute_probabilities(scenario, [0, 1], question=question, **stimulus, **target)
        assert probabilities == pytest.approx([1 - response_rate, response_rate], abs=0.006), question
    upper_edges = np.linspace(-45, 45, 901)[1:]
    densities = compute_probabilities(
        scenario, upper_edges - 0.05, 3, question="localise", cue="auditory", **stimulus
    )
    positions = np.sort(observer.simulate_responses(trials.assign(question="localise"), rng)["response"])
    empirical_cdf = positions.searchsorted(upper_edges) / len(trials)
    assert 0.1 * densities.cumsum() == pytest.approx(empirical_cdf, abs=0.008)


def test_censored_and_discrete_positions_match_closed_forms():
    observer = ReferenceObserver("independent", prior_sd=1e6, lapse=0, motor_sd=2)
    trial = {"question": "localise", "auditory": 8.0}
    distribution = norm(8, np.hypot(5, 2))
    slider_scenario = build_scenario(observer, **{"protocol.scale": {"low": -10, "high": 10}})
    expected = [distribution.cdf(-10), distribution.pdf(3), distribution.sf(10)]
    assert compute_probabilities(slider_scenario, [-10, 3, 10], **trial) == pytest.approx(expected, rel=3e-3)
    button_scenario = build_scenario(observer, **{"protocol.scale": {"positions": [-10, 0, 10]}})
    expected = np.diff(distribution.cdf([-np.inf, -5, 5, np.inf]))
    assert compute_probabilities(button_scenario, [-10, 0, 10], **trial) == pytest.approx(expected, rel=3e-3)


def test_timing_and_detection_match_closed_forms():
    timing_scenario = sim.load("binding_window", set={"participant.lapse": 0, "participant.groups": {}})
    lag_distribution = norm(120 - 30, 70)
    probability = compute_probabilities(timing_scenario, [1], question="simultaneity", soa_ms=120)
    assert probability == pytest.approx(lag_distribution.cdf(170) - lag_distribution.cdf(-170), abs=1e-3)
    probability = compute_probabilities(timing_scenario, [1], question="order", soa_ms=120)
    assert probability == pytest.approx(lag_distribution.sf(0), abs=1e-3)
    detection_scenario = sim.load("detection", set={"participant.lapse": 0})
    probability = compute_probabilities(
        detection_scenario, [1], question="detect", present=1, condition="alone"
    )
    assert probability == pytest.approx(norm.cdf(1 / np.hypot(0.6, 0.4) - 0.9), abs=1e-3)


@given(
    st.lists(st.tuples(st.floats(-20, 20), st.floats(1, 8), st.floats(0.2, 2)), min_size=1, max_size=3),
    st.sampled_from([0, 0.03]),
    st.sampled_from([1e-6, 1, 1e6]),
)
def test_weighted_sum_of_measurements_is_normal_in_any_unit(cues, noise_growth, unit):
    means, sds, coefficients = np.array(cues).T[..., None] * np.array([unit, unit, 1])[:, None, None]
    sds = sds * np.hypot(1, noise_growth / unit * means)
    nodes = [
        axis.compute_nodes() for axis in build_grid_axes(means, sds, [noise_growth / unit] * len(cues), 3)
    ]
    measurements = np.meshgrid(*(axis_nodes[0] for axis_nodes in nodes), indexing="ij")
    components = GaussianComponents.from_node_values(
        np.tensordot(coefficients.T, measurements, 1), None, False
    )
    weights = NodeWeights(nodes, means, sds)
    sum_distribution = norm((coefficients * means).sum(), np.linalg.norm(coefficients * sds))
    quantile = sum_distribution.ppf(0.9)
    stimulus_indices = np.zeros(1, np.int64)
    exceedance = weights.compute_expectation(components.compute_exceedance(quantile), stimulus_indices)
    assert exceedance == pytest.approx(0.1, abs=1e-3)
    density = weights.compute_density(components, stimulus_indices, np.array([quantile]))
    assert density == pytest.approx(sum_distribution.pdf(quantile), rel=0.01)
