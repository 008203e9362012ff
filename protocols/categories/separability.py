"""Estimate how well the shape model separates a stimulus set's categories, independently of any design."""

from itertools import product
from math import ceil

import numpy as np

from sim.core.arrays import IntArray
from sim.participants.interface import Modality, ObjectTrials, Outcome
from sim.participants.participant import Participant
from sim.participants.population import Population
from sim.participants.streams import Streams
from sim.protocols.stimuli import StimulusSet

SENSE_NAMES: dict[Modality, str] = {"visual": "sight", "haptic": "touch"}
PARTICIPANT_COUNT = 3  # per training modality
# The amount of training is the paper's, but every trial has label feedback.
TRAINING_TRIAL_COUNT = 168
EXPOSURE_S = 8.0
MIN_TEST_TRIAL_COUNT = 80  # per participant and modality
MIN_REPORTED_ERROR_RATE = 0.1  # as a fraction of a category's trials


def compute_separability(objects: StimulusSet, population: Population) -> list[dict[str, str | float]]:
    """Return a row of accuracies for each pair of a training modality and a test modality.

    A few participants are drawn from `population`, trained on the familiar `objects`, and tested on all. The
    accuracies are pooled over them.
    """
    object_count = len(objects.shapes)
    # The object of each test trial: the whole set, repeated to reach `MIN_TEST_TRIAL_COUNT`.
    object_indices = np.tile(np.arange(object_count), ceil(MIN_TEST_TRIAL_COUNT / object_count))
    true_categories = np.tile(objects.category_indices[object_indices], PARTICIPANT_COUNT)
    is_familiar = np.tile(objects.is_familiar[object_indices], PARTICIPANT_COUNT)
    participants_by_modality = {
        modality: [
            _create_trained_participant(objects, population, modality, index)
            for index in range(PARTICIPANT_COUNT)
        ]
        for modality in SENSE_NAMES
    }
    rows: list[dict[str, str | float]] = []
    for training_modality, test_modality in product(SENSE_NAMES, repeat=2):
        responses = _run_test(
            participants_by_modality[training_modality], objects, object_indices, test_modality
        )
        is_correct = responses == true_categories
        rows.append(
            {
                "taught_by": SENSE_NAMES[training_modality],
                "tested_by": SENSE_NAMES[test_modality],
                "accuracy": float(is_correct.mean()),
                "trained_objects": float(is_correct[is_familiar].mean()),
                "novel_objects": np.nan if is_familiar.all() else float(is_correct[~is_familiar].mean()),
                "chance": 1 / len(objects.categories),
                "commonest_error": _describe_top_confusion(objects.categories, true_categories, responses),
            }
        )
    return rows


def _create_trained_participant(
    objects: StimulusSet, population: Population, modality: Modality, participant_index: int
) -> Participant:
    """Draw a participant, and train them on the familiar objects with label feedback."""
    streams = Streams(0, (participant_index,), "separability")  # random streams with the fixed seed 0
    participant = Participant(population, population.draw_traits(streams), streams)
    familiar_indices = np.flatnonzero(objects.is_familiar)
    for _ in range(ceil(TRAINING_TRIAL_COUNT / len(familiar_indices))):
        object_indices = streams["lesson"].permutation(familiar_indices)
        trials = _build_trials(objects, object_indices, modality)
        trials.feedback = True
        true_categories = objects.category_indices[object_indices]
        is_correct = np.asarray(participant.respond(trials)) == true_categories
        participant.feedback(Outcome(is_correct, true_categories))
    return participant


def _run_test(
    participants: list[Participant], objects: StimulusSet, object_indices: IntArray, modality: Modality
) -> IntArray:
    """Return each participant's responses in the order of `object_indices`, concatenated."""
    # The trials are shuffled, since a sequence of one category would bias a learner.
    order = np.random.default_rng(0).permutation(len(object_indices))
    trials = _build_trials(objects, object_indices[order], modality)
    inverse_order = order.argsort()
    return np.concatenate(
        [np.asarray(participant.respond(trials))[inverse_order] for participant in participants]
    )


def _build_trials(objects: StimulusSet, object_indices: IntArray, modality: Modality) -> ObjectTrials:
    """Return a trial for each of `object_indices`."""
    shapes = [objects.shapes[index] for index in object_indices]
    return ObjectTrials(
        choices=len(objects.categories), objects=shapes, modality=modality, exposure_s=EXPOSURE_S
    )


def _describe_top_confusion(
    categories: tuple[str, ...], true_categories: IntArray, responses: IntArray
) -> str:
    """Describe the most frequent error, or return "" if its rate is at most `MIN_REPORTED_ERROR_RATE`.

    `true_categories` and `responses` are [trial] indices into `categories`. A rate is a fraction of the true
    category's trials.
    """
    error_rates = np.zeros((len(categories), len(categories)))  # [true category, response]
    category_trial_counts = np.bincount(true_categories)[true_categories]  # [trial]
    np.add.at(
        error_rates, (true_categories, responses), (true_categories != responses) / category_trial_counts
    )
    true_index, response_index = np.unravel_index(error_rates.argmax(), error_rates.shape)
    max_rate = error_rates[true_index, response_index]
    if max_rate <= MIN_REPORTED_ERROR_RATE:
        return ""
    return f"{categories[true_index]} called {categories[response_index]} ({max_rate:.0%})"
