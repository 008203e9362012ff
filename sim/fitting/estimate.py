"""The output of every estimator, and its conversion to a scenario."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sim.core.arrays import BoolArray, FloatArray
from sim.fitting.discrepancy.pilot import GroupResponses
from sim.fitting.effects.scenario_values import write_values
from sim.fitting.predictive.studies import PredictiveStudies
from sim.fitting.study_data import StudyLogs
from sim.scenario.loading import derive_scenario, load
from sim.scenario.origin_record import build_fitted_record
from sim.scenario.origins import Origin
from sim.scenario.overrides import Overrides
from sim.scenario.schema import Scenario

MAX_CONSTRAINED_WIDTH = 0.7  # an interval over more than this fraction of the range is poorly constrained
BOUND_TOLERANCE = 0.005  # an estimate within this fraction of the range from a bound is at the bound
# An interval that ends within this fraction of its width from a bound reaches that bound.
REACHED_BOUND_FRACTION = 0.1


class ScenarioUpdate(NamedTuple):
    """The changes that turn the initial scenario of a fit into the fitted one."""

    base: Scenario | None  # None if `sections` are a complete scenario
    values: Overrides  # by dotted key
    sections: dict[str, Any]  # each replaces a top-level key, such as `uncertainty`
    fitted_keys: Sequence[str] = ()  # dotted; every value at or under one of them is an estimate

    def add_origins(self, origin: Origin) -> ScenarioUpdate:
        """Return the update with the section `origins`, which gives `origin` to the `fitted_keys`."""
        # Without a base, `values` are the user's overrides, which `to_scenario` records as changes.
        fitted = self.to_scenario() if self.base else load(self.sections | {"origins": []})
        record = build_fitted_record(self.base or fitted, fitted, self.fitted_keys, origin)
        entries = [entry.model_dump(exclude_defaults=True) for entry in record]
        return self.add_sections({"origins": entries})

    def add_sections(self, sections: dict[str, Any]) -> ScenarioUpdate:
        """Return the update with these top-level `sections` in addition."""
        return self._replace(sections=self.sections | sections)

    def to_pilot_scenario(self) -> Scenario:
        """Return the fitted scenario as it describes the pilot.

        Without a `base`, `values` are the user's changes for a later study, of which only those to the
        analysis apply to the pilot.
        """
        if self.base:
            return self.to_scenario()
        analysis_values = {
            key: value for key, value in self.values.items() if key.split(".")[0] == "analysis"
        }
        return load(self.sections, set=analysis_values)

    def to_scenario(self) -> Scenario:
        """Return the fitted scenario: `base` with the new `values` (by dotted key) and top-level `sections`.

        Without a `base`, `sections` are the whole scenario. A scenario key whose value changes is removed
        from `calibrate:`.
        """
        if self.base is None:
            return load(self.sections, set=self.values)
        # Only `write_values` adds the groups and factor levels that keys of these two sections may name.
        participant_and_protocol_values = {
            key: value for key, value in self.values.items() if key.startswith(("participant.", "protocol."))
        }
        overrides = {
            key: value for key, value in self.values.items() if key not in participant_and_protocol_values
        }
        overrides |= self.sections
        overrides["versions"] = {}
        # The tests whose effect the null keeps, which a new `null_hypothesis` would otherwise clear.
        overrides["null_leaves"] = self.base.null_leaves
        return derive_scenario(write_values(self.base, participant_and_protocol_values), overrides)


@dataclass(frozen=True, repr=False)
class PopulationEstimate:
    """A fitted population. `FitResult` documents the tables."""

    scenario_update: ScenarioUpdate
    parameters: pd.DataFrame
    participants: pd.DataFrame
    fitted: pd.DataFrame
    method: str  # a sentence on the data and the method
    participant_count: int | None  # to whose data the population was fitted; None for published values
    curves: pd.DataFrame | None = None
    models: pd.DataFrame | None = None
    individuals: pd.DataFrame | None = None
    pilot_responses: Sequence[GroupResponses] = ()  # the same trials, if a discrepancy can be estimated
    discrepancy: pd.DataFrame | None = None
    is_pooled: bool = False
    pilot_logs: StudyLogs | None = None  # the trials that were fitted, if they can be checked

    @cached_property
    def scenario(self) -> Scenario:
        """The scenario at the estimates, with their uncertainty."""
        return self.scenario_update.to_scenario()

    @cached_property
    def predictive_studies(self) -> PredictiveStudies:
        """The pilot, and studies of its size from the fitted scenario. It requires `pilot_logs`."""
        assert self.pilot_logs is not None
        return PredictiveStudies(self.scenario_update.to_pilot_scenario(), self.pilot_logs)

    def get_origin(self, data_name: str) -> Origin:
        """Return the origin of the estimates. `data_name` names the files that were fitted, if any."""
        if self.participant_count is None:
            return Origin("calibrated")
        return Origin("fitted", data_name, self.participant_count)


class NormalizedEstimate(NamedTuple):
    """An estimate in the unit cube of a `ParameterSpace`, with its 95% interval from `low` to `high`."""

    point: FloatArray  # [coordinate]
    low: FloatArray
    high: FloatArray
    covariance: FloatArray  # [coordinate, coordinate]
    draws: FloatArray  # [draw, coordinate]

    @property
    def is_poorly_constrained(self) -> BoolArray:
        """Whether each interval covers more than `MAX_CONSTRAINED_WIDTH` of its range."""
        return self.high - self.low > MAX_CONSTRAINED_WIDTH

    @property
    def reaches_bound(self) -> BoolArray:
        """Whether each interval reaches a bound of its range: [lower or upper, coordinate].

        The range is 0 to 1. A gap below `REACHED_BOUND_FRACTION` of the interval's width counts as reaching.
        """
        return np.array([self.low, 1 - self.high]) < REACHED_BOUND_FRACTION * (self.high - self.low)

    def is_at_bound(self, tolerance: float) -> BoolArray:
        """Return whether each estimate is within `tolerance` of a bound: [lower or upper, coordinate]."""
        return np.array([self.point, 1 - self.point]) < tolerance

    def compute_flags(self, is_limit: BoolArray) -> np.ndarray:
        """Return the flag of each coordinate, or "".

        A bound is not flagged where `is_limit` [lower or upper, coordinate]: no value beyond it is valid.
        """
        masks_by_flag = {
            "poorly constrained": self.is_poorly_constrained,
            "at a bound": (self.is_at_bound(BOUND_TOLERANCE) & ~is_limit).any(axis=0),
            "interval cut by the range": (self.reaches_bound & ~is_limit).any(axis=0),
        }
        return np.select(list(masks_by_flag.values()), list(masks_by_flag), "")


def round_estimate(value: float) -> float:
    """Round `value` to four significant digits, which exceed the precision of any pilot study."""
    return float(f"{value:.4g}")


def build_correlation_entries(trait_names: list[str], correlations: FloatArray) -> list[dict[str, Any]]:
    """Return a population's `correlations` section from the matrix `correlations` [trait, trait].

    `trait_names` names the traits, such as `cues.size.noise`. The correlations are shrunk by more than they
    are rounded, so that the matrix stays positive definite.
    """
    shrinkage = 1 - 1e-4 * len(trait_names)
    return [
        {
            "between": [trait_names[row], trait_names[column]],
            "r": round(float(correlations[row, column]) * shrinkage, 4),
        }
        for row, column in combinations(range(len(trait_names)), 2)
    ]
