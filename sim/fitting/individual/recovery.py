"""Parameter and model recovery of observers.

Each participant's likelihood is approximated once, so every simulated study is drawn from one pool of them.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple, override

import numpy as np
import pandas as pd

from sim.core.arrays import FloatArray
from sim.fitting.individual.comparison import (
    LOG_EVIDENCE_TOLERANCE,
    collect_log_evidence,
    fit_all_participants,
)
from sim.fitting.individual.diagnostics import simulate_answers
from sim.fitting.individual.model.construction import build_observer_models
from sim.fitting.individual.model.observer_model import ObserverModel
from sim.fitting.individual.participant_data import (
    ParticipantAnswers,
    collect_participant_answers,
    split_by_group,
)
from sim.fitting.individual.population.group_keys import get_participant_section, to_group_protocol_key
from sim.fitting.individual.population.pooling import fit_pooled
from sim.fitting.individual.population.posterior import approximate_likelihoods, build_prior
from sim.fitting.individual.population.sampler import sample_population
from sim.fitting.individual.population.summary import FittedKey, build_parameter_table, summarize_group
from sim.fitting.individual.screening import count_max_parameters, should_pool
from sim.fitting.individual.search.participant_fit import ParticipantFit, fit_participant_locally
from sim.fitting.recovery import RecoveryProcedure
from sim.fitting.request import FitRequest
from sim.fitting.study_data import simulate_study_logs
from sim.output.progress import show_progress
from sim.participants.distributions import Lognormal, Normal
from sim.participants.population import Population
from sim.scenario.loading import load
from sim.scenario.schema import Scenario
from sim.simulation.executors import map_parallel

METHOD_NAME = "each participant's likelihood"
POOLED_METHOD_SENTENCE = "The fit was pooled, with the population as each participant's prior."
POOL_SIZE_IN_STUDIES = 3
MAX_GROUP_POOL_SIZE = 200  # unless one study needs more
# Over all groups:
MIN_POOL_SIZE = 30
MIN_MODEL_RECOVERY_SIZE = 12
DRAW_COUNT = 200  # posterior draws per study


class _ParticipantPool(NamedTuple):
    """Simulated participants of the scenario's observer, each fitted by that observer."""

    participants: list[ParticipantAnswers]
    models: dict[str, ObserverModel]  # by observer name, with the scenario's first
    true_model: ObserverModel
    fits: list[ParticipantFit]
    is_pooled: bool  # whether `fit` would use the population as the prior in a study of the scenario


