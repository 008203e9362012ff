"""Labels that differ only in letter case: one label typed inconsistently, or distinct labels (`Av`, `aV`)."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from sim.core.arrays import BoolArray, IntArray
from sim.core.errors import InputError
from sim.core.formatting import format_list
from sim.tables import cells
from sim.tables.cells import TextArray
from sim.tables.table.concatenated_sheets import ConcatenatedSheets


class EncodedColumn(NamedTuple):
    """A table's column, as the texts of its distinct cells and an index into them for each row."""

    name: str
    codes: IntArray  # [concatenated row], including the excluded rows
    texts: TextArray


class LetterCaseAnalyzer:
    """Decides whether letter case distinguishes labels, from the spellings that each participant has.

    Excluded rows count as evidence too. If `participant_columns` is empty, each row is a participant; if the
    table has none of them, all rows belong to one participant.
    """

    def __init__(self, concatenated_sheets: ConcatenatedSheets, participant_columns: Sequence[str]) -> None:
        self._concatenated_sheets = concatenated_sheets
        self._participant_columns = participant_columns

    def find_case_sensitive(self, column: EncodedColumn) -> BoolArray:
        """Return which of `column.texts` must not be merged with their other spellings.

        Case is significant if one participant has two spellings, or if each of two spellings has a capital
        that the other lacks.
        """
        label_indices, lowercase_labels = cells.factorize_texts(pc.utf8_lower(column.texts))
        if len(lowercase_labels) == len(column.texts):
            return np.zeros(len(column.texts), bool)
        spelling_indices, spellings = cells.factorize_texts(column.texts)
        is_sensitive = _has_opposing_capitals(lowercase_labels, spellings)
        for participant_codes in self._encode_participants(column.name):
            occurrences = pd.DataFrame(
                {
                    "participant": participant_codes,
                    "label": label_indices[column.codes],
                    "spelling": spelling_indices[column.codes],
                }
            ).drop_duplicates()
            is_sensitive[occurrences.loc[occurrences.duplicated(["participant", "label"]), "label"]] = True
        return is_sensitive[label_indices]

    def validate_inexact_match(self, column: EncodedColumn, is_variant: BoolArray, option_text: str) -> None:
        """Raise if an option's value matches several distinct labels, each only in another letter case.

        `is_variant` marks those labels among `column.texts`, and `option_text` quotes the option.
        """
        if is_variant.sum() > 1 and self.find_case_sensitive(column)[is_variant].any():
            spellings = format_list(cells.sort_labels(column.texts.filter(is_variant)))
            raise InputError(
                f"{option_text} is ambiguous: {column.name} has {spellings}; give the exact spellings"
            )

    def is_same_label(
        self, column: EncodedColumn, label: str, is_variant: BoolArray, is_keyboard_key: bool
    ) -> bool:
        """Return whether the texts that differ from `label` only in letter case mean the same as `label`.

        `is_variant` marks those texts in `column`. Return True if case is not significant, or if caps lock
        explains them. `is_keyboard_key` is true if `label` seems to name a key, as a single letter does.
        """
        if not self.find_case_sensitive(column)[is_variant].any():
            return True
        has_uniform_case = label.islower() or label.isupper()
        if not (has_uniform_case and cells.is_in(column.texts, [label.swapcase()])[is_variant].all()):
            return False
        is_exact_row = cells.is_in(column.texts, [label])[column.codes]
        is_variant_row = is_variant[column.codes]
        return all(
            _is_caps_lock(participant_codes[is_exact_row], participant_codes[is_variant_row], is_keyboard_key)
            for participant_codes in self._encode_participants(column.name)
        )

    def _encode_participants(self, excluded_name: str) -> list[IntArray]:
        """Return the codes [concatenated row] of each participant column other than `excluded_name`.

        The codes are equal for rows with the same id, apart from case and padding. If the table has none of
        the participant columns, all rows get the code 0.
        """
        concatenated_sheets = self._concatenated_sheets
        present_names = [
            name for name in self._participant_columns if concatenated_sheets.has_column(name).any()
        ]
        if self._participant_columns and not present_names:
            return [np.zeros(len(concatenated_sheets), np.int64)]
        code_columns = []
        for name in present_names:
            if not concatenated_sheets.is_same_column(name, excluded_name):
                normalized_ids = pc.utf8_lower(pc.utf8_trim_whitespace(concatenated_sheets.read_column(name)))
                participant_codes, _distinct_ids = cells.factorize_texts(normalized_ids)
                code_columns.append(participant_codes)
        return code_columns


def _has_opposing_capitals(lowercase_labels: TextArray, spellings: TextArray) -> BoolArray:
    """Return which of `lowercase_labels` have two `spellings`, each with a capital that the other lacks.

    An example is `Av` and `aV`.
    """
    capital_sets_by_label: dict[str, list[set[int]]] = defaultdict(list)
    for spelling, label in zip(spellings.to_pylist(), pc.utf8_lower(spellings).to_pylist(), strict=True):
        capital_indices = {index for index, character in enumerate(spelling) if character.isupper()}
        capital_sets_by_label[label].append(capital_indices)
    has_opposing_pair = np.zeros(len(lowercase_labels), bool)
    for label_index, label in enumerate(lowercase_labels.to_pylist()):
        pairs = combinations(capital_sets_by_label[label], 2)
        has_opposing_pair[label_index] = any(
            first_capitals - second_capitals and second_capitals - first_capitals
            for first_capitals, second_capitals in pairs
        )
    return has_opposing_pair


def _is_caps_lock(
    exact_participants: IntArray, variant_participants: IntArray, is_keyboard_key: bool
) -> bool:
    """Return whether caps lock explains two spellings, given the participant of each row with either.

    Most participants have both of two conditions, but few toggle caps lock. A single participant cannot show
    the difference, so `is_keyboard_key` decides: whether the spellings seem to name a key on the
    keyboard.
    """
    participant_count = len(np.union1d(exact_participants, variant_participants))
    if participant_count == 1:
        return is_keyboard_key
    return 2 * len(np.intersect1d(exact_participants, variant_participants)) <= participant_count


def build_response_normalizer(responses: Iterable[str], targets: Iterable[str]) -> Callable[[str], str]:
    """Return a function that folds letter case, except where two spellings are both responses and targets.

    `targets` are the labels of the correct responses.
    """
    spelling_counts = Counter(map(cells.normalize_name, set(responses) & set(targets)))

    def normalize_label(label: str) -> str:
        """Fold the case of `label`, unless it is significant."""
        normalized_label = cells.normalize_name(label)
        return label if spelling_counts[normalized_label] > 1 else normalized_label

    return normalize_label


def match_spellings(texts: TextArray, label: str) -> tuple[BoolArray, BoolArray]:
    """Return which of `texts` equal `label`, and which differ from it only in letter case."""
    is_exact = cells.matches_codes(texts, [label])
    lowercase_label = pc.utf8_lower(cells.build_text_array([label])).to_pylist()
    return is_exact, cells.is_in(pc.utf8_lower(texts), lowercase_label) & ~is_exact
