"""A regression of simulated studies' summaries on the parameters, and its synthetic likelihood.

One study at each of many points is more informative than many studies at each of a few, and the optimizer
then runs on the regression, which is cheap. The covariance of its residuals gives the likelihood.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.optimize import least_squares
from scipy.special import logsumexp, softmax
from scipy.stats import qmc

from sim.core.arrays import BoolArray, FloatArray, IntArray
from sim.core.errors import InputError
from sim.fitting.estimate import NormalizedEstimate
from sim.fitting.parameter_space import UNIFORM_PRIOR_PRECISION
from sim.fitting.synthetic.sequential_monte_carlo import sample_posterior

CURVATURE_PENALTY = 0.3  # on the quadratic terms: with few studies, the regression tends to a plane
MIN_DEFINED_WEIGHT = 0.5  # a summary is used only if the studies that define it have more of the weight
MAX_LEVERAGE = 0.99
FOLD_COUNT = 5
MAX_LOG2_GRID_SIZE = 13
VALID_HALF_WIDTHS = 1.4  # the likelihood is 0 beyond this many half-widths from the centre


def generate_antithetic_points(
    count: int, centre: FloatArray, half_widths: FloatArray, seed: int
) -> tuple[FloatArray, FloatArray]:
    """Return `count` Halton points [point, coordinate] in a box around `centre`, and their reflections."""
    low, high = _clip_box(centre, half_widths)
    fractions = qmc.Halton(len(centre), seed=seed).random(count)
    return low + fractions * (high - low), high - fractions * (high - low)


def _clip_box(centre: FloatArray, half_widths: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the lower and upper corner of the part of a box that lies in the unit cube."""
    return np.maximum(centre - half_widths, 0), np.minimum(centre + half_widths, 1)


@dataclass(frozen=True)
class QuadraticSurrogate:
    """A locally weighted quadratic regression, valid within about `half_widths` of `centre`."""

    centre: FloatArray
    half_widths: FloatArray
    coefficients: FloatArray  # [term, summary]; NaN for a summary that is constant or seldom defined
    covariance: FloatArray  # [summary, summary], of one study
    variance_inflation: float = 1.0  # the estimates' cross-validated variance over the implied one

    @classmethod
    def from_simulations(
        cls,
        points: FloatArray,
        summaries: FloatArray,
        study_ids: IntArray,
        centre: FloatArray,
        half_widths: FloatArray,
    ) -> QuadraticSurrogate:
        """Fit `summaries` [study, summary] at `points` [study, coordinate].

        With many summaries and few studies the regression overfits, so cross-validation measures its error.
        Rows with equal `study_ids` have common random numbers, and stay in one fold.

        Studies are weighted by their distance from `centre`, in units of `half_widths`.
        """
        actual_error = expected_error = 0.0
        for fold_index in range(FOLD_COUNT):
            is_test = study_ids % FOLD_COUNT == fold_index
            fold_surrogate = _fit_regression(points[~is_test], summaries[~is_test], centre, half_widths)
            fold_actual, fold_expected = fold_surrogate.compute_squared_errors(
                points[is_test], summaries[is_test]
            )
            actual_error += fold_actual
            expected_error += fold_expected
        variance_inflation = max(actual_error / expected_error, 1) if expected_error else 1
        surrogate = _fit_regression(points, summaries, centre, half_widths)
        return replace(surrogate, variance_inflation=variance_inflation)

    @property
    def is_summary_used(self) -> BoolArray:
        """Whether each summary statistic has a regression; one that has none has NaN coefficients."""
        return np.asarray(np.isfinite(self.coefficients[0]))

    def build_terms(self, points: FloatArray) -> FloatArray:
        """Return the regression's terms [..., term] at `points` [..., coordinate]."""
        return _build_quadratic_terms((points - self.centre) / self.half_widths)

    def predict_summaries(self, points: FloatArray) -> FloatArray:
        """Return the expected summaries [..., summary] at `points` [..., coordinate]."""
        return self.build_terms(points) @ self.coefficients

    def predict_interval(self, point: FloatArray) -> FloatArray:
        """Return the 2.5%, 50% and 97.5% quantiles [3, summary] of a study's summaries at `point`."""
        sds = np.sqrt(np.diag(self.covariance))
        return np.asarray(self.predict_summaries(point) + np.outer([-1.96, 0, 1.96], sds))

    def compute_squared_errors(self, points: FloatArray, summaries: FloatArray) -> tuple[float, float]:
        """Return the weighted sum of squared errors of held-out studies' estimates, and its expectation.

        The studies were simulated at `points` [study, coordinate] and gave `summaries` [study, summary].
        Their estimates are linearized at the centre, the errors are in standard errors, and the weights
        decrease with the distance from the centre.
        """
        is_used = self.is_summary_used
        # The linear terms follow the constant one. `jacobian` is [coordinate, used summary].
        jacobian = self.coefficients[1 : 1 + len(self.centre), is_used] / self.half_widths[:, None]
        score_weights = np.linalg.solve(self.covariance[np.ix_(is_used, is_used)], jacobian.T)
        information = jacobian @ score_weights
        residuals = np.nan_to_num((summaries - self.predict_summaries(points))[:, is_used])
        scores = residuals @ score_weights
        estimate_covariance = np.linalg.inv(information + UNIFORM_PRIOR_PRECISION * np.eye(len(information)))
        study_weights = np.exp(-(((points - self.centre) / self.half_widths) ** 2).sum(axis=1))
        actual_error = study_weights @ np.vecdot(scores @ estimate_covariance, scores)
        expected_error = study_weights.sum() * np.trace(estimate_covariance @ information)
        return float(actual_error), float(expected_error)

    def build_likelihood(self, observed: FloatArray) -> SyntheticLikelihood:
        """Return the likelihood of those `observed` summaries that are finite and the regression predicts.

        `observed` has one study's summary statistics. `whitener` transforms them to unit covariance.
        """
        is_used = np.isfinite(observed) & self.is_summary_used
        if not is_used.any():
            raise InputError("nothing to fit to: the simulated values are undefined, or never differ")
        whitener = np.linalg.inv(np.linalg.cholesky(self.covariance[np.ix_(is_used, is_used)])).T
        return SyntheticLikelihood(
            self, self.coefficients[:, is_used] @ whitener, observed[is_used] @ whitener, whitener
        )


