"""The arrays of Ernst's (2007) figures."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim.participants.cues.theory import (
    coupling_prior,
    densities,
    discrimination_map,
    map_estimate,
    robustness,
)

POSITIVE_FLOATS = st.floats(0.05, 50)


@given(POSITIVE_FLOATS, POSITIVE_FLOATS, POSITIVE_FLOATS, POSITIVE_FLOATS, st.sampled_from([1, -1]))
def test_map_estimate_matches_equation_4(across, along, visual_sd, haptic_sd, sign):
    rotation = np.array([[1, sign], [-sign, 1]]) / np.sqrt(2)
    prior = rotation.T @ np.diag([along, across]) @ rotation
    precision = np.diag([visual_sd**-2, haptic_sd**-2])
    covariance = np.linalg.inv(precision + np.linalg.inv(prior))
    result = map_estimate([1.5, -2], coupling_prior(across, along, sign), (visual_sd, haptic_sd))
    assert result.s_map == pytest.approx(covariance @ precision @ [1.5, -2], abs=1e-9)
    assert result.covariance == pytest.approx(covariance, abs=1e-9)


def test_posterior_density_is_likelihood_times_prior():
    independent, partial, fused = (densities(coupling_prior(across)) for across in (np.inf, 1, 0))
    product = partial.likelihood * partial.prior
    assert partial.posterior == pytest.approx(product / product.max(), abs=0.005)
    row, column = np.unravel_index(product.argmax(), product.shape)
    assert partial.axis[[column, row]] == pytest.approx(partial.s_map, abs=0.06)
    assert independent.s_map == pytest.approx(independent.stimulus, abs=1e-4)
    assert fused.s_map == pytest.approx([0.2 * -2 + 0.8 * 2] * 2, abs=1e-4)


def test_discrimination_map_has_metamers_only_under_full_fusion():
    independent, partial, fused = (
        discrimination_map(coupling_prior(across), trials=4000).correct for across in (np.inf, 1, 0)
    )
    assert independent == pytest.approx(independent[::-1], abs=0.04)
    assert np.fliplr(fused).diagonal() == pytest.approx(1 / 3, abs=0.025)
    assert independent[14, 6] > partial[14, 6] + 0.05 > fused[14, 6] + 0.1
    assert fused[14, 14] == pytest.approx(1 - 2 / 3 * np.exp(-1), abs=0.04)  # √2 JNDs from the standard


def test_fusion_decreases_with_asynchrony():
    result = robustness(coupling_prior(0.25, sign=-1), [0, 0.2, 2], window_s=0.2)
    assert result.across == pytest.approx([0.25, 1.25, 100.25], abs=1e-6)
    assert result.fusion == pytest.approx(1 / (1 + result.across), abs=1e-6)
