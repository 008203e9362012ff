"""Bayes factors in `run` and `power`."""

import pytest
from scipy.optimize import brentq
from scipy.stats import nct, t

import sim
from sim import stats


def test_run_reports_bayes_factor_of_t_statistic(toy):
    (test,) = sim.run(toy, workers=1).tests.itertuples()
    assert test.bf10 == pytest.approx(stats.bayes_factor(test.statistic, 10))


def test_evidence_rates_match_t_distribution(toy):
    result = sim.power(toy, 12, reps=150, null=True, evidence=2.5, workers=1)
    t_against, t_for = (
        brentq(lambda statistic, threshold=threshold: stats.bayes_factor(statistic, 12) - threshold, 0, 9)
        for threshold in (1 / 2.5, 2.5)
    )
    for prefix, t_distribution in (("", nct(11, 0.5 * 12**0.5)), ("null_", t(11))):
        expected = {
            "for": t_distribution.sf(t_for) + t_distribution.cdf(-t_for),
            "against": t_distribution.cdf(t_against) - t_distribution.cdf(-t_against),
        }
        for side, probability in expected.items():
            standard_error = (probability * (1 - probability) / 150) ** 0.5
            assert result.table[f"{prefix}evidence_{side}"].item() == pytest.approx(
                probability, abs=3.3 * standard_error
            )


def test_terminal_and_report_explain_misleading_evidence(toy, cli, tmp_path):
    process = cli("power", toy, "--reps", 5, "--evidence", 6, "--workers", 1, "--out", "out")
    for text in process.stdout, (tmp_path / "out" / "report.html").read_text("utf-8"):
        assert "BF10 ≤ 1/6" in text and "misleading" in text
    assert "--evidence" in cli("power", toy, "--evidence", 0.1).stderr
