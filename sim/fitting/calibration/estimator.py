"""The estimator that fits a scenario's keys to the published values of its `calibrated` claims."""

import logging
from functools import partial
from itertools import groupby
from typing import override

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from sim.core.arrays import FloatArray
from sim.core.errors import InputError
from sim.fitting.estimate import NormalizedEstimate, PopulationEstimate, ScenarioUpdate, round_estimate
from sim.fitting.estimator import Estimator
from sim.fitting.parameter_space import ParameterSpace
from sim.fitting.request import DataKind, FitRequest
from sim.fitting.synthetic.search import (
    Summarizer,
    SummarySimulator,
    get_default_simulation_count,
    search_parameters,
)
from sim.introspection.dry_run import validate_claims
from sim.scenario.claims import Claim
from sim.scenario.schema import Scenario
from sim.simulation.batch import StudyBatch
from sim.simulation.claims import evaluate_quantity

ROOT_SCALED_VALUES = ("statistic", "mean_square")  # of a test
CORRELATION_SHRINKAGE = 0.99  # keeps the rounded correlation matrix positive definite

logger = logging.getLogger(__name__)


class CalibrationEstimator(Estimator[None]):
    """Fits claims by their synthetic likelihood. The scenario holds them, so the data are None."""

    data_kinds = (DataKind.CLAIMS,)

    def __init__(self, request: FitRequest) -> None:
        super().__init__(request)
        self.claims = list_calibrated_claims(request.scenario)
        self.space = ParameterSpace.from_scenario(request.scenario, request.free)

    @override
    def fit_population(self, _observations: None, /) -> PopulationEstimate:
        """Fit the scenario's free parameters so that simulated studies reproduce its claims.

        A claim is a published result, such as a mean or a p-value. The scenario holds the claims, so
        `_observations` is always None. `space.keys` are the dotted paths of the free parameters, and
        `surrogate` is a regression of the claims' simulated values on those parameters.
        """
        scenario, claims, space = self.request.scenario, self.claims, self.space
        validate_claims(scenario, claims)
        if len(claims) < len(space.keys):
            logger.warning(
                "%d claims cannot identify %d keys: of the values that fit, those nearest to the scenario's "
                "are taken.",
                len(claims),
                len(space.keys),
            )
        simulation_count = self.request.simulation_count
        if simulation_count is None:
            simulation_count = get_default_simulation_count(scenario, space)
        simulator = SummarySimulator(scenario, space, _build_summarizers(claims), self.request.worker_count)
        published_values = np.array([_remove_skew(claim, np.array(claim.published)) for claim in claims])
        surrogate, estimate = search_parameters(simulator, published_values, simulation_count)
        return PopulationEstimate(
            build_calibration_update(scenario, space, estimate),
            parameters=_build_parameter_table(space, estimate),
            participants=pd.DataFrame(columns=["participant"]),
            fitted=_build_claim_table(claims, surrogate.predict_interval(estimate.point)),
            method=f"Fitted to {len(claims)} calibrated claims by {simulation_count} simulated studies.",
            participant_count=None,
        )


def list_calibrated_claims(scenario: Scenario) -> list[Claim]:
    """Return the scenario's claims (published results) that are `calibrated` and have a published value.

    They are sorted so that claims with the same scenario overrides, `claim.set`, are adjacent.
    """
    claims = [
        claim for claim in scenario.expect if claim.role == "calibrated" and claim.published is not None
    ]
    if not claims:
        raise InputError(
            "nothing to fit to: give files of participants' trials, or claims under `expect:` with "
            "`role: calibrated` and a `published` value"
        )
    return sorted(claims, key=lambda claim: repr(claim.set))


def build_calibration_update(
    base: Scenario, space: ParameterSpace, estimate: NormalizedEstimate
) -> ScenarioUpdate:
    """Return the update of `base` to the estimates, their uncertainty and their `calibrate:` ranges.

    `space` has the fitted scenario keys (dotted paths) and their search ranges, and `estimate` is in its unit
    cube. In each entry of `uncertainty.estimates`, "low" to "high" is the 95% interval, "within" the search
    range, and "r" the correlations with the preceding keys.
    """
    table = _build_parameter_table(space, estimate)
    sds = np.sqrt(np.diag(estimate.covariance))
    correlations = CORRELATION_SHRINKAGE * estimate.covariance / np.outer(sds, sds)
    ranges = base.to_dict()["calibrate"]
    estimates_by_key = {}
    uncertainty_entries = {}
    for index, scenario_key in enumerate(space.keys):
        lower_bound, upper_bound = float(space.low[index]), float(space.high[index])
        earlier_correlations = correlations[index, :index].round(3) + 0  # adding 0 turns -0.0 into 0.0
        estimates_by_key[scenario_key] = float(table["estimate"][index])
        uncertainty_entries[scenario_key] = {
            "value": estimates_by_key[scenario_key],
            # "low" stays strictly below "high", even if rounding has made them equal.
            "low": float(min(table["low"][index], np.nextafter(table["high"][index], -np.inf))),
            "high": float(table["high"][index]),
            "within": [lower_bound, upper_bound],
            "r": np.trim_zeros(earlier_correlations, "b").tolist(),
        }
        ranges = ranges | {scenario_key: {"low": lower_bound, "high": upper_bound}}
    # The previous `uncertainty` must not apply to the estimates: its `smallest_effect` would rescale them.
    base = base.model_copy(update={"uncertainty": None})
    sections = {"uncertainty": {"estimates": uncertainty_entries}, "calibrate": ranges}
    return ScenarioUpdate(base, estimates_by_key, sections, fitted_keys=list(estimates_by_key))


