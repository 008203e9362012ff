import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm
from trimesh.creation import box

import sim
from sim.participants import ObjectTrials
from sim.participants.shapes.mvh.prototype import PrototypeSampler
from sim.report.pages.study import build_section
from sim.scenario.loading import load
from sim.simulation.participants import ParticipantId, create_participant, run_protocol

SHORT_PROTOCOL = {"protocol.train.blocks": 2, "protocol.outlier_alpha": 0, "protocol.test.exposure_s": 2}


@pytest.fixture(scope="module")
def study():
    return sim.run("yildirim_jacobs_2013", workers=1)


def select_included(results, table):
    participants = results.participants
    return table[table["participant"].isin(participants.loc[participants["excluded"] == 0, "participant"])]


def compute_mean_measure(results, name, **levels):
    rows = results.measures[results.measures["measure"] == name]
    for factor, level in levels.items():
        rows = rows[rows[factor] == level]
    return rows["value"].mean()


def test_schedule_matches_paper(study):
    assert select_included(study, study.participants)["group"].value_counts().to_dict() == {
        "V-H": 8,
        "Vs-H": 8,
        "H-V": 8,
    }
    expected_settings = {
        "V-H": ("visual", "haptic", 8),
        "Vs-H": ("visual", "haptic", 3),
        "H-V": ("haptic", "visual", 8),
    }
    for (_, group), trials in study.trials.groupby(["participant", "group"], observed=True):
        training, test = (trials[trials["phase"] == phase] for phase in ("training", "test"))
        presentation_counts = pd.crosstab(training["stimulus"].astype(str), training["block"])
        assert presentation_counts.shape == (24, 7)
        assert (presentation_counts == 1).all(axis=None)
        assert len(test) == test["stimulus"].nunique() == 40
        assert set(test.loc[test["familiar"] == 1, "stimulus"]) == set(presentation_counts.index)
        assert (*training["modality"].unique(), *test["modality"].unique()) == expected_settings[group][:2]
        assert np.diff(training["onset_s"]).min() == expected_settings[group][2] + 6
        assert training["feedback"].all()
        assert not test["feedback"].any()
    assert (
        study.trials["correct"]
        .eq(study.trials["response"].astype(str) == study.trials["category"].astype(str))
        .all()
    )


def test_default_tests_match_statsmodels_and_scipy(study):
    trials, tests = select_included(study, study.trials), study.tests.set_index("test")
    cells = (
        trials.groupby(["group", "participant", "phase", "block"], observed=True)["correct"]
        .mean()
        .reset_index()
    )
    training = cells[cells["phase"] == "training"].astype({"block": str})
    pooled_anova = anova_lm(ols("correct ~ group * block", training).fit())
    for effect in ("group", "block", "group:block"):
        assert tests.loc[f"pooled_as_published:{effect}", "statistic"] == pytest.approx(
            pooled_anova.loc[effect, "F"]
        )
    for group, rows in cells.groupby("group", observed=True):
        expected = stats.ttest_rel(
            rows.loc[rows["phase"] == "test", "correct"], rows.loc[rows["block"] == 7, "correct"]
        )
        assert tests.loc[f"transfer:{group}", "p"] == pytest.approx(expected.pvalue)


def test_trials_are_independent_of_worker_count_and_cohort_size():
    small_cohort_trials = sim.run("v_h", set=SHORT_PROTOCOL | {"cohort.n": 3}, workers=2).trials
    large_cohort_trials = sim.run("v_h", set=SHORT_PROTOCOL | {"cohort.n": 6}, workers=1).trials
    assert small_cohort_trials.astype(str).equals(
        large_cohort_trials.head(len(small_cohort_trials)).astype(str)
    )
    assert not small_cohort_trials.equals(
        sim.run("v_h", seed=1, set=SHORT_PROTOCOL | {"cohort.n": 3}, workers=1).trials
    )


def test_outlier_is_excluded_and_replaced():
    lapses = {"dist": "choice", "values": [0, 0, 0, 0, 0, 0, 0, 0, 0, 1]}
    participants = sim.run(
        "v_h", seed=3, set={"participant.lapse": lapses, "cohort.n": 12}, workers=1
    ).participants
    guessers = participants[participants["lapse"] == 1]
    assert len(guessers)
    assert guessers["reason"].str.contains("Grubbs").all()
    assert (participants["excluded"] == 0).sum() == 12


