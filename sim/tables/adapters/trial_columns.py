"""The columns of participants' trials, parsed and validated against the scenario's trial schema."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sim.core.arrays import BoolArray, Categorical, FloatArray, IntArray
from sim.core.errors import InputError, format_option
from sim.core.formatting import format_list
from sim.introspection.trial_schema import ColumnSchema, PhaseSchema
from sim.protocols.log import Column, TrialRun
from sim.tables import cells
from sim.tables.cells import normalize_name
from sim.tables.table.input_table import InputTable
from sim.tables.table.letter_case import build_response_normalizer

TARGET_COLUMNS = ("category", "odd_interval", "right_answer")
"""The columns that hold the correct response."""
OUTCOME_COLUMNS = ("response", "correct", "confidence", "rt_s")
BIDS_COLUMN_NAMES = {"rt_s": "response_time"}

type SchemasByPhase = dict[int, ColumnSchema]
"""One column's schema, by the index of each phase that has the column."""


class TrialColumn(NamedTuple):
    """A column of imported trials. Unlike a `Categorical`, it has missing values and a numeric form."""

    codes: IntArray  # [row], an index into `labels`, or -1 if missing
    labels: list[str]
    numbers: FloatArray  # each label's value or NaN, and a final NaN for the code -1

    @classmethod
    def from_labels(cls, codes: NDArray[Any], labels: Sequence[str]) -> TrialColumn:
        """Build a column from each row's index into `labels`, which is -1 if the value is missing.

        Each label is also parsed as a number. The appended empty label gives the NaN for the index -1.
        """
        numbers = cells.parse_numbers(cells.build_text_array([*labels, ""]))
        return cls(codes.astype(np.int64), list(labels), numbers)

    @classmethod
    def from_numbers(cls, numbers: FloatArray) -> TrialColumn:
        """Build a column from `numbers`, which has each row's value, or NaN if it is missing."""
        codes, distinct_numbers = pd.factorize(numbers)
        labels = [f"{number:.15g}" for number in distinct_numbers.tolist()]
        return cls(codes, labels, np.append(distinct_numbers, np.nan))

    def select_rows(self, is_selected: BoolArray) -> TrialColumn:
        """Return the column of the selected rows."""
        return self._replace(codes=self.codes[is_selected])

    def to_log_column(self, row_indices: IntArray, schema: ColumnSchema) -> Column | None:
        """Convert the rows at `row_indices` to the type that this column has in a simulated trial log.

        `schema` describes the column in that log. Return None if the log would omit the column, as when the
        rows have no values and `schema` allows no blanks.
        """
        codes = self.codes[row_indices]
        is_missing = codes < 0
        is_text = schema.dtype_kind == "U"
        is_float = schema.dtype_kind == "f"
        if schema.allows_blanks and is_text:
            return Categorical(np.where(is_missing, len(self.labels), codes), [*self.labels, ""])
        numbers = self.numbers[codes]
        if schema.allows_blanks and is_float:
            return numbers
        if is_missing.all():
            return numbers if is_float and schema.affects_measures else None
        if is_text or np.isnan(numbers[~is_missing]).any():
            return None if is_missing.any() else Categorical(codes, self.labels)
        if is_float or (numbers % 1 != 0).any():
            return numbers
        is_boolean = schema.dtype_kind == "b" and np.isin(numbers, (0, 1)).all()
        return numbers.astype(bool if is_boolean else np.int64)


class ImportedTrials(NamedTuple):
    """The included rows of a table, as the columns of a scenario's trials."""

    phases: list[PhaseSchema]
    phase_indices: IntArray  # [row], an index into `phases`
    columns: dict[str, TrialColumn]

    def select_rows(self, is_selected: BoolArray) -> ImportedTrials:
        """Return the selected trials."""
        columns = {name: column.select_rows(is_selected) for name, column in self.columns.items()}
        return ImportedTrials(self.phases, self.phase_indices[is_selected], columns)

    def build_run(self, row_indices: IntArray) -> TrialRun:
        """Convert the rows at `row_indices`, which must be of one phase, to a block of trials for a `Log`."""
        phase = self.phases[self.phase_indices[row_indices[0]]]
        log_columns = {
            name: self.columns[name].to_log_column(row_indices, schema)
            for name, schema in phase.columns.items()
            if name in self.columns
        }
        log_columns["phase"] = phase.phase
        if phase.task:
            log_columns["task"] = phase.task
        present_columns = {name: column for name, column in log_columns.items() if column is not None}
        return TrialRun(len(row_indices), present_columns)

    def match_schema(self, name: str, predicate: Callable[[ColumnSchema], bool]) -> BoolArray:
        """Return the rows whose phase has a column `name` with a schema that satisfies `predicate`."""
        is_phase_match = [name in phase.columns and predicate(phase.columns[name]) for phase in self.phases]
        return np.array(is_phase_match, bool)[self.phase_indices]

    def find_missing_cells(self, predicate: Callable[[ColumnSchema], bool]) -> dict[str, BoolArray]:
        """Return each column's missing rows, in the phases where its schema satisfies `predicate`."""
        return {
            name: self.match_schema(name, predicate) & (column.codes < 0)
            for name, column in self.columns.items()
        }


