"""Curves: cumulative Gaussians, Ernst's (2007) error curve for oddity, and a Gaussian for simultaneity."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from sim.core.arrays import FloatArray
from sim.core.errors import InputError

PARAMETER_NAMES_BY_TASK = {
    "2ifc": ("threshold", "pse", "lapse"),
    "oddity": ("threshold", "pse", "lapse"),
    "2afc": ("sd", "midpoint", "lapse"),
    "simultaneity": ("window", "pss", "lapse"),
}
"""Each task's conventional names for the Gaussian's SD, its centre and the lapse rate."""

TWO_IFC, ODDITY, TWO_AFC, SIMULTANEITY = range(len(PARAMETER_NAMES_BY_TASK))  # the task codes of kernels


def psychometric_curve(
    task: str,
    levels: ArrayLike,
    threshold: ArrayLike,
    pse: ArrayLike = 0.0,
    lapse: ArrayLike = 0.0,
    *,
    falling: bool = False,
) -> FloatArray:
    """Evaluate a task's psychometric function.

    Parameters
    ----------
    task : {"2ifc", "2afc", "oddity", "simultaneity"}
        The task, which determines the function's shape and chance level.
    levels : array_like
        The stimulus levels.
    threshold : array_like
        The Gaussian's SD, in the units of `levels`.
    pse : array_like
        The Gaussian's centre.
    lapse : array_like
        The probability that the observer guesses. For simultaneity, 1 - `lapse` is the peak.
    falling : bool
        Whether a 2ifc or 2afc function decreases with the level.

    Returns
    -------
    numpy.ndarray
        P("greater") for 2ifc, P(correct) for 2afc and oddity, and P("together") for simultaneity, in the
        broadcast shape of the arguments.

    Examples
    --------
    >>> from sim import stats
    >>> stats.psychometric_curve("2ifc", [-1, 0, 1], threshold=1).round(2).tolist()
    [0.16, 0.5, 0.84]
    """
    check_task(task, falling)
    z = np.subtract(levels, pse) / np.asarray(threshold) * (-1 if falling else 1)
    match task:
        case "oddity":
            guess_rate = 1 / 3
            lapse_free_rate = 1 - 2 / 3 * np.exp(-0.5 * z**2)
        case "simultaneity":
            guess_rate = 0
            lapse_free_rate = np.exp(-0.5 * z**2)
        case "2ifc":
            guess_rate = 1 / 2
            lapse_free_rate = ndtr(z)
        case _:  # 2afc
            guess_rate = 1 / 2
            lapse_free_rate = (1 + ndtr(z)) / 2
    lapse_rate = np.asarray(lapse)
    return np.asarray(lapse_rate * guess_rate + (1 - lapse_rate) * lapse_free_rate)


def check_task(task: str, falling: bool = False) -> int:
    """Validate `task` and `falling`, and return the task's code for kernels."""
    if task not in PARAMETER_NAMES_BY_TASK:
        raise InputError(f"the task must be 2ifc, 2afc, oddity or simultaneity, not {task!r}")
    if falling and task in ("oddity", "simultaneity"):
        raise InputError(f"only 2ifc and 2afc curves can be falling; that of {task} is symmetric")
    return list(PARAMETER_NAMES_BY_TASK).index(task)
