"""Arguments and options that several commands share."""

import inspect
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, override

from typer import Argument, Option
from typer.core import TyperGroup, TyperOption

from sim.cli.printing import reserve_stdout
from sim.core.errors import InputError
from sim.scenario.assignments import parse_assignments
from sim.tables.options import HELP_BY_READING_OPTION
lazy from sim.output import make_default_directory_path
lazy from sim.scenario.yaml_io import parse_yaml

ScenarioArgument = Annotated[
    str, Argument(metavar="SCENARIO", help="A YAML file, or the name of a shipped one.")
]
SeedOption = Annotated[int | None, Option(help="Replaces the scenario's seed.")]
SetOption = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a scenario key.")]
WorkersOption = Annotated[int | None, Option(min=1, help="Processes. Default: all cores if the job is long.")]
OutOption = Annotated[Path | None, Option(metavar="DIR", help="Default: a new folder under results/.")]
RepsOption = Annotated[int, Option(help="Simulated studies.")]
JsonFlag = Annotated[
    bool, Option("--json", callback=reserve_stdout, help="Print the rows as JSON and nothing else.")
]

FilesArgument = Annotated[
    list[Path],
    Argument(metavar="FILE...", help="CSV, Excel, Parquet, JSON or MATLAB files, or a folder."),
]


def add_reading_options[Command: Callable[..., None]](command: Command) -> Command:
    """Add the options for reading tables, such as `--where`, to the signature that Typer sees.

    Return `command` itself, which receives their values as `**reading_options`.
    """
    signature = inspect.signature(command, eval_str=True)
    declared_parameters = [
        parameter for parameter in signature.parameters.values() if parameter.kind != parameter.VAR_KEYWORD
    ]
    reading_parameters = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[list[str] | None, Option(f"--{name}", metavar=metavar, help=text)],
        )
        for name, (metavar, text) in HELP_BY_READING_OPTION.items()
    ]
    command.__signature__ = signature.replace(parameters=declared_parameters + reading_parameters)  # type: ignore[attr-defined]
    return command


class StrictCommandGroup(TyperGroup):
    """Rejects a repeated single-valued option, of which Typer would silently keep the last value."""

    @override
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        """Return the subcommand's name, the subcommand and its arguments, as Typer does.

        Raise if those arguments repeat an option that takes a single value.
        """
        name, command, command_arguments = super().resolve_command(ctx, args)
        if command:
            parser = command.make_parser(command.context_class(command, ctx, resilient_parsing=True))
            # The third item lists each parameter once for every occurrence on the command line.
            _, _, parsed_parameters = parser.parse_args(list(command_arguments))
            for option, occurrence_count in Counter(parsed_parameters).items():
                if not isinstance(option, TyperOption) or option.multiple or option.is_flag:
                    continue
                if occurrence_count > 1:
                    raise InputError(
                        f"{option.opts[0]} takes one value, but was given {occurrence_count} times"
                    )
        return name, command, command_arguments


def parse_overrides(assignments: list[str] | None) -> dict[str, Any]:
    """Parse each KEY=VALUE of `--set`, with the value as YAML."""
    texts_by_key = parse_assignments("--set", assignments)
    # `parse_yaml` returns the value and then its source locations.
    return {key: parse_yaml(text, f"--set {key}")[0] for key, text in texts_by_key.items()}


def choose_output_directory(out: Path | None, input_name: str, command: str = "") -> Path:
    """Return `out` or, if it is None, a new path under results/ named after the input and the command."""
    return out or make_default_directory_path(f"{Path(input_name).stem}-{command}")
