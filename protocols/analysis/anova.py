"""The steps `test: anova` and `test: pooled_anova`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations
from typing import Literal, Self, override

import numpy as np
from pydantic import Field, model_validator

from sim.core.arrays import BoolArray, FloatArray, IntArray
from sim.core.errors import InputError
from sim.core.formatting import format_number, join_with_and
from sim.protocols.analysis.cohort import Cohort, Scores
from sim.protocols.analysis.context import AnalysisContext
from sim.protocols.analysis.hypothesis import Hypothesis, HypothesisTestResult
from sim.protocols.analysis.level_contrasts import (
    LEVEL_PAIR_COUNT,
    MAX_RECORDED_LEVELS,
    LevelPair,
    find_largest_contrast,
    format_level_pairs,
    get_level_pair,
    parse_level_pairs,
    select_recorded_levels,
)
from sim.protocols.analysis.measure_difference import EffectScale, EffectSize, MeasureDifference
from sim.protocols.analysis.phrases import LevelPhrase, MethodsSentence, build_level_phrase, format_level_name
from sim.protocols.analysis.selection import Names, Selection
from sim.protocols.analysis.step import Test
from sim.protocols.log import Label
lazy from sim import stats
lazy from sim.stats.hypothesis_tests.factorial_anova import Effect

MAX_FACTOR_COUNT = 8


class Anova(Test, Selection):
    """An analysis of variance: one test per effect, named `name:factor:factor`.

    The p value has the Greenhouse-Geisser correction. Factors of the measure that are in neither `between`
    nor `within` are averaged.

    Parameters
    ----------
    name : str
        The start of each test's name.
    measure : str
        A measure of the protocol, as in measures.csv.
    between : str or list of str, optional
        `group`, or factors of which each group has one level.
    within : str or list of str, optional
        Factors of which each participant has every level.
    where : dict, optional
        The levels to use, in order, by factor or by `group`.
    log : bool, default False
        Whether to take the natural logarithm of each value first.
    test : {"anova", "pooled_anova"}, default "anova"
        `pooled_anova` tests every effect against one pooled error term.
    include_excluded : bool, default False
        Whether to also use the participants whom an exclusion rule removed.

    Examples
    --------
    >>> from sim.protocols import Anova
    >>> step = Anova(name="learning", measure="accuracy", between="group", within="block")
    >>> step.between + step.within
    ['group', 'block']
    """

    test: Literal["anova", "pooled_anova"] = "anova"
    between: Names = Field([], description="`group`, or factors of which each group has one level.")
    within: Names = Field([], description="Factors of which each participant has every level.")

    @model_validator(mode="after")
    def _validate_factors(self) -> Self:
        """Reject a repeated factor, too few or too many factors, and `group` as a within factor."""
        factors = self.between + self.within
        if len(set(factors)) < len(factors) or not 1 <= len(factors) <= MAX_FACTOR_COUNT:
            raise InputError(
                f"an ANOVA needs 1 to {MAX_FACTOR_COUNT} different factors under `between` and `within`"
            )
        if "group" in self.within:
            raise InputError("`group` does not vary within a participant, so it belongs under `between`")
        return self

    def list_effects(self) -> list[tuple[str, ...]]:
        """Return the factors of each main effect and interaction, by increasing order."""
        factors = self.between + self.within
        effects: list[tuple[str, ...]] = []
        for order in range(1, len(factors) + 1):
            effects += combinations(factors, order)
        return effects

    @override
    def get_hypothesis(self) -> Hypothesis:
        return Hypothesis(is_factorial=True, compares_levels=True)

    @override
    def list_test_names(self, groups: Sequence[str]) -> list[str]:
        """Return a name per main effect and interaction, such as "learning:group:block"."""
        return [":".join((self.name, *effect)) for effect in self.list_effects()]

    @override
    def select_scores(self, cohort: Cohort) -> list[Scores]:
        return [cohort.select_scores(self, within=self.within, between=self.between)]

    @override
    def run_tests(self, cohort: Cohort, included: BoolArray) -> Iterator[HypothesisTestResult]:
        """Run the ANOVA on the `included` [study, group, participant], and yield a result per effect.

        An effect whose factors all have two levels is signed: its size is a difference of means. The size of
        any other effect is partial eta squared (`pes`).
        """
        (scores,) = self.select_scores(cohort)
        if not scores.is_group_used.any():
            raise InputError(f"nobody in the group has {self.measure}")
        values, is_analysed = scores.pool_groups(included)
        group_size = included.shape[2]
        # By between-participant factor: the level index of each pooled participant.
        between_codes = {
            factor: np.repeat(np.array(group_codes)[scores.is_group_used], group_size)
            for factor, group_codes in scores.between_codes.items()
        }
        data = _FactorialData(values, is_analysed, between_codes, self.within)
        if self.test == "anova":
            f_tests = data.f_tests
        else:
            f_tests = stats.pooled_anova(values, between=between_codes, within=self.within, mask=is_analysed)

        level_counts = data.count_levels()
        for effect in self.list_effects():
            f_test = f_tests[":".join(effect)]
            is_signed = all(level_counts[factor] == 2 for factor in effect)
            yield HypothesisTestResult(
                statistic=f_test.F,
                df1=f_test.df1_corrected,
                df2=f_test.df2_corrected,
                p=f_test.p_corrected,
                n=f_test.n.astype(float),
                effect=data.compute_contrast(dict.fromkeys(effect, (0, 1))) if is_signed else f_test.pes,
                mean_square=f_test.mean_square,
                is_signed=is_signed,
                format_apa=f_test.apa,
                pairwise_contrasts=None if is_signed else partial(data.compute_pairwise_contrasts, effect),
                level_differences=None if is_signed else partial(data.compute_level_differences, effect),
                variance_components=None if is_signed else partial(data.estimate_variances, effect),
            )

    @override
    def list_used_measures(self) -> list[str]:
        return [self.measure]

    @override
    def has_log_scale(self, context: AnalysisContext) -> bool:
        return self.log or context.is_logarithm(self.measure)

    @override
    def format_methods(self, context: AnalysisContext) -> MethodsSentence:
        """Return the Methods sentence that names the measure, the factors and the type of ANOVA."""
        factors = self.between + self.within
        scope_text = context.format_scope(self.where, context.find_scores(self.select_scores), factors)
        features = [
            self._format_factors(context, design, design_factors)
            for design, design_factors in (("between", self.between), ("within", self.within))
            if design_factors
        ]
        clause = f"We analysed the {context.format_measure(self.measure, self.log)}{scope_text}"
        levels = self._find_levels(context)
        if self.test == "pooled_anova":
            features.append("one pooled error term")
        elif any(len(levels.get(factor, ())) != 2 for factor in self.within):
            features.append("the Greenhouse–Geisser correction")
        design = "an"
        if self.within and self.test != "pooled_anova":
            design = "a mixed" if self.between else "a repeated-measures"
        method = f"{design} ANOVA with {join_with_and(features)}"
        return self._build_methods_sentence(context, clause, method)

    @override
    def format_test(self, context: AnalysisContext, test_name: str) -> str:
        factor_texts = context.format_factors(self._get_effect(test_name))
        scope_text = context.format_scope(self.where, omitted_factors=self.between + self.within)
        subject = context.format_measure(self.measure) + scope_text
        if len(factor_texts) > 1:
            return f"the {' × '.join(factor_texts)} interaction in the {subject}"
        return f"the effect of {factor_texts[0]} on the {subject}"

    @override
    def format_test_details(self) -> str:
        details = " on a log scale" if self.log else ""
        if self.test == "pooled_anova":
            details += " with a pooled error term"
        return details + super().format_test_details()

    @override
    def get_effect_scale(self, context: AnalysisContext, test_name: str) -> EffectScale:
        levels = self._find_levels(context)
        level_counts = [len(levels.get(factor, ())) for factor in self._get_effect(test_name)]
        if min(level_counts) < 2:  # no participant completed the dry run
            return super().get_effect_scale(context, test_name)
        if max(level_counts) > 2:
            return EffectScale("sample partial η²")
        is_interaction = len(level_counts) > 1
        if self.has_log_scale(context):
            return EffectScale("ratio of ratios" if is_interaction else "ratio", is_logarithmic=True)
        noun = "difference of differences" if is_interaction else "difference"
        return EffectScale(noun, self._get_unit(context))

    @override
    def format_effect(self, context: AnalysisContext, test_name: str, size: EffectSize) -> str:
        """Return a clause on the difference of two levels, after partial η² if there are more than two."""
        if not math.isnan(size.contrast):
            contrast_text = self._format_contrast(context, test_name, size.contrast, size)
            return f"the partial η² was {format_number(size.effect)}, and {contrast_text}"
        return self._format_contrast(context, test_name, size.effect, size)

    @override
    def select_contrast(
        self,
        context: AnalysisContext,
        test_name: str,
        pairwise_contrasts: FloatArray,
        differences: FloatArray,
    ) -> tuple[float, str]:
        levels = self._find_levels(context)
        level_counts = [len(levels.get(factor, ())) for factor in self._get_effect(test_name)]
        if min(level_counts) < 2:  # no participant completed the dry run
            return float(pairwise_contrasts[0]), ""
        contrast, level_pairs = find_largest_contrast(level_counts, pairwise_contrasts, differences)
        return float(contrast), format_level_pairs(level_pairs)

    def _get_effect(self, test_name: str) -> tuple[str, ...]:
        """Return the factors of the effect that `test_name` tests."""
        return self.list_effects()[self.list_test_names(()).index(test_name)]

    def _find_levels(self, context: AnalysisContext) -> Mapping[str, Sequence[Label]]:
        """Return the levels of each factor in the order of the test, or only those that the keys state."""
        samples = context.find_scores(self.select_scores)
        return samples[0].levels_by_factor if samples else {"group": context.groups, **self.where}

    def _format_factors(self, context: AnalysisContext, design: str, factors: Sequence[str]) -> str:
        """Format the `factors` of `design`, "between" or "within", each with its levels in `where`."""
        texts = []
        for factor, text in zip(factors, context.format_factors(factors), strict=True):
            level_texts = [format_level_name(context.labels, level) for level in self.where.get(factor, ())]
            texts.append(f"{text} ({join_with_and(level_texts)})" if level_texts else text)
        return f"the {design}-participant {'factor' if len(factors) == 1 else 'factors'} {' × '.join(texts)}"

    def _format_contrast(
        self, context: AnalysisContext, test_name: str, contrast: float, size: EffectSize
    ) -> str:
        """Return a clause on the `contrast` between the levels of each factor that `size` names."""
        effect = self._get_effect(test_name)
        index_pairs = parse_level_pairs(size.contrast_levels) or [(0, -1)] * len(effect)
        levels = self._find_levels(context)
        level_pairs = []
        for factor, index_pair in zip(effect, index_pairs, strict=True):
            if factor_levels := levels.get(factor):
                first, last = (
                    build_level_phrase(context.labels, factor, [factor_levels[level_index]])
                    for level_index in index_pair
                )
            else:
                first = LevelPhrase("at", f"the first level of {context.labels.format_name(factor)}")
                last = LevelPhrase("at", "its last level")
            level_pairs.append((first, last))
        scope_text = context.format_scope(self.where, omitted_factors=self.between + self.within)
        difference = MeasureDifference(
            context, self, scope_text, self._get_unit(context), contrast, size.ratio
        )
        return difference.format_comparison(level_pairs)

    def _get_unit(self, context: AnalysisContext) -> str:
        """Return the unit of the measure in the analysed cells, or "" if it has none."""
        return context.get_unit(self.measure, {factor: [] for factor in self.within} | self.where)


@dataclass(frozen=True)
class _FactorialData:
    """The input of an ANOVA, from which the signed size of an effect is computed."""

    values: FloatArray  # [study, participant, *within levels]
    mask: BoolArray  # [study, participant]
    between_codes: dict[str, IntArray]  # by factor: the level index [participant]
    within_factors: list[str]

    def count_levels(self) -> dict[str, int]:
        """Return the number of levels of each factor."""
        within_counts = dict(zip(self.within_factors, self.values.shape[2:], strict=True))
        return within_counts | {factor: len(np.unique(codes)) for factor, codes in self.between_codes.items()}

    @cached_property
    def f_tests(self) -> dict[str, Effect]:
        """The F test of each effect against its own error term, by name."""
        return stats.anova(
            self.values, between=self.between_codes, within=self.within_factors, mask=self.mask
        )

    def estimate_variances(self, effect: tuple[str, ...]) -> FloatArray:
        """Return unbiased estimates [study, 2] of the variance of `effect` and of its error term.

        They are the limits of the two sums of squares per participant as the cohort grows, so the first over
        their sum is the population's partial eta squared. The estimate for the effect can be negative.
        """
        f_test = self.f_tests[":".join(effect)]
        level_counts = self.count_levels()
        within_df = math.prod(level_counts[factor] - 1 for factor in effect if factor in self.within_factors)
        with np.errstate(divide="ignore", invalid="ignore"):
            error_mean_square = f_test.mean_square / f_test.F
            effect_variance = f_test.df1 * (f_test.mean_square - error_mean_square) / f_test.n
        return np.column_stack([effect_variance, within_df * error_mean_square])

    def compute_pairwise_contrasts(self, effect: tuple[str, ...]) -> FloatArray:
        """Return the contrasts [study, pair] of the ANOVA `effect`, which is a tuple of factor names.

        The pairs of levels are the first and last, the first and middle, and the middle and last.
        """
        level_counts = self.count_levels()
        contrasts = [
            self.compute_contrast({factor: get_level_pair(level_counts[factor], index) for factor in effect})
            for index in range(LEVEL_PAIR_COUNT)
        ]
        return np.column_stack(contrasts)

    def compute_level_differences(self, effect: tuple[str, ...]) -> FloatArray:
        """Return the first level minus each later recorded one [study, level] of the main `effect`.

        The other columns are NaN, and so are all of an interaction.
        """
        differences = np.full((len(self.values), MAX_RECORDED_LEVELS - 1), np.nan)
        if len(effect) == 1:
            (factor,) = effect
            _, *later_levels = select_recorded_levels(self.count_levels()[factor])
            for column_index, level in enumerate(later_levels):
                differences[:, column_index] = self.compute_contrast({factor: (0, level)})
        return differences

    def compute_contrast(self, level_pairs: Mapping[str, LevelPair]) -> FloatArray:
        """Return the difference (of differences) [study] of unweighted cell means.

        It is between the two levels of each factor in `level_pairs`, and is averaged over the other factors.
        """
        # Reduce the within-participant axes, last first, which leaves [study, participant].
        values = self.values
        for factor in reversed(self.within_factors):
            if factor in level_pairs:
                first_level, second_level = level_pairs[factor]
                values = values[..., first_level] - values[..., second_level]
            else:
                values = values.mean(axis=-1)

        # A cell is a combination of between-participant levels. Each participant gets the index of their
        # cell, and the weight of that cell's mean in the contrast.
        participant_count = values.shape[1]
        weights = np.ones(participant_count)
        cell_indices = np.zeros(participant_count, int)
        for factor, codes in self.between_codes.items():
            levels, level_indices = np.unique(codes, return_inverse=True)
            if factor in level_pairs:
                first_level, second_level = level_pairs[factor]
                weights *= (level_indices == first_level).astype(float) - (level_indices == second_level)
            else:
                weights *= 1 / len(levels)
            cell_indices = cell_indices * len(levels) + level_indices

        is_in_cell = cell_indices[:, None] == np.arange(cell_indices.max() + 1)  # [participant, cell]
        cell_sizes = self.mask.astype(float) @ is_in_cell  # [study, cell]: analysed participants
        with np.errstate(divide="ignore", invalid="ignore"):
            contrast = np.where(self.mask, weights * values / cell_sizes[:, cell_indices], 0).sum(axis=1)
        return np.where(cell_sizes.all(axis=1), contrast, np.nan)  # an empty cell has no mean
