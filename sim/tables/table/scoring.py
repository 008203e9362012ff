"""The option `score`, which compares each response with its target."""

import logging
from collections.abc import Callable

import numpy as np
import pandas as pd

from sim.core.errors import InputError, format_option
from sim.core.formatting import format_list
from sim.tables import cells
from sim.tables.table.input_table import InputTable
from sim.tables.table.letter_case import build_response_normalizer
from sim.tables.table.omissions import validate_omissions

SCORE_COLUMN = "correct"
SCORE_LABELS = ["0", "1", ""]
UNSCORED_CODE = SCORE_LABELS.index("")

logger = logging.getLogger(__name__)


def add_score_column(table: InputTable, response_column: str, target_column: str) -> None:
    """Add the column `correct`: 1 where `response_column` equals `target_column`, and otherwise 0.

    It is empty where either value is missing. A response such as `none` is missing unless it is also a
    target. A target is the correct response, and a parsed label is a number or normalized text.
    """
    responses = table.columns.parse_labels(response_column, is_outcome=True)
    targets = table.columns.parse_labels(target_column)
    normalize_label = build_response_normalizer(responses.categories, targets.categories)
    parsed_responses = _parse_categories(responses, normalize_label)
    parsed_targets = _parse_categories(targets, normalize_label)
    if set(parsed_responses).isdisjoint(parsed_targets):
        raise InputError(
            f"{format_option('score')}: {response_column} has {format_list(responses.categories)}, but "
            f"{target_column} has {format_list(targets.categories)}; give them the same labels with "
            f"{format_option('recode', f'{response_column}=OLD:NEW')}"
        )
    _warn_of_merged_spellings(response_column, responses, targets, normalize_label)

    codes_by_parsed_label = {
        parsed_label: code
        for code, parsed_label in enumerate(dict.fromkeys(parsed_targets + parsed_responses))
    }
    distinct_targets = set(parsed_targets)
    unmatched_labels = []
    for label, parsed_label in zip(responses.categories, parsed_responses, strict=True):
        if parsed_label in distinct_targets:
            continue
        if parsed_label in cells.MISSING_NUMBER_LABELS:
            codes_by_parsed_label[parsed_label] = -1
        else:
            unmatched_labels.append(label)
    if unmatched_labels:
        logger.warning(
            "%s %s is never the %s, and is scored as wrong. If it marks a missing response, give it to %s.",
            response_column,
            format_list(unmatched_labels),
            target_column,
            format_option("missing"),
        )

    # The appended -1 is the value of the missing code, -1.
    response_codes = np.array([*(codes_by_parsed_label[label] for label in parsed_responses), -1])[
        responses.codes
    ]
    target_codes = np.array([*(codes_by_parsed_label[label] for label in parsed_targets), -1])[targets.codes]
    # With a single target, the rows without one may be no-go trials.
    is_trial = (target_codes >= 0) | (len(distinct_targets) == 1)
    validate_omissions(table.concatenated_sheets.title, response_column, response_codes[is_trial])
    if SCORE_COLUMN in table.columns:
        logger.warning("%s replaces the files' own column %s.", format_option("score"), SCORE_COLUMN)
    is_unscored = (response_codes < 0) | (target_codes < 0)
    score_codes = np.where(is_unscored, UNSCORED_CODE, response_codes == target_codes)
    table.columns.add_column(SCORE_COLUMN, score_codes, SCORE_LABELS)


def _warn_of_merged_spellings(
    response_column: str,
    responses: pd.Categorical,
    targets: pd.Categorical,
    normalize_label: Callable[[str], str],
) -> None:
    """Warn of the responses that match a target only in another letter case."""
    target_spellings = {normalize_label(label): label for label in targets.categories}
    descriptions = [
        f"{label} is taken as {target_spellings[normalize_label(label)]}"
        for label in responses.categories
        if label not in targets.categories and normalize_label(label) in target_spellings
    ]
    if descriptions:
        logger.warning(
            "%s ignores letter case: in %s, %s.",
            format_option("score"),
            response_column,
            format_list(descriptions),
        )


def _parse_categories(column: pd.Categorical, normalize_label: Callable[[str], str]) -> list[str | float]:
    """Return each category of `column` as a number if it is one, and otherwise as a normalized label."""
    numbers = cells.parse_numbers(cells.build_text_array(column.categories)).tolist()
    return [
        normalize_label(label) if np.isnan(number) else number
        for label, number in zip(column.categories, numbers, strict=True)
    ]
