"""First-passage times of a Wiener process of unit variance per second to one bound, without time steps.

The caller passes a fixed number of random samples per trial, so that splitting a run changes nothing.
"""

import numpy as np

from sim.core.arrays import FloatArray


def sample_passage_times(
    drift: FloatArray, bound: FloatArray, normal_samples: FloatArray, uniform_samples: FloatArray
) -> FloatArray:
    """Return inverse Gaussian times [trial] in seconds, for `drift` ≥ 0 (Michael, Schucany & Haas 1976).

    They are the times at which a Wiener process of unit variance per second first reaches `bound`. Each
    standard normal sample gives a quadratic equation in the time, and the uniform sample selects one of its
    two roots.
    """
    # This form of the root has no cancellation and does not divide by the drift.
    smaller_root = (
        2 * bound / (np.abs(normal_samples) + np.sqrt(normal_samples**2 + 4 * bound * drift))
    ) ** 2
    with np.errstate(divide="ignore", invalid="ignore"):
        larger_root = (bound / drift) ** 2 / smaller_root
    uses_smaller_root = uniform_samples * (bound + drift * smaller_root) <= bound
    return np.asarray(np.where(uses_smaller_root, smaller_root, larger_root))


def sample_superposed_times(
    leading_drift: FloatArray,
    lagging_drift: FloatArray,
    lag_s: FloatArray,
    bound: FloatArray,
    normal_samples: FloatArray,
    uniform_samples: FloatArray,
) -> FloatArray:
    """Return passage times [trial] of the sum of two processes that start `lag_s` apart (Schwarz 1994).

    Both are Wiener processes of unit variance per second, and the sum must reach `bound`. The samples are
    [2, trial]: row 0 decides what happens during the lag, and row 1 the passage time.
    """
    # The leading process's distance from the bound at the time `lag_s`.
    remaining_distance = bound - leading_drift * lag_s - np.sqrt(lag_s) * normal_samples[0]
    with np.errstate(divide="ignore", invalid="ignore"):
        crosses_during_lag = uniform_samples[0] < np.exp(
            -2 * bound * np.maximum(remaining_distance, 0) / lag_s
        )
        # Given both end points, the path is a Brownian bridge, which is a time-changed Wiener process.
        bridge_time = sample_passage_times(
            np.abs(remaining_distance) / lag_s, bound, normal_samples[1], uniform_samples[1]
        )
        time_during_lag_s = 1 / (1 / bridge_time + 1 / lag_s)
    sum_sd = np.sqrt(2)  # of two processes of unit variance
    time_after_lag_s = sample_passage_times(
        (leading_drift + lagging_drift) / sum_sd,
        np.abs(remaining_distance) / sum_sd,
        normal_samples[1],
        uniform_samples[1],
    )
    return np.where(crosses_during_lag, time_during_lag_s, lag_s + time_after_lag_s)
