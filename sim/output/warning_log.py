"""A record of the warnings that a command logs, for its result and its report."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import override

from sim.output.terminal import to_printable

_recorded_warnings = ContextVar[list[str] | None]("warnings", default=None)


def get_recorded_warnings() -> list[str]:
    """Return the running command's list of warnings, to which later warnings are appended."""
    messages = _recorded_warnings.get()
    return [] if messages is None else messages


@contextmanager
def record_warnings() -> Iterator[None]:
    """Record the warnings of the decorated command. A command that it calls appends to the same list."""
    token = _recorded_warnings.set(get_recorded_warnings())
    try:
        yield
    finally:
        _recorded_warnings.reset(token)


class _RecordingHandler(logging.Handler):
    """Appends each distinct message to the running command's warnings."""

    @override
    def emit(self, record: logging.LogRecord) -> None:
        """Add the message of `record` to the running command's warnings, unless it is already there."""
        message = record.getMessage()
        messages = get_recorded_warnings()
        if message not in messages:
            messages.append(message)
        # `logging` prints a warning if no handler is configured. This handler must not suppress that.
        is_only_handler = logging.getLogger("sim").handlers + logging.root.handlers == [self]
        if logging.lastResort and is_only_handler:
            logging.lastResort.handle(logging.makeLogRecord({"msg": to_printable(message)}))


logging.getLogger("sim").addHandler(_RecordingHandler(logging.WARNING))
