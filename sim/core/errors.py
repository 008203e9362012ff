"""The exception for invalid input, and the parts of its messages."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from numbers import Integral

_uses_flag_names = ContextVar("uses_flag_names", default=False)


class InputError(ValueError):
    """A scenario, data file or argument is invalid. The message names the cause.

    The command line prints it and exits with status 2. Any other `ValueError` is a programming error.
    """


@contextmanager
def use_flag_names() -> Iterator[None]:
    """Make `format_option` return command-line flags within the block."""
    token = _uses_flag_names.set(True)
    try:
        yield
    finally:
        _uses_flag_names.reset(token)


def format_option(parameter: str, value: object = None) -> str:
    """Format a command's `parameter`, with `value` if given, in the caller's syntax.

    For example, `--budget-hours 30` on the command line and `budget_hours=30` in Python.
    """
    if _uses_flag_names.get():
        flag = "--" + parameter.replace("_", "-")
        return flag if value is None or value is True else f"{flag} {value}"
    return f"`{parameter}`" if value is None else f"`{parameter}={value!r}`"


def format_removal_option(key: str) -> str:
    """Format the override that sets the scenario's `key` to null, in the caller's syntax."""
    return format_option("set", f"{key}=null" if _uses_flag_names.get() else {key: None})


def validate_index(parameter: str, index: object) -> None:
    """Raise an `InputError` that names `parameter` unless `index` is an integer of at least 0."""
    if isinstance(index, bool) or not isinstance(index, Integral) or int(index) < 0:
        raise InputError(f"`{parameter}` must be an integer of at least 0, not {index!r}")


def suggest_name(name: str, valid_names: Iterable[str]) -> str:
    """Return the end of a message about the unknown `name`: its closest match, or else all `valid_names`."""
    names_by_lowercase = {valid_name.lower(): valid_name for valid_name in valid_names}
    matches = get_close_matches(name.lower(), names_by_lowercase, n=1)
    if matches:
        return f"did you mean {names_by_lowercase[matches[0]]!r}?"
    return f"choose from {', '.join(names_by_lowercase.values())}"
