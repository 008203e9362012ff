"""The population's effect, the joint rates and an equivalence test's size, against closed forms."""

import numpy as np
import pytest
from scipy.stats import norm

import sim
from sim.planning.equivalence import add_least_favourable_outcomes
from sim.planning.joint_rates import build_joint_columns
from sim.planning.population_effect import estimate_population_effect
from sim.planning.sequential import SequentialTest, build_sequential_joint_columns
from sim.protocols import Anova, Contrast, Measures
from sim.protocols.analysis.cohort import Cohort
from sim.simulation import outcomes as fields


def build_cohort(values):
    """Return a cohort from `values` [study, group, participant, level]."""

    def build_measures(scores):
        measures = Measures()
        for level, score in enumerate(scores):
            measures.add("score", score, dose=level)
        return measures

    studies = [[list(map(build_measures, group)) for group in study] for study in values.tolist()]
    return Cohort.from_measures([f"g{index}" for index in range(values.shape[1])], studies)


def estimate_eta_squared(step, values):
    cohort = build_cohort(values)
    result = next(iter(step.run_tests(cohort, cohort.is_present)))
    outcomes = np.full((len(values), fields.FIELD_COUNT), np.nan)
    outcomes[:, [fields.EFFECT_VARIANCE, fields.ERROR_VARIANCE]] = result.variance_components()
    return estimate_population_effect(outcomes), result.effect.mean()


@pytest.mark.parametrize("test", ["anova", "pooled_anova"])
@pytest.mark.parametrize("slope", [0, 0.5])
def test_within_eta_squared_is_that_of_the_population(test, slope):
    rng = np.random.default_rng(1)
    means = slope * np.arange(3)
    values = means + rng.normal(size=(600, 1, 4, 3)) + 2 * rng.normal(size=(600, 1, 4, 1))
    step = Anova(name="dose", measure="score", within="dose", test=test)
    (eta_squared, low, high), sample_mean = estimate_eta_squared(step, values)
    effect_ss = ((means - means.mean()) ** 2).sum()
    expected = effect_ss / (effect_ss + 2)  # the error has 2 degrees of freedom, each of variance 1
    assert eta_squared == pytest.approx(expected, abs=0.03) and low <= expected <= high < low + 0.08
    assert test == "pooled_anova" or sample_mean > expected + 0.15


def test_between_eta_squared_is_that_of_the_population():
    means = np.array([0, 0.5, 1])
    values = means[:, None, None] + np.random.default_rng(2).normal(size=(600, 3, 3, 1))
    (eta_squared, *_), _ = estimate_eta_squared(Anova(name="age", measure="score", between="group"), values)
    assert eta_squared == pytest.approx(means.var() / (means.var() + 1), abs=0.03)


def test_shifted_equivalence_tests_equal_tests_of_shifted_data(toy):
    step = Contrast(name="same", measure="score", test="equivalence", bound=0.8)
    scenario = sim.load(toy, set={"analysis": [step.model_dump()]})
    values = np.random.default_rng(3).normal(-0.2, 1, size=(200, 1, 12, 1))
    cohort = build_cohort(values)
    (result,) = step.run_tests(cohort, cohort.is_present)
    outcomes = np.full((200, 1, 1, fields.FIELD_COUNT), np.nan)
    outcomes[:, 0, 0, fields.EFFECT] = result.effect
    outcomes[:, 0, 0, fields.STANDARD_ERROR] = result.standard_error
    outcomes[:, 0, 0, fields.DEGREES_OF_FREEDOM] = result.df1
    rate_outcomes = {"power": outcomes, "false_positives": outcomes}
    shifted = add_least_favourable_outcomes(scenario, ["same"], 0.05, rate_outcomes)["false_positives"]
    expected = sim.stats.tost(values[:, 0, :, 0] - values.mean() - 0.8, bound=0.8)
    assert shifted[:, 0, 0, fields.P_VALUE] == pytest.approx(expected.p)


def simulate_independent_tests(effects, sizes):
    """Return the outcomes [study, size, test, field] of independent z tests."""
    increments = np.diff(sizes, prepend=0)[:, None]
    shape = (20_000, len(sizes), len(effects))
    sums = np.random.default_rng(4).normal(increments * effects, increments**0.5, shape).cumsum(axis=1)
    outcomes = np.full((*shape, fields.FIELD_COUNT), np.nan)
    outcomes[..., fields.P_VALUE] = 2 * norm.sf(abs(sums) / np.sqrt(sizes)[:, None])
    outcomes[..., fields.SIGNIFICANT] = outcomes[..., fields.P_VALUE] < 0.05
    outcomes[..., fields.HOURS] = 2 * np.array(sizes)[:, None]
    return outcomes


def test_joint_power_of_independent_tests_is_their_product():
    effects = np.array([0.5, 0.4])
    columns = build_joint_columns({"power": simulate_independent_tests(effects, [30])}, size_index=0)
    assert columns["power"] == pytest.approx(norm.cdf(effects * 30**0.5 - 1.96).prod(), abs=0.012)


def test_sequential_study_goes_on_until_every_test_has_stopped(toy):
    outcomes = simulate_independent_tests(np.array([0.7, 0.5]), [15, 30])
    test = SequentialTest(sim.load(toy), "mean", [15, 30], 0.05, "pocock")
    rates = [
        [row["power"] for row in test.build_look_rows({"power": outcomes[:, :, index]})] for index in (0, 1)
    ]
    first_look_rate, final_rate = np.prod(rates, axis=0)
    columns = build_sequential_joint_columns([test, test], {"power": outcomes})
    assert columns["power"] == pytest.approx(final_rate, abs=0.01)
    assert columns["mean_n"] == pytest.approx(30 - 15 * first_look_rate, abs=0.15)
    assert columns["lab_hours"] == pytest.approx(2 * columns["mean_n"], rel=1e-5)
