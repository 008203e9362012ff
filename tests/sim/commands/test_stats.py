"""The `stats` commands on inputs that other tools are known to mishandle."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from pandas.testing import assert_frame_equal

import sim
from sim import stats
from sim.core.errors import InputError

MIXED_DESIGN = {"dv": "y", "subject": "id", "between": "group", "within": "time"}
PAIRED_DESIGN = {"dv": "y", "by": "time", "subject": "id", "paired": True}
TESTS_BY_NAME = {
    "anova": lambda rows: sim.anova(rows, **MIXED_DESIGN),
    "t": lambda rows: sim.ttest(rows, dv="y", by="group", subject="id"),
    "paired t": lambda rows: sim.ttest(rows, **PAIRED_DESIGN, where={"time": [5, 10]}),
    "rank-sum": lambda rows: sim.wilcoxon(rows, dv="y", by="group", where={"time": 5}),
    "signed-rank": lambda rows: sim.wilcoxon(rows, **PAIRED_DESIGN, where={"time": [5, 10]}),
    "Grubbs": lambda rows: sim.grubbs(rows, dv="y"),
}


@pytest.fixture
def rows():
    design = [
        (f"S{subject_index}", "ab"[subject_index > 4], time)
        for subject_index in range(12)
        for time in (5, 10, 20)
    ]
    values = np.random.default_rng(1).normal(size=36).round(1)
    return pd.DataFrame(design, columns=["id", "group", "time"]).assign(y=values)


@pytest.mark.parametrize("name", ["anova", "paired t", "signed-rank"])
def test_absent_row_and_empty_cell_are_both_rejected(rows, name):
    for incomplete_rows in (rows.drop(index=22), rows.assign(y=rows["y"].mask(rows.index == 22))):
        with pytest.raises(InputError, match=r"S7 has none for time = 10.*drop_incomplete=True"):
            TESTS_BY_NAME[name](incomplete_rows)


def test_drop_incomplete_excludes_and_names_the_participant(rows, caplog):
    expected = sim.anova(rows[rows["id"] != "S7"], **MIXED_DESIGN)
    assert_frame_equal(sim.anova(rows.drop(index=22), **MIXED_DESIGN, drop_incomplete=True), expected)
    assert "2 of id S7" in caplog.text
    caplog.clear()
    assert_frame_equal(sim.anova(rows.assign(y=rows["y"].mask(rows["id"] == "S7")), **MIXED_DESIGN), expected)
    assert "S7" in caplog.text


@pytest.mark.parametrize("name", ["anova", "t"])
def test_ids_reused_across_groups_are_distinct_participants(rows, caplog, name):
    renumbered_rows = rows.assign(id=rows.groupby("group").cumcount() // 3)
    assert_frame_equal(TESTS_BY_NAME[name](renumbered_rows), TESTS_BY_NAME[name](rows))
    assert "different participants" in caplog.text


@pytest.mark.parametrize(
    "labels", [("V+H", "V-H"), ("01", "1"), ("01", "NA"), ("None", "null"), ("a:b", "a:b c")]
)
def test_labels_do_not_change_the_analysis(rows, tmp_path, labels):
    rows.replace({"a": labels[0], "b": labels[1], "S1": "NA", "S2": "01", "S3": "1"}).to_csv(
        tmp_path / "a.csv"
    )
    assert_frame_equal(sim.anova(tmp_path / "a.csv", **MIXED_DESIGN), sim.anova(rows, **MIXED_DESIGN))
    assert tuple(TESTS_BY_NAME["t"](tmp_path / "a.csv").loc[0, ["first", "second"]]) == labels


@pytest.mark.parametrize("name", TESTS_BY_NAME)
def test_row_order_column_order_and_lowercase_na_do_not_change_results(rows, tmp_path, name):
    shuffled_rows = pd.concat([rows, rows.head(1).assign(y="na")]).sample(frac=1, random_state=1)
    shuffled_rows.iloc[:, ::-1].to_csv(tmp_path / "a.csv", index=False)
    assert_frame_equal(
        *(TESTS_BY_NAME[name](source).select_dtypes("number") for source in (tmp_path / "a.csv", rows))
    )


@pytest.mark.parametrize("name", TESTS_BY_NAME)
@pytest.mark.parametrize("ceiling", [1.0, 0.1])
def test_p_value_is_undefined_at_ceiling(rows, name, ceiling):
    result = TESTS_BY_NAME[name](rows.assign(y=ceiling))
    assert result["p"].isna().all() and result["apa"].str.contains("undefined").all()


@pytest.mark.parametrize("name", TESTS_BY_NAME)
@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1, 1e6)])
def test_results_are_invariant_to_units(rows, name, scale, shift):
    original_result = TESTS_BY_NAME[name](rows)
    transformed_result = TESTS_BY_NAME[name](rows.assign(y=rows["y"] * scale + shift))
    fields = original_result.select_dtypes("number").columns.difference(
        ["difference", "low", "high", "value"]
    )
    assert_frame_equal(transformed_result[fields], original_result[fields], rtol=1e-7, atol=0)


def test_iterated_grubbs_names_each_outlier(rows):
    rows["y"] += rows["id"].map({"S2": 300, "S10": -15}).fillna(0)
    result = sim.grubbs(rows, dv="y", subject="id", iterate=True)
    assert result[["subject", "outlier", "n"]].to_numpy().tolist()[:2] == [["S2", 1, 12], ["S10", 1, 11]]
    assert result["outlier"].tolist() == [1, 1, 0]


def test_pairwise_equivalence_matches_tost_and_holm(rows):
    result = sim.ttest(rows, **PAIRED_DESIGN, pairwise=True, equivalence=0.7)
    values = rows["y"].to_numpy().reshape(1, 12, 3)
    assert list(result["first"] + "-" + result["second"]) == ["5-10", "5-20", "10-20"]
    assert result["p"][2] == pytest.approx(stats.tost(values[..., 1], values[..., 2], 0.7, paired=True).p[0])
    assert np.allclose(result["p_holm"], stats.holm(result["p"]))


@pytest.mark.parametrize(
    "args",
    [
        "anova --dv y --subject id --between group --within time",
        "ttest --dv y --by group",
        "wilcoxon --dv y --by time --subject id --paired --pairwise",
        "grubbs --dv y",
        "psychometric --task 2ifc --level time --response y --subject id",
    ],
)
def test_ceiling_data_prints_no_nan(cli, rows, args):
    rows.assign(y=1).to_csv("a.csv")
    text_process = cli("stats", *args.split(), "a.csv")
    json_process = cli("stats", *args.split(), "a.csv", "--json")
    assert (text_process.returncode, json_process.returncode) == (0, 0)
    assert "nan" not in (text_process.stdout + json_process.stdout).lower()
    assert "used 36, left out 0" in json_process.stderr
    assert all(row.get("p") is None and row.get("flag") != "ok" for row in json.loads(json_process.stdout))


def test_threshold_with_open_interval_is_flagged():
    counts = pd.DataFrame({"x": [-2, -1, 0, 1, 2], "k": [0, 0, 6, 8, 10], "n": 10})
    assert stats.fit_psychometric("2ifc", counts["x"], [[counts["k"]]], 10).flag == stats.Flag.OK
    result = sim.psychometric(counts, task="2ifc", level="x", response="k", total="n").iloc[0]
    assert (result["threshold_low"], result["flag"]) == (0, "poorly constrained")


def test_psychometric_returns_a_row_per_curve(caplog):
    cells = pd.MultiIndex.from_product([["S10", "S2"], ["a", "b"], range(-4, 5)], names=["s", "c", "x"])
    counts = cells.to_frame(index=False).head(27).assign(n=4000)
    probabilities = stats.psychometric_curve(
        "2ifc", counts["x"], counts["c"].map({"a": 1, "b": 2}), 0.5, 0.04
    )
    counts["k"] = np.rint(probabilities * 4000)
    curve_options = {
        "task": "2ifc",
        "level": "x",
        "response": "k",
        "total": "n",
        "subject": "s",
        "condition": "c",
    }
    result = sim.psychometric(counts, **curve_options, shared_lapse=True)
    assert list(result["subject"] + result["condition"]) == ["S10a", "S10b", "S2a"]
    assert np.allclose(
        result[["threshold", "pse", "lapse"]], [[sd, 0.5, 0.04] for sd in (1, 2, 1)], rtol=0.01
    )
    assert result["lapse"][0] == result["lapse"][1]
    assert result.eval("threshold_low < threshold < threshold_high").all()
    assert (sim.psychometric(counts.assign(k=4000 - counts["k"]), **curve_options)["flag"] != "ok").all()
    assert "k falls as x rises" in caplog.text


def test_anova_imports_neither_numba_nor_participants():
    code = "import sys, sim; sim.anova; print(*sys.modules)"
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not {"numba", "sim.participants"} & set(process.stdout.split())


def test_error_lists_levels_when_all_subjects_are_incomplete():
    rows = pd.DataFrame({"id": [1, 1, 2, 2], "level": ["1", "2", "1", "#REF!"], "y": [1, 2, 3, 5]})
    with pytest.raises(InputError, match="level has #REF!, 1, 2"):
        sim.anova(rows, dv="y", subject="id", within="level")


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
def test_one_sample_and_one_sided_tests_match_scipy(cli, rows, alternative):
    rows.to_csv("a.csv")
    means = rows.groupby("id")["y"].mean()
    arguments = f"a.csv --dv y --subject id --mu -0.21 --alternative {alternative} --json".split()
    (t_test,), (rank_test,) = (
        json.loads(cli("stats", test, *arguments).stdout) for test in ("ttest", "wilcoxon")
    )
    expected = scipy.stats.ttest_1samp(means, -0.21, alternative=alternative)
    assert (t_test["statistic"], t_test["p"]) == pytest.approx((expected.statistic, expected.pvalue))
    assert t_test["bf10"] == pytest.approx(
        stats.bayes_factor(expected.statistic, 12, alternative=alternative)
    )
    assert (
        rank_test["statistic"] == scipy.stats.wilcoxon(means.round(9) + 0.21, alternative="greater").statistic
    )


@pytest.mark.parametrize(
    "options", [{"paired": True}, {"by": "group", "mu": 1}, {"equivalence": 1, "alternative": "less"}]
)
def test_contradictory_options_are_rejected(rows, options):
    with pytest.raises(InputError, match=r"needs `by`|not both"):
        sim.ttest(rows, dv="y", **options)


LEVELS = np.arange(9.0)
RISING_PROPORTIONS = scipy.stats.norm.cdf(LEVELS, 4.5, 1.5)


@pytest.mark.parametrize(
    ("options", "proportions", "names"),
    [
        ({"task": "2ifc", "falling": True}, 1 - RISING_PROPORTIONS, ["pse", "threshold"]),
        ({"task": "2afc"}, (1 + RISING_PROPORTIONS) / 2, ["midpoint", "sd"]),
        ({"task": "simultaneity"}, 0.9 * np.exp(-0.5 * ((LEVELS - 4.5) / 1.5) ** 2), ["pss", "window"]),
    ],
)
def test_each_curve_type_fits_crossed_conditions(options, proportions, names):
    counts = pd.concat(
        pd.DataFrame(
            {"a": a_label, "b": b_label, "x": LEVELS + shift, "k": np.rint(proportions * 9000), "n": 9000}
        )
        for shift, (a_label, b_label) in enumerate(["pq", "pr", "sq"])
    )
    curve_options = {"level": "x", "response": "k", "total": "n", "condition": ["a", "b"]}
    result = sim.psychometric(counts, **curve_options, **options)
    assert result["condition"].tolist() == ["p, q", "p, r", "s, q"] and result["b"].tolist() == list("qrq")
    assert np.allclose(result[names], [[4.5, 1.5], [5.5, 1.5], [6.5, 1.5]], rtol=0.01)
    if options["task"] == "2afc":
        with pytest.raises(InputError, match=r"half a curve.*task='2afc'"):
            sim.psychometric(counts, **curve_options, task="2ifc")
