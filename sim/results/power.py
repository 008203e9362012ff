"""The result of `power`."""

import logging
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, override

import pandas as pd

from sim.core.formatting import join_with_and
from sim.planning.joint_rates import JOINT_PREFIX
from sim.planning.pilot_columns import PILOT_COLUMNS
from sim.results.effect_text import format_tests
from sim.results.pilot_check_text import CHANGED_VALUES_NOTE, describe_pilot_checks, has_unchecked_values
from sim.results.power_advice import describe_recommendation
from sim.results.power_recommendation import (
    Recommendation,
    build_joint_table,
    build_recommendations,
    find_effective_keys,
    has_varied_values,
)
from sim.results.rate_text import get_interval_columns
from sim.results.result import ReportableResult
from sim.scenario.schema import Scenario
from sim.stats.hypothesis_tests.bayes import POOLING_MESSAGE
lazy from sim.report.justification import iterate_power_justifications

EVIDENCE_COLUMNS = [
    "evidence_for",
    "evidence_against",
    "evidence_omitted",
    "null_evidence_for",
    "null_evidence_against",
    "null_evidence_omitted",
]
SECONDARY_COLUMNS = [
    "reps",
    "effect_low",
    "effect_high",
    "contrast",
    "contrast_levels",
    "max_lab_hours",
    "null_leaves",
    "null_effect",
    "null_effect_low",
    "null_effect_high",
    *PILOT_COLUMNS,
]

