"""A scenario's dotted keys and their values as words, for sentences, axes and legends."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from sim.core.formatting import format_constant, format_number, format_quantity, join_phrases, join_with_and
from sim.core.key_paths import get_value
from sim.core.labels import Labels
from sim.core.plugins import PLUGIN_PATTERN
from sim.results.setting_names import (
    CUE_UNIT,
    DISTRIBUTION_FIELD_NAMES,
    NAMES_BY_SECTION,
    OPTION_TEXTS,
    OTHER_NAMES,
    SCOPE_ENTRY,
    SettingName,
)
from sim.scenario.schema import Scenario

SIGNIFICANT_DIGITS = 4  # as many as `fit` stores
KEY_COMPONENT_PATTERN = re.compile(r"-?\d+\.\d+(?=\.|$)|[^.]+")  # a level such as 0.5 is one component
UNDECLARED_UNIT = "level"  # what `Cue.unit` holds if the protocol declares none
# The sections whose entries contain further settings, each with the phrase that locates an entry.
SCOPE_PHRASES = {
    "groups": "in the group",
    "tasks": "in the task",
    "conditions": "in the condition",
    "trial_types": "in the trial type",
    "phases": "in the phase",
    "units": "for stimuli in",
}
# The unit of a plug-in's key, by the suffix of its name. The first match applies.
SUFFIX_UNITS = {"_per_s": "per s", "_s": "s", "_ms": "ms", "_deg": "deg", "_mm": "mm", "_days": "days"}


def format_key(scenario: Scenario, key: str) -> str:
    """Return a noun phrase for the dotted `key`, such as "the median noise of the sound cue"."""
    return f"the {_resolve_name(scenario, key).noun}"


def get_key_unit(scenario: Scenario, key: str) -> str:
    """Return the unit of the value at the dotted `key`, or "" if it has none or the cues' units differ."""
    return _resolve_name(scenario, key).unit


def format_setting(scenario: Scenario, key: str, value: Any) -> str:
    """Return a clause that gives `key` the `value`, such as "the offset of the sound cue was 0 deg".

    `value` is plain data, as in `set`. A section gives one clause for each of its entries.
    """
    return join_with_and(_iterate_clauses(scenario, key, value))


def _iterate_clauses(scenario: Scenario, key: str, value: Any) -> Iterator[str]:
    """Yield a clause for `value` at the dotted `key`, or one for each setting in it if it is a section."""
    if key == "participant.groups" and not value:
        yield "all groups came from one population"
    elif _is_section(value) and value:
        for entry_name, entry in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _iterate_clauses(scenario, f"{key}.{entry_name}", entry)
    else:
        name = _resolve_name(scenario, key)
        yield f"the {name.noun} {'were' if name.is_plural else 'was'} {format_value(scenario, key, value)}"


def format_value(scenario: Scenario, key: str, value: Any) -> str:
    """Return `value`, which is plain data for the dotted `key`, in words and with its unit."""
    unit = get_key_unit(scenario, key)
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or value in ({}, [], ()):
        return "absent"
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, int | float):
        return _format_quantities([value], unit)
    if _is_section(value):
        return f"such that {format_setting(scenario, key, value)}"
    if isinstance(value, Mapping):
        return _format_distribution(value, unit)
    if not isinstance(value, list | tuple):
        return _format_option(scenario, key, str(value))
    if all(isinstance(item, int | float) for item in value):
        return _format_quantities(list(value), unit)
    return join_phrases([format_value(scenario, key, item) for item in value])


def _is_section(value: Any) -> bool:
    """Return whether `value` is a mapping of settings other than a whole distribution, or a list of them."""
    if isinstance(value, list | tuple):
        return any(isinstance(item, Mapping) for item in value)
    return isinstance(value, Mapping) and not ("dist" in value and _format_distribution(value, ""))


def _format_quantities(numbers: list[float], unit: str) -> str:
    """Format `numbers` as a list that ends with their `unit`."""
    texts = [_format_exact_number(number) for number in numbers]
    return format_quantity(join_phrases(texts), unit)