def test_accuracy_depends_on_prototype_parts():
    scenario = load("v_h", set={"participant.lapse": 0})
    scores = []
    objects = scenario.protocol.stimuli.load_objects()
    test_trials = ObjectTrials(choices=4, objects=list(objects.shapes), modality="haptic", exposure_s=8)
    for participant_index in range(4):
        participant_id = ParticipantId(participant_index=participant_index)
        participant = create_participant(scenario, participant_id)[0]
        full_accuracy = (
            run_protocol(scenario, participant_id, participant).log.where(phase="test")["correct"].mean()
        )
        part_count = np.mean([len(prototype.parts) for prototype in participant.prototypes])
        participant.learner.prototypes = [
            PrototypeSampler(0).build_prototype(prototype.parts[:1]) for prototype in participant.prototypes
        ]
        scores.append(
            (
                part_count,
                full_accuracy - np.mean(participant.respond(test_trials) == objects.category_indices),
            )
        )
    assert (np.mean(scores, axis=0) > [4, 0.2]).all()


def test_batch_simulation_matches_paper():
    results = sim.run("mvh_simulation", set={"cohort.n": 2}, workers=1)
    assert compute_mean_measure(results, "final_accuracy", phase="test") >= 0.97
    assert compute_mean_measure(results, "silhouette_iou") >= 0.83
    assert 4 <= compute_mean_measure(results, "parts", category="A") <= 15
    assert compute_mean_measure(results, "kmeans_agreement") == 1
    assert 0.5 < compute_mean_measure(results, "pca_variance") < 1


def test_newly_sighted_acquire_transfer():
    results = sim.run("newly_sighted", set={"cohort.n": 5}, workers=1)
    first_accuracy, second_accuracy = (
        compute_mean_measure(results, "accuracy", phase="test", block=block) for block in (1, 2)
    )
    assert first_accuracy < 0.6 < 0.75 < second_accuracy
    test = results.trials[results.trials["phase"] == "test"]
    assert set(test["onset_s"] // 86_400) == {2, 5}


@pytest.mark.slow
def test_scanned_objects_are_learned_and_transfer(reference):
    scan_overrides = {"protocol.stimuli.folder": reference / "meshes" / "ycb", "protocol.stimuli.units": "m"}
    results = sim.run("v_h", set=scan_overrides | {"cohort.n": 16}, workers=1)
    assert compute_mean_measure(results, "final_accuracy", phase="training") > 0.55
    # The chance level is 0.25, with an SE of 0.03.
    assert compute_mean_measure(results, "final_accuracy", phase="test") > 0.35


def test_describe_states_each_groups_procedure(cli):
    lines = cli("describe", "yildirim_jacobs_2013", "--set", "protocol.train.exposure_s=1").stdout
    for group, training in {
        "V-H": "sight, for 1 s",
        "Vs-H": "sight, for 3 s",
        "H-V": "touch, for 1 s",
    }.items():
        assert f"“{group}”, participants learnt to categorise 24 of the objects by {training} each" in lines


def test_guessing_between_two_categories_is_not_above_chance(tmp_path):
    for category in "ab":
        (tmp_path / category).mkdir()
        for size in range(50, 60):
            box([size, 40, 30]).export(tmp_path / category / f"{size}.stl")
    overrides = {
        "protocol.stimuli.folder": tmp_path,
        "protocol.stimuli.units": "mm",
        "protocol.grasp_space": False,
    }
    results = sim.run("mvh_simulation", set=overrides | {"protocol.train.feedback": "none", "cohort.n": 20})
    assert results.tests["p"].item() > 0.05


@pytest.mark.slow
def test_describe_reports_confused_categories(tmp_path, cli):
    sizes = {"bar": [90, 30, 30], "duplicate": [90, 30, 30], "slab": [30, 70, 70]}
    for category, size in sizes.items():
        (tmp_path / "meshes" / category).mkdir(parents=True)
        for index in range(3):
            box(np.add(size, index)).export(tmp_path / "meshes" / category / f"{index}.stl")
    overrides = {"protocol.stimuli": {"folder": tmp_path / "meshes", "units": "mm"}, "participant.lapse": 0}
    table = sim.describe("yildirim_jacobs_2013", set=overrides).separability
    assert table["tested_by"].tolist() == ["sight", "touch"] * 2
    # The two identical categories are at chance level.
    assert table["accuracy"].to_numpy() == pytest.approx(2 / 3, abs=0.1)
    assert table["commonest_error"].str.contains("bar called duplicate|duplicate called bar").all()
    assert "told apart" in cli("describe", "v_h").stdout
    assert sim.describe("staircase").separability.empty


@pytest.mark.parametrize(
    ("overrides", "expected_text"),
    [
        ({}, "transferred to touch, with no significant loss"),
        ({"protocol.test.exposure_s": 1}, "transferred to touch only in part"),
        ({"protocol.train.feedback": "none", "protocol.train.blocks": 1}, "shows no transfer"),
    ],
)
def test_lead_states_transfer_conclusion(overrides, expected_text):
    assert expected_text in build_section(sim.run("v_h", set=overrides, workers=1)).lead[0]
