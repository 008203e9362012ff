"""`stats glmm`: a mixed model of a long-format table."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, Unpack

import numpy as np
import pandas as pd

from sim.core.arrays import Categorical, IntArray
from sim.core.errors import InputError, format_option
from sim.stats.mixed.containment import is_nested
from sim.stats.mixed.formula import MixedFormula
from sim.stats.mixed.inference import MixedFit, fit_mixed_model, resolve_link
from sim.tables import InputTable, ReadingOptions, TableSources, read_table

P_VALUE_NOTES_BY_FAMILY = {
    "binomial": "p is from Wald's z, as lme4 prints it, and is too small with few participants or items. "
    "p_adjusted is from a t test that allows for their number, as `test: glmm` does in a scenario.",
    "gaussian": "p is from t on Satterthwaite's degrees of freedom, as in lmerTest.",
}
GROUP_COLUMN_PATTERN = re.compile(r"(?i:gro?up[eo]?|grp|grupp[eo]|cohort|population|diagnosis)s?(?![a-z])")
"""Finds the names, such as `group` and `AgeGroup`, of columns that usually divide participants."""

logger = logging.getLogger(__name__)


def glmm(
    files: TableSources,
    *,
    formula: str,
    family: str,
    link: str | None = None,
    within: str | Sequence[str] = (),
    **reading: Unpack[ReadingOptions],
) -> pd.DataFrame:
    """Fit a binomial or Gaussian mixed model, and test its fixed effects.

    Parameters
    ----------
    files : str, path, pandas.DataFrame or a list of these
        Files, directories or DataFrames in long format: a row for each value.
    formula : str
        The model in lme4's syntax, such as ``"y ~ level * condition + (1 + level | subject)"``.
    family : {"binomial", "gaussian"}
        The distribution of the response.
    link : {"logit", "probit"}, optional
        The link function of a binomial model, which is logit by default.
    within : str or list of str, optional
        The predictors whose levels were all measured in the same participants, so that an id is one
        participant at every level.
    map, where, missing, score, recode, carry, wide, columns : optional
        How to read `files`. See `sim.tables.ReadingOptions`, or docs/data.md.

    Returns
    -------
    pandas.DataFrame
        A row for each coefficient, with its name in R in `term`: `estimate`, `se`, `low`, `high`,
        `statistic`, `p`, `singular` and `apa`. A binomial model adds `df_adjusted` and `p_adjusted`, and a
        Gaussian one `df`.

    Raises
    ------
    InputError
        If the formula, the data or an argument is invalid.

    Examples
    --------
    >>> import pandas as pd
    >>> import sim
    >>> table = pd.DataFrame({"id": list("aabbcc"), "x": [0, 1] * 3, "y": [1, 3, 4, 7, 8, 9]})
    >>> fit = sim.glmm(table, formula="y ~ x + (1 | id)", family="gaussian", within="x")
    >>> fit["estimate"].round(2).tolist()
    [4.33, 2.0]
    """
    model = MixedFormula.parse(formula)
    link = resolve_link(family, link)
    grouping_columns = list(chain.from_iterable(model.variables[alias].columns for alias in model.groupings))
    table = read_table(files, model.columns, participant_columns=grouping_columns, **reading)
    outcome_columns = list(
        dict.fromkeys(chain.from_iterable(variable.columns for variable in model.response))
    )
    model = model.bind_scaling(
        lambda name: table.columns.parse_numbers(name, is_outcome=name in outcome_columns)
    )
    rows = _select_model_rows(table, model, outcome_columns)
    table.rows.log_summary()
    _check_shared_ids(rows, model, [within] if isinstance(within, str) else within)
    fit = fit_mixed_model(rows, model, family, link)
    _log_fit(fit, family)
    return _build_coefficient_table(fit, family)


def _select_model_rows(table: InputTable, model: MixedFormula, outcome_columns: list[str]) -> pd.DataFrame:
    """Return the rows that have all columns of `model`, each parsed as numbers or as labels.

    A column of mostly numbers is parsed as numbers, so that a typo in it is an error and not a factor level.
    """
    numeric_columns = []
    for alias, variable in model.variables.items():
        is_bare_predictor = not variable.function and alias not in model.groupings
        numeric_columns += [
            name
            for name in variable.columns
            if variable.needs_numbers or (is_bare_predictor and _is_mostly_numeric(table, name))
        ]
    return table.select_complete_rows(
        labels=[name for name in model.columns if name not in (*outcome_columns, *numeric_columns)],
        numbers=[name for name in dict.fromkeys(numeric_columns) if name not in outcome_columns],
        outcomes=outcome_columns,
    )


def _is_mostly_numeric(table: InputTable, name: str) -> bool:
    """Return whether over half of the distinct values in the column `name` are numbers."""
    levels = table.columns.parse_labels(name).categories.to_numpy(object)
    return bool(2 * np.isfinite(pd.to_numeric(levels, errors="coerce")).sum() > len(levels))


def _check_shared_ids(rows: pd.DataFrame, model: MixedFormula, within: Sequence[str]) -> None:
    """Warn of each predictor whose levels have the same ids, which may or may not be the same participants.

    The rows cannot show which. For a column that is named like a group, raise unless it is in `within`. Ids
    are the values of the random effects' grouping columns, and `within` names the predictors that are known
    to vary within participants. An alias is a variable's name in the terms of `model`.
    """
    predictors = [model.variables[alias] for alias in chain.from_iterable(model.fixed.terms)]
    predictor_columns = {variable.column for variable in predictors}
    if unknown_names := [name for name in within if name not in predictor_columns]:
        raise InputError(
            f"{format_option('within', unknown_names[0])} is not a column of the formula's fixed terms"
        )
    # A random slope of a column, or a grouping by it, states how it relates to the ids.
    resolved_columns = set(within)
    id_codes_by_grouping: dict[str, IntArray] = {}
    for effects, grouping in model.random:
        resolved_columns.update(model.variables[alias].column for alias in chain(*effects.terms, grouping))
        id_groups = rows.groupby([model.variables[alias].column for alias in grouping], observed=True)
        id_codes_by_grouping[model.format_term(grouping)] = np.asarray(id_groups.ngroup(), np.int64)

    crossed_columns = []
    for variable in predictors:
        name = variable.column
        if name in resolved_columns:
            continue
        level_codes, levels = pd.factorize(rows[name])
        is_group_column = bool(GROUP_COLUMN_PATTERN.search(name))
        # Other predictors are continuous, and do not divide participants.
        if not (is_group_column or len(levels) == 2 or isinstance(variable.evaluate_rows(rows), Categorical)):
            continue
        resolved_columns.add(name)
        # If each id of some grouping has a single level, the levels do not share ids.
        if any(
            is_nested(id_codes, level_codes.astype(np.int64)) for id_codes in id_codes_by_grouping.values()
        ):
            continue
        if is_group_column:
            finding, advice = _describe_shared_ids([name], list(id_codes_by_grouping))
            raise InputError(
                f"{finding}, which is ambiguous. {advice}; "
                f"if they are the same participants, add {format_option('within', name)}"
            )
        crossed_columns.append(name)
    if crossed_columns:
        finding, advice = _describe_shared_ids(crossed_columns, list(id_codes_by_grouping))
        option_text = " ".join(format_option("within", name) for name in crossed_columns)
        logger.warning(
            "%s, and is taken as the same participant or item (%s confirms that). %s.",
            finding,
            option_text,
            advice,
        )


def _describe_shared_ids(column_names: list[str], groupings: list[str]) -> tuple[str, str]:
    """Return the finding that the levels of `column_names` have the same ids, and advice if ids restart.

    `groupings` are the terms after the | in the random effects, such as "subject" or "group:subject".
    """
    id_names = [name for name in groupings if ":" not in name] or groupings
    id_term = id_names[0] if len(id_names) == 1 else "ID"
    finding = f"The same {' and '.join(id_names)} occurs at several levels of {' and of '.join(column_names)}"
    nested_terms = " or ".join(f"{name}:{id_term}" for name in column_names)
    advice = (
        f"If the ids restart in each {' or '.join(column_names)}, "
        f"write {nested_terms} for {id_term} after the |"
    )
    return finding, advice


def _log_fit(fit: MixedFit, family: str) -> None:
    """Warn of a singular fit and of aliased terms, and log the random effects and the type of p value."""
    if fit.singular:
        logger.warning("The fit is singular: an SD of the random effects is 0, or a correlation is ±1.")
    if aliased_terms := [term for term, test in fit.coefficients.items() if np.isnan(test.estimate)]:
        logger.warning("The data cannot distinguish %s from the other terms.", ", ".join(aliased_terms))
    sd_list = "; ".join(f"{effect} by {grouping} {sd:.3g}" for (grouping, effect), sd in fit.sds.items())
    logger.info("SDs of the random effects: %s.", sd_list)
    logger.info(P_VALUE_NOTES_BY_FAMILY[family])


def _build_coefficient_table(fit: MixedFit, family: str) -> pd.DataFrame:
    """Return a row for each fixed effect of `fit`.

    If `family` is "binomial", a t test that allows for the number of participants or items is added as
    `df_adjusted` and `p_adjusted`. A Gaussian model's own test is a t test, with `df`.
    """
    adjusted_tests = replace(fit, adjusted=True).coefficients
    rows = []
    for term, test in fit.coefficients.items():
        low, high = test.interval
        row: dict[str, Any] = {"term": term, "estimate": test.estimate, "se": test.se}
        row |= {"low": low, "high": high, "statistic": test.statistic}
        if family == "binomial":
            row |= {"p": test.p, "df_adjusted": adjusted_tests[term].df, "p_adjusted": adjusted_tests[term].p}
        else:
            row |= {"df": test.df, "p": test.p}
        rows.append(row | {"singular": int(fit.singular), "apa": test.apa()})
    return pd.DataFrame(rows)
