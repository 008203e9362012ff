"""Maximization, in the unit cube, of a log likelihood that is a sum over trials.

Steps follow Berndt, Hall, Hall & Hausman (1974), who approximate the Hessian by the outer product of the
trials' scores, and then BFGS near the maximum. The result is deterministic.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sim.core.arrays import FloatArray

FINITE_DIFFERENCE_STEP = 1e-4
MAX_COORDINATE_STEP = 0.2
MAX_BFGS_IMPROVEMENT = 1.0  # in log likelihood: BFGS replaces BHHH after a step that improves less
DAMPING = 1.0  # added to the diagonal of the BHHH Hessian
MAX_LINE_SEARCH_EVALUATIONS = 5


class NormalPrior(NamedTuple):
    """A multivariate normal prior on the point."""

    mean: FloatArray
    precision: FloatArray

    def compute_log_density(self, point: FloatArray) -> float:
        """Return the log density at `point`, up to a constant."""
        return float(-0.5 * (point - self.mean) @ self.precision @ (point - self.mean))


class EvaluatedPoint(NamedTuple):
    """A point in the unit cube, with the objective's value there."""

    value: float
    point: FloatArray
    row_log_likelihoods: FloatArray
    last_improvement: float = np.inf  # in `value`, by the step that led to `point`


class LikelihoodObjective(NamedTuple):
    """A weighted sum of log likelihoods, plus the log density of `prior` if there is one."""

    compute_row_log_likelihoods: Callable[[FloatArray], FloatArray]  # from a point to [row]
    row_counts: FloatArray
    prior: NormalPrior | None = None

    def evaluate_point(self, point: FloatArray) -> EvaluatedPoint:
        """Evaluate the objective at `point`. A value that is not finite becomes -inf."""
        row_log_likelihoods = self.compute_row_log_likelihoods(point)
        value = float(self.row_counts @ row_log_likelihoods)
        if self.prior:
            value += self.prior.compute_log_density(point)
        return EvaluatedPoint(value if np.isfinite(value) else -np.inf, point, row_log_likelihoods)

    def compute_scores(self, evaluation: EvaluatedPoint) -> FloatArray:
        """Return the gradient [parameter, row] of each row's log likelihood, by finite differences.

        A row is a distinct combination of a trial and its response. The step is backward at the upper bound,
        1.
        """
        is_at_upper_bound = evaluation.point > 1 - FINITE_DIFFERENCE_STEP
        steps = np.where(is_at_upper_bound, -FINITE_DIFFERENCE_STEP, FINITE_DIFFERENCE_STEP)
        shifted_log_likelihoods = np.array(
            [self.compute_row_log_likelihoods(evaluation.point + step) for step in np.diag(steps)]
        )
        return np.nan_to_num((shifted_log_likelihoods - evaluation.row_log_likelihoods) / steps[:, None])

    def compute_gradient_and_information(self, evaluation: EvaluatedPoint) -> tuple[FloatArray, FloatArray]:
        """Return the gradient and the empirical Fisher information of the likelihood, without the prior."""
        scores = self.compute_scores(evaluation)
        return scores @ self.row_counts, scores * self.row_counts @ scores.T


class _Iterate(NamedTuple):
    """The quadratic model of the objective from which a step was taken."""

    point: FloatArray
    gradient: FloatArray
    hessian: FloatArray  # negated, and so positive definite


def maximize_likelihood(
    objective: LikelihoodObjective, start_point: FloatArray, max_steps: int, tolerance: float
) -> EvaluatedPoint:
    """Maximize `objective` in the unit cube by quasi-Newton steps from `start_point`; return the last point.

    A BHHH step uses the Fisher information as the negated Hessian; after a small improvement, a BFGS update
    replaces it. Stop when a BHHH step improves the value by less than `tolerance`, or after `max_steps`.
    """
    current = objective.evaluate_point(start_point)
    improvement = np.inf
    previous: _Iterate | None = None
    for _ in range(max_steps):
        gradient, information = objective.compute_gradient_and_information(current)
        if prior := objective.prior:
            gradient = gradient - prior.precision @ (current.point - prior.mean)
            information = information + prior.precision
        uses_bfgs = tolerance <= improvement < MAX_BFGS_IMPROVEMENT
        if previous is not None and uses_bfgs:
            hessian = _update_bfgs(
                previous.hessian, current.point - previous.point, previous.gradient - gradient
            )
        else:
            hessian = information + DAMPING * np.eye(len(start_point))
        previous = _Iterate(current.point, gradient, hessian)
        step = _compute_bounded_newton_step(hessian, gradient, current.point)
        successor = _run_line_search(objective, current, gradient, step)
        improvement = successor.value - current.value
        current = successor
        if improvement < tolerance and not uses_bfgs:  # a poor BFGS Hessian can also give a small step
            break
    return current._replace(last_improvement=improvement)


