"""The model's figures (Ernst 2007, Figs. 1, 2 and 9) as arrays, computed by the kernels that simulate trials.

The cue space is (visual, haptic). Maps are indexed [haptic, visual], like an image.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sim.core.arrays import FloatArray
from sim.core.errors import InputError
from sim.participants.cues.noise import draw_standard_normals
from sim.participants.observers.coupling_prior import compute_posterior
from sim.participants.streams import Streams
from sim.participants.tasks.intervals import find_odd_interval

FLAT_VARIANCE = 1e6  # represents an infinite variance, for a noise variance near 1
ODDITY_JND_IN_SDS = 2.06  # a single cue's oddity threshold divided by the SD of its noise


class MapEstimate(NamedTuple):
    """The posterior of Ernst (2007), Eq. 4.

    Attributes
    ----------
    s_map : ndarray [..., 2]
        The maximum a posteriori estimate of each measurement.
    covariance : ndarray [2, 2]
        The posterior covariance Θ.
    """

    s_map: FloatArray
    covariance: FloatArray


class Densities(NamedTuple):
    """A column of Fig. 1.

    Attributes
    ----------
    axis : ndarray [point]
        The grid's coordinates on both axes.
    likelihood, prior, posterior : ndarray [haptic, visual]
        The densities, each scaled to 1 at its mode.
    stimulus, s_map : ndarray [2]
        The stimulus, and its maximum a posteriori estimate.
    """

    axis: FloatArray
    likelihood: FloatArray
    prior: FloatArray
    posterior: FloatArray
    stimulus: FloatArray
    s_map: FloatArray


class DiscriminationMap(NamedTuple):
    """A panel of Fig. 2.

    Attributes
    ----------
    axis : ndarray [point]
        The grid's coordinates on both axes, in JNDs from the standard.
    correct : ndarray [haptic, visual]
        The proportion of correct oddity responses.
    """

    axis: FloatArray
    correct: FloatArray


class Robustness(NamedTuple):
    """Fig. 9.

    Attributes
    ----------
    asynchrony_s : ndarray [asynchrony]
        The time between the cues, in seconds.
    across : ndarray [asynchrony]
        The prior's variance across its diagonal.
    fusion : ndarray [asynchrony]
        The fraction of a conflict between the cues that is absent from the estimate.
    """

    asynchrony_s: FloatArray
    across: FloatArray
    fusion: FloatArray


def coupling_prior(across: float, along: float = FLAT_VARIANCE, sign: int = 1) -> FloatArray:
    """Build the covariance Π of the coupling prior (Ernst 2007, Eq. 3).

    Parameters
    ----------
    across : float
        The variance across the diagonal: 0 for full fusion, infinity for independent cues.
    along : float, optional
        The variance along the diagonal. By default the prior is flat along it.
    sign : {1, -1}, optional
        The sign of the diagonal's slope.

    Returns
    -------
    ndarray [2, 2]
        Π, with each variance limited to 1e6.

    Raises
    ------
    InputError
        If `across` or `along` is negative.

    Examples
    --------
    >>> from sim.participants.cues import theory
    >>> theory.coupling_prior(across=1, along=3).tolist()
    [[2.0, 1.0], [1.0, 2.0]]
    """
    if min(across, along) < 0:
        raise InputError(f"a variance cannot be negative, got across={across:g} and along={along:g}")
    across = min(across, FLAT_VARIANCE)
    along = min(along, FLAT_VARIANCE)
    diagonal = along + across
    off_diagonal = np.sign(sign) * (along - across)
    return 0.5 * np.array([[diagonal, off_diagonal], [off_diagonal, diagonal]], np.float64)


def map_estimate(
    measurement: ArrayLike, prior: FloatArray, noise: tuple[float, float] = (1, 1)
) -> MapEstimate:
    """Compute the maximum a posteriori estimate under a coupling prior (Ernst 2007, Eq. 4).

    Parameters
    ----------
    measurement : array_like [..., 2]
        The visual and the haptic measurement.
    prior : ndarray [2, 2]
        The covariance from `coupling_prior`.
    noise : tuple of float, optional
        The SDs of the visual and the haptic noise.

    Returns
    -------
    MapEstimate
        The estimate `s_map` and the posterior `covariance`.

    Examples
    --------
    >>> from sim.participants.cues import theory
    >>> theory.map_estimate([1, -1], theory.coupling_prior(across=1)).s_map.round(2).tolist()
    [0.5, -0.5]
    """
    gain, covariance = compute_posterior(prior, np.square(noise, dtype=float))
    return MapEstimate(np.asarray(measurement) @ gain.T, covariance)


def densities(
    prior: FloatArray,
    stimulus: tuple[float, float] = (-2, 2),
    noise: tuple[float, float] = (2, 1),
    half_width: float = 6,
    point_count: int = 121,
) -> Densities:
    """Evaluate the likelihood, the prior and the posterior on a grid (Ernst 2007, Eqs. 1 to 4, Fig. 1).

    A density that is narrower than the grid's spacing is widened to one cell.

    Parameters
    ----------
    prior : ndarray [2, 2]
        The covariance from `coupling_prior`.
    stimulus : tuple of float, optional
        The visual and the haptic value.
    noise : tuple of float, optional
        The SDs of the visual and the haptic noise.
    half_width : float, optional
        The grid extends from `-half_width` to `half_width`.
    point_count : int, optional
        The number of grid points on each axis.

    Returns
    -------
    Densities
        The maps `likelihood`, `prior` and `posterior`.

    Examples
    --------
    >>> from sim.participants.cues import theory
    >>> theory.densities(theory.coupling_prior(across=1)).posterior.shape
    (121, 121)
    """
    axis = np.linspace(-half_width, half_width, point_count)
    estimate = map_estimate(stimulus, prior, noise)
    return Densities(
        axis=axis,
        likelihood=_evaluate_gaussian(axis, stimulus, np.diag(np.square(noise, dtype=float))),
        prior=_evaluate_gaussian(axis, 0, prior),
        posterior=_evaluate_gaussian(axis, estimate.s_map, estimate.covariance),
        stimulus=np.array(stimulus, float),
        s_map=estimate.s_map,
    )


def discrimination_map(
    prior: FloatArray, half_width: float = 2.5, point_count: int = 21, trials: int = 1000
) -> DiscriminationMap:
    """Simulate oddity trials without lapses, for a grid of stimuli about the standard (Fig. 2).

    Parameters
    ----------
    prior : ndarray [2, 2]
        The covariance from `coupling_prior`, in units of the noise's variance.
    half_width : float, optional
        The grid extends from `-half_width` to `half_width` JNDs.
    point_count : int, optional
        The number of grid points on each axis.
    trials : int, optional
        The number of trials per grid point. All points use the same noise, so the map is smooth.

    Returns
    -------
    DiscriminationMap
        The proportion `correct` at each grid point.

    Examples
    --------
    >>> from sim.participants.cues import theory
    >>> theory.discrimination_map(theory.coupling_prior(across=0), trials=200).correct.shape
    (21, 21)
    """
    axis = np.linspace(-half_width, half_width, point_count)
    # [trial, interval, cue]: three intervals of two cues.
    deviates = draw_standard_normals([Streams(0)["map"]], [trials], 6).reshape(trials, 3, 2)
    # The estimate is linear in the measurement, so the noise and the stimuli are transformed separately.
    estimate_noise = map_estimate(deviates, prior).s_map.T.copy()  # [cue, interval, trial]
    stimulus_estimates = map_estimate(ODDITY_JND_IN_SDS * _build_grid(axis).reshape(-1, 2), prior).s_map
    first_interval_mask = np.eye(3)[0, :, None]  # the odd stimulus is always in the first interval
    proportions_correct = []
    for stimulus_estimate in stimulus_estimates:
        estimates = estimate_noise + stimulus_estimate[:, None, None] * first_interval_mask
        proportions_correct.append(np.mean(find_odd_interval(estimates) == 0))
    return DiscriminationMap(axis, np.reshape(proportions_correct, (point_count, point_count)))


def robustness(prior: FloatArray, asynchrony_s: ArrayLike, window_s: float = 0.2) -> Robustness:
    """Compute how fusion decreases as the asynchrony between the cues widens the prior (Fig. 9).

    Parameters
    ----------
    prior : ndarray [2, 2]
        The covariance from `coupling_prior`, in units of the noise's variance.
    asynchrony_s : array_like
        Times between the cues, in seconds.
    window_s : float, optional
        The asynchrony at which the prior has widened by the noise's variance.

    Returns
    -------
    Robustness
        The variance `across` the diagonal and the degree of `fusion`, for each asynchrony.

    Examples
    --------
    >>> from sim.participants.cues import theory
    >>> theory.robustness(theory.coupling_prior(across=1), [0, 0.2]).fusion.round(2).tolist()
    [0.5, 0.33]
    """
    asynchrony_s = np.array(asynchrony_s, float, ndmin=1)
    conflict = np.linalg.eigh(prior).eigenvectors[:, 0]  # the unit vector across the diagonal
    widened_priors = [prior + (lag_s / window_s) ** 2 * np.eye(2) for lag_s in asynchrony_s]
    across_variances = [conflict @ widened_prior @ conflict for widened_prior in widened_priors]
    residual_conflicts = [
        conflict @ map_estimate(conflict, widened_prior).s_map for widened_prior in widened_priors
    ]
    return Robustness(asynchrony_s, np.array(across_variances), 1 - np.array(residual_conflicts))


def _evaluate_gaussian(axis: FloatArray, mean: ArrayLike, covariance: FloatArray) -> FloatArray:
    """Return a bivariate Gaussian with a peak of 1 on the grid of `axis`, at least one cell wide."""
    min_variance = (axis[1] - axis[0]) ** 2 / 4  # an SD of half the grid's spacing
    variances, directions = np.linalg.eigh(covariance)
    offsets = (_build_grid(axis) - np.asarray(mean)) @ directions
    return np.asarray(np.exp(-0.5 * (offsets**2 / np.maximum(variances, min_variance)).sum(axis=-1)))


def _build_grid(axis: FloatArray) -> FloatArray:
    """Return the points [haptic, visual, 2] of the square grid with the coordinates `axis`."""
    return np.stack(np.meshgrid(axis, axis), axis=-1)
