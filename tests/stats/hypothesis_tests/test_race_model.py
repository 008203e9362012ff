from itertools import product

import numpy as np
import pytest
from scipy import stats

from sim.stats.hypothesis_tests.race_model import compute_violations, run_race_model_test


def run_reference_test(violations, signs):
    max_t = stats.ttest_1samp(signs[:, :, None] * violations, 0, axis=1).statistic.max(1)
    observed = stats.ttest_1samp(violations, 0).statistic.max()
    return observed, np.mean(max_t >= observed - 1e-9)


def test_small_sample_p_equals_full_enumeration():
    violations = np.random.default_rng(0).normal(0.3, 1, (3, 9, 4))
    result = run_race_model_test(violations)
    for study, study_violations in enumerate(violations):
        expected = run_reference_test(study_violations, np.array(list(product([1, -1], repeat=9))))
        assert (result.statistic[study], result.p[study]) == pytest.approx(expected)


@pytest.mark.parametrize("participant_count", [16, 60])
def test_large_sample_p_matches_random_sign_flips(participant_count):
    rng = np.random.default_rng(participant_count)
    violations = rng.normal(1 / participant_count**0.5, 1, (participant_count, 4))
    _, p = run_reference_test(violations, rng.choice([1, -1], (20_000, participant_count)))
    assert run_race_model_test(violations[None]).p[0] == pytest.approx(p, abs=0.02)


def test_p_is_invariant_to_participant_order():
    rng = np.random.default_rng(5)
    violations = rng.normal(0.3, 1, (20, 4))
    p = run_race_model_test(np.array([rng.permutation(violations) for _ in range(5)])).p
    assert len(set(p)) == 1


def test_p_is_independent_of_masked_participants_and_other_studies():
    violations = np.random.default_rng(2).normal(0.3, 1, (3, 20, 4))
    mask = np.arange(20) % 5 > 0
    violations[0, ~mask] = violations[1, 1] = np.nan
    result = run_race_model_test(violations, np.array([mask, mask, np.arange(20) < 1]))
    assert result.p[0] == run_race_model_test(violations[:1, mask]).p[0]
    assert np.isnan(result.p[1:]).all()
    assert list(result.undefined) == ["", "a value is missing or infinite", "too few participants"]


def test_violations_match_known_distributions_with_misses():
    uniform_times = (np.arange(3000) + 0.5) / 3000
    second = np.where(np.arange(3000) % 2, uniform_times, np.inf)
    # The distributions are t, t / 2 and 4.5 t, and their mixture is 2 t.
    assert compute_violations(uniform_times, second, uniform_times / 4.5, [0.1, 0.4]) == pytest.approx(
        [0.15, 0.6], abs=0.002
    )
    assert compute_violations(uniform_times, second, uniform_times, [1]) == pytest.approx(-0.5)


@pytest.mark.parametrize("trial_counts", [(40, 40, 40), (60, 60, 20)])
def test_race_on_the_bound_controls_alpha(trial_counts):
    """With opposite finishing times, the faster of two channels meets Miller's bound at every quantile."""
    rng = np.random.default_rng(3)

    def simulate_violations():
        first, second, both = (rng.random(n) for n in trial_counts)
        return compute_violations(first, second, np.minimum(both, 1 - both))

    p = run_race_model_test(np.array([[simulate_violations() for _ in range(10)] for _ in range(600)])).p
    assert 0.02 < np.mean(p <= 0.05) < 0.07
