"""A mixed model's degrees of freedom are those of the ANOVA, however its predictors are written."""

from dataclasses import replace
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from sim.stats.mixed.containment import compute_containment
from sim.stats.mixed.design_matrix import build_design_matrices
from sim.stats.mixed.formula import MixedFormula
from sim.stats.mixed.inference import fit_mixed_model

PARTICIPANT_COUNT = 10


def simulate_counts():
    rng = np.random.default_rng(4)
    cells = product(range(PARTICIPANT_COUNT), [20, 23, 26, 30], "pqr")
    rows = pd.DataFrame(cells, columns=["id", "level", "cue"])
    intercepts, slopes = rng.normal(size=(2, PARTICIPANT_COUNT))[:, rows["id"]]
    rows["group"] = np.where(rows["id"] < 4, "a", "b")
    rows["centred"] = rows["level"] - rows["id"] / 3
    rows["rounded"] = (rows["level"] / 7).round(2)
    rows["age"] = 20 + 3 * rows["id"] + (rows["cue"] == "r") / 10
    rows["hits"] = rng.binomial(30, expit(intercepts + (1 + slopes / 2) * (rows["level"] - 25) / 5))
    return rows.assign(misses=30 - rows["hits"])


def compute_dfs(terms):
    design = build_design_matrices(
        simulate_counts(), MixedFormula.parse(f"cbind(hits, misses) ~ {terms}"), "binomial"
    )
    return [containment.df for containment in compute_containment(design)]


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("I(level - 25) * group + (level | id)", [8, 8, 8, 8]),
        ("level * group + (scale(level) | id)", [8, 8, 8, 8]),
        ("I(level + 10000) * group + (level || id)", [8, 8, 8, 8]),
        ("level * group + (1 | id) + (0 + I(level - 25) | id)", [8, 8, 8, 8]),
        ("centred * group + (level | id)", [8, 8, 8, 8]),
        ("log(level) * group + (level | id)", [8, 8, 8, 8]),
        ("rounded * group + (level | id)", [8, 8, 8, 8]),
        ("I(level - 25) + group + (level | id)", [8, 9, 8]),
        ("I(level - 25):group + (level | id)", [9, 8, 8]),
        ("level + I(level^2) + (level | id)", [9, 9, np.inf]),
        ("level * group + (1 | id)", [8, np.inf, 8, np.inf]),
        ("0 + cue + (1 | id)", [9, 9, 9]),
        ("cue * group + (0 + cue | id)", [8] * 6),
        ("cue + (1 | id/cue)", [9, 18, 18]),
        ("cue * group + (1 | id/cue)", [8, 16, 16, 8, 16, 16]),
        ("age + (1 | id)", [9, 8]),
    ],
)
def test_containment_df_equal_anova_df(terms, expected):
    assert compute_dfs(terms) == expected


def test_adjusted_p_is_invariant_to_slope_origin():
    p_values = []
    for slope in ("I(level - 25)", "level", "scale(level)"):
        formula = MixedFormula.parse(f"cbind(hits, misses) ~ I(level - 25) * group + ({slope} | id)")
        fit = replace(fit_mixed_model(simulate_counts(), formula, "binomial"), adjusted=True)
        p_values.append([test.p for test in fit.coefficients.values()])
    assert np.array(p_values[1:]) == pytest.approx(np.array([p_values[0]] * 2), rel=5e-3)


def test_joint_df_is_invariant_to_reference_level():
    rows = simulate_counts().sample(frac=0.6, random_state=1)
    rows["y"] = rows["hits"] + 4 * (rows["cue"] == "q") * (rows["id"] % 4)
    formula = MixedFormula.parse("y ~ level + cue + (cue | id)")
    dfs = [
        fit_mixed_model(rows.assign(cue=pd.Categorical(rows["cue"], levels)), formula, "gaussian")
        .terms["cue"]
        .df
        for levels in permutations("pqr")
    ]
    assert dfs == pytest.approx([dfs[0]] * len(dfs), rel=1e-3)
