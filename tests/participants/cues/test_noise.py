"""The table-based normal deviates."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import ndtri

from sim.participants import Streams
from sim.participants.cues.noise import convert_bits_to_normals, draw_standard_normals


def test_table_matches_normal_quantile_from_tail_to_median():
    bits = np.geomspace(1, 2**32 - 1, 200_000).astype(np.uint32)
    expected = ndtri((bits | 1) / 2**33) * np.where(bits % 2, -1, 1)
    deviates = convert_bits_to_normals(bits.view(np.uint64)[:, None].copy())
    assert np.abs(deviates.ravel() - expected).max() < 2e-5


def test_deviates_are_normal_and_independent():
    deviates = draw_standard_normals([Streams(3)["noise"]], [100_000], 4)
    assert stats.kstest(deviates.ravel(), "norm").pvalue > 0.01
    assert np.abs(np.corrcoef(deviates.T) - np.eye(4)).max() < 0.012


@given(st.integers(0, 20), st.integers(1, 7))
def test_split_draw_equals_single_draw(split_index, column_count):
    generator = Streams(1)["noise"]
    split_deviates = [
        draw_standard_normals([generator], [trial_count], column_count)
        for trial_count in (split_index, 20 - split_index)
    ]
    expected = draw_standard_normals([Streams(1)["noise"]], [20], column_count)
    assert (np.concatenate(split_deviates) == expected).all()