def _format_exact_number(number: float) -> str:
    """Format `number` to `SIGNIFICANT_DIGITS` or to its units digit, without an exponent."""
    if abs(number) >= 10 ** (SIGNIFICANT_DIGITS - 1):
        return format_number(float(number))
    return format_constant(number, SIGNIFICANT_DIGITS)


def _format_distribution(distribution: Mapping[str, Any], unit: str) -> str:
    """Describe the `distribution` of a trait that is measured in `unit`, or return "" if it is incomplete."""

    def format_field(name: str, field_unit: str = "") -> str:
        """Format the number or the list in the field `name`."""
        return _format_quantities(np.atleast_1d(distribution[name]).tolist(), field_unit)

    match distribution:
        case {"dist": "lognormal", "median": _, "log_sd": _}:
            return f"lognormal (median {format_field('median', unit)}, log SD {format_field('log_sd')})"
        case {"dist": "normal", "mean": _, "sd": _}:
            return f"normal (mean {format_field('mean', unit)}, SD {format_field('sd', unit)})"
        case {"dist": "uniform", "low": _, "high": _}:
            return f"uniform from {format_field('low')} to {format_field('high', unit)}"
        case {"dist": "beta", "a": a, "b": b}:
            mean = format_number(a / (a + b))
            return f"beta-distributed (mean {mean}, shapes {format_field('a')} and {format_field('b')})"
        case {"dist": "choice", "values": _}:
            return f"drawn with equal probability from {format_field('values', unit)}"
    return ""


def _format_option(scenario: Scenario, key: str, option: str) -> str:
    """Return the text of `option`, the string at `key`: a built-in option, a plug-in or a user's name."""
    if plugin := PLUGIN_PATTERN.fullmatch(option):
        return f"the custom model {scenario.display_labels.format_name(plugin['name'])}"
    field_name = key.rpartition(".")[2]
    if field_name == "between":  # of a correlation
        return format_key(scenario, f"participant.{option}") if key.startswith("participant.") else option
    if field_name == "folder":
        return re.split(r"[/\\]", option)[-1]
    if option in OPTION_TEXTS.get(field_name, {}) and option not in scenario.labels:
        return OPTION_TEXTS[field_name][option]
    return scenario.display_labels.format_name(option)


def _resolve_name(scenario: Scenario, key: str) -> SettingName:
    """Return the noun of `key`, followed by its scopes from the innermost outwards, and its unit."""
    components = KEY_COMPONENT_PATTERN.findall(key) or [key]
    section, *path = components
    if section not in NAMES_BY_SECTION or not path:
        section, path = "", components
    path, scope_phrases = _split_scopes(scenario, section, path)
    labels = scenario.display_labels
    if section == "participant" and path[0] == "correlations" and len(path) > 1:
        name = _resolve_correlation_name(scenario, key, path)
    else:
        name = _find_name(labels, section, path) or _build_default_name(labels, path)
    unit = name.unit
    if CUE_UNIT in unit:
        cue_unit = _get_cue_unit(scenario, key, path)
        unit = unit.replace(CUE_UNIT, cue_unit) if cue_unit else ""
    return SettingName(" ".join([name.noun, *reversed(scope_phrases)]), unit, name.is_plural)


def _split_scopes(scenario: Scenario, section: str, path: list[str]) -> tuple[list[str], list[str]]:
    """Return `path` without its leading scopes, such as `groups.NAME`, and a phrase for each scope.

    `path` has the components of a key below the top-level `section`.
    """
    labels = scenario.display_labels
    if section == "analysis" and path[0].isdecimal():
        steps = [step.model_dump() for step in scenario.analysis or []]
        step_name = get_value(steps, f"{path[0]}.name") or get_value(steps, f"{path[0]}.derive")
        step_text = labels.format_name(step_name) if step_name else f"step {int(path[0]) + 1}"
        return path[1:] or ["definition"], [f"in the analysis {step_text}"]
    prefix = [section]
    phrases = []
    while len(path) > 1:
        if path[0] == "factors" and len(path) > 2:
            phrases.append(
                f"at the level “{labels.format_unique_name(path[2])}” of {labels.format_name(path[1])}"
            )
            scope_length = 3
        elif path[0] in SCOPE_PHRASES:
            entry_name = _get_phase_name(scenario, prefix, path[1]) if path[0] == "phases" else path[1]
            phrases.append(f"{SCOPE_PHRASES[path[0]]} {labels.format_unique_name(entry_name)}")
            scope_length = 2
        else:
            break
        prefix, path = prefix + path[:scope_length], path[scope_length:]
    return path or [SCOPE_ENTRY], phrases


