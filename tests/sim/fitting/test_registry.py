"""The selection of an estimator."""

import pytest

import sim
from sim.fitting.calibration.estimator import CalibrationEstimator
from sim.fitting.hierarchical.estimator import HierarchicalEstimator
from sim.fitting.individual.estimator import IndividualEstimator
from sim.fitting.marginal.estimator import MarginalEstimator
from sim.fitting.registry import select_estimator
from sim.fitting.request import DataKind, FitRequest
from sim.fitting.synthetic.estimator import SyntheticEstimator
from tests.sim.fitting.two_cue_scenario import build_two_cue_scenario


@pytest.mark.parametrize(
    ("data_kind", "scenario_name", "options", "expected_class"),
    [
        (DataKind.COUNTS, None, {}, HierarchicalEstimator),
        (DataKind.CLAIMS, "ernst_2007", {}, CalibrationEstimator),
        (DataKind.TRIALS, "staircase", {}, MarginalEstimator),
        (DataKind.TRIALS, "binding_window", {}, IndividualEstimator),
        (DataKind.SIMULATED, "binding_window", {}, IndividualEstimator),
        (DataKind.TRIALS, "binding_window", {"simulation_count": 50}, SyntheticEstimator),
    ],
)
def test_request_selects_the_expected_estimator(data_kind, scenario_name, options, expected_class):
    scenario = sim.load(scenario_name) if scenario_name else None
    assert type(select_estimator(FitRequest(data_kind, scenario, **options))) is expected_class


@pytest.mark.parametrize(
    ("task", "observer", "free"),
    [
        ("2ifc", "causal_inference", {}),
        ("oddity", "independent", {}),
        ("2ifc", "coupling_prior", {"participant.coupling.learning_rate": (0, 0.1)}),
        ("2ifc", "full_fusion", {"participant.fatigue_per_hour": (0, 1)}),
        ("2ifc", "full_fusion", {"protocol.conditions.both.conflict": None}),
    ],
)
def test_scenario_without_a_closed_form_selects_simulation(task, observer, free):
    request = FitRequest(DataKind.SIMULATED, build_two_cue_scenario(task, observer), free)
    assert type(select_estimator(request)) is SyntheticEstimator
