from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sim
from sim import stats
from sim.core.errors import InputError
from sim.stats.mixed.formula import MixedFormula
from sim.stats.mixed.inference import fit_mixed_model
from sim.stats.mixed.optimizer import minimize_deviance

R_DIRECTORY = Path(__file__).parents[1] / "r"
TRIALS = pd.read_csv(R_DIRECTORY / "trials.csv")


def load_r_cases(file_name, case_column):
    return [
        pytest.param(case_rows, id=case)
        for case, case_rows in pd.read_csv(R_DIRECTORY / file_name).groupby(case_column, sort=False)
    ]


def assert_matches_r(actual, r_results):
    assert list(actual["term"]) == list(r_results["term"])
    assert np.abs((actual["estimate"] - r_results["estimate"].values) / r_results["se"].values).max() < 0.05
    assert actual["se"].values == pytest.approx(r_results["se"].values, rel=0.02)


@pytest.mark.parametrize("r_results", load_r_cases("expected.csv", "case"))
def test_estimates_equal_lme4(r_results):
    model = r_results.iloc[0]
    actual = sim.glmm(
        R_DIRECTORY / f"{model.case}.csv", formula=model.formula, family=model.family, link=model.link
    )
    assert_matches_r(actual, r_results)
    assert list(actual["singular"]) == list(r_results["singular"])


@pytest.mark.parametrize("r_results", load_r_cases("formulas.csv", "formula"))
def test_formula_results_equal_r(r_results):
    actual = sim.glmm(
        R_DIRECTORY / "trials.csv", formula=r_results["formula"].iloc[0], family=r_results["family"].iloc[0]
    )
    assert_matches_r(actual, r_results)
    assert np.log(actual["p"].values) == pytest.approx(np.log(r_results["p"].values), 0.03, 0.01)


def test_adjusted_df_follow_the_participant_count():
    fit = fit_mixed_model(
        TRIALS, MixedFormula.parse("cbind(k, n - k) ~ size * age + cue + (size | id)"), "binomial"
    )
    fit = replace(fit, adjusted=True)
    assert {term: (test.df1, test.df) for term, test in fit.terms.items()} == {
        "(Intercept)": (1, 10), "size": (1, 10), "age": (1, 10), "cue": (2, np.inf), "size:age": (1, 10),
    }  # fmt: skip


def test_factor_without_intercept_is_equivalent():
    with_intercept, without_intercept = (
        sim.glmm(TRIALS, formula=f"cbind(k, n - k) ~ age + cue + ({effects} | id)", family="binomial")
        for effects in ("cue", "0 + cue")
    )
    assert with_intercept["p_adjusted"].values == pytest.approx(
        without_intercept["p_adjusted"].values, rel=1e-2
    )


def test_balanced_design_sd_equals_anova_estimate():
    times_by_id = TRIALS.groupby("id")["Probe.RT"]
    fit = fit_mixed_model(TRIALS, MixedFormula.parse("Probe.RT ~ 1 + (1 | id)"), "gaussian")
    sd = (times_by_id.mean().var() - times_by_id.var().mean() / 12) ** 0.5
    assert fit.sds == {("id", "(Intercept)"): pytest.approx(sd, rel=1e-4)}


def test_aliased_predictor_and_empty_rows_do_not_affect_p(caplog):
    expected = sim.glmm(TRIALS, formula="cbind(k, n - k) ~ size + cue + (1 | id)", family="binomial")
    padded_trials = pd.concat([TRIALS, TRIALS.assign(k=0, n=0, id=99)])
    actual = sim.glmm(
        padded_trials, formula="cbind(k, n - k) ~ size + I(size / 3) + cue + (1 | id)", family="binomial"
    )
    assert actual["p_adjusted"].drop(2).values == pytest.approx(expected["p_adjusted"].values, rel=1e-3)
    assert np.isnan(actual["p"][2]) and "cannot distinguish I(size/3)" in caplog.text


