import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.stats import binom, chi2, norm

from sim import stats
from sim.core.errors import InputError

LEVELS = {"2ifc": np.linspace(-3, 3, 9), "oddity": np.array([index / 2 for index in range(-6, 7) if index])}
LEVELS |= {"2afc": np.linspace(-4, 4, 9), "simultaneity": LEVELS["2ifc"]}
FOR_EACH_TASK = pytest.mark.parametrize("task", LEVELS)
FOR_SHARED_LAPSE_TASKS = pytest.mark.parametrize("task", ["2ifc", "oddity"])


def simulate_hits(task, fit_count, threshold=1.0, lapse=0.03, trial_count=40):
    p = stats.psychometric_curve(task, LEVELS[task], np.reshape(threshold, (-1, 1)), 0, lapse)
    return np.random.default_rng(1).binomial(trial_count, p, (fit_count, *p.shape))


def maximize_loglik(task, hits, threshold=None):
    """Return scipy's maximum for curves that share a lapse rate; `threshold` fixes the first curve's."""
    curve_count = len(hits)
    levels = LEVELS[task]

    def compute_negative_loglik(theta):
        p = stats.psychometric_curve(
            task, levels, theta[:curve_count, None], theta[curve_count:-1, None], theta[-1]
        )
        return -(hits * np.log(p) + (40 - hits) * np.log1p(-p)).sum()

    bounds = [(0.2, 9)] * curve_count + [(-3, 3) if task == "2ifc" else (0, 0)] * curve_count + [(1e-9, 0.3)]
    bounds[0] = (threshold, threshold) if threshold else bounds[0]
    starts = ([1] * curve_count + [0] * curve_count + [lapse] for lapse in (0.01, 0.2))
    return -min(minimize(compute_negative_loglik, start, bounds=bounds, tol=1e-12).fun for start in starts)


def test_2ifc_without_lapses_equals_probit_regression():
    hits = simulate_hits("2ifc", 1)
    probit = sm.families.Binomial(sm.families.links.Probit())
    expected = sm.GLM(np.c_[hits[0, 0], 40 - hits[0, 0]], sm.add_constant(LEVELS["2ifc"]), probit).fit()
    intercept, slope = expected.params
    fit = stats.fit_psychometric("2ifc", LEVELS["2ifc"], hits, 40, 0)
    assert (fit.threshold.item(), fit.pse.item()) == pytest.approx((1 / slope, -intercept / slope), abs=1e-5)
    assert stats.goodness_of_fit(fit).deviance.item() == pytest.approx(expected.deviance)


@FOR_SHARED_LAPSE_TASKS
def test_maximum_and_profile_equal_scipy(task):
    hits = simulate_hits(task, 5, [0.8, 1.3])
    fit = stats.fit_psychometric(task, LEVELS[task], hits, 40)
    assert fit.loglik == pytest.approx([maximize_loglik(task, fit_hits) for fit_hits in hits], abs=1e-4)
    for limit in stats.psychometric_intervals(fit).threshold[:, 0, 0]:
        assert 2 * (fit.loglik[0] - maximize_loglik(task, hits[0], limit)) == pytest.approx(
            chi2.isf(0.05, 1), 1e-3
        )


@FOR_SHARED_LAPSE_TASKS
@pytest.mark.parametrize(("true_lapse", "fixed_lapse"), [(0, 0), (0.05, None)])
def test_intervals_have_nominal_coverage(task, true_lapse, fixed_lapse):
    fit = stats.fit_psychometric(
        task, LEVELS[task], simulate_hits(task, 1500, 1, true_lapse, 25), 25, fixed_lapse
    )
    limits = stats.psychometric_intervals(fit)
    coverages = [
        ((low <= true_value) & (true_value <= high)).mean()
        for (low, high), true_value in zip(limits, (1, 0, true_lapse), strict=True)
    ]
    assert 0.93 <= coverages[0] <= 0.97
    assert min(coverages) >= 0.93


@FOR_SHARED_LAPSE_TASKS
def test_goodness_of_fit_is_calibrated_and_detects_misfit(task):
    hits = simulate_hits(task, 300)
    hits[0, 0, 1] = 20
    fit = stats.fit_psychometric(task, LEVELS[task], hits, 40)
    p = stats.goodness_of_fit(fit).p[:, 0]
    assert p[0] <= 0.002
    assert binom.sf((p[1:] <= 0.05).sum() - 1, 299, 0.05) > 0.01
    single_fit = stats.fit_psychometric(task, LEVELS[task], hits[7:8], 40)
    assert (single_fit.threshold[0], stats.goodness_of_fit(single_fit).p[0]) == (fit.threshold[7], p[7])


def test_degenerate_data_get_flags_and_unbounded_intervals():
    step = [0, 0, 20, 20]
    flat = [10, 10, 10, 10]
    one_level = [5, 0, 0, 0]
    totals = np.array([[20] * 4, [20] * 4, [20, 0, 0, 0]])[:, None]
    fit = stats.fit_psychometric("2ifc", [-2, -1, 1, 2], np.array([step, flat, one_level])[:, None], totals)
    low, high = stats.psychometric_intervals(fit).threshold[..., 0]
    assert fit.flag.all() and fit.flag[2] == stats.Flag.FAILED
    assert (low[0], high[1]) == (0, np.inf) and np.isnan([low[2], fit.threshold[2, 0]]).all()


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1, 1e6)])
def test_fit_is_invariant_to_level_units(scale, shift):
    hits = simulate_hits("2ifc", 20)
    original_fit, transformed_fit = (
        stats.fit_psychometric("2ifc", levels, hits, 40)
        for levels in (LEVELS["2ifc"], LEVELS["2ifc"] * scale + shift)
    )
    assert np.allclose(transformed_fit.threshold / scale, original_fit.threshold, rtol=1e-5)
    assert np.allclose(
        (stats.psychometric_intervals(transformed_fit).pse - shift) / scale,
        stats.psychometric_intervals(original_fit).pse,
        atol=1e-4,
    )


