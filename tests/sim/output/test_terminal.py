import io
import logging
import re
import shlex
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.main import get_command

import sim
from sim.cli import app, main
from sim.output.terminal import to_printable
from sim.output.warning_log import get_recorded_warnings, record_warnings

LABEL = r'"a\e[31m\rb\x9b"'  # in YAML


@given(st.text(st.characters()), st.sampled_from(["ascii", "cp1252", "cp932", "utf-8"]))
def test_printable_text_is_encodable_and_has_no_control_codes(text, encoding):
    printable_text = to_printable(text, encoding).encode(encoding).decode(encoding)
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f]", printable_text)


def test_escape_codes_in_a_label_are_escaped(toy, cli):
    process = cli(
        "run", toy, "--set", f"title={LABEL}", "--set", f"protocol.groups={{{LABEL}: null, c: null}}"
    )
    failed_process = cli("run", "no\x1b[2Jfile")
    assert process.stdout.count(r"a\x1b[31m\rb\x9b") >= 3 and r"no\x1b[2Jfile" in failed_process.stderr
    assert not re.search("[\x1b\r\x9b]", process.stdout + process.stderr + failed_process.stderr)


def test_output_is_transliterated_for_a_windows_code_page(toy, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdout", stdout := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    with pytest.raises(SystemExit) as exit_info:
        main(["run", str(toy), "--set", "title=Größe η −1", "--out", str(tmp_path / "out")])
    assert not exit_info.value.code and stdout.buffer.getvalue().decode("cp1252").startswith("Größe eta -1")


def test_warnings_belong_to_the_command_that_logged_them(toy, tmp_path):
    claim = {"expect": [{"claim": "Half", "measure": "score", "published": 0.5}]}
    (warning,) = sim.compare(toy, reps=5, set=claim, out=tmp_path / "out").warnings
    assert "only a 67% interval" in warning and warning in (tmp_path / "out/report.html").read_text("utf-8")
    assert sim.run(toy).warnings == []


def test_recorded_warning_prints_without_a_logging_handler(monkeypatch, capsys):
    monkeypatch.setattr(logging.root, "handlers", [])
    with record_warnings():
        logging.getLogger("sim.anywhere").warning("mind %s", "\x1b[2J")
        assert len(get_recorded_warnings()) == 1
    assert capsys.readouterr().err == "mind \\x1b[2J\n"


def test_help_has_a_valid_example_for_each_command(cli):
    root = get_command(app)
    help_text = cli("--help").stdout
    leaf_commands = {name: command for name, command in root.commands.items() if name != "stats"}
    assert all(f"vpsim {name} " in help_text for name in root.commands)
    leaf_commands |= {f"stats {name}": command for name, command in root.commands["stats"].commands.items()}
    for name, command in leaf_commands.items():
        (example,) = re.findall(rf"Example:\s+vpsim {name} (.*)", cli(*name.split(), "--help").stdout)
        command.make_context(name, shlex.split(example)).close()


def test_version_matches_the_citation(cli):
    process = cli("--version")
    citation_match = re.search(
        r"^version: (.*)", (Path(__file__).parents[3] / "CITATION.cff").read_text("utf-8"), re.M
    )
    assert (process.returncode, process.stdout) == (0, f"virtual-participants {citation_match[1]}\n")
