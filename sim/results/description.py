"""The result of `describe`, with a scenario's procedure and the origin of each of its parameters."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import pandas as pd
from pydantic import BaseModel

from sim.core.formatting import format_count, format_list
from sim.core.key_paths import is_within_key
from sim.introspection.usage import is_key_used
from sim.participants.distributions import Distribution
from sim.scenario.origin_record import resolve_effective_origins
from sim.scenario.origins import ASSUMED, Origin
from sim.scenario.schema import Scenario

MAX_LISTED_LEAVES = 2  # of one origin, in a cell of the column `source`


@dataclass(frozen=True)
class DescriptionResult:
    """What a scenario will do.

    Attributes
    ----------
    scenario : Scenario
        The scenario that is described.
    procedure : list of str
        The procedure, as sentences.
    schedule : pandas.DataFrame
        The blocks and trials of one participant of each group, by phase.
    totals : pandas.DataFrame
        The participants, trials and lab hours of each group.
    parameters : pandas.DataFrame
        Each key that has an effect, with its `value`, `origin`, `source` and `description`. The origin is
        "paper", "calibrated", "fitted", "assumed" or "changed".
    separability : pandas.DataFrame
        How well the categories of objects can be distinguished by each sense. Empty without objects.
    checks : pandas.DataFrame
        Each checked `test` of a fitted scenario: the `observed` effect in the pilot, the `predicted` one, its
        95% interval from `low` to `high`, and whether they are `consistent`. `effect` names their scale.
    discrepancy : pandas.DataFrame
        The `model` mean and the `corrected` one at each level and disparity of each corrected curve. Empty
        without a correction for model discrepancy.
    """

    scenario: Scenario
    procedure: list[str]
    schedule: pd.DataFrame
    totals: pd.DataFrame
    parameters: pd.DataFrame
    separability: pd.DataFrame
    checks: pd.DataFrame
    discrepancy: pd.DataFrame


class _Setting(NamedTuple):
    """A non-empty field of a scenario's section."""

    key: str
    value: str
    description: str


def build_parameter_table(
    scenario: Scenario, is_relevant: Callable[[str], bool] | None = None
) -> pd.DataFrame:
    """Tabulate the `participant` and `protocol` keys, and any `discrepancy`, with value, origin and source.

    Only keys for which `is_relevant` is true are included; by default, those that a run reads.
    """
    shared_settings = [
        setting
        for setting in _iterate_settings(scenario.participant, "participant")
        if setting.key != "participant.groups"
    ]
    settings = list(shared_settings)
    for group, population in scenario.participant.by_group.items():
        for setting in _iterate_settings(population, "participant"):
            if setting not in shared_settings:
                # participant.NAME becomes participant.groups.GROUP.NAME.
                settings.append(setting._replace(key=setting.key.replace(".", f".groups.{group}.", 1)))
    settings += _iterate_settings(scenario.protocol, "protocol")

    is_relevant = is_relevant or partial(is_key_used, scenario)
    origins = resolve_effective_origins(scenario)
    rows = [
        (key, value, *_summarize_origins(origins, key), description)
        for key, value, description in settings
        if is_relevant(key)
    ]
    if scenario.discrepancy:
        curve_count_text = format_count(len(scenario.discrepancy.curves), "curve")
        rows.append(("discrepancy", curve_count_text, "fitted", "", "Corrects the model's mean responses."))
    return pd.DataFrame(rows, columns=["key", "value", "origin", "source", "description"])


def _summarize_origins(origins: Mapping[str, Origin], key: str) -> tuple[str, str]:
    """Return the cells `origin` and `source` of the row `key`, from the `origins` of all leaves by key.

    If the row's leaves differ in origin, `origin` is "changed" if any is, and else the first that is not
    "assumed". `source` then gives the origin of each leaf.
    """
    if key.startswith("participant."):
        key = key.removesuffix(".between")  # a correlation's pair has the origin of its `r`
    names_by_origin: dict[Origin, list[str]] = {}
    for leaf_key, origin in origins.items():
        if is_within_key(leaf_key, key):
            names_by_origin.setdefault(origin, []).append(leaf_key.removeprefix(f"{key}."))
    if len(names_by_origin) <= 1:
        origin = next(iter(names_by_origin), ASSUMED)
        return origin.kind, _format_source(origin)
    kinds = [origin.kind for origin in names_by_origin if origin.kind != "assumed"]
    parts = []
    for origin, names in names_by_origin.items():
        origin_text = ", ".join(filter(None, [origin.kind, _format_source(origin)]))
        parts.append(f"{format_list(names, MAX_LISTED_LEAVES)}: {origin_text}")
    return "changed" if "changed" in kinds else next(iter(kinds), "assumed"), "; ".join(parts)


def _format_source(origin: Origin) -> str:
    """Return the source of `origin` with its number of participants, as far as they are known."""
    if origin.participant_count is None:
        return origin.source
    count_text = format_count(origin.participant_count, "participant")
    return f"{origin.source} ({count_text})" if origin.source else count_text


def _iterate_settings(section: BaseModel, section_key: str) -> Iterator[_Setting]:
    """Yield each non-empty field of `section`, at the dotted `section_key`, and of its subsections."""
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        key = f"{section_key}.{name}"
        if subsections := _get_subsections(value, key):
            for subsection_key, subsection in subsections.items():
                yield from _iterate_settings(subsection, subsection_key)
        elif value not in (None, {}, []):
            yield _Setting(key, _format_value(value), field.description or "")


def _get_subsections(value: Any, key: str) -> dict[str, BaseModel]:
    """Return, by dotted key, the sections that `value` is or contains. A distribution is not a section."""
    if isinstance(value, list):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        children = {f"{key}.{name}": child for name, child in value.items()}
    else:
        children = {key: value}
    if all(
        isinstance(child, BaseModel) and not isinstance(child, Distribution) for child in children.values()
    ):
        return children
    return {}


def _format_value(value: Any) -> str:
    """Format a key's value on one line, with a distribution as `normal(mean: 0, sd: 1)`."""
    if isinstance(value, Distribution):
        return f"{value.dist}({_format_entries(value.model_dump(exclude={'dist'}))})"
    if isinstance(value, dict):
        return "{" + _format_entries(value) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_format_value, value))}]"
    return f"{value:g}" if isinstance(value, float) else str(value)


def _format_entries(mapping: dict[str, Any]) -> str:
    """Format `mapping` as comma-separated `key: value` pairs, with None as an empty section."""
    return ", ".join(
        f"{key}: {_format_value({} if value is None else value)}" for key, value in mapping.items()
    )
