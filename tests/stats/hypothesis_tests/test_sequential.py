from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from sim import stats
from sim.core.errors import InputError


def test_boundaries_equal_gsdesign():
    r_results = pd.read_csv(Path(__file__).parents[1] / "r" / "boundaries.csv")
    for (name, _), design_rows in r_results.groupby(["spending", "looks"]):
        spending = {"sfLDOF": "obrien_fleming", "sfLDPocock": "pocock"}[name]
        assert stats.boundaries(design_rows["fraction"], 0.05, spending) == pytest.approx(
            design_rows["z"], abs=1e-5
        )


@pytest.mark.parametrize("spending", ["obrien_fleming", "pocock"])
@pytest.mark.parametrize(("sides", "alternative"), [(1, "greater"), (2, "two-sided")])
def test_sequential_t_tests_control_alpha(spending, sides, alternative):
    looks = [12, 24, 36]
    y = np.random.default_rng(1).normal(size=(40_000, 36))
    p = np.array([stats.ttest(y[:, :n], alternative=alternative).p for n in looks]).T
    has_stopped = (p < stats.nominal_alphas(looks, 0.05, spending, sides=sides)).any(1)
    assert has_stopped.mean() == pytest.approx(0.05, abs=0.0035)


@given(st.sets(st.integers(1, 200), min_size=1, max_size=6))
def test_boundaries_are_at_least_the_single_test_value(looks):
    z = stats.boundaries(sorted(looks))
    assert (z >= norm.isf(0.025) - 1e-9).all() and z[-1] < norm.isf(0.025 / len(looks)) + 0.5


@pytest.mark.parametrize("looks", [[], [24, 12], [12, 12], [0, 12], [12, np.nan]])
def test_invalid_looks_raise(looks):
    with pytest.raises(InputError, match="look"):
        stats.boundaries(looks)
