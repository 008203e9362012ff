import errno
import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, nct, t
from statsmodels.stats.power import TTestPower

import sim
from sim.core.errors import InputError
from sim.simulation import batch, sweep
from sim.simulation.checkpoints import DesignCheckpoints
from sim.simulation.chunks import ChunkResult, StudyChunk


def is_within_sampling_error(actual, expected, reps):
    return abs(actual - expected) < 3.3 * np.sqrt(expected * (1 - expected) / reps)


def test_power_and_false_positives_match_noncentral_t(toy):
    table = sim.power(toy, [4, 7], reps=600, null=True, workers=1).table
    for row in table.itertuples():
        assert is_within_sampling_error(row.power, TTestPower().power(0.5, row.n, 0.05), 600)
        assert is_within_sampling_error(row.false_positives, 0.05, 600)
        interval = binomtest(round(row.power * 600), 600).proportion_ci(method="wilson")
        assert (row.low, row.high) == pytest.approx(interval)
        assert row.effect == pytest.approx(0.5, abs=0.06)
        assert (row.lab_hours, row.failed, row.excluded, row.reps) == (row.n / 2, 0, 0, 600)


@pytest.mark.slow
def test_wrong_sign_rate_matches_type_s_rate(toy):
    row = sim.power(toy, 4, reps=2000, alpha=0.3, set={"protocol.effect": -0.15}, workers=1).table.iloc[0]
    wrong_sign_rate, correct_sign_rate = (nct.sf(t.isf(0.15, 3), 3, shift) for shift in (-0.3, 0.3))
    assert is_within_sampling_error(
        row["wrong_sign"], wrong_sign_rate / (wrong_sign_rate + correct_sign_rate), 2000 * row["power"]
    )


def test_first_study_equals_run():
    for seed in range(4):
        run_tests = sim.run("ernst_2007", seed=seed, set={"cohort.n": 7}).tests.set_index("test")
        table = sim.power("ernst_2007", [7, 10], reps=1, seed=seed).table.query("n == 7").set_index("test")
        assert list(table["power"]) == list(run_tests["p"] < 0.05)
        assert list(table["effect"]) == pytest.approx(list(run_tests["effect"]), rel=1e-5)


def test_row_is_independent_of_other_rows_and_chunks(toy, monkeypatch):
    steps = [{"exclude": "outside", "measure": "score", "low": -0.5}, {"name": "mean", "measure": "score"}]
    options = {"reps": 40, "set": {"cohort.replace": True, "analysis": steps}}
    single_size_table = sim.power(toy, 5, **options).table
    monkeypatch.setattr(sweep, "TARGET_CHUNK_DURATION_S", 0.004)
    multi_size_table = sim.power(toy, [3, 5, 9], **options).table
    pd.testing.assert_frame_equal(
        single_size_table, multi_size_table.query("n == 5").reset_index(drop=True), check_exact=True
    )
    assert single_size_table["excluded"][0] > 0.5
    assert single_size_table["lab_hours"][0] == pytest.approx(
        (5 + single_size_table["excluded"][0]) / 2, rel=0.02
    )


def test_sizes_and_varied_values_are_printed_exactly(toy, cli):
    process = cli(
        "power", toy, "--n", 4, "--n", "3,5", "--vary", "protocol.effect=0.1251,0.1252", "--reps", 3
    )
    printed_cells = [line.split()[:2] for line in process.stdout.splitlines() if line.startswith("0.125")]
    assert printed_cells == [[effect, n] for effect in ("0.1251", "0.1252") for n in "345"]


def test_smaller_sizes_reuse_participants_of_largest(toy, monkeypatch):
    participant_ids = []
    simulate_participants = batch.simulate_participants

    def record_and_simulate(specs, keep_logs=False):
        participant_ids.extend(participant_id for _, participant_id in specs)
        return simulate_participants(specs, keep_logs)

    monkeypatch.setattr(batch, "simulate_participants", record_and_simulate)
    sim.power(toy, [2, 4, 6], reps=6, workers=1)
    ids_after_timing = [participant_id for participant_id in participant_ids if participant_id.study_index]
    assert len(ids_after_timing) == len(set(ids_after_timing)) == 30


