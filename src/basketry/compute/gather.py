"""`values[codes]` for tens of millions of codes."""

import numpy as np

from basketry.compute.pool import Pool

TILE = 1 << 16
PARALLEL_FROM = 1 << 21


def gather(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The same as `values[codes]`, in tiles on all threads: NumPy would first widen all the codes to 64 bits."""
    if len(codes) < PARALLEL_FROM:
        return values[codes]
    result = np.empty(len(codes), dtype=values.dtype)

    def part(start: int) -> None:
        for low in range(start, min(start + 16 * TILE, len(codes)), TILE):
            values.take(codes[low : low + TILE], out=result[low : low + TILE], mode="wrap")

    with Pool() as pool:
        pool.map(part, range(0, len(codes), 16 * TILE))
    return result
