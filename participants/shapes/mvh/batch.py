"""The learner that Yildirim and Jacobs (2013) simulated in section 7: no noise, and one inference."""

from typing import override

import numpy as np

from sim.core.arrays import FloatArray
from sim.participants.interface import ObjectTrials, Trials
from sim.participants.shapes import hand
from sim.participants.shapes.category_learner import CategoryLearner
from sim.participants.shapes.mvh.evidence import compute_haptic_evidence
from sim.participants.shapes.mvh.prototype import Prototype, PrototypeSampler
from sim.participants.shapes.mvh.sites import PIXEL_COUNT, SITE_COUNT, Evidence, accumulate_evidence
from sim.participants.shapes.senses import POSES, GraspSamples, compute_noiseless_grasps
from sim.participants.shapes.shape import Shape

Presentation = tuple[Shape, ObjectTrials]
"""An object, and the run that presents it."""


class BatchLearner(CategoryLearner[Presentation]):
    """Accumulates evidence and guesses on trials with feedback, and infers prototypes when feedback ends."""

    @override
    def _reset_memory(self, category_count: int) -> None:
        """Clear each category's evidence and prototype, and create a sampler with a new 63-bit seed.

        The evidence is the log odds that the category's objects fill each site: a pixel or a volume cell.
        """
        self._evidence: Evidence = np.zeros((category_count, SITE_COUNT), np.float32)
        self._prototypes: dict[int, Prototype] = {}
        self._predicted_angles: dict[int, FloatArray] = {}  # of the front and rear grasps of each prototype
        self._stale_categories: set[int] = set()  # whose evidence has changed since the last inference
        self._sampler = PrototypeSampler(int(self.streams["inference"].integers(2**63)))

    @override
    def needs_feedback(self, trials: Trials) -> bool:
        return False

    @override
    def get_prototypes(self) -> list[Prototype | None]:
        if self._category_count:
            self._update_prototypes()
        return [self._prototypes.get(category) for category in range(self._category_count)]

    def _update_prototypes(self) -> None:
        """Infer the prototype of each stale category, and predict its grasps."""
        for category in sorted(self._stale_categories):
            prototype = self._sampler.infer_prototype(self._evidence[category])
            self._prototypes[category] = prototype
            self._predicted_angles[category] = hand.grasp_cylinders(
                prototype.cylinders, hand.FRONT_AND_REAR, self.engine
            )
        self._stale_categories.clear()

    @override
    def _encode_trial(self, shape: Shape, trials: ObjectTrials, onset_s: float) -> Presentation:
        return shape, trials

    @override
    def _compute_log_odds(self, presentation: Presentation) -> FloatArray:
        """Return 0 for the categories whose prototype is nearest to the object, and -inf for the others.

        The distance is between the joint angles of two grasps if the trial is haptic, and else the number of
        differing pixels. On a trial with feedback all categories tie, so the choice is a guess.
        """
        shape, trials = presentation
        distances = np.full(self._category_count, np.inf)
        if not trials.feedback:
            self._update_prototypes()
            for category, prototype in self._prototypes.items():
                if trials.modality == "haptic":
                    angles = hand.grasp_shape(shape, hand.FRONT_AND_REAR, self.engine)
                    distances[category] = np.linalg.norm(angles - self._predicted_angles[category])
                else:
                    distances[category] = np.count_nonzero(shape.views != prototype.views)
        return np.where(distances == distances.min(), 0.0, -np.inf)

    @override
    def _store_example(self, presentation: Presentation, category: int, credit: float) -> None:
        """Add the object's noiseless evidence to that of `category`, with the weight `credit`.

        The evidence is the log odds that the object fills each pixel of its views, followed by each cell of
        its volume. Vision gives +1 for a filled pixel and -1 for an empty one.
        """
        shape, trials = presentation
        evidence = self._evidence[category]
        if trials.modality != "haptic":  # Eq. 5
            evidence[:PIXEL_COUNT] += credit * (2.0 * shape.views.ravel() - 1)
        if trials.modality != "visual":
            all_grasps = GraspSamples(np.arange(len(POSES)), *compute_noiseless_grasps(shape, self.engine))
            haptic_evidence = compute_haptic_evidence(
                all_grasps, joint_noise_rad=0.0, skin_noise_mm=0.0, rng=self.streams["hand model"]
            )
            accumulate_evidence(evidence, *haptic_evidence, credit)
        self._stale_categories.add(category)
