import shutil

import numpy as np
import pandas as pd
import pytest

import sim


@pytest.fixture(scope="module")
def original_directory(tmp_path_factory):
    return sim.run("ernst_2007", set={"cohort.n": 4}, out=tmp_path_factory.mktemp("runs") / "saved").folder


@pytest.fixture
def saved_directory(original_directory, tmp_path):
    return shutil.copytree(original_directory, tmp_path / "saved")


def test_unchanged_run_verifies(saved_directory, cli):
    assert cli("verify", saved_directory).returncode == 0
    sim.verify(saved_directory).assert_holds()


def test_changed_response_is_located(saved_directory, cli):
    trials = pd.read_csv(saved_directory / "trials.csv")
    row = trials.index[(trials["participant"] == "P02") & (trials["trial"] == 77)]
    trials.loc[row, "response"] = trials.loc[row, "response"] % 3 + 1
    trials.to_csv(saved_directory / "trials.csv", index=False)
    process = cli("verify", saved_directory)
    assert process.returncode == 1
    assert "participant P02, trial 77" in process.stdout and "(1 of" in process.stdout
    with pytest.raises(AssertionError, match="response was"):
        sim.verify(saved_directory).assert_holds()


@pytest.mark.parametrize(
    ("name", "edit_table", "cause"),
    [
        ("trials", lambda table: table[:-1], "rows were saved"),
        ("trials", lambda table: table.drop(columns="correct"), "no column correct"),
        ("tests", lambda table: table.assign(p=table["p"] * 1.001), "p was"),
    ],
)
def test_edited_table_fails_with_its_cause(saved_directory, name, edit_table, cause):
    edit_table(pd.read_csv(saved_directory / f"{name}.csv")).to_csv(
        saved_directory / f"{name}.csv", index=False
    )
    verification = sim.verify(saved_directory)
    assert not verification.holds and cause in repr(verification)


def test_other_library_version_is_reported_without_failing(saved_directory):
    scenario_path = saved_directory / "scenario.yaml"
    scenario_path.write_text(scenario_path.read_text().replace("numpy: ", "numpy: old-"))
    verification = sim.verify(saved_directory)
    assert verification.holds and "version of numpy: old-" in repr(verification)


def test_run_with_a_plugin_verifies_after_moving(toy, tmp_path):
    sim.run(toy, out=toy.parent / "pinned")
    assert sim.verify(toy.parent.rename(tmp_path / "moved") / "pinned").holds


def test_directory_of_another_command_is_rejected(saved_directory, cli):
    assert "has no scenario.yaml" in cli("verify", "nowhere").stderr
    scenario_path = saved_directory / "scenario.yaml"
    scenario_path.write_text(scenario_path.read_text().replace("command: run", "command: analyze"))
    process = cli("verify", saved_directory)
    assert process.returncode == 2 and "`analyze`" in process.stderr


def scale_cell(directory, table_name, column, row_index, factor):
    table = pd.read_csv(directory / f"{table_name}.csv")
    table.loc[row_index, column] *= factor
    table.to_csv(directory / f"{table_name}.csv", index=False)


@pytest.mark.parametrize(
    ("table_name", "column", "row_index", "noise", "change"),
    [
        ("measures", "value", 0, 1.5e-6, 1e-4),  # a JND, a twentieth of the thresholds on the diagonals
        ("measures", "value", 2, 2e-5, 1e-4),
        ("trials", "level", 1000, 2e-5, 1e-4),  # in training, which is scaled by the fitted JNDs
        ("trials", "onset_s", 1000, 1e-9, 1e-5),
        ("participants", "lapse", 0, 1e-9, 1e-5),
        ("tests", "statistic", 2, 2e-5, 1e-4),
        ("tests", "p", 2, 2e-5, 1e-3),
        ("tests", "effect", 2, 2e-5, 1e-4),
    ],
)
def test_convergence_noise_passes_and_a_change_fails(
    saved_directory, table_name, column, row_index, noise, change
):
    scale_cell(saved_directory, table_name, column, row_index, 1 + noise)
    sim.verify(saved_directory, workers=1).assert_holds()
    scale_cell(saved_directory, table_name, column, row_index, 1 + change)
    with pytest.raises(AssertionError, match=f"{column} was"):
        sim.verify(saved_directory, workers=1).assert_holds()


