"""Kernels' machine code: kept on disk, and loaded without Numba."""

import ctypes
import json
import os
import sys
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from hashlib import blake2s
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

Entry = Callable[[tuple[Any, ...]], Any]
"""Runs a kernel on a tuple of arguments, or gives `NotImplemented` if it was not compiled for their types."""

C_ORDER, F_ORDER, WRITEABLE = 1, 2, 0x400
"""NumPy's flags."""

PATIENCE = 60
"""Seconds, several times what the largest kernel takes to compile."""

_lock = threading.RLock()
_loaded: dict[str, tuple[Any, tuple[Any, ...]]] = {}


def entry(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Entry:
    """The function, compiled for arguments like these."""
    source = function.__code__.co_filename
    name = f"{function.__module__}:{function.__qualname__}:{function.__code__.co_firstlineno}"
    with _lock:
        run, named = _load(name, source, _types(arguments), "for_values", function, arguments)
    return partial(run, (*_classes(arguments), *named))


def bare(*pointees: str | None) -> Callable[[Callable[..., int]], Any]:
    """Mark a kernel for `call`. Each argument is a pointer to the named type, or else an integer."""
    return lambda function: (function, pointees)


def call(name: str, *arguments: int | np.ndarray) -> int:
    """Run the kernel `module:function`, whose module is imported only to compile it.

    Arrays must be contiguous, and of the types that it names.
    """
    return _bare(name)(arguments)


@cache
def _bare(name: str) -> Entry:
    source: Any = find_spec(name.partition(":")[0]).origin  # type: ignore[union-attr]
    with _lock:
        run, named = _load(name, source, "", "for_pointers", name)
    return partial(run, named)


def flags_of(array: np.ndarray) -> int:
    """Those that make a difference to the compiled code."""
    flags = array.flags.num
    return flags & (WRITEABLE | (C_ORDER if flags & C_ORDER else F_ORDER))


def _types(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.dtype.str}[{value.ndim},{flags_of(value)}]"
    if isinstance(value, tuple):
        return f"{type(value).__module__}.{type(value).__qualname__}({','.join(map(_types, value))})"
    if isinstance(value, int | float | np.number | np.bool):
        return np.array(value, type(value)).dtype.str
    if value is None:
        return "None"
    raise TypeError(f"A kernel cannot take a {type(value).__name__}")


def _classes(value: Any) -> Iterator[Any]:
    """What an entry compares its arguments with, in the order of `entry.py`."""
    yield type(value)
    if isinstance(value, np.ndarray):
        yield value.dtype.type
    elif isinstance(value, tuple):
        for one in value:
            yield from _classes(one)


def _load(name: str, source: str, types: str, how: str, *given: Any) -> tuple[Any, tuple[Any, ...]]:
    """The machine's function, and the objects that its result needs. `how` names the function that compiles it."""
    key, places = _places(Path(source), f"{name} {types}")
    if key not in _loaded:
        symbol = f"basketry_{key}"
        if (kept := _recall(places)) is None:
            with _turn(places):
                if (kept := _recall(places)) is None:
                    names, code = resolve_name(f"basketry.compute.compiler:{how}")(symbol, *given)
                    _keep(places, kept := json.dumps(names).encode() + b"\n" + code)
        header, _, code = kept.partition(b"\n")
        named = [resolve_name(one) if ":" in one else np.dtype(one) for one in json.loads(header)]
        _loaded[key] = _link(code, symbol), tuple(named)
    return _loaded[key]


def _places(source: Path, what: str) -> tuple[str, list[Path]]:
    """A key for something that is compiled from this file, and where it may be kept."""
    key = blake2s(f"{what} {_digest(source.parent)} {_machine()}".encode(), digest_size=8).hexdigest()
    own = os.environ.get("NUMBA_CACHE_DIR") or source.parent / "__pycache__"
    home = os.path.expanduser("~/.cache/basketry")  # noqa: PTH111 (Path's may raise)
    return key, [Path(folder, f"{source.stem}.{key}.o") for folder in (own, home)]


def is_first_time(what: str) -> bool:
    """True once for each installation, and never where compiled code cannot be kept."""
    places = _places(Path(__file__), what)[1]
    if _recall(places):
        return False
    _keep(places, what.encode())
    return _recall(places) is not None


@contextmanager
def _turn(places: list[Path]) -> Iterator[None]:
    """Wait, but not for ever, while another process compiles the same kernel."""
    from filelock import FileLock, Timeout

    with ExitStack() as stack:
        for path in places:
            with suppress(OSError):
                with suppress(Timeout):
                    stack.enter_context(FileLock(path.with_suffix(".lock"), timeout=PATIENCE))
                break
        yield


def _link(code: bytes, symbol: str) -> Any:
    import llvmlite.binding as llvm

    engine = _engine()
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return ctypes.PYFUNCTYPE(*[ctypes.py_object] * 3)(engine.get_function_address(symbol))


@cache
def _engine() -> Any:
    """Compiled code calls into two small C modules of Numba's, for memory, errors and some maths."""
    import llvmlite.binding as llvm

    helpers, runtime = _extension("numba._helperlib"), _extension("numba.core.runtime._nrt_python")
    runtime.memsys_use_cpython_allocator()
    for prefix, module in ("numba_", helpers), ("NRT_", runtime):
        for name, address in module.c_helpers.items():
            llvm.add_symbol(name if module is runtime and name.startswith("_") else prefix + name, address)
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)


def _extension(name: str) -> Any:
    """A C module, without the packages around it."""
    if name in sys.modules:
        return sys.modules[name]
    spec: Any = PathFinder.find_spec(name, [str(_numba().joinpath(*name.split(".")[1:-1]))])
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    sys.modules.pop(name, None)  # Numba's own import must find it missing, to bind it in its package.
    return module


def _numba() -> Path:
    return Path(find_spec("numba").origin).parent  # type: ignore[arg-type, union-attr]


@cache
def _machine() -> str:
    """All else that the code depends on."""
    import llvmlite.binding as llvm

    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:
        features = ""
    options = sorted(item for item in os.environ.items() if item[0].startswith(("NUMBA_CPU", "NUMBA_BOUNDS")))
    release = zlib.crc32((_numba() / "_version.py").read_bytes())
    target = llvm.get_process_triple(), llvm.get_host_cpu_name(), features
    return f"{target} {options} {release} {sys.implementation.cache_tag}"


@cache
def _digest(folder: Path) -> int:
    """A kernel may call into its own folder, and into the files of this one that have to do with compiling."""
    own, shared = ([path.read_bytes() for path in sorted(one.glob("*.py"))] for one in (folder, Path(__file__).parent))
    shared = [text for text in shared if any(word in text for word in (b"compute.jit", b"numba"))]
    return zlib.crc32(b"".join(own + shared))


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
