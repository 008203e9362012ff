"""The search, on z tests whose power has a closed form."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr
from scipy.stats import binom

from sim.planning.design_search import DesignSearch
from sim.planning.design_space import build_key_axes, build_size_axis
from sim.planning.gaussian_process import GaussianProcess
from sim.planning.power_surrogate import DesignEvaluation

STUDY_COUNT = 6000


def compute_effect(trials, conflict=4.0):
    return conflict / 4 * np.exp(1 - conflict / 4) / np.sqrt(1 + 30 / trials)


def run_z_test_search(vary, n=(4, 200), budget=None, seed=0):
    """Return a finished search, and the true power and cost of every design."""
    axes = [build_size_axis(n), *build_key_axes(vary, lambda key, _: key == "protocol.conflict")]
    rng = np.random.default_rng(seed)

    def evaluate_requests(requests, study_count):
        for point, size_indices in requests:
            values = [axis.values[index] for axis, index in zip(axes[1:], point, strict=True)]
            sizes = np.take(axes[0].values, size_indices)
            noise_sums = (
                rng.standard_normal((study_count, len(size_indices))) * np.sqrt(np.diff(sizes, prepend=0))
            ).cumsum(axis=1)
            hours = np.tile(sizes * (0.5 + values[0] / 20), (study_count, 1))
            yield DesignEvaluation(
                point,
                size_indices,
                noise_sums + compute_effect(*values) * sizes > 1.96 * np.sqrt(sizes),
                hours,
                hours,
            )

    search = DesignSearch(axes, 0.8, budget, seed)
    search.run_search(evaluate_requests, STUDY_COUNT)
    sizes, *key_values = np.meshgrid(*(axis.values for axis in axes), indexing="ij")
    return (
        search,
        ndtr(compute_effect(*key_values) * np.sqrt(sizes) - 1.96),
        sizes * (0.5 + key_values[0] / 20),
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "vary",
    [
        {"protocol.trials": (2, 100)},
        {"protocol.trials": [2, 20, 100]},
        {"protocol.trials": (5, 80), "protocol.conflict": (0.5, 12)},
    ],
)
def test_selected_design_is_near_target_and_cheapest(vary):
    search, power, cost = run_z_test_search(vary)
    selected_design = search.select_design()
    assert power[selected_design] == pytest.approx(0.8, abs=0.02)
    assert cost[selected_design] <= 1.05 * cost[power >= 0.8].min()
    assert sum(len(evaluation.successes) for evaluation in search.evaluations) <= STUDY_COUNT
    for alternative in search.find_alternatives(selected_design):
        assert power[alternative] > 0.77 and cost[alternative] <= 1.06 * cost[selected_design]


def test_budget_is_respected_and_power_is_near_best():
    search, power, cost = run_z_test_search({"protocol.trials": (2, 100)}, budget=25)
    assert cost[search.select_design()] <= 25
    assert power[search.select_design()] >= power[cost <= 25].max() - 0.02


def test_unreachable_target_stops_search_early():
    search, power, _ = run_z_test_search({"protocol.trials": (2, 10)}, n=(4, 10))
    assert not search.is_target_reached(search.select_design())
    assert power[search.select_design()] >= power.max() - 0.04
    assert sum(len(evaluation.successes) for evaluation in search.evaluations) < STUDY_COUNT / 2


@pytest.mark.parametrize(("positive_probability", "expected_size"), [(0.99, 6), (0.9, 12), (0.8, 20)])
def test_search_finds_min_size_of_sign_test(positive_probability, expected_size):
    axis = build_size_axis((2, 60))
    rng = np.random.default_rng(1)
    sizes = np.array(axis.values)
    critical_counts = binom.isf(0.025, sizes, 0.5) + 1
    assert sizes[binom.sf(critical_counts - 1, sizes, positive_probability) >= 0.8][0] == expected_size

    def evaluate_requests(requests, study_count):
        for point, size_indices in requests:
            positive_counts = (rng.random((study_count, 60)) < positive_probability).cumsum(axis=1)[
                :, sizes[size_indices] - 1
            ]
            hours = np.tile(sizes[size_indices].astype(float), (study_count, 1))
            yield DesignEvaluation(
                point, size_indices, positive_counts >= critical_counts[size_indices], hours, hours
            )

    search = DesignSearch([axis], 0.8, None, 1)
    search.run_search(evaluate_requests, STUDY_COUNT)
    assert sizes[search.select_design()] == expected_size


def test_gaussian_process_samples_have_its_mean_and_sd():
    rng = np.random.default_rng(2)
    axes = [np.log(np.arange(4.0, 10))[:, None], np.linspace(0, 1, 7)[:, None]]
    observed_indices = np.array([rng.integers(6, size=12), rng.integers(7, size=12)])
    process = GaussianProcess(
        axes,
        observed_indices,
        np.sin(observed_indices[1] / 2) + observed_indices[0] / 9,
        0.01 * np.eye(12) + 0.002,
    )
    samples = np.array([process.draw_sample(rng) for _ in range(600)])
    sds = process.compute_sd(np.indices((6, 7)).reshape(2, -1)).reshape(6, 7)
    np.testing.assert_allclose(samples.std(axis=0), sds, rtol=0.12)
    assert (np.abs(samples.mean(axis=0) - process.mean) < 0.2 * sds).all()


@given(st.integers(-50, 5000), st.integers(0, 5000), st.booleans())
def test_range_axis_includes_bounds_and_increases(low, span, is_integer):
    bounds = (low, low + span) if is_integer else (low / 1000, (low + span) / 1000)
    (axis,) = build_key_axes({"protocol.key": bounds}, lambda *_: not is_integer)
    assert (axis.values[0], axis.values[-1]) == bounds
    assert (np.diff(axis.coordinates[:, 0]) > 0).all()
    assert {type(value) for value in axis.values} == {int if is_integer else float}
