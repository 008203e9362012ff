"""The estimator that maximizes the marginal likelihood of discrimination trials."""

from collections.abc import Iterator, Mapping
from typing import override

import numpy as np
import pandas as pd

from sim.core.arrays import FloatArray
from sim.fitting.effects.search_space import EffectSpace
from sim.fitting.marginal.likelihood import MarginalLikelihood, get_intractability_reason
from sim.fitting.marginal.optimization import estimate_keys
from sim.fitting.recovery import RecoveryProcedure, list_alternative_models
from sim.fitting.request import FitRequest
from sim.fitting.scenario_keys.estimator import KeyEstimator, KeyRecovery
from sim.fitting.scenario_keys.model_fit import ModelFit, build_parameter_table
from sim.fitting.study_data import (
    StudyLogs,
    build_measure_table,
    list_psychometric_models,
    measure_cohort,
    simulate_study_logs,
)
from sim.fitting.synthetic.estimator import SyntheticRecovery
from sim.fitting.synthetic.search import get_default_simulation_count
from sim.scenario.overrides import Overrides
from sim.scenario.schema import Scenario

METHOD_NAME = "their exact likelihood"


class MarginalEstimator(KeyEstimator):
    """Fits a scenario's keys by the trials' likelihood, with the participants' traits integrated out."""

    @classmethod
    @override
    def get_unsupported_reason(cls, request: FitRequest) -> str | None:
        """Return why some candidate model of `request` has no tractable likelihood, or None if all do."""
        if not list_psychometric_models(request.scenario):
            return "the protocol has no psychometric model"
        search = request.key_search
        for scenario in search.model_scenarios:
            if reason := get_intractability_reason(scenario, search.space):
                return reason
        return None

    @override
    def fit_model(self, scenario: Scenario, study: StudyLogs) -> ModelFit:
        """Fit the free parameters to the trials of `study` by maximum marginal likelihood.

        `scenario` selects the model, and `self.search.space` has the parameters and their search ranges.
        """
        measures = build_measure_table(scenario, study, measure_cohort(scenario, study))
        likelihood = MarginalLikelihood(scenario, self.search.space, study)
        estimate = estimate_keys(likelihood)
        traits, hit_rates = likelihood.predict_participants(estimate.point, measures["participant"].tolist())
        # Laplace's approximation: the evidence is the peak likelihood times the posterior's volume.
        log_volume = np.linalg.slogdet(2 * np.pi * estimate.covariance).logabsdet / 2
        log_evidence = float(likelihood.compute_log_likelihoods(estimate.point).sum() + log_volume)
        return ModelFit(
            estimate,
            participants=measures.join(traits),
            fitted=hit_rates,
            method=f"Fitted to the trials of {len(measures)} participants by {METHOD_NAME}.",
            participant_count=len(measures),
            # The trials count as a single statistic, so the evidence ignores the mask that it is given.
            is_statistic_used=np.ones(1, bool),
            compute_log_evidence=lambda _statistic_mask: log_evidence,
        )

    @override
    def prepare_recovery(self) -> RecoveryProcedure:
        models = list_alternative_models(self.request.scenario, self.request.observers)
        return MarginalRecovery(self.request, self.search.scenario, self.search.space, models)


class MarginalRecovery(KeyRecovery):
    """Recovers keys by marginal likelihood, and models by simulation, since some have no likelihood."""

    method_name = METHOD_NAME

    def __init__(
        self, request: FitRequest, scenario: Scenario, space: EffectSpace, models: Mapping[str, Overrides]
    ) -> None:
        """`space` has the parameters to recover, and `models` the overrides that select each model."""
        super().__init__(scenario, space, list(models))
        self.initial_scenario = request.scenario
        self.models = models
        self.worker_count = request.worker_count

    @override
    def fit_simulated_studies(self, study_indices: range) -> list[pd.DataFrame]:
        """Simulate each study, maximize its marginal likelihood, and return the parameter table of each."""
        tables = []
        for study_index in study_indices:
            study = simulate_study_logs(self.scenario, study_index)
            estimate = estimate_keys(MarginalLikelihood(self.scenario, self.space, study))
            tables.append(build_parameter_table(self.space, estimate, estimate.draws))
        return tables

    @override
    def simulate_model_evidence(self, study_count: int) -> Iterator[FloatArray]:
        """Return each simulated model's log evidence [study, fitted model], by synthetic likelihood."""
        # Half the studies of a fit suffice to choose between models.
        simulation_count = get_default_simulation_count(self.initial_scenario, self.space) // 2
        scenario = self.initial_scenario.model_copy(update={"uncertainty": None})
        recovery = SyntheticRecovery(scenario, self.space, self.models, simulation_count, self.worker_count)
        return recovery.simulate_model_evidence(study_count)
