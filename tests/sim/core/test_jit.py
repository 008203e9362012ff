import runpy

import pytest
from numba import njit
from numba.core.event import install_recorder

from sim.core.jit import jit_no_alloc

KERNEL_SOURCE = "from sim.core.jit import jit\n@jit\ndef double_value(x):\n    return 2 * x\n"


def invert_bit(data):
    return data[:1000] + bytes([data[1000] ^ 1]) + data[1001:]


@pytest.mark.parametrize(
    ("extension", "damage"), [("nbi", lambda _: b""), ("nbc", lambda _: b""), ("nbc", invert_bit)]
)
def test_damaged_cache_entry_is_recompiled_and_replaced(tmp_path, monkeypatch, extension, damage):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    (tmp_path / "kernel.py").write_text(KERNEL_SOURCE)

    def is_loaded_from_cache():
        kernel = runpy.run_path(tmp_path / "kernel.py", run_name=__name__)["double_value"]
        assert kernel(21) == 42
        return bool(kernel.stats.cache_hits)

    assert not is_loaded_from_cache()
    (cache_file,) = tmp_path.rglob(f"*.{extension}")
    cache_file.write_bytes(damage(cache_file.read_bytes()))
    assert [is_loaded_from_cache(), is_loaded_from_cache()] == [False, True]


def test_no_alloc_function_compiles_once():
    @jit_no_alloc
    def scale_value(x, factor):
        return x * factor

    @jit_no_alloc
    def double_value(x):
        return scale_value(x, 2)

    with install_recorder("numba:compile") as recorder:
        compiled_result = njit(lambda x: double_value(x) + scale_value(x, 3))(1.5)
        assert compiled_result == double_value(1.5) + scale_value(1.5, 3) == 7.5
    compiled_functions = [event.data["dispatcher"].py_func for _, event in recorder.buffer if event.is_start]
    assert compiled_functions.count(scale_value) == 1
