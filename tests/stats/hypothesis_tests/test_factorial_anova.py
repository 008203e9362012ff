from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.formula.api import ols
from statsmodels.stats.anova import AnovaRM, anova_lm

from sim import stats

GROUPS = np.repeat(["a", "b", "c"], [5, 8, 6])
FIELDS = ("F", "p", "pes", "ges", "eps_gg", "p_gg", "eps_hf", "p_hf", "mauchly_w", "mauchly_p")


def simulate_mixed_design(seed, study_count=1):
    cell_sds = [1, 1, 2, 3]
    cell_means = [0, 1, 1, 2]
    return np.random.default_rng(seed).normal(size=(study_count, len(GROUPS), 4)) * cell_sds + cell_means


def collect_fields(effects, study=0):
    return np.array([[getattr(effect, field)[study] for field in FIELDS] for effect in effects.values()])


def test_unbalanced_between_design_equals_type_three_regression():
    rng = np.random.default_rng(1)
    rows = pd.DataFrame({"a": rng.integers(2, size=60), "b": rng.integers(3, size=60)})
    rows["y"] = rng.normal(size=60) + rows["a"]
    expected = anova_lm(ols("y ~ C(a, Sum) * C(b, Sum)", rows).fit(), typ=3).iloc[1:4]
    actual = stats.anova([rows["y"]], {"a": rows["a"], "b": rows["b"]}).values()
    assert np.allclose([(effect.F[0], effect.p[0]) for effect in actual], expected[["F", "PR(>F)"]])


def test_two_within_factors_equal_statsmodels():
    y = np.random.default_rng(2).normal(size=(7, 3, 4))
    rows = pd.DataFrame(dict(zip("sab", np.indices(y.shape).reshape(3, -1), strict=True)) | {"y": y.ravel()})
    expected = AnovaRM(rows, "y", "s", ["a", "b"]).fit().anova_table
    actual = stats.anova(y[None], within=["a", "b"]).values()
    assert np.allclose(
        [(effect.F[0], effect.df1[0], effect.df2[0], effect.p[0]) for effect in actual], expected
    )


def test_sphericity_statistics_match_covariance_eigenvalues():
    y = simulate_mixed_design(3)[0]
    residuals = y - pd.DataFrame(y).groupby(GROUPS).transform("mean").to_numpy()
    centred_residuals = residuals - residuals.mean(1, keepdims=True)
    eigenvalues = np.linalg.eigvalsh(centred_residuals.T @ centred_residuals)[1:]
    effect = stats.anova(y[None], {"g": GROUPS}, ["w"])["w"]
    assert effect.eps_gg[0] == pytest.approx(eigenvalues.sum() ** 2 / (3 * (eigenvalues**2).sum()))
    assert effect.mauchly_w[0] == pytest.approx(eigenvalues.prod() / eigenvalues.mean() ** 3)
    assert effect.p_corrected[0] == effect.p_gg[0] != effect.p[0]
    assert "Greenhouse-Geisser" in effect.apa()


@given(st.integers(0, 10**6))
def test_masked_study_equals_its_included_subjects(seed):
    y = simulate_mixed_design(seed, 3)
    mask = np.ones((3, len(GROUPS)), bool)
    mask[1, [seed % 5, 5 + seed % 8]] = False
    y[1, ~mask[1]] = np.nan
    y[0] = 1.0
    y[2, 0, 0] = np.inf
    batch_effects = stats.anova(y, {"g": GROUPS}, ["w"], mask)
    subset_effects = stats.anova(y[1:2, mask[1]], {"g": GROUPS[mask[1]]}, ["w"])
    assert np.allclose(
        collect_fields(batch_effects, 1), collect_fields(subset_effects), rtol=1e-9, equal_nan=True
    )
    assert list(batch_effects["w"].undefined) == [
        "there is no error variance",
        "",
        "a value is missing or infinite",
    ]


def test_pooled_anova_treats_cells_as_independent():
    effect = stats.pooled_anova(simulate_mixed_design(4), {"g": GROUPS}, ["w"])["g"]
    assert (effect.df2[0], effect.n[0]) == (19 * 4 - 12, 19)
    assert "the paper's pooled error" in effect.apa()


def test_mixed_design_equals_afex():
    r_directory = Path(__file__).parents[1] / "r"
    rows = pd.read_csv(r_directory / "design.csv")
    r_results = pd.read_csv(r_directory / "anova.csv", index_col="effect")
    effects = stats.anova(
        rows["y"].to_numpy().reshape(1, 17, 2, 4), {"group": rows["group"][::8]}, ["sense", "block"]
    )
    assert (
        sorted(effects) == sorted(r_results.index)
        and (r_results["eps_hf"] > r_results["eps_gg"] + 0.05).any()
    )
    for name, expected in r_results.iterrows():
        actual = [getattr(effects[name], field)[0] for field in r_results]
        assert actual == pytest.approx(list(expected), rel=1e-6, nan_ok=True), name
