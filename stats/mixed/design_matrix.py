"""The design matrices of a mixed model, from a formula and a table, with R's contrasts and names."""

from math import prod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sim.core.arrays import BoolArray, Categorical, FloatArray, IntArray
from sim.core.errors import InputError
from sim.stats.mixed.formula import MixedFormula
from sim.stats.mixed.formula_terms import MAX_COEFFICIENTS, FormulaTerm, TermList
from sim.stats.mixed.variables import ModelFrame

MAX_RANDOM_EFFECTS = 8
"""The limit for one random term, including its intercept."""
INTERCEPT_NAME = "(Intercept)"

type _ValuesByAlias = dict[str, Any]
"""Each variable of a formula, as a `Categorical` or an array of floats."""


class RandomTerm(NamedTuple):
    """The effects that vary among the levels of one grouping."""

    grouping_name: str
    level_indices: IntArray  # [row]
    level_count: int
    z: FloatArray  # [row, effect]
    effect_names: list[str]


class DesignMatrices(NamedTuple):
    """The data of a mixed model. Trials that are equal in every predictor are aggregated into one row."""

    table_row_count: int  # before the aggregation
    mean_response: FloatArray  # [row]
    trial_counts: FloatArray  # [row]
    within_ss: float  # the sum of squares of the trials around `mean_response`; 0 for a binomial model
    x: FloatArray  # [row, estimable coefficient]
    coefficient_names: list[str]
    coefficient_terms: list[str]  # the term of each coefficient
    is_estimable: BoolArray  # [coefficient]
    random_terms: list[RandomTerm]  # by decreasing level count, which keeps the Cholesky factor sparse


class _ModelMatrix(NamedTuple):
    """R's model matrix, with each column's name and term."""

    values: FloatArray  # [row, column]
    column_names: list[str]
    column_terms: list[str]


def build_design_matrices(frame: ModelFrame, formula: MixedFormula, family: str) -> DesignMatrices:
    """Evaluate `formula` on `frame`. Factors have treatment contrasts against their first level.

    Rows that are equal in every variable of the right side are aggregated into one, and rows without trials
    are dropped. `family` is "gaussian" or "binomial".
    """
    responses, row_trial_counts = _evaluate_response(frame, formula, family)
    values_by_alias: _ValuesByAlias = {
        alias: variable.evaluate_rows(frame) for alias, variable in formula.variables.items()
    }
    has_trials = row_trial_counts > 0
    if not has_trials.all():
        responses = responses[has_trials]
        row_trial_counts = row_trial_counts[has_trials]
        values_by_alias = _select_rows(values_by_alias, has_trials)
    aggregate_indices, representative_rows = _encode_combinations(
        list(values_by_alias.values()), len(responses)
    )
    trial_counts = np.bincount(aggregate_indices, row_trial_counts).astype(float)
    mean_response = np.bincount(aggregate_indices, responses) / trial_counts
    within_ss = (
        float(np.sum((responses - mean_response[aggregate_indices]) ** 2)) if family == "gaussian" else 0.0
    )
    values_by_alias = _select_rows(values_by_alias, representative_rows)

    row_count = len(mean_response)
    fixed_matrix = _build_model_matrix(formula, formula.fixed, values_by_alias, row_count)
    random_terms = [
        _build_random_term(formula, effects, grouping, values_by_alias, row_count)
        for effects, grouping in formula.random
    ]
    is_estimable = _find_independent_columns(fixed_matrix.values)
    return DesignMatrices(
        table_row_count=len(aggregate_indices),
        mean_response=mean_response,
        trial_counts=trial_counts,
        within_ss=within_ss,
        x=fixed_matrix.values[:, is_estimable],
        coefficient_names=fixed_matrix.column_names,
        coefficient_terms=fixed_matrix.column_terms,
        is_estimable=is_estimable,
        random_terms=sorted(random_terms, key=lambda term: -term.level_count),
    )


def _evaluate_response(
    frame: ModelFrame, formula: MixedFormula, family: str
) -> tuple[FloatArray, FloatArray]:
    """Return each row's value (or number of hits, if binomial) and its number of trials."""
    label = formula.response[0].label
    columns: list[Any] = [variable.evaluate_rows(frame) for variable in formula.response]
    if family == "binomial" and isinstance(columns[0], Categorical) and len(columns[0].labels) == 2:
        columns[0] = columns[0].codes.astype(float)
    if any(isinstance(column, Categorical) for column in columns):
        raise InputError(f"the response {label} must be numbers")
    if family == "gaussian":
        if len(columns) > 1:
            raise InputError("cbind(hits, misses) is the response of a binomial model, not of a gaussian one")
        return columns[0], np.ones(len(columns[0]))
    hits = columns[0]  # the family is binomial
    misses = columns[1] if len(columns) > 1 else 1 - hits
    counts = np.array([hits, misses])
    if (counts != np.abs(np.rint(counts))).any() or not counts.any():
        raise InputError(
            f"a binomial response is 0 or 1, or counts as in cbind(hits, total - hits); {label} is not. "
            f"A comparison such as I({formula.response[0].column} == 2) gives 0 or 1"
        )
    return counts[0], counts.sum(0)


def _select_rows(values: _ValuesByAlias, rows: BoolArray | IntArray) -> _ValuesByAlias:
    """Return each variable at `rows`. A factor keeps all its levels."""
    return {
        alias: Categorical(column.codes[rows], column.labels)
        if isinstance(column, Categorical)
        else column[rows]
        for alias, column in values.items()
    }


