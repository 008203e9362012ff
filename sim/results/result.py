"""The base classes of the commands' results, and `save_result`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, override

import pandas as pd
lazy from matplotlib.figure import Figure

from sim.output import DirectoryPath, write_csv, write_directory_atomically, write_file_atomically
from sim.output.warning_log import get_recorded_warnings
from sim.scenario.saving import add_versions, save_scenario
from sim.scenario.schema import Scenario
from sim.simulation.checkpoints import explain_write_errors
lazy from sim.report import rendering


@dataclass(frozen=True, repr=False, eq=False)
class Result(ABC):
    """The result of a command that can write an output directory.

    Attributes
    ----------
    scenario : Scenario
        The scenario that was used, or the one that `fit` or `design` produced.
    folder : pathlib.Path or None
        The output directory, or None if the command was called without `out`.
    warnings : list of str
        The warnings that the command logged.
    """

    command: ClassVar[str]  # recorded under `versions` in scenario.yaml

    scenario: Scenario
    folder: Path | None = field(default=None, kw_only=True)
    warnings: list[str] = field(default_factory=get_recorded_warnings, kw_only=True)

    @abstractmethod
    def get_tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables to save, by the name of their CSV file without its suffix."""

    @property
    def has_scenario_file(self) -> bool:
        """Whether the output directory has a scenario.yaml."""
        return True

    def write_scenario(self, path: Path) -> None:
        """Write the resolved scenario to `path`, with the user's files named relative to `folder`."""
        save_scenario(add_versions(self.scenario, self.command), path, self.folder)

    def write_files(self, directory: Path) -> None:
        """Write the tables and scenario.yaml into `directory`. No file is replaced until all are complete."""
        with ExitStack() as pending_files:
            for name, table in self.get_tables().items():
                write_csv(
                    table, pending_files.enter_context(write_file_atomically(directory / f"{name}.csv"))
                )
            scenario_path = directory / "scenario.yaml"
            if self.has_scenario_file:
                self.write_scenario(pending_files.enter_context(write_file_atomically(scenario_path)))
            else:
                scenario_path.unlink(missing_ok=True)  # a resumed job may have one


@dataclass(frozen=True, repr=False, eq=False)
class ReportableResult(Result):
    """A result with an HTML report, which a notebook displays. sim/report/registry.py selects its page.

    Attributes
    ----------
    sources : tuple of str
        The data files that the command read, if any.
    """

    sources: tuple[str, ...] = field(default=(), kw_only=True)

    def figures(self) -> dict[str, Figure]:
        """Draw the figures of the report.

        Returns
        -------
        dict of str to matplotlib.figure.Figure
            Each figure by its name in the report, to restyle or save.

        Examples
        --------
        >>> import sim
        >>> figures = sim.run("detection", set={"cohort.n": 3}).figures()
        >>> for name, figure in figures.items():
        ...     figure.savefig(f"{name}.pdf")
        """
        return rendering.draw_result_figures(self)

    def write_report(self, folder: DirectoryPath) -> Path:
        """Write report.html and figures/, replacing any that exist.

        Parameters
        ----------
        folder : str or path
            The directory to write to. It is created if it does not exist.

        Returns
        -------
        pathlib.Path
            The path of report.html.

        Examples
        --------
        >>> import sim
        >>> sim.run("detection", set={"cohort.n": 3}).write_report("report").name
        'report.html'
        """
        return rendering.write_report(self, Path(folder))

    @override
    def write_files(self, directory: Path) -> None:
        """Write the tables, scenario.yaml and the report into `directory`."""
        super().write_files(directory)
        self.write_report(directory)

    def _repr_html_(self) -> str:
        return rendering.render_html(self, "body.html", None)


def save_result[R: Result](
    compute_result: Callable[[], R], output_directory: DirectoryPath | None, *, has_checkpoints: bool = False
) -> R:
    """Call `compute_result`, and save its result unless `output_directory` is None.

    `output_directory` must be new or empty, which is checked before the computation, and it is written
    atomically. With `has_checkpoints` it is the computation's `CheckpointDirectory`, and the result's
    files are replaced in it.
    """
    if output_directory is None:
        return compute_result()
    final_directory = Path(output_directory)
    if has_checkpoints:
        result = replace(compute_result(), folder=final_directory)
        with explain_write_errors(final_directory):
            result.write_files(final_directory)
        return result
    with write_directory_atomically(output_directory) as temporary_directory:
        result = replace(compute_result(), folder=final_directory)
        result.write_files(temporary_directory)
    return result
