"""`check` against the examples, each broken on purpose by one edit."""

import json
from pathlib import Path

import pytest

import sim
from sim.core.errors import InputError

EXAMPLES = Path(__file__).parents[3] / "examples"
NOISE_DRAW = "self.random.standard_normal(sizes.shape)"
RETURN_STATEMENT = "return remembered.argmax(axis=1)"
MEASURE_EXPRESSION = 'log.where(block=block)["correct"].mean()'
LEARNING_METHODS = """    def needs_feedback(self, trials):
        return False

    def feedback(self, outcome):
        self.noise *= 0.9 ** outcome.correct.sum()

    def respond("""


def write_example_scenario(directory, *edits):
    """Write the example protocol and model with `edits` applied, and return their scenario's path."""
    sources = {name: (EXAMPLES / name).read_text("utf-8") for name in ("fading.py", "vigilance.py")}
    for old_text, new_text in edits:
        assert sum(old_text in source for source in sources.values()) == 1
        sources = {name: source.replace(old_text, new_text) for name, source in sources.items()}
    for name, source in sources.items():
        (directory / name).write_text(source, "utf-8")
    population = {"model": "fading.py:Fading", "parameters": {"noise": 2, "fading": 0.5}}
    protocol = {"kind": "vigilance.py:Vigilance", "blocks": 2, "trials": 30}
    (directory / "example.yaml").write_text(json.dumps({"participant": population, "protocol": protocol}))
    return directory / "example.yaml"


@pytest.mark.parametrize(
    ("edits", "check_name", "hint"),
    [
        ([(RETURN_STATEMENT, RETURN_STATEMENT + " + 1")], "in range", "counted from 0 to 1"),
        ([(RETURN_STATEMENT, "return remembered.argmax()")], "in range", "one answer per trial"),
        ([(RETURN_STATEMENT, "remembered.argmax(axis=1)\n            return")],
         "in range", "one answer per trial"),
        ([(RETURN_STATEMENT, "return remembered.argmax(axis=2)")], "runs", "fading.py, line 17"),
        ([("def respond", "def answer")], "runs", "respond"),
        ([("traits, streams):", "traits):")], "runs", "(traits, streams)"),
        ([('"parameters.noise"', '"noise"')], "runs", "did you mean 'parameters.noise'"),
        ([(NOISE_DRAW, "np.random.standard_normal(sizes.shape)")], "repeatable", "from streams[name]"),
        ([('streams["noise"]', "np.random.default_rng()")], "repeatable", "from streams[name]"),
        ([('streams["noise"]', "np.random.default_rng(1)")], "own random", "a fixed seed"),
        ([('streams["noise"]', "np.random; np.random.seed(1)")], "own random", "a fixed seed"),
        ([('streams["noise"]', "SHARED"),
          ("class Fading", "SHARED = np.random.default_rng(1)\nclass Fading")],
         "repeatable", "no state on the class or in the module"),
        ([(NOISE_DRAW, "self.random.standard_normal(sizes.T.shape).T")], "split", "trials on the first axis"),
        ([("remembered = sizes +", "remembered = sizes - sizes.mean(axis=0) * 3 +")],
         "split", "later trials"),
        ([("    def respond(", LEARNING_METHODS), ('phase="test"', 'phase="test", feedback="correctness"')],
         "split", "needs_feedback"),
        ([("remembered = sizes +", "remembered = sizes\n        sizes +=")], "untouched", "trials.values"),
        ([("yield from lab.present", "lab.present")], "runs", "yield from lab.present"),
        ([("yield from lab.present", "yield lab.present")], "runs", "`yield from`"),
        ([("yield from lab.present", "lab.present"), ("yield from lab.rest", "lab.rest")],
         "runs", "`yield from`"),
        ([("yield from lab.rest", "lab.rest")], "runs", "lab.rest"),
        ([("key=taller", "key=taller + 1")], "runs", "counted from 0"),
        ([("key=taller", "key=taller[1:]")], "runs", "the key has 29"),
        ([("block=block, modality", "block=block, level=[1, 2], modality")], "runs", "level"),
        ([("block=block, modality", "block=block, group=1, modality")], "runs", "logs `group` itself"),
        ([("block=block, modality", "block=block, feedback='labels', modality")], "runs", "not 'labels'"),
        ([('lab.streams["order"]', "np.random.default_rng()")], "repeatable", "lab.streams[name]"),
        ([("        return measures\n", "")], "runs", "must return a sim.protocols.Measures"),
        ([(MEASURE_EXPRESSION, 'log["corect"].mean()')], "runs", "did you mean 'correct'"),
        ([(MEASURE_EXPRESSION, "LAST[0]"), ("class Vig", "LAST = [0]\nclass Vig"),
          ("yield from lab.rest(60)", "LAST[0] = taller.mean() + taller[0]")],
         "from the log", "use the log alone"),
        ([('measure="accuracy"', 'measure="acuracy"')], "analysis", "did you mean 'accuracy'"),
        ([(MEASURE_EXPRESSION, 'float("nan")')], "analysis", "NaN throughout"),
    ],
)  # fmt: skip
def test_plugin_error_is_detected_and_described(tmp_path, edits, check_name, hint):
    rows = sim.check(write_example_scenario(tmp_path, *edits))
    failed_rows = rows[~rows["holds"]]
    assert len(failed_rows) == 1, rows.to_string()
    assert check_name in failed_rows["check"].item()
    assert hint in failed_rows["mistake"].item()


