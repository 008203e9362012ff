"""The commands that test a model, a plug-in or a saved result. They exit with status 1 if the test fails."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit
lazy import pandas as pd

import sim
from sim.cli.options import (
    JsonFlag,
    OutOption,
    RepsOption,
    ScenarioArgument,
    SeedOption,
    SetOption,
    WorkersOption,
    choose_output_directory,
    parse_overrides,
)
from sim.cli.printing import print_json, print_lines, print_output_directory, print_rows, print_table

CLAIM_COLUMNS = ["claim", "published", "low", "median", "high", "share", "role", "headline", "holds"]


def handle_compare(
    scenario: ScenarioArgument,
    reps: RepsOption = 100,
    seed: SeedOption = None,
    set: SetOption = None,
    workers: WorkersOption = None,
    out: OutOption = None,
    json: JsonFlag = False,
) -> None:
    """Hold a scenario's `expect:` claims against simulated studies."""
    out = choose_output_directory(out, scenario, "compare")
    result = sim.compare(scenario, reps=reps, seed=seed, set=parse_overrides(set), workers=workers, out=out)
    if json:
        print_json(result.table)
    else:
        print_table(_format_claim_table(result.table), f"{result.scenario.title}, {reps:,} studies")
    print_lines(result.conclusions(), json)
    print_output_directory(result.folder, json)
    raise Exit(0 if result.holds else 1)


def handle_verify(
    directory: Annotated[Path, Argument(metavar="DIR", help="A folder that `run` wrote.")],
    workers: WorkersOption = None,
    json: JsonFlag = False,
) -> None:
    """Rerun a saved run and compare it trial by trial."""
    result = sim.verify(directory, workers=workers)
    if json:
        print_json(result.table)
    else:
        print(result)
        print("The run is reproduced." if result.holds else "The run is NOT reproduced.")
    raise Exit(0 if result.holds else 1)


def handle_check(
    scenario: ScenarioArgument,
    seed: SeedOption = None,
    set: SetOption = None,
    workers: WorkersOption = None,
    json: JsonFlag = False,
) -> None:
    """Try a scenario's own participant or protocol against the contracts."""
    checks = sim.check(scenario, seed=seed, set=parse_overrides(set), workers=workers)
    print_rows(checks, json)
    raise Exit(0 if checks["holds"].all() else 1)


def _format_claim_table(claims: pd.DataFrame) -> pd.DataFrame:
    """Return the CLAIM_COLUMNS of `claims`, with the Boolean columns as text.

    A claim marked `ours` has the text "ours" in the column `headline`, in place of "yes" or "".
    """
    return claims[CLAIM_COLUMNS].assign(
        headline=claims["headline"].map({True: "yes", False: ""}).mask(claims["ours"], "ours"),
        holds=claims["holds"].map({True: "yes", False: "NO"}),
    )
