"""Standard normal deviates by table look-up, several times as fast as numpy's ziggurat.

Each 32 random bits are a sign and a tail probability. Its quantile is interpolated linearly between knots
whose spacing halves with every octave. The error is below 0.00002, and the largest deviate is 6.3.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from sim.core.arrays import FloatArray
from sim.core.jit import jit

# The exponent and the first six mantissa bits of a float index the knots, so there are 64 per octave.
_KNOT_BIT_SHIFT = 52 - 6
_FIRST_KNOT_BITS = int(np.float64(1).view(np.int64)) >> _KNOT_BIT_SHIFT
_KNOTS = ((_FIRST_KNOT_BITS + np.arange(32 * 64 + 1)) << _KNOT_BIT_SHIFT).view(np.float64)  # 1 to 2³²
_SLOPES = np.diff(ndtri(_KNOTS / 2**33)) / np.diff(_KNOTS)
_INTERCEPTS = ndtri(_KNOTS[:-1] / 2**33) - _SLOPES * _KNOTS[:-1]


def draw_standard_normals(
    generators: Sequence[np.random.Generator], trial_counts: Sequence[int], min_column_count: int
) -> FloatArray:
    """Return deviates [trial, column], with `trial_counts[i]` consecutive trials from `generators[i]`.

    `min_column_count` is rounded up to an even number. So each trial consumes a fixed number of 64-bit
    integers, and splitting a run changes nothing.
    """
    integers_per_trial = (min_column_count + 1) // 2
    random_integers = [
        generator.bit_generator.random_raw(trial_count * integers_per_trial)
        for generator, trial_count in zip(generators, trial_counts, strict=True)
    ]
    return convert_bits_to_normals(np.concatenate(random_integers).reshape(-1, integers_per_trial))


@jit
def convert_bits_to_normals(random_integers: NDArray[np.uint64]) -> FloatArray:
    """Return two standard normal deviates for each of `random_integers` [trial, column].

    The result is [trial, 2 × column]. Of each 32 bits, the lowest is the sign and the others are a tail
    probability, whose normal quantile is interpolated linearly between tabulated knots.
    """
    uint32_values = random_integers.reshape(-1).view(np.uint32)
    deviates = np.empty(len(uint32_values))
    for index in range(len(uint32_values)):
        bits = np.int64(uint32_values[index])
        scaled_tail = np.float64(bits | 1)  # the tail probability times 2³³
        # The float's exponent and leading mantissa bits index the knot at or below it.
        knot = np.uint64((np.float64(scaled_tail).view(np.int64) >> _KNOT_BIT_SHIFT) - _FIRST_KNOT_BITS)
        sign = 1 - 2 * (bits & 1)
        deviates[index] = (_INTERCEPTS[knot] + _SLOPES[knot] * scaled_tail) * sign
    return deviates.reshape(len(random_integers), 2 * random_integers.shape[1])