def test_exit_status_distinguishes_pass_failure_and_invalid_file(tmp_path, cli):
    assert cli("check", write_example_scenario(tmp_path)).returncode == 0
    failed_process = cli(
        "check", write_example_scenario(tmp_path, (RETURN_STATEMENT, RETURN_STATEMENT + " + 1")), "--json"
    )
    assert (failed_process.returncode, json.loads(failed_process.stdout)[0]["holds"]) == (1, False)
    assert cli("check", write_example_scenario(tmp_path, ("class Fading:", "class Fading"))).returncode == 2


@pytest.mark.parametrize("name", ["metamers", "staircase"])
def test_builtin_protocols_pass(name):
    assert sim.check(name, set={"protocol.repetitions": 3})["holds"].all()


@pytest.mark.parametrize("feedback", [False, None, True])
def test_feedback_accepts_truth_value(tmp_path, feedback):
    scenario = write_example_scenario(tmp_path, ('phase="test"', f'phase="test", feedback={feedback}'))
    assert set(sim.run(scenario, workers=1).trials["feedback"]) == {bool(feedback)}


def test_analysis_that_is_not_list_is_rejected(tmp_path):
    with pytest.raises(InputError, match="must return a list"):
        sim.run(write_example_scenario(tmp_path, ('within=["block"])]', 'within=["block"])][0]')))


def test_workers_find_same_errors(toy):
    for overrides in ({}, {"protocol.crashes": 1}):
        serial_checks, parallel_checks = (
            sim.check(toy, set=overrides, workers=workers) for workers in (1, 2)
        )
        assert serial_checks.equals(parallel_checks) and serial_checks["holds"].all() == (not overrides)


def test_analyze_infers_plugin_columns_without_warnings(tmp_path, recwarn):
    scenario = write_example_scenario(tmp_path)
    assert sim.analyze(scenario, sim.run(scenario, workers=1).trials, reps=0).tests["p"].notna().all()
    assert not recwarn.list


@pytest.mark.parametrize(
    ("old_text", "new_text", "hint"),
    [
        ("Percept(estimate)", "estimate", "must return a sim.participants.Percept"),
        ("Percept(estimate)", "Percept(estimate.T)", "[cue, interval, trial]"),
        ("Percept(estimate)", "Percept(estimate * float('nan'))", "not a finite number"),
        ("weights = sensed", "sensed.measurements[0] += 1; weights = sensed", "read-only"),
        ("Percept(estimate)", "Percept(estimate * (sensed.person == 0))", "other people"),
        ('parameters.trust"]', 'trust"]', "did you mean 'parameters.trust'"),
    ],
)
def test_observer_error_is_described(tmp_path, old_text, new_text, hint):
    (tmp_path / "wary.py").write_text((EXAMPLES / "wary.py").read_text("utf-8").replace(old_text, new_text))
    population = {"observer": f"{tmp_path}/wary.py:Wary", "parameters": {"trust": 1}}
    rows = sim.check({"extends": "metamers", "participant": population, "protocol": {"repetitions": 1}})
    assert hint in rows.loc[~rows["holds"], "mistake"].iloc[0]