def _encode_combinations(columns: list[Any], row_count: int) -> tuple[IntArray, IntArray]:
    """Return each row's index among the distinct combinations of `columns`, and one row with each.

    Each of `columns` is a `Categorical` or an array of `row_count` numbers. The second result has the index
    of a representative row for each combination.
    """
    combination_codes = np.zeros(row_count, np.int64)
    code_count = 1  # an upper bound on the codes
    for column in columns:
        if isinstance(column, Categorical):
            codes, level_count = column.codes, len(column.labels)
        else:
            codes, levels = pd.factorize(column)
            level_count = len(levels)
        combination_codes = combination_codes * level_count + codes
        code_count *= level_count
        if code_count > row_count:  # renumber, so that the codes cannot overflow
            combination_codes = pd.factorize(combination_codes)[0]
            code_count = row_count
    row_by_code = np.full(code_count, -1)
    row_by_code[combination_codes] = np.arange(row_count)
    is_present = row_by_code >= 0
    return (np.cumsum(is_present) - 1)[combination_codes], row_by_code[is_present]


def _build_random_term(
    formula: MixedFormula, effects: TermList, grouping: FormulaTerm, values: _ValuesByAlias, row_count: int
) -> RandomTerm:
    """Build the random term (`effects` | `grouping`).

    `values` has the `row_count` values of each variable, by its alias in `formula`.
    """
    grouping_name = formula.format_term(grouping)
    level_indices, representative_rows = _encode_combinations(
        [values[alias] for alias in grouping], row_count
    )
    matrix = _build_model_matrix(formula, effects, values, row_count)
    if len(matrix.column_names) > MAX_RANDOM_EFFECTS:
        raise InputError(f"{grouping_name} has more than {MAX_RANDOM_EFFECTS} random effects")
    return RandomTerm(
        grouping_name, level_indices, len(representative_rows), matrix.values, matrix.column_names
    )


def _build_model_matrix(
    formula: MixedFormula, effects: TermList, values: _ValuesByAlias, row_count: int
) -> _ModelMatrix:
    """Build the columns of the intercept and the terms in `effects`, as R's `model.matrix` does.

    `values` has the `row_count` values of each variable, by its alias in `formula`. `spans_constant` tracks
    whether the columns so far can add up to a constant.
    """
    columns = []
    column_names = []
    column_terms = []
    if effects.intercept:
        columns.append(np.ones(row_count))
        column_names.append(INTERCEPT_NAME)
        column_terms.append(INTERCEPT_NAME)
    spans_constant = effects.intercept
    for term_index, term in enumerate(effects.terms):
        coded_levels = {}  # by factor, the indices of the levels that get an indicator column
        for alias in term:
            if not isinstance(values[alias], Categorical):
                continue
            levels = values[alias].labels
            if len(levels) < 2:
                raise InputError(f"the factor {formula.format_term([alias])} has only the level {levels[0]}")
            # A factor loses its first level if the term without that factor is already in the model.
            margin = set(term) - {alias}
            has_margin = not margin or any(margin <= set(earlier) for earlier in effects.terms[:term_index])
            coded_levels[alias] = range(1 if has_margin and spans_constant else 0, len(levels))
            spans_constant = True
        term_name = formula.format_term(term)
        if len(columns) + prod(map(len, coded_levels.values())) > MAX_COEFFICIENTS:
            raise InputError(
                f"with {term_name} the model is over the limit of {MAX_COEFFICIENTS} coefficients"
            )
        for column, name in _build_term_columns(formula, term, values, coded_levels):
            columns.append(column)
            column_names.append(name)
            column_terms.append(term_name)
    return _ModelMatrix(np.array(columns).T, column_names, column_terms)


def _build_term_columns(
    formula: MixedFormula, term: FormulaTerm, values: _ValuesByAlias, coded_levels: dict[str, range]
) -> list[tuple[FloatArray, str]]:
    """Return each (column, name) of `term`: products of its variables' columns, the first varying fastest.

    `values` has each variable's column, by its alias in `formula`. `coded_levels` has, for each factor, the
    indices of the levels that get an indicator column; any other variable is numeric.
    """
    products: list[tuple[Any, tuple[str, ...]]] = [(1.0, ())]
    for alias in term:
        variable = values[alias]
        label = formula.format_term([alias])
        if alias in coded_levels:
            codings = [
                (variable.codes == level, label + variable.labels[level]) for level in coded_levels[alias]
            ]
        else:
            codings = [(variable, label)]
        extended_products = []
        for column, name in codings:
            extended_products += [(product * column, (*names, name)) for product, names in products]
        products = extended_products
    return [(product, ":".join(names)) for product, names in products]


def _find_independent_columns(matrix: FloatArray) -> BoolArray:
    """Return which columns of `matrix` are not linear combinations of earlier ones."""
    is_independent = np.zeros(matrix.shape[1], bool)
    basis = np.zeros(matrix.shape[::-1])
    for index, column in enumerate(matrix.T):
        residual = column - basis.dot(column).dot(basis)
        residual -= basis.dot(residual).dot(basis)  # Gram-Schmidt is accurate only when done twice
        squared_norm = residual.dot(residual)
        if squared_norm > 1e-20 * column.dot(column):  # more than rounding error remains
            is_independent[index] = True
            basis[index] = residual / squared_norm**0.5
    return is_independent
