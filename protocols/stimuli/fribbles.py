"""Seeded objects in the style of Tarr's Fribbles: a cylindrical body with four protruding parts.

A category fixes the body's proportions, the slots that carry a part, and each part's typical kind and radius.
Every body is centred on the origin, so an object's position does not reveal its category. Of several
candidate sets of categories, the one with the most distinct grasps is selected, and an exemplar whose grasps
resemble those of another category is drawn again.
"""

from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from manifold3d import Manifold

from sim.core.arrays import FloatArray
from sim.core.cache import Arrays, compute_digest, load_or_compute
from sim.participants.shapes.hand import FRONT_AND_REAR, grasp_cylinders
from sim.participants.shapes.hand.grasping import grasp_pieces
from sim.participants.shapes.shape import Shape

CATEGORY_COUNT = 4
EXEMPLAR_COUNT = 10  # per category
BODY_SIZE_MM = np.array([40.0, 20.0])  # half length and radius
BODY_SIZE_VARIATION = 0.07  # each category is longer or shorter, and thicker or thinner, by this fraction
TIP_DISTANCES_MM = (62.0, 50.0, 44.0)  # from the origin to the tip of a part along x, y and z
PART_RADIUS_RANGE_MM = (11.0, 14.0)
TYPICAL_KIND_PROBABILITY = 0.7  # otherwise, a part's kind is drawn at random
MAX_TILT_DEGREES = 4.5
CANDIDATE_SET_COUNT = 24
MAX_EXEMPLAR_ATTEMPTS = 10
MAX_DISTANCE_RATIO = 0.6  # of an exemplar's grasp distance from its category to that from the nearest other


class _Slot(NamedTuple):
    """A position on the body at which a part can be attached."""

    axis: int  # along which the part points; the body lies along axis 0
    sign: int  # of the part's direction on that axis
    body_offset: float  # along the body, in half lengths


class _CategoryDesign(NamedTuple):
    """The properties that the exemplars of a category share. The lists have an entry per part."""

    body_size_mm: FloatArray  # half length and radius
    slots: list[_Slot]
    part_radii_mm: FloatArray
    part_kinds: list[str]


END_SLOTS = [_Slot(0, sign, 0.0) for sign in (-1, 1)]
SIDE_SLOTS = [_Slot(axis, sign, offset) for axis, sign, offset in product((1, 2), (-1, 1), (-0.55, 0.55))]
SLOTS = END_SLOTS + SIDE_SLOTS
# The categories that use each of the ten slots: every pair has one in common, and each has a unique one.
SLOT_CATEGORIES = [*combinations(range(CATEGORY_COUNT), 2), *combinations(range(CATEGORY_COUNT), 1)]

LATITUDES = np.linspace(-np.pi / 2, np.pi / 2, 9)[1:-1]
# Convex solids of revolution as (radius, height) from bottom to top, relative to the part's cylinder.
PART_PROFILES: dict[str, list[tuple[float, float]]] = {
    "cylinder": [(1, -1), (1, 1)],
    "box": [(1.27, -1), (1.27, 1)],  # revolved in four sections
    "cone": [(1.25, -1), (0.55, 1)],
    "flare": [(0.7, -1), (1.15, 1)],
    "ellipsoid": list(zip(1.15 * np.cos(LATITUDES), np.sin(LATITUDES) / np.sin(LATITUDES[-1]), strict=True)),
    "capsule": [(0.55, -1), (0.88, -0.85), (1, -0.6), (1, 0.6), (0.88, 0.85), (0.55, 1)],
}
PART_KINDS = list(PART_PROFILES)


def generate_fribbles(seed: int) -> list[Shape]:
    """Return `EXEMPLAR_COUNT` closed solids of each category, in category order. They are cached on disk.

    A Fribble is an artificial 3-D object: a cylindrical body with four protruding parts.
    """
    arrays = load_or_compute(compute_digest("fribbles", str(seed)), lambda: _generate_meshes(seed))
    # The cached arrays alternate between an object's vertices and its faces.
    return [Shape(vertices, faces) for vertices, faces in zip(arrays[::2], arrays[1::2], strict=True)]


