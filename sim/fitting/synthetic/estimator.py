"""The estimator that fits a scenario's keys to the means and SDs of the participants' measures."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple, override

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from sim.core.arrays import BoolArray, FloatArray
from sim.core.errors import InputError, format_option
from sim.fitting.effects.search_space import EffectSpace
from sim.fitting.recovery import RecoveryProcedure, list_alternative_models
from sim.fitting.scenario_keys.estimator import KeyEstimator, KeyRecovery
from sim.fitting.scenario_keys.model_fit import ModelFit, build_parameter_table
from sim.fitting.study_data import StudyLogs, build_measure_table, measure_cohort, simulate_study_logs
from sim.fitting.synthetic.search import (
    ROUNDS,
    Summarizer,
    SummarySimulator,
    get_default_simulation_count,
    search_parameters,
)
from sim.fitting.synthetic.summary_statistics import SummaryStatistics
from sim.fitting.synthetic.surrogate import QuadraticSurrogate
from sim.scenario.loading import load
from sim.scenario.overrides import Overrides
from sim.scenario.schema import Scenario

MIN_GOODNESS_OF_FIT_P = 0.001


class SyntheticEstimator(KeyEstimator):
    """Fits a scenario's keys by the synthetic likelihood of the study's summary statistics."""

    @override
    def fit_model(self, scenario: Scenario, study: StudyLogs) -> ModelFit:
        """Fit the free parameters to the means and SDs of the measures in `study`, by simulation.

        `scenario` selects the model to simulate. `surrogate` is the regression of those summary statistics on
        the parameters, learned from the simulations.
        """
        cohort = measure_cohort(scenario, study)
        statistics = SummaryStatistics.from_cohort(cohort)
        observed_summaries = statistics.summarize_cohort(cohort)[0]
        if not np.isfinite(observed_summaries).any():
            raise InputError("no measure can be computed from these trials; `analyze` reports the reasons")
        simulator = _build_simulator(scenario, self.search.space, statistics, {}, self.request.worker_count)
        simulation_count = self._get_simulation_count(scenario)
        surrogate, estimate = search_parameters(simulator, observed_summaries, simulation_count)
        low, median, high = surrogate.predict_interval(estimate.point)
        columns = {"observed": observed_summaries, "low": low, "fitted": median, "high": high}

        def compute_log_evidence(is_used: BoolArray) -> float:
            """Return the log evidence of the observed summaries in the mask `is_used`."""
            return surrogate.build_likelihood(
                np.where(is_used, observed_summaries, np.nan)
            ).compute_log_evidence()

        return ModelFit(
            estimate,
            participants=build_measure_table(scenario, study, cohort),
            fitted=statistics.tabulate_means(scenario.groups, columns),
            method=(
                f"Fitted to the measures of {sum(statistics.group_sizes)} participants by {simulation_count} "
                "simulated studies."
            ),
            participant_count=sum(statistics.group_sizes),
            is_statistic_used=surrogate.is_summary_used,
            compute_log_evidence=compute_log_evidence,
            warning=_describe_lack_of_fit(
                surrogate.build_likelihood(observed_summaries).compute_residuals(estimate.point)
            ),
        )

    @override
    def prepare_recovery(self) -> RecoveryProcedure:
        """Return the procedure that refits simulated studies, and compares the alternative models."""
        scenario = self.search.scenario
        models = list_alternative_models(self.request.scenario, self.request.observers)
        simulation_count = self._get_simulation_count(scenario)
        return SyntheticRecovery(
            scenario, self.search.space, models, simulation_count, self.request.worker_count
        )

    def _get_simulation_count(self, scenario: Scenario) -> int:
        """Return the requested number of simulated studies, or else the default for `scenario`."""
        if self.request.simulation_count is None:
            return get_default_simulation_count(scenario, self.search.space)
        return self.request.simulation_count


def _describe_lack_of_fit(residuals: FloatArray) -> str:
    """Return a warning if a chi-square test rejects the whitened `residuals`, or else ""."""
    chi_square = residuals @ residuals / 2  # halved, because the summaries have heavy tails
    if chdtrc(len(residuals), chi_square) < MIN_GOODNESS_OF_FIT_P:
        return (
            "No values of these keys reproduce the participants' measures, so the intervals are too narrow. "
            f"See fitted.csv, and fit more keys with {format_option('free')}."
        )
    return ""


def _build_simulator(
    scenario: Scenario,
    space: EffectSpace,
    statistics: SummaryStatistics,
    overrides: Overrides,
    worker_count: int | None,
) -> SummarySimulator:
    """Return a simulator of `statistics` under `overrides`, with enough participants for every group.

    `space` has the free parameters of `scenario` and their search ranges.
    """
    resized_scenario = load(scenario, set={"cohort": {"n": max(statistics.group_sizes)}})
    summarizer = Summarizer(statistics.summarize_batch, overrides)
    return SummarySimulator(resized_scenario, space, [summarizer], worker_count)


class _SurrogateModel(NamedTuple):
    """A model with a surrogate that holds near the true scenario's expected summaries."""

    surrogate: QuadraticSurrogate
    simulator: SummarySimulator
    parameter_values: FloatArray  # [parameter], at which its studies are simulated

    def simulate_studies(self, study_count: int, model_index: int) -> FloatArray:
        """Return the summary statistics [study, summary] of new studies at `self.parameter_values`.

        `model_index` selects the random numbers, which differ between models and from those of the search.
        """
        round_index = len(ROUNDS) + 1 + model_index  # after those of the search and of the expected summaries
        return self.simulator.simulate_summaries(
            [np.tile(self.parameter_values, (study_count, 1))], round_index
        )