@pytest.mark.parametrize("standard", [0, 4000])
def test_pse_and_level_tolerances_scale_with_the_curve(tmp_path, standard):
    levels = [standard + offset for offset in (-0.09, -0.05, -0.02, 0.02, 0.05, 0.09)]
    scenario = {
        "cohort": {"n": 1},
        "participant": {"cues": {"pitch": {"noise": 0.03}}},
        "protocol": {
            "kind": "discrimination",
            "task": "2ifc",
            "cues": {"pitch": {}},
            "standard": standard,
            "levels": levels,
        },
    }
    measures = sim.run(scenario, workers=1, out=tmp_path).measures
    threshold = measures.query("measure == 'threshold'")["value"].item()
    pse = measures.query("measure == 'pse'")["value"]
    scale_cell(tmp_path, "measures", "value", pse.index[0], 1 + 2e-5 * threshold / pse.item())
    sim.verify(tmp_path, workers=1).assert_holds()
    scale_cell(tmp_path, "measures", "value", pse.index[0], 1 + 0.2 * threshold / pse.item())
    scale_cell(tmp_path, "trials", "level", 0, 1 + 0.01 / levels[-1])
    failed_checks = sim.verify(tmp_path, workers=1).table.query("not holds")["check"]
    assert list(failed_checks) == ["trials.csv", "measures.csv"]


def test_near_zero_measure_uses_the_cohorts_scale(tmp_path):
    measures = sim.run("ernst_2007", set={"cohort.n": 12}, workers=1, out=tmp_path).measures
    magnitudes = measures.query("measure == 'asymmetry'")["value"].abs()
    relative_noise = 2e-5 * magnitudes.median() / magnitudes.min()
    assert relative_noise > 1e-4
    scale_cell(tmp_path, "measures", "value", magnitudes.idxmin(), 1 + relative_noise)
    sim.verify(tmp_path, workers=1).assert_holds()


def test_zero_is_not_reported_as_empty(saved_directory):
    row_index = pd.read_csv(saved_directory / "trials.csv")["correct"].idxmax()
    scale_cell(saved_directory, "trials", "correct", row_index, 0)
    assert "correct was 0, now 1" in repr(sim.verify(saved_directory, workers=1))


def test_wider_tolerance_applies_only_to_mixed_models(tmp_path):
    analysis = [
        {"name": "=ratio", "test": "anova", "measure": "threshold", "log": True, "within": "condition"},
        {"name": "model", "test": "glmm", "formula": "correct ~ level + (1 | participant)"},
    ]
    overrides = {"analysis": analysis, "expect": [], "cohort.n": 6}
    sim.run("staircase", set=overrides, workers=1, out=tmp_path)
    scale_cell(tmp_path, "tests", "statistic", 1, 1 + 2e-4)
    sim.verify(tmp_path, workers=1).assert_holds()
    scale_cell(tmp_path, "tests", "statistic", 0, 1 + 2e-4)
    assert not sim.verify(tmp_path, workers=1).holds


def test_slightly_changed_model_fails(saved_directory):
    path = saved_directory / "scenario.yaml"
    luminance_noise = sim.load(path).participant.cues["luminance"].noise
    path.write_text(
        path.read_text().replace(f"noise: {luminance_noise}", f"noise: {luminance_noise * 1.001}")
    )
    assert not sim.verify(saved_directory, workers=1).holds


@pytest.mark.parametrize(
    ("scenario", "numpy_version", "is_edited", "expects_numpy_cause"),
    [
        ("v_h", "2.4.6", True, True),
        ("v_h", "2.4.6", False, False),
        ("v_h", "2.5.0", True, False),
        ("v_h", "unknown", True, False),
        ("staircase", "2.4.6", True, False),  # draws nothing from `binomial`
    ],
)
def test_numpy_is_named_only_if_a_stream_of_the_run_changed(
    tmp_path, scenario, numpy_version, is_edited, expects_numpy_cause
):
    sim.run(scenario, set={"cohort.n": 1}, workers=1, out=tmp_path)
    path = tmp_path / "scenario.yaml"
    path.write_text(path.read_text().replace(np.__version__, numpy_version))
    scale_cell(tmp_path, "trials", "trial", 5, 2 if is_edited else 1)
    verification = sim.verify(tmp_path, workers=1)
    assert verification.holds != is_edited
    assert ("numpy 2.4.6, whose Generator.binomial" in repr(verification)) == expects_numpy_cause
    assert ("likely cause" in repr(verification)) == expects_numpy_cause


def test_numpy_is_not_named_for_a_missing_column_or_an_edited_parameter(tmp_path):
    trials = sim.run("v_h", set={"cohort.n": 1}, workers=1, out=tmp_path).trials
    path = tmp_path / "scenario.yaml"
    path.write_text(path.read_text().replace(np.__version__, "2.4.6"))
    trials.drop(columns="correct").to_csv(tmp_path / "trials.csv", index=False)
    scale_cell(tmp_path, "participants", "vision.acuity", 0, 2)
    failed_checks = sim.verify(tmp_path, workers=1).table.query("not holds")["check"]
    assert list(failed_checks) == ["trials.csv", "participants.csv"]
