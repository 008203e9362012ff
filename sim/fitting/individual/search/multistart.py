"""The search for the global maximum of a likelihood with several local maxima."""

from operator import attrgetter

import numpy as np

from sim.core.arrays import FloatArray
from sim.fitting.individual.model.observer_model import ObserverModel
from sim.fitting.individual.model.trait_defaults import (
    ALTERNATIVE_STARTS,
    SENSORY_TRAIT_PREFIXES,
    OptionalMixtureComponent,
)
from sim.fitting.individual.search.optimizer import (
    EvaluatedPoint,
    LikelihoodObjective,
    NormalPrior,
    maximize_likelihood,
)
from sim.fitting.ranges import LOCATION_KEYS

START_COUNT = 12
STEPS_PER_ROUND = 3
MAX_ROUND_COUNT = 12  # for each start, after its first
TOLERANCE = 0.1  # in log likelihood
MAX_EXTRAPOLATED_STEPS = 5
MIN_START_DISTANCE = 0.15  # from the best point so far, in at least one coordinate
FIXING_PRECISION = 1e9  # of a prior that fixes a coordinate


def search_globally(
    parameter_names: list[str], objective: LikelihoodObjective, start_point: FloatArray
) -> EvaluatedPoint:
    """Maximize `objective` over the parameters named by `parameter_names`, in two stages.

    The first stage determines the sensory traits. The second keeps them and restarts from other values of the
    observer's beliefs, which have the local maxima. Points are [parameter] in the unit cube, and beliefs are
    all traits but those of the senses and the response.
    """
    dispersed_points = _generate_start_points(start_point)
    best = _run_multistart(
        objective, [start_point, _select_best_point(objective, dispersed_points)], best_value=-np.inf
    )

    restart_points = _list_alternative_starts(parameter_names, best.point, start_point)
    is_belief = np.array([not name.startswith(SENSORY_TRAIT_PREFIXES) for name in parameter_names])
    belief_points = np.where(is_belief, dispersed_points, best.point)
    distant_points = belief_points[abs(belief_points - best.point).max(axis=1) > MIN_START_DISTANCE]
    if len(distant_points):
        restart_points.append(_select_best_point(objective, distant_points))
    if not restart_points:
        return best
    return max(best, _run_multistart(objective, restart_points, best.value), key=attrgetter("value"))


def remove_unsupported_component(
    component: OptionalMixtureComponent,
    model: ObserverModel,
    objective: LikelihoodObjective,
    best: EvaluatedPoint,
) -> tuple[FloatArray, NormalPrior | None]:
    """Return the optimum without `component`, and a prior that holds its weight at the lower bound.

    `component` is an optional part of a mixture in the observer's beliefs, and `best` the optimum with it.
    Return the point of `best` and None if the component is not free, or improves the likelihood enough.
    """
    parameter_names = model.space.keys
    if component.weight_trait not in parameter_names or component.main_sd_trait not in parameter_names:
        return best.point, None
    weight_index = parameter_names.index(component.weight_trait)
    sd_index = parameter_names.index(component.main_sd_trait)
    start_point = best.point.copy()
    start_point[weight_index] = 0
    # If `component` had most of the weight, the fitted SD is that of a minor part: reset it to its start.
    if model.space.to_values(best.point)[weight_index] > 0.5:
        start_point[sd_index] = model.compute_start_point(group_index=0)[sd_index]
    precision = np.zeros((len(parameter_names), len(parameter_names)))
    precision[weight_index, weight_index] = FIXING_PRECISION
    fixing_prior = NormalPrior(start_point, precision)
    restricted_optimum = maximize_likelihood(
        objective._replace(prior=fixing_prior), start_point, 2 * STEPS_PER_ROUND, TOLERANCE
    )
    if restricted_optimum.value > best.value - component.min_improvement:
        return restricted_optimum.point, fixing_prior
    return best.point, None


def _run_multistart(
    objective: LikelihoodObjective, start_points: list[FloatArray], best_value: float
) -> EvaluatedPoint:
    """Maximize `objective` from each of `start_points` and return the best result.

    A start is abandoned when its value plus `MAX_EXTRAPOLATED_STEPS` times its last improvement is below
    `best_value`, or below the result of an earlier start.
    """
    results = [maximize_likelihood(objective, point, STEPS_PER_ROUND, TOLERANCE) for point in start_points]
    for index in np.argsort([-result.value for result in results]):
        result = results[index]
        for _ in range(MAX_ROUND_COUNT):
            extrapolated_value = result.value + MAX_EXTRAPOLATED_STEPS * result.last_improvement
            if result.last_improvement < TOLERANCE or extrapolated_value < best_value:
                break
            result = maximize_likelihood(objective, result.point, STEPS_PER_ROUND, TOLERANCE)
        results[index] = result
        best_value = max(best_value, result.value)
    return max(results, key=attrgetter("value"))


def _select_best_point(objective: LikelihoodObjective, points: FloatArray) -> FloatArray:
    """Return the first of `points` [point, parameter] with the highest value of `objective`."""
    return max(map(objective.evaluate_point, points), key=attrgetter("value")).point


def _list_alternative_starts(
    parameter_names: list[str], best_point: FloatArray, start_point: FloatArray
) -> list[FloatArray]:
    """Return `best_point` with the coordinates of each applicable alternative start that is far from it.

    Points are [parameter] in the order of `parameter_names`. A start overrides some coordinates, by name, and
    applies if its required trait is in `parameter_names`. The coordinates of `LOCATION_KEYS`, the traits that
    are positions on the stimulus scale, are reset to those of `start_point`.
    """
    points = []
    for required_trait, coordinates in ALTERNATIVE_STARTS:
        point = np.array(
            [coordinates.get(name, value) for name, value in zip(parameter_names, best_point, strict=True)]
        )
        if required_trait in parameter_names and abs(point - best_point).max() > MIN_START_DISTANCE:
            points.append(np.where(np.isin(parameter_names, LOCATION_KEYS), start_point, point))
    return points


def _generate_start_points(centre: FloatArray) -> FloatArray:
    """Return low-discrepancy points [point, parameter] from Roberts's sequence.

    They lie alternately about `centre`, and about its midpoint with the centre of the unit cube. From
    scipy's Halton points, the search ended 1.4 and 2.3 below the maximum log likelihood for two of the 11
    participants of Acerbi et al. (2018); from these points it ends within 0.21 for all of them.
    """
    dimension = len(centre)
    golden_ratio = 2.0  # generalized: it converges to the root of x^(dimension + 1) = x + 1
    for _ in range(20):  # fixed-point iterations
        golden_ratio = (1 + golden_ratio) ** (1 / (dimension + 1))
    # Every seventh element of the sequence.
    sequence_indices = np.arange(1, START_COUNT + 1)[:, None] * 7
    unit_points = (sequence_indices * golden_ratio ** -np.arange(1.0, dimension + 1)) % 1
    centres = np.where(np.arange(START_COUNT)[:, None] % 2, centre, (centre + 0.5) / 2)
    # The side of the box in which each point lies grows from 0.2 to 0.5. Points stay 0.02 from the bounds.
    widths = np.linspace(0.2, 0.5, START_COUNT)[:, None]
    return np.asarray((centres + (unit_points - 0.5) * widths).clip(0.02, 0.98))
