"""First-passage times to one bound and to two, against closed forms and PyDDM."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from sim.participants.diffusion import one_bound, two_bounds

PYDDM_CASES = json.loads((Path(__file__).parent / "pyddm_densities.json").read_text())["cases"]


def draw_normals_and_uniforms(*shape):
    rng = np.random.default_rng(1)
    return rng.standard_normal(shape), rng.random(shape)


def build_inverse_gaussian(drift, bound):
    return stats.invgauss(1 / (drift * bound), scale=bound**2) if drift else stats.levy(scale=bound**2)


@pytest.mark.parametrize(("drift", "bound"), [(0, 1), (0.2, 0.5), (3, 0.7), (400, 30)])
def test_one_bound_times_are_inverse_gaussian(drift, bound):
    times = one_bound.sample_passage_times(np.float64(drift), bound, *draw_normals_and_uniforms(20_000))
    assert stats.kstest(times, build_inverse_gaussian(drift, bound).cdf).pvalue > 0.01


@pytest.mark.parametrize("lag_s", [0, 0.05, 0.2, 5])
def test_superposed_times_match_integral_over_position_at_lag(lag_s):
    leading_drift, lagging_drift, bound = 2.5, 4.0, 0.6
    times = one_bound.sample_superposed_times(
        leading_drift, lagging_drift, np.float64(lag_s), bound, *draw_normals_and_uniforms(2, 100_000)
    )

    def compute_summed_cdf(time_s, distance):
        return build_inverse_gaussian((leading_drift + lagging_drift) / 2**0.5, distance / 2**0.5).cdf(time_s)

    def compute_expected_cdf(time_s):
        if time_s <= lag_s:
            return build_inverse_gaussian(leading_drift, bound).cdf(time_s)
        if lag_s == 0:
            return compute_summed_cdf(time_s, bound)
        distance = np.linspace(1e-9, 4, 2000)
        unabsorbed_density = stats.norm.pdf(bound - distance, leading_drift * lag_s, lag_s**0.5) * -np.expm1(
            -2 * bound * distance / lag_s
        )
        conditional_cdf = stats.invgauss.cdf(
            time_s - lag_s, 2 / ((leading_drift + lagging_drift) * distance), scale=distance**2 / 2
        )
        return compute_expected_cdf(lag_s) + integrate.trapezoid(
            unabsorbed_density * conditional_cdf, distance
        )

    for time_s in (0.04, 0.1, 0.15, 0.25, 0.4):
        assert np.mean(times <= time_s) == pytest.approx(compute_expected_cdf(time_s), abs=0.005)


@pytest.mark.parametrize("case", PYDDM_CASES)
def test_two_bound_density_matches_pyddm(case):
    drift, bound = case["drift"], case["bound"]
    density, _ = two_bounds.compute_density_and_survival(np.array(case["time_s"]), drift, bound)
    upper_probability = two_bounds.compute_upper_probability(drift, bound)
    assert density * upper_probability == pytest.approx(case["upper"], rel=1e-6, abs=1e-9)
    assert density * (1 - upper_probability) == pytest.approx(case["lower"], rel=1e-6, abs=1e-9)


@pytest.mark.parametrize(("drift", "bound"), [(1e-3, 0.8), (-1.5, 0.6), (9, 1.1), (700, 2)])
def test_two_bound_moments_match_closed_forms(drift, bound):
    times = two_bounds.compute_passage_quantiles(drift, bound, (np.arange(100_000) + 0.5) / 100_000)
    scaled_drift = abs(drift) * bound
    assert times.mean() == pytest.approx(bound**2 * np.tanh(scaled_drift) / scaled_drift, rel=1e-4)
    assert times.var() == pytest.approx(
        bound**4
        * (np.tanh(scaled_drift) - scaled_drift * (1 - np.tanh(scaled_drift) ** 2))
        / scaled_drift**3,
        rel=1e-3,
    )


@given(st.floats(-300, 300), st.floats(0.01, 10), st.floats(1e-9, 1 - 1e-9))
def test_quantile_inverts_survival_and_density_is_its_derivative(drift, bound, probability):
    time_s = two_bounds.compute_passage_quantiles(drift, bound, np.array([probability]))[0]
    density, survival = two_bounds.compute_density_and_survival(
        time_s * np.array([1 - 1e-5, 1, 1 + 1e-5]), drift, bound
    )
    assert 1 - survival[1] == pytest.approx(probability, abs=1e-8)
    assert survival[0] - survival[2] == pytest.approx(density[1] * 2e-5 * time_s, rel=1e-3, abs=1e-12)
