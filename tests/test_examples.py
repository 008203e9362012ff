"""The examples, run from a separate directory that has a user's stats.py."""

import json
import os
import runpy
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import sim
from sim.protocols.scheduling.staircase import Staircase, StaircaseTracks

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"


@pytest.fixture
def example_directory(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    (tmp_path / "stats.py").write_text("raise SystemExit('the lab has its own stats.py')")
    return tmp_path


@pytest.mark.parametrize(
    ("name", "max_line_count"), [("fading.py", 20), ("vigilance.py", 30), ("tiring.py", 20), ("wary.py", 20)]
)
def test_plugin_example_is_short(name, max_line_count):
    assert len((EXAMPLES / name).read_text("utf-8").splitlines()) <= max_line_count


@pytest.mark.parametrize(
    "example", [path for path in EXAMPLES.iterdir() if path.is_file()], ids=os.path.basename
)
def test_manual_quotes_the_example_verbatim(example):
    assert any(example.read_text("utf-8") in page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))


@pytest.mark.slow
def test_model_and_protocol_plugins_agree_between_workers_and_serial(example_directory, shell):
    overrides = {
        "participant.model": "fading.py:Fading",
        "participant.parameters": {"noise": 2, "fading": 0.5},
    }
    options = [
        argument for key, value in overrides.items() for argument in ("--set", f"{key}={json.dumps(value)}")
    ]
    scenario = sim.load(example_directory / "vigilance.yaml", set=overrides)
    assert sim.check(scenario)["holds"].all()

    process = shell("run", "vigilance.yaml", *options, "--workers", 2, "--out", "run")
    assert process.returncode == 0, process.stderr
    saved_trials = pd.read_csv(example_directory / "run" / "trials.csv")
    assert saved_trials["response"].tolist() == sim.run(scenario, workers=1).trials["response"].tolist()

    process = shell("power", "vigilance.yaml", *options, "--n", "4,8", "--reps", 40, "--workers", 2, "--json")
    assert process.returncode == 0, process.stderr
    serial_table = sim.power(scenario, n=[4, 8], reps=40, workers=1).table
    assert [row["effect"] for row in json.loads(process.stdout)] == pytest.approx(
        serial_table["effect"].tolist()
    )


def test_test_and_observer_plugins_agree_between_workers_and_serial(example_directory, shell):
    population = {"observer": "wary.py:Wary", "parameters": {"trust": 0.5}, "cues": {"felt": {"noise": 3}}}
    overrides = {"extends": "tiring.yaml", "participant": population, "protocol": {"cues": {"felt": {}}}}
    (example_directory / "both.yaml").write_text(json.dumps(overrides))
    process = shell("power", "both.yaml", "--n", "4,8", "--reps", 30, "--workers", 2, "--json")
    assert process.returncode == 0, process.stderr
    serial_table = sim.power(example_directory / "both.yaml", n=[4, 8], reps=30, workers=1).table
    assert [row["effect"] for row in json.loads(process.stdout)] == pytest.approx(
        serial_table["effect"].tolist()
    )
    assert serial_table["effect"].max() < 0


def test_fatigue_and_fading_examples_have_their_effects(example_directory):
    def compute_accuracy(scenario, by, **overrides):
        return (
            sim.run(example_directory / scenario, set=overrides, workers=1)
            .trials.groupby(by)["correct"]
            .mean()
        )

    block_accuracies = compute_accuracy("vigilance.yaml", "block", **{"participant.fatigue_per_hour": 1})
    assert block_accuracies.is_monotonic_decreasing
    assert block_accuracies[1] - block_accuracies[4] > 0.08
    median_levels = [
        sim.run(example_directory / "fading.yaml", set={"participant.parameters.fading": fading})
        .trials["level"]
        .median()
        for fading in (0, 2)
    ]
    assert median_levels[1] > 1.4 * median_levels[0]


class StairHandler:
    """The part of PsychoPy's class that the example uses. Its levels are tested elsewhere."""

    def __init__(self, start, stepSizes, nTrials, nUp, nDown, applyInitialRule, maxVal):
        settings = {"steps": stepSizes, "trials": nTrials, "up": nUp, "down": nDown, "max": maxVal}
        rule = Staircase(start=start, step_type="db", initial_rule=applyInitialRule, **settings)
        self._track, self.reversalIntensities = StaircaseTracks(rule, np.array(rule.start)), []

    def addResponse(self, correct):
        level, _, is_reversal, _ = self._track.apply_trials(np.array([0]), np.array([bool(correct)]))
        self.reversalIntensities += level[is_reversal].tolist()

    def __iter__(self):
        while not self._track.is_finished:
            yield self._track.levels[0]


def test_psychopy_script_recovers_the_stand_in_threshold(monkeypatch, capsys):
    if not find_spec("psychopy"):
        monkeypatch.setitem(sys.modules, "psychopy.data", SimpleNamespace(StairHandler=StairHandler))
    stand_in = runpy.run_path(str(EXAMPLES / "psychopy_stand_in.py"))["participant"]
    threshold = float(capsys.readouterr().out.split()[1])
    assert threshold == pytest.approx(1.54 / stand_in.traits["vision.acuity"], rel=0.3)
