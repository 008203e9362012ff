"""The bounded maximization of a likelihood."""

import numpy as np
import pytest
from scipy.stats import norm

from sim.fitting.individual.search.optimizer import LikelihoodObjective, maximize_likelihood


def test_optimizer_finds_mean_and_stops_at_bound():
    samples = np.random.default_rng(0).normal(0.3, 2, 200)
    objective = LikelihoodObjective(
        lambda point: norm.logpdf(samples, point[0], 0.5 + point[1]), np.ones(200)
    )
    optimum = maximize_likelihood(objective, np.array([0.9, 0.1]), max_steps=50, tolerance=1e-6)
    assert optimum.point == pytest.approx([samples.mean(), 1], abs=2e-3)
