import numpy as np
import pytest
import scipy.stats

from sim import stats


def test_grubbs_p_matches_critical_value_formula():
    values = np.random.default_rng(1).normal(size=(1, 10))
    values[0, 4] = 4
    result = stats.grubbs(values)
    t = scipy.stats.t.isf(result.p[0] / 20, 8)
    assert result.statistic[0] == pytest.approx(9 / np.sqrt(10) * np.sqrt(t**2 / (8 + t**2)))
    assert (result.index[0], result.value[0]) == (4, 4)


def test_iterated_grubbs_returns_original_indices():
    values = np.tile(np.linspace(-1, 1, 12), (3, 1))
    values[0, [2, 9]] = (500, -20)
    values[1, [0, 5]] = (1e9, 30)
    result = stats.grubbs_iterated(values, np.arange(12) > 0)
    assert result.removed.tolist() == [[2, 9], [5, -1], [-1, -1]]
    assert result.included.sum(1).tolist() == [9, 10, 11]


def test_ceiling_correction_removes_only_gross_outlier():
    scores = np.array([[1] * 8 + [167 / 168], [1] * 8 + [0.5]])
    assert "ceiling" in stats.grubbs(scores).apa(0)
    assert stats.grubbs_iterated(scores, trials=168).included.sum(1).tolist() == [9, 8]
