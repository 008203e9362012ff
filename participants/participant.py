"""The built-in participant, which responds to every type of trial."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from sim.core.arrays import IntArray
from sim.core.errors import InputError
from sim.participants.interface import CueTrials, Outcome, Responder, Responses, Trials
lazy from sim.participants.cues.responder import CueResponder
lazy from sim.participants.discrepancy.correction import ResponseCorrection
lazy from sim.participants.population import Population, Traits
lazy from sim.participants.shapes.category_learner import CategoryLearner
lazy from sim.participants.shapes.exemplar import ExemplarLearner
lazy from sim.participants.shapes.mvh.batch import BatchLearner
lazy from sim.participants.shapes.mvh.learner import MVHLearner
lazy from sim.participants.shapes.mvh.prototype import Prototype
lazy from sim.participants.streams import Streams


class Participant:
    """One participant: a cue responder and a category learner with the same traits, created on first use."""

    def __init__(
        self,
        population: Population,
        traits: Traits,
        streams: Streams,
        correction: ResponseCorrection | None = None,
    ) -> None:
        """Create one participant of `population`, the scenario's `participant:` section.

        `traits` has the participant's parameter values by key, and `streams` one random generator per
        purpose. `correction` is the model discrepancy of a fitted population.
        """
        self.population = population
        self._correction = correction
        self.traits = traits
        self.streams = streams
        self._last_responder: Responder | None = None

    @cached_property
    def cue_responder(self) -> CueResponder:
        """The model that responds to `CueTrials`.

        `traits` has the participant's parameter values by key, and `streams` one random generator per
        purpose.
        """
        return CueResponder(self.population, [self.traits], [self.streams], self._correction)

    @cached_property
    def learner(self) -> CategoryLearner[Any]:
        """The model that responds to `ObjectTrials`.

        `traits` has the participant's parameter values by key, and `streams` one random generator per
        purpose.
        """
        learner_classes: dict[str, Callable[[Traits, Streams, str], CategoryLearner[Any]]] = {
            "mvh": MVHLearner,
            "batch": BatchLearner,
            "exemplar": ExemplarLearner,
        }
        learner_class = learner_classes[self.population.shapes.learner]
        return learner_class(self.traits, self.streams, self.population.hand.engine)

    @property
    def prototypes(self) -> list[Prototype | None]:
        """Each category's prototype, or None if it was not learned. Empty for the exemplar learner."""
        return self.learner.get_prototypes()

    def respond(self, trials: Trials) -> Responses | IntArray:
        """Return the responses of the model that handles this type of `trials`."""
        self._last_responder = self._select_responder(trials)
        return self._last_responder.respond(trials)

    def feedback(self, outcome: Outcome) -> None:
        """Pass `outcome` to the model that responded last."""
        if self._last_responder is None:
            raise InputError("feedback came before any response")
        self._last_responder.feedback(outcome)

    def needs_feedback(self, trials: Trials) -> bool:
        """Return whether the model that handles `trials` needs feedback between them."""
        return self._select_responder(trials).needs_feedback(trials)

    def _select_responder(self, trials: Trials) -> Responder:
        """Return the model that handles this type of `trials`."""
        return self.cue_responder if isinstance(trials, CueTrials) else self.learner
