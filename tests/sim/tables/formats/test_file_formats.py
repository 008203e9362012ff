"""Files as experiment software writes them."""

import json
import struct
import zlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook
from scipy.io import savemat

from sim.core.errors import InputError
from sim.tables import read_table
from sim.tables.formats import excel, nested

ROWS = [["p1", -2.0, 0.5], ["p1", 3.0, 0.25], ["p2", 1.0, 4.0], ["p2", 2.0, 8.0]]
RECORDS = [dict(zip(("id", "x", "rt"), row, strict=True)) for row in ROWS]
VECTORS = {name: [record[name] for record in RECORDS] for name in RECORDS[0]}
PARTICIPANT_RECORDS = [{"id": "p1", "x": [-2, 3], "rt": [0.5, 0.25]}, {"id": "p2", "x": [1, 2], "rt": [4, 8]}]
MATRIX = np.array([[1, -2, 0.5], [1, 3, 0.25], [2, 1, 4], [2, 2, 8]])


def read_rows(files, **options):
    table = read_table(files, ["id", "x", "rt"], **options)
    return table.select_complete_rows(labels=["id"], numbers=["x"], outcomes=["rt"]).to_numpy().tolist()


def write_workbook(path, *sheet_rows):
    workbook = Workbook()
    for row in sheet_rows:
        workbook.active.append(row)
    workbook.save(path)
    return path


JSON_LAYOUTS = {
    "trials": [
        {"trial_type": "instructions", "id": "p1", "rt": 900, "pages": [{"rt": 1}, {"rt": 2}]},
        *RECORDS,
    ],
    "under a key": {"version": 2, "screen": [800, 600], "log": [{"text": "hello"}], "trials": RECORDS},
    "columns": VECTORS,
    "rows": [list(VECTORS), *ROWS],
    "participants with vectors": PARTICIPANT_RECORDS,
    "participants with trials": [
        {
            "id": participant,
            "trials": [
                {"x": x, "rt": [rt]} for row_participant, x, rt in ROWS if row_participant == participant
            ],
        }
        for participant in ("p1", "p2")
    ],
    "nulls": [*RECORDS, {"id": "p2", "x": 1, "rt": None}, {"id": None, "x": 1, "rt": 1}],
}


@pytest.mark.parametrize("layout", JSON_LAYOUTS)
def test_json_layouts_are_read(write_file, layout):
    assert read_rows(write_file(json.dumps(JSON_LAYOUTS[layout], indent=1), "a.json")) == ROWS


@pytest.mark.parametrize("documents", [RECORDS, [RECORDS[:2], RECORDS[2:]], [RECORDS[:1], RECORDS[1:]]])
def test_json_lines_are_read(write_file, documents):
    assert read_rows(write_file("\n".join(map(json.dumps, documents)), "results.txt")) == ROWS


def test_json_nested_fields_have_dotted_names(write_file):
    records = [{"id": participant, "x": x, "response": {"time": rt}} for participant, x, rt in ROWS]
    assert read_rows(write_file(json.dumps(records), "a.json"), map={"rt": "response.time"}) == ROWS


def build_struct_array(records):
    return np.array([tuple(record.values()) for record in records], [(name, object) for name in records[0]])


MATLAB_LAYOUTS = {
    "vectors": VECTORS | {"id": np.array(VECTORS["id"], object), "screen": [800, 600], "gain": 2},
    "struct": {"settings": {"x": [1, 2, 3]}, "data": VECTORS},
    "struct array of trials": {"trial": build_struct_array(RECORDS)},
    "struct array of participants": {"subject": build_struct_array(PARTICIPANT_RECORDS)},
    "cells with a header": {"cells": np.array([list(VECTORS), *ROWS], object)},
}


@pytest.mark.parametrize("layout", MATLAB_LAYOUTS)
def test_matlab_layouts_are_read(tmp_path, layout):
    savemat(tmp_path / "a.mat", MATLAB_LAYOUTS[layout], do_compression=True, oned_as="column")
    assert read_rows(tmp_path / "a.mat") == ROWS


def test_matlab_matrix_requires_column_names(tmp_path):
    numbered_rows = [[participant[1], x, rt] for participant, x, rt in ROWS]
    savemat(path := tmp_path / "a.mat", {"results": np.vstack([MATRIX, [2, 0, np.nan]]), "gamma": np.eye(2)})
    assert read_rows(path, columns="id,x,rt") == numbered_rows
    with pytest.raises(InputError, match=r"results.*`columns`"):
        read_rows(path)
    cell_array = np.empty(2, object)
    cell_array[:] = MATRIX[:2, 1:], MATRIX[2:, 1:]
    savemat(path, {"data": cell_array})
    assert read_rows(path, columns="x,rt", map={"id": "item"}) == numbered_rows


