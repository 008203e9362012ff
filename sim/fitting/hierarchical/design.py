"""The design of a table of counts, and the protocol that reproduces it."""

import re
from typing import Any, NamedTuple

from sim.core.arrays import FloatArray
from sim.core.errors import InputError, format_option
from sim.core.formatting import format_list
from sim.protocols.protocol import DEFAULT_GROUP_NAME

MIN_PARTICIPANTS = 3  # in each condition
FACTOR_SEPARATORS = (", ", r"[\s_:/|]+", r"[\W_]+")  # patterns between the factors in a condition's name
DEFAULT_TRIAL_DURATION_S = 4


class InferredDesign(NamedTuple):
    """A discrimination experiment with one cue for each condition. Each list has an item per condition."""

    task: str
    conditions: list[str]
    cues: list[str]  # named so that a dotted key can address them
    group_indices: list[int]  # conditions with the same index have the same participants
    standard: float
    levels: list[list[float]]
    repetitions: int
    participant_counts: list[int]

    @property
    def level_offsets(self) -> list[list[float]]:
        """The levels of each condition, relative to the standard."""
        offsets = []
        for condition_levels in self.levels:
            offsets.append([level - self.standard for level in condition_levels])
        return offsets

    @property
    def condition_indices_by_group(self) -> list[list[int]]:
        """The indices of the conditions of each group."""
        indices_by_group: dict[int, list[int]] = {group: [] for group in sorted(set(self.group_indices))}
        for condition_index, group_index in enumerate(self.group_indices):
            indices_by_group[group_index].append(condition_index)
        return list(indices_by_group.values())

    @property
    def group_count(self) -> int:
        """The number of groups of participants."""
        return len(set(self.group_indices))

    @property
    def is_mixed(self) -> bool:
        """Whether conditions vary both between and within participants."""
        return 1 < self.group_count < len(self.conditions)

    @property
    def description(self) -> str:
        """A phrase that completes "conditions are"."""
        if self.is_mixed:
            return "within the participants of each group"
        return "within participants" if self.group_count == 1 else "between participants"

    def to_curve_levels(self, levels: FloatArray) -> FloatArray:
        """Return `levels` as a psychometric function takes them: for oddity, relative to the standard."""
        return levels - self.standard if self.task == "oddity" else levels

    def split_condition_names(self) -> list[tuple[str, str]]:
        """Return the name of each condition's group, and the condition's name within that group.

        In a mixed design, a group is named by the tokens that the names of all its conditions share.
        """
        if self.group_count == 1:
            return [(DEFAULT_GROUP_NAME, name) for name in self.conditions]
        if not self.is_mixed:
            return [(name, name) for name in self.conditions]
        indices_by_group = self.condition_indices_by_group
        for separator in FACTOR_SEPARATORS:
            tokens_by_condition = [re.split(separator, name) for name in self.conditions]
            name_pairs = []
            for tokens, group_index in zip(tokens_by_condition, self.group_indices, strict=True):
                group_tokens = [tokens_by_condition[index] for index in indices_by_group[group_index]]
                name_pairs.append(_split_tokens(tokens, group_tokens))
            if _is_fully_crossed(name_pairs, self.group_count):
                return name_pairs
        condition_sets = []
        for indices in indices_by_group:
            condition_sets.append(format_list(self.conditions[index] for index in indices))
        raise InputError(
            "different participants completed these sets of conditions, which do not match: "
            f"{'; '.join(condition_sets)}. Give {format_option('condition')} both the group's column and the "
            f"condition's, or keep one group with {format_option('where')}"
        )

    def build_protocol(self, fixed_lapse: float | None) -> dict[str, Any]:
        """Return the `protocol` section of a scenario with this design.

        `fixed_lapse` is the lapse rate that the analysis assumes, or None if the analysis estimates it.
        """
        has_common_levels = all(levels == self.levels[0] for levels in self.levels)
        condition_entries: list[dict[str, Any]] = []
        for cue, levels in zip(self.cues, self.levels, strict=True):
            condition_entries.append({"cues": cue} if has_common_levels else {"cues": cue, "levels": levels})
        if self.is_mixed:  # each group lists its conditions, and the first group's are also the default
            groups = self._build_group_entries(condition_entries)
            conditions = next(iter(groups.values()))["conditions"]
        else:
            groups = None
            conditions = dict(zip(self.conditions, condition_entries, strict=True))
        protocol: dict[str, Any] = {
            "kind": "discrimination",
            "task": self.task,
            "design": "within" if self.is_mixed or self.group_count == 1 else "between",
            "order": "standard_first" if self.task == "2ifc" else None,  # so that a bias is a PSE
            "standard": self.standard,
            "levels": self.levels[0] if has_common_levels else None,
            "repetitions": self.repetitions,
            "trial_s": DEFAULT_TRIAL_DURATION_S,
            "lapse": fixed_lapse,
            "cues": {cue: {} for cue in self.cues},
            "conditions": conditions,
            "groups": groups,
        }
        return {field_name: value for field_name, value in protocol.items() if value is not None}

    def _build_group_entries(self, condition_entries: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
        """Return `protocol.groups` of a mixed design, from the entry of each condition."""
        name_pairs = self.split_condition_names()
        groups: dict[str, dict[str, Any]] = {}
        for indices in self.condition_indices_by_group:
            for index in indices:
                group_name, condition_name = name_pairs[index]
                group = groups.setdefault(group_name, {"conditions": {}})
                group["conditions"][condition_name] = condition_entries[index]
        return groups


def _split_tokens(tokens: list[str], token_lists_of_group: list[list[str]]) -> tuple[str, str]:
    """Return a condition's group name and its name within the group, from the `tokens` of its full name.

    `token_lists_of_group` has the tokens of every condition of the group. Those that all of them have at the
    same position form the group name, and the others form the condition name.
    """
    common_tokens = []
    distinct_tokens = []
    for position, token in enumerate(tokens):
        if all(other_tokens[position : position + 1] == [token] for other_tokens in token_lists_of_group):
            common_tokens.append(token)
        else:
            distinct_tokens.append(token)
    return "_".join(common_tokens) or "group", "_".join(distinct_tokens)


def _is_fully_crossed(name_pairs: list[tuple[str, str]], group_count: int) -> bool:
    """Return whether `name_pairs` combine each of `group_count` groups with each condition exactly once."""
    group_names = {group_name for group_name, _ in name_pairs}
    condition_names = {condition_name for _, condition_name in name_pairs}
    combination_count = len(group_names) * len(condition_names)
    return len(group_names) == group_count and combination_count == len(set(name_pairs)) == len(name_pairs)
