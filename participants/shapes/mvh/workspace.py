"""The sampler's mutable state, and the random numbers that it draws."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.core.jit import jit_no_alloc
from sim.participants.shapes.mvh.lookup_tables import DOCK_COUNT, FACE_COUNT
from sim.participants.shapes.mvh.sites import CELLS_PER_AXIS, SITE_COUNT
from sim.participants.shapes.rendering import VIEW_SIDE_PIXELS

MAX_PARTS = 15

# A record is passed between kernels as one pointer, and the shapes of its fields are compile-time constants.
WORKSPACE_DTYPE = np.dtype(
    [
        # Summed-area tables of the evidence at the sites that no part covers yet.
        ("view_sums", np.float32, (3, VIEW_SIDE_PIXELS + 1, VIEW_SIDE_PIXELS + 1)),
        ("volume_sums", np.float32, (CELLS_PER_AXIS + 1,) * 3),
        ("plane_buffer", np.float32, (CELLS_PER_AXIS + 1,) * 2),
        ("row_buffer", np.float32, (CELLS_PER_AXIS**2,)),
        ("site_owners", np.uint8, (SITE_COUNT,)),  # the first part to cover each site, from 1; 0 for none
        ("dock_positions", np.int32, (MAX_PARTS, 3, DOCK_COUNT)),
        ("occupied_docks", np.int64, (MAX_PARTS, FACE_COUNT)),  # a bit for each dock of the face
        ("random", np.uint64),  # the state of the random generator
        ("has_pixel_evidence", np.bool_),
        ("has_cell_evidence", np.bool_),
    ],
    align=True,
)
Workspace = Any  # one record of WORKSPACE_DTYPE
WorkspaceArray = NDArray[np.void]  # an array of one record, which Python passes faster than a record

# The log of a uniform sample, and a Gumbel sample, are drawn from tables of their quantiles.
_QUANTILE_COUNT = 4096
_LOG_PROBABILITIES = np.log((np.arange(_QUANTILE_COUNT) + 0.5) / _QUANTILE_COUNT)
_LOG_UNIFORM_QUANTILES = _LOG_PROBABILITIES.astype(np.float32)
_GUMBEL_QUANTILES = (-np.log(-_LOG_PROBABILITIES)).astype(np.float32)


@jit_no_alloc
def draw_uniform(workspace: Workspace) -> float:
    """Return a uniform sample in [0, 1), by SplitMix64.

    `workspace["random"]` is the generator's state. The constants are SplitMix64's, and the top 53 bits become
    the float.
    """
    bits = workspace["random"] = workspace["random"] + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53


@jit_no_alloc
def draw_index(workspace: Workspace, count: int) -> int:
    """Return a uniform integer from 0 to `count - 1`."""
    return int(draw_uniform(workspace) * count)


@jit_no_alloc
def draw_acceptance(workspace: Workspace, log_ratio: float) -> bool:
    """Return True with the probability min(1, exp(`log_ratio`)), which is the Metropolis-Hastings rule."""
    return bool(log_ratio > _LOG_UNIFORM_QUANTILES[np.uint32(draw_index(workspace, _QUANTILE_COUNT))])


@jit_no_alloc
def add_gumbel_noise(workspace: Workspace, log_likelihood: float) -> float:
    """Return a score whose argmax over candidates is a sample in proportion to their likelihoods.

    The score is `log_likelihood` plus a Gumbel sample from a table of quantiles.
    """
    return float(log_likelihood + _GUMBEL_QUANTILES[np.uint32(draw_index(workspace, _QUANTILE_COUNT))])
