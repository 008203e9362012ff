"""The keys by which a protocol's conditions, trial types or factor levels differ in display noise."""

from collections import Counter
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

from sim.core.key_paths import get_value
from sim.protocols.capabilities import SupportsIntervalComparison
from sim.protocols.protocol import USER_NAMED_SECTIONS, Protocol
from sim.scenario.schema import Scenario

type ProtocolSection = dict[str, Any]
type SectionsByKey = dict[str, ProtocolSection]

CONDITION_SECTIONS = ("conditions", "trial_types")
NON_STIMULUS_KEYS = ("levels", "times", "by")


class NoiseContrast(NamedTuple):
    """The keys that set the display noise of one cue. Every trial with that cue is subject to one of them.

    The keys in each list of `tied_keys` share a value: they are the same display, with different stimuli.
    """

    cue: str
    tied_keys: list[list[str]]
    separates_groups: bool  # there are several groups, and no two of them share a key

    @property
    def keys(self) -> list[str]:
        """The dotted scenario keys that set the cue's display noise in any condition, as one list."""
        return [key for condition_keys in self.tied_keys for key in condition_keys]


def list_noise_contrasts(scenario: Scenario) -> list[NoiseContrast]:
    """Return a contrast for each cue whose display noise differs, or may differ, between conditions.

    A contrast lists the dotted scenario keys that set the cue's noise, grouped by shared value. A key that
    the scenario does not write has the value 0. A section is the part of the protocol, a condition or a
    factor level, that holds such a key.
    """
    sections_by_cue: dict[str, SectionsByKey] = {}
    use_counts = Counter[str]()  # by cue: a section counts once for each group that uses it
    for group_name in scenario.protocol.group_protocols:
        for cue_name, section_key, section in _iterate_group_sections(scenario, group_name):
            sections_by_cue.setdefault(cue_name, {})[section_key] = section
            use_counts[cue_name] += 1
    contrasts = []
    for cue_name, sections in sections_by_cue.items():
        separates_groups = len(scenario.groups) > 1 and use_counts[cue_name] == len(sections)
        tied_keys = _find_tied_keys(scenario, cue_name, sections)
        if len(tied_keys) > 1:
            contrasts.append(NoiseContrast(cue_name, tied_keys, separates_groups))
    return contrasts


def has_stimulus_contrast(scenario: Scenario) -> bool:
    """Return whether conditions differ in the cues that they present, or in the relation between these."""
    distinct_stimuli = set()
    for group_protocol in scenario.protocol.group_protocols.values():
        for protocol in group_protocol.get_subprotocols().values():
            if not isinstance(protocol, SupportsIntervalComparison):
                continue
            for condition in protocol.list_cell_conditions():
                distinct_stimuli.add(condition.model_dump_json(exclude={"noise", *NON_STIMULUS_KEYS}))
    return len(distinct_stimuli) > 1


def list_presented_cue_names(protocol: Protocol) -> list[str]:
    """Return the cues that some trial of `protocol` presents. A group's conditions may omit others."""
    cue_names: list[str] = []
    for subprotocol in protocol.get_subprotocols().values():
        cue_names += subprotocol.list_presented_cue_names()
    return list(dict.fromkeys(cue_names))


def _iterate_group_sections(
    scenario: Scenario, group_name: str
) -> Iterator[tuple[str, str, ProtocolSection]]:
    """Yield the cue's name, the full key and the contents of each section that sets a noise in a group.

    A section is a condition or a factor level. Its dotted key is under the group's own overrides if those
    determine its noise, and otherwise under the shared `protocol`.
    """
    group_overrides = scenario.protocol.groups.get(group_name) or {}
    for task_name, protocol in scenario.protocol.group_protocols[group_name].get_subprotocols().items():
        protocol_data = protocol.model_dump()
        if not _has_conditions(protocol_data):
            continue
        task_prefix = f"tasks.{task_name}." if task_name else ""
        overrides = get_value(group_overrides, f"tasks.{task_name}") if task_name else group_overrides
        for cue_name in protocol_data["cues"]:
            for section_key, section in _find_noise_sections(scenario, protocol_data, cue_name).items():
                is_overridden = _is_noise_overridden(overrides, section_key, cue_name)
                parent_key = f"protocol.groups.{group_name}" if is_overridden else "protocol"
                yield cue_name, f"{parent_key}.{task_prefix}{section_key}", section


def _has_conditions(protocol_data: ProtocolSection) -> bool:
    """Return whether `protocol_data` has `cues`, and conditions or trial types that each have a `noise`.

    The types are checked too, because a plug-in protocol may use these names for something else.
    """
    conditions: list[Any] = []
    for section_name in CONDITION_SECTIONS:
        if isinstance(protocol_data.get(section_name), dict):
            conditions += protocol_data[section_name].values()
    if not conditions or not isinstance(protocol_data.get("cues"), dict):
        return False
    return all(isinstance(get_value(condition, "noise"), dict) for condition in conditions)


def _is_noise_overridden(overrides: ProtocolSection | None, section_key: str, cue_name: str) -> bool:
    """Return whether a group's `overrides` of its protocol determine the cue's noise in this section.

    `section_key` is the dotted key of a condition or a factor level, relative to the protocol.
    """
    section_name = section_key.partition(".")[0]
    if section_name in USER_NAMED_SECTIONS:  # replaced as a whole
        return section_name in (overrides or {})
    return get_value(overrides, f"{section_key}.noise.{cue_name}") is not None


