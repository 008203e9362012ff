"""The reported quantities of the hierarchical model: centres, SDs, contrasts and correlations."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from sim.core.arrays import FloatArray
from sim.fitting.hierarchical.design import InferredDesign
from sim.scenario.pilot_posterior import find_nearest_covariance
from sim.stats.psychometric.hierarchical import HierarchicalDraws, compute_r_hat

type DrawsByFamily = dict[str, HierarchicalDraws]
"""The posterior of each parameter family: "threshold", and "pse" and "lapse" where they are estimated."""

QUANTILES = (0.5, 0.025, 0.975)  # estimate, low, high
MAX_R_HAT = 1.1


def build_parameter_table(
    posterior: DrawsByFamily, design: InferredDesign, study_index: int = 0
) -> pd.DataFrame:
    """Return each quantity's median and 95% interval, flagged if the chains have not converged.

    The quantities are the population's centres, SDs, contrasts and correlations, for each parameter family
    (threshold, PSE, lapse) of `posterior`. `study_index` selects one of the studies that were sampled
    together.
    """
    rows = []
    for family, draws in posterior.items():
        means, covariances = draws.mean[:, :, study_index], draws.covariance[:, :, study_index]
        quantities = iterate_quantities(family, means, covariances, design.conditions, design.group_indices)
        for parameter, condition, quantity_draws in quantities:
            flag = "unsettled" if compute_r_hat(quantity_draws) > MAX_R_HAT else ""
            rows.append((parameter, condition, *np.quantile(quantity_draws, QUANTILES), flag))
    return pd.DataFrame(rows, columns=["parameter", "condition", "estimate", "low", "high", "flag"])


def iterate_quantities(
    family: str,
    means: FloatArray,
    covariances: FloatArray,
    conditions: Sequence[str],
    group_indices: Sequence[int],
) -> Iterator[tuple[str, str, FloatArray]]:
    """Yield each quantity's name, its condition or pair of conditions, and its values [...].

    `means` [..., condition] and `covariances` [..., condition, condition] describe the population, in log
    units except for the PSE. A condition is contrasted with the first of its group, and that one with the
    first of all.

    `family` is "threshold", "pse" or "lapse". `group_indices` has the participant group of each condition;
    SDs of contrasts and correlations exist only within a group.
    """
    is_log_scaled = family != "pse"
    if is_log_scaled:
        centre_name, sd_name, contrast_name, operator = "median", "log_sd", "ratio", "/"
    else:
        centre_name, sd_name, contrast_name, operator = "mean", "sd", "difference", "-"
    labels = [""] if family == "lapse" else conditions
    sds = np.sqrt(np.diagonal(covariances, axis1=-2, axis2=-1))
    for index, label in enumerate(labels):
        mean = means[..., index]
        yield f"{family} {centre_name}", label, np.exp(mean) if is_log_scaled else mean
    for index, label in enumerate(labels):
        yield f"{family} {sd_name}", label, sds[..., index]

    for index in range(1, len(labels)):
        group_index = group_indices[index]
        reference_index = group_indices.index(group_index) if group_index in group_indices[:index] else 0
        pair_label = f"{labels[index]} {operator} {labels[reference_index]}"
        difference = means[..., index] - means[..., reference_index]
        yield f"{family} {contrast_name}", pair_label, np.exp(difference) if is_log_scaled else difference
        if group_index == group_indices[reference_index]:
            variance = _compute_difference_variances(covariances)[..., index, reference_index]
            yield f"{family} {contrast_name} {sd_name}", pair_label, np.sqrt(np.abs(variance))

    for first_index, second_index in combinations(range(len(labels)), 2):
        if group_indices[first_index] == group_indices[second_index]:
            correlation = covariances[..., first_index, second_index] / (
                sds[..., first_index] * sds[..., second_index]
            )
            yield f"{family} correlation", f"{labels[first_index]}, {labels[second_index]}", correlation


def compute_posterior_means(draws: HierarchicalDraws) -> FloatArray:
    """Return the posterior mean of the population mean in each condition, over draws, chains and studies.

    Unlike medians, the means of two conditions differ by the mean of their difference.
    """
    return np.asarray(draws.mean.mean(axis=(0, 1, 2)))


def estimate_population_covariance(
    draws: HierarchicalDraws, condition_indices: list[int]
) -> tuple[FloatArray, FloatArray]:
    """Return the between-participant SDs and correlation matrix of the conditions `condition_indices`.

    They match, as nearly as a valid covariance can, the posterior median of each condition's variance and of
    the variance of each difference between conditions, in the first study of `draws`.
    """
    covariances = draws.covariance[:, :, 0, condition_indices][..., condition_indices]
    variances = np.median(np.diagonal(covariances, axis1=-2, axis2=-1), axis=(0, 1))
    difference_variances = np.median(_compute_difference_variances(covariances), axis=(0, 1))
    # cov(a, b) = (var(a) + var(b) - var(a - b)) / 2
    return find_nearest_covariance((variances + variances[:, None] - difference_variances) / 2)


def _compute_difference_variances(covariances: FloatArray) -> FloatArray:
    """Return the variance of the difference between each two conditions: [..., condition, condition]."""
    variances = np.diagonal(covariances, axis1=-2, axis2=-1)
    return np.asarray(variances[..., None] + variances[..., None, :] - 2 * covariances)
