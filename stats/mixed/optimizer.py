"""Minimization of a mixed model's deviance."""

from collections.abc import Callable
from math import sqrt
from typing import NamedTuple

import numpy as np

from sim.core.arrays import FloatArray
from sim.core.errors import InputError

DEVIANCE_TOLERANCE = 1e-9
"""The decrease in deviance below which the minimization has converged."""
RESTART_TOLERANCE = 100 * DEVIANCE_TOLERANCE
"""Twice the predicted decrease in deviance below which BFGS is not run again."""
FIT_TOLERANCE = 2 * sqrt(RESTART_TOLERANCE / 2)
"""The largest distance between two converged fits of the same data, in standard errors."""
RELATIVE_DIFFERENCE_STEP = 1e-5
MAX_RESTARTS = 20
MAX_BFGS_ITERATIONS = 200
MAX_BACKTRACKS = 15

type DevianceFunction = Callable[[FloatArray], tuple[float, FloatArray]]
"""A function from parameters to the deviance and its gradient."""


class MixedFitError(InputError):
    """The data do not determine the estimates of a mixed model."""

    @classmethod
    def from_cause(cls, cause: str) -> MixedFitError:
        """Build the error, with a message that ends in `cause`."""
        return cls(f"the mixed model could not be fitted: {cause}")


class _Iterate(NamedTuple):
    """A parameter vector, with the deviance and its gradient there."""

    parameters: FloatArray
    deviance: float
    gradient: FloatArray


def minimize_deviance(objective: DevianceFunction, start: FloatArray) -> tuple[FloatArray, float, FloatArray]:
    """Return the parameters and the deviance at a local minimum, and the inverse Hessian there.

    BFGS is restarted from a finite-difference Hessian until that Hessian confirms the minimum.
    """
    current = _Iterate(start, *objective(start))
    for _ in range(MAX_RESTARTS):
        parameters, deviance, gradient = current
        scales = np.hypot(parameters, 1)
        hessian = compute_forward_differences(lambda point: objective(point)[1], parameters, gradient)
        scaled_hessian = hessian * np.outer(scales, scales)
        if not np.isfinite(deviance + scaled_hessian.sum()):
            break
        eigenvalues, directions = np.linalg.eigh((scaled_hessian + scaled_hessian.T) / 2)
        directions *= scales[:, None]
        # Absolute eigenvalues with a lower limit make the inverse positive definite.
        inverse_hessian = directions / np.maximum(np.abs(eigenvalues), 1e-7) @ directions.T
        if gradient @ inverse_hessian @ gradient > RESTART_TOLERANCE:
            current = _run_bfgs(objective, current, inverse_hessian)
        elif eigenvalues[0] < -1e-3:  # a saddle point, as where an SD is 0 but its estimate is not
            current = _search_line(objective, current, directions[:, 0])
        if deviance - current.deviance < DEVIANCE_TOLERANCE:
            if current.gradient @ inverse_hessian @ current.gradient > 1e-4:  # stalled away from a minimum
                break
            return current.parameters, current.deviance, inverse_hessian
    raise MixedFitError.from_cause("its likelihood has no clear maximum; try fewer terms")


def compute_forward_differences(
    function: Callable[[FloatArray], FloatArray], parameters: FloatArray, value: FloatArray
) -> FloatArray:
    """Return the derivatives [parameter, ...] of `function`, whose result at `parameters` is `value`."""
    # Each step is proportional to its parameter; the 0.1 keeps it above 0 for a parameter near 0.
    steps = RELATIVE_DIFFERENCE_STEP * np.hypot(parameters, 0.1)
    points = parameters + np.diag(steps)
    return np.array([(function(point) - value) / step for point, step in zip(points, steps, strict=True)])


def _run_bfgs(objective: DevianceFunction, current: _Iterate, inverse_hessian: FloatArray) -> _Iterate:
    """Run BFGS from `current` and `inverse_hessian`, and return the last iterate.

    One evaluation of the deviance is so cheap that scipy's overhead is significant. In the cases of
    benchmarks/mixed_models.py, `power` included, its L-BFGS-B took 15 to 33% more processor time, with or
    without `inverse_hessian` as a preconditioner, and its BFGS 28 to 51% more.
    """
    for _ in range(MAX_BFGS_ITERATIONS):
        newton_step = -inverse_hessian.dot(current.gradient)
        if -newton_step.dot(current.gradient) < DEVIANCE_TOLERANCE:
            break
        candidate = _search_line(objective, current, newton_step)
        if not candidate.deviance < current.deviance:
            break
        step = candidate.parameters - current.parameters
        gradient_change = candidate.gradient - current.gradient
        curvature = step.dot(gradient_change)
        if curvature > 0:
            predicted_step = inverse_hessian.dot(gradient_change)
            step_weight = (curvature + gradient_change.dot(predicted_step)) / (2 * curvature)
            half_update = step[:, None] * ((step_weight * step - predicted_step) / curvature)
            inverse_hessian = inverse_hessian + half_update + half_update.T
        else:  # the deviance is concave along the step, so lengthen the next one
            inverse_hessian = 2 * inverse_hessian
        current = candidate
    return current


def _search_line(objective: DevianceFunction, start: _Iterate, step: FloatArray) -> _Iterate:
    """Shorten `step` until it meets Armijo's condition, and return that point; or `start` if none does."""
    # Limit the step's length to half of √(1 + |parameters|²).
    max_fraction = ((1 + start.parameters.dot(start.parameters)) / step.dot(step)) ** 0.5 / 2
    step = step * min(1, max_fraction)
    for _ in range(MAX_BACKTRACKS):
        parameters = start.parameters + step
        deviance, gradient = objective(parameters)
        # Armijo's condition: the decrease is at least 1e-4 of that which the gradient predicts.
        if deviance < start.deviance + 1e-4 * min(step.dot(start.gradient), 0):
            return _Iterate(parameters, deviance, gradient)
        step = step / 3
    return start
