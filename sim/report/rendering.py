"""Render a result's report as HTML and figure files."""

import os
import re
from base64 import b64encode
from collections.abc import Collection, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape
from matplotlib.figure import Figure

from sim.core.formatting import format_number
from sim.output import delete_abandoned_temporaries, get_versions, write_file_atomically
from sim.protocols.report import Chart
from sim.protocols.report.tables import apply_labels
from sim.report.canvas import draw_figure, export_figure
from sim.report.page import ReportPage, skip_on_error
from sim.report.registry import build_page
from sim.results.result import ReportableResult
from sim.scenario.raw_data import map_paths

MAX_TABLE_ROWS = 200
MAX_CHARTS = 24
MAX_STEM_LENGTH = 100
PIXELS_PER_INCH = 132  # on the page, where a figure's 8 pt text should be about as large as a caption's
_STATISTIC_SYMBOL_PATTERN = re.compile(r"(?<![\w-])([FtprdzWVUGM]|dz|SD)(?=\(\d| = | &lt; | &gt; )")


class _EmbeddedImage(NamedTuple):
    """A figure on the page. body.html unpacks the fields in this order."""

    name: str
    caption: str
    svg_base64: str
    width_pixels: int
    height_pixels: int


def write_report(result: ReportableResult, directory: Path) -> Path:
    """Write report.html and figures/ into `directory`, and return the path of report.html."""
    directory.mkdir(parents=True, exist_ok=True)
    for parent_directory in (directory, directory / "figures", directory / "chunks"):
        delete_abandoned_temporaries(parent_directory)
    report_path = directory / "report.html"
    with write_file_atomically(report_path) as temporary_path:
        html = render_html(result, "page.html", directory / "figures")
        temporary_path.write_text(html, encoding="utf-8", errors="replace")
    return report_path


def draw_result_figures(result: ReportableResult) -> dict[str, Figure]:
    """Return the figures of the report of `result`, by name."""
    return {name: figure for name, _, figure in _draw_charts(build_page(result), is_editable=True)}


def render_html(result: ReportableResult, template_name: str, figure_directory: Path | None) -> str:
    """Return the report with its figures embedded, and save them in `figure_directory` if there is one."""
    page = build_page(result)
    images = []
    for name, chart, figure in _draw_charts(page, is_editable=False):
        svg = export_figure(figure, "svg")
        if figure_directory:
            _write_figure_files(
                figure_directory, {f"{name}.svg": svg, f"{name}.png": export_figure(figure, "png")}
            )
        width, height = (round(PIXELS_PER_INCH * inches) for inches in figure.get_size_inches())
        images.append(_EmbeddedImage(name, chart.caption, b64encode(svg).decode(), width, height))
    template = _create_template_environment().get_template(template_name)
    return template.render(
        page=page,
        tables=[
            table._replace(rows=apply_labels(table, result.scenario.display_labels)) for table in page.tables
        ],
        warnings=result.warnings,
        images=images,
        omitted_chart_count=max(len(page.charts) - MAX_CHARTS, 0),
        has_figure_files=bool(figure_directory),
        format_prose=partial(_format_prose, _find_private_prefixes(result)),
        max_row_count=MAX_TABLE_ROWS,
        versions=get_versions(),
    )


def _draw_charts(page: ReportPage, is_editable: bool) -> Iterator[tuple[str, Chart, Figure]]:
    """Yield a unique file stem, the chart and its figure, for each chart of `page` that can be drawn."""
    used_names: set[str] = set()
    for chart in page.charts[:MAX_CHARTS]:
        name = _make_figure_name(chart.name, used_names)
        used_names.add(name)
        with skip_on_error(f"the figure {name}"):
            yield name, chart, draw_figure(chart.draw, chart.size_inches, is_editable)


def _make_figure_name(chart_name: str, used_names: Collection[str]) -> str:
    """Convert `chart_name` to a file stem, with the suffix _2, _3, ... if it is among `used_names`.

    The stem has at most `MAX_STEM_LENGTH` lowercase letters, digits and underscores.
    """
    stem = re.sub(r"[^a-z0-9]+", "_", chart_name.lower())[:MAX_STEM_LENGTH].strip("_") or "figure"
    name = stem
    suffix_number = 1
    while name in used_names:
        suffix_number += 1
        name = f"{stem}_{suffix_number}"
    return name


def _write_figure_files(directory: Path, contents_by_name: dict[str, bytes]) -> None:
    """Write each of `contents_by_name` to its file in `directory`."""
    directory.mkdir(exist_ok=True)
    for file_name, contents in contents_by_name.items():
        with write_file_atomically(directory / file_name) as temporary_path:
            temporary_path.write_bytes(contents)


def _find_private_prefixes(result: ReportableResult) -> list[str]:
    """Return the directory prefixes, longest first, that a shareable report removes from the user's paths.

    A file below the scenario's directory is named relative to it, and any other file by its name alone.
    """
    file_names = list(result.sources)
    # `map_paths` calls its function on each path in the scenario, so this collects them.
    map_paths(result.scenario.to_dict(), file_names.append)  # type: ignore[arg-type]
    scenario_directory = result.scenario.directory
    directories = set()
    for path in map(Path, file_names):
        if path.is_absolute():
            is_below_scenario = scenario_directory.name and scenario_directory in path.parents
            directories.add(scenario_directory if is_below_scenario else path.parent)
    prefixes = [f"{directory}{os.sep}" for directory in directories if directory.name]
    return sorted(prefixes, key=len, reverse=True)


def _format_prose(private_prefixes: list[str], text: str) -> Markup:
    """Escape `text` for HTML, remove `private_prefixes`, and italicise the symbols of statistics."""
    if os.sep in text:
        for prefix in private_prefixes:
            text = text.replace(prefix, "")
    html = _STATISTIC_SYMBOL_PATTERN.sub(r"<i>\1</i>", str(escape(text)))
    return Markup(html.replace("ηp²", "η<sub>p</sub>²"))


@cache
def _create_template_environment() -> Environment:
    """Return the Jinja environment of this package's templates, which escapes every value."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["format_number"] = format_number
    return environment
