"""Measures of a simulated participant's prototypes (Yildirim & Jacobs 2013, section 7). Humans have none."""

import numpy as np
lazy from scipy.cluster.vq import kmeans, vq
lazy from scipy.optimize import linear_sum_assignment

from sim.core.arrays import FloatArray
from sim.participants.participant import Participant
from sim.participants.shapes import hand
from sim.protocols.lab import Lab
from sim.protocols.stimuli import StimulusSet

KMEANS_RESTART_COUNT = 20


def add_prototype_measures(lab: Lab, objects: StimulusSet) -> None:
    """Record two measures of each prototype, the 3-D shape that a participant learned for a category.

    They are its number of parts, and the mean intersection over union (IoU) of its silhouettes (`views`) with
    those of the category's objects. Both are 0 if no prototype was learned.
    """
    if not isinstance(lab.participant, Participant):
        return
    for category_index, prototype in enumerate(lab.participant.prototypes):
        mean_iou = 0.0
        part_count = 0
        if prototype is not None:
            ious = [
                np.count_nonzero(prototype.views & shape.views)
                / np.count_nonzero(prototype.views | shape.views)
                for shape in objects.list_category_shapes(category_index)
            ]
            mean_iou = float(np.mean(ious))
            part_count = len(prototype.parts)
        category = objects.categories[category_index]
        lab.probe_measures.add("silhouette_iou", mean_iou, category=category)
        lab.probe_measures.add("parts", part_count, category=category)


def add_grasp_space_measures(lab: Lab, objects: StimulusSet) -> None:
    """Record two measures of the simulated hand's joint angles when it grasps the `objects`.

    They are the agreement of k-means clusters with the categories (Yildirim & Jacobs 2013, section 3), and
    the fraction of variance in the first two principal components, with the participant's learned category
    prototypes included (Fig. 8).
    """
    if not isinstance(lab.participant, Participant):
        return
    engine = lab.participant.population.hand.engine
    object_angles = compute_object_angles(objects, engine)
    agreement = _compute_cluster_agreement(object_angles, objects, lab.streams["k-means"])
    lab.probe_measures.add("kmeans_agreement", agreement)

    prototype_angles = [
        compute_prototype_angles(prototype.cylinders, engine)
        for prototype in lab.participant.prototypes
        if prototype is not None
    ]
    angles = np.vstack([object_angles, *prototype_angles])
    component_variances = np.linalg.svd(angles - angles.mean(axis=0), compute_uv=False) ** 2
    explained_fraction = (
        component_variances[:2].sum() / component_variances.sum() if component_variances.any() else np.nan
    )
    lab.probe_measures.add("pca_variance", explained_fraction)


def compute_object_angles(objects: StimulusSet, engine: str) -> FloatArray:
    """Return the joint angles [object, 32] of the front and rear grasps, in radians.

    Each of the two grasps has 16 joints. `engine` names the simulator that finds the fingers' contacts.
    """
    return np.array(
        [hand.grasp_shape(shape, hand.FRONT_AND_REAR, engine).ravel() for shape in objects.shapes]
    )


def compute_prototype_angles(cylinders: FloatArray, engine: str) -> FloatArray:
    """Return the 32 joint angles of the front and rear grasps of a prototype, in radians.

    A prototype is a category's learned shape, whose `cylinders` are rows of (x, y, z, radius, half length,
    axis index). `engine` names the simulator that finds the fingers' contacts.
    """
    return hand.grasp_cylinders(cylinders, hand.FRONT_AND_REAR, engine).ravel()


def _compute_cluster_agreement(features: FloatArray, objects: StimulusSet, rng: np.random.Generator) -> float:
    """Return the fraction of objects in their category's k-means cluster, under the best assignment.

    `features` is [object, feature]. Clusters are matched one to one with categories to maximise that
    fraction.
    """
    category_count = len(objects.categories)
    centroids, _ = kmeans(features, category_count, iter=KMEANS_RESTART_COUNT, seed=rng)
    cluster_indices, _ = vq(features, centroids)
    counts = np.zeros((category_count, category_count))  # [cluster, category]
    np.add.at(counts, (cluster_indices, objects.category_indices), 1)
    return float(counts[linear_sum_assignment(counts, maximize=True)].sum() / len(features))
