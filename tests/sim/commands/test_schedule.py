import numpy as np
import pandas as pd
import pytest

import sim
from sim.core.errors import InputError

SMALL_STUDY = {"cohort.n": 3, "protocol.repetitions": 4}
PLUGIN_SOURCE = """
import numpy as np
from sim.participants import Cue, CueTrials
from sim.protocols import Measures, Protocol

class Branching(Protocol):
    def process(self, lab):
        def present_block(phase, size):
            trials = CueTrials.of([Cue("size", "visual")], [[[0], [size]], [[size], [0]]])
            return lab.present(trials, key=np.array([1, 0]), trial_s=2, phase=phase, modality="visual")

        correct = yield from present_block("screen", 1 + lab.index)
        yield from present_block("tailored", 5 - correct.sum())
        yield from lab.rest(30)
        yield from present_block("fixed", 3)
        if correct.all():
            yield from lab.next_day()
            yield from present_block("bonus", 0.5)

    def measure(self, log):
        return Measures().add("accuracy", log["correct"].mean())
"""


@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        ("cue_conflict", {"cohort.n": 3, "protocol.repetitions": 12}),
        ("metamers", SMALL_STUDY),
        ("ventriloquism", SMALL_STUDY),
        ("detection", SMALL_STUDY),
        ("binding_window", {"cohort.n": {"children": 2, "adults": 3}}),
        ("v_h", {"cohort.n": 3, "protocol.train.blocks": 2, "participant.shapes.learner": "exemplar"}),
    ],
)
def test_schedule_with_run_responses_reproduces_run_analysis(name, overrides, tmp_path):
    run_result = sim.run(name, set=overrides, workers=1)
    result = sim.schedule(name, set=overrides, out=tmp_path / "lists")
    files = [tmp_path / "lists" / file for file in result.table["file"]]
    for file in files:
        run_trials = run_result.trials[run_result.trials["participant"] == file.stem]
        rows = pd.read_csv(file, dtype=str, keep_default_na=False)
        assert "response" not in rows and "correct" not in rows
        rows.assign(response=run_trials["response"].to_numpy()).to_csv(file, index=False)
    analysis_result = sim.analyze(name, files, set=overrides, reps=0)
    assert analysis_result.tests["p"].notna().any()
    np.testing.assert_allclose(analysis_result.tests["p"], run_result.tests["p"], rtol=1e-6)


def test_intervals_have_physical_values():
    trials = (
        sim.schedule("cue_conflict", set=SMALL_STUDY).lists["P01"].query("condition == 'both_light_taller'")
    )
    is_comparison_second = trials["comparison_interval"] == 2
    for cue, standard in (("seen", 58), ("felt", 52)):  # 55 mm, with a conflict of 6
        assert (trials[f"{cue}_1"].where(is_comparison_second, trials[f"{cue}_2"]) == standard).all()
        assert (trials[f"{cue}_2"].where(is_comparison_second, trials[f"{cue}_1"]) == trials["level"]).all()
    assert (trials["right_answer"] == np.where(is_comparison_second == (trials["level"] > 55), 2, 1)).all()
    assert (trials["seen_noise"] == 2).all() and len(trials) == 40


def test_spread_scales_levels_about_standard():
    trials = sim.schedule("cue_conflict", set=SMALL_STUDY | {"protocol.spread": 0.5}).lists["P01"]
    assert (trials["level"].min(), trials["level"].max()) == (48, 62)


def test_staircase_is_rejected_and_writes_nothing(tmp_path):
    with pytest.raises(InputError, match="phase test depend on the participant's answers"):
        sim.schedule("staircase", out=tmp_path / "lists")
    assert not (tmp_path / "lists").exists()


def test_ernst_single_cue_phases_are_counterbalanced(caplog):
    result = sim.schedule("ernst_2007", set={"cohort.n": 3})
    assert "leave out phase pretest, phase training and phase posttest" in caplog.text
    assert [trials["modality"][0] for trials in result.lists.values()] == ["visual", "visual", "haptic"]
    first_list = result.lists["P01"]
    assert set(first_list["day"]) == {1, 4}
    assert first_list["luminance_1"].median() == pytest.approx(13, abs=0.05)
    assert first_list["stiffness_1"].max() == pytest.approx(0.65)


def test_battery_task_after_response_dependent_task_is_listed():
    overrides = {"cohort.n": 1, "participant.shapes.learner": "exemplar"}
    trials = sim.schedule("battery", set=overrides).lists["P01"]
    assert trials.drop_duplicates(["task", "phase"])["day"].tolist() == [1, 4, 5, 5]


def test_plugin_protocol_lists_response_independent_blocks(tmp_path, caplog):
    (tmp_path / "branching.py").write_text(PLUGIN_SOURCE)
    scenario = {
        "cohort": {"n": 2},
        "participant": {"cues": {"size": {"noise": 0.1}}},
        "protocol": {"kind": f"{tmp_path / 'branching.py'}:Branching"},
    }
    trials = sim.schedule(scenario).lists["P02"]
    assert trials[["phase", "day", "break_s", "size_2"]][::2].to_numpy().tolist() == [
        ["screen", 1, 0, 2],
        ["fixed", 1, 30, 3],
        ["bonus", 2, 0, 0.5],
    ]
    assert "leave out phase tailored," in caplog.text and "have phase bonus," in caplog.text
