"""Number formats of APA style."""

import numpy as np

from sim.stats.alternatives import Alternative

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def format_apa_fraction(value: float, digits: int = 2) -> str:
    """Format a quantity that cannot exceed 1, without a leading zero."""
    return f"{value:z.{digits}f}".replace("0.", ".", 1)


def format_apa_p(p: float, alternative: Alternative = "two-sided") -> str:
    """Format a p value as `p = .023`, and name the direction of a one-sided `alternative`."""
    if p < 0.001:
        text = "p < .001"
    elif p > 0.999:
        text = "p > .999"
    else:
        text = f"p = {format_apa_fraction(p, 3)}"
    return text if alternative == "two-sided" else f"one-sided ({alternative}) {text}"


def format_apa_df(df: float) -> str:
    """Format degrees of freedom with two decimals, or with none if they are an integer."""
    return f"{df:.2f}".removesuffix(".00")


def format_apa_value(value: float) -> str:
    """Format a quantity in the user's units, which may have any magnitude.

    It has two decimals from 1 upwards, and three significant digits below 1. A nonzero magnitude below 1e-4,
    or from 1e9, is in scientific notation.
    """
    if not np.isfinite(value):
        return f"{value}".replace("inf", "∞")
    if value and not 1e-4 <= abs(value) < 1e9:
        mantissa, exponent = f"{value:.2e}".split("e")
        return f"{mantissa} × 10{str(int(exponent)).translate(_SUPERSCRIPTS)}"
    return f"{value:.2f}" if abs(value) >= 1 else f"{value:#.3g}"
