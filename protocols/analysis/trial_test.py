"""The base class of the tests that take one study's trials as a table."""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import ClassVar, NamedTuple, override

import numpy as np
lazy import pandas as pd

from sim.core.arrays import BoolArray, FloatArray
from sim.core.errors import InputError, suggest_name
from sim.core.plugins import describe_exception
from sim.protocols.analysis.cohort import Cohort
from sim.protocols.analysis.hypothesis import HypothesisTestResult
from sim.protocols.analysis.selection import matches_any_level, matches_level
from sim.protocols.analysis.step import Test
lazy from sim.protocols.trials_table import (
    TrialColumns,
    build_trial_columns,
    list_levels,
    select_levels,
    to_data_frame,
)
lazy from sim.stats.apa import format_apa_p, format_apa_value

# The exceptions that mean that one study's data cannot be tested. Any other is a programming error.
STUDY_FAILURES = (InputError, np.linalg.LinAlgError, ArithmeticError)


class StudyTestResult(NamedTuple):
    """The result of one test in one study."""

    p: float
    effect: float = math.nan
    statistic: float = math.nan
    df1: float = math.nan
    df2: float = math.nan
    singular: bool | None = None  # of a mixed model
    apa: str = ""  # if empty, it is formatted from `p` and `effect`


class TrialTest(Test):
    """A test that runs study by study. A study that raises one of `STUDY_FAILURES` is counted as failed."""

    required_data: ClassVar[str] = "trials"

    def run_on_dataframe(self, trials: pd.DataFrame) -> Sequence[StudyTestResult]:
        """Return a result for each of `list_test_names`. `trials` has the columns of trials.csv."""
        raise NotImplementedError(f"{type(self).__name__} must define run_on_dataframe(self, trials)")

    def run_on_columns(self, trials: TrialColumns) -> Sequence[StudyTestResult]:
        """Call `run_on_dataframe`. Overriding this instead saves the conversion, a millisecond per study."""
        return self.run_on_dataframe(to_data_frame(trials))

    def list_required_columns(self) -> list[str] | None:
        """Return the columns that the test reads, so that no others are built, or None for all."""
        return None

    def select_trials(
        self, cohort: Cohort, study_index: int, included: BoolArray, column_names: list[str] | None = None
    ) -> TrialColumns:
        """Return the trials that `where` selects, of one study's `included` [group, participant].

        If `column_names` is given, only those columns, `participant` and the columns of `where` are built.
        """
        logs = []
        for group_index, participant_index in np.argwhere(included).tolist():
            record = cohort.participants[study_index][group_index][participant_index]
            logs.append((record.name, cohort.groups[group_index], record.log))
        if column_names:
            column_names = [*column_names, "participant", *self.where]
        trials = build_trial_columns(logs, column_names)
        if not (trials and len(trials["participant"].codes)):
            raise InputError("nobody is left to test")
        for column_name, level_names in self.where.items():
            trials = _filter_trials(trials, column_name, level_names)
        return trials

    @override
    def validate_cohort(self, cohort: Cohort) -> None:
        """Raise `InputError` if `where` names a column or level that the first study's trials lack."""
        if self.where:
            self.select_trials(cohort, 0, cohort.is_present[0])

    @override
    def run_tests(self, cohort: Cohort, included: BoolArray) -> Iterator[HypothesisTestResult]:
        """Test each study's trials, and yield one result over all studies for each test name.

        `included` is the mask [study, group, participant] of the participants to analyse. A study whose test
        fails gets a NaN p value and an error text.
        """
        failed_results = [StudyTestResult(p=math.nan)] * len(self.list_test_names(cohort.groups))
        results_by_study = []
        errors = [""] * len(included)
        participant_counts = np.zeros(len(included))
        for study_index, study_mask in enumerate(included):
            try:
                trials = self.select_trials(cohort, study_index, study_mask, self.list_required_columns())
                participant_counts[study_index] = len(list_levels(trials["participant"]))
                results_by_study.append(self.run_on_columns(trials))
            except STUDY_FAILURES as error:
                results_by_study.append(failed_results)
                errors[study_index] = describe_exception(error)
        for test_results in zip(*results_by_study, strict=True):
            yield _combine_results(test_results, participant_counts, errors)


def validate_column(name: str, column_names: Collection[str]) -> None:
    """Raise `InputError` if `name` is not one of the trials' `column_names`."""
    if name not in column_names:
        raise InputError(f"the trials have no column {name!r}; {suggest_name(name, column_names)}")


def _filter_trials(trials: TrialColumns, column_name: str, level_names: list[str]) -> TrialColumns:
    """Return the `trials` whose `column_name` is one of `level_names`, each of which must occur."""
    validate_column(column_name, trials)
    levels = list_levels(trials[column_name])
    for name in level_names:
        if not any(matches_level(level, name) for level in levels):
            raise InputError(f"no trial has {column_name} {name!r}; {suggest_name(name, map(str, levels))}")
    selected_levels = [level for level in levels if matches_any_level(level, level_names)]
    return select_levels(trials, column_name, selected_levels)


def _combine_results(
    results: Sequence[StudyTestResult], participant_counts: FloatArray, errors: Sequence[str]
) -> HypothesisTestResult:
    """Combine one test's `results`, one per study, into arrays.

    `participant_counts` and `errors` also have an entry per study; an error is "" if the test succeeded.
    """
    rows = [
        (result.p, result.effect, result.statistic, result.df1, result.df2, result.singular)
        for result in results
    ]
    p, effect, statistic, df1, df2, singular = np.array(rows, float).T  # `singular` becomes 1, 0 or NaN
    return HypothesisTestResult(
        statistic=statistic,
        df1=df1,
        df2=df2,
        p=p,
        n=participant_counts,
        effect=effect,
        mean_square=np.full(len(results), np.nan),
        is_signed=True,
        format_apa=partial(_format_apa, results, errors),
        singular=None if np.isnan(singular).all() else singular == 1,
        errors=errors,
    )


def _format_apa(results: Sequence[StudyTestResult], errors: Sequence[str], study_index: int) -> str:
    """Format one study's result in APA style, or the cause of its failure."""
    if errors[study_index]:
        return f"undefined: the test failed: {errors[study_index]}"
    result = results[study_index]
    effect_text = "" if math.isnan(result.effect) else f", effect = {format_apa_value(result.effect)}"
    return result.apa or format_apa_p(result.p) + effect_text
