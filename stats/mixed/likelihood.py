"""The estimates of a mixed model: by Laplace's approximation if binomial, and by REML if Gaussian.

Equations are those of Bates et al. (2015). β are the fixed coefficients, and θ the covariance parameters.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import logit, ndtri

from sim.core.arrays import FloatArray
from sim.stats.mixed.conditional_modes import compute_laplace_deviance
from sim.stats.mixed.design_matrix import DesignMatrices
from sim.stats.mixed.optimizer import MixedFitError, compute_forward_differences, minimize_deviance
from sim.stats.mixed.random_effects import RandomEffects, compute_orthonormalizer

BINOMIAL_START_SD = 0.15
"""The start value of each random effect's SD, in units of the link."""
GAUSSIAN_START_SD = 0.5
"""The start value of each random effect's SD, in residual SDs."""


class MixedEstimates(NamedTuple):
    """The estimates of a mixed model. `beta` and its `covariance` cover only the estimable coefficients."""

    beta: FloatArray
    covariance: FloatArray
    compute_conditional_covariance: Callable[[], FloatArray]  # that of `beta` if θ were known
    sds: list[FloatArray]  # [effect] of each random term
    is_singular: bool
    deviance: float
    compute_contrast_df: Callable[[FloatArray], float] | None = None  # Satterthwaite's, for a Gaussian model


class _RemlProfile(NamedTuple):
    """The REML criterion at one θ, with β and the residual variance at their optimum."""

    deviance: float
    gradient: FloatArray  # by θ
    beta: FloatArray
    beta_covariance: FloatArray
    residual_variance: float