def test_two_tables_in_one_file_require_a_sheet_filter(write_file):
    path = write_file(json.dumps({"practice": RECORDS[:2], "main": RECORDS[2:]}), "a.json")
    with pytest.raises(InputError, match=r"practice, main.*where='sheet"):
        read_rows(path)
    assert read_rows(path, where="sheet=main") == ROWS[2:]


def test_oversized_json_and_matlab_are_rejected_before_parsing(write_file, monkeypatch):
    header = b"MATLAB 5.0".ljust(124) + b"\0\1IM"
    compressed_tag = zlib.compress(struct.pack("<II", 14, 2**31))
    with pytest.raises(InputError, match=r"limit .* 64 MiB"):
        read_rows(write_file(header + struct.pack("<II", 15, len(compressed_tag)) + compressed_tag, "a.mat"))
    monkeypatch.setattr(nested, "MAX_BYTES", 50)
    with pytest.raises(InputError, match="limit"):
        read_rows(write_file(json.dumps(RECORDS), "a.json"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "*** Header Start ***\r\nSubject: 1\r\n".encode("utf-16"), "E-Prime log.*E-DataAid"),
        ("a.mat", b"MATLAB 7.3 MAT-file".ljust(200), "-v7"),
        ("a.mat", "id,x,rt\n", "not a MATLAB file"),
        ("a.json", '[{"id": 1,', "a.json: .*line 1"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.csv", 'id,x,note,rt\n1,1,"so,2\n1,2,ok,3\n1,3,so",4\n', "row 2 has a quote"),
        ("a.csv", 'id,x,rt,note\n1,1,2,ok\n1,1,2,"so\n1,3,4,so"\n', "row 3 has a quote"),
        ("a.csv", 'id,x,rt,note\n1,1,2,ok\n1,1,2,"so\n1,3,4,so\n', "row 3 has a quote"),
        ("a.csv", 'id,a,b,x,rt\n1,"so,ok,1,2\n1,ok,so",3,4\n', "row 2 has a quote"),
        ("a.csv", 'id,x,rt\n1,1,"[0.5, 0.7]"\n', "list of several"),
        ("a.csv", "id,x,rt\n1,1,left\n1,1,right\n", "recode='rt=left:0,right:1'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_malformed_file_error_names_the_cause(write_file, name, content, message):
    with pytest.raises(InputError, match=message):
        read_rows(write_file(content, name))


@given(st.lists(st.text('ab ,"\\', max_size=6), min_size=1, max_size=4), st.booleans())
def test_both_quote_escapes_preserve_rows(tmp_path_factory, notes, uses_backslash):
    quoted_notes = [
        note.replace("\\", "\\\\").replace('"', '\\"') if uses_backslash else note.replace('"', '""')
        for note in notes
    ]
    path = tmp_path_factory.getbasetemp() / "quotes.csv"
    path.write_text(
        '"id","x","note","rt"\n'
        + "".join(f'"p","1","{note}","{index}"\n' for index, note in enumerate(quoted_notes))
    )
    assert read_rows(path) == [["p", 1, index] for index in range(len(notes))]


def test_multiline_cell_is_read(write_file):
    assert read_rows(write_file('id,text,x,rt\n1,"Ready, set\ngo, now, please\nthanks",2,3\n')) == [
        ["1", 2, 3]
    ]


@pytest.mark.parametrize("delimiter", [",", "\t", "   "])
def test_headerless_table_is_read_with_columns(write_file, delimiter):
    path = write_file("".join(delimiter.join(map(str, row)) + "\n" for row in ROWS))
    assert read_rows(path, columns=["id", "x,rt"]) == ROWS
    with pytest.raises(InputError, match="`columns` names 4"):
        read_rows(path, columns="id,x,rt,more")


def test_note_beside_table_logs_a_warning(tmp_path, write_file, caplog):
    path = write_workbook(tmp_path / "a.xlsx", list(VECTORS), [*ROWS[0], "sleepy"], *ROWS[1:])
    assert read_rows(path) == ROWS and "'sleepy' in row 2" in caplog.text
    assert (
        read_rows(write_file("id,x,rt,,\n1,2,3,,late\n")) == [["1", 2, 3]]
        and "'late' in row 2" in caplog.text
    )


def test_psychopy_single_item_lists_are_unwrapped(write_file):
    path = write_file("id,x,rt,\n['a'],['2'],[0.55],\na,2,[np.float64(1e-3)],\na,2,[],\na,None,None,\n")
    assert read_rows(path) == [["a", 2, 0.55], ["a", 2, 0.001]]


def test_psychopy_summary_yields_repetitions_and_extra_info(tmp_path):
    path = write_workbook(
        tmp_path / "a.xlsx",
        ["x", "n", "rt_mean", "rt_raw", None, "rt_std", "order", None],
        [1, 2, 0.5, 0.25, 0.75, 0.3, 0, 3],
        [2, 2, 4, 4, " '--'", 0, 1, 2],
        [], ["extraInfo"], ["participant", "p7"], ["frameRate", 60],
    )  # fmt: skip
    assert read_rows(path, map={"id": "participant", "rt": "rt_mean"}) == [["p7", 1, 0.5], ["p7", 2, 4]]
    trials = read_rows(path, map={"id": "participant", "rt": "rt_raw"})
    assert trials == [["p7", 1, 0.25], ["p7", 1, 0.75], ["p7", 2, 4]]


def test_aborted_session_is_excluded_and_renamed_column_is_rejected(write_file, tmp_path, caplog):
    pd.DataFrame(RECORDS).to_csv(tmp_path / "whole.csv", index=False)
    write_file("intro.rt,id,\n2.3,p3,\n", "quit.csv")
    write_file("", "crashed.csv")
    write_file(b"\0\5\26\7", "._whole.csv")
    assert read_rows(tmp_path) == read_rows(list(tmp_path.iterdir())) == ROWS
    assert "quit.csv, which ended before" in read_table(tmp_path, ["rt"]).rows.format_summary()
    assert "crashed.csv" in caplog.text
    pd.DataFrame(RECORDS).rename(columns={"rt": "time"}).to_csv(tmp_path / "other.csv", index=False)
    with pytest.raises(InputError, match=r"other\.csv has no column 'rt'"):
        read_rows(tmp_path)


def test_copy_in_another_encoding_is_rejected(write_file):
    text = pd.DataFrame(RECORDS).to_csv(index=False)
    with pytest.raises(InputError, match=r"b\.csv is a copy of .*a\.csv"):
        read_rows([write_file(text, "a.csv"), write_file(text.replace(",", "\t").encode("utf-16"), "b.csv")])
    binary_files = [write_file("x,rt\n1,1\n2,1\n", f"{name}.csv") for name in "cd"]
    assert len(read_rows(binary_files, map={"id": "file"})) == 4


LONG_TABLE = pd.DataFrame({"id": "p1", "x": np.arange(40) % 5, "rt": np.arange(40) / 4})


@pytest.mark.parametrize(
    "copy",
    [
        LONG_TABLE[["rt", "x", "id"]],
        LONG_TABLE.sort_values("x"),
        LONG_TABLE[:9],
        LONG_TABLE[17:].assign(note="merged"),
    ],
)
def test_sorted_truncated_or_merged_copy_is_rejected(write_file, copy):
    files = [
        write_file(LONG_TABLE.to_csv(index=False), "a.csv"),
        write_file(copy.to_csv(index=False, float_format="%g"), "b.csv"),
    ]
    with pytest.raises(InputError, match=r"b\.csv is a copy of .*a\.csv"):
        read_rows(files)


def test_binary_responses_in_another_order_or_session_are_accepted():
    binary_table = LONG_TABLE.assign(rt=np.arange(40) % 2)
    assert len(read_rows([binary_table, binary_table[::-1]])) == 80
    assert len(read_rows([binary_table.assign(day=1), binary_table[:20].assign(day=2)])) == 60


@pytest.mark.parametrize("orient", ["columns", "index", "split"])
def test_pandas_json_orientations_are_read(write_file, orient):
    assert read_rows(write_file(pd.DataFrame(RECORDS).to_json(orient=orient), "a.json")) == ROWS


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("# id x rt age", "{} {} {} 20"),
        ("% id\tx\trt", "{}\t{}\t{}"),
        ("# id x rt", "7 {} {} {}"),
        ('"id" "x" "rt"', '"1" "{}" {} {}'),
    ],
)
def test_numpy_matlab_and_r_headers_are_aligned(write_file, header, row):
    assert (
        read_rows(write_file("\n".join([header, *(row.format(*values) for values in ROWS)]), "a.txt")) == ROWS
    )


@pytest.mark.parametrize(
    ("footer", "participant_count"), [("\n2.33,5.67\n1.5,1.5", 3), ("2,6", 4), ("\n3,5", 4)]
)
def test_unlabeled_means_row_is_excluded(write_file, footer, participant_count):
    table = read_table(write_file(f"a,b\n1,4\n2,6\n4,7\n{footer}\n", "a.csv"), ["value"], wide="sense=a,b")
    assert len(table.rows) == 2 * participant_count


def test_oversized_workbook_is_rejected_before_parsing(tmp_path, monkeypatch):
    workbook = Workbook()
    workbook.active["XFD1000000"] = "far away"
    workbook.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match=r"limit.*column XFD and row 1000000"):
        read_rows(tmp_path / "far.xlsx")
    monkeypatch.setattr(excel, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="when unpacked"):
        read_rows(write_workbook(tmp_path / "a.xlsx", list(VECTORS), *ROWS))
