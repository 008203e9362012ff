"""Visual and haptic samples of a box, and the evidence that they give."""

import math

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from sim.participants import Population, Streams
from sim.participants.shapes.mvh.evidence import compute_haptic_evidence, compute_visual_evidence
from sim.participants.shapes.mvh.sites import (
    PIXEL_COUNT,
    SITE_COUNT,
    accumulate_evidence,
    sum_masked_evidence,
    sum_masked_samples,
)
from sim.participants.shapes.senses import ObjectSenses, PixelSamples
from sim.participants.shapes.shape import Shape

HALF_EXTENTS_MM = np.array([48.0, 30.0, 24.0])
BOX_MESH = trimesh.creation.box(2 * HALF_EXTENTS_MM)
BOX = Shape(BOX_MESH.vertices, BOX_MESH.faces)


def create_senses(acuity=1.0, **shape_settings):
    streams = Streams(0)
    population = Population(shapes=shape_settings, vision={"acuity": acuity}, touch={"acuity": acuity})
    return ObjectSenses(population.draw_traits(streams), streams, "compiled")


def sample_pixels(senses, exposure_s=1):
    return senses.sense_object(BOX, "visual", exposure_s).visual


def sample_haptic_evidence(senses, exposure_s=60):
    grasps = senses.sense_object(BOX, "haptic", exposure_s).haptic
    rng = np.random.default_rng(0)
    return compute_haptic_evidence(grasps, senses.joint_noise_rad, senses.skin_noise_mm, rng)


def is_inside_box(site_indices, margin_mm=0):
    cells = np.column_stack(np.unravel_index(site_indices - PIXEL_COUNT, (27, 27, 27)))
    centres_mm = (cells + 0.5) * 6 - 80
    return (np.abs(centres_mm) <= HALF_EXTENTS_MM + margin_mm).all(axis=1)


def test_sample_counts_are_proportional_to_exposure():
    senses = create_senses(pixels_per_s=100, grasps_per_s=2)
    for exposure_s in (1, 3, 8):
        pixels, grasps = senses.sense_object(BOX, "both", exposure_s)
        assert len(pixels.pixel_indices) == 100 * exposure_s
        assert len(grasps.angles) == 2 * exposure_s
    grasp_counts = [len(senses.sense_object(BOX, "haptic", 0.2).haptic.pose_indices) for _ in range(400)]
    assert np.mean(grasp_counts) == pytest.approx(0.4, abs=0.07)
    assert senses.sense_object(BOX, "visual", 1).haptic is None
    assert senses.sense_object(BOX, "haptic", 1).visual is None


def test_pixel_is_inverted_when_noise_crosses_one_half():
    pixels = sample_pixels(create_senses(pixel_noise=0.5), exposure_s=100)
    error_rate = np.mean(pixels.is_filled != BOX.views.take(pixels.pixel_indices))
    assert error_rate == pytest.approx(0.1587, abs=0.006)


def test_noiseless_visual_evidence_matches_equation_5():
    pixels = sample_pixels(create_senses(pixel_noise=0))
    expected = 2.0 * BOX.views.take(pixels.pixel_indices) - 1
    assert compute_visual_evidence(pixels, 0).log_odds == pytest.approx(expected)


def test_misalignment_rotates_each_view():
    views = np.random.default_rng(0).random((3, 80, 80)) < 0.5
    all_pixels = PixelSamples(np.arange(views.size), views.ravel(), 0.0)
    evidence = np.zeros(SITE_COUNT, np.float32)
    accumulate_evidence(evidence, *compute_visual_evidence(all_pixels, math.pi / 2), 1.0)
    assert np.array_equal(evidence[: views.size].reshape(views.shape) > 0, np.rot90(views, axes=(1, 2)))


def test_haptic_evidence_is_positive_inside_object_and_negative_outside():
    site_indices, log_odds = sample_haptic_evidence(create_senses(joint_noise_deg=0, skin_noise_mm=0))
    assert is_inside_box(site_indices[log_odds > 0], margin_mm=3).mean() > 0.99  # half a cell
    assert is_inside_box(site_indices[log_odds < 0]).mean() < 0.002


def test_joint_noise_displaces_haptic_evidence():
    site_indices, log_odds = sample_haptic_evidence(create_senses(joint_noise_deg=10))
    assert is_inside_box(site_indices[log_odds > 0], margin_mm=3).mean() < 0.7


def test_pixel_count_is_proportional_to_squared_acuity():
    assert len(sample_pixels(create_senses(acuity=2.0, pixels_per_s=100)).pixel_indices) == 400


@pytest.mark.parametrize("modality", ["visual", "haptic"])
def test_evidence_magnitude_increases_with_acuity(modality):
    def measure_magnitude(acuity):
        senses = create_senses(acuity=acuity)
        if modality == "haptic":
            evidence = sample_haptic_evidence(senses, exposure_s=2)
        else:
            evidence = compute_visual_evidence(sample_pixels(senses), 0)
        return np.abs(evidence.log_odds).sum()

    assert (
        measure_magnitude(2) > measure_magnitude(1) > measure_magnitude(0.3) > 10 * measure_magnitude(0.005)
    )


@given(st.integers(0, 2**32), st.integers(0, 3000))
def test_evidence_sums_match_numpy(seed, sample_count):
    rng = np.random.default_rng(seed)
    site_indices = rng.integers(SITE_COUNT, size=sample_count)
    log_odds = rng.integers(-4, 5, sample_count).astype(np.float32)
    mask = rng.integers(2, size=SITE_COUNT, dtype=np.uint8)
    evidence = np.zeros(SITE_COUNT, np.float32)
    assert accumulate_evidence(evidence, site_indices, log_odds, 0.5) == np.abs(log_odds).sum()
    assert np.array_equal(evidence, np.bincount(site_indices, log_odds / 2, SITE_COUNT))
    expected_sum = log_odds @ mask[site_indices]
    assert sum_masked_samples(mask, site_indices, log_odds) == expected_sum
    assert 2 * sum_masked_evidence(mask, evidence) == expected_sum
