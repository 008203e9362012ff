"""Boundaries for interim looks, by Lan and DeMets's (1983) alpha spending."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri
lazy from scipy.optimize import brentq

from sim.core.arrays import FloatArray
from sim.core.errors import InputError

Spending = Literal["obrien_fleming", "pocock"]

MAX_LOOKS = 20
MIN_LOOK_INCREMENT = 1e-3
"""The smallest fraction of the final sample that a look must add."""
MAX_Z = 9.0
"""The normal density is treated as 0 beyond this many SDs."""


def boundaries(
    looks: ArrayLike, alpha: float = 0.05, spending: Spending = "obrien_fleming", *, sides: int = 2
) -> FloatArray:
    """Compute the critical z of each interim look, so that a fraction `alpha` of null studies ever stops.

    Parameters
    ----------
    looks : array_like
        The increasing sample sizes at up to 20 looks, or their fractions of the last.
    alpha : float
        The overall significance level, at most 0.5.
    spending : {"obrien_fleming", "pocock"}
        The type of Lan and DeMets's spending function.
    sides : {1, 2}
        Two-sided boundaries are symmetric, and each side spends `alpha` / 2.

    Returns
    -------
    numpy.ndarray
        The z [looks] at which the study stops.

    Examples
    --------
    >>> from sim import stats
    >>> stats.boundaries([12, 24, 36]).round(2).tolist()
    [3.71, 2.51, 1.99]
    """
    fractions = _compute_information_fractions(looks)
    if not 0 < alpha <= 0.5 or sides not in (1, 2):
        raise InputError(f"alpha must be above 0 and at most 0.5, on 1 or 2 sides, not {alpha} on {sides}")
    alpha_increments = np.diff(_compute_spent_alpha(fractions, alpha / sides, spending), prepend=0)
    increment_sds = np.sqrt(np.diff(fractions, prepend=0))
    # Armitage, McPherson and Rowe's (1969) recursion: `masses` holds the probability that a study is still
    # running and that its score, z √fraction, is at each of `scores`.
    scores = np.zeros(1)
    masses = np.ones(1)

    def compute_excess_alpha(z: float, look: int) -> float:
        """Return the probability of first crossing `z` at `look`, minus the alpha available there.

        `look` is the index of an interim analysis. `masses` has the probability that a study is still running
        with each of `scores` (z √information fraction) at the previous look.
        """
        crossing_probabilities = ndtr((scores - z * fractions[look] ** 0.5) / increment_sds[look])
        return float(masses @ crossing_probabilities - alpha_increments[look])

    critical_values = []
    for look, fraction in enumerate(fractions):
        # The root is searched up to z = 40, where the normal tail underflows to 0.
        critical_z = (
            brentq(compute_excess_alpha, -MAX_Z, 40, (look,)) if alpha_increments[look] > 0 else np.inf
        )
        critical_values.append(critical_z)
        upper = min(critical_z, MAX_Z) * fraction**0.5
        lower = -upper if sides == 2 else -MAX_Z * fraction**0.5
        nodes, weights = _build_quadrature_grid(lower, upper, increment_sds[look : look + 2].min())
        sd = increment_sds[look]
        transition_densities = np.exp(-0.5 * ((nodes[:, None] - scores) / sd) ** 2) / (
            sd * (2 * np.pi) ** 0.5
        )
        masses = weights * (transition_densities @ masses)
        scores = nodes
    return np.array(critical_values)


def nominal_alphas(
    looks: ArrayLike, alpha: float = 0.05, spending: Spending = "obrien_fleming", *, sides: int = 2
) -> FloatArray:
    """Compute `boundaries` as p values, which also apply to t, F and rank tests.

    Parameters
    ----------
    looks, alpha, spending, sides
        As in `boundaries`.

    Returns
    -------
    numpy.ndarray
        The p [looks] below which the study stops.

    Examples
    --------
    >>> from sim import stats
    >>> stats.nominal_alphas([12, 24, 36]).round(4).tolist()
    [0.0002, 0.012, 0.0463]
    """
    return np.asarray(sides * ndtr(-boundaries(looks, alpha, spending, sides=sides)))


def _compute_information_fractions(looks: ArrayLike) -> FloatArray:
    """Validate the sample sizes in `looks`, and return them as fractions of the last."""
    sizes = np.asarray(looks, dtype=float)
    if sizes.ndim != 1 or not 1 <= len(sizes) <= MAX_LOOKS:
        raise InputError(f"give 1 to {MAX_LOOKS} looks, not {sizes.size}")
    min_increment = MIN_LOOK_INCREMENT * 0.999 * sizes[-1]  # with a margin for rounding
    if not (0 < sizes[-1] < np.inf and (np.diff(sizes, prepend=0) >= min_increment).all()):
        sizes_text = ", ".join(f"{size:g}" for size in sizes)
        raise InputError(
            f"each look must add at least {MIN_LOOK_INCREMENT:.1%} of the last to the one before, "
            f"not {sizes_text}"
        )
    return np.asarray(sizes / sizes[-1])


def _compute_spent_alpha(fractions: FloatArray, alpha: float, spending: Spending) -> FloatArray:
    """Return the part of one side's `alpha` that is spent by each of the information `fractions`."""
    if spending == "obrien_fleming":
        return np.asarray(2 * ndtr(ndtri(alpha / 2) / np.sqrt(fractions)))
    if spending == "pocock":
        return np.asarray(alpha * np.log1p((np.e - 1) * fractions))
    raise InputError(f"the spending must be obrien_fleming or pocock, not {spending!r}")


def _build_quadrature_grid(lower: float, upper: float, sd: float) -> tuple[FloatArray, FloatArray]:
    """Return Gauss-Legendre nodes and weights, in panels narrow enough for a normal density with `sd`."""
    # The interval from `lower` to `upper` is split into panels at most 2 SDs wide, with 8 nodes each.
    edges, panel_width = np.linspace(lower, upper, 2 + int((upper - lower) / (2 * sd)), retstep=True)
    unit_nodes, unit_weights = np.polynomial.legendre.leggauss(8)
    nodes = edges[:-1, None] + (unit_nodes + 1) * panel_width / 2
    return nodes.ravel(), np.tile(unit_weights * panel_width / 2, len(edges) - 1)
