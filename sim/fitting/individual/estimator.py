"""The estimator that fits observers to each participant, and estimates a population from the best."""

from collections.abc import Sequence
from dataclasses import replace
from typing import override

from sim.core.errors import InputError, format_option
from sim.core.formatting import format_count
from sim.fitting.discrepancy.pilot import collect_question_responses
from sim.fitting.effect_review import review_heterogeneity
from sim.fitting.effects.effect_keys import has_phase_effect
from sim.fitting.estimate import PopulationEstimate
from sim.fitting.estimator import Estimator
from sim.fitting.individual import tables
from sim.fitting.individual.comparison import (
    ObserverFit,
    build_comparison_table,
    fit_all_participants,
    get_best_fit,
)
from sim.fitting.individual.diagnostics import SUM_OF_SQUARES_COLUMNS
from sim.fitting.individual.model.construction import build_observer_models
from sim.fitting.individual.null_observer import fit_null_observer
from sim.fitting.individual.observer_scenario import get_unsupported_likelihood_reason, replace_observer
from sim.fitting.individual.participant_data import (
    ParticipantAnswers,
    ParticipantFlags,
    collect_participant_answers,
)
from sim.fitting.individual.population.scenario_update import fit_scenario
from sim.fitting.individual.recovery import METHOD_NAME, POOLED_METHOD_SENTENCE, IndividualRecovery
from sim.fitting.individual.screening import (
    count_max_parameters,
    find_attentive_participants,
    select_participants_with_enough_trials,
    should_pool,
)
from sim.fitting.observer_names import list_choice_keys, parse_observer_names
from sim.fitting.recovery import RecoveryProcedure, list_default_observers
from sim.fitting.request import DataKind, FitRequest
from sim.fitting.study_data import StudyLogs
from sim.introspection.dry_run import prepare_scenario


