"""The steps that test one difference: t, Wilcoxon's, sign and equivalence tests."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal, Self, override

import numpy as np
from pydantic import Field, model_validator

from sim.core.arrays import BoolArray, FloatArray
from sim.core.errors import InputError
from sim.core.formatting import format_constant, format_number, format_quantity
from sim.protocols.analysis.cohort import Cohort, Scores
from sim.protocols.analysis.context import AnalysisContext
from sim.protocols.analysis.hypothesis import Hypothesis, HypothesisTestResult
from sim.protocols.analysis.measure_difference import EffectScale, EffectSize, MeasureDifference
from sim.protocols.analysis.phrases import LevelPhrase, MethodsSentence
from sim.protocols.analysis.selection import Selection, Where
from sim.protocols.analysis.step import Test
lazy from sim import stats

CONTRAST_DESCRIPTIONS = {
    "t": "t test",
    "student": "t test",
    "signed_rank": "Wilcoxon signed-rank test",
    "rank_sum": "Wilcoxon rank-sum test",
    "sign": "sign test",
    "equivalence": "equivalence test",
}
MAX_LOG_BOUND = 100  # the ratio at a larger bound is not stated, as it may overflow
T_TESTS = ("t", "student")


class Contrast(Test, Selection):
    """A test of the difference `first` minus `second`.

    It is paired if both select the same groups, except for `rank_sum`, and unpaired otherwise.

    Parameters
    ----------
    name : str
        The test's name.
    measure : str
        A measure of the protocol, as in measures.csv.
    test : {"t", "student", "signed_rank", "rank_sum", "equivalence", "sign"}, default "t"
        For unpaired samples, `t` is Welch's test and `student` pools the variances.
    first : dict, optional
        Levels that are added to `where` for the first sample.
    second : dict or float, default 0
        Levels that are added to `where` for the second sample, or a constant.
    where : dict, optional
        The levels to use, by factor or by `group`. Cells that are not distinguished are averaged.
    log : bool, default False
        Whether to take the natural logarithm of each value first.
    bound : float, optional
        The smallest difference that matters. Required for `equivalence`, and invalid otherwise.
    alternative : {"two-sided", "greater", "less"}, default "two-sided"
        `greater` is the hypothesis that `first` is above `second`.
    each_group : bool, default False
        Whether to run one test per group, named `name:group`.
    include_excluded : bool, default False
        Whether to also use the participants whom an exclusion rule removed.

    Examples
    --------
    >>> from sim.protocols import Contrast
    >>> step = Contrast(name="gain", measure="accuracy", first={"phase": "post"}, second={"phase": "pre"})
    >>> step.test, step.first
    ('t', {'phase': ['post']})
    """

    test: Literal["t", "student", "signed_rank", "rank_sum", "equivalence", "sign"] = "t"
    first: Where = Field({}, description="Levels added to `where`.")
    second: Where | float = Field(0.0, description="Levels added to `where`, or a number.")
    bound: float | None = Field(
        None, gt=0, description="For `equivalence`: the smallest difference that matters."
    )
    alternative: Literal["two-sided", "greater", "less"] = Field(
        "two-sided", description="The hypothesis: `greater` is that `first` is above `second`."
    )
    each_group: bool = Field(False, description="One test per group, named `name:group`.")

    @model_validator(mode="after")
    def _validate_options(self) -> Self:
        """Reject the keys that do not apply to the type of test."""
        if (self.test == "equivalence") != (self.bound is not None):
            raise InputError("`bound` is required for `test: equivalence`, and invalid for any other test")
        if self.test == "equivalence" and self.alternative != "two-sided":
            raise InputError("an equivalence test has no `alternative`: it tests both sides of `bound`")
        if self.test == "rank_sum" and isinstance(self.second, float):
            raise InputError("`rank_sum` compares two samples; `signed_rank` compares one with a number")
        return self

    @property
    @override
    def sides(self) -> int:
        """The number of tails of the p value. That of an equivalence test is one-sided."""
        return 2 if self.alternative == "two-sided" and self.test != "equivalence" else 1

    @override
    def get_hypothesis(self) -> Hypothesis:
        return Hypothesis(
            self.alternative,
            equivalence_bound=self.bound,
            is_per_group=self.each_group,
            compares_levels=isinstance(self.second, dict),
        )

    @override
    def list_test_names(self, groups: Sequence[str]) -> list[str]:
        return [f"{self.name}:{group}" for group in groups] if self.each_group else [self.name]

    @override
    def select_scores(self, cohort: Cohort) -> list[Scores]:
        return self._select_samples(cohort, {})

    @override
    def run_tests(self, cohort: Cohort, included: BoolArray) -> Iterator[HypothesisTestResult]:
        """Compare `first` with `second` among the `included` [study, group, participant].

        Yield one result, or one per group if `each_group` is set.
        """
        group_filters: list[Where] = [{}]
        if self.each_group:
            group_filters = [{"group": [group]} for group in cohort.groups]
        for group_filter in group_filters:
            samples = self._select_samples(cohort, group_filter)  # only one if `second` is a constant
            if all(sample.is_group_used.any() for sample in samples):
                yield self._compare_samples(samples[0], samples[-1], included)
            else:
                reason = f"nobody in the group has {self.measure}"
                yield HypothesisTestResult.create_undefined(len(included), reason)

    @override
    def list_used_measures(self) -> list[str]:
        return [self.measure]

    @override
    def has_log_scale(self, context: AnalysisContext) -> bool:
        return self.log or context.is_logarithm(self.measure)

    @override
    def format_methods(self, context: AnalysisContext) -> MethodsSentence:
        """Return the Methods sentence that names the two samples, the test and its direction."""
        samples = context.find_scores(self.select_scores)
        subject, reference = self._format_samples(context, samples)
        if self.alternative == "two-sided":
            clause = f"tested {subject} against {reference}"
        else:
            clause = f"tested whether {subject} was {self.alternative} than {reference}"
        opening = "In each group, we" if self.each_group and len(context.groups) > 1 else "We"
        return self._build_methods_sentence(
            context, f"{opening} {clause}", self._format_method(context, samples)
        )

    @override
    def format_test(self, context: AnalysisContext, test_name: str) -> str:
        subject = context.format_measure(self.measure)
        subject += self._format_scope(context, self._get_group_filter(context, test_name))
        if isinstance(self.second, dict):
            first, second = self._build_sample_phrases(context)
            subject += f" {first} against {second.noun}"
        elif self.second:
            constant = format_constant(self.second)
            subject += f" against {f'exp({constant})' if self.log else constant}"
        return f"the {CONTRAST_DESCRIPTIONS.get(self.test, 'test')} of the {subject}"

    @override
    def format_test_details(self) -> str:
        details = ["on a log scale"] if self.log else []
        if self.test == "student":
            details.append("with pooled variances")
        if self.alternative != "two-sided":
            details.append(f"for a {'positive' if self.alternative == 'greater' else 'negative'} difference")
        if self.bound:
            details.append(f"within ±{format_constant(self.bound)}")
        return "".join(f" {detail}" for detail in details) + super().format_test_details()

    @override
    def get_effect_scale(self, context: AnalysisContext, test_name: str) -> EffectScale:
        unit = self._get_unit(context, self._get_group_filter(context, test_name))
        if self.second == 0:
            return EffectScale("geometric mean" if self.log else "mean", unit, is_logarithmic=self.log)
        if self.has_log_scale(context):
            return EffectScale("ratio", is_logarithmic=True)
        return EffectScale("difference", unit)

    @override
    def format_effect(self, context: AnalysisContext, test_name: str, size: EffectSize) -> str:
        group_filter = self._get_group_filter(context, test_name)
        scope_text = self._format_scope(context, group_filter)
        unit = self._get_unit(context, group_filter)
        difference = MeasureDifference(context, self, scope_text, unit, size.effect, size.ratio)
        if isinstance(self.second, float):
            return difference.format_distance(self.second)
        return difference.format_comparison([self._build_sample_phrases(context)])

    def _format_samples(self, context: AnalysisContext, samples: Sequence[Scores]) -> tuple[str, str]:
        """Return noun phrases for `first` and `second`, whose scores are `samples` if they are known."""
        subject = f"the {context.format_measure(self.measure, self.log)}"
        if isinstance(self.second, float):
            unit = "" if self.log or not self.second else self._get_unit(context, {})
            reference = format_quantity(format_constant(self.second), unit)
            return subject + self._format_scope(context, {}, samples), reference
        first, second = self._build_sample_phrases(context)
        notes = [
            context.format_scope({}, [sample], omitted_factors=[*levels, "group"])
            for sample, levels in zip(samples, self._list_sample_levels(), strict=False)
        ]
        if len(set(notes)) > 1:  # the samples are means over different factors
            return f"{subject}{self._format_scope(context, {})} {first}{notes[0]}", f"that {second}{notes[1]}"
        return f"{subject}{self._format_scope(context, {}, samples)} {first}", f"that {second}"

    def _get_group_filter(self, context: AnalysisContext, test_name: str) -> Where:
        """Return the group of the test `test_name`, or no restriction unless it is one of several groups."""
        if not self.each_group or len(context.groups) == 1:
            return {}
        return {"group": [test_name.removeprefix(f"{self.name}:")]}

    def _list_sample_levels(self) -> list[Where]:
        """Return the levels of `first`, and those of `second` unless it is a constant, each with `where`."""
        filters = [self.first, self.second] if isinstance(self.second, dict) else [self.first]
        all_levels = [self.where | levels for levels in filters]
        if self.each_group:  # each test's own group replaces any that the keys select
            for levels in all_levels:
                levels.pop("group", None)
        return all_levels

    def _list_compared_factors(self) -> list[str]:
        """Return the factors whose levels differ between the two samples."""
        all_levels = self._list_sample_levels()
        first, second = all_levels[0], all_levels[-1]
        return [factor for factor in first | second if first.get(factor) != second.get(factor)]

    def _format_scope(
        self, context: AnalysisContext, group_filter: Where, samples: Sequence[Scores] = ()
    ) -> str:
        """Format the levels that the `samples` share, and the group in `group_filter`."""
        where = self._list_sample_levels()[0] | group_filter
        omitted_factors = self._list_compared_factors()
        if self.each_group and not group_filter:
            omitted_factors.append("group")
        return context.format_scope(where, samples, omitted_factors)

    def _build_sample_phrases(self, context: AnalysisContext) -> tuple[LevelPhrase, LevelPhrase]:
        """Return the levels that distinguish the first sample, and those of the second."""
        factors = self._list_compared_factors()
        first, second = (
            context.build_sample_phrase({factor: levels[factor] for factor in factors if factor in levels})
            for levels in self._list_sample_levels()
        )
        return first, second

    def _get_unit(self, context: AnalysisContext, group_filter: Where) -> str:
        """Return the unit of the measure, or "" unless both samples have the same one."""
        units = {
            context.get_unit(self.measure, levels | group_filter) for levels in self._list_sample_levels()
        }
        return units.pop() if len(units) == 1 else ""

    def _format_method(self, context: AnalysisContext, samples: Sequence[Scores]) -> str:
        """Return the test's full name, such as "a two-sided paired t test". `samples` is empty if unknown."""
        if isinstance(self.second, float):
            design = "one-sample"
        elif _has_same_groups(*samples) if samples else "group" not in self._list_compared_factors():
            design = "paired"
        else:
            design = "two-sample Student" if self.test == "student" else "Welch"
        if self.bound:
            bounds = self._format_bounds(context, self.bound)
            return f"an equivalence test (two one-sided {design} t tests) with bounds of {bounds}"
        name = f"{design} t test" if self.test in T_TESTS else CONTRAST_DESCRIPTIONS.get(self.test, "test")
        if self.test == "rank_sum" and design == "paired":
            name += " that ignored the pairing"
        return f"a {'two' if self.sides == 2 else 'one'}-sided {name}"

    def _format_bounds(self, context: AnalysisContext, bound: float) -> str:
        """Format the equivalence `bound` in the measure's unit, or with its ratios on a log scale."""
        text = f"±{format_constant(bound)}"
        if not self.has_log_scale(context):
            return format_quantity(text, self._get_unit(context, {}))
        if bound > MAX_LOG_BOUND:
            return text
        return f"{text} (ratios of {format_number(math.exp(-bound))} and {format_number(math.exp(bound))})"

    def _select_samples(self, cohort: Cohort, group_filter: Where) -> list[Scores]:
        """Return the scores of `first`, and those of `second` unless it is a constant."""
        filters = [self.first, self.second] if isinstance(self.second, dict) else [self.first]
        return [cohort.select_scores(self, where | group_filter) for where in filters]

    def _compare_samples(self, first: Scores, second: Scores, included: BoolArray) -> HypothesisTestResult:
        """Test `first` against `second`. For a test against a constant, they are the same scores.

        `included` is the mask [study, group, participant] of the participants to analyse. The test is paired
        if both samples use the same groups.
        """
        first_values, first_mask = first.pool_groups(included)
        second_values, second_mask = second.pool_groups(included)
        is_paired = _has_same_groups(first, second)
        if is_paired:
            first_mask = second_mask = first_mask & second_mask
            participant_counts = first_mask.sum(axis=1)
        elif (first.is_group_used & second.is_group_used).any():
            raise InputError("`first` and `second` must select either the same groups or disjoint groups")
        else:
            participant_counts = first_mask.sum(axis=1) + second_mask.sum(axis=1)

        if isinstance(self.second, float):
            result = self._call_test(first_values, self.second, is_paired, mask_a=first_mask)
        else:
            result = self._call_test(
                first_values, second_values, is_paired, mask_a=first_mask, mask_b=second_mask
            )
        nans = np.full(len(first_values), np.nan)
        return HypothesisTestResult(
            statistic=result.statistic,
            df1=result.df if self.test in (*T_TESTS, "equivalence") else nans,
            df2=nans,
            p=result.p,
            n=participant_counts.astype(float),
            effect=result.difference,
            mean_square=nans,
            is_signed=self.test != "equivalence",  # a finding of equivalence has no direction
            format_apa=result.apa,
            ln_bf10=(lambda: result.ln_bf10) if self.test in T_TESTS else None,
            standard_error=result.standard_error if self.test == "equivalence" else None,
        )

    def _call_test(self, first: FloatArray, second: FloatArray | float, is_paired: bool, **masks: Any) -> Any:
        """Call the function of `sim.stats` that `test` names, and return its result.

        `first` and `second` are samples [study, participant], or `second` is a constant. `masks` has `mask_a`
        and optionally `mask_b`, which mark the values to use in each sample.
        """
        if self.test == "equivalence":
            return stats.tost(first, second, self.bound, paired=is_paired, **masks)
        options = {"alternative": self.alternative, **masks}
        if self.test in T_TESTS:
            equal_var = self.test == "student" and not is_paired
            return stats.ttest(first, second, paired=is_paired, equal_var=equal_var, **options)
        if self.test == "rank_sum":
            return stats.rank_sum(first, second, **options)
        if not is_paired:
            raise InputError(f"`{self.test}` needs the same participants in `first` and `second`")
        run_paired_test = {"sign": stats.sign_test, "signed_rank": stats.signed_rank}[self.test]
        return run_paired_test(first, second, **options)


def _has_same_groups(first: Scores, second: Scores) -> bool:
    """Return whether the two samples come from the same groups, and so are paired."""
    return bool((first.is_group_used == second.is_group_used).all())
