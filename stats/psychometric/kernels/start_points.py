"""The bounds of the parameters, and the start points of the maximization."""

from math import inf, isfinite, log, nan, pi, sqrt

from sim.core.arrays import FloatArray
from sim.core.jit import jit_internal, jit_no_alloc
from sim.stats.psychometric.curves import ODDITY, SIMULTANEITY, TWO_AFC, TWO_IFC
from sim.stats.psychometric.kernels.likelihood import CENTRE, LAPSE, LOG_SD, LOGLIK, compute_binomial_loglik
from sim.stats.psychometric.layout import HITS, LEVEL, MISSES
from sim.stats.samples import RELATIVE_ROUNDING_ERROR

START_LAPSE = 0.02
SIMULTANEITY_START_LAPSE = 0.1  # 1 minus the peak
MAX_LAPSE = 0.3
MIN_PEAK = 0.05
MAX_GRID_GAPS = 20
"""A curve with more gaps between its levels than this, unevenly spaced, is treated as jittered."""
MAX_LOGLIK_DEFICIT = 0.5
"""A step-like start is tried only if its log likelihood is at most this far below the current maximum."""

type StepStart = tuple[int, float, float, float]
"""A start point with one step-like curve: that curve's index, log SD and centre, and the lapse rate."""


@jit_no_alloc
def initialize_parameters(
    task: int,
    counts: FloatArray,
    fixed_lapse: float,
    parameters: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
) -> None:
    """Fill the bounds from each curve's levels, and `parameters` from the area under its miss rates.

    A curve with too few levels gets equal bounds, so it is not fitted. `counts` [curve, row, 3] has each
    row's level, hits and misses. `parameters` and its bounds `lower` and `upper` have a row (log SD, centre)
    for each curve, and a last row (lapse rate, unused). `fixed_lapse` is NaN if the lapse rate is fitted.
    """
    if isfinite(fixed_lapse):
        parameters[-1, LAPSE] = lower[-1, LAPSE] = upper[-1, LAPSE] = fixed_lapse
    else:
        parameters[-1, LAPSE] = START_LAPSE
        lower[-1, LAPSE], upper[-1, LAPSE] = 0.0, MAX_LAPSE
    parameters[-1, 1] = lower[-1, 1] = upper[-1, 1] = 0.0
    for curve in range(len(counts)):
        min_level, max_level, min_gap, gap_count, miss_area, variance_area = _summarize_curve(
            task, counts[curve]
        )
        if gap_count < (2 if task == SIMULTANEITY else 1):
            for column in range(2):
                parameters[curve, column] = lower[curve, column] = upper[curve, column] = 0.0
            continue
        span = max_level - min_level
        # The SD may range from a tenth of the smallest gap between levels to 10 times their span.
        lower[curve, LOG_SD] = log(max(min_gap / 10, span * 1e-6))
        upper[curve, LOG_SD] = log(10 * span)
        if task == ODDITY:
            centre = lower[curve, CENTRE] = upper[curve, CENTRE] = 0.0
            sd = miss_area / sqrt(pi / 2)  # the area under half a Gaussian of height 1 is SD √(π / 2)
        else:
            lower[curve, CENTRE] = min_level - 2 * span
            upper[curve, CENTRE] = max_level + 2 * span
            centre = min_level + miss_area
            sd = variance_area * sqrt(pi)  # the area under Φ (1 - Φ) is SD / √π
        if task == SIMULTANEITY:
            centre, sd = _compute_level_moments(counts[curve])
            parameters[-1, LAPSE] = SIMULTANEITY_START_LAPSE
            upper[-1, LAPSE] = 1 - MIN_PEAK
        elif gap_count > MAX_GRID_GAPS and min_gap < span / gap_count / 4:
            # With jittered levels the areas depend on the few trials beside each wide gap, so start shallow.
            sd = max(sd, span / 4)
        parameters[curve, LOG_SD] = log(max(sd, min_gap / 2))
        parameters[curve, CENTRE] = centre


@jit_no_alloc
def _summarize_curve(task: int, curve_counts: FloatArray) -> tuple[float, float, float, int, float, float]:
    """Return the lowest and highest level, the smallest gap between levels, the gap count, and two areas.

    They are the trapezoid areas under q and under q (1 - q), where q is the miss rate, rescaled so that it
    falls from 1 to 0. An oddity curve starts at level 0. `curve_counts` [row, 3] has the ascending levels,
    hits and misses.
    """
    min_level = previous_level = 0.0 if task == ODDITY else nan
    previous_rate = 1.0
    min_gap = inf
    gap_count = 0
    miss_area = variance_area = 0.0
    for row in range(len(curve_counts)):
        trial_count = curve_counts[row, HITS] + curve_counts[row, MISSES]
        if trial_count == 0:
            continue
        level = curve_counts[row, LEVEL]
        miss_rate = curve_counts[row, MISSES] / trial_count
        if task == ODDITY:  # divide by the miss rate of guessing: 2/3, or ½ for 2AFC
            miss_rate = 1.5 * miss_rate
        elif task == TWO_AFC:
            miss_rate = min(2 * miss_rate, 1.0)
        gap = level - previous_level
        if gap > RELATIVE_ROUNDING_ERROR * abs(level):
            min_gap = min(min_gap, gap)
            gap_count += 1
            miss_area += gap * (miss_rate + previous_rate) / 2
            variance_area += gap * (miss_rate * (1 - previous_rate) + previous_rate * (1 - miss_rate)) / 2
        if not isfinite(min_level):
            min_level = level
        previous_level = level
        previous_rate = miss_rate
    return min_level, previous_level, min_gap, gap_count, miss_area, variance_area