def _fit_regression(
    points: FloatArray, summaries: FloatArray, centre: FloatArray, half_widths: FloatArray
) -> QuadraticSurrogate:
    """Fit each column of `summaries` [study, summary], which may hold NaN, by weighted ridge regression.

    The predictors are the quadratic terms of `points` [study, coordinate]. A study's weight is Gaussian in
    its distance from `centre`, in units of `half_widths`. The result also has the residuals' covariance.
    """
    standardized_points = (points - centre) / half_widths
    terms = _build_quadratic_terms(standardized_points)
    study_weights = softmax(-(standardized_points**2).sum(axis=1))
    effective_study_count = 1 / (study_weights**2).sum()
    term_count, summary_count = terms.shape[1], summaries.shape[1]
    # The constant and one linear term for each coordinate come first. Their tiny penalty avoids singularity.
    is_quadratic_term = np.arange(term_count) > len(centre)
    penalty = np.diag(np.where(is_quadratic_term, CURVATURE_PENALTY, 1e-9)) / effective_study_count

    coefficients = np.full((term_count, summary_count), np.nan)
    weighted_residuals = np.zeros(summaries.shape)
    for summary_index, column in enumerate(summaries.T):
        is_defined = np.isfinite(column)
        defined_weight = study_weights[is_defined].sum()
        if not (defined_weight > MIN_DEFINED_WEIGHT and np.ptp(column[is_defined]) > 0):
            continue
        predictors, responses = terms[is_defined], column[is_defined]
        weights = study_weights[is_defined] / defined_weight
        pseudoinverse = np.linalg.solve(predictors.T * weights @ predictors + penalty, predictors.T * weights)
        coefficients[:, summary_index] = pseudoinverse @ responses
        # Leave-one-out residuals, which include the regression's own error.
        leverages = np.minimum(np.vecdot(predictors, pseudoinverse.T), MAX_LEVERAGE)
        residuals = (responses - predictors @ coefficients[:, summary_index]) / (1 - leverages)
        weighted_residuals[is_defined, summary_index] = residuals * np.sqrt(weights)

    # The covariance is shrunk towards its diagonal, which must be positive and exceed the rounding error of
    # each summary: 1e-9 of its value at the centre, which is the constant coefficient.
    covariance = weighted_residuals.T @ weighted_residuals
    shrinkage = summary_count / (summary_count + effective_study_count)
    rounding_variances = (1e-9 * np.nan_to_num(coefficients[0])) ** 2 + 1e-200
    diagonal = np.diag(np.maximum(shrinkage * np.diag(covariance), rounding_variances))
    return QuadraticSurrogate(centre, half_widths, coefficients, (1 - shrinkage) * covariance + diagonal)


