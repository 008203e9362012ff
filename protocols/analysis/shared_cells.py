"""Withhold from the tests the cells that only a few participants have, such as a mistyped stimulus."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from sim.protocols.analysis.cohort import Cohort
from sim.protocols.log import MeasureKey, Measures

STIMULUS_FACTORS = {"disparity", "lag", "shown", "cue"}
"""Factors whose levels are read from each participant's trials, and not from the scenario."""
MAX_LISTED_CELLS = 3

logger = logging.getLogger(__name__)


def restrict_to_shared_cells(cohort: Cohort) -> Cohort:
    """Return the one-study `cohort` with each group restricted to the cells that its participants share.

    A cell is a measure at one level of each of its factors. It is withheld from the tests if only one of
    three or more participants has it, or at most half of those who have the measure at the same levels of the
    non-stimulus factors. Each participant's own measures are unchanged.
    """
    group_has_cell = cohort.group_has_cell.copy()
    withheld_cells: dict[MeasureKey, None] = {}  # an ordered set
    for group_index, records in enumerate(cohort.participants[0]):
        group_measures = [record.measures for record in records if not record.measures.exclusion_reason]
        for cell_index, participant_count in _find_rare_cells(cohort.cells, group_measures):
            group_has_cell[group_index, cell_index] = False
            if participant_count:
                withheld_cells[cohort.cells[cell_index]] = None
    if withheld_cells:
        examples = "; ".join(map(_format_cell, list(withheld_cells)[:MAX_LISTED_CELLS]))
        logger.warning(
            f"Too few participants have {len(withheld_cells)} of the cells in measures.csv, "
            f"so no test uses them, for example: {examples}."
        )
    return replace(cohort, group_has_cell=group_has_cell)


def _find_rare_cells(cells: list[MeasureKey], group_measures: list[Measures]) -> Iterator[tuple[int, int]]:
    """Yield the index of each cell to withhold from one group, and how many participants have it.

    A cell is a measure at one level of each of its factors, and its design cell is the same without the
    `STIMULUS_FACTORS`. `group_measures` has an entry per participant.
    """
    participants_by_cell: dict[MeasureKey, set[int]] = defaultdict(set)
    participants_by_design_cell: dict[MeasureKey, set[int]] = defaultdict(set)  # ignoring STIMULUS_FACTORS
    participants_by_measure: dict[str, set[int]] = defaultdict(set)
    for participant_index, measures in enumerate(group_measures):
        for cell in measures.values:
            measure_name, _ = cell
            participants_by_cell[cell].add(participant_index)
            participants_by_design_cell[_remove_stimulus_factors(cell)].add(participant_index)
            participants_by_measure[measure_name].add(participant_index)
    for cell_index, cell in enumerate(cells):
        measure_name, _ = cell
        participant_count = len(participants_by_cell[cell])
        design_cell_participant_count = len(participants_by_design_cell[_remove_stimulus_factors(cell)])
        measure_participant_count = len(participants_by_measure[measure_name])
        # One of three or more participants with the measure has the cell, or none of one or more.
        is_unique = participant_count <= 1 and measure_participant_count > 2 * participant_count
        is_minority = 0 < 2 * participant_count <= design_cell_participant_count
        if is_unique or is_minority:
            yield cell_index, participant_count


def _format_cell(cell: MeasureKey) -> str:
    """Format `cell` as in "bias (cue sound, disparity 10)"."""
    measure, factor_levels = cell
    return f"{measure} ({', '.join(f'{factor} {level}' for factor, level in factor_levels)})"


def _remove_stimulus_factors(cell: MeasureKey) -> MeasureKey:
    """Return `cell` without its `STIMULUS_FACTORS`."""
    measure, factor_levels = cell
    return measure, tuple(
        (factor, level) for factor, level in factor_levels if factor not in STIMULUS_FACTORS
    )
