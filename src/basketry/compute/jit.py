"""The one way to compile a kernel: serial, without the GIL, and kept on disk.

Numba compiles a kernel once for each set of argument types. After that it runs without Numba being imported, which
would take longer than most questions to a shop. A kernel takes, by position, arrays, numbers, None and tuples of them,
and returns the same, but only arrays that it made.
"""

from collections.abc import Callable
from functools import cached_property, update_wrapper
from pkgutil import resolve_name
from typing import Any, TypeVar, cast

from basketry.compute import native

Function = TypeVar("Function", bound=Callable[..., Any])


class Helper:
    """A function for kernels to call. Numba asks any object for its `_numba_type_`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        update_wrapper(cast(Any, self), function)

    @cached_property
    def _numba_type_(self) -> Any:
        return resolve_name("basketry.compute.compiler:as_callee")(self.function, inlined=type(self) is Helper)


class Kernel(Helper):
    """A function that Python may call as well."""

    versions: tuple[native.Entry, ...] = ()

    def __call__(self, *arguments: Any) -> Any:
        for version in self.versions:
            if (result := version(arguments)) is not NotImplemented:
                return result
        version = native.entry(self.function, arguments)
        self.versions += (version,)
        return version(arguments)

    def __reduce__(self) -> str:
        return self.function.__qualname__


class Borrowed:
    """An intrinsic, `module:name`, from a module that imports Numba."""

    __call__: Callable[..., Any]

    def __init__(self, name: str) -> None:
        self.name = name

    @cached_property
    def _numba_type_(self) -> Any:
        return resolve_name("basketry.compute.compiler:type_of")(resolve_name(self.name))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    return cast(Function, Kernel(function))


def inline(function: Function) -> Function:
    """Compile a helper into the kernels that call it."""
    return cast(Function, Helper(function))
