"""The options that reshape a table as it is read."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim.core.errors import InputError
from sim.tables import read_table


def read_labels(files, name, **options):
    return [
        label if isinstance(label, str) else None
        for label in read_table(files, **options).columns.parse_labels(name)
    ]


@given(st.lists(st.integers(-3, 3), min_size=1), st.sampled_from(["<", "<=", ">", ">=", "!=", "=="]))
def test_comparison_filters_match_pandas_query(values, operator):
    frame = pd.DataFrame({"x": [*values, -1, 0, 1]})
    assert read_table(frame, where=f"x {operator} 0").columns.parse_numbers("x").tolist() == [
        *frame.query(f"x {operator} 0")["x"]
    ]


def test_all_filters_apply_and_exclusions_are_counted(write_file):
    path = write_file("kind,rt\nrest,long\ntest,100\ntest,300\ntest,\ntest,2000\n")
    table = read_table(path, where=["rt>150", "rt<2000", "kind=test"])
    assert table.columns.parse_numbers("rt").tolist() == [300]
    assert (
        "1 where kind is not test; 1 without rt; 1 where not rt>150; 1 where not rt<2000"
        in table.rows.format_summary()
    )


def test_messages_describe_blank_cell_as_empty(write_file):
    path = write_file("key,rt\n,1\nNone,2\ne,3\n")
    assert "2 where key is not empty" in read_table(path, where="key=").rows.format_summary()
    with pytest.raises(InputError, match="there are empty, e, None"):
        read_table(path, where="key=i")


def test_recode_hint_states_that_numbers_are_alphabetical(write_file):
    with pytest.raises(InputError, match=r"recode='said=longer:0,shorter:1'` \(these numbers only follow"):
        read_table(write_file("id,said\n1,shorter\n1,longer\n")).columns.parse_numbers("said")


def test_case_variants_merge_and_null_is_missing(write_file, caplog):
    path = write_file("g\ncontrol\nControl\nControl\nNULL\nnone\n")
    assert (
        read_labels(path, "g") == ["Control"] * 3 + [None, "none"]
        and "control is taken as Control" in caplog.text
    )
    assert read_labels(path, "g", recode="g=control:small,Control:big,NULL:silent")[:4] == [
        "small",
        "big",
        "big",
        "silent",
    ]


def test_recoding_is_simultaneous_and_missing_codes_apply_first(write_file):
    path = write_file("key\n1\n2.0\n0\n")
    assert read_labels(path, "key", recode={"key": {1: 0, 2: 1}}, missing=0) == ["0", "1", None]
    with pytest.raises(InputError, match="row 4: key has 0 already"):
        read_labels(path, "key", recode="key=1:0,2:1")
    keys = write_file("key\n['left']\nRight\nspace\n")
    options = {"map": "response=key", "recode": "key=left:0,right:1", "where": "key=left,right"}
    assert read_table(keys, **options).columns.parse_numbers("response").tolist() == [0, 1]


def test_score_compares_responses_with_targets(write_file, caplog):
    path = write_file("said,right\nLeft,left\nright,left\n2.0,2\n,left\nNone,left\nlate,left\nright,right\n")
    assert read_labels(path, "correct", score="said=right") == ["1", "0", "1", None, None, "0", "1"]
    assert "late is never" in caplog.text
    assert read_labels(path, "correct", score={"said": "right"}, missing="late,0")[1::4] == ["0", None]
    assert read_labels(path, "right", score="said=right", where="correct=0") == ["left", "left"]
    assert read_labels(write_file("said,right\nNone,None\ngo,None\n"), "correct", score="said=right") == [
        "1",
        "0",
    ]


def test_carry_stops_at_file_boundaries(write_file):
    files = [write_file("cue,rt\na,\n,1\nb,\n,2\ncue,rt\n,3\n", "a.csv"), write_file("cue,rt\n,4\n", "b.csv")]
    assert read_labels(files, "cue", carry="CUE") == ["a", "a", "b", "b", None, None]


def test_wide_matches_pandas_melt():
    frame = pd.DataFrame({"id": [1, 2, 3], "near": [1.5, 2, np.nan], "far": [4, 5, 6]})
    table = read_table(frame, wide={"place": ["near", "far"]}, where="value<6")
    actual_table = table.select_complete_rows(labels=["id", "place", "row"], outcomes=["value"]).astype(
        {"id": int, "row": int}
    )
    melted_table = frame.melt("id", var_name="place").query("value < 6").sort_values("id", kind="stable")
    assert actual_table[["id", "place", "value"]].to_numpy().tolist() == melted_table.to_numpy().tolist()
    assert actual_table["row"].equals(actual_table["id"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "rt"}, "expected COLUMN=A,B"),
        ({"where": "rt<fast"}, "takes one number"),
        ({"where": "rt<0"}, "no row meets"),
        ({"score": "key=rt"}, "same labels"),
        ({"score": ["key=rt", "rt=key"]}, "once"),
        ({"recode": "key=left"}, "OLD:NEW"),
        ({"recode": "key=left:0,left:1"}, "left twice"),
        ({"recode": "key=up:0"}, "no row has up"),
        ({"wide": "f=rt,time"}, "no column 'time'"),
        ({"carry": "keys"}, "no column 'keys'"),
        ({"columns": "a,a"}, "a twice"),
    ],
)
def test_invalid_option_error_names_the_cause(options, message):
    with pytest.raises(InputError, match=message):
        read_labels(pd.DataFrame({"key": ["left"], "rt": [1]}), "key", **options)


def test_unknown_keyword_raises_type_error():
    with pytest.raises(TypeError, match="wher"):
        read_table(pd.DataFrame({"x": [1]}), wher="x=1")


@pytest.mark.parametrize("command_line", ["stats ttest a.csv --dv x --dv=y", "run v_h --seed 1 --seed 2"])
def test_repeated_single_value_option_is_rejected(cli, command_line):
    process = cli(*command_line.split())
    assert process.returncode == 2 and "takes one value" in process.stderr


def test_labeled_statistics_footer_is_excluded(write_file):
    path = write_file("id,a,b\nSD,1,2\nKL,3,5\n,,\nMean,2,3.5\nSD,1.4,2.1\n")
    table = read_table(path, wide="f=a,b")
    assert (
        table.columns.parse_numbers("value").tolist() == [1, 2, 3, 5]
        and "4 of totals or means" in table.rows.format_summary()
    )
    assert len(read_table(write_file("rule,y\nmax,1\nmean,2\nmax,3\nmean,4\n")).rows) == 4


def test_error_names_the_flag_on_the_command_line_and_the_parameter_in_python(cli, write_file):
    path = write_file("key,rt\nleft,1\n")
    assert "--where key=up: no row" in cli("stats", "grubbs", path, "--dv", "rt", "--where", "key=up").stderr
    with pytest.raises(InputError, match="`where='key=up'`: no row"):
        read_table(path, where="key=up")
