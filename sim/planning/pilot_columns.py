"""The columns of a power table that repeat the predictive checks of a fitted scenario."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sim.introspection.analysis_context import build_analysis_context
from sim.protocols.analysis.measure_difference import EffectScale
from sim.scenario.checks import EffectPrediction
from sim.scenario.schema import Scenario

# Each has the pilot's effect, the predicted one, and the limits of the prediction interval.
EFFECT_COLUMNS = ("pilot_effect", "pilot_predicted", "pilot_low", "pilot_high")
RATIO_COLUMNS = ("pilot_ratio", "pilot_ratio_predicted", "pilot_ratio_low", "pilot_ratio_high")
SUMMARY_COLUMNS = ("pilot_consistent", "mean_squared_z", "uncorrected_mean_squared_z")
PILOT_COLUMNS: tuple[str, ...] = (*EFFECT_COLUMNS, *RATIO_COLUMNS, *SUMMARY_COLUMNS)


def build_pilot_columns(scenario: Scenario, test_name: str) -> dict[str, Any]:
    """Return the check of the test `test_name` by column, or no column if `scenario` has no checks.

    The effects are NaN if the test is unchecked. A logarithm also has `RATIO_COLUMNS`.
    """
    checks = scenario.pilot_checks
    if checks is None or scenario.checks is None:
        return {}
    columns: dict[str, Any] = dict.fromkeys([*EFFECT_COLUMNS, "pilot_consistent"], math.nan)
    if prediction := scenario.get_effect_prediction(test_name):
        columns |= zip(EFFECT_COLUMNS, _list_effects(prediction), strict=True)
        columns["pilot_consistent"] = int(prediction.is_consistent)
        scale, natural_effects = compute_natural_effects(scenario, test_name, prediction)
        if scale.is_logarithmic:
            columns |= zip(RATIO_COLUMNS, natural_effects, strict=True)
    columns["mean_squared_z"] = _to_cell(checks.mean_squared_z)
    if scenario.discrepancy:
        columns["uncorrected_mean_squared_z"] = _to_cell(scenario.checks.mean_squared_z)
    return columns


def build_joint_pilot_columns(scenario: Scenario, test_names: Sequence[str]) -> dict[str, Any]:
    """Return the columns of a design in which all of `test_names` must succeed.

    Several tests have only `SUMMARY_COLUMNS`. `pilot_consistent` is 0 if any check fails, and else NaN if any
    test is unchecked.
    """
    test_rows = [build_pilot_columns(scenario, name) for name in test_names]
    if len(test_rows) == 1 or not test_rows[0]:
        return test_rows[0]
    verdicts = [row["pilot_consistent"] for row in test_rows]
    columns = {name: value for name, value in test_rows[0].items() if name in SUMMARY_COLUMNS}
    return columns | {"pilot_consistent": 0 if 0 in verdicts else math.prod(verdicts)}


def compute_natural_effects(
    scenario: Scenario, test_name: str, prediction: EffectPrediction
) -> tuple[EffectScale, list[float]]:
    """Return the scale of the test `test_name`, and the `EFFECT_COLUMNS` of its `prediction` on it."""
    scale = scenario.get_test_step(test_name).get_effect_scale(build_analysis_context(scenario), test_name)
    effects = _list_effects(prediction)
    with np.errstate(over="ignore"):
        return scale, np.exp(effects).tolist() if scale.is_logarithmic else effects


def _list_effects(prediction: EffectPrediction) -> list[float]:
    """Return the values of `EFFECT_COLUMNS` in `prediction`."""
    return [prediction.observed, prediction.predicted, prediction.low, prediction.high]


def _to_cell(value: float | None) -> float:
    """Return `value`, or NaN if it is None."""
    return math.nan if value is None else value
