"""QUEST+ (Watson 2017): each trial is at the level that minimizes the expected entropy of the posterior."""

import math
from functools import lru_cache
from typing import Self, override

import numpy as np
from pydantic import Field, PositiveFloat, model_validator
from scipy.special import entr, xlogy

from sim import stats
from sim.core.arrays import BoolArray, FloatArray, IntArray
from sim.core.errors import InputError
from sim.core.settings import Settings
from sim.participants.tasks.intervals import Comparison
from sim.protocols.scheduling.adaptive import MAX_TRACK_TRIALS, AdaptiveTracks

MAX_TABLE_SIZE = 2_000_000  # levels × grid points
# From these posterior odds that a parameter is beyond a bound of its range, an estimate only shows the bound.
MAX_OUT_OF_RANGE_ODDS = 4


class Quest(Settings):
    """Chooses among the condition's `levels`, from a flat prior over a grid of thresholds and PSEs."""

    trials: int = Field(ge=1, le=MAX_TRACK_TRIALS, description="Per condition.")
    threshold: tuple[PositiveFloat, PositiveFloat] = Field(description="The least and greatest considered.")
    pse_within: float = Field(
        0.0, ge=0, description="2IFC: how far from the standard the PSE may lie; 0: unmeasured."
    )
    lapse: float = Field(0.02, gt=0, lt=1, description="The lapse rate assumed.")
    grid: int = Field(31, ge=3, le=201, description="Values considered of each parameter.")

    @model_validator(mode="after")
    def _validate_threshold_range(self) -> Self:
        """Require the bounds of `threshold` to be ascending."""
        if self.threshold[0] >= self.threshold[1]:
            raise InputError(f"threshold must be [minimum, maximum], not {list(self.threshold)}")
        return self

    def validate_design(self, task: Comparison, level_count: int) -> None:
        """Reject a PSE in oddity, and a grid that is too large for `level_count` levels."""
        if task == "oddity" and self.pse_within:
            raise InputError("quest.pse_within: the oddity task has no PSE")
        thresholds, _ = _build_parameter_grid(self)
        table_size = level_count * len(thresholds)
        if table_size > MAX_TABLE_SIZE:
            raise InputError(
                f"quest.grid: {table_size:,} levels × parameters exceed the limit of {MAX_TABLE_SIZE:,}"
            )

    def estimate_parameters(
        self, task: Comparison, offsets: FloatArray, hits: FloatArray, totals: FloatArray
    ) -> tuple[float, float]:
        """Return the posterior geometric mean of the threshold and the posterior mean of the PSE.

        `offsets` [level] and the PSE are relative to the standard. Both results are NaN if there are no
        trials, or if a parameter is probably outside its range.

        `totals` [level] counts the trials, and `hits` [level] the responses that chose the target interval.
        """
        if not totals.any():
            return math.nan, math.nan
        # Extend the grid by half its size beyond each bound, to find how much likelihood lies outside.
        padding = self.grid // 2
        likelihood = self._compute_padded_likelihood(task, offsets, hits, totals, padding)
        in_range = slice(padding, -padding)
        # `likelihood` is [PSE, threshold]. If the PSE is not estimated, it has one row and no padding rows.
        pse_rows = in_range if self.pse_within else slice(None)
        posterior = likelihood[pse_rows, in_range].ravel()
        out_of_range_regions = [likelihood[pse_rows, :padding], likelihood[pse_rows, -padding:]]
        if self.pse_within:
            out_of_range_regions += [likelihood[:padding, in_range], likelihood[-padding:, in_range]]
        if max(region.sum() for region in out_of_range_regions) >= MAX_OUT_OF_RANGE_ODDS * posterior.sum():
            return math.nan, math.nan
        posterior = posterior / posterior.sum()
        thresholds, pses = _build_parameter_grid(self)
        return math.exp(posterior @ np.log(thresholds)), float(posterior @ pses)

    def _compute_padded_likelihood(
        self, task: Comparison, offsets: FloatArray, hits: FloatArray, totals: FloatArray, padding: int
    ) -> FloatArray:
        """Return the likelihood [PSE, threshold] of the counts, relative to its maximum.

        The parameter grid is extended by `padding` steps beyond each bound. `offsets` are the levels minus
        the standard, `totals` their trial counts, and `hits` how often the target interval was chosen.
        """
        thresholds, pses = _build_parameter_grid(self, padding)
        log_likelihood = np.zeros(len(thresholds))
        has_trials = totals > 0
        for offset, hit_count, trial_count in zip(
            offsets[has_trials], hits[has_trials], totals[has_trials], strict=True
        ):
            hit_rates = stats.psychometric_curve(task, offset, thresholds, pses, self.lapse)
            log_likelihood += xlogy(hit_count, hit_rates) + xlogy(trial_count - hit_count, 1 - hit_rates)
        likelihood: FloatArray = np.exp(log_likelihood - log_likelihood.max())
        return likelihood.reshape(-1, self.grid + 2 * padding)


