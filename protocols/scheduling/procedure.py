"""The sentences on the cues, conditions, factors and phases of a factorial protocol."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

from sim.core.formatting import format_count, join_phrases
from sim.core.labels import Labels
from sim.core.settings import Settings
from sim.protocols.procedure_text import (
    FEEDBACK_PHRASES,
    MAX_DESCRIBED_VARIANTS,
    MAX_LISTED_NAMES,
    format_named,
    format_value,
    format_values,
    quote_name,
    quote_names,
)
from sim.protocols.scheduling.design import Phase
from sim.protocols.scheduling.factorial import FactorialProtocol
from sim.protocols.scheduling.factors import PER_CUE_KEYS, DesignCell

EXAMPLE_COUNT = 3  # of the conditions or levels that are too many to list


class SettingKey(NamedTuple):
    """A key of a condition, with the cue that it applies to if it is one of `PER_CUE_KEYS`."""

    name: str
    cue: str = ""


type FlatSettings = dict[SettingKey, Any]


def flatten_settings(settings: Mapping[str, Any]) -> FlatSettings:
    """Return the `settings` of a condition that define its trials, with one entry per cue of a key."""
    flat_settings: FlatSettings = {}
    for name, value in settings.items():
        if name in PER_CUE_KEYS:
            flat_settings |= {SettingKey(name, cue): cue_value for cue, cue_value in value.items()}
        elif name != "by":
            flat_settings[SettingKey(name)] = value
    return flat_settings


class FactorialProcedure[PhaseT: Phase, ConditionT: Settings](ABC):
    """Writes the procedure of one group. A condition may also be a trial type of a `questions` protocol.

    `cells` are those that some phase presents, each with its condition after the levels' overrides.
    `conditions` are as declared. Each sentence is understandable alone, since groups may share only some.
    """

    condition_noun: ClassVar[str]

    def __init__(
        self,
        protocol: FactorialProtocol[PhaseT],
        labels: Labels,
        conditions: Mapping[str, ConditionT],
        cells: Sequence[tuple[DesignCell, ConditionT]],
    ) -> None:
        """Keep the conditions, factors and cues that `cells` use."""
        self._factorial = protocol
        self.labels = labels
        self.cells = cells
        self.cell_counts = Counter(cell.condition for cell, _ in cells)
        self.conditions = {name: conditions[name] for name in self.cell_counts}
        self._condition_class = type(cells[0][1])
        self.cue_sets = {protocol.select_cue_names(dict(condition)["cues"]) for _, condition in cells}
        self.cue_names = [name for name in protocol.cues if any(name in cues for cues in self.cue_sets)]
        units = {protocol.cues[name].unit for name in self.cue_names}
        self.shared_unit = units.pop() if len(units) == 1 else ""
        crossings = {(factor, cell.condition) for cell, _ in cells for factor in cell.levels}
        self.conditions_by_factor = {
            factor: crossed_names
            for factor in protocol.factors
            if (crossed_names := [name for name in self.conditions if (factor, name) in crossings])
        }

    @abstractmethod
    def _describe_own_setting(self, key: SettingKey, value: Any) -> str:
        """Return a phrase for a setting that only this protocol has, or "" if it needs no mention."""

    @abstractmethod
    def _describe_block(self, phase: PhaseT) -> str:
        """Return a phrase for the trials of one block of `phase` and their order."""

    # Cues

    def format_cue(self, name: str) -> str:
        """Return a noun phrase such as "the visual cue", without repeating a word of the cue's label."""
        text = self.labels.format_name(name)
        tokens = text.lower().split()
        article = "" if tokens[:1] == ["the"] else "the "
        return article + text + ("" if tokens[-1:] == ["cue"] else " cue")

    def format_cues(self, names: Sequence[str]) -> str:
        """Return a list of the noun phrases of the cues `names`."""
        return join_phrases([self.format_cue(name) for name in names], MAX_LISTED_NAMES)

    def format_first_cue(self, cue_sets: set[tuple[str, ...]]) -> str:
        """Return a noun phrase for the cue that comes first in each of `cue_sets`."""
        first_cues = {cues[0] for cues in cue_sets}
        return self.format_cue(first_cues.pop()) if len(first_cues) == 1 else "the first-listed cue presented"

    def format_other_cues(self, cue_sets: set[tuple[str, ...]]) -> str:
        """Return a noun phrase for the cues after the first in each of `cue_sets`."""
        other_cues = {cues[1:] for cues in cue_sets}
        return self.format_cues(other_cues.pop()) if len(other_cues) == 1 else "the other cues"

    def describe_cues(self) -> str:
        """Return the sentence on the cues, with their modalities and units."""
        phrases = []
        for name in self.cue_names:
            cue = self._factorial.cues[name]
            modality = "multisensory" if cue.modality == "both" else self.labels.format_name(cue.modality)
            details = [] if modality in self.labels.format_name(name).split() else [modality]
            details.append(f"in {cue.unit or 'arbitrary units'}")
            phrases.append(f"{self.format_cue(name)} ({', '.join(details)})")
        return f"The stimuli were defined by {join_phrases(phrases, MAX_LISTED_NAMES)}."

    # Conditions and factors

    def _describe_setting(self, key: SettingKey, value: Any) -> str:
        """Return a phrase for one setting, or "". In place of a number, `value` may be a list of them."""
        match key.name:
            case "cues":
                return self._describe_presented_cues(value)
            case "noise" if value:
                sd_text = format_values(value, self._factorial.cues[key.cue].unit)
                return f"noise of SD {sd_text} added to {self.format_cue(key.cue)}"
            case "noise":
                return f"no noise added to {self.format_cue(key.cue)}"
            case "asynchrony_s":
                return f"an asynchrony of {format_values(value, 's')}" if value else "no asynchrony"
        return self._describe_own_setting(key, value)

    def _describe_presented_cues(self, cue_selection: list[str] | None) -> str:
        """Return a phrase for the `cues` key of a condition, or "" if the design has one cue."""
        names = self._factorial.select_cue_names(cue_selection)
        if len(self.cue_names) == 1:
            return ""
        if len(names) == 1:
            return f"{self.format_cue(names[0])} alone"
        if list(names) == self.cue_names:
            return "both cues" if len(names) == 2 else f"all {len(names)} cues"
        return self.format_cues(names)

    def describe_settings(self, settings: FlatSettings) -> str:
        """Return the phrases for `settings`, separated by semicolons."""
        phrases = (self._describe_setting(key, value) for key, value in settings.items())
        return "; ".join(filter(None, phrases))

    @cached_property
    def condition_settings(self) -> dict[str, FlatSettings]:
        """Each condition's cues and other non-default settings, except those that its cells all override."""
        declared_settings = {
            name: flatten_settings({"cues": None} | condition.model_dump(exclude_defaults=True))
            for name, condition in self.conditions.items()
        }
        retained_keys = set()
        for cell, condition in self.cells:
            cell_settings = flatten_settings(dict(condition))
            for key, value in declared_settings[cell.condition].items():
                if cell_settings[key] == value and (key.name, value) != ("direction", 1):
                    retained_keys.add((cell.condition, key))
        return {
            name: {key: value for key, value in settings.items() if (name, key) in retained_keys}
            for name, settings in declared_settings.items()
        }

    @cached_property
    def _level_settings(self) -> dict[str, dict[Any, FlatSettings]]:
        """The settings that each level overrides, by factor and level."""
        settings_by_factor = {}
        for factor in self.conditions_by_factor:
            levels = self._factorial.factors[factor]
            overrides_by_level: Mapping[Any, dict[str, Any] | None]
            if isinstance(levels, dict):
                overrides_by_level = levels
            else:
                is_key = factor in self._condition_class.model_fields
                overrides_by_level = {level: {factor: level} if is_key else {} for level in levels}
            settings_by_factor[factor] = {
                level: flatten_settings(
                    self._condition_class.model_validate(overrides).model_dump(exclude_unset=True)
                )
                for level, overrides in overrides_by_level.items()
            }
        return settings_by_factor

    def _collect_factor_keys(self, factor: str) -> set[SettingKey]:
        """Return the keys that some level of `factor` overrides."""
        return {key for settings in self._level_settings[factor].values() for key in settings}

    @cached_property
    def _noise_factors(self) -> list[str]:
        """The factors whose levels set the display noise."""
        return [
            factor
            for factor in self._level_settings
            if any(key.name == "noise" for key in self._collect_factor_keys(factor))
        ]

    def _describe_entries(self, settings_by_name: Mapping[Any, FlatSettings], default_phrase: str) -> str:
        """Return a list of conditions or levels with their settings, or `default_phrase` if they have none.

        If they are too many, give examples and the range of each numeric setting.
        """
        is_summary = len(settings_by_name) > MAX_LISTED_NAMES
        texts = self.labels.format_distinct_names(settings_by_name)
        phrases = []
        for name in list(settings_by_name)[: EXAMPLE_COUNT if is_summary else None]:
            details = self.describe_settings(settings_by_name[name]) or default_phrase
            phrases.append(f"“{texts[name]}” ({details})" if details else f"“{texts[name]}”")
        if not is_summary:
            return join_phrases(phrases)
        numbers_by_key: dict[SettingKey, set[float]] = {}
        for settings in settings_by_name.values():
            for key, value in settings.items():
                if isinstance(value, int | float):
                    numbers_by_key.setdefault(key, set()).add(value)
        varied_settings = {
            key: sorted(numbers) for key, numbers in numbers_by_key.items() if len(numbers) > 1
        }
        ranges = self.describe_settings(dict(list(varied_settings.items())[:MAX_DESCRIBED_VARIANTS]))
        others_text = format_count(len(settings_by_name) - EXAMPLE_COUNT, "other")
        return join_phrases([*phrases, others_text]) + (f" (over all of them: {ranges})" if ranges else "")

    def describe_conditions(self, is_named: bool) -> Iterator[str]:
        """Yield the sentence on the conditions. An only condition's name is omitted unless `is_named`."""
        settings_by_name = self.condition_settings
        if len(settings_by_name) == 1 and not is_named:
            if details := self.describe_settings(*settings_by_name.values()):
                yield f"The design had one {self.condition_noun} ({details})."
            return
        has_noise = any(key.name == "noise" for settings in settings_by_name.values() for key in settings)
        default_phrase = "no added noise" if has_noise and not self._noise_factors else ""
        entries = self._describe_entries(settings_by_name, default_phrase)
        if len(settings_by_name) == 1:
            yield f"The only {self.condition_noun} was {entries}."
        else:
            yield f"The {len(settings_by_name)} {self.condition_noun}s were {entries}."

    def describe_factors(self) -> Iterator[str]:
        """Yield a sentence for each factor: its levels, and the conditions that it is crossed with."""
        for factor, crossed_names in self.conditions_by_factor.items():
            name_text = quote_name(factor, self.labels)
            yield (
                f"The factor {name_text} {self._describe_levels(factor)}"
                f"{self._describe_crossing(crossed_names)}."
            )
        keys_by_factor = {factor: self._collect_factor_keys(factor) for factor in self.conditions_by_factor}
        if any(
            not keys_by_factor[factor].isdisjoint(self.condition_settings[name])
            for factor, crossed_names in self.conditions_by_factor.items()
            for name in crossed_names
        ):
            yield f"A factor's level took precedence over the {self.condition_noun}'s own setting."

    def _describe_levels(self, factor: str) -> str:
        """Return the predicate of the sentence on `factor`, which gives its levels and what they change."""
        settings_by_level = self._level_settings[factor]
        count_text = format_count(len(settings_by_level), "level")
        keys = self._collect_factor_keys(factor)
        unit_by_factor = {"conflict": self.shared_unit, "asynchrony_s": "s"}
        is_unlabelled_list = isinstance(self._factorial.factors[factor], list) and not any(
            map(self.labels.has_label, [factor, *settings_by_level])
        )
        if keys and is_unlabelled_list and factor in unit_by_factor:
            values = [float(level) for level in settings_by_level]
            return f"had {count_text}: {format_values(values, unit_by_factor[factor])}"
        is_only_noise_source = self._noise_factors == [factor] and not any(
            key.name == "noise" for settings in self.condition_settings.values() for key in settings
        )
        default_phrase = "no added noise" if is_only_noise_source else "no change" if keys else ""
        return f"had {count_text}: {self._describe_entries(settings_by_level, default_phrase)}"

    def _describe_crossing(self, crossed_names: list[str]) -> str:
        """Return the clause on the conditions `crossed_names`, which a factor is crossed with."""
        if len(self.conditions) == 1:
            return ""
        other_names = [name for name in self.conditions if name not in crossed_names]
        if not other_names:
            return f"; it was crossed with every {self.condition_noun}"
        if len(other_names) < len(crossed_names):
            other_text = quote_names(other_names, self.labels)
            return f"; it was crossed with every {self.condition_noun} except {other_text}"
        return f"; it was crossed only with {quote_names(crossed_names, self.labels)}"

    def format_counts(self, count_by_condition: Mapping[str, int], noun: str, plural: str = "") -> str:
        """Return the total of `count_by_condition` with `noun`, followed by each condition's count."""
        total_text = format_count(sum(count_by_condition.values()), noun, plural)
        counts = set(count_by_condition.values())
        if len(count_by_condition) == 1:
            return total_text
        if len(counts) == 1:
            return f"{total_text} ({counts.pop():,} per {self.condition_noun})"
        if len(count_by_condition) > MAX_LISTED_NAMES:
            return f"{total_text} ({min(counts):,} to {max(counts):,} per {self.condition_noun})"
        phrases = [
            f"{count:,} for {quote_name(name, self.labels)}" for name, count in count_by_condition.items()
        ]
        return f"{total_text} ({join_phrases(phrases)})"

    # Phases

    def describe_phases(self) -> Iterator[str]:
        """Yield the sentences on the phases, with one for all phases that have the same trials."""
        phases = self._factorial.phases
        names_by_text: dict[str, list[str]] = {}
        for phase in phases:
            blocks_text = ""
            if phase.blocks > 1:
                break_text = (
                    f", {format_value(phase.block_break_s, 's')} apart" if phase.block_break_s else ""
                )
                blocks_text = f"{phase.blocks:,} blocks{break_text}, each with "
            text = f"{blocks_text}{self._describe_block(phase)}, {FEEDBACK_PHRASES[phase.feedback]}"
            names_by_text.setdefault(text, []).append(phase.name)
        if len(phases) == 1:
            yield f"Participants completed {next(iter(names_by_text))}."
            return
        yield f"The {len(phases)} phases were, in order, {self._format_phase_order()}."
        names_by_description = list(names_by_text.items())
        for text, names in names_by_description[:MAX_DESCRIBED_VARIANTS]:
            each_text = "each of " if len(names) > 1 else ""
            subject = "the phases" if len(names) == len(phases) else format_named("phase", names, self.labels)
            yield f"In {each_text}{subject}, participants completed {text}."
        if omitted_count := sum(len(names) for _, names in names_by_description[MAX_DESCRIBED_VARIANTS:]):
            yield f"The trials of {format_count(omitted_count, 'further phase')} are not detailed here."
        yield from self._describe_phase_starts()

    def _format_phase_order(self) -> str:
        """Return the list of the phases' names, or only its start and end if they are too many."""
        names = [phase.name for phase in self._factorial.phases]
        if len(names) <= MAX_LISTED_NAMES:
            return quote_names(names, self.labels)
        first_names = ", ".join(quote_name(name, self.labels) for name in names[:EXAMPLE_COUNT])
        return f"{first_names} and so on to {quote_name(names[-1], self.labels)}"

    def _describe_phase_starts(self) -> Iterator[str]:
        """Yield the sentences on the later phases that start on a new day or after a break."""
        _, *later_phases = self._factorial.phases
        names_by_start: dict[str, list[str]] = {}
        for phase in later_phases:
            if phase.new_day:
                names_by_start.setdefault("on a new day", []).append(phase.name)
            elif phase.break_s:
                start = f"after a break of {format_value(phase.break_s, 's')}"
                names_by_start.setdefault(start, []).append(phase.name)
        for start, names in list(names_by_start.items())[:MAX_DESCRIBED_VARIANTS]:
            if len(names) == len(later_phases) > 1:
                yield f"Each phase after the first began {start}."
            elif len(names) > 1:
                yield f"The phases {quote_names(names, self.labels)} each began {start}."
            else:
                yield f"The phase {quote_names(names, self.labels)} began {start}."
