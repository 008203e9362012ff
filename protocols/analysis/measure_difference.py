"""Describe the size of a difference between levels of a measure, in its natural unit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sim.core.formatting import format_constant, format_number, format_quantity
from sim.protocols.analysis.context import AnalysisContext
from sim.protocols.analysis.formula_text import format_log_quotient
from sim.protocols.analysis.phrases import (
    LevelPhrase,
    format_percentage_suffix,
    format_ratio_comparison,
    format_signed_difference,
)
from sim.protocols.analysis.selection import Selection


class EffectSize(NamedTuple):
    """The columns of a power table that hold a test's effect. A value that does not apply is NaN."""

    effect: float
    contrast: float = math.nan  # of an ANOVA effect with more than two levels: between two of them
    ratio: float = math.nan  # the exponential of `contrast`, or else of `effect`, on a log scale
    contrast_levels: str = ""  # the levels of `contrast`, from `format_level_pairs`


class EffectScale(NamedTuple):
    """How to state the `effect` of a test's result as a number."""

    noun: str  # such as "difference"
    unit: str = ""
    is_logarithmic: bool = False  # if True, `noun` and `unit` are those of the effect's exponential


@dataclass(frozen=True)
class MeasureDifference:
    """A mean difference in the measure of `selection`, or in its logarithm if that has `log` set."""

    context: AnalysisContext
    selection: Selection
    scope_text: str  # follows the measure, as in " in the pretest"
    unit: str  # of the measure itself
    difference: float
    ratio: float  # exp(difference), for a logarithm

    def format_comparison(self, level_pairs: Sequence[tuple[LevelPhrase, LevelPhrase]]) -> str:
        """Return a clause on the first minus the second level of a factor, or on an interaction.

        `level_pairs` has the two compared levels of each factor.
        """
        *inner_pairs, (first, second) = level_pairs
        quantity = self._format_quantity_noun()
        for inner_first, inner_second in inner_pairs:
            if self.selection.log:
                quantity = f"ratio ({inner_first.noun} to {inner_second.noun}) of the {quantity}"
            else:
                quantity = f"difference ({inner_first.noun} minus {inner_second.noun}) in the {quantity}"
        if self.selection.log:
            return f"the {quantity} {first} was {format_ratio_comparison(self.ratio, f'that {second}')}"
        size = format_signed_difference(self.difference, self.unit, ("higher", "lower"))
        return f"the {quantity} was {size} {first} than {second}{self._format_ratio_note()}"

    def format_distance(self, constant: float) -> str:
        """Return a clause on the measure's mean minus `constant`, which is on the scale of the test."""
        quantity = self._format_quantity_noun()
        if self.selection.log and constant:
            reference = format_quantity(f"exp({format_constant(constant)})", self.unit)
            return f"the {quantity} was {format_ratio_comparison(self.ratio, reference)}"
        if self.selection.log:
            return f"the {quantity} was {format_quantity(format_number(self.ratio), self.unit)}"
        if constant:
            size = format_signed_difference(self.difference, self.unit, ("above", "below"))
            reference = format_quantity(format_constant(constant), self.unit)
            return f"the {quantity} was {size} {reference}{self._format_ratio_note()}"
        clause = f"the {quantity} was {format_quantity(format_number(self.difference), self.unit)}"
        if not self.context.is_logarithm(self.selection.measure):
            return clause
        if quotient := format_log_quotient(self.context, self.selection.measure):
            numerator, denominator = quotient
            return (
                f"{clause}, meaning that {numerator} was {format_ratio_comparison(self.ratio, denominator)}"
            )
        return f"{clause}, the natural logarithm of {format_number(self.ratio)}"

    def _format_quantity_noun(self) -> str:
        """Return the measure and its scope, without an article. A mean of logarithms is a geometric mean."""
        measure_text = self.context.format_measure(self.selection.measure)
        return f"{'geometric mean ' if self.selection.log else ''}{measure_text}{self.scope_text}"

    def _format_ratio_note(self) -> str:
        """Return the clause that converts a difference in a derived logarithm to a ratio, or ""."""
        if not self.context.is_logarithm(self.selection.measure):
            return ""
        ratio_text = format_number(self.ratio) + format_percentage_suffix(self.ratio)
        return f", which corresponds to a ratio of {ratio_text}"
