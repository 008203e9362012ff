"""What a step must know of its scenario to describe itself."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from sim.core.errors import InputError
from sim.core.formatting import join_with_and
from sim.core.labels import Labels
from sim.protocols.analysis.cohort import Cohort, Scores
from sim.protocols.analysis.formula_units import infer_unit, is_logarithm
from sim.protocols.analysis.measure_formula import MeasureFormula
from sim.protocols.analysis.phrases import LevelPhrase, build_level_phrase, format_levels_suffix
from sim.protocols.analysis.selection import Where

type UnitLookup = Callable[[str, Mapping[str, Sequence[str]]], str]
type Derivation = tuple[MeasureFormula, Where]
"""A derived measure's formula, and the levels to which its step restricts it."""


@dataclass(frozen=True)
class AnalysisContext:
    """The labels, units and levels of a scenario's measures."""

    labels: Labels
    groups: Sequence[str]
    derivations: Mapping[str, Derivation]  # by derived measure
    get_protocol_unit: UnitLookup
    get_cohort: Callable[[], Cohort | None]  # a participant of each group, or None if none completed

    def find_scores(self, select_scores: Callable[[Cohort], list[Scores]]) -> list[Scores]:
        """Return what `select_scores` selects from the cohort, or [] if there is none or it lacks them."""
        cohort = self.get_cohort()
        try:
            return select_scores(cohort) if cohort else []
        except InputError:
            return []

    def get_unit(self, measure: str, levels: Mapping[str, Sequence[str]]) -> str:
        """Return the unit of a built-in or derived `measure` at `levels`, or "" if none is known."""
        if measure not in self.derivations:
            return self.get_protocol_unit(measure, levels)
        formula, where = self.derivations[measure]
        return infer_unit(
            formula, lambda term: self.get_unit(term.measure, {**where, **levels, **term.where})
        )

    def is_logarithm(self, measure: str) -> bool:
        """Return whether `measure` is derived as a natural logarithm."""
        if measure not in self.derivations:
            return False
        formula, _ = self.derivations[measure]
        return is_logarithm(formula, lambda term: self.is_logarithm(term.measure))

    def format_measure(self, measure: str, log: bool = False) -> str:
        """Return the noun for `measure`, or for its logarithm if `log` is set, without an article."""
        is_derived = measure in self.derivations
        noun = self.labels.format_name(measure) if is_derived else self.labels.format_measure(measure)
        return f"log {noun}" if log else noun

    def format_factors(self, factors: Iterable[str]) -> list[str]:
        """Return the noun for each of `factors`."""
        return [
            "cue set"
            if factor == "shown" and not self.labels.has_label(factor)
            else self.labels.format_name(factor)
            for factor in factors
        ]

    def format_scope(
        self, where: Where, samples: Sequence[Scores] = (), omitted_factors: Collection[str] = ()
    ) -> str:
        """Format `where` to follow a measure, as in " in the pretest (averaged over conflict)".

        The `omitted_factors` of `where` are skipped. `samples` are the selected scores, which may also be
        means over factors that `where` does not name.
        """
        fixed_levels = {}
        averaged_texts = []
        for factor, levels in where.items():
            if factor in omitted_factors:
                continue
            if factor == "group" or len(levels) < 2:
                fixed_levels[factor] = levels
            else:
                averaged_texts.append(build_level_phrase(self.labels, factor, levels).noun)
        for sample in samples:
            unnamed_factors = [
                factor
                for factor in sample.list_averaged_factors()
                if factor not in where and factor not in omitted_factors
            ]
            averaged_texts += self.format_factors(unnamed_factors)
        notes = [f"averaged over {join_with_and(averaged_texts)}"] if averaged_texts else []
        pools_groups = any(sample.is_group_used.sum() > 1 and not sample.between_codes for sample in samples)
        if pools_groups and "group" not in omitted_factors:
            notes.append("with the groups pooled")
        return format_levels_suffix(self.labels, fixed_levels) + (f" ({', '.join(notes)})" if notes else "")

    def build_sample_phrase(self, where: Where) -> LevelPhrase:
        """Return the phrase for the levels `where` of one of two compared samples."""
        phrases = [
            build_level_phrase(self.labels, factor, levels) for factor, levels in where.items() if levels
        ]
        if not phrases:
            return LevelPhrase("in", "the data as a whole")
        is_mean = any(factor != "group" and len(levels) > 1 for factor, levels in where.items())
        noun = " ".join([phrases[0].noun, *map(str, phrases[1:])])
        return LevelPhrase(phrases[0].preposition, f"{noun} (averaged)" if is_mean else noun)
