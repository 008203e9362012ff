"""The log of participants' trials, simulated or human, and the measures computed from it."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.core.arrays import BoolArray, Categorical, FloatArray, IntArray
from sim.core.errors import suggest_name
from sim.participants.interface import find_participant_offsets

Label = str | int | float

Column = Label | NDArray[Any] | Categorical
"""One label for a whole run, or one value per trial."""

LabelPairs = tuple[tuple[str, Label], ...]
"""Names of columns or factors, each with its label, in hashable form."""

MeasureKey = tuple[str, LabelPairs]
"""A measure's name, and its factors with their levels."""

_PER_TRIAL_TYPES = (np.ndarray, Categorical)
_MIN_RUNS_TO_MERGE = 10


class TrialRun(NamedTuple):
    """The trials of one call of `Lab.present`."""

    trial_count: int
    columns: dict[str, Column]
    participant_indices: IntArray | None = None  # [trial], ascending; only in a log of several participants

    def get_values(self, name: str) -> NDArray[Any]:
        """Return the column `name` as an array [trial]."""
        column = self.columns.get(name)
        if column is None:
            raise KeyError(f"some trials have no column {name!r}; {suggest_name(name, self.columns)}")
        if isinstance(column, np.ndarray):
            return column
        if isinstance(column, Categorical):
            return np.take(np.asarray(column.labels), column.codes)
        # The column is one label for the whole run.
        return np.full(self.trial_count, column)

    def encode_column(self, name: str, labels: Sequence[Label]) -> NDArray[np.integer[Any]]:
        """Return the index in `labels` of each trial's value in the column `name`, or -1."""
        column = self.columns.get(name)
        if isinstance(column, np.ndarray):
            distinct_values, codes = np.unique(column, return_inverse=True)
            column = Categorical(codes, distinct_values.tolist())
        if isinstance(column, Categorical):
            index_by_code = [labels.index(label) if label in labels else -1 for label in column.labels]
            return np.array(index_by_code).take(column.codes)
        # The column is one label for the whole run, or is absent.
        return np.full(self.trial_count, labels.index(column) if column in labels else -1)

    def select_label(self, name: str, label: Label) -> list[TrialRun]:
        """Return the trials that have `label` in the column `name`, as a list of one run or of none."""
        # The code is 0 where the column has `label`, and -1 elsewhere.
        return self.select_rows(np.flatnonzero(self.encode_column(name, (label,)) == 0))

    def select_rows(self, row_indices: NDArray[np.intp]) -> list[TrialRun]:
        """Return the trials at the ascending `row_indices`, as a list of one run or of none."""
        if len(row_indices) == 0:
            return []
        if len(row_indices) == self.trial_count:
            return [self]
        participant_indices = self.participant_indices
        if participant_indices is not None:
            participant_indices = participant_indices[row_indices]
        return [TrialRun(len(row_indices), _take_rows(self.columns, row_indices), participant_indices)]

    def factorize_columns(
        self, names: Sequence[str], index_by_combination: dict[LabelPairs, int]
    ) -> IntArray:
        """Return the index [trial] of each trial's combination of labels in the columns `names`.

        A combination is a tuple of (column name, label) pairs. `index_by_combination` numbers those seen so
        far, and new ones are added to it in place.
        """
        present_names = [name for name in names if name in self.columns]
        categoricals = _find_shared_categoricals([self.columns[name] for name in present_names])
        rows: Iterable[tuple[Label, ...]]
        if categoricals:  # one row per code, instead of one per trial
            rows = zip(*(column.labels for column in categoricals), strict=True)
        elif present_names:
            rows = zip(*(self.get_values(name).tolist() for name in present_names), strict=True)
        else:
            rows = [()] * self.trial_count  # the run has none of the columns
        index_by_row = []
        for row in rows:
            pairs = zip(present_names, row, strict=True)
            # NaN, the only label that differs from itself, and the empty string are missing values.
            combination = tuple((name, label) for name, label in pairs if label == label and label != "")
            index_by_row.append(index_by_combination.setdefault(combination, len(index_by_combination)))
        indices = np.array(index_by_row, np.int64)
        return indices.take(categoricals[0].codes) if categoricals else indices


