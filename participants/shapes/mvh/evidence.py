"""Convert sensations to evidence about sites, by the participant's internal models of vision and the hand."""

import math

import numpy as np
from numpy.typing import NDArray

from sim.core.arrays import BoolArray, FloatArray
from sim.core.jit import jit, jit_no_alloc
from sim.participants.shapes import hand
from sim.participants.shapes.hand import LINK_RADIUS_MM
from sim.participants.shapes.hand.vectors import Vector
from sim.participants.shapes.mvh.sites import CELL_SIDE_PIXELS, CELLS_PER_AXIS, PIXEL_COUNT, SiteEvidence
from sim.participants.shapes.rendering import FIELD_MM, PIXEL_MM, VIEW_SIDE_PIXELS
from sim.participants.shapes.senses import POSES, GraspSamples, PixelSamples

MISMATCH_PROBABILITY = 1 / (1 + math.e)  # that a pixel differs from the prototype's, as Eq. 5 implies
CELL_MM = CELL_SIDE_PIXELS * PIXEL_MM
LEVER_ARM_MM = 80.0  # from a finger's joint to a typical contact
SOLID_DEPTHS_MM = (4.0, 10.0)  # behind a contact, at which the object is assumed to be solid
EMPTY_CELL_WEIGHT = 3.5  # that a finger's cell is empty is more certain than that a cell behind it is solid
SAMPLES_PER_LINK = 4  # points inside each link, in the closed hand and again in a partly closed one
SAMPLE_RADIUS_FRACTION = 0.8  # their distance from the link's axis, divided by its radius


def compute_visual_evidence(samples: PixelSamples, misalignment_rad: float) -> SiteEvidence:
    """Return the index of each sampled pixel, and the log odds that the object fills it (Eq. 5).

    Each view is rotated about its centre by `misalignment_rad`.
    """
    # A sample differs from the prototype if either the object does or the pixel is misread, but not both.
    mismatch_probability = MISMATCH_PROBABILITY + samples.error_probability * (1 - 2 * MISMATCH_PROBABILITY)
    weight = np.float32(math.log((1 - mismatch_probability) / mismatch_probability))
    log_odds = samples.is_filled * (2 * weight) - weight  # +weight if filled, else -weight
    if not misalignment_rad:
        return SiteEvidence(samples.pixel_indices, log_odds)
    return SiteEvidence(_rotate_pixels(samples.pixel_indices, misalignment_rad), log_odds)


def _rotate_pixels(pixel_indices: NDArray[np.intp], angle_rad: float) -> NDArray[np.intp]:
    """Return the index of the pixel nearest to each of `pixel_indices` after its view is rotated.

    The indices are flat indices into the three views [view, row, column].
    """
    views, rows, columns = np.unravel_index(pixel_indices, (3, VIEW_SIDE_PIXELS, VIEW_SIDE_PIXELS))
    centre = (VIEW_SIDE_PIXELS - 1) / 2 * (1 + 1j)  # a point is the complex number row + i × column
    points = (rows + 1j * columns - centre) * np.exp(1j * angle_rad) + centre
    rows, columns = np.rint([points.real, points.imag]).astype(np.intp).clip(0, VIEW_SIDE_PIXELS - 1)
    return np.asarray((views * VIEW_SIDE_PIXELS + rows) * VIEW_SIDE_PIXELS + columns)


def compute_haptic_evidence(
    grasps: GraspSamples, joint_noise_rad: float, skin_noise_mm: float, rng: np.random.Generator
) -> SiteEvidence:
    """Mark the cells behind each contact as solid, and cells that the fingers occupy or crossed as empty.

    The positions are computed from the sensed angles. Their weight decreases with their error variance,
    relative to the size of a cell. Return the cells' indices in the evidence array (`site_indices`), and the
    log odds that each is filled. A cell is a voxel of the object's volume, and a link is a phalanx.
    """
    angles = grasps.angles
    poses = POSES.take(grasps.pose_indices, axis=0)
    max_flexion = (angles - hand.OPEN_ANGLES).max(axis=1, keepdims=True)
    partial_flexion = rng.random((len(angles), 1)) * max_flexion  # a random moment while the hand closes
    closed_frames = hand.compute_link_frames(angles, poses)
    partial_frames = hand.compute_link_frames(np.minimum(angles, hand.OPEN_ANGLES + partial_flexion), poses)
    contacts = hand.compute_contact_points(closed_frames, grasps.touches)
    # Random points inside the links: a fraction of each link's length, and a direction from its axis.
    closed_fractions, partial_fractions = rng.random((2, SAMPLES_PER_LINK, len(angles), hand.LINK_COUNT))
    directions = rng.standard_normal((SAMPLES_PER_LINK, 3))

    max_cells_per_link = 2 * SAMPLES_PER_LINK + len(SOLID_DEPTHS_MM)
    site_indices = np.empty(max_cells_per_link * len(angles) * hand.LINK_COUNT, np.intp)
    solid_count = _find_solid_cells(closed_frames, contacts, grasps.touches.is_touching, site_indices)
    site_count = solid_count
    site_count += _find_empty_cells(closed_frames, closed_fractions, directions, site_indices[site_count:])
    site_count += _find_empty_cells(partial_frames, partial_fractions, directions, site_indices[site_count:])

    weight = 1 / (1 + (skin_noise_mm**2 + (joint_noise_rad * LEVER_ARM_MM) ** 2) / CELL_MM**2)
    log_odds = np.full(site_count, -EMPTY_CELL_WEIGHT * weight, np.float32)
    log_odds[:solid_count] = weight
    return SiteEvidence(site_indices[:site_count], log_odds)


