"""Type III ANOVA with any number of between and within factors, batched over studies.

A group is a combination of between levels, and a cell is a combination of within levels. Each within term is
a set of orthonormal contrasts of a subject's cells. Its scores follow a model with one mean per group, in
which every effect is a linear hypothesis.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import prod

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, fdtrc

from sim.core.arrays import FloatArray, IntArray
from sim.core.errors import InputError
from sim.stats.apa import format_apa_df, format_apa_fraction, format_apa_p
from sim.stats.hypothesis_tests.undefined import (
    EMPTY_GROUP,
    MISSING_VALUE,
    TOO_FEW_PARTICIPANTS,
    StringArray,
    fill_undefined_with_nan,
    select_undefined_reasons,
)
from sim.stats.samples import MaskedSample, build_masked_sample

MAX_FACTORS = 8
MAX_CELLS = 2000
"""The largest number of combinations of between levels, and of within levels."""

type _FactorIndices = tuple[int, ...]
"""The factors of a main effect or an interaction; empty for the grand mean."""


@dataclass(frozen=True)
class Effect:
    """The F test of one effect, as arrays [studies].

    `df1`, `df2` and `p` are uncorrected; decisions use `p_corrected`. The sphericity fields are NaN where
    the within part of the effect has fewer than two degrees of freedom.
    """

    F: FloatArray
    df1: FloatArray
    df2: FloatArray
    p: FloatArray
    mean_square: FloatArray
    pes: FloatArray  # partial η²
    ges: FloatArray  # generalised η²
    eps_gg: FloatArray  # Greenhouse-Geisser ε
    p_gg: FloatArray
    eps_hf: FloatArray  # Huynh-Feldt ε
    p_hf: FloatArray
    mauchly_w: FloatArray
    mauchly_p: FloatArray
    n: IntArray
    undefined: StringArray
    pooled: bool = False  # whether `pooled_anova` computed it

    @property
    def p_corrected(self) -> FloatArray:
        """The p value, with the Greenhouse-Geisser correction where that applies."""
        return np.where(np.isnan(self.eps_gg), self.p, self.p_gg)

    @property
    def df1_corrected(self) -> FloatArray:
        """The numerator degrees of freedom of `p_corrected`."""
        return self.df1 * np.nan_to_num(self.eps_gg, nan=1.0)

    @property
    def df2_corrected(self) -> FloatArray:
        """The denominator degrees of freedom of `p_corrected`."""
        return self.df2 * np.nan_to_num(self.eps_gg, nan=1.0)

    def apa(self, study: int = 0) -> str:
        """Format the corrected test of the study at index `study` in APA style."""
        if self.undefined[study]:
            return f"F is undefined: {self.undefined[study]}"
        if np.isnan(self.eps_gg[study]):
            epsilon = 1.0
            p = self.p[study]
            note = ""
        else:
            epsilon = self.eps_gg[study]
            p = self.p_gg[study]
            note = f", Greenhouse-Geisser ε = {format_apa_fraction(epsilon)}"
        if self.pooled:
            note = " (the paper's pooled error term, which treats repeated measures as independent)"
        return (
            f"F({format_apa_df(self.df1[study] * epsilon)}, {format_apa_df(self.df2[study] * epsilon)}) = "
            f"{self.F[study]:.2f}, {format_apa_p(p)}, ηp² = {format_apa_fraction(self.pes[study])}{note}"
        )


def anova(
    y: ArrayLike,
    between: Mapping[str, ArrayLike] | None = None,
    within: Sequence[str] = (),
    mask: ArrayLike | None = None,
) -> dict[str, Effect]:
    """Compute a Type III ANOVA of each study.

    Parameters
    ----------
    y : array_like
        The values [studies, subjects, ...], with one further axis for each of `within`.
    between : mapping of str to array_like, optional
        Each between factor's name, and its level for each subject.
    within : sequence of str
        The names of the within factors, in the order of their axes in `y`.
    mask : array_like of bool, optional
        True for the subjects to include; it broadcasts to [studies, subjects].

    Returns
    -------
    dict of str to Effect
        Every main effect and interaction, named like `between:within`. An `Effect` has arrays [studies]:
        `F`, `df1`, `df2`, `p`, `p_corrected`, the effect sizes `pes` and `ges`, the sphericity statistics,
        and `undefined`.

    Examples
    --------
    >>> from sim import stats
    >>> effects = stats.anova([[1, 2, 3, 4, 5, 6]], between={"group": ["a", "a", "a", "b", "b", "b"]})
    >>> effects["group"].apa()
    'F(1, 4) = 13.50, p = .021, ηp² = .77'
    """
    between = between or {}
    sample = build_masked_sample(y, mask, 2 + len(within))
    group_indices, between_level_counts = _encode_groups(between, sample.mask.shape[1])
    within_level_counts = sample.values.shape[2:]
    _validate_factors([*between, *within], between_level_counts, within_level_counts)
    group_count = prod(between_level_counts)
    cell_count = prod(within_level_counts)
    group_sizes, group_means, residuals = _compute_group_means(sample, group_indices, group_count)
    subject_counts = sample.subject_counts
    residual_df = subject_counts - group_count
    # A group is a combination of between levels, and a cell one of within levels. Each condition is a mask
    # [studies] with the reason why those studies cannot be tested.
    design_conditions = [
        (sample.has_missing, MISSING_VALUE),
        ((group_sizes == 0).any(1) & (group_count > 1), EMPTY_GROUP),
        (residual_df < 1, TOO_FEW_PARTICIPANTS),
    ]
    # ss is a sum of squares [studies]; an error term up to `rounding_ss` is only rounding error.
    rounding_ss = subject_counts * cell_count * sample.rounding_error**2
    total_error_ss = np.einsum("snk,snk->s", residuals, residuals)
    between_names = list(between)
    hypotheses = {term: _build_contrasts(between_level_counts, term) for term in _iterate_terms(len(between))}

    effects = {}
    for within_term in _iterate_terms(len(within)):
        contrasts = _build_contrasts(within_level_counts, within_term)
        contrast_count = contrasts.shape[1]
        residual_scores = residuals @ contrasts
        mean_scores = group_means @ contrasts
        cross_products = residual_scores.transpose(0, 2, 1) @ residual_scores
        error_ss = np.einsum("sii->s", cross_products)
        undefined = select_undefined_reasons(
            *design_conditions, (error_ss <= rounding_ss, "there is no error variance")
        )
        with np.errstate(all="ignore"):
            sphericity = _compute_sphericity(cross_products, residual_df, cell_count)
            for between_term, hypothesis in hypotheses.items():
                if not (between_term or within_term):  # the grand mean
                    continue
                factor_names = [between_names[index] for index in between_term]
                factor_names += [within[index] for index in within_term]
                effect_ss = _compute_sum_of_squares(hypothesis, mean_scores, group_sizes)
                df1 = contrast_count * hypothesis.shape[1]
                f_test = _compute_f_test(effect_ss, error_ss, df1, contrast_count * residual_df, sphericity)
                fields = fill_undefined_with_nan(
                    undefined, **f_test, ges=effect_ss / (effect_ss + total_error_ss)
                )
                effects[":".join(factor_names)] = Effect(
                    **fields, n=subject_counts, undefined=undefined, pooled=False
                )
    return effects


def pooled_anova(
    y: ArrayLike,
    between: Mapping[str, ArrayLike] | None = None,
    within: Sequence[str] = (),
    mask: ArrayLike | None = None,
) -> dict[str, Effect]:
    """Compute Yildirim and Jacobs's (2013) ANOVA, which treats each cell of each subject as independent.

    Its false-positive rate for between effects is far above α. Use it only to compare with their F values.

    Parameters
    ----------
    y, between, within, mask
        As in `anova`.

    Returns
    -------
    dict of str to Effect
        As in `anova`, with one error term for all effects. `n` counts subjects, not cells.

    Examples
    --------
    >>> from sim import stats
    >>> y = [[[1, 2], [2, 4], [3, 6]]]
    >>> stats.pooled_anova(y, within=["block"])["block"].df2.tolist()
    [4.0]
    """
    values = np.asarray(y, dtype=float)
    sample = build_masked_sample(values, mask, 2 + len(within))
    study_count, subject_count, *within_level_counts = values.shape
    cell_count = prod(within_level_counts)
    factors = {name: np.repeat(levels, cell_count) for name, levels in (between or {}).items()}
    for name, level_indices in zip(within, np.indices(within_level_counts), strict=True):
        factors[name] = np.tile(level_indices.ravel(), subject_count)
    effects = anova(
        values.reshape(study_count, subject_count * cell_count),
        between=factors,
        mask=np.repeat(sample.mask, cell_count, 1),
    )
    return {name: replace(effect, n=sample.subject_counts, pooled=True) for name, effect in effects.items()}


def _encode_groups(between: Mapping[str, ArrayLike], subject_count: int) -> tuple[IntArray, list[int]]:
    """Return each subject's group index, and each between factor's number of levels.

    `between` has each between-subject factor's level for each subject. A group is a combination of levels.
    """
    group_indices = np.zeros(subject_count, dtype=np.int64)
    level_counts = []
    for name, labels in between.items():
        if np.shape(labels) != (subject_count,):
            raise InputError(
                f"{name} needs one level for each of {subject_count} subjects, not {np.shape(labels)}"
            )
        levels, level_indices = np.unique(labels, return_inverse=True)
        group_indices = group_indices * len(levels) + level_indices
        level_counts.append(len(levels))
    return group_indices, level_counts


def _validate_factors(
    names: list[str], between_level_counts: Sequence[int], within_level_counts: Sequence[int]
) -> None:
    """Raise unless the factors are distinct, have two levels or more, and are within the size limits."""
    if not 1 <= len(set(names)) == len(names) <= MAX_FACTORS:
        raise InputError(f"an ANOVA needs 1 to {MAX_FACTORS} different factors, not {names}")
    for name, level_count in zip(names, [*between_level_counts, *within_level_counts], strict=True):
        if level_count < 2:
            raise InputError(f"the factor {name} needs at least two levels")
    if max(prod(between_level_counts), prod(within_level_counts)) > MAX_CELLS:
        raise InputError(f"{' x '.join(names)} has more than {MAX_CELLS} between or within cells")


def _iterate_terms(factor_count: int) -> Iterator[_FactorIndices]:
    """Yield every subset of the factors, from the empty one to the highest interaction."""
    for order in range(factor_count + 1):
        yield from combinations(range(factor_count), order)


def _build_contrasts(level_counts: Sequence[int], term: _FactorIndices) -> FloatArray:
    """Return orthonormal columns [cells, df] that contrast the factors in `term` and average the others.

    `level_counts` has each factor's number of levels, and `term` holds indices into it. A cell is a
    combination of levels.
    """
    contrasts: FloatArray = np.ones((1, 1))
    for factor_index, level_count in enumerate(level_counts):
        if factor_index in term:
            factor_columns = _build_helmert_contrasts(level_count)
        else:
            factor_columns = np.full((level_count, 1), level_count**-0.5)
        contrasts = np.asarray(np.kron(contrasts, factor_columns))
    return contrasts


def _build_helmert_contrasts(level_count: int) -> FloatArray:
    """Return orthonormal columns [levels, levels - 1] that contrast each level with the earlier ones."""
    level_indices = np.arange(1, level_count)
    columns = np.triu(np.ones((level_count, level_count - 1)))
    columns[level_indices, level_indices - 1] = -level_indices
    return np.asarray(columns / np.sqrt(level_indices * (level_indices + 1)))


def _compute_group_means(
    sample: MaskedSample, group_indices: IntArray, group_count: int
) -> tuple[IntArray, FloatArray, FloatArray]:
    """Return sizes [study, group], means [study, group, cell] and residuals [study, subject, cell].

    The means are relative to one value of each study, since a large common offset would cost precision.
    `group_indices` [subject] has each subject's group, and a cell is a combination of within-subject levels.
    The residuals' subjects are sorted by group.
    """
    subject_order = np.argsort(group_indices, kind="stable")
    sorted_groups = group_indices[subject_order]
    present_groups, group_starts = np.unique(sorted_groups, return_index=True)
    study_count, subject_count, *within_level_counts = sample.values.shape
    cell_count = prod(within_level_counts)
    mask = sample.mask.take(subject_order, 1)
    deviations = sample.values.reshape(study_count, subject_count, cell_count).take(subject_order, 1)
    first_included_values = deviations[np.arange(study_count), mask.argmax(1), :1]
    deviations -= first_included_values[:, None]
    deviations *= mask[..., None]
    sizes = np.zeros((study_count, group_count), dtype=np.int64)
    sizes[:, present_groups] = np.add.reduceat(mask, group_starts, 1, dtype=np.int64)
    sums = np.add.reduceat(deviations, group_starts, 1)
    means = np.zeros((study_count, group_count, cell_count))
    means[:, present_groups] = sums / np.maximum(sizes[:, present_groups, None], 1)
    deviations -= means.take(sorted_groups, 1)
    deviations *= mask[..., None]
    return sizes, means, deviations


def _compute_sum_of_squares(hypothesis: FloatArray, means: FloatArray, group_sizes: IntArray) -> FloatArray:
    """Return the sum of squares [study] of the linear hypothesis Lm = 0 about the group means.

    It is tr (Lm)' (L diag(1/n) L')⁻¹ (Lm), where L' is `hypothesis` [group, df], m is `means`
    [study, group, within contrast], and n is `group_sizes` [study, group].
    """
    estimate = hypothesis.T @ means
    covariance = (hypothesis.T / np.maximum(group_sizes, 1)[:, None]) @ hypothesis
    return np.asarray(np.einsum("sij,sij->s", estimate, np.linalg.solve(covariance, estimate)))


def _compute_f_test(
    effect_ss: FloatArray, error_ss: FloatArray, df1: int, df2: IntArray, sphericity: dict[str, FloatArray]
) -> dict[str, ArrayLike]:
    """Return the fields of `Effect` that follow from the sums of squares of the effect and its error.

    Arrays are [studies]. `sphericity` has the factors ε that correct the degrees of freedom: gg is
    Greenhouse-Geisser's, and hf Huynh-Feldt's. `pes` is partial η², and fdtrc the upper tail of F.
    """
    f_statistic = (effect_ss / df1) / (error_ss / df2)
    eps_gg = sphericity["eps_gg"]
    eps_hf = sphericity["eps_hf"]
    return {
        "F": f_statistic,
        "df1": df1,
        "df2": df2,
        "p": fdtrc(df1, df2, f_statistic),
        "mean_square": effect_ss / df1,
        "pes": effect_ss / (effect_ss + error_ss),
        "p_gg": fdtrc(df1 * eps_gg, df2 * eps_gg, f_statistic),
        "p_hf": fdtrc(df1 * eps_hf, df2 * eps_hf, f_statistic),
        **sphericity,
    }


def _compute_sphericity(cross_products: FloatArray, df: IntArray, cell_count: int) -> dict[str, FloatArray]:
    """Return Greenhouse-Geisser ε, Huynh-Feldt ε with Lecoutre's correction, and Mauchly's test.

    `cross_products` [studies, contrasts, contrasts] are those of the residuals, which have `df` [studies]
    degrees of freedom. Mauchly's p value has the second-order term of R's package car.
    """
    rank = cross_products.shape[1]  # of the within term: its number of contrasts
    if rank < 2:
        return dict.fromkeys(("eps_gg", "eps_hf", "mauchly_w", "mauchly_p"), np.full(len(df), np.nan))
    normalized = cross_products * (rank / np.einsum("sii->s", cross_products))[:, None, None]
    eps_gg = rank / np.einsum("sij,sij->s", normalized, normalized)
    eps_hf = np.minimum(((df + 1) * rank * eps_gg - 2) / (rank * np.maximum(df - rank * eps_gg, 0)), 1)

    # Mauchly's W, and the series of χ² tails that approximates its p; `rho` scales -df log W to χ².
    log_w = np.where(df >= rank, np.minimum(np.linalg.slogdet(normalized)[1], 0), np.nan)
    rho = 1 - (2 * rank**2 + rank + 2) / (6 * rank * df)
    numerator = (rank + 2) * (rank - 1) * (rank - 2) * (2.0 * rank**3 + 6 * rank**2 + 3 * cell_count + 2)
    second_order_weight = numerator / (288 * (df * rank * rho) ** 2)
    chi_square = -df * rho * log_w
    chi_square_df = rank * (rank + 1) / 2 - 1
    first_order_p = chdtrc(chi_square_df, chi_square)
    correction = second_order_weight * (chdtrc(chi_square_df + 4, chi_square) - first_order_p)
    return {
        "eps_gg": eps_gg,
        "eps_hf": np.where(df > 1, eps_hf, np.nan),
        "mauchly_w": np.exp(log_w),
        "mauchly_p": np.minimum(first_order_p + correction, 1),
    }
