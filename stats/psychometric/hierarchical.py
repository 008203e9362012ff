"""The population distribution of psychometric functions: a hierarchical binomial model, sampled by MCMC.

Log thresholds are multivariate normal across conditions, and so are PSEs; log lapse rates are normal. The
likelihood is that of the counts, so the population SDs exclude measurement error. Covariances have Huang and
Wand's (2013) half-t prior, placed on a participant's mean over the conditions and on the deviations from that
mean, since power depends on the SD of the differences.
"""

from typing import NamedTuple

import numpy as np

from sim.core.arrays import FloatArray
from sim.core.errors import InputError
from sim.stats.psychometric.counts import PsychometricCounts
from sim.stats.psychometric.fit import fit_psychometric
from sim.stats.psychometric.hierarchical_sampler import HYPERPRIORS, HierarchicalSampler, PsychometricFunction
from sim.stats.psychometric.layout import Flag

PARTICIPANT_DRAW_COUNT = 1000
"""The approximate number of draws of the participants' values in a block, over all chains and pilots."""
MAX_R_HAT = 1.05


class HierarchicalDraws(NamedTuple):
    """The posterior of log thresholds, of PSEs, or of log lapse rates (which have one condition)."""

    mean: FloatArray  # [draw, chain, pilot, condition]
    covariance: FloatArray  # [draw, chain, pilot, condition, condition]
    participant_values: FloatArray  # [thinned draw, chain, pilot, participant, condition]
    information: FloatArray  # [pilot, participant, condition]: Fisher's, in the participant's trials

    def transform_units(self, shift: FloatArray, scale: FloatArray | float) -> HierarchicalDraws:
        """Return the draws of `shift` + `scale` × the parameter; both broadcast to [pilot, 1, condition].

        A pilot is one data set. `information` [pilot, participant, condition] is Fisher's, an inverse
        variance.
        """
        shape = self.information[:, :1].shape
        shift = np.broadcast_to(shift, shape)
        scale = np.broadcast_to(scale, shape)
        return HierarchicalDraws(
            shift[:, 0] + scale[:, 0] * self.mean,
            self.covariance * scale * scale.mT,
            shift + scale * self.participant_values,
            self.information / scale**2,
        )


def sample_hierarchical_posterior(
    task: str,
    psychometric_function: PsychometricFunction,
    levels: FloatArray,
    hits: FloatArray,
    totals: FloatArray,
    lapse: float | None = None,
    *,
    chain_count: int = 4,
    draw_count: int = 500,
    max_draw_count: int = 0,
    seed: int = 0,
) -> dict[str, HierarchicalDraws]:
    """Return the posterior of `threshold`, of `pse` for 2IFC, and of `lapse` unless that is fixed.

    The counts are [pilot, participant, condition, level]; a total of 0 is padding or a missing condition.
    Each chain gives `draw_count` draws, or up to `max_draw_count` until thresholds and PSEs have converged. A
    pilot is one data set, with its own posterior. Thresholds and lapse rates are returned as logarithms.
    """
    if task not in ("oddity", "2ifc"):
        raise InputError(f"the task must be 2ifc or oddity, not {task!r}")
    midpoint, span = _compute_level_range(task, levels, totals)
    counts = PsychometricCounts((levels - midpoint[..., None]) / span[..., None], hits, totals)
    start_values = _estimate_start_values(task, counts, lapse)
    rng = np.random.default_rng(seed)
    sampler = HierarchicalSampler(psychometric_function, counts, lapse, start_values, chain_count, rng)
    sampler.warm_up()
    posterior = _collect_draws(sampler, draw_count, max_draw_count)
    posterior["threshold"] = posterior["threshold"].transform_units(np.log(span), 1)
    if "pse" in posterior:
        posterior["pse"] = posterior["pse"].transform_units(midpoint, span)
    return posterior


