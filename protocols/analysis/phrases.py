"""Levels, quantities and comparisons in words, for the sentences on an analysis."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sim.core.formatting import format_constant, format_number, format_quantity, join_with_and
from sim.core.labels import Labels
from sim.protocols.log import Label

# By factor: a preposition, and the noun phrases for one level and for several, which replace {levels}.
FACTOR_TEMPLATES = {
    "group": ("in", "the {levels} {factor}", "the {levels} groups"),
    "condition": ("in", "the {levels} {factor}", "the {levels} conditions"),
    "phase": ("in", "the {levels} {factor}", "the {levels} phases"),
    "task": ("in", "the {levels} {factor}", "the {levels} tasks"),
    "direction": ("in", "the {levels} {factor}", "the {levels} directions"),
    "cue": ("for", "the {levels} {factor}", "the {levels} cues"),
    "modality": ("in", "the {levels} {factor}", "the {levels} modalities"),
    "question": ("for", "the {levels} {factor}", "the {levels} questions"),
    "shown": ("with", "{levels} stimuli", "{levels} stimuli"),
    "kind": ("in", "{levels} trials", "{levels} trials"),
    "block": ("in", "{factor} {levels}", "blocks {levels}"),
}
# These factors are quantities, whose named levels read as in "at soft blur".
GRADED_FACTORS = ("blur", "coherence", "contrast", "intensity", "load", "noise", "reliability", "speed")
PERCENTAGE_RATIO_RANGE = (0.1, 2.0)  # a ratio outside it is clearer without a percentage


class MethodsSentence(NamedTuple):
    """A step's sentence, without its full stop. Sentences with the same `clause` are merged."""

    clause: str
    ending: str = ""  # such as "by a sign test"


class LevelPhrase(NamedTuple):
    """Levels of a factor in words, such as "in" and "the noisy condition"."""

    preposition: str
    noun: str

    def __str__(self) -> str:
        """Return the prepositional phrase."""
        return f"{self.preposition} {self.noun}"


def is_numeric_level(level: Label) -> bool:
    """Return whether `level` is a number, or the text of one."""
    return str(level).lstrip("+-").replace(".", "", 1).isdecimal()


def format_level_name(labels: Labels, level: Label) -> str:
    """Return the text of `level`. A number has the same text in any spelling, such as 5 and "5.0"."""
    if labels.has_label(level) or not is_numeric_level(level):
        return labels.format_unique_name(level)
    number = float(level)
    return labels.format_name(number) if labels.has_label(number) else format_constant(number)


def build_level_phrase(labels: Labels, factor: str, levels: Sequence[Label]) -> LevelPhrase:
    """Return the phrase for one or more `levels` of `factor`."""
    if factor == "familiar" and all(map(is_numeric_level, levels)):
        adjectives = ["familiar" if float(level) else "unfamiliar" for level in levels]
        return LevelPhrase("for", f"{join_with_and(adjectives)} stimuli")
    factor_text = labels.format_name(factor)
    level_texts = [format_level_name(labels, level) for level in levels]
    if all(is_numeric_level(level) and not labels.has_label(level) for level in levels):
        level_texts[-1] = format_quantity(level_texts[-1], labels.units.get(factor, ""))
    preposition, singular_template, plural_template = _select_templates(labels, factor, levels)
    noun_template = singular_template if len(levels) == 1 else plural_template
    if all(re.search(rf"\b{re.escape(factor_text)}", text, re.IGNORECASE) for text in level_texts):
        noun_template = noun_template.replace(" {factor}", "").replace("{factor} ", "")  # as in "blurred"
    elif factor == "phase" and level_texts in (["pretest"], ["posttest"]):
        noun_template = "the {levels}"
    return LevelPhrase(
        preposition, noun_template.format(levels=join_with_and(level_texts), factor=factor_text)
    )


def _select_templates(labels: Labels, factor: str, levels: Sequence[Label]) -> tuple[str, str, str]:
    """Return the entry of `FACTOR_TEMPLATES` for `levels` of `factor`, or a general one of that form."""
    is_numeric = all(map(is_numeric_level, levels))
    if factor in FACTOR_TEMPLATES and (factor == "block" or not is_numeric):
        return FACTOR_TEMPLATES[factor]
    if is_numeric or all(len(format_level_name(labels, level)) == 1 for level in levels):
        return "in" if factor in FACTOR_TEMPLATES else "at", "{factor} {levels}", "{factor} {levels}"
    if all(map(labels.has_label, levels)):
        return "in", "the {levels} condition", "the {levels} conditions"
    if factor in GRADED_FACTORS:
        return "at", "{levels} {factor}", "{levels} {factor}"
    return "in", "the {levels} {factor} condition", "the {levels} {factor} conditions"


def format_levels_suffix(labels: Labels, where: Mapping[str, Sequence[Label]]) -> str:
    """Format the levels of each factor in `where` after a space, as in " in the pretest at soft blur"."""
    return "".join(
        f" {build_level_phrase(labels, factor, levels)}" for factor, levels in where.items() if levels
    )


def format_ratio_comparison(ratio: float, reference_text: str) -> str:
    """Return a predicate such as "1.35 times that in the pretest (35% higher)"."""
    return f"{format_number(ratio)} times {reference_text}{format_percentage_suffix(ratio)}"


def format_percentage_suffix(ratio: float) -> str:
    """Format `ratio` as in " (35% higher)", or return "" if it is near 1 or far from it."""
    low, high = PERCENTAGE_RATIO_RANGE
    percentage = round(100 * abs(ratio - 1)) if low <= ratio < high else 0
    return f" ({percentage}% {'higher' if ratio > 1 else 'lower'})" if percentage else ""


def format_signed_difference(difference: float, unit: str, directions: tuple[str, str]) -> str:
    """Format `difference` as in "0.42 mm higher". `directions` has a word per sign, positive first."""
    size = format_quantity(format_number(abs(difference)), unit)
    return f"{size} {directions[0] if difference >= 0 else directions[1]}"