def fit_binomial(design: DesignMatrices, link: str) -> MixedEstimates:
    """Minimize Laplace's deviance over θ and β. The covariance is from the Hessian in both together.

    β are the fixed coefficients, and θ the random effects' covariance parameters. `link` is "logit" or
    "probit". The fit uses orthonormal predictors `x`, and `to_original_units` maps their coefficients back.
    """
    random_effects = RandomEffects(design)
    hit_rates, trial_counts = design.mean_response, design.trial_counts
    is_probit = link == "probit"
    to_original_units = compute_orthonormalizer(design.x, trial_counts)
    x = design.x @ to_original_units
    theta_count = len(random_effects.identity_theta)
    # The estimated random effects. Each evaluation starts from those of the previous one.
    modes = np.zeros(random_effects.mode_count)

    def evaluate_deviance(parameters: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        """Return the deviance at `parameters` (θ, then β), its gradient, and the rows' weights.

        θ are the covariance parameters, and β the fixed coefficients. A weight is a row's expected
        information. It updates `modes`, the estimated random effects, in place.
        """
        scaled_z = random_effects.compute_scaled_z(parameters[:theta_count])
        fixed_eta = x.dot(parameters[theta_count:])
        z_gradient = np.zeros(scaled_z.shape)
        deviance, eta_gradient, weights = compute_laplace_deviance(
            random_effects.pattern, scaled_z, fixed_eta, hit_rates, trial_counts, is_probit, modes, z_gradient
        )
        if not deviance < np.inf:
            modes[:] = 0  # they have diverged, and must not start the next evaluation
        gradient = np.concatenate((random_effects.compute_theta_gradient(z_gradient), eta_gradient.dot(x)))
        return deviance, gradient, weights

    # Start from a regression of the transformed hit rates; half a hit and half a miss keep them finite.
    empirical_eta = (ndtri if is_probit else logit)((hit_rates * trial_counts + 0.5) / (trial_counts + 1))
    start_beta = (trial_counts * empirical_eta) @ x / trial_counts.sum()
    start = np.concatenate((BINOMIAL_START_SD * random_effects.identity_theta, start_beta))
    optimum, deviance, inverse_hessian = minimize_deviance(lambda point: evaluate_deviance(point)[:2], start)
    theta, beta = optimum[:theta_count], optimum[theta_count:]
    covariance = 2 * inverse_hessian[theta_count:, theta_count:]
    if covariance.trace() > 1e4:  # the likelihood increases towards an infinite coefficient
        raise MixedFitError.from_cause("the predictors separate some of the answers perfectly")

    def compute_conditional_covariance() -> FloatArray:
        """Return the fixed coefficients' covariance, with the covariance parameters `theta` as known."""
        _, _, weights = evaluate_deviance(optimum)
        information = random_effects.regress_columns(theta, weights, x.T).cross_products
        return to_original_units @ np.linalg.inv(information) @ to_original_units.T

    return MixedEstimates(
        beta=to_original_units @ beta,
        covariance=to_original_units @ covariance @ to_original_units.T,
        compute_conditional_covariance=compute_conditional_covariance,
        sds=random_effects.compute_sds(theta),
        is_singular=random_effects.is_singular(theta),
        deviance=deviance,
    )


def fit_gaussian(design: DesignMatrices) -> MixedEstimates:
    """Minimize the REML criterion (Bates et al. 2015, Eq. 41) over θ, with β and σ profiled out.

    θ are the random effects' covariance parameters, β the fixed coefficients, and σ the residual SD.
    """
    criterion = _RemlCriterion(design)
    random_effects = criterion.random_effects
    to_original_units = criterion.to_original_units
    theta, deviance, inverse_hessian = minimize_deviance(
        lambda point: criterion.compute_profile(point)[:2],  # the deviance and its gradient
        GAUSSIAN_START_SD * random_effects.identity_theta,
    )
    profile = criterion.compute_profile(theta)
    if profile.residual_variance * criterion.residual_df < 1e-14 * criterion.ols_residual_ss:
        raise MixedFitError.from_cause("the random effects leave no variance in the response")
    covariance_derivatives = compute_forward_differences(
        lambda point: criterion.compute_profile(point).beta_covariance, theta, profile.beta_covariance
    )

    def compute_contrast_df(contrast: FloatArray) -> float:
        """Return Satterthwaite's degrees of freedom of `contrast`, the weights of the fixed coefficients.

        They are 2 / var(log of the contrast's variance), which has a term for the covariance parameters θ and
        one for the residual SD.
        """
        weights = contrast @ to_original_units
        gradient = covariance_derivatives @ weights @ weights / (weights @ profile.beta_covariance @ weights)
        return float(1 / (gradient @ inverse_hessian @ gradient + 1 / criterion.residual_df))

    covariance = to_original_units @ profile.beta_covariance @ to_original_units.T
    return MixedEstimates(
        beta=to_original_units @ (criterion.ols_beta + profile.beta),
        covariance=covariance,
        compute_conditional_covariance=lambda: covariance,
        sds=random_effects.compute_sds(theta, profile.residual_variance**0.5),
        is_singular=random_effects.is_singular(theta),
        deviance=deviance,
        compute_contrast_df=compute_contrast_df,
    )


class _RemlCriterion:
    """The REML criterion of a Gaussian model, in orthonormal predictors.

    The ordinary least-squares (OLS) fit is subtracted from the response, so a large mean costs no precision.
    """

    def __init__(self, design: DesignMatrices) -> None:
        """Orthonormalize the predictors, and subtract the ordinary least-squares (OLS) fit."""
        response, trial_counts = design.mean_response, design.trial_counts
        self._design = design
        self.random_effects = RandomEffects(design)
        self.to_original_units = compute_orthonormalizer(design.x, trial_counts)
        x = design.x @ self.to_original_units
        self.residual_df = trial_counts.sum() - x.shape[1]
        self.ols_beta = (trial_counts * response) @ x / trial_counts.sum()
        self._columns = np.vstack((x.T, response - x @ self.ols_beta))  # the predictors, then the response
        self.ols_residual_ss = trial_counts @ self._columns[-1] ** 2 + design.within_ss
        if self.ols_residual_ss <= 1e-26 * (trial_counts @ response**2):  # only rounding error remains
            raise MixedFitError.from_cause("the predictors leave no variance in the response")

    def compute_profile(self, theta: FloatArray) -> _RemlProfile:
        """Evaluate the REML criterion and its gradient at the covariance parameters `theta`.

        The fixed coefficients β (relative to `ols_beta`) and the residual variance are at their optimum.
        `modes` are estimated standardized random effects, and ZΛ is their model matrix.
        """
        trial_counts = self._design.trial_counts
        mode_indices = self.random_effects.mode_indices
        regression = self.random_effects.regress_columns(theta, trial_counts, self._columns)
        # The last regressed column is the response, and the others are the fixed predictors x.
        x_residuals, x_modes = regression.residuals[:-1], regression.modes[:-1]
        unscaled_covariance = np.linalg.inv(regression.cross_products[:-1, :-1])
        beta = unscaled_covariance @ regression.cross_products[:-1, -1]
        residuals = regression.residuals[-1] - beta @ x_residuals
        modes = regression.modes[-1] - beta @ x_modes
        variance = (trial_counts @ residuals**2 + modes @ modes + self._design.within_ss) / self.residual_df
        deviance = (
            regression.log_determinant
            - np.linalg.slogdet(unscaled_covariance)[1]
            + self.residual_df * np.log(variance * self.residual_df / self.ols_residual_ss)
        )
        # The gradient by ZΛ of the three terms, per trial and halved.
        half_z_gradient = regression.solved_z - residuals[:, None] * modes[mode_indices] / variance
        for weighted_residuals, column_modes in zip(unscaled_covariance @ x_residuals, x_modes, strict=True):
            half_z_gradient -= weighted_residuals[:, None] * column_modes[mode_indices]
        gradient = self.random_effects.compute_theta_gradient(2 * trial_counts[:, None] * half_z_gradient)
        return _RemlProfile(deviance, gradient, beta, variance * unscaled_covariance, variance)
