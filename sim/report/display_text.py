"""The keys, fitted parameters and models of a scenario as text for axes, legends and tables."""

import re
from collections.abc import Iterable, Mapping
from itertools import permutations
from pathlib import PureWindowsPath
from typing import Any

import pandas as pd

from sim.core.labels import Labels, append_unit
from sim.fitting.observer_names import build_observer_overrides
from sim.protocols.report import Table
from sim.results.rate_text import format_group_suffix
from sim.results.setting_names import OPTION_TEXTS
from sim.results.setting_text import format_key, format_value, get_key_unit
from sim.scenario.schema import Scenario

# The parameters of a fit to a table without a scenario. True marks those that are
# in the unit of the levels.
PSYCHOMETRIC_PARAMETERS = {
    "threshold median": ("Median threshold", True),
    "threshold log_sd": ("Log SD of the threshold", False),
    "threshold ratio": ("Threshold ratio", False),
    "threshold ratio log_sd": ("Log SD of the threshold ratio", False),
    "threshold correlation": ("Correlation of the thresholds", False),
    "pse mean": ("Mean PSE", True),
    "pse sd": ("SD of the PSE", True),
    "pse difference": ("PSE difference", True),
    "pse difference sd": ("SD of the PSE difference", True),
    "pse correlation": ("Correlation of the PSEs", False),
    "lapse median": ("Median lapse rate", False),
    "lapse log_sd": ("Log SD of the lapse rate", False),
}
# The separators of two conditions in a parameter table, each with its display text.
CONDITION_SEPARATORS = {" / ": " / ", " - ": " − ", ", ": " and "}
RESPONSE_LABELS = {
    "left_right": "Proportion “right”",
    "unity": "Proportion “same”",
    "order": "Proportion “light first”",
    "simultaneity": "Proportion “simultaneous”",
    "detect": "Proportion “present”",
    "2ifc": "Proportion “comparison greater”",
    "oddity": "Proportion correct",
}
PARTICIPANT_HEADINGS: dict[Any, str] = {
    "observer": "Model",
    "best": "Best model",
    "explained": "Proportion explained",
    "left_open": "Not identified",
}


def get_protocol_labels(scenario: Scenario) -> Labels:
    """Return the scenario's labels, with its protocol's default texts and units."""
    first_protocol = next(iter(scenario.protocol.group_protocols.values()))
    return first_protocol.extend_labels(scenario.display_labels)


def format_key_noun(scenario: Scenario, key: str) -> str:
    """Return the noun phrase of the dotted `key` or of "n", without an article."""
    if key == "n":
        return f"number of participants{format_group_suffix(scenario)}"
    return format_key(scenario, key).removeprefix("the ")


def format_key_heading(scenario: Scenario, key: str) -> str:
    """Return the axis label or column heading of the dotted `key` or of "n", with its unit."""
    if key == "n":
        return f"Participants{format_group_suffix(scenario)}"
    noun = format_key_noun(scenario, key)
    return append_unit(capitalize_phrase(scenario, noun), get_key_unit(scenario, key))


def capitalize_phrase(scenario: Scenario, phrase: str) -> str:
    """Capitalise the first letter of `phrase`, unless it starts with a label or a word such as `aV`."""
    starts_with_label = phrase.startswith(tuple(scenario.labels.values()))
    if starts_with_label or not re.match(r"[a-z][a-z-]+\b", phrase):
        return phrase
    return phrase[0].upper() + phrase[1:]


def get_cue_unit(scenario: Scenario, cue_name: str = "") -> str:
    """Return the unit of the cue `cue_name`, or by default the one that all cues have, or ""."""
    key = f"participant.cues.{cue_name}.noise" if cue_name else "participant.position.sd"
    return get_key_unit(scenario, key)


def format_response_label(task_name: str, cue_unit: str, *, is_reaction_time: bool) -> str:
    """Return the axis label of the mean response or time in `task_name`, whose cue is in `cue_unit`."""
    if is_reaction_time:
        return "Mean reaction time (s)"
    if task_name == "localise":
        return append_unit("Localisation error", cue_unit)
    return RESPONSE_LABELS.get(task_name, "Mean response")


