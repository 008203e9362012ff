import numpy as np
import pytest
from scipy.stats import spearmanr

import sim
from sim.core.errors import InputError

SIZE_TASK = {"kind": "discrimination", "task": "2ifc", "cues": {"size": {}}, "levels": [-3, -1, 1, 3]}


def test_participant_parameters_match_both_source_scenarios():
    battery, ernst, shapes = (sim.load(name).participant for name in ("battery", "ernst_2007", "v_h"))
    assert (battery.cues, battery.coupling) == (ernst.cues, ernst.coupling)
    assert (battery.shapes, battery.lapse) == (shapes.shapes, shapes.lapse)
    assert battery.vision == ernst.vision
    assert battery.touch == ernst.touch


def test_tasks_run_on_separate_days_and_acuity_affects_both():
    overrides = {
        "cohort.n": 60,
        "protocol.tasks.categories.train.blocks": 3,
        "participant.vision.acuity.log_sd": 0.5,
    }
    results = sim.run("battery", set=overrides, workers=1)
    onsets = results.trials.groupby(["participant", "task"])["onset_s"].agg(["min", "max"]).unstack()
    assert len(onsets) == 60
    assert (onsets["min", "categories"] // 86_400 > onsets["max", "ernst"] // 86_400).all()

    def compute_participant_means(query):
        return results.measures.query(query).groupby("participant")["value"].mean()

    acuity = results.participants.set_index("participant")["vision.acuity"]
    jnd = compute_participant_means("phase == 'normalization' and modality == 'visual'")
    accuracy = compute_participant_means("measure == 'accuracy' and phase == 'training'")
    assert spearmanr(acuity, jnd, nan_policy="omit").statistic < -0.8
    assert spearmanr(acuity, accuracy).statistic > 0.3


def build_grouped_scenario(groups):
    protocol = {"kind": "battery", "tasks": {"one": SIZE_TASK, "two": SIZE_TASK}, "groups": groups}
    return {"cohort": {"n": 4}, "participant": {"cues": {"size": {"noise": 1}}}, "protocol": protocol}


def test_groups_reorder_and_override_tasks_and_are_compared():
    results = sim.run(
        build_grouped_scenario(
            {"forward": None, "back": {"tasks": {"two": {"repetitions": 30}, "one": None}}}
        )
    )
    trial_counts = results.trials.groupby(["group", "task"], sort=False).size()
    assert list(trial_counts.items()) == [
        (("forward", "one"), 400), (("forward", "two"), 400), (("back", "two"), 480), (("back", "one"), 400)
    ]  # fmt: skip
    assert results.tests["test"].tolist() == ["one:threshold:group", "two:threshold:group"]
    assert np.isfinite(results.tests["p"]).all()


def test_invalid_tasks_are_named_in_the_error():
    with pytest.raises(InputError, match="unknown task 'tow'; did you mean 'two'"):
        sim.load(build_grouped_scenario({"a": {"tasks": {"tow": None}}}))
    with pytest.raises(InputError, match="define the groups in the battery"):
        sim.load(build_grouped_scenario({}), set={"protocol.tasks.one.groups": {"a": None}})
