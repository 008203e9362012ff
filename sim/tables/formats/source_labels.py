"""The implied columns `file` and `sheet`, in which distinct sources must have distinct labels."""

import logging
import os
from collections import Counter, defaultdict
from pathlib import Path

from sim.core.errors import InputError
from sim.core.formatting import format_list
from sim.tables.cells import normalize_name
from sim.tables.formats.sheets import ColumnRequest, Sheet

logger = logging.getLogger(__name__)


def build_file_labels(paths: list[Path], request: ColumnRequest) -> dict[Path, str]:
    """Return each file's stem, with the directories and suffix that distinguish files of the same stem."""
    paths_by_stem = defaultdict(list)
    for path in paths:
        paths_by_stem[normalize_name(path.stem)].append(path)
    qualified_labels: dict[Path, str] = {}
    for same_stem_paths in paths_by_stem.values():
        if len(same_stem_paths) > 1:
            qualified_labels |= zip(same_stem_paths, _build_distinct_labels(same_stem_paths), strict=True)
    if qualified_labels and "file" in request.names:
        logger.warning(
            "Files with the same name are distinct values of `file`: %s. If they belong to one participant, "
            "use the column `file_stem` instead.",
            format_list(qualified_labels.values()),
        )
    return {path: path.stem for path in paths} | qualified_labels


def _build_distinct_labels(paths: list[Path]) -> list[str]:
    """Return `paths` relative to their common directory, without suffixes if they remain distinct."""
    # `resolve` would follow links, whose targets may have other names.
    absolute_paths = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100
    if len({path.drive.lower() for path in absolute_paths}) > 1:
        raise InputError(f"{format_list(paths)} have the same name but are on different drives; rename them")
    common_directory = os.path.commonpath([path.parent for path in absolute_paths])
    relative_paths = [path.relative_to(common_directory) for path in absolute_paths]
    labels = [path.with_suffix("").as_posix() for path in relative_paths]
    return labels if len(set(labels)) == len(labels) else [path.as_posix() for path in relative_paths]


def make_sheet_labels_distinct(sheets: list[Sheet]) -> list[Sheet]:
    """Prefix the implied column `sheet` with `file` where several files have a sheet of that name."""
    # The items of one list in a JSON or MATLAB file have the same `sheet`.
    file_sheet_pairs = {
        (sheet.implied_columns["file"], sheet.implied_columns["sheet"])
        for sheet in sheets
        if "sheet" in sheet.implied_columns
    }
    file_counts = Counter(normalize_name(sheet_name) for _file_label, sheet_name in file_sheet_pairs)
    qualified_sheets = []
    qualified_labels = []
    for sheet in sheets:
        implied_columns = sheet.implied_columns
        if "sheet" in implied_columns and file_counts[normalize_name(implied_columns["sheet"])] > 1:
            label = f"{implied_columns['file']}/{implied_columns['sheet']}"
            qualified_labels.append(label)
            qualified_sheets.append(sheet._replace(implied_columns=implied_columns | {"sheet": label}))
        else:
            qualified_sheets.append(sheet)
    if qualified_labels:
        logger.warning(
            "Sheets with the same name are distinct participants: %s. If they belong to one participant, "
            "use the column `sheet_name` instead.",
            format_list(qualified_labels),
        )
    return qualified_sheets
