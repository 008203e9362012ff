"""The last step of an estimator of trials: accept its effects, reject them, or revise the request."""

import logging
from dataclasses import replace

import numpy as np

from sim.core.errors import InputError, format_option
from sim.core.formatting import format_list
from sim.fitting.effects.heterogeneity import (
    compute_effect_variances,
    convert_to_quality,
    is_variance_excessive,
    list_tested_contrasts,
)
from sim.fitting.estimate import PopulationEstimate
from sim.fitting.predictive.studies import PredictiveStudies, ResultPair
from sim.fitting.request import FitRequest
from sim.protocols.analysis.cohort import Cohort
from sim.protocols.log import Label
from sim.scenario.schema import Scenario
from sim.simulation.batch import simulate_batch

SIGNIFICANCE_LEVEL = 0.05
MIN_SPURIOUS_FRACTION = 1 / 3  # of the fitted scenario's studies, if the pilot shows no effect
MIN_NO_EFFECT_P = 0.2
LEVEL_STUDY_COUNT = 2  # the studies in which the scenario's measured levels are found

logger = logging.getLogger(__name__)


def validate_levels(estimate: PopulationEstimate, effect_keys: list[str]) -> None:
    """Raise `InputError` if the pilot lacks the trials that one of `effect_keys` needs.

    `effect_keys` are the scenario keys that carry a tested effect. The error requires both that one of them
    is poorly constrained, and that the scenario's design measures a factor level that the pilot does not.
    """
    flags = estimate.parameters.set_index("parameter")["flag"]
    unconstrained_keys = [key for key in effect_keys if flags.get(key) == "poorly constrained"]
    if not unconstrained_keys:
        return
    pilot_levels = _find_measured_levels(estimate.predictive_studies.pilot.cohort)
    planned_levels = _find_measured_levels(simulate_batch(estimate.scenario, range(LEVEL_STUDY_COUNT)).cohort)
    # Only these factors count, because the probes of a simulated participant add others.
    pilot_factors = {factor for factor, _level in pilot_levels}
    missing_levels = [
        f"{factor} {level}" for factor, level in planned_levels - pilot_levels if factor in pilot_factors
    ]
    if missing_levels:
        raise InputError(
            f"these trials give no measure of {format_list(sorted(missing_levels))}, so the effect in "
            f"{format_list(unconstrained_keys)} cannot be estimated; add those trials, or fit a scenario "
            "of the design that was run"
        )


def review_heterogeneity(
    estimate: PopulationEstimate, request: FitRequest, scenario: Scenario
) -> PopulationEstimate | FitRequest:
    """Return a revised request if the effect of a display noise varies between participants, or `estimate`.

    `scenario` is the one from which the fit started. The revision models the effect as a cue's `quality`, a
    factor whose levels multiply each participant's noise. If the design does not allow that, the fit gets a
    warning or is rejected.
    """
    studies = estimate.predictive_studies
    test_names = [name for name in studies.scenario.tests if _is_heterogeneous(studies, name)]
    user_specified_keys = [*request.overrides, *request.free]
    for test_name in test_names:
        if revised_scenario := convert_to_quality(scenario, test_name, user_specified_keys):
            logger.warning(
                "The effect in the test %r varies between participants, which a display `noise` cannot "
                "express. It is fitted again with its factor as the cue's `quality` (see `noise_at`).",
                test_name,
            )
            return replace(request, initial_scenario=revised_scenario, recentred_search=None)
    for test_name in test_names:
        _report_heterogeneity(test_name, studies.results[test_name])
    return estimate


def _is_heterogeneous(studies: PredictiveStudies, test_name: str) -> bool:
    """Return whether a test is of a display noise whose effect varies more in the pilot than in `studies`."""
    scenario = studies.scenario
    if not list_tested_contrasts(scenario, test_name) or test_name not in studies.results:
        return False
    predicted_variances, _degrees_of_freedom = compute_effect_variances(
        scenario, test_name, studies.simulated.cohort, studies.simulated.included
    )
    (pilot_variance,), (degrees_of_freedom,) = compute_effect_variances(
        scenario, test_name, studies.pilot.cohort, studies.pilot.included
    )
    # The measures of a shorter pilot have more sampling variance.
    scaled_variance = pilot_variance * min(1, studies.trial_ratio)
    return is_variance_excessive(scaled_variance, degrees_of_freedom, predicted_variances)


def _report_heterogeneity(test_name: str, results: ResultPair) -> None:
    """Raise `InputError` if ignoring an effect's variance creates an effect, and otherwise warn of it."""
    predicted, pilot = results
    cause = (
        f"the effect in the test {test_name!r} varies between the pilot's participants, but a "
        "condition's display `noise` is the same for every simulated participant"
    )
    remedy = (
        f"fit the trials as a table, without {format_option('scenario')}, or give each condition a "
        "cue with its own noise distribution"
    )
    significant_fraction = np.mean(predicted.p < SIGNIFICANCE_LEVEL)
    if significant_fraction >= MIN_SPURIOUS_FRACTION and pilot.p[0] > MIN_NO_EFFECT_P:
        raise InputError(
            f"{cause}, so {significant_fraction:.0%} of the fitted scenario's studies find an effect "
            f"that the pilot does not show (p = {pilot.p[0]:.2g}); {remedy}"
        )
    logger.warning("Power and assurance are too high: %s; %s.", cause, remedy)


def _find_measured_levels(cohort: Cohort) -> set[tuple[str, Label]]:
    """Return the pairs of a factor and a level at which at least one participant has a measure."""
    has_value_by_cell = np.isfinite(cohort.values).any(axis=(0, 1, 2))  # over study, group and participant
    measured_levels: set[tuple[str, Label]] = set()
    for (_measure, cell_levels), has_value in zip(cohort.cells, has_value_by_cell, strict=True):
        if has_value:
            measured_levels.update(cell_levels)
    return measured_levels
