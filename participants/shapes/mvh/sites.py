"""The sites about which the senses give evidence: the pixels of three views, then the cells of a volume.

The evidence at a site is the log odds that the object fills it. A prototype predicts which sites are
filled, so its log likelihood is, up to a constant, the sum of the evidence at those sites.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.core.jit import jit
from sim.participants.shapes.rendering import VIEW_SIDE_PIXELS

CELL_SIDE_PIXELS = 3  # a cell is filled if its centre is inside the object
CELLS_PER_AXIS = 27
PIXEL_COUNT = 3 * VIEW_SIDE_PIXELS**2
SITE_COUNT = PIXEL_COUNT + CELLS_PER_AXIS**3
_LANE_COUNT = 256

Evidence = NDArray[np.float32]  # [SITE_COUNT]
Mask = NDArray[np.uint8]  # [SITE_COUNT], 1 where a prototype predicts the object


class SiteEvidence(NamedTuple):
    """The sparse evidence of one trial. A site may occur more than once."""

    site_indices: NDArray[np.intp]
    log_odds: NDArray[np.float32]


@jit
def accumulate_evidence(
    evidence: Evidence, site_indices: NDArray[np.intp], log_odds: NDArray[np.float32], weight: float
) -> float:
    """Add `weight * log_odds` to `evidence` at `site_indices`. Return the sum of the absolute `log_odds`.

    A site is a pixel of the object's three views or a cell of its volume.
    """
    magnitude = 0.0
    for sample in range(len(site_indices)):
        evidence[np.uint32(site_indices[sample])] += np.float32(weight) * log_odds[sample]
        magnitude += abs(log_odds[sample])
    return magnitude


@jit
def sum_masked_samples(mask: Mask, site_indices: NDArray[np.intp], log_odds: NDArray[np.float32]) -> float:
    """Return the sum of the `log_odds` whose `site_indices` are in `mask`.

    A site is a pixel of the object's three views or a cell of its volume. `mask` is 0 or 1 for each site.
    """
    total = 0.0
    for sample in range(len(site_indices)):
        total += log_odds[sample] * np.float32(mask[np.uint32(site_indices[sample])])
    return total


@jit
def sum_masked_evidence(mask: Mask, evidence: Evidence) -> float:
    """Return the sum of `evidence` at the sites in `mask`.

    Summing in lanes vectorises, and has the same order on every processor, which BLAS does not guarantee. A
    site is a pixel of the object's three views or a cell of its volume. `mask` is 0 or 1 for each site.
    """
    lane_sums = np.zeros(_LANE_COUNT, np.float32)
    for start in range(0, SITE_COUNT, _LANE_COUNT):
        block_mask = mask[start : start + _LANE_COUNT]
        block_evidence = evidence[start : start + _LANE_COUNT]
        for lane in range(len(block_mask)):
            lane_sums[lane] += block_evidence[lane] * np.float32(block_mask[lane])
    total = 0.0
    for lane in range(_LANE_COUNT):
        total += lane_sums[lane]
    return total
