"""The estimator that infers a scenario from a table of counts: its design, population and uncertainty."""

import logging
from typing import NamedTuple, override

import numpy as np
import pandas as pd

from sim.core.arrays import FloatArray
from sim.core.errors import InputError, format_option
from sim.fitting.discrepancy.pilot import collect_count_responses
from sim.fitting.estimate import PopulationEstimate, ScenarioUpdate
from sim.fitting.estimator import Estimator
from sim.fitting.hierarchical.design import MIN_PARTICIPANTS, InferredDesign
from sim.fitting.hierarchical.design_inference import DesignKind, infer_design
from sim.fitting.hierarchical.participant_tables import (
    build_curve_table,
    build_hit_rate_table,
    build_participant_table,
)
from sim.fitting.hierarchical.pilot_logs import build_pilot_logs
from sim.fitting.hierarchical.posterior_summary import (
    DrawsByFamily,
    build_parameter_table,
    compute_posterior_means,
)
from sim.fitting.hierarchical.preprocessing import (
    exclude_reversed_participants,
    extend_half_curves,
    split_participants_by_condition,
    validate_default_standard,
)
from sim.fitting.hierarchical.scenario_sections import (
    MAX_LAPSE,
    build_scenario_sections,
    describe_lapse_distribution,
    list_fitted_keys,
)
from sim.fitting.hierarchical.simulation import compute_true_quantities, extract_design, simulate_counts
from sim.fitting.hierarchical.threshold_scale import (
    NOMINAL_THRESHOLD_RATIOS,
    compute_threshold_ratios,
    make_observer_curve,
)
from sim.fitting.recovery import RecoveryProcedure, list_alternative_models
from sim.fitting.request import DataKind, FitRequest
from sim.fitting.study_data import list_psychometric_models
from sim.scenario.schema import Scenario
from sim.stats.psychometric.hierarchical import sample_hierarchical_posterior
from sim.tables import CountTable

# A cell is one participant at one level of one condition.
SMALL_PILOT_CELL_COUNT = 1000  # below it, more chains add almost no time
MAX_DRAW_COUNT = 3000  # of one chain
MAX_CELL_DRAWS = 6_000_000  # one chain's draws times the cells
CELLS_PER_MINUTE = 45_000

logger = logging.getLogger(__name__)


class PilotCounts(NamedTuple):
    """A table of counts, with the options of `fit` that describe it."""

    counts: CountTable
    design_kind: DesignKind | None  # None to infer it from the ids
    standard: float | None  # None for the default
    fixed_lapse: float | None  # None to estimate it
    title: str
    seed: int


