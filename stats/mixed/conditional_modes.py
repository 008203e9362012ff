"""The conditional modes u of a mixed model's random effects. sparse_cholesky.py defines the notation."""

import math

import numpy as np

from sim.core.arrays import FloatArray, IntArray
from sim.core.jit import jit, jit_no_alloc
from sim.stats.mixed.sparse_cholesky import SparsityPattern, factorize_system, invert_system, solve_system

MAX_NEWTON_ITERATIONS = 200


@jit
def solve_penalized_least_squares(
    pattern: SparsityPattern,
    scaled_z: FloatArray,
    weights: FloatArray,
    columns: FloatArray,
    modes: FloatArray,
    solved_z: FloatArray,
) -> float:
    """Regress each of `columns` [column, row] on the random effects by ridge regression; return log |A|.

    `scaled_z` [row, effect] is ZΛ, the random effects' model matrix times the root of their covariance;
    `pattern` locates its entries; and A = Λ'Z'WZΛ + I, with the row `weights` W. `columns` is overwritten
    with the residuals. Two outputs must start as zeros: `modes` [column, mode] gets the coefficients, one per
    random effect and level of its grouping, and `solved_z` [row, effect] gets ZΛA⁻¹.
    This is Eq. 16 of Bates et al. (2015).
    """
    mode_indices, _, _, entry_rows = pattern
    cholesky_factor = np.zeros(len(entry_rows))
    weighted_column = np.zeros(len(weights))
    factorize_system(pattern, scaled_z, weights, cholesky_factor)
    for column in range(len(columns)):
        column_modes = modes[column]
        for row in range(len(weights)):
            weighted_column[row] = weights[row] * columns[column, row]
        solve_system(pattern, cholesky_factor, scaled_z, weighted_column, column_modes)
        for row in range(len(weights)):
            columns[column, row] -= _compute_row_product(mode_indices, scaled_z, row, column_modes)
    return invert_system(pattern, cholesky_factor, scaled_z, np.zeros(len(cholesky_factor)), solved_z)


@jit
def compute_laplace_deviance(
    pattern: SparsityPattern,
    scaled_z: FloatArray,
    fixed_eta: FloatArray,
    hit_rates: FloatArray,
    trial_counts: FloatArray,
    is_probit: bool,
    modes: FloatArray,
    z_gradient: FloatArray,
) -> tuple[float, FloatArray, FloatArray]:
    """Return Laplace's deviance, its gradient by `fixed_eta`, and each row's expected information.

    The model is binomial, with `hit_rates` and `trial_counts` [row]. `fixed_eta` [row] is the fixed part of
    the linear predictor η. `scaled_z` [row, effect] is ZΛ, the random effects' model matrix times the root of
    their covariance, and A = Λ'Z'WZΛ + I. `modes` holds each standardized random effect at each level of its
    grouping; Newton's method moves it in place to the most probable values (the conditional modes). If that
    does not converge, the deviance is infinite. `z_gradient` must start as zeros, and is filled with the
    gradient by `scaled_z`.
    """
    mode_indices, _, _, entry_rows = pattern
    row_count = len(hit_rates)
    scores = np.zeros(row_count)
    observed_weights = np.zeros(row_count)
    expected_weights = np.zeros(row_count)
    weight_derivatives = np.zeros(row_count)  # of the expected weights, by η
    cholesky_factor = np.zeros(len(entry_rows))
    newton_step = np.zeros(len(modes))
    step_fraction = 1.0
    previous_deviance = math.inf
    for _ in range(MAX_NEWTON_ITERATIONS):
        deviance = 0.0
        for mode_index in range(len(modes)):
            deviance += modes[mode_index] * modes[mode_index]
        for row in range(row_count):
            eta = fixed_eta[row] + _compute_row_product(mode_indices, scaled_z, row, modes)
            loglik, score, observed_information, expected_information, information_derivative = (
                _evaluate_binomial_trial(eta, hit_rates[row], is_probit)
            )
            trial_count = trial_counts[row]
            deviance -= 2 * trial_count * loglik
            scores[row] = trial_count * score
            observed_weights[row] = trial_count * observed_information
            expected_weights[row] = trial_count * expected_information
            weight_derivatives[row] = trial_count * information_derivative
        if deviance > previous_deviance * (1 + 1e-10) + 1e-10:  # worse beyond rounding: halve the last step
            step_fraction /= 2
            for mode_index in range(len(modes)):
                modes[mode_index] -= step_fraction * newton_step[mode_index]
            continue
        previous_deviance = deviance
        step_fraction = 1.0
        factorize_system(pattern, scaled_z, observed_weights, cholesky_factor)
        for mode_index in range(len(modes)):
            newton_step[mode_index] = -modes[mode_index]
        # This completes the step, and returns the predicted decrease in deviance; stop if that is negligible.
        if solve_system(pattern, cholesky_factor, scaled_z, scores, newton_step) < 1e-19 * (1 + deviance):
            break
        for mode_index in range(len(modes)):
            modes[mode_index] += newton_step[mode_index]
    else:  # no convergence
        return math.inf, scores, expected_weights

    # As in glmer, the determinant has the expected information, which differs from the observed for a probit.
    expected_factor = np.zeros(len(cholesky_factor))
    factorize_system(pattern, scaled_z, expected_weights, expected_factor)
    solved_z = z_gradient  # each entry is overwritten with the gradient below
    deviance += invert_system(pattern, expected_factor, scaled_z, np.zeros(len(cholesky_factor)), solved_z)
    determinant_gradient = np.zeros(row_count)  # of log |A| by η, at fixed modes
    for row in range(row_count):
        leverage = 0.0
        for effect in range(scaled_z.shape[1]):
            leverage += scaled_z[row, effect] * solved_z[row, effect]
        determinant_gradient[row] = weight_derivatives[row] * leverage
    adjoint = np.zeros(len(modes))  # carries the determinant's dependence on the modes
    solve_system(pattern, cholesky_factor, scaled_z, determinant_gradient, adjoint)
    eta_gradient = np.zeros(row_count)
    for row in range(row_count):
        row_adjoint = _compute_row_product(mode_indices, scaled_z, row, adjoint)
        eta_gradient[row] = determinant_gradient[row] - 2 * scores[row] - observed_weights[row] * row_adjoint
        for effect in range(scaled_z.shape[1]):
            mode_index = mode_indices[row, effect]
            z_gradient[row, effect] = (
                2 * expected_weights[row] * solved_z[row, effect]
                + eta_gradient[row] * modes[mode_index]
                + scores[row] * adjoint[mode_index]
            )
    return deviance, eta_gradient, expected_weights


