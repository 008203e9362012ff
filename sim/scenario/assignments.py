"""Parse the NAME=VALUE arguments of an option."""

from collections.abc import Iterable

from sim.core.errors import InputError


def parse_assignments(option: str, assignments: Iterable[str] | None) -> dict[str, str]:
    """Return the values by name, rejecting a name with two values. `option` is for error messages."""
    values_by_name: dict[str, str] = {}
    for assignment in assignments or []:
        name, separator, value = assignment.partition("=")
        name = name.strip()
        if not (separator and name):
            raise InputError(f"{option} {assignment}: expected NAME=VALUE")
        first_value = values_by_name.setdefault(name, value)
        if first_value != value:
            raise InputError(f"{option} gives {name} twice, as {first_value!r} and {value!r}")
    return values_by_name
