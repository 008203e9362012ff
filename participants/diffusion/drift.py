"""The drift rate of the evidence for a choice, from the senses and the observer.

A cue's noise is that of one second's evidence. An observer who weights the cues by w accumulates their
weighted sum, whose drift in units of its noise is Σ w s / √(Σ w² σ²). With the weights of full
fusion that is √(k₁² + k₂²) s, where k = 1 / σ (Drugowitsch et al. 2014).
"""

import numpy as np

from sim.core.arrays import FloatArray
from sim.core.errors import InputError
from sim.participants.cues.inference import compute_hypothesis_weights
from sim.participants.cues.senses import Signal
from sim.participants.observers import Observer, TrialTraits


def compute_drifts(
    observer: Observer, signal: Signal, traits: TrialTraits, cue_index: int
) -> tuple[FloatArray, FloatArray]:
    """Return the drift [hypothesis, trial] of one cue's estimate, and each hypothesis's probability.

    The drift is the noiseless estimate of the cue at `cue_index`, divided by its SD. The cues' weights in
    that estimate are finite differences: `observer` perceives the stimulus, and then the stimulus with each
    cue perturbed by one SD. Raise an InputError if the observer is not linear in the measurements.
    """
    sensed = signal.to_sensed(signal.noiseless.measurements)
    cue_count = len(sensed.cues)
    sds = signal.sds if signal.unit_factors is None else signal.sds * signal.unit_factors
    # The last perturbation is a large conflict between the cues, whose effect the weights must predict.
    test_perturbation = np.arange(cue_count) * -5.0 + 3  # 3, -2, -7, ... SDs
    # [cue, perturbation], in SDs. The perturbations take the axis of the intervals.
    perturbations = np.column_stack([np.zeros(cue_count), np.eye(cue_count), test_perturbation])
    perturbed_measurements = sensed.measurements + perturbations[..., None] * sds
    percept = observer.compute_percept(sensed._replace(measurements=perturbed_measurements), traits)

    probabilities = np.ones((1, 1, 1))  # [hypothesis, perturbation, trial], like `estimates`
    # `evidence` is the log probability of each hypothesis, up to a constant, or None without hypotheses.
    if percept.evidence is None:
        estimates = percept.estimates[None, cue_index]
    else:
        estimates = percept.estimates[:, cue_index]
        if len(estimates) > 1:
            # `samples` is whether the observer samples a hypothesis instead of selecting the most probable.
            weights = compute_hypothesis_weights(percept.evidence, observer.samples)
            probabilities = weights / weights.sum(axis=0)

    effects = estimates[:, 1:] - estimates[:, :1]  # each perturbation's change from the unperturbed estimate
    cue_effects, test_effect = effects[:, :-1], effects[:, -1]
    estimate_sd = np.sqrt((cue_effects**2).sum(axis=1))
    # 1e-6 and 1e-9 are tolerances for rounding errors.
    is_nonlinear = (abs(test_effect - test_perturbation @ cue_effects) > 1e-6 * estimate_sd).any()
    if is_nonlinear or np.ptp(probabilities, axis=1).max() > 1e-9:
        raise InputError(
            "a timed choice needs an observer whose weights do not depend on what it senses, such as "
            f"full_fusion, best_cue or cue_switching; those of {observer.population.observer} do"
        )
    return estimates[:, 0] / np.where(estimate_sd > 0, estimate_sd, np.inf), probabilities[:, 0]
