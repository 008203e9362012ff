"""Format pydantic's validation errors with the keys, files and lines of the scenario."""

import re
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from sim.core.errors import suggest_name
from sim.scenario.yaml_io import KeyPath, SourceLocations

MAX_REPORTED_ERRORS = 10


def format_validation_error(error: ValidationError, data: Any, locations: SourceLocations) -> str:
    """Return one line per distinct error in `data`, of the form "location: key: message"."""
    lines = dict.fromkeys(_format_error_line(details, data, locations) for details in error.errors())
    return "\n".join(list(lines)[:MAX_REPORTED_ERRORS])


def _format_error_line(details: ErrorDetails, data: Any, locations: SourceLocations) -> str:
    """Format one error. The key is omitted if the location, such as an override, already ends with it."""
    key_path = _get_key_path(details, data)
    location = _find_location(key_path, locations)
    key = ".".join(key_path)
    if location.endswith(f" {key}"):
        key = ""
    return ": ".join(filter(None, (location, key, _format_message(details))))


def _find_location(key_path: KeyPath, locations: SourceLocations) -> str:
    """Return the source location, such as "study.yaml, line 4", that best matches `key_path`.

    It is that of the key itself, else of the last key under it, else of its nearest section, else "".
    """
    descendants = [path for path in locations if path[: len(key_path)] == key_path]
    ancestors = [key_path[:length] for length in reversed(range(len(key_path)))]
    for path in (key_path, *descendants[-1:], *ancestors):
        if path in locations:
            return locations[path]
    return ""


def _get_key_path(details: ErrorDetails, data: Any) -> KeyPath:
    """Return the error's path through `data`, without the tags that pydantic adds for a union's members."""
    names = []
    for name in details["loc"]:
        is_key = isinstance(data, dict) and name in data
        is_index = isinstance(data, list) and isinstance(name, int) and name < len(data)
        if is_key or is_index:
            names.append(str(name))
            data = data[name]
    if details["type"] == "missing":
        names.append(str(details["loc"][-1]))
    if details["type"] == "unknown_key":
        names.append(str(details["ctx"]["key"]))
    return tuple(names)


def _format_message(details: ErrorDetails) -> str:
    """Rephrase pydantic's message for the author of a scenario."""
    error_type = details["type"]
    value = details["input"]
    message = details["msg"]
    if error_type == "missing":
        return "this key is required"
    if error_type == "literal_error" and (valid_values := re.findall(r"'(.*?)'", message)):
        return f"{value!r} is not known; {suggest_name(str(value), valid_values)}"
    if error_type == "unknown_key" and "." in (key := str(details["ctx"]["key"])):
        # "a.b" becomes "a: {b: ...}".
        nested_form = key.replace(".", ": {") + ": ..." + "}" * key.count(".")
        return f"unknown key; in a file, write a dotted key as {nested_form}"
    if error_type in ("value_error", "unknown_key"):
        return message.removeprefix("Value error, ")
    if error_type == "model_type":
        message = "should be a section of keys"
    value_text = "empty" if value is None else f"{value!r:.80}"
    return f"{message.removeprefix('Input ')}, but is {value_text}"
