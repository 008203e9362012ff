"""The sampler's moves on the newest part: Algorithms 2 to 4 of Yildirim and Jacobs (2013).

Each takes the part and its gain, and returns the new part and its gain.
"""

from sim.core.jit import jit_no_alloc
from sim.participants.shapes.mvh.likelihood import compute_gain
from sim.participants.shapes.mvh.lookup_tables import DOCK_COUNT, MAX_SIZE
from sim.participants.shapes.mvh.parts import FIELD_CENTRE_INDEX, Part
from sim.participants.shapes.mvh.workspace import (
    Workspace,
    add_gumbel_noise,
    draw_acceptance,
    draw_index,
    draw_uniform,
)
from sim.participants.shapes.rendering import VIEW_SIDE_PIXELS

_CANDIDATE_DOCKS_PER_PARENT = 10
_MAX_PROPOSALS = 10  # a move ends at the first proposal that is accepted
_LOCAL_SIZE_PROBABILITY = 0.7  # that a proposed size is within 2 of the current one


@jit_no_alloc
def draw_initial_part(workspace: Workspace, part_index: int) -> Part:
    """Return a random cylinder: the root at the centre of the field, or else a child of the root.

    The result is (parent, dock, radius, half length, axis). The dock is the attachment point on the parent,
    and the axis is one of 3. The root (`part_index` 0) has the parent -1, and the flat index of its centre as
    its dock.
    """
    radius = 1 + draw_index(workspace, MAX_SIZE)
    half_length = 1 + draw_index(workspace, MAX_SIZE)
    if part_index == 0:
        return -1, FIELD_CENTRE_INDEX, radius, half_length, draw_index(workspace, 3)
    return 0, draw_index(workspace, DOCK_COUNT), radius, half_length, draw_index(workspace, 3)


@jit_no_alloc
def resample_parent(workspace: Workspace, parent_count: int, part: Part, gain: float) -> tuple[Part, float]:
    """Sample the parent and the dock by likelihood, among random docks of each earlier part (Algorithm 2).

    Return the new cylinder and its gain, which is the log likelihood that it adds; `gain` is that of `part`.
    A dock is an attachment point on a part's bounding box. The possible parents are the first `parent_count`
    parts.
    """
    _, _, radius, half_length, axis = part
    best_score = add_gumbel_noise(workspace, gain)
    for parent in range(parent_count):
        for _ in range(_CANDIDATE_DOCKS_PER_PARENT):
            candidate = (parent, draw_index(workspace, DOCK_COUNT), radius, half_length, axis)
            candidate_gain = compute_gain(workspace, candidate)
            score = add_gumbel_noise(workspace, candidate_gain)
            if score > best_score:
                part, gain = candidate, candidate_gain
                best_score = score
    return part, gain


@jit_no_alloc
def resample_dock(workspace: Workspace, part: Part, gain: float) -> tuple[Part, float]:
    """Propose a nearby or a random dock (Algorithm 3). The root is shifted along a random axis instead.

    Return the new cylinder and its gain, which is the log likelihood that it adds; `gain` is that of `part`.
    A dock is an attachment point on a part's bounding box. For the root (parent -1), `dock` is the flat index
    of its centre [x, y, z].
    """
    parent, dock, radius, half_length, axis = part
    for _ in range(_MAX_PROPOSALS):
        shift = draw_index(workspace, 7) - 3  # from -3 to 3
        uniform_sample = draw_uniform(workspace)
        if parent >= 0:
            is_local = uniform_sample < 0.5
            new_dock = (dock + shift) % DOCK_COUNT if is_local else draw_index(workspace, DOCK_COUNT)
        elif uniform_sample < 1 / 3:  # the root, along z
            new_dock = dock + shift
        elif uniform_sample < 2 / 3:  # along y
            new_dock = dock + shift * VIEW_SIDE_PIXELS
        else:  # along x
            new_dock = dock + shift * VIEW_SIDE_PIXELS * VIEW_SIDE_PIXELS
        candidate = (parent, new_dock, radius, half_length, axis)
        candidate_gain = compute_gain(workspace, candidate)
        if draw_acceptance(workspace, candidate_gain - gain):
            return candidate, candidate_gain
    return part, gain


@jit_no_alloc
def resample_cylinder(workspace: Workspace, part: Part, gain: float) -> tuple[Part, float]:
    """Propose an axis once, and then a radius and a half length until they are accepted (Algorithm 4).

    Return the new cylinder and its gain, which is the log likelihood that it adds; `gain` is that of `part`.
    `part` is a cylinder (parent, dock, radius, half length, axis), whose axis is one of 3.
    """
    parent, dock, radius, half_length, _ = part
    for attempt in range(1 + _MAX_PROPOSALS):
        if attempt == 0:
            candidate = (parent, dock, radius, half_length, draw_index(workspace, 3))
        else:
            new_radius = _propose_size(workspace, radius)
            new_half_length = _propose_size(workspace, half_length)
            candidate = (parent, dock, new_radius, new_half_length, part[4])  # the current axis
        candidate_gain = compute_gain(workspace, candidate)
        if draw_acceptance(workspace, candidate_gain - gain):
            part, gain = candidate, candidate_gain
            if attempt > 0:
                break
    return part, gain


@jit_no_alloc
def _propose_size(workspace: Workspace, size: int) -> int:
    """Return a size within 2 of `size`, or else a uniform one from 1 to `MAX_SIZE`."""
    uniform_sample = draw_uniform(workspace)
    if uniform_sample < _LOCAL_SIZE_PROBABILITY:
        # The rescaled sample is uniform again, and selects one of the 5 offsets from -2 to 2.
        return size + int(uniform_sample / _LOCAL_SIZE_PROBABILITY * 5) - 2
    return 1 + draw_index(workspace, MAX_SIZE)
