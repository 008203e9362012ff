"""Adapters that give a plug-in participant, or a list of participants, the `Responder` interface."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from sim.core.errors import InputError
from sim.participants.interface import Outcome, Responder, Responses, Trials, find_participant_offsets


class PluginAdapter:
    """Wraps a user's participant `model`, which needs only `respond`, and validates its responses."""

    def __init__(self, model: Any) -> None:
        """Wrap `model`, an instance of the user's participant class, which has a `respond` method."""
        self.model = model

    def respond(self, trials: Trials) -> Responses:
        """Return the model's responses, or raise an InputError if their shape or range is invalid."""
        responses = Responses.from_array_like(self.model.respond(trials))
        method_name = f"{type(self.model).__name__}.respond"
        expected_count = len(trials.expand_to_responses(trials.onset_s))
        for field_array in responses:
            if field_array is not None and np.shape(field_array) != (expected_count,):
                item_noun = "trial" if expected_count == len(trials) else "question"
                raise InputError(
                    f"{method_name} must return one answer per {item_noun}, {expected_count} here, "
                    f"not shape {np.shape(field_array)}"
                )
        response_values = np.asarray(responses.response)
        if error_message := trials.describe_invalid_responses(response_values):
            raise InputError(f"{method_name} {error_message}")
        # `trials.choices` is 0 if the response is continuous.
        return responses._replace(response=response_values.astype(np.int64 if trials.choices else float))

    def feedback(self, outcome: Outcome) -> None:
        """Pass `outcome` to the model, if it has a `feedback` method."""
        if hasattr(self.model, "feedback"):
            self.model.feedback(outcome)

    def needs_feedback(self, trials: Trials) -> bool:
        """Call the model's `needs_feedback`. Without one, return whether it has a `feedback` method."""
        if hasattr(self.model, "needs_feedback"):
            return bool(self.model.needs_feedback(trials))
        return hasattr(self.model, "feedback")


class SequentialResponder:
    """Serves a lock-step run by passing each participant's trials to that participant, one after another."""

    def __init__(self, participants: Sequence[Responder]) -> None:
        """Store `participants`, one responder for each participant index in `Trials.person`."""
        self._participants = participants
        self._response_counts: list[tuple[Responder, int]] = []  # of the last run

    def respond(self, trials: Trials) -> Responses:
        """Return the concatenated responses of the participants."""
        participant_responses = []
        self._response_counts = []
        for participant, participant_trials in self._split_trials(trials):
            responses = Responses.from_array_like(participant.respond(participant_trials))
            participant_responses.append(responses)
            self._response_counts.append((participant, len(responses.response)))
        return Responses.concatenate_runs(participant_responses)

    def feedback(self, outcome: Outcome) -> None:
        """Pass each participant the slice of `outcome` for their responses."""
        start = 0
        for participant, response_count in self._response_counts:
            response_slice = slice(start, start + response_count)
            labels = None if outcome.label is None else outcome.label[response_slice]
            participant.feedback(Outcome(outcome.correct[response_slice], labels))
            start += response_count

    def needs_feedback(self, trials: Trials) -> bool:
        """Return whether any participant needs feedback between their trials."""
        return any(
            participant.needs_feedback(participant_trials)
            for participant, participant_trials in self._split_trials(trials)
        )

    def _split_trials(self, trials: Trials) -> list[tuple[Responder, Trials]]:
        """Return each participant who has trials in the run, with those trials.

        `trials.person` [trial] is the index of each trial's participant.
        """
        offsets = find_participant_offsets(trials.person, len(self._participants)).tolist()
        return [
            (participant, trials[start:stop])
            for participant, (start, stop) in zip(self._participants, pairwise(offsets), strict=True)
            if start < stop
        ]
