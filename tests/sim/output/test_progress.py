"""Each command shows one progress indicator, which never decreases."""

import logging
import os
import re
import subprocess
import sys
from contextlib import suppress

import pytest

from sim.output import progress
from sim.output.progress import show_progress, track_stage
from tests.conftest import ROOT

HIDE_CURSOR = "\x1b[?25l"  # which rich prints when a bar starts
TOY_OPTIONS = ["--set", "protocol.effect=1.5", "--workers", 1, "--out", "job"]
FREE_NOISE = ["--free", "participant.cues.size.noise", "--set", "cohort.n=3"]


@pytest.fixture(autouse=True)
def log_every_item(monkeypatch):
    monkeypatch.setattr(progress, "LOG_INTERVAL_S", -1)


def parse_percentages(text):
    return [int(number) for number in re.findall(r"(\d+)%, about \d+ s left", text)]


def assert_monotonic(percentages, min_count):
    assert len(set(percentages)) >= min_count and percentages == sorted(percentages)


def test_loops_and_stages_divide_one_indicator(caplog):
    def iterate_nested_loops():
        for _ in range(2):
            yield list(show_progress(range(2), 2, "Inner"))

    with caplog.at_level(logging.INFO, "sim"), track_stage("Job"):
        with track_stage("First", 0.5):
            list(show_progress(range(4), 4, "Loop", completed_fraction=0.5))
        assert list(show_progress(iterate_nested_loops(), 2, "Outer")) == [[0, 1], [0, 1]]
    # The first item, at 31%, starts the timer. An inner loop takes 80% of its item's 25%.
    assert parse_percentages(caplog.text) == [37, 43, 50, 60, 70, 75, 85, 95]
    assert all(message.startswith("Job: ") for message in caplog.messages)


def test_failed_stage_does_not_enclose_later_loops(caplog):
    with pytest.raises(ZeroDivisionError), track_stage("Failed"):
        list(show_progress((1 / divisor for divisor in (1, 0)), 2, "Loop"))
    with caplog.at_level(logging.INFO, "sim"):
        list(show_progress(range(4), 4, "Next"))
    assert [message[:9] for message in caplog.messages] == ["Next: 50%", "Next: 75%"]


def test_design_log_is_monotonic_and_announces_resuming_once(cli, toy, tmp_path):
    args = ["design", toy, "--n", "3:9", "--studies", 200, *TOY_OPTIONS]
    assert_monotonic(parse_percentages(cli(*args).stderr), min_count=6)
    for path in sorted((tmp_path / "job" / "chunks").iterdir())[::2]:
        path.unlink()
    log_text = cli(*args).stderr
    assert_monotonic(parse_percentages(log_text), min_count=1)
    assert log_text.count("Continuing") == 1


def test_resumed_power_starts_at_the_saved_fraction(cli, toy, monkeypatch):
    monkeypatch.setattr("sim.simulation.sweep.MAX_PARTICIPANTS_PER_CHUNK", 4)
    args = ["power", toy, "--n", 4, "--null", *TOY_OPTIONS]
    assert_monotonic(parse_percentages(cli(*args, "--reps", 6).stderr), min_count=8)
    percentages = parse_percentages(cli(*args, "--reps", 10).stderr)
    assert_monotonic(percentages, min_count=4)
    assert percentages[0] > 60


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="Windows has no pseudo-terminals")
@pytest.mark.parametrize(
    "args",
    [
        ["design", "detection", "--n", "4:12", "--test", "d_prime:condition", "--studies", 200],
        ["power", "ernst_2007", "--n", 3, "--null", "--reps", 3],
        ["compare", "detection", "--reps", 40],
        ["fit", "--scenario", "ernst_2007", "--reps", 60],
        ["recover", "staircase", *FREE_NOISE, "--reps", 2],
        [
            "recover",
            "binding_window",
            "--observer",
            "fixed_criterion,causal_inference",
            "--set",
            "cohort.n=2",
            "--reps",
            2,
        ],
    ],
    ids=lambda args: args[0],
)
def test_terminal_shows_one_monotonic_bar(args, tmp_path):
    reader, writer = os.openpty()
    command = [sys.executable, "-m", "sim", *map(str, args), "--workers", "1", "--out", "job"]
    env = {**os.environ, "PYTHONPATH": str(ROOT), "TERM": "xterm", "TTY_INTERACTIVE": "1"}
    output = b""
    with subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.DEVNULL, stderr=writer):
        os.close(writer)
        with (
            os.fdopen(reader, "rb", buffering=0) as terminal,
            suppress(OSError),
        ):  # Linux ends the output with EIO
            while chunk := terminal.read(4096):
                output += chunk
    text = output.decode()
    assert text.count(HIDE_CURSOR) == 1, text
    percentages = [int(number) for number in re.findall(r"(\d+)%\x1b", text)]
    assert_monotonic(percentages, min_count=2)
    assert percentages[-1] == 100