@lru_cache(maxsize=16)
def _build_parameter_grid(rule: Quest, padding: int = 0) -> tuple[FloatArray, FloatArray]:
    """Return the threshold and the PSE of each grid point, with `padding` more steps beyond each bound.

    Both arrays are a flattened grid [PSE, threshold]. Thresholds are spaced geometrically. PSEs (points of
    subjective equality) are spaced evenly, or are only 0 if `rule.pse_within` is 0.
    """
    padding_fraction = padding / (rule.grid - 1)
    point_count = rule.grid + 2 * padding
    min_threshold, max_threshold = rule.threshold
    padding_factor = (max_threshold / min_threshold) ** padding_fraction
    threshold_axis = np.geomspace(min_threshold / padding_factor, max_threshold * padding_factor, point_count)
    # `padding_fraction` is a fraction of the full range, which is two half-widths.
    pse_half_width = rule.pse_within * (1 + 2 * padding_fraction)
    pse_axis = np.linspace(-pse_half_width, pse_half_width, point_count if pse_half_width else 1)
    thresholds, pses = np.meshgrid(threshold_axis, pse_axis)
    return thresholds.ravel(), pses.ravel()


@lru_cache(maxsize=16)
def _build_response_table(rule: Quest, task: Comparison, offsets: tuple[float, ...]) -> FloatArray:
    """Return a table [2, level, grid point]: the probability of a hit, and the entropy of the response.

    A hit chooses the target interval. `offsets` are the levels minus the standard, and a grid point is one
    pair of threshold and PSE that `rule` considers.
    """
    thresholds, pses = _build_parameter_grid(rule)
    hit_rates = stats.psychometric_curve(task, np.array(offsets)[:, None], thresholds, pses, rule.lapse)
    return np.stack([hit_rates, entr(hit_rates) + entr(1 - hit_rates)])


class QuestTracks(AdaptiveTracks):
    """One track per participant and curve, ordered by participant, then by curve.

    `offsets_by_curve` are each curve's available levels, minus the standard.
    """

    def __init__(
        self, rule: Quest, task: Comparison, offsets_by_curve: list[tuple[float, ...]], participant_count: int
    ) -> None:
        """Start each track with a flat prior over thresholds and PSEs, and choose its first level.

        `offsets_by_curve` are each curve's available levels, minus the standard.
        """
        self.min_trial_count = rule.trials
        self._offsets_by_curve = offsets_by_curve
        self._response_tables = [_build_response_table(rule, task, offsets) for offsets in offsets_by_curve]
        curve_count = len(offsets_by_curve)
        _, _, point_count = self._response_tables[0].shape  # the number of grid points
        self._posteriors = np.full((curve_count, participant_count, point_count), 1 / point_count)
        self._level_indices = np.zeros((curve_count, participant_count), np.int64)
        self._trial_count = 0
        self._choose_levels()

    @property
    @override
    def is_finished(self) -> BoolArray:
        return np.full(len(self.levels), self._trial_count >= self.min_trial_count)

    @override
    def record_responses(self, track_indices: IntArray, is_correct: BoolArray, is_hit: BoolArray) -> None:
        """Update each track's posterior by Bayes' rule, and choose the next levels.

        The arguments are [trial], with one trial of every track. `is_hit` is whether the response chose the
        target interval; `is_correct` is not used.
        """
        # Tracks are numbered by participant, then by curve, so this is [curve, participant].
        is_hit_by_curve = is_hit[np.argsort(track_indices)].reshape(-1, len(self._response_tables)).T
        for curve_index, response_table in enumerate(self._response_tables):
            # [participant, grid point] at the presented levels. Index 0 of the table holds the hit rates.
            hit_rates = response_table[0, self._level_indices[curve_index]]
            posterior = self._posteriors[curve_index]
            posterior *= np.where(is_hit_by_curve[curve_index, :, None], hit_rates, 1 - hit_rates)
            posterior /= posterior.sum(axis=1, keepdims=True)
        self._trial_count += 1
        self._choose_levels()

    def _choose_levels(self) -> None:
        """Set `levels` [track] to those whose response is the most informative about the parameters.

        The most mutual information is the least expected entropy of the posterior.
        """
        levels_by_curve = []
        for curve_index, response_table in enumerate(self._response_tables):
            posterior = self._posteriors[curve_index]
            # Average the table [hit rate or entropy, level, grid point] over `posterior` [participant, grid
            # point], which gives two arrays [participant, level].
            # With one matrix product per track, rounding and ties do not depend on the rest of the batch.
            hit_rates, conditional_entropy = (response_table[:, None] @ posterior[:, :, None])[..., 0]
            mutual_information = entr(hit_rates) + entr(1 - hit_rates) - conditional_entropy
            level_indices = mutual_information.argmax(axis=1)
            self._level_indices[curve_index] = level_indices
            levels_by_curve.append(np.take(self._offsets_by_curve[curve_index], level_indices))
        self.levels = np.transpose(levels_by_curve).ravel()