@jit_no_alloc
def _compute_level_moments(curve_counts: FloatArray) -> tuple[float, float]:
    """Return the mean and SD of the levels, weighted by their hit rates, by Welford's algorithm."""
    total_weight = mean = sum_of_squares = 0.0
    for row in range(len(curve_counts)):
        trial_count = curve_counts[row, HITS] + curve_counts[row, MISSES]
        if trial_count > 0:
            weight = curve_counts[row, HITS] / trial_count + 1e-6  # positive even without hits
            deviation = curve_counts[row, LEVEL] - mean
            total_weight += weight
            mean += deviation * (weight / total_weight)
            sum_of_squares += weight * deviation * (curve_counts[row, LEVEL] - mean)
    return mean, sqrt(max(sum_of_squares, 0.0) / total_weight)


@jit_internal
def list_step_starts(
    task: int, counts: FloatArray, evaluations: FloatArray, min_lapse: float, max_lapse: float
) -> list[StepStart]:
    """Return start points at which a curve rises between two adjacent levels, with lapses beyond them.

    With few trials such a curve may fit best. Its likelihood has a closed form, so only starts within
    MAX_LOGLIK_DEFICIT of the smooth curve's, in `evaluations`, are listed. Simultaneity has none. `counts`
    [curve, row, 3] has each row's level, hits and misses. `evaluations` has each curve's current log
    likelihood. A start is (curve index, log SD, centre, lapse rate), with the lapse rate between `min_lapse`
    and `max_lapse`.
    """
    starts = []
    guess_error_rate = 2 / 3 if task == ODDITY else 0.5
    for curve in range(0 if task == SIMULTANEITY else len(counts)):
        # The step lies between a left and a right level. The other trials are below or above the two.
        hits_below = misses_below = hits_above = misses_above = 0.0
        for row in range(counts.shape[1]):
            hits_above += counts[curve, row, HITS]
            misses_above += counts[curve, row, MISSES]
        left_level = right_level = right_hits = right_misses = 0.0
        pending_hits = pending_misses = 0.0  # summed over the rows of one level
        for row in range(counts.shape[1]):
            pending_hits += counts[curve, row, HITS]
            pending_misses += counts[curve, row, MISSES]
            level = counts[curve, row, LEVEL]
            is_level_repeated = row + 1 < counts.shape[1] and (
                counts[curve, row + 1, LEVEL] - level <= RELATIVE_ROUNDING_ERROR * abs(level)
            )
            if is_level_repeated or pending_hits + pending_misses == 0:
                continue
            if task == ODDITY and left_level > 0:  # an oddity curve starts to rise at 0, so it has one step
                break
            left_level, left_hits, left_misses = right_level, right_hits, right_misses
            right_level, right_hits, right_misses = level, pending_hits, pending_misses
            pending_hits = pending_misses = 0.0
            hits_above -= right_hits
            misses_above -= right_misses

            # Outside the step, only lapses cause errors, except where the curve is at chance level.
            if task == TWO_IFC:
                error_count = misses_above + hits_below
                correct_count = hits_above + misses_below
                loglik = 0.0
            else:  # oddity or 2AFC
                error_count = misses_above
                correct_count = hits_above
                loglik = compute_binomial_loglik(hits_below, misses_below, 1 - guess_error_rate)
            hits_below += left_hits
            misses_below += left_misses
            if left_hits + left_misses == 0 or (task == ODDITY and left_level == 0):
                continue
            lapse = error_count / max(error_count + correct_count, 1.0) / guess_error_rate
            lapse = min(max(lapse, min_lapse), max_lapse)
            floor = lapse / 2 if task == TWO_IFC else 1 - guess_error_rate
            ceiling = 1 - guess_error_rate * lapse
            left_rate = min(max(left_hits / (left_hits + left_misses), floor), ceiling)
            right_rate = min(max(right_hits / (right_hits + right_misses), floor), ceiling)
            outside_loglik = compute_binomial_loglik(correct_count, error_count, ceiling)
            loglik += outside_loglik + compute_binomial_loglik(left_hits, left_misses, left_rate)
            loglik += compute_binomial_loglik(right_hits, right_misses, right_rate)
            if loglik < evaluations[curve, LOGLIK] - MAX_LOGLIK_DEFICIT:
                continue

            # Start from the curve that passes through both rates.
            left_height = (left_rate - floor) / (ceiling - floor)
            right_height = (right_rate - floor) / (ceiling - floor)
            if task == ODDITY:
                # Solve 1 - height = exp(-level² / (2 SD²)), with 1 - height mapped into [0.02, 0.98] so that
                # the SD is positive and finite.
                sd = left_level / sqrt(-2 * log(0.98 - 0.96 * left_height))
                starts.append((curve, log(sd), 0.0, lapse))
            elif right_height > left_height + 1e-9:  # the rate rises by more than rounding error
                left_z = _approximate_probit(left_height)
                sd = (right_level - left_level) / max(_approximate_probit(right_height) - left_z, 1.0)
                starts.append((curve, log(sd), left_level - left_z * sd, lapse))
    return starts


@jit_no_alloc
def _approximate_probit(probability: float) -> float:
    """Return a logistic approximation of Φ⁻¹(`probability`) that is finite at 0 and 1.

    A logit divided by 1.7 is close to the probit. The 0.02 added to both sides of the odds keeps it finite.
    """
    return log((probability + 0.02) / (1.02 - probability)) / 1.7
