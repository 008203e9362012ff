"""The conversion of timeouts to the form in which a simulation logs them: without a response time."""

import logging

import numpy as np
lazy from scipy.special import bdtrc

from sim.core.arrays import BoolArray, FloatArray, IntArray
from sim.protocols.capabilities import SupportsResponseDeadline
from sim.scenario.schema import Scenario
from sim.tables import cells
from sim.tables.adapters.trial_columns import ImportedTrials, TrialColumn

TIMEOUT_LABEL = r"(?i)timed?[ _-]?out|miss(ed|ing)?|no|no[ _-]?(resp(onse)?|answer|key|press)|too[ _-]?slow"
MAX_TIMEOUT_S = 20.0
"""A longer time is probably in milliseconds, which the check for invalid trials finds."""
CLUSTER_WIDTH = 0.02
"""Logged timeouts vary by a frame or two, which is within this fraction of the deadline."""
BASELINE_WIDTH = 0.2
"""A cluster's density is compared with that of the times within this fraction of its upper edge."""
MAX_CLUSTER_P = 1e-4
MAX_OUTLIER_RATIO = 0.1
"""The ratio of later times, such as delayed timeouts, to the times in a cluster."""
MIN_DEADLINE_RATIO = 1.25
"""The ratio of a cluster's time to the median of the earlier times."""

logger = logging.getLogger(__name__)


def normalize_timeouts(
    scenario: Scenario, trials: ImportedTrials, participant_codes: IntArray
) -> ImportedTrials:
    """Return `trials` with a missing response time, `rt_s`, wherever there was no response.

    Only phases with a response deadline change. In a simple reaction task, `response` also becomes 1 for a
    key press and otherwise 0. `participant_codes` identifies each trial's participant.
    """
    if not {"response", "rt_s"} <= trials.columns.keys():
        return trials
    for phase_index, phase in enumerate(trials.phases):
        protocol = phase.get_protocol(scenario)
        if not isinstance(protocol, SupportsResponseDeadline):
            continue
        deadline_s = protocol.get_deadline_s()
        is_in_phase = trials.phase_indices == phase_index
        row_indices = np.flatnonzero(is_in_phase)
        if not (deadline_s and len(row_indices)):
            continue
        response_column = trials.columns["response"]
        time_column = trials.columns["rt_s"]
        if protocol.is_simple_reaction():
            rt_s = time_column.numbers[time_column.codes[row_indices]]
            is_missed = _find_missed_reactions(
                response_column.select_rows(is_in_phase), rt_s, participant_codes[row_indices], deadline_s
            )
            response_column = _assign_presses(response_column, row_indices, ~is_missed)
        else:
            is_missed = response_column.codes[row_indices] < 0
        time_codes = time_column.codes.copy()
        time_codes[row_indices[is_missed]] = -1  # the code of a missing value
        updated_columns = {"response": response_column, "rt_s": time_column._replace(codes=time_codes)}
        trials = trials._replace(columns=trials.columns | updated_columns)
    return trials


def _find_missed_reactions(
    responses: TrialColumn, rt_s: FloatArray, participant_codes: IntArray, deadline_s: float
) -> BoolArray:
    """Return the trials without a key press. For a participant with no recorded response, `rt_s` decides.

    The result, `responses`, the response times `rt_s` and `participant_codes` have an entry for each trial.
    """
    # A still longer time is probably in milliseconds, and not a timeout.
    is_late = (rt_s >= deadline_s) & (rt_s <= max(MAX_TIMEOUT_S, 2 * deadline_s))
    is_clustered_timeout = _find_clustered_timeouts(rt_s, participant_codes, deadline_s)
    has_no_reaction = is_late | is_clustered_timeout | np.isnan(rt_s)
    # A label other than 1 that never has a time within the deadline is the experiment's code for a timeout.
    label_numbers = responses.numbers[:-1]  # the last entry is for missing responses
    is_key_press_label = np.isin(
        np.arange(len(responses.labels)), responses.codes[~has_no_reaction & (rt_s > 0)]
    )
    is_key_press_label &= ~cells.matches_pattern(cells.build_text_array(responses.labels), TIMEOUT_LABEL)
    is_key_press_label &= ~(label_numbers <= 0)  # text, whose number is NaN, may name a keyboard key
    is_key_press_label |= label_numbers == 1
    is_pressed = np.append(is_key_press_label, False)[responses.codes]  # False for the missing code, -1
    is_unrecorded = (responses.codes < 0) & ~np.isin(participant_codes, participant_codes[is_pressed])
    if late_count := int((is_unrecorded & is_late).sum()):
        logger.warning(
            "%d trials with no response and an rt_s of at least protocol.deadline_s (%g) count as missed.",
            late_count,
            deadline_s,
        )
    clustered_rt_s = rt_s[is_unrecorded & is_clustered_timeout]
    if len(clustered_rt_s):
        logger.warning(
            "%d trials with no response cluster at the longest rt_s (%g s), so they are timeouts and count "
            "as missed. If they are key presses, add a column `response` that is 1 for a press.",
            len(clustered_rt_s),
            np.median(clustered_rt_s),
        )
    return np.where(is_unrecorded, has_no_reaction, ~is_pressed)


