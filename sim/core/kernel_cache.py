"""The disk cache of compiled kernels, which never serves stale or damaged machine code."""

# mypy: allow-untyped-calls

import pickle
from contextlib import suppress
from typing import Any, NamedTuple, override
from zlib import crc32

from numba.core import caching, serialize
from numba.core.dispatcher import Dispatcher

from sim.core.kernel_digest import UncacheableKernelError, compute_kernel_digest


class _EntryKey(NamedTuple):
    """The identity of one compiled specialization of a kernel."""

    index_key: Any  # numba's: the argument types, the processor and the kernel's own bytecode
    kernel_digest: str


class KernelCache(caching.FunctionCache):
    """numba's cache, with each entry validated on loading. An unusable entry costs only a compilation.

    The key is stored in the entry and not only in numba's index. The index is written first, so after a
    failed write, or with a concurrent one, it can point to an entry for other code or argument types.
    """

    def __init__(self, kernel: Dispatcher) -> None:
        super().__init__(kernel.py_func)
        self._kernel = kernel

    @override
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the cached machine code for `signature`, or None if it is missing, stale or damaged."""
        try:
            key = self._compute_key(signature, context.codegen())
        except UncacheableKernelError:
            return None
        try:
            if (entry := self._cache_file.load(key.index_key)) is None:
                return None
            saved_key, payload, checksum = entry
            if saved_key != key or crc32(payload) != checksum:
                return None
            return self._impl.rebuild(context, pickle.loads(payload))
        except Exception:  # unpickling damaged bytes can raise anything
            with suppress(OSError):
                self.flush()  # empties the index
            return None

    @override
    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Store `compiled`, the machine code for `signature`, with its key and checksum; ignore errors."""
        with suppress(Exception):  # the index may be damaged, or the directory unwritable
            if not self._impl.check_cachable(compiled):
                return
            key = self._compute_key(signature, compiled.codegen)
            payload = serialize.dumps(self._impl.reduce(compiled))
            self._impl.locator.ensure_cache_path()
            self._cache_file.save(key.index_key, (key, payload, crc32(payload)))

    def _compute_key(self, signature: Any, codegen: Any) -> _EntryKey:
        """Return the key of the kernel for the argument types `signature` on the target `codegen`."""
        return _EntryKey(self._index_key(signature, codegen), compute_kernel_digest(self._kernel, signature))