class HierarchicalEstimator(Estimator[PilotCounts]):
    """Fits a cue to each condition, by Markov chain Monte Carlo over all participants' curves."""

    data_kinds = (DataKind.COUNTS, DataKind.SIMULATED)

    @classmethod
    @override
    def get_unsupported_reason(cls, request: FitRequest) -> str | None:
        if request.free:
            return "it cannot fit selected keys"
        if request.data_kind is DataKind.SIMULATED and extract_design(request.scenario) is None:
            return "the scenario does not have one cue for each condition, with lognormal noise"
        return None

    @override
    def fit_population(self, observations: PilotCounts, /) -> PopulationEstimate:
        """Infer a study's design from its counts, sample the posterior, and return the scenario and tables.

        `observations` has the response counts and the user's options; a `fixed_lapse` of None is estimated.
        The sampler's thresholds are nominal: a constant multiple of the sensory noise. They are rescaled to
        those that `fit_psychometric` would find before they are reported.
        """
        fixed_lapse = observations.fixed_lapse
        if fixed_lapse is not None and not 0 <= fixed_lapse <= MAX_LAPSE:
            raise InputError(f"{format_option('lapse')} must be from 0 to {MAX_LAPSE}, not {fixed_lapse:g}")
        counts, excluded_names = _prepare_counts(observations)
        design = infer_design(counts, observations.design_kind, observations.standard)
        design.split_condition_names()  # rejects groups whose conditions do not match, before the long fit

        nominal_posterior = _sample_pilot_posterior(counts, design, fixed_lapse, observations.seed)
        noise_sds = _estimate_noise_sds(nominal_posterior, design)
        posterior, threshold_ratios = _rescale_thresholds(nominal_posterior, design, fixed_lapse)
        scenario_sections = {"format": 2, "title": observations.title, "seed": observations.seed}
        scenario_sections |= build_scenario_sections(posterior, design, noise_sds, fixed_lapse)

        curves = build_curve_table(counts, design, posterior, fixed_lapse)
        participants = build_participant_table(curves, design, threshold_ratios)
        if excluded_names:
            exclusions = pd.DataFrame({"participant": excluded_names, "flag": "left out: reversed answers"})
            participants = pd.concat([participants, exclusions], ignore_index=True)
        parameters = build_parameter_table(posterior, design)
        _warn_of_nonconvergence(parameters)
        fitted_keys = list_fitted_keys(scenario_sections, fixed_lapse)
        update = ScenarioUpdate(None, self.request.overrides, scenario_sections, fitted_keys)
        return PopulationEstimate(
            update,
            parameters,
            participants,
            fitted=build_hit_rate_table(counts, design, curves),
            method=_describe_fit(counts, design),
            participant_count=len(counts.subjects),
            curves=curves,
            pilot_logs=build_pilot_logs(counts, design),
            pilot_responses=collect_count_responses(update.to_pilot_scenario(), counts, design, participants),
        )

    @override
    def prepare_recovery(self) -> RecoveryProcedure:
        """Validate the scenario's group sizes and the observers, and return the recovery of its design."""
        scenario = self.request.scenario
        if min(scenario.sizes) < MIN_PARTICIPANTS:
            raise InputError(
                f"cohort.n: a population needs at least {MIN_PARTICIPANTS} participants to be fitted"
            )
        # No models are compared here, but observers that could have no effect are an error all the same.
        list_alternative_models(scenario, self.request.observers)
        design = extract_design(scenario)
        assert design is not None  # by get_unsupported_reason
        return HierarchicalRecovery(scenario, design)


class HierarchicalRecovery(RecoveryProcedure):
    """Refits batches of simulated studies, each batch in one run of the sampler."""

    method_name = "the hierarchical model"
    max_batch_size = 20

    def __init__(self, scenario: Scenario, design: InferredDesign) -> None:
        super().__init__(scenario)
        self.design = design
        self.fixed_lapse = list_psychometric_models(scenario)[0].lapse

    @override
    def get_true_parameters(self) -> pd.DataFrame:
        return compute_true_quantities(self.scenario.participant, self.design, self.fixed_lapse)

    @override
    def fit_simulated_studies(self, study_indices: range) -> list[pd.DataFrame]:
        """Simulate the studies of `study_indices`, fit them together, and return their parameter tables."""
        studies = [simulate_counts(self.scenario, self.design, index) for index in study_indices]
        seed = self.scenario.seed + study_indices[0]
        # With `max_draw_count=0`, the chains are not extended beyond their first block of draws.
        nominal_posterior = _sample_posterior(
            studies, self.design, self.fixed_lapse, chain_count=2, max_draw_count=0, seed=seed
        )
        posterior, _threshold_ratios = _rescale_thresholds(nominal_posterior, self.design, self.fixed_lapse)
        return [build_parameter_table(posterior, self.design, index) for index in range(len(studies))]


def _prepare_counts(observations: PilotCounts) -> tuple[CountTable, list[str]]:
    """Return the counts to fit, and the names of the participants who are excluded.

    `pilot` has a study's response counts and the user's options. Its `standard`, the level of the reference
    stimulus, is None if the user gave none.
    """
    counts = observations.counts
    if observations.design_kind == "between":
        counts = split_participants_by_condition(counts)
    counts, excluded_names = exclude_reversed_participants(counts)
    if observations.standard is None:
        validate_default_standard(counts)
    else:
        counts = extend_half_curves(counts, observations.standard, observations.seed)
    return counts, excluded_names