def test_failed_studies_are_counted_and_not_significant(toy, caplog):
    row = sim.power(toy, 5, reps=300, set={"protocol.crashes": 0.1, "protocol.effect": 50}).table.iloc[0]
    assert is_within_sampling_error(row["failed"] / 300, 1 - 0.9**5, 300)
    assert row["power"] == pytest.approx(1 - row["failed"] / 300)
    assert "simulated crash (toy.py, line" in caplog.text


def test_undefined_test_has_no_power(toy, cli):
    process = cli("power", toy, "--n", "1", "--reps", "5", "--json")
    (row,) = json.loads(process.stdout)
    assert (row["power"], row["failed"]) == (None, 5)
    assert "every study failed" in process.stderr


def test_advice_names_smallest_and_cheapest_design(toy):
    designs = [
        {"kind": f"{toy.with_suffix('.py')}:Toy", "effect": effect, "minutes": minutes}
        for effect, minutes in ((9, 600), (2, 6))
    ]
    (advice,) = sim.power(toy, [2, 3, 8], vary={"protocol": designs}, reps=60, target=0.9).conclusions()
    cheapest, smallest = advice.split("The smallest is")
    assert "n = 3" in smallest and '"effect": 9' in smallest
    assert "n = 8" in cheapest and "0.8 lab hours" in cheapest
    assert "no design on the grid" in sim.power(toy, [2, 3], reps=30).conclusions()[0]


def test_varied_keys_become_columns(toy, cli):
    process = cli(
        "power", toy, "--n", "4,6", "--vary", "protocol.effect=0,1e1", "--vary", "protocol.minutes=6,60",
        "--reps", "10", "--json",
    )  # fmt: skip
    rows = pd.DataFrame(json.loads(process.stdout))
    assert len(rows) == 8
    assert list(rows["lab_hours"]) == pytest.approx(list(rows["n"] * rows["protocol.minutes"] / 60))
    assert list(rows["power"] == 1) == list(rows["protocol.effect"] == 10)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--test maen", "no test 'maen'; choose from mean"),
        ("--vary seed=1,2 --seed 3", "both"),
        ("--n 8,null", "--n"),
        ("--vary protocol.efect=1,2", "--vary protocol.efect: unknown key; did you mean 'effect'"),
        ("--vary protocol.effect=1,big", "'big'"),
        ("--vary protocol.effect=", "list of values"),
        ("--vary protocol.effect=1,1", "twice"),
        ("--vary cohort.n=1,2", "--n"),
        ("--vary protocol.effect=1 --set protocol.effect=2", "both"),
        ("--n 8,x", "--n"),
        ("--n 0", "--n"),
        ("--n 2.5", "--n"),
        ("--n 1000000000000", "limit"),
        ("--reps 0", "--reps"),
        ("--alpha 5", "--alpha"),
        ("--target 80", "--target"),
        ("--null --set null_hypothesis={}", "null_hypothesis"),
        ("--set analysis=[]", "no test"),
        ("--set protocol.crashes=1", "simulated crash"),
    ],
)
def test_invalid_input_is_rejected_before_simulation(toy, cli, tmp_path, options, cause):
    process = cli("power", toy, *options.split(), "--out", "job")
    assert process.returncode == 2 and cause in process.stderr
    assert not (tmp_path / "job").exists()


def test_non_integer_reps_is_rejected(toy):
    with pytest.raises(InputError, match="`reps` must be a whole number"):
        sim.power(toy, reps=1e1)


def test_string_cohort_size_is_quoted_in_error(toy):
    with pytest.raises(InputError, match=r"^`n` takes whole numbers .* not '8'$"):
        sim.power(toy, n="8")


@pytest.mark.parametrize("null", ["no", 1, None])
def test_non_boolean_null_is_rejected(toy, null):
    with pytest.raises(InputError, match=f"^`null` must be True or False, not {null!r}$"):
        sim.power(toy, null=null)