def _find_shared_categoricals(columns: Sequence[Column]) -> list[Categorical]:
    """Return `columns` if all are categorical with one array of codes, and otherwise an empty list."""
    categoricals = [column for column in columns if isinstance(column, Categorical)]
    if len(categoricals) < len(columns):
        return []
    return categoricals if all(column.codes is categoricals[0].codes for column in categoricals) else []


def _take_rows(columns: dict[str, Column], rows: NDArray[np.intp] | slice) -> dict[str, Column]:
    """Return these `rows` of `columns`. Shared codes stay shared, which speeds up `factorize_columns`."""
    selected_codes_by_id: dict[int, Any] = {}
    selected_columns: dict[str, Column] = {}
    for name, column in columns.items():
        if isinstance(column, Categorical):
            codes_id = id(column.codes)
            if codes_id not in selected_codes_by_id:
                selected_codes_by_id[codes_id] = column.codes[rows]
            selected_columns[name] = Categorical(selected_codes_by_id[codes_id], column.labels)
        elif isinstance(column, np.ndarray):
            selected_columns[name] = column[rows]
        else:  # one label for all rows
            selected_columns[name] = column
    return selected_columns


def _concatenate_arrays(arrays: list[NDArray[Any]], empty_dtype: type) -> NDArray[Any]:
    """Concatenate `arrays`, without copying a single one. No arrays give an empty array of `empty_dtype`."""
    if len(arrays) == 1:
        return arrays[0]
    return np.concatenate(arrays) if arrays else np.empty(0, empty_dtype)


class Log:
    """Trials in the order of presentation. ``log[name]`` is a column, and ``len(log)`` the number of trials.

    A protocol gets its log as `lab.log` and as the argument of `measure`.

    Parameters
    ----------
    runs : iterable of TrialRun, optional
        The trials of each call of `Lab.present`.
    participant_count : int, default 1
        The number of participants whose trials the log holds.

    Examples
    --------
    >>> import numpy as np
    >>> from sim.protocols.log import Log, TrialRun
    >>> log = Log([TrialRun(2, {"phase": "test", "correct": np.array([True, False])})])
    >>> float(log.where(phase="test")["correct"].mean())
    0.5
    """

    def __init__(self, runs: Iterable[TrialRun] = (), participant_count: int = 1) -> None:
        self.runs = list(runs)
        self.participant_count = participant_count

    def __len__(self) -> int:
        return sum(run.trial_count for run in self.runs)

    def __getitem__(self, name: str) -> NDArray[Any]:
        if merged_run := self._merge_constant_runs(name):
            return merged_run.get_values(name)
        return _concatenate_arrays([run.get_values(name) for run in self.runs], float)

    def where(self, **labels: Label) -> Log:
        """Select the trials that have all of these labels.

        Parameters
        ----------
        **labels : str, int or float
            The required value of each named column.

        Returns
        -------
        Log
            The matching trials, in order. A trial without one of the columns does not match.

        Examples
        --------
        >>> from sim.protocols.log import Log, TrialRun
        >>> log = Log([TrialRun(20, {"phase": "training"}), TrialRun(50, {"phase": "test"})])
        >>> len(log.where(phase="test"))
        50
        """
        runs = self.runs
        for name, label in labels.items():
            matching_runs = []
            for run in runs:
                column = run.columns.get(name)
                if isinstance(column, _PER_TRIAL_TYPES):
                    matching_runs += run.select_label(name, label)
                elif column == label:
                    matching_runs.append(run)
            runs = matching_runs
        return Log(runs, self.participant_count)

    @property
    def participant_indices(self) -> IntArray:
        """The zero-based index of each trial's participant."""
        if self.participant_count == 1:
            return np.zeros(len(self), np.int64)
        indices_by_run = [run.participant_indices for run in self.runs if run.participant_indices is not None]
        return _concatenate_arrays(indices_by_run, np.int64)

    def split_by_participant(self) -> list[Log]:
        """Return one log per participant."""
        if self.participant_count == 1:
            return [self]
        logs = [Log() for _ in range(self.participant_count)]
        for run in self.runs:
            assert run.participant_indices is not None
            offsets = find_participant_offsets(run.participant_indices, self.participant_count).tolist()
            for log, (start, stop) in zip(logs, pairwise(offsets), strict=True):
                if start < stop:
                    log.runs.append(TrialRun(stop - start, _take_rows(run.columns, slice(start, stop))))
        return logs

    def encode_column(self, name: str, labels: Sequence[Label]) -> IntArray:
        """Return the index in `labels` of each trial's value in the column `name`, or -1."""
        if merged_run := self._merge_constant_runs(name):
            return merged_run.encode_column(name, labels).astype(np.int64)
        return _concatenate_arrays([run.encode_column(name, labels) for run in self.runs], np.int64)

    def get_numbers(self, name: str) -> FloatArray:
        """Return the column `name` as floats, with NaN for the trials that do not have it."""
        values_by_run = [
            run.get_values(name) if name in run.columns else np.full(run.trial_count, np.nan)
            for run in self.runs
        ]
        return np.concatenate([np.empty(0), *values_by_run]).astype(float, copy=False)

    def select_rows(self, mask: BoolArray) -> Log:
        """Return the trials where `mask` [trial] is true."""
        run_masks = np.split(mask, np.cumsum([run.trial_count for run in self.runs]))
        selected_runs = []
        for run, run_mask in zip(self.runs, run_masks, strict=False):
            selected_runs += run.select_rows(np.flatnonzero(run_mask))
        return Log(selected_runs, self.participant_count)

    def factorize_columns(self, names: Sequence[str]) -> tuple[IntArray, list[dict[str, Label]]]:
        """Return each trial's index among the combinations of labels in these columns, and the combinations.

        A combination omits the columns whose value is missing.
        """
        index_by_combination: dict[LabelPairs, int] = {}
        indices_by_run = [run.factorize_columns(names, index_by_combination) for run in self.runs]
        return _concatenate_arrays(indices_by_run, np.int64), list(map(dict, index_by_combination))

    def _merge_constant_runs(self, name: str) -> TrialRun | None:
        """Return the column `name` as one run if there are many runs with one label each, or else None.

        This is the fast path for trials that were presented one at a time.
        """
        if len(self.runs) < _MIN_RUNS_TO_MERGE:
            return None
        labels = [run.columns.get(name) for run in self.runs]
        label_types = set(map(type, labels))
        if len(label_types) > 1 or not label_types <= {str, int, float}:
            return None
        trial_counts = [run.trial_count for run in self.runs]
        return TrialRun(sum(trial_counts), {name: np.repeat(np.array(labels), trial_counts)})


