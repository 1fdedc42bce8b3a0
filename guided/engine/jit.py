"""The decorators that compile kernels, typed from their annotations, and the cache of their code.

Kernels call one another through function pointers. That lets them recurse, which numba's own
cache cannot store, and keeps each from being optimised again inside every caller. They keep the
GIL, so a call from Python is atomic and the arena needs no lock.
"""

import ctypes
import hashlib
import os
import pickle
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, TypeVar, cast, get_args, get_origin, get_type_hints, overload

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.core.serialize import dumps
from numba.core.typing.templates import ConcreteTemplate, infer_global
from numba.extending import lower_builtin

from guided import store
from guided.errors import UsageError
from guided.terms import groups, program

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}
_ENTRY_MODULES = ("calls", "index", "logits")
_CHECKSUM_BYTES = 32

_pointers: dict[Callable[..., Any], ctypes.c_void_p] = {}
_entries: list[Any] = []
_loaded: list[Any] = []  # keeps the machine code alive
_loading = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release
    )


class Ints(Protocol):
    """An array of integers, as a kernel sees it."""

    @overload
    def __getitem__(self, index: int, /) -> int: ...
    @overload
    def __getitem__(self, index: slice, /) -> "Ints": ...
    def __setitem__(self, index: int, value: int, /) -> None: ...
    def __iter__(self) -> Iterator[int]: ...
    def __len__(self) -> int: ...


class Record:
    """A C structure. Each field is annotated with its dtype, and an array with its length too."""


@cache
def dtype_of(record: Any) -> np.dtype[np.void]:
    fields = []
    for name, hint in get_type_hints(record, include_extras=True).items():
        element, *shape = hint.__metadata__
        fields.append((name, element if isinstance(element, str) else dtype_of(element), (*shape,)))
    return np.dtype(fields, align=True)


@cache
def _numba_type(hint: Any) -> Any:
    if isinstance(hint, type) and issubclass(hint, Record):
        return numba.from_dtype(dtype_of(cast(Any, hint)))
    if get_origin(hint) is tuple:
        return types.Tuple(list(map(_numba_type, get_args(hint))))
    plain = {int: types.int64, bool: types.boolean, type(None): types.none}
    return plain[hint] if hint in plain else hint.__metadata__[0]


def array_of(element: str, dimensions: int = 1, *, readonly: bool = False) -> Any:
    """To annotate a contiguous array that a kernel is given."""
    return types.Array(getattr(types, element), dimensions, "C", readonly=readonly)


def _signature(function: Callable[..., Any]) -> Any:
    hints = get_type_hints(function, include_extras=True)
    result = _numba_type(hints.pop("return"))
    return result(*map(_numba_type, hints.values()))


def _name(function: Callable[..., Any]) -> str:
    return f"{function.__module__}.{function.__name__}"


def native(emit: Callable[[Any, Any, Any, Any], Any]) -> Callable[[Function], Function]:
    """Makes calls to a function compile to what `emit` writes."""

    def register(function: Function) -> Function:
        signature = _signature(function)
        template = type("Typing", (ConcreteTemplate,), {"key": function, "cases": [signature]})
        infer_global(function, types.Function(template))
        lower_builtin(function, *signature.args)(emit)
        return function

    return register


def inline(function: Function) -> Function:
    """A helper that is compiled into its callers. For small ones, and those with one caller."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.compile_internal(builder, function, signature, arguments)

    return native(emit)(function)


def view(function: Function) -> Function:
    """A helper that returns a slice of the arena. Without reference counts numba lets no function
    do that, so its body is pasted into each caller."""
    return cast(Function, numba.njit(inline="always")(function))


def kernel(function: Function) -> Function:
    """A function that other kernels call through a pointer."""
    pointer = _pointers[function] = ctypes.c_void_p()
    symbol = _name(function)
    llvm.add_symbol(symbol, ctypes.addressof(pointer))

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        convention, result_type = context.call_conv, signature.return_type
        cell = builder.module.globals.get(symbol) or ir.GlobalVariable(
            builder.module, cgutils.voidptr_t, symbol
        )
        callee_type = convention.get_function_type(result_type, signature.args).as_pointer()
        callee = builder.bitcast(builder.load(cell), callee_type)
        status, result = convention.call_function(
            builder, callee, result_type, signature.args, arguments
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    return native(emit)(function)


def entry(function: Function) -> Function:
    """A kernel that Python calls, once `load` has run. Other argument types raise TypeError."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    _entries.append(dispatcher)
    return cast(Function, dispatcher)


