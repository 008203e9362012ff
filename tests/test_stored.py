"""What users stored with each release still opens, and its runs come out the same."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml

import sim

STORED = Path(__file__).parent / "stored"
RUNS = sorted(path.relative_to(STORED).as_posix() for path in STORED.glob("*/run-*"))
SCENARIOS = sorted(path.parent.relative_to(STORED).as_posix() for path in STORED.glob("*/*/scenario.yaml"))
OLD_SHAPE_RUN = "format-1/run-v-h"
STEEP_CURVE_RUN = "format-2/run-cue-conflict"  # 0.2.0 dropped four of its PSEs


@pytest.fixture
def stored_directory(tmp_path):
    return shutil.copytree(STORED, tmp_path / "stored")


def test_every_stored_directory_is_present():
    assert (len(RUNS), len(SCENARIOS)) == (15, 22)


@pytest.mark.parametrize("name", [name for name in RUNS if name not in (OLD_SHAPE_RUN, STEEP_CURVE_RUN)])
def test_stored_run_verifies(stored_directory, name):
    sim.verify(stored_directory / name, workers=1).assert_holds()


@pytest.mark.parametrize("name", RUNS)
def test_stored_run_is_analysed_and_exported(stored_directory, name):
    run_directory = stored_directory / name
    expected_p = pd.read_csv(run_directory / "tests.csv").set_index("test")["p"]
    actual_p = sim.analyze(
        run_directory / "scenario.yaml", run_directory / "trials.csv", reps=0
    ).tests.set_index("test")["p"]
    if name == STEEP_CURVE_RUN:
        expected_p = sim.run(run_directory / "scenario.yaml", workers=1).tests.set_index("test")["p"]
    assert list(actual_p[expected_p.index]) == pytest.approx(list(expected_p), rel=1e-5, nan_ok=True)
    assert len(sim.export(run_directory, out=stored_directory / "bids")) > 3


@pytest.mark.slow
@pytest.mark.parametrize("name", SCENARIOS)
def test_stored_scenario_is_described_and_simulated(stored_directory, name):
    overrides = {"protocol.train.blocks": 2} if name.endswith("run-v-h") else None
    scenario = sim.load(stored_directory / name / "scenario.yaml", set=overrides)
    assert sim.describe(scenario).totals["trials_each"].min() > 0
    assert len(sim.run(scenario, set={"cohort.n": 1}, workers=1).trials)
    assert sim.power(scenario, 2, reps=1, workers=1).table["lab_hours"].min() > 0


def test_stored_trial_lists_are_analysed_with_responses_added(stored_directory):
    paths = sorted(stored_directory.glob("format-2/schedule/P*.csv"))
    for path in paths:
        trials = pd.read_csv(path)
        trials.assign(response=trials["right_answer"]).to_csv(path, index=False)
    results = sim.analyze(stored_directory / "format-2/schedule/scenario.yaml", paths, reps=0)
    assert len(results.trials) == 2 * len(trials)
    assert results.measures.query("measure == 'd_prime'")["value"].min() > 4


@pytest.mark.parametrize("name", ["format-1/power", "format-2/power", "format-2/design"])
def test_stored_job_directory_is_not_modified(stored_directory, name):
    def read_contents():
        return {file: file.read_bytes() for file in (stored_directory / name).rglob("*") if file.is_file()}

    original_contents = read_contents()
    with pytest.raises(ValueError, match="choose another `out`"):
        sim.power(stored_directory / name / "scenario.yaml", [4, 6], reps=3, out=stored_directory / name)
    assert read_contents() == original_contents


@pytest.mark.parametrize(
    ("name", "edit", "holds"),
    [
        ("tests", lambda table: table.assign(apa="in other words"), True),
        ("tests", lambda table: table[1:], True),  # as if a later release had added that test
        ("measures", lambda table: table.query("measure != 'accuracy'"), True),
        ("participants", lambda table: table.drop(columns="lapse").assign(retired=1), True),
        ("tests", lambda table: table.assign(p=table["p"] * 1.001), False),
        ("tests", lambda table: table.assign(test=table["test"] + "s"), False),
        ("measures", lambda table: table[1:], False),
        ("participants", lambda table: table.assign(lapse=0.5), False),
        ("participants", lambda table: table.assign(excluded=1), False),
    ],
)
def test_verify_compares_results_and_ignores_prose(stored_directory, name, edit, holds):
    file = stored_directory / "format-1/run-metamers" / f"{name}.csv"
    edit(pd.read_csv(file)).to_csv(file, index=False)
    assert sim.verify(file.parent, workers=1).holds == holds


def test_old_shape_run_reports_the_model_change(stored_directory):
    verification = sim.verify(stored_directory / OLD_SHAPE_RUN)
    assert not verification.holds and "changed in 0.2.0" in repr(verification)


def test_run_with_corrected_measures_keeps_its_trials_and_names_the_release(stored_directory):
    table = sim.verify(stored_directory / STEEP_CURVE_RUN, workers=1).table
    failures = table.loc[~table["holds"], "check"]
    assert set(failures) == {"participants.csv", "measures.csv", "tests.csv", "changed in 0.3.0"}


def test_no_release_is_named_for_trials_that_differ(stored_directory):
    path = stored_directory / STEEP_CURVE_RUN / "trials.csv"
    pd.read_csv(path).assign(response=1).to_csv(path, index=False)
    assert "changed in" not in repr(sim.verify(path.parent, workers=1))


def set_saved_release(directory, release):
    path = directory / "scenario.yaml"
    path.write_text(path.read_text("utf-8").replace(sim.__version__, release), "utf-8")
    return path


def test_trials_verify_if_an_earlier_release_replaced_other_participants(tmp_path):
    sim.run("detection", set={"cohort.n": 4}, workers=1, out=tmp_path / "run")
    path = set_saved_release(tmp_path / "run", "0.2.0")
    scenario = yaml.safe_load(path.read_text("utf-8"))
    scenario["cohort"] = {"n": 3, "replace": True}  # today's rules replace nobody, so they recruit three
    path.write_text(yaml.safe_dump(scenario, sort_keys=False), "utf-8")
    holds = sim.verify(path.parent, workers=1).table.set_index("check")["holds"]
    assert holds["trials.csv"] and not holds["participants.csv"]


def test_stored_coupling_prior_stays_centred_on_zero():
    overrides = {"participant.observer": "coupling_prior", "participant.position.mean": 20, "cohort.n": 1}
    scenario = sim.load("ventriloquism", set=overrides).to_dict()
    del scenario["participant"]["coupling"]["center"]

    def compute_mean_response(release):
        trials = sim.run(scenario | {"versions": {"virtual-participants": release}}, workers=1).trials
        return trials.query("modality == 'both' and question == 'localise'")["response"].mean()

    assert abs(compute_mean_response("0.2.0")) < 1
    assert compute_mean_response("0.3.0") > 3
