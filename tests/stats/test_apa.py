import numpy as np
import pytest

from sim import stats
from sim.stats.apa import format_apa_value


@pytest.mark.parametrize(
    ("value", "expected"),
    [(12.345, "12.35"), (0.4, "0.400"), (-0.00123, "-0.00123"), (1.234e-5, "1.23 × 10⁻⁵"), (-np.inf, "-∞")],
)
def test_value_format_handles_any_magnitude(value, expected):
    assert format_apa_value(value) == expected


def test_correlation_has_no_leading_zero():
    a = [[1, 4, 5, 7]]
    b = [[2, 3, 0]]
    assert stats.rank_sum(a, b).apa().endswith("r = .67")
    assert stats.rank_sum(b, a).apa().endswith("r = -.67")


def test_small_values_use_superscript_exponents():
    small_values = np.array([[1, 4, 5, 7, 30]]) * 1e-9
    for test in stats.ttest(small_values), stats.tost(small_values, 0, 1e-8), stats.grubbs(small_values):
        assert "e-" not in test.apa() and "× 10⁻" in test.apa()
