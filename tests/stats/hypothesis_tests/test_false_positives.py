"""Under the null hypothesis no default test rejects too often."""

import numpy as np
import pytest
from scipy.stats import kstest

from sim import stats

STUDY_COUNT = 20_000
MAX_FALSE_POSITIVE_RATE = 0.05 + 3 * (0.05 * 0.95 / STUDY_COUNT) ** 0.5
GROUPS = {"g": np.repeat([0, 1, 2], [6, 8, 11])}


def draw_noise(seed, *shape):
    return np.random.default_rng(seed).normal(size=(STUDY_COUNT, *shape))


P_VALUE_FUNCTIONS = {
    "paired": lambda: stats.ttest(draw_noise(1, 8), draw_noise(2, 8), paired=True).p,
    "Student": lambda: stats.ttest(draw_noise(3, 5), draw_noise(4, 12), equal_var=True).p,
    "Welch": lambda: stats.ttest(draw_noise(5, 12) * 3, draw_noise(6, 20)).p,
    "rank-sum": lambda: stats.rank_sum(draw_noise(7, 8), draw_noise(8, 9)).p,
    "rank-sum, ties": lambda: stats.rank_sum(draw_noise(9, 8).round(), draw_noise(10, 9).round()).p,
    "signed-rank": lambda: stats.signed_rank(draw_noise(11, 12)).p,
    "signed-rank, ties": lambda: stats.signed_rank(draw_noise(12, 12).round()).p,
    "signed-rank, exact with ties": lambda: stats.signed_rank(draw_noise(12, 12).round()).p_exact,
    "sign": lambda: stats.sign_test(draw_noise(13, 12)).p,
    "equivalence, at its bound": lambda: stats.tost(draw_noise(14, 30) + 1, draw_noise(15, 30), 1).p,
    "Grubbs": lambda: stats.grubbs(draw_noise(16, 9)).p,
    "Grubbs at ceiling": lambda: (
        stats.grubbs(np.random.default_rng(17).binomial(24, 0.99, (STUDY_COUNT, 9)) / 24, trials=24).p
    ),
    "Holm": lambda: stats.holm(stats.ttest(draw_noise(18, 4, 8).reshape(-1, 8)).p.reshape(-1, 4)).min(1),
}


@pytest.mark.parametrize("name", P_VALUE_FUNCTIONS)
def test_false_positive_rate_does_not_exceed_alpha(name):
    p = P_VALUE_FUNCTIONS[name]()
    assert np.isfinite(p).mean() > 0.8
    assert (p < 0.05).mean() <= MAX_FALSE_POSITIVE_RATE
    if name in ("paired", "Student", "Welch"):
        assert kstest(p, "uniform").pvalue > 0.001


def test_mixed_anova_controls_alpha():
    y = draw_noise(19, 25, 7) + 2 * draw_noise(20, 25, 1)
    for effect in stats.anova(y, GROUPS, ["w"]).values():
        assert kstest(effect.p, "uniform").pvalue > 0.001
        assert (effect.p_corrected < 0.05).mean() <= MAX_FALSE_POSITIVE_RATE
    assert (effect.mauchly_p < 0.05).mean() <= MAX_FALSE_POSITIVE_RATE
    assert (stats.pooled_anova(y[:1000], GROUPS, ["w"])["g"].p < 0.05).mean() > 0.4


def test_greenhouse_geisser_controls_alpha_without_sphericity():
    effect = stats.anova(draw_noise(21, 25, 7).cumsum(2), GROUPS, ["w"])["w"]
    assert (effect.p < 0.05).mean() > 0.08
    assert (effect.p_corrected < 0.05).mean() <= MAX_FALSE_POSITIVE_RATE
