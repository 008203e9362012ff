"""The parsing of headers, numbers and labels, and the row counts of the summary."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim.core.errors import InputError
from sim.output import write_csv
from sim.tables import read_table

COMMA_CSV = "id,group,rt\n01,contrôle,0.5\n1,NA,-1250.25\nP 3,V+H,7\n"
SEMICOLON_CSV = COMMA_CSV.replace(",", ";").replace(".", ",")
ROWS = [["01", "contrôle", 0.5], ["1", "NA", -1250.25], ["P 3", "V+H", 7.0]]
CSV_VARIANTS = {
    "clean": COMMA_CSV.encode(),
    "semicolons and decimal commas": SEMICOLON_CSV.encode(),
    "byte-order mark": COMMA_CSV.encode("utf-8-sig"),
    "Windows": SEMICOLON_CSV.replace("\n", "\r\n").encode("cp1252"),
    "Excel's Unicode text": SEMICOLON_CSV.replace(";", "\t").encode("utf-16"),
    "Excel's hint": ("sep=;\n" + SEMICOLON_CSV).encode(),
    "title": ("Pilot, second try, by group, May\n\n" + COMMA_CSV).encode(),
    "padded title": ("Pilot;;\n;;\n" + SEMICOLON_CSV).encode(),
    "blank rows": COMMA_CSV.replace("\n", "\n\n,,\n").encode(),
    "letter case": COMMA_CSV.replace("id,group,rt", "ID, Group ,RT").encode(),
    "spaces": COMMA_CSV.replace(",", " , ").encode(),
    "trailing separators": COMMA_CSV.replace("\n", ",\n").encode(),
    "joined files": COMMA_CSV.replace("P 3", "id,group,rt\nP 3").encode(),
    "decomposed accents": COMMA_CSV.replace("ô", "o\u0302").encode(),
    "typeset minus": COMMA_CSV.replace("-1", "−1").encode(),
    "thousands": COMMA_CSV.replace("-1250.25", '"-1,250.25"').encode(),
    "continental thousands": SEMICOLON_CSV.replace("1250", "1.250").encode(),
    "spaced thousands": SEMICOLON_CSV.replace("1250", "1\u00a0250").encode(),
}


def read_rows(files, **options):
    table = read_table(files, ["id", "group", "rt"], **options)
    return table.select_complete_rows(labels=["id", "group"], outcomes=["rt"]).to_numpy().tolist()


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_variants_give_the_same_rows(write_file, variant):
    assert read_rows(write_file(CSV_VARIANTS[variant])) == ROWS


def test_workbook_parquet_and_frame_give_the_same_rows(tmp_path):
    frame = pd.DataFrame(ROWS, columns=["id", "group", "rt"])
    frame.to_parquet(tmp_path / "a.parquet")
    with pd.ExcelWriter(tmp_path / "a.xlsx") as writer:
        pd.DataFrame({"notes": ["none"]}).to_excel(writer, sheet_name="About")
        frame.to_excel(writer, sheet_name="Data", startrow=2, startcol=1, index=False)
    assert (
        read_rows(tmp_path / "a.parquet")
        == read_rows(tmp_path / "a.xlsx")
        == read_rows(frame.set_index("id"))
        == ROWS
    )


def test_workbook_merged_cells_repeat_and_errors_are_missing(tmp_path):
    frame = pd.DataFrame({"group": list("aaab"), "id": [1, 1, 2, 3], "rt": [0.5, 2, "#DIV/0!", 1e-7]})
    frame.set_index(["group", "id"]).to_excel(tmp_path / "a.xlsx", merge_cells=True)
    assert read_rows(tmp_path / "a.xlsx") == [["1", "a", 0.5], ["1", "a", 2], ["3", "b", 1e-7]]


def test_level_without_usable_row_logs_a_warning(write_file, caplog):
    read_rows(write_file("id,group,rt\n1,a,1\n2,b,\n"))
    assert "No row of id 2 is usable" in caplog.text and "No row of group b is usable" in caplog.text


def test_two_data_sheets_require_a_sheet_filter(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as writer:
        for index, name in enumerate(["Mon", "Tue"]):
            pd.DataFrame([ROWS[index]], columns=["id", "group", "rt"]).to_excel(
                writer, sheet_name=name, index=False
            )
    with pytest.raises(InputError, match="Mon, Tue"):
        read_rows(tmp_path / "a.xlsx")
    assert read_rows(tmp_path / "a.xlsx", where={"sheet": "Tue"}) == [ROWS[1]]


def test_stacked_files_align_by_column_name(write_file):
    reordered_path = write_file("RT;extra;Group;ID\n2,5;x;V+H;9\n", "other.csv")
    assert read_rows([write_file(COMMA_CSV), reordered_path]) == [*ROWS, ["9", "V+H", 2.5]]


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_floats_round_trip_exactly(tmp_path_factory, values):
    frame = pd.DataFrame({"x": values})
    path = tmp_path_factory.getbasetemp() / "floats.csv"
    write_csv(frame, path)
    assert (
        read_table(path, ["x"]).columns.parse_numbers("x").tolist()
        == read_table(frame).columns.parse_numbers("x").tolist()
        == values
    )


def test_escaped_formula_text_round_trips(tmp_path):
    labels = ["=1+1", "-H", "@home", "'tis", "-2"]
    write_csv(pd.DataFrame({"+x": labels}), tmp_path / "a.csv")
    assert list(read_table(tmp_path / "a.csv").columns.parse_labels("+x")) == labels


def test_single_column_retains_decimal_commas(write_file):
    assert read_table(write_file("y\n1,5\n2\n"), ["y"]).columns.parse_numbers("y").tolist() == [1.5, 2]


def test_numeric_labels_merge_only_across_files(write_file):
    files = [write_file("x\n10\nna\n2.000\n0.50\n1.1\n1.10\n"), write_file("x\n2\n0.5\n", "b.csv")]
    assert list(read_table(files).columns.parse_labels("x").categories) == ["0.5", "1.1", "1.10", "2", "10"]


def test_summary_counts_every_row(write_file):
    path = write_file(
        "subject,group,rt\n1,a,1\n2,a,na\n3,a,NaN\n\n4,b,2\n5,a,-99.0\n,a,3\n6,a,\n7,a,0\n0,a,5\n"
    )
    table = read_table(path, map={"id": "subject"}, where={"group": "a"}, missing="-99,0")
    assert list(table.select_complete_rows(labels=["id"], outcomes=["rt"])["id"]) == ["1", "0"]
    assert table.rows.format_summary() == (
        f"Read 10 rows from {path}: used 2, left out 8 "
        "(1 blank; 1 where group is not a; 5 without rt; 1 without id)."
    )


def test_bids_entities_and_participant_fields_are_columns(write_file, tmp_path):
    write_file("participant_id\tgroup\nsub-01\tblind\nsub-02\tsighted\n", "participants.tsv")
    for sub, run in ("01", "1"), ("02", "2"):
        write_file("rt\n1\nn/a\n", f"sub-{sub}/beh/sub-{sub}_task-x_run-{run}_beh.tsv")
    assert read_rows(tmp_path, map={"id": "sub"}) == [["01", "blind", 1], ["02", "sighted", 1]]
    assert read_rows(tmp_path, map={"id": "run"}, where={"sub": 2}) == [["2", "sighted", 1]]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (COMMA_CSV + "4,a,slow\n", {}, "row 5: 'slow' in the column rt"),
        (COMMA_CSV + "4,a,inf\n", {}, "'inf' in the column rt"),
        (COMMA_CSV + "4,a,1,5\n", {}, "row 5 has more cells"),
        (COMMA_CSV + "4,a,1\n" * 200 + "4,a,1,5\n", {}, "line 205"),
        ('id,group,rt\n1,a,"1,250"\n2,a,980\n', {}, "decimal or over a thousand"),
        ("id;group;rt;x\n1;a;1.250;0,5\n2;a;980;1\n", {}, "decimal or over a thousand"),
        ("id,group,rt,rt\n1,a,1,2\n", {}, "2 columns that could be rt"),
        (COMMA_CSV.replace("group", "groups"), {}, "no column 'group'; did you mean 'groups'"),
        (COMMA_CSV, {"map": {"rt": "time"}}, "no column 'time'"),
        (COMMA_CSV.replace("rt", "time"), {"map": {"time": "rt"}}, "map='rt=time'"),
        (COMMA_CSV, {"where": {"group": "V-H"}}, "group=V-H'`: no row"),
        ("id,group,rt\n", {}, "no rows"),
        ("", {}, "no rows"),
        ("1,2,3\n", {}, "no header row; name its columns with `columns="),
        (b"PK\x03\x04\x00\x00\x81\x8d", {}, "not CSV"),
    ],
)
def test_invalid_table_error_names_the_cause(write_file, content, options, message):
    with pytest.raises(InputError, match=message):
        read_rows(write_file(content), **options)


def test_repeated_and_damaged_files_are_rejected(write_file):
    with pytest.raises(InputError, match="given 2 times"):
        read_rows([write_file(COMMA_CSV)] * 2)
    for name in ("a.xlsx", "a.parquet"):
        with pytest.raises(InputError, match=name):
            read_rows(write_file(COMMA_CSV, name))


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (pd.DataFrame({"id": [b"\xff"]}), {}, "the column id cannot be converted to text"),
        (pd.DataFrame({"id": [1], "rt": [1]}).set_index(["id", "id"]), {}, "the index of DataFrame 1"),
        (pd.DataFrame({"id": [1]}), {"where": "id=\udcff"}, "not valid Unicode"),
    ],
)
def test_library_errors_become_input_errors(frame, options, message):
    with pytest.raises(InputError, match=message):
        read_table(frame, **options).columns.parse_labels("id")
