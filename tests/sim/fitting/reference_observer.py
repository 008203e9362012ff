"""Simulated participants after Körding et al. (2007), implemented independently of the product."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

POSITIONS = (-10.0, -5.0, 0.0, 5.0, 10.0)
RELIABILITIES = ("high", "medium", "low")


@dataclass(frozen=True)
class ReferenceObserver:
    """An audiovisual observer. `rule` is averaging, selection, matching, criterion, fusion or independent."""

    rule: str = "averaging"
    auditory_sd: float = 5.0
    visual_sds: tuple = (1.0, 3.0, 6.0)
    prior_sd: float = 12.0
    common_cause_prior: float = 0.5
    criterion: float = 10.0
    motor_sd: float = 0.25
    lapse: float = 0.01
    gain: float = 1.0
    noise_growth: float = 0.0

    def simulate_responses(self, trials, rng):
        """Return `trials` with a `response` column."""
        trial_count = len(trials)
        visual_sds = trials["reliability"].map(dict(zip(RELIABILITIES, self.visual_sds, strict=True)))
        auditory = self._sample_measurements(trials["auditory"].to_numpy(), self.auditory_sd, self.gain, rng)
        visual = self._sample_measurements(trials["visual"].to_numpy(), visual_sds.to_numpy(float), 1, rng)
        is_auditory_target = (trials["cue"] == "auditory").to_numpy()
        estimates, is_unity = self._infer_positions(auditory, visual, is_auditory_target, rng)

        positions = (estimates + self.motor_sd * rng.standard_normal(trial_count)).clip(-45, 45)
        is_lapse = rng.random(trial_count) < self.lapse
        positions = np.where(is_lapse, rng.uniform(-45, 45, trial_count), positions)
        questions = trials["question"].to_numpy()
        choices = np.where(questions == "unity", is_unity, estimates > 0)
        choices = np.where(is_lapse, rng.random(trial_count) < 0.5, choices)
        return trials.assign(response=np.where(questions == "localise", positions, choices))

    def _sample_measurements(self, stimuli, sd, gain, rng):
        """Return noisy measurements of `stimuli`, and the variances that the observer assumes for them."""
        noise = sd * np.hypot(1, self.noise_growth * stimuli) * rng.standard_normal(len(stimuli))
        measurements = gain * stimuli + noise
        return measurements, (sd * np.hypot(1, self.noise_growth * measurements)) ** 2

    def _infer_positions(self, auditory, visual, is_auditory_target, rng):
        """Return the estimates of the target's position, and whether the cues seem to have one cause.

        As in the paper, x is a measurement, and a, v and p denote audition, vision and the prior.
        """
        x_a, variance_a = auditory
        x_v, variance_v = visual
        variance_p = self.prior_sd**2
        segregated_estimates = np.where(
            is_auditory_target,
            x_a * variance_p / (variance_p + variance_a),
            x_v * variance_p / (variance_p + variance_v),
        )
        total_precision = 1 / variance_a + 1 / variance_v + 1 / variance_p
        fused_estimates = (x_a / variance_a + x_v / variance_v) / total_precision

        determinant = variance_a * variance_v + variance_a * variance_p + variance_v * variance_p
        quadratic_form = (x_a - x_v) ** 2 * variance_p + x_a**2 * variance_v + x_v**2 * variance_a
        one_cause_log_likelihood = -0.5 * (quadratic_form / determinant + np.log(determinant))
        two_causes_log_likelihood = -0.5 * (
            x_a**2 / (variance_a + variance_p)
            + x_v**2 / (variance_v + variance_p)
            + np.log((variance_a + variance_p) * (variance_v + variance_p))
        )
        likelihood_ratio = np.exp((two_causes_log_likelihood - one_cause_log_likelihood).clip(max=500))
        posterior = 1 / (1 + likelihood_ratio * (1 - self.common_cause_prior) / self.common_cause_prior)

        is_bayesian = self.rule in ("averaging", "selection", "matching")
        is_unity = posterior > 0.5 if is_bayesian else abs(x_a - x_v) < self.criterion
        weights_by_rule = {
            "averaging": posterior,
            "matching": rng.random(len(x_a)) < posterior,
            "fusion": 1,
            "independent": 0,
        }
        fusion_weight = weights_by_rule.get(self.rule, is_unity)
        combined_estimates = fusion_weight * fused_estimates + (1 - fusion_weight) * segregated_estimates
        return np.where(np.isnan(x_a + x_v), segregated_estimates, combined_estimates), is_unity

    def sample_participant(self, rng, log_sd=0.25):
        """Return this observer with lognormal variation in the sensory SDs and the prior's SD."""
        auditory_factor, visual_factor, prior_factor = np.exp(log_sd * rng.standard_normal(3))
        return replace(
            self,
            auditory_sd=self.auditory_sd * auditory_factor,
            visual_sds=tuple(visual_factor * np.array(self.visual_sds)),
            prior_sd=self.prior_sd * prior_factor,
        )


def build_trial_design(
    repetitions, questions=("localise", "unity"), reliabilities=RELIABILITIES, positions=POSITIONS
):
    """Return trials of every pair of `positions` under each question, and of each cue alone."""
    rows = []
    for question in questions:
        target_cues = [None] if question == "unity" else ["auditory", "visual"]
        rows += product([question], target_cues, reliabilities, positions, positions)
        if question != "unity":
            for position in positions:
                rows += [(question, "auditory", None, position, np.nan)] * len(reliabilities)
            rows += product([question], ["visual"], reliabilities, [np.nan], positions)
    return pd.DataFrame(rows * repetitions, columns=["question", "cue", "reliability", "auditory", "visual"])


def simulate_trial_table(observers, trials, seed=0):
    """Return the responses of each of `observers` to `trials`, as participants p1, p2 and so on."""
    rng = np.random.default_rng(seed)
    participant_tables = [
        observer.simulate_responses(trials, rng).assign(participant=f"p{number}")
        for number, observer in enumerate(observers, 1)
    ]
    return pd.concat(participant_tables, ignore_index=True)


# The options of `fit` that select Acerbi et al.'s published model of unity judgements.
PUBLISHED_UNITY_OPTIONS = {
    "observer": "fixed_criterion",
    "where": {"question": "unity"},
    "set": {
        "participant.cues.vestibular": {"noise": 1},
        "participant.cues.visual": {"noise": 5, "noise_at": {"high": 1, "medium": 1, "low": 1}},
    },
    "free": {
        **{f"participant.cues.visual.noise_at.{level}": None for level in RELIABILITIES},
        "participant.causal.criterion": None,
        "participant.lapse": (0.005, 0.5),
    },
}
