"""The traits of several participants as arrays, which are built when a key is first read."""

from collections.abc import Mapping, Sequence
from typing import Any, override

import numpy as np

from sim.core.arrays import IntArray
from sim.participants.observers import TrialTraits


class _LazyTraits(dict[str, Any]):
    """A dictionary that `__missing__` fills. `dict.get` and `in` would see only the keys read so far."""

    @override
    def get(self, key: str, default: Any = None) -> Any:
        try:
            return self[key]
        except KeyError:
            return default

    @override
    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and self.get(key) is not None


class TraitsByParticipant(_LazyTraits):
    """Maps each key to an array [participant], or to one number if all participants have that value."""

    def __init__(self, participant_traits: Sequence[Mapping[str, float]]) -> None:
        """Store `participant_traits`, which has one mapping of parameter values for each participant."""
        self._participant_traits = participant_traits
        self._aliases: Mapping[str, str] = {}

    def set_aliases(self, aliases: Mapping[str, str]) -> None:
        """Look up each key of `aliases` under its value, replacing any earlier aliases."""
        for key in (*self._aliases, *aliases):
            self.pop(key, None)
        self._aliases = aliases

    def __missing__(self, key: str) -> Any:
        source_key = self._aliases.get(key, key)
        values = [traits[source_key] for traits in self._participant_traits]
        is_constant = values.count(values[0]) == len(values)
        self[key] = values[0] if is_constant else np.array(values)
        return self[key]


class TraitsByTrial(_LazyTraits):
    """Maps each key to the value of each trial's participant: an array [trial], or one number for all."""

    def __init__(self, participant_traits: TrialTraits, participant_indices: IntArray) -> None:
        """Store `participant_traits`, whose arrays [participant] `participant_indices` [trial] index."""
        self._participant_traits = participant_traits
        self._participant_indices = participant_indices

    def __missing__(self, key: str) -> Any:
        values = self[key] = expand_to_trials(self._participant_traits[key], self._participant_indices)
        return values


def expand_to_trials(values: Any, participant_indices: IntArray) -> Any:
    """Convert `values` [participant] to [trial]. A scalar is returned unchanged."""
    return values.take(participant_indices) if isinstance(values, np.ndarray) and values.ndim else values
