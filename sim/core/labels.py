"""The display text of the names in a scenario."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

lazy import pandas as pd

# The words of a name that are abbreviations or symbols, with their usual spelling.
ABBREVIATIONS = {
    "pse": "PSE", "pss": "PSS", "jnd": "JND", "sd": "SD", "soa": "SOA", "rt": "RT", "iou": "IoU",
    "aic": "AIC", "bic": "BIC", "bf10": "BF10", "rmse": "RMSE", "ess": "ESS",
}  # fmt: skip
# The built-in names whose default text is not just their words.
DEFAULT_TEXTS = {
    "d_prime": "d′",
    "rt_s": "reaction time",
    "rt_quantile_s": "reaction-time quantile",
    "bound_quantile_s": "quantile of Miller's bound",
    "redundancy_gain_s": "redundancy gain",
    "asynchrony_s": "asynchrony",
    "false_alarms": "false-alarm rate",
}
# The measures whose names are not nouns, with their text in a sentence.
MEASURE_NOUNS = {
    "same": "proportion of “same” responses",
    "missed": "proportion of missed trials",
    "trimmed": "number of trimmed trials",
    "asymmetry_p": "p value of the pretest asymmetry",
    "interaction": "interaction score",
}
IMPLICIT_FACTORS = ("group", "task", "phase", "condition", "shown", "modality", "direction")
CUE_SEPARATOR = " and "  # in a level of the factor `shown`
LOWERCASE_SYMBOLS = ("df", "df1", "df2", "dz", "ln")


@dataclass(frozen=True)
class Labels:
    """Converts the name of a level, factor, cue, measure or test to text for a figure, table or sentence.

    `texts` is the scenario's `labels` section. Its text is used exactly as it was given. A protocol fills the
    other fields in `Protocol.extend_labels`.
    """

    texts: Mapping[str, str] = frozendict()
    default_texts: Mapping[str, str] = frozendict(DEFAULT_TEXTS)
    measure_texts: Mapping[str, str] = frozendict(MEASURE_NOUNS)  # defaults that do not apply to levels
    units: Mapping[str, str] = frozendict(asynchrony_s="s")  # of the levels of numeric factors

    def _find_key(self, name: object) -> str:
        """Return the key of `name` in `texts`, where the level 5.0 may be written as "5.0" or "5"."""
        key = str(float(name)) if isinstance(name, Real) else str(name)
        return key if key in self.texts else _format_key(name)

    def has_label(self, name: object) -> bool:
        """Return whether the scenario gives a text for `name`."""
        return self._find_key(name) in self.texts

    def format_name(self, name: object) -> str:
        """Return the text of `name` within a sentence: by default, `order_pss` becomes "order PSS"."""
        key = self._find_key(name)
        if key in self.texts:
            return self.texts[key]
        if isinstance(name, Real):
            return key.replace("-", "−")
        if key in self.default_texts:
            return self.default_texts[key]
        if CUE_SEPARATOR in key:
            return CUE_SEPARATOR.join(map(self.format_name, key.split(CUE_SEPARATOR)))
        tokens = [ABBREVIATIONS.get(word, word) for word in key.split("_") if word]
        return " ".join(tokens) or key

    def format_unique_name(self, name: object) -> str:
        """Return the text of `name`, followed by `name` in parentheses if another name has that label too."""
        text = self.format_name(name)
        label_count = list(self.texts.values()).count(text)
        return f"{text} ({_format_key(name)})" if self.has_label(name) and label_count > 1 else text

    def format_heading(self, name: object) -> str:
        """Return the text of `name` at the start of an axis label or a column's heading."""
        text = self.format_name(name)
        return text if self.has_label(name) else _convert_to_heading(text)

    def format_measure(self, name: str, *, is_heading: bool = False) -> str:
        """Return the text of the measure `name`, within a sentence or as a heading."""
        if self.has_label(name) or name in self.default_texts or name not in self.measure_texts:
            return self.format_heading(name) if is_heading else self.format_name(name)
        text = self.measure_texts[name]
        return _convert_to_heading(text) if is_heading else text

    def format_axis(self, factor: str) -> str:
        """Return the heading of `factor`, with the unit of its levels."""
        return append_unit(self.format_heading(factor), self.units.get(factor, ""))

    def format_level(self, factor: str, level: Any) -> str:
        """Format a named `level` as its text, a number with its `factor` and unit, and NaN as ""."""
        if pd.isna(level):
            return ""
        text = self.format_name(level)
        if isinstance(level, str) or self.has_label(level):
            return text
        return " ".join(filter(None, [self.format_name(factor), text, self.units.get(factor)]))

    def format_levels(self, factor: str, levels: Collection[Any]) -> dict[Any, str]:
        """Return a distinct text for each of the `levels` of `factor`."""
        name_texts = self.format_distinct_names(
            level for level in levels if isinstance(level, str) or self.has_label(level)
        )
        return {level: self.format_level(factor, level) for level in levels} | name_texts

    def format_cell(self, levels: Mapping[str, Any]) -> str:
        """Return the text of `levels` by factor, without repetitions, as in "both, reliability high"."""
        texts: dict[str, str] = {}  # by the level's own text
        for factor, level in levels.items():
            if text := self.format_level(factor, level):
                needs_factor = isinstance(level, str) and not self.is_self_explanatory(factor, level)
                texts.setdefault(text, f"{self.format_name(factor)} {text}" if needs_factor else text)
        return ", ".join(texts.values())

    def is_self_explanatory(self, factor: str, level: str) -> bool:
        """Return whether the text of `level` can be understood without that of its `factor`."""
        return factor in IMPLICIT_FACTORS or self.has_label(level)

    def format_distinct_names[Name](self, names: Iterable[Name]) -> dict[Name, str]:
        """Return the text of each of `names`. Equal texts are followed by their names in parentheses."""
        texts = {name: self.format_name(name) for name in names}
        name_counts = Counter(texts.values())
        return {
            name: text if name_counts[text] == 1 else f"{text} ({_format_key(name)})"
            for name, text in texts.items()
        }

    def format_test_name(self, name: str) -> str:
        """Return the text of a test's name, whose parts are separated by colons.

        The name follows in parentheses unless it can be read from the text, since `--test` takes the name.
        """
        parts = [name] if self.has_label(name) else name.split(":")
        texts = [self.format_name(part) for part in parts]
        if ":".join(texts).lower() == name.replace("_", " ").lower():
            return ":".join(texts)
        return f"{': '.join(texts)} ({name})"


DEFAULT_LABELS = Labels()


def append_unit(text: str, unit: str) -> str:
    """Return `text` followed by `unit` in parentheses, unless there is no unit or `text` already ends so."""
    return text if not unit or text.endswith(f"({unit})") else f"{text} ({unit})"


def _convert_to_heading(text: str) -> str:
    """Capitalise the first letter of `text`, unless its case may have a meaning, as in `aV`, `n` or `d′`."""
    first_token = text.partition(" ")[0]
    is_symbol = sum(map(str.isalpha, first_token)) < 2 or first_token in LOWERCASE_SYMBOLS
    if is_symbol or not (first_token.islower() and text[0].isascii()):
        return text
    return text[0].upper() + text[1:]


def _format_key(name: object) -> str:
    """Return `name` as a key of the `labels` section, in which the level 5.0 is "5"."""
    return f"{name:g}" if isinstance(name, float) else str(name)