class IndividualRecovery(RecoveryProcedure):
    """Draws every study from one pool of fitted participants."""

    method_name = METHOD_NAME
    max_batch_size = None

    def __init__(self, request: FitRequest, observer_scenarios: Mapping[str, Scenario]) -> None:
        """Take a scenario per observer name. The participants are simulated from the first."""
        super().__init__(request.scenario, list(observer_scenarios) if len(observer_scenarios) > 1 else ())
        self.tie_tolerance = LOG_EVIDENCE_TOLERANCE * sum(request.scenario.sizes)
        self._request = request
        self._observer_scenarios = observer_scenarios
        self._true_name, self._true_scenario = next(iter(observer_scenarios.items()))
        self._rng = np.random.default_rng(self._true_scenario.seed)

    @cached_property
    def _pool(self) -> _ParticipantPool:
        """The simulated participants from which studies are drawn, with the true observer's fit to each."""
        scenario = self._true_scenario
        min_group_size = MIN_POOL_SIZE // len(scenario.sizes)
        pool_sizes = {
            group_name: max(min(POOL_SIZE_IN_STUDIES * size, MAX_GROUP_POOL_SIZE), size, min_group_size)
            for group_name, size in zip(scenario.groups, scenario.sizes, strict=True)
        }
        study_logs = simulate_study_logs(load(scenario, set={"cohort.n": pool_sizes}), study_index=0)
        participants = collect_participant_answers(scenario, study_logs)
        models = build_observer_models(
            self._observer_scenarios, participants, self._request.free, overridden_keys=()
        )
        true_model = models[self._true_name]
        first_study = [
            participants[index]
            for group_index, indices in split_by_group(participants).items()
            for index in indices[: scenario.sizes[group_index]]
        ]
        is_pooled = should_pool(first_study, count_max_parameters(models))
        worker_count = self._request.worker_count
        if is_pooled:
            fits = fit_pooled(true_model, participants, worker_count)
        else:
            local_fits = map_parallel(partial(_fit_pool_participant, true_model), participants, worker_count)
            fits = list(show_progress(local_fits, len(participants), "Fits"))
        return _ParticipantPool(participants, models, true_model, fits, is_pooled)

    @override
    def get_true_parameters(self) -> pd.DataFrame:
        """Return a row per estimated scenario key (`parameter`), with its simulated value (`true`)."""
        true_values: list[tuple[str, float]] = []
        for group_index in split_by_group(self._pool.participants):
            true_values += _iterate_true_values(self._true_scenario, self._pool.true_model, group_index)
        return pd.DataFrame(true_values, columns=["parameter", "true"]).assign(condition="")

    @override
    def fit_simulated_studies(self, study_indices: range) -> list[pd.DataFrame]:
        """Return a table of population estimates for each of `study_indices`.

        A study is a random sample from the pool of simulated participants. Each participant's likelihood is
        approximated once, and each study's posterior is sampled group by group from those approximations. A
        `FittedKey` is the estimate of one scenario key.
        """
        model = self._pool.true_model
        worker_count = self._request.worker_count
        prior = build_prior(model, has_participant_variation=True)
        sample_posterior = partial(sample_population, prior=prior, draw_count=DRAW_COUNT)
        fitted_keys_by_study: list[list[FittedKey]] = [[] for _ in study_indices]
        for group_index, pool_indices in split_by_group(self._pool.participants).items():
            participants = [self._pool.participants[index] for index in pool_indices]
            fits = [self._pool.fits[index] for index in pool_indices]
            approximations = approximate_likelihoods(model, participants, fits, prior, worker_count)
            approximations_by_study = []
            for _ in study_indices:
                sampled_indices = self._sample_study(participants, with_replacement=False)
                approximations_by_study.append([approximations[index] for index in sampled_indices])
            draws_by_study = map_parallel(sample_posterior, approximations_by_study, worker_count)
            for fitted_keys, draws in zip(fitted_keys_by_study, draws_by_study, strict=True):
                fitted_keys += summarize_group(self._true_scenario, model, group_index, draws, fits)
        return [build_parameter_table(fitted_keys) for fitted_keys in fitted_keys_by_study]

    @override
    def simulate_model_evidence(self, study_count: int) -> Iterator[FloatArray]:
        """Yield the log evidence [study, observer] of studies simulated from each observer in turn.

        An alternative is simulated as it fits the true observer's participants, where the two are hardest to
        distinguish.
        """
        models = self._pool.models
        fit_observers = partial(
            fit_all_participants, models, workers=self._request.worker_count, is_pooled=self._pool.is_pooled
        )
        participants = self._select_model_recovery_participants()
        fits_to_true_observer = fit_observers(participants)
        for name, model in models.items():
            fits_by_name = fits_to_true_observer
            if name != self._true_name:
                simulated_participants = self._simulate_from_fits(
                    model, participants, fits_to_true_observer[name]
                )
                fits_by_name = fit_observers(simulated_participants)
            log_evidence = collect_log_evidence(list(fits_by_name.values()))
            studies = [self._sample_study(participants, with_replacement=True) for _ in range(study_count)]
            yield np.array([log_evidence[:, sampled_indices].sum(axis=1) for sampled_indices in studies])

    @override
    def describe_method(self, study_count: int) -> str:
        sentences = [super().describe_method(study_count)]
        if self._pool.is_pooled:
            sentences.append(POOLED_METHOD_SENTENCE)
        sentences.append(
            f"The studies were drawn from a pool of {len(self._pool.participants)} simulated participants."
        )
        return " ".join(sentences)

    def _select_model_recovery_participants(self) -> list[ParticipantAnswers]:
        """Return the first participants of each group in the pool: about one study, within the limits.

        The pool holds the simulated participants. The limits are `MAX_GROUP_POOL_SIZE` per group, and
        `MIN_MODEL_RECOVERY_SIZE` divided among the groups.
        """
        group_sizes = self._true_scenario.sizes
        min_group_size = MIN_MODEL_RECOVERY_SIZE // len(group_sizes)
        participants = []
        for group_index, pool_indices in split_by_group(self._pool.participants).items():
            selected_count = max(min(group_sizes[group_index], MAX_GROUP_POOL_SIZE), min_group_size)
            participants += [self._pool.participants[index] for index in pool_indices[:selected_count]]
        return participants

    def _simulate_from_fits(
        self, model: ObserverModel, participants: Sequence[ParticipantAnswers], fits: Sequence[ParticipantFit]
    ) -> list[ParticipantAnswers]:
        """Return `participants` with responses that are simulated from `model` at their `fits`."""
        simulated_participants = []
        for index, (participant, fit) in enumerate(zip(participants, fits, strict=True)):
            population = model.populations[participant.group_index]
            traits = model.compute_traits(participant.group_index, fit.optimum.point)
            answers = simulate_answers(
                population, traits, participant.answers, seed=(self._true_scenario.seed, index)
            )
            has_response = np.isfinite(answers.responses.response)
            simulated_participants.append(participant._replace(answers=answers.select_rows(has_response)))
        return simulated_participants

    def _sample_study(self, participants: Sequence[ParticipantAnswers], with_replacement: bool) -> list[int]:
        """Return the indices of a random sample of `participants`, with the scenario's size in each group."""
        sampled_indices: list[int] = []
        for group_index, indices in split_by_group(participants).items():
            group_size = self._true_scenario.sizes[group_index]
            sampled_indices += self._rng.choice(indices, group_size, with_replacement).tolist()
        return sampled_indices