def _find_noise_sections(scenario: Scenario, protocol_data: ProtocolSection, cue_name: str) -> SectionsByKey:
    """Return the conditions and factor levels, by relative key, whose `noise` determines that of the cue.

    A factor level's noise replaces that of the condition and of earlier factors. A relative key is a dotted
    path within the protocol, such as `conditions.<name>`.
    """
    section_name = next(name for name in CONDITION_SECTIONS if name in protocol_data)
    conditions = {
        f"{section_name}.{name}": condition
        for name, condition in protocol_data[section_name].items()
        if cue_name in (condition.get("cues") or protocol_data["cues"])
    }
    levels_by_factor = _collect_factor_levels(protocol_data)
    noise_factors = [
        factor
        for factor, levels in levels_by_factor.items()
        if _select_noise_sections(scenario, levels, cue_name)
    ]

    # The default factor's levels carry the noise of the trials for which no section writes one.
    default_factor = None
    if not _select_noise_sections(scenario, conditions, cue_name):
        if noise_factors:
            default_factor = noise_factors[0]
        elif len(conditions) == len(protocol_data[section_name]):  # every condition presents the cue
            # A label factor is one whose levels set no keys.
            label_factors = (
                factor for factor, levels in levels_by_factor.items() if not any(levels.values())
            )
            default_factor = next(label_factors, None)

    sections = {}
    for condition_key, condition in conditions.items():
        # `by` lists the factors with which a condition is crossed; None means all.
        condition_factors = levels_by_factor if condition.get("by") is None else condition["by"]
        crossed_factors = [
            factor for factor in condition_factors if factor in noise_factors or factor == default_factor
        ]
        for cell_levels in product(*(levels_by_factor[factor].items() for factor in crossed_factors)):
            if noise_levels := _select_noise_sections(scenario, dict(cell_levels), cue_name):
                section_key, section = noise_levels.popitem()  # that of the last factor
            elif default_factor in crossed_factors:
                section_key, section = cell_levels[crossed_factors.index(default_factor)]
            else:  # no factor level sets the noise
                section_key, section = condition_key, condition
            sections[section_key] = section
    return sections


def _collect_factor_levels(protocol_data: ProtocolSection) -> dict[str, SectionsByKey]:
    """Return the levels, by relative key, of each factor whose levels can set keys.

    The result is {factor: {dotted key of a level: the values that it sets}}. A factor that lists values other
    than names is omitted. So is one that is only a cue's `quality`, because it acts through `noise_at`.
    """
    quality_factors = {cue.get("quality") for cue in protocol_data["cues"].values()}
    levels_by_factor = {}
    for factor, levels in protocol_data.get("factors", {}).items():
        if not isinstance(levels, dict):
            if not all(isinstance(level, str) for level in levels):
                continue
            levels = dict.fromkeys(levels)
        if factor not in quality_factors or any(levels.values()):
            levels_by_factor[factor] = {
                f"factors.{factor}.{name}": level or {} for name, level in levels.items()
            }
    return levels_by_factor


def _select_noise_sections(scenario: Scenario, sections: SectionsByKey, cue_name: str) -> SectionsByKey:
    """Return those of `sections` that have a noise for the cue, or get one from the null hypothesis.

    `sections` has conditions or factor levels by dotted key.
    """
    noise_sections = {}
    for section_key, section in sections.items():
        is_in_null = any(
            scenario_key.endswith(f".{section_key}.noise.{cue_name}")
            for scenario_key in scenario.null_hypothesis
        )
        if is_in_null or cue_name in (section.get("noise") or {}):
            noise_sections[section_key] = section
    return noise_sections


def _find_tied_keys(scenario: Scenario, cue_name: str, sections: SectionsByKey) -> list[list[str]]:
    """Return the dotted keys of the cue's noise in `sections`, grouped into lists that share one value.

    `sections` has conditions or factor levels by dotted key. Keys share a value if their noise is equal both
    in `scenario` and under its null hypothesis. Identical sections stay apart, since only a difference in
    noise could distinguish them.
    """
    occurrence_counts = Counter[str]()
    tied_keys: dict[tuple[Any, ...], list[str]] = {}
    for section_key, section in sections.items():
        noise_key = f"{section_key}.noise.{cue_name}"
        sd = float(get_value(section, f"noise.{cue_name}") or 0)
        null_sd = scenario.null_hypothesis.get(noise_key)
        signature = _compute_section_signature(scenario, section_key, section)
        occurrence_counts[signature] += 1
        tied_keys.setdefault((sd, null_sd, occurrence_counts[signature]), []).append(noise_key)
    return list(tied_keys.values())


def _compute_section_signature(scenario: Scenario, section_key: str, section: ProtocolSection) -> str:
    """Return a text that is equal for sections with the same stimulus, also under the null hypothesis.

    `section` is the condition or factor level at the dotted `section_key`. Empty and zero values are ignored.
    """
    null_overrides = {
        scenario_key.removeprefix(section_key): repr(value)
        for scenario_key, value in scenario.null_hypothesis.items()
        if scenario_key.startswith(f"{section_key}.")
    }
    stimulus = {field: value for field, value in section.items() if value and field not in NON_STIMULUS_KEYS}
    stimulus["noise"] = {cue_name: sd for cue_name, sd in (section.get("noise") or {}).items() if sd}
    return repr((sorted(stimulus.items()), null_overrides))