def _build_quadratic_terms(points: FloatArray) -> FloatArray:
    """Return [..., term]: a constant, the coordinates of `points`, and their squares and products."""
    first_indices, second_indices = np.triu_indices(points.shape[-1])
    products = points[..., first_indices] * points[..., second_indices]
    return np.concatenate([np.ones_like(points[..., :1]), points, products], axis=-1)


@dataclass(frozen=True)
class SyntheticLikelihood:
    """The Gaussian likelihood of one study's summaries under a surrogate."""

    surrogate: QuadraticSurrogate
    whitened_coefficients: FloatArray  # [term, used summary]
    whitened_observations: FloatArray  # [used summary]
    whitener: FloatArray  # the inverse of the transposed Cholesky factor of their covariance

    def compute_residuals(self, points: FloatArray) -> FloatArray:
        """Return the whitened residuals [..., used summary] at `points` [..., coordinate]."""
        return self.surrogate.build_terms(points) @ self.whitened_coefficients - self.whitened_observations

    def estimate_keys(self, start_point: FloatArray) -> NormalizedEstimate:
        """Return the best-fitting point of the unit cube, with posterior draws under a uniform prior.

        Each coordinate is a free parameter, scaled to 0 to 1. The squared distance from `start_point` is a
        weak penalty, so of points that fit equally well the nearest is chosen. The optimizer starts at the
        best point of a grid.
        """
        grid = self._generate_grid()
        squared_distances = ((grid - start_point) ** 2).sum(axis=1)
        optimum = least_squares(
            lambda point: np.concatenate([self.compute_residuals(point), point - start_point]),
            grid[np.argmax(2 * self._compute_log_kernel(grid) - squared_distances)],
            bounds=self._get_bounds(),
        ).x
        draws = sample_posterior(
            lambda points: self._compute_log_kernel(points) / self.surrogate.variance_inflation,
            *self._get_bounds(),
        )
        low, high = np.quantile(draws, (0.025, 0.975), axis=0)
        # The diagonal term keeps each SD at 1% or more of the half-width of the surrogate's box.
        covariance = np.atleast_2d(np.cov(draws.T)) + np.diag((self.surrogate.half_widths / 100) ** 2)
        return NormalizedEstimate(
            optimum, np.minimum(low, optimum), np.maximum(high, optimum), covariance, draws
        )

    def compute_log_evidence(self) -> float:
        """Return the log of the mean likelihood in the unit cube, taken as 0 outside the surrogate's box."""
        low, high = self._get_bounds()
        grid = self._generate_grid()
        log_integral = logsumexp(self._compute_log_kernel(grid), b=np.prod(high - low) / len(grid))
        # The whitener is triangular, so the sum is its log determinant, which normalizes the likelihood.
        return float(log_integral + np.log(np.diag(self.whitener)).sum())

    def _compute_log_kernel(self, points: FloatArray) -> FloatArray:
        """Return the log likelihood at `points` [point, coordinate], without its normalizing constant."""
        return np.asarray(-0.5 * (self.compute_residuals(points) ** 2).sum(axis=1))

    def _get_bounds(self) -> tuple[FloatArray, FloatArray]:
        """Return the corners of the box in which the surrogate is trusted."""
        return _clip_box(self.surrogate.centre, VALID_HALF_WIDTHS * self.surrogate.half_widths)

    def _generate_grid(self) -> FloatArray:
        """Return Sobol points [point, coordinate] that fill the surrogate's box."""
        low, high = self._get_bounds()
        return low + _generate_sobol_points(len(low)) * (high - low)


@cache
def _generate_sobol_points(dimension: int) -> FloatArray:
    """Return Sobol points [point, coordinate] in the unit cube, more of them in a higher `dimension`."""
    log2_count = min(7 + 2 * dimension, MAX_LOG2_GRID_SIZE)  # 512 points in 1D, times 4 per dimension
    return np.asarray(qmc.Sobol(dimension, seed=0).random_base2(log2_count))
