"""A reference implementation of the MVH model in numpy, which renders all parts for every evaluation.

A part is (parent, dock, radius, half length, axis), in pixels.
"""

import numpy as np

PIXEL_CENTRES = np.arange(80) + 0.5
CELL_CENTRES = 3 * np.arange(27) + 1.5


def get_half_extents(radius, half_length, axis):
    return np.where(np.arange(3) == axis, half_length, radius)


def compute_face_docks(centre, half_extents, axis, face):
    """Return the positions of the 18 docks on one face of a part's bounding box."""
    normal_axis = face // 2
    long_axis = axis if axis != normal_axis else (axis + 1) % 3
    offsets = np.empty((18, 3))
    offsets[:, normal_axis] = 1 if face % 2 else -1
    offsets[:, long_axis] = np.tile(np.arange(-5, 6, 2) / 6, 3)
    offsets[:, 3 - normal_axis - long_axis] = np.repeat(np.arange(-2, 3, 2) / 3, 6)
    return centre + np.floor(offsets * half_extents + 0.5)


def assemble_parts(parts):
    """Return the centres and each edge's number of free docks, or None if `parts` are invalid."""
    centres, free_dock_counts = [], []
    is_occupied = np.zeros((len(parts), 6, 18), bool)
    for parent, dock, radius, half_length, axis in parts:
        if not (1 <= radius <= 40 and 1 <= half_length <= 40):
            return None
        if parent < 0:
            centre = np.array([dock // 6400, dock // 80 % 80, dock % 80])
        else:
            face = dock // 18
            half_extents = get_half_extents(radius, half_length, axis)
            parent_extents = get_half_extents(*parts[parent][2:])
            docks = compute_face_docks(centres[parent], parent_extents, parts[parent][4], face)
            centre = docks[dock % 18].copy()
            centre[face // 2] += half_extents[face // 2] * (1 if face % 2 else -1)
            is_covered = (np.abs(docks - centre) <= half_extents).all(axis=1)
            if (is_covered & is_occupied[parent, face]).any():
                return None
            free_dock_counts.append(108 - is_occupied[parent].sum())
            is_occupied[parent, face] |= is_covered
        if centre.min() < 0 or centre.max() >= 80:
            return None
        centres.append(centre)
    return centres, free_dock_counts


def render_views(parts, centres):
    views = np.zeros((3, 80, 80), bool)
    for (_, _, radius, half_length, axis), centre in zip(parts, centres, strict=True):
        half_extents = get_half_extents(radius, half_length, axis)
        for view, (row_axis, column_axis) in enumerate([(1, 2), (0, 2), (0, 1)]):
            row_offsets = np.abs(PIXEL_CENTRES - centre[row_axis])[:, None]
            column_offsets = np.abs(PIXEL_CENTRES - centre[column_axis])
            if view == axis:
                views[view] |= row_offsets**2 + column_offsets**2 <= radius**2
            else:
                views[view] |= (row_offsets <= half_extents[row_axis]) & (
                    column_offsets <= half_extents[column_axis]
                )
    return views


def render_cells(parts, centres):
    grid = np.stack(np.meshgrid(CELL_CENTRES, CELL_CENTRES, CELL_CENTRES, indexing="ij"), axis=-1)
    is_filled = np.zeros(grid.shape[:3], bool)
    for (_, _, radius, half_length, axis), centre in zip(parts, centres, strict=True):
        offsets = grid - centre
        squared_radial_offsets = (offsets**2).sum(axis=-1) - offsets[..., axis] ** 2
        is_filled |= (np.abs(offsets[..., axis]) <= half_length) & (squared_radial_offsets <= radius**2)
    return is_filled


def compute_log_likelihood(parts, exemplars):
    """Return Eq. 5: minus the number of pixels at which the prototype and the exemplars differ."""
    assembly = assemble_parts(parts)
    if assembly is None:
        return -np.inf
    centres, _ = assembly
    return -np.count_nonzero(render_views(parts, centres) != exemplars)


def resample_part(earlier_parts, part, exemplars, rng):
    """Apply Algorithms 2, 3 and 4 to the newest part, which is one iteration of Algorithm 1's inner loop."""

    def score_part(candidate):
        return compute_log_likelihood([*earlier_parts, candidate], exemplars)

    def find_accepted(candidates):
        current_score = score_part(part)
        for candidate in candidates:
            if np.log(rng.random()) < score_part(candidate) - current_score:
                return candidate
        return part

    def propose_integer(value, max_step, local_probability, start, stop):
        if rng.random() < local_probability:
            return value + rng.integers(-max_step, max_step + 1)
        return rng.integers(start, stop)

    def propose_size(size):
        return propose_integer(size, 2, 0.7, 1, 41)

    if earlier_parts:
        candidates = []
        for parent in range(len(earlier_parts)):
            candidates += [(parent, rng.integers(108), *part[2:]) for _ in range(10)]
        candidates.append(part)
        part = candidates[np.argmax([score_part(candidate) + rng.gumbel() for candidate in candidates])]
        part = find_accepted(
            (part[0], propose_integer(part[1], 3, 0.5, 0, 108) % 108, *part[2:]) for _ in range(10)
        )
    part = find_accepted([(*part[:4], rng.integers(3))])
    return find_accepted(
        (*part[:2], propose_size(part[2]), propose_size(part[3]), part[4]) for _ in range(10)
    )
