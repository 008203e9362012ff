"""The base class of category learners: the choice rule, and credit assignment from feedback."""

from abc import ABC, abstractmethod

import numpy as np

from sim.core.arrays import FloatArray, IntArray
from sim.core.errors import InputError
from sim.participants.interface import ObjectTrials, Outcome, Trials
from sim.participants.population import Traits
from sim.participants.shapes.senses import ObjectSenses
from sim.participants.shapes.shape import Shape
from sim.participants.streams import Streams
lazy from sim.participants.shapes.mvh.prototype import Prototype


def infer_possible_categories(response: int, is_correct: bool, category_count: int) -> list[int]:
    """Return the categories that are consistent with the feedback `is_correct` on `response`."""
    if is_correct:
        return [response]
    return [category for category in range(category_count) if category != response]


class CategoryLearner[Encoding](ABC):
    """Responds to `ObjectTrials` and learns from feedback. `Encoding` is its representation of a trial."""

    def __init__(self, traits: Traits, streams: Streams, engine: str) -> None:
        """Create a learner without any categories.

        `traits` has the participant's parameter values by key, and `streams` one random generator per
        purpose. `engine` names the hand's collision engine.
        """
        self.traits = traits
        self.streams = streams
        self.engine = engine
        self.senses = ObjectSenses(traits, streams, engine)
        self._category_count = 0
        self._pending_trials: list[tuple[Encoding, int]] = []  # with their responses; they await feedback

    @abstractmethod
    def _reset_memory(self, category_count: int) -> None:
        """Create an empty memory for `category_count` categories."""

    @abstractmethod
    def _encode_trial(self, shape: Shape, trials: ObjectTrials, onset_s: float) -> Encoding:
        """Sense `shape` under the conditions of `trials`, and return what is compared and stored."""

    @abstractmethod
    def _compute_log_odds(self, encoding: Encoding, /) -> FloatArray:
        """Return the log probability of choosing each category, up to a constant."""

    @abstractmethod
    def _store_example(self, encoding: Encoding, /, category: int, credit: float) -> None:
        """Store `encoding` as an example of `category`, with the weight `credit`, which is at most 1."""

    def get_prototypes(self) -> list[Prototype | None]:
        """Return each category's prototype (None if not learned), or [] if the model has no prototypes."""
        return []

    def needs_feedback(self, trials: Trials) -> bool:
        """Return True, since each trial's feedback affects the next response."""
        return True

    def respond(self, trials: Trials) -> IntArray:
        """Sample a category for each object from the softmax of its log odds, or uniformly on a lapse.

        `trials.choices` is the number of categories, and `streams` has one random generator per purpose.
        """
        if not isinstance(trials, ObjectTrials):
            raise InputError(f"a category learner answers ObjectTrials, not {type(trials).__name__}")
        if trials.choices != self._category_count:  # a different set of categories
            self._category_count = trials.choices
            self._reset_memory(trials.choices)
        trial_count = len(trials.objects)
        onsets_s = trials.onset_s if len(trials.onset_s) else np.zeros(trial_count)
        # The argmax of log odds plus Gumbel noise is a sample from their softmax.
        gumbel_noise = self.streams["category choice"].gumbel(size=(trial_count, trials.choices))
        is_lapse = self.streams["category lapse"].random(trial_count) < self.traits["lapse"]
        responses = np.empty(trial_count, np.int64)
        self._pending_trials = []
        for trial_index, shape in enumerate(trials.objects):
            encoding = self._encode_trial(shape, trials, onsets_s[trial_index])
            log_odds = self._compute_log_odds(encoding)  # also on a lapse, since it may update the memory
            scores = gumbel_noise[trial_index] + (0 if is_lapse[trial_index] else log_odds)
            responses[trial_index] = response = int(scores.argmax())
            self._pending_trials.append((encoding, response))
        return responses

    def feedback(self, outcome: Outcome) -> None:
        """Store each pending trial, with equal credit to the categories that `outcome` does not rule out.

        Credit by the learner's posterior would let an incorrect belief reinforce itself indefinitely.
        """
        for trial_index, (encoding, response) in enumerate(self._pending_trials):
            if outcome.label is None:
                is_correct = bool(outcome.correct[trial_index])
                categories = infer_possible_categories(response, is_correct, self._category_count)
            else:
                categories = [int(outcome.label[trial_index])]
            for category in categories:
                self._store_example(encoding, category, 1 / len(categories))
        self._pending_trials = []
