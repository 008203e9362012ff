"""Comparisons of two analyses. Each yields a message for every difference."""

import numpy as np

from tests.validation.presentation import Presentation

LOCATION_MEASURES = ["pse", "pss", "order_pss"]
WIDTH_MEASURES = ["threshold", "jnd", "window", "sd", "error", "aftereffect"]
TOLERANCE = 2e-3  # relative; fits stop within 4.5e-4 standard errors, and a fault shows at 1e-2 or more
MIN_P = 1e-12


def is_close(actual, expected):
    """Return whether two numbers or arrays of magnitude near 1 agree, counting NaN as equal to NaN."""
    if np.shape(actual) != np.shape(expected):
        return False
    return np.allclose(actual, expected, rtol=TOLERANCE, atol=TOLERANCE / 10, equal_nan=True)


def is_p_close(actual, expected):
    return is_close(np.log(np.maximum(actual, MIN_P)), np.log(np.maximum(expected, MIN_P)))


def normalize_measures(measures, presentation=None):
    """Return the sorted defined values by participant and measure, on the unshifted and unscaled stimuli."""
    presentation = presentation or Presentation()
    values = measures["value"].astype(float)
    is_location = measures["measure"].isin(LOCATION_MEASURES)
    is_scaled = is_location | measures["measure"].isin(WIDTH_MEASURES)
    values = values.mask(is_scaled, values / presentation.scale)
    values = values.mask(is_location, values - presentation.shift).dropna()
    grouped = values.groupby([measures["participant"], measures["measure"]], observed=True)
    return {key: np.sort(group.to_numpy()) for key, group in grouped}


def compare_measures(actual, expected):
    """Compare two results of `normalize_measures`, and name the first difference."""
    for key in sorted(actual.keys() | expected.keys()):
        if key not in actual or key not in expected or not is_close(actual[key], expected[key]):
            yield f"{key[1]} of {key[0]} is {actual.get(key)}, expected {expected.get(key)}"
            return


def compare_tests(actual, expected, scale_ratio=1.0):
    """Compare two tables of tests. An effect may differ by its sign and by `scale_ratio`."""
    if sorted(actual.index) != sorted(expected.index):
        yield f"the tests are {list(actual.index)}, expected {list(expected.index)}"
        return
    for name, expected_test in expected.iterrows():
        test = actual.loc[name]
        if test["n"] != expected_test["n"] or not is_p_close(test["p"], expected_test["p"]):
            yield (
                f"{name} has p = {test['p']:.4g} with n = {test['n']}, "
                f"expected {expected_test['p']:.4g} with {expected_test['n']}"
            )
        elif not any(
            is_close(abs(test["effect"]) / ratio, abs(expected_test["effect"])) for ratio in (1, scale_ratio)
        ):
            yield f"{name} has the effect {test['effect']:.4g}, expected ±{expected_test['effect']:.4g}"
