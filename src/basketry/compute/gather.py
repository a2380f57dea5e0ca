"""Passes over tens of millions of rows, in tiles on all threads.

A tile's temporary arrays stay in the cache, where whole ones would each claim fresh memory.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from basketry.compute.pool import Pool

Result = TypeVar("Result")

TILE = 1 << 16
TASKS_PER_THREAD = 8


def side_by_side(n_rows: int) -> Pool:
    """A pool for whole steps over so many rows. For few rows it starts no thread."""
    return Pool(1 if n_rows <= 2 * TILE else None, calls_blas=False)


def in_tiles(work: Callable[[slice], Result], n_rows: int) -> list[Result]:
    """`work(tile)` for each tile of the rows, in their order. There is at least one tile."""
    tiles = [slice(low, low + TILE) for low in range(0, max(n_rows, 1), TILE)]
    if len(tiles) <= 2:
        return [work(tile) for tile in tiles]
    with Pool(calls_blas=False) as pool:
        step = -(-len(tiles) // (TASKS_PER_THREAD * pool.threads))
        tasks = [tiles[low : low + step] for low in range(0, len(tiles), step)]
        return [result for done in pool.map(lambda task: [work(tile) for tile in task], tasks) for result in done]


def gather(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The same as `values[codes]`, for which NumPy would first widen all the codes to 64 bits."""
    if len(codes) <= TILE:
        return values[codes]
    result = np.empty(len(codes), dtype=values.dtype)
    in_tiles(lambda tile: values.take(codes[tile], out=result[tile], mode="wrap"), len(codes))
    return result


def find(test: Callable[[slice], np.ndarray], n_rows: int) -> np.ndarray:
    """The rows that `test(tile)` marks."""
    return np.concatenate(in_tiles(lambda tile: np.flatnonzero(test(tile)).astype(np.int32) + tile.start, n_rows))


def without_repeats(kept: np.ndarray, *columns: np.ndarray) -> list[np.ndarray]:
    """The columns at the kept rows, less most of the rows that only repeat the one above."""

    def is_new(tile: slice) -> np.ndarray:
        new = np.append(True, ~kept[tile][:-1])
        for column in columns:
            new[1:] |= column[tile][1:] != column[tile][:-1]
        return new & kept[tile]

    if not len(kept):
        return list(columns)
    rows = find(is_new, len(kept))
    return [column if len(rows) == len(kept) else gather(column, rows) for column in columns]


def occurring(codes: np.ndarray, size: int, kept: np.ndarray | None = None) -> np.ndarray:
    """Which of the codes below `size` a kept row holds. A code of −1 is passed over."""
    found = np.zeros(size + 1, dtype=bool)

    def mark(tile: slice) -> None:
        own = codes[tile] if kept is None else codes[tile][kept[tile]]
        found[own[~found.take(own)]] = True  # Threads that all kept writing would fight over the cache lines.

    in_tiles(mark, len(codes))
    return found[:-1]