def unchecked(function: Function) -> Function:
    """A loaded entry without numba's check of argument types. Only for one that takes integers."""
    (result,) = cast(Any, function).overloads.values()
    return cast(Function, result.entry_point)


def load() -> None:
    """Makes the kernels callable, from the cache if they are there."""
    if _loaded:
        return
    for module in _ENTRY_MODULES:
        import_module(f"guided.engine.{module}")
    with _loading:
        if _loaded:
            return
        if not getattr(sys, "_is_gil_enabled", lambda: True)():
            raise UsageError("guided relies on the GIL; start Python with PYTHON_GIL=1")
        path = cache_path()
        code = _read(path) if path else None
        if code is None:
            code = _compile(path)
            if path:
                _write(path, code)
        _install(pickle.loads(code))


def cache_path() -> Path | None:
    """One file holds all kernels. Its name covers their sources, numba, Python and the CPU."""
    chosen = numba.config.CACHE_DIR
    folder = store.private_folder("kernels", Path(chosen) / "guided" if chosen else None)
    if folder is None:
        return None
    target = cpu_target.target_context.codegen().magic_tuple()
    build = (numba.__version__, sys.version, numba.config.BOUNDSCHECK, target)
    digest = hashlib.sha256(repr((build, source_digest())).encode())
    return folder / f"{digest.hexdigest()[:32]}.bin"


@cache
def source_digest() -> str:
    """Of every file that a kernel takes code or constants from."""
    digest = hashlib.sha256()
    sources = sorted(Path(__file__).parent.glob("*.py"))
    for source in (*sources, Path(groups.__file__), Path(program.__file__)):
        digest.update(source.read_bytes())
    return digest.hexdigest()


def _compile(path: Path | None) -> bytes:
    writable = path is not None and os.access(path.parent, os.W_OK)
    kept = f"they are kept in {path and path.parent}" if writable else "the cache is not writable"
    print(f"guided: compiling kernels, about half a minute; {kept}", file=sys.stderr)
    code: dict[str, Any] = {}
    for function in _pointers:
        result = _compile_one(function, no_cpython_wrapper=True)
        library = result.library.serialize_using_object_code()
        code[_name(function)] = (library, result.fndesc.llvm_func_name)
    for dispatcher in _entries:
        code[_name(dispatcher)] = _compile_one(dispatcher.py_func)._reduce()
    return bytes(dumps(code))


def _compile_one(function: Callable[..., Any], **options: bool) -> Any:
    (result,) = numba.njit(_signature(function), **_OPTIONS, **options)(function).overloads.values()
    return result


def _install(code: dict[str, Any]) -> None:
    context = cpu_target.target_context
    libraries = []
    for function, pointer in _pointers.items():
        state, symbol = code[_name(function)]
        libraries.append(context.codegen().unserialize_library(state))
        pointer.value = libraries[-1].get_pointer_to_function(symbol)
    for dispatcher in _entries:
        dispatcher.add_overload(CompileResult._rebuild(context, *code[_name(dispatcher)]))
        dispatcher.disable_compile()
    _loaded.extend(libraries)


def _checksum(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()


def _read(path: Path) -> bytes | None:
    with suppress(OSError):
        stored = path.read_bytes()
        if stored[:_CHECKSUM_BYTES] == _checksum(path, code := stored[_CHECKSUM_BYTES:]):
            return code
    return None


def _write(path: Path, code: bytes) -> None:
    """Writers may race or die halfway: a reader then fails the checksum and compiles."""
    with suppress(OSError):
        path.write_bytes(_checksum(path, code) + code)
