"""Algorithm 1 of Yildirim and Jacobs (2013), with its pruning: infer a prototype part by part."""

from typing import NamedTuple

import numpy as np

from sim.core.arrays import IntArray
from sim.core.jit import jit
from sim.participants.shapes.mvh.forward_model import render_cells, render_pixels
from sim.participants.shapes.mvh.likelihood import compute_gain
from sim.participants.shapes.mvh.parts import attach_part, compute_centre, get_part
from sim.participants.shapes.mvh.proposals import (
    draw_initial_part,
    resample_cylinder,
    resample_dock,
    resample_parent,
)
from sim.participants.shapes.mvh.sites import Evidence, Mask
from sim.participants.shapes.mvh.summed_areas import initialize_tables, subtract_part
from sim.participants.shapes.mvh.workspace import MAX_PARTS, WorkspaceArray, add_gumbel_noise

MAX_WARM_START_STEPS = 2  # of a chain that starts from an earlier result, and so has nearly converged


class SamplerBudget(NamedTuple):
    """The limits on the computation of `grow_prototype`."""

    chain_count: int  # per part
    step_count: int  # per chain
    max_failures: int  # consecutive new parts that do not increase the posterior


@jit
def grow_prototype(
    workspaces: WorkspaceArray,
    evidence: Evidence,
    parts: IntArray,
    warm_start_count: int,
    chain_count: int,
    step_count: int,
    max_failures: int,
) -> tuple[int, float]:
    """Fill `parts` [MAX_PARTS, 5] in order. Return the part count and the log posterior after pruning.

    For each of the first `warm_start_count` parts, the first chain starts from that row of `parts`. A part is
    a cylinder (parent, dock, radius, half length, axis), and its gain is the log likelihood that it adds,
    given the log odds `evidence` that each pixel and volume cell is filled. Each part is selected from
    `chain_count` Markov chains of `step_count` steps. Growth ends after `max_failures` consecutive new parts
    that do not increase the posterior.
    """
    workspace = workspaces[0]
    initialize_tables(workspace, evidence)
    log_posterior = 0.0  # Eq. 1
    pruned_part_count = 0
    pruned_log_posterior = 0.0
    for part_index in range(MAX_PARTS):
        # Sample one chain's final part by its likelihood. Adding no part, with a gain of 0, also competes.
        best_part = (0, 0, 0, 0, 0)
        best_gain = -np.inf
        best_score = add_gumbel_noise(workspace, 0.0) if part_index > 0 else -np.inf
        for chain in range(chain_count):
            is_warm_start = chain == 0 and part_index < warm_start_count
            part = get_part(parts, part_index) if is_warm_start else draw_initial_part(workspace, part_index)
            gain = compute_gain(workspace, part)
            for _ in range(min(step_count, MAX_WARM_START_STEPS) if is_warm_start else step_count):
                part, gain = resample_parent(workspace, part_index, part, gain)
                part, gain = resample_dock(workspace, part, gain)
                part, gain = resample_cylinder(workspace, part, gain)
            score = add_gumbel_noise(workspace, gain)
            if score > best_score:
                best_part, best_gain = part, gain
                best_score = score
        if best_gain == -np.inf:
            break

        for column in range(5):
            parts[part_index, column] = best_part[column]
        centre = compute_centre(workspace, best_part)
        log_posterior_change = best_gain + attach_part(workspace, part_index, best_part, centre)
        log_posterior += log_posterior_change
        # Pruning removes parts from the end, up to the last one that increases the posterior.
        if part_index == 0 or log_posterior_change > 0:
            pruned_part_count = part_index + 1
            pruned_log_posterior = log_posterior
        elif part_index + 1 >= max(pruned_part_count, warm_start_count) + max_failures:
            break
        # Later parts gain nothing where this one covers. Its label is counted from 1.
        subtract_part(workspace, evidence, part_index + 1, best_part, centre)
    return pruned_part_count, pruned_log_posterior


@jit
def assemble_prototype(
    workspaces: WorkspaceArray, output_mask: Mask, parts: IntArray, output_centres: IntArray
) -> float:
    """Render `parts` into a mask of zeros, write their centres, and return their log prior (Eqs. 2 to 4).

    `parts` has one cylinder per row, and `output_centres` is [part, 3]. `output_mask` becomes 1 at each pixel
    and volume cell that they fill. `workspaces` has one record, the sampler's state.
    """
    workspace = workspaces[0]
    log_prior = 0.0
    for part_index in range(len(parts)):
        part = get_part(parts, part_index)
        centre = compute_centre(workspace, part)
        for coordinate in range(3):
            output_centres[part_index, coordinate] = centre[coordinate]
        log_prior += attach_part(workspace, part_index, part, centre)
        render_pixels(output_mask, 1, part, centre)
        render_cells(output_mask, 1, part, centre)
    return log_prior