@jit_no_alloc
def _compute_row_product(mode_indices: IntArray, scaled_z: FloatArray, row: int, vector: FloatArray) -> float:
    """Return the element `row` of the sparse matrix ZΛ times `vector`.

    `scaled_z` [row, effect] is ZΛ, the random effects' model matrix times the root of their covariance.
    `vector` has a value for each random effect at each level of its grouping, and `mode_indices`
    [row, effect] is the index in `vector` of each entry of `scaled_z`.
    """
    product = 0.0
    for effect in range(scaled_z.shape[1]):
        product += scaled_z[row, effect] * vector[mode_indices[row, effect]]
    return product


@jit_no_alloc
def _evaluate_binomial_trial(
    eta: float, hit_rate: float, is_probit: bool
) -> tuple[float, float, float, float, float]:
    """Return a trial's log likelihood, score, observed and expected information, and the last's derivative.

    Derivatives are by the linear predictor `eta`. Each value is the mean over a row with `hit_rate`.
    The link is the probit if `is_probit`, and otherwise the logit.
    """
    # Mirror the problem to η ≥ 0, so that the smaller probability is the one that is computed.
    sign = 1.0
    if not eta > 0:
        sign = -1.0
        eta = -eta
        hit_rate = 1 - hit_rate
    miss_rate = 1 - hit_rate
    if is_probit:
        # Beyond η = 30 the tail underflows, so its logarithm is extrapolated as a parabola.
        clipped_eta = min(eta, 30.0)
        excess = eta - clipped_eta
        miss_probability = math.erfc(clipped_eta / math.sqrt(2)) / 2
        density = math.exp(-clipped_eta * clipped_eta / 2) / math.sqrt(2 * math.pi)
        hit_hazard = density / (1 - miss_probability)
        miss_hazard = density / miss_probability + excess
        log_tail = math.log(miss_probability) - excess * (miss_hazard - excess / 2)
        loglik = hit_rate * math.log(1 - miss_probability) + miss_rate * log_tail
        score = hit_rate * hit_hazard - miss_rate * miss_hazard
        observed_information = hit_rate * hit_hazard * (hit_hazard + eta) + miss_rate * miss_hazard * (
            miss_hazard - eta
        )
        expected_information = hit_hazard * miss_hazard
        expected_derivative = expected_information * (miss_hazard - hit_hazard - 2 * eta)
    else:  # the logit link
        miss_probability = 1 / (1 + math.exp(eta))
        loglik = math.log(1 - miss_probability) - miss_rate * eta
        score = hit_rate - 1 + miss_probability
        observed_information = expected_information = miss_probability * (1 - miss_probability)
        expected_derivative = expected_information * (2 * miss_probability - 1)
    return loglik, sign * score, observed_information, expected_information, sign * expected_derivative