def test_resumed_job_reuses_intact_chunks_and_repeats_damaged(toy, tmp_path, monkeypatch):
    out = tmp_path / "job"
    monkeypatch.setattr(sweep, "TARGET_CHUNK_DURATION_S", 0.005)
    sim.power(toy, 6, reps=30, out=out)
    truncated_file, empty_file, *intact_files = sorted((out / "chunks").iterdir())
    truncated_file.write_bytes(truncated_file.read_bytes()[:-40])
    empty_file.write_bytes(b"")
    modification_times = [file.stat().st_mtime_ns for file in intact_files]
    for reps in (50, 20):
        resumed_table = sim.power(toy, 6, reps=reps, out=out).table
        pd.testing.assert_frame_equal(resumed_table, sim.power(toy, 6, reps=reps).table, check_exact=True)
    assert modification_times and modification_times == [file.stat().st_mtime_ns for file in intact_files]
    assert list(pd.read_csv(out / "power.csv")["reps"]) == [50]
    assert "50 simulated studies" in (out / "report.html").read_text("utf-8")


def test_corrupted_chunk_never_changes_result(tmp_path):
    (tmp_path / "chunks").mkdir()
    checkpoints = DesignCheckpoints(tmp_path, "design")
    values = np.arange(6.0).reshape(3, 2)
    checkpoints.save_chunk(ChunkResult(StudyChunk(0, range(4, 7)), values))
    (file,) = (tmp_path / "chunks").iterdir()
    intact_content = file.read_bytes()
    assert len(list(checkpoints)) == 1
    for offset, byte in enumerate(intact_content):
        file.write_bytes(
            intact_content[:offset] + bytes([byte ^ 1 << offset % 8]) + intact_content[offset + 1 :]
        )
        for result in checkpoints:
            assert result.chunk.study_indices == range(4, 7) and np.array_equal(result.values, values)


def test_irreproducible_saved_studies_are_rejected(toy, tmp_path):
    effect_path = tmp_path / "effect.txt"
    plugin_path = toy.with_suffix(".py")
    out = tmp_path / "job"
    draw_from_file = f"normal(np.loadtxt({str(effect_path)!r}))"
    plugin_path.write_text(plugin_path.read_text().replace("normal(self.effect)", draw_from_file))
    effect_path.write_text("2")
    sim.power(toy, 6, reps=5, out=out)
    original_content = (out / "power.csv").read_bytes()
    effect_path.write_text("2.01")
    with pytest.raises(InputError, match="cannot be reproduced"):
        sim.power(toy, 6, reps=8, out=out)
    assert (out / "power.csv").read_bytes() == original_content


def test_directory_of_another_job_is_rejected(toy, tmp_path, monkeypatch):
    out = tmp_path / "job"
    sim.power(toy, 6, reps=5, out=out)
    original_content = (out / "power.csv").read_bytes()
    for changed_options in ({"seed": 2}, {"alpha": 0.01}, {"n": 7}, {"set": {"protocol.effect": 1}}):
        with pytest.raises(InputError, match="holds a job with another"):
            sim.power(toy, **{"n": 6} | changed_options, reps=5, out=out)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="another version"):
        patch.setattr("sim.simulation.checkpoints.get_code_version", lambda: "newer")
        sim.power(toy, 6, reps=5, out=out)
    plugin_path = toy.with_suffix(".py")
    plugin_path.write_text(plugin_path.read_text().replace("normal(self.effect)", "normal(self.effect, 2)"))
    with pytest.raises(InputError, match="user's file"):
        sim.power(toy, 6, reps=5, out=out)
    with pytest.raises(InputError, match="not an output directory of `power`"):
        sim.power(toy, 6, reps=5, out=toy.parent)
    assert (out / "power.csv").read_bytes() == original_content


def test_full_disk_at_report_keeps_saved_studies(toy, cli, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("sim.results.power.PowerResult.write_report", raise_disk_full)
        process = cli("power", toy, "--reps", 5, "--out", "job")
    assert process.returncode == 2 and "cannot write to job: No space left" in process.stderr
    assert "5 of 5 studies are already saved" in cli("power", toy, "--reps", 5, "--out", "job").stderr
