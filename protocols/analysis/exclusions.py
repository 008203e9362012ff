"""The exclusion rules `exclude: outside` and `exclude: grubbs`."""

from collections.abc import Iterator
from typing import Literal, Self, override

from pydantic import Field, model_validator

from sim.core.arrays import BoolArray
from sim.core.errors import InputError
from sim.core.formatting import format_constant, format_quantity
from sim.protocols.analysis.cohort import Cohort, Scores
from sim.protocols.analysis.context import AnalysisContext
from sim.protocols.analysis.phrases import MethodsSentence, build_level_phrase, format_levels_suffix
from sim.protocols.analysis.selection import Selection
from sim.protocols.analysis.step import Step
lazy from sim import stats


class Limits(Step, Selection):
    """A rule that excludes the participants who score below `low` or above `high`.

    Parameters
    ----------
    measure : str
        A measure of the protocol, as in measures.csv.
    low, high : float, optional
        The limits, of which at least one is required. A score equal to a limit passes.
    where : dict, optional
        The levels to use, by factor or by `group`. The selected cells are averaged.
    log : bool, default False
        Whether to take the natural logarithm of each value first.
    reason : str, optional
        The text for participants.csv. By default it names the measure and the limit.

    Examples
    --------
    >>> from sim.protocols import Limits
    >>> rule = Limits(measure="accuracy", low=0.6)
    >>> rule.low, rule.high
    (0.6, None)
    """

    exclude: Literal["outside"] = "outside"
    low: float | None = None
    high: float | None = None
    reason: str = Field("", description="What participants.csv says.")

    @model_validator(mode="after")
    def _validate_limits(self) -> Self:
        """Require at least one limit."""
        if self.low is None and self.high is None:
            raise InputError("give `low`, `high` or both")
        return self

    @override
    def select_scores(self, cohort: Cohort) -> list[Scores]:
        return [cohort.select_scores(self)]

    @override
    def find_exclusions(self, scores: Scores) -> Iterator[tuple[BoolArray, str]]:
        """Yield the mask [study, group, participant] of the scores beyond each limit, with the reason."""
        if self.low is not None:
            yield scores.values < self.low, self.reason or f"{self.measure} below {self.low:g}"
        if self.high is not None:
            yield scores.values > self.high, self.reason or f"{self.measure} above {self.high:g}"

    @override
    def list_used_measures(self) -> list[str]:
        return [self.measure]

    @override
    def format_methods(self, context: AnalysisContext) -> MethodsSentence:
        unit = context.get_unit(self.measure, self.where)
        criteria = []
        for side, limit in (("below", self.low), ("above", self.high)):
            if limit is not None:
                limit_text = format_constant(limit)
                if self.log and unit:
                    limit_text += f" (with the {context.format_measure(self.measure)} in {unit})"
                criteria.append(f"{side} {format_quantity(limit_text, '' if self.log else unit)}")
        group_text = format_levels_suffix(context.labels, {"group": self.where.get("group", [])})
        subject = _format_subject(context, self, context.find_scores(self.select_scores))
        reason = f" ({self.reason})" if self.reason else ""
        return MethodsSentence(
            f"Participants{group_text} were excluded if their {subject} was {' or '.join(criteria)}{reason}, "
            "or could not be estimated"
        )


class Grubbs(Step, Selection):
    """A rule that excludes outliers within each group, one at a time, by Grubbs's test.

    Parameters
    ----------
    measure : str
        A measure of the protocol, as in measures.csv.
    alpha : float, default 0.05
        The significance level of each test.
    trials : int, optional
        For a proportion, its number of trials. This guards against ceiling effects.
    where : dict, optional
        The levels to use, by factor or by `group`. The selected cells are averaged.
    log : bool, default False
        Whether to take the natural logarithm of each value first.

    Examples
    --------
    >>> from sim.protocols import Grubbs
    >>> Grubbs(measure="threshold", log=True).alpha
    0.05
    """

    exclude: Literal["grubbs"] = "grubbs"
    alpha: float = Field(0.05, gt=0, lt=1)
    trials: int | None = Field(
        None, gt=0, description="For a proportion of this many trials: guards against ceiling effects."
    )

    @override
    def select_scores(self, cohort: Cohort) -> list[Scores]:
        return [cohort.select_scores(self)]

    @override
    def find_outliers(self, scores: Scores, candidates: BoolArray) -> Iterator[tuple[BoolArray, str]]:
        """Yield the mask of the outliers by Grubbs's iterated test within each group, with the reason.

        That mask and `candidates`, the participants to test, are [study, group, participant].
        """
        group_size = candidates.shape[2]
        samples = scores.values.reshape(-1, group_size)  # one row per study and group
        is_tested = (candidates & scores.is_complete).reshape(-1, group_size)
        result = stats.grubbs_iterated(samples, is_tested, self.alpha, trials=self.trials)
        reason = f"outlier in {self.measure} (Grubbs's test, p < {self.alpha:g})"
        yield (is_tested & ~result.included).reshape(candidates.shape), reason

    @override
    def list_used_measures(self) -> list[str]:
        return [self.measure]

    @override
    def format_methods(self, context: AnalysisContext) -> MethodsSentence:
        subject = _format_subject(context, self, context.find_scores(self.select_scores))
        trial_note = f", allowing for the binomial error of {self.trials:,} trials" if self.trials else ""
        clause = (
            f"Outliers in the {subject} were excluded one at a time by Grubbs's test "
            f"(α = {format_constant(self.alpha)}{trial_note})"
        )
        if len(context.groups) == 1:
            return MethodsSentence(clause)
        if "group" not in self.where:
            return MethodsSentence(clause, "within each group")
        groups = build_level_phrase(context.labels, "group", self.where["group"]).noun
        return MethodsSentence(clause, f"within {'each of ' if len(self.where['group']) > 1 else ''}{groups}")


def _format_subject(context: AnalysisContext, selection: Selection, samples: list[Scores]) -> str:
    """Format the measure and levels of `selection`, whose scores are `samples`, without its groups."""
    measure_text = context.format_measure(selection.measure, selection.log)
    return measure_text + context.format_scope(selection.where, samples, omitted_factors=["group"])
