"""Select the design of a power table to recommend, for all of its tests together."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sim.core.key_paths import is_within_key
from sim.planning.design_space import is_design_choice
from sim.planning.grid import to_table_cells
from sim.planning.joint_rates import JOINT_PREFIX
from sim.results.null_review import Row, find_unusable_tests
from sim.results.pilot_check_text import find_unreproduced_tests
from sim.results.rate_text import get_criterion, get_interval_columns
from sim.scenario.schema import Scenario

type Variant = tuple[dict[str, Any], Scenario]
"""A value for each varied key, and the scenario that has those values."""

MAX_DECISIVE_INTERVAL_WIDTH = 0.1  # of a rate; 1,000 studies give at most 0.062


@dataclass(frozen=True)
class CandidateDesign:
    """One cohort size at one combination of the varied values."""

    scenario: Scenario
    varied_values: dict[str, Any]
    joint_row: Row  # a row of a power table for all tests together
    test_rows: list[Row]
    unusable_tests: list[str]  # see `find_unusable_tests`

    @property
    def test_names(self) -> list[str]:
        """The tests that must all succeed."""
        return [row["test"] for row in self.test_rows]

    @property
    def unreproduced_tests(self) -> list[str]:
        """Those of `unusable_tests` whose effect in the pilot the scenario does not reproduce."""
        return find_unreproduced_tests(self.scenario, self.test_names)


@dataclass(frozen=True)
class Recommendation:
    """The designs that were tried under one assumption, and the choice among them.

    An assumption has a value for each varied key that the experimenter does not choose.
    """

    assumed_values: dict[str, Any]
    design_keys: list[str]  # the varied keys that the experimenter chooses
    designs: list[CandidateDesign]
    target: float

    @cached_property
    def criterion(self) -> str:
        """The rate that has to reach the target: "assurance" or "power"."""
        return get_criterion(pd.DataFrame([design.joint_row for design in self.designs]))

    @cached_property
    def sufficient_designs(self) -> list[CandidateDesign]:
        """The designs that reach the target, cheapest first. Unusable ones count only if all are unusable."""
        designs = [design for design in self.designs if design.joint_row[self.criterion] >= self.target]
        usable_designs = [design for design in designs if not design.unusable_tests]
        return sorted(
            usable_designs or designs,
            key=lambda design: (design.joint_row["lab_hours"], -design.joint_row[self.criterion]),
        )

    @cached_property
    def selected_design(self) -> CandidateDesign:
        """The cheapest design that reaches the target, or else the one that comes closest."""
        if sufficient_designs := self.sufficient_designs:
            return sufficient_designs[0]
        return max(self.designs, key=self._get_rates)

    @property
    def is_recommended(self) -> bool:
        """Whether `selected_design` reaches the target with usable tests."""
        return bool(self.sufficient_designs) and not self.selected_design.unusable_tests

    def format_exclusion_criteria(self) -> str:
        """Return a predicate that is true of each unusable design, or "" if there is none."""
        criteria = []
        if any(set(design.unusable_tests) - set(design.unreproduced_tests) for design in self.designs):
            criteria.append("were significant too often under the null")
        if any(design.unreproduced_tests for design in self.designs):
            criteria.append("did not reproduce the pilot's effect")
        return " or ".join(criteria)

    @property
    def is_undecided(self) -> bool:
        """Whether more studies could change the choice: a wide interval that bears on it has the target."""
        low_column, high_column = get_interval_columns(self.criterion)
        max_hours = self.selected_design.joint_row["lab_hours"] if self.sufficient_designs else float("inf")
        for design in self.designs:
            row = design.joint_row
            is_wide = row[high_column] - row[low_column] > MAX_DECISIVE_INTERVAL_WIDTH
            if is_wide and row[low_column] < self.target < row[high_column] and row["lab_hours"] <= max_hours:
                return True
        return False

    def _get_rates(self, design: CandidateDesign) -> list[float]:
        """Return the joint rate of `design` and, to break a tie, the sum of its tests' rates. NaN is -1."""
        rates = np.nan_to_num([row[self.criterion] for row in (design.joint_row, *design.test_rows)], nan=-1)
        return [rates[0], rates[1:].sum()]


