"""The decorators for kernels, which are compiled once and cached on disk.

A kernel may call kernels and read constants of any module, but numba cannot resolve a `lazy import`.
"""

# mypy: allow-untyped-calls

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast, override

import numba
from numba import float64, njit, types
from numba.core import cgutils
from numba.core.typing import templates
from numba.extending import intrinsic

from sim.core.kernel_cache import KernelCache

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}  # no C code calls a kernel


def jit[Kernel: Callable[..., Any]](function: Kernel, **options: Any) -> Kernel:
    """Compile `function` on its first call, with numba's `options`, and cache the machine code on disk."""
    kernel = njit(**_OPTIONS, **options)(function)
    with suppress(RuntimeError):  # no cache directory is writable
        kernel._cache = KernelCache(kernel)  # as numba's `cache=True` does
    return cast(Kernel, kernel)


def jit_inline[Kernel: Callable[..., Any]](function: Kernel) -> Kernel:
    """Compile `function` into each caller, for an inner loop where a call would cost as much as its body."""
    return jit(function, forceinline=True)


def jit_internal[Kernel: Callable[..., Any]](function: Kernel) -> Kernel:
    """Compile `function` for calls from kernels only, since a Python wrapper is slow to compile."""
    return jit(function, no_cpython_wrapper=True)


def jit_no_alloc[Kernel: Callable[..., Any]](function: Kernel) -> Kernel:
    """Compile `function`, which allocates no array, for calls from kernels. Python calls it uncompiled.

    It compiles once, where `jit` would for each constant argument and `register_jitable` for each kind
    of caller, and without the reference counting that can take half of a small function's time.
    """
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "_nrt": False}
    kernel = njit(**options)(function)
    dispatcher_type = types.Dispatcher(kernel)

    class CallTemplate(templates.AbstractTemplate):
        """The typing rule that resolves a compiled call of `function` to `kernel`."""

        key = function

        def generic(self, arguments: Any, keywords: Any) -> Any:
            """Return the signature of the call; numba requires this method name."""
            return dispatcher_type.get_call_type(self.context, arguments, keywords)

        @override
        def get_impl_key(self, signature: Any) -> Any:
            """Return the compiled version of `kernel` that numba calls for `signature`."""
            return kernel.get_overload(signature)

    templates.infer_global(function, types.Function(CallTemplate))
    return function


def _allocate_stack_memory(context: Any, rows: Any, columns: Any) -> Any:
    """Allocate len(rows) × len(columns) floats for `numba.carray`, valid within one call of a kernel.

    Unlike an array's memory, the compiler can keep them in registers. This is a numba intrinsic: `rows` and
    `columns` are the types of two tuples, of which only the lengths matter, and the result is the call's
    signature and its code generator.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        """Emit the LLVM instruction that allocates len(rows) × len(columns) floats on the stack."""
        return cgutils.alloca_once(builder, context.get_data_type(float64), len(rows) * len(columns))

    return types.CPointer(float64)(rows, columns), generate_code


allocate_stack_memory: Any = intrinsic(_allocate_stack_memory)
carray: Any = numba.carray  # type: ignore[attr-defined]
