"""Each formula gives the model that lme4 builds, or an InputError."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import patsy
import pytest

import sim
from sim.core.errors import InputError
from sim.stats.mixed.design_matrix import build_design_matrices
from sim.stats.mixed.formula import MixedFormula

R_MODELS = Path(__file__).parents[1] / "r" / "model_matrices.csv"


def build_rows():
    """Return the table of model_matrices.R."""
    cells = product(range(1, 3), range(1, 5), range(1, 4), "rst", "pq")
    rows = pd.DataFrame(cells, columns=["item", "id", "x", "b", "a"])
    return rows.assign(w=(rows.index + 1) % 5, y=(rows.index + 1) % 7)


def describe_model(text, rows):
    formula = MixedFormula.parse(text)
    design = build_design_matrices(rows, formula, "gaussian")
    random_terms = [
        f"{':'.join(sorted(term.grouping_name.split(':')))}|{','.join(term.effect_names)}"
        for term in design.random_terms
    ]
    column_sums = design.trial_counts @ design.x
    checksum = column_sums @ np.arange(1, len(column_sums) + 1) if design.is_estimable.all() else None
    return ";".join(design.coefficient_names), sorted(random_terms), checksum


def test_generated_formulas_equal_lme4_or_raise():
    rows = build_rows()
    accepted_count = 0
    r_models = pd.read_csv(R_MODELS)
    for expected in r_models.itertuples():
        try:
            fixed, random_terms, checksum = describe_model(expected.formula, rows)
        except InputError:
            continue
        if expected.fixed == "error" and "||" in expected.formula:  # lme4 raises for (1 || id)
            assert all(term.endswith("|(Intercept)") for term in random_terms), expected.formula
            continue
        accepted_count += 1
        assert fixed == expected.fixed, expected.formula
        assert random_terms == sorted(expected.random.split(";")), expected.formula
        assert checksum in (None, expected.checksum), expected.formula
    assert accepted_count > len(r_models) / 3


def generate_terms(rng, depth):
    if depth == 0:
        return str(rng.choice(list("abcde")))
    left, right = (generate_terms(rng, rng.integers(depth)) for _ in range(2))
    template = rng.choice(["{}", "({})", "({})^2"], p=[0.5, 0.4, 0.1])
    return template.format(f"{left} {rng.choice(list('++-:*/'))} {right}")


def test_generated_terms_equal_patsy():
    rng = np.random.default_rng(0)
    for _ in range(300):
        text = f"y ~ a + {generate_terms(rng, 4)} {rng.choice(['', '- 1', '+ 0', '+ 0 + 1'])}"
        try:
            formula = MixedFormula.parse(f"{text} + (1 | id)")
        except InputError as error:
            assert "needs a" in str(error), text
            continue
        terms = {frozenset(term.split(":")) for term in formula.fixed_terms}
        patsy_terms = patsy.ModelDesc.from_formula(text.replace("^", "**")).rhs_termlist
        expected = {frozenset(factor.code for factor in term.factors) for term in patsy_terms}
        assert terms == expected - {frozenset()}, text
        assert formula.fixed.intercept == (frozenset() in expected), text


@pytest.mark.parametrize(
    ("terms", "has_intercept"),
    [("a - (b - 1)", True), ("a - (b + 1)", False), ("a - (b + 0)", True), ("a - (b - (x - 1))", False)],
)
def test_subtraction_inverts_the_intercept(terms, has_intercept):
    assert MixedFormula.parse(f"y ~ {terms} + (1 | id)").fixed.intercept == has_intercept


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("x + (1 | id):a", "can only be added"),
        ("x * (1 | id)", "can only be added"),
        ("x - (1 | id)", "can only be added"),
        ("(1 | id) - x", "fixed terms first"),
        ("x + 1 | id", "needs parentheses"),
        ("x + (1 | id - a)", "made of columns"),
        ("a:1 + (1 | id)", "needs a variable"),
        ("x(1 | id)", "no function x"),
        ("`x``a` + (1 | id)", "not a list of terms"),
        ("I(x<-1) + (1 | id)", "assignment"),
        ("y + x + (1 | id)", "also be a predictor"),
    ],
)
def test_ambiguous_formula_raises(terms, message):
    with pytest.raises(InputError, match=message):
        MixedFormula.parse(f"y ~ {terms}")


@pytest.mark.parametrize(
    ("formula", "prescaled_formula"),
    [
        ("y ~ scale(x) + w + (scale(x) | id)", "y ~ x_z + w + (x_z | id)"),
        ("scale(y) ~ x + w + (1 | id)", "y_z ~ x + w + (1 | id)"),
        ("y ~ scale(x - w) + (1 | id)", "y ~ difference_z + (1 | id)"),
    ],
)
def test_scale_includes_rows_with_other_variables_missing(formula, prescaled_formula):
    rng = np.random.default_rng(2)
    rows = pd.DataFrame({"id": np.repeat(range(8), 12), "x": rng.normal(size=96), "w": rng.random(96)})
    rows["y"] = 3 * rows["x"] + rows["id"] * (1 + rows["x"] / 4) + rng.normal(size=96)
    rows.loc[rows["x"] > 0.5, "y"] = np.nan
    rows.loc[rows["y"] < 0, "w"] = np.nan
    rows.loc[::17, "x"] = np.nan
    for name, values in {"x": rows["x"], "y": rows["y"], "difference": rows["x"] - rows["w"]}.items():
        rows[f"{name}_z"] = (values - values.mean()) / values.std()
    result = sim.glmm(rows, formula=formula, family="gaussian")
    expected = sim.glmm(rows, formula=prescaled_formula, family="gaussian")
    assert result["estimate"].values == pytest.approx(expected["estimate"].values, rel=1e-4)
