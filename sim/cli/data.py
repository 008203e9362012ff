"""The commands that analyse and export data."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
lazy import pandas as pd

import sim
from sim.cli.options import (
    FilesArgument,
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
from sim.cli.printing import print_json, print_table
from sim.cli.studies import print_study


@add_reading_options
def handle_analyze(
    scenario: ScenarioArgument,
    files: FilesArgument,
    reps: Annotated[
        int | None,
        Option(min=0, help="Studies simulated for the model's bands; 0: none. Default: 60 people a group."),
    ] = None,
    seed: SeedOption = None,
    set: SetOption = None,
    workers: WorkersOption = None,
    out: OutOption = None,
    json: JsonFlag = False,
    **reading_options: Any,
) -> None:
    """Run a scenario's analysis on people's trials."""
    out = choose_output_directory(out, scenario, "analyze")
    overrides = parse_overrides(set)
    result = sim.analyze(
        scenario, files, reps=reps, seed=seed, set=overrides, workers=workers, out=out, **reading_options
    )
    print_study(result, json)
    if len(result.bands) and not json:
        _print_prediction_summary(result.bands)


def handle_export(
    run: Annotated[Path, Argument(metavar="DIR", help="The folder of `run` or `analyze`.")],
    format: Annotated[str, Option(metavar="bids|parquet")] = "bids",
    out: OutOption = None,
    json: JsonFlag = False,
) -> None:
    """Write a study as a BIDS data set, or as Parquet."""
    out = choose_output_directory(out, run.resolve().name, format)
    written_files = sim.export(run, format=format, out=out)
    if json:
        print_json(written_files)
    else:
        print(f"Saved {len(written_files)} files in {out}")


def _print_prediction_summary(bands: pd.DataFrame) -> None:
    """Count the observed means inside the model's prediction intervals, and list those outside.

    `bands` has a row for each mean. Its column `inside` is 1 if the mean lies within `low` and `high`.
    """
    # The columns after `high`, and the empty ones, are not printed.
    outlying_rows = bands[bands["inside"] == 0].loc[:, :"high"].dropna(axis=1, how="all")
    inside_count = len(bands) - len(outlying_rows)
    print(f"\n{inside_count} of the people's {len(bands)} means lie in the model's 95% bands.")
    if len(outlying_rows):
        print_table(outlying_rows, "Outside the bands")
