"""The output of `--help`: the commands by category, each with an example."""

from typing import Any, override

from typer.core import TyperGroup

from sim.cli.options import StrictCommandGroup

# The layout of the list of commands, in characters.
NAME_COLUMN_WIDTH = 9
MAX_SUMMARY_LENGTH = 100
EXAMPLE_INDENT = 14

EXAMPLES_BY_CATEGORY = {
    "Simulate an experiment": {
        "new": "staircase mine.yaml",
        "describe": "mine.yaml",
        "run": "v_h --set cohort.n=12 --out study",
        "stimuli": "v_h --out objects",
    },
    "Plan a study": {
        "power": "ernst_2007 --n 6,12,24",
        "design": "ernst_2007 --test coupling:phase:direction --n 6:40",
        "recover": "staircase --set cohort.n=12",
        "schedule": "cue_conflict --out lists",
    },
    "Work with people's data": {
        "analyze": "mine.yaml trials.csv",
        "fit": "pilot.csv --task 2ifc --level speed --response faster",
        "stats": "ttest trials.csv --dv rt --by cue --subject id --paired",
        "export": "study --out study-bids",
    },
    "Test a model or a result": {
        "compare": "ernst_2007",
        "check": "mine.yaml",
        "verify": "study",
    },
}
STATS_EXAMPLES = {
    "anova": "trials.csv --dv rt --subject id --within cue",
    "ttest": "trials.csv --dv rt --by cue --subject id --paired",
    "wilcoxon": "trials.csv --dv rt --by cue --subject id --paired",
    "grubbs": "people.csv --dv threshold",
    "psychometric": "trials.csv --task 2ifc --level speed --response faster",
    "glmm": 'trials.csv --formula "correct ~ cue + (1 | id)" --family binomial',
}
_EXAMPLE_ARGUMENTS = {
    name: arguments for examples in EXAMPLES_BY_CATEGORY.values() for name, arguments in examples.items()
}


def _format_example(command_name: str) -> str:
    """Return an example command line for a command, or for a subcommand of `stats`."""
    if command_name in STATS_EXAMPLES:
        return f"vpsim stats {command_name} {STATS_EXAMPLES[command_name]}"
    return f"vpsim {command_name} {_EXAMPLE_ARGUMENTS[command_name]}"


class CategorizedCommandGroup(StrictCommandGroup):
    """Lists its commands by category, and ends the help of each with an example."""

    @override
    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        """Return the command `cmd_name`, with an example added to its help and to its subcommands' help."""
        command = super().get_command(ctx, cmd_name)
        if command is None:
            return None
        subcommands = command.commands if isinstance(command, TyperGroup) else {}
        for name, documented_command in {cmd_name: command, **subcommands}.items():
            if name in _EXAMPLE_ARGUMENTS or name in STATS_EXAMPLES:
                documented_command.epilog = f"\b\nExample:\n  {_format_example(name)}"  # \b prevents wrapping
        return command

    @override
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Write a section for each category, with each command's name, summary and example."""
        for category, examples in EXAMPLES_BY_CATEGORY.items():
            with formatter.section(category):
                for name in examples:
                    summary = self.commands[name].get_short_help_str(MAX_SUMMARY_LENGTH)
                    formatter.write(f"  {name:{NAME_COLUMN_WIDTH}} {summary}\n")
                    formatter.write(f"{'':{EXAMPLE_INDENT}}{_format_example(name)}\n")
