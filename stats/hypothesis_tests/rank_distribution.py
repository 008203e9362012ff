"""Mid-ranks, and the exact null distribution of a sum T of ranks whose expected value is E."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sim.core.arrays import BoolArray, FloatArray, IntArray
from sim.stats.alternatives import Alternative, to_directed_deviation

MAX_EXACT_OPERATIONS = 1e9
"""The limit on additions for one exact distribution: about 1,000 pairs, or two groups of 100."""


class RankSums(NamedTuple):
    """The observed rank sums of a batch of studies."""

    ranks: FloatArray  # [studies, subjects]; 0 for an excluded subject
    deviations: FloatArray  # [studies]: T - E, in the direction of `alternative`
    first_group_sizes: IntArray  # [studies]; 0 in a signed-rank test, where each rank has a random sign
    alternative: Alternative

    def compute_exact_p(self, study_mask: BoolArray) -> FloatArray:
        """Return the exact p of the studies in `study_mask`; NaN for the others and for huge samples."""
        p = np.full(len(self.ranks), np.nan)
        rank_counts = np.count_nonzero(self.ranks, axis=1).astype(float)
        smaller_group_sizes = np.minimum(self.first_group_sizes, rank_counts - self.first_group_sizes)
        # The approximate cost of a rank-sum distribution, or of a signed-rank one (a group size of 0).
        operation_counts = np.where(
            self.first_group_sizes > 0, 2 * (rank_counts * smaller_group_sizes) ** 2, rank_counts**3
        )
        study_indices = np.flatnonzero(study_mask & (operation_counts <= MAX_EXACT_OPERATIONS))
        doubled_ranks = (2 * np.sort(self.ranks[study_indices], 1)).astype(np.int64)  # mid-ranks are halves
        for study, study_ranks in zip(study_indices, doubled_ranks, strict=True):
            min_deviation, survival = _compute_survival_function(
                study_ranks.tobytes(), int(self.first_group_sizes[study]), self.alternative
            )
            # `survival` is indexed by the doubled deviation of the rank sum, from `min_deviation` upwards.
            p[study] = survival[round(2 * self.deviations[study]) - min_deviation]
        return p


def compute_mid_ranks(
    values: FloatArray, mask: BoolArray, rounding_errors: FloatArray
) -> tuple[FloatArray, BoolArray]:
    """Return the ranks [studies, subjects], which are 0 outside `mask`, and whether each study has ties.

    Values that differ by no more than their `rounding_errors` are tied, and get the mean of their ranks.
    """
    masked_values = np.where(mask, values, np.nan)
    order = masked_values.argsort(1)
    sorted_values = np.take_along_axis(masked_values, order, 1)
    tolerances = np.take_along_axis(rounding_errors, order, 1)
    is_tied_with_next = np.diff(sorted_values, axis=1) <= np.maximum(tolerances[:, 1:], tolerances[:, :-1])
    # Propagate the first rank of each run of ties forwards, and its last rank backwards.
    ordinal_ranks = np.arange(1.0, values.shape[1] + 1)
    first_ranks, last_ranks = np.tile(ordinal_ranks, (2, len(values), 1))
    first_ranks[:, 1:][is_tied_with_next] = 0
    last_ranks[:, :-1][is_tied_with_next] = np.inf
    first_ranks = np.maximum.accumulate(first_ranks, 1)
    last_ranks = np.minimum.accumulate(last_ranks[:, ::-1], 1)[:, ::-1]
    ranks = np.empty_like(values)
    np.put_along_axis(ranks, order, (first_ranks + last_ranks) / 2, 1)
    return ranks * mask, np.asarray(is_tied_with_next.any(1))


@lru_cache(maxsize=128)
def _compute_survival_function(
    doubled_ranks: bytes, first_group_size: int, alternative: Alternative
) -> tuple[int, FloatArray]:
    """Return the minimum of the directed deviation D = 2 (T - E), and P(D ≥ d) for each d from there on.

    T is the sum of `first_group_size` randomly chosen ranks or, if that is 0 (a signed-rank test), of a
    random subset of any size. E is its expected value. `doubled_ranks` holds twice each rank as sorted int64
    values, with 0 for an excluded subject. This is the shift algorithm (Streitberg and Röhmel, 1986).
    """
    ranks = np.frombuffer(doubled_ranks, dtype=np.int64)
    ranks = ranks[ranks > 0]
    # The second group's sum mirrors the first's, and the smaller group takes fewer operations.
    is_mirrored = first_group_size > len(ranks) / 2
    subset_size = min(first_group_size, len(ranks) - first_group_size)
    # [ranks in the subset, their sum]. A signed-rank test has one row, for the subsets of every size.
    max_sum = ranks[-subset_size:].sum() if subset_size else ranks.sum()
    subset_counts = np.zeros((subset_size + 1, max_sum + 1))
    subset_counts[0, 0] = 1
    if subset_size:
        source, target = subset_counts[:-1], subset_counts[1:]
        expected_sum = subset_size * (len(ranks) + 1)
    else:
        source = target = subset_counts
        expected_sum = int(ranks.sum()) // 2
    sum_count = subset_counts.shape[1]
    for rank, stop in zip(ranks, np.minimum(ranks.cumsum() + 1, sum_count), strict=True):
        target[:, rank:stop] += source[:, : stop - rank]
    deviations = (np.arange(sum_count) - expected_sum) * (-1 if is_mirrored else 1)
    deviations = to_directed_deviation(alternative, deviations).astype(np.int64)
    frequencies = np.bincount(deviations - deviations.min(), subset_counts[-1])
    tail_counts = frequencies[::-1].cumsum()[::-1]
    return int(deviations.min()), tail_counts / tail_counts[0]
