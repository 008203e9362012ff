"""The tolerances of a run's numbers, for a rerun on another processor or with other library versions."""

import numpy as np
import pandas as pd

from sim.core.arrays import FloatArray
from sim.scenario.schema import Scenario
from sim.stats.psychometric.kernels.newton import FIT_TOLERANCE

ROUNDING_TOLERANCE = 1e-6
"""Relative, for every number."""
ZERO_TOLERANCE = 1e-12
"""Absolute, for a number that is 0 up to rounding. It is scaled down in a column of numbers below 1."""
# A protocol may set any other column of trials.csv from a fit, as Ernst's sets `level`.
UNFITTED_TRIAL_COLUMNS = ("block", "trial", "onset_s", "response", "rt_s")
# The measure that gives the width of a psychometric curve, by the measure that gives its centre.
CURVE_WIDTH_MEASURES = {"pse": "threshold", "pss": "window", "order_pss": "jnd"}


def compute_tolerances(scenario: Scenario, table_name: str, table: pd.DataFrame, column: str) -> FloatArray:
    """Return the absolute tolerance of each cell in `column` of `table`, to compare a run with its rerun.

    `table` is the rerun's table `table_name`, with cells of categorical text. `FIT_TOLERANCE` is in standard
    errors, so for a number that comes from a fit it is multiplied by an approximate standard error.
    """
    values = parse_numbers(table, column)
    magnitudes = np.abs(values)
    fit_tolerances: FloatArray | float = 0.0
    if table_name == "tests" and column != "n":
        fit_tolerances = _compute_test_tolerances(scenario, table, column, magnitudes)
    elif table_name == "measures" and column == "value":
        fit_tolerances = FIT_TOLERANCE * _compute_measure_scales(table, magnitudes)
    elif table_name == "trials" and column not in UNFITTED_TRIAL_COLUMNS:
        stimulus_range = np.fmax.reduce(values) - np.fmin.reduce(values)  # the origin may lie far outside it
        fit_tolerances = FIT_TOLERANCE * np.fmin(magnitudes, stimulus_range)
    tolerances = np.fmax(fit_tolerances, ROUNDING_TOLERANCE * magnitudes)
    if table_name == "tests" and column in ("p", "bf10"):  # these can be meaningful far below ZERO_TOLERANCE
        return tolerances
    # The largest magnitude if that is between 0 and 1, and otherwise 1: levels may be in nanometres.
    column_scale = min(np.nan_to_num(magnitudes).max(initial=0), 1) or 1
    return np.asarray(tolerances + ZERO_TOLERANCE * column_scale)


def parse_numbers(table: pd.DataFrame, column: str) -> FloatArray:
    """Return a categorical column as floats, with NaN where it holds other text."""
    categories = pd.to_numeric(table[column].cat.categories.to_numpy(), errors="coerce")
    return np.asarray(categories, float)[table[column].cat.codes]


def _compute_test_tolerances(
    scenario: Scenario, tests: pd.DataFrame, column: str, magnitudes: FloatArray
) -> FloatArray:
    """Scale the tolerance of each test's fits, which is in standard errors, to the units of `column`.

    `tests` is the table with a row per test, and `magnitudes` are the absolute values in its `column`.
    """
    test_tolerances = [scenario.get_test_step(name).get_fit_tolerance() for name in scenario.tests]
    match column:
        case "statistic" | "ln_bf10":
            scales = np.fmax(magnitudes, 1)
        case "p" | "bf10":  # their logarithms grow like the squared statistic
            scales = magnitudes * np.fmax(np.abs(np.log(magnitudes)), 1)
        case "effect":  # its standard error is about effect / statistic
            statistics = np.abs(parse_numbers(tests, "statistic"))
            scales = magnitudes / np.where(statistics > 0, np.fmin(statistics, 1), 1)
        case _:
            scales = magnitudes
    return np.asarray(np.maximum(test_tolerances, FIT_TOLERANCE) * scales)


def _compute_measure_scales(measures: pd.DataFrame, magnitudes: FloatArray) -> FloatArray:
    """Return an upper estimate of each measure's standard error.

    `measures` is the long-format table, and `magnitudes` are its absolute values. The standard error of a
    usable threshold is at most the threshold itself, and that of a psychometric curve's centre about the
    curve's width. Another measure may lie near 0, so its median magnitude over the participants is the
    minimum.
    """
    factors = [column for column in measures if column not in ("participant", "measure", "value")]
    table = measures.assign(value=magnitudes)
    medians = table.groupby(["measure", *factors], observed=True)["value"].transform("median")
    scales = np.fmax(magnitudes, medians.to_numpy(float))
    for centre_name, width_name in CURVE_WIDTH_MEASURES.items():
        widths = table["value"].where(table["measure"] == width_name)
        curve_keys = [table[column] for column in ("participant", *factors)]
        curve_widths = widths.groupby(curve_keys, observed=True).transform("max")
        scales = np.where((table["measure"] == centre_name) & curve_widths.notna(), curve_widths, scales)
    return np.asarray(scales)
