"""`compare`: a scenario's claims against the distribution of simulated studies."""

import logging
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sim.core.arrays import FloatArray
from sim.core.errors import InputError, format_option
from sim.introspection.dry_run import validate_claims
from sim.introspection.override_validation import load_with_validated_overrides
from sim.output import DirectoryPath
from sim.output.warning_log import record_warnings
from sim.results.comparison import ComparisonResult
from sim.results.result import save_result
from sim.scenario.claims import Claim
from sim.scenario.loading import ScenarioSource, load
from sim.scenario.overrides import Overrides
from sim.scenario.schema import Scenario
from sim.simulation.claims import simulate_claims
from sim.simulation.sweep import validate_reps
from sim.stats.proportions import compute_wilson_interval

MAX_REPS = 100_000
MIN_REPS_FOR_95_PERCENT = 39  # the range of n studies is a prediction interval of (n - 1) / (n + 1)

logger = logging.getLogger(__name__)


class _Verdict(NamedTuple):
    """The outcome of one criterion of a claim, with its explanation for the column `verdict`."""

    holds: bool
    reason: str


@record_warnings()
def compare(
    scenario: ScenarioSource,
    *,
    reps: int = 100,
    seed: int | None = None,
    set: Overrides | None = None,
    workers: int | None = None,
    out: DirectoryPath | None = None,
) -> ComparisonResult:
    """Judge each claim under a scenario's `expect:` against simulated studies.

    Parameters
    ----------
    scenario : str, path, dict or Scenario
        A YAML file, the name of a built-in scenario, or a scenario's contents.
    reps : int, default 100
        The number of studies to simulate. A 95% interval needs at least 39.
    seed : int, optional
        Replaces the scenario's seed.
    set : dict, optional
        New values by dotted key, such as ``{"cohort.n": 12}``.
    workers : int, optional
        The number of processes. By default, a long job uses every CPU.
    out : str or path, optional
        A new or empty directory for compare.csv, the scenario and the report. By default nothing is written.

    Returns
    -------
    ComparisonResult
        A `table` with a row for each claim, and whether every headline claim `holds`.

    Raises
    ------
    InputError
        If the scenario has no claims, or if it or an argument is invalid.

    Examples
    --------
    >>> import sim
    >>> sim.compare("detection", reps=40).holds
    True
    """
    # A key in `set` is valid if it has an effect alone, or together with the overrides of some claim.
    claim_overrides = [claim.set for claim in load(scenario, set=set).expect if claim.set] if set else []
    scenario = load_with_validated_overrides(scenario, seed=seed, set=set, cases=[{}, *claim_overrides])
    validate_reps(reps, MAX_REPS)
    if not scenario.expect:
        raise InputError("the scenario has no `expect:` claims to compare")
    if reps < MIN_REPS_FOR_95_PERCENT:
        logger.warning(
            f"With {format_option('reps', reps)}, the whole range of the studies is only a "
            f"{(reps - 1) / (reps + 1):.0%} interval, so true claims miss more often. "
            f"It takes {MIN_REPS_FOR_95_PERCENT} to reach 95%."
        )
    return save_result(partial(_compare_claims, scenario, reps, workers), out)


def _compare_claims(scenario: Scenario, study_count: int, worker_count: int | None) -> ComparisonResult:
    """Simulate `study_count` studies, and judge each of the scenario's claims.

    The replication rate is the proportion of studies that reach the conclusion of every headline claim
    without scenario overrides.
    """
    claims = scenario.expect
    validate_claims(scenario, claims)
    values, conclusions = simulate_claims(scenario, claims, study_count, worker_count)  # [study, claim]
    rows = [
        _build_claim_row(claim, values[:, index], conclusions[:, index]) for index, claim in enumerate(claims)
    ]
    headline_indices = [
        index
        for index, claim in enumerate(claims)
        if claim.headline and claim.has_conclusion and not claim.set
    ]
    replication = None
    if headline_indices:
        replicated_count = int((conclusions[:, headline_indices] == 1).all(axis=1).sum())
        low, high = compute_wilson_interval(replicated_count, study_count)
        replication = (replicated_count / study_count, low, high)
    return ComparisonResult(scenario, pd.DataFrame(rows), pd.DataFrame(values), replication)


def _build_claim_row(claim: Claim, values: FloatArray, conclusions: FloatArray) -> dict[str, Any]:
    """Return the row of compare.csv for `claim`.

    `values` has its quantity in each study. `conclusions` is 1 where the study reached its conclusion,
    0 where it did not, and NaN where that is undefined.
    """
    defined_values = values[np.isfinite(values) & np.isfinite(conclusions)]
    # Weibull's plotting positions: a new study falls below the kth of n with probability k / (n + 1).
    low, median, high = np.quantile(
        defined_values if len(defined_values) else np.nan, [0.025, 0.5, 0.975], method="weibull"
    )
    study_count = len(values)
    success_count = int((conclusions == 1).sum())
    undefined_count = study_count - len(defined_values)
    verdicts = []
    is_mostly_undefined = 2 * len(defined_values) <= study_count
    if is_mostly_undefined:
        verdicts.append(_Verdict(False, f"undefined in {undefined_count} of {study_count} studies"))
    elif claim.published is not None:
        verdicts.append(_judge_value(claim.published, claim.tolerance, low, median, high))
    if claim.has_conclusion:
        verdicts.append(_judge_conclusion(claim, success_count, study_count))
    holds = all(verdict.holds for verdict in verdicts)
    return {
        "claim": claim.claim,
        "published": np.nan if claim.published is None else claim.published,
        "low": low,
        "median": median,
        "high": high,
        "share": success_count / study_count if claim.has_conclusion else np.nan,
        "role": claim.role,
        "headline": claim.headline,
        "ours": claim.ours,
        "counted": not (claim.is_design_property and holds),  # a claim that fails is always counted
        "holds": holds,
        "verdict": "; ".join(verdict.reason for verdict in verdicts),
        "source": claim.source,
        "reps": study_count,
        "failed": undefined_count,
    }


def _judge_value(
    published: float, tolerance: float | None, low: float, median: float, high: float
) -> _Verdict:
    """Test whether `published` is within `tolerance` of `median` or, without one, from `low` to `high`.

    `published` is the value that a claim states. `median`, `low` and `high` are the median and the central
    95% of that quantity over the simulated studies.
    """
    if tolerance is not None:
        holds = bool(abs(median - published) <= tolerance)
        relation = "within" if holds else "not within"
        return _Verdict(holds, f"the median {median:.3g} is {relation} {tolerance:g} of {published:g}")
    holds = bool(low <= published <= high)
    relation = "inside" if holds else "outside"
    return _Verdict(holds, f"{published:g} is {relation} the central 95%, {low:.3g} to {high:.3g}")


def _judge_conclusion(claim: Claim, success_count: int, study_count: int) -> _Verdict:
    """Test whether more than half of the studies reached the conclusion of `claim`."""
    is_ordering = claim.above is not None or claim.below is not None
    if is_ordering:
        # Without any effect an ordering holds in half of the studies, so the lower limit must exceed half.
        success_rate, _ = compute_wilson_interval(success_count, study_count)
        requirement = "clearly more than half"
    else:
        success_rate = success_count / study_count
        requirement = "more than half"
    holds = success_rate > 0.5
    outcome = requirement if holds else f"not {requirement}"
    return _Verdict(holds, f"concluded in {success_count} of {study_count} studies, {outcome}")
