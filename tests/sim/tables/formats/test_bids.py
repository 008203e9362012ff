"""The import and export of BIDS data sets, and the import of output directories."""

import logging
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import sim
from sim.core.errors import InputError
from sim.tables import read_table

LABELS = ["+45deg", "n/a", "1,5", "NULL", "a", "A"]
SCENARIO = {
    "cohort": {"n": 3},
    "participant": {"cues": {"gap": {"noise": 3}}},
    "protocol": {
        "kind": "discrimination",
        "task": "2ifc",
        "cues": {"gap": {"modality": "visual"}},
        "conditions": {label: {} for label in LABELS},
        "levels": [-6, -2, 2, 6],
        "repetitions": 20,
    },
}


@pytest.fixture(scope="module")
def run():
    return sim.run(SCENARIO, workers=1)


@pytest.fixture
def data_set(run, write_file, tmp_path):
    """Each participant's first half is the session `pre`. Another task has other columns."""
    write_file("participant_id\tage\nsub-01\t21\nsub-02\t22\nsub-03\t23\n", "in/participants.tsv")
    for index, (_, rows) in enumerate(run.trials.groupby("participant"), 1):
        rows = rows[["condition", "level", "comparison_interval", "response"]]
        rows = rows.assign(response_time=np.arange(len(rows)) / 8 + index, trial="go")
        for session, session_rows in ("pre", rows[:240]), ("post", rows[240:]):
            stem = f"in/sub-0{index}/ses-{session}/beh/sub-0{index}_ses-{session}"
            write_file(session_rows.to_csv(sep="\t", index=False), f"{stem}_task-gap_events.tsv")
            write_file("item\trating\n1\t4\n", f"{stem}_task-mood_beh.tsv")
    write_file(b"\0\5\26\7", "in/sub-01/ses-pre/beh/._sub-01_ses-pre_task-gap_events.tsv")
    return tmp_path / "in"


def test_bids_tasks_and_sessions_survive_analysis_and_export(run, data_set, tmp_path):
    result = sim.analyze(SCENARIO, data_set, reps=0, out=tmp_path / "analysis")
    assert_frame_equal(result.tests, run.tests)
    assert result.trials["response"].equals(run.trials["response"])
    assert "6 of the task mood" in result.account
    sim.export(tmp_path / "analysis", out=tmp_path / "out")
    for name in (
        "sub-01/ses-pre/beh/sub-01_ses-pre_task-gap",
        "sub-03/ses-post/beh/sub-03_ses-post_task-gap",
    ):
        original_table, exported_table = (
            pd.read_csv(tmp_path / relative_path, sep="\t", keep_default_na=False)[
                ["condition", "response_time"]
            ]
            for relative_path in (f"in/{name}_events.tsv", f"out/{name}_beh.tsv")
        )
        assert_frame_equal(exported_table, original_table)
    reanalysis = sim.analyze(tmp_path / "out/code/scenario.yaml", tmp_path / "out", reps=0)
    assert_frame_equal(reanalysis.trials, result.trials)


def test_bids_tasks_are_pooled_only_on_request(data_set):
    for path in data_set.rglob("sub-*task-gap*"):
        pd.read_csv(path, sep="\t")[:5].to_csv(str(path).replace("-gap", "-tone"), sep="\t", index=False)
    with pytest.raises(InputError, match="gap, mood, tone; choose with `where='task=gap'`"):
        read_table(data_set, ["level"])
    assert (
        len(read_table(data_set, ["level"], where=["level!=0", "task=tone"]).columns.parse_numbers("level"))
        == 30
    )
    assert len(read_table(data_set, ["rating"], where="ses=ses-pre").columns.parse_numbers("rating")) == 3


def test_sessions_are_ordered_by_acq_time(data_set, write_file):
    write_file(
        "session_id\tacq_time\nses-pre\t2020-05-02\nses-post\t2020-05-01\n", "in/sub-02/sub-02_sessions.tsv"
    )
    trials = sim.analyze(SCENARIO, data_set, reps=0).trials
    assert trials.groupby("participant")["ses"].first().tolist() == ["pre", "post", "pre"]


def test_symlinked_files_retain_participant_columns(data_set, tmp_path):
    for index, path in enumerate(list(data_set.rglob("sub-*.tsv"))):
        path.symlink_to(path.rename(tmp_path / f"MD5E-{index}.tsv"))
    assert list(read_table(data_set, ["age", "level"]).columns.parse_labels("age").categories) == [
        "21",
        "22",
        "23",
    ]
    (tmp_path / "MD5E-0.tsv").unlink()
    with pytest.raises(FileNotFoundError, match="datalad get"):
        read_table(data_set)


def test_result_directory_labels_are_read_verbatim(run, tmp_path):
    trials = run.trials.replace({"participant": {run.trials["participant"][0]: "x" * 300}})
    result = sim.analyze(SCENARIO, trials, reps=0, out=tmp_path / "analysis")
    assert result.tests["p"].tolist() == pytest.approx(run.tests["p"].tolist())
    assert set(read_table(tmp_path / "analysis").columns.parse_labels("condition").categories) == set(LABELS)
    sim.export(tmp_path / "analysis", format="parquet", out=tmp_path / "parquet")
    assert set(pd.read_parquet(tmp_path / "parquet/trials.parquet")["condition"]) == set(LABELS)
    sim.export(tmp_path / "analysis", out=tmp_path / "bids")
    assert_frame_equal(sim.analyze(SCENARIO, tmp_path / "bids", reps=0).tests, result.tests)


def test_export_escapes_formulas(toy, tmp_path):
    trials = pd.DataFrame({"participant": ["=1+1", "-cmd|x", "+SUM(1)", "-45deg"], "score": [1.0, 2, 3, 5]})
    sim.export(sim.analyze(toy, trials, reps=0), out=tmp_path / "out")
    exported_names = pd.read_csv(tmp_path / "out/participants.tsv", sep="\t")["participant"]
    assert set(exported_names) == {"'=1+1", "'-cmd|x", "'+SUM(1)", "-45deg"}


def test_export_executes_no_plugin_and_describe_logs_it(toy, tmp_path, caplog):
    sim.run(toy, workers=1, out=toy.parent / "run")
    plugin_path = toy.with_name("toy.py")
    plugin_path.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nraise SystemExit\n")
    shutil.move(toy.parent, moved_directory := tmp_path / "moved")
    for format in ("bids", "parquet"):
        sim.export(moved_directory / "run", format=format, out=tmp_path / format)
    assert not (tmp_path / "ran").exists()
    assert "../moved/toy.py:Toy" in Path(tmp_path / "parquet/scenario.yaml").read_text()
    with caplog.at_level(logging.INFO, "sim"), pytest.raises(InputError, match="failed to load"):
        sim.describe(tmp_path / "parquet/scenario.yaml")
    assert f"Running the code in {moved_directory / 'toy.py'}" in caplog.text
