"""From a kernel to an object file, through Numba's front end.

Left to itself, Numba optimises each function that a kernel calls, its own `min` and `np.zeros` too, and makes machine
code for it, and then again inside each caller. Here they are only linked, and the whole is optimised once.
"""

import gc
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from operator import getitem
from pkgutil import resolve_name
from typing import Any

import llvmlite.binding as llvm
from numba import typeof, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaError
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.types.functions import BaseFunction

from basketry.compute.entry import EntryWriter
from basketry.compute.lanes import Vec

Compiled = tuple[list[str], bytes]
"""The objects that the entry needs, by name, and the object file."""

PLAIN = types.Number, types.Boolean, types.NoneType, types.RangeType, type(Vec)
ALLOCATING = {"empty", "zeros", "ones", "full", "empty_like", "zeros_like", "full_like", "copy", "flatnonzero"}
"""A function that names none of these is first tried without counting references, which is much less code."""


class _Callee(CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Numba would compile it anew for each constant that it is given, which LLVM folds in any case."""
        return super().get_call_template([types.unliteral(one) for one in args], kws)


class _Unoptimised(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _Pipeline(Compiler):
    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [one for one in pipeline.passes if one[0].__name__ not in self._needless()]
        pipeline.finalize()
        return [pipeline]

    def _needless(self) -> set[str]:
        """Closures and comprehensions are code objects among the constants."""
        is_plain = not any(map(inspect.iscode, self.state.func_id.code.co_consts))
        return {"NopythonRewrites", "InlineClosureLikes"} if is_plain and not self.state.flags.nrt else set()


_call_type = BaseFunction.get_call_type
_call_types: dict[Any, Any] = {}


def _remembered(function: Any, context: Any, args: Any, kws: Any) -> Any:
    """Numba tries some thirty meanings of `+` or `[]` each time that it meets one.

    What makes an array depends on whether references are counted, so that is looked up afresh.
    """
    key = function, tuple(args)
    if not kws and key in _call_types:
        return _call_types[key]
    found = _call_type(function, context, args, kws)
    if found and not kws and (function.typing_key is getitem or isinstance(found.return_type, PLAIN)):
        _call_types[key] = found
    return found


def _dispatcher(function: Callable[..., Any], **options: Any) -> Any:
    options |= {"nopython": True, "error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return _Callee(function, targetoptions=options, pipeline_class=_Pipeline)


def _allocates(function: Callable[..., Any]) -> bool:
    return not ALLOCATING.isdisjoint(function.__code__.co_names)


def as_callee(function: Callable[..., Any], inlined: bool) -> Any:
    """The type by which compiled code calls a helper, or another kernel."""
    options = {} if _allocates(function) and not inlined else {"_nrt": False}
    callee = _dispatcher(function, forceinline=inlined, **options)
    _callees.append(callee)
    return types.Dispatcher(callee)


_callees: list[Any] = []
"""Types refer to them only weakly."""


def type_of(intrinsic: Any) -> Any:
    cpu_target.typing_context.refresh()
    return cpu_target.typing_context.resolve_value_type(intrinsic)


def for_values(symbol: str, function: Callable[..., Any], values: tuple[Any, ...]) -> Compiled:
    return _compile(symbol, function, tuple(map(typeof, values)), values)


def for_pointers(symbol: str, name: str) -> Compiled:
    function, pointees = resolve_name(name)
    kinds = tuple(types.CPointer(getattr(types, one)) if one else types.int64 for one in pointees)
    return _compile(symbol, function, kinds, None)


@global_compiler_lock
def _compile(symbol: str, function: Callable[..., Any], kinds: tuple[Any, ...], values: Any) -> Compiled:
    context = cpu_target.target_context
    context.refresh()
    with _linking_only(context.codegen()):
        try:
            lowered = _lower(function, kinds, counting=_allocates(function))
        except NumbaError:
            lowered = _lower(function, kinds, counting=True)
        writer = EntryWriter(lowered.target_context, symbol)
        writer.write(lowered.fndesc, values)
        module = llvm.parse_assembly(str(writer.module))
        module.link_in(lowered.library._get_module_for_linking())
    return writer.names, _machine_code(module, symbol, context.codegen())


def _lower(function: Callable[..., Any], kinds: tuple[Any, ...], counting: bool) -> Any:
    dispatcher = _dispatcher(function, _nrt=counting)
    dispatcher.compile(kinds)
    return dispatcher.overloads[kinds]


@contextmanager
def _linking_only(codegen: Any) -> Iterator[None]:
    """Numba's lock is held, so nobody else compiles meanwhile. Its many small objects are no work for the collector."""
    collecting = gc.isenabled()
    codegen._library_class, codegen.set_env = _Unoptimised, lambda *_: None
    BaseFunction.get_call_type = _remembered  # type: ignore[method-assign, assignment]
    gc.disable()
    try:
        yield
    finally:
        del codegen._library_class, codegen.set_env
        BaseFunction.get_call_type = _call_type  # type: ignore[method-assign]
        if collecting:
            gc.enable()


def _machine_code(module: Any, symbol: str, codegen: Any) -> bytes:
    for one in (*module.functions, *module.global_variables):
        if not one.is_declaration and one.name != symbol:
            one.linkage = "internal"
    if any(one.name == "NRT_MemInfo_alloc_aligned" for one in module.functions):
        # Counting of references is pruned once all is inlined, and would keep loops from being vectorised.
        _run(module, *codegen._module_pass_manager(opt=1, loop_vectorize=False, slp_vectorize=False))
    _run(module, *codegen._module_pass_manager())
    return codegen._tm.emit_object(module)


def _run(module: Any, passes: Any, builder: Any) -> None:
    passes.run(module, builder)
