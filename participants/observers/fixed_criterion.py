"""The observer `fixed_criterion`."""

from typing import override

import numpy as np

from sim.participants.cues.inference import (
    apply_disparity_prior,
    apply_position_prior,
    compute_criterion_margin,
    fuse_measurements,
)
from sim.participants.observers import Observer, Percept, Sensed, TrialTraits


class FixedCriterion(Observer):
    """Fuses cues whose disparity is below a criterion, regardless of their noise (Acerbi et al. 2018)."""

    @override
    def perceive(self, sensed: Sensed, traits: TrialTraits) -> Percept:
        """Return two hypotheses, the fused and the separate estimates, or else a single cue's estimate.

        `margin` is the criterion minus the disparity, in SDs of the noise. Fusion has the greater evidence
        where it is positive. It is also returned as `one_cause`, in place of the log odds of a common cause.
        """
        measurements, variances = sensed.measurements, sensed.variances
        if len(sensed.cues) == 1:
            return Percept(apply_position_prior(self, measurements, variances, traits))
        if self.population.disparity is None:
            separate_estimates = apply_position_prior(self, measurements, variances, traits)
        else:
            posterior_means, _ = apply_disparity_prior(self, measurements, variances, traits)
            separate_estimates = np.array(posterior_means)
        fused_estimate = apply_position_prior(self, *fuse_measurements(measurements, variances), traits)
        estimates = np.stack([np.broadcast_to(fused_estimate, separate_estimates.shape), separate_estimates])
        margin = compute_criterion_margin(sensed, traits)
        return Percept(estimates, one_cause=margin, evidence=np.stack([margin, np.zeros_like(margin)]))
