"""Bayes factors where the variances differ, and where they overflow."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_ind

import sim
from sim import stats


@pytest.mark.parametrize(("sizes", "sd"), [((5, 30), 4), ((8, 24), 3), ((20, 80), 2)])
def test_unequal_variances_rarely_give_false_evidence(sizes, sd):
    rng = np.random.default_rng(0)
    first = rng.normal(0, sd, (2000, sizes[0]))
    second = rng.normal(0, 1, (2000, sizes[1]))
    assert np.mean(stats.ttest(first, second, equal_var=True).bf10 >= 10) > 0.04
    assert np.mean(stats.ttest(first, second).bf10 >= 10) < 0.015


@pytest.mark.parametrize(("sizes", "sd", "min_fraction"), [((12, 12), 5, 1), ((10, 20), 1, 0.9)])
def test_equal_sizes_or_variances_keep_the_bayes_factor(sizes, sd, min_fraction):
    rng = np.random.default_rng(1)
    first = rng.normal(1, sd, (200, sizes[0]))
    second = rng.normal(0, 1, (200, sizes[1]))
    expected = stats.bayes_factor(ttest_ind(first, second, axis=1).statistic, *sizes)
    assert np.isclose(stats.ttest(first, second).bf10, expected).mean() >= min_fraction


def test_omitted_bayes_factor_logs_its_reason(caplog):
    rows = pd.DataFrame({"group": ["a"] * 4 + ["b"] * 20, "y": [-2, 3, 9, 20, *np.linspace(0, 1, 20)]})
    result = sim.ttest(rows, dv="y", by="group").iloc[0]
    assert np.isnan([result["bf10"], result["ln_bf10"]]).all() and result["p"] > 0
    assert "a - b has no Bayes factor" in caplog.text


def test_power_counts_omitted_bayes_factors(toy):
    groups = {"few": {}, "many": {}}
    test = {"name": "groups", "measure": "score", "first": {"group": "few"}, "second": {"group": "many"}}
    overrides = {"protocol.groups": groups, "cohort.n": {"few": 3, "many": 15}, "analysis": [test]}
    result = sim.power(toy, reps=200, set=overrides, workers=1)
    assert 0 < result.table["evidence_omitted"][0] < 0.5
    assert "is omitted where" in result.describe_bayes_factors()


def test_overflowing_bayes_factor_has_a_logarithm(cli, tmp_path):
    sample_size = 500
    values = np.random.default_rng(2).normal(10, 1, sample_size)
    pd.DataFrame({"y": values}).to_csv(tmp_path / "values.csv", index=False)
    t = values.mean() / values.std(ddof=1) * sample_size**0.5
    # Rouder et al.'s Eq. 1 by the trapezoid rule over ln g.
    ln_g = np.linspace(-10, 40, 20_001)
    variance = 1 + sample_size * np.exp(ln_g) / 2
    ln_ratio = (
        sample_size
        / 2
        * (np.log1p(t**2 / (sample_size - 1)) - np.log1p(t**2 / (variance * (sample_size - 1))))
    )
    ln_integrand = ln_ratio - (np.log(2 * np.pi * variance) + ln_g + np.exp(-ln_g)) / 2
    expected = ln_integrand.max() + np.log(np.trapezoid(np.exp(ln_integrand - ln_integrand.max()), ln_g))
    (row,) = json.loads(cli("stats", "ttest", "values.csv", "--dv", "y", "--json").stdout)
    assert row["ln_bf10"] == pytest.approx(expected, rel=1e-8) and expected > 710
    assert f"ln BF10 = {expected:.2f}" in row["apa"]


def test_run_and_power_handle_overflow(toy):
    overrides = {"protocol.effect": 1e6, "cohort.n": 80}
    test = sim.run(toy, set=overrides, workers=1).tests.iloc[0]
    assert 710 < test["ln_bf10"] < np.inf and "ln BF10" in test["apa"]
    assert sim.power(toy, reps=2, evidence=1e308, set=overrides, workers=1).table["evidence_for"][0] == 1
