"""Numbers such as 1.250, which may be a decimal or over a thousand."""

import pandas as pd
import pytest

from sim.core.errors import InputError
from sim.tables import read_table


@pytest.mark.parametrize(
    "content",
    [
        "id;rt\n1;640\n2;1.120\n",
        "id;rt\n1;640\n2;1,120\n",
        "id;rt\n1;2.340\n2;1.120\n",
        "id\trt\n1\t640\n2\t1.120\n",
        "id|rt\n1|640\n2| 1.120\n",
        "rt\n640\n1.120\n",
        "date;rt\n01.02.2024;640\n01.02.2024;1.120\n",
    ],
)
def test_ambiguous_separator_is_rejected(write_file, content):
    with pytest.raises(InputError, match="decimal or over a thousand"):
        read_table(write_file(content), ["rt"]).columns.parse_numbers("rt")


def test_ambiguous_separator_in_workbook_is_rejected(tmp_path):
    pd.DataFrame({"rt": [640, "1.120"]}).to_excel(tmp_path / "data.xlsx", index=False)
    with pytest.raises(InputError, match="decimal or over a thousand"):
        read_table(tmp_path / "data.xlsx", ["rt"]).columns.parse_numbers("rt")


def test_decimals_in_another_file_do_not_resolve_ambiguity(write_file):
    paths = [write_file("id,rt\n1,512.5\n", "a.csv"), write_file("id;rt\n2;640\n2;1.120\n", "b.csv")]
    with pytest.raises(InputError, match=r"b\.csv, row 3: '1\.120'"):
        read_table(paths, ["rt"]).columns.parse_numbers("rt")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("id;rt\n1;0.640\n2;1.120\n", [0.64, 1.12]),
        ("id;rt\n1;2,340\n2;1,120\n3;2\n", [2.34, 1.12, 2]),
        ("x;rt\n0.5;2.340\n1;1.120\n", [2.34, 1.12]),
        ("x;rt\n0,5;640\n1;1,120\n", [640, 1.12]),
        ("id\trt\n1\t2\n2\t1.120\n", [2, 1.12]),
        ("id,rt\n1,640\n2,1.120\n", [640, 1.12]),
        ("id;rt\n1;640\n2;1.120\n3;1.300,5\n", [640, 1120, 1300.5]),
    ],
)
def test_unambiguous_separator_is_parsed(write_file, content, expected):
    assert read_table(write_file(content), ["rt"]).columns.parse_numbers("rt").tolist() == expected


def test_integers_in_another_file_or_an_excluded_row_suggest_thousands(write_file):
    paths = [write_file("id\trt\n1\t1.120\n", "a.tsv"), write_file("id\trt\n2\t640\n", "b.tsv")]
    for options in ({}, {"where": "id=1"}):
        with pytest.raises(InputError, match=r"a\.tsv, row 2: '1\.120'"):
            read_table(paths, ["rt"], **options).columns.parse_numbers("rt")
    assert read_table(paths, ["rt"], where="id=2").columns.parse_numbers("rt").tolist() == [640]
    assert read_table(paths, ["rt"], missing="640").columns.parse_numbers("rt")[0] == 1.12
