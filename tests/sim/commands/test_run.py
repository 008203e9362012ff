import errno
import json
import subprocess
import sys

import pandas as pd
import pytest

import sim
from sim.output import make_default_directory_path, write_csv
from sim.scenario.discovery import BUILTIN_SCENARIOS

COLUMNS = {
    "trials": "participant group phase block trial onset_s modality response correct feedback",
    "participants": "participant group excluded reason",
    "measures": "participant measure value",
    "tests": "test statistic df1 df2 p n apa",
}


def test_main_job_runs_beside_a_users_stats_module(shell, tmp_path):
    (tmp_path / "stats.py").write_text("raise SystemExit('the wrong stats')")
    (tmp_path / "protocols").mkdir()
    (tmp_path / "protocols" / "__init__.py").write_text("raise SystemExit('the wrong protocols')")
    process = shell("run", "scenarios/v_h.yaml")
    assert process.returncode == 0, process.stderr
    (output_directory,) = (tmp_path / "results").iterdir()
    for name, columns in COLUMNS.items():
        assert set(columns.split()) <= set(pd.read_csv(output_directory / f"{name}.csv"))
    assert (output_directory / "report.html").exists()
    assert all(
        text in process.stdout for text in ("block 7", "familiar", "transfer:V-H", output_directory.name)
    )


def test_help_imports_no_heavy_library():
    code = "import sys, sim.cli; print(*sys.modules)"
    root = BUILTIN_SCENARIOS["v_h"].parent.parent
    module_names = subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True).split()
    assert "sim.cli.planning" in module_names
    assert not {"numpy", "pandas", "numba", "scipy", "pydantic", "matplotlib"} & set(module_names)


@pytest.mark.parametrize("name", ["ernst_2007", "v_h", "staircase"])
def test_larger_cohort_starts_with_the_same_participants(name):
    small_cohort, large_cohort = (
        sim.run(name, set={"cohort.n": n, "cohort.replace": False}).trials for n in (2, 3)
    )
    pd.testing.assert_frame_equal(small_cohort, large_cohort[: len(small_cohort)], check_exact=True)
    other_seed = sim.run(name, seed=99, set={"cohort.n": 2}).trials
    assert list(other_seed["response"]) != list(small_cohort["response"])


def test_json_is_the_only_stdout_and_undefined_is_null(toy, cli):
    plugin = toy.with_suffix(".py")
    plugin.write_text(plugin.read_text().replace("time.sleep(self.sleep_s)", "print('debugging')"))
    process = cli("run", toy, "--json", "--set", "cohort.n=1")
    assert "debugging" in process.stderr
    (row,) = json.loads(process.stdout)
    assert row["p"] is None and "undefined" in row["apa"] and "Saved in" in process.stderr


def test_existing_results_are_not_overwritten(toy, cli, tmp_path):
    assert cli("run", toy, "--out", "first").returncode == 0
    original_bytes = (tmp_path / "first" / "trials.csv").read_bytes()
    for out, cause in (("first", "already exists"), (toy, "already exists"), (toy / "below", "cannot write")):
        process = cli("run", toy, "--seed", 5, "--out", out)
        assert process.returncode == 2 and cause in process.stderr
    assert (tmp_path / "first" / "trials.csv").read_bytes() == original_bytes


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), 2, "No space left"),
        (KeyboardInterrupt, 130, "Interrupted"),
    ],
)
def test_interrupted_write_leaves_no_files(toy, cli, tmp_path, monkeypatch, error, status, message):
    def write_or_fail(table, path):
        if "measure" in table:
            raise error
        write_csv(table, path)

    monkeypatch.setattr("sim.results.result.write_csv", write_or_fail)
    process = cli("run", toy, "--out", "out")
    assert process.returncode == status and message in process.stderr
    assert list(tmp_path.iterdir()) == [toy.parent]


def test_default_directory_paths_are_unique():
    assert len({make_default_directory_path("v_h") for _ in range(10)}) == 10


def test_abandoned_temporary_does_not_block_its_directory(toy, cli, tmp_path):
    (tmp_path / "out" / ".unfinished-0a1b2c3d").mkdir(parents=True)
    assert cli("run", toy, "--out", "out").returncode == 0
    assert (tmp_path / "out" / "trials.csv").is_file()


def test_failing_participant_aborts_the_run(toy, cli, tmp_path):
    process = cli("run", toy, "--set", "protocol.crashes=0.3", "--out", "out")
    assert process.returncode == 2 and "failed: RuntimeError: simulated crash" in process.stderr
    assert not (tmp_path / "out").exists()


def test_formulas_are_escaped_in_csv(toy, tmp_path):
    sim.run(toy, set={"protocol.groups": {"=1+1": None, "-2": None}}, out=tmp_path / "out")
    groups = pd.read_csv(tmp_path / "out" / "participants.csv", dtype=str)
    assert set(groups["group"]) == {"'=1+1", "-2"}
    assert not groups["participant"].str.startswith(("=", "-")).any()


def test_describe_counts_trials_and_gives_origins():
    description = sim.describe("v_h")
    assert list(description.schedule["trials"]) == [7 * 24, 40]
    assert description.totals["hours_each"][0] == pytest.approx((208 * 14 + 7 * 60) / 3600)
    key = "participant.coupling.learning_rate"
    for overrides, origin in (({}, "calibrated"), ({key: 0.1}, "changed")):
        origins = sim.describe("ernst_2007", set=overrides).parameters.set_index("key")["origin"]
        assert (origins[key], origins["protocol.repetitions"]) == (origin, "paper")


def test_new_lists_and_copies_without_overwriting(cli, tmp_path):
    assert {row["name"] for row in json.loads(cli("new", "--json").stdout)} == set(BUILTIN_SCENARIOS)
    for name in BUILTIN_SCENARIOS:
        assert cli("new", name).returncode == 0
        assert sim.load(tmp_path / f"{name}.yaml").to_dict() == sim.load(BUILTIN_SCENARIOS[name]).to_dict()
    assert "already exists" in cli("new", "v_h").stderr
    assert "did you mean 'ernst_2007'" in cli("new", "ernst2007").stderr


def test_anova_without_participants_has_no_effect_size():
    tests = sim.run("ernst_2007", set={"cohort.n": 3, "protocol.asymmetry_alpha": 0.99999}).tests
    row = tests.set_index("test").loc["coupling:phase:direction"]
    assert row["n"] == 0 and pd.isna(row["effect"])
