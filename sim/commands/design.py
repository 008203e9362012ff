"""`design`: the cheapest study that reaches a target power, or the most powerful within a budget."""

import logging
import math
from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

from sim.core.errors import InputError, format_option
from sim.output import DirectoryPath, is_available_directory
from sim.output.progress import track_stage
from sim.output.warning_log import record_warnings
from sim.planning.design_evaluation import DesignEvaluator
from sim.planning.design_search import DEFAULT_STUDY_COUNT, MAX_STUDY_COUNT, MIN_STUDY_COUNT, DesignSearch
from sim.planning.design_space import RangeOrValues
from sim.planning.grid import select_tests, validate_probability
from sim.planning.recommendation import build_recommendation
from sim.planning.scenario_grid import ScenarioGrid
from sim.results.design import DesignResult
from sim.results.pilot_check_text import find_unreproduced_tests
from sim.results.result import save_result
from sim.scenario.loading import ScenarioSource, load
from sim.scenario.overrides import Overrides
from sim.scenario.schema import Scenario
from sim.simulation.checkpoints import JOB_INPUTS_KEY, CheckpointDirectory, compute_scenario_digest

DEFAULT_TARGET = 0.8
MIN_TARGET = 0.1
MAX_TARGET = 0.99
MAX_OVERHEAD_HOURS = 1_000_000

logger = logging.getLogger(__name__)


@record_warnings()
def design(
    scenario: ScenarioSource,
    n: int | RangeOrValues,
    *,
    test: str | Sequence[str] | None = None,
    vary: Mapping[str, RangeOrValues] | None = None,
    target: float | None = None,
    budget_hours: float | None = None,
    person_hours: float = 0.0,
    alpha: float = 0.05,
    studies: int = DEFAULT_STUDY_COUNT,
    seed: int | None = None,
    set: Overrides | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    out: DirectoryPath | None = None,
) -> DesignResult:
    """Search for the cheapest design that reaches a target power, or the most powerful within a budget.

    The selected design is confirmed on new studies. If the scenario has `uncertainty`, assurance takes the
    place of power.

    Parameters
    ----------
    scenario : str, path, dict or Scenario
        A YAML file, the name of a built-in scenario, or a scenario's contents.
    n : int, tuple or list
        The numbers of participants per group: a range as a tuple ``(low, high)``, or a list.
    test : str or list of str, optional
        The tests that must all succeed in a study. Required if the scenario has more than one.
    vary : dict of str to tuple or list, optional
        A range or a list for each of up to four dotted keys under `protocol`, `cohort` and `analysis`.
    target : float, optional
        The power to reach. The default is 0.8, unless there is a budget.
    budget_hours : float, optional
        In place of `target`: the maximum cost of the study, in hours.
    person_hours : float, default 0
        The hours that each recruit costs besides the time in the lab.
    alpha : float, default 0.05
        The significance level.
    studies : int, default 8000
        The maximum number of simulated studies, for the search and the confirmation together.
    seed : int, optional
        Replaces the scenario's seed.
    set : dict, optional
        New values by dotted key, such as ``{"participant.lapse": 0.05}``.
    workers : int, optional
        The number of processes. By default, a long job uses every CPU.
    scheduler : str or Dask cluster, optional
        The address of a Dask scheduler, or a cluster object, on which to simulate the studies.
    out : str or path, optional
        A directory for the table, the recommended scenario, the report and the checkpoints. Repeating the
        call resumes an interrupted job. By default nothing is written.

    Returns
    -------
    DesignResult
        The recommended `scenario`, and a `table` of that design and its alternatives.

    Raises
    ------
    InputError
        If the scenario or an argument is invalid, no design is within the budget, or `out` holds another job.

    Examples
    --------
    >>> import sim
    >>> vary = {"protocol.repetitions": (10, 40)}
    >>> result = sim.design("detection", (4, 20), test="d_prime:condition", vary=vary)  # doctest: +SKIP
    >>> print(result.justification())  # doctest: +SKIP
    """
    _validate_options(target, budget_hours, person_hours, alpha, studies)
    target = target or DEFAULT_TARGET
    overrides = dict(set or {})
    vary = dict(vary or {})
    base_scenario = load(scenario, seed=seed, set=overrides)
    for key in overrides:
        if key in vary or key.startswith("cohort.n"):
            raise InputError(f"{key} is both set and searched over")
    test_names = _select_required_tests(base_scenario, test)
    grid = ScenarioGrid(scenario, seed, overrides, test_names, n, vary)
    boundary_scenarios = grid.load_boundary_scenarios()

    job = {  # the entries of job.json
        "--n": repr(n),
        "--vary": repr(vary),
        "--test": test_names,
        "--alpha": alpha,
        "--target": target,
        "--budget-hours": budget_hours,
        "--person-hours": person_hours,
        "--studies": studies,
        JOB_INPUTS_KEY: list(map(compute_scenario_digest, boundary_scenarios)),
    }
    is_resumed = out is not None and not is_available_directory(Path(out))
    evaluator = DesignEvaluator(
        load_point_scenario=grid.load_point_scenario,
        sizes=grid.size_axis.values,
        test_names=test_names,
        alpha=alpha,
        overhead_hours=person_hours,
        fixed_keys=[*overrides, *vary],
        max_study_count=studies,
        worker_count=workers,
        scheduler=scheduler,
        checkpoints=None if out is None else CheckpointDirectory(Path(out), job, "design"),
    )
    confirmation_counts = evaluator.allocate_confirmation_studies(boundary_scenarios[0])
    search = DesignSearch([grid.size_axis, *grid.key_axes], target, budget_hours, base_scenario.seed)
    if is_resumed:
        logger.info("Continuing: the studies that are already saved are not simulated again.")
    with track_stage("Studies"):
        search.run_search(evaluator.evaluate_requests, studies - sum(confirmation_counts.values()))
        recommendation = build_recommendation(search, evaluator, confirmation_counts)

    candidate_scenario = recommendation.candidate_scenario
    build_result = partial(
        DesignResult,
        scenario=base_scenario
        if find_unreproduced_tests(candidate_scenario, test_names)
        else candidate_scenario,
        **recommendation._asdict(),
        max_study_count=studies,
        alpha=alpha,
        target=target,
        budget=budget_hours,
        person_hours=person_hours,
    )
    return save_result(build_result, out, has_checkpoints=True)