@jit
def _find_solid_cells(
    frames: FloatArray, contacts: FloatArray, is_touching: BoolArray, output_sites: NDArray[np.intp]
) -> int:
    """Write the cells behind each contact, radially from its link's axis, and return their number.

    `output_sites` receives the cells' indices in the evidence array. `frames` [grasp, link, 4, 3] has each
    finger link's start in row 0 and its end in row 1. `contacts` [grasp, link, 3] are points in mm, which are
    valid where `is_touching`.
    """
    site_count = 0
    for grasp in range(len(frames)):
        for link in range(frames.shape[1]):
            if not is_touching[grasp, link]:
                continue
            projection = squared_length = 0.0  # of the contact on the link's axis, and of that axis
            for axis in range(3):
                link_component = frames[grasp, link, 1, axis] - frames[grasp, link, 0, axis]
                projection += link_component * (contacts[grasp, link, axis] - frames[grasp, link, 0, axis])
                squared_length += link_component**2
            axial_fraction = min(max(projection / squared_length, 0.0), 1.0)
            x, y, z = _interpolate_link_axis(frames, grasp, link, axial_fraction)
            radial = contacts[grasp, link, 0] - x, contacts[grasp, link, 1] - y, contacts[grasp, link, 2] - z
            for depth_mm in SOLID_DEPTHS_MM:
                site = _locate_cell((x, y, z), radial, 1 + depth_mm / LINK_RADIUS_MM)
                output_sites[site_count] = site
                site_count += site >= 0  # branchless: a cell outside the volume is overwritten
    return site_count


@jit
def _find_empty_cells(
    frames: FloatArray, axial_fractions: FloatArray, directions: FloatArray, output_sites: NDArray[np.intp]
) -> int:
    """Write the cells of sample points inside each link, and return their number.

    A point is at one of `axial_fractions` [sample, grasp, link] of the link's length, and is offset from
    there along one of `directions` [sample, 3]. `frames` [grasp, link, 4, 3] has the finger links' positions,
    and `output_sites` receives the cells' indices in the evidence array.
    """
    site_count = 0
    for sample in range(len(axial_fractions)):
        x, y, z = directions[sample, 0], directions[sample, 1], directions[sample, 2]
        scale = SAMPLE_RADIUS_FRACTION * LINK_RADIUS_MM / math.sqrt(x * x + y * y + z * z)
        for grasp in range(len(frames)):
            for link in range(frames.shape[1]):
                axis_point = _interpolate_link_axis(frames, grasp, link, axial_fractions[sample, grasp, link])
                site = _locate_cell(axis_point, (x, y, z), scale)
                output_sites[site_count] = site
                site_count += site >= 0  # branchless: a cell outside the volume is overwritten
    return site_count


@jit_no_alloc
def _interpolate_link_axis(frames: FloatArray, grasp: int, link: int, fraction: float) -> Vector:
    """Return the point at `fraction` of the distance from a link's start to its end.

    `frames` [grasp, link, 4, 3] has each finger link's start in row 0 and its end in row 1.
    """
    return (
        (1 - fraction) * frames[grasp, link, 0, 0] + fraction * frames[grasp, link, 1, 0],
        (1 - fraction) * frames[grasp, link, 0, 1] + fraction * frames[grasp, link, 1, 1],
        (1 - fraction) * frames[grasp, link, 0, 2] + fraction * frames[grasp, link, 1, 2],
    )


@jit_no_alloc
def _locate_cell(point: Vector, direction: Vector, scale: float) -> int:
    """Return the evidence index of the cell at `point + scale * direction` (mm), or -1 outside the volume.

    The volume is a cube of side `FIELD_MM` about the origin. In the evidence array, its flattened cells
    follow the `PIXEL_COUNT` pixels of the views.
    """
    flat_cell_index = 0
    is_inside = True
    for axis in range(3):
        index = math.floor((point[axis] + scale * direction[axis] + FIELD_MM / 2) * (1 / CELL_MM))
        flat_cell_index = flat_cell_index * CELLS_PER_AXIS + index
        is_inside = is_inside & (index >= 0) & (index < CELLS_PER_AXIS)
    return PIXEL_COUNT + flat_cell_index if is_inside else -1
