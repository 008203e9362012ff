"""PsychoPy's summary of a loop (`saveAsExcel`, `saveAsText`): a row per condition, then `extraInfo`."""

import numpy as np
import pandas as pd

from sim.core.errors import InputError
from sim.tables.cells import TEXT_DTYPE, is_in, normalize_name, to_text_array


def split_extra_info(cells: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str]]:
    """Split the `cells` of a PsychoPy file at the row whose first cell is `extraInfo`, if there is one.

    Return the rows above it, and the session's fields below it, such as the participant. Each field is a row
    with a name and a value.
    """
    if cells.shape[1] < 2:
        return cells, {}
    marker_indices = np.flatnonzero(is_in(to_text_array(cells.iloc[:, 0]), ["extraInfo"]))
    if not len(marker_indices):
        return cells, {}
    marker_index = marker_indices[0]
    info_rows = cells.iloc[marker_index + 1 :]
    if len(marker_indices) > 1 or (info_rows.iloc[:, 2:] != "").any(axis=None):
        raise InputError(
            f"more data follow the extraInfo in row {cells.index[marker_index]}; "
            "give each session its own file"
        )
    field_names = map(normalize_name, info_rows.iloc[:, 0])
    return cells.iloc[:marker_index], dict(zip(field_names, info_rows.iloc[:, 1], strict=True))


def expand_repetitions(cells: pd.DataFrame, requested_names: set[str]) -> pd.DataFrame:
    """Convert PsychoPy's summary of a loop, with a row per condition, to a row per trial.

    The repetitions of a `_raw` column, and of `order`, fill the unnamed columns that follow it. If no such
    column is among `requested_names`, only drop the unnamed columns. Return the `cells` of any other table
    unchanged.
    """
    names = list(cells.columns)
    named_indices = [index for index, name in enumerate(names) if name]
    stop_indices = [*named_indices[1:], len(names)]
    widths_by_raw_index = {
        index: stop_index - index
        for index, stop_index in zip(named_indices, stop_indices, strict=True)
        if names[index].endswith("_raw") or (names[index] == "order" and "n" in names)
    }
    has_unnamed_gaps = named_indices != list(range(len(named_indices)))
    is_loop_summary = widths_by_raw_index and ("n" in names or "order" in names or has_unnamed_gaps)
    if not is_loop_summary:
        return cells
    if not any(normalize_name(names[index]) in requested_names for index in widths_by_raw_index):
        return cells.iloc[:, named_indices]

    repetition_count = min(widths_by_raw_index.values())
    trial_column_indices = [
        index
        for index in named_indices
        if names[index] != "n" and not names[index].endswith(("_mean", "_std"))
    ]
    trials = cells.iloc[np.arange(len(cells)).repeat(repetition_count), trial_column_indices]
    for index in widths_by_raw_index:
        repetitions = cells.iloc[:, index : index + repetition_count]
        trial_texts = pd.Series(repetitions.to_numpy().ravel(), dtype=TEXT_DTYPE)
        # PsychoPy quotes text, and writes -- for a missing value.
        trials = trials.assign(**{names[index]: trial_texts.str.strip(" '").replace("--", "").array})
    return trials
