"""A fitted scenario's predictive checks and model discrepancy in words, with names as the user types them."""

from collections.abc import Iterator, Sequence

from sim.core.errors import format_option, format_removal_option
from sim.core.formatting import format_number, format_quantity, join_with_and
from sim.planning.pilot_columns import compute_natural_effects
from sim.scenario.checks import EffectPrediction
from sim.scenario.origin_record import resolve_origins
from sim.scenario.schema import Scenario

CHANGED_VALUES_NOTE = "The check is of the scenario as it was fitted, and does not cover values set since."

MISMATCH_NOTES = {
    None: "",
    "direction": ", but two levels differed in the opposite direction in the pilot",
    "spread": ", but it varied far more between the pilot's participants than between simulated ones",
}


def find_unreproduced_tests(scenario: Scenario, test_names: Sequence[str]) -> list[str]:
    """Return those of `test_names` whose effect in the pilot is inconsistent with its prediction."""
    predictions = {name: scenario.get_effect_prediction(name) for name in test_names}
    return [name for name, prediction in predictions.items() if prediction and not prediction.is_consistent]


def find_unchecked_tests(scenario: Scenario, test_names: Sequence[str]) -> list[str]:
    """Return those of `test_names` that have no check, although `scenario` has a fitted effect."""
    if scenario.uncertainty and scenario.uncertainty.smallest_effect:
        return []
    is_fitted = any(origin.kind == "fitted" for origin in resolve_origins(scenario).values())
    if not is_fitted and scenario.checks is None:
        return []
    return [name for name in test_names if scenario.get_effect_prediction(name) is None]


def has_unchecked_values(scenario: Scenario) -> bool:
    """Return whether `scenario` has checks, and also values that the user may have changed after them."""
    if scenario.pilot_checks is None:
        return False
    return any(origin.kind == "changed" for origin in resolve_origins(scenario).values())


def format_prediction(scenario: Scenario, test_name: str, prediction: EffectPrediction) -> str:
    """Return a clause with the pilot's and the predicted effect in the `prediction` of `test_name`."""
    scale, values = compute_natural_effects(scenario, test_name, prediction)
    mismatch_note = MISMATCH_NOTES[prediction.mismatch]
    observed, predicted, low, high = map(format_number, values)
    return (
        f"the {scale.noun} was {format_quantity(observed, scale.unit)} in the pilot, against a predicted "
        f"{format_quantity(predicted, scale.unit)} (95% interval {low} to {high}){mismatch_note}"
    )


def describe_mean_squared_z(scenario: Scenario) -> Iterator[str]:
    """Yield a sentence with the mean squared z, with and without any correction, if `scenario` has one."""
    checks = scenario.pilot_checks
    if scenario.checks is None or checks is None or checks.mean_squared_z is None:
        return
    value_text = format_number(checks.mean_squared_z)
    if scenario.discrepancy and scenario.checks.mean_squared_z is not None:
        value_text += f" with the correction and {format_number(scenario.checks.mean_squared_z)} without it"
    yield (
        "Over the contrasts between the pilot's stimuli, the mean squared z of the model's errors was "
        f"{value_text}."
    )


def describe_correction(scenario: Scenario) -> Iterator[str]:
    """Yield a sentence on the correction for model discrepancy, if `scenario` has one."""
    if scenario.discrepancy:
        null_note = "; the correction is absent under the null hypothesis" if scenario.null_hypothesis else ""
        yield (
            "The simulated mean responses were corrected towards the pilot's for model discrepancy (Kennedy "
            f"and O'Hagan, 2001){null_note}."
        )


def describe_pilot_checks(scenario: Scenario, test_names: Sequence[str]) -> list[str]:
    """Return lines on the check of each of `test_names`, and on any correction for model discrepancy."""
    lines = []
    for name in test_names:
        if prediction := scenario.get_effect_prediction(name):
            verdict = "passed" if prediction.is_consistent else "failed"
            clause = format_prediction(scenario, name, prediction)
            lines.append(f"The pilot check of {name} {verdict}: {clause}.")
    if unchecked_tests := find_unchecked_tests(scenario, test_names):
        lines.append(f"Not checked against the pilot: {join_with_and(unchecked_tests)}.")
    sentences = [*describe_correction(scenario), *describe_mean_squared_z(scenario)]
    if scenario.pilot_checks and not scenario.discrepancy:
        sentences.append("No correction for model discrepancy is in force.")
    return [*lines, " ".join(sentences)] if sentences else lines


def describe_unreproduced_tests(test_names: Sequence[str]) -> str:
    """Return the advice on `test_names`, whose effects in the pilot the scenario does not reproduce."""
    return (
        f"The fitted scenario does not reproduce the pilot's effect in {join_with_and(test_names)}, so that "
        "power may be far from the real one. Fit again with another observer or other free keys, or fit the "
        f"table without a scenario; or choose the effect yourself with {format_option('set')}, and remove "
        f"the checks with {format_removal_option('checks')}."
    )
