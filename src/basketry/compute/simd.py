"""Vectors of 16 float32 lanes for Numba kernels.

Numba's `exp` and `log` are scalar, and its loop vectoriser does poorly on rows as short as ours. A `Vec` is
LLVM's portable `<16 x float>`, which becomes whatever the processor has: AVX-512, AVX2, SSE or NEON. It takes
`+ - * /` with another vector or a number. Rows are padded to `padded(n)` lanes, so no loop has a remainder.

`load`, `store` and `prefetch` take a C-contiguous float32 or int32 array and a flat offset, and check no bounds.
What each function does is in `lanes.py`, which only the compiler imports.
"""

from ctypes import addressof, c_char
from typing import Any

import numpy as np

from basketry.compute.jit import Borrowed

LANES = 16
EXP_LIMIT = 40.0
"""`exp` clips its argument to ± this, so that the product of two results is never denormal, which is slow."""


def _functions(names: str) -> list[Any]:
    return [Borrowed(f"basketry.compute.lanes:{name}") for name in names.split()]


load, store, prefetch = _functions("load store prefetch")
splat, lane_numbers, exp, log = _functions("splat lane_numbers exp log")
minimum, maximum, where_equal, where_below = _functions("minimum maximum where_equal where_below")
total, largest, running_total, count_below = _functions("total largest running_total count_below")


def padded(n: int) -> int:
    """The width of a row that holds n numbers."""
    return -(-n // LANES) * LANES


def rows(n_rows: int, n: int) -> np.ndarray:
    """Zeroed float32 rows for n numbers each, padded, and aligned so that no vector straddles a cache line."""
    size = n_rows * padded(n)
    memory = np.zeros(size + LANES, dtype=np.float32)
    skip = -addressof(c_char.from_buffer(memory.data)) % (4 * LANES) // 4  # Quicker than `memory.ctypes`.
    return memory[skip : skip + size].reshape(n_rows, padded(n))


def as_rows(values: np.ndarray) -> np.ndarray:
    """A copy of a vector or matrix in the form of `rows`."""
    result = rows(len(np.atleast_2d(values)), values.shape[-1])
    result[:, : values.shape[-1]] = values
    return result if values.ndim == 2 else result[0]
