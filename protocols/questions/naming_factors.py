"""Factors whose levels only name stimuli, such as `pair` or `side`. Measures are pooled over them."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

from sim.protocols.questions.stimuli import QuestionItem
from sim.protocols.scheduling.factors import FactorLevels

VALUE_KEYS = {"values", "disparity", "times"}
STIMULUS_KEYS = {*VALUE_KEYS, "cues", "ask"}


def find_value_factors(factors: Mapping[str, FactorLevels], keys: Collection[str] = VALUE_KEYS) -> list[str]:
    """Return the factors whose levels change some of these `keys` of a trial type, and no other key."""
    names = []
    for name, levels in factors.items():
        if isinstance(levels, dict):
            changed_keys: set[str] = set()
            for overrides in levels.values():
                changed_keys.update(overrides or ())
            if changed_keys and changed_keys <= set(keys):
                names.append(name)
    return names


def find_naming_factors(factors: Mapping[str, FactorLevels], items: Sequence[QuestionItem]) -> list[str]:
    """Return the factors whose levels only label stimuli, such as `side`, so that measures can pool them.

    `items` are the planned pairs of question and stimulus. A cell is the items with one question and the same
    cues. A factor qualifies if the stimulus determines its level, the cell does not, and the items that
    pooling merges have the same display noise and asynchrony.
    """
    names: list[str] = []
    for name in find_value_factors(factors, STIMULUS_KEYS):
        stimulus_level_pairs = [
            (_get_stimulus_key(item), item.stimulus.levels[name])
            for item in items
            if name in item.stimulus.levels
        ]
        cell_level_pairs = [(_get_cell_key(item), item.stimulus.levels.get(name)) for item in items]
        pooled_cell_display_pairs = [
            ((_get_display_key(item), *item.stimulus.levels.items()), _get_display_settings(item))
            for item in remove_factors(items, [*names, name])
        ]
        if (
            _is_function(stimulus_level_pairs)
            and not _is_function(cell_level_pairs)
            and _is_function(pooled_cell_display_pairs)
        ):
            names.append(name)
    return names


def remove_factors(items: Iterable[QuestionItem], factors: Collection[str]) -> list[QuestionItem]:
    """Return copies of `items` that have no level of these `factors`."""
    reduced_items = []
    for item in items:
        levels = {name: level for name, level in item.stimulus.levels.items() if name not in factors}
        reduced_items.append(replace(item, stimulus=item.stimulus._replace(levels=levels)))
    return reduced_items


def _is_function(pairs: Iterable[tuple[Hashable, Hashable]]) -> bool:
    """Return whether each first element of `pairs` occurs with one second element only."""
    distinct_pairs = set(pairs)
    return len(distinct_pairs) == len({key for key, _ in distinct_pairs})


def _get_cell_key(item: QuestionItem) -> Hashable:
    """Return what the items of one cell of a measure share: the question, its cue and the presented cues.

    The question `react` compares different cues, so all its items are one cell.
    """
    return "react" if item.question.name == "react" else (item.question.name, item.cue, item.cues_label)


def _get_display_key(item: QuestionItem) -> Hashable:
    """Return a key that is equal for items that are pooled, and so need the same noise and asynchrony.

    For the question `react` it is the signals that are presented; otherwise, the question and its cues.
    """
    return item.signal_label if item.question.name == "react" else _get_cell_key(item)


def _get_stimulus_key(item: QuestionItem) -> Hashable:
    """Return the key of the stimulus of `item`. For `react`, that is the signals without their values."""
    if item.question.name == "react":
        return item.signal_label
    return _get_cell_key(item), *item.stimulus.values.values()


def _get_display_settings(item: QuestionItem) -> Hashable:
    """Return the nonzero display noise and the asynchrony of `item`."""
    noise = frozenset((cue, sd) for cue, sd in item.stimulus.noise.items() if sd)
    return noise, item.stimulus.asynchrony_s
