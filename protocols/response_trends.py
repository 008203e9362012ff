"""The direction in which any participant's responses follow the stimuli, for detecting miscoded responses."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sim.core.arrays import FloatArray, IntArray
from sim.protocols.log import Log


class ResponseTrend(NamedTuple):
    """Trials whose `responses` cannot fall as `predictor` rises, unless they are miscoded."""

    name: str  # of the question or task
    predictor: FloatArray  # has a mean of 0 within each condition
    responses: FloatArray
    column: str = "response"  # that `responses` come from


def _subtract_cell_means(values: FloatArray, cell_indices: IntArray) -> FloatArray:
    """Subtract from each of `values` the mean of its cell."""
    means = np.bincount(cell_indices, values) / np.bincount(cell_indices).clip(min=1)
    return np.asarray(values - means[cell_indices])


def build_oddity_trends(log: Log, cell_indices: IntArray, standard: float) -> Iterator[ResponseTrend]:
    """Yield the trend of `correct` against the distance from `standard`, in one participant's oddity trials.

    The trend reveals an inverted column even if its mean is above the chance level of one third.
    `cell_indices` [trial] is each trial's design cell, or -1 to ignore the trial.
    """
    correct = log.get_numbers("correct")
    distances = np.abs(log.get_numbers("level") - standard)
    rows = np.flatnonzero((cell_indices >= 0) & np.isfinite(correct) & np.isfinite(distances))
    if len(rows):
        predictor = _subtract_cell_means(distances[rows], cell_indices[rows])
        yield ResponseTrend("oddity", predictor, correct[rows], column="correct")


def build_interval_trends(log: Log, cell_indices: IntArray, standard: float) -> Iterator[ResponseTrend]:
    """Yield how one participant's 2IFC responses must follow the stimuli, for detecting miscoded responses.

    The comparison is chosen more often as its level rises, and the second interval more often when it holds
    the greater stimulus. `cell_indices` [trial] is each trial's design cell, or -1 to ignore the trial.
    """
    # The codes are 0 for the first interval, 1 for the second, and -1 for any other value.
    response_codes = log.encode_column("response", (1, 2))
    interval_codes = log.encode_column("comparison_interval", (1, 2))
    offsets = log.get_numbers("level") - standard
    rows = np.flatnonzero(
        (cell_indices >= 0) & (response_codes >= 0) & (interval_codes >= 0) & np.isfinite(offsets)
    )
    if not len(rows):
        return
    response_codes = response_codes[rows]
    interval_codes = interval_codes[rows]
    offsets = offsets[rows]
    cell_indices = cell_indices[rows]
    chose_comparison = (response_codes == interval_codes).astype(float)
    yield ResponseTrend("2ifc", _subtract_cell_means(offsets, cell_indices), chose_comparison)
    # Levels on one side of the standard, as in a staircase, vary too little for a trend.
    if (offsets >= 0).all() or (offsets <= 0).all():
        # +1 if the second interval holds the greater stimulus, -1 if the first does, and 0 for a tie.
        greater_interval = np.sign(offsets) * (2 * interval_codes - 1)
        predictor = greater_interval - greater_interval.mean()
        yield ResponseTrend("2ifc intervals", predictor, response_codes.astype(float))
