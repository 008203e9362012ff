"""The step `test: race_model`: are reactions to two signals faster than any race model allows?"""

from collections.abc import Iterator
from typing import Literal, override

import numpy as np

from sim.core.arrays import BoolArray
from sim.core.errors import InputError
from sim.core.formatting import format_number, join_with_and
from sim.protocols.analysis.cohort import Cohort, Scores
from sim.protocols.analysis.context import AnalysisContext
from sim.protocols.analysis.hypothesis import HypothesisTestResult
from sim.protocols.analysis.measure_difference import EffectSize
from sim.protocols.analysis.phrases import MethodsSentence, format_level_name
from sim.protocols.analysis.selection import Selection
from sim.protocols.analysis.step import Test
lazy from sim.stats.hypothesis_tests.race_model import QUANTILES, run_race_model_test


class RaceModel(Test):
    """A one-sided test of Miller's bound.

    The violations of several asynchronies or phases are averaged, unless `where` selects one.
    """

    test: Literal["race_model"] = "race_model"

    @property
    @override
    def sides(self) -> int:
        return 1

    @override
    def select_scores(self, cohort: Cohort) -> list[Scores]:
        """Return each participant's violation of Miller's bound at each quantile of the reaction times."""
        if not cohort.find_cells("violation", {}):
            raise InputError(
                "the race model test needs `react` trials with each of two signals, and with both"
            )
        return [cohort.select_scores(Selection(measure="violation", where=self.where), within=["quantile"])]

    @override
    def run_tests(self, cohort: Cohort, included: BoolArray) -> Iterator[HypothesisTestResult]:
        """Yield the test of whether the mean violation of Miller's bound is above 0 at any quantile.

        `included` is the mask [study, group, participant] of the participants to analyse.
        """
        (scores,) = self.select_scores(cohort)
        if not scores.is_group_used.any():
            raise InputError(f"nobody in the group has {scores.measure}")
        violations, mask = scores.pool_groups(included)
        result = run_race_model_test(violations, mask)
        participant_counts = result.n.astype(float)
        nans = np.full(len(included), np.nan)
        yield HypothesisTestResult(
            statistic=result.statistic,
            df1=participant_counts - 1,
            df2=nans,
            p=result.p,
            n=participant_counts,
            effect=result.violation,
            mean_square=nans,
            is_signed=True,
            format_apa=result.apa,
        )

    @override
    def format_methods(self, context: AnalysisContext) -> MethodsSentence:
        quantiles = self.where.get("quantile", QUANTILES)
        quantile_text = join_with_and(format_level_name(context.labels, quantile) for quantile in quantiles)
        scope_text = context.format_scope(self.where, context.find_scores(self.select_scores), ["quantile"])
        clause = (
            f"We tested for violations of Miller's race-model bound{scope_text} at the {quantile_text} "
            f"{'quantile' if len(quantiles) == 1 else 'quantiles'} of each participant's reaction times"
        )
        method = "a one-sided permutation test of the largest t (sign flips; Gondan 2010)"
        return self._build_methods_sentence(context, clause, method)

    @override
    def format_test(self, context: AnalysisContext, test_name: str) -> str:
        return f"the test of Miller's bound{context.format_scope(self.where, omitted_factors=['quantile'])}"

    @override
    def format_effect(self, context: AnalysisContext, test_name: str, size: EffectSize) -> str:
        scope_text = context.format_scope(self.where, omitted_factors=["quantile"])
        return (
            f"the cumulative probability of a response to both signals{scope_text} was "
            f"{format_number(abs(size.effect))} {'above' if size.effect >= 0 else 'below'} Miller's bound "
            "at the quantile with the largest t"
        )
