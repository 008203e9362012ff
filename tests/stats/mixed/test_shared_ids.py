"""`stats glmm` on ids that occur at several levels of a predictor."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_ind, ttest_rel

import sim
from sim.core.errors import InputError


def build_rows(column, levels=("old", "young")):
    rows = pd.DataFrame(product(levels, range(6), range(3)), columns=[column, "id", "trial"])
    rng = np.random.default_rng(5)
    return rows.assign(y=np.repeat(rng.normal(0, 5, 12), 3) + rng.normal(size=36))


@pytest.mark.parametrize("levels", [("old", "young"), (1, 2)])
@pytest.mark.parametrize("column", ["group", "AgeGroup", "age_grp", "Cohort"])
def test_ids_that_recur_across_groups_raise(column, levels):
    with pytest.raises(InputError, match=f"write {column}:id for id .* `within='{column}'`"):
        sim.glmm(build_rows(column, levels), formula=f"y ~ {column} + (1 | id)", family="gaussian")


def test_declared_design_equals_t_test(caplog):
    rows = build_rows("group")
    means = rows["y"].to_numpy().reshape(2, 6, 3).mean(2)
    between_result = sim.glmm(rows, formula="y ~ group + (1 | group:id)", family="gaussian")
    assert between_result["p"][1] == pytest.approx(ttest_ind(*means).pvalue, rel=1e-3)
    mean_rows = rows.groupby(["group", "id"], as_index=False)["y"].mean().eval("y = y + 20 * id")
    within_result = sim.glmm(mean_rows, formula="y ~ group + (1 | id)", family="gaussian", within="group")
    assert within_result["p"][1] == pytest.approx(ttest_rel(*means).pvalue, rel=1e-3)
    assert "The same id" not in caplog.text


def test_other_factor_is_reported_as_within_participants(caplog):
    sim.glmm(build_rows("site"), formula="y ~ site + (1 | id)", family="gaussian")
    assert "taken as the same participant" in caplog.text and "site:id" in caplog.text


@pytest.mark.parametrize("random_terms", ["(group | id)", "(1 | trial) + (1 | participant)"])
def test_unambiguous_design_has_no_warning(random_terms, caplog):
    rows = build_rows("group")
    rows["participant"] = rows["group"] + rows["id"].astype(str)
    sim.glmm(rows, formula=f"y ~ group + {random_terms}", family="gaussian")
    assert "The same" not in caplog.text


def test_several_factors_log_one_warning(caplog):
    rows = build_rows("site").assign(hand=["left", "right"] * 18)
    sim.glmm(rows, formula="y ~ site * hand + (1 | id)", family="gaussian")
    assert caplog.text.count("The same id") == 1
    assert "`within='site'` `within='hand'`" in caplog.text
