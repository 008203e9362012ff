"""matplotlib figures in one style, without pyplot or any change to the user's settings."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from io import BytesIO
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

DPI = 300
MARGIN_INCHES = 0.05
PREFERRED_FONTS = ("Arial", "Liberation Sans", "DejaVu Sans")
_SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "svg": {"metadata": {"Date": None}},  # so that equal runs give equal files
    "png": {"pil_kwargs": {"compress_level": 2}},
}


@cache
def _build_rc_params() -> dict[Any, Any]:
    """Return matplotlib's default settings with the reports' style applied."""
    installed_fonts = set(fontManager.get_font_names())
    available_fonts = [font for font in PREFERRED_FONTS if font in installed_fonts]
    defaults = {key: value for key, value in mpl.rcParamsDefault.items() if key != "backend"}
    return defaults | {
        "font.family": [*available_fonts, "sans-serif"],
        "font.sans-serif": ["Arial", "Helvetica", *PREFERRED_FONTS[1:]],
        "font.size": 8,
        "text.parse_math": False,  # a user's $ is a dollar sign
        "text.hinting": "none",
        "svg.fonttype": "none",  # text stays editable
        "svg.hashsalt": "vpsim",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.linewidth": 0.6,
        "axes.titlesize": 8,
        "axes.titlelocation": "left",
        "axes.titley": 1.0,
        "axes.formatter.useoffset": False,
        "xtick.major.width": 0.6,
        "ytick.major.width": 0.6,
        "lines.linewidth": 1.2,
        "lines.markersize": 4,
        "legend.frameon": False,
        "legend.borderpad": 0,
        "legend.columnspacing": 1.2,
        "legend.handletextpad": 0.5,
        "legend.labelspacing": 0.3,
    }


@contextmanager
def _apply_style() -> Iterator[None]:
    """Use the reports' style within the block."""
    with mpl.rc_context(_build_rc_params()), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the page and the SVG use the reader's fonts
        yield


def draw_figure(
    draw: Callable[[Axes], object], axes_size_inches: tuple[float, float], is_editable: bool = True
) -> Figure:
    """Call `draw` on axes of a fixed size, and enlarge the figure to hold their labels.

    This takes half the time of matplotlib's layout engines. Unless `is_editable`, the axis labels are
    fixed in place, so that an export need not measure the tick labels again.
    """
    axes_width, axes_height = axes_size_inches
    with _apply_style():
        figure = Figure(axes_size_inches, DPI)
        FigureCanvasAgg(figure)
        axes = figure.add_axes((0, 0, 1, 1))
        draw(axes)
        bounds = figure.get_tightbbox().padded(MARGIN_INCHES)
        if not is_editable:
            for axis in (axes.xaxis, axes.yaxis):
                to_axes = axis.label.get_transform() + axes.transAxes.inverted()
                axis.set_label_coords(*to_axes.transform(axis.label.get_position()))
        width, height = bounds.width, bounds.height
        figure.set_size_inches(width, height)
        # Left, bottom, width and height as fractions of the enlarged figure, so that the axes keep their
        # size.
        axes.set_position((-bounds.x0 / width, -bounds.y0 / height, axes_width / width, axes_height / height))
    return figure


def export_figure(figure: Figure, file_format: str) -> bytes:
    """Return `figure` as the contents of an "svg" or "png" file."""
    buffer = BytesIO()
    with _apply_style():
        figure.savefig(buffer, format=file_format, **_SAVE_OPTIONS[file_format])
    # matplotlib asks for an unsmoothed image wherever it embeds one at its own resolution.
    return buffer.getvalue().replace(b"image-rendering:crisp-edges;image-rendering:pixelated", b"")
