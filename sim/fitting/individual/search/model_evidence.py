"""The Occam factor, which converts a maximum likelihood to the evidence under a uniform prior."""

import math

import numpy as np
from scipy.special import logsumexp

from sim.core.arrays import BoolArray, FloatArray
from sim.fitting.individual.model.observer_model import ObserverModel
from sim.fitting.individual.search.optimizer import EvaluatedPoint, LikelihoodObjective
from sim.fitting.parameter_space import UNIFORM_PRIOR_PRECISION

# A parameter is unidentified if its 95% interval spans this ratio or this fraction of its range.
MAX_INTERVAL_RATIO = 20
MAX_INTERVAL_FRACTION = 0.5
INTERVAL_WIDTH_IN_SDS = 3.92
MAX_LAPLACE_SD = 0.05  # as a fraction of the range: a less precise parameter is integrated numerically
SLICE_NODE_COUNT = 2001
# Log likelihoods, relative to the maximum:
MIN_PLAUSIBLE_LOG_RATIO = -2
SLICE_STOP_LOG_RATIO = -5
MIN_LOG_RATIO = -50


def compute_occam_factor(
    model: ObserverModel, objective: LikelihoodObjective, optimum: EvaluatedPoint, information: FloatArray
) -> tuple[float, list[str]]:
    """Return the log of the Occam factor, and the names of the parameters that the trials do not identify.

    The factor is the fraction of the unit cube that fits as well as `optimum`. It is Laplace's approximation,
    corrected by numerical integration along each parameter that is imprecise or near a bound. `information`
    [parameter, parameter] is the Fisher information at `optimum`.
    """
    parameter_names = model.space.keys
    # Adding 2π to the diagonal of `information` limits the factor of an unconstrained parameter to 1.
    log_factor = -0.5 * np.linalg.slogdet(np.eye(len(parameter_names)) + information / (2 * math.pi))[1]
    conditional_sds = 1 / np.sqrt(np.diag(information) + 2 * math.pi)
    distances_to_bound = np.minimum(optimum.point, 1 - optimum.point)
    is_unidentified = _find_unidentified_parameters(model, optimum.point, information)
    needs_integration = (conditional_sds > MAX_LAPLACE_SD) | (distances_to_bound < 2 * conditional_sds)
    for index in np.flatnonzero(needs_integration).tolist():
        sd = conditional_sds[index]
        first_step = min(1.5 * sd, 0.1)  # as a fraction of the parameter's range
        log_ratios = _interpolate_likelihood_slice(objective, optimum, index, first_step)
        # Replace the Gaussian integral along this parameter with the mean likelihood ratio over its range.
        log_factor += logsumexp(log_ratios, b=1 / len(log_ratios)) - math.log(math.sqrt(2 * math.pi) * sd)
        are_both_bounds_plausible = min(log_ratios[0], log_ratios[-1]) > MIN_PLAUSIBLE_LOG_RATIO
        if model.may_be_zero(parameter_names[index]) and are_both_bounds_plausible:
            is_unidentified[index] = True
    return float(log_factor), [parameter_names[index] for index in np.flatnonzero(is_unidentified)]


def _find_unidentified_parameters(
    model: ObserverModel, point: FloatArray, information: FloatArray
) -> BoolArray:
    """Return which parameters are at a bound or have a wide interval under Laplace's approximation.

    A parameter that may be 0 counts only at its upper bound, since any negligible value is equivalent to 0.
    `point` [parameter] is the optimum, with the bounds at 0 and 1, and `information` is the Fisher
    information there.
    """
    space = model.space
    covariance = np.linalg.inv(information + UNIFORM_PRIOR_PRECISION * np.eye(len(point)))
    interval_widths = INTERVAL_WIDTH_IN_SDS * np.sqrt(np.diag(covariance))
    max_widths = np.where(space.is_log_scaled, math.log(MAX_INTERVAL_RATIO) / space.scaled_widths, 1)
    is_imprecise = interval_widths > max_widths.clip(max=MAX_INTERVAL_FRACTION)
    excludes_zero = np.array([not model.may_be_zero(name) for name in space.keys], bool)
    return np.asarray((excludes_zero & (is_imprecise | (point == 0))) | (point == 1))


def _interpolate_likelihood_slice(
    objective: LikelihoodObjective, optimum: EvaluatedPoint, parameter_index: int, first_step: float
) -> FloatArray:
    """Return the log likelihood relative to `optimum`, as one coordinate runs evenly from 0 to 1.

    The likelihood is evaluated to each side at distances that double from `first_step`, until it is
    negligible or the range ends. Between those points it is interpolated; beyond them it is `MIN_LOG_RATIO`.
    """
    log_ratios = {optimum.point[parameter_index]: 0.0}  # by the parameter's coordinate
    for step, bound in ((-first_step, 0), (first_step, 1)):
        point = optimum.point.copy()
        log_ratio = 0.0
        while log_ratio > SLICE_STOP_LOG_RATIO and point[parameter_index] != bound:
            point[parameter_index] = np.clip(optimum.point[parameter_index] + step, 0, 1)
            log_ratio = max(objective.evaluate_point(point).value - optimum.value, MIN_LOG_RATIO)
            log_ratios[point[parameter_index]] = log_ratio
            step *= 2
    knots = sorted(log_ratios)
    knot_values = [log_ratios[knot] for knot in knots]
    return np.interp(
        np.linspace(0, 1, SLICE_NODE_COUNT), knots, knot_values, left=MIN_LOG_RATIO, right=MIN_LOG_RATIO
    )
