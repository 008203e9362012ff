"""Summarise the outcomes of simulated studies as the rows of a power table."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from sim.core.arrays import BoolArray, FloatArray
from sim.introspection.analysis_context import build_analysis_context
from sim.planning.null_validation import describe_remaining_effect
from sim.planning.pilot_columns import build_pilot_columns
from sim.planning.population_effect import estimate_population_effect
from sim.planning.rate_designs import RateOutcomes
from sim.scenario.schema import CohortSize, Scenario
from sim.simulation.outcomes import (
    ANALYSED_COUNT,
    EFFECT,
    EXCLUDED_COUNT,
    HOURS,
    LEVEL_DIFFERENCES,
    LOG_BF10,
    PAIRWISE_CONTRASTS,
    SIGN,
    SIGNIFICANT,
    SINGULAR,
)
from sim.stats.proportions import compute_wilson_interval

Row = dict[str, Any]

DEFAULT_EVIDENCE_THRESHOLD = 10.0  # the Bayes factor from which evidence counts as compelling
MIN_EFFECT_Z = 3  # standard errors by which a mean effect must differ from 0 to have a direction


class RateEstimate(NamedTuple):
    """A proportion of successful studies. Failed studies are included in its denominator."""

    rate: float
    low: float  # the bounds of the 95% interval
    high: float
    failed_count: int

    def to_columns(self, rate_name: str) -> Row:
        """Return the four columns of the rate called `rate_name`."""
        prefix = get_column_prefix(rate_name)
        return {
            rate_name: self.rate,
            f"{prefix}low": self.low,
            f"{prefix}high": self.high,
            f"{prefix}failed": self.failed_count,
        }


def get_column_prefix(rate_name: str) -> str:
    """Return the prefix of a rate's columns, such as `low` and `reps`. Those of power have none."""
    return "" if rate_name == "power" else f"{rate_name}_"


def build_power_rows(
    scenario: Scenario,
    test_names: list[str],
    sizes: Sequence[CohortSize],
    outcomes: RateOutcomes,
    evidence_threshold: float = DEFAULT_EVIDENCE_THRESHOLD,
) -> Iterator[Row]:
    """Yield a row of the power table for each test and each of the ascending cohort `sizes`.

    `outcomes` has an array [study, size, test, field] by rate name. The "reference" studies, if any, have an
    effect where `scenario` has none. `evidence_threshold` is the Bayes factor that counts as compelling.
    """
    for test_index, test_name in enumerate(test_names):
        # The effect's direction and the null's validity are judged at the largest size.
        largest_outcomes = {
            rate: rate_outcomes[:, -1, test_index].astype(float) for rate, rate_outcomes in outcomes.items()
        }
        direction = infer_effect_direction(largest_outcomes["power"], largest_outcomes.get("assurance"))
        remaining_effect = ""
        if "false_positives" in outcomes:
            null_outcomes = largest_outcomes["null"]
            effect_outcomes = largest_outcomes.get("reference", largest_outcomes["power"])
            remaining_effect = describe_remaining_effect(
                scenario, test_name, effect_outcomes[: len(null_outcomes)], null_outcomes
            )
        pilot_columns = build_pilot_columns(scenario, test_name)
        for size_index, size in enumerate(sizes):
            row_outcomes = {
                rate: rate_outcomes[:, size_index, test_index] for rate, rate_outcomes in outcomes.items()
            }
            labels = {"test": test_name, "n": _format_group_sizes(scenario.resolve_sizes(size))}
            row = labels | _summarize_outcomes(row_outcomes, direction, remaining_effect, evidence_threshold)
            row |= _build_effect_columns(scenario, test_name, row_outcomes["power"].astype(float))
            yield row | pilot_columns


def _summarize_outcomes(
    outcomes: RateOutcomes, direction: float, remaining_effect: str, evidence_threshold: float
) -> Row:
    """Return the columns of one test at one size, from each rate's `outcomes` [study, field].

    `direction` is the sign that an effect must have to count towards assurance. `remaining_effect` describes
    a true effect under the null scenario, which makes the false-positive rate undefined, or is "".
    `evidence_threshold` is the Bayes factor that counts as compelling.
    """
    power_outcomes = outcomes["power"].astype(float)
    null_outcomes = outcomes.get("false_positives")

    row = estimate_success_rate(power_outcomes).to_columns("power")
    if np.isfinite(power_outcomes[:, SINGULAR]).any():
        row["singular"] = int(np.nansum(power_outcomes[:, SINGULAR]))
    row["reps"] = len(power_outcomes)
    if "assurance" in outcomes:
        row |= estimate_success_rate(outcomes["assurance"], direction).to_columns("assurance")
    if null_outcomes is not None:
        null_estimate = estimate_success_rate(null_outcomes)
        if remaining_effect:
            null_estimate = null_estimate._replace(rate=np.nan, low=np.nan, high=np.nan)
        row |= null_estimate.to_columns("false_positives")

    significant_signs = power_outcomes[power_outcomes[:, SIGNIFICANT] == 1, SIGN]
    # For each significant study: 1 if its sign opposes the mean effect, 0 if not, NaN if it has no sign.
    has_wrong_sign = np.heaviside(-significant_signs * infer_effect_direction(power_outcomes), 0)
    row |= {
        **_estimate_effect(power_outcomes, "effect"),
        "wrong_sign": compute_finite_mean(has_wrong_sign),
        "analysed": compute_finite_mean(power_outcomes[:, ANALYSED_COUNT]),
        "excluded": compute_finite_mean(power_outcomes[:, EXCLUDED_COUNT]),
        "lab_hours": compute_finite_mean(power_outcomes[:, HOURS]),
        "max_lab_hours": round_to_digits(np.fmax.reduce(power_outcomes[:, HOURS])),
    }
    row |= _build_evidence_columns(power_outcomes, evidence_threshold, "")
    if null_outcomes is not None:
        if not remaining_effect:
            row |= _build_evidence_columns(null_outcomes, evidence_threshold, "null_")
        row["null_leaves"] = remaining_effect or None
        row |= estimate_success_rate(outcomes["null"]).to_columns("null_significant")
        del row["null_significant_failed"]
        row |= _estimate_effect(outcomes["null"].astype(float), "null_effect")
    return row


