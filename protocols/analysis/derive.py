"""The step `derive:`, which computes a new measure from each participant's other measures."""

from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Self, override

import numpy as np
from pydantic import Field, model_validator

from sim.core.arrays import BoolArray, FloatArray
from sim.core.errors import InputError
from sim.core.formatting import join_with_and
from sim.protocols.analysis.cohort import Cohort, Scores
from sim.protocols.analysis.context import AnalysisContext, Derivation
from sim.protocols.analysis.formula_text import format_formula, format_term
from sim.protocols.analysis.measure_formula import MeasureFormula
from sim.protocols.analysis.phrases import MethodsSentence
from sim.protocols.analysis.selection import Names, Selection, Where, select_named_levels
from sim.protocols.analysis.step import Step
from sim.protocols.log import Label, MeasureKey


class Derive(Step):
    """A measure computed for each participant, which tests, exclusion rules and claims can then use."""

    derive: str = Field(pattern=r"^[^\W\d]\w*$", description="The new measure's name.")
    formula: str = Field(description="Such as `min(threshold(condition=seen), threshold(condition=felt))`.")
    per: Names = Field(
        [], max_length=4, description="Factors: the measure gets a value at each of their levels."
    )

    @cached_property
    def _parsed_formula(self) -> MeasureFormula:
        """The syntax tree and terms of `formula`."""
        return MeasureFormula(self.formula)

    @model_validator(mode="after")
    def _validate_keys(self) -> Self:
        """Parse the formula, and reject `group` under `per`."""
        _ = self._parsed_formula
        if "group" in self.per:
            raise InputError(
                "`per` takes within-participant factors, not `group`; every group gets the measure"
            )
        return self

    @override
    def get_derived_measure(self) -> str:
        return self.derive

    @override
    def derive_measures(self, cohort: Cohort) -> Cohort:
        """Return `cohort` with the derived measure, or with the reason why it cannot be computed.

        The reason is raised later, by the steps that use the measure.
        """
        try:
            return self._add_derived_cells(cohort)
        except InputError as error:
            return replace(cohort, derivation_errors=cohort.derivation_errors | {self.derive: str(error)})

    @override
    def validate_cohort(self, cohort: Cohort) -> None:
        if self.derive in cohort.derivation_errors:
            raise InputError(cohort.derivation_errors[self.derive])

    @override
    def register_derivation(self, derivations: dict[str, Derivation]) -> None:
        """Add the formula to `derivations`, unless it is invalid because it would make them circular."""
        used_measures = set(self.list_used_measures())
        for formula, _ in derivations.values():
            used_measures.update(term.measure for term in formula.terms)
        if self.derive not in used_measures:
            derivations.setdefault(self.derive, (self._parsed_formula, self.where))

    @override
    def list_used_measures(self) -> list[str]:
        return [term.measure for term in self._parsed_formula.terms]

    @override
    def format_methods(self, context: AnalysisContext) -> MethodsSentence:
        """Return the Methods sentence that defines the derived measure by its formula."""
        scope_text = "participant"
        if self.per:
            scope_text += f" and each level of {join_with_and(context.format_factors(self.per))}"
        measure_text = context.format_measure(self.derive)
        measure_text += context.format_scope(self.where, omitted_factors=self.per)
        formula_text = format_formula(context, self._parsed_formula)
        clause = f"For each {scope_text}, we defined the {measure_text} as {formula_text}"
        if averages := self._list_averages(context):
            clause += f", after averaging {join_with_and(averages)}"
        return MethodsSentence(clause)

    def _list_averages(self, context: AnalysisContext) -> list[str]:
        """Return a phrase for each term that is a mean over factors that the step does not name."""

        def select_terms(cohort: Cohort) -> list[Scores]:
            """Return the scores of each term of the formula."""
            return [_select_term_scores(cohort, term, self.where) for term in self._parsed_formula.terms]

        phrases = []
        for term, scores in zip(self._parsed_formula.terms, context.find_scores(select_terms), strict=False):
            named_factors = {*self.per, *self.where, *term.where}
            if factors := [name for name in scores.list_averaged_factors() if name not in named_factors]:
                factor_text = join_with_and(context.format_factors(factors))
                phrases.append(f"the {format_term(context, term)} over {factor_text}")
        return phrases

    def _add_derived_cells(self, cohort: Cohort) -> Cohort:
        """Return `cohort` with a cell of the new measure at each combination of its factors' levels."""
        if any(name == self.derive for name, _ in cohort.cells):
            raise InputError(f"there is a measure {self.derive!r} already; give the new one another name")
        levels_by_factor = self._resolve_factor_levels(cohort)
        cells: list[MeasureKey] = []
        cell_values = []  # per cell: [study, group, participant]
        group_masks = []  # per cell: whether each group has all measures of the formula
        for levels in product(*levels_by_factor.values()):
            factor_levels = tuple(zip(levels_by_factor, levels, strict=True))
            where = self.where | {factor: [str(level)] for factor, level in factor_levels}
            values, group_has_cell = self._evaluate_cell(cohort, where)
            cells.append((self.derive, factor_levels))
            cell_values.append(values)
            group_masks.append(group_has_cell)
        if not np.any(group_masks):
            raise InputError(f"no group has every measure that {self.derive} is derived from")
        return cohort.add_derived_cells(cells, np.stack(cell_values, axis=-1), np.stack(group_masks, axis=-1))

    def _evaluate_cell(self, cohort: Cohort, where: Where) -> tuple[FloatArray, BoolArray]:
        """Evaluate the formula at the factor levels `where`. A term is a measure that the formula names.

        Return the values [study, group, participant], and the mask [group] of the groups that have all terms.
        A term that lacks a factor of `where` has the same value at every level of that factor.
        """
        group_has_terms = np.ones(len(cohort.groups), bool)

        def select_term_values(term: Selection) -> FloatArray:
            """Return the values of `term`, and clear the groups that lack it in `group_has_terms`."""
            scores = _select_term_scores(cohort, term, where)
            group_has_terms[~scores.is_group_used] = False
            return scores.values

        values = self._parsed_formula.evaluate_terms(select_term_values)
        return values, group_has_terms

    def _resolve_factor_levels(self, cohort: Cohort) -> dict[str, list[Label]]:
        """Return the levels of the new measure's factors: those with one level in `where`, then `per`.

        A term is a measure that the formula names. A free factor is one whose level a term leaves
        unspecified; only those may occur in `where` and `per`.
        """
        free_levels: dict[str, list[Label]] = {}
        for term in self._parsed_formula.terms:
            cohort.select_scores(term)  # raises for an unknown name
            for factor, levels in _find_free_factors(cohort, term).items():
                free_levels[factor] = list(dict.fromkeys(free_levels.get(factor, []) + levels))

        if unknown_factors := {*self.per, *self.where} - {"group", *free_levels}:
            hint = f"; its free factors are {', '.join(free_levels)}" if free_levels else ""
            raise InputError(f"no measure in the formula has the free factor {min(unknown_factors)!r}{hint}")

        where = {factor: names for factor, names in self.where.items() if factor != "group"}
        for factor, level_names in where.items():
            matches = [select_named_levels(free_levels[factor], [name]) for name in level_names]
            if not all(matches):
                valid_levels = ", ".join(map(str, free_levels[factor]))
                raise InputError(f"where.{factor} takes levels from {valid_levels}")
            free_levels[factor] = list(dict.fromkeys(matching_levels[0] for matching_levels in matches))
        fixed_factors = [factor for factor, level_names in where.items() if len(level_names) == 1]
        return {factor: free_levels[factor] for factor in (*fixed_factors, *self.per)}


def _select_term_scores(cohort: Cohort, term: Selection, where: Where) -> Scores:
    """Return the scores of `term` at the levels in `where` of the group and of its own free factors."""
    factors = {"group", *_find_free_factors(cohort, term)}
    return cohort.select_scores(term, {factor: names for factor, names in where.items() if factor in factors})


def _find_free_factors(cohort: Cohort, term: Selection) -> dict[str, list[Label]]:
    """Return the measure's factors that `term.where` does not restrict, with their level in each cell."""
    levels_by_factor: dict[str, list[Label]] = {}
    for levels in cohort.find_cells(term.measure, term.where).values():
        for factor in levels.keys() - term.where.keys():
            levels_by_factor.setdefault(factor, []).append(levels[factor])
    return dict(sorted(levels_by_factor.items()))
