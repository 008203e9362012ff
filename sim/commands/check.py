"""`check`: test whether a user's observer, participant, protocol or test keeps its contract."""

from functools import partial

import pandas as pd

from sim.commands.run import run
from sim.introspection.contract_checks import CHECKED_PARTICIPANT_COUNT, run_check, run_contract_checks
from sim.introspection.dry_run import prepare_scenario
from sim.scenario.loading import ScenarioSource, load
from sim.scenario.overrides import Overrides
from sim.scenario.schema import Scenario
lazy from sim.report.pages.study import validate_section


def check(
    scenario: ScenarioSource,
    *,
    seed: int | None = None,
    set: Overrides | None = None,
    workers: int | None = None,
) -> pd.DataFrame:
    """Test whether a scenario's plug-ins keep their contracts, by simulating a few participants.

    Parameters
    ----------
    scenario : str, path, dict or Scenario
        A YAML file, the name of a built-in scenario, or a scenario's contents.
    seed : int, optional
        Replaces the scenario's seed.
    set : dict, optional
        New values by dotted key, such as ``{"protocol.repetitions": 3}``.
    workers : int, optional
        The number of processes. By default, a long job uses every CPU.

    Returns
    -------
    pandas.DataFrame
        A row for each `check`: whether it `holds`, and if not the likely `mistake`. Checks that would only
        repeat an earlier failure are omitted.

    Raises
    ------
    InputError
        If the scenario is invalid, or a plug-in's file cannot be loaded.

    Examples
    --------
    >>> import sim
    >>> checks = sim.check("metamers", set={"protocol.repetitions": 3})  # doctest: +SKIP
    >>> bool(checks["holds"].all())  # doctest: +SKIP
    True
    """
    scenario = load(scenario, seed=seed, set=set)
    prepare_scenario(scenario)
    # Load the plug-ins here, since a file that cannot be loaded is invalid input and not a failed check.
    _ = scenario.participant_class, scenario.participant.observer_class

    errors_by_check = run_contract_checks(scenario, workers)
    if not any(errors_by_check.values()):
        report_error = run_check(scenario, partial(_check_report_section, scenario))
        errors_by_check["the report's section is written"] = report_error
    return pd.DataFrame(
        {"check": check_name, "holds": not message, "mistake": message}
        for check_name, message in errors_by_check.items()
    )


def _check_report_section(scenario: Scenario) -> str:
    """Build the protocol's section of the report for a small study, and return "" unless that raises."""
    small_cohort = scenario.cohort.model_copy(update={"n": CHECKED_PARTICIPANT_COUNT})
    validate_section(run(scenario.model_copy(update={"cohort": small_cohort}), workers=1))
    return ""
