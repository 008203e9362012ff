"""An exemplar learner after Nosofsky's generalized context model, which has no forward models.

It compares a sensation with stored ones of the same modality, so it learns in either but shows no transfer.
"""

from typing import override

import numpy as np

from sim.core.arrays import FloatArray, IntArray
from sim.participants.interface import ObjectTrials
from sim.participants.shapes import hand
from sim.participants.shapes.category_learner import CategoryLearner
from sim.participants.shapes.rendering import VIEW_SIDE_PIXELS
from sim.participants.shapes.senses import POSES, GraspSamples, PixelSamples
from sim.participants.shapes.shape import Shape

PATCH_SIDE_PIXELS = 4  # a visual feature is the mean of a square patch
_PATCHES_PER_SIDE = VIEW_SIDE_PIXELS // PATCH_SIDE_PIXELS
_MIN_SIMILARITY = 1e-300  # keeps the log finite for a category without comparable exemplars
_INITIAL_CAPACITY = 16

Features = dict[str, FloatArray]
"""A feature vector for each modality, with NaN for the features that the trial did not sample."""


def _build_patch_indices() -> IntArray:
    """Return the index of the patch that contains each pixel of the flattened views."""
    views, rows, columns = np.indices((3, VIEW_SIDE_PIXELS, VIEW_SIDE_PIXELS)).reshape(3, -1)
    # The patches are numbered by view, then by row, then by column.
    patch_rows = views * _PATCHES_PER_SIDE + rows // PATCH_SIDE_PIXELS
    return np.asarray(patch_rows * _PATCHES_PER_SIDE + columns // PATCH_SIDE_PIXELS)


_PATCH_INDICES = _build_patch_indices()


def _compute_feature_means(feature_indices: IntArray, values: FloatArray, feature_count: int) -> FloatArray:
    """Return the mean of `values` for each feature, or NaN for one that is not in `feature_indices`."""
    sample_counts = np.bincount(feature_indices, minlength=feature_count)
    return np.bincount(feature_indices, values, feature_count) / np.where(
        sample_counts, sample_counts, np.nan
    )


def _extract_visual_features(samples: PixelSamples) -> FloatArray:
    """Return the fraction of filled pixels among the `samples` in each patch."""
    # A patch is a square of pixels in one of the three views.
    patch_indices = _PATCH_INDICES[samples.pixel_indices]
    return _compute_feature_means(patch_indices, samples.is_filled.astype(float), 3 * _PATCHES_PER_SIDE**2)


def _extract_haptic_features(samples: GraspSamples) -> FloatArray:
    """Return the mean angle of each moving joint in each pose, flattened."""
    joint_count = len(hand.MOVING_JOINTS)
    feature_indices = samples.pose_indices[:, None] * joint_count + np.arange(joint_count)
    angles = samples.angles[:, hand.MOVING_JOINTS]
    return _compute_feature_means(feature_indices.ravel(), angles.ravel(), len(POSES) * joint_count)


class ExemplarMemory:
    """The stored feature vectors of one modality, and their category labels."""

    def __init__(self, feature_count: int) -> None:
        """Create an empty memory for vectors of `feature_count` features."""
        self.exemplar_count = 0
        self.labels: list[tuple[int, int, float]] = []  # exemplar index, category, credit
        self._values = np.zeros((_INITIAL_CAPACITY, feature_count), np.float32)
        self._sample_masks = np.zeros_like(self._values)  # 1 where a feature was sampled

    def add_exemplar(self, features: FloatArray) -> None:
        """Append `features`, doubling the capacity if it is exhausted."""
        if self.exemplar_count == len(self._values):
            self._values = np.tile(self._values, (2, 1))
            self._sample_masks = np.tile(self._sample_masks, (2, 1))
        self._values[self.exemplar_count] = np.nan_to_num(features)
        self._sample_masks[self.exemplar_count] = np.isfinite(features)
        self.exemplar_count += 1

    def compute_distances(self, features: FloatArray) -> FloatArray:
        """Return the distance from `features` to each exemplar, divided by the mean of those distances.

        A distance is the mean squared difference of the features that both sampled, or NaN without any.
        """
        common_masks = self._sample_masks[: self.exemplar_count] * np.isfinite(features)
        differences = self._values[: self.exemplar_count] - np.nan_to_num(features).astype(np.float32)
        common_counts = common_masks.sum(axis=1, dtype=float)
        squared_sums = np.einsum("ij,ij,ij->i", common_masks, differences, differences)
        distances = squared_sums / np.where(common_counts, common_counts, np.nan)
        distance_sum = np.nansum(distances)
        if not distance_sum:
            return np.asarray(distances)
        return np.asarray(distances * np.count_nonzero(common_counts) / distance_sum)


class ExemplarLearner(CategoryLearner[Features]):
    """Chooses a category by its summed similarity to the current features."""

    @override
    def _reset_memory(self, category_count: int) -> None:
        self._memories: dict[str, ExemplarMemory] = {}  # by modality
        self._last_stored_features: Features | None = None

    @override
    def _encode_trial(self, shape: Shape, trials: ObjectTrials, onset_s: float) -> Features:
        """Sense `shape`, and return a feature vector for each modality that `trials` presents."""
        sensation = self.senses.sense_object(shape, trials.modality, trials.exposure_s)
        features = {}
        if sensation.visual is not None:
            features["visual"] = _extract_visual_features(sensation.visual)
        if sensation.haptic is not None:
            features["haptic"] = _extract_haptic_features(sensation.haptic)
        return features

    @override
    def _compute_log_odds(self, features: Features) -> FloatArray:
        """Return the scaled log of each category's summed similarity. The modalities are independent."""
        log_similarities = np.zeros(self._category_count)
        for modality in sorted(features.keys() & self._memories.keys()):
            memory = self._memories[modality]
            distances = memory.compute_distances(features[modality])
            distances -= np.fmin.reduce(distances)  # cancels in the softmax, and prevents underflow
            similarities = np.nan_to_num(np.exp(-self.traits["shapes.sensitivity"] * distances))
            exemplar_indices, categories, credits = map(np.array, zip(*memory.labels, strict=True))
            similarity_sums = np.bincount(
                categories, credits * similarities[exemplar_indices], self._category_count
            )
            log_similarities += np.log(similarity_sums + _MIN_SIMILARITY)
        return log_similarities * self.traits["shapes.response_scaling"]

    @override
    def _store_example(self, features: Features, category: int, credit: float) -> None:
        """Store `features` as an exemplar in each modality, labelled `category` with the weight `credit`."""
        # After an incorrect response, one trial is stored once but labelled with several categories.
        is_new_trial = features is not self._last_stored_features
        for modality, feature_vector in features.items():
            if modality not in self._memories:
                self._memories[modality] = ExemplarMemory(len(feature_vector))
            memory = self._memories[modality]
            if is_new_trial:
                memory.add_exemplar(feature_vector)
            memory.labels.append((memory.exemplar_count - 1, category, credit))
        self._last_stored_features = features