def match_label(label: str, choices: Sequence[str]) -> str | None:
    """Return the one of `choices` that equals `label`, if necessary apart from case and trailing zeros."""
    if label in choices:
        return label
    stripped_texts = cells.strip_trailing_zeros(cells.build_text_array([label, *choices])).tolist()
    normalized_label, *normalized_choices = map(normalize_name, stripped_texts)
    matches = {
        choice
        for choice, normalized_choice in zip(choices, normalized_choices, strict=True)
        if normalized_choice == normalized_label
    }
    return matches.pop() if len(matches) == 1 else None


def build_unknown_label_error(
    table: InputTable, row_index: int, name: str, label: str, choices: Sequence[object]
) -> InputError:
    """Return the error for a `label` in the column `name` that is none of the scenario's `choices`."""
    return InputError(
        f"{table.rows.format_location(row_index)}: {name} is {label!r}, but the scenario has "
        f"{format_list(dict.fromkeys(choices))}; change the scenario, or exclude such rows with "
        f"{format_option('where')} or {format_option('missing', f'{name}={label}')}"
    )


def list_column_names(phases: list[PhaseSchema]) -> list[str]:
    """Return the distinct names of the columns of `phases`, in order."""
    return list(dict.fromkeys(chain.from_iterable(phase.columns for phase in phases)))


def parse_trial_columns(
    table: InputTable, phases: list[PhaseSchema], phase_indices: IntArray
) -> ImportedTrials:
    """Parse each column that the rows' phases have. `phase_indices` has each row's index into `phases`."""
    columns = _infer_fixed_order_columns(table, phases)
    phase_label_names = ("phase", "task") if phases[0].task else ("phase",)  # `build_run` adds these
    used_phases = {index: phases[index] for index in np.unique(phase_indices).tolist()}
    # `correct` is last, since it may be scored from the other columns.
    for name in sorted(list_column_names(phases), key=lambda column_name: column_name == "correct"):
        schemas_by_phase = {
            index: phase.columns[name] for index, phase in used_phases.items() if name in phase.columns
        }
        if not schemas_by_phase or name in columns or name in phase_label_names:
            continue
        table_column_name = name if name in table.columns else BIDS_COLUMN_NAMES.get(name, name)
        column = None
        if table_column_name in table.columns:
            column = _parse_column(table, table_column_name, schemas_by_phase, phase_indices)
        elif name == "correct":
            column = _score_responses(table, columns)
        if column is None:
            if any(schema.is_required(name) for schema in schemas_by_phase.values()):
                table.columns.require_column(name)
            column = TrialColumn.from_labels(np.full(len(phase_indices), -1), [])
        columns[name] = _fill_defaults(column, schemas_by_phase, phase_indices)
    return ImportedTrials(phases, phase_indices, columns)


def _infer_fixed_order_columns(table: InputTable, phases: list[PhaseSchema]) -> dict[str, TrialColumn]:
    """Supply `comparison_interval` if the table lacks it and the comparison is always second.

    `response` may then be 1 for "the comparison is greater" and otherwise 0, as in `fit`. Return the supplied
    columns by name, or none. They include such a `response`, converted to the chosen interval, 1 or 2.
    """
    is_always_second = all(
        "comparison_interval" in phase.columns
        and set(phase.get_example_values("comparison_interval").tolist()) == {2}
        for phase in phases
    )
    if not is_always_second or "comparison_interval" in table.columns or "response" not in table.columns:
        return {}
    # Every row has the code 0, and so the label "2".
    columns = {"comparison_interval": TrialColumn.from_labels(np.zeros(len(table.rows)), ["2"])}
    # The responses 0 and 1 serve as indices into the labels "1" and "2", and -1 marks a missing one.
    response_codes = np.nan_to_num(table.columns.parse_optional_numbers("response", is_outcome=True), nan=-1)
    if np.isin(response_codes, (-1, 0, 1)).all():
        columns["response"] = TrialColumn.from_labels(response_codes, ["1", "2"])
    return columns