logger = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class PowerResult(ReportableResult):
    """The power of each test in each design.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each test and design, as in power.csv.
    varied : list of str
        The keys of `vary`.
    alpha, target : float
        The significance level, and the power or assurance to reach.
    variants : list of (dict, Scenario)
        Each combination of the varied values, with the scenario that was simulated for it.
    evidence : float
        The Bayes factor that counts as compelling.
    looks : pandas.DataFrame
        A row for each test and interim look, as in looks.csv. Empty without `looks`.
    spending : str
        The alpha-spending function of the looks.
    """

    command = "power"

    table: pd.DataFrame
    varied: list[str]
    alpha: float
    target: float
    variants: list[tuple[dict[str, Any], Scenario]]
    evidence: float
    looks: pd.DataFrame
    spending: str

    @override
    def get_tables(self) -> dict[str, pd.DataFrame]:
        if self.looks.empty:
            return {"power": self.table}
        return {"power": self.table, "looks": self.looks}

    @override
    def write_files(self, directory: Path) -> None:
        """Write the files, unless `directory` has a table from more studies."""
        saved_study_count = _read_study_count(directory)
        study_count = int(self.table["reps"].max())
        if saved_study_count > study_count:
            logger.warning(
                f"{directory} keeps its table and report of {saved_study_count:,} studies; "
                f"this one, of {study_count:,}, is not written."
            )
            return
        super().write_files(directory)

    @cached_property
    def joint_table(self) -> pd.DataFrame:
        """A row for each design, with the rates of all tests together under the usual column names."""
        return build_joint_table(self.table, self.varied)

    @cached_property
    def test_phrases(self) -> dict[str, str]:
        """A noun phrase for each test of any variant, by name."""
        phrases: dict[str, str] = {}
        for _, scenario in self.variants:
            if not phrases.keys() >= set(scenario.tests):
                phrases = format_tests(scenario) | phrases
        return phrases

    @cached_property
    def recommendations(self) -> list[Recommendation]:
        """The choice among the designs, under each assumption that was varied."""
        return build_recommendations(self.table, self.variants, self.alpha, self.target)

    @property
    def look_sizes(self) -> list[int]:
        """The participants per group at each interim look. Empty without `looks`."""
        return self.looks["n"].unique().tolist() if len(self.looks) else []

    def select_looks(self, varied_values: dict[str, Any]) -> pd.DataFrame:
        """Return the rows of `looks` for the design with `varied_values`, by scenario key."""
        return self.looks[[has_varied_values(row, varied_values) for row in self.looks.to_dict("records")]]

    def conclusions(self) -> list[str]:
        """Recommend a design among those that were simulated.

        Returns
        -------
        list of str
            The advice for all tests together, under each assumption that was varied, and a fitted
            scenario's checks against its pilot.

        Examples
        --------
        >>> import sim
        >>> result = sim.power("detection", n=[4, 12], test="d_prime:condition", reps=50)
        >>> result.conclusions()[0].startswith("d_prime:condition")
        True
        """
        designs = [recommendation.selected_design for recommendation in self.recommendations]
        check_texts = [describe_pilot_checks(design.scenario, design.test_names) for design in designs]
        has_common_checks = all(check_lines == check_texts[0] for check_lines in check_texts)
        conclusions = []
        for recommendation, check_lines in zip(self.recommendations, check_texts, strict=True):
            conclusions += describe_recommendation(recommendation, self.look_sizes, self.alpha)
            if not has_common_checks or recommendation is self.recommendations[-1]:
                conclusions += check_lines
        if any(has_unchecked_values(design.scenario) for design in designs):
            conclusions.append(CHANGED_VALUES_NOTE)
        effective_keys = find_effective_keys(self.table, self.varied)
        if ineffective_keys := [key for key in self.varied if key not in effective_keys]:
            conclusions.append(f"{join_with_and(ineffective_keys)} made no difference in any of the studies.")
        return conclusions

    def justification(self) -> str:
        """Justify the recommended design for a preregistration.

        Returns
        -------
        str
            One paragraph for all tests together, or one for each assumption that was varied.

        Examples
        --------
        >>> import sim
        >>> result = sim.power("detection", n=[4, 12], test="d_prime:condition", reps=50)
        >>> result.justification().startswith("We will recruit")
        True
        """
        return "\n\n".join(iterate_power_justifications(self))

    def describe_looks(self) -> str:
        """Return the caption of the `looks` table."""
        return (
            "The study stops at the first look whose p is below `p_below`, which is `z` on a normal scale. "
            "The rates are the proportions of studies that have stopped by then."
        )

    def get_bayes_factor_table(self) -> pd.DataFrame:
        """Return the t tests' rates of compelling evidence for and against an effect."""
        columns = [column for column in EVIDENCE_COLUMNS if column in self.table]
        return self.table[["test", *self.varied, "n", *columns]].dropna(subset=columns, how="all")

    def describe_bayes_factors(self) -> str:
        """Return the caption of the table of Bayes factors."""
        caption = (
            f"Evidence is compelling for an effect at BF10 ≥ {self.evidence:g}, and against one at "
            f"BF10 ≤ 1/{self.evidence:g}. If the effect is real, evidence against it is misleading."
        )
        if "null_evidence_for" in self.table:
            caption += " Under the null, evidence for it is."
        if "evidence_omitted" in self.table or "null_evidence_omitted" in self.table:
            caption += f" A study's Bayes factor is omitted where {POOLING_MESSAGE}."
        return caption

    def __repr__(self) -> str:
        return "\n".join(self.conclusions())


def drop_secondary_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Return a power `table` without the columns that only its CSV file or another display shows."""
    is_joint = table.columns.str.startswith(JOINT_PREFIX)
    table = table.loc[:, ~is_joint].drop(columns=[*SECONDARY_COLUMNS, *EVIDENCE_COLUMNS], errors="ignore")
    if "null_significant" in table and table["null_significant"].equals(table["false_positives"]):
        return table.drop(columns=["null_significant", *get_interval_columns("null_significant")])
    return table


def _read_study_count(directory: Path) -> int:
    """Return the number of studies per design in the power.csv of `directory`, or 0 if it is unreadable."""
    try:
        return int(pd.read_csv(directory / "power.csv")["reps"].max())
    except OSError, ValueError, KeyError:
        return 0