def _get_phase_name(scenario: Scenario, prefix: list[str], index: str) -> str:
    """Return the name of the phase `index` of the protocol at the key path `prefix`, or else its number."""
    protocol_data = {"protocol": scenario.protocol.model_dump()}
    name = get_value(protocol_data, ".".join([*prefix, "phases", index, "name"]))
    return str(name or (int(index) + 1 if index.isdecimal() else index))


def _find_name(labels: Labels, section: str, path: list[str]) -> SettingName | None:
    """Return the name of the built-in key at `path` of `section`, or of a field of its distribution."""
    for pattern, name in NAMES_BY_SECTION.get(section, OTHER_NAMES).items():
        pattern_path = pattern.split(".")
        if len(pattern_path) != len(path):
            continue
        pairs = list(zip(pattern_path, path, strict=True))
        if all(expected in ("*", actual) for expected, actual in pairs):
            user_names = [labels.format_name(actual) for expected, actual in pairs if expected == "*"]
            return name._replace(noun=name.noun.format(*user_names))
    if section == "participant" and path[-1] in DISTRIBUTION_FIELD_NAMES:
        field = DISTRIBUTION_FIELD_NAMES[path[-1]]
        if trait := _find_name(labels, section, path[:-1]):
            return field._replace(noun=field.noun.format(trait.noun), unit=trait.unit if field.unit else "")
    if len(path) > 1 and path[-1].isdecimal() and (items := _find_name(labels, section, path[:-1])):
        return SettingName(f"value {int(path[-1]) + 1} of the {items.noun}", items.unit)
    return None


def _build_default_name(labels: Labels, path: list[str]) -> SettingName:
    """Return the words of a `path` that has no table entry, such as a plug-in's, with its suffix's unit."""
    *section_names, field_name = path
    suffix = next((suffix for suffix in SUFFIX_UNITS if field_name.endswith(suffix)), "")
    if field_name not in labels.texts:
        field_name = field_name.removesuffix(suffix)
    noun = " ".join(map(labels.format_name, [*section_names, field_name]))
    return SettingName(noun, SUFFIX_UNITS.get(suffix, ""))


def _resolve_correlation_name(scenario: Scenario, key: str, path: list[str]) -> SettingName:
    """Return the name of `key`, whose unscoped `path` is `correlations`, an index, and any field."""
    if path[-1] == "between":
        return SettingName("correlated parameters", is_plural=True)
    entry_key = key.removesuffix(".r").removeprefix("participant.")
    traits = get_value(scenario.participant.model_dump(), f"{entry_key}.between")
    if not traits:
        return SettingName("correlation")
    first_text, second_text = (format_key(scenario, f"participant.{trait}") for trait in traits)
    return SettingName(f"correlation between {first_text} and {second_text}")


def _get_cue_unit(scenario: Scenario, key: str, path: list[str]) -> str:
    """Return the unit of the cue that `path` names, or else the one that all cues in the scope of `key` have.

    `path` is the end of the dotted `key`, without its scopes. The result is "" if there is no single unit.
    """
    if unit_scope := re.match(r"participant\.(?:groups\.[^.]+\.)?units\.([^.]+)\.", key):
        return unit_scope[1]
    task_scope = re.match(r"protocol\.(?:groups\.[^.]+\.)?tasks\.([^.]+)\.", key)
    cues = [
        cue
        for protocol in scenario.protocol.group_protocols.values()
        for task_name, task in protocol.get_subprotocols().items()
        if not task_scope or task_name == task_scope[1]
        for cue in task.get_cues()
    ]
    if path[0] in ("cues", "noise", "values"):
        cues = [cue for cue in cues if cue.name == path[1]]
    units = {cue.unit for cue in cues}
    return units.pop() or "" if len(units) == 1 and UNDECLARED_UNIT not in units else ""
