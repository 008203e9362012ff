"""A scenario that has the hierarchical model's form: its design, its simulated counts and its true values."""

from typing import Any

import numpy as np
import pandas as pd

from sim.core.arrays import FloatArray
from sim.fitting.hierarchical.design import InferredDesign
from sim.fitting.hierarchical.posterior_summary import iterate_quantities
from sim.fitting.hierarchical.threshold_scale import compute_threshold_ratios
from sim.fitting.study_data import list_psychometric_models, simulate_study_logs
from sim.participants.distributions import Lognormal, Normal
from sim.participants.population import Population
from sim.scenario.population_values import build_correlation_matrix
from sim.scenario.schema import Scenario
from sim.tables import CountTable


def extract_design(scenario: Scenario) -> InferredDesign | None:
    """Return the design of `scenario` if the hierarchical model describes it, and otherwise None.

    Each condition must have a cue of its own, which alone determines the responses. The repetitions and the
    participant counts, which only a new scenario needs, are left empty.
    """
    population = scenario.participant
    models = list_psychometric_models(scenario)
    group_designs = [model.get_single_cue_design() for model in models]
    if population.model or population.groups or not group_designs or not all(group_designs):
        return None
    conditions, cues, levels, group_indices = [], [], [], []
    for group_index, group_design in enumerate(group_designs):
        for condition, (cue, condition_levels) in group_design.items():
            conditions.append(condition)
            cues.append(cue)
            levels.append(condition_levels)
            group_indices.append(group_index)
    task = models[0].task
    if len(set(cues)) < len(cues) or not _has_hierarchical_form(population, cues, task):
        return None
    # Condition names that several groups share are prefixed with the group's name.
    if len(set(conditions)) < len(conditions):
        conditions = [
            f"{scenario.groups[group_index]}, {condition}"
            for group_index, condition in zip(group_indices, conditions, strict=True)
        ]
    return InferredDesign(
        task,
        conditions,
        cues,
        group_indices,
        models[0].standard,
        levels,
        repetitions=0,
        participant_counts=[],
    )


def _has_hierarchical_form(population: Population, cues: list[str], task: str) -> bool:
    """Return whether `cues` have lognormal noise and normal bias, with no acuity or fatigue to scale them."""
    if (population.vision.acuity, population.touch.acuity, population.fatigue_per_hour) != (1, 1, 0):
        return False
    has_lognormal_noise = all(isinstance(population.cues[cue].noise, Lognormal) for cue in cues)
    has_normal_bias = all(isinstance(population.cues[cue].bias, Normal) for cue in cues)
    return has_lognormal_noise and (has_normal_bias or task == "oddity")


def simulate_counts(scenario: Scenario, design: InferredDesign, study_index: int) -> CountTable:
    """Simulate one study of `scenario`, and count its responses in the conditions of `design`."""
    study = simulate_study_logs(scenario, study_index)
    names = [record.name for records in study for record in records]
    # Each is [participant, condition, level]. A group fills only its own participants and conditions.
    levels, hits, totals = np.zeros((3, len(names), len(design.cues), max(map(len, design.levels))))
    groups = zip(list_psychometric_models(scenario), study, design.condition_indices_by_group, strict=True)
    group_start = 0
    for model, records, condition_indices in groups:
        group_end = group_start + len(records)
        curves = model.count_responses([record.log for record in records])
        for condition_index, curve in zip(condition_indices, curves, strict=True):
            cells = np.s_[group_start:group_end, condition_index, : len(curve.levels)]
            levels[cells] = curve.levels
            hits[cells] = curve.hits
            totals[cells] = curve.totals
        group_start = group_end
    return CountTable(design.task, names, design.conditions, levels, hits, totals)


def compute_true_quantities(
    population: Population, design: InferredDesign, fixed_lapse: float | None
) -> pd.DataFrame:
    """Return the `true` value in `population` of each quantity that the hierarchical model estimates.

    `moments` holds the means [condition] and the covariance between participants of the log threshold, the
    PSE and the log lapse rate. The last is omitted if the fit assumes `fixed_lapse`.
    """
    noises: list[Any] = [population.cues[cue].noise for cue in design.cues]  # lognormal
    noise_medians = np.array([noise.median for noise in noises])
    log_sds = np.array([noise.log_sd for noise in noises])
    lapse, lapse_limits = population.declared_parameters["lapse"]
    # A normal score of 0 gives the median.
    median_lapse = lapse if isinstance(lapse, float) else lapse.compute_quantile(0, lapse_limits)
    thresholds = noise_medians * compute_threshold_ratios(design, noise_medians, median_lapse)
    moments = {"threshold": (np.log(thresholds), _build_covariance(population, design, "noise", log_sds))}
    if design.task == "2ifc":
        biases: list[Any] = [population.cues[cue].bias for cue in design.cues]  # normal
        pse_means = np.array([design.standard + bias.mean for bias in biases])
        pse_sds = np.array([bias.sd for bias in biases])
        moments["pse"] = pse_means, _build_covariance(population, design, "bias", pse_sds)
    if fixed_lapse is None and isinstance(lapse, Lognormal):
        moments["lapse"] = np.log([lapse.median]), np.array([[lapse.log_sd**2]])

    rows = []
    for family, (means, covariance) in moments.items():
        quantities = iterate_quantities(family, means, covariance, design.conditions, design.group_indices)
        rows += [(parameter, condition, float(value)) for parameter, condition, value in quantities]
    return pd.DataFrame(rows, columns=["parameter", "condition", "true"])


def _build_covariance(
    population: Population, design: InferredDesign, trait: str, sds: FloatArray
) -> FloatArray:
    """Return the covariance [condition, condition] of the cues' `trait`, whose SDs are `sds`."""
    sds = np.maximum(sds, 1e-100)  # so that each correlation is defined
    trait_names = [f"cues.{cue}.{trait}" for cue in design.cues]
    return np.asarray(np.outer(sds, sds) * build_correlation_matrix(population, trait_names))
