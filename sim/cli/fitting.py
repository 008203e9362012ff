"""The commands that estimate parameters."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import sim
from sim.cli.curve_options import (
    ConditionOption,
    LapseOption,
    LevelOption,
    ResponseOption,
    RestOption,
    SubjectOption,
    TaskOption,
    TotalOption,
)
from sim.cli.options import (
    JsonFlag,
    OutOption,
    ScenarioArgument,
    SeedOption,
    SetOption,
    WorkersOption,
    add_reading_options,
    choose_output_directory,
    parse_overrides,
)
from sim.cli.printing import print_json, print_lines, print_output_directory, print_table
from sim.core.errors import InputError
lazy from sim.results.fit import FitResult
lazy from sim.results.recovery import RecoveryResult

MAX_PARAMETER_ROWS = 40
FreeOption = Annotated[
    list[str] | None,
    Option(
        metavar="KEY[=LOW,HIGH]", help="A key to fit besides the effects. Default: cues' noise, `calibrate:`."
    ),
]


@add_reading_options
def handle_fit(
    files: Annotated[
        list[Path] | None, Argument(metavar="[FILE]...", help="People's trials or counts.")
    ] = None,
    scenario: Annotated[str | None, Option(help="Fit its keys; without files, to its claims.")] = None,
    observer: Annotated[
        list[str] | None, Option(metavar="A,B,...", help="Observers to fit to each person, and to compare.")
    ] = None,
    free: FreeOption = None,
    reps: Annotated[int | None, Option(help="Studies to simulate. Default: by the keys and task.")] = None,
    task: TaskOption = None,
    level: LevelOption = None,
    response: ResponseOption = None,
    total: TotalOption = None,
    rest: RestOption = None,
    subject: SubjectOption = None,
    condition: ConditionOption = None,
    lapse: LapseOption = None,
    standard: Annotated[float | None, Option(help="Default: the middle level; for oddity, 0.")] = None,
    design: Annotated[str | None, Option(metavar="within|between", help="Default: as the ids imply.")] = None,
    seed: SeedOption = None,
    set: SetOption = None,
    workers: WorkersOption = None,
    out: OutOption = None,
    json: JsonFlag = False,
    **reading_options: Any,
) -> None:
    """Turn a pilot, or published numbers, into a scenario that is ready for `power`."""
    input_name = scenario or (files[0].name if files else "")
    result = sim.fit(
        files or None,
        scenario=scenario,
        observer=observer or None,
        free=_parse_free_keys(free),
        reps=reps,
        task=task,
        level=level,
        response=response,
        total=total,
        rest=rest,
        subject=subject,
        condition=condition,
        lapse=lapse,
        standard=standard,
        design=design,
        seed=seed,
        set=parse_overrides(set),
        workers=workers,
        out=choose_output_directory(out, input_name, "fit"),
        **reading_options,
    )
    if json:
        print_json(result.models if observer and result.models is not None else result.parameters)
    else:
        _print_fit_tables(result)
    print_lines([result.method], json)
    print_output_directory(result.folder, json)


def handle_recover(
    scenario: ScenarioArgument,
    observer: Annotated[
        list[str] | None, Option(metavar="A,B,...", help="Rivals of the scenario's observer.")
    ] = None,
    free: FreeOption = None,
    reps: Annotated[int | None, Option(help="Studies to refit. Default: 100, or 30 with shapes.")] = None,
    seed: SeedOption = None,
    set: SetOption = None,
    workers: WorkersOption = None,
    out: OutOption = None,
    json: JsonFlag = False,
) -> None:
    """Simulate and refit: can a study of this size tell its parameters, and its observer?"""
    result = sim.recover(
        scenario,
        observer=observer or None,
        free=_parse_free_keys(free),
        reps=reps,
        seed=seed,
        set=parse_overrides(set),
        workers=workers,
        out=choose_output_directory(out, scenario, "recover"),
    )
    if json:
        print_json(result.table)
    else:
        _print_recovery_tables(result)
    print_lines([result.method], json)
    print_output_directory(result.folder, json)


def _print_fit_tables(result: FitResult) -> None:
    """Print any comparison of observers, the main population parameters, and the claims or checks."""
    parameters = result.parameters
    title = "The population, with 95% intervals"
    if result.models is not None:
        print_table(result.models, "The observers; `difference` is in log evidence, from the best")
        # `position.sd` is a parameter of each observer, not an SD between participants.
        is_population_sd = parameters["parameter"].str.contains(r"(?<!position)\.(?:log_)?sd$")
        parameters = parameters[~is_population_sd]
        title += "; its spreads are in parameters.csv"
    elif len(parameters) > MAX_PARAMETER_ROWS:
        parameters = parameters[~parameters["parameter"].str.endswith(" correlation")]
        title += "; its correlations are in parameters.csv"
    print_table(parameters, title)
    if "claim" in result.fitted:
        print_table(result.fitted, "The claims, and the central 95% of studies at the estimate")
    if len(result.checks):
        print_table(
            result.checks, "The pilot's effects, and the central 95% of simulated studies of its size"
        )


def _print_recovery_tables(result: RecoveryResult) -> None:
    """Print the errors of the estimates, and the confusion matrix of the observers."""
    table = result.table.drop(columns="reps")
    if not table["condition"].any():
        table = table.drop(columns="condition")
    print_table(table, "Errors of the estimates; width and coverage of their 95% intervals")
    if result.confusion.empty:
        print("No rival observer would behave differently here, so there is no confusion matrix.")
    else:
        confusion_matrix = result.confusion.pivot_table("share", "simulated", "chosen", sort=False)
        print_table(confusion_matrix.reset_index(), "Share of studies in which each observer fits best")


def _parse_free_keys(arguments: list[str] | None) -> dict[str, tuple[float, float] | None] | None:
    """Parse each KEY or KEY=LOW,HIGH of `--free` as a scenario key to fit and its (low, high) bounds.

    A key without bounds maps to None. Return None if there are no `arguments`.
    """
    bounds_by_key: dict[str, tuple[float, float] | None] = {}
    for argument in arguments or []:
        key, separator, bounds_text = argument.partition("=")
        key = key.strip()
        bounds = None
        if separator:
            try:
                low, high = map(float, bounds_text.split(","))
            except ValueError:
                raise InputError(f"--free {argument}: expected KEY or KEY=LOW,HIGH") from None
            bounds = (low, high)
        if key in bounds_by_key:
            raise InputError(f"--free names {key} twice")
        bounds_by_key[key] = bounds
    return bounds_by_key or None