def _find_clustered_timeouts(rt_s: FloatArray, participant_codes: IntArray, deadline_s: float) -> BoolArray:
    """Return the trials before `deadline_s` that cluster at the longest time, overall or per participant.

    Such a cluster means that the experiment logged its own, shorter timeout as a response time. The mask, the
    response times `rt_s` and `participant_codes` have an entry for each trial.
    """
    is_in_time = (rt_s > 0) & (rt_s < deadline_s)
    is_clustered = is_in_time & (rt_s >= _estimate_timeout_s(rt_s[is_in_time]))
    for participant_code in np.unique(participant_codes):
        row_indices = np.flatnonzero(is_in_time & (participant_codes == participant_code))
        is_clustered[row_indices] |= rt_s[row_indices] >= _estimate_timeout_s(rt_s[row_indices])
    return is_clustered


def _estimate_timeout_s(rt_s: FloatArray) -> float:
    """Return the time from which the response times `rt_s` are logged timeouts, or infinity if none are.

    Timeouts form a narrow cluster near the maximum. The density of real reactions does not rise in their
    upper tail, so a binomial test compares the cluster's count with that of a wider window around it.
    """
    sorted_rt_s = np.sort(rt_s)
    # Each time is the upper edge of a candidate cluster, and of the wider baseline window around it.
    stop_indices = np.searchsorted(sorted_rt_s, sorted_rt_s, side="right")
    start_indices = np.searchsorted(sorted_rt_s, (1 - CLUSTER_WIDTH) * sorted_rt_s)
    cluster_counts = stop_indices - start_indices
    baseline_counts = stop_indices - np.searchsorted(sorted_rt_s, (1 - BASELINE_WIDTH) * sorted_rt_s)
    # A candidate has few later times, and lies well above the median of the earlier ones.
    is_candidate = len(sorted_rt_s) - stop_indices <= MAX_OUTLIER_RATIO * cluster_counts
    is_candidate &= (start_indices > 0) & (
        sorted_rt_s >= MIN_DEADLINE_RATIO * sorted_rt_s[start_indices // 2]
    )
    if not is_candidate.any():
        return np.inf
    best_index = (cluster_counts * is_candidate).argmax()
    # The time that defines the window is not a random draw, so both counts omit it. `bdtrc(k, n, p)` is
    # P(X > k), so another 1 is subtracted to include the observed count.
    p_value = bdtrc(
        cluster_counts[best_index] - 2, baseline_counts[best_index] - 1, CLUSTER_WIDTH / BASELINE_WIDTH
    )
    if p_value >= MAX_CLUSTER_P:
        return np.inf
    cluster_rt_s = sorted_rt_s[start_indices[best_index] : stop_indices[best_index]]
    # Where nearly all timeouts have one value, a slightly earlier time is a reaction.
    first_decile_s = cluster_rt_s[len(cluster_rt_s) // 10]
    is_constant = first_decile_s == cluster_rt_s[-1]
    return float(cluster_rt_s[-1] if is_constant else cluster_rt_s[0])


def _assign_presses(responses: TrialColumn, row_indices: IntArray, is_pressed: BoolArray) -> TrialColumn:
    """Return `responses` with 1 for a press and otherwise 0 at `row_indices`."""
    codes = responses.codes.copy()
    # The labels "0" and "1" are appended. Their numbers precede the final NaN, which is for missing values.
    codes[row_indices] = len(responses.labels) + is_pressed
    numbers = np.append(responses.numbers[:-1], [0, 1, np.nan])
    return TrialColumn(codes, [*responses.labels, "0", "1"], numbers)
