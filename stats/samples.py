"""Batches of samples in which a mask selects each study's subjects."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sim.core.arrays import BoolArray, FloatArray, IntArray
from sim.core.errors import InputError

RELATIVE_ROUNDING_ERROR = 1e-13
"""Numbers whose relative difference is below this are equal. Spreadsheets and R store 15 digits."""


@dataclass(frozen=True)
class MaskedSample:
    """The values of a batch of studies, with 0 in place of each value that is masked out or not finite."""

    values: FloatArray  # [studies, subjects, ...]
    mask: BoolArray  # [studies, subjects]: True for the subjects to include
    has_missing: BoolArray  # [studies]: an included subject has a value that is not finite

    @property
    def subject_counts(self) -> IntArray:
        """The number of included subjects [studies]."""
        return np.asarray(self.mask.sum(1))

    @property
    def rounding_error(self) -> FloatArray:
        """The rounding error [studies] of each study's largest magnitude."""
        value_axes = tuple(range(1, self.values.ndim))
        return np.asarray(RELATIVE_ROUNDING_ERROR * np.abs(self.values).max(value_axes, initial=0))

    def compute_moments(self) -> tuple[FloatArray, FloatArray]:
        """Return each study's mean and unbiased variance."""
        subject_counts = self.subject_counts
        with np.errstate(all="ignore"):
            mean = self.values.sum(1) / subject_counts
            deviations = (self.values - mean[:, None]) * self.mask
            return mean, (deviations**2).sum(1) / (subject_counts - 1)


def build_masked_sample(values: ArrayLike, mask: ArrayLike | None, axis_count: int = 2) -> MaskedSample:
    """Validate that `values` has `axis_count` axes, and apply `mask` (None includes all subjects).

    `values` is [studies, subjects, ...], with a further axis for each within-subject factor. `mask`
    broadcasts to [studies, subjects]. Excluded and non-finite values become 0.
    """
    array = np.ascontiguousarray(values, dtype=float)
    if array.ndim != axis_count:
        within_axes = ", and one per within factor" if axis_count > 2 else ""
        raise InputError(
            f"expected {axis_count} axes (studies, subjects{within_axes}), not the shape {array.shape}"
        )
    subject_mask = np.broadcast_to(np.asarray(True if mask is None else mask, dtype=bool), array.shape[:2])
    is_included = subject_mask.reshape(subject_mask.shape + (1,) * (axis_count - 2))
    is_finite = np.isfinite(array)
    has_missing = np.asarray((is_included & ~is_finite).any(tuple(range(1, axis_count))))
    return MaskedSample(np.where(is_included & is_finite, array, 0.0), subject_mask, has_missing)


def compute_paired_differences(
    a: ArrayLike, b: ArrayLike | None, mask_a: ArrayLike | None, mask_b: ArrayLike | None
) -> tuple[MaskedSample, FloatArray]:
    """Return a - b for the pairs that both masks include, and the rounding error of each difference.

    The samples, masks and results are [studies, subjects]. `b` may also be a number, or None for 0.
    """
    sample_a = build_masked_sample(a, mask_a)
    shape = sample_a.values.shape
    if b is None:
        return sample_a, np.broadcast_to(sample_a.rounding_error[:, None], shape)
    if np.ndim(b) and np.shape(b) != shape:
        raise InputError(f"paired samples need one shape, not {shape} and {np.shape(b)}")
    b = np.broadcast_to(b, shape)
    pair_mask = sample_a.mask & build_masked_sample(b, mask_b).mask
    sample_a = build_masked_sample(a, pair_mask)
    sample_b = build_masked_sample(b, pair_mask)
    has_missing = sample_a.has_missing | sample_b.has_missing
    differences = MaskedSample(sample_a.values - sample_b.values, pair_mask, has_missing)
    magnitudes = np.maximum(np.abs(sample_a.values), np.abs(sample_b.values))
    return differences, RELATIVE_ROUNDING_ERROR * magnitudes
