"""Mixed models as lme4 fits them, and Wald tests of their fixed effects."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc, stdtr, stdtrit

from sim.core.arrays import FloatArray
from sim.core.errors import InputError
from sim.stats.alternatives import Alternative, count_tails, to_directed_deviation
from sim.stats.apa import format_apa_df, format_apa_p, format_apa_value
from sim.stats.mixed.containment import Containment, compute_containment
from sim.stats.mixed.design_matrix import DesignMatrices, build_design_matrices
from sim.stats.mixed.formula import MixedFormula
from sim.stats.mixed.likelihood import MixedEstimates, fit_binomial, fit_gaussian
from sim.stats.mixed.optimizer import MixedFitError
from sim.stats.mixed.variables import ModelFrame

LINKS_BY_FAMILY = {"binomial": ("logit", "probit"), "gaussian": ("identity",)}
"""The first link of each family is its default."""


class WaldTest(NamedTuple):
    """The t test of one coefficient, or the F test (without an estimate) of several coefficients."""

    estimate: float
    se: float
    statistic: float
    df1: int  # the number of coefficients
    df: float  # infinite for a z or χ² test
    adjusted: bool = False  # whether `se` is inflated for a small cohort
    alternative: Alternative = "two-sided"  # for one coefficient

    @property
    def p(self) -> float:
        """The p value, or NaN if a coefficient is not estimable."""
        if self.df1 == 1:  # one coefficient: a t or z test
            directed_t = to_directed_deviation(self.alternative, self.statistic)
            return count_tails(self.alternative) * float(stdtr(self.df, -directed_t))
        if self.df == inf:  # several coefficients: a χ² test, or else an F test
            return float(chdtrc(self.df1, self.statistic * self.df1))
        return float(fdtrc(self.df1, self.df, self.statistic))

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval."""
        # stdtrit is the quantile function of t; 1e12 degrees of freedom stand for infinitely many.
        half_width = stdtrit(min(self.df, 1e12), 1 - 0.05 / count_tails(self.alternative)) * self.se
        return (
            -inf if self.alternative == "less" else self.estimate - half_width,
            inf if self.alternative == "greater" else self.estimate + half_width,
        )

    def apa(self) -> str:
        """Format the test in APA style."""
        if np.isnan(self.p):
            return "undefined: the data cannot tell this term from the others"
        df_text = format_apa_df(self.df)
        result_text = f"{self.statistic:z.2f}, {format_apa_p(self.p, self.alternative)}"
        if self.df1 > 1:
            return f"F({self.df1}, {df_text.replace('inf', '∞')}) = {result_text}"
        se_name = "adjusted SE" if self.adjusted else "SE"
        statistic_name = "z" if self.df == inf else f"t({df_text})"
        lower, upper = map(format_apa_value, self.interval)
        return (
            f"b = {format_apa_value(self.estimate)}, {se_name} = {format_apa_value(self.se)}, "
            f"{statistic_name} = {result_text}, 95% CI [{lower}, {upper}]"
        )