def _generate_meshes(seed: int) -> Arrays:
    """Generate the objects of the random set of category designs whose grasps are most distinct.

    Return the vertices and the faces of each object, alternating, in category order.
    """
    rng = np.random.default_rng(seed)
    candidates = []  # pairs of category designs and hand joint angles [category, exemplar, joint]
    for _ in range(CANDIDATE_SET_COUNT):
        designs = _draw_category_designs(rng)
        candidates.append((designs, _simulate_grasps(designs, rng)))
    designs, joint_angles = max(candidates, key=lambda candidate: _compute_separation(candidate[1]))
    median_angles = np.median(joint_angles, axis=1)
    arrays: list[NDArray[Any]] = []
    for category_index, design in enumerate(designs):
        for _ in range(EXEMPLAR_COUNT):
            arrays += _draw_typical_exemplar(design, median_angles, category_index, rng)
    return tuple(arrays)


def _draw_category_designs(rng: np.random.Generator) -> list[_CategoryDesign]:
    """Draw one set of categories, each with a different combination of body length and radius.

    A slot is a position on the body that can carry a part. `SLOT_CATEGORIES` lists the categories that use
    each of the shuffled slots.
    """
    shuffled_slots = [SLOTS[index] for index in rng.permutation(len(SLOTS))]
    # A row per category: -1 or 1 for a smaller or larger length, and the same for the radius.
    body_size_signs = rng.permutation(list(product((-1, 1), repeat=2)))
    designs = []
    for category_index, signs in enumerate(body_size_signs):
        slots = [
            slot
            for slot, category_indices in zip(shuffled_slots, SLOT_CATEGORIES, strict=True)
            if category_index in category_indices
        ]
        part_kinds = rng.choice(PART_KINDS, len(slots), replace=False).tolist()
        part_radii_mm = rng.uniform(*PART_RADIUS_RANGE_MM, len(slots))
        body_size_mm = BODY_SIZE_MM * (1 + BODY_SIZE_VARIATION * signs)
        designs.append(_CategoryDesign(body_size_mm, slots, part_radii_mm, part_kinds))
    return designs


def _simulate_grasps(designs: list[_CategoryDesign], rng: np.random.Generator) -> FloatArray:
    """Draw exemplars of each category design as cylinders, and grasp each from the front and the rear.

    Return the hand's joint angles [category, exemplar, 32]: 16 for each of the two grasps.
    """
    angles = []
    for design in designs:
        for _ in range(EXEMPLAR_COUNT):
            angles.append(grasp_cylinders(_draw_cylinders(design, rng), FRONT_AND_REAR))
    return np.reshape(angles, (CATEGORY_COUNT, EXEMPLAR_COUNT, -1))


def _compute_separation(angles: FloatArray) -> float:
    """Return how distinct the categories are in the hand's joint `angles` [category, exemplar, joint].

    The result is the minimum over exemplars of the ratio of two distances: to the nearest exemplar of another
    category, and to the farthest exemplar of the same category.
    """
    # The axes are [category, exemplar, other category, other exemplar].
    distances = np.linalg.norm(angles[:, :, None, None] - angles, axis=-1)
    is_same_category = np.eye(CATEGORY_COUNT, dtype=bool)[:, None, :, None]
    max_within_distances = np.where(is_same_category, distances, 0).max(axis=(2, 3))
    min_between_distances = np.where(is_same_category, np.inf, distances).min(axis=(2, 3))
    return float(np.min(min_between_distances / max_within_distances))


def _draw_typical_exemplar(
    design: _CategoryDesign, median_angles: FloatArray, category_index: int, rng: np.random.Generator
) -> Arrays:
    """Draw exemplars of `design` until one is grasped like its category; return its vertices and faces.

    Its joint angles must be clearly nearest to row `category_index` of `median_angles` [category, joint]. An
    atypical grasp results when a finger misses a part. If no attempt succeeds, the last is returned.
    """
    for _ in range(MAX_EXEMPLAR_ATTEMPTS):
        vertices, faces = _draw_exemplar(design, rng)
        angles = grasp_pieces(vertices[faces], FRONT_AND_REAR).ravel()
        distances = np.linalg.norm(median_angles - angles, axis=1)
        if distances[category_index] < MAX_DISTANCE_RATIO * np.delete(distances, category_index).min():
            break
    return vertices, faces


