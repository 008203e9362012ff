"""The observer `best_cue`."""

from typing import override

import numpy as np

from sim.participants.cues.inference import apply_position_prior
from sim.participants.observers import Observer, Percept, Sensed, TrialTraits


class BestCue(Observer):
    """Uses the most reliable cue and ignores the others."""

    judges_by_criterion = True

    @override
    def perceive(self, sensed: Sensed, traits: TrialTraits) -> Percept:
        """Estimate every cue from the measurement that has the lowest variance on each trial."""
        best_measurement, min_variance = sensed.measurements[0], sensed.variances[0]
        for measurement, variance in zip(sensed.measurements[1:], sensed.variances[1:], strict=True):
            best_measurement = np.where(variance < min_variance, measurement, best_measurement)
            min_variance = np.minimum(variance, min_variance)
        return Percept(apply_position_prior(self, best_measurement, min_variance, traits))
