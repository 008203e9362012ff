"""The MVH model as a participant that learns trial by trial, from vision, touch or both."""

import math
from collections import defaultdict
from typing import NamedTuple, override

import numpy as np

from sim.core.arrays import FloatArray
from sim.participants.interface import SECONDS_PER_DAY, Modality, ObjectTrials
from sim.participants.shapes.category_learner import CategoryLearner
from sim.participants.shapes.mvh.evidence import compute_haptic_evidence, compute_visual_evidence
from sim.participants.shapes.mvh.prototype import Prototype, PrototypeSampler
from sim.participants.shapes.mvh.sites import (
    SITE_COUNT,
    Evidence,
    SiteEvidence,
    accumulate_evidence,
    sum_masked_samples,
)
from sim.participants.shapes.senses import round_stochastically
from sim.participants.shapes.shape import Shape


class EvidenceBaseline:
    """The evidence of all trials so far in one modality, against which a trial's likelihood is compared."""

    def __init__(self) -> None:
        """Start without evidence, the log odds that the objects fill each site: a pixel or a volume cell."""
        self._evidence: Evidence = np.zeros(SITE_COUNT, np.float32)
        self._total_magnitude = 0.0  # the sum of the absolute log odds of all samples
        # By category: the last prototype, and the log likelihood of `_evidence` under it.
        self._cached_log_likelihoods: dict[int, tuple[Prototype, float]] = {}

    def score_and_add_trial(
        self, trial_evidence: SiteEvidence, prototypes: list[Prototype | None]
    ) -> FloatArray:
        """Add `trial_evidence` to the baseline, and return its excess log likelihood under each prototype.

        The excess is relative to the log likelihood of the earlier trials, scaled by this trial's fraction of
        all evidence. It is 0 for a category without a prototype. Evidence is the log odds that the object
        fills each pixel or volume cell, and its `magnitude` is the sum of their absolute values.
        """
        magnitude = accumulate_evidence(self._evidence, *trial_evidence, 1.0)
        self._total_magnitude += magnitude
        trial_fraction = magnitude / self._total_magnitude if magnitude else 0.0
        excess_log_likelihoods = np.zeros(len(prototypes))
        for category, prototype in enumerate(prototypes):
            if prototype is None:
                continue
            trial_log_likelihood = sum_masked_samples(prototype.mask, *trial_evidence)
            cached_prototype, past_log_likelihood = self._cached_log_likelihoods.get(category, (None, 0.0))
            if cached_prototype is not prototype:
                past_log_likelihood = prototype.compute_log_likelihood(self._evidence) - trial_log_likelihood
            excess_log_likelihoods[category] = trial_log_likelihood - trial_fraction * past_log_likelihood
            self._cached_log_likelihoods[category] = prototype, past_log_likelihood + trial_log_likelihood
        return excess_log_likelihoods


class EncodedTrial(NamedTuple):
    """The MVH learner's representation of one trial."""

    evidence: SiteEvidence
    modality: Modality
    effective_exposure_s: float


class MVHLearner(CategoryLearner[EncodedTrial]):
    """Accumulates each category's evidence, and revises its prototype after each trial with feedback."""

    @override
    def _reset_memory(self, category_count: int) -> None:
        """Clear the prototypes, evidence and baselines, and create a sampler with a new 63-bit seed.

        A category's evidence is the log odds that its objects fill each site: a pixel or a volume cell.
        """
        self.prototypes: list[Prototype | None] = [None] * category_count
        self._evidence: Evidence = np.zeros((category_count, SITE_COUNT), np.float32)
        self._baselines: dict[Modality, EvidenceBaseline] = defaultdict(EvidenceBaseline)
        self._sampler = PrototypeSampler(int(self.streams["inference"].integers(2**63)))

    @override
    def get_prototypes(self) -> list[Prototype | None]:
        return self.prototypes if self._category_count else []

    @override
    def _encode_trial(self, shape: Shape, trials: ObjectTrials, onset_s: float) -> EncodedTrial:
        """Sense `shape`, and convert the samples to the log odds that it fills pixels and volume cells."""
        senses = self.senses
        sensation = senses.sense_object(shape, trials.modality, trials.exposure_s)
        evidence_by_sense = []
        if sensation.visual is not None:
            misalignment_rad = self._compute_misalignment_rad(onset_s)
            evidence_by_sense.append(compute_visual_evidence(sensation.visual, misalignment_rad))
        if sensation.haptic is not None:
            rng = self.streams["hand model"]
            evidence_by_sense.append(
                compute_haptic_evidence(sensation.haptic, senses.joint_noise_rad, senses.skin_noise_mm, rng)
            )
        if len(evidence_by_sense) == 1:
            evidence = evidence_by_sense[0]
        else:  # log odds add, so each sense is weighted by its reliability
            evidence = SiteEvidence._make(map(np.concatenate, zip(*evidence_by_sense, strict=True)))
        effective_exposure_s = senses.compute_effective_exposure_s(trials.modality, trials.exposure_s)
        return EncodedTrial(evidence, trials.modality, effective_exposure_s)

    def _compute_misalignment_rad(self, onset_s: float) -> float:
        """Return the rotation error of the visual forward model, which decays with the time `onset_s`."""
        remaining_fraction: float = 0.5 ** (
            onset_s / SECONDS_PER_DAY / self.traits["shapes.realignment_days"]
        )
        return math.radians(self.traits["shapes.misalignment_deg"]) * remaining_fraction

    @override
    def _compute_log_odds(self, trial: EncodedTrial) -> FloatArray:
        """Return each prototype's excess log likelihood of `trial`, divided by the decision noise.

        The excess is over the baseline of earlier trials in that modality, to which `trial` is then added.
        """
        scores = self._baselines[trial.modality].score_and_add_trial(trial.evidence, self.prototypes)
        return scores / self.traits["shapes.decision_noise"]

    @override
    def _store_example(self, trial: EncodedTrial, category: int, credit: float) -> None:
        """Add the evidence of `trial` to `category`, and revise that category's prototype.

        `credit` is the category's fraction of the trial. It scales both the evidence and the number of
        sampler steps. Evidence is the log odds that the object fills each pixel or volume cell.
        """
        category_evidence = self._evidence[category]
        weight = credit * self.traits["shapes.encoding"]
        accumulate_evidence(category_evidence, *trial.evidence, weight)
        expected_step_count = self.traits["shapes.steps_per_s"] * trial.effective_exposure_s * credit
        step_count = round_stochastically(expected_step_count, self.streams["inference"])
        if step_count and weight:
            self.prototypes[category] = self._sampler.revise_prototype(
                self.prototypes[category], category_evidence, step_count
            )