def _draw_cylinders(design: _CategoryDesign, rng: np.random.Generator) -> FloatArray:
    """Draw a random exemplar of `design` as cylinders: the body, and then a part per attachment slot.

    Each row is (x, y, z, radius, half length, axis index), with the centre and sizes in mm. The body lies
    along axis 0. The uniform draws vary the body's size by 3%, and a part's protrusion by 10%, its position
    by 2 mm and its radius by 12%.
    """
    body_half_length, body_radius = design.body_size_mm * rng.uniform(0.97, 1.03, 2)
    cylinders = [[0, 0, 0, body_radius, body_half_length, 0]]
    for slot, part_radius in zip(design.slots, design.part_radii_mm, strict=True):
        # Distances are from the origin along the part's axis. A part on axis 0 is on an end of the body.
        surface_distance = body_radius if slot.axis else body_half_length
        protrusion = (TIP_DISTANCES_MM[slot.axis] - surface_distance) * rng.uniform(0.9, 1.1)
        tip_distance = surface_distance + protrusion
        base_distance = surface_distance - 0.4 * body_radius  # inside the body, so that the joint is solid
        centre = rng.uniform(-2, 2, 3) + np.array([slot.body_offset * body_half_length, 0, 0])
        centre[slot.axis] = slot.sign * (base_distance + tip_distance) / 2
        radius = part_radius * rng.uniform(0.88, 1.12)
        cylinders.append([*centre, radius, (tip_distance - base_distance) / 2, slot.axis])
    return np.array(cylinders)


def _draw_exemplar(design: _CategoryDesign, rng: np.random.Generator) -> Arrays:
    """Draw the vertices and faces of an exemplar. Each part is tilted, and may be of an atypical kind."""
    body, *parts = _draw_cylinders(design, rng)  # each row starts with the cylinder's centre (x, y, z)
    solid = Manifold.hull_points(_build_hull_points("cylinder", body, sign=1))
    for part, slot, typical_kind in zip(parts, design.slots, design.part_kinds, strict=True):
        kind = typical_kind if rng.random() < TYPICAL_KIND_PROBABILITY else str(rng.choice(PART_KINDS))
        part_solid = Manifold.hull_points(_build_hull_points(kind, part, slot.sign))
        tilt_degrees = rng.uniform(-MAX_TILT_DEGREES, MAX_TILT_DEGREES, 3)
        solid += part_solid.rotate(tilt_degrees.tolist()).translate(part[:3].tolist())
    # Simplify within 0.02 mm, since the corners of a sliver triangle would coincide in a file.
    mesh = solid.simplify(0.02).to_mesh()
    return np.array(mesh.vert_properties, float), np.array(mesh.tri_verts, np.int32)


def _build_hull_points(kind: str, cylinder: FloatArray, sign: int) -> FloatArray:
    """Return the points [point, xyz] of a solid of `kind` that approximates `cylinder` at the origin.

    `cylinder` is (x, y, z, radius, half length, axis index). `sign`, 1 or -1, is the direction along that
    axis in which the top of the solid points.
    """
    _, _, _, radius, half_length, axis = cylinder
    section_count = 4 if kind == "box" else 16
    # The offset of an eighth of a turn makes a box's sides parallel to the coordinate planes.
    angles = (np.arange(section_count) / section_count + 1 / 8) * 2 * np.pi
    points = []
    for relative_radius, relative_height in PART_PROFILES[kind]:
        ring_radius = relative_radius * radius
        height = relative_height * sign * half_length
        points += [(ring_radius * np.cos(angle), ring_radius * np.sin(angle), height) for angle in angles]
    return np.roll(points, int(axis) + 1, axis=1)  # moves the height to `axis`
