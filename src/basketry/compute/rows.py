"""Arithmetic on whole rows of `simd.rows`, inside kernels."""

from typing import Any

import numpy as np

from basketry.compute import simd
from basketry.compute.jit import inline
from basketry.compute.simd import LANES, load, store


def row_arithmetic(width: int) -> tuple[Any, Any, Any]:
    """`dot`, `add` and `scale` for rows of this width. It is a constant to the compiler, which unrolls their loops."""

    @inline
    def dot(left: np.ndarray, row: Any, right: np.ndarray, other: Any) -> Any:
        a, b = np.int64(row) * width, np.int64(other) * width
        total = simd.splat(0)
        for lane in range(0, width, LANES):
            total = total + load(left, a + lane) * load(right, b + lane)
        return simd.total(total)

    @inline
    def add(target: np.ndarray, row: Any, source: np.ndarray, other: Any, times: Any) -> None:
        a, b = np.int64(row) * width, np.int64(other) * width
        for lane in range(0, width, LANES):
            store(target, a + lane, load(target, a + lane) + load(source, b + lane) * times)

    @inline
    def scale(target: np.ndarray, row: Any, times: Any) -> None:
        a = np.int64(row) * width
        for lane in range(0, width, LANES):
            store(target, a + lane, load(target, a + lane) * times)

    return dot, add, scale
