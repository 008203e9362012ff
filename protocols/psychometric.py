"""The interface between a protocol of 2IFC or oddity trials and a fit: counts and closed-form hit rates."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from sim.core.arrays import FloatArray
from sim.participants.population import Population
from sim.protocols.log import Log


class ConditionCounts(NamedTuple):
    """One group's counts in one condition."""

    condition: str
    levels: FloatArray  # [level]
    hits: FloatArray  # [participant, level]
    totals: FloatArray  # [participant, level]


class PsychometricModel(ABC):
    """Counts a protocol's responses, and predicts their rates from participants' traits."""

    task: str
    standard: float
    lapse: float | None  # the rate that the protocol's curve fits assume

    @abstractmethod
    def count_responses(self, logs: Sequence[Log]) -> list[ConditionCounts]:
        """Count the test trials of each condition, with one row per log."""

    @abstractmethod
    def is_exact(self, population: Population) -> bool:
        """Return whether every decision depends on one linear estimate that is constant over time."""

    @abstractmethod
    def compute_hit_rates(
        self, curve: ConditionCounts, population: Population, traits: dict[str, FloatArray]
    ) -> FloatArray:
        """Return the hit rates [participant, level] for `traits` [participant], given `is_exact`."""

    @abstractmethod
    def get_single_cue_design(self) -> dict[str, tuple[str, list[float]]]:
        """Return each condition's cue and levels if the design is one that `fit` infers from a table.

        For any other design the result is empty.
        """


def is_far_from_standard(standard: float, levels: Collection[float]) -> bool:
    """Return whether the gap between `standard` and the range of `levels` is wider than that range.

    This suggests that the levels are measured from another origin. With fewer than three distinct levels the
    result is False.
    """
    min_level = min(levels, default=standard)
    max_level = max(levels, default=standard)
    distance = max(min_level - standard, standard - max_level)
    return len(set(levels)) > 2 and distance > max_level - min_level


def compute_hit_probability(task: str, distance: FloatArray, lapse: FloatArray | float) -> FloatArray:
    """Return P("greater") in 2IFC or P(correct) in oddity, for a `distance` in SDs of one estimate.

    `task` is `2ifc` or `oddity`. `distance` is the comparison minus the standard. `lapse` is the probability
    of a random guess among the 2 or 3 intervals.
    """
    if task == "2ifc":
        # The difference of two independent estimates has √2 times the SD of one.
        return np.asarray(lapse / 2 + (1 - lapse) * ndtr(distance / 2**0.5))
    return np.asarray(lapse / 3 + (1 - lapse) * (1 - _compute_triangular_error_rate(distance)))


@cache
def _get_owens_t_quadrature() -> tuple[FloatArray, FloatArray]:
    """Return the exponents' coefficients and the weights of a five-point quadrature of Owen's T.

    The oddity error rate at a distance d is 2/π times the integral of exp(-d² / (12 cos² θ)) over θ from 0 to
    π/3. A coefficient is the factor of d² at one Gauss-Legendre node, mapped from [-1, 1] to θ.
    """
    nodes, weights = np.polynomial.legendre.leggauss(5)
    return -1 / (12 * np.cos((nodes + 1) * np.pi / 6) ** 2), weights


def _compute_triangular_error_rate(distance: FloatArray) -> FloatArray:
    """Return the triangular rule's error rate 4 T(d / √6, √3), where T is Owen's T, accurate to 1e-5.

    Under that rule, the response in an oddity trial is the estimate furthest from the other two. d is
    `distance`, the odd stimulus's distance from the others in SDs of one estimate.
    """
    coefficients, weights = _get_owens_t_quadrature()
    squared_distance = distance**2
    # The 1/3 is the integral's factor 2/π times π/6, the half-width of its range of angles.
    terms = (
        weight / 3 * np.exp(coefficient * squared_distance)
        for weight, coefficient in zip(weights, coefficients, strict=True)
    )
    return np.asarray(sum(terms))
