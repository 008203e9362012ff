"""A content-addressed disk cache of arrays, shared by worker processes and later runs."""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from sim.core.versioning import get_code_version, is_source_modified

FORMAT = "v1"  # the version of the entries' file format, which names their subdirectory
MAX_CACHE_BYTES = 500_000_000
_WRITES_BETWEEN_TRIMS = 256
_BLOCK_BYTES = 4096  # the minimum size of a file on disk
_CODE_VERSION = get_code_version()  # read on import, together with the modules that compute the arrays

Arrays = tuple[NDArray[Any], ...]


def compute_digest(*contents: NDArray[Any] | bytes | str) -> str:
    """Return a hexadecimal hash of `contents`, including each array's shape and dtype."""
    hasher = blake2b(digest_size=16)
    for content in contents:
        if isinstance(content, np.ndarray):
            content = f"{content.dtype.str}{content.shape}".encode() + content.tobytes()
        elif isinstance(content, str):
            content = content.encode()
        hasher.update(blake2b(content).digest())
    return hasher.hexdigest()


def get_cache_directory() -> Path:
    """Return the directory of the entries: under `VPSIM_CACHE` if set, or else the user's cache directory."""
    return Path(os.environ.get("VPSIM_CACHE") or user_cache_path("vpsim", appauthor=False)) / FORMAT


def load_or_compute(key: str, compute_arrays: Callable[[], Arrays]) -> Arrays:
    """Return the arrays cached under the digest `key`, recomputing a missing, corrupt or stale entry.

    `compute_arrays` computes them. An entry is stale if another version of the code wrote it.
    """
    if is_source_modified():  # a module that was imported or reloaded since may not match _CODE_VERSION
        return compute_arrays()
    path = get_cache_directory() / f"{key}.arrays"
    with suppress(OSError, ValueError, EOFError), path.open("rb") as file:
        checksum, array_count = np.load(file)
        arrays = tuple(np.load(file) for _ in range(int(array_count)))
        if compute_digest(_CODE_VERSION, *arrays) == checksum:
            return arrays
    arrays = compute_arrays()
    with suppress(OSError):  # an unwritable cache only costs time
        _write_entry(path, arrays)
        # The first 8 hexadecimal digits of a key are uniformly distributed, so no write counter is needed.
        if int(key[:8], 16) % _WRITES_BETWEEN_TRIMS == 0:
            trim_cache()
    return arrays


def _write_entry(path: Path, arrays: Arrays) -> None:
    """Write `arrays` to `path` atomically, after a header with their checksum and count."""
    header = np.array([compute_digest(_CODE_VERSION, *arrays), str(len(arrays))])
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, suffix=".arrays", delete=False) as file:
        for array in (header, *arrays):
            np.save(file, array)
    Path(file.name).replace(path)


def trim_cache(max_bytes: int = MAX_CACHE_BYTES) -> None:
    """Delete the oldest entries until the cache takes at most `max_bytes`."""
    file_stats = {path: path.stat() for path in get_cache_directory().glob("*.arrays")}
    total_bytes = 0
    for path in sorted(file_stats, key=lambda path: -file_stats[path].st_mtime):  # newest first
        total_bytes += max(file_stats[path].st_size, _BLOCK_BYTES)
        if total_bytes > max_bytes:
            path.unlink(missing_ok=True)
