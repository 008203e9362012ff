"""The view of a finished study from which a protocol writes its section of the report."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
lazy import pandas as pd

from sim.core.arrays import FloatArray
from sim.core.labels import DEFAULT_LABELS, Labels
from sim.participants.interface import Responder
from sim.participants.population import Population
from sim.protocols.analysis.selection import Selection
from sim.protocols.analysis.step import Step, Test
from sim.protocols.protocol import Protocol

type DataFrame = pd.DataFrame  # unlike a field's annotation, an alias does not trigger the lazy import

NON_FACTOR_COLUMNS = ["participant", "group", "measure", "value"]  # of measures.csv


class SimulationHandle(NamedTuple):
    """Access to the participants' internal states, which a run does not store.

    Each function takes a participant's name, and repeats their simulation exactly.
    """

    population: Population
    rerun: Callable[[str], Responder]  # returns the participant at the end of the experiment
    prior_course: Callable[[str], tuple[DataFrame, FloatArray, FloatArray] | None]  # as in `sim.course`


@dataclass(frozen=True)
class Study:
    """A finished study, which is the argument of `Protocol.report`.

    Its methods `measure` and `trials` omit the excluded participants.

    Attributes
    ----------
    protocols : dict
        The protocol of each group.
    participants, all_measures, all_trials, tests : DataFrame
        The tables of the output directory, with every participant.
    simulation : SimulationHandle or None
        None for human data. Otherwise ``simulation.rerun("P01")`` returns that participant's final model.
    steps : sequence of Step
        The analysis.
    get_unit : callable
        Takes a measure's name and level names by factor, and returns the unit of those cells, or "".
    has_custom_analysis : bool
        Whether the scenario's `analysis` list replaces the protocol's tests.
    labels : Labels
        The scenario's display text. ``labels.format_name("with_sound")`` is the text of a name in a sentence.
    task : str
        The protocol's name in a battery, or "".
    battery_study : Study or None
        The study of the whole battery.

    Examples
    --------
    >>> from sim.protocols import Protocol
    >>> from sim.protocols.report import Section
    >>> class Vigilance(Protocol):
    ...     def report(self, study):
    ...         accuracy = study.measure("accuracy", "block")["value"].mean()
    ...         return Section([f"Mean accuracy was {accuracy:.0%}."])
    """

    protocols: dict[str, Protocol]
    participants: DataFrame
    all_measures: DataFrame
    all_trials: DataFrame
    tests: DataFrame
    simulation: SimulationHandle | None
    steps: Sequence[Step]
    get_unit: Callable[[str, Mapping[str, Sequence[str]]], str]
    has_custom_analysis: bool = False
    labels: Labels = DEFAULT_LABELS
    task: str = ""
    battery_study: Study | None = None

    @property
    def protocol(self) -> Protocol:
        """The first group's protocol."""
        return next(iter(self.protocols.values()))

    @cached_property
    def included_participants(self) -> DataFrame:
        """The rows of `participants` that are not excluded."""
        return self.participants[self.participants["excluded"] == 0]

    @cached_property
    def finite_measures(self) -> DataFrame:
        """The task's rows of `all_measures` with a finite value, also those of excluded participants."""
        rows = self.all_measures
        if self.task:
            rows = rows[rows["task"] == self.task].drop(columns="task") if "task" in rows else rows.iloc[:0]
        return rows[np.isfinite(rows["value"].astype(float))]

    @cached_property
    def measures(self) -> DataFrame:
        """The included participants' rows of `finite_measures`."""
        return self._select_included(self.finite_measures)

    @cached_property
    def sorted_measures(self) -> DataFrame:
        """`measures`, with the cells in the protocol's order even if the first participant lacks a value."""
        cell_columns = ["measure", *self.factors]
        cell_indices = self.all_measures.groupby(cell_columns, sort=False, dropna=False).ngroup()
        return self.measures.loc[cell_indices[self.measures.index].sort_values(kind="stable").index]

    @cached_property
    def factors(self) -> list[str]:
        """The names of the factor columns of `measures`."""
        return list(self.finite_measures.columns.drop(NON_FACTOR_COLUMNS))

    def measure(self, name: str, *factors: str) -> DataFrame:
        """Return the included participants' values of a measure, in one breakdown.

        Parameters
        ----------
        name : str
            The measure, as in measures.csv.
        *factors : str
            The factors that the rows have. Rows with other or further factors are omitted.

        Returns
        -------
        DataFrame
            Rows of measures.csv with a finite `value`. It is empty if there is no such breakdown.

        Examples
        --------
        >>> study.measure("threshold", "phase").groupby("phase")["value"].mean()  # doctest: +SKIP
        """
        rows = self.measures[self.measures["measure"] == name]
        if not set(factors) <= set(self.factors):
            return rows.iloc[:0].reindex(columns=[*NON_FACTOR_COLUMNS, *factors])
        is_factor_requested = [factor in factors for factor in self.factors]
        return rows[(rows[self.factors].notna() == is_factor_requested).all(axis=1)]

    def trials(self, *columns: str) -> DataFrame:
        """Return the included participants' trials.

        Parameters
        ----------
        *columns : str
            Columns of trials.csv. Those that do not exist are ignored.

        Returns
        -------
        DataFrame
            One row per trial, with `participant`, `group` and `columns`.

        Examples
        --------
        >>> study.trials("level", "correct").groupby("level")["correct"].mean()  # doctest: +SKIP
        """
        rows = self.all_trials.filter(["participant", "group", *columns])
        if self.task:
            rows = rows[self.all_trials["task"] == self.task]
        return self._select_included(rows)

    def test(self, name: str) -> dict[Any, Any] | None:
        """Return the result of a test.

        Parameters
        ----------
        name : str
            The test's name, without the prefix that a battery may add.

        Returns
        -------
        dict or None
            Its row of tests.csv, or None if the scenario does not run it.

        Examples
        --------
        >>> study.test("transfer:V-H")["p"]  # doctest: +SKIP
        """
        rows = self.tests[self.tests["test"].isin([name, f"{self.task}:{name}"])]
        return next(iter(rows.to_dict("records")), None)

    def format_apa(self, test_name: str, label: str) -> str:
        """Return " (label: APA result)" to end a sentence, or "" if the scenario does not run the test."""
        row = self.test(test_name)
        return f" ({label}: {row['apa']})" if row else ""

    def get_measure_unit(self, rows: DataFrame) -> str:
        """Return the unit of `rows`, which are one measure's rows of `measures`, or "" if they have none."""
        levels = {"task": [self.task]} if self.task else {}
        for factor in ("group", *self.factors):
            if rows[factor].notna().all():
                levels[factor] = [str(level) for level in rows[factor].unique()]
        return self.get_unit(rows["measure"].iloc[0], levels)

    def get_factor_headings(self) -> dict[Hashable, str]:
        """Return the heading of each factor whose levels are numbers with a unit."""
        return {
            factor: self.labels.format_axis(factor)
            for factor in self.factors
            if self.labels.units.get(factor) and pd.api.types.is_numeric_dtype(self.all_measures[factor])
        }

    def split_measure_names(self) -> tuple[list[str], list[str]]:
        """Return the names in `measures` that a test uses, in the order of the tests, and the other names."""
        names = list(self.measures["measure"].unique())
        tests: list[object] = [step for step in self.steps if isinstance(step, Test)]
        measures = [test.measure for test in tests if isinstance(test, Selection)]
        tested_names = [name for name in dict.fromkeys(measures) if name in names]
        return tested_names, [name for name in names if name not in tested_names]

    def split_by_task(self) -> dict[str, Study]:
        """Return a view of this study for each task of a battery (a protocol of several tasks), by name."""
        protocols_by_task: dict[str, dict[str, Protocol]] = {}
        for group, battery in self.protocols.items():
            for task_name, protocol in battery.get_subprotocols().items():
                protocols_by_task.setdefault(task_name, {})[group] = protocol
        return {
            task_name: replace(
                self,
                protocols=protocols,
                labels=next(iter(protocols.values())).extend_labels(self.labels),
                task=task_name,
                battery_study=self,
            )
            for task_name, protocols in protocols_by_task.items()
        }

    def _select_included(self, rows: DataFrame) -> DataFrame:
        """Return those of `rows` that belong to included participants."""
        return rows[rows["participant"].isin(self.included_participants["participant"])]
