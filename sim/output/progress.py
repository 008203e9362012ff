"""One progress indicator for each command, on stderr: a bar in a terminal, and log lines elsewhere.

The indicator has a position from 0 to 1, which never decreases. A stage owns a part of what remains of the
enclosing stage, so a command with several loops shows them as consecutive parts of one bar.
"""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from rich.console import Console
from rich.control import Control
from rich.markup import escape
from rich.progress import Progress
from rich.segment import ControlType

from sim.output.terminal import get_unfiltered_stream, to_printable

LOG_INTERVAL_S = 10
OPEN_ENDED_FRACTION = 0.8  # of what remains of a stage with an unknown number of parts, for each part

logger = logging.getLogger(__name__)

_is_enabled = ContextVar("is_progress_enabled", default=True)


class _Indicator:
    """The position of a command, and its display. Nothing is shown before the first loop starts."""

    def __init__(self, label: str, exit_stack: ExitStack) -> None:
        """`exit_stack` removes the bar when it closes."""
        self.position = 0.0
        self._label = label
        self._exit_stack = exit_stack
        self._console = Console(file=get_unfiltered_stream(sys.stderr))  # the bar needs escape codes
        self._bar: Progress | None = None
        self._first_sample: tuple[float, float] | None = None  # the time and position after the first item
        self._last_log_time = 0.0

    def start_bar(self) -> None:
        """Show the bar, if there is a terminal or notebook and it is not shown yet."""
        has_display = self._console.is_terminal or self._console.is_jupyter
        if self._bar or not has_display or not _is_enabled.get():
            return
        self._bar = Progress(console=self._console, transient=True)
        self._bar.add_task(escape(to_printable(self._label)), total=100, completed=int(100 * self.position))
        self._exit_stack.enter_context(self._bar)
        for handler in logging.getLogger("sim").handlers:
            handler.addFilter(self._erase_bar)
            self._exit_stack.callback(handler.removeFilter, self._erase_bar)

    def advance_to(self, position: float) -> None:
        """Move to `position`, unless the indicator is already beyond it."""
        self.position = max(self.position, position)
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=100 * self.position)

    def log_remaining_time(self) -> None:
        """Log the position and the remaining time every `LOG_INTERVAL_S` seconds, if there is no bar."""
        if self._bar or not _is_enabled.get():
            return
        current_time = time.monotonic()
        if self._first_sample is None:  # the first item's duration includes the start of the workers
            self._first_sample = (current_time, self.position)
            self._last_log_time = current_time
        start_time, start_position = self._first_sample
        if current_time - self._last_log_time > LOG_INTERVAL_S and start_position < self.position < 1:
            remaining_s = (current_time - start_time) * (1 - self.position) / (self.position - start_position)
            logger.info("%s: %d%%, about %.0f s left", self._label, 100 * self.position, remaining_s)
            self._last_log_time = current_time

    def _erase_bar(self, _record: logging.LogRecord) -> bool:
        """Clear the bar's line before a log record is printed, and accept the record."""
        self._console.control(Control.move_to_column(0), Control((ControlType.ERASE_IN_LINE, 2)))
        return True


class _Stage(NamedTuple):
    """The part of an indicator from its current position to `end`."""

    indicator: _Indicator
    end: float
    is_open_ended: bool = False

    def compute_part_end(self, fraction: float | None = None) -> float:
        """Return the position after `fraction` of what remains, or by default after the next part."""
        if fraction is None:
            fraction = OPEN_ENDED_FRACTION if self.is_open_ended else 1
        position = self.indicator.position
        return position + fraction * (self.end - position)


_current_stage: ContextVar[_Stage | None] = ContextVar("progress_stage", default=None)


def disable_progress() -> None:
    """Show no progress in this thread. A worker calls this, because its parent has the indicator."""
    _is_enabled.set(False)


@contextmanager
def track_stage(label: str, fraction: float | None = None, *, is_open_ended: bool = False) -> Iterator[None]:
    """Confine the progress in the block to `fraction` of what remains of the enclosing stage.

    By default the block is that stage's next part: all that remains, unless that stage `is_open_ended`, which
    means that its number of parts is not known in advance. Only the outermost `label` is shown.
    """
    with _resolve_stage(label) as parent:
        stage = _Stage(parent.indicator, parent.compute_part_end(fraction), is_open_ended)
        with _enter_stage(stage):
            yield


def show_progress[Item](
    items: Iterable[Item], total: int, label: str, completed_fraction: float = 0
) -> Iterator[Item]:
    """Yield the `total` elements of `items`, as the next part of the enclosing stage if there is one.

    `completed_fraction` of that part was done earlier, as in a resumed job. Any progress that the computation
    of an item shows advances within that item's interval.
    """
    with _resolve_stage(label) as parent:
        indicator = parent.indicator
        loop = _Stage(indicator, parent.compute_part_end())
        indicator.advance_to(loop.compute_part_end(completed_fraction))
        indicator.start_bar()
        iterator = iter(items)
        for remaining_count in range(total, 0, -1):
            item_end = loop.compute_part_end(1 / remaining_count)
            with _enter_stage(_Stage(indicator, item_end, is_open_ended=True)):
                item = next(iterator)
            indicator.log_remaining_time()
            yield item
        yield from iterator  # lets a generator finish


@contextmanager
def _resolve_stage(label: str) -> Iterator[_Stage]:
    """Provide the current stage or, if there is none, the whole of a new indicator called `label`."""
    with ExitStack() as exit_stack:
        yield _current_stage.get() or _Stage(_Indicator(label, exit_stack), end=1)


@contextmanager
def _enter_stage(stage: _Stage) -> Iterator[None]:
    """Make `stage` the current stage within the block, and advance to its end if the block succeeds."""
    token = _current_stage.set(stage)
    try:
        yield
    finally:
        _current_stage.reset(token)
    stage.indicator.advance_to(stage.end)
