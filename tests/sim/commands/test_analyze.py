"""`analyze` and `export` on simulated trials that are saved or damaged as real data would be."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import sim
from sim.core.errors import InputError
from sim.output import write_csv
from sim.results.study import TABLE_NAMES
from sim.scenario.saving import save_scenario
from sim.tables.adapters.trial_logs import read_trial_logs

BUILTIN_SCENARIOS = sorted(path.stem for path in (Path(__file__).parents[3] / "scenarios").glob("*.yaml"))
TOY_SCENARIO = Path(__file__).parents[1] / "toy.yaml"


@cache
def simulate_study(name, participant_count=3):
    return sim.run(name, set={"cohort.n": participant_count}, workers=1)


def analyze_trials(run, files, **options):
    return sim.analyze(run.scenario, files, reps=0, **options)


def assert_tests_equal(result, expected_result):
    if expected_result.scenario.protocol.kind == "questions":  # it sums its stimuli in order of occurrence
        assert_frame_equal(result.tests, expected_result.tests, check_exact=False, rtol=1e-10, atol=0)
    else:
        assert_frame_equal(result.tests, expected_result.tests, check_exact=True)


@pytest.mark.parametrize("name", [*BUILTIN_SCENARIOS, TOY_SCENARIO])
def test_saved_trials_reproduce_the_tests_of_a_run(name, tmp_path):
    run = simulate_study(name)
    shuffled_trials = run.trials.sample(frac=1, random_state=1).iloc[:, ::-1]
    for participant, rows in shuffled_trials.rename(columns={"correct": "hit", "phase": "Stage"}).groupby(
        "participant"
    ):
        rows.drop(columns="participant").to_csv(
            tmp_path / f"{participant}.csv", sep=";", decimal=",", index=False
        )
    column_map = {"participant": "file", "phase": "stage"} | (
        {"correct": "hit"} if "correct" in shuffled_trials else {}
    )
    result = analyze_trials(run, list(tmp_path.iterdir()), map=column_map)
    assert_tests_equal(result, run)
    assert_frame_equal(result.trials, run.trials, check_exact=True, check_like=True)
    assert result.participants["reason"].tolist() == run.participants["reason"].tolist()
    assert f"used {len(run.trials)}, left out 0" in result.account


def test_outlier_replacement_is_replayed():
    """The second outlier hides the first if all are screened at once."""
    scenario = sim.load(
        TOY_SCENARIO,
        set={
            "cohort": {"n": 5, "replace": True},
            "analysis": [{"exclude": "grubbs", "measure": "score"}, {"name": "t", "measure": "score"}],
        },
    )
    human_trials = pd.DataFrame(
        {"participant": [f"P{number}" for number in range(7, 14)], "score": [1, 2, 3, 4, 90, 91, 5]}
    )
    result = sim.analyze(scenario, human_trials[::-1], reps=0)
    assert result.participants.query("excluded == 1")["participant"].tolist() == ["P11", "P12"]
    assert result.tests.loc[0, ["n", "effect"]].tolist() == [5, 3]
    unreplaced_result = sim.analyze(scenario, human_trials.head(5), reps=0)
    assert unreplaced_result.tests["n"][0] == 4


def test_only_columns_of_the_measures_are_required():
    run = simulate_study("v_h")
    minimal_trials = run.trials[["participant", "phase", "block", "familiar", "category", "response"]]
    assert_tests_equal(
        analyze_trials(run, minimal_trials.assign(phase=minimal_trials["phase"].str.title())), run
    )
    with pytest.raises(InputError, match="no column 'familiar'"):
        analyze_trials(run, minimal_trials.drop(columns="familiar"))


def test_battery_tasks_are_scored_by_their_own_target():
    run = simulate_study("battery")
    assert_tests_equal(analyze_trials(run, run.trials.drop(columns="correct")), run)


def test_timeout_code_is_not_scored_as_error():
    run = simulate_study("v_h")
    is_timeout = run.trials.index % 20 == 5
    coded_trials = run.trials.drop(columns="correct").assign(
        response=run.trials["response"].mask(is_timeout, "0")
    )
    with pytest.raises(InputError, match="row 6: response is '0'"):
        analyze_trials(run, coded_trials)
    assert_tests_equal(
        analyze_trials(run, coded_trials, missing=0), analyze_trials(run, run.trials[~is_timeout])
    )


def test_single_block_of_a_phase_may_be_empty():
    run = simulate_study("v_h")
    blocks = run.trials["block"].where(run.trials["phase"] == "training")
    assert_tests_equal(analyze_trials(run, run.trials.assign(block=blocks)), run)


@pytest.mark.parametrize(
    ("name", "modify_trials", "expected_warning"),
    [
        ("v_h", lambda trials: trials[trials["block"] < 7], "No participant has block 7 in training"),
        (
            "v_h",
            lambda trials: pd.concat([trials, trials[:208]]).drop(columns=["trial", "onset_s"]),
            "not V-H-01 (336)",
        ),
        (
            "v_h",
            lambda trials: trials.assign(participant=trials["participant"].mask(trials.index == 0, "v-h-01")),
            "taken as",
        ),
        (
            "metamers",
            lambda trials: trials[trials["condition"] != "single"],
            "No participant has condition single",
        ),
        ("cue_conflict", lambda trials: trials.assign(level=trials["level"] - 55), "same units"),
    ],
)
def test_departure_from_design_logs_a_warning(name, modify_trials, expected_warning, caplog):
    run = simulate_study(name)
    analyze_trials(run, run.trials)
    assert expected_warning not in caplog.text
    analyze_trials(run, modify_trials(run.trials))
    assert expected_warning in caplog.text


def test_ids_that_restart_per_group_are_distinct_participants(caplog):
    run = simulate_study("yildirim_jacobs_2013")
    assert_tests_equal(
        analyze_trials(run, run.trials.assign(participant=run.trials["participant"].str[-2:])), run
    )
    assert "different participants" in caplog.text


def test_absent_phase_or_group_makes_only_its_tests_undefined(caplog):
    run = simulate_study("ernst_2007")
    tests = analyze_trials(run, run.trials.query("phase != 'control'")).tests
    is_control_test = tests["test"].str.startswith(("visual", "haptic"))
    assert_frame_equal(tests[~is_control_test], run.tests[~is_control_test])
    assert tests["p"][is_control_test].isna().all() and "No participant has trials in control" in caplog.text
    two_phase_tests = analyze_trials(run, run.trials.query("phase in ('pretest', 'posttest')")).tests
    assert_frame_equal(two_phase_tests[~is_control_test], run.tests[~is_control_test])
    run = simulate_study("yildirim_jacobs_2013")
    actual_apa = analyze_trials(run, run.trials.query("group != 'Vs-H'")).tests.set_index("test")["apa"]
    expected_apa = run.tests.set_index("test")["apa"]
    assert actual_apa["transfer:H-V"] == expected_apa["transfer:H-V"]
    assert "nobody" in actual_apa["transfer:Vs-H"]


def test_empty_cell_equals_absent_row_and_absent_block_excludes(caplog):
    run = simulate_study("v_h")
    is_removed = run.trials.eval("participant == 'V-H-02' and block == 4") | (run.trials.index == 0)
    result = analyze_trials(
        run, run.trials.assign(correct=run.trials["correct"].mask(is_removed, -1)), missing=-1
    )
    assert_tests_equal(result, analyze_trials(run, run.trials[~is_removed]))
    assert f"left out {is_removed.sum()} ({is_removed.sum()} without correct)" in result.account
    assert "Excluded V-H-02" in caplog.text


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("phase", "practice", "row 6: phase is 'practice'"),
        ("group", "H-V", "row 6: group is 'H-V'"),
        ("block", 0, "row 6: block is '0'"),
        ("correct", 2, "row 6: correct is '2'"),
        ("correct", "yes", "row 6: 'yes' in the column correct"),
        ("trial", 5, "row 6: participant V-H-01 has trial 5 twice"),
    ],
)
def test_rows_outside_the_design_are_rejected(column, value, message):
    run = simulate_study("v_h")
    trials = run.trials.astype({column: object})
    trials.loc[5, column] = value
    with pytest.raises(InputError, match=message):
        analyze_trials(run, trials)


@pytest.mark.parametrize(
    ("name", "miscode_trials"),
    [
        ("v_h", lambda trials: trials.assign(correct=0)),
        (
            "ernst_2007",
            lambda trials: trials.assign(correct=trials["correct"] ^ (trials["participant"] == "P02")),
        ),
        ("cue_conflict", lambda trials: trials.assign(response=3 - trials["response"])),
    ],
)
def test_accuracy_far_below_guess_rate_logs_a_warning(name, miscode_trials, caplog):
    run = simulate_study(name)
    analyze_trials(run, run.trials)
    assert "below chance" not in caplog.text
    analyze_trials(run, miscode_trials(run.trials))
    assert "far below chance" in caplog.text


def test_bands_equal_the_closed_form():
    human_trials = pd.DataFrame({"participant": range(4), "score": [1.0, 2, 3, 4]})
    band = sim.analyze(TOY_SCENARIO, human_trials, reps=500, workers=1).bands.iloc[0]
    assert np.allclose(band[["low", "median", "high"]].tolist(), 0.5 + np.array([-0.98, 0, 0.98]), atol=0.09)
    assert band[["n", "observed", "inside", "simulated"]].tolist() == [4, 2.5, 0, 2000]


def test_command_writes_an_output_directory(cli):
    run = simulate_study("metamers")
    write_csv(run.trials, Path("human.csv"))
    process = cli("analyze", "metamers", "human.csv", "--reps", 5, "--out", "out", "--json")
    assert [row["p"] for row in json.loads(process.stdout)] == run.tests["p"].tolist()
    assert {"condition", "observed", "low", "high"} <= set(pd.read_csv("out/bands.csv"))
    assert cli("analyze", "metamers", "human.csv", "--out", "out").returncode == 2


@pytest.mark.parametrize("format", ["bids", "parquet"])
@pytest.mark.parametrize("name", ["battery", "staircase"])
def test_export_round_trips_to_the_same_analysis(cli, name, format):
    run = simulate_study(name)
    Path("run").mkdir()
    for table in TABLE_NAMES:
        write_csv(getattr(run, table), Path(f"run/{table}.csv"))
    save_scenario(run.scenario, Path("run/scenario.yaml"))
    assert cli("export", "run", "--format", format, "--out", "export").returncode == 0
    (scenario,) = Path("export").rglob("scenario.yaml")
    result = sim.analyze(scenario, "export", reps=0)
    assert_tests_equal(result, run)
    assert_frame_equal(result.trials, run.trials, check_exact=True, check_like=True)
    if format == "parquet":
        assert_frame_equal(pd.read_parquet("export/trials.parquet"), run.trials, check_dtype=False)


def test_bids_export_marks_simulation_and_numbers_colliding_names(tmp_path):
    run = sim.run(TOY_SCENARIO, set={"protocol.groups": {"V+H": None, "V-H": None}, "cohort.n": 2}, workers=1)
    files = set(sim.export(run, out=tmp_path / "virtual")["file"])
    assert {f"sub-{label}/beh/sub-{label}_task-Toy_beh.tsv" for label in "1234"} <= files
    assert {f"sub-{label}/beh/sub-{label}_task-Toy_beh.json" for label in "1234"} <= files
    analysis = analyze_trials(run, tmp_path / "virtual")
    assert_tests_equal(analysis, run)
    sim.export(analysis, out=tmp_path / "human")
    for directory, is_simulated in ("virtual", True), ("human", False):
        assert (
            "SIMULATED" in (tmp_path / directory / "dataset_description.json").read_text()
        ) == is_simulated
        assert (
            pd.read_csv(tmp_path / directory / "participants.tsv", sep="\t")["simulated"] == is_simulated
        ).all()


@pytest.mark.parametrize("factor", [2.54, 1e-3])
def test_participant_in_other_units_is_excluded(factor):
    run = simulate_study("metamers", 4)
    participant = run.participants["participant"][1]
    is_rescaled = run.trials["participant"] == participant
    rescaled_trials = run.trials.assign(level=run.trials["level"] * np.where(is_rescaled, factor, 1))
    result = analyze_trials(run, rescaled_trials)
    assert_tests_equal(result, analyze_trials(run, run.trials[~is_rescaled]))
    assert "level is in other units" in result.participants.set_index("participant")["reason"][participant]
    assert f"of {participant}, as level" in read_trial_logs(run.scenario, rescaled_trials).import_summary
    assert (
        not analyze_trials(run, run.trials.assign(level=run.trials["level"] * factor))
        .participants["reason"]
        .str.contains("units")
        .any()
    )


def test_single_track_per_condition_needs_no_column():
    run = sim.run("staircase", set={"cohort.n": 3, "protocol.staircase.start": [8]}, workers=1)
    assert_tests_equal(analyze_trials(run, run.trials.drop(columns="track")), run)


QUESTION_COLUMNS = ["participant", "question", "cue", "auditory", "visual", "reliability", "response"]


def test_questions_require_only_stimuli_and_responses(tmp_path):
    run = simulate_study("ventriloquism")
    run.trials[QUESTION_COLUMNS].to_csv(tmp_path / "from_r.csv", na_rep="NA")
    result = analyze_trials(run, tmp_path / "from_r.csv")
    assert_tests_equal(result, run)
    sim.export(result, out=tmp_path / "bids")
    assert_tests_equal(analyze_trials(run, tmp_path / "bids"), run)
    run = simulate_study("detection")
    assert_tests_equal(
        analyze_trials(run, run.trials[["participant", "present", "condition", "response"]]), run
    )


def test_responses_outside_the_scale_are_reported(caplog):
    run = simulate_study("ventriloquism")
    trials = run.trials[QUESTION_COLUMNS].copy()
    row = run.trials["question"].eq("localise").idxmax()
    trials.loc[row, "response"] = 999
    assert_tests_equal(analyze_trials(run, trials), analyze_trials(run, trials.drop(index=row)))
    assert f"row {row + 1}, of participant P01: answers to localise are from -45 to 45" in caplog.text
    is_unity = trials["question"] == "unity"
    trials.loc[is_unity[::-1].idxmax(), "reliability"] = ""
    result = analyze_trials(
        run, trials.assign(response=trials["response"] + (is_unity & (trials["participant"] == "P02")))
    )
    assert result.participants["reason"].str.contains("answers to unity").tolist() == [False, True, False]
    assert "P03: a trial with auditory and visual needs its reliability" in caplog.text
    with pytest.raises(InputError, match=r"row \d+.*answers to unity.*`recode`"):
        analyze_trials(run, trials.assign(response=trials["response"] + is_unity))


def test_negative_reps_error_gives_zero_as_the_minimum():
    with pytest.raises(InputError, match="must be a whole number from 0 to 10,000,000, not -1"):
        sim.analyze("detection", pd.DataFrame(), reps=-1)
