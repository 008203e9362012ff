"""The commands that simulate or describe one study."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import sim
from sim.cli.options import (
    JsonFlag,
    OutOption,
    ScenarioArgument,
    SeedOption,
    SetOption,
    WorkersOption,
    choose_output_directory,
    parse_overrides,
)
from sim.cli.printing import print_json, print_output_directory, print_rows, print_table
lazy from sim.protocols.report.tables import apply_labels
lazy from sim.report.pages.study import build_section, build_test_summary, describe_basis
lazy from sim.results.pilot_check_text import (
    CHANGED_VALUES_NOTE,
    describe_correction,
    describe_pilot_checks,
    has_unchecked_values,
)
lazy from sim.results.pilot_tables import select_largest_changes
lazy from sim.results.study import StudyResult

MAX_LISTED_EXCLUSIONS = 20


def handle_run(
    scenario: ScenarioArgument,
    seed: SeedOption = None,
    set: SetOption = None,
    workers: WorkersOption = None,
    out: OutOption = None,
    json: JsonFlag = False,
) -> None:
    """Simulate one study and analyse it."""
    out = choose_output_directory(out, scenario)
    result = sim.run(scenario, seed=seed, set=parse_overrides(set), workers=workers, out=out)
    print_study(result, json)


def print_study(result: StudyResult, is_json: bool) -> None:
    """Print a study's summary, means, exclusions and tests or, if `is_json`, only its tests as JSON."""
    if is_json:
        print_json(result.tests)
    else:
        section = build_section(result)
        print(result.scenario.title, "", *section.lead, "", describe_basis(result), "", sep="\n")
        if result.is_simulated and result.scenario.discrepancy:
            print(*describe_correction(result.scenario), end="\n\n")
        has_reason = result.participants["reason"].fillna("") != ""
        exclusions = result.participants.loc[has_reason, ["participant", "reason"]]
        if len(exclusions) > MAX_LISTED_EXCLUSIONS:
            exclusions = exclusions.value_counts("reason").reset_index()
        tables = [
            (table.title, apply_labels(table, result.scenario.display_labels)) for table in section.means
        ]
        tables += [("Excluded", exclusions), ("Tests", build_test_summary(result))]
        for title, rows in tables:
            if len(rows):
                print_table(rows, title)
    print_output_directory(result.folder, is_json)


def handle_describe(
    scenario: ScenarioArgument, seed: SeedOption = None, set: SetOption = None, json: JsonFlag = False
) -> None:
    """Show the schedule, the lab hours, and each parameter with its origin."""
    result = sim.describe(scenario, seed=seed, set=parse_overrides(set))
    if json:
        print_json(result.parameters)
        return
    print(result.scenario.title, *result.procedure, sep="\n", end="\n\n")
    print_table(result.schedule, "One participant's schedule")
    print_table(result.totals, "Trials and lab hours")
    if len(result.separability):
        print_table(result.separability, "How well the categories can be told apart, once taught with labels")
    source_columns = ["source"] if result.parameters["source"].any() else []
    print_table(result.parameters[["key", "value", "origin", *source_columns]], "Parameters")
    if len(result.discrepancy):
        title = "Model discrepancy: the largest change in each curve (--set discrepancy=null removes them)"
        print_table(select_largest_changes(result.discrepancy), title)
    print("Tests:", ", ".join(result.scenario.tests) or "none")
    for line in describe_pilot_checks(result.scenario, result.scenario.tests):
        print(line)
    if has_unchecked_values(result.scenario):
        print(CHANGED_VALUES_NOTE)


def handle_new(
    name: Annotated[str | None, Argument(help="A shipped scenario; without it, list them.")] = None,
    file: Annotated[Path | None, Argument(help="Default: NAME.yaml")] = None,
    json: JsonFlag = False,
) -> None:
    """List the shipped scenarios, or copy one to edit."""
    print_rows(sim.new(name, file), json)


def handle_stimuli(
    scenario: ScenarioArgument,
    grasps: Annotated[int, Option(help="Per object. The first two are the paper's front and rear.")] = 2,
    seed: SeedOption = None,
    set: SetOption = None,
    workers: WorkersOption = None,
    out: OutOption = None,
    json: JsonFlag = False,
) -> None:
    """Export the objects' meshes, views and joint angles."""
    out = choose_output_directory(out, scenario, "stimuli")
    result = sim.stimuli(
        scenario, grasps=grasps, seed=seed, set=parse_overrides(set), workers=workers, out=out
    )
    print_rows(result.objects, json)
    print_output_directory(result.folder, json)
