"""The statements that the table of a design search supports."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

import pandas as pd

from sim.core.errors import format_option
from sim.core.formatting import join_with_and
from sim.planning.design_search import (
    ALTERNATIVE_COST_RATIO,
    BUDGET_TOLERANCE,
    DEFAULT_STUDY_COUNT,
    MAX_STUDY_COUNT,
    POWER_TOLERANCE,
    SATURATED_POWER,
    OptimumBounds,
)
from sim.results.rate_text import format_goal, get_criterion, get_interval_columns

MAX_INTERVAL_WIDTH = 0.1  # of a confirmed rate whose interval contains the target; a wider one is undecided
# A search is undecided if another design may still be better than the confirmed one by more than these.
MAX_COST_SAVING = 0.1  # relative
MAX_RATE_GAIN = 0.03
STUDY_COUNT_FACTOR = 4  # which halves the intervals of an undecided search


class TargetStatus(Enum):
    """How the confirmed rate and its interval compare with the target."""

    REACHED = auto()
    WITHIN_ERROR = auto()  # slightly below the target, which a narrow interval contains
    UNDECIDED = auto()
    MISSED = auto()


@dataclass(frozen=True)
class DesignAdvice:
    """Compares the first row of `table`, the confirmed design, with the goal and with the other rows.

    The fields are those of `DesignResult`.
    """

    table: pd.DataFrame
    target: float
    budget: float | None
    optimum_bounds: OptimumBounds

    @cached_property
    def criterion(self) -> str:
        """The rate that the search optimised: "assurance" or "power"."""
        return get_criterion(self.table[:1])

    @cached_property
    def goal(self) -> str:
        """The criterion and its target as a phrase, such as "a power of 0.8"."""
        return format_goal(self.criterion, self.target)

    @cached_property
    def target_status(self) -> TargetStatus:
        """Whether the confirmation studies reach the target. It is missed if all of them failed."""
        rate = self._confirmed_row[self.criterion]
        low, high = (self._confirmed_row[column] for column in get_interval_columns(self.criterion))
        if pd.isna(rate) or high < self.target:
            return TargetStatus.MISSED
        if low >= self.target:
            return TargetStatus.REACHED
        if high - low > MAX_INTERVAL_WIDTH or rate < self.target - POWER_TOLERANCE:
            return TargetStatus.UNDECIDED
        return TargetStatus.REACHED if rate >= self.target else TargetStatus.WITHIN_ERROR

    @cached_property
    def meets_goal(self) -> bool:
        """Whether the confirmed rate is at the target or within error of it, or is defined given a budget."""
        rate = self._confirmed_row[self.criterion]
        if self.budget is not None:
            return bool(pd.notna(rate))
        return bool(rate >= self.target) or self.target_status is TargetStatus.WITHIN_ERROR

    @cached_property
    def is_target_unattainable(self) -> bool:
        """Whether the confirmation, the other rows and the surrogate all rule out the target."""
        return (
            self.budget is None
            and self.target_status is TargetStatus.MISSED
            and not (self.table[self.criterion] >= self.target).any()
            and self.optimum_bounds.min_cost_hours == float("inf")
        )

    def describe_design(self, design_text: str) -> str:
        """Return the leading sentences of the advice. `design_text` names the confirmed design."""
        if self.is_target_unattainable:
            return f"No design in these ranges reaches {self.goal}. The best candidate was {design_text}."
        if uncertainty := self._describe_uncertainty():
            return f"This search is too small to tell {uncertainty}. Its best candidate is {design_text}."
        if self.budget is not None:
            rank = self._format_power_rank()
            return f"The design with {rank} {self._format_budget()} is {design_text}."
        if self.target_status is TargetStatus.WITHIN_ERROR:
            return (
                f"The recommended design is {design_text}, which is within simulation error of {self.goal}."
            )
        if self._better_rows.empty:
            return f"The cheapest design that reaches {self.goal} is {design_text}."
        return (
            f"The recommended design is {design_text}, which reaches {self.goal} at nearly the lowest cost."
        )

    def describe_selection(self, ranges_text: str) -> str:
        """Return the sentences of a justification on how the design was chosen among `ranges_text`."""
        opening = f"Of the designs that we searched ({ranges_text}),"
        if self.is_target_unattainable:
            return f"{opening} none reached {self.goal}."
        if uncertainty := self._describe_uncertainty():
            return (
                f"{opening} this was the best candidate, but the search was too small to tell {uncertainty}."
            )
        if self.budget is not None:
            outcome = f"had {self._format_power_rank()} {self._format_budget()}"
        elif self.target_status is TargetStatus.WITHIN_ERROR:
            outcome = f"came within simulation error of {self.goal} at nearly the lowest cost"
        elif self._better_rows.empty:
            outcome = f"was the cheapest that reached {self.goal}"
        else:
            outcome = f"reached {self.goal} at nearly the lowest cost"
        return f"{opening} this one {outcome}."

    def iterate_caveats(self, max_study_count: int) -> Iterator[str]:
        """Yield the sentences on an undecided search of `max_study_count` studies, and on the budget."""
        row = self._confirmed_row
        if self._describe_uncertainty():
            study_count = min(max(STUDY_COUNT_FACTOR * max_study_count, DEFAULT_STUDY_COUNT), MAX_STUDY_COUNT)
            yield f"Search again with more studies, such as {format_option('studies', study_count)}."
        if self.budget is None:
            return
        if not self._is_within_budget(self.table).iloc[0]:
            yield f"On the fresh studies its mean cost, {row['cost_hours']:g} hours, is above the budget."
        if row[self.criterion] >= SATURATED_POWER:
            yield f"The study may need less than the budget; {format_option('target')} minimises the cost."

    def describe_alternatives(self) -> str:
        """Return a sentence on the rows that are better than the first or nearly as good, or ""."""
        better_rows = self._better_rows
        similar_rows = self._find_similar_rows().drop(better_rows.index, errors="ignore")
        clauses = []
        if len(better_rows) and self.budget is not None:
            clauses.append(f"{_format_rows(better_rows)} may have more {self.criterion}")
        elif len(better_rows):
            comparison = " for less" if self.meets_goal else ""
            clauses.append(f"{_format_rows(better_rows)} may reach the target{comparison}")
        if len(similar_rows):
            verb = "is" if len(similar_rows) == 1 else "are"
            clauses.append(f"{_format_rows(similar_rows)} {verb} nearly as good")
        if not clauses:
            return ""
        return f"By the search's unconfirmed estimates, {', and '.join(clauses)}."

    @cached_property
    def _confirmed_row(self) -> dict[Any, Any]:
        """The first row of `table`."""
        return self.table[:1].to_dict("records")[0]

    def _describe_uncertainty(self) -> str:
        """Return the question that the search leaves open, to follow "too small to tell", or ""."""
        row = self._confirmed_row
        better_rows = self._better_rows
        if self.budget is not None:
            listed_gains = better_rows[self.criterion] - row[self.criterion]
            max_gain = max([self.optimum_bounds.max_rate_gain, *listed_gains])
            if max_gain > MAX_RATE_GAIN or not self.meets_goal:
                return f"which design has the most {self.criterion} {self._format_budget()}"
            return ""
        if self.is_target_unattainable:
            return ""
        if self.target_status is TargetStatus.MISSED:
            return f"which design, if any, reaches {self.goal}"
        if self.target_status is TargetStatus.UNDECIDED:
            return f"whether the design reaches {self.goal}"
        min_cost = min([self.optimum_bounds.min_cost_hours, *better_rows["cost_hours"]])
        if min_cost < (1 - MAX_COST_SAVING) * row["cost_hours"]:
            return f"which design reaches {self.goal} at the lowest cost"
        return ""

    @cached_property
    def _better_rows(self) -> pd.DataFrame:
        """The other rows that beat the first: in the criterion within a budget, and else in cost.

        If the first row does not meet the target, every row that reaches it is better.
        """
        rate: float = self._confirmed_row[self.criterion]
        cost: float = self._confirmed_row["cost_hours"]
        others = self.table[1:]
        if self.budget is not None:
            return others[self._is_within_budget(others) & (others[self.criterion] > rate)]
        sufficient_rows = others[others[self.criterion] >= self.target]
        if not self.meets_goal:
            return sufficient_rows
        return sufficient_rows[sufficient_rows["cost_hours"] < cost]

    def _find_similar_rows(self) -> pd.DataFrame:
        """Return the other rows that meet the goal, and are close to the first in criterion and cost."""
        rate: float = self._confirmed_row[self.criterion]
        cost: float = self._confirmed_row["cost_hours"]
        others = self.table[1:]
        others = others[others[self.criterion] >= rate - POWER_TOLERANCE]
        if self.budget is not None:
            return others[self._is_within_budget(others)]
        has_similar_cost = others["cost_hours"] <= ALTERNATIVE_COST_RATIO * cost
        return others[has_similar_cost & (others[self.criterion] >= self.target)]

    def _is_within_budget(self, rows: pd.DataFrame) -> pd.Series[bool]:
        """Return whether each of `rows` costs at most the budget."""
        return rows["cost_hours"] <= (self.budget or 0) * (1 + BUDGET_TOLERANCE)

    def _format_power_rank(self) -> str:
        """Return "the most power", or "nearly the most power" if another row has more."""
        qualifier = "" if self._better_rows.empty else "nearly "
        return f"{qualifier}the most {self.criterion}"

    def _format_budget(self) -> str:
        """Return "within 8 hours", or "for about 8 hours" if the confirmed cost exceeds the budget."""
        preposition = "within" if self._is_within_budget(self.table).iloc[0] else "for about"
        return f"{preposition} {self.budget:g} hours"


def _format_rows(rows: pd.DataFrame) -> str:
    """Return "row 2" or "rows 2 and 4" for `rows` of the table, whose index counts from 0."""
    noun = "row" if len(rows) == 1 else "rows"
    return f"{noun} {join_with_and(str(index + 1) for index in rows.index)}"
