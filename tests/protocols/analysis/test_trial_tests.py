"""Steps that need trials, and plug-in tests."""

from pathlib import Path

import numpy as np
import pytest
from scipy.stats import ttest_1samp

import sim
from sim.core.errors import InputError
from sim.protocols.analysis.step import Step
from sim.protocols.log import Log
from sim.results.analysis_methods import describe_analysis
from sim.simulation import batch
from sim.simulation.checkpoints import compute_scenario_digest

EXAMPLE = Path(__file__).parents[3] / "examples" / "tiring.yaml"
SMALL_STUDY = {"cohort.n": 4, "protocol.repetitions": 10}


@pytest.fixture
def load_plugin_scenario(tmp_path):
    def load_scenario(body, *other_steps, keys=None, **overrides):
        file = tmp_path / "plugin.py"
        file.write_text(f"import numpy as np\ndef test(trials):\n    {body}\n")
        step = {"name": "plugin", "test": f"{file}:test"} | (keys or {})
        return sim.load(EXAMPLE, set=SMALL_STUDY | {"analysis": [*other_steps, step]} | overrides)

    return load_scenario


def test_run_analyze_and_power_pass_same_trials():
    scenario = sim.load(EXAMPLE, set=SMALL_STUDY)
    result = sim.run(scenario, workers=1)
    slopes = [
        3600 * trials["correct"].cov(trials["onset_s"]) / trials["onset_s"].var()
        for _, trials in result.trials.groupby("participant")
    ]
    expected = [ttest_1samp(slopes, 0, alternative="less").pvalue, np.mean(slopes), 4]
    for tests in (result.tests, sim.analyze(scenario, result.trials, reps=0).tests):
        assert tests[["p", "effect", "n"]].iloc[0].tolist() == pytest.approx(expected)
    assert sim.power(scenario, n=[4, 6], reps=1, workers=1).table["effect"][0] == pytest.approx(
        expected[1], 1e-5
    )
    claim = {"claim": "as run", "test": "tiring", "value": "effect", "published": 0}
    comparison = sim.compare(scenario, reps=1, set={"expect": [claim]}, workers=1)
    assert comparison.table["median"][0] == pytest.approx(expected[1])
    assert "tiring in tiring.py" in describe_analysis(scenario)


def test_plugin_receives_included_participants_and_selected_levels(load_plugin_scenario):
    rule = {"exclude": "outside", "measure": "accuracy", "low": 0.8}
    body = "return {'p': 0.5, 'effect': len(trials)}"
    result = sim.run(
        load_plugin_scenario(body, rule, keys={"where": {"level": [2, 4]}}, **{"cohort.n": 12}), workers=1
    )
    included_count = (result.participants["excluded"] == 0).sum()
    assert 0 < included_count < 12
    assert result.tests[["n", "effect"]].iloc[0].tolist() == [included_count, included_count * 20]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return 1 / 0", r"ZeroDivisionError.*plugin.py, line 3"),
        ("raise SystemExit(3)", "SystemExit"),
        ("return 0.03", "must return a mapping"),
        ("return {'p': 1.5}", "p = 1.5"),
        ("return {'p': np.nan}", "p = nan"),
        ("return {'p': True}", "one finite number"),
        ("return {'p': '0.01'}", "one finite number"),
        ("return {'p': 0.01, 'effect': [1, 2]}", "`effect` must be one"),
    ],
)
def test_plugin_failure_is_reported_with_cause(load_plugin_scenario, body, cause):
    tests = sim.run(load_plugin_scenario(body), workers=1).tests
    assert tests["p"].isna().all()
    assert tests["apa"].str.contains(cause).all()


def test_power_counts_and_reports_failed_studies(load_plugin_scenario, caplog):
    scenario = load_plugin_scenario("return {'p': 0.001 / int(trials['response'][0] - 1)}")
    (row,) = sim.power(scenario, reps=20, workers=1).table.itertuples()
    assert 0 < row.failed < 20
    assert row.power == pytest.approx(1 - row.failed / 20)
    assert "test plugin: ZeroDivisionError" in caplog.text


