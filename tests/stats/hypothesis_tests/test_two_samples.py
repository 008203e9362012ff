from itertools import combinations, product

import numpy as np
import pytest
import scipy.stats
from hypothesis import assume, given
from hypothesis import strategies as st
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.weightstats import ttost_ind, ttost_paired

from sim import stats
from sim.core.errors import InputError

SAMPLE_A, SAMPLE_B = np.random.default_rng(1).normal(size=(2, 20, 9)) * [[[1]], [[2]]]
SCORES = st.lists(st.integers(-3, 3), min_size=2, max_size=6)
ORIENT_BY_ALTERNATIVE = {"two-sided": abs, "greater": np.positive, "less": np.negative}
FOR_EACH_ALTERNATIVE = pytest.mark.parametrize("alternative", ORIENT_BY_ALTERNATIVE)


@FOR_EACH_ALTERNATIVE
@pytest.mark.parametrize("options", [{}, {"equal_var": True}, {"paired": True}])
def test_t_equals_scipy(options, alternative):
    result = stats.ttest(SAMPLE_A, SAMPLE_B, **options, alternative=alternative)
    if "paired" in options:
        expected = scipy.stats.ttest_rel(SAMPLE_A, SAMPLE_B, axis=1, alternative=alternative)
    else:
        expected = scipy.stats.ttest_ind(
            SAMPLE_A, SAMPLE_B, axis=1, equal_var=bool(options), alternative=alternative
        )
    assert np.allclose(
        [result.statistic, result.df, result.p], [expected.statistic, expected.df, expected.pvalue]
    )
    assert np.allclose(result.compute_interval(), expected.confidence_interval())


@FOR_EACH_ALTERNATIVE
def test_d_interval_has_nominal_coverage(alternative):
    low, high = stats.ttest(
        np.random.default_rng(2).normal(0.8, 1, (2000, 8)), alternative=alternative
    ).compute_d_interval()
    assert ((low < 0.8) & (high > 0.8)).mean() == pytest.approx(0.95, abs=0.015)


def test_equivalence_equals_statsmodels():
    assert np.allclose(
        stats.tost(SAMPLE_A, SAMPLE_B, 1.5).p,
        ttost_ind(SAMPLE_A.T, SAMPLE_B.T, -1.5, 1.5, usevar="unequal")[0],
    )
    assert np.allclose(
        stats.tost(SAMPLE_A, SAMPLE_B, 1.5, paired=True).p, ttost_paired(SAMPLE_A.T, SAMPLE_B.T, -1.5, 1.5)[0]
    )


@FOR_EACH_ALTERNATIVE
@given(SCORES, SCORES)
def test_exact_rank_sum_equals_enumeration(alternative, a, b):
    assume(len({*a, *b}) > 1)
    ranks = scipy.stats.rankdata(a + b) - (len(a + b) + 1) / 2
    is_as_extreme = [
        ORIENT_BY_ALTERNATIVE[alternative](sum(first_group_ranks))
        >= ORIENT_BY_ALTERNATIVE[alternative](ranks[: len(a)].sum())
        for first_group_ranks in combinations(ranks, len(a))
    ]
    assert stats.rank_sum([a], [b], alternative=alternative).p_exact[0] == pytest.approx(
        np.mean(is_as_extreme)
    )


@FOR_EACH_ALTERNATIVE
@given(SCORES)
def test_exact_signed_rank_equals_enumeration(alternative, differences):
    assume(nonzero_differences := [difference for difference in differences if difference])
    ranks = scipy.stats.rankdata(np.abs(nonzero_differences))
    is_as_extreme = [
        ORIENT_BY_ALTERNATIVE[alternative](ranks @ signs)
        >= ORIENT_BY_ALTERNATIVE[alternative](ranks @ np.sign(nonzero_differences))
        for signs in product((-1, 1), repeat=len(nonzero_differences))
    ]
    assert stats.signed_rank([differences], alternative=alternative).p_exact[0] == pytest.approx(
        np.mean(is_as_extreme)
    )


@FOR_EACH_ALTERNATIVE
def test_exact_or_normal_p_is_chosen_per_study(alternative):
    a = np.array([SAMPLE_A[0], SAMPLE_A[1].round()])
    b = np.array([SAMPLE_B[0], SAMPLE_B[1].round()])
    expected = [
        scipy.stats.mannwhitneyu(a[study], b[study], method=method, alternative=alternative).pvalue
        for study, method in enumerate(["exact", "asymptotic"])
    ]
    assert np.allclose(stats.rank_sum(a, b, alternative=alternative).p, expected)
    expected = [
        scipy.stats.wilcoxon(
            a[study], b[study], correction=True, method=method, alternative=alternative
        ).pvalue
        for study, method in enumerate(["exact", "approx"])
    ]
    assert np.allclose(stats.signed_rank(a, b, alternative=alternative).p, expected)


@FOR_EACH_ALTERNATIVE
def test_sign_test_equals_binomial_test(alternative):
    expected = [
        scipy.stats.binomtest(positive_count, 9, alternative=alternative).pvalue
        for positive_count in (SAMPLE_A > SAMPLE_B).sum(1)
    ]
    assert np.allclose(stats.sign_test(SAMPLE_A, SAMPLE_B, alternative=alternative).p, expected)


@pytest.mark.parametrize("test", [stats.ttest, stats.rank_sum, stats.signed_rank, stats.sign_test])
def test_alternative_is_validated_and_reported(test):
    assert "one-sided (less) p" in test(SAMPLE_A, SAMPLE_B, alternative="less").apa()
    with pytest.raises(InputError, match="two-sided, greater or less, not 'larger'"):
        test(SAMPLE_A, SAMPLE_B, alternative="larger")


def test_rounding_differences_count_as_ties():
    a = np.array([[3, 7, 9, 5, 10]])
    b = np.array([[2, 6, 8, 6, 7]])
    assert stats.signed_rank(a / 10, b / 10).p == stats.signed_rank(a, b).p


@pytest.mark.parametrize("test", [stats.ttest, stats.rank_sum, stats.signed_rank, stats.sign_test])
def test_mask_equals_removing_subjects(test):
    mask = np.arange(9) != 2
    masked_result = test(np.where(mask, SAMPLE_A, np.nan), SAMPLE_B, mask_a=mask, mask_b=mask)
    assert np.allclose(masked_result.p, test(SAMPLE_A[:, mask], SAMPLE_B[:, mask]).p)


def test_sign_test_and_holm_match_reference_values():
    assert stats.sign_test([[1] * 11 + [-1, 0]]).p[0] == pytest.approx(26 / 4096)
    p = [0.04, 0.001, 0.3, 0.02]
    assert np.allclose(
        stats.holm([*p, np.nan]), [*multipletests(p, method="holm")[1], np.nan], equal_nan=True
    )
