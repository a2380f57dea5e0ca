"""The one way to compile a kernel: serial, without the GIL, and cached on disk."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def _digest(folder: Path) -> str:
    """Numba's cache notices an edit to a kernel's own file only, and names its entries by `__qualname__`.

    A kernel may call into its own folder and this one, so a digest of both goes into that name.
    """
    files = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    return f"{zlib.crc32(b''.join(path.read_bytes() for path in files)):08x}"


class _Entry(CompileResultCacheImpl):
    """An entry lists the environment of each function that the kernel calls, and loading one imports its module.

    Those of Numba's own NumPy functions bring SciPy's linear algebra. Only one that holds constants is ever read.
    """

    def reduce(self, cres: Any) -> Any:
        *code, environments = super().reduce(cres)
        return *code, tuple(one for one in environments if one.consts)


class _Cache(FunctionCache):
    """Numba's own loads all that it needs to compile before it looks on the disk.

    Compiled code needs only the runtime, unless it hashes text. A kernel that is not found is compiled as ever.
    """

    _impl_class = _Entry

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    function.__qualname__ += "_" + _digest(Path(function.__code__.co_filename).parent)
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    with suppress(RuntimeError):  # No folder is writable: each process then compiles for itself.
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Compile a helper into the kernels that call it."""
    options = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(forceinline=True, **options)(function))