def format_parameter_names(scenario: Scenario, table: pd.DataFrame) -> list[str]:
    """Return the heading of each `parameter` of a table of `fit` or `recover`, with any `condition`."""
    conditions = table["condition"].fillna("") if "condition" in table else [""] * len(table)
    condition_texts = _format_conditions(scenario.display_labels, conditions)
    names = []
    for parameter, condition in zip(table["parameter"], conditions, strict=True):
        if parameter in PSYCHOMETRIC_PARAMETERS:
            text, has_unit = PSYCHOMETRIC_PARAMETERS[parameter]
            name = append_unit(text, get_cue_unit(scenario) if has_unit else "")
        else:
            name = format_key_heading(scenario, parameter)
        names.append(f"{name}, {condition_texts[condition]}" if condition else name)
    return names


def _format_conditions(labels: Labels, conditions: Iterable[str]) -> dict[str, str]:
    """Return the text of each of `conditions`, which is a name or two names with a separator."""
    texts = labels.format_distinct_names(filter(None, conditions))
    for (first, first_text), (second, second_text) in permutations(list(texts.items()), 2):
        for separator, separator_text in CONDITION_SEPARATORS.items():
            if first + separator + second in texts:
                texts[first + separator + second] = first_text + separator_text + second_text
    return texts


def _format_dotted_headings(scenario: Scenario, columns: Iterable[str]) -> dict[Any, str]:
    """Return the heading of each of `columns` that is a key under `participant`, or a measure with levels."""
    labels = get_protocol_labels(scenario)
    sections = scenario.participant.model_dump()
    headings = {}
    for column in columns:
        first_name, *level_names = re.findall(r"-?\d+\.\d+|[^.]+", column)
        is_trait = first_name in sections and not level_names
        is_in_section = isinstance(sections.get(first_name), Mapping) and first_name != "lapse"
        if is_trait or is_in_section:
            headings[column] = format_key_heading(scenario, f"participant.{column}")
        elif level_names:
            measure_text = labels.format_measure(first_name, is_heading=True)
            headings[column] = ", ".join([measure_text, *map(labels.format_name, level_names)])
    return headings


def format_models(scenario: Scenario, names: Iterable[str]) -> dict[str, str]:
    """Return a distinct noun phrase without an article for each of `names`, which are observers or learners.

    A plug-in's directory is omitted, since a report may be published.
    """
    texts = {name: _format_model(scenario, name) for name in names}
    all_texts = list(texts.values())
    return {
        name: text if all_texts.count(text) == 1 else f"{text} ({PureWindowsPath(name).name})"
        for name, text in texts.items()
    }


def _format_model(scenario: Scenario, name: str) -> str:
    """Return the text of the observer or learner `name`, with any strategy, such as "best-cue model"."""
    if name in scenario.labels:
        return scenario.labels[name]
    is_learner = name in OPTION_TEXTS["learner"]
    overrides = {"participant.shapes.learner": name} if is_learner else build_observer_overrides(name)
    texts = [format_value(scenario, key, value).removeprefix("the ") for key, value in overrides.items()]
    return " with ".join(texts)


def build_parameter_rows(scenario: Scenario, table: pd.DataFrame) -> pd.DataFrame:
    """Return a table of `fit` or `recover` with each parameter in words, and its dotted key if it has one."""
    rows = table.drop(columns="condition", errors="ignore")
    rows = rows.assign(parameter=format_parameter_names(scenario, table))
    has_keys = not table["parameter"].isin(PSYCHOMETRIC_PARAMETERS).any()
    return rows.assign(key=table["parameter"]) if has_keys else rows


def build_participant_table(scenario: Scenario, title: str, rows: pd.DataFrame) -> Table:
    """Return a collapsed table of the participants' estimates or measures in `rows`, with words for keys."""
    if "flag" in rows:
        rows = rows.assign(flag=[format_flag(scenario, flag) for flag in rows["flag"].fillna("")])
    headings = _format_dotted_headings(scenario, rows.columns) | PARTICIPANT_HEADINGS
    return Table(title, rows, is_collapsed=True, headings=headings)


def format_flag(scenario: Scenario, flag: str) -> str:
    """Return a participant's `flag`, with words in place of the keys that it lists as left open."""
    return re.sub(
        r"left open: ([^;]+)", lambda match: f"not identified: {format_key_list(scenario, match[1])}", flag
    )


def format_key_list(scenario: Scenario, keys_text: str) -> str:
    """Return `keys_text`, which has comma-separated keys under `participant`, in words."""
    keys = filter(None, keys_text.split(", "))
    return ", ".join(format_key_noun(scenario, f"participant.{key}") for key in keys)
