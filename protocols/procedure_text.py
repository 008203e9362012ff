"""The phrases that the procedures of all protocols share: values with units, names and feedback."""

from collections.abc import Iterable, Sequence

import numpy as np

from sim.core.formatting import format_constant, format_quantity, join_phrases
from sim.core.labels import Labels

MAX_LISTED_EVEN_VALUES = 10  # more are given as a range with a step
MAX_LISTED_VALUES = 24
MAX_LISTED_NAMES = 16
MAX_DESCRIBED_VARIANTS = 8  # distinct phases, tasks or groups
FEEDBACK_PHRASES = {
    "correctness": "with right-or-wrong feedback",
    "label": "with the correct answer as feedback",
    "none": "without feedback",
}


def format_value(value: float, unit: str = "") -> str:
    """Format `value`, followed by any `unit`."""
    return format_quantity(format_constant(value), unit)


def format_values(values: float | Sequence[float], unit: str = "") -> str:
    """List `values` in ascending order, or if they are many, give their range and spacing."""
    ascending = np.sort(np.atleast_1d(values).astype(float))
    value_count = len(ascending)
    if value_count > MAX_LISTED_EVEN_VALUES:
        range_text = f"{format_value(ascending[0])} to {format_value(ascending[-1], unit)}"
        steps = np.diff(ascending)
        if steps[0] and np.allclose(steps, steps[0], rtol=1e-6, atol=0):
            return f"{range_text} in steps of {format_value(steps.mean(), unit)}"
        if value_count > MAX_LISTED_VALUES:
            step_range = f"{format_value(steps.min())} to {format_value(steps.max(), unit)}"
            return f"{range_text} ({value_count:,} values, in uneven steps of {step_range})"
    return format_quantity(join_phrases([format_constant(value) for value in ascending]), unit)


def quote_name(name: object, labels: Labels) -> str:
    """Return the label of `name` in quotation marks, since a name such as `both` could be misread."""
    return f"“{labels.format_name(name)}”"


def quote_names(names: Iterable[object], labels: Labels) -> str:
    """Return a list of the quoted labels of `names`, of which at most `MAX_LISTED_NAMES` are given."""
    return join_phrases([quote_name(name, labels) for name in names], MAX_LISTED_NAMES)


def format_named(noun: str, names: Sequence[object], labels: Labels) -> str:
    """Return a phrase such as "the phases “pretest” and “posttest”" for the singular `noun` and `names`."""
    return f"the {noun}{'s' if len(names) > 1 else ''} {quote_names(names, labels)}"
