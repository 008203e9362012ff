"""The category learners as participants, in the built-in scenarios."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pytest

import sim
from sim.participants import ObjectTrials, Outcome
from sim.participants.shapes.mvh.learner import EvidenceBaseline
from sim.participants.shapes.mvh.parts import FIELD_CENTRE_INDEX
from sim.participants.shapes.mvh.prototype import PrototypeSampler
from sim.participants.shapes.mvh.sites import SITE_COUNT, SiteEvidence
from sim.scenario.loading import load
from sim.simulation.participants import ParticipantId, create_participant, run_protocol

LEARNERS = ["mvh", "batch", "exemplar"]


class Accuracy(NamedTuple):
    training: np.ndarray  # [block]
    test: float


@cache
def simulate_accuracy(scenario_name, participant_count=6, **overrides):
    """Return the mean accuracy of a cohort. In the keys of `overrides`, `__` stands for a dot."""
    scenario = load(scenario_name, set={key.replace("__", "."): value for key, value in overrides.items()})
    logs = []
    for participant_index in range(participant_count):
        participant_id = ParticipantId(participant_index=participant_index)
        participant, _ = create_participant(scenario, participant_id)
        logs.append(run_protocol(scenario, participant_id, participant).log)
    is_training_correct = [log.where(phase="training")["correct"].reshape(-1, 24) for log in logs]
    is_test_correct = [log.where(phase="test")["correct"] for log in logs]
    return Accuracy(np.mean(is_training_correct, axis=(0, 2)), np.mean(is_test_correct))


@pytest.mark.parametrize("scenario_name", ["v_h", "h_v"])
def test_learning_is_gradual_and_transfers_across_modalities(scenario_name):
    accuracy = simulate_accuracy(scenario_name, 16)
    assert accuracy.training[0] + 0.1 < accuracy.training[1:3].mean() < accuracy.training[-1]
    assert accuracy.training[-1] > 0.8
    assert abs(accuracy.test - accuracy.training[-1]) < 0.1


@pytest.mark.parametrize("scenario_name", ["v_h", "h_v"])
def test_shorter_exposure_slows_learning(scenario_name):
    overrides = {"protocol__train__blocks": 3, "protocol__test__exposure_s": 0.1}
    mean_accuracies = {}
    for exposure_s in (1, 3, 8):
        accuracy = simulate_accuracy(scenario_name, 14, **overrides, protocol__train__exposure_s=exposure_s)
        mean_accuracies[exposure_s] = accuracy.training.mean()
    assert mean_accuracies[1] + 0.05 < mean_accuracies[3] < mean_accuracies[8] - 0.05


@pytest.mark.parametrize(
    "overrides",
    [{"protocol__train__feedback": "none"}, {"participant__shapes__encoding": 0}, {"participant__lapse": 1}],
)
def test_responses_are_guesses_without_feedback_encoding_or_attention(overrides):
    accuracy = simulate_accuracy("v_h", **overrides)
    assert accuracy.training.mean() == pytest.approx(0.25, abs=0.04)
    assert accuracy.test == pytest.approx(0.25, abs=0.08)


def test_label_feedback_gives_faster_learning_than_correctness():
    overrides = {"protocol__train__blocks": 2, "protocol__train__exposure_s": 3}
    label_accuracy = simulate_accuracy("v_h", 12, **overrides, protocol__train__feedback="label")
    correctness_accuracy = simulate_accuracy("v_h", 12, **overrides)
    assert label_accuracy.training.mean() > correctness_accuracy.training.mean() + 0.05


def test_two_equally_reliable_senses_give_faster_learning_than_either():
    overrides = {"protocol__train__blocks": 3, "participant__shapes__pixels_per_s": 125}
    bimodal_accuracy, *unimodal_accuracies = (
        simulate_accuracy("v_h", 8, **overrides, protocol__train__modality=modality).training.mean()
        for modality in ("both", "visual", "haptic")
    )
    assert bimodal_accuracy > max(unimodal_accuracies) + 0.03


@pytest.mark.parametrize("noisy_sense", ["vision", "touch"])
def test_uninformative_sense_does_not_impair_learning(noisy_sense):
    overrides = {"protocol__train__modality": "both", f"participant__{noisy_sense}__acuity": 0.01}
    assert simulate_accuracy("v_h", 4, **overrides).training[-2:].mean() > 0.8


@pytest.mark.parametrize("learner", ["mvh", "exemplar"])
def test_exposure_without_samples_gives_guesses(learner):
    overrides = {"protocol__train__exposure_s": 1e-6, "protocol__train__modality": "both"}
    accuracy = simulate_accuracy("v_h", 2, participant__shapes__learner=learner, **overrides)
    assert accuracy.training.mean() == pytest.approx(0.25, abs=0.08)


@pytest.mark.parametrize("scenario_name", ["v_h", "h_v"])
def test_exemplar_learner_learns_without_transfer(scenario_name):
    accuracy = simulate_accuracy(scenario_name, participant__shapes__learner="exemplar")
    assert accuracy.training[-1] > 0.85
    assert accuracy.test == pytest.approx(0.25, abs=0.08)


def test_exemplar_learner_generalises_within_modality():
    overrides = {"participant__shapes__learner": "exemplar", "protocol__test__modality": "visual"}
    assert simulate_accuracy("v_h", 2, **overrides).test > 0.85


def test_batch_learner_transfers_from_touch_to_vision():
    overrides = {"protocol__train__modality": "haptic", "protocol__test__modality": "visual"}
    assert simulate_accuracy("mvh_simulation", 1, **overrides).test > 0.9


def test_visual_misalignment_impairs_transfer_but_not_haptic_learning():
    accuracy = simulate_accuracy("h_v", participant__shapes__misalignment_deg=90)
    assert np.array_equal(accuracy.training, simulate_accuracy("h_v").training)
    assert accuracy.test < 0.5


@pytest.mark.parametrize("learner", LEARNERS)
def test_learner_passes_check_command(learner):
    overrides = {
        "participant.shapes.learner": learner,
        "protocol.train.blocks": 1,
        "protocol.stimuli.trained": 2,
        "protocol.train.modality": "visual" if learner == "batch" else "both",
    }
    checks = sim.check("v_h", set=overrides)
    assert checks["holds"].all(), checks["mistake"].tolist()


@pytest.mark.parametrize("learner", LEARNERS)
def test_responses_follow_permuted_training_labels(learner):
    scenario = load("v_h", set={"participant.shapes.learner": learner, "participant.lapse": 0})
    objects = scenario.protocol.stimuli.load_objects()
    participant, _ = create_participant(scenario, ParticipantId())
    labels = np.array([2, 0, 3, 1])[objects.category_indices]

    def categorize_objects(object_indices, feedback):
        shapes = [objects.shapes[index] for index in object_indices]
        return participant.respond(
            ObjectTrials(choices=4, objects=shapes, modality="visual", exposure_s=30, feedback=feedback)
        )

    for index in np.random.default_rng(0).permutation(np.flatnonzero(objects.is_familiar)):
        responses = categorize_objects([index], feedback=True)
        participant.feedback(Outcome(responses == labels[[index]], labels[[index]]))
    novel_indices = np.flatnonzero(~objects.is_familiar)
    assert np.mean(categorize_objects(novel_indices, feedback=False) == labels[novel_indices]) > 0.9


def test_baseline_matches_definition_when_prototypes_change():
    rng = np.random.default_rng(0)
    baseline = EvidenceBaseline()
    log_odds_history, site_history = [], []
    for trial in range(9):
        if trial % 3 == 0:
            parts = np.array([(-1, FIELD_CENTRE_INDEX, 8 + trial, 20, trial % 2)])
            prototype = PrototypeSampler(0).build_prototype(parts)
        evidence = SiteEvidence(rng.integers(SITE_COUNT, size=500), rng.normal(size=500).astype(np.float32))
        site_history.append(evidence.site_indices)
        log_odds_history.append(evidence.log_odds)
        log_likelihoods = np.vecdot(log_odds_history, prototype.mask[np.array(site_history)])
        trial_fraction = np.abs(evidence.log_odds).sum() / np.abs(log_odds_history).sum()
        expected = [0, log_likelihoods[-1] - trial_fraction * log_likelihoods[:-1].sum()]
        assert baseline.score_and_add_trial(evidence, [None, prototype]) == pytest.approx(expected, abs=1e-3)