def _validate_options(
    target: float | None, budget_hours: float | None, overhead_hours: float, alpha: float, study_count: int
) -> None:
    """Raise an `InputError` if one of the numeric options is out of its range, or two of them conflict."""
    validate_probability("alpha", alpha)
    if target is not None and budget_hours is not None:
        raise InputError(
            f"give {format_option('target')} for the cheapest design, or {format_option('budget_hours')} "
            "for the most powerful, not both"
        )
    min_target = max(alpha, MIN_TARGET)
    if target is not None and not min_target < target <= MAX_TARGET:
        raise InputError(
            f"{format_option('target')} must be above {min_target:g} and at most {MAX_TARGET}, not {target:g}"
        )
    if budget_hours is not None and not 0 < budget_hours < math.inf:
        raise InputError(f"{format_option('budget_hours')} must be above 0, not {budget_hours:g}")
    if not 0 <= overhead_hours <= MAX_OVERHEAD_HOURS:
        raise InputError(
            f"{format_option('person_hours')} must be from 0 to {MAX_OVERHEAD_HOURS:,}, "
            f"not {overhead_hours:g}"
        )
    if not (isinstance(study_count, Integral) and MIN_STUDY_COUNT <= study_count <= MAX_STUDY_COUNT):
        raise InputError(
            f"{format_option('studies')} must be a whole number from {MIN_STUDY_COUNT} to "
            f"{MAX_STUDY_COUNT:,}, not {study_count}"
        )


def _select_required_tests(scenario: Scenario, requested_tests: str | Sequence[str] | None) -> list[str]:
    """Return the tests that must all succeed. They must be named, unless the scenario has only one."""
    test_names = select_tests(scenario, requested_tests)
    if not requested_tests and len(test_names) > 1:
        raise InputError(
            f"name the test that must succeed with {format_option('test')}, "
            f"or several of: {', '.join(test_names)}"
        )
    return test_names
