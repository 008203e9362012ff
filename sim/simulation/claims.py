"""Evaluate a scenario's claims in simulated studies."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from sim.core.arrays import FloatArray
from sim.core.errors import InputError
from sim.protocols.analysis.selection import Selection
from sim.scenario.claims import Claim, Quantity
from sim.scenario.loading import load
from sim.scenario.schema import Scenario
from sim.simulation.batch import BatchAnalysis, StudyBatch
from sim.simulation.chunks import SweepDesign
from sim.simulation.sweep import run_sweep

SIGNIFICANCE_LEVEL = 0.05
SUMMARY_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "mean": np.nanmean,
    "sd": partial(np.nanstd, ddof=1),
    "rms": lambda values, axis: np.sqrt(np.nanmean(values**2, axis)),
    "min": np.nanmin,
    "max": np.nanmax,
}


def split_claims_by_overrides(claims: Sequence[Claim]) -> list[list[int]]:
    """Return the indices of `claims`, grouped by equal scenario overrides (`set`), to share studies."""
    indices_by_overrides: dict[str, list[int]] = {}
    for claim_index, claim in enumerate(claims):
        indices_by_overrides.setdefault(repr(claim.set), []).append(claim_index)
    return list(indices_by_overrides.values())


def load_claim_scenario(scenario: Scenario, claim: Claim) -> Scenario:
    """Return `scenario` with the overrides in the `set` of `claim`."""
    return load(scenario, set=claim.set, option="set")


def simulate_claims(
    scenario: Scenario, claims: Sequence[Claim], study_count: int, worker_count: int | None = None
) -> tuple[FloatArray, FloatArray]:
    """Return each claim's value, and 1 or 0 for whether its conclusion is reached.

    A claim is a result that the scenario expects, such as a significant test. Both arrays are [study, claim],
    with NaN where undefined. The caller runs `validate_claims` first.
    """
    index_groups = split_claims_by_overrides(claims)
    designs = []
    for claim_indices in index_groups:
        grouped_claims = [claims[index] for index in claim_indices]
        claim_scenario = load_claim_scenario(scenario, grouped_claims[0])
        designs.append(SweepDesign(claim_scenario, partial(_evaluate_claims, grouped_claims)))

    evaluations = np.empty((study_count, len(claims), 2))  # the last axis is (value, conclusion)
    evaluations_by_design = run_sweep(designs, study_count, worker_count)
    for claim_indices, design_evaluations in zip(index_groups, evaluations_by_design, strict=True):
        evaluations[:, claim_indices] = design_evaluations
    return evaluations[..., 0], evaluations[..., 1]


def _evaluate_claims(claims: list[Claim], batch: StudyBatch) -> FloatArray:
    """Return [study, claim, 2]: each claim's value and conclusion, or NaN in a study that failed.

    The conclusion is 1 if the study meets the claim's conditions, and otherwise 0.
    """
    analysis = batch.analyze_studies()
    evaluations = np.array(
        [(evaluate_quantity(claim, analysis), _evaluate_conclusion(claim, analysis)) for claim in claims]
    )
    # `evaluations` is [claim, 2, study].
    return np.where(analysis.has_failed, np.nan, evaluations).transpose(2, 0, 1)


def evaluate_quantity(quantity: Quantity, analysis: BatchAnalysis) -> FloatArray:
    """Return `quantity` in each study: a field of a test, a summary of a measure, or the number excluded."""
    screening = analysis.screening
    if quantity.test is not None:
        return np.asarray(getattr(analysis.tests[quantity.test], quantity.value), float)
    if quantity.measure is None:
        return np.asarray(screening.excluded.sum(axis=(1, 2)), float)
    try:
        scores = analysis.cohort.select_scores(Selection(measure=quantity.measure, where=quantity.where))
    except InputError:  # no participant of these studies has the measure
        return np.full(len(analysis.has_failed), np.nan)
    participant_masks = {
        "kept": screening.included,
        "excluded": screening.excluded,
        "all": screening.recruited,
    }
    with warnings.catch_warnings(action="ignore"):  # numpy warns about a study with no selected participant
        selected_scores = np.where(
            participant_masks[quantity.among] & scores.is_complete, scores.values, np.nan
        )
        return np.asarray(SUMMARY_FUNCTIONS[quantity.summary](selected_scores, axis=(1, 2)))


def _evaluate_conclusion(claim: Claim, analysis: BatchAnalysis) -> FloatArray:
    """Return, for each study, 1 if it meets every condition of `claim`, 0 if not, or NaN if undefined."""
    margins = [np.ones(len(analysis.has_failed))]  # a margin is positive where its condition is met
    if claim.significant is not None and claim.test is not None:
        significance_margin = SIGNIFICANCE_LEVEL - analysis.tests[claim.test].p
        margins.append(significance_margin if claim.significant else -significance_margin)
    for bound, sign in ((claim.above, 1), (claim.below, -1)):
        if bound is not None:
            bound_values = evaluate_quantity(bound, analysis) if isinstance(bound, Quantity) else bound
            margins.append(sign * (evaluate_quantity(claim, analysis) - bound_values))
    return np.asarray(np.heaviside(np.min(margins, axis=0), 0))
