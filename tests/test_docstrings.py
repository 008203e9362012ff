"""The released functions have numpydoc docstrings, and their examples run."""

import ast
import doctest
import inspect
import pkgutil
import re
from collections import Counter
from importlib import import_module
from pathlib import Path

import pytest
from ruamel.yaml import YAML

ROOT = Path(__file__).parents[1]
RELEASED_FUNCTIONS = YAML(typ="safe").load(ROOT / "tests/released_names.yaml")["functions"]
SOURCE_FILES = [
    path
    for package in ("sim", "participants", "protocols", "stats")
    for path in sorted((ROOT / package).rglob("*.py"))
]


def to_module_name(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return "sim." + ".".join(parts).removeprefix("sim.").removesuffix(".__init__")


@pytest.mark.parametrize("name", RELEASED_FUNCTIONS)
def test_released_function_documents_its_parameters_and_has_an_example(name):
    docstring = inspect.getdoc(pkgutil.resolve_name(name))
    documented_lines = re.findall(r"^(\S.*?)(?: :.*)?\n {4}\S", docstring, re.MULTILINE)
    documented_names = set(re.findall(r"\w+", " ".join(documented_lines)))
    assert set(RELEASED_FUNCTIONS[name]) <= documented_names
    assert "Examples\n--------" in docstring and ">>> " in docstring


@pytest.mark.slow
@pytest.mark.parametrize(
    "module_name", [to_module_name(path) for path in SOURCE_FILES if ">>> " in path.read_text("utf-8")]
)
def test_docstring_examples_run(module_name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = doctest.testmod(import_module(module_name), globs={"__name__": "example"})
    assert results.attempted and not results.failed


def test_public_class_names_are_unique():
    class_names = Counter(
        node.name
        for path in SOURCE_FILES
        for node in ast.parse(path.read_bytes()).body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert [name for name, count in class_names.items() if count > 1] == []