class Measures:
    """The values that summarise one participant's trials, as `Protocol.measure` returns them.

    Examples
    --------
    >>> from sim.protocols import Measures
    >>> measures = Measures().add("accuracy", 0.9, block=1).add("accuracy", 0.8, block=2)
    >>> len(measures.values)
    2
    """

    def __init__(self) -> None:
        self.values: dict[MeasureKey, float] = {}
        self.exclusion_reason = ""

    @classmethod
    def from_table(cls, table: Mapping[MeasureKey, NDArray[Any]], participant_count: int) -> list[Measures]:
        """Return each participant's measures, from a `table` with an array [participant] for each key."""
        all_measures = [cls() for _ in range(participant_count)]
        values_by_participant = np.array(list(table.values()), float).T.tolist()
        for measures, values in zip(all_measures, values_by_participant, strict=False):
            measures.values = dict(zip(table, values, strict=True))
        return all_measures

    def add(self, measure: str, value: float, **factors: Label) -> Measures:
        """Record one value, which becomes a row of measures.csv.

        Parameters
        ----------
        measure : str
            The name by which analysis steps select the value.
        value : float
            NaN if it could not be estimated.
        **factors : str, int or float
            The level of each factor that the value belongs to.

        Returns
        -------
        Measures
            This object, so that calls can be chained.

        Examples
        --------
        >>> from sim.protocols import Measures
        >>> Measures().add("accuracy", 0.9, block=1).values
        {('accuracy', (('block', 1),)): 0.9}
        """
        self.values[measure, tuple(factors.items())] = float(value)
        return self

    def exclude(self, reason: str) -> Measures:
        """Exclude the participant from the analysis.

        Parameters
        ----------
        reason : str
            The entry in the column `reason` of participants.csv. Only the first reason is stored.

        Returns
        -------
        Measures
            This object, so that calls can be chained.

        Examples
        --------
        >>> from sim.protocols import Measures
        >>> Measures().exclude("accuracy at chance level").exclusion_reason
        'accuracy at chance level'
        """
        self.exclusion_reason = self.exclusion_reason or reason
        return self
