"""The observer `full_fusion`."""

from typing import override

from sim.participants.cues.inference import apply_position_prior, fuse_measurements
from sim.participants.observers import Observer, Percept, Sensed, TrialTraits


class FullFusion(Observer):
    """Estimates every cue by the reliability-weighted mean of all cues (Ernst & Banks 2002)."""

    judges_by_criterion = True

    @override
    def perceive(self, sensed: Sensed, traits: TrialTraits) -> Percept:
        """Estimate every cue by fusing the measurements in `sensed`, under the position prior if any."""
        fused_mean, fused_variance = fuse_measurements(sensed.measurements, sensed.variances)
        return Percept(apply_position_prior(self, fused_mean, fused_variance, traits))
