"""The observer `cue_switching`."""

from typing import override

import numpy as np

from sim.participants.cues.inference import apply_position_prior
from sim.participants.observers import Observer, Percept, Sensed, TrialTraits


class CueSwitching(Observer):
    """Uses one cue per trial, sampled with a probability proportional to its reliability.

    Its PSEs are close to those of fusion, but it is never more precise than the best cue (Scarfe 2022).
    """

    judges_by_criterion = True
    samples = True

    @override
    def perceive(self, sensed: Sensed, traits: TrialTraits) -> Percept:
        """Return one hypothesis per cue, which uses that cue alone. Its evidence is the log reliability."""
        cue_estimates = apply_position_prior(self, sensed.measurements, sensed.variances, traits)
        if len(sensed.cues) == 1:
            return Percept(cue_estimates)
        log_reliabilities = -np.log(sensed.variances.mean(axis=1, keepdims=True))
        return Percept(cue_estimates[:, None], evidence=log_reliabilities)  # one hypothesis per cue
