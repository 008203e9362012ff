"""The commands that size a study, search for a design and list its trials."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Option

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
from sim.cli.printing import print_json, print_lines, print_output_directory, print_table
from sim.core.errors import InputError
from sim.scenario.assignments import parse_assignments
lazy from sim.results.power import PowerResult, drop_secondary_columns
lazy from sim.scenario.yaml_io import parse_yaml

AlphaOption = Annotated[float, Option(help="The level of significance.")]
SchedulerOption = Annotated[str | None, Option(metavar="ADDRESS", help="Run on a Dask cluster.")]

DESIGN_COLUMNS = [
    "power", "low", "high", "assurance", "assurance_low", "assurance_high", "lab_hours", "cost_hours",
    "confirmed",
]  # fmt: skip
_NUMBER_PATTERN = r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*"


def handle_power(
    scenario: ScenarioArgument,
    n: Annotated[list[str] | None, Option("--n", metavar="8,12,16", help="People per group.")] = None,
    looks: Annotated[
        str | None, Option(metavar="12,24,36", help="In place of --n: test at each, and stop if significant.")
    ] = None,
    spending: Annotated[
        str | None,
        Option(metavar="NAME", help="Of alpha over the looks: obrien_fleming (default) or pocock."),
    ] = None,
    vary: Annotated[list[str] | None, Option(metavar="KEY=A,B", help="Try each value of a key.")] = None,
    test: Annotated[list[str] | None, Option(metavar="NAME", help="Default: every test.")] = None,
    reps: RepsOption = 1000,
    alpha: AlphaOption = 0.05,
    target: Annotated[float, Option(help="The assurance, or else the power, to reach.")] = 0.8,
    evidence: Annotated[float, Option(help="The Bayes factor that counts as compelling.")] = 10,
    null: Annotated[bool, Option("--null", help="Add the false-positive rate under its null.")] = False,
    scheduler: SchedulerOption = None,
    seed: SeedOption = None,
    set: SetOption = None,
    workers: WorkersOption = None,
    out: OutOption = None,
    json: JsonFlag = False,
) -> None:
    """Find the power of a scenario's tests over cohort sizes and designs."""
    out = choose_output_directory(out, scenario, "power")
    with _print_resume_hint(out):
        result = sim.power(
            scenario,
            _parse_list("--n", ",".join(n)) if n else None,
            looks=None if looks is None else _parse_list("--looks", looks),
            spending=spending,
            vary=_parse_varied_keys(vary, _parse_list),
            test=test,
            reps=reps,
            alpha=alpha,
            target=target,
            evidence=evidence,
            null=null,
            scheduler=scheduler,
            seed=seed,
            set=parse_overrides(set),
            workers=workers,
            out=out,
        )
    if json:
        print_json(result.table)
    else:
        _print_power_tables(result, reps)
    print_output_directory(result.folder, json)
    print_lines(result.conclusions(), json)


def handle_design(
    scenario: ScenarioArgument,
    n: Annotated[str, Option("--n", metavar="LOW:HIGH", help="People per group: a range, or a list.")],
    test: Annotated[list[str] | None, Option(metavar="NAME", help="If several, all must succeed.")] = None,
    vary: Annotated[
        list[str] | None, Option(metavar="KEY=LOW:HIGH", help="Search a key's range, or KEY=A,B.")
    ] = None,
    target: Annotated[
        float | None, Option(help="The assurance, or else the power, to reach. Default: 0.8.")
    ] = None,
    budget_hours: Annotated[float | None, Option(help="Find the best design within this cost.")] = None,
    person_hours: Annotated[float, Option(help="What each recruit costs beside their lab hours.")] = 0,
    alpha: AlphaOption = 0.05,
    studies: Annotated[int, Option(help="The most studies to simulate, in all.")] = 8000,
    scheduler: SchedulerOption = None,
    seed: SeedOption = None,
    set: SetOption = None,
    workers: WorkersOption = None,
    out: OutOption = None,
    json: JsonFlag = False,
) -> None:
    """Find the cheapest design that works, or the best within a budget."""
    out = choose_output_directory(out, scenario, "design")
    with _print_resume_hint(out):
        result = sim.design(
            scenario,
            _parse_range_or_list("--n", n),
            test=test,
            vary=_parse_varied_keys(vary, _parse_range_or_list),
            target=target,
            budget_hours=budget_hours,
            person_hours=person_hours,
            alpha=alpha,
            studies=studies,
            scheduler=scheduler,
            seed=seed,
            set=parse_overrides(set),
            workers=workers,
            out=out,
        )
    if json:
        print_json(result.table)
    else:
        designs = result.table.filter(["n", *result.varied, *DESIGN_COLUMNS])
        title = f"From {result.recommended_row['studies']:,} studies"
        print_table(designs.astype(dict.fromkeys(result.varied, str)), title)
    print_output_directory(result.folder, json)
    print_lines(result.conclusions(), json)


