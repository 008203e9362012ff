"""The keyed random streams."""

from itertools import product

import numpy as np
from scipy import stats

from sim.participants import Streams


def test_streams_differ_by_seed_key_owner_and_purpose():
    argument_sets = [(1, (5,)), (1, (5, 0)), (15, ()), (2, (5,)), (1, (5,), "lab")]
    first_samples = [
        Streams(*arguments)[purpose].random() for arguments, purpose in product(argument_sets, ("a", "b"))
    ]
    assert len(set(first_samples)) == len(first_samples)


def test_consecutive_keys_give_independent_samples():
    all_streams = [Streams(1, (0, 0, index)) for index in range(3000)]
    samples = np.array([[streams["a"].random(), streams.draw_deviate("a")] for streams in all_streams])
    assert stats.kstest(samples[:, 0], "uniform").pvalue > 0.01
    assert stats.kstest(samples[:, 1], "norm").pvalue > 0.01
    assert np.abs(np.corrcoef(np.hstack([samples[1:], samples[:-1]]).T) - np.eye(4)).max() < 0.06
