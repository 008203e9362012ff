from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.stats import cauchy, nct, ttest_ind
from scipy.stats import t as student

from sim import stats


def test_one_sample_factor_equals_r():
    r_results = pd.read_csv(Path(__file__).parents[1] / "r" / "bayes_factors.csv")
    assert stats.bayes_factor(r_results.t, r_results.n) == pytest.approx(r_results.bf10, rel=1e-5)
    assert stats.bayes_factor(r_results.t, r_results.n, alternative="greater") == pytest.approx(
        r_results.bf10_greater, rel=1e-5
    )
    assert stats.bayes_factor(-r_results.t, r_results.n, alternative="less") == pytest.approx(
        r_results.bf10_greater, rel=1e-5
    )


@pytest.mark.parametrize(("alternative", "lower_limit"), [("two-sided", -6), ("greater", 0)])
def test_two_group_factor_equals_numerical_integral(alternative, lower_limit):
    a = np.random.default_rng(1).normal(size=(1, 7))
    b = np.random.default_rng(2).normal(0.5, 2, (1, 12))
    t = ttest_ind(a[0], b[0]).statistic
    prior = cauchy(0, 0.5**0.5)
    marginal_likelihood = quad(
        lambda effect_size: nct.pdf(t, 17, effect_size * (7 * 12 / 19) ** 0.5) * prior.pdf(effect_size),
        lower_limit,
        6,
    )[0]
    expected = marginal_likelihood * (1 if lower_limit else 2) / student.pdf(t, 17)
    assert stats.ttest(a, b, alternative=alternative).bf10 == pytest.approx(expected, rel=1e-6)


@given(st.floats(-30, 30), st.integers(2, 10**6))
def test_one_sided_factors_average_to_two_sided_factor(t, n):
    one_sided_factors = [
        stats.bayes_factor(t, n, alternative=alternative) for alternative in ("greater", "less")
    ]
    assert np.mean(one_sided_factors) == pytest.approx(stats.bayes_factor(t, n), rel=1e-6)


def test_large_opposite_effect_approaches_asymptote():
    """In a large sample the factor is twice the prior's density at 0 over |t| √n."""
    t = np.array([-30, -34.6, -34.7, -200])
    n = 10**8
    limit = 2 * cauchy.pdf(0, 0, 0.5**0.5) / (-t * n**0.5) * (1 - 1 / t**2)
    assert stats.bayes_factor(t, n, alternative="greater") == pytest.approx(limit, rel=3e-4)


def test_undefined_test_has_nan_factor():
    factors = stats.ttest([[1, 1, 1], [1, 2, 4], [1, 2, np.nan]]).bf10
    assert np.isnan(factors).tolist() == [True, False, True]