def build_joint_table(table: pd.DataFrame, varied_keys: list[str]) -> pd.DataFrame:
    """Return a row for each design of a power `table`, with the rates of all tests together.

    The columns have the names that they have for one test. With one test, this is `table` itself.
    """
    if f"{JOINT_PREFIX}power" not in table:
        return table
    first_rows = table[~_format_design_ids(table, varied_keys).duplicated()]
    joint_columns = first_rows.filter(regex=f"^{JOINT_PREFIX}")
    joint_columns = joint_columns.rename(columns=lambda name: name.removeprefix(JOINT_PREFIX))
    # A sequential study has joint hours too, which replace the first test's.
    shared_columns = first_rows[["reps", "lab_hours", "max_lab_hours"]].drop(
        columns=joint_columns.columns, errors="ignore"
    )
    return pd.concat([first_rows[[*varied_keys, "n"]], joint_columns, shared_columns], axis=1)


def find_effective_keys(table: pd.DataFrame, varied_keys: list[str]) -> list[str]:
    """Return `varied_keys` without those whose values all give identical rows of the power `table`."""
    text_rows = table.map(repr)
    effective_keys = []
    for key in varied_keys:
        other_keys = [other_key for other_key in varied_keys if other_key != key]
        design_count = len(text_rows[["test", "n", *other_keys]].drop_duplicates())
        distinct_row_count = len(text_rows.drop(columns=key).drop_duplicates())
        has_several_values = design_count < len(table)
        has_identical_rows = distinct_row_count == design_count
        if not (has_several_values and has_identical_rows):
            effective_keys.append(key)
    return effective_keys


def build_recommendations(
    table: pd.DataFrame, variants: Sequence[Variant], alpha: float, target: float
) -> list[Recommendation]:
    """Return a recommendation for each assumption of a power `table`, which was simulated from `variants`."""
    first_values, first_scenario = variants[0]
    varied_keys = list(first_values)
    effective_keys = find_effective_keys(table, varied_keys)
    assumed_keys = [key for key in effective_keys if is_assumption(first_scenario, key)]
    design_keys = [key for key in effective_keys if key not in assumed_keys]

    design_ids = _format_design_ids(table, varied_keys)
    test_rows_by_design: dict[Hashable, list[Row]] = {}
    for design_id, row in zip(design_ids, table.to_dict("records"), strict=True):
        test_rows_by_design.setdefault(design_id, []).append(row)
    joint_table = build_joint_table(table, varied_keys)
    joint_table = joint_table[~_format_design_ids(joint_table, effective_keys).duplicated()]

    designs_by_assumption: dict[str, list[CandidateDesign]] = {}
    for row_label, joint_row in joint_table.to_dict("index").items():
        varied_values, scenario = _find_variant(variants, joint_row)
        test_rows = test_rows_by_design[design_ids.at[row_label]]
        unusable_tests = find_unusable_tests(scenario, test_rows, alpha)
        design = CandidateDesign(scenario, varied_values, joint_row, test_rows, unusable_tests)
        assumption_id = repr([varied_values[key] for key in assumed_keys])
        designs_by_assumption.setdefault(assumption_id, []).append(design)

    recommendations = []
    for designs in designs_by_assumption.values():
        assumed_values = {key: designs[0].varied_values[key] for key in assumed_keys}
        recommendations.append(Recommendation(assumed_values, design_keys, designs, target))
    return recommendations


def is_assumption(scenario: Scenario, key: str) -> bool:
    """Return whether the varied `key` is an assumption, as opposed to a choice of the experimenter's.

    A key that `null_hypothesis` sets holds the effect under study, so it is one even within `protocol`.
    """
    is_effect = any(is_within_key(key, null_key) for null_key in scenario.null_hypothesis)
    return is_effect or not is_design_choice(key)


def _format_design_ids(table: pd.DataFrame, keys: list[str]) -> pd.Series[str]:
    """Return a text for each row of `table` that is equal where `n` and the values of `keys` are."""
    design_values = table[["n", *keys]].itertuples(index=False, name=None)
    return pd.Series([repr(values) for values in design_values], table.index)


def has_varied_values(row: Row, varied_values: dict[str, Any]) -> bool:
    """Return whether a table's `row` is of the design with `varied_values`, by scenario key."""
    return all(_is_same_value(row[key], value) for key, value in to_table_cells(varied_values).items())


def _find_variant(variants: Sequence[Variant], row: Row) -> Variant:
    """Return the one of `variants` from which `row` of a power table was simulated."""
    for varied_values, scenario in variants:
        if has_varied_values(row, varied_values):
            return varied_values, scenario
    raise LookupError(f"no variant matches the row {row!r}")


def _is_same_value(cell: Any, varied_value: Any) -> bool:
    """Return whether a table's `cell` holds `varied_value`. pandas may store None as NaN."""
    return bool(pd.isna(cell) if varied_value is None else cell == varied_value)