def _build_parameter_table(space: ParameterSpace, estimate: NormalizedEstimate) -> pd.DataFrame:
    """Return the estimate, 95% interval and flag of each fitted scenario key (dotted path) of `space`.

    `estimate` is in the unit cube, and the table is in the parameters' own units.
    """
    table = pd.DataFrame({"parameter": space.keys})
    for column, point in {"estimate": estimate.point, "low": estimate.low, "high": estimate.high}.items():
        rounded_values = [round_estimate(value) for value in space.to_values(point)]
        table[column] = np.clip(rounded_values, space.low, space.high)
    # No bound [lower or upper, key] is treated as a limit of the valid values, so each can be flagged.
    table["flag"] = estimate.compute_flags(is_limit=np.zeros((2, len(space.keys)), bool))
    return table


def _build_claim_table(claims: list[Claim], intervals: FloatArray) -> pd.DataFrame:
    """Return each claim's published value beside the median and 95% interval of its simulated values.

    `intervals` [low or median or high, claim] has p-values as normal scores, and test statistics and mean
    squares as signed roots. The table is in the claims' own units.
    """
    rows = []
    for claim, transformed_quantiles in zip(claims, intervals.T, strict=True):
        low, median, high = _restore_claim_units(claim, transformed_quantiles)
        rows.append((claim.claim, claim.published, low, median, high))
    return pd.DataFrame(rows, columns=["claim", "observed", "low", "fitted", "high"])


def _build_summarizers(claims: list[Claim]) -> list[Summarizer]:
    """Return a summarizer for each run of adjacent `claims` with the same scenario overrides (`set`).

    Each computes the values of its claims in studies that are simulated under those overrides.
    """
    summarizers = []
    for _, claim_iterator in groupby(claims, key=lambda claim: repr(claim.set)):
        claim_group = list(claim_iterator)
        summarizers.append(Summarizer(partial(_summarize_claims, claim_group), claim_group[0].set))
    return summarizers


def _summarize_claims(claims: list[Claim], batch: StudyBatch) -> FloatArray:
    """Return the value [study, claim] of each of `claims` in `batch`, transformed to remove its skew.

    A study that failed has NaN.
    """
    studies = batch.analyze_studies()
    simulated_values = np.array([_remove_skew(claim, evaluate_quantity(claim, studies)) for claim in claims])
    return np.where(studies.has_failed, np.nan, simulated_values).T


def _remove_skew(claim: Claim, claim_values: FloatArray) -> FloatArray:
    """Return `claim_values` on a scale on which they are nearer to normal.

    `claim.value` names the quantity. A test's p-value becomes its normal score, and its statistic or mean
    square the signed square root. Any other quantity is unchanged.
    """
    if claim.test is not None and claim.value == "p":
        # The clipping keeps the normal score finite at p = 0 and p = 1.
        return np.asarray(ndtri(np.clip(claim_values, 1e-300, 1 - 1e-6)))
    if claim.test is not None and claim.value in ROOT_SCALED_VALUES:
        return np.asarray(np.sign(claim_values) * np.sqrt(np.abs(claim_values)))
    return claim_values


def _restore_claim_units(claim: Claim, transformed_values: FloatArray) -> FloatArray:
    """Return `transformed_values` in the units of `claim`, a published result.

    `claim.value` names the quantity. For a test's p-value they are normal scores, and for its statistic or
    mean square they are signed square roots. Any other quantity is unchanged.
    """
    if claim.test is not None and claim.value == "p":
        return np.asarray(ndtr(transformed_values))
    if claim.test is not None and claim.value in ROOT_SCALED_VALUES:
        return transformed_values * np.abs(transformed_values)
    return transformed_values
