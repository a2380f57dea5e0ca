"""Kernels: what they take and give, and that a compiled one runs without Numba and leaves it whole for others."""

import pickle
import subprocess
import sys
import tracemalloc
from typing import NamedTuple

import numpy as np
import pytest

from basketry.compute.jit import inline, kernel

SCRIPT = """
import sys
import numpy as np
from basketry.compute.jit import kernel

@kernel
def spread(n):
    if n < 0:
        raise ValueError("negative")
    return np.ones(n) * max(n, 2)

print(spread(3).tolist(), "numba" in sys.modules)
try:
    spread(-1)
except ValueError as error:
    print(error)
import numba
print(numba.njit(lambda n: np.ones(n)[0] * max(n, 2) + spread(2)[0])(5))
"""


def test_a_compiled_kernel_needs_no_numba(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    for compiles in True, False:
        run = subprocess.run([sys.executable, script], capture_output=True, text=True)
        assert run.stdout == f"[3.0, 3.0, 3.0] {compiles}\nnegative\n7.0\n", run.stderr


class Pair(NamedTuple):
    values: np.ndarray
    factor: float


@inline
def corner(pair):
    return pair.values[0, 1] * pair.factor


@kernel
def scaled_corner(pair):
    return corner(pair)


def test_each_kind_of_argument_gets_its_own_code():
    square = np.arange(16.0).reshape(4, 4)
    arrays = square, square.T, square[::2, ::2], square.astype(np.int32), pickle.loads(pickle.dumps(square))
    for values, factor in [*((one, 2.5) for one in arrays), (square, 3), (square, np.int64(3)), (square, True)] * 2:
        assert scaled_corner(Pair(values, factor)) == values[0, 1] * factor
    assert pickle.loads(pickle.dumps(scaled_corner)) is scaled_corner


@pytest.mark.parametrize("values", [[[0.0, 1.0]], np.zeros(3), np.zeros((2, 2), ">f8")], ids=["list", "1d", "swapped"])
def test_what_the_code_cannot_read_is_refused(values):
    scaled_corner(Pair(np.zeros((2, 2)), 1.0))
    with pytest.raises(Exception, match=r"cannot take|getitem|Unsupported array dtype"):
        scaled_corner(Pair(values, 1.0))


@kernel
def made(n):
    spare = np.ones(n)
    return Pair(np.zeros((2, n), np.float32), spare[0]), n


def test_memory_goes_with_the_result():
    made(1)
    with pytest.raises(OverflowError):
        made(2**70)
    tracemalloc.start()
    pair, n = made(100_000)
    assert (type(pair), pair.values.shape, pair.values.dtype, pair.factor, n) == (Pair, (2, n), np.float32, 1, 100_000)
    held = tracemalloc.get_traced_memory()[0]
    del pair
    left = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert left < 10_000 < 800_000 <= held < 900_000