def _fit_pool_participant(model: ObserverModel, participant: ParticipantAnswers) -> ParticipantFit:
    """Fit by a local search, which suffices because it starts at the medians of the simulated population."""
    return fit_participant_locally(model, participant.group_index, participant.answers)


def _iterate_true_values(
    scenario: Scenario, model: ObserverModel, group_index: int
) -> Iterator[tuple[str, float]]:
    """Yield each dotted scenario key that the fit estimates for the group, with its value in `scenario`.

    `space.keys` are the names of the model's free parameters: traits, and contrasts in display noise.
    """
    space = model.space
    # First the display noise of each condition of each cue with a free parameter for it, then the traits.
    for conditions in model.list_estimated_conditions(group_index):
        if set(space.keys).isdisjoint(conditions.parameter_names):
            continue
        for condition_keys, sd in zip(conditions.tied_keys, conditions.assumed_sds, strict=True):
            for protocol_key in condition_keys:
                yield to_group_protocol_key(scenario, group_index, protocol_key), sd
    section = get_participant_section(scenario, group_index)
    for index in np.flatnonzero(~model.is_display_noise_contrast):
        trait = space.keys[index]
        parameters = _describe_true_distribution(
            model.populations[group_index], trait, space.is_log_scaled[index]
        )
        for name, value in parameters.items():
            yield f"{section}.{trait}.{name}", value


def _describe_true_distribution(population: Population, trait: str, is_log_scaled: bool) -> dict[str, float]:
    """Return the true values of the parameters of the lognormal or normal distribution fitted to `trait`.

    A trait with another distribution, or none, has no SD to recover, and one that is 0 has no log median.
    """
    declared_value, _limits = population.declared_parameters[trait]
    if isinstance(declared_value, Lognormal if is_log_scaled else Normal):
        return declared_value.model_dump(exclude={"dist"})
    median = population.compute_quantile_traits(z=0)[trait]
    if not is_log_scaled:
        return {"mean": median}
    return {"median": median} if median > 0 else {}
