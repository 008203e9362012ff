"""Decide whether a test's own null hypothesis holds under the scenario's `null_hypothesis`.

The rate of significant studies is never consulted: an invalid test must still show its false positives.
"""

from collections.abc import Sequence

import numpy as np

from sim.core.arrays import FloatArray
from sim.core.errors import InputError
from sim.introspection.dry_run import simulate_dry_run
from sim.planning.grid import select_tests
from sim.planning.population_effect import estimate_mean
from sim.planning.rate_designs import load_null_scenario
from sim.scenario.loading import load
from sim.scenario.schema import Scenario
from sim.simulation.checkpoints import compute_scenario_digest
from sim.simulation.outcomes import EFFECT, PAIRWISE_CONTRASTS, SIGN

CONFIDENCE_LEVEL = 0.999
# A null that leaves less of an effect is meant to remove it, so rejections of the remainder count as false.
MIN_REMAINING_FRACTION = 0.5
# Times a value of the null (or 1): enough to multiply a proportional effect by 1 / MIN_REMAINING_FRACTION.
DISPLACEMENT_FACTOR = 3


def describe_remaining_effect(
    scenario: Scenario, test_name: str, effect_outcomes: FloatArray, null_outcomes: FloatArray
) -> str:
    """Describe the true effect that test `test_name` still has under the scenario's `null_hypothesis`.

    Return "" if there may be none. The outcomes are [study, field], of the same studies under the scenario
    and under its null. If the scenario is its own null, `effect_outcomes` are those of
    `find_reference_scenario`, where there is one.
    """
    if declared_reason := scenario.get_null_leaves_reason(test_name):
        return declared_reason

    tested_hypothesis = scenario.get_test_step(test_name).get_hypothesis()
    if tested_hypothesis.equivalence_bound:
        return _describe_remaining_equivalence(null_outcomes[:, EFFECT], tested_hypothesis.equivalence_bound)
    is_effect_unsigned = np.isnan(null_outcomes[:, SIGN]).all()
    if is_effect_unsigned:
        subject = "a difference between two levels"
        alternative = ""
        effect_fields = range(PAIRWISE_CONTRASTS.start, PAIRWISE_CONTRASTS.stop)
    else:
        subject = "its effect"
        alternative = tested_hypothesis.alternative
        effect_fields = range(EFFECT, EFFECT + 1)

    for field_index in effect_fields:
        if not _has_remaining_effect(
            effect_outcomes[:, field_index], null_outcomes[:, field_index], alternative
        ):
            continue
        null_mean, _ = estimate_mean(null_outcomes[:, field_index], CONFIDENCE_LEVEL)
        if _is_null_scenario(scenario):
            return (
                f"{subject} is {null_mean:.3g} although the scenario already is its null "
                "(if that should be 0, `power` is the false-positive rate)"
            )
        scenario_mean, _ = estimate_mean(effect_outcomes[:, field_index], CONFIDENCE_LEVEL)
        return f"{subject} is {scenario_mean:.3g} in the scenario, and {null_mean:.3g} under the null"
    return ""


def _describe_remaining_equivalence(null_effects: FloatArray, bound: float) -> str:
    """Describe the mean of `null_effects` [study] if it is clearly within ±`bound`, or else return "".

    An equivalence test's null hypothesis is a difference beyond `bound`, so it then does not hold.
    """
    null_mean, half_width = estimate_mean(null_effects, CONFIDENCE_LEVEL)
    if abs(null_mean) + min(half_width, bound / 2) < bound:  # the cap allows a verdict from few studies
        return f"the difference under the null, {null_mean:.3g}, is truly within ±{bound:g}"
    return ""


def find_reference_scenario(
    scenario: Scenario, test_names: list[str], variants: Sequence[Scenario]
) -> Scenario | None:
    """If `scenario` equals its own null scenario, return a similar one that has an effect, or else None.

    A null scenario has the overrides in `null_hypothesis`, which remove the effect. The result is the last of
    `variants` whose null scenario is `scenario`. Failing that, it is `scenario` with the numbers in its
    `null_hypothesis` increased, provided that this is valid and has the tests `test_names`.
    """
    if not _is_null_scenario(scenario):
        return None
    scenario_digest = compute_scenario_digest(scenario)
    for variant in reversed(variants):
        if not _is_null_scenario(variant) and _compute_null_digest(variant) == scenario_digest:
            return variant
    displaced_values = {
        scenario_key: null_value + DISPLACEMENT_FACTOR * (abs(null_value) or 1)
        for scenario_key, null_value in scenario.null_hypothesis.items()
        if type(null_value) in (int, float)
    }
    if not displaced_values:
        return None
    try:
        reference = load(scenario, set=displaced_values)
        select_tests(reference, test_names)
        simulate_dry_run(reference)
    except InputError:  # a displaced value is out of its range
        return None
    return reference


def _has_remaining_effect(scenario_effects: FloatArray, null_effects: FloatArray, alternative: str) -> bool:
    """Return whether the mean of `null_effects` [study] is nonzero, and the null removes little of it.

    The arrays hold the effects of the same studies with and without the null hypothesis applied.
    `alternative` is "greater" or "less" for a one-sided test; any other value means either sign.
    """
    scenario_mean, _ = estimate_mean(scenario_effects, CONFIDENCE_LEVEL)
    null_mean, null_half_width = estimate_mean(null_effects, CONFIDENCE_LEVEL)
    mean_change, change_half_width = estimate_mean(null_effects - scenario_effects, CONFIDENCE_LEVEL)
    tested_effect = {"greater": null_mean, "less": -null_mean}.get(alternative, abs(null_mean))
    is_mostly_retained = tested_effect >= MIN_REMAINING_FRACTION * abs(scenario_mean)
    is_unchanged = abs(mean_change) <= change_half_width
    return tested_effect > null_half_width and (is_mostly_retained or is_unchanged)


def _is_null_scenario(scenario: Scenario) -> bool:
    """Return whether applying its `null_hypothesis` leaves `scenario` unchanged.

    `null_hypothesis` holds the overrides, by scenario key, that remove the effect under study.
    """
    return compute_scenario_digest(scenario) == _compute_null_digest(scenario)


def _compute_null_digest(scenario: Scenario) -> str:
    """Return the digest of `scenario` with the overrides that remove its effect (`null_hypothesis`)."""
    return compute_scenario_digest(load_null_scenario(scenario))
