"""The last step of a fit to data: compare each test with the pilot, and store and report the outcome."""

import logging
from dataclasses import replace

import numpy as np

from sim.core.arrays import FloatArray
from sim.core.errors import format_option
from sim.core.formatting import format_list
from sim.fitting.discrepancy.estimation import estimate_discrepancy
from sim.fitting.estimate import PopulationEstimate, round_estimate
from sim.fitting.predictive.comparison import predict_effect
from sim.fitting.predictive.studies import PredictiveStudies
from sim.output.progress import track_stage
from sim.scenario.checks import EffectPrediction, PilotChecks, compute_test_digest
from sim.scenario.discrepancy import format_observer_name

MIN_TRIAL_RATIO = 0.8  # between a pilot and simulated studies that count as equally long

logger = logging.getLogger(__name__)


@track_stage("Checking", is_open_ended=True)
def check_estimate(estimate: PopulationEstimate, *, may_correct: bool) -> PopulationEstimate:
    """Return `estimate` with the sections `checks` and, if it needs one and `may_correct`, `discrepancy`.

    Warn of each inconsistent or unchecked test. A fit to published values has no pilot, and is unchanged.
    """
    if estimate.pilot_logs is None:
        return estimate
    studies = estimate.predictive_studies
    discrepancy = estimate_discrepancy(studies.scenario, estimate.pilot_responses)
    checks = compare_effects(studies, discrepancy.model_z_scores)
    update = estimate.scenario_update.add_sections({"checks": checks.model_dump(exclude_defaults=True)})
    cell_table = discrepancy.cells if may_correct else None
    if cell_table is not None:
        section = {
            "observer": format_observer_name(studies.scenario.participant),
            "curves": [curve.model_dump(exclude_defaults=True) for curve in discrepancy.curves],
        }
        studies = replace(
            estimate, scenario_update=update.add_sections({"discrepancy": section})
        ).predictive_studies
        checks = compare_effects(studies, discrepancy.corrected_z_scores)
        update = update.add_sections(
            {"discrepancy": {"checks": checks.model_dump(exclude_defaults=True)} | section}
        )
    report_checks(studies, checks, has_inferred_design=update.base is None)
    return replace(estimate, scenario_update=update, discrepancy=cell_table)


def compare_effects(studies: PredictiveStudies, z_scores: FloatArray) -> PilotChecks:
    """Return the prediction of each test that can be checked, and the mean square of `z_scores`."""
    scenario = studies.scenario
    predictions = {
        test_name: predict_effect(results, compute_test_digest(scenario.get_test_step(test_name)))
        for test_name, results in studies.results.items()
    }
    mean_squared_z = round_estimate(np.mean(z_scores**2)) if len(z_scores) else None
    return PilotChecks(tests=predictions, mean_squared_z=mean_squared_z, contrasts=len(z_scores))


def report_checks(studies: PredictiveStudies, checks: PilotChecks, *, has_inferred_design: bool) -> None:
    """Warn of each unchecked or inconsistent test of the final scenario, from which `studies` come."""
    for reason, test_names in studies.unchecked_tests.items():
        logger.warning(
            "Not checked against the pilot: %s, as %s.", format_list(map(repr, test_names)), reason
        )
    for test_name, prediction in checks.tests.items():
        if not prediction.is_consistent:
            logger.warning(_describe_inconsistency(test_name, prediction, studies.trial_ratio))
    if not has_inferred_design and not all(prediction.is_consistent for prediction in checks.tests.values()):
        logger.warning(
            "An effect that no fitted key expresses is missed, or absorbed by another key. Name the key that "
            f"makes it with {format_option('free')}, choose another participant.observer with "
            f"{format_option('set')}, or fit the trials as a table, without {format_option('scenario')}."
        )


def _describe_inconsistency(test_name: str, prediction: EffectPrediction, trial_ratio: float) -> str:
    """Return the warning of one test. `trial_ratio` is the pilot's trial count over the simulated one."""
    if prediction.mismatch == "direction":
        evidence = "two of its levels differ in opposite directions in the pilot and in simulated studies"
    elif prediction.mismatch == "spread":
        evidence = "it varies far more between the pilot's participants, whose test is not significant"
    else:
        evidence = (
            f"it is {prediction.observed:.3g}, and 95% of simulated studies have {prediction.low:.3g} to "
            f"{prediction.high:.3g}"
        )
    if not MIN_TRIAL_RATIO <= trial_ratio <= 1 / MIN_TRIAL_RATIO:
        evidence += f" (the pilot has {trial_ratio:.2g} times their trials)"
    return (
        f"The fitted scenario does not reproduce the pilot's effect in the test {test_name!r}: {evidence}. "
        "No sample size will be recommended for this test."
    )
