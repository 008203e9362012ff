import json

import numpy as np
import pytest
from scipy import stats

import sim
from sim.core.errors import InputError
from sim.planning.sequential import SequentialTest
from sim.simulation.outcomes import EFFECT, FIELD_COUNT, HOURS, P_VALUE

SIZES = np.array([12, 24, 36])


def simulate_z_test_outcomes(effect, sides):
    """Return outcomes [study, look, field] of 100,000 studies."""
    score_sums = np.random.default_rng(1).normal(12 * effect, 12**0.5, (100_000, 3)).cumsum(axis=1)
    z_scores = score_sums / SIZES**0.5
    outcomes = np.full((100_000, 3, FIELD_COUNT), np.nan)
    outcomes[..., P_VALUE] = stats.norm.sf(z_scores) if sides == 1 else 2 * stats.norm.sf(abs(z_scores))
    outcomes[..., EFFECT] = score_sums / SIZES
    outcomes[..., HOURS] = SIZES / 2
    return outcomes


@pytest.mark.parametrize("spending", ["obrien_fleming", "pocock"])
@pytest.mark.parametrize(("alternative", "sides"), [("two-sided", 2), ("greater", 1)])
def test_looks_spend_alpha_exactly(toy, spending, alternative, sides):
    scenario = sim.load(toy, set={"analysis.0.alternative": alternative})
    sequential_test = SequentialTest(scenario, "mean", SIZES.tolist(), 0.05, spending)
    null_outcomes = {"power": simulate_z_test_outcomes(0, sides)}
    assert sequential_test.build_power_row(null_outcomes)["power"] == pytest.approx(0.05, abs=0.002)
    # Lan and DeMets's functions at two thirds of the participants.
    spent_alpha = sides * 2 * stats.norm.sf(stats.norm.isf(0.025 / sides) / (2 / 3) ** 0.5)
    spent_alpha = spent_alpha if spending == "obrien_fleming" else 0.05 * np.log(1 + (np.e - 1) * 2 / 3)
    assert list(sequential_test.build_look_rows(null_outcomes))[1]["power"] == pytest.approx(
        spent_alpha, abs=0.0015
    )


def test_costs_are_taken_at_stop_and_effect_from_full_cohort(toy):
    sequential_test = SequentialTest(sim.load(toy), "mean", SIZES.tolist(), 0.05, "pocock")
    outcomes = {"power": simulate_z_test_outcomes(0.5, 2)}
    row = sequential_test.build_power_row(outcomes)
    first_look, second_look, last_look = sequential_test.build_look_rows(outcomes)
    assert first_look["power"] == pytest.approx(stats.norm.sf(first_look["z"] - 0.5 * 12**0.5), abs=0.005)
    assert row["mean_n"] == pytest.approx(36 - 12 * (first_look["power"] + second_look["power"]))
    assert row["lab_hours"] == pytest.approx(row["mean_n"] / 2, rel=1e-5)
    assert row["power"] == last_look["power"] and row["effect"] == pytest.approx(0.5, abs=0.002)


def test_power_command_writes_rows_and_boundaries(cli, tmp_path):
    process = cli(
        "power", "binding_window", "--looks", "6,12", "--null", "--reps", 40, "--out", "job", "--json"
    )
    window_row, pss_row = json.loads(process.stdout)
    assert 6 < window_row["mean_n"] < pss_row["mean_n"] <= 12 and window_row["false_positives"] < 0.2
    assert window_row["analysed"] + window_row["excluded"] == pytest.approx(
        2 * window_row["mean_n"], rel=1e-5
    )
    assert len((tmp_path / "job" / "looks.csv").read_text().splitlines()) == 5
    report_html = (tmp_path / "job" / "report.html").read_text("utf-8")
    assert "The data are tested after 6 and 12 participants per group" in report_html
    assert "leaves out" not in report_html


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"looks": [12, 12, 12]}, "increasing totals"),
        ({"looks": [24, 12]}, "increasing totals"),
        ({"looks": [6.5, 12]}, "`looks` takes whole numbers"),
        ({"looks": [6, 12], "n": 12}, "omit `n`"),
        ({"looks": [6, 12], "spending": "poc"}, "^`spending` must be obrien_fleming or pocock, not 'poc'"),
        ({"spending": "pocock"}, "without `looks`"),
    ],
)
def test_invalid_looks_are_rejected(toy, options, message):
    with pytest.raises(InputError, match=message):
        sim.power(toy, **options)