def _estimate_effect(outcomes: FloatArray, column: str) -> Row:
    """Return the population's effect in `outcomes` [study, field] as `column`, with its interval."""
    effect, low, high = map(round_to_digits, estimate_population_effect(outcomes))
    return {column: effect, f"{column}_low": low, f"{column}_high": high}


def _build_effect_columns(scenario: Scenario, test_name: str, outcomes: FloatArray) -> Row:
    """Return those of the columns `contrast` and `ratio` that apply to the test's `outcomes` [study, field].

    An effect without a direction has a `contrast`, its largest difference between levels, which
    `contrast_levels` names. A difference or contrast of logarithms has a `ratio`.
    """
    step = scenario.get_test_step(test_name)
    context = build_analysis_context(scenario)
    columns: Row = {}
    difference = compute_finite_mean(outcomes[:, EFFECT])
    if np.isfinite(outcomes[:, PAIRWISE_CONTRASTS]).any():
        pairwise_contrasts, level_differences = (
            np.array([compute_finite_mean(values) for values in outcomes[:, fields].T])
            for fields in (PAIRWISE_CONTRASTS, LEVEL_DIFFERENCES)
        )
        difference, levels_text = step.select_contrast(
            context, test_name, pairwise_contrasts, level_differences
        )
        columns = {"contrast": round_to_digits(difference), "contrast_levels": levels_text}
    if step.has_log_scale(context):
        with np.errstate(over="ignore"):
            columns["ratio"] = round_to_digits(np.exp(difference))
    return columns


def infer_effect_direction(outcomes: FloatArray, assurance_outcomes: FloatArray | None = None) -> float:
    """Return the sign of the scenario's effect, from its `outcomes` [study, field].

    If the mean effect is within `MIN_EFFECT_Z` standard errors of 0, and there are `assurance_outcomes`
    (studies with uncertain parameters redrawn), return the sign with which fewer of those succeed.
    """
    effects = outcomes[np.isfinite(outcomes[:, EFFECT]), EFFECT]
    if assurance_outcomes is not None and len(effects):
        min_effect = MIN_EFFECT_Z * effects.std() / len(effects) ** 0.5
        if abs(effects.mean()) < min_effect:
            return min(1.0, -1.0, key=lambda sign: int(find_successes(assurance_outcomes, sign).sum()))
    return -1.0 if compute_finite_mean(effects) < 0 else 1.0


def find_successes(outcomes: FloatArray, direction: float = 0) -> BoolArray:
    """Return which of `outcomes` [..., field] are significant and do not oppose a nonzero `direction`."""
    is_opposite = outcomes[..., SIGN] * direction < 0
    return np.asarray((outcomes[..., SIGNIFICANT] == 1) & ~is_opposite)


def estimate_success_rate(outcomes: FloatArray, direction: float = 0) -> RateEstimate:
    """Return the proportion of successes in `outcomes` [study, field], which is NaN if every study failed.

    A success is significant and does not oppose the sign `direction`, where 0 allows either. A failed study
    has no test result. The estimate includes the 95% Wilson interval and the number of failed studies.
    """
    study_count = len(outcomes)
    failed_count = int(np.isnan(outcomes[:, SIGNIFICANT]).sum())
    if failed_count == study_count:
        return RateEstimate(np.nan, np.nan, np.nan, failed_count)
    success_count = int(find_successes(outcomes, direction).sum())
    low, high = compute_wilson_interval(success_count, study_count)
    return RateEstimate(success_count / study_count, low, high, failed_count)


def _build_evidence_columns(outcomes: FloatArray, evidence_threshold: float, prefix: str) -> Row:
    """Return the proportions of studies with compelling evidence for and against an effect.

    `outcomes` is [study, field], and evidence is compelling from a Bayes factor of `evidence_threshold`. Each
    column name starts with `prefix`. This is the Bayes factor design analysis of Schönbrodt and Wagenmakers
    (2018).
    """
    log_bayes_factors = outcomes[:, LOG_BF10]
    if np.isnan(log_bayes_factors).all():
        return {}
    log_threshold = np.log(evidence_threshold)
    columns = {
        f"{prefix}evidence_for": float(np.mean(log_bayes_factors >= log_threshold)),
        f"{prefix}evidence_against": float(np.mean(-log_bayes_factors >= log_threshold)),
    }
    is_omitted = np.isnan(log_bayes_factors) & ~np.isnan(outcomes[:, SIGNIFICANT])
    if is_omitted.any():
        columns[f"{prefix}evidence_omitted"] = float(is_omitted.mean())
    return columns


def _format_group_sizes(group_sizes: tuple[int, ...]) -> int | str:
    """Return the cell of the column `n`: the common size of the groups, or a text such as "3 + 5"."""
    return group_sizes[0] if len(set(group_sizes)) == 1 else " + ".join(map(str, group_sizes))


def compute_finite_mean(values: FloatArray) -> float:
    """Return the rounded mean of the finite `values`, or NaN if there is none."""
    finite_values = values[np.isfinite(values)]
    return round_to_digits(finite_values.mean()) if len(finite_values) else np.nan


def round_to_digits(value: float, digits: int = 6) -> float:
    """Round `value` to significant `digits`, by default as many as the single-precision outcomes have."""
    return float(f"{value:.{digits}g}")
