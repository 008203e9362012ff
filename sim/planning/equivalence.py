"""The false-positive rate of an equivalence test, which is highest with the true difference at a bound."""

import math

import numpy as np
from scipy.special import stdtr

from sim.core.arrays import FloatArray
from sim.planning.population_effect import estimate_mean
from sim.planning.rate_designs import RateOutcomes
from sim.scenario.schema import Scenario
from sim.simulation.outcomes import DEGREES_OF_FREEDOM, EFFECT, P_VALUE, SIGNIFICANT, STANDARD_ERROR


def add_least_favourable_outcomes(
    scenario: Scenario, test_names: list[str], alpha: float, outcomes: RateOutcomes
) -> RateOutcomes:
    """Return `outcomes` with any studies of the null scenario under "null", besides "false_positives".

    `outcomes` has an array [study, size, test, field] by rate name. Under "false_positives", an equivalence
    test gets as many of the scenario's own studies instead, shifted to its bound: a null scenario far beyond
    the bound would give even an invalid test a rate of 0.
    """
    if "false_positives" not in outcomes:
        return outcomes
    least_favourable = outcomes["false_positives"].copy()
    study_count, size_count, *_ = least_favourable.shape
    for test_index, test_name in enumerate(test_names):
        bound = scenario.get_test_step(test_name).get_hypothesis().equivalence_bound
        if bound is None:
            continue
        for size_index in range(size_count):
            test_outcomes = outcomes["power"][:study_count, size_index, test_index].astype(float)
            least_favourable[:, size_index, test_index] = _shift_to_bound(test_outcomes, bound, alpha)
    return outcomes | {"null": outcomes["false_positives"], "false_positives": least_favourable}


def _shift_to_bound(outcomes: FloatArray, bound: float, alpha: float) -> FloatArray:
    """Repeat the tests in `outcomes` [study, field] with the mean difference shifted to the nearer bound."""
    mean_difference = estimate_mean(outcomes[:, EFFECT]).mean
    differences = outcomes[:, EFFECT] - mean_difference + math.copysign(bound, mean_difference)
    margins = (bound - np.abs(differences)) / outcomes[:, STANDARD_ERROR]
    p_values = stdtr(outcomes[:, DEGREES_OF_FREEDOM], -margins)
    shifted_outcomes = outcomes.copy()
    shifted_outcomes[:, EFFECT] = differences
    shifted_outcomes[:, P_VALUE] = p_values
    shifted_outcomes[:, SIGNIFICANT] = np.where(np.isnan(p_values), np.nan, p_values < alpha)
    return shifted_outcomes
