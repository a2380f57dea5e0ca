"""Stands in for the module `cupy`: NumPy holds the arrays, and the system's C++ compiler runs the CUDA sources.

It is as strict as CuPy: its arrays do not mix with NumPy's or turn into them, and a sum is an array, not a number.
It has only the functions listed here, so that each one that Basketry comes to use is first looked up in CuPy.
"""

import ctypes
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np

COMPILER = shutil.which("c++") if sys.platform == "linux" else None
FUNCTIONS = "zeros", "ones", "split", "hstack", "log", "matmul"
MEMBERS = "shape", "size", "dtype", "flags", "T", "astype", "copy", "reshape", "transpose", "sum", "min", "max"
_one_at_a_time = threading.Lock()


def _bare(value):
    if isinstance(value, np.ndarray):
        raise TypeError("An array of the host's has reached the GPU")
    if isinstance(value, (tuple, list)):
        return type(value)(map(_bare, value))
    return value.held if isinstance(value, ndarray) else value


def _wrapped(value):
    if isinstance(value, list):
        return list(map(_wrapped, value))
    return ndarray(value) if isinstance(value, (np.ndarray, np.generic)) else value


def _lifted(function):
    return lambda *values, **named: _wrapped(function(*_bare(values), **{key: _bare(named[key]) for key in named}))


class ndarray(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, held):
        self.held = np.asarray(held)

    def __array__(self, *_, **__):
        raise TypeError("An array of the GPU's has reached the host")

    def __array_ufunc__(self, ufunc, method, *values, **named):
        return _lifted(ufunc)(*values, **named) if method == "__call__" else NotImplemented

    def __getattr__(self, name):
        if name not in MEMBERS:
            raise AttributeError(name)
        member = getattr(self.held, name)
        return _lifted(member) if callable(member) else _wrapped(member)

    def __getitem__(self, key):
        return ndarray(self.held[_bare(key)])

    def __setitem__(self, key, value):
        self.held[_bare(key)] = _bare(value)

    def __len__(self):
        return len(self.held)

    def __float__(self):
        return float(self.held)

    def get(self):
        return self.held.copy()


globals().update({name: _lifted(getattr(np, name)) for name in FUNCTIONS})
cuda = SimpleNamespace(
    runtime=SimpleNamespace(getDeviceCount=lambda: 1),
    memory=SimpleNamespace(OutOfMemoryError=type("OutOfMemoryError", (MemoryError,), {})),
)


def asarray(array):
    return ndarray(array.copy())


def empty(shape, dtype):
    return ndarray(np.full(shape, 1 << 30, dtype))


def kernel_names(code):
    return re.findall(r"^KERNEL .*?(\w+)\((?:$|\w+\*? )", code, re.MULTILINE)


@cache
def _library(code):
    text = "\n".join(['#include "emulator.h"', code, *(f"EXPORT({name})" for name in kernel_names(code))])
    # The fortified longjmp refuses to change stacks.
    flags = "-O1", "-shared", "-fPIC", "-U_FORTIFY_SOURCE", "-I", Path(__file__).parent, "-x", "c++"
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([COMPILER, *flags, "-", "-o", f"{folder}/kernels.so"], input=text.encode(), check=True)
        return ctypes.CDLL(f"{folder}/kernels.so")


def RawKernel(code, name):
    def launch(grid, block, arguments):
        assert [type(one) for one in (*grid, *block, arguments)] == [int, int, tuple]
        assert grid[0] > 0
        assert block[0] in range(32, 1_025, 32)
        values = [np.array(one.held.ctypes.data if isinstance(one, ndarray) else _bare(one)) for one in arguments]
        pointers = (ctypes.c_void_p * len(values))(*(one.ctypes.data for one in values))
        with _one_at_a_time:
            if not getattr(_library(code), f"launch_{name}")(*grid, *block, pointers):
                raise RuntimeError(f"The threads of {name} do not all meet")

    return launch
