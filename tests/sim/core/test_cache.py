"""The disk cache of arrays."""

import os

import numpy as np
import pytest

from sim.core import cache, versioning
from sim.participants.shapes.shape import Shape

KEY = cache.compute_digest("key")


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VPSIM_CACHE", str(tmp_path / "cache"))


def make_array_factory(value):
    return lambda: (np.full(100, value), np.eye(2))


def test_second_request_is_read_from_disk():
    cache.load_or_compute(KEY, make_array_factory(1))
    filled_array, identity_matrix = cache.load_or_compute(KEY, make_array_factory(2))
    assert (filled_array == 1).all() and np.array_equal(identity_matrix, np.eye(2))


@pytest.mark.parametrize(
    "corrupt", [lambda data: b"", lambda data: data[:-9], lambda data: data[:-1] + b"\x01", bytes.upper]
)
def test_corrupted_entry_is_recomputed(corrupt):
    cache.load_or_compute(KEY, make_array_factory(1))
    (entry,) = cache.get_cache_directory().iterdir()
    entry.write_bytes(corrupt(entry.read_bytes()))
    assert cache.load_or_compute(KEY, make_array_factory(2))[0][0] == 2
    assert cache.load_or_compute(KEY, make_array_factory(3))[0][0] == 2


def test_entry_of_other_code_version_is_replaced(monkeypatch):
    cache.load_or_compute(KEY, make_array_factory(1))
    monkeypatch.setattr(cache, "_CODE_VERSION", "upgraded")
    assert [cache.load_or_compute(KEY, make_array_factory(value))[0][0] for value in (2, 3)] == [2, 2]


def test_cache_is_bypassed_after_source_is_modified(monkeypatch):
    cache.load_or_compute(KEY, make_array_factory(1))
    (source_file,) = (file for file in versioning._modification_times if file.endswith("fribbles.py"))
    with monkeypatch.context() as patched:
        patched.setitem(versioning._modification_times, source_file, 0)
        assert cache.load_or_compute(KEY, make_array_factory(2))[0][0] == 2
    assert cache.load_or_compute(KEY, make_array_factory(3))[0][0] == 1


def test_unwritable_cache_falls_back_to_computing(tmp_path):
    (tmp_path / "cache").write_text("a file where the directory should be")
    assert [cache.load_or_compute(KEY, make_array_factory(value))[0][0] for value in (1, 2)] == [1, 2]


def test_digest_depends_on_shape_dtype_and_boundaries():
    zeros = np.zeros(4)
    contents = [(zeros,), (zeros.reshape(2, 2),), (zeros.view(np.int64),), ("ab", "c"), ("a", "bc")]
    assert len({cache.compute_digest(*content) for content in contents}) == len(contents)


def test_shape_results_are_keyed_by_mesh_and_cache_key():
    def load_first_value(size, cache_key, value):
        return Shape(size * np.eye(3), [(0, 1, 2)]).load_or_compute_arrays(
            cache_key, make_array_factory(value)
        )[0][0]

    assert [
        load_first_value(1, "a", 1),
        load_first_value(1, "a", 2),
        load_first_value(2, "a", 3),
        load_first_value(1, "b", 4),
    ] == [1, 1, 3, 4]


def test_trimming_retains_newest_entries():
    keys = [cache.compute_digest(str(age)) for age in range(5)]
    for age, key in enumerate(keys):
        cache.load_or_compute(key, make_array_factory(age))
        os.utime(cache.get_cache_directory() / f"{key}.arrays", (0, 1000 - age))
    cache.trim_cache(2 * 4096)
    assert {entry.stem for entry in cache.get_cache_directory().iterdir()} == set(keys[:2])
