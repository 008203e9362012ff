"""The step `test: glmm`, which fits a mixed model to each study's trials."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, Self, override

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from sim.core.arrays import Categorical
from sim.core.errors import InputError
from sim.core.formatting import format_number, format_quantity
from sim.protocols.analysis.cohort import Cohort
from sim.protocols.analysis.context import AnalysisContext
from sim.protocols.analysis.glmm_text import ModelText
from sim.protocols.analysis.hypothesis import Hypothesis
from sim.protocols.analysis.measure_difference import EffectScale, EffectSize
from sim.protocols.analysis.phrases import MethodsSentence, format_levels_suffix
from sim.protocols.analysis.selection import select_named_levels
from sim.protocols.analysis.trial_test import StudyTestResult, TrialTest, validate_column
from sim.protocols.log import Label
from sim.protocols.trials_table import TrialColumns, list_levels, match_levels, select_rows
from sim.stats.alternatives import Alternative, count_tails
from sim.stats.levels import sort_levels
from sim.stats.mixed.design_matrix import build_design_matrices
from sim.stats.mixed.formula import MixedFormula
from sim.stats.mixed.formula_terms import FormulaTerm
from sim.stats.mixed.inference import fit_mixed_model, resolve_link
from sim.stats.mixed.optimizer import FIT_TOLERANCE
from sim.stats.mixed.variables import ModelFrame, encode_factor

UNANALYSED_KINDS = ("catch", "training")
LINK_UNITS = {"logit": "logits", "probit": "probits"}


class Glmm(TrialTest):
    """A test for each fixed term, named `name:term`. Its effect is the term's coefficient, if it has one."""

    test: Literal["glmm"] = "glmm"
    formula: str = Field(description="As in lme4, of the columns of trials.csv.")
    family: Literal["binomial", "gaussian"] = Field(
        "binomial", description="How the response is distributed."
    )
    link: Literal["logit", "probit"] | None = Field(None, description="If binomial; logit by default.")
    wald: Literal["t", "z"] = Field(
        "t", description="If binomial: `t` is adjusted for small cohorts; `z`, lme4's test, is too lenient."
    )
    alternative: Alternative = Field(
        "two-sided", description="The hypothesis: `greater` is that a term's coefficient is above 0."
    )

    @cached_property
    def _parsed_formula(self) -> MixedFormula:
        """The terms of `formula`."""
        return MixedFormula.parse(self.formula)

    @model_validator(mode="after")
    def _validate_model(self) -> Self:
        """Reject options that do not apply to the family, and a formula without a fixed term."""
        resolve_link(self.family, self.link)
        if self.family == "gaussian" and self.wald == "z":
            raise InputError("`wald: z` is for binomial models; a gaussian one has Satterthwaite's t")
        if not self._parsed_formula.fixed_terms:
            raise InputError(f"{self.formula!r} has no fixed term to test")
        return self

    @property
    @override
    def sides(self) -> int:
        return count_tails(self.alternative)

    @override
    def get_hypothesis(self) -> Hypothesis:
        return Hypothesis(self.alternative)

    @override
    def list_test_names(self, groups: Sequence[str]) -> list[str]:
        return [f"{self.name}:{term}" for term in self._parsed_formula.fixed_terms]

    @override
    def get_fit_tolerance(self) -> float:
        return FIT_TOLERANCE

    @override
    def list_required_columns(self) -> list[str]:
        return [*self._parsed_formula.columns, "kind"]

    @override
    def validate_cohort(self, cohort: Cohort) -> None:
        """Check the formula on the first study's trials, and reject a one-sided test of a joint term.

        A joint term has several coefficients, such as a factor with three levels.
        """
        frame = self._build_model_frame(self.select_trials(cohort, 0, cohort.is_present[0]))
        coefficient_terms = build_design_matrices(frame, self._parsed_formula, self.family).coefficient_terms
        joint_terms = [term for term in coefficient_terms if coefficient_terms.count(term) > 1]
        if joint_terms and self.alternative != "two-sided":
            raise InputError(f"{joint_terms[0]} has several coefficients, so its test has no `alternative`")

    @override
    def run_on_columns(self, trials: TrialColumns) -> Sequence[StudyTestResult]:
        """Fit the mixed model to one study's `trials`, and return Wald's test of each fixed term."""
        fit = fit_mixed_model(self._build_model_frame(trials), self._parsed_formula, self.family, self.link)
        # `adjusted` selects the small-sample t test of a binomial model instead of the z test.
        tests_by_term = replace(fit, adjusted=self.wald == "t").terms
        note = " (a singular fit)" if fit.singular else ""
        results = []
        for term in self._parsed_formula.fixed_terms:
            test = tests_by_term[term]._replace(alternative=self.alternative)
            apa = test.apa() + note
            results.append(
                StudyTestResult(test.p, test.estimate, test.statistic, test.df1, test.df, fit.singular, apa)
            )
        return results

    @override
    def format_methods(self, context: AnalysisContext) -> MethodsSentence:
        """Return the Methods sentences on the model, its estimator and the degrees of freedom."""
        text = ModelText(context, self._parsed_formula, self.where)
        if self.family == "gaussian":
            model = "linear mixed model"
            estimator = "restricted maximum likelihood"
            df_description = "Satterthwaite's degrees of freedom"
        else:
            model = f"binomial mixed model with a {resolve_link(self.family, self.link)} link"
            estimator = "Laplace's approximation"
            df_description = (
                "the degrees of freedom (df) of the N participants or items that the term varied among, "
                "and its standard error multiplied by √(N / df)"
            )
        if self.wald == "z":
            df_description = "infinite degrees of freedom"
        reference_text = text.format_reference_levels(self._find_factor_levels(context) or {})
        contrast_note = f", with treatment contrasts against {reference_text}" if reference_text else ""
        scope_text = format_levels_suffix(context.labels, self.where)
        if self._has_unanalysed_trials(context):
            scope_text += ", other than catch and training trials,"
        clause = (
            f"We modelled {text.format_response(self.family == 'binomial')} on each trial{scope_text} "
            f"by a {model}. It had {text.format_fixed_terms()}, and {text.format_random_terms()} "
            f"(in lme4's notation, {' '.join(self.formula.split())}). "
            f"We fitted it by {estimator}{contrast_note}, and tested each fixed effect"
        )
        test = "two-sided Wald test"
        if self.alternative != "two-sided":
            test = f"one-sided Wald test for a coefficient {self.alternative} than 0,"
        return self._build_methods_sentence(context, clause, f"a {test} with {df_description}")

    @override
    def format_test(self, context: AnalysisContext, test_name: str) -> str:
        text = ModelText(context, self._parsed_formula, self.where)
        term = self._get_term(test_name)
        term_text = text.format_term(term)
        effect_text = f"the {term_text} interaction" if len(term) > 1 else f"the effect of {term_text}"
        return f"{effect_text} in the mixed model"

    @override
    def get_effect_scale(self, context: AnalysisContext, test_name: str) -> EffectScale:
        if self.family == "gaussian":
            text = ModelText(context, self._parsed_formula, self.where)
            return EffectScale("coefficient", text.get_unit(self._parsed_formula.response[0]))
        return EffectScale("coefficient", LINK_UNITS[resolve_link(self.family, self.link)])

    @override
    def format_effect(self, context: AnalysisContext, test_name: str, size: EffectSize) -> str:
        """Return a clause on the term's coefficient, with its unit and the reference levels."""
        text = ModelText(context, self._parsed_formula, self.where)
        term = self._get_term(test_name)
        unit = self.get_effect_scale(context, test_name).unit
        value_text = format_quantity(format_number(size.effect), unit)
        clause = f"the coefficient of {text.format_term(term)} was {value_text}"
        levels = self._find_factor_levels(context)
        return clause if levels is None else clause + text.format_coefficient_suffix(term, levels)

    def _get_term(self, test_name: str) -> FormulaTerm:
        """Return the fixed term that `test_name` tests."""
        return self._parsed_formula.fixed.terms[self.list_test_names(()).index(test_name)]

    def _select_dry_run_trials(self, context: AnalysisContext) -> TrialColumns | None:
        """Return the trials that `where` selects from the cohort of `context`, or None if it has none."""
        cohort = context.get_cohort()
        return self.select_trials(cohort, 0, cohort.is_present[0]) if cohort else None

    def _has_unanalysed_trials(self, context: AnalysisContext) -> bool:
        """Return whether the model omits catch or training trials of the cohort of `context`."""
        trials = self._select_dry_run_trials(context)
        return trials is not None and self._select_test_trials(trials) is not trials

    def _find_factor_levels(self, context: AnalysisContext) -> dict[str, Sequence[str]] | None:
        """Return each factor's levels by its alias, the reference level first, or None if unknown."""
        if (trials := self._select_dry_run_trials(context)) is None:
            return None
        frame = self._build_model_frame(trials)
        columns = {
            alias: variable.evaluate_rows(frame) for alias, variable in self._parsed_formula.variables.items()
        }
        return {alias: column.labels for alias, column in columns.items() if isinstance(column, Categorical)}

    def _build_model_frame(self, trials: TrialColumns) -> ModelFrame:
        """Return the formula's columns of the analysed trials, as factors and numeric arrays."""
        for name in self._parsed_formula.columns:
            validate_column(name, trials)
        trials = self._select_test_trials(trials)
        return {name: self._encode_column(name, trials[name]) for name in self._parsed_formula.columns}

    def _select_test_trials(self, trials: TrialColumns) -> TrialColumns:
        """Drop catch and training trials, unless the step names `kind` or selects no other trial."""
        if "kind" not in trials or "kind" in self.where or "kind" in self._parsed_formula.columns:
            return trials
        is_unanalysed = match_levels(trials["kind"], UNANALYSED_KINDS)
        if is_unanalysed.all() or not is_unanalysed.any():
            return trials
        return select_rows(trials, ~is_unanalysed)

    def _encode_column(self, name: str, column: Any) -> Any:
        """Return `column` as a factor or a numeric array. Raise `InputError` if it has missing values.

        A factor's reference level is the first that `where` lists, as in other tests.
        """
        if not isinstance(column, Categorical):
            if name in self.where and self._parsed_formula.is_only_factor(name):
                return self._encode_numeric_factor(name, column)
            if column.dtype.kind not in "biuf":  # not Boolean, integer, unsigned or float
                column = Categorical(*pd.factorize(column))
        if isinstance(column, Categorical):
            column = self._encode_label_factor(name, column)
            is_missing = column.codes < 0
        else:
            is_missing = pd.isna(column)
        if is_missing.any():
            raise InputError(f"{is_missing.sum()} trials have no {name}; choose those that do with `where`")
        return column

    def _encode_label_factor(self, name: str, column: Categorical) -> Categorical[str]:
        """Encode a column of labels, with the code -1 for a missing or empty label.

        The levels are those that `where` lists for the column `name`, in that order, or else all, sorted.
        """
        levels = sort_levels(filter(None, list_levels(column)))  # "" marks a factor that does not apply
        levels = select_named_levels(levels, self.where.get(name, ())) or levels
        level_indices: dict[Label, int] = {level: index for index, level in enumerate(levels)}
        label_codes = [level_indices.get(label, -1) for label in column.labels]
        return Categorical(np.array([*label_codes, -1])[column.codes], levels)  # the last entry maps -1 to -1

    def _encode_numeric_factor(self, name: str, column: Any) -> Categorical[str]:
        """Encode a numeric column inside `factor()`, with its levels in the order of `where`."""
        levels = select_named_levels(list_levels(column), self.where[name])
        return encode_factor(pd.Categorical(column, list(dict.fromkeys(levels))))
