"""The selection of an estimator, for both `fit` and `recover`."""

from typing import Any

from sim.fitting.calibration.estimator import CalibrationEstimator
from sim.fitting.estimate import PopulationEstimate
from sim.fitting.estimator import Estimator
from sim.fitting.hierarchical.estimator import HierarchicalEstimator
from sim.fitting.individual.estimator import IndividualEstimator
from sim.fitting.marginal.estimator import MarginalEstimator
from sim.fitting.request import FitRequest
from sim.fitting.synthetic.estimator import SyntheticEstimator
from sim.output.progress import track_stage

# In order of preference. The synthetic likelihood is last, because it serves every scenario.
ESTIMATORS: tuple[type[Estimator[Any]], ...] = (
    CalibrationEstimator,
    IndividualEstimator,
    HierarchicalEstimator,
    MarginalEstimator,
    SyntheticEstimator,
)


def select_estimator(request: FitRequest) -> Estimator[Any]:
    """Return the first of `ESTIMATORS` that supports `request`."""
    reasons = []
    for estimator_class in ESTIMATORS:
        if request.data_kind not in estimator_class.data_kinds:
            continue
        reason = estimator_class.get_unsupported_reason(request)
        if reason is None:
            return estimator_class(request)
        reasons.append(f"{estimator_class.__name__}: {reason}")
    raise RuntimeError(f"no estimator can fit {request.data_kind.value}: {'; '.join(reasons)}")


@track_stage("Fitting", is_open_ended=True)
def run_estimator[Data](estimator: Estimator[Data], observations: Data) -> PopulationEstimate:
    """Fit `observations` with `estimator`. If it revises the request, select an estimator and refit."""
    outcome = estimator.fit_population(observations)
    while isinstance(outcome, FitRequest):
        outcome = select_estimator(outcome).fit_population(observations)
    return outcome