class SyntheticRecovery(KeyRecovery):
    """Recovers keys and models by synthetic likelihood. All studies of a model share one surrogate."""

    method_name = "simulation"
    max_batch_size = None

    def __init__(
        self,
        scenario: Scenario,
        space: EffectSpace,
        models: Mapping[str, Overrides],
        simulation_count: int,
        worker_count: int | None,
    ) -> None:
        """`space` has the free parameters to recover, with their search ranges.

        `models` has the overrides that select each model, by name, with the scenario's own first. A surrogate
        is a regression of summary statistics on the parameters.
        """
        super().__init__(scenario, space, list(models))
        self.alternative_overrides = list(models.values())[1:]
        self.simulation_count = simulation_count  # for each surrogate
        self.worker_count = worker_count

    @override
    def fit_simulated_studies(self, study_indices: range) -> list[pd.DataFrame]:
        """Simulate studies at the true values, and return the parameter table that is fitted to each.

        All are fitted with one surrogate: the regression of summary statistics on the free parameters, whose
        dotted paths are `self.space.keys`. A study without a usable summary gets a table with no estimates.
        """
        surrogate = self._true_model.surrogate
        study_count = len(study_indices)
        # The scenario's values are the truth, so they must not be the start.
        rng = np.random.default_rng(self.scenario.seed)
        start_points = rng.random((study_count, len(self.space.start_point)))
        summaries = self._true_model.simulate_studies(study_count, model_index=0)
        tables = []
        for observed, start_point in zip(summaries, start_points, strict=True):
            if (np.isfinite(observed) & surrogate.is_summary_used).any():
                estimate = surrogate.build_likelihood(observed).estimate_keys(start_point)
                tables.append(build_parameter_table(self.space, estimate, estimate.draws))
            else:
                tables.append(pd.DataFrame({"parameter": self.space.keys}))
        return tables

    @override
    def simulate_model_evidence(self, study_count: int) -> Iterator[FloatArray]:
        """Simulate studies of each model in turn, and yield their log evidence [study, fitted model].

        Each alternative is simulated at its best fit to the true model, where it is hardest to distinguish.
        Every surrogate (a regression of summary statistics on the free parameters) is trained on equally many
        studies, since a more accurate one has more evidence.
        """
        models = [self._true_model, *map(self._fit_surrogate_model, self.alternative_overrides)]
        # Likelihoods are comparable only on the same summaries.
        is_used_by_all = np.all([model.surrogate.is_summary_used for model in models], axis=0)
        for model_index, simulated_model in enumerate(models):
            summaries = simulated_model.simulate_studies(study_count, model_index)
            log_evidence = []
            for observed in np.where(is_used_by_all, summaries, np.nan):
                if np.isfinite(observed).any():
                    likelihoods = [model.surrogate.build_likelihood(observed) for model in models]
                    log_evidence.append([likelihood.compute_log_evidence() for likelihood in likelihoods])
            yield np.reshape(log_evidence, (-1, len(models)))

    def _fit_surrogate_model(self, overrides: Overrides) -> _SurrogateModel:
        """Fit the model that `overrides` select to the mean summary statistics of the unchanged scenario.

        Return its regression of the summaries on the free parameters, its simulator, and the best-fitting
        parameter values.
        """
        simulator = _build_simulator(
            self.scenario, self.space, self._statistics, overrides, self.worker_count
        )
        surrogate, estimate = search_parameters(simulator, self._expected_summaries, self.simulation_count)
        return _SurrogateModel(surrogate, simulator, self.space.to_values(estimate.point))

    @cached_property
    def _true_model(self) -> _SurrogateModel:
        """The scenario's own model (no overrides), which is simulated at the scenario's values."""
        return self._fit_surrogate_model({})._replace(parameter_values=self.space.initial_values)

    @cached_property
    def _statistics(self) -> SummaryStatistics:
        """The statistics that one study of the scenario has."""
        study = simulate_study_logs(self.scenario, study_index=0)
        return SummaryStatistics.from_cohort(measure_cohort(self.scenario, study))

    @cached_property
    def _expected_summaries(self) -> FloatArray:
        """The mean of each summary over the scenario's studies in which it is defined."""
        simulator = _build_simulator(self.scenario, self.space, self._statistics, {}, self.worker_count)
        study_count = self.simulation_count // 5  # a fifth of the studies of one search
        true_values = np.tile(self.space.initial_values, (study_count, 1))  # [study, key]
        # The first round after those of the search has random numbers of its own.
        summaries = simulator.simulate_summaries([true_values], round_index=len(ROUNDS))
        return pd.DataFrame(summaries).mean().to_numpy()
