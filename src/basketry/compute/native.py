"""Kernels that run without Numba once they are compiled: starting Numba takes as long as reading a large file.

Such a kernel takes integers and pointers, and neither allocates nor raises. Its machine code is kept on disk.
"""

import ctypes
import os
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

_lock = threading.Lock()


def bare(*pointees: str | None) -> Callable[[Callable[..., int]], Any]:
    """Compile a kernel for `call`. Each argument is a pointer to the named type, or else an integer."""
    from numba import cfunc, types

    arguments = [types.CPointer(getattr(types, name)) if name else types.int64 for name in pointees]
    return cfunc(types.int64(*arguments), error_model="numpy", forceinline=True, _nrt=False)


def call(name: str, *arguments: int | np.ndarray) -> int:
    """Run the kernel `module:function` without the GIL. Arrays must be contiguous, and of the types that it names."""
    with _lock:
        function, _ = _load(name, len(arguments))
    return function(*(one.ctypes.data if isinstance(one, np.ndarray) else one for one in arguments))


@cache
def _load(name: str, n_arguments: int) -> tuple[Callable[..., int], Any]:
    """The function, and the engine that holds its code."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    machine = target.create_target_machine(opt=3, jit=True)
    module, function = name.split(":")
    source = Path(find_spec(module).origin)  # type: ignore[arg-type, union-attr]
    digest = zlib.crc32(source.read_bytes() + Path(__file__).read_bytes())
    file = f"{source.stem}.{function}.{machine.triple}.{digest:08x}.o"
    own = os.environ.get("NUMBA_CACHE_DIR") or source.parent / "__pycache__"
    places = [Path(own, file), Path(os.path.expanduser("~/.cache/basketry"), file)]  # noqa: PTH111 (Path's may raise)
    if (code := _recall(places)) is None:
        compiled = resolve_name(name)
        unit = llvm.parse_assembly(compiled.inspect_llvm())
        unit.get_function(compiled.native_name).name = function
        code = machine.emit_object(unit)
        # Code that calls into Numba's runtime would not work in a process without it.
        if all(one.name.startswith("llvm.") for one in unit.functions if one.is_declaration):
            _keep(places, code)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return ctypes.CFUNCTYPE(*[ctypes.c_int64] * (n_arguments + 1))(engine.get_function_address(function)), engine


def _sealed(code: bytes) -> bytes:
    return zlib.crc32(code).to_bytes(4) + code


def _recall(places: list[Path]) -> bytes | None:
    """The code, unless it is damaged or still being written."""
    for path in places:
        with suppress(OSError):
            kept = path.read_bytes()
            if kept[4:] and kept == _sealed(kept[4:]):
                return kept[4:]
    return None


def _keep(places: list[Path], code: bytes) -> None:
    """Where no folder is writable, each process compiles for itself."""
    for path in places:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(_sealed(code))
            return
