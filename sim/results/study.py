"""The results of `run` and `analyze`: a study's four tables."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Self, override

import numpy as np
import pandas as pd

from sim.protocols.analysis.cohort import Cohort, ParticipantRecord
from sim.protocols.analysis.hypothesis import HypothesisTestResult
from sim.protocols.analysis.lazy_results import LazyTestResults
from sim.protocols.analysis.screening import Screening
from sim.protocols.trials_table import build_trials_table
from sim.results.result import ReportableResult
from sim.scenario.schema import Scenario
from sim.stats.hypothesis_tests.bayes import POOLING_MESSAGE, to_bayes_factor

TABLE_NAMES = ("trials", "participants", "measures", "tests")
TEST_COLUMNS = ["test", "statistic", "df1", "df2", "p", "n", "effect", "bf10", "ln_bf10", "apa"]

logger = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class StudyResult(ReportableResult):
    """One study and its analysis.

    Attributes
    ----------
    trials : pandas.DataFrame
        A row for each trial.
    participants : pandas.DataFrame
        A row for each participant, with any reason for exclusion and, if simulated, their parameters.
    measures : pandas.DataFrame
        A row for each participant, measure and cell of the design.
    tests : pandas.DataFrame
        A row for each statistical test.
    account : str
        How many rows of the data files were read, used and excluded. Empty for a simulated study.
    bands : pandas.DataFrame
        The observed means with the model's 95% prediction intervals. Empty for a simulated study.
    """

    command = "run"

    trials: pd.DataFrame
    participants: pd.DataFrame
    measures: pd.DataFrame
    tests: pd.DataFrame
    account: str = ""
    bands: pd.DataFrame = field(default_factory=pd.DataFrame)

    @classmethod
    def from_cohort(
        cls,
        scenario: Scenario,
        records_by_group: Sequence[Sequence[ParticipantRecord]],
        cohort: Cohort,
        screening: Screening,
    ) -> Self:
        """Test and tabulate one study. `cohort` and `screening` hold that study only.

        `cohort` has the measures and `screening` the exclusions, as [study, group, participant].
        `records_by_group` has each participant's name and trials.
        """
        participant_rows = []
        named_logs = []
        for group_index, group in enumerate(scenario.groups):
            for participant_index, record in enumerate(records_by_group[group_index]):
                row = {
                    "participant": record.name,
                    "group": group,
                    "excluded": int(screening.excluded[0, group_index, participant_index]),
                    "reason": screening.reasons[0, group_index, participant_index],
                }
                participant_rows.append(row | dict(record.details))
                named_logs.append((record.name, group, record.log))
        return cls(
            scenario,
            build_trials_table(named_logs),
            pd.DataFrame(participant_rows),
            _build_measure_table(cohort),
            _build_test_table(scenario, cohort, screening),
        )

    @property
    def is_simulated(self) -> bool:
        """Whether the participants are virtual."""
        return self.command == "run"

    @override
    def get_tables(self) -> dict[str, pd.DataFrame]:
        tables = {
            "trials": self.trials,
            "participants": self.participants,
            "measures": self.measures,
            "tests": self.tests,
        }
        if len(self.bands):
            tables["bands"] = self.bands
        return tables

    def __repr__(self) -> str:
        tables = self.get_tables()
        sizes = ", ".join(f"{name}: {len(tables[name])} rows" for name in TABLE_NAMES)
        return f"<Results of {self.scenario.title!r}; {sizes}>"


@dataclass(frozen=True, repr=False)
class AnalysisResult(StudyResult):
    """A `StudyResult` of human participants, whose trials were read from the files in `sources`."""

    command = "analyze"


def _build_measure_table(cohort: Cohort) -> pd.DataFrame:
    """Return the first study's measures in long format, with a column for each factor."""
    row_participants = []
    row_groups = []
    row_levels = []  # each row's level by factor
    row_measures = []
    row_values = []
    for group_index, group in enumerate(cohort.groups):
        for participant_index, record in enumerate(cohort.participants[0][group_index]):
            measures = cohort.get_participant_measures(group_index, participant_index)
            for (measure, levels), value in measures.items():
                row_participants.append(record.name)
                row_groups.append(group)
                row_levels.append(dict(levels))
                row_measures.append(measure)
                row_values.append(value)
    columns: dict[str, Any] = {"participant": row_participants, "group": row_groups}
    for factor in dict.fromkeys(chain.from_iterable(row_levels)):
        factor_levels = [levels.get(factor) for levels in row_levels]
        columns[factor] = pd.Series(factor_levels, dtype=object).convert_dtypes()
    columns["measure"] = row_measures
    columns["value"] = row_values
    return pd.DataFrame(columns)


def _build_test_table(scenario: Scenario, cohort: Cohort, screening: Screening) -> pd.DataFrame:
    """Run the scenario's tests on the first study, and log each one that fails."""
    results = LazyTestResults(cohort, scenario.analysis_steps, screening.included, screening.recruited)
    for name, result in results.items():
        for error in filter(None, result.errors):
            logger.warning(f"The test {name} failed: {error}")
    rows = [_build_test_row(name, result) for name, result in results.items()]
    return pd.DataFrame(rows, columns=TEST_COLUMNS)


def _build_test_row(name: str, result: HypothesisTestResult) -> tuple[Any, ...]:
    """Return the row of the test `name`, in the order of `TEST_COLUMNS`.

    The arrays of `result` have a value per study, and only the first study is used.
    """
    ln_bf10 = result.ln_bf10() if result.ln_bf10 else np.array([np.nan])
    if result.ln_bf10 and np.isnan(ln_bf10[0]) and not np.isnan(result.p[0]):
        logger.info(f"The test {name} has no Bayes factor: {POOLING_MESSAGE}.")
    return (
        name,
        result.statistic[0],
        result.df1[0],
        result.df2[0],
        result.p[0],
        int(result.n[0]),
        result.effect[0],
        to_bayes_factor(ln_bf10)[0],
        ln_bf10[0],
        result.format_apa(0),
    )
