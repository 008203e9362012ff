"""Go/no-go data, in which an empty cell is a response and not a missing value."""

import numpy as np

from sim.core.arrays import FloatArray, IntArray
from sim.core.errors import InputError, format_option

MIN_OMITTED_FRACTION = 0.05
"""With fewer omissions beside a single response value, they are taken as timeouts."""
MAX_TIMEOUT_FRACTION = 0.15
"""Beside several response values, timeouts explain this fraction of omissions."""
MAX_STRAY_RATIO = 0.2
"""Other keys are stray up to this ratio to both the modal response and the unexplained omissions."""


def count_nonmodal_responses(responses: IntArray | FloatArray) -> int:
    """Return the number of `responses` that differ from the most frequent one."""
    return len(responses) - int(np.unique_counts(responses).counts.max(initial=0))


def is_go_no_go(response_codes: IntArray, *, allow_stray_keys: bool = True) -> bool:
    """Return whether the responses have one value, stray keys aside, while many are missing (code -1).

    That suggests a go/no-go task, in which an empty cell is the second response. Stray keys are a few
    responses with other values, which are tolerated only if `allow_stray_keys`.
    """
    recorded_codes = response_codes[response_codes >= 0]
    if not len(recorded_codes):
        return False
    omitted_count = len(response_codes) - len(recorded_codes)
    stray_count = count_nonmodal_responses(recorded_codes)
    if not stray_count:
        return omitted_count > max(MIN_OMITTED_FRACTION * len(response_codes), 1)
    unexplained_count = omitted_count - MAX_TIMEOUT_FRACTION * len(response_codes)
    modal_count = len(recorded_codes) - stray_count
    return allow_stray_keys and stray_count <= MAX_STRAY_RATIO * min(unexplained_count, modal_count)


def format_go_no_go_error(column_name: str) -> str:
    """Return the error message for go/no-go responses in `column_name`."""
    return (
        f"{column_name} has one value, apart from any stray keys, and is empty on other trials, as in a "
        "go/no-go task. Without those trials the result would be wrong; give empty cells a value, as in "
        f"{format_option('recode', f'{column_name}=space:1,:0')} (or None:0 where they hold None)"
    )


def validate_omissions(
    table_title: str, column_name: str, response_codes: IntArray, *, allow_stray_keys: bool = True
) -> None:
    """Raise if the missing cells of `column_name` seem to represent a second response.

    `response_codes` has a code for each row's value, or -1 if it is missing. With `allow_stray_keys`, a few
    responses may differ from the most frequent one.
    """
    if is_go_no_go(response_codes, allow_stray_keys=allow_stray_keys):
        raise InputError(f"{table_title}: {format_go_no_go_error(column_name)}")
