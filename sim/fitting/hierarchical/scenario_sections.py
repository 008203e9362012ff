"""The sections of the scenario that reproduces a table's design and its fitted population."""

from typing import Any

import numpy as np

from sim.core.arrays import FloatArray
from sim.fitting.estimate import build_correlation_entries, round_estimate
from sim.fitting.hierarchical.design import InferredDesign
from sim.fitting.hierarchical.posterior_summary import (
    DrawsByFamily,
    compute_posterior_means,
    estimate_population_covariance,
)
from sim.stats.psychometric.hierarchical import HierarchicalDraws

MAX_LAPSE = 0.5
MAX_LOG_SD = 10
ODDITY_GUESS_RATE = 0.33333


def build_scenario_sections(
    posterior: DrawsByFamily, design: InferredDesign, noise_sds: FloatArray, fixed_lapse: float | None
) -> dict[str, Any]:
    """Return the fitted scenario's top-level sections, from `cohort` to `uncertainty`, by name.

    Each cue's noise comes from the `posterior` of its condition's threshold, and its bias from that of the
    PSE. `noise_sds` has each condition's median noise. `fixed_lapse` is None if the lapse rate was estimated.
    """
    cues: dict[str, dict[str, Any]] = {cue: {} for cue in design.cues}
    correlation_entries = []
    sample_entries = []
    families_by_trait = (
        {"noise": "threshold", "bias": "pse"} if design.task == "2ifc" else {"noise": "threshold"}
    )
    for trait, family in families_by_trait.items():
        draws = posterior[family]
        for condition_indices in design.condition_indices_by_group:
            sds, correlations = estimate_population_covariance(draws, condition_indices)
            for index, sd in zip(condition_indices, sds, strict=True):
                if trait == "noise":
                    distribution = _describe_lognormal(noise_sds[index], sd)
                else:  # the bias: the PSE minus the standard
                    distribution = _describe_normal(
                        compute_posterior_means(draws)[index] - design.standard, sd
                    )
                cues[design.cues[index]][trait] = distribution
            trait_names = [f"cues.{design.cues[index]}.{trait}" for index in condition_indices]
            correlation_entries += build_correlation_entries(trait_names, correlations)
            # The Fisher information [participant, condition] of this group's participants. Those of other
            # groups have none in these conditions, so they sort first and are dropped.
            group_size = max(design.participant_counts[index] for index in condition_indices)
            information = np.sort(draws.information[0], axis=0)[-group_size:, condition_indices]
            sample_entries.append(_build_sample_entry(trait_names, information, sds, correlations))

    lapse = describe_lapse_distribution(posterior["lapse"]) if fixed_lapse is None else fixed_lapse
    population: dict[str, Any] = {"lapse": lapse, "cues": cues}
    if correlation_entries:
        population["correlations"] = correlation_entries
    uncertainty: dict[str, Any] = {"smallest_effect": None} if len(cues) > 1 else {}
    uncertainty["samples"] = sample_entries
    return {
        "cohort": {"n": round(np.median(design.participant_counts))},
        "participant": population,
        "protocol": design.build_protocol(fixed_lapse),
        **_build_hypothesis_sections(design, noise_sds),
        "uncertainty": uncertainty,
    }


def list_fitted_keys(sections: dict[str, Any], fixed_lapse: float | None) -> list[str]:
    """Return the dotted keys of the estimates in `sections`, which `build_scenario_sections` returned."""
    population = sections["participant"]
    keys = [f"cues.{cue}.{trait}" for cue, traits in population["cues"].items() for trait in traits]
    if "correlations" in population:
        keys.append("correlations")
    if fixed_lapse is None:
        keys.append("lapse")
    return [f"participant.{key}" for key in keys]


def describe_lapse_distribution(draws: HierarchicalDraws) -> dict[str, Any]:
    """Return the value of `participant.lapse` from the posterior of the log lapse rate."""
    median = min(float(np.exp(np.median(draws.mean))), MAX_LAPSE)
    # All conditions share one lapse rate.
    log_sds, _correlations = estimate_population_covariance(draws, condition_indices=[0])
    return _describe_lognormal(median, min(log_sds[0], MAX_LOG_SD))


def _describe_lognormal(median: float, log_sd: float) -> dict[str, Any]:
    """Return a lognormal distribution as a scenario writes it."""
    return {"dist": "lognormal", "median": round_estimate(median), "log_sd": round_estimate(log_sd)}


def _describe_normal(mean: float, sd: float) -> dict[str, Any]:
    """Return a normal distribution as a scenario writes it."""
    return {"dist": "normal", "mean": round_estimate(mean), "sd": round_estimate(sd)}


def _build_sample_entry(
    trait_names: list[str], information: FloatArray, sds: FloatArray, correlations: FloatArray
) -> dict[str, Any]:
    """Return an item of `uncertainty.samples`: the sample size, and a participant's measurement errors.

    `trait_names` are participant parameters such as `cues.size.noise`, and `sds` and `correlations` describe
    them between participants. `information` [participant, trait] is the Fisher information in each
    participant's trials.
    """
    # A contrast between conditions is limited by the variance of each trait given the others.
    conditional_variances = sds**2 / np.diag(np.linalg.inv(correlations))
    standard_errors = {}
    for trait_name, trait_information, variance in zip(
        trait_names, information.T, conditional_variances, strict=True
    ):
        standard_errors[trait_name] = round_estimate(_compute_equivalent_error(trait_information, variance))
    return {"people": len(information), "errors": standard_errors}


def _compute_equivalent_error(information: FloatArray, population_variance: float) -> float:
    """Return the one standard error that, if all participants had it, would keep their mean's precision.

    `information` [participant] is the inverse of each participant's squared standard error.
    `population_variance` is the variance of the true values between participants.
    """
    # The mean of 1 / (population variance + error variance). Its floor below avoids a division by 0.
    precision = float(np.mean(information / (1 + population_variance * information)))
    return float(np.sqrt(max(1 / max(precision, 1e-200) - population_variance, 0)))


def _build_hypothesis_sections(design: InferredDesign, noise_sds: FloatArray) -> dict[str, Any]:
    """Return the section `null_hypothesis`, and also `analysis` if there is only one condition.

    The null hypothesis is a dict of overrides by dotted path, which also drops the fit's `uncertainty`. With
    several conditions, the null gives every cue the geometric mean of `noise_sds` [condition], and the
    default test compares them. With one, the null is no bias for 2IFC, and guessing for oddity.
    """
    if len(noise_sds) > 1:
        geometric_mean = round_estimate(np.exp(np.log(noise_sds).mean()))
        equal_noise = {f"participant.cues.{cue}.noise.median": geometric_mean for cue in design.cues}
        return {"null_hypothesis": equal_noise | {"uncertainty": None}}
    if design.task == "2ifc":
        test = {"name": "bias", "test": "t", "measure": "pse", "second": design.standard}
        null_overrides = {f"participant.cues.{design.cues[0]}.bias.mean": 0}
    else:  # oddity
        test = {"name": "above_chance", "test": "t", "measure": "accuracy", "second": ODDITY_GUESS_RATE}
        null_overrides = {"participant.lapse": 1}
    return {"analysis": [test], "null_hypothesis": null_overrides | {"uncertainty": None}}