def handle_schedule(
    scenario: ScenarioArgument,
    seed: SeedOption = None,
    set: SetOption = None,
    out: OutOption = None,
    json: JsonFlag = False,
) -> None:
    """Write each real participant's trials as a PsychoPy conditions file."""
    out = choose_output_directory(out, scenario, "schedule")
    result = sim.schedule(scenario, seed=seed, set=parse_overrides(set), out=out)
    if json:
        print_json(result.table)
    # The first and the last file, or one name if they are the same.
    file_range = " to ".join(dict.fromkeys(result.table["file"].iloc[[0, -1]]))
    print_lines([f"{result} Saved in {result.folder}: {file_range}, scenario.yaml"], json)


def _print_power_tables(result: PowerResult, study_count: int) -> None:
    """Print the power of each test, and then any tables of interim analyses and of Bayes factors.

    `study_count` is the number of simulated studies, and `result.varied` names the varied scenario keys.
    """
    bayes_factors = result.get_bayes_factor_table()
    tables_by_title = {str(test): rows for test, rows in result.table.groupby("test", sort=False)}
    if result.joint_table is not result.table:
        tables_by_title["All tests together"] = result.joint_table
    for title, rows in tables_by_title.items():
        table = drop_secondary_columns(rows).drop(columns="test", errors="ignore").dropna(axis=1, how="all")
        for column in table.columns.difference(result.varied):
            is_zero_failure_count = column.endswith("_failed") and not table[column].any()
            if column.endswith(("_low", "_high")) or is_zero_failure_count:
                del table[column]
        table[result.varied] = rows[result.varied].map(str)  # as given, not rounded
        print_table(table, f"{title}, {study_count:,} studies")
    text_dtypes = dict.fromkeys(result.varied, str)
    if len(result.looks):
        print_table(result.looks.astype(text_dtypes), result.describe_looks())
    if len(bayes_factors):
        print_table(bayes_factors.astype(text_dtypes), result.describe_bayes_factors())


@contextmanager
def _print_resume_hint(output_directory: Path) -> Iterator[None]:
    """If the block is interrupted after saving studies in `output_directory`, print how to resume it."""
    try:
        yield
    except KeyboardInterrupt:
        if output_directory.is_dir():
            hint = f"Finished studies are saved: repeat the command with --out {output_directory}"
            print(hint, file=sys.stderr)
        raise


def _parse_varied_keys(
    assignments: list[str] | None, parse_values: Callable[[str, str], Any]
) -> dict[str, Any]:
    """Parse each KEY=VALUES of `--vary` by `parse_values(flag, text)`."""
    texts_by_key = parse_assignments("--vary", assignments)
    return {key: parse_values(f"--vary {key}", text) for key, text in texts_by_key.items()}


def _parse_list(flag: str, text: str) -> list[Any]:
    """Parse `text` as comma-separated YAML values. `flag` is for error messages."""
    values, _ = parse_yaml(f"[{text}]", flag)
    return list(values)


def _parse_range_or_list(flag: str, text: str) -> Any:
    """Parse LOW:HIGH as a tuple, and any other `text` as a list. `flag` is for error messages."""
    if match := re.fullmatch(f"{_NUMBER_PATTERN}:{_NUMBER_PATTERN}", text):
        return tuple(int(bound) if bound.lstrip("+-").isdigit() else float(bound) for bound in match.groups())
    # Numbers with a colon that are not one range, such as 6:40:2 or 6,12:40.
    if re.fullmatch(r"[-+.,:\d\s]*:[-+.,:\d\s]*", text):
        raise InputError(f"{flag} takes one range, as in 6:40, or a list, as in 6,12,24; not {text}")
    return _parse_list(flag, text)