def _fill_defaults(column: TrialColumn, schemas: SchemasByPhase, phase_indices: IntArray) -> TrialColumn:
    """Fill the missing cells in each phase where the column has only one possible value.

    `schemas` describes `column` by phase index, with that value as `default`. `phase_indices` has each row's
    phase.
    """
    for phase_index, schema in schemas.items():
        if schema.default is None:
            continue
        is_missing = (phase_indices == phase_index) & (column.codes < 0)
        if not is_missing.any():
            continue
        default_label = str(schema.default)
        labels = column.labels if default_label in column.labels else [*column.labels, default_label]
        codes = np.where(is_missing, labels.index(default_label), column.codes)
        filled_column = TrialColumn.from_labels(codes, labels)
        # Labels have only 15 digits, so restore the exact numbers, without the final NaN for missing values.
        filled_column.numbers[: len(column.labels)] = column.numbers[:-1]
        column = filled_column
    return column


def _parse_column(
    table: InputTable, name: str, schemas: SchemasByPhase, phase_indices: IntArray
) -> TrialColumn:
    """Parse the column `name` of `table`, and match its values to each phase's choices.

    `schemas` describes the column by phase index, and `phase_indices` has each row's phase. A schema's
    `dtype_kind` is NumPy's: U for text and f for floats.
    """
    is_outcome = name in (*OUTCOME_COLUMNS, *BIDS_COLUMN_NAMES.values())
    affects_measures = any(schema.affects_measures for schema in schemas.values())
    if affects_measures and all(schema.dtype_kind != "U" for schema in schemas.values()):
        column = TrialColumn.from_numbers(table.columns.parse_optional_numbers(name, is_outcome=is_outcome))
    else:
        if affects_measures and not is_outcome:
            table.columns.validate_spellings(name)
        labels = table.columns.parse_optional_labels(name, is_outcome=is_outcome)
        column = TrialColumn.from_labels(labels.codes, list(labels.categories))
    for phase_index, schema in schemas.items():
        if schema.dtype_kind != "f":
            _match_choices(table, name, column, schema, phase_indices == phase_index)
    return column


def _match_choices(
    table: InputTable, name: str, column: TrialColumn, schema: ColumnSchema, is_in_phase: BoolArray
) -> None:
    """Give the labels in one phase the scenario's spelling, modifying `column`. Raise for an unknown one.

    `column` is the parsed column `name` of `table`, `schema.choices` are its valid values, and `is_in_phase`
    selects the phase's rows. A label such as NA gets the missing code, -1.
    """
    choice_labels = [str(choice) for choice in schema.choices or ()]
    is_text = schema.dtype_kind == "U"
    for code in np.unique(column.codes[is_in_phase & (column.codes >= 0)]):
        label = column.labels[code]
        if is_text and (matched_label := match_label(label, choice_labels)):
            column.labels[code] = matched_label
        elif label.lower() in cells.MISSING_NUMBER_LABELS and (choice_labels or not is_text):  # R writes NA
            column.codes[is_in_phase & (column.codes == code)] = -1
        elif schema.affects_measures and schema.choices and column.numbers[code] not in schema.choices:
            row_index = int((is_in_phase & (column.codes == code)).argmax())
            raise build_unknown_label_error(table, row_index, name, label, choice_labels)


def _score_responses(table: InputTable, columns: dict[str, TrialColumn]) -> TrialColumn | None:
    """Return the column `correct`: 1 where the response equals the target, the correct response, else 0.

    It is missing where either value is. `columns` are the parsed columns of `table`, by name. Return None if
    they lack responses or targets.
    """
    target_columns = [columns[name] for name in TARGET_COLUMNS if name in columns and columns[name].labels]
    response_column = columns.get("response")
    if not target_columns or response_column is None or not response_column.labels:
        return None
    target_labels = list(dict.fromkeys(chain.from_iterable(column.labels for column in target_columns)))
    normalize_label = build_response_normalizer(response_column.labels, target_labels)
    # The appended "" is the label of the missing code, -1.
    responses = np.array([*map(normalize_label, response_column.labels), ""])[response_column.codes]
    # A response that is never a target, such as the code of a timeout, must not be scored as an error.
    is_unknown = ~np.isin(responses, ["", *map(normalize_label, target_labels)])
    if is_unknown.any():
        row_index = int(is_unknown.argmax())
        label = response_column.labels[response_column.codes[row_index]]
        raise build_unknown_label_error(table, row_index, "response", label, target_labels)
    score_codes = np.full(len(responses), -1)
    for column in target_columns:
        targets = np.array([*map(normalize_label, column.labels), ""])[column.codes]
        score_codes = np.where((targets != "") & (responses != ""), responses == targets, score_codes)
    return TrialColumn.from_labels(score_codes, ["0", "1"])
