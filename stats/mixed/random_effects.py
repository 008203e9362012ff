"""The random effects of a mixed model, as a function of their covariance parameters θ.

Equations are those of Bates et al. (2015). Their Λ is triangular, and this one is the symmetric root of the
same covariance: a singular fit is then an interior minimum, with no bound and no flat direction. Predictors
are made orthonormal first, so that their units and origins do not matter.
"""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from sim.core.arrays import FloatArray
from sim.stats.mixed.conditional_modes import solve_penalized_least_squares
from sim.stats.mixed.design_matrix import DesignMatrices
from sim.stats.mixed.sparse_cholesky import build_sparsity_pattern

MAX_SINGULAR_SD = 1e-3
"""A smaller SD counts as 0. It is in units of the link, or of the residual SD."""


class PenalizedRegression(NamedTuple):
    """The penalized least-squares regression of several columns on the random effects."""

    log_determinant: float  # of A = Λ'Z'WZΛ + I
    solved_z: FloatArray  # [row, effect]: ZΛA⁻¹
    modes: FloatArray  # [column, mode]
    residuals: FloatArray  # [column, row]
    cross_products: FloatArray  # [column, column], with the penalty; for X they are RX'RX of Eq. 18


class RandomEffects:
    """The sparse Z, as `z` and `mode_indices` [row, effect], and the map from θ to Λ [effect, effect]."""

    def __init__(self, design: DesignMatrices) -> None:
        """Stack the orthonormalized predictors of all random terms as `z` [row, effect].

        Λ is the symmetric root of the effects' covariance, and θ lists its free entries. A mode is the
        estimate of one standardized random effect at one level of its grouping. `mode_indices` [row, effect]
        has the index of the mode that each entry of `z` multiplies.
        """
        # For each term: the slice of its effects, and the matrix that maps them to the units of the data.
        self._term_blocks: list[tuple[slice, FloatArray]] = []
        effect_pairs: list[tuple[int, int]] = []  # the entry of Λ that each element of θ sets
        z_blocks = []
        index_blocks = []
        effect_count = 0
        self.mode_count = 0
        for term in design.random_terms:
            to_original_units = compute_orthonormalizer(term.z, design.trial_counts)
            block_size = to_original_units.shape[1]
            self._term_blocks.append((slice(effect_count, effect_count + block_size), to_original_units))
            effect_pairs += combinations_with_replacement(range(effect_count, effect_count + block_size), 2)
            z_blocks.append(term.z @ to_original_units)
            index_blocks.append(
                self.mode_count + term.level_indices[:, None] * block_size + np.arange(block_size)
            )
            effect_count += block_size
            self.mode_count += term.level_count * block_size
        self.z = np.hstack(z_blocks)
        self.mode_indices = np.hstack(index_blocks)
        self.pattern = build_sparsity_pattern(self.mode_indices)
        self._lambda_basis = np.zeros((effect_count, effect_count, len(effect_pairs)))  # Λ = basis @ θ
        for theta_index, (row, column) in enumerate(effect_pairs):
            self._lambda_basis[row, column, theta_index] = 1
            self._lambda_basis[column, row, theta_index] = 1
        self._flat_basis = self._lambda_basis.reshape(-1, len(effect_pairs))
        self.identity_theta = self._lambda_basis.trace()  # the θ for which Λ = I

    def compute_scaled_z(self, theta: FloatArray) -> FloatArray:
        """Return ZΛ [row, effect]: the predictors `z` times the covariance root Λ with entries `theta`."""
        return np.asarray(self.z.dot(self._flat_basis.dot(theta).reshape(self._lambda_basis.shape[:2])))

    def compute_theta_gradient(self, z_gradient: FloatArray) -> FloatArray:
        """Return a gradient by θ, from the gradient `z_gradient` [row, effect] by ZΛ.

        Z is the random effects' predictors `z`, Λ the root of their covariance, and θ the free entries of Λ.
        """
        return np.asarray(self.z.T.dot(z_gradient).ravel().dot(self._flat_basis))

    def regress_columns(
        self, theta: FloatArray, weights: FloatArray, columns: FloatArray
    ) -> PenalizedRegression:
        """Regress `columns` [column, row] on the random effects, with the row `weights`.

        `theta` are the random effects' covariance parameters. The coefficients, `modes`, are standardized
        random effects, one per effect and level of its grouping; their sum of squares is the penalty.
        """
        solved_z = np.zeros(self.z.shape)
        modes = np.zeros((len(columns), self.mode_count))
        residuals = np.array(columns, order="C")
        log_determinant = solve_penalized_least_squares(
            self.pattern, self.compute_scaled_z(theta), weights, residuals, modes, solved_z
        )
        cross_products = (residuals * weights) @ residuals.T + modes @ modes.T
        return PenalizedRegression(log_determinant, solved_z, modes, residuals, cross_products)

    def compute_sds(self, theta: FloatArray, residual_sd: float = 1.0) -> list[FloatArray]:
        """Return the SDs [effect] of each random term, in the units of the data.

        `theta` are the free entries of the root of the covariance, in units of `residual_sd`.
        """
        covariance_root = self._lambda_basis @ theta
        return [
            residual_sd * np.linalg.norm(to_original_units @ covariance_root[block, block], axis=1)
            for block, to_original_units in self._term_blocks
        ]

    def is_singular(self, theta: FloatArray) -> bool:
        """Return whether a combination of random effects has no variance at the parameters `theta`."""
        return bool(np.abs(np.linalg.eigvalsh(self._lambda_basis @ theta)).min() < MAX_SINGULAR_SD)


def compute_orthonormalizer(predictors: FloatArray, trial_counts: FloatArray) -> FloatArray:
    """Return T such that the columns of `predictors` @ T are orthogonal over trials, with mean squares of 1.

    T also maps coefficients of those columns to coefficients of `predictors` [row, column].
    """
    weighted = predictors * np.sqrt(trial_counts / trial_counts.sum())[:, None]
    norms = np.linalg.norm(weighted, axis=0)
    norms[norms == 0] = 1
    _, singular_values, directions = np.linalg.svd(weighted / norms, full_matrices=False)
    is_nonzero = singular_values > 1e-12  # drops the directions in which columns are collinear
    return np.asarray(directions[is_nonzero].T / singular_values[is_nonzero] / norms[:, None])
