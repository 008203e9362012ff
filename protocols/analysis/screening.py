"""Apply the exclusion rules to a cohort, and determine how many participants are recruited."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.core.arrays import BoolArray, IntArray
from sim.core.errors import InputError
from sim.protocols.analysis.cohort import Cohort, Scores
from sim.protocols.analysis.step import Step, Test

type StepScores = list[tuple[Step, list[Scores]]]


class Screening(NamedTuple):
    """The participants whom the tests use. The masks and `reasons` are [study, group, participant]."""

    recruited: BoolArray
    included: BoolArray
    reasons: NDArray[np.object_]  # why a participant is absent from some or all tests, or ""
    required_counts: IntArray  # [study, group]: participants to recruit, possibly more than the cohort has
    omitted: dict[str, BoolArray]  # by test: the included participants who lack a value that it reads

    @property
    def excluded(self) -> BoolArray:
        """The recruited participants who are not included."""
        return self.recruited & ~self.included

    def count_excluded(self, test_name: str) -> IntArray:
        """Return the number of participants [study] who are excluded, or omitted from this test."""
        return np.asarray((self.excluded | self.omitted.get(test_name, False)).sum(axis=(1, 2)))


class _MissingScores(NamedTuple):
    """The participants who lack a value that `step` reads, for one cause."""

    step: Step
    mask: BoolArray  # [study, group, participant]
    cause: str


class _Exclusions:
    """The first reason for exclusion of each participant [study, group, participant]."""

    def __init__(self, reasons: NDArray[np.object_]) -> None:
        """Start from `reasons` [study, group, participant], which is "" for an included participant."""
        self.reasons = reasons.copy()
        self.included: BoolArray = reasons == ""

    def exclude_participants(self, masks: Iterable[tuple[BoolArray, str]]) -> None:
        """Exclude the participants of each mask with its reason, unless they are already excluded."""
        for mask, reason in masks:
            self.reasons[mask & self.included] = reason
            self.included[mask] = False

    def exclude_outliers(self, step_scores: StepScores, candidates: BoolArray) -> None:
        """Apply each step's outlier rule to the `candidates` [study, group, participant] still included.

        `step_scores` pairs each analysis step with the scores that it reads.
        """
        for step, all_scores in step_scores:
            for scores in all_scores:
                self.exclude_participants(step.find_outliers(scores, candidates & self.included))


def screen_cohort(
    cohort: Cohort, steps: Sequence[Step], n: int | Sequence[int] | None = None, replace: bool = False
) -> Screening:
    """Take each group's first `n` participants (or all) and apply the exclusion rules.

    A participant with a missing value is omitted from the tests that read it, and is excluded only if no
    test remains or an exclusion rule reads it. With `replace`, the next participant is recruited for each
    one who is excluded or omitted, and the rules are applied again, up to 2 `n`. Exclusions are permanent.
    """
    step_scores = [(step, _select_available_scores(cohort, step)) for step in steps]
    missing_scores = list(_find_missing_scores(step_scores))
    exclusions = _apply_individual_rules(cohort, step_scores, missing_scores)

    # Replacement counts the participants with no missing value, and searches for outliers among those
    # alone. `strict_exclusions` therefore also excludes everyone who lacks a value.
    strict_exclusions = exclusions
    if replace and any((missing.mask & exclusions.included).any() for missing in missing_scores):
        strict_exclusions = _Exclusions(exclusions.reasons)
        strict_exclusions.exclude_participants((missing.mask, missing.cause) for missing in missing_scores)

    participant_indices = np.arange(cohort.is_present.shape[2])
    # All counts are of participants, [study, group]. The required ones include replacements.
    available_counts = cohort.is_present.sum(axis=2)
    planned_counts = available_counts if n is None else np.full_like(available_counts, n)
    required_counts = planned_counts
    while True:
        recruited = cohort.is_present & (participant_indices < required_counts[..., None])
        # Outliers of a group are determined only once all of its required participants are available.
        needs_participants = required_counts > available_counts
        candidates = recruited & ~needs_participants[..., None]
        exclusions.exclude_outliers(step_scores, candidates)
        if strict_exclusions is not exclusions:
            strict_exclusions.exclude_outliers(step_scores, candidates)
        replacement_counts = np.minimum((recruited & ~strict_exclusions.included).sum(axis=2), planned_counts)
        next_counts = np.where(needs_participants, required_counts, planned_counts + replacement_counts)
        if not replace or n is None or (next_counts == required_counts).all():
            break
        required_counts = next_counts

    included = recruited & exclusions.included
    reasons = np.where(recruited, exclusions.reasons, "")
    omitted = _record_omissions(missing_scores, included, cohort.groups, reasons)
    return Screening(recruited, included, reasons, required_counts, omitted)


def _select_available_scores(cohort: Cohort, step: Step) -> list[Scores]:
    """Return the scores that `step` reads, or [] if `cohort` lacks them. Running its tests reports why."""
    try:
        return step.select_scores(cohort)
    except InputError:
        return []


def _find_missing_scores(step_scores: StepScores) -> Iterator[_MissingScores]:
    """Yield the participants who lack a value that a step requires, by step, measure and cause.

    `step_scores` pairs each analysis step with the scores that it reads. Each mask is [study, group,
    participant].
    """
    for step, all_scores in step_scores:
        if not step.requires_scores():
            continue
        for scores in all_scores:
            is_missing = scores.is_group_used[:, None] & ~scores.is_complete
            cause = f"cells of {scores.measure} are missing (no trials at those levels)"
            yield _MissingScores(step, is_missing & scores.has_missing_cells, cause)
            cause = f"{scores.measure} could not be estimated"
            yield _MissingScores(step, is_missing & ~scores.has_missing_cells, cause)


def _apply_individual_rules(
    cohort: Cohort, step_scores: StepScores, missing_scores: list[_MissingScores]
) -> _Exclusions:
    """Return the exclusions that do not depend on other participants: by protocol, limit or missing value.

    `step_scores` pairs each analysis step with the scores that it reads. A value that is missing for an
    exclusion rule always excludes; one missing for a test does so only if no test can use the participant.
    """
    exclusions = _Exclusions(cohort.exclusion_reasons)
    for step, all_scores in step_scores:
        for scores in all_scores:
            exclusions.exclude_participants(step.find_exclusions(scores))
    is_testable = _find_testable_participants(cohort, step_scores)
    for step, is_missing, cause in missing_scores:
        mask = is_missing & ~is_testable if isinstance(step, Test) else is_missing
        exclusions.exclude_participants([(mask, cause)])
    return exclusions


def _find_testable_participants(cohort: Cohort, step_scores: StepScores) -> BoolArray:
    """Return the mask [study, group, participant] of those with every value that at least one test reads.

    `step_scores` pairs each analysis step with the scores that it reads, one entry per sample.
    """
    is_testable = np.zeros(cohort.is_present.shape, bool)
    for step, all_scores in step_scores:
        if not isinstance(step, Test) or step.include_excluded:
            continue
        needs_no_scores = step.required_data == "trials" or not step.requires_scores()
        has_values = np.full(cohort.is_present.shape, needs_no_scores)
        for scores in all_scores:  # in at least one sample,
            has_values |= scores.is_complete
        for scores in all_scores:  # and in every sample that uses the participant's group
            has_values &= scores.is_complete | ~scores.is_group_used[:, None]
        is_testable |= has_values
    return is_testable


def _record_omissions(
    missing_scores: list[_MissingScores], included: BoolArray, groups: list[str], reasons: NDArray[np.object_]
) -> dict[str, BoolArray]:
    """Return the `included` participants whom each test omits, and append the cause to their `reasons`.

    A test omits a participant who lacks a value that it reads. The result is by test name. Its masks,
    `included` and `reasons` (modified in place) are [study, group, participant].
    """
    omitted: dict[str, BoolArray] = {}
    for step, is_missing, cause in missing_scores:
        is_omitted = is_missing & included
        if not isinstance(step, Test) or not is_omitted.any():
            continue
        test_names = step.list_test_names(groups)
        # A step's tests share one mask, so the first shows whose reason already names this step.
        is_unrecorded = is_omitted & ~omitted.get(test_names[0], np.zeros_like(is_omitted))
        reasons[is_unrecorded & (reasons != "")] += "; "
        reasons[is_unrecorded] += f"omitted from the test {step.name}, as {cause}"
        for name in test_names:
            omitted[name] = omitted.get(name, False) | is_omitted
    return omitted
