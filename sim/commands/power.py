"""`power`: the probability that a study of each design detects its effect."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from sim.core.errors import InputError, format_option
from sim.output import DirectoryPath
from sim.output.warning_log import record_warnings
from sim.planning.grid import parse_cohort_sizes, validate_probability
from sim.planning.power_analysis import (
    PowerRequest,
    build_grid_variants,
    build_power_tables,
    describe_power_job,
    validate_grid_variants,
)
from sim.planning.power_table import DEFAULT_EVIDENCE_THRESHOLD
from sim.planning.rate_designs import simulate_designs
from sim.planning.sequential import parse_look_sizes
from sim.results.power import PowerResult
from sim.results.result import save_result
from sim.scenario.loading import ScenarioSource, load
from sim.scenario.overrides import Overrides
from sim.scenario.schema import CohortSize
from sim.simulation.checkpoints import CheckpointDirectory
from sim.simulation.sweep import validate_reps
from sim.stats.hypothesis_tests.sequential import Spending


@record_warnings()
def power(
    scenario: ScenarioSource,
    n: int | Sequence[int] | None = None,
    *,
    looks: Sequence[int] | None = None,
    spending: str | None = None,
    vary: Mapping[str, Sequence[Any]] | None = None,
    test: str | Sequence[str] | None = None,
    reps: int = 1000,
    alpha: float = 0.05,
    target: float = 0.8,
    evidence: float = DEFAULT_EVIDENCE_THRESHOLD,
    null: bool = False,
    seed: int | None = None,
    set: Overrides | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    out: DirectoryPath | None = None,
) -> PowerResult:
    """Estimate the power of each test in each design, by simulating many studies.

    Parameters
    ----------
    scenario : str, path, dict or Scenario
        A YAML file, the name of a built-in scenario, or a scenario's contents.
    n : int or list of int, optional
        The numbers of participants per group. By default, the scenario's `cohort.n`.
    looks : list of int, optional
        In place of `n`: the increasing totals per group at which a sequential study is tested. It stops at
        the first significant look.
    spending : {"obrien_fleming", "pocock"}, optional
        The alpha-spending function of `looks`. The default is "obrien_fleming".
    vary : dict of str to list, optional
        Values by dotted key. Every combination of them is simulated.
    test : str or list of str, optional
        The names of the tests. By default, all of the scenario's.
    reps : int, default 1000
        The number of simulated studies of each design.
    alpha : float, default 0.05
        The significance level.
    target : float, default 0.8
        The power that the conclusions aim for, or the assurance if the scenario has `uncertainty`.
    evidence : float, default 10
        The Bayes factor from which a t test's evidence counts as compelling.
    null : bool, default False
        Whether to estimate the false-positive rates too, under the scenario's `null_hypothesis`.
    seed : int, optional
        Replaces the scenario's seed.
    set : dict, optional
        New values by dotted key, such as ``{"protocol.repetitions": 20}``.
    workers : int, optional
        The number of processes. By default, a long job uses every CPU.
    scheduler : str or Dask cluster, optional
        The address of a Dask scheduler, or a cluster object, on which to simulate the studies.
    out : str or path, optional
        A directory for the tables, the scenario, the report and the checkpoints. Repeating the call resumes
        an interrupted job. By default nothing is written.

    Returns
    -------
    PowerResult
        A row for each test and design in `table`, with `conclusions()` and `justification()`.

    Raises
    ------
    InputError
        If the scenario or an argument is invalid, or `out` holds another job.

    Examples
    --------
    >>> import sim
    >>> result = sim.power("detection", [4, 8], test="d_prime:condition", reps=20)
    >>> result.table["n"].tolist()
    [4, 8]
    """
    base_scenario = load(scenario, seed=seed, set=set)
    _validate_options(reps, alpha, target, evidence)
    if not isinstance(null, bool | np.bool_):
        raise InputError(f"{format_option('null')} must be True or False, not {null!r}")
    if looks is not None and n is not None:
        raise InputError(f"{format_option('looks')} gives the cohort's sizes, so omit {format_option('n')}")
    if looks is None and spending:
        raise InputError(f"{format_option('spending')} has no effect without {format_option('looks')}")
    spending_function = cast("Spending", spending or "obrien_fleming")
    look_sizes = [] if looks is None else parse_look_sizes(looks, alpha, spending_function)
    sizes: Sequence[CohortSize] = look_sizes or ([None] if n is None else parse_cohort_sizes(n))
    request = PowerRequest(
        source=scenario,
        seed=seed,
        overrides=dict(set or {}),
        vary=dict(vary or {}),
        requested_tests=test,
        sizes=sizes,
        look_sizes=look_sizes,
        spending=spending_function,
        study_count=reps,
        alpha=alpha,
        evidence_threshold=evidence,
        include_null=bool(null),
    )
    variants = build_grid_variants(request)
    validate_grid_variants(request, variants)

    checkpoints = None
    if out is not None:
        checkpoints = CheckpointDirectory(Path(out), describe_power_job(request, variants), "power")
    outcomes = simulate_designs(
        [variant.designs for variant in variants], reps, workers, scheduler, checkpoints
    )
    power_table, look_table = build_power_tables(request, variants, outcomes)
    build_result = partial(
        PowerResult,
        scenario=base_scenario,
        table=power_table,
        varied=list(request.vary),
        alpha=alpha,
        target=target,
        variants=[(dict(variant.point), variant.scenario) for variant in variants],
        evidence=evidence,
        looks=look_table,
        spending=spending_function,
    )
    return save_result(build_result, out, has_checkpoints=True)


def _validate_options(reps: int, alpha: float, target: float, evidence: float) -> None:
    """Raise an `InputError` if one of the numeric options is out of its range."""
    validate_reps(reps)
    validate_probability("alpha", alpha)
    validate_probability("target", target)
    if not 1 < evidence < math.inf:
        raise InputError(
            f"{format_option('evidence')} is a Bayes factor, and must be above 1, not {evidence}"
        )
