"""The `stats` commands against R's results and human data."""

import json

import pandas as pd
import pytest

import sim
from sim.tables import read_table


def run_case(cli, directory, case):
    return cli("stats", *(directory / arg if arg == case["file"] else arg for arg in case["args"]))


def list_differences(actual_rows, expected):
    rows_by_effect = {row.get("effect"): row for row in actual_rows}
    assert list(rows_by_effect) == [row.get("effect") for row in expected]
    return [
        (row.get("effect"), key, rows_by_effect[row.get("effect")][key], value)
        for row in expected
        for key, value in row.items()
        if key != "effect" and rows_by_effect[row.get("effect")][key] != pytest.approx(value, rel=1e-6, abs=0)
    ]


def test_results_match_r(cli, reference):
    cases = json.loads((reference / "r-answers/expected.json").read_text())
    assert len(cases) >= 28
    for case in cases:
        process = run_case(cli, reference / "r-answers", case)
        assert process.returncode == 0, process.stderr
        expected = case.get("if_differences_rounded", case["expected"])
        expected = expected if isinstance(expected, list) else [expected]
        assert list_differences(json.loads(process.stdout), expected) == [], case["name"]


def test_errors_name_the_expected_cause(cli, reference):
    cases = json.loads((reference / "r-answers/refusals.json").read_text())
    assert len(cases) >= 6
    for case in cases:
        process = run_case(cli, reference / "r-answers", case)
        assert (process.returncode, process.stdout) == (2, "")
        assert all(word in process.stderr for word in case["must_mention"]), process.stderr


def test_dallmann_fits_match_published_values(reference):
    fits = sim.psychometric(
        reference / "people/dallmann2015_tactile/vibro_exp3.csv", task="2ifc", level="speed",
        response="faster", rest="slower", subject="subject", condition="vibration", lapse=0,
    )  # fmt: skip
    means = fits.groupby("condition")[["threshold", "pse"]].mean().round(3)
    assert means.to_numpy().tolist() == [[4.338, 8.565], [5.365, 8.409]]
    design = {"dv": "threshold", "by": "condition", "subject": "subject", "paired": True}
    t_test, rank_test = sim.ttest(fits, **design).iloc[0], sim.wilcoxon(fits, **design).iloc[0]
    assert (round(t_test.statistic, 3), t_test.df, round(t_test.p, 4)) == (-3.598, 8, 0.007)
    assert (rank_test.statistic, round(rank_test.p, 5)) == (2, 0.01172)


def test_acerbi_timeout_codes_apply_only_to_outcomes(reference):
    directory = reference / "people/acerbi2018_visvest"
    table = read_table(directory / "unity.csv", missing="0,4,5")
    rows = table.select_complete_rows(labels=["subject"], numbers=["vest_deg"], outcomes=["unity_response"])
    assert (len(rows), rows["subject"].nunique()) == (10585 - 123, 11)
    fits = sim.psychometric(
        directory / "unisensory.csv", task="2ifc", level="vest_deg", response="response", subject="subject",
        where={"trial_type": 1}, missing="0,4,5", lapse=0,
    )  # fmt: skip
    assert fits["threshold"].quantile([0, 0.5, 1]).round(2).tolist() == [2.07, 4.03, 7.99]


def test_bids_events_are_read(reference):
    table = read_table(
        reference / "people/aron2006_bids_events", where={"trial_type": "feedback"}, missing=-1
    )
    rows = table.select_complete_rows(
        labels=["sub", "run", "StimCond", "Response", "Feedback"], outcomes=["Correct"]
    )
    assert rows["Correct"].value_counts().to_dict() == {1: 1110, 0: 510}
    assert rows[["sub", "run", "StimCond"]].nunique().tolist() == [17, 2, 1]
    assert ((rows["Response"].astype(str) == rows["Feedback"].astype(str)) == rows["Correct"]).all()
    assert "Read 2721 rows from 34 files: used 1620" in table.rows.format_summary()


def test_psychopy_files_are_read(reference):
    table = read_table(sorted((reference / "people/psychopy").glob("*.csv")), ["participant"])
    rows = table.select_complete_rows(labels=["participant"], outcomes=["requiredResponse.rt"])
    is_correct = pd.isna(table.columns.parse_numbers("feedbackResponse.rt"))
    assert rows.assign(correct=is_correct).groupby("participant")["correct"].sum().tolist() == [192, 191]
