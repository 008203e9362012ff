"""Psychometric counts from trials or from counts."""

import numpy as np
import pandas as pd
import pytest

from sim.core.errors import InputError
from sim.tables import read_counts

TRIALS = pd.DataFrame({"s": list("aaaab"), "x": [2, 1, 2, 2, 5], "r": [1, 0, 1, 0, 1]})
CURVE_OPTIONS = {"task": "2ifc", "level": "x", "response": "r", "subject": "s"}


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (TRIALS, {}),
        (TRIALS.assign(r=TRIALS["r"] + 1), {}),
        (TRIALS.assign(r=TRIALS["r"] > 0), {}),
        (TRIALS.assign(n=1), {"total": "n"}),
        (TRIALS.assign(n=1 - TRIALS["r"]), {"rest": "n"}),
    ],
)
def test_counts_are_equal_for_every_response_coding(frame, options):
    counts = read_counts(frame, **CURVE_OPTIONS, **options)
    assert np.array([counts.levels, counts.hits, counts.totals])[:, :, 0].tolist() == [
        [[1, 2], [5, 0]], [[0, 2], [1, 0]], [[1, 3], [1, 0]],
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("responses", "options", "message"),
    [
        ([1, 2, 2, 0, 1], {}, "row 4: 0 in the column r is neither 1 nor 2"),
        ([1, 0, 0, 5, 1], {}, "row 4: 5 in the column r is neither 0 nor 1"),
        ([1, 0, 0.5, 0, 1], {"total": "n"}, "0.5 in the column r is not a count"),
        ([1, 0, 3, 0, 1], {"total": "n"}, "3 in the column r is more than n"),
    ],
)
def test_invalid_responses_are_rejected(responses, options, message):
    with pytest.raises(InputError, match=message):
        read_counts(TRIALS.assign(r=responses, n=2), **CURVE_OPTIONS, **options)
