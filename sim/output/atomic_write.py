"""Atomic output: each directory or file is written under a hidden temporary name, and then renamed."""

import os
import platform
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

from sim.core.errors import InputError, format_option
from sim.output.processes import is_running

DirectoryPath = str | os.PathLike[str]
ABANDONED_AFTER_S = 30 * 86400  # for a temporary path of another host, whose processes are not visible
MAX_STEM_LENGTH = 60  # in characters, of a default directory's name before its timestamp
_RANDOM_SUFFIX_LENGTH = 8  # the hexadecimal digits that end a temporary name
_FINISHED_MARKER = ".finished"  # in a temporary directory that could not be renamed, and must not be deleted
_TEMPORARY_NAME_PATTERN = re.compile(
    rf"\.unfinished-(?P<host>\w{{8}})-(?P<pid>\d+)-[0-9a-f]{{{_RANDOM_SUFFIX_LENGTH}}}(\.\w+)?"
)
# A process id is unique only on one host and, under Linux, in one PID namespace.
_PID_NAMESPACE = Path("/proc/self/ns/pid").resolve().name
_HOST_ID = sha256(f"{platform.node()}{os.name}{_PID_NAMESPACE}".encode()).hexdigest()[:8]


def make_default_directory_path(name: str) -> Path:
    """Return an unused path under results/. A random suffix separates jobs that start in the same second."""
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[:MAX_STEM_LENGTH]
    random_suffix = uuid4().hex[:6]
    return Path("results", f"{stem}-{datetime.now():%Y%m%d-%H%M%S}-{random_suffix}")


def is_available_directory(directory: Path) -> bool:
    """Return whether `directory` does not exist, or has only hidden entries such as macOS's .DS_Store."""
    return not directory.exists() or (directory.is_dir() and not any(directory.glob("[!.]*")))


def delete_abandoned_temporaries(directory: Path) -> None:
    """Delete the temporary files and directories that killed jobs left in `directory`."""
    for temporary_path in directory.glob(".unfinished-*"):
        with suppress(OSError):  # owned by another user, or already deleted
            if _is_abandoned(temporary_path):
                _delete_path(temporary_path)


def _is_abandoned(temporary_path: Path) -> bool:
    """Return whether the job that created `temporary_path` ended before completing it."""
    match = _TEMPORARY_NAME_PATTERN.fullmatch(temporary_path.name)
    if not match or (temporary_path / _FINISHED_MARKER).exists():
        return False
    if match["host"] == _HOST_ID:
        return not is_running(int(match["pid"]))
    # Another host's processes are not visible, so the age of the path decides.
    return time.time() - temporary_path.stat().st_mtime > ABANDONED_AFTER_S


def _delete_path(path: Path) -> None:
    """Delete a file, or a directory with its contents."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()


def _make_temporary_name() -> str:
    """Return a unique hidden name that identifies this host and process."""
    return f".unfinished-{_HOST_ID}-{os.getpid()}-{uuid4().hex[:_RANDOM_SUFFIX_LENGTH]}"


@contextmanager
def write_directory_atomically(output_directory: DirectoryPath) -> Iterator[Path]:
    """Yield a temporary directory that becomes `output_directory` if the block raises no exception.

    Enter it before a long computation, so that an unusable `output_directory` is reported at once.
    """
    final_path = Path(output_directory).resolve()
    if not is_available_directory(final_path):
        raise InputError(
            f"{output_directory} already exists and is not an empty directory; "
            f"choose another {format_option('out')}"
        )
    delete_abandoned_temporaries(final_path)
    delete_abandoned_temporaries(final_path.parent)
    # An existing empty directory may be a mount point or a working directory, so it is filled, not replaced.
    parent_path = final_path if final_path.exists() else final_path.parent
    temporary_path = parent_path / _make_temporary_name()
    try:
        temporary_path.mkdir(parents=True)
    except OSError as error:
        raise OSError(f"cannot write to {output_directory}: {error.strerror}") from None
    try:
        yield temporary_path
    except BaseException as error:
        shutil.rmtree(temporary_path, ignore_errors=True)
        if isinstance(error, OSError):
            raise OSError(f"{output_directory} was not written: {error}") from error
        raise
    try:
        _move_directory(temporary_path, final_path)
    except OSError as error:
        fallback_path = (
            final_path.parent / f"{final_path.name}-{temporary_path.name[-_RANDOM_SUFFIX_LENGTH:]}"
        )
        hint = f"these results are in {_move_to_fallback(temporary_path, fallback_path)}"
        if not is_available_directory(final_path):
            raise InputError(f"{output_directory} was filled by another job meanwhile; {hint}") from None
        raise OSError(f"cannot write to {output_directory}: {error.strerror or error}; {hint}") from None


def _move_directory(temporary_path: Path, final_path: Path) -> None:
    """Rename `temporary_path` to `final_path` or, if it lies inside `final_path`, move its entries up."""
    if not is_available_directory(final_path):
        raise FileExistsError(final_path)
    if temporary_path.parent != final_path:
        temporary_path.rename(final_path)
        return
    moved_entries = []
    try:
        for entry in list(temporary_path.iterdir()):
            moved_entries.append(entry.rename(final_path / entry.name))
    except OSError:  # roll back, so that the result stays in one directory
        for entry in moved_entries:
            shutil.move(entry, temporary_path)
        raise
    shutil.rmtree(temporary_path, ignore_errors=True)


def _move_to_fallback(temporary_path: Path, fallback_path: Path) -> Path:
    """Copy a complete result that could not be renamed to `fallback_path`, and return its location.

    If the copy fails too, the result stays at `temporary_path`, with a marker that prevents its deletion.
    """
    try:
        if temporary_path.is_dir():
            shutil.copytree(temporary_path, fallback_path)
        else:
            shutil.copy(temporary_path, fallback_path)
    except OSError:
        shutil.rmtree(fallback_path, ignore_errors=True)
        with suppress(OSError):
            (temporary_path / _FINISHED_MARKER).touch()
        return temporary_path
    with suppress(OSError):
        _delete_path(temporary_path)
    return fallback_path


@contextmanager
def write_file_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary file path that replaces `path` if the block raises no exception."""
    temporary_path = path.with_name(_make_temporary_name() + path.suffix)
    try:
        yield temporary_path
    except BaseException:
        temporary_path.unlink(missing_ok=True)
        raise
    try:
        temporary_path.replace(path)
    except OSError as error:  # such as a table that is open in Excel
        fallback_path = path.with_stem(f"{path.stem}-{temporary_path.stem[-_RANDOM_SUFFIX_LENGTH:]}")
        saved_path = _move_to_fallback(temporary_path, fallback_path)
        reason = error.strerror or error
        raise OSError(f"cannot replace {path}: {reason}; the new one is {saved_path}") from None
