"""A digest of everything that numba compiles into a kernel.

numba freezes the global constants and arrays that a kernel reads, and links in the functions that it calls,
from whichever file they come. The digest is computed from those objects in memory and not from source files,
so it also follows a table that a library computed, and a file that was edited after its import.
"""

# mypy: allow-untyped-calls

import pickle
from collections.abc import Iterable, Sequence
from enum import EnumType
from hashlib import sha256
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, cast

import llvmlite
import numba
import numpy as np
from numba.core import types
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic
from numba.core.registry import cpu_target
from numba.core.typing.templates import _OverloadFunctionTemplate

# numba has its own implementation of these packages' functions, so a name and the versions identify each.
_NUMBA_SUPPORTED_PACKAGES = ("numba", "numpy")
_COMPILER_IDENTITY = (
    numba.__version__,
    llvmlite.__version__,
    np.__version__,
    sha256(Path(__file__).with_name("jit.py").read_bytes()).hexdigest(),  # the decorators and their options
)

_first_digests: dict[FunctionType, str] = {}


class UncacheableKernelError(Exception):
    """No digest can identify the kernel's machine code."""


def compute_kernel_digest(kernel: Dispatcher, argument_types: Sequence[types.Type] = ()) -> str:
    """Return a digest of the code, options and global values of `kernel` and of all that it calls.

    Raise `UncacheableKernelError` if a value cannot be serialized, or has changed since an earlier call:
    a function that this process has already compiled then still holds the old value.
    """
    cpu_target.target_context.refresh()  # registers the overloads that were defined since the last call
    dependencies = _DependencyWalker().describe_value(kernel)
    return _hash_description((_COMPILER_IDENTITY, dependencies, _get_field_names(argument_types)))


class _DependencyWalker:
    """Describes objects as nested tuples whose `repr` is the same in every process."""

    def __init__(self) -> None:
        self._function_digests: dict[FunctionType, str] = {}

    def describe_value(self, value: Any, attribute_names: Sequence[str] = ()) -> Any:
        """Return a description of `value` whose `repr` is the same in every process.

        A function is represented by the digest of its code and dependencies, and a value of an unlisted type
        by its pickle. Of a module, only the attributes in `attribute_names` are included.
        """
        match value:
            case None | bool() | int() | str() | bytes() if type(value).__module__ == "builtins":
                return value
            case Dispatcher():
                return self._compute_function_digest(value.py_func), repr((value.targetoptions, value.locals))
            case _Intrinsic():
                return self._compute_function_digest(value._defn)
            case FunctionType():
                return self._compute_function_digest(value)
            case ModuleType():
                return self._describe_module(value, attribute_names)
            case CodeType():
                constants = self.describe_value(value.co_consts)
                return value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames, constants
            case tuple():
                return self.describe_value(type(value)), [self.describe_value(item) for item in value]
            case frozenset():
                return sorted(repr(self.describe_value(item)) for item in value)
            case EnumType():
                return repr(value.__members__)
            case type() if issubclass(value, tuple):
                return value.__qualname__, repr(
                    [vars(value).get(key) for key in ("_fields", "_field_defaults")]
                )
            case np.ndarray():
                return repr(value.dtype), value.shape, value.strides, sha256(value.tobytes()).hexdigest()
        try:
            return pickle.dumps(value)
        except (pickle.PicklingError, TypeError) as error:
            raise UncacheableKernelError(f"cannot serialize {value!r}") from error

    def _describe_module(self, module: ModuleType, attribute_names: Sequence[str]) -> Any:
        """Describe those of `attribute_names` that `module` has, or only name it if numba implements it."""
        if _is_numba_supported(module.__name__):
            return module.__name__
        descriptions = []
        for name in attribute_names:
            if hasattr(module, name):
                remaining_names = [other for other in attribute_names if other != name]  # ends import cycles
                descriptions.append((name, self.describe_value(getattr(module, name), remaining_names)))
        return descriptions

    def _compute_function_digest(self, function: FunctionType) -> str:
        """Return the memoized digest of `function`; raise if it differs from an earlier one.

        `_function_digests` holds the digests of this traversal, and `_first_digests` the first that this
        process computed for each function. A function that numba implements is identified by its name.
        """
        if _is_numba_supported(function.__module__):
            return f"{function.__module__}.{function.__qualname__}"
        if function not in self._function_digests:
            self._function_digests[function] = function.__qualname__  # the result of a recursive call
            digest = _hash_description(self._describe_function(function))
            if _first_digests.setdefault(function, digest) != digest:
                raise UncacheableKernelError(f"{function.__qualname__} has changed in this process")
            self._function_digests[function] = digest
        return self._function_digests[function]

    def _describe_function(self, function: FunctionType) -> Any:
        """Describe the code, defaults, closure, referenced globals and overloads of `function`."""
        names = _get_referenced_names(function.__code__)
        namespace = function.__globals__
        values = [function.__code__, function.__defaults__, tuple((function.__kwdefaults__ or {}).items())]
        values += [cell.cell_contents for cell in function.__closure__ or ()]
        values += [namespace[name] for name in names if name in namespace]
        return [self.describe_value(value, names) for value in values], self._describe_overloads(function)

    def _describe_overloads(self, function: FunctionType) -> Any:
        """Describe how numba compiles a call of the plain Python `function`.

        The result has an item for each typing template that numba has registered for `function`: the
        implementation and options of an `@overload`, or else the template's name. It is None without any.
        """
        try:
            templates = cpu_target.typing_context.resolve_value_type(function).templates
        except ValueError:  # it is called only through its dispatcher
            return None
        return [
            (self.describe_value(template._overload_func), repr(template._jit_options))
            if _OverloadFunctionTemplate in template.__mro__  # `issubclass` would scan thousands of classes
            else template.__qualname__
            for template in templates
        ]


def _get_referenced_names(code: CodeType) -> list[str]:
    """Return the names of the globals and attributes in `code` and in the functions nested in it."""
    names = list(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names += _get_referenced_names(constant)
    return list(dict.fromkeys(names))


def _get_field_names(argument_types: Iterable[Any]) -> list[str]:
    """Return the fields of the named tuples in `argument_types`, which numba identifies only by class."""
    field_names: list[str] = []
    for argument_type in argument_types:
        if isinstance(argument_type, types.NamedTuple | types.NamedUniTuple):
            field_names += argument_type.fields
        if isinstance(argument_type, types.BaseTuple):
            field_names += _get_field_names(cast(Iterable[Any], argument_type))
    return field_names


def _is_numba_supported(module_name: str) -> bool:
    """Return whether numba has its own implementation of the functions in `module_name`."""
    return module_name.partition(".")[0] in _NUMBA_SUPPORTED_PACKAGES


def _hash_description(description: Any) -> str:
    """Return the SHA-256 digest of the `repr` of `description`."""
    return sha256(repr(description).encode()).hexdigest()
