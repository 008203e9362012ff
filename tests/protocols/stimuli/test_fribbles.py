from io import BytesIO

import numpy as np
import pytest
import trimesh
from scipy.spatial.distance import cdist

from sim.participants.shapes import hand
from sim.protocols.stimuli import Stimuli
from sim.protocols.stimuli.fribbles import _generate_meshes

SEEDS = (0, 71, 72)


def compute_nearest_neighbour_accuracy(get_features):
    scores = []
    for seed in SEEDS:
        objects = Stimuli(seed=seed).load_objects()
        values = np.array([np.ravel(get_features(shape)) for shape in objects.shapes], float)
        distances = cdist(values, values) + np.diag(np.full(len(values), np.inf))
        scores.append(np.mean(objects.category_indices[distances.argmin(axis=1)] == objects.category_indices))
    return np.mean(scores)


def test_set_has_papers_counts_and_sizes():
    objects = Stimuli().load_objects()
    assert np.bincount(objects.category_indices).tolist() == [10] * 4
    assert np.bincount(objects.category_indices[objects.is_familiar]).tolist() == [6] * 4
    assert len({shape.digest for shape in objects.shapes}) == len(set(objects.names)) == 40
    sizes = np.array([shape.extents for shape in objects.shapes])
    assert (sizes.max(axis=0) < [135, 110, 100]).all() and (sizes.min(axis=0) > [70, 35, 35]).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_exported_fribble_is_one_watertight_solid(seed):
    for shape in Stimuli(seed=seed).load_objects().shapes:
        file = BytesIO(trimesh.Trimesh(shape.vertices, shape.faces, process=False).export(file_type="stl"))
        mesh = trimesh.load_mesh(file, "stl")
        assert mesh.is_volume and mesh.body_count == 1


def test_seed_determines_set():
    cached_shapes, other_shapes = (Stimuli(seed=seed).load_objects().shapes for seed in SEEDS[:2])
    assert all(
        np.array_equal(shape.vertices, vertices)
        for shape, vertices in zip(cached_shapes, _generate_meshes(0)[::2], strict=True)
    )
    assert not {shape.digest for shape in cached_shapes} & {shape.digest for shape in other_shapes}


def test_body_is_centred_on_origin():
    for shape in Stimuli().load_objects().shapes:
        assert shape.views[2, 23:57, 32:48].all()  # the smallest body, seen from above
        assert shape.views[1, 23:57, 32:48].all()


def test_each_modality_separates_categories():
    assert compute_nearest_neighbour_accuracy(lambda shape: shape.views) > 0.95
    assert (
        compute_nearest_neighbour_accuracy(lambda shape: hand.grasp_shape(shape, hand.FRONT_AND_REAR)) > 0.95
    )
