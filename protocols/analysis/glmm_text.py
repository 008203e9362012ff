"""A mixed model's response, terms and coefficients in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sim.core.formatting import format_constant, join_with_and
from sim.protocols.analysis.context import AnalysisContext
from sim.protocols.analysis.phrases import build_level_phrase
from sim.protocols.analysis.selection import Where
from sim.stats.mixed.formula import MixedFormula
from sim.stats.mixed.formula_terms import FormulaTerm
from sim.stats.mixed.variables import FormulaVariable

OPERATOR_TEXTS = {"-": "−", "*": "×", "==": "=", "!=": "≠", "<=": "≤", ">=": "≥"}
COMPARISON_TEXTS = {
    "==": "", "!=": "not ", "<": "below ", "<=": "at most ", ">": "above ", ">=": "at least ",
}  # fmt: skip
FUNCTION_TEMPLATES = {
    "abs": "|{}|", "exp": "exp({})", "log": "ln({})", "log2": "log₂({})", "log10": "log₁₀({})",
    "sqrt": "√({})",
}  # fmt: skip
# By the columns that a binomial response compares for equality, or by its one column.
RESPONSE_TEXTS = {
    frozenset({"response", "comparison_interval"}): "whether the comparison was chosen",
    frozenset({"response", "odd_interval"}): "whether the odd interval was chosen",
    frozenset({"correct"}): "whether the response was correct",
}
# The measure whose unit a column of the trials has, by column.
UNIT_MEASURES = {"level": "threshold", "rt_s": "rt_s"}


@dataclass(frozen=True)
class ModelText:
    """Formats the parts of `formula`, which is fitted to the trials that `where` selects."""

    context: AnalysisContext
    formula: MixedFormula
    where: Where

    def format_response(self, is_binomial: bool) -> str:
        """Return what was modelled, such as "whether the comparison was chosen"."""
        response, *failures = self.formula.response
        if failures:
            return f"the counts of {self._format_variable(response)} and {self._format_variable(failures[0])}"
        is_untransformed = response.function in ("", "I")
        is_equality = response.operator == "==" and isinstance(response.operand, str)
        columns = frozenset(response.columns)
        if (
            is_binomial
            and is_untransformed
            and (is_equality or not response.operator)
            and columns in RESPONSE_TEXTS
        ):
            return RESPONSE_TEXTS[columns]
        if is_untransformed and response.operator in COMPARISON_TEXTS:
            column_text = self.context.labels.format_name(response.column)
            comparison = COMPARISON_TEXTS[response.operator] + self._format_operand(response)
            return f"whether the {column_text} was {comparison}"
        text = self._format_variable(response)
        return text if response.needs_numbers else f"the {text}"

    def format_term(self, term: FormulaTerm) -> str:
        """Format a main effect or an interaction, as in "(level − 55) × condition"."""
        texts = []
        for alias in term:
            variable = self.formula.variables[alias]
            text = self._format_variable(variable)
            is_compound = variable.operator and variable.function not in FUNCTION_TEMPLATES
            texts.append(f"({text})" if is_compound and len(term) > 1 else text)
        return " × ".join(texts)

    def format_fixed_terms(self) -> str:
        """Return the phrase that lists the fixed effects."""
        terms, has_intercept = self.formula.fixed
        noun = "a fixed effect" if len(terms) == 1 else "fixed effects"
        intercept_note = "" if has_intercept else " without an intercept"
        return f"{noun} of {join_with_and(map(self.format_term, terms))}{intercept_note}"

    def format_random_terms(self) -> str:
        """Return the phrase that lists the random effects of each grouping."""
        phrases_by_grouping: dict[str, list[str]] = {}
        for (terms, has_intercept), grouping in self.formula.random:
            effects = ["intercepts"] if has_intercept else []
            if len(terms) > 1 and terms == self.formula.fixed.terms:
                effects.append("slopes of every fixed effect")
            elif terms:
                effects.append(f"slopes of {join_with_and(map(self.format_term, terms))}")
            adjective = "correlated random" if has_intercept + len(terms) > 1 else "random"
            phrases = phrases_by_grouping.setdefault(self.format_term(grouping), [])
            phrases.append(f"{adjective} {' and '.join(effects)}")
        return join_with_and(
            f"{' and, independently, '.join(phrases)} for each {grouping_text}"
            for grouping_text, phrases in phrases_by_grouping.items()
        )

    def get_unit(self, variable: FormulaVariable) -> str:
        """Return the unit of a numeric `variable`, or "" if it is unknown."""
        if variable.function == "scale":
            return "SD"
        keeps_unit = variable.function in ("", "I", "abs") and variable.operator in ("", "+", "-")
        if not (keeps_unit and variable.column in UNIT_MEASURES):
            return ""
        return self.context.get_unit(UNIT_MEASURES[variable.column], self.where)

    def format_coefficient_suffix(self, term: FormulaTerm, levels: Mapping[str, Sequence[str]]) -> str:
        """Return what follows the value of `term`'s only coefficient: per what, between what, and where.

        `levels` has the levels of each factor by its alias, with the reference level first. With treatment
        contrasts, the coefficient holds where each other variable that `term` interacts with is 0 or at its
        reference level.
        """
        slope_text = ""
        phrases = []
        for alias in term:
            if alias in levels:
                reference, level = (self._format_level(alias, name) for name in levels[alias][:2])
                phrases.append(f"for {level} relative to {reference}")
            else:
                unit = self.get_unit(self.formula.variables[alias])
                slope_text += f" per {unit or 'unit of ' + self.format_term((alias,))}"
        containing_terms = [other for other in self.formula.fixed.terms if set(term) < set(other)]
        for alias in self.formula.variables:
            if alias in term or not any(alias in other for other in containing_terms):
                continue
            if alias in levels:
                phrases.append(f"for {self._format_level(alias, levels[alias][0])} (the reference level)")
            else:
                phrases.append(f"where {self.format_term((alias,))} was 0")
        return slope_text + (f" {', '.join(phrases)}" if phrases else "")

    def format_reference_levels(self, levels: Mapping[str, Sequence[str]]) -> str:
        """List the first of the `levels` of each factor, by alias, in the fixed terms; or return ""."""
        texts = [
            self._format_level(alias, factor_levels[0])
            for alias, factor_levels in levels.items()
            if any(alias in term for term in self.formula.fixed.terms)
        ]
        return join_with_and(texts) if texts else ""

    def _format_level(self, alias: str, level: str) -> str:
        """Return the noun phrase for `level` of the factor `alias`, which may be a comparison's outcome."""
        variable = self.formula.variables[alias]
        if level in ("TRUE", "FALSE"):
            return f"trials {'with' if level == 'TRUE' else 'without'} {self._format_variable(variable)}"
        if variable.operator:
            return f"{self._format_variable(variable)} = {level}"
        return build_level_phrase(self.context.labels, variable.column, [level]).noun

    def _format_variable(self, variable: FormulaVariable) -> str:
        """Format `variable`, as in "level − 55" for `I(level - 55)`."""
        text = self.context.labels.format_name(variable.column)
        if variable.operator == "^":
            text += "²" if variable.operand == 2 else f"^{self._format_operand(variable)}"
        elif variable.operator:
            operator_text = OPERATOR_TEXTS.get(variable.operator, variable.operator)
            text += f" {operator_text} {self._format_operand(variable)}"
        if variable.function == "scale":
            return f"standardised {text}"
        return FUNCTION_TEMPLATES.get(variable.function, "{}").format(text)

    def _format_operand(self, variable: FormulaVariable) -> str:
        """Format the second operand of `variable`, which is a column or a number."""
        if isinstance(variable.operand, str):
            return self.context.labels.format_name(variable.operand)
        return format_constant(variable.operand)
