"""`schedule`: each real participant's trials, as a conditions file for PsychoPy."""

from sim.introspection.override_validation import load_with_validated_overrides
from sim.output import DirectoryPath
from sim.planning.conditions_files import build_conditions_files
from sim.results.result import save_result
from sim.results.schedule import ScheduleResult
from sim.scenario.loading import ScenarioSource
from sim.scenario.overrides import Overrides


def schedule(
    scenario: ScenarioSource,
    *,
    seed: int | None = None,
    set: Overrides | None = None,
    out: DirectoryPath | None = None,
) -> ScheduleResult:
    """List the trials that `run` presents to each participant, as far as they do not depend on responses.

    Parameters
    ----------
    scenario : str, path, dict or Scenario
        A YAML file, the name of a built-in scenario, or a scenario's contents.
    seed : int, optional
        Replaces the scenario's seed.
    set : dict, optional
        New values by dotted key, such as ``{"cohort.n": 12}``.
    out : str or path, optional
        A new or empty directory for one CSV file per participant, and the scenario. By default nothing is
        written.

    Returns
    -------
    ScheduleResult
        Each participant's trials in `lists`, and a row about each list in `table`.

    Raises
    ------
    InputError
        If the scenario or an argument is invalid, or if every trial depends on the responses.

    Examples
    --------
    >>> import sim
    >>> result = sim.schedule("detection", set={"cohort.n": 2})
    >>> list(result.table["file"])
    ['P01.csv', 'P02.csv']
    """
    scenario = load_with_validated_overrides(scenario, seed=seed, set=set)
    return save_result(lambda: ScheduleResult(scenario, *build_conditions_files(scenario)), out)
