"""The command line: parses options, calls the function of the same name in `sim`, and prints its result."""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from typing import Annotated

from typer import Exit, Option, Typer

from sim import __version__
from sim.cli import claims, data, fitting, planning, stats, studies
from sim.cli.help import CategorizedCommandGroup
from sim.core.errors import InputError, use_flag_names
from sim.output.terminal import PrintableStream

EXIT_INVALID_INPUT = 2
EXIT_INTERRUPTED = 130

app = Typer(
    help="Virtual participants for perception research.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    cls=CategorizedCommandGroup,
    epilog="`vpsim COMMAND --help` lists a command's options.",
)
app.command("run")(studies.handle_run)
app.command("describe")(studies.handle_describe)
app.command("new")(studies.handle_new)
app.command("stimuli")(studies.handle_stimuli)
app.command("power")(planning.handle_power)
app.command("design")(planning.handle_design)
app.command("schedule")(planning.handle_schedule)
app.command("compare")(claims.handle_compare)
app.command("verify")(claims.handle_verify)
app.command("check")(claims.handle_check)
app.command("analyze")(data.handle_analyze)
app.command("export")(data.handle_export)
app.command("fit")(fitting.handle_fit)
app.command("recover")(fitting.handle_recover)
app.add_typer(stats.app, name="stats")


def _print_version(is_requested: bool) -> None:
    """Print the version and exit, if `--version` was given."""
    if is_requested:
        print(f"virtual-participants {__version__}")
        raise Exit


@app.callback()
def _define_global_options(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Declare the options that come before any command."""


def main(args: Sequence[str] | None = None) -> None:
    """Run the command in `args`, by default `sys.argv`, and exit with its status."""
    with redirect_stdout(PrintableStream(sys.stdout)), redirect_stderr(PrintableStream(sys.stderr)):
        _run_app(args)


def _run_app(args: Sequence[str] | None) -> None:
    """Run a command with logging to stderr. Print an `InputError` or `OSError` without its traceback."""
    gc.set_threshold(50_000)  # imports create many objects and little garbage
    atexit.register(gc.freeze)  # skips the interpreter's final collection
    logger = logging.getLogger("sim")
    handler = logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with use_flag_names():
            app(args, prog_name="vpsim")
    except (InputError, OSError) as error:
        if os.environ.get("VPSIM_DEBUG"):
            raise
        print(f"error: {error}", file=sys.stderr)
        sys.exit(EXIT_INVALID_INPUT)
    except SystemExit as system_exit:
        if system_exit.code == EXIT_INTERRUPTED:
            print("Interrupted. Earlier results are as they were.", file=sys.stderr)
        raise
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)
