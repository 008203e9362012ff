"""The compiled MVH sampler, against the reference model."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sim.participants.shapes.mvh.parts import FIELD_CENTRE_INDEX
from sim.participants.shapes.mvh.prototype import NO_PARTS, PrototypeSampler
from sim.participants.shapes.mvh.sampler import SamplerBudget
from sim.participants.shapes.mvh.sites import PIXEL_COUNT, SITE_COUNT
from sim.participants.shapes.mvh.workspace import WORKSPACE_DTYPE, add_gumbel_noise, draw_acceptance
from tests.participants.shapes.mvh import reference_model

ROOT_PART = (-1, FIELD_CENTRE_INDEX, 12, 20, 0)
TRUE_PARTS = [ROOT_PART, (0, 18 + 8, 5, 6, 0), (0, 5 * 18 + 7, 4, 7, 2), (0, 2 * 18 + 10, 6, 5, 1)]


def draw_part(rng, part_index):
    is_root = part_index == 0
    dock = np.ravel_multi_index(rng.integers(25, 55, 3), (80, 80, 80)) if is_root else rng.integers(108)
    radius, half_length = rng.integers(1, rng.choice([8, 20, 42]), 2)
    parent = -1 if is_root else rng.integers(part_index)
    return tuple(map(int, (parent, dock, radius, half_length, rng.integers(3))))


def draw_valid_parts(rng, part_count):
    parts = []
    while len(parts) < part_count:
        part = draw_part(rng, len(parts))
        if reference_model.assemble_parts([*parts, part]) is not None:
            parts.append(part)
    return parts


def render_views(parts):
    centres, _ = reference_model.assemble_parts(parts)
    return reference_model.render_views(parts, centres)


def render_mask(parts):
    centres, _ = reference_model.assemble_parts(parts)
    return np.append(render_views(parts), reference_model.render_cells(parts, centres))


def build_visual_evidence(exemplars):
    evidence = np.zeros(SITE_COUNT, np.float32)
    evidence[:PIXEL_COUNT] = (2.0 * np.asarray(exemplars) - 1).sum(axis=0).ravel()
    return evidence


def compute_log_prior(parts):
    _, free_dock_counts = reference_model.assemble_parts(parts)
    return -sum(free_dock_counts) - len(parts) * np.log(40 * 40 * 3)


@given(st.integers(0, 2**32), st.integers(1, 8))
@settings(max_examples=20)
def test_forward_models_and_prior_match_reference(seed, part_count):
    parts = draw_valid_parts(np.random.default_rng(seed), part_count)
    prototype = PrototypeSampler(0).build_prototype(np.array(parts))
    assert np.array_equal(prototype.mask, render_mask(parts))
    assert prototype.log_prior == pytest.approx(compute_log_prior(parts))


@pytest.mark.parametrize(
    "site_slice",
    [slice(PIXEL_COUNT), slice(PIXEL_COUNT, None), slice(None)],
    ids=["visual", "haptic", "both"],
)
@pytest.mark.parametrize("seed", range(8))
def test_summed_area_posterior_matches_reference(site_slice, seed):
    """Strong random evidence supports many parts of any size, which overlap and cross the field's edge."""
    rng = np.random.default_rng(seed)
    sampler = PrototypeSampler(seed)
    # The state that an earlier call leaves in the workspace must have no effect.
    sampler.sample_parts(np.ones(SITE_COUNT, np.float32), NO_PARTS, SamplerBudget(1, 1, 1))
    evidence = np.zeros(SITE_COUNT, np.float32)
    evidence[site_slice] = rng.integers(-60, 61, SITE_COUNT)[site_slice]
    initial_parts = np.array(draw_valid_parts(rng, 3))
    parts, log_posterior = sampler.sample_parts(evidence, initial_parts, SamplerBudget(3, 3, 15))
    parts = list(map(tuple, parts.tolist()))
    assert len(parts) > 3
    assert reference_model.assemble_parts(parts) is not None  # so no two parts occupy one dock
    expected = evidence[render_mask(parts)].sum() + compute_log_prior(parts)
    assert log_posterior == pytest.approx(expected, abs=1e-6)


def test_log_likelihood_matches_equation_5_up_to_constant():
    exemplars = np.random.default_rng(0).random((6, 3, 80, 80)) < 0.4
    evidence = build_visual_evidence(exemplars)
    differences = [
        PrototypeSampler(0).build_prototype(np.array(parts)).compute_log_likelihood(evidence)
        - reference_model.compute_log_likelihood(parts, exemplars)
        for parts in (TRUE_PARTS, [ROOT_PART])
    ]
    assert differences[0] == differences[1]


@np.errstate(over="ignore")  # the generator's integers wrap around, and here it runs as Python
def test_candidates_are_sampled_and_accepted_by_likelihood():
    workspace = np.zeros(1, WORKSPACE_DTYPE)[0]
    gains = [0.0, 1.0, -np.inf, -0.5]
    scores = np.reshape([add_gumbel_noise(workspace, gain) for gain in gains * 5000], (5000, 4))
    choice_rates = np.bincount(scores.argmax(axis=1)) / 5000
    assert choice_rates == pytest.approx(np.exp(gains) / np.exp(gains).sum(), abs=0.02)
    for gain in gains:
        acceptance_rate = np.mean([draw_acceptance(workspace, gain) for _ in range(3000)])
        assert acceptance_rate == pytest.approx(min(np.exp(gain), 1), abs=0.02)


def test_inference_recovers_tree_of_cylinders():
    views = render_views(TRUE_PARTS)
    prototype = PrototypeSampler(1).infer_prototype(build_visual_evidence([views] * 6))
    assert np.mean(prototype.views != views) < 0.005
    assert prototype.cylinders[0].tolist() == [0, 0, 0, 24, 40, 0]


def test_parts_with_weak_evidence_are_pruned():
    evidence = build_visual_evidence([render_views(TRUE_PARTS)])
    assert len(PrototypeSampler(1).infer_prototype(evidence * np.float32(0.1)).parts) == 1
    assert len(PrototypeSampler(1).infer_prototype(evidence).parts) == len(TRUE_PARTS)


def test_revision_increases_posterior_monotonically_and_recovers_parts():
    views = render_views(TRUE_PARTS)
    evidence = build_visual_evidence([views])
    prototype = None
    log_posteriors = []
    for seed in range(40):
        prototype = PrototypeSampler(seed).revise_prototype(prototype, evidence, step_count=8)
        log_posteriors.append(prototype.compute_log_posterior(evidence))
    assert log_posteriors == sorted(log_posteriors)
    assert np.mean(prototype.views != views) < 0.01
