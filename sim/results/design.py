"""The result of `design`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, override

import pandas as pd

from sim.core.formatting import format_number, join_phrases, join_with_and
from sim.planning.design_search import OptimumBounds
from sim.planning.design_space import DesignAxis
from sim.results.design_advice import DesignAdvice
from sim.results.null_review import describe_unusable_tests, find_unusable_tests
from sim.results.pilot_check_text import (
    CHANGED_VALUES_NOTE,
    describe_pilot_checks,
    find_unreproduced_tests,
    has_unchecked_values,
)
from sim.results.rate_text import format_group_suffix, get_interval_columns
from sim.results.result import ReportableResult
from sim.results.setting_text import format_key, format_value
from sim.scenario.schema import Scenario
lazy from sim.report.justification import build_design_justification

MAX_FALSE_POSITIVE_RATIO = 1.2  # of the lower limit of the false-positive rate to alpha


@dataclass(frozen=True, repr=False)
class DesignResult(ReportableResult):
    """The design that a search recommends, which is `scenario`, and its alternatives.

    Attributes
    ----------
    scenario : Scenario
        The scenario with the first design. If it does not reproduce the pilot's effect in one of the tests,
        no design is recommended, and this is the scenario as it was given.
    table : pandas.DataFrame
        The recommended design and then its alternatives, as in design.csv.
    tests : pandas.DataFrame
        Each test's power in the recommended design, from the confirmation studies, as in tests.csv.
    profiles : dict of str to pandas.DataFrame
        For `n` and each varied key, the best design at each of its values.
    surface : pandas.DataFrame
        With one numeric varied key, the search's estimates for each combination of that key and `n`.
    axes : list of DesignAxis
        The values that were searched, of `n` and then of each varied key.
    alpha, target, budget, person_hours, max_study_count : float
        The options of the search. `budget` is in hours, or None.
    optimum_bounds : OptimumBounds
        How much better than the first row the true optimum may be.
    boundary_descriptions : dict of str to str
        For `n` and each key whose best value is at or near a bound of its range, a phrase that says so.
    """

    command = "design"

    table: pd.DataFrame
    tests: pd.DataFrame
    profiles: dict[str, pd.DataFrame]
    surface: pd.DataFrame
    axes: list[DesignAxis]
    alpha: float
    target: float
    budget: float | None
    person_hours: float
    max_study_count: int
    optimum_bounds: OptimumBounds
    boundary_descriptions: dict[str, str]
    candidate_scenario: Scenario  # with the first design, even if that is not recommended

    @override
    def get_tables(self) -> dict[str, pd.DataFrame]:
        return {"design": self.table, "tests": self.tests}

    @property
    @override
    def has_scenario_file(self) -> bool:
        return not find_unreproduced_tests(self.candidate_scenario, self.test_names)

    @property
    def test_names(self) -> list[str]:
        """The tests that must all succeed."""
        return self.tests["test"].tolist()

    @cached_property
    def recommended_row(self) -> dict[Any, Any]:
        """The first row of `table`. Unless `is_recommended`, it is only the best candidate."""
        return self.table.to_dict("records")[0]

    @property
    def varied(self) -> list[str]:
        """The keys that were searched, besides `n`."""
        return [axis.key for axis in self.axes[1:]]

    @cached_property
    def advice(self) -> DesignAdvice:
        """The comparison of the first row with the goal and with the other rows."""
        return DesignAdvice(self.table, self.target, self.budget, self.optimum_bounds)

    @property
    def criterion(self) -> str:
        """The rate that the search optimised: "assurance" or "power"."""
        return self.advice.criterion

    @cached_property
    def unusable_tests(self) -> list[str]:
        """The tests because of which the design is not recommended, whatever its power."""
        return find_unusable_tests(self.candidate_scenario, self.tests.to_dict("records"), self.alpha)

    @property
    def is_recommended(self) -> bool:
        """Whether the first row's sample size is recommended. If not, it is only the best candidate."""
        return self.advice.meets_goal and not self.unusable_tests

    def describe_selection(self) -> str:
        """Return the sentences of the justification that state how the design was chosen."""
        ranges_text = "; ".join(self._describe_axis(axis) for axis in self.axes)
        sentences = [self.advice.describe_selection(ranges_text)]
        if self.person_hours:
            sentences.append(f"Costs included {self.person_hours:g} h for each recruit besides the lab time.")
        return " ".join(sentences)

    def _describe_axis(self, axis: DesignAxis) -> str:
        """Return the searched values of `axis` in words, such as "4 to 40 participants per group"."""
        first_value, last_value = axis.values[0], axis.values[-1]
        is_range = axis.is_range and first_value != last_value
        if axis.key == "n":
            sizes = join_phrases(list(map(str, axis.values)), conjunction="or")
            if is_range:
                sizes = f"{first_value} to {last_value}"
            return f"{sizes} participants{format_group_suffix(self.scenario)}"
        format_axis_value = partial(format_value, self.scenario, axis.key)
        if is_range:
            values = f"from {format_axis_value(first_value)} to {format_axis_value(last_value)}"
        else:
            values = "set to " + join_phrases(list(map(format_axis_value, axis.values)), conjunction="or")
        return f"{format_key(self.scenario, axis.key)} {values}"

    def justification(self) -> str:
        """Justify the recommended design for a preregistration.

        Returns
        -------
        str
            One paragraph.

        Examples
        --------
        >>> import sim
        >>> result = sim.design("detection", (4, 20), test="d_prime:condition", studies=400)
        >>> result.justification().startswith("We will recruit")
        True
        """
        return build_design_justification(self)

    def conclusions(self) -> list[str]:
        """Summarize the search.

        Returns
        -------
        list of str
            The recommendation, followed by any caveats and a fitted scenario's checks against its pilot.

        Examples
        --------
        >>> import sim
        >>> result = sim.design("detection", (4, 20), test="d_prime:condition", studies=400)
        >>> "On fresh studies" in result.conclusions()[0]
        True
        """
        scenario = self.candidate_scenario
        check_lines = describe_pilot_checks(scenario, self.test_names)
        if has_unchecked_values(scenario):
            check_lines.append(CHANGED_VALUES_NOTE)
        if self.unusable_tests:
            reasons = describe_unusable_tests(scenario, self.tests.to_dict("records"), self.alpha)
            return [" ".join(["No sample size is recommended.", *reasons]), *check_lines]
        recommendation = [self._describe_design(), self._describe_rates(), self._describe_cost()]
        return [" ".join(recommendation), *self._iterate_caveats(), *check_lines]

    def _describe_design(self) -> str:
        """Return the sentence that names the recommended design."""
        row = self.recommended_row
        design = f"n = {row['n']}{format_group_suffix(self.scenario)}"
        design += "".join(f", {key} = {row[key]}" for key in self.varied)
        return self.advice.describe_design(design)

    def _describe_rates(self) -> str:
        """Return the sentence with the power, and any assurance, in the confirmation studies."""
        row = self.recommended_row
        phrases = []
        for rate in dict.fromkeys([self.criterion, "power"]):
            low_column, high_column = get_interval_columns(rate)
            phrases.append(f"{rate} {row[rate]:.2f} ({row[low_column]:.2f} to {row[high_column]:.2f})")
        test_names = join_with_and(self.test_names)
        if len(self.tests) > 1:
            test_names += " together"
        return f"On fresh studies it has {join_with_and(phrases)} for {test_names}."

    def _describe_cost(self) -> str:
        """Return the sentence with the hours that the recommended design takes."""
        row = self.recommended_row
        sentence = f"It takes {format_number(row['lab_hours'])} lab hours"
        if self.person_hours:
            sentence += f", or {format_number(row['cost_hours'])} with each recruit's overhead"
        return sentence + "."

    def _iterate_caveats(self) -> Iterator[str]:
        """Yield a sentence for each limitation of the recommendation."""
        row = self.recommended_row
        yield from self.advice.iterate_caveats(self.max_study_count)
        if row["failed"]:
            yield f"{row['failed']:,} of the fresh studies failed, and count as not significant."
        for test in self.tests.to_dict("records"):
            if test.get("false_positives_low", 0) > MAX_FALSE_POSITIVE_RATIO * self.alpha:
                yield f"{test['test']} has too many false positives here: {test['false_positives']:.3f}."
        for key, description in self.boundary_descriptions.items():
            yield f"{key} is {description}, so a better design may lie beyond it."
        if alternatives := self.advice.describe_alternatives():
            yield alternatives

    def __repr__(self) -> str:
        return "\n".join(self.conclusions())
