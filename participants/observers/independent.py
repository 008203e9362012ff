"""The observer `independent`."""

from typing import override

from sim.participants.cues.inference import apply_position_prior
from sim.participants.observers import Observer, Percept, Sensed, TrialTraits


class Independent(Observer):
    """Estimates each cue from its measurement alone."""

    judges_by_criterion = True

    @override
    def perceive(self, sensed: Sensed, traits: TrialTraits) -> Percept:
        """Estimate each cue from its own measurement in `sensed`, under the position prior if any."""
        return Percept(apply_position_prior(self, sensed.measurements, sensed.variances, traits))
