"""The one way to compile a kernel: serial, without the GIL, and cached on disk."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def _digest(folder: Path) -> str:
    """Numba's cache notices an edit to a kernel's own file only, and names its entries by `__qualname__`.

    A kernel may call into its own folder and this one, so a digest of both goes into that name.
    """
    files = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    return f"{zlib.crc32(b''.join(path.read_bytes() for path in files)):08x}"


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    function.__qualname__ += "_" + _digest(Path(function.__code__.co_filename).parent)
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    with suppress(RuntimeError):  # No folder is writable: each process then compiles for itself.
        compiled.enable_caching()
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Compile a helper into the kernels that call it."""
    options = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(forceinline=True, **options)(function))
