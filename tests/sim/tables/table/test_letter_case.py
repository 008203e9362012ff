"""Labels that differ only in letter case."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats as scipy_stats

import sim
from sim.commands.psychometric import psychometric
from sim.commands.stats import anova, ttest
from sim.core.errors import InputError
from sim.tables import read_table


def build_trials(conditions):
    index = pd.MultiIndex.from_product([range(7), conditions], names=["id", "condition"])
    trials = index.to_frame(index=False)
    return trials.assign(rt=np.random.default_rng(1).normal(0.5, 0.1, len(trials)))


@pytest.mark.parametrize("subject", ["id", None])
@pytest.mark.parametrize("label", ["VT", "Vt", "vt"])
def test_where_selects_the_exact_spelling(label, subject):
    trials = build_trials(["VT", "Vt", "vt"])
    expected = scipy_stats.ttest_1samp(trials.loc[trials["condition"] == label, "rt"], 0.4)
    result = ttest(trials, dv="rt", subject=subject, where={"condition": label}, mu=0.4)
    assert result.loc[0, ["statistic", "df"]].tolist() == pytest.approx([expected.statistic, 6])


def test_spellings_within_participants_are_distinct_levels():
    trials = build_trials(["VT", "Vt", "vt"])
    renamed_trials = trials.replace({"VT": "a", "Vt": "b", "vt": "c"})
    design = {"dv": "rt", "subject": "id", "within": "condition"}
    actual = anova(trials, **design)
    expected = anova(renamed_trials, **design)
    assert actual.loc[0, ["df1", "F"]].tolist() == pytest.approx([2, expected.loc[0, "F"]])


def test_spellings_between_participants_are_one_level():
    trials = build_trials(["x"]).assign(
        group=["Blind", "blind", "BLIND", "sighted", "Sighted", "sighted", "blind"]
    )
    is_blind = trials["group"].str.lower() == "blind"
    expected = scipy_stats.ttest_ind(trials["rt"][is_blind], trials["rt"][~is_blind], equal_var=False)
    assert ttest(trials, dv="rt", by="group", subject="id").loc[0, "p"] == pytest.approx(expected.pvalue)


def test_spellings_with_opposite_capitals_are_distinct_between_participants():
    table = read_table(pd.DataFrame({"group": ["Vt", "vT"]}))
    assert len(table.columns.parse_labels("group").categories) == 2


def test_single_participant_table_needs_no_subject_column():
    counts = pd.DataFrame(
        {"x": [-2, -1, 1, 2] * 2, "yes": [1, 6, 14, 19] * 2, "n": 20, "cue": list("SSSSssss")}
    )
    result = psychometric(counts, task="2ifc", level="x", response="yes", total="n", condition="cue")
    assert sorted(result["condition"]) == ["S", "s"]


def test_recode_takes_the_exact_spelling():
    table = read_table(build_trials(["VT", "Vt", "vt"]), participant_columns=["id"], recode="condition=Vt:x")
    assert list(table.columns.parse_labels("condition")[:3]) == ["VT", "x", "vt"]


def test_numeric_recode_covers_a_participant_with_caps_lock():
    keys = pd.DataFrame({"id": [1, 1, 2, 2], "key": list("fjFJ")})
    table = read_table(keys, participant_columns=["id"], recode="key=f:0,j:1")
    assert table.columns.parse_numbers("key").tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("options", [{"where": "condition=vt"}, {"recode": "condition=vt:x"}])
def test_inexact_match_of_distinct_levels_is_rejected(options):
    with pytest.raises(InputError, match="ambiguous: condition has Vt, VT"):
        read_table(build_trials(["VT", "Vt"]), participant_columns=["id"], **options).columns.parse_labels(
            "condition"
        )


def test_score_distinguishes_targets_that_differ_in_case():
    trials = pd.DataFrame({"id": 1, "answer": list("aAaA"), "target": list("aaAA")})
    table = read_table(trials, participant_columns=["id"], score="answer=target")
    assert table.columns.parse_numbers("correct").tolist() == [1, 0, 0, 1]


def test_analyze_merges_spellings_only_between_participants():
    run = sim.run("detection", set={"cohort.n": 3, "protocol.repetitions": 5}, workers=1)
    trials = run.trials
    uppercase_conditions = trials["condition"].str.upper()
    between_trials = trials.assign(
        condition=uppercase_conditions.where(trials["participant"] == "P01", trials["condition"])
    )
    assert sim.analyze(run.scenario, between_trials, reps=0).tests["p"].tolist() == pytest.approx(
        run.tests["p"].tolist()
    )
    within_trials = trials.assign(
        condition=uppercase_conditions.where(trials["block"] == 1, trials["condition"])
    )
    with pytest.raises(InputError, match="letter case may be significant"):
        sim.analyze(run.scenario, within_trials, reps=0)
