"""The identity of the code that computes a result, for the keys of caches and checkpoints."""

import os
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

import sim

LIBRARIES = ("numpy", "scipy", "numba", "trimesh", "manifold3d")
PACKAGES = ("core", "participants", "protocols", "stats", "simulation", "scenario", "commands")

_modification_times: dict[str, int] = {}  # of each source file, when `get_code_version` read it


@cache
def get_library_versions() -> frozendict[str, str]:
    """Return the installed version of each of LIBRARIES."""
    return frozendict({name: version(name) for name in LIBRARIES})


@cache
def get_code_version() -> str:
    """Return a digest of the versions of LIBRARIES and of the source of PACKAGES, as at the first call.

    Also record each source file's modification time, for `is_source_modified`.
    """
    source_files: list[Path] = []
    for package in PACKAGES:
        for root in sim.__path__:
            source_files += sorted(Path(root, package).rglob("*.py"))
    _modification_times.update({str(file): file.stat().st_mtime_ns for file in source_files})
    sources = [file.read_text("utf-8") for file in source_files]
    versions = [sim.__version__, *get_library_versions().values()]
    return sha256("".join(versions + sources).encode()).hexdigest()[:16]


def is_source_modified() -> bool:
    """Return whether a file was modified after `get_code_version` read it."""
    try:
        return any(os.stat(file).st_mtime_ns != time for file, time in _modification_times.items())  # noqa: PTH116
    except OSError:
        return True