def test_minimizer_escapes_saddle_point():
    optimum, deviance, inverse_hessian = minimize_deviance(
        lambda x: ((x @ x - 1) ** 2, 4 * x * (x @ x - 1)), np.zeros(1)
    )
    assert (abs(optimum[0]), deviance, inverse_hessian[0, 0]) == pytest.approx((1, 0, 1 / 8), abs=1e-4)


def test_joint_test_equals_balanced_anova():
    means = TRIALS.groupby(["id", "cue"], as_index=False)["Probe.RT"].mean()
    test = fit_mixed_model(means, MixedFormula.parse("Probe.RT ~ cue + (1 | id)"), "gaussian").terms["cue"]
    anova = stats.anova(means["Probe.RT"].to_numpy().reshape(1, 12, 3), within=["cue"])["cue"]
    assert (test.statistic, test.df, test.p) == pytest.approx((anova.F[0], 22, anova.p[0]), rel=1e-4)


def test_adjusted_test_controls_alpha_in_small_cohort():
    rng = np.random.default_rng(3)
    model = MixedFormula.parse("cbind(k, n - k) ~ g + (1 | id)")
    participants = pd.DataFrame({"id": range(6), "g": list("aaabbb"), "n": 200})
    fits = [
        fit_mixed_model(participants.assign(k=rng.binomial(200, 1 / (1 + np.exp(eta)))), model, "binomial")
        for eta in rng.normal(0, 0.6, (400, 6))
    ]
    assert np.mean([replace(fit, adjusted=True).terms["g"].p < 0.05 for fit in fits]) < 0.065
    assert np.mean([fit.terms["g"].p < 0.05 for fit in fits]) > 0.12


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_p_is_invariant_to_units_and_column_names(unit):
    expected = sim.glmm(TRIALS, formula="cbind(k, n - k) ~ size * cue + (size | id)", family="binomial")
    renamed_trials = TRIALS.assign(**{"size (m)": TRIALS["size"] * unit, "x0": TRIALS["cue"] + ": v0_ x1"})
    actual = sim.glmm(
        renamed_trials, formula="cbind(k, n - k) ~ `size (m)` * x0 + (`size (m)` | id)", family="binomial"
    )
    assert actual["p"].values == pytest.approx(expected["p"].values, rel=1e-3)
    assert actual["term"].iloc[-1] == "`size (m)`:x0seen: v0_ x1"


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("k + size", "a formula looks like"),
        ("I(k > 9) ~ size", "needs a random term"),
        ("I(k > 9) ~ size cue + (1 | id)", "'size cue .*' is not a list of terms"),
        ("I(k > 9) ~ sise + (1 | id)", "no column 'sise'"),
        ("I(k > 9) ~ system(size) + (1 | id)", "no function system"),
        ("I(k > 9) ~ size ** cue + (1 | id)", "not a list of terms"),
        ("I(k > 9) ~ size + 2 + (1 | id)", "not a list of terms"),
        ("I(k > 9) ~ factor(id) + (1 | id)", "id has too few levels"),
        ("I(k > 9) ~ size + (factor(size) * cue | id)", "more than 8"),
        ("I(k > 9) ~ size + (1 | n)", "at least two"),
        ("I(k > 9) ~ factor(Probe.RT) + (1 | id)", "limit of 100"),
        ("I(k > 9) ~ log(size - 55) + (1 | id)", "not a finite number in 72 rows"),
        ("I(k > 99) ~ size + (1 | id)", "does not vary"),
        ("I(size > 55) ~ size + (1 | id)", "could not be fitted"),
        ("k ~ size + (1 | id)", "is 0 or 1"),
        ("I(k > 9.1.2) ~ size + (1 | id)", "'9.1.2' in the formula is neither a number nor a column"),
    ],
)
def test_unfittable_model_raises_with_cause(formula, message):
    with pytest.raises(InputError, match=message):
        sim.glmm(TRIALS, formula=formula, family="binomial")


def test_malformed_number_raises_instead_of_making_a_factor():
    rows = TRIALS.astype({"size": str})
    rows.loc[3, "size"] = "5a"
    with pytest.raises(InputError, match="'5a' in the column size"):
        sim.glmm(rows, formula="Probe.RT ~ size + (1 | id)", family="gaussian")
