"""Resolve the name of a built-in class, or a plug-in reference of the form `file.py:Name`.

Loading a plug-in executes its file.
"""

import ast
import hashlib
import logging
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import invalidate_caches
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from pkgutil import resolve_name
from traceback import walk_tb
from types import ModuleType
from typing import Any

from sim.core.errors import InputError, suggest_name

PLUGIN_PATTERN = re.compile(r"(?P<file>.+\.py):(?P<name>\w+)")
_MODULE_PREFIX = "_vpsim_plugin_"

logger = logging.getLogger(__name__)


def resolve_reference(reference: str, builtin_paths: Mapping[str, str], category: str) -> Any:
    """Return the class or function that `reference` names.

    `builtin_paths` maps each built-in name to "module:Name". `category`, such as "observer", is for messages.
    """
    if reference in builtin_paths:
        return resolve_name(builtin_paths[reference])
    if not PLUGIN_PATTERN.fullmatch(reference):
        raise InputError(f"unknown {category} {reference!r}; {suggest_name(reference, builtin_paths)}")
    return load_plugin(reference)


def find_plugin_files(*references: str) -> list[Path]:
    """Return the plug-in files among `references`, and the sibling modules that they import, recursively."""
    files = [
        Path(match["file"]) for reference in references if (match := PLUGIN_PATTERN.fullmatch(reference))
    ]
    for file in files:  # the loop also visits the files that it appends
        files += [
            imported_file for imported_file in _find_imported_siblings(file) if imported_file not in files
        ]
    return files


def _find_imported_siblings(file: Path) -> list[Path]:
    """Return the modules in the directory of `file` that it imports."""
    module_names: list[str] = []
    for node in ast.walk(ast.parse(file.read_bytes(), file)):
        if isinstance(node, ast.Import):
            module_names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            module_names.append(node.module)
    candidate_files = [file.with_name(f"{name}.py") for name in dict.fromkeys(module_names)]
    return [candidate for candidate in candidate_files if candidate.is_file()]


def load_plugin(reference: str) -> Any:
    """Return the class or function `Name` of the `reference` "file.py:Name"."""
    match = PLUGIN_PATTERN.fullmatch(reference)
    if not match:
        raise InputError(f"{reference!r} is not of the form file.py:Class")
    file, name = Path(match["file"]), match["name"]
    if not file.is_file():
        raise InputError(f"there is no plug-in file {file}")
    try:
        module = _import_plugin_module(file, find_plugin_files(reference))
    except (Exception, SystemExit) as error:  # raised by the user's code
        raise InputError(f"{file} failed to load: {describe_exception(error)}") from error
    callables = {key: value for key, value in vars(module).items() if callable(value)}
    if name not in callables:
        raise InputError(f"{file} has no class or function {name!r}; {suggest_name(name, callables)}")
    return callables[name]


def _import_plugin_module(file: Path, source_files: list[Path]) -> ModuleType:
    """Execute `file` as a module, once. `source_files` are `file`, then the siblings that it imports."""
    # The name is a hash of the content, so an edited file is executed again and no real module is shadowed.
    content = b"".join([bytes(file), *(source.read_bytes() for source in source_files)])
    module_name = _MODULE_PREFIX + hashlib.sha256(content).hexdigest()[:16]
    if module_name not in sys.modules:
        logger.info("Running the code in %s.", ", ".join(map(str, source_files)))
        spec = spec_from_file_location(module_name, file)
        assert spec is not None
        module = sys.modules[module_name] = module_from_spec(spec)
        try:
            with _isolate_imports(file.parent, [source.stem for source in source_files[1:]]):
                exec(compile(file.read_bytes(), file, "exec"), vars(module))
        except BaseException:
            del sys.modules[module_name]
            raise
    return sys.modules[module_name]


@contextmanager
def _isolate_imports(directory: Path, module_names: list[str]) -> Iterator[None]:
    """Import `module_names` from `directory` within the block, and restore `sys.modules` afterwards."""
    shadowed_modules = {name: sys.modules.pop(name) for name in module_names if name in sys.modules}
    sys.path.insert(0, str(directory))
    invalidate_caches()
    # A `lazy import` of one of them is made eager, since it could not be resolved later.
    previous_filter = sys.get_lazy_imports_filter()
    sys.set_lazy_imports_filter(lambda importer, name, fromlist: name not in module_names)
    try:
        yield
    finally:
        sys.set_lazy_imports_filter(previous_filter)
        sys.path.remove(str(directory))
        for name in module_names:
            sys.modules.pop(name, None)
        sys.modules.update(shadowed_modules)


def describe_exception(error: BaseException) -> str:
    """Format `error` as one line, with the innermost plug-in file and line of its traceback."""
    location = ""
    for frame, line_number in walk_tb(error.__traceback__):
        if frame.f_globals.get("__name__", "").startswith(_MODULE_PREFIX):
            location = f" ({Path(frame.f_code.co_filename).name}, line {line_number})"
    if type(error) in (InputError, ValueError):
        return f"{error}{location}"
    return f"{type(error).__name__}: {error}{location}"
