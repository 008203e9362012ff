"""Corrections to counts whose ids, responses or levels differ from what the hierarchical model assumes."""

import logging
from dataclasses import replace

import numpy as np

from sim.core.errors import InputError, format_option
from sim.protocols.psychometric import is_far_from_standard
from sim.tables import CountTable
from sim.tables.adapters.validation.response_coding import find_count_reversal, select_exclusions

logger = logging.getLogger(__name__)


def split_participants_by_condition(counts: CountTable) -> CountTable:
    """Return `counts` with an id that occurs in several conditions as a different participant in each."""
    has_trials = counts.totals.sum(axis=2) > 0
    if has_trials.sum(axis=1).max() == 1:
        return counts
    condition_indices, participant_indices = np.nonzero(has_trials.T)
    names = [
        f"{counts.conditions[condition_index]}-{counts.subjects[participant_index]}"
        for condition_index, participant_index in zip(condition_indices, participant_indices, strict=True)
    ]
    # True in the one condition of each new participant: [new participant, condition, 1].
    condition_mask = (condition_indices[:, None] == np.arange(len(counts.conditions)))[..., None]
    return replace(
        counts,
        subjects=names,
        levels=counts.levels[participant_indices] * condition_mask,
        hits=counts.hits[participant_indices] * condition_mask,
        totals=counts.totals[participant_indices] * condition_mask,
    )


def exclude_reversed_participants(counts: CountTable) -> tuple[CountTable, list[str]]:
    """Return `counts` without the participants whose responses are far below chance, and their names."""
    reversal = find_count_reversal(counts)
    if not reversal:
        return counts, []
    excluded_names = select_exclusions(reversal, counts.subjects)
    is_included = ~np.isin(counts.subjects, excluded_names)
    included_counts = replace(
        counts,
        subjects=[name for name in counts.subjects if name not in excluded_names],
        levels=counts.levels[is_included],
        hits=counts.hits[is_included],
        totals=counts.totals[is_included],
    )
    return included_counts, excluded_names


def validate_default_standard(counts: CountTable) -> None:
    """Raise InputError if the levels of `counts` show that the default standard is wrong.

    For oddity the default, 0, must be near the levels. For 2IFC, the median level is no standard if the
    responses cover only half of a psychometric function.
    """
    if counts.task == "oddity":
        levels = counts.levels[counts.totals > 0]
        if is_far_from_standard(0, np.unique(levels).tolist()):
            raise InputError(
                f"the levels, {levels.min():g} to {levels.max():g}, lie far from the standard, which is "
                f"taken as 0; give its level with {format_option('standard')}"
            )
    elif cause := counts.describe_half_curve():  # 2ifc
        raise InputError(
            f"{cause}. Give the standard's level: {format_option('standard', 0)} if levels are unsigned "
            "differences and 1 is correct"
        )


def extend_half_curves(counts: CountTable, standard: float, seed: int) -> CountTable:
    """Reflect a random half of the trials about `standard` if all 2IFC levels are at or above it.

    Such trials cannot distinguish a threshold from a bias. The participants are assumed to be unbiased, so
    each trial is equivalent to its reflection with the opposite response.
    """
    if counts.task == "oddity" or not counts.describe_half_curve():
        return counts
    if counts.levels[counts.totals > 0].min() < standard:
        return counts
    logger.info(
        "No level is below the standard, so participants are assumed unbiased and the levels are mirrored."
    )
    rng = np.random.default_rng(seed)
    reflected_hits = rng.binomial(counts.hits.astype(int), 0.5)
    reflected_misses = rng.binomial((counts.totals - counts.hits).astype(int), 0.5)
    reflected_totals = reflected_hits + reflected_misses
    # The reflected levels come first, in ascending order. A reflected miss becomes a hit.
    return replace(
        counts,
        levels=np.dstack([2 * standard - counts.levels[..., ::-1], counts.levels]),
        hits=np.dstack([reflected_misses[..., ::-1], counts.hits - reflected_hits]),
        totals=np.dstack([reflected_totals[..., ::-1], counts.totals - reflected_totals]),
    )