def compute_r_hat(draws: FloatArray) -> FloatArray:
    """Return Gelman and Rubin's split R̂ of `draws` [draw, chain, ...], which is 1 at convergence."""
    half_length = len(draws) // 2
    half_chains = np.concatenate([draws[:half_length], draws[-half_length:]], axis=1)
    within_variance = half_chains.var(axis=0, ddof=1).mean(axis=0)
    between_variance = half_chains.mean(axis=0).var(axis=0, ddof=1)
    return np.asarray(np.sqrt(1 - 1 / half_length + between_variance / within_variance))


def _compute_level_range(task: str, levels: FloatArray, totals: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the midpoint and span [pilot, 1, condition] of the levels; for oddity, 0 and the maximum.

    `levels` and their trial counts `totals` are [pilot study, participant, condition, level].
    """
    presented_levels = np.where(totals > 0, np.abs(levels) if task == "oddity" else levels, np.nan)
    max_level = np.nanmax(presented_levels, axis=(1, 3))[:, None]
    if task == "oddity":
        return 0 * max_level, max_level
    min_level = np.nanmin(presented_levels, axis=(1, 3))[:, None]
    return (min_level + max_level) / 2, max_level - min_level


def _estimate_start_values(
    task: str, counts: PsychometricCounts, lapse: float | None
) -> dict[str, FloatArray]:
    """Return each parameter [pilot, participant, condition] from individual fits, or else its prior mean.

    Thresholds and lapse rates are logarithms. `lapse` is the fixed lapse rate; if it is None, the individual
    fits assume 0.02, and the lapse rate starts at its prior mean.
    """
    shape = counts.hits.shape
    levels, hits, totals = np.reshape(counts, (3, -1, *shape[2:]))
    fit = fit_psychometric(task, levels, hits, totals, 0.02 if lapse is None else lapse)
    estimates = {"threshold": np.log(fit.threshold)}
    if task == "2ifc":
        estimates["pse"] = fit.pse
    start_values = {
        name: np.where(fit.flag == Flag.OK, values, HYPERPRIORS[name].mean).reshape(shape[:3])
        for name, values in estimates.items()
    }
    if lapse is None:
        start_values["lapse"] = np.full((*shape[:2], 1), HYPERPRIORS["lapse"].mean)
    return start_values


def _collect_draws(
    sampler: HierarchicalSampler, block_size: int, max_draw_count: int
) -> dict[str, HierarchicalDraws]:
    """Sample blocks of `block_size` draws, until the chains have converged or there are `max_draw_count`.

    Return the draws by parameter name. The participants' values are stored only at every `thinning`-th draw.
    """
    chain_count, pilot_count = sampler.loglik.shape[:2]
    thinning = max(block_size * chain_count * pilot_count // PARTICIPANT_DRAW_COUNT, 1)
    means: dict[str, list[FloatArray]] = {name: [] for name in sampler.states}
    precisions: dict[str, list[FloatArray]] = {name: [] for name in sampler.states}
    participant_values: dict[str, list[FloatArray]] = {name: [] for name in sampler.states}
    while True:
        for draw_index in range(block_size):
            sampler.run_sweep()
            for name, state in sampler.states.items():
                means[name].append(state.mean[:, :, 0])
                precisions[name].append(state.precision)
                if draw_index % thinning == 0:
                    participant_values[name].append(state.values)
        posterior = {
            name: HierarchicalDraws(
                mean=np.array(means[name]),
                covariance=np.asarray(np.linalg.inv(precisions[name]), float),
                participant_values=np.array(participant_values[name]),
                information=state.information.mean(axis=0),
            )
            for name, state in sampler.states.items()
        }
        if len(means["threshold"]) >= max_draw_count:
            return posterior
        if all(_has_converged(draws) for name, draws in posterior.items() if name != "lapse"):
            return posterior


def _has_converged(draws: HierarchicalDraws) -> bool:
    """Return whether R̂ < MAX_R_HAT for the means, SDs, and SDs of differences from the first condition."""
    variances = np.diagonal(draws.covariance, axis1=-2, axis2=-1)
    difference_variances = (variances + variances[..., :1] - 2 * draws.covariance[..., 0])[..., 1:]
    quantities = np.concatenate([draws.mean, variances**0.5, np.abs(difference_variances) ** 0.5], -1)
    return bool(compute_r_hat(quantities).max() < MAX_R_HAT)
