"""The step `trim: rt_s`, which excludes and counts the trials with extreme reaction times."""

from typing import ClassVar, Literal, Self, override

import numpy as np
from pydantic import Field, model_validator

from sim.core.arrays import BoolArray, FloatArray
from sim.core.errors import InputError, suggest_name
from sim.core.formatting import format_constant, join_with_and
from sim.protocols.analysis.context import AnalysisContext
from sim.protocols.analysis.phrases import MethodsSentence, format_levels_suffix
from sim.protocols.analysis.selection import Names, matches_any_level
from sim.protocols.analysis.step import Step
from sim.protocols.log import Log, Measures

MAX_LIMIT_S = 100  # a limit this large was meant in milliseconds


class Trim(Step):
    """A rule that excludes trials by reaction time. Missed trials are retained.

    The measure `trimmed` is the number of each participant's excluded trials.
    """

    trim: Literal["rt_s"] = Field(description="The column of the trials.")
    below: float | None = Field(None, gt=0, description="Times shorter than this, in seconds, are left out.")
    above: float | None = Field(None, gt=0, description="Times longer than this, in seconds, are left out.")
    sds: float | None = Field(None, gt=0, description="Then those this many SDs from the person's mean.")
    per: Names = Field([], max_length=8, description="Columns: each of their cells has its own mean and SD.")

    reads_trials: ClassVar[bool] = True

    @model_validator(mode="after")
    def _validate_criteria(self) -> Self:
        """Require at least one criterion, and consistent ones."""
        if not (self.below or self.above or self.sds):
            raise InputError("give `below`, `above` or `sds`")
        if (self.below or 0) >= (self.above or np.inf):
            raise InputError("`below` must be less than `above`")
        if max(self.below or 0, self.above or 0) >= MAX_LIMIT_S:
            raise InputError("`below` and `above` are in seconds, not milliseconds")
        if bool(self.sds) != bool(self.per):
            raise InputError(
                "`sds` and `per` require each other: name the conditions' columns, as in `per: modality`"
            )
        return self

    @override
    def trim_trials(self, log: Log) -> Log:
        """Return one participant's `log` without the trials whose reaction time is extreme.

        Among the trials that `where` selects, those beyond the limits `below` and `above` are removed first,
        and then those more than `sds` standard deviations from their condition's mean. `trim` names the
        column of times.
        """
        if not len(log):
            return log
        column_names = {name for run in log.runs for name in run.columns}
        if unknown_names := {self.trim, *self.per, *self.where} - column_names:
            name = min(unknown_names)
            raise InputError(f"trim: the trials have no column {name!r}; {suggest_name(name, column_names)}")
        times_s = np.where(self._match_trials(log), log.get_numbers(self.trim), np.nan)
        is_trimmed = (times_s < (self.below or -np.inf)) | (times_s > (self.above or np.inf))
        if self.sds:
            remaining_times_s = np.where(is_trimmed, np.nan, times_s)
            is_trimmed |= self._compute_absolute_z_scores(log, remaining_times_s) > self.sds
        return log.select_rows(~is_trimmed) if is_trimmed.any() else log

    @override
    def add_measures(self, log: Log, measures: Measures) -> None:
        """Record a count of 0 trimmed trials, unless `measures` already has a count."""
        measures.values.setdefault(("trimmed", ()), 0.0)  # the key is (measure name, factor levels)

    @override
    def format_methods(self, context: AnalysisContext) -> MethodsSentence:
        """Return the Methods sentence that states the reaction time limits."""
        limits = {"below": self.below, "above": self.above}
        limit_text = " or ".join(
            f"{side} {format_constant(limit)} s" for side, limit in limits.items() if limit
        )
        criteria = [limit_text] if limit_text else []
        if self.sds:
            factor_text = join_with_and(context.format_factors(self.per))
            criteria.append(
                f"more than {format_constant(self.sds)} SD from the participant's mean "
                f"at the same {'level' if len(self.per) == 1 else 'levels'} of {factor_text}"
            )
        scope_text = format_levels_suffix(context.labels, self.where)
        return MethodsSentence(
            f"We excluded trials{scope_text} with reaction times {', and then those '.join(criteria)}"
        )

    def _match_trials(self, log: Log) -> BoolArray:
        """Return the mask of the trials that `where` selects."""
        if not self.where:
            return np.ones(len(log), bool)
        # A cell is a distinct combination of levels in the columns of `where`; each trial has one.
        cell_indices, cell_levels = log.factorize_columns(list(self.where))
        is_cell_selected = np.ones(len(cell_levels), bool)
        for factor, level_names in self.where.items():
            is_cell_selected &= [
                matches_any_level(levels.get(factor, ""), level_names) for levels in cell_levels
            ]
        return is_cell_selected[cell_indices]

    def _compute_absolute_z_scores(self, log: Log, times_s: FloatArray) -> FloatArray:
        """Return the distance of each of `times_s` [trial] from the mean of its cell, in that cell's SDs.

        A cell is a combination of levels in the columns `self.per` of `log`. NaN times are ignored.
        """
        cell_indices, _ = log.factorize_columns(self.per)
        with np.errstate(divide="ignore", invalid="ignore"):
            trial_counts = np.bincount(cell_indices, np.isfinite(times_s))
            means_s = np.bincount(cell_indices, np.nan_to_num(times_s)) / trial_counts
            deviations_s = abs(times_s - means_s[cell_indices])
            variances = np.bincount(cell_indices, np.nan_to_num(deviations_s) ** 2) / (trial_counts - 1)
            return np.asarray(deviations_s / np.sqrt(variances)[cell_indices])