def _sample_pilot_posterior(
    counts: CountTable, design: InferredDesign, fixed_lapse: float | None, seed: int
) -> DrawsByFamily:
    """Sample the posterior of one study, with as many chains and draws as its size allows.

    A cell is one participant at one level of one condition. `fixed_lapse` is None to estimate the lapse.
    """
    cell_count = counts.totals.size
    if cell_count > CELLS_PER_MINUTE / 2:
        logger.info("Fitting; this takes about %.0f min.", cell_count / CELLS_PER_MINUTE)
    return _sample_posterior(
        [counts],
        design,
        fixed_lapse,
        chain_count=8 if cell_count < SMALL_PILOT_CELL_COUNT else 4,
        max_draw_count=min(MAX_DRAW_COUNT, MAX_CELL_DRAWS // cell_count),
        seed=seed,
    )


def _sample_posterior(
    studies: list[CountTable],
    design: InferredDesign,
    fixed_lapse: float | None,
    *,
    chain_count: int,
    max_draw_count: int,
    seed: int,
) -> DrawsByFamily:
    """Return the posterior draws of all `studies`, by parameter family (threshold, PSE, lapse).

    Thresholds are nominal: a constant multiple of the sensory noise. `fixed_lapse` is None to estimate the
    lapse rate. Chains that have not converged are extended up to `max_draw_count` draws.
    """
    arrays_by_study = [(design.to_curve_levels(study.levels), study.hits, study.totals) for study in studies]
    levels, hits, totals = np.stack(arrays_by_study, axis=1)
    return sample_hierarchical_posterior(
        design.task,
        make_observer_curve(design.task),
        levels,
        hits,
        totals,
        fixed_lapse,
        chain_count=chain_count,
        max_draw_count=max_draw_count,
        seed=seed,
    )


def _estimate_noise_sds(nominal_posterior: DrawsByFamily, design: InferredDesign) -> FloatArray:
    """Return the population's median sensory noise SD in each condition.

    `nominal_posterior` has draws of log thresholds that are the noise times a constant of the task.
    """
    nominal_thresholds = np.exp(compute_posterior_means(nominal_posterior["threshold"]))
    return np.asarray(nominal_thresholds / NOMINAL_THRESHOLD_RATIOS[design.task])


def _rescale_thresholds(
    nominal_posterior: DrawsByFamily, design: InferredDesign, fixed_lapse: float | None
) -> tuple[DrawsByFamily, FloatArray]:
    """Convert nominal thresholds, a constant multiple of the noise, to those of `fit_psychometric`.

    Return the converted posterior, and each condition's ratio of the converted threshold to the noise SD.
    """
    if fixed_lapse is None:
        lapse = describe_lapse_distribution(nominal_posterior["lapse"])["median"]
    else:
        lapse = fixed_lapse
    ratios = compute_threshold_ratios(design, _estimate_noise_sds(nominal_posterior, design), lapse)
    log_shifts = np.log(ratios / NOMINAL_THRESHOLD_RATIOS[design.task])
    threshold_draws = nominal_posterior["threshold"].transform_units(shift=log_shifts, scale=1)
    return nominal_posterior | {"threshold": threshold_draws}, ratios


def _warn_of_nonconvergence(parameters: pd.DataFrame) -> None:
    """Warn of the rows of `parameters` that are flagged because the sampler's chains disagree."""
    flagged_names = parameters.query("flag != ''")["parameter"].unique().tolist()
    if set(flagged_names) - {"lapse log_sd"}:  # few pilots identify it, and it hardly affects power
        logger.warning(
            "The sampler's chains differ on %s; those intervals are approximate.", ", ".join(flagged_names)
        )


def _describe_fit(counts: CountTable, design: InferredDesign) -> str:
    """Return the sentence on the data and the method for the report."""
    description = (
        f"Fitted to {int(counts.totals.sum()):,} trials of {len(counts.subjects)} participants by their "
        "exact likelihood"
    )
    if len(design.cues) > 1:
        description += f"; conditions are {design.description}"
    return f"{description}."
