"""A cached kernel is used only while everything that was compiled into it is unchanged."""

import os
import runpy
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from numba.core.caching import IndexDataCacheFile

from sim.core import kernel_digest

ROOT = Path(__file__).parents[3]

SOURCES = {
    "base_constants": "DEPTH = 1\n",
    "constants": """
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from base_constants import DEPTH

OFFSET = 1
ATTRIBUTE = 1.0
DERIVED = 2 * DEPTH
NESTED = ((0, 1), (0, 0))
TABLE = np.zeros(5000)
TABLE[2500] = 1
UNUSED = 1

class Level(IntEnum):
    HIGH = 1

class Pair(NamedTuple):
    first: int
    second: int
""",
    "helpers": """
from numba.extending import overload, register_jitable

from sim.core.jit import jit, jit_no_alloc

INNER_VALUE = 1
OVERLOAD_VALUE = 1

@jit
def get_jitted(default=1):
    return default + 1

@jit_no_alloc
def get_inner():
    return INNER_VALUE

@register_jitable
def get_jitable():
    return 1 * 1

def get_overloaded():
    raise NotImplementedError

@overload(get_overloaded)
def compile_overloaded():
    return lambda: OVERLOAD_VALUE

def divide(numerator, denominator):
    return numerator // denominator

divide = jit(divide, fastmath=False)
""",
    "kernel": """
import constants
from constants import DERIVED, NESTED, OFFSET, TABLE, Level, Pair
from helpers import divide, get_inner, get_jitable, get_jitted, get_overloaded
from sim.core.jit import jit

@jit
def compute_total():
    from_constants = OFFSET + constants.ATTRIBUTE + DERIVED + NESTED[0][1] + TABLE[2500] + Level.HIGH.value
    from_helpers = get_jitted() + get_inner() + get_jitable() + get_overloaded() + divide(1, 1)
    return from_constants + from_helpers + Pair(1, 2).first
""",
}
ORIGINAL_TOTAL = 14
SCALED_KERNEL = "from sim.core.jit import jit\n@jit\ndef scale(x):\n    return FACTOR * x\n"


def write_sources(directory):
    for name, source in SOURCES.items():
        (directory / f"{name}.py").write_text(source)


def replace_in_source(directory, module_name, old_text, new_text):
    path = directory / f"{module_name}.py"
    assert path.read_text().count(old_text) == 1
    path.write_text(path.read_text().replace(old_text, new_text))


def run_python(code, directory, **variables):
    """Return the output of `code`. It writes no bytecode, whose timestamps can miss a quick edit."""
    environment = {**os.environ, "PYTHONPATH": str(ROOT), **variables}
    return subprocess.check_output([sys.executable, "-Bc", code], cwd=directory, env=environment, text=True)


def run_kernel(directory):
    """Return the kernel's result in a new process, and whether it came from the cache."""
    code = "from kernel import compute_total as f; print(f(), len(f.stats.cache_hits))"
    total, hit_count = run_python(code, directory).split()
    return float(total), hit_count == "1"


