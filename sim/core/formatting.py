"""Numbers, names and lists as text for messages and reports."""

from collections.abc import Iterable, Sequence
from typing import Any

lazy import numpy as np
lazy import pandas as pd

ATTACHED_UNITS = ("°", "%")  # these follow a number without a space


def format_number(value: Any, digits: int = 3) -> str:
    """Format a table cell: a float to `digits` significant digits, a Boolean as yes or no, NaN as a dash."""
    if pd.isna(value) is True:
        return "–"
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return str(value)
    # A number that rounds to 1,000 or more is written in full, with separators, up to a billion.
    format_spec = ",.0f" if 999.5 <= abs(value) < 1e9 else f".{digits}g"
    text = format(value + 0, format_spec)  # adding 0 turns -0.0 into 0.0
    return text.replace("-", "−")


def format_constant(value: float, digits: int = 8) -> str:
    """Format a number that a scenario gives, to `digits` significant digits and without an exponent."""
    text = np.format_float_positional(value + 0.0, digits, fractional=False, trim="-")
    return text.replace("-", "−")


def format_quantity(number_text: str, unit: str) -> str:
    """Append `unit`, which may be empty, to a formatted number or list of numbers."""
    return number_text + unit if unit in ("", *ATTACHED_UNITS) else f"{number_text} {unit}"


def format_name(name: str) -> str:
    """Replace the underscores in the name of a key or measure with spaces."""
    return name.replace("_", " ")


def format_count(count: int, noun: str, plural: str = "") -> str:
    """Format `count` with `noun`, or with `plural` (by default `noun` + "s") unless it is 1."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {plural or noun + 's'}"


def format_list(items: Iterable[object], max_count: int = 10) -> str:
    """Join the first `max_count` of `items` with commas, and count the remainder: "a, b and 3 more"."""
    texts = [str(item) for item in items]
    joined_text = ", ".join(texts[:max_count])
    if len(texts) > max_count:
        return f"{joined_text} and {len(texts) - max_count:,} more"
    return joined_text


def join_phrases(phrases: Sequence[str], max_count: int | None = None, conjunction: str = "and") -> str:
    """Join `phrases`, including duplicates, as "a, b and c". Those after `max_count` are only counted."""
    if max_count is not None and len(phrases) > max_count:
        phrases = [*phrases[:max_count], format_count(len(phrases) - max_count, "other")]
    *leading_phrases, last_phrase = phrases
    if not leading_phrases:
        return last_phrase
    return f"{', '.join(leading_phrases)} {conjunction} {last_phrase}"


def join_with_and(phrases: Iterable[str]) -> str:
    """Join the distinct `phrases`, of which there is at least one, as "a, b and c"."""
    return join_phrases(list(dict.fromkeys(phrases)))