def _update_bfgs(hessian: FloatArray, step: FloatArray, gradient_decrease: FloatArray) -> FloatArray:
    """Return the BFGS update of the negated `hessian`. Powell's damping keeps it positive definite.

    `step` is the last change in the point, and `gradient_decrease` the gradient before it minus that after.
    """
    predicted_decrease = hessian @ step
    predicted_curvature = step @ predicted_decrease
    observed_curvature = step @ gradient_decrease
    # Blend in the prediction so that the curvature along `step` is at least 0.2 of the predicted one.
    if observed_curvature < 0.2 * predicted_curvature:
        weight = 0.8 * predicted_curvature / (predicted_curvature - observed_curvature)
        gradient_decrease = weight * gradient_decrease + (1 - weight) * predicted_decrease
    return np.asarray(
        hessian
        - np.outer(predicted_decrease, predicted_decrease) / predicted_curvature
        + np.outer(gradient_decrease, gradient_decrease) / (step @ gradient_decrease)
    )


def _compute_bounded_newton_step(hessian: FloatArray, gradient: FloatArray, point: FloatArray) -> FloatArray:
    """Return Newton's step within the unit cube and `MAX_COORDINATE_STEP`, by an active-set method.

    `hessian` is negated, and so positive definite. A coordinate that reaches its bound is held there, and the
    step of the others is solved again. `max_lengths` are the multiples of `direction` that reach each bound.
    """
    min_step = np.maximum(-point, -MAX_COORDINATE_STEP)
    max_step = np.minimum(1 - point, MAX_COORDINATE_STEP)
    is_free = ~((point <= 0) & (gradient < 0) | (point >= 1) & (gradient > 0))
    step = np.zeros(len(point))
    while is_free.any():
        direction = np.zeros(len(point))
        remaining_gradient = gradient - hessian @ step
        direction[is_free] = np.linalg.solve(hessian[np.ix_(is_free, is_free)], remaining_gradient[is_free])
        distances_to_bound = np.where(direction > 0, max_step, min_step) - step
        max_lengths = np.divide(
            distances_to_bound, direction, out=np.full(len(point), np.inf), where=direction != 0
        )
        step += min(max_lengths.min(), 1) * direction
        if max_lengths.min() >= 1:
            break
        is_free[max_lengths.argmin()] = False
    return step


def _run_line_search(
    objective: LikelihoodObjective, start: EvaluatedPoint, gradient: FloatArray, step: FloatArray
) -> EvaluatedPoint:
    """Return the best of `start` and a few multiples of `step` from it.

    Each multiple maximizes the parabola through `start`, with its `gradient`, and the previous candidate.
    """
    directional_derivative = float(gradient @ step)
    if not directional_derivative > 0:
        return start
    best = start
    step_length = 1.0
    for _ in range(MAX_LINE_SEARCH_EVALUATIONS):
        candidate = objective.evaluate_point((start.point + step_length * step).clip(0, 1))
        if candidate.value > best.value:
            best = candidate
        elif best is not start:
            break
        linear_improvement = directional_derivative * step_length
        quadratic_term = linear_improvement - (candidate.value - start.value)
        # The parabola's maximum as a multiple of `step_length`, from 0.1 to 3; 1e-300 keeps the divisor
        # positive.
        length_factor = np.clip(linear_improvement / max(2 * float(quadratic_term), 1e-300), 0.1, 3)
        if best is candidate and 0.65 < length_factor < 1.5:  # already near that maximum
            break
        step_length *= length_factor
    return best
