"""R's formulas for mixed models, as lme4 reads them. A formula is parsed, and never run as code."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from sim.core.arrays import FloatArray
from sim.core.errors import InputError
from sim.stats.mixed.formula_terms import FormulaTerm, TermList, parse_terms
from sim.stats.mixed.variables import COLUMN_NAME_PATTERN, FormulaVariable

_VARIABLE_REGEX = re.compile(
    rf"(?P<function>[^\W\d][\w.]*)\s*\((?P<argument>(?:`[^`]+`|[^()])*)\)|{COLUMN_NAME_PATTERN}"
)


@dataclass(frozen=True)
class MixedFormula:
    """A parsed formula. Terms use the aliases v0_, v1_, ... for variables, so a column may have any name."""

    response: tuple[FormulaVariable, ...]  # two for cbind(hits, misses)
    variables: dict[str, FormulaVariable]  # of the right side, by alias
    fixed: TermList
    random: list[tuple[TermList, FormulaTerm]]  # each random term's effects and grouping

    @classmethod
    def parse(cls, text: str) -> MixedFormula:
        """Parse and validate a formula such as `y ~ level * condition + (1 | subject)`."""
        response_text, tilde, terms_text = text.partition("~")
        if not (tilde and response_text.strip()):
            raise InputError(f"a formula looks like y ~ level * condition + (1 | subject), not {text!r}")
        response = _parse_response(response_text.strip())
        aliases: dict[FormulaVariable, str] = {}
        variables: dict[str, FormulaVariable] = {}

        def assign_alias(match: re.Match[str]) -> str:
            """Return the alias of the matched variable. Its spellings, such as x and `x`, share one.

            An alias is a placeholder name (v0_, v1_, ...). A new variable is recorded in `aliases` and
            `variables`.
            """
            variable = _parse_variable(match)
            alias = aliases.setdefault(variable._replace(label=""), f"v{len(aliases)}_")
            variables.setdefault(alias, variable)
            return alias

        aliased_text = _VARIABLE_REGEX.sub(assign_alias, terms_text)
        # Operands with only whitespace between them must stay a syntax error when it is removed.
        aliased_text = re.sub(r"(?<=\w)\s+(?=\w)", "?", aliased_text)
        try:
            fixed_terms, random_terms = parse_terms(re.sub(r"\s", "", aliased_text))
        except SyntaxError, RecursionError:
            raise InputError(
                f"{terms_text.strip()!r} is not a list of terms; join them by +, * or :"
            ) from None
        if not random_terms:
            raise InputError(f"{text!r} needs a random term that groups the rows, such as (1 | subject)")
        if len(response) == 1 and response[0]._replace(label="") in aliases:
            raise InputError(f"the response {response[0].label} cannot also be a predictor")
        return cls(response, variables, fixed_terms, random_terms)

    def bind_scaling(self, read_column: Callable[[str], FloatArray]) -> MixedFormula:
        """Return the formula with each scale() computed from whole columns, which are NaN where missing.

        R evaluates scale() before it removes the rows in which another variable is missing.
        """
        variables = {alias: variable.bind_scaling(read_column) for alias, variable in self.variables.items()}
        response = tuple(variable.bind_scaling(read_column) for variable in self.response)
        return replace(self, response=response, variables=variables)

    @property
    def columns(self) -> list[str]:
        """The distinct names of the columns that the formula reads, in order."""
        names = []
        for variable in self._all_variables:
            names += variable.columns
        return list(dict.fromkeys(names))

    @property
    def groupings(self) -> list[str]:
        """The aliases (v0_, v1_, ...) of the grouping variables, which follow `|` in a random term."""
        grouping_aliases = set().union(*(grouping for _, grouping in self.random))
        return [alias for alias in self.variables if alias in grouping_aliases]

    @property
    def fixed_terms(self) -> list[str]:
        """The names that R gives the fixed terms, without the intercept."""
        return [self.format_term(term) for term in self.fixed.terms]

    @property
    def _all_variables(self) -> list[FormulaVariable]:
        """The variables of the response, then those of the right side."""
        return [*self.response, *self.variables.values()]

    def is_only_factor(self, column: str) -> bool:
        """Return whether the formula uses `column` only as `factor(column)`."""
        variables = [variable for variable in self._all_variables if column in variable.columns]
        return all(variable.function and not variable.needs_numbers for variable in variables)

    def format_term(self, term: Iterable[str]) -> str:
        """Format the aliases in `term` as an interaction of the variables that the user wrote."""
        return ":".join(self.variables[alias].label for alias in term)


def _parse_variable(match: re.Match[str]) -> FormulaVariable:
    """Parse a match of `_VARIABLE_REGEX`."""
    if match["function"]:
        return FormulaVariable.parse_call(match["argument"], match["function"])
    return FormulaVariable.parse_call(match[0])


def _parse_response(text: str) -> tuple[FormulaVariable, ...]:
    """Parse the left side of a formula: one variable, or the two of cbind(hits, misses)."""
    match = _VARIABLE_REGEX.fullmatch(text)
    if match and match["function"] != "cbind":
        return (_parse_variable(match),)
    if not match or match["argument"].count(",") != 1:
        raise InputError(f"the response must be one variable or cbind(hits, misses), not {text!r}")
    return tuple(FormulaVariable.parse_call(argument) for argument in match["argument"].split(","))