@dataclass(frozen=True)
class MixedFit:
    """A fitted model, whose coefficients and terms have R's names and lme4's tests (lmerTest's if Gaussian).

    If `adjusted`, a binomial model's tests are instead corrected for a small cohort.
    """

    design: DesignMatrices
    estimates: MixedEstimates
    adjusted: bool = False

    @property
    def singular(self) -> bool:
        """Whether an SD of the random effects is 0, or a correlation is ±1."""
        return self.estimates.is_singular

    @property
    def sds(self) -> dict[tuple[str, str], float]:
        """The SD of each random effect, by (grouping, effect)."""
        sds = {}
        for term, term_sds in zip(self.design.random_terms, self.estimates.sds, strict=True):
            for effect_name, sd in zip(term.effect_names, term_sds, strict=True):
                sds[term.grouping_name, effect_name] = float(sd)
        return sds

    @cached_property
    def coefficients(self) -> dict[str, WaldTest]:
        """The test of each fixed coefficient."""
        with _convert_linear_algebra_errors():
            return {
                name: self._test_coefficients([index])
                for index, name in enumerate(self.design.coefficient_names)
            }

    @cached_property
    def terms(self) -> dict[str, WaldTest]:
        """The joint test of each fixed term's coefficients."""
        indices_by_term: dict[str, list[int]] = {}
        for index, term in enumerate(self.design.coefficient_terms):
            indices_by_term.setdefault(term, []).append(index)
        with _convert_linear_algebra_errors():
            return {term: self._test_coefficients(indices) for term, indices in indices_by_term.items()}

    @cached_property
    def _covariance(self) -> FloatArray:
        """The covariance matrix of the estimable fixed coefficients.

        As in lme4 2.0, the random effects' covariance parameters are treated as known if the fit is singular
        or large, unless the tests are `adjusted` for a small cohort.
        """
        effect_counts = [len(term.effect_names) for term in self.design.random_terms]
        parameter_count = len(self.estimates.beta) + sum(count * (count + 1) // 2 for count in effect_counts)
        is_large = self.design.table_row_count >= 10_000 or parameter_count >= 20
        if (self.singular or is_large) and not self.adjusted:
            return self.estimates.compute_conditional_covariance()
        return self.estimates.covariance

    @cached_property
    def _containment(self) -> list[Containment]:
        """The containment degrees of freedom of each estimable coefficient."""
        return compute_containment(self.design)

    def _test_coefficients(self, coefficient_indices: list[int]) -> WaldTest:
        """Test that the coefficients at `coefficient_indices` are all 0.

        One coefficient gets a t test, and several an F test. `beta_indices` are their indices among the
        estimable coefficients. The degrees of freedom are Satterthwaite's for a Gaussian model, those of
        containment if `adjusted`, and otherwise infinite.
        """
        is_estimable = self.design.is_estimable.tolist()
        coefficient_count = len(coefficient_indices)
        if not all(is_estimable[index] for index in coefficient_indices):
            return WaldTest(np.nan, np.nan, np.nan, coefficient_count, np.nan)
        beta_indices = [sum(is_estimable[:index]) for index in coefficient_indices]
        df = inf
        se_factor = 1.0
        if self.estimates.compute_contrast_df:
            df = _compute_satterthwaite_df(self.estimates, self.design, beta_indices)
        elif self.adjusted:
            df, se_factor = min(self._containment[index] for index in beta_indices)
        is_adjusted = se_factor > 1
        if coefficient_count == 1:
            (index,) = beta_indices
            estimate = self.estimates.beta.item(index)
            se = self._covariance.item(index, index) ** 0.5 * se_factor
            return WaldTest(estimate, se, estimate / se, 1, df, is_adjusted)
        standard_errors = np.sqrt(self._covariance.diagonal()[beta_indices])
        t_values = self.estimates.beta[beta_indices] / (standard_errors * se_factor)
        correlation = self._covariance[np.ix_(beta_indices, beta_indices)] / np.outer(
            standard_errors, standard_errors
        )
        f_statistic = float(t_values @ np.linalg.solve(correlation, t_values)) / coefficient_count
        return WaldTest(np.nan, np.nan, f_statistic, coefficient_count, df, is_adjusted)


def resolve_link(family: str, link: str | None) -> str:
    """Validate `family` and `link`, and return `link` or else the family's default."""
    if family not in LINKS_BY_FAMILY:
        raise InputError(f"the family must be binomial or gaussian, not {family!r}")
    links = LINKS_BY_FAMILY[family]
    if link not in (None, *links):
        raise InputError(f"the link of a {family} model must be {' or '.join(links)}, not {link!r}")
    return link or links[0]


def fit_mixed_model(
    frame: ModelFrame, formula: MixedFormula, family: str, link: str | None = None
) -> MixedFit:
    """Fit `formula` to the rows of one study. If no fit exists, raise `InputError` with the cause."""
    link = resolve_link(family, link)
    design = build_design_matrices(frame, formula, family)
    with _convert_linear_algebra_errors():
        _validate_design(design, formula.response[0].label, family)
        estimates = fit_gaussian(design) if family == "gaussian" else fit_binomial(design, link)
    return MixedFit(design, estimates)


@contextmanager
def _convert_linear_algebra_errors() -> Iterator[None]:
    """Raise `MixedFitError` for a failed matrix decomposition, which degenerate data cause."""
    try:
        yield
    except np.linalg.LinAlgError as error:
        raise MixedFitError.from_cause(f"the data are degenerate ({error})") from error


def _validate_design(design: DesignMatrices, response_label: str, family: str) -> None:
    """Raise unless the response varies and the data can identify each random term."""
    response = design.mean_response
    if not len(response):
        raise InputError(f"there are no rows of {response_label} to fit")
    is_constant_within_rows = design.within_ss == 0 if family == "gaussian" else response[0] in (0, 1)
    if np.ptp(response) == 0 and is_constant_within_rows:
        raise InputError(f"{response_label} does not vary")
    if not design.is_estimable.any():
        raise InputError("every fixed effect is 0 in all rows")
    for term in design.random_terms:
        if term.level_count < 2:
            raise InputError(f"the grouping {term.grouping_name} of a random term needs at least two levels")
        if not term.z.any():
            raise InputError(f"the random effect {term.effect_names[0]} is 0 in all rows")
        if family == "gaussian" and term.level_count * len(term.effect_names) >= design.trial_counts.sum():
            raise InputError(
                f"each level of {term.grouping_name} needs more rows than random effects, "
                "to separate their variance from the residual variance"
            )
    if family == "gaussian":
        compute_containment(design)  # raises if the fixed effects leave a grouping no degrees of freedom


def _compute_satterthwaite_df(
    estimates: MixedEstimates, design: DesignMatrices, beta_indices: list[int]
) -> float:
    """Combine the df of independent contrasts of the coefficients at `beta_indices` (Fai & Cornelius, 1996).

    The contrasts are also independent without the random effects, so the reference level does not matter.
    """
    assert estimates.compute_contrast_df
    contrasts = np.eye(len(estimates.beta))[beta_indices]
    if len(beta_indices) > 1:
        weighted_x = design.x * np.sqrt(design.trial_counts)[:, None]
        ols_covariance_root = np.linalg.inv(np.linalg.qr(weighted_x, mode="r"))
        whitening = np.linalg.inv(np.linalg.qr(ols_covariance_root[beta_indices].T, mode="r")).T
        contrasts = whitening @ contrasts
        _, eigenvectors = np.linalg.eigh(contrasts @ estimates.covariance @ contrasts.T)
        contrasts = eigenvectors.T @ contrasts
    contrast_dfs = np.array([estimates.compute_contrast_df(contrast) for contrast in contrasts])
    # The formula matches the mean of F, which exists only above 2 degrees of freedom.
    if contrast_dfs.min() <= 2:
        return min(float(contrast_dfs.mean()), 2.0)
    return float(2 + 1 / np.mean(1 / (contrast_dfs - 2)))