@pytest.mark.parametrize(
    ("body", "message"), [("return {}", "mapping"), ("return {'p': np.random.rand()}", "fixed seed")]
)
def test_check_runs_plugin_test(load_plugin_scenario, body, message):
    assert message in sim.check(load_plugin_scenario(body), workers=1)["mistake"].iloc[-1]


def test_edited_plugin_changes_scenario_digest(load_plugin_scenario):
    assert compute_scenario_digest(load_plugin_scenario("return {'p': 0.1}")) != compute_scenario_digest(
        load_plugin_scenario("return {'p': 0.2}")
    )


def test_trials_in_memory_are_limited_per_batch(load_plugin_scenario, monkeypatch):
    scenario = load_plugin_scenario("return {'p': trials['correct'].mean()}")
    batch_sizes = []

    def compute_p_values(studies):
        batch_sizes.append(len(studies.hours))
        return studies.analyze_studies().tests["plugin"].p

    monkeypatch.setattr(batch, "MAX_PARTICIPANTS_WITH_TRIALS", 8)
    batched_p_values, _ = batch.simulate_and_reduce(scenario, range(3, 8), compute_p_values)
    assert batch_sizes == [2, 2, 1]
    assert batched_p_values.tolist() == compute_p_values(batch.simulate_batch(scenario, range(3, 8))).tolist()


SUBCLASS_SOURCE = """
from sim.protocols import Contrast
from sim.protocols.analysis.phrases import MethodsSentence

class Doubled(Contrast):
    test: str

    def run_tests(self, cohort, included):
        contrast = Contrast(name=self.name, measure=self.measure, second=self.second)
        return [result._replace(effect=2 * result.effect) for result in contrast.run_tests(cohort, included)]

    def format_methods(self, context):
        return MethodsSentence("We doubled it")
"""


def test_plugin_subclass_is_used_as_step(tmp_path):
    (tmp_path / "plugin.py").write_text(SUBCLASS_SOURCE)
    keys = {"measure": "accuracy", "second": 0.5}
    steps = [
        keys | {"name": "builtin"},
        keys | {"name": "plugin", "test": f"{tmp_path / 'plugin.py'}:Doubled"},
    ]
    result = sim.run(EXAMPLE, set=SMALL_STUDY | {"analysis": steps}, workers=1)
    assert result.tests["effect"][1] == 2 * result.tests["effect"][0] > 0
    assert describe_analysis(result.scenario, ["plugin"]) == "We doubled it."


class SelectHardTrials(Step):
    """A step that retains the trials at the smallest levels, and counts their correct responses."""

    reads_trials = True

    def trim_trials(self, log):
        return Log(log.where(level=-2).runs + log.where(level=2).runs)

    def add_measures(self, log, measures):
        measures.add("hits", log["correct"].sum())


def test_step_trims_and_measures_without_retaining_trials():
    scenario = sim.load(EXAMPLE, set=SMALL_STUDY).model_copy(update={"analysis": [SelectHardTrials()]})
    del scenario.__dict__["analysis_steps"], scenario.__dict__["tests"]
    result = sim.run(scenario, workers=1)
    cohort = batch.simulate_batch(scenario, range(1)).cohort
    hits = result.trials.query("abs(level) == 2").groupby("participant")["correct"].sum().tolist()
    measures = result.measures.groupby("measure")["value"].agg(list)
    assert (len(result.trials), measures["trimmed"], measures["hits"]) == (160, [20] * 4, hits)
    assert measures["accuracy"] == pytest.approx(np.divide(hits, 20))
    assert cohort.values[0, 0, :, cohort.cells.index(("hits", ()))].tolist() == hits
    assert not len(cohort.participants[0][0][0].log)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (
            {"name": "a", "test": "wilcoxon"},
            "unknown test 'wilcoxon'; choose from anova, .*signed_rank.*FILE.py",
        ),
        ({"exclude": "grubs"}, "choose from outside, grubbs"),
        ({"name": "a", "test": "absent.py:test"}, "no plug-in file"),
    ],
)
def test_unknown_step_is_rejected_with_valid_names(step, message):
    with pytest.raises(InputError, match=message):
        sim.load(EXAMPLE, set={"analysis": [step]})