@pytest.fixture
def compute_digest(tmp_path, monkeypatch):
    """A function that imports the sources in `tmp_path` again, and returns the kernel's digest."""
    write_sources(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def import_and_compute():
        kernel = import_module("kernel").compute_total
        for name in SOURCES:
            del sys.modules[name]
        return kernel_digest.compute_kernel_digest(kernel)

    return import_and_compute


@pytest.fixture
def load_scaled_kernel(tmp_path, monkeypatch):
    """A function that returns a new dispatcher of one cached kernel, whose global FACTOR is given."""
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    path = tmp_path / "scaled.py"
    path.write_text(SCALED_KERNEL)
    return lambda factor: runpy.run_path(path, {"FACTOR": factor}, run_name=__name__)["scale"]


@pytest.mark.slow
def test_edited_dependency_in_another_file_recompiles(tmp_path):
    write_sources(tmp_path)
    assert run_kernel(tmp_path) == (ORIGINAL_TOTAL, False)
    assert run_kernel(tmp_path) == (ORIGINAL_TOTAL, True)
    replace_in_source(tmp_path, "constants", "OFFSET = 1", "OFFSET = 5")
    assert run_kernel(tmp_path) == (ORIGINAL_TOTAL + 4, False)
    replace_in_source(tmp_path, "helpers", "default + 1", "default + 3")
    assert run_kernel(tmp_path) == (ORIGINAL_TOTAL + 6, False)
    assert run_kernel(tmp_path) == (ORIGINAL_TOTAL + 6, True)


@pytest.mark.parametrize(
    ("module_name", "old_text", "new_text"),
    [
        ("base_constants", "DEPTH = 1", "DEPTH = 2"),
        ("constants", "OFFSET = 1", "OFFSET = 1.0"),
        ("constants", "ATTRIBUTE = 1.0", "ATTRIBUTE = 1.0000000000000002"),
        ("constants", "(0, 1)", "(0, 2)"),
        ("constants", "TABLE[2500] = 1", "TABLE[2500] = 2"),
        ("constants", "np.zeros(5000)", "np.zeros(5000, np.float32)"),
        ("constants", "HIGH = 1", "HIGH = 2"),
        ("constants", "first: int\n    second: int", "second: int\n    first: int"),
        ("helpers", "default=1", "default=2"),
        ("helpers", "default + 1", "default - 1"),
        ("helpers", "INNER_VALUE = 1", "INNER_VALUE = 2"),
        ("helpers", "1 * 1", "1 * 2"),
        ("helpers", "OVERLOAD_VALUE = 1", "OVERLOAD_VALUE = 2"),
        ("helpers", "fastmath=False", "fastmath=True"),
        ("helpers", "@register_jitable", "@register_jitable(fastmath=True)"),
        ("helpers", "@jit_no_alloc", "@register_jitable"),
    ],
)
def test_digest_changes_with_each_dependency(tmp_path, compute_digest, module_name, old_text, new_text):
    original_digest = compute_digest()
    replace_in_source(tmp_path, module_name, old_text, new_text)
    assert compute_digest() != original_digest


def test_digest_ignores_unused_constant(tmp_path, compute_digest):
    original_digest = compute_digest()
    replace_in_source(tmp_path, "constants", "UNUSED = 1", "UNUSED = 2")
    assert compute_digest() == original_digest


def test_reordered_argument_fields_recompile(tmp_path):
    write_sources(tmp_path)
    (tmp_path / "getter.py").write_text(
        "from sim.core.jit import jit\n@jit\ndef get(pair): return pair.first\n"
    )
    code = "from constants import Pair; from getter import get; print(get(Pair(first=1, second=2)))"
    assert run_python(code, tmp_path) == "1\n"
    replace_in_source(tmp_path, "constants", "first: int\n    second: int", "second: int\n    first: int")
    assert run_python(code, tmp_path) == "1\n"


def test_library_upgrade_recompiles(load_scaled_kernel, monkeypatch):
    load_scaled_kernel(2)(21)
    monkeypatch.setattr(kernel_digest, "_COMPILER_IDENTITY", "upgraded")
    kernel = load_scaled_kernel(2)
    assert kernel(21) == 42
    assert not kernel.stats.cache_hits


def test_failed_write_does_not_load_stale_entry(load_scaled_kernel, monkeypatch, tmp_path):
    def raise_disk_full(*_):
        raise OSError("No space left on device")

    assert load_scaled_kernel(2)(21) == 42
    replace_in_source(tmp_path, "scaled", "FACTOR * x", "FACTOR + x")
    monkeypatch.setattr(IndexDataCacheFile, "_save_data", raise_disk_full)
    assert [load_scaled_kernel(2)(21) for _ in range(2)] == [23, 23]


def test_entry_for_other_argument_types_is_not_loaded(load_scaled_kernel, tmp_path):
    """Two processes that compile at the same time can choose the same file name."""
    kernel = load_scaled_kernel(2)
    assert [kernel(21), kernel(0.25)] == [42, 0.5]
    integer_entry, float_entry = sorted(tmp_path.rglob("*.nbc"))
    float_entry.write_bytes(integer_entry.read_bytes())
    assert load_scaled_kernel(2)(0.25) == 0.5


def test_value_changed_in_process_is_not_cached(load_scaled_kernel, tmp_path):
    kernel = load_scaled_kernel(2)
    kernel(21)
    kernel.py_func.__globals__["FACTOR"] = 3
    assert kernel(0.5) == 1.5
    assert len(list(tmp_path.rglob("*.nbc"))) == 1


@pytest.mark.slow
def test_kernel_digests_are_equal_across_processes(tmp_path):
    code = """
import gc, importlib, pkgutil, sim
from numba.core.dispatcher import Dispatcher
from sim.core.kernel_digest import compute_kernel_digest

for module in pkgutil.walk_packages(sim.__path__, "sim."):
    if module.name != "sim.__main__":
        importlib.import_module(module.name)
for kernel in gc.get_objects():
    if type(kernel).__base__ is Dispatcher and kernel.__module__.startswith("sim."):
        print(kernel.__module__, kernel.__name__, compute_kernel_digest(kernel))
"""
    first, second = (sorted(run_python(code, tmp_path, PYTHONHASHSEED=seed).splitlines()) for seed in "12")
    assert first == second
    assert len(first) > 50