class IndividualEstimator(Estimator[StudyLogs]):
    """Fits each observer to each participant by the likelihood of every trial."""

    data_kinds = (DataKind.TRIALS, DataKind.SIMULATED)

    def __init__(self, request: FitRequest) -> None:
        """Build a scenario for each observer to fit. Raise `InputError` if one has no trial likelihood."""
        super().__init__(request)
        observer_option = format_option("observer")
        if request.simulation_count is not None:
            raise InputError(
                f"{format_option('reps')} is for fits by simulation; {observer_option} has a likelihood"
            )
        names = _list_observer_names(request)
        if not names or len(set(names)) < len(names):
            raise InputError(f"{observer_option} needs one or more observers, each named once")
        self.observer_scenarios = {name: replace_observer(request.scenario, name) for name in names}
        for scenario in self.observer_scenarios.values():
            if reason := get_unsupported_likelihood_reason(scenario):
                raise InputError(
                    f"{observer_option} cannot be used: {reason}. Without {observer_option}, the scenario's "
                    "keys are fitted"
                )
            prepare_scenario(scenario)

    @classmethod
    @override
    def get_unsupported_reason(cls, request: FitRequest) -> str | None:
        """Return why `request` cannot be fitted by the likelihood of each trial, or None if it can."""
        has_recorded_trials = request.data_kind is DataKind.TRIALS
        if has_recorded_trials and request.observers is not None:
            return None  # no other method fits named observers, so the constructor reports any problem
        if request.simulation_count is not None:
            return "a fit by simulation was requested"
        if reason := get_unsupported_likelihood_reason(request.scenario):
            return reason
        traits = request.scenario.participant.declared_parameters
        if any(key.removeprefix("participant.") not in traits for key in request.free):
            return "a free key is not a trait of each participant"
        if has_recorded_trials and has_phase_effect(request.scenario):
            return "an effect of learning or fatigue is to be estimated"
        return None

    @override
    def fit_population(self, data: StudyLogs) -> PopulationEstimate | FitRequest:
        """Return the population estimated from the trials in `data`, or a revised request to fit instead.

        `data` is [group][participant].
        """
        estimate = self._build_estimate(collect_participant_answers(self.request.scenario, data))
        responses = collect_question_responses(estimate.scenario, data, estimate.participants)
        estimate = replace(estimate, pilot_logs=data, pilot_responses=responses)
        return review_heterogeneity(estimate, self.request, self.request.scenario)

    @override
    def prepare_recovery(self) -> RecoveryProcedure:
        return IndividualRecovery(self.request, self.observer_scenarios)

    def _build_estimate(self, all_participants: Sequence[ParticipantAnswers]) -> PopulationEstimate:
        """Fit and compare the observers, and estimate the population of the best.

        `flags` collects warning texts by participant name. `cells` has each participant's observed and fitted
        mean response by stimulus.
        """
        flags = {
            participant.name: [participant.flag] if participant.flag else []
            for participant in all_participants
        }
        participants, observer_fits = self._fit_observers(all_participants, flags)
        best_fit = get_best_fit(observer_fits)
        cells = tables.build_cell_table(best_fit, participants)
        model_table = tables.add_goodness_of_fit(build_comparison_table(observer_fits), best_fit.name, cells)
        best_observer_table = tables.build_best_observer_table(observer_fits, participants, cells, flags)

        attentive_indices = find_attentive_participants(best_fit, participants, flags)
        tables.report_unidentified_parameters(best_fit, participants, flags)
        tables.warn_of_assumed_effects(best_fit)
        scenario_fit = fit_scenario(
            best_fit.scenario,
            best_fit.model,
            [participants[index] for index in attentive_indices],
            [best_fit.participant_fits[index] for index in attentive_indices],
            self.request.worker_count,
        )

        participant_table = tables.build_participant_table(
            all_participants, self.request.scenario.groups, flags
        )
        participant_results = best_observer_table.join(scenario_fit.participant_traits)
        response_count = sum(participant.response_count for participant in participants)
        participant_count_text = format_count(len(participants), "participant")
        method = f"Fitted to {response_count:,} responses of {participant_count_text}, by {METHOD_NAME}."
        if best_fit.is_pooled:
            method += f" {POOLED_METHOD_SENTENCE}"
        update = scenario_fit.scenario_update
        choice_keys = list_choice_keys(list(self.observer_scenarios), best_fit.name)
        return PopulationEstimate(
            scenario_update=update._replace(fitted_keys=[*update.fitted_keys, *choice_keys]),
            parameters=scenario_fit.parameters,
            participants=participant_table.join(participant_results, on="participant"),
            fitted=cells.drop(columns=SUM_OF_SQUARES_COLUMNS),
            method=method,
            participant_count=len(attentive_indices),
            models=model_table,
            individuals=tables.build_individual_table(observer_fits, participants),
            is_pooled=best_fit.is_pooled,
        )

    def _fit_observers(
        self, all_participants: Sequence[ParticipantAnswers], flags: ParticipantFlags
    ) -> tuple[list[ParticipantAnswers], list[ObserverFit]]:
        """Return the participants with enough trials, and each observer's fit to them.

        The null hypothesis's observer is appended if it fits clearly better than the requested ones. The
        reason for each exclusion is appended to `flags`, by participant name.
        """
        request = self.request
        models = build_observer_models(
            self.observer_scenarios, all_participants, request.free, request.overrides
        )
        max_parameter_count = count_max_parameters(models)
        is_pooled = should_pool(all_participants, max_parameter_count)
        participants = select_participants_with_enough_trials(
            all_participants, max_parameter_count, flags, is_pooled=is_pooled
        )
        fits_by_name = fit_all_participants(models, participants, request.worker_count, is_pooled=is_pooled)
        observer_fits = [
            ObserverFit(name, self.observer_scenarios[name], model, fits_by_name[name])
            for name, model in models.items()
        ]
        if null_fit := fit_null_observer(get_best_fit(observer_fits), list(models), participants, request):
            observer_fits.append(null_fit)
        return participants, observer_fits


def _list_observer_names(request: FitRequest) -> list[str]:
    """Return the names of the observers to compare.

    For recorded trials, they are the requested ones, or else the scenario's. For simulated data, the
    scenario's observer is first, followed by the requested or default ones that differ from it.
    """
    scenario = request.scenario
    scenario_observer = scenario.participant.observer
    if request.data_kind is DataKind.TRIALS:
        return parse_observer_names(request.observers or scenario_observer)
    true_scenario_data = replace_observer(scenario, scenario_observer).to_dict()
    alternative_names = [
        name
        for name in parse_observer_names(request.observers or list_default_observers(scenario))
        if replace_observer(scenario, name).to_dict() != true_scenario_data
    ]
    return [scenario_observer, *alternative_names]
