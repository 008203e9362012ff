"""Directories, files with the same name, and hidden parts of workbooks."""

import pandas as pd
import pytest
from openpyxl import Workbook

from sim.core.errors import InputError
from sim.tables import read_table


def read_times(files):
    return sorted(read_table(files, ["id", "rt"]).columns.parse_numbers("rt").tolist())


def save_workbook(path, rows_by_sheet):
    workbook = Workbook()
    workbook.remove(workbook.active)
    for name, rows in rows_by_sheet.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return workbook


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["a/p1.csv", "b/p1.csv", "b/p2.csv"], ["a/p1", "b/p1", "p2"]),
        (["a/raw/p1.csv", "b/raw/P1.csv"], ["a/raw/p1", "b/raw/P1"]),
        (["p1.csv", "p1.txt"], ["p1.csv", "p1.txt"]),
    ],
)
def test_files_with_same_stem_are_distinct_participants(write_file, names, expected):
    paths = [write_file(f"rt\n{index}\n", name) for index, name in enumerate(names)]
    assert list(read_table(paths, ["file", "rt"]).columns.parse_labels("file")) == expected


def test_file_stem_joins_sessions_of_a_participant(write_file):
    paths = [write_file("rt\n1\n", "pre/p1.csv"), write_file("rt\n2\n", "post/p1.csv")]
    assert list(read_table(paths, ["file_stem", "rt"]).columns.parse_labels("file_stem")) == ["p1", "p1"]


def test_sheets_with_same_name_are_distinct_participants(tmp_path):
    paths = [tmp_path / "old.xlsx", tmp_path / "young.xlsx"]
    for index, path in enumerate(paths):
        save_workbook(path, {"p1": [["rt"], [index]]})
    table = read_table(paths, ["sheet", "rt"], participant_columns=["sheet"])
    assert list(table.columns.parse_labels("sheet")) == ["old/p1", "young/p1"]
    assert len(read_table(paths, ["rt"], where="sheet=p1").rows) == 2


def test_directory_yields_all_tables_and_logs_skipped_files(write_file, tmp_path, caplog):
    write_file("id,rt\n1,1\n", "p1.csv")
    write_file("Session 2\n\nID\tRT\n2\t2\n".encode("utf-16"), "p2.TXT")
    write_file("id rt\n3 3\n", "p3.dat")
    pd.DataFrame({"id": [4], "rt": [4]}).to_excel(tmp_path / "p4.xlsx", index=False)
    write_file("Columns: participant, id, rt\n", "README.txt")
    write_file("The rt was long\n", "p1.txt")
    write_file(b"\0\1", "p5.sav")
    write_file("log", "p1.log")
    assert read_times(tmp_path) == [1, 2, 3, 4]
    assert "README.txt, p1.txt, p5.sav." in caplog.text


def test_same_stem_in_two_formats_is_rejected(write_file, tmp_path):
    write_file("id,rt\n1,1\n", "p1.csv")
    write_file("id\trt\n1\t1.5\n", "p1.txt")
    with pytest.raises(InputError, match=r"p1\.csv, p1\.txt, which may be the same data"):
        read_times(tmp_path)


def test_tables_beside_trials_csv_are_logged_as_skipped(write_file, tmp_path, caplog):
    write_file("id,rt\n1,1\n", "trials.csv")
    write_file("id,rt\n2,2\n", "trials_2.csv")
    assert read_times(tmp_path) == [1]
    assert "trials_2.csv" in caplog.text


def test_hidden_sheets_and_rows_log_warnings(tmp_path, caplog):
    path = tmp_path / "data.xlsx"
    workbook = save_workbook(path, {"notes": [["pilot"]], "data": [["id", "rt"], [1, 1], [2, 2], [3, 3]]})
    assert read_times(path) == [1, 2, 3]
    assert "hidden" not in caplog.text.replace(str(tmp_path), "")
    workbook["data"].row_dimensions[3].hidden = True
    workbook["data"].sheet_state = "hidden"
    workbook.save(path)
    assert read_times(path) == [1, 2, 3]
    assert "hidden sheets (data)" in caplog.text
    assert "hidden rows (3)" in caplog.text


@pytest.mark.parametrize("participant_columns", [["id"], []])
def test_participant_in_two_formats_is_rejected(write_file, tmp_path, participant_columns):
    paths = [write_file("id,rt\n1,1\n1,2\n", "p1.csv"), write_file("id\trt\n1\t1.5\n", "summary.tsv")]
    with pytest.raises(InputError, match=r"p1\.csv and summary\.tsv have different formats but share id 1"):
        read_table(tmp_path, ["rt"], participant_columns=participant_columns)
    assert read_times(paths) == [1, 1.5, 2]


def test_json_metadata_is_skipped_and_logged(write_file, tmp_path, caplog):
    write_file("id,rt\n1,1\n", "p1.csv")
    write_file('{"id": 1, "size": [800, 600]}', "p1.json")
    write_file('[{"id": 2, "rt": 2}]', "p2.json")
    write_file('{"hz": 60}', "settings.json")
    assert read_times(tmp_path) == [1, 2]
    assert "p1.json, settings.json." in caplog.text