def test_hits_above_total_raise():
    with pytest.raises(InputError, match="between 0 and the totals"):
        stats.fit_psychometric("2ifc", [1, 2], [[[3, 6]]], 5)


def simulate_sparse_hits(task, seed, trial_count=5, fit_count=200):
    rng = np.random.default_rng(seed)
    sd = rng.uniform(0.6, 2, (fit_count, 1, 1))
    centre = rng.normal(0, 0.5 * (task != "oddity"), (fit_count, 1, 1))
    return rng.binomial(trial_count, stats.psychometric_curve(task, LEVELS[task], sd, centre, 0.06))


@FOR_EACH_TASK
def test_fit_is_at_least_as_good_as_grid_search(task):
    hits = simulate_sparse_hits(task, 2)
    levels = LEVELS[task]
    sd = np.geomspace(0.08, 9, 25)
    centre = np.linspace(-3, 3, 65) if task != "oddity" else np.zeros(1)
    lapse = np.linspace(1e-3, 0.3, 9)[:, None, None, None]
    p = stats.psychometric_curve(task, levels, sd[:, None, None], centre[:, None], lapse).reshape(
        -1, len(levels)
    )
    grid_loglik = (hits[:, 0] @ np.log(p + 1e-99).T + (5 - hits[:, 0]) @ np.log1p(-p).T).max(1)
    assert (grid_loglik - stats.fit_psychometric(task, levels, hits, 5).loglik).max() < 0.01


def test_step_with_lapses_is_found_and_flagged():
    fit = stats.fit_psychometric("2ifc", np.arange(8), [[[1, 0, 1, 0, 5, 4, 5, 4]]], 5)
    assert fit.loglik.item() == pytest.approx(4 * np.log(0.1) + 36 * np.log(0.9), abs=1e-3)
    assert fit.flag.item() and 3 < fit.pse.item() < 4


@FOR_EACH_TASK
@given(st.integers(0, 1000), st.floats(-9, 9))
def test_rescaled_levels_give_same_fit(task, seed, exponent):
    hits = simulate_sparse_hits(task, seed, 8, 20)
    unit = 10**exponent
    levels = LEVELS[task]
    original_fit = stats.fit_psychometric(task, levels, hits, 8)
    scaled_fit = stats.fit_psychometric(task, (levels + 0.3) * unit - 0.3 * unit, hits, 8)
    is_valid = original_fit.flag == 0
    assert (is_valid == (scaled_fit.flag == 0)).all()
    assert scaled_fit.threshold[is_valid] / unit == pytest.approx(original_fit.threshold[is_valid], rel=1e-4)
    assert scaled_fit.pse[is_valid] / unit == pytest.approx(original_fit.pse[is_valid], abs=1e-4)


@pytest.mark.parametrize(
    ("task", "falling", "true_function", "expected_text"),
    [
        ("2afc", False, lambda levels: 0.5 + 0.45 * norm.cdf(levels, 0.4, 1.2), "SD = 1.20, midpoint = 0.4"),
        ("2afc", True, lambda levels: 0.5 + 0.45 * norm.sf(levels, 0.4, 1.2), "lapse = .100"),
        ("2ifc", True, lambda levels: 0.05 + 0.9 * norm.sf(levels, 0.4, 1.2), "PSE = 0.4"),
        ("simultaneity", False, lambda levels: 0.9 * np.exp(-((levels - 0.4) ** 2) / 2.88), "peak = .900"),
    ],
)
def test_exact_proportions_recover_parameters(task, falling, true_function, expected_text):
    levels = LEVELS[task]
    fit = stats.fit_psychometric(task, levels, [[500 * true_function(levels)]], 500, falling=falling)
    assert (fit.threshold.item(), fit.pse.item(), fit.lapse.item()) == pytest.approx((1.2, 0.4, 0.1), 1e-4)
    assert stats.psychometric_curve(task, levels, 1.2, 0.4, 0.1, falling=falling) == pytest.approx(
        true_function(levels)
    )
    low, high = stats.psychometric_intervals(fit).pse.ravel()
    assert 0 < low < 0.4 < high < 0.8
    assert stats.goodness_of_fit(fit).deviance.item() == pytest.approx(0, abs=1e-6)
    assert expected_text in fit.apa()


def test_simultaneity_flags_degenerate_data_and_rejects_invalid_options():
    hits = [[[0] * 4], [[9] * 4], [[2, 7, 0, 0]]]
    totals = [[[9] * 4], [[9] * 4], [[9, 9, 0, 0]]]
    assert stats.fit_psychometric("simultaneity", [-2, -1, 1, 2], hits, totals).flag.all()
    with pytest.raises(InputError, match="its own peak"):
        stats.fit_psychometric("simultaneity", [-2, -1, 1, 2], hits, totals, 0.1)
    with pytest.raises(InputError, match="symmetric"):
        stats.fit_psychometric("simultaneity", [-2, -1, 1, 2], hits, totals, falling=True)
