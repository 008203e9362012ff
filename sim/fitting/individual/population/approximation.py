"""A participant's log likelihood in a form that is cheap enough for sampling.

It is quadratic in monotonic transforms of the parameters. A quadratic in the parameters themselves would miss
that a lapse rate of 0.00001 fits as well as one of 0.001, while one of 0.1 does not.
"""

from typing import NamedTuple

import numpy as np
lazy from scipy.interpolate import PchipInterpolator

from sim.core.arrays import FloatArray
from sim.fitting.individual.search.optimizer import EvaluatedPoint, LikelihoodObjective

TRANSFORM_GRID = np.linspace(0, 1, 201)  # the coordinates at which a transform is tabulated
KNOT_DISTANCES = (0.04, 0.1, 0.18, 0.28, 0.4, 0.55, 0.75, 1.0)  # from the expansion point, in the unit cube
MAX_LINEAR_EXTENT = 0.1  # a parameter that is determined this well keeps the identity transform
MAX_DISPLACEMENT_IN_SDS = 15.0  # with the other parameters fixed
MIN_SLOPE = 0.002  # below it, a transform has saturated


class LikelihoodApproximation(NamedTuple):
    """The log likelihood as gradient·u - u·information·u / 2.

    u holds each parameter's displacement, which is its transformed distance from `point`.
    """

    point: FloatArray  # [parameter]
    gradient: FloatArray  # [parameter]
    information: FloatArray  # [parameter, parameter]
    transforms: FloatArray  # [parameter, node of TRANSFORM_GRID]: the displacement there

    @classmethod
    def from_quadratic(
        cls, point: FloatArray, gradient: FloatArray, information: FloatArray
    ) -> LikelihoodApproximation:
        """Return the plain quadratic expansion about `point`: each displacement is coordinate - `point`."""
        return cls(point, gradient, information, TRANSFORM_GRID - point[:, None])

    def compute_log_likelihood(self, point: FloatArray) -> float:
        """Return the log likelihood at `point`, relative to that at the expansion point.

        It is quadratic in the displacements: each coordinate's transformed distance from the expansion point,
        which `transforms` tabulates on `TRANSFORM_GRID`.
        """
        displacements = interpolate_tables(self.transforms, point)
        return float(self.gradient @ displacements - displacements @ self.information @ displacements / 2)


def interpolate_tables(tables: FloatArray, point: FloatArray) -> FloatArray:
    """Return each row of `tables` [parameter, node of TRANSFORM_GRID] at its coordinate of `point`."""
    return np.array(
        [
            np.interp(coordinate, TRANSFORM_GRID, table)
            for coordinate, table in zip(point, tables, strict=True)
        ]
    )


def approximate_likelihood(
    objective: LikelihoodObjective, expansion: EvaluatedPoint, extents: FloatArray
) -> LikelihoodApproximation:
    """Return `objective` as a quadratic about `expansion`, in a monotonic transform of each parameter.

    `extents` [parameter] is the distance in the unit cube up to which each transform is measured. A parameter
    with a small extent or no information keeps a linear transform. `scores` [parameter, row] are the
    gradients of the rows' log likelihoods.
    """
    scores = objective.compute_scores(expansion)
    information = scores * objective.row_counts @ scores.T
    approximation = LikelihoodApproximation.from_quadratic(
        expansion.point, scores @ objective.row_counts, information
    )
    for index in np.flatnonzero((extents > MAX_LINEAR_EXTENT) & (np.diag(information) > 0)).tolist():
        knots = _measure_displacements(objective, expansion, index, scores[index], extents[index])
        approximation.transforms[index] = _tabulate_transform(knots)
    return approximation


def _measure_displacements(
    objective: LikelihoodObjective,
    expansion: EvaluatedPoint,
    parameter_index: int,
    scores: FloatArray,
    extent: float,
) -> dict[float, float]:
    """Return a monotonic displacement by coordinate, as one parameter moves to each side of `expansion`.

    `scores` [row] is the derivative of each row's log likelihood by that parameter. A displacement is the
    multiple of `scores` that best matches the change in the rows' log likelihood. A side ends at the distance
    `extent`, at a bound, or where the displacement is implausibly large or stops growing.
    """
    information = objective.row_counts @ scores**2
    projection_weights = objective.row_counts * scores / information
    centre = expansion.point[parameter_index]
    displacements = {centre: 0.0}
    for sign in (-1, 1):
        point = expansion.point.copy()
        magnitude = 0.0
        for distance in KNOT_DISTANCES:
            coordinate = min(max(centre + sign * distance, 0.0), 1.0)
            step = abs(coordinate - point[parameter_index])
            if step < TRANSFORM_GRID[1]:  # less than the grid's spacing, because a bound is reached
                break
            point[parameter_index] = coordinate
            row_changes = objective.compute_row_log_likelihoods(point) - expansion.row_log_likelihoods
            increment = max(sign * float(projection_weights @ row_changes) - magnitude, 0.0)
            magnitude += increment
            displacements[coordinate] = sign * magnitude
            is_implausible = magnitude**2 * information > MAX_DISPLACEMENT_IN_SDS**2
            if distance >= extent or is_implausible or increment < MIN_SLOPE * step:
                break
    return displacements


def _tabulate_transform(displacements_by_coordinate: dict[float, float]) -> FloatArray:
    """Interpolate the displacements monotonically on `TRANSFORM_GRID`, and extrapolate them linearly."""
    knots, displacements = np.array(sorted(displacements_by_coordinate.items())).T
    slopes = np.diff(displacements) / np.diff(knots)
    clipped_grid = TRANSFORM_GRID.clip(knots[0], knots[-1])
    outer_slopes = np.where(clipped_grid > TRANSFORM_GRID, slopes[0], slopes[-1])
    extrapolation = (TRANSFORM_GRID - clipped_grid) * outer_slopes
    return np.asarray(PchipInterpolator(knots, displacements)(clipped_grid) + extrapolation)
