"""The size and the population of each group."""

import pytest

import sim
from sim.core.errors import InputError

NOISE_KEY = "cues.size.noise"
GROUPED_SCENARIO = {
    "cohort": {"n": {"children": 3, "adults": 5}},
    "participant": {"cues": {"size": {"noise": 2}}, "groups": {"children": {"cues": {"size": {"noise": 4}}}}},
    "protocol": {
        "kind": "discrimination",
        "task": "2ifc",
        "cues": {"size": {"modality": "visual"}},
        "levels": [-8, -4, -2, 2, 4, 8],
        "repetitions": 100,
        "groups": {"children": None, "adults": None},
    },
    "analysis": [{"name": "age", "test": "anova", "measure": "threshold", "between": "group"}],
}


def test_each_group_has_its_size_and_population(tmp_path):
    result = sim.run(GROUPED_SCENARIO, workers=1, out=tmp_path / "run")
    noise_by_group = result.participants.groupby("group")[NOISE_KEY]
    assert noise_by_group.agg(list).to_dict() == {"children": [4] * 3, "adults": [2] * 5}
    thresholds = result.measures.query("measure == 'threshold'").groupby("group")["value"].mean()
    assert thresholds["children"] / thresholds["adults"] == pytest.approx(2, rel=0.2)
    assert sim.verify(tmp_path / "run", workers=1).holds
    assert sim.analyze(GROUPED_SCENARIO, result.trials, reps=1, workers=1).tests["p"][0] == pytest.approx(
        result.tests["p"][0]
    )
    assert "the noise of the size cue in the group children was 4" in (
        tmp_path / "run" / "report.html"
    ).read_text("utf-8")


def test_describe_lists_group_overrides():
    description = sim.describe(GROUPED_SCENARIO)
    assert description.totals["participants"].tolist() == [3, 5]
    group_rows = description.parameters[description.parameters["key"].str.startswith("participant.groups")]
    assert group_rows[["key", "value"]].to_numpy().tolist() == [
        [f"participant.groups.children.{NOISE_KEY}", "4"]
    ]


def test_describe_accepts_groups_that_differ_only_in_size():
    description = sim.describe(
        GROUPED_SCENARIO | {"participant": {"cues": GROUPED_SCENARIO["participant"]["cues"]}}
    )
    assert description.totals["participants"].tolist() == [3, 5]


def test_replacement_limit_is_per_group():
    rule = [{"exclude": "outside", "measure": "accuracy", "low": 1}]
    result = sim.run(GROUPED_SCENARIO, set={"cohort.replace": True, "analysis": rule}, workers=1)
    assert result.participants["group"].value_counts().to_dict() == {"children": 6, "adults": 10}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"cohort.n": {"children": 3}}, "'adults' has no size"),
        ({"cohort.n": {"children": 3, "adult": 2}}, "did you mean 'adults'"),
        ({"cohort.n": {"children": 0, "adults": 2}}, "cohort.n.children"),
        ({"participant.groups": {"kids": {"lapse": 0.1}}}, "no group 'kids'"),
        ({"participant.groups": {"children": {"lapse": 2}}}, "groups.children.lapse: 2 is outside"),
        ({"participant.groups": {"children": {"laps": 0.1}}}, "did you mean 'lapse'"),
        ({"participant.groups": {"children": {"cues": {"sise": {"noise": 1}}}}}, "'sise'"),
    ],
)
def test_invalid_group_is_reported(overrides, message):
    with pytest.raises(InputError, match=message):
        sim.load(GROUPED_SCENARIO, set=overrides)
