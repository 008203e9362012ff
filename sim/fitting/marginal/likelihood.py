"""The exact likelihood of discrimination trials, with each participant's traits integrated out."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp, ndtri, softmax
from scipy.stats import qmc

from sim.core.arrays import FloatArray
from sim.core.errors import InputError
from sim.fitting.effects.search_space import EffectSpace
from sim.fitting.study_data import StudyLogs, list_psychometric_models
from sim.introspection.usage import get_used_participant_keys
from sim.participants.population import Population
from sim.scenario.population_values import build_correlation_matrix
from sim.scenario.schema import Scenario
from sim.simulation.participants import ParticipantId, simulate_participant

TABULATED_Z_SCORES = np.linspace(-4, 4, 161)  # at which a distribution's quantiles are computed
MAX_VARYING_TRAITS = 6  # in more dimensions, a few thousand nodes are too sparse
MAX_HIT_RATE_COUNT = 20_000_000  # nodes times levels
MIN_PROBABILITY = 1e-12  # of either response
MIN_EIGENVALUE = 0.005  # of the correlations between the coordinates' effects on the hit rates


class _GroupEvaluation(NamedTuple):
    """The likelihood of one group at every node."""

    log_likelihoods: FloatArray  # [participant, node]
    hit_rates: list[FloatArray]  # of each curve: [node, level]


class MarginalLikelihood:
    """Averages each participant's likelihood over quasi-random nodes, which are the same at every point."""

    def __init__(self, scenario: Scenario, space: EffectSpace, study: StudyLogs) -> None:
        """Count the responses in `study`, and prepare the integration over the traits that vary.

        `space` has the scenario keys (dotted paths) to fit, with their search ranges. A node is one
        quasi-random participant: a normal score for each varying trait. A curve has one condition's hits and
        trials [participant, level].
        """
        self.space = space
        self.varying_traits = _list_varying_traits(scenario)
        # Every evaluation would validate these sections again, and the likelihood does not need them.
        self.scenario = scenario.model_copy(update={"expect": [], "analysis": [], "calibrate": {}})
        self.curves_by_group = []
        for model, records in zip(list_psychometric_models(scenario), study, strict=True):
            self.curves_by_group.append(model.count_responses([record.log for record in records]))
        self.nodes = _generate_normal_nodes(len(self.varying_traits))
        self._quantile_cache: dict[str, FloatArray] = {}
        level_count = sum(len(curve.levels) for curves in self.curves_by_group for curve in curves)
        if level_count * len(self.nodes) > MAX_HIT_RATE_COUNT:
            raise InputError(
                f"{level_count:,} different levels are past the limit of "
                f"{MAX_HIT_RATE_COUNT // len(self.nodes):,} for this fit; round them"
            )

    def compute_log_likelihoods(self, point: FloatArray) -> FloatArray:
        """Return the marginal log likelihood of each participant at `point`.

        `point` gives the free parameters, each scaled to 0 to 1 over its search range. The likelihood is
        averaged over the nodes, which are quasi-random draws of a participant's traits.
        """
        node_log_likelihoods = np.vstack([group.log_likelihoods for group in self._evaluate_groups(point)])
        return np.asarray(logsumexp(node_log_likelihoods, axis=1, b=1 / len(self.nodes)))

    def compute_negative_log_likelihood(self, point: FloatArray) -> float:
        """Return the negative log likelihood of the whole study at `point`."""
        return -float(self.compute_log_likelihoods(point).sum())

    def predict_participants(
        self, point: FloatArray, participant_names: Sequence[str]
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return each participant's posterior mean traits, and their observed and fitted hit rates.

        `point` gives the free parameters, each scaled to 0 to 1 over its search range, and
        `participant_names` has the participants of all groups in order. Both results are means over the nodes
        (quasi-random draws of the traits), weighted by their likelihood.
        """
        populations = self.space.build_scenario(self.scenario, point).populations
        groups = zip(populations, self.curves_by_group, self._evaluate_groups(point), strict=True)
        trait_tables = []
        hit_rate_tables = []
        group_start = 0
        for population, curves, evaluation in groups:
            node_weights = softmax(evaluation.log_likelihoods, axis=1)
            node_traits = self._compute_node_traits(population)
            means = {trait: (node_weights * node_traits[trait]).sum(axis=1) for trait in self.varying_traits}
            trait_tables.append(pd.DataFrame(means, index=range(len(node_weights))))
            for curve, hit_rates in zip(curves, evaluation.hit_rates, strict=True):
                has_trials = curve.totals != 0
                participant_indices, level_indices = np.nonzero(has_trials)
                columns = {
                    "participant": np.array(participant_names)[group_start + participant_indices],
                    "condition": curve.condition,
                    "level": curve.levels[level_indices],
                    "trials": curve.totals[has_trials].astype(int),
                    "observed": curve.hits[has_trials] / curve.totals[has_trials],
                    "fitted": (node_weights @ hit_rates)[has_trials],
                }
                hit_rate_tables.append(pd.DataFrame(columns))
            group_start += len(node_weights)
        return pd.concat(trait_tables, ignore_index=True), pd.concat(hit_rate_tables, ignore_index=True)

    def _evaluate_groups(self, point: FloatArray) -> list[_GroupEvaluation]:
        """Return the binomial log likelihoods and the hit rates of each group at `point`.

        `point` gives the free parameters, each scaled to 0 to 1 over its search range. Log likelihoods are
        [participant, node], and each condition's hit rates [node, level], where a node is a quasi-random draw
        of a participant's traits.
        """
        scenario = self.space.build_scenario(self.scenario, point)
        groups = zip(
            list_psychometric_models(scenario), scenario.populations, self.curves_by_group, strict=True
        )
        evaluations = []
        for model, population, curves in groups:
            node_traits = self._compute_node_traits(population)
            hit_rates_by_curve = []
            log_likelihoods_by_curve = []
            for curve in curves:
                hit_rates = model.compute_hit_rates(curve, population, node_traits)
                hit_rates = hit_rates.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
                hit_rates = np.broadcast_to(hit_rates, (len(self.nodes), hit_rates.shape[1]))
                hit_rates_by_curve.append(hit_rates)
                misses = curve.totals - curve.hits
                log_likelihoods_by_curve.append(
                    curve.hits @ np.log(hit_rates).T + misses @ np.log1p(-hit_rates).T
                )
            evaluations.append(_GroupEvaluation(np.sum(log_likelihoods_by_curve, axis=0), hit_rates_by_curve))
        return evaluations

    def _compute_node_traits(self, population: Population) -> dict[str, FloatArray]:
        """Return each trait's values [node]; a trait that is constant in `population` is a scalar.

        A node is a quasi-random participant, with an independent normal score for each varying trait. The
        scores are correlated, and then mapped to the quantiles of each trait's distribution.
        """
        traits: dict[str, Any] = population.compute_quantile_traits(0)  # the medians
        correlations = build_correlation_matrix(population, self.varying_traits)
        # The small diagonal term allows the factorization of a singular matrix.
        correlation_root = np.linalg.cholesky(correlations + 1e-9 * np.eye(len(self.varying_traits)))
        for trait, z_scores in zip(self.varying_traits, correlation_root @ self.nodes.T, strict=True):
            distribution, limits = population.declared_parameters[trait]
            if isinstance(distribution, float):  # it varies in another group
                continue
            cache_key = f"{trait}{distribution!r}"
            if cache_key not in self._quantile_cache:
                quantiles = [distribution.compute_quantile(z, limits) for z in TABULATED_Z_SCORES.tolist()]
                self._quantile_cache[cache_key] = np.array(quantiles)
            traits[trait] = np.interp(z_scores, TABULATED_Z_SCORES, self._quantile_cache[cache_key])
        return traits


def _generate_normal_nodes(dimension: int) -> FloatArray:
    """Return quasi-random standard normal nodes [node, dimension]; one node if `dimension` is 0."""
    if not dimension:
        return np.zeros((1, 0))
    log2_node_count = 6 + dimension  # 128 nodes in one dimension, and twice as many for each further one
    return np.asarray(ndtri(qmc.Sobol(dimension, seed=0).random_base2(log2_node_count)))


def _list_varying_traits(scenario: Scenario) -> list[str]:
    """Return the traits that the simulation uses and that have a distribution in some group."""
    traits = []
    for population in scenario.populations:
        for trait, (distribution, _limits) in population.declared_parameters.items():
            if not isinstance(distribution, float):  # a float is a constant
                traits.append(trait)
    return [trait for trait in dict.fromkeys(traits) if trait in get_used_participant_keys(scenario)]


def get_intractability_reason(scenario: Scenario, space: EffectSpace) -> str | None:
    """Return why the marginal likelihood of `scenario` cannot be maximized, or None if it can.

    `space` has the scenario keys to fit (dotted paths such as `participant.lapse`) and their search ranges.
    The likelihood needs hit rates in closed form, few traits to integrate over, and a single optimum: if a
    change in one parameter can compensate for another, the maximum is a ridge.
    """
    # Only participant parameters and the noise that the protocol adds to a cue's display (a key with
    # `.noise.`) can be fitted here. Any other key is taken to change which trials are presented.
    if not all(
        scenario_key.startswith("participant.") or ".noise." in scenario_key for scenario_key in space.keys
    ):
        return "a key changes the design"
    # Set each parameter to 55-65% of its range: just off centre, so that none is 0 even in a symmetric range.
    off_centre_point = np.linspace(0.55, 0.65, len(space.start_point))
    off_centre_scenario = space.build_scenario(scenario, off_centre_point)
    groups = zip(list_psychometric_models(off_centre_scenario), off_centre_scenario.populations, strict=True)
    if not all(model.is_exact(population) for model, population in groups):
        return "the hit rates have no closed form"
    if len(_list_varying_traits(scenario)) > MAX_VARYING_TRAITS:
        return f"more than {MAX_VARYING_TRAITS} traits vary between participants"
    if not _is_identified(scenario, space):
        return "the keys trade off against each other"
    return None


def _is_identified(scenario: Scenario, space: EffectSpace) -> bool:
    """Return whether the coordinates of `space` have linearly independent effects on the hit rates.

    Each coordinate is a free parameter, scaled to 0 to 1. The effects are finite differences near the start
    point, for a participant with median traits. One simulated participant of each group supplies the stimulus
    levels.
    """
    curves_by_group = []
    for group_index, model in enumerate(list_psychometric_models(scenario)):
        simulation = simulate_participant(scenario, ParticipantId(group_index))
        curves_by_group.append(model.count_responses([simulation.log]))

    def compute_median_hit_rates(point: FloatArray) -> FloatArray:
        """Return the hit rates at every level of every curve, for each group's median traits at `point`."""
        variant = space.build_scenario(scenario, point)
        groups = zip(list_psychometric_models(variant), variant.populations, curves_by_group, strict=True)
        hit_rates = []
        for model, population, curves in groups:
            medians = population.compute_quantile_traits(0)
            traits = {trait: np.array([median]) for trait, median in medians.items()}
            hit_rates += [model.compute_hit_rates(curve, population, traits).ravel() for curve in curves]
        return np.concatenate(hit_rates)

    dimension = len(space.start_point)
    # Shift each coordinate by a different small amount, and stay clear of the bounds of the unit cube.
    asymmetric_point = (space.start_point + np.linspace(0.01, 0.03, dimension)).clip(0.05, 0.95)
    steps = 1e-6 * np.eye(dimension)  # a row for each coordinate
    hit_rate_changes = np.array([compute_median_hit_rates(asymmetric_point + step) for step in steps])
    hit_rate_changes -= compute_median_hit_rates(asymmetric_point)
    norms = np.linalg.norm(hit_rate_changes, axis=1)
    has_effect = norms > 1e-12  # an SD between participants does not move the median
    directions = hit_rate_changes[has_effect] / norms[has_effect, None]
    # An eigenvalue near 0 means that some combination of the coordinates leaves the hit rates unchanged.
    return bool(np.linalg.eigvalsh(directions @ directions.T).min(initial=1) > MIN_EIGENVALUE)
