"""List the user's mesh files, which are in one subdirectory per category."""

import logging
import re
from pathlib import Path

from sim.core.errors import InputError

MESH_SUFFIXES = (".stl", ".obj", ".ply", ".glb")
IGNORED_SUFFIXES = (".mtl", ".png", ".jpg", ".jpeg", ".txt", ".md", ".db", ".ini")  # these hold no objects
MAX_OBJECT_COUNT = 2_000

logger = logging.getLogger(__name__)


def find_mesh_files(directory: Path) -> dict[str, list[Path]]:
    """Return the mesh files by category, in an order that is the same on every system."""
    if not directory.is_dir():
        raise InputError(f"protocol.stimuli.folder: {directory} is not a directory")
    entries = _list_visible_paths(directory, "*")
    if top_level_meshes := [path for path in entries if _is_mesh_file(path)]:
        raise InputError(
            f"{top_level_meshes[0]} is in no category: put each mesh in a subdirectory named for its category"
        )
    files_by_category = {}
    for subdirectory in filter(Path.is_dir, entries):
        files = [path for path in _list_visible_paths(subdirectory, "**/*") if _is_mesh_file(path)]
        if len(files) < 2:
            raise InputError(
                f"{subdirectory} has too few objects: a category needs at least 2 STL, OBJ, PLY or GLB "
                f"files, and it has {len(files)}"
            )
        files_by_category[subdirectory.name] = files
    if len(files_by_category) < 2:
        raise InputError(
            f"{directory} needs a subdirectory for each of at least 2 categories; "
            f"it has {len(files_by_category)}"
        )
    object_count = sum(map(len, files_by_category.values()))
    if object_count > MAX_OBJECT_COUNT:
        raise InputError(f"{directory} contains {object_count:,} meshes; the limit is {MAX_OBJECT_COUNT:,}")
    return files_by_category


def warn_about_unsupported_files(directory: Path) -> None:
    """Log each file of a category that may be an object in an unsupported format."""
    for path in _list_visible_paths(directory, "*/**/*"):
        if path.is_file() and path.suffix.lower() not in (*MESH_SUFFIXES, *IGNORED_SUFFIXES):
            logger.warning("%s is ignored: only STL, OBJ, PLY and GLB files are read", path)


def _list_visible_paths(directory: Path, pattern: str) -> list[Path]:
    """Return the matches of `pattern` in natural order, except hidden files and those such as __MACOSX."""
    paths_by_parts = {path.relative_to(directory).parts: path for path in directory.glob(pattern)}
    visible_path_parts = [parts for parts in paths_by_parts if not _is_hidden(parts)]
    visible_path_parts.sort(key=lambda parts: (_build_natural_sort_key(parts), parts))
    return [paths_by_parts[parts] for parts in visible_path_parts]


def _is_hidden(path_parts: tuple[str, ...]) -> bool:
    """Return whether a component of a path starts with "." or "__"."""
    return any(part.startswith((".", "__")) for part in path_parts)


def _build_natural_sort_key(path_parts: tuple[str, ...]) -> list[str]:
    """Return a case-insensitive sort key that orders numbers by value: cup2, cup10, Mug.

    Each number is zero-padded to 20 digits. This order determines which objects are trained.
    """
    return [re.sub(r"\d+", lambda match: match[0].zfill(20), part.casefold()) for part in path_parts]


def _is_mesh_file(path: Path) -> bool:
    """Return whether `path` has a supported suffix and is not a directory."""
    return path.suffix.lower() in MESH_SUFFIXES and not path.is_dir()
